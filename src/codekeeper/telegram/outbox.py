"""The outbox sends each chat its messages in order, at Telegram's rate, so that no chat waits for another."""

import asyncio
from collections import deque
from collections.abc import Callable
from contextlib import suppress
from dataclasses import dataclass

from cachetools import TTLCache
from telegram import Bot, ForceReply, LinkPreviewOptions, ReplyParameters
from telegram.constants import FloodLimit
from telegram.error import TelegramError

from codekeeper import limits
from codekeeper.core import chats
from codekeeper.core.chats import Correspondent
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.telegram.buttons import keyboard
from codekeeper.telegram.failures import Backoff, is_passing, log_failure, logger
from codekeeper.telegram.replies import ChatReply

CHAT_PAUSE_SECONDS = 1 / FloodLimit.MESSAGES_PER_SECOND_PER_CHAT
BOT_PAUSE_SECONDS = 1 / FloodLimit.MESSAGES_PER_SECOND
# This also keeps within a group's twenty messages a minute.
STRANGER_PAUSE_SECONDS = 5.0
STRANGERS_AT_ONCE = 20
# With the pauses between them, they last five minutes.
TRIES = 10
FIRST_TRY_SECONDS = 2.0

_NO_PREVIEW = LinkPreviewOptions(is_disabled=True)


@dataclass(frozen=True)
class QueuedReply:
    """This is a reply on its way. Without one, it takes the buttons off the message that it replaces."""

    reply: ChatReply | None
    # The ids of the message that it answers, and of the bot's own message that it takes the place of.
    answers: int | None = None
    replaces: int | None = None
    # This is called in a thread, once Telegram has taken the message or refused it for good.
    when_settled: Callable[[], None] | None = None

    @property
    def size(self) -> int:
        """Return the size of its document."""
        if self.reply and self.reply.document:
            return len(self.reply.document.data)
        return 0


class Outbox:
    """A chat has a queue and a task for as long as it has something to be sent, and for a pause after that."""

    def __init__(self, bot: Bot, runtime: Runtime, tasks: asyncio.TaskGroup) -> None:
        self._bot = bot
        self._runtime = runtime
        self._tasks = tasks
        self._queues: dict[int, deque[tuple[Correspondent, QueuedReply, asyncio.Event]]] = {}
        self._turn = asyncio.Lock()
        self._strangers: TTLCache[int, bool] = TTLCache(STRANGERS_AT_ONCE, STRANGER_PAUSE_SECONDS)

    def is_idle(self, recipient: Correspondent) -> bool:
        """Tell whether a message to this chat would go at once."""
        return recipient.chat.telegram_id not in self._queues

    def put(self, recipient: Correspondent, outgoing: QueuedReply) -> asyncio.Event:
        """Queue a message. The event is set once it has been sent or given up."""
        telegram_id = recipient.chat.telegram_id
        if self.is_idle(recipient):
            self._queues[telegram_id] = deque()
            self._tasks.create_task(self._drain(telegram_id))
        queue = self._queues[telegram_id]
        is_over = asyncio.Event()
        waiting_bytes = sum(each.size for _, each, _ in queue)
        if len(queue) >= limits.WAITING_REPLIES or waiting_bytes + outgoing.size > limits.WAITING_REPLY_BYTES:
            logger.warning("telegram_failed", extra={"during": "sending", "cause": "too_many_waiting"})
            is_over.set()
        else:
            queue.append((recipient, outgoing, is_over))
        return is_over

    async def answer(self, recipient: Correspondent, outgoing: QueuedReply) -> None:
        """Queue the answer to an update. If it can go at once, wait for that, so that a restart does not lose it."""
        goes_at_once = self.is_idle(recipient)
        is_over = self.put(recipient, outgoing)
        if goes_at_once:
            with suppress(TimeoutError):
                async with asyncio.timeout(FIRST_TRY_SECONDS):
                    await is_over.wait()

    def turn_away(self, telegram_id: int, line: str) -> None:
        """Send a chat that is not linked one line, unless it has just had it or many others have."""
        self._strangers.expire()
        if telegram_id not in self._strangers and len(self._strangers) < STRANGERS_AT_ONCE:
            self._strangers[telegram_id] = True
            self._tasks.create_task(self._send_line(telegram_id, line))

    async def _send_line(self, telegram_id: int, line: str) -> None:
        await self._wait_for_turn()
        with suppress(TelegramError):
            await self._bot.send_message(telegram_id, line)

    async def _drain(self, telegram_id: int) -> None:
        queue = self._queues[telegram_id]
        while queue:
            recipient, outgoing, is_over = queue.popleft()
            try:
                if await self._deliver(recipient, outgoing) and outgoing.when_settled:
                    await asyncio.to_thread(outgoing.when_settled)
            except Refusal as refusal:
                log_failure(refusal, "sending")
            is_over.set()
            await asyncio.sleep(CHAT_PAUSE_SECONDS)
        del self._queues[telegram_id]

    async def _deliver(self, recipient: Correspondent, outgoing: QueuedReply) -> bool:
        """Send a message, and tell whether that is settled. It is not if an outage outlasts the tries."""
        backoff = Backoff()
        while backoff.failures < TRIES:
            try:
                # The link may have been revoked while the message waited.
                current = await asyncio.to_thread(chats.identify, self._runtime, recipient.chat.telegram_id)
                if current and current.chat.id == recipient.chat.id:
                    await self._wait_for_turn()
                    await self._send(recipient, outgoing)
                return True
            except (TelegramError, Refusal) as error:
                if not is_passing(error):
                    log_failure(error, "sending")
                    return True
                await backoff.pause(error, "sending")
        return False

    async def _wait_for_turn(self) -> None:
        await self._turn.acquire()
        asyncio.get_running_loop().call_later(BOT_PAUSE_SECONDS, self._turn.release)

    async def _send(self, recipient: Correspondent, outgoing: QueuedReply) -> None:
        chat_id = recipient.chat.telegram_id
        if outgoing.reply is None:
            await self._bot.edit_message_reply_markup(chat_id, outgoing.replaces)
            return
        reply = outgoing.reply.fitted()
        buttons = None
        if any(reply.buttons):
            buttons = keyboard(reply.buttons, recipient)
        answered = None
        if outgoing.answers:
            answered = ReplyParameters(outgoing.answers, allow_sending_without_reply=True)

        if reply.document:
            await self._bot.send_document(
                chat_id,
                reply.document.data,
                filename=reply.document.name,
                caption=reply.text,
                caption_entities=reply.entities,
                reply_markup=buttons,
                reply_parameters=answered,
                disable_content_type_detection=True,
            )
        elif outgoing.replaces:
            await self._bot.edit_message_text(
                reply.text,
                chat_id,
                outgoing.replaces,
                entities=reply.entities,
                reply_markup=buttons,
                link_preview_options=_NO_PREVIEW,
            )
        else:
            await self._bot.send_message(
                chat_id,
                reply.text,
                entities=reply.entities,
                reply_markup=ForceReply() if reply.is_question else buttons,
                reply_parameters=answered,
                link_preview_options=_NO_PREVIEW,
            )
