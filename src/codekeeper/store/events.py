"""What happened to a user's files and notes, numbered in the order in which it was committed."""

import json
from collections.abc import Mapping
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, insert, select, update

from codekeeper.store.database import Reader, Writer
from codekeeper.store.schema import events, users


@dataclass(frozen=True)
class Event:
    number: int
    kind: str
    at: datetime
    via: str
    by_agent: bool
    file_key: str | None
    file_name: str | None
    note_id: str | None
    version: int | None
    write_id: int


_is_user = users.c.id == bindparam("user")
_LAST = select(users.c.last_event).where(_is_user)
_ADVANCE = (
    update(users)
    .where(_is_user)
    .values(last_event=users.c.last_event + 1, live_files=users.c.live_files + bindparam("files_added"))
    .returning(users.c.last_event)
)
_INSERT = insert(events)
_ALL = select(*(events.c[field.name] for field in fields(Event))).where(events.c.user_id == bindparam("user"))
_AFTER = _ALL.where(events.c.number > bindparam("number")).order_by(events.c.number).limit(bindparam("limit"))
_DOWN_FROM = (
    _ALL.where(events.c.number <= bindparam("number")).order_by(events.c.number.desc()).limit(bindparam("limit"))
)


def record_event(
    writer: Writer,
    kind: str,
    *,
    file_key: str | None = None,
    file_name: str | None = None,
    note_id: str | None = None,
    version: int | None = None,
    previous: Mapping[str, Any] | None = None,
    files_added: int = 0,
) -> int:
    """Add an event and return its number. `files_added` keeps the user's count of live files in step."""
    number: int = writer.connection.execute(_ADVANCE, {"user": writer.user_id, "files_added": files_added}).scalar_one()
    author = writer.author
    event = Event(
        number, kind, writer.now, author.via, author.is_agent, file_key, file_name, note_id, version, writer.id
    )
    replaced = json.dumps(previous, ensure_ascii=False) if previous else None
    writer.connection.execute(_INSERT, {**vars(event), "user_id": writer.user_id, "previous": replaced})
    return number


def last_event_number(reader: Reader) -> int:
    number: int = reader.connection.execute(_LAST, {"user": reader.user_id}).scalar_one()
    return number


def last_event_before(reader: Reader, moment: datetime) -> int:
    earlier = select(events.c.number).where(events.c.user_id == reader.user_id, events.c.at < moment)
    return reader.connection.scalar(earlier.order_by(events.c.number.desc()).limit(1)) or 0


def events_after(reader: Reader, number: int, limit: int) -> list[Event]:
    """Oldest first."""
    rows = reader.connection.execute(_AFTER, {"user": reader.user_id, "number": number, "limit": limit})
    return [Event(*row) for row in rows]


def events_down_from(reader: Reader, number: int, limit: int) -> list[Event]:
    """Newest first."""
    rows = reader.connection.execute(_DOWN_FROM, {"user": reader.user_id, "number": number, "limit": limit})
    return [Event(*row) for row in rows]
