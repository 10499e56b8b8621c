"""Reading the log by runs and changes: what each run came to, and all that happened to the things it touched."""

import json
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, distinct, func, select, true

from codekeeper.store.content.events import EVENTS, Event, events, is_in_sight
from codekeeper.store.content.files import FILE_COLUMNS, File, files
from codekeeper.store.database import ROWS_AT_ONCE, Reader
from codekeeper.store.identity.users import users
from codekeeper.text.names import storable


@dataclass(frozen=True)
class Run:
    id: str
    # The user's name.
    author: str
    via: str
    first_at: datetime
    last_at: datetime
    changes: int
    file_count: int


@dataclass(frozen=True)
class Selection:
    """A run or a change; of that, only the part about the files under `prefix`, or one file, and their notes."""

    run: str | None = None
    change_id: str | None = None
    prefix: str = ""
    file_key: str | None = None


@dataclass(frozen=True)
class Logged:
    """An event as it is stored, with the owner's names."""

    event: Event
    item_key: str | None
    previous: dict[str, Any]
    is_complete: bool
    is_selected: bool


def runs_by_activity(reader: Reader, start: int, prefix: str) -> Iterator[tuple[datetime, str]]:
    """Each run once, with the time of its last event up to `start`. Latest first, and read lazily."""
    seen = set[str]()
    while True:
        window = select(*events.c["number", "run", "at"]).where(is_in_sight(reader, prefix), events.c.number <= start)
        rows = window.order_by(events.c.number.desc()).limit(ROWS_AT_ONCE * 10).subquery()
        query = select(rows.c.run, func.max(rows.c.at), func.min(rows.c.number)).group_by(rows.c.run)
        if not (found := reader.connection.execute(query.order_by(func.max(rows.c.number).desc())).all()):
            return
        yield from ((at, run) for run, at, _ in found if run not in seen)
        seen.update(run for run, _, _ in found)
        start = min(first for _, _, first in found) - 1


def find_run(reader: Reader, run_id: str, prefix: str, as_of: datetime | None) -> Run | None:
    """Its part in the reader's space."""
    counts = (func.count(distinct(events.c.change_id)), func.count(distinct(events.c.file_key)))
    query = (
        select(func.min(users.c.name), func.max(events.c.via), func.min(events.c.at), func.max(events.c.at), *counts)
        .join(users, users.c.id == events.c.author_id)
        .where(_is_of(reader, Selection(run_id), prefix), events.c.at <= as_of if as_of else true())
    )
    row = reader.connection.execute(query).one()
    return Run(run_id, *row) if row[0] else None


def count_changes(reader: Reader, wanted: Selection) -> int:
    """By their times, so that two changes with one id are two."""
    query = select(func.count(distinct(events.c.at))).where(_is_of(reader, wanted, wanted.prefix))
    return reader.connection.execute(query).scalar_one()


def selected_and_since(reader: Reader, wanted: Selection) -> tuple[list[Logged], list[File]]:
    """The selected events, and every later one about the same things, oldest first; and those files, read before."""
    chosen = select(events.c.number).where(_is_of(reader, wanted, wanted.prefix))
    if (first := reader.connection.scalar(chosen.with_only_columns(func.min(events.c.number)))) is None:
        return [], []
    is_later = (events.c.owner_id == reader.owner_id) & (events.c.number >= first)
    columns = events.c["file_key", "note_id", "item_key"]
    keys, ids, item_keys = (chosen.where(is_later).with_only_columns(each).correlate(None) for each in columns)
    found = [File(*row) for row in reader.connection.execute(select(*FILE_COLUMNS).where(files.c.key.in_(keys)))]
    is_other = (
        events.c.item_key.in_(item_keys) if wanted.prefix else events.c.file_key.is_(None) & events.c.note_id.is_(None)
    )
    query = EVENTS.add_columns(*events.c["item_key", "previous", "is_complete"], _is_of(reader, wanted))
    query = query.where(is_later, events.c.file_key.in_(keys) | events.c.note_id.in_(ids) | is_other)
    return [
        Logged(Event(*row), item_key, json.loads(previous or "{}"), is_complete, bool(is_selected))
        for *row, item_key, previous, is_complete, is_selected in reader.connection.execute(
            query.order_by(events.c.number)
        )
    ], found


def has_other_events_after(reader: Reader, number: int) -> bool:
    """About anything but a file."""
    later = (events.c.owner_id == reader.owner_id, events.c.number > number, events.c.file_key.is_(None))
    return reader.connection.scalar(select(events.c.number).where(*later).limit(1)) is not None


def _is_of(reader: Reader, wanted: Selection, prefix: str = "") -> ColumnElement[bool]:
    column, value = (events.c.run, wanted.run) if wanted.run else (events.c.change_id, wanted.change_id)
    return (column == storable(value or "").strip()) & is_in_sight(reader, prefix)
