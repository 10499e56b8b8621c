"""Browser sessions and one-time sign-in links, of which only a hash is kept."""

from datetime import datetime

from sqlalchemy import Connection, Table, delete, insert, select

from codekeeper.store.accounts import USER_COLUMNS, User
from codekeeper.store.columns import now
from codekeeper.store.schema import sessions, sign_in_links, users


def add_session(connection: Connection, user_id: str, secret_sha256: str, expires_at: datetime) -> None:
    _add(connection, sessions, user_id, secret_sha256, expires_at)


def add_link(connection: Connection, user_id: str, secret_sha256: str, expires_at: datetime) -> None:
    _add(connection, sign_in_links, user_id, secret_sha256, expires_at)


def session_user(connection: Connection, secret_sha256: str) -> User | None:
    return _holder(connection, sessions, secret_sha256)


def link_user(connection: Connection, secret_sha256: str) -> User | None:
    return _holder(connection, sign_in_links, secret_sha256)


def has_session(connection: Connection, user_id: str) -> bool:
    live = select(sessions.c.user_id).where(sessions.c.user_id == user_id, sessions.c.expires_at > now())
    return connection.scalar(live.limit(1)) is not None


def remove_session(connection: Connection, secret_sha256: str) -> None:
    connection.execute(delete(sessions).where(sessions.c.secret_sha256 == secret_sha256))


def remove_link(connection: Connection, secret_sha256: str) -> bool:
    """True for exactly one of those who race for it."""
    return connection.execute(delete(sign_in_links).where(sign_in_links.c.secret_sha256 == secret_sha256)).rowcount == 1


def sign_out_everywhere(connection: Connection, user_id: str) -> None:
    for table in (sign_in_links, sessions):
        connection.execute(delete(table).where(table.c.user_id == user_id))


def _add(connection: Connection, table: Table, user_id: str, secret_sha256: str, expires_at: datetime) -> None:
    connection.execute(delete(table).where(table.c.user_id == user_id, table.c.expires_at <= now()))
    connection.execute(insert(table), {"secret_sha256": secret_sha256, "user_id": user_id, "expires_at": expires_at})


def _holder(connection: Connection, table: Table, secret_sha256: str) -> User | None:
    live = (table.c.secret_sha256 == secret_sha256, table.c.expires_at > now(), users.c.disabled_at.is_(None))
    row = connection.execute(select(*USER_COLUMNS).join(table).where(*live)).first()
    return User(*row) if row else None
