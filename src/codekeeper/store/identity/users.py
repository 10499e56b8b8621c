"""This module stores users, with their password hashes and standing instructions."""

import unicodedata
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import BigInteger, Boolean, Column, Connection, Table, Text, insert, select, update
from sqlalchemy.exc import IntegrityError

from codekeeper.clock import now
from codekeeper.store.columns import FreeText, Moment, Name, columns_of, metadata, new_id
from codekeeper.text.names import CONTROL_CHARACTERS

OWNER = "owner"

users = Table(
    "users",
    metadata,
    Column("id", Text, primary_key=True),
    Column("name", Name, nullable=False, unique=True),
    Column("is_admin", Boolean, nullable=False),
    Column("password_hash", Text),
    Column("instructions", FreeText),
    Column("created_at", Moment, nullable=False),
    Column("disabled_at", Moment),
    # The number of this user's latest event. It moves under the row's lock, so events commit in the order of it.
    Column("last_event", BigInteger, nullable=False),
    Column("live_files", BigInteger, nullable=False),
)


@dataclass(frozen=True)
class User:
    """A user owns files and notes, and has credentials that act for them."""

    id: str
    name: str
    is_admin: bool
    created_at: datetime
    disabled_at: datetime | None


USER_COLUMNS = columns_of(users, User)


def insert_user(connection: Connection, name: str, *, is_admin: bool = False) -> User | None:
    """Store a new user and return them, or None if the name is taken."""
    user = User(new_id(), name, is_admin, now(), None)
    try:
        connection.execute(insert(users), {**vars(user), "last_event": 0, "live_files": 0})
    except IntegrityError:
        return None
    return user


def folded_name(name: str) -> str:
    """Return what all the spellings of one user's name have in common."""
    return unicodedata.normalize("NFKC", name).casefold()


def find_user(connection: Connection, name: str) -> User | None:
    """Return the user of this name, in any case. Where an old store has two such, it must be exact."""
    # PostgreSQL refuses to compare with NUL.
    if CONTROL_CHARACTERS.search(name):
        return None
    row = connection.execute(select(*USER_COLUMNS).where(users.c.name == unicodedata.normalize("NFC", name))).first()
    if row:
        return User(*row)
    alike = [user for user in all_users(connection) if folded_name(user.name) == folded_name(name)]
    return alike[0] if len(alike) == 1 else None


def find_user_by_id(connection: Connection, user_id: str) -> User:
    """Return a user whom a row of the store names."""
    return User(*connection.execute(select(*USER_COLUMNS).where(users.c.id == user_id)).one())


def all_users(connection: Connection) -> list[User]:
    """List every user by name, with those who are disabled."""
    return [User(*row) for row in connection.execute(select(*USER_COLUMNS).order_by(users.c.name))]


def lock_admins(connection: Connection) -> set[str]:
    """Return the ids of the active admins, whose rows stay locked until the transaction ends."""
    active = select(users.c.id).where(users.c.is_admin, users.c.disabled_at.is_(None)).order_by(users.c.id)
    return set(connection.scalars(active.with_for_update(key_share=True)))


def update_user(connection: Connection, user_id: str, **values: object) -> None:
    """Set some columns of a user's row."""
    connection.execute(update(users).where(users.c.id == user_id).values(values))


def password_hash(connection: Connection, user_id: str, *, lock: bool = False) -> str | None:
    """Return a user's password hash, if they have one. With `lock`, it cannot change until the transaction ends."""
    query = select(users.c.password_hash).where(users.c.id == user_id)
    if lock:
        query = query.with_for_update(read=True)
    stored: str | None = connection.scalar(query)
    return stored


def standing_instructions(connection: Connection, user_id: str) -> str:
    """Return what every agent of this user is told, which may be empty."""
    return connection.scalar(select(users.c.instructions).where(users.c.id == user_id)) or ""
