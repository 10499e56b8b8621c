"""Reading the log by runs and changes: what each run came to, and all that happened to the things it touched."""

import json
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, distinct, false, func, or_, select, true

from codekeeper.store.content.events import EVENTS, Event, events
from codekeeper.store.content.feed import is_in_sight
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
    """Some runs and changes; of those, only the part about the files under `prefix`, or one file, and their notes."""

    runs: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()
    prefix: str = ""
    file_key: str | None = None


@dataclass(frozen=True)
class LoggedEvent:
    """An event as it is stored, with the owner's names."""

    event: Event
    item_key: str | None
    previous: dict[str, Any]
    undone_by: int | None
    is_selected: bool
    # Whether it took back an event from before the selection.
    undid_earlier: bool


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
        select(func.min(users.c.name), func.min(events.c.via), func.min(events.c.at), func.max(events.c.at), *counts)
        .join(users, users.c.id == events.c.author_id)
        .where(_is_of(reader, Selection((run_id,)), prefix), events.c.at <= as_of if as_of else true())
    )
    row = reader.connection.execute(query).one()
    return Run(run_id, *row) if row[0] else None


def count_changes(reader: Reader, wanted: Selection) -> Counter[str]:
    """Count the changes of each selected id in the reader's space. Two with one id differ in their times."""
    counts: Counter[str] = Counter()
    for column, ids in ((events.c.run, wanted.runs), (events.c.change_id, wanted.changes)):
        if ids:
            query = select(column, func.count(distinct(events.c.at))).group_by(column)
            query = query.where(column.in_([storable(each) for each in ids]), is_in_sight(reader, wanted.prefix))
            counts.update(dict(reader.connection.execute(query).all()))
    return counts


def selected_and_since(reader: Reader, wanted: Selection) -> tuple[list[LoggedEvent], list[File]]:
    """Return the selected events and every later one about the same records, oldest first; and those files.

    A prefix chooses records, and each of those has all its selected events. The files are read before the events.
    """
    is_selected = _is_of(reader, wanted)
    first = reader.connection.scalar(select(func.min(events.c.number)).where(is_selected))
    if first is None:
        return [], []
    is_owned = events.c.owner_id == reader.owner_id
    is_later = is_owned & (events.c.number >= first)
    chosen = select(events.c.number).where(is_later, _is_of(reader, wanted, wanted.prefix))
    keys, note_ids, item_keys = (
        chosen.with_only_columns(column).correlate(None) for column in events.c["file_key", "note_id", "item_key"]
    )
    found = [File(*row) for row in reader.connection.execute(select(*FILE_COLUMNS).where(files.c.key.in_(keys)))]

    is_other: ColumnElement[bool]
    if wanted.prefix:
        is_other = events.c.item_key.in_(item_keys)
    else:
        is_other = events.c.file_key.is_(None) & events.c.note_id.is_(None)
    query = EVENTS.add_columns(*events.c["item_key", "previous", "undone_by"], is_selected).order_by(events.c.number)
    query = query.where(is_later, events.c.file_key.in_(keys) | events.c.note_id.in_(note_ids) | is_other)
    rows = reader.connection.execute(query).all()

    undone_since = select(events.c.undone_by, events.c.number).where(is_owned, events.c.undone_by >= first)
    undid_earlier = {undo for undo, number in reader.connection.execute(undone_since) if number < first}
    log = []
    for *columns, item_key, previous, undone_by, selected in rows:
        event = Event(*columns)
        replaced = json.loads(previous or "{}")
        log.append(LoggedEvent(event, item_key, replaced, undone_by, bool(selected), event.number in undid_earlier))
    return log, found


def _is_of(reader: Reader, wanted: Selection, prefix: str = "") -> ColumnElement[bool]:
    columns = ((events.c.run, wanted.runs), (events.c.change_id, wanted.changes))
    is_named = or_(false(), *(column.in_([storable(each) for each in ids]) for column, ids in columns if ids))
    return is_named & is_in_sight(reader, prefix)
