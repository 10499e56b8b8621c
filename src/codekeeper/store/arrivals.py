"""What each thing in a backup became, so that a second import knows it whatever happened to it since."""

import hashlib
import json

from sqlalchemy import delete, insert, select

from codekeeper.store.database import Reader, Writer
from codekeeper.store.schema import arrivals


def fingerprint(*identity: object) -> str:
    """A hash, so that nothing of a purged file or note stays here."""
    return hashlib.sha256(json.dumps(identity, default=str).encode()).hexdigest()


def arrived_as(reader: Reader, fingerprint: str) -> str | None:
    is_wanted = (arrivals.c.user_id == reader.user_id, arrivals.c.fingerprint == fingerprint)
    stored_as: str | None = reader.connection.scalar(select(arrivals.c.stored_as).where(*is_wanted))
    return stored_as


def record_arrival(writer: Writer, fingerprint: str, stored_as: str) -> None:
    row = {"user_id": writer.user_id, "fingerprint": fingerprint}
    writer.connection.execute(delete(arrivals).filter_by(**row))
    writer.connection.execute(insert(arrivals), {**row, "stored_as": stored_as})
