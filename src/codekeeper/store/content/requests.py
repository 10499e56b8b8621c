"""This module keeps what a later request will need: a text that was sent ahead, and the answer for a retry."""

from dataclasses import dataclass, fields
from datetime import timedelta

from sqlalchemy import Column, LargeBinary, Table, Text, bindparam, delete, func, insert, select

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.store.columns import FreeText, Moment, Tags, columns_of, metadata, new_id, user_column
from codekeeper.store.database import Reader, Stale, Writer

RETRY_LIFETIME = timedelta(seconds=limits.RETRY_KEY_SECONDS)

uploads = Table(
    "uploads",
    metadata,
    Column("id", Text, primary_key=True),
    user_column(index=True),
    Column("expires_at", Moment, nullable=False),
    Column("data", LargeBinary, nullable=False),
)

retries = Table(
    "retries",
    metadata,
    user_column(primary_key=True),
    Column("credential", Text, primary_key=True),
    Column("key_sha256", Text, primary_key=True),
    Column("request_sha256", Text, nullable=False),
    Column("created_at", Moment, nullable=False, index=True),
    Column("answer", FreeText, nullable=False),
    # Of a write to others' files: the shared folders that it could reach.
    Column("folders", Tags, nullable=False),
)


@dataclass(frozen=True)
class RetryKey:
    """A key names one `request_id`, by its hash, among those that a user sent with one credential."""

    user_id: str
    credential: str
    key_sha256: str


@dataclass(frozen=True)
class Kept:
    """This is a write's answer as it is kept, with the hash of the request that it answered."""

    request_sha256: str
    answer: str
    folders: tuple[str, ...]


_is_key = [retries.c[field.name] == bindparam(field.name) for field in fields(RetryKey)]
_FIND = select(*columns_of(retries, Kept)).where(*_is_key, retries.c.created_at >= bindparam("since"))
_FORGET = delete(retries).where(*_is_key)
_INSERT = insert(retries)


def first_answer(reader: Reader, key: RetryKey) -> Kept | None:
    """Return the answer to the request that first came with this key, unless that was too long ago."""
    row = reader.connection.execute(_FIND, {**vars(key), "since": now() - RETRY_LIFETIME}).first()
    return Kept(*row) if row else None


def keep_answer(writer: Writer, key: RetryKey, kept: Kept) -> None:
    """Store a write's answer under its key, in place of any that has expired."""
    writer.connection.execute(_FORGET, vars(key))
    writer.connection.execute(_INSERT, {**vars(key), **vars(kept), "created_at": writer.now})


def insert_upload(writer: Writer, data: bytes) -> str | None:
    """Store an upload for the writer's author, and return its id, or None if too many are waiting."""
    own = uploads.c.user_id == writer.author.user_id
    writer.connection.execute(delete(uploads).where(own, uploads.c.expires_at <= writer.now))
    if writer.connection.execute(select(func.count()).where(own)).scalar_one() >= limits.UPLOADS_PER_USER:
        return None
    upload_id = new_id()
    expires_at = writer.now + timedelta(seconds=limits.UPLOAD_SECONDS)
    row = {"id": upload_id, "user_id": writer.author.user_id, "expires_at": expires_at, "data": data}
    writer.connection.execute(insert(uploads), row)
    return upload_id


def find_upload(reader: Reader, user_id: str, upload_id: str) -> bytes | None:
    """Return the bytes of one of a user's uploads, unless it is used or expired."""
    wanted = (uploads.c.id == upload_id, uploads.c.user_id == user_id, uploads.c.expires_at > now())
    data: bytes | None = reader.connection.scalar(select(uploads.c.data).where(*wanted))
    return data


def spend_upload(writer: Writer, upload_id: str) -> None:
    """Delete an upload that a write is using. Raise Stale if another write has used it."""
    if not writer.connection.execute(delete(uploads).where(uploads.c.id == upload_id)).rowcount:
        raise Stale
