"""Password hashes, and the recent attempts at them."""

from datetime import datetime

from sqlalchemy import Connection, delete, func, insert, select, update

from codekeeper.store.columns import new_id, now
from codekeeper.store.schema import password_attempts as attempts
from codekeeper.store.schema import users


def password_hash(connection: Connection, user_id: str) -> str | None:
    """Inside a transaction, it cannot change until that ends."""
    query = select(users.c.password_hash).where(users.c.id == user_id).with_for_update(read=True)
    stored: str | None = connection.scalar(query)
    return stored


def set_password_hash(connection: Connection, user_id: str, hashed: str) -> None:
    connection.execute(update(users).where(users.c.id == user_id).values(password_hash=hashed))


def add_attempt(connection: Connection, name_sha256: str, address: str, *, forget_before: datetime) -> str:
    attempt_id = new_id()
    connection.execute(delete(attempts).where(attempts.c.at < forget_before))
    connection.execute(insert(attempts).values(id=attempt_id, name_sha256=name_sha256, address=address, at=now()))
    return attempt_id


def count_attempts(connection: Connection, name_sha256: str, address: str) -> tuple[int, int]:
    """Those at the name, and those from the address."""
    count = select(func.count()).select_from(attempts)
    return (
        connection.execute(count.where(attempts.c.name_sha256 == name_sha256)).scalar_one(),
        connection.execute(count.where(attempts.c.address == address)).scalar_one(),
    )


def remove_attempt(connection: Connection, attempt_id: str) -> None:
    connection.execute(delete(attempts).where(attempts.c.id == attempt_id))
