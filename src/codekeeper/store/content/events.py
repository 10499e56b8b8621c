"""The log of changes to an owner's things, numbered in the order in which they were committed."""

import json
import secrets
from collections.abc import Container, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    BigInteger,
    Boolean,
    Column,
    ColumnElement,
    Connection,
    Index,
    Select,
    Table,
    Text,
    bindparam,
    column,
    insert,
    select,
    table,
    text,
    true,
    update,
)

from codekeeper import limits
from codekeeper.store.columns import (
    FreeText,
    Moment,
    columns_of,
    metadata,
    partial_index,
    record_table,
    starts_with,
    user_column,
)
from codekeeper.store.database import Reader, Writer
from codekeeper.store.identity.users import users
from codekeeper.store.statements import Statement
from codekeeper.text.names import storable

# The kinds that feeds and notifications give unless they are asked for all.
MAIN_KINDS = (
    *("created", "edited", "described", "renamed", "deleted", "restored", "purged"),
    *("note_created", "note_edited", "note_deleted", "note_restored"),
)
# The events in which a file gets a name. Spelt out, since neither database uses a partial index for bound values.
NAMES_A_FILE = "kind IN ('created', 'renamed', 'restored')"
# Leaves out the edits that replaced nothing but `{"version": N}`, of which a file can have very many.
_MAY_RELABEL = "previous IS NOT NULL AND (kind <> 'edited' OR NOT is_complete OR length(previous) > 23)"
RUN_PAUSE = timedelta(seconds=limits.RUN_PAUSE_SECONDS)


# The run that each token, grant or browser is in.
runs = Table(
    "runs",
    metadata,
    Column("credential", Text, primary_key=True),
    Column("id", Text, nullable=False),
    Column("last_at", Moment, nullable=False),
)


@dataclass(frozen=True)
class Event:
    number: int
    # Random, and shared by the events of one transaction.
    change_id: str
    run: str
    kind: str
    at: datetime
    # The user's name.
    author: str
    via: str
    by_agent: bool
    file_key: str | None
    file_name: str | None
    note_id: str | None
    board_id: str | None
    collection_id: str | None
    version: int | None
    # Where the event gave the file another name.
    old_name: str | None
    # Whether it is part of an undo.
    is_undo: bool


events = record_table(
    "events",
    Event,
    user_column("owner_id"),
    user_column("author_id"),
    # The file of a collection's item. It is not `file_key`, since the file itself did not change.
    Column("item_key", Text),
    # JSON: the fields that the change replaced, with their old values. Null where it made something new.
    Column("previous", FreeText),
    # False for an event of format 0006, whose `previous` lacks some fields.
    Column("is_complete", Boolean, nullable=False),
    Index("events_by_file", "file_key", "number"),
    Index("events_by_run", "run", "number"),
    partial_index("events_by_note", "note_id", where="note_id IS NOT NULL"),
    partial_index("events_by_item", "item_key", where="item_key IS NOT NULL"),
    partial_index("events_by_name", "owner_id", "file_name", where=NAMES_A_FILE),
    partial_index("relabellings", "file_key", "number", where=_MAY_RELABEL),
    partial_index("purges", "owner_id", "number", where="kind = 'purged'"),
    key="owner_id number",
    number=BigInteger,
    author=None,
)


_is_owner = users.c.id == bindparam("owner")
_TOTALS = Statement(select(users.c.last_event, users.c.live_files).where(_is_owner))
_ADVANCE = Statement(
    update(users)
    .where(_is_owner)
    .values(
        last_event=users.c.last_event + bindparam("count"), live_files=users.c.live_files + bindparam("files_added")
    )
    .returning(users.c.last_event)
)
_JOIN_RUN = text(
    "INSERT INTO runs (credential, id, last_at) VALUES (:credential, :id, :at) ON CONFLICT (credential) DO UPDATE "
    "SET id = CASE WHEN runs.last_at < :paused THEN excluded.id ELSE runs.id END, last_at = excluded.last_at "
    "RETURNING id"
).bindparams(bindparam("at", type_=Moment), bindparam("paused", type_=Moment))
# Not the tables themselves, whose modules stand on this one.
_files, _notes = table("files", column("key"), column("name")), table("notes", column("id"), column("file_key"))
_NOTED_NAME = (
    select(_files.c.name).where(_files.c.key == _notes.c.file_key, _notes.c.id == events.c.note_id).scalar_subquery()
)
_INSERT = Statement(insert(events))
_as_json = json.JSONEncoder(ensure_ascii=False, default=datetime.isoformat).encode
EVENTS = select(*columns_of(events, Event, author=users.c.name)).join(users, users.c.id == events.c.author_id)


def record_event(writer: Writer, kind: str, previous: Mapping[str, Any] | None = None, **subject: object) -> int:
    """Adds an event and returns its number."""
    number = reserve_events(writer, 1)
    insert_events(writer, [{"number": number, "kind": kind, "previous": previous, **subject}])
    return number


def reserve_events(writer: Writer, count: int, *, files_added: int = 0) -> int:
    """Returns the first of so many numbers. `files_added` keeps the owner's count of live files in step."""
    totals = {"owner": writer.owner_id, "count": count, "files_added": files_added}
    last: int = _ADVANCE.rows(writer.connection, totals)[0][0]
    return last - count + 1


def insert_events(writer: Writer, rows: Sequence[Mapping[str, Any]]) -> None:
    connection, author = writer.connection, writer.author
    writer.has_events = True
    if writer.run is None:
        times = {"at": writer.now, "paused": writer.now - RUN_PAUSE}
        writer.run = connection.scalar(_JOIN_RUN, {"credential": author.credential, "id": new_run(), **times})
    shared = {"owner_id": writer.owner_id, "change_id": writer.change_id, "run": writer.run, "at": writer.now}
    shared |= {"author_id": author.user_id, "via": author.via, "by_agent": author.is_agent}
    shared |= {"is_complete": True, "is_undo": writer.is_undo}
    _INSERT.write(
        connection,
        [{**shared, **row, "previous": _as_json(row["previous"]) if row["previous"] else None} for row in rows],
    )


def new_run() -> str:
    return secrets.token_hex(8)


def replaced_fields(before: object, after: object, *, but: Container[str]) -> dict[str, Any]:
    """The old values of the fields in which two records differ."""
    return {name: old for name, old in vars(before).items() if name not in but and old != getattr(after, name)}


def owner_totals(reader: Reader) -> tuple[int, int]:
    """The number of the last event, and how many live files there are."""
    last_event, live_files = _TOTALS.rows(reader.connection, {"owner": reader.owner_id})[0]
    return last_event, live_files


def last_events(connection: Connection) -> dict[str, int]:
    """The number of each user's last event."""
    return dict(connection.execute(select(users.c.id, users.c.last_event)).all())


def last_event_before(reader: Reader, moment: datetime) -> int:
    earlier = select(events.c.number).where(events.c.owner_id == reader.owner_id, events.c.at < moment)
    return reader.connection.scalar(earlier.order_by(events.c.number.desc()).limit(1)) or 0


def events_after(
    reader: Reader,
    number: int,
    limit: int,
    *,
    all_kinds: bool,
    prefix: str = "",
    run: str | None = None,
    by_agents_since: datetime | None = None,
) -> list[Event]:
    """Oldest first."""
    query = (
        _owned(reader, all_kinds, prefix, run).where(events.c.number > number).order_by(events.c.number).limit(limit)
    )
    if by_agents_since:
        query = query.where(events.c.by_agent, events.c.at > by_agents_since)
    return [_event(reader, row) for row in reader.connection.execute(query)]


def events_down_from(
    reader: Reader, number: int, limit: int, *, all_kinds: bool, prefix: str = "", run: str | None = None
) -> list[Event]:
    """Newest first."""
    query = (
        _owned(reader, all_kinds, prefix, run)
        .where(events.c.number <= number)
        .order_by(events.c.number.desc())
        .limit(limit)
    )
    return [_event(reader, row) for row in reader.connection.execute(query)]


def keys_changed_after(reader: Reader, number: int) -> Sequence[str]:
    """Of the files that changed in the reader's space, or left it."""
    later = (is_in_sight(reader), events.c.number > number, events.c.file_key.is_not(None))
    return reader.connection.scalars(select(events.c.file_key).where(*later).distinct()).all()


def replacements(
    reader: Reader, subject: Mapping[str, str], *, plain_edits: bool = True
) -> Iterator[tuple[Event, dict[str, Any]]]:
    """The events with these values in their columns that replaced something, each with that. Newest first."""
    about = (events.c[name] == value for name, value in subject.items())
    replaced = events.c.previous.is_not(None) if plain_edits else text(_MAY_RELABEL)
    query = _owned(reader, True).add_columns(events.c.previous).where(*about, replaced)
    for *row, previous in reader.connection.execute(query.order_by(events.c.number.desc())).all():
        yield _event(reader, row), _previous(reader, previous)


def last_to_change(reader: Reader, fields: Sequence[str], subject: Mapping[str, str]) -> Event | None:
    """The last event that replaced one of these fields."""
    return next((event for event, old in replacements(reader, subject) if old.keys() & fields), None)


def is_in_sight(reader: Reader, prefix: str = "") -> ColumnElement[bool]:
    """Holds for the events of the reader's space; with a prefix, for those of the files under it and their notes."""
    is_owned = events.c.owner_id == reader.owner_id
    if reader.space.is_whole and not prefix:
        return is_owned
    starts = reader.space.under(storable(prefix))
    is_named = starts_with(events.c.file_name, starts) | starts_with(events.c.old_name, starts)
    is_noted = events.c.note_id.is_not(None) & starts_with(_NOTED_NAME, starts)
    # A collection's items name their files too.
    return is_owned & ((is_named if reader.space.is_whole else events.c.file_key.is_not(None) & is_named) | is_noted)


def _owned(reader: Reader, all_kinds: bool, prefix: str = "", run: str | None = None) -> Select[*tuple[Any, ...]]:
    query = EVENTS.where(is_in_sight(reader, prefix), true() if all_kinds else events.c.kind.in_(MAIN_KINDS))
    return query if run is None else query.where(events.c.run == storable(run))


def _event(reader: Reader, row: Sequence[Any]) -> Event:
    """As the reader sees it: a file that moved out of its space was deleted, and one that moved in was created."""
    event = Event(*row)
    if reader.space.is_whole or event.file_name is None:
        return event
    name, old_name = reader.space.shown(event.file_name), reader.space.shown(event.old_name)
    if name is None:
        return replace(event, kind="deleted", file_name=old_name, old_name=None)
    kind = "created" if event.old_name and not old_name else event.kind
    return replace(event, kind=kind, file_name=name, old_name=old_name)


def _previous(reader: Reader, stored: str | None) -> dict[str, Any]:
    previous: dict[str, Any] = json.loads(stored or "{}")
    if "name" in previous and not reader.space.is_whole and (name := reader.space.shown(previous.pop("name"))):
        previous["name"] = name
    return previous
