"""This module stores which process polls for a Telegram bot, and the bot's public name. The token is never stored."""

from datetime import datetime

from sqlalchemy import Column, Connection, Table, Text, bindparam, select, text, update

from codekeeper.clock import now
from codekeeper.store.columns import Moment, metadata

bots = Table(
    "telegram_bots",
    metadata,
    Column("id", Text, primary_key=True),
    Column("username", Text),
    Column("holder", Text, nullable=False),
    Column("held_until", Moment, nullable=False),
)

_HOLD = text(
    "INSERT INTO telegram_bots (id, holder, held_until) VALUES (:id, :holder, :until) ON CONFLICT (id) DO UPDATE "
    "SET holder = excluded.holder, held_until = excluded.held_until "
    "WHERE telegram_bots.holder = excluded.holder OR telegram_bots.held_until <= :now RETURNING id"
).bindparams(bindparam("until", type_=Moment), bindparam("now", type_=Moment))


def is_held_by_another(connection: Connection, bot_id: str, holder: str) -> bool:
    """Tell whether another process has a lease that has not run out."""
    query = select(bots.c.id).where(bots.c.id == bot_id, bots.c.holder != holder, bots.c.held_until > now())
    return connection.scalar(query) is not None


def hold_bot(connection: Connection, bot_id: str, holder: str, until: datetime) -> bool:
    """Take or renew the lease, and tell whether that worked. Of several who race for it, one does."""
    return connection.scalar(_HOLD, {"id": bot_id, "holder": holder, "until": until, "now": now()}) is not None


def update_held_bot(connection: Connection, bot_id: str, holder: str, **values: object) -> None:
    """Set some fields of a bot, if the lease is still this holder's."""
    connection.execute(update(bots).where(bots.c.id == bot_id, bots.c.holder == holder).values(values))


def latest_username(connection: Connection) -> str | None:
    """Return the name of the bot that ran last, if Telegram has told it."""
    username: str | None = connection.scalar(select(bots.c.username).order_by(bots.c.held_until.desc()).limit(1))
    return username
