"""The first answer to each `request_id`, kept in the transaction of the write that it answers."""

from dataclasses import dataclass
from datetime import timedelta

from sqlalchemy import bindparam, delete, insert, select

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.database import Writer
from codekeeper.store.schema import retries

LIFETIME = timedelta(seconds=limits.RETRY_KEY_SECONDS)

_is_key = (
    retries.c.user_id == bindparam("user_id"),
    retries.c.credential == bindparam("credential"),
    retries.c.key_sha256 == bindparam("key_sha256"),
)
_FIND = select(retries.c.request_sha256, retries.c.created_at, retries.c.answer).where(*_is_key)
_FORGET = delete(retries).where(*_is_key)
_INSERT = insert(retries)


@dataclass(frozen=True)
class RetryKey:
    user_id: str
    credential: str
    key_sha256: str
    request_sha256: str


def first_answer(writer: Writer, key: RetryKey) -> str | None:
    row = writer.connection.execute(_FIND, vars(key)).first()
    if row is None:
        return None
    if row.created_at < writer.now - LIFETIME:
        writer.connection.execute(_FORGET, vars(key))
        return None
    if row.request_sha256 != key.request_sha256:
        raise Refusal("request_id_reused", "That request_id was used with other arguments. Send a new one.")
    return str(row.answer)


def keep_answer(writer: Writer, key: RetryKey, answer: str) -> None:
    writer.connection.execute(_INSERT, {**vars(key), "created_at": writer.now, "answer": answer})
