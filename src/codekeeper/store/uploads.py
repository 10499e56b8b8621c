"""Text sent ahead over plain HTTP, so that it need not pass through a model to be saved."""

import re
from datetime import timedelta

from sqlalchemy import delete, func, insert, select

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.columns import new_id
from codekeeper.store.database import Writer
from codekeeper.store.schema import uploads

_ID = re.compile(r"[0-9a-f]{24}")


def add_upload(writer: Writer, data: bytes) -> str:
    """Returns its id."""
    _check_text(data)
    owned = uploads.c.user_id == writer.user_id
    writer.connection.execute(delete(uploads).where(owned, uploads.c.expires_at <= writer.now))
    if writer.connection.execute(select(func.count()).where(owned)).scalar_one() >= limits.UPLOADS_PER_USER:
        hint = "Save one of the waiting uploads first, or let it expire."
        raise Refusal("too_many_uploads", hint, max=limits.UPLOADS_PER_USER)
    upload_id, expires_at = new_id(), writer.now + timedelta(seconds=limits.UPLOAD_SECONDS)
    row = {"id": upload_id, "user_id": writer.user_id, "expires_at": expires_at, "data": data}
    writer.connection.execute(insert(uploads), row)
    return upload_id


def take_upload(writer: Writer, upload_id: str, *, keep: bool = False) -> str:
    """Its text. It is gone only if the transaction commits."""
    wanted = (uploads.c.id == upload_id, uploads.c.user_id == writer.user_id, uploads.c.expires_at > writer.now)
    query = select(uploads.c.data) if keep else delete(uploads).returning(uploads.c.data)
    data: bytes | None = writer.connection.scalar(query.where(*wanted)) if _ID.fullmatch(upload_id) else None
    if data is None:
        raise Refusal("upload_not_found", "That upload is unknown, used or expired. PUT the text to /api/agent/upload.")
    return data.decode()


def _check_text(data: bytes) -> None:
    if not data:
        raise Refusal("empty_content", "Send the text as the body of the request.")
    try:
        data.decode()
    except UnicodeDecodeError as error:
        hint = f"Byte 0x{data[error.start]:02x} at offset {error.start} is not UTF-8. Convert the text first."
        raise Refusal("invalid_utf8", hint, offset=error.start) from None
