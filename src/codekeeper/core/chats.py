"""Linking a Telegram chat to a user, recognising it, and choosing the one process that polls for the bot."""

import secrets
from dataclasses import dataclass
from datetime import timedelta

from codekeeper import limits
from codekeeper.auth.tokens import digest
from codekeeper.clock import now
from codekeeper.core.actors import Actor
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.store.admin import bots
from codekeeper.store.columns import new_id
from codekeeper.store.identity import chats as stored
from codekeeper.store.identity.chats import LinkedChat
from codekeeper.store.identity.users import User, find_user_by_id
from codekeeper.text.names import as_id, as_label

VIA = "telegram"


@dataclass(frozen=True)
class Invitation:
    """An invitation links the first private chat that sends its code."""

    code: str
    # The bot's name, which is unknown until a server has reached Telegram.
    bot: str | None

    @property
    def url(self) -> str | None:
        """Return the address that opens the bot's chat and sends the code."""
        if self.bot is None:
            return None
        return f"https://t.me/{self.bot}?start={self.code}"

    @property
    def command(self) -> str:
        """Return the message that does the same."""
        return f"/start {self.code}"


@dataclass(frozen=True)
class Correspondent:
    """A correspondent is a linked chat, with the person whom it acts as."""

    chat: LinkedChat
    actor: Actor


def invite(actor: Actor) -> Invitation:
    """Make a code that links one chat to the actor's user. It cannot be had again."""
    # Telegram passes on up to 64 characters of this alphabet, and these are 43.
    code = secrets.token_urlsafe(32)
    expires_at = now() + timedelta(seconds=limits.CHAT_CODE_SECONDS)
    with actor.runtime.store.transaction() as connection:
        stored.add_code(connection, actor.user.id, digest(code), expires_at)
        return Invitation(code, bots.latest_username(connection))


def link(runtime: Runtime, code: str, telegram_id: int, name: str) -> Correspondent | None:
    """Link a private chat to the user whose code it sent. Return None if the code is unknown, used or expired.

    A chat that is linked stays as it is, or a tap on someone else's invitation would send them all that it saves.
    """
    with runtime.store.transaction() as connection:
        if stored.live_chats(connection, telegram_id):
            return None
        user_id = stored.spend_code(connection, digest(code))
        if user_id is None:
            return None
        user = find_user_by_id(connection, user_id)
        if user.disabled_at:
            return None
        chat = LinkedChat(new_id(), user.id, telegram_id, as_label(name), now())
        stored.add_chat(connection, chat)
    return _correspondent(runtime, chat, user)


def identify(runtime: Runtime, telegram_id: int) -> Correspondent | None:
    """Return whom a chat acts as. The store is asked each time, so a revocation holds at once."""
    with runtime.store.connect() as connection:
        found = stored.live_chats(connection, telegram_id)
    if not found:
        return None
    return _correspondent(runtime, *found[0])


def correspondents(runtime: Runtime) -> list[Correspondent]:
    """List every chat that acts as a user."""
    with runtime.store.connect() as connection:
        return [_correspondent(runtime, chat, user) for chat, user in stored.live_chats(connection)]


def linked_chats(actor: Actor) -> list[LinkedChat]:
    """List the chats of the actor's user, oldest first."""
    with actor.runtime.store.connect() as connection:
        return stored.list_chats(connection, actor.user.id)


def revoke(actor: Actor, chat_id: str) -> None:
    """End the link of one of the user's chats."""
    with actor.runtime.store.transaction() as connection:
        if not stored.remove_chat(connection, actor.user.id, as_id(chat_id) or ""):
            raise Refusal("chat_not_found", f"{actor.user.name} has no such chat. See `codekeeper telegram list`.")


class PollingLease:
    """The lease lets one process of all on a store poll for a bot, since Telegram serves only one."""

    def __init__(self, runtime: Runtime, bot_id: str) -> None:
        self._store = runtime.store
        self._bot_id = bot_id
        self._holder = new_id()

    def hold(self) -> bool:
        """Take or renew the lease, and tell whether this process has it."""
        # Those that stand by ask often, and should not take the store's lock for it.
        with self._store.connect() as connection:
            if bots.is_held_by_another(connection, self._bot_id, self._holder):
                return False
        with self._store.transaction() as connection:
            until = now() + timedelta(seconds=limits.POLLING_LEASE_SECONDS)
            return bots.hold_bot(connection, self._bot_id, self._holder, until)

    def release(self) -> None:
        """Let another process take over at once."""
        self._update(held_until=now())

    def publish_name(self, username: str) -> None:
        """Keep the bot's name, so that an invitation needs neither the token nor Telegram."""
        self._update(username=username)

    def _update(self, **values: object) -> None:
        with self._store.transaction() as connection:
            bots.update_held_bot(connection, self._bot_id, self._holder, **values)


def _correspondent(runtime: Runtime, chat: LinkedChat, user: User) -> Correspondent:
    return Correspondent(chat, Actor(runtime, user, VIA, credential=chat.id, is_agent=False))
