"""This module keeps each form that a browser sent, with its sealed reply, so that a repeat is not acted on."""

from datetime import timedelta

from sqlalchemy import Column, Connection, LargeBinary, Table, Text, delete, insert, select, update
from sqlalchemy.exc import IntegrityError

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.store.columns import Moment, metadata

sent_forms = Table(
    "sent_forms",
    metadata,
    Column("key_sha256", Text, primary_key=True),
    Column("expires_at", Moment, nullable=False, index=True),
    # Empty while the form is being acted on.
    Column("reply", LargeBinary, nullable=False),
)


def find_reply(connection: Connection, key_sha256: str) -> bytes | None:
    """Return a form's reply. It is empty while the form is being acted on, and None if the form is unknown."""
    live = (sent_forms.c.key_sha256 == key_sha256, sent_forms.c.expires_at > now())
    reply: bytes | None = connection.scalar(select(sent_forms.c.reply).where(*live))
    return reply


def claim_form(connection: Connection, key_sha256: str) -> bool:
    """Claim a form, and return True to exactly one of those who race for it. A dead process's claim runs out."""
    connection.execute(delete(sent_forms).filter_by(key_sha256=key_sha256).where(sent_forms.c.expires_at <= now()))
    expires_at = now() + timedelta(seconds=limits.FORM_CLAIM_SECONDS)
    try:
        connection.execute(insert(sent_forms).values(key_sha256=key_sha256, expires_at=expires_at, reply=b""))
    except IntegrityError:
        return False
    return True


def keep_reply(connection: Connection, key_sha256: str, reply: bytes) -> None:
    """Store the reply to a claimed form, for as long as the form may be sent again."""
    expires_at = now() + timedelta(seconds=limits.RETRY_KEY_SECONDS)
    connection.execute(update(sent_forms).filter_by(key_sha256=key_sha256).values(reply=reply, expires_at=expires_at))


def release_form(connection: Connection, key_sha256: str) -> None:
    """Give up the claim on a form, so that it is acted on if it comes again."""
    connection.execute(delete(sent_forms).filter_by(key_sha256=key_sha256))
