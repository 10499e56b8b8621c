"""This module reads the log by runs and changes: what each came to, and all that happened to what it touched."""

import json
from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from sqlalchemy import ColumnElement, Integer, Select, cast, distinct, false, func, or_, select

from codekeeper.store.columns import starts_with
from codekeeper.store.content.events import EVENTS, Event, events
from codekeeper.store.content.feed import is_visible_event
from codekeeper.store.content.files import FILE_COLUMNS, File, files
from codekeeper.store.content.notes import notes
from codekeeper.store.database import ROWS_AT_ONCE, Reader
from codekeeper.store.identity.users import find_user_by_id
from codekeeper.text.names import storable

# The columns by which an event names its record.
SUBJECT_COLUMNS = ("file_key", "note_id", "board_id", "collection_id", "item_key", "project")
# A list of runs goes back through the log this many events at a time.
_EVENTS_AT_ONCE = ROWS_AT_ONCE * 10


@dataclass(frozen=True)
class Run:
    """A run is the changes of one process, or of one credential until it pauses."""

    id: str
    # The user's name.
    author: str
    via: str
    first_at: datetime
    last_at: datetime
    changes: int
    file_count: int
    by_agent: bool
    # The name of the person who accepted it, if it was proposed.
    accepted_by: str | None


@dataclass(frozen=True)
class Selection:
    """This selects some runs and changes; perhaps only their part about one file, or the files under `prefix`.

    A file's notes go with it.
    """

    runs: tuple[str, ...] = ()
    changes: tuple[str, ...] = ()
    prefix: str = ""
    file_key: str | None = None
    # Where it ends: the start of each owner's id, with the number of an event. Without this it has no end.
    until: tuple[tuple[str, int], ...] | None = None

    def end_for(self, owner_id: str) -> int | None:
        """Return the number of the last event of an owner's log that can be selected."""
        if self.until is None:
            return None
        return next((number for start, number in self.until if owner_id.startswith(start)), 0)


@dataclass(frozen=True)
class LoggedEvent:
    """This is an event as it is stored, with the owner's names."""

    event: Event
    item_key: str | None
    previous: dict[str, Any]
    undone_by: int | None
    is_selected: bool
    # Whether it took back an event from before the selection.
    undid_earlier: bool


def runs_by_activity(reader: Reader, start: int, prefix: str) -> Iterator[tuple[datetime, str]]:
    """Yield each run once, latest first, after the time of its last event up to `start`. Reading is lazy."""
    seen = set[str]()
    while True:
        window = select(*events.c["number", "run", "at"]).where(
            is_visible_event(reader, prefix), events.c.number <= start
        )
        rows = window.order_by(events.c.number.desc()).limit(_EVENTS_AT_ONCE).subquery()
        query = select(rows.c.run, func.max(rows.c.at), func.min(rows.c.number)).group_by(rows.c.run)
        found = reader.connection.execute(query.order_by(func.max(rows.c.number).desc())).all()
        if not found:
            return
        yield from ((at, run) for run, at, _ in found if run not in seen)
        seen.update(run for run, _, _ in found)
        start = min(first for _, _, first in found) - 1


def find_run(reader: Reader, run_id: str, prefix: str, as_of: datetime | None) -> Run | None:
    """Return the part of a run that lies in the reader's space."""
    query = select(
        func.min(events.c.author_id),
        func.min(events.c.via),
        func.min(events.c.at),
        func.max(events.c.at),
        func.count(distinct(events.c.change_id)),
        func.count(distinct(events.c.file_key)),
        func.max(cast(events.c.by_agent, Integer)) == 1,
        func.min(events.c.accepted_by),
    )
    query = query.where(_is_of(reader, Selection((run_id,)), prefix))
    if as_of:
        query = query.where(events.c.at <= as_of)
    row: Sequence[Any] = reader.connection.execute(query).one()
    author_id, *facts = row
    if author_id is None:
        return None
    return Run(run_id, find_user_by_id(reader.connection, author_id).name, *facts)


def goes_on(reader: Reader, wanted: Selection) -> bool:
    """Tell whether the selected runs have events after the selection's end."""
    is_later = events.c.number > (wanted.end_for(reader.owner_id) or 0)
    query = select(events.c.number).where(_is_of(reader, replace(wanted, until=None), wanted.prefix), is_later)
    return reader.connection.scalar(query.limit(1)) is not None


def count_changed_records(reader: Reader, wanted: Selection) -> int:
    """Count what `changed_records` lists."""
    if reader.space.is_whole:
        # No record is filtered out, so the count needs no join.
        query = _subjects(reader, wanted)
    else:
        query = _changed_records(reader, wanted)
    return reader.connection.execute(select(func.count()).select_from(query.order_by(None).subquery())).scalar_one()


def changed_records(reader: Reader, wanted: Selection, skip: int, limit: int) -> Sequence[Sequence[Any]]:
    """Return the SUBJECT_COLUMNS of each selected record: files by name, each with its notes, then the rest."""
    return reader.connection.execute(_changed_records(reader, wanted).offset(skip).limit(limit)).all()


def count_changes(reader: Reader, wanted: Selection) -> Counter[str]:
    """Count the changes of each selected id in the reader's space. Two with one id differ in their times."""
    counts: Counter[str] = Counter()
    for column, ids in ((events.c.run, wanted.runs), (events.c.change_id, wanted.changes)):
        if ids:
            query = select(column, func.count(distinct(events.c.at))).group_by(column)
            query = query.where(column.in_([storable(each) for each in ids]), is_visible_event(reader, wanted.prefix))
            counts.update(dict(reader.connection.execute(query).all()))
    return counts


def selected_and_since(
    reader: Reader, wanted: Selection, among: Collection[str] | None = None
) -> tuple[list[LoggedEvent], list[File]]:
    """Return the selected events and every later one about the same records, oldest first; and those files.

    A prefix chooses records, and each of those has all its selected events. The files are read before the events.
    `among` keeps files, notes and items to those with these keys and ids.
    """
    is_selected = _is_of(reader, wanted)
    first = reader.connection.scalar(select(func.min(events.c.number)).where(is_selected))
    if first is None:
        return [], []
    is_owned = events.c.owner_id == reader.owner_id
    is_later = is_owned & (events.c.number >= first)
    # No index has the ids of changes, so the bound saves each use of this a pass over the whole log.
    chosen = select(events.c.number).where(_is_chosen(reader, wanted), events.c.number >= first)
    if among is not None:
        chosen = chosen.where(or_(*(column.in_(among) for column in events.c["file_key", "note_id", "item_key"])))
    keys, note_ids, item_keys = (
        chosen.with_only_columns(column).correlate(None) for column in events.c["file_key", "note_id", "item_key"]
    )
    found = [File(*row) for row in reader.connection.execute(select(*FILE_COLUMNS).where(files.c.key.in_(keys)))]

    is_other: ColumnElement[bool] = events.c.item_key.in_(item_keys)
    if not (wanted.prefix or wanted.file_key):
        is_other |= events.c.file_key.is_(None) & events.c.note_id.is_(None) & events.c.item_key.is_(None)
    query = EVENTS.add_columns(*events.c["item_key", "previous", "undone_by"], is_selected).order_by(events.c.number)
    query = query.where(is_later, events.c.file_key.in_(keys) | events.c.note_id.in_(note_ids) | is_other)
    rows = reader.connection.execute(query).all()

    # The sum keeps the database to the index of undone events, and off the whole earlier log.
    undos = select(events.c.undone_by).where(is_owned, events.c.undone_by >= first, events.c.number + 0 < first)
    undid_earlier = set(reader.connection.scalars(undos))
    log = []
    for *columns, item_key, previous, undone_by, selected in rows:
        event = Event(*columns)
        replaced = json.loads(previous or "{}")
        log.append(LoggedEvent(event, item_key, replaced, undone_by, bool(selected), event.number in undid_earlier))
    return log, found


def _subjects(reader: Reader, wanted: Selection) -> Select[*tuple[Any, ...]]:
    columns = [events.c[name] for name in SUBJECT_COLUMNS]
    query = select(*columns, func.min(events.c.number).label("first"))
    return query.where(_is_chosen(reader, wanted), events.c.kind != "purged").group_by(*columns)


def _changed_records(reader: Reader, wanted: Selection) -> Select[*tuple[Any, ...]]:
    subjects = _subjects(reader, wanted).subquery()
    with_notes = subjects.outerjoin(notes, notes.c.id == subjects.c.note_id)
    with_files = with_notes.outerjoin(files, files.c.key == func.coalesce(subjects.c.file_key, notes.c.file_key))
    query = select(*(subjects.c[name] for name in SUBJECT_COLUMNS)).select_from(with_files)
    if not reader.space.is_whole:
        query = query.where(starts_with(files.c.name, reader.space.folders))
    return query.order_by(files.c.name.nulls_last(), subjects.c.file_key.is_(None), subjects.c.first)


def _is_chosen(reader: Reader, wanted: Selection) -> ColumnElement[bool]:
    """Return the condition for the selected events that lie under the prefix, and are about the one file if any."""
    is_chosen = _is_of(reader, wanted, wanted.prefix)
    if wanted.file_key is None:
        return is_chosen
    key = storable(wanted.file_key)
    is_on_file = events.c.note_id.in_(select(notes.c.id).where(notes.c.file_key == key))
    return is_chosen & ((events.c.file_key == key) | (events.c.item_key == key) | is_on_file)


def _is_of(reader: Reader, wanted: Selection, prefix: str = "") -> ColumnElement[bool]:
    columns = ((events.c.run, wanted.runs), (events.c.change_id, wanted.changes))
    is_named = or_(false(), *(column.in_([storable(each) for each in ids]) for column, ids in columns if ids))
    end = wanted.end_for(reader.owner_id)
    if end is not None:
        is_named &= events.c.number <= end
    return is_named & is_visible_event(reader, prefix)
