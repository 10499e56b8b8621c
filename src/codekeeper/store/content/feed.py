"""This module reads events as a reader may see them: those of its space, by its names, none behind a fence."""

import json
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import replace
from datetime import datetime
from functools import cache
from typing import Any, NamedTuple

from sqlalchemy import ColumnElement, Select, bindparam, false, func, or_, select, text

from codekeeper.store.columns import starts_with
from codekeeper.store.content.events import EVENTS, MAY_RELABEL, Event, events
from codekeeper.store.content.fences import fence_of, fences_of
from codekeeper.store.content.files import files
from codekeeper.store.content.notes import notes
from codekeeper.store.database import Reader, Writer
from codekeeper.store.statements import Statement
from codekeeper.text.names import storable

_TOUCHED = Statement(
    select(events.c.kind, events.c.file_key, events.c.file_name, notes.c.file_key.label("noted_file_key"))
    .select_from(events.outerjoin(notes, notes.c.id == events.c.note_id))
    .where(events.c.owner_id == bindparam("owner"), events.c.number > bindparam("number"))
)


def last_event_before(reader: Reader, moment: datetime) -> int:
    """Return the number of the owner's last event before that moment, or 0."""
    earlier = select(events.c.number).where(events.c.owner_id == reader.owner_id, events.c.at < moment)
    return reader.connection.scalar(earlier.order_by(events.c.number.desc()).limit(1)) or 0


def events_after(
    reader: Reader,
    number: int,
    limit: int,
    *,
    prefix: str = "",
    run: str | None = None,
    by_agents_since: datetime | None = None,
) -> list[Event]:
    """Return the events that follow the one with this number, oldest first."""
    query = _visible(reader, prefix, run).where(events.c.number > number)
    if by_agents_since:
        query = query.where(events.c.by_agent, events.c.at > by_agents_since)
    rows = reader.connection.execute(query.order_by(events.c.number).limit(limit))
    return [_as_seen(reader, Event(*row)) for row in rows]


def events_down_from(
    reader: Reader, number: int, limit: int, *, prefix: str = "", run: str | None = None
) -> list[Event]:
    """Return the event with this number and those before it, newest first."""
    query = _visible(reader, prefix, run).where(events.c.number <= number)
    rows = reader.connection.execute(query.order_by(events.c.number.desc()).limit(limit))
    return [_as_seen(reader, Event(*row)) for row in rows]


class Touch(NamedTuple):
    """This tells what one event touched, by the owner's names."""

    kind: str
    file_key: str | None
    file_name: str | None
    # That of the file whose note the event is about.
    noted_file_key: str | None


def touched_after(reader: Reader, number: int) -> list[Touch]:
    """Return what the owner's events after this one touched, whether or not the reader may see it."""
    return [Touch(*row) for row in _TOUCHED.rows(reader.connection, {"owner": reader.owner_id, "number": number})]


class FileMove(NamedTuple):
    """This tells where one change found a file and where it left it, by the owner's names."""

    origin: str
    was_live: bool
    first_event: int
    name: str
    is_live: bool
    last_event: int

    @property
    def is_rename(self) -> bool:
        """Tell whether the file was live both before and after, under different names."""
        return self.was_live and self.is_live and self.name != self.origin


def moves_of_change(writer: Writer) -> dict[str, FileMove]:
    """Return by their keys the files that the writer's own change has touched."""
    query = select(*events.c["number", "kind", "file_key", "file_name", "old_name", "previous"])
    query = query.filter_by(run=writer.run, owner_id=writer.owner_id, change_id=writer.change_id, at=writer.now)
    query = query.where(events.c.file_key.is_not(None)).order_by(events.c.number)
    moves: dict[str, FileMove] = {}
    for number, kind, key, name, old_name, previous in writer.connection.execute(query):
        is_live = kind != "deleted"
        if key in moves:
            moves[key] = moves[key]._replace(name=name, is_live=is_live, last_event=number)
        else:
            was_live = kind != "created" and not json.loads(previous or "{}").get("deleted_at")
            moves[key] = FileMove(old_name or name, was_live, number, name, is_live, number)
    return moves


def last_event_of(reader: Reader, file_key: str, *, before: int) -> int:
    """Return the number of a file's last event before another, or 0."""
    query = select(func.max(events.c.number)).where(events.c.file_key == file_key, events.c.number < before)
    return reader.connection.scalar(query) or 0


def has_past(reader: Reader, folder: str, *, after: int, until: int) -> bool:
    """Tell whether any event between two others names a file in one of the owner's folders."""
    query = select(events.c.number).where(events.c.owner_id == reader.owner_id, _names_a_file_under([folder]))
    return reader.connection.scalar(query.where(events.c.number.between(after + 1, until)).limit(1)) is not None


def keys_changed_after(reader: Reader, number: int) -> Sequence[str]:
    """Return the keys of the files that changed in the reader's space after that event, or left it."""
    later = (is_visible_event(reader), events.c.number > number, events.c.file_key.is_not(None))
    return reader.connection.scalars(select(events.c.file_key).where(*later).distinct()).all()


def replacements(
    reader: Reader, subject: Mapping[str, str], *, plain_edits: bool = True
) -> Iterator[tuple[Event, dict[str, Any]]]:
    """Yield each event about one thing that replaced some of its fields, with their old values, newest first.

    `subject` has the values of the columns that name the thing, which the caller has found in the reader's space.
    """
    fence = 0
    if "file_key" in subject:
        fence = fence_of(reader, subject["file_key"])
    query = _replacements_query(tuple(subject), plain_edits)
    for *row, stored in query.rows(reader.connection, {"owner": reader.owner_id, "fence": fence, **subject}):
        previous = json.loads(stored)
        if "file_key" in subject and "name" in previous:
            old_name = reader.space.shown(previous.pop("name"))
            if old_name:
                previous["name"] = old_name
        yield _as_seen(reader, Event(*row)), previous


@cache
def _replacements_query(subject_columns: tuple[str, ...], plain_edits: bool) -> Statement:
    query = EVENTS.add_columns(events.c.previous).order_by(events.c.number.desc())
    query = query.where(events.c.owner_id == bindparam("owner"))
    query = query.where(*(events.c[name] == bindparam(name) for name in subject_columns))
    if "file_key" in subject_columns:
        query = query.where(events.c.number > bindparam("fence"))
    if plain_edits:
        return Statement(query.where(events.c.previous.is_not(None)))
    return Statement(query.where(text(MAY_RELABEL)))


def last_to_change(reader: Reader, fields: Sequence[str], subject: Mapping[str, str]) -> Event | None:
    """Return the last event that replaced one of these fields of a thing."""
    return next((event for event, old in replacements(reader, subject) if old.keys() & fields), None)


def name_when_deleted(reader: Reader, place_id: str) -> str | None:
    """Return the last name of a board or a collection that was deleted."""
    if not reader.space.is_whole:
        return None
    is_of_place = (events.c.board_id == place_id) | (events.c.collection_id == place_id)
    query = select(events.c.previous).where(events.c.owner_id == reader.owner_id, is_of_place)
    query = query.where(events.c.kind.in_(("board_deleted", "collection_deleted"))).order_by(events.c.number.desc())
    name: str | None = json.loads(reader.connection.scalar(query.limit(1)) or "{}").get("name")
    return name


def is_visible_event(reader: Reader, prefix: str = "") -> ColumnElement[bool]:
    """Return the condition for the events of the reader's space; with a prefix, of its files and their notes."""
    space = reader.space
    is_owned = events.c.owner_id == reader.owner_id
    if space.is_whole and not prefix:
        return is_owned

    starts = space.under(storable(prefix))
    on_files = select(notes.c.id).join(files).where(notes.c.owner_id == reader.owner_id)
    on_files = on_files.where(starts_with(files.c.name, starts))
    if space.is_whole:
        # This takes in a collection's items, which name their files too.
        return is_owned & (_names_a_file_under(starts) | events.c.note_id.in_(on_files))

    since_opening = [_names_a_file_under([start]) & (events.c.number > space.opened_at(start)) for start in starts]
    is_of_file = events.c.file_key.is_not(None) & or_(false(), *since_opening)
    # Written into the statement, since there may be more of them than a statement can have parameters.
    hidden = bindparam(
        None, _hidden_notes(reader, on_files), expanding=True, literal_execute=True, type_=notes.c.number.type
    )
    is_of_note = events.c.note_id.in_(on_files.where(notes.c.number.not_in(hidden)))
    return is_owned & (is_of_file | is_of_note)


def _names_a_file_under(starts: Sequence[str]) -> ColumnElement[bool]:
    return starts_with(events.c.file_name, starts) | starts_with(events.c.old_name, starts)


def _hidden_notes(reader: Reader, on_files: Select[str]) -> list[int]:
    """Return the numbers of those notes that were left before their file's fence."""
    rows = reader.connection.execute(on_files.with_only_columns(notes.c.number, notes.c.file_key)).all()
    fences = fences_of(reader, {key for _, key in rows})
    return [number for number, key in rows if number <= fences.get(key, 0)]


def _visible(reader: Reader, prefix: str, run: str | None) -> Select[*tuple[Any, ...]]:
    query = EVENTS.where(is_visible_event(reader, prefix))
    if run is not None:
        query = query.where(events.c.run == storable(run))
    return query


def _as_seen(reader: Reader, event: Event) -> Event:
    """Word an event for the reader: a file that left its space was deleted, and one that moved in was created."""
    if reader.space.is_whole or event.file_name is None:
        return event
    name = _name_at(reader, event.file_name, event)
    old_name = _name_at(reader, event.old_name, event)
    if name is None:
        return replace(event, kind="deleted", file_name=old_name, old_name=None)
    if event.old_name and old_name is None:
        return replace(event, kind="created", file_name=name, old_name=None)
    return replace(event, file_name=name, old_name=old_name)


def _name_at(reader: Reader, stored: str | None, event: Event) -> str | None:
    """Return the reader's name for one of the owner's, if that lay in its space at the time of the event."""
    if not stored:
        return None
    opened_at = reader.space.opened_at(stored)
    if opened_at is None or opened_at >= event.number:
        return None
    return reader.space.shown(stored)
