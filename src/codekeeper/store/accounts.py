"""Users."""

import re
import unicodedata
from dataclasses import dataclass, fields
from datetime import datetime

from sqlalchemy import Connection, insert, select, update
from sqlalchemy.exc import IntegrityError

from codekeeper.refusal import Refusal
from codekeeper.store.columns import new_id, now
from codekeeper.store.schema import users

OWNER = "owner"

_USER_NAME = re.compile(r"\w[\w.@+-]{0,63}")


@dataclass(frozen=True)
class User:
    id: str
    name: str
    is_admin: bool
    created_at: datetime
    disabled_at: datetime | None


USER_COLUMNS = [users.c[field.name] for field in fields(User)]


def add_user(connection: Connection, name: str, *, is_admin: bool = False) -> User:
    name = unicodedata.normalize("NFC", name)
    if not _USER_NAME.fullmatch(name):
        raise Refusal("invalid_user_name", "A user's name is 1 to 64 letters, digits and the signs _ . @ + -.")
    user = User(new_id(), name, is_admin, now(), None)
    try:
        connection.execute(insert(users), {**vars(user), "last_event": 0, "live_files": 0})
    except IntegrityError:
        raise Refusal("user_exists", f"There is already a user named {name}.") from None
    return user


def find_user(connection: Connection, name: str) -> User | None:
    name = unicodedata.normalize("NFC", name)
    if not _USER_NAME.fullmatch(name):
        return None
    row = connection.execute(select(*USER_COLUMNS).where(users.c.name == name)).first()
    return User(*row) if row else None


def active_user(connection: Connection, name: str) -> User:
    user = find_user(connection, name)
    if user is None:
        raise Refusal("user_not_found", "There is no such user. `codekeeper user list` shows them all.")
    if user.disabled_at:
        raise Refusal("user_disabled", f"The user {user.name} is disabled.")
    return user


def list_users(connection: Connection) -> list[User]:
    return [User(*row) for row in connection.execute(select(*USER_COLUMNS).order_by(users.c.name))]


def disable_unless_last_admin(connection: Connection, name: str) -> User:
    """In a transaction. It holds the admins' rows, so that two of them cannot disable each other at once."""
    active = select(users.c.id).where(users.c.is_admin, users.c.disabled_at.is_(None)).order_by(users.c.id)
    admins = set(connection.scalars(active.with_for_update(key_share=True)))
    user = active_user(connection, name)
    if admins == {user.id}:
        raise Refusal("last_admin", "That is the only admin. First add another: `codekeeper user add NAME --admin`.")
    disable_user(connection, user)
    return user


def disable_user(connection: Connection, user: User) -> None:
    """Every credential is checked against this mark on every use, so all of them end at once."""
    connection.execute(update(users).where(users.c.id == user.id).values(disabled_at=now()))
