"""This module takes each update to the core as the chat's user, and queues the reply."""

import asyncio
from collections.abc import Callable
from contextlib import suppress
from typing import ParamSpec, TypeVar

from telegram import Bot, CallbackQuery, Chat, Message, Update
from telegram.constants import FileSizeLimit
from telegram.error import TelegramError

from codekeeper.core import chat_writes, chats, inbox, linked
from codekeeper.core.chat_writes import Occasion
from codekeeper.core.chats import Correspondent
from codekeeper.core.inbox import Arrival
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.telegram import commands, incoming, outcomes, presses
from codekeeper.telegram.buttons import read_press
from codekeeper.telegram.failures import is_passing, log_failure
from codekeeper.telegram.incoming import RemoteFile
from codekeeper.telegram.outbox import Outbox, QueuedReply
from codekeeper.telegram.presses import PressResult
from codekeeper.telegram.replies import ChatReply, Verbatim

T = TypeVar("T")
P = ParamSpec("P")

# This is the same for a wrong code, an ended link and a group, so that it tells nothing.
TO_STRANGERS = "This bot is private. To use it, open a new link from its owner."
# Each try holds up the updates behind it.
FETCH_TRIES = 3


class UpdateHandler:
    """A handler raises only what may pass, such as an outage of the store. The update is then delivered again."""

    def __init__(self, bot: Bot, bot_id: str, runtime: Runtime, outbox: Outbox) -> None:
        self._bot = bot
        self._bot_id = bot_id
        self._runtime = runtime
        self._outbox = outbox
        self._failed_fetches = 0

    async def handle(self, update: Update) -> None:
        """Carry out a message or the press of a button."""
        if update.message:
            await self._on_message(update.message)
        elif update.callback_query:
            await self._on_press(update.callback_query)

    async def _on_message(self, message: Message) -> None:
        sender = await self._identify(message.chat) or await self._link(message)
        if sender is None:
            self._outbox.turn_away(message.chat.id, TO_STRANGERS)
            return
        try:
            replies = await self._replies_to(message, sender)
        except Exception as error:  # noqa: BLE001
            replies = [_explained(error)]
        for reply in replies:
            await self._outbox.answer(sender, QueuedReply(reply, answers=message.id))

    async def _replies_to(self, message: Message, sender: Correspondent) -> list[ChatReply]:
        occasion = self._occasion(sender, message.id)
        earlier = await asyncio.to_thread(chat_writes.earlier_outcome, occasion)
        if earlier:
            return [outcomes.written(earlier)]
        command = incoming.command_in(message)
        content = incoming.content_of(message)
        if command is None:
            return [await self._save(occasion, content, incoming.name_asked_about(message))]
        if command.name != "save":
            return await self._with_folders(commands.run, sender, command, occasion)

        if content is None and message.reply_to_message:
            content = incoming.content_of(message.reply_to_message)
        if content is None:
            name = Verbatim(inbox.place_of(command.argument))
            return [ChatReply([incoming.ASK_FOR_CONTENT, name], is_question=True)]
        return [await self._save(occasion, content, command.argument)]

    async def _save(self, occasion: Occasion, content: Arrival | RemoteFile | None, name: str) -> ChatReply:
        if content is None:
            return ChatReply(["Nothing was saved. Send a text, a code block, a document or a photo."])
        if isinstance(content, RemoteFile):
            content = Arrival(content.name, await self._fetch(content), content.caption)
        return outcomes.written(await self._with_folders(chat_writes.save, occasion, content, name))

    async def _fetch(self, file: RemoteFile) -> bytes:
        if file.size > FileSizeLimit.FILESIZE_DOWNLOAD:
            raise Refusal("too_large", "Telegram gives a bot files of up to 20 MB. Upload this one in the web app.")
        try:
            located = await self._bot.get_file(file.file_id)
            data = await located.download_as_bytearray()
        except TelegramError as error:
            self._failed_fetches += 1
            if is_passing(error) and self._failed_fetches < FETCH_TRIES:
                raise
            self._failed_fetches = 0
            log_failure(error, "fetching")
            raise Refusal("not_found", "Telegram did not hand over the file. Send it again.") from None
        self._failed_fetches = 0
        return bytes(data)

    async def _on_press(self, query: CallbackQuery) -> None:
        message = query.message
        presser = None
        if message and message.chat.id == query.from_user.id:
            presser = await self._identify(message.chat)
        press = None
        if presser:
            press = read_press(query.data or "", presser)
        if not (message and presser and press):
            await self._acknowledge(query, "This button does not work any more.")
            return

        command = None
        if isinstance(message, Message) and message.reply_to_message:
            command = incoming.command_in(message.reply_to_message)
        occasion = self._occasion(presser, message.message_id, query.id)
        try:
            result = await self._with_folders(presses.run, press, occasion, command)
        except Exception as error:  # noqa: BLE001
            if isinstance(error, Refusal) and error.code == "button_used":
                await self._acknowledge(query, error.hint)
                return
            result = PressResult(_explained(error))

        await self._acknowledge(query)
        if result.turns_page:
            await self._outbox.answer(presser, QueuedReply(result.reply, replaces=message.message_id))
        else:
            await self._outbox.answer(presser, QueuedReply(result.reply, answers=message.message_id))
        if result.is_spent:
            self._outbox.put(presser, QueuedReply(None, replaces=message.message_id))

    async def _acknowledge(self, query: CallbackQuery, notice: str | None = None) -> None:
        """Stop the button's spinner. Telegram refuses that for a press that has waited long, which does no harm."""
        with suppress(TelegramError):
            await self._bot.answer_callback_query(query.id, notice)

    async def _identify(self, chat: Chat) -> Correspondent | None:
        if chat.type != Chat.PRIVATE:
            return None
        return await asyncio.to_thread(chats.identify, self._runtime, chat.id)

    async def _link(self, message: Message) -> Correspondent | None:
        command = incoming.command_in(message)
        chat = message.chat
        if not (command and command.name == "start" and command.argument and chat.type == Chat.PRIVATE):
            return None
        name = chat.full_name or ""
        if chat.username:
            name += f" (@{chat.username})"
        return await asyncio.to_thread(chats.link, self._runtime, command.argument, chat.id, name)

    def _occasion(self, sender: Correspondent, message_id: int, press: str = "") -> Occasion:
        # Each bot's chat with a person numbers its messages by itself.
        return Occasion(sender.actor, f"{self._bot_id} {message_id}", press)

    async def _with_folders(self, work: Callable[P, T], *args: P.args, **kwargs: P.kwargs) -> T:
        """Do some work in a thread. It sees the linked folders as they are, and what it writes reaches them."""

        def run() -> T:
            with linked.kept_current(self._runtime):
                return work(*args, **kwargs)

        return await asyncio.to_thread(run)


def _explained(error: Exception) -> ChatReply:
    """Return the reply to a failure, or raise it again if it may pass."""
    if is_passing(error):
        raise error
    if isinstance(error, Refusal):
        return outcomes.refused(error)
    log_failure(error, "answering")
    return ChatReply(["That failed, through a fault in CodeKeeper. The server's log has the cause."])
