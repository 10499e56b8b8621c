"""The service runs the bot in a thread and an event loop of its own, so that an outage of Telegram delays no call."""

import asyncio
import threading
from contextlib import suppress

from telegram import Bot, Update
from telegram.error import TelegramError

from codekeeper import limits
from codekeeper.core.chats import PollingLease
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.telegram.commands import MENU
from codekeeper.telegram.failures import Backoff, is_passing, log_failure, logger, token_kept_from_logs
from codekeeper.telegram.notices import Announcer
from codekeeper.telegram.outbox import Outbox
from codekeeper.telegram.transport import TolerantRequest
from codekeeper.telegram.updates import UpdateHandler

LONG_POLL_SECONDS = 50
STANDBY_SECONDS = 2.0
REQUEST_SECONDS = 30.0
GRACE_SECONDS = 5.0
CANCEL_AGAIN_SECONDS = 0.2


class BotService:
    """The service runs the bot. Each process has one, which polls only while it holds the lease."""

    def __init__(self, runtime: Runtime, token: str) -> None:
        self._runtime = runtime
        self._token = token
        self._bot_id = token.partition(":")[0]
        self._lease = PollingLease(runtime, self._bot_id)
        self._loop = asyncio.new_event_loop()
        self._closing = asyncio.Event()
        self._thread = threading.Thread(target=self._run, name="telegram", daemon=True)

    def start(self) -> None:
        """Start the thread, and return at once."""
        self._thread.start()

    def close(self) -> None:
        """Stop polling, and hand the lease on. An update that was not confirmed is delivered to the next holder."""
        self._loop.call_soon_threadsafe(self._closing.set)
        self._thread.join(GRACE_SECONDS)
        with suppress(Refusal):
            self._lease.release()

    def _run(self) -> None:
        with token_kept_from_logs(self._token), asyncio.Runner(loop_factory=lambda: self._loop) as runner:
            runner.run(self._run_until_closed())

    async def _run_until_closed(self) -> None:
        working = asyncio.create_task(self._take_turns())
        await self._closing.wait()
        working.cancel()
        await asyncio.wait([working])

    async def _take_turns(self) -> None:
        while True:
            try:
                if await asyncio.to_thread(self._lease.hold):
                    await self._serve_while_held()
            except Exception as error:  # noqa: BLE001
                log_failure(error, "lease")
            await asyncio.sleep(STANDBY_SECONDS)

    async def _serve_while_held(self) -> None:
        renewal_seconds = limits.POLLING_LEASE_SECONDS / 3
        serving = asyncio.create_task(self._serve())
        try:
            while True:
                await asyncio.wait([serving], timeout=renewal_seconds)
                if serving.done():
                    return
                # With this limit, polling has stopped by the time that the lease runs out.
                async with asyncio.timeout(renewal_seconds):
                    if not await asyncio.to_thread(self._lease.hold):
                        return
        finally:
            await _stop(serving)

    async def _serve(self) -> None:
        url = self._runtime.settings.telegram_api_url
        request = TolerantRequest(read_timeout=REQUEST_SECONDS, write_timeout=REQUEST_SECONDS)
        # The bot's own `initialize` is left out: it only fetches the name, and puts the token into its error.
        bot = Bot(self._token, f"{url}/bot", f"{url}/file/bot", request=request, get_updates_request=request)
        async with request:
            await self._introduce(bot)
            async with asyncio.TaskGroup() as group:
                outbox = Outbox(bot, self._runtime, group)
                group.create_task(Announcer(self._runtime, outbox).run())
                await _poll(bot, UpdateHandler(bot, self._bot_id, self._runtime, outbox))

    async def _introduce(self, bot: Bot) -> None:
        """Learn the bot's name and set its menu, however long Telegram takes to answer."""
        backoff = Backoff()
        while True:
            try:
                account = await bot.get_me()
                break
            except TelegramError as error:
                await backoff.pause(error, "start")
        await asyncio.to_thread(self._lease.publish_name, account.username or "")
        logger.info("telegram_polling", extra={"bot": account.username})
        # The commands work without a menu.
        with suppress(TelegramError):
            await bot.set_my_commands(list(MENU.items()))


async def _stop(task: asyncio.Task[None]) -> None:
    """Cancel a task until it ends, since a request that is cancelled at some moments goes on as if it were not."""
    while not task.done():
        task.cancel()
        await asyncio.wait([task], timeout=CANCEL_AGAIN_SECONDS)
    if task.cancelled():
        return
    error = task.exception()
    if isinstance(error, Exception):
        log_failure(error, "serving")


async def _poll(bot: Bot, handler: UpdateHandler) -> None:
    """Handle updates in order. Asking for the next confirms the last, so a restart repeats at most one."""
    offset = None
    backoff = Backoff()
    while True:
        update = None
        try:
            wanted = [Update.MESSAGE, Update.CALLBACK_QUERY]
            updates = await bot.get_updates(offset, limit=1, timeout=LONG_POLL_SECONDS, allowed_updates=wanted)
            # After a quiet week, Telegram numbers its updates from anywhere, perhaps from below the old offset.
            offset = None
            for update in updates:
                await handler.handle(update)
                offset = update.update_id + 1
            backoff.reset()
        except Exception as error:  # noqa: BLE001
            if update and not is_passing(error):
                offset = update.update_id + 1
            await backoff.pause(error, "polling")
