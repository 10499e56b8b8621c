"""This module stores the Telegram chats that act as users, and the hashes of the codes that link one."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import BigInteger, Column, Connection, Table, Text, delete, insert, select, update

from codekeeper.clock import now
from codekeeper.store.columns import Moment, columns_of, metadata, record_table, user_column
from codekeeper.store.identity.users import USER_COLUMNS, User, users


@dataclass(frozen=True)
class LinkedChat:
    """A linked chat is a credential: whoever writes in it acts as its user."""

    id: str
    user_id: str
    # Telegram's id of the private chat, which is also that of the account.
    telegram_id: int
    # The account's name when it was linked.
    name: str
    created_at: datetime
    # The user's last event that needs no message, or None if the chat has not asked to be told of runs.
    told_event: int | None = None
    # The open proposals that it has been told of, each as `ID:REVISION`.
    told_proposals: tuple[str, ...] = ()


chats = record_table(
    "telegram_chats",
    LinkedChat,
    user_column(),
    Column("telegram_id", BigInteger, nullable=False, unique=True),
    key="id",
    told_event=BigInteger,
)
codes = Table(
    "telegram_codes",
    metadata,
    Column("secret_sha256", Text, primary_key=True),
    user_column(),
    Column("expires_at", Moment, nullable=False),
)

_COLUMNS = columns_of(chats, LinkedChat)


def add_code(connection: Connection, user_id: str, secret_sha256: str, expires_at: datetime) -> None:
    """Store the hash of a new code."""
    connection.execute(insert(codes).values(secret_sha256=secret_sha256, user_id=user_id, expires_at=expires_at))


def spend_code(connection: Connection, secret_sha256: str) -> str | None:
    """Use up a live code, and return the id of its user. Of several who race for it, one gets that."""
    spending = delete(codes).where(codes.c.secret_sha256 == secret_sha256, codes.c.expires_at > now())
    user_id: str | None = connection.scalar(spending.returning(codes.c.user_id))
    return user_id


def add_chat(connection: Connection, chat: LinkedChat) -> None:
    """Store a link, in place of any that the chat had to a user who is now disabled."""
    disabled = select(users.c.id).where(users.c.disabled_at.is_not(None))
    connection.execute(delete(chats).where(chats.c.telegram_id == chat.telegram_id, chats.c.user_id.in_(disabled)))
    connection.execute(insert(chats), vars(chat))


def live_chats(connection: Connection, telegram_id: int | None = None) -> list[tuple[LinkedChat, User]]:
    """List the chats whose users are not disabled, or the one of them that has this id."""
    query = select(*_COLUMNS, *USER_COLUMNS).join(users).where(users.c.disabled_at.is_(None))
    if telegram_id is not None:
        query = query.where(chats.c.telegram_id == telegram_id)
    split = len(_COLUMNS)
    return [(LinkedChat(*row[:split]), User(*row[split:])) for row in connection.execute(query)]


def list_chats(connection: Connection, user_id: str) -> list[LinkedChat]:
    """List a user's chats, oldest first."""
    query = select(*_COLUMNS).where(chats.c.user_id == user_id).order_by(chats.c.created_at)
    return [LinkedChat(*row) for row in connection.execute(query)]


def update_chat(connection: Connection, chat_id: str, **values: object) -> None:
    """Set some fields of a chat."""
    connection.execute(update(chats).where(chats.c.id == chat_id).values(values))


def advance_told_event(connection: Connection, chat_id: str, number: int) -> None:
    """Move a chat on to a later event, unless it has stopped asking for runs meanwhile."""
    connection.execute(
        update(chats).where(chats.c.id == chat_id, chats.c.told_event < number).values(told_event=number)
    )


def remove_chat(connection: Connection, user_id: str, chat_id: str) -> bool:
    """End one of a user's links, and tell whether there was one."""
    return connection.execute(delete(chats).where(chats.c.id == chat_id, chats.c.user_id == user_id)).rowcount == 1


def remove_chats(connection: Connection, user_id: str) -> None:
    """End all of a user's links, and the codes that could make another."""
    for table in (chats, codes):
        connection.execute(delete(table).where(table.c.user_id == user_id))
