"""This module writes the log of changes to what an owner has, numbered in the order of their commits."""

import json
import secrets
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import (
    BigInteger,
    Column,
    Connection,
    Index,
    Table,
    Text,
    bindparam,
    func,
    insert,
    select,
    text,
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
    user_column,
)
from codekeeper.store.database import Reader, Writer
from codekeeper.store.identity.users import users
from codekeeper.store.statements import Statement

# The events in which a file gets a name. Spelt out, since neither database uses a partial index for bound values.
NAMING_KINDS = ("created", "renamed", "restored")
NAMES_A_FILE = f"kind IN {NAMING_KINDS}"
MOVES_A_FILE = "(old_name IS NOT NULL OR kind IN ('deleted', 'restored'))"
# Leaves out the edits that replaced nothing but `{"version": N}`, of which a file can have very many.
MAY_RELABEL = "previous IS NOT NULL AND (kind <> 'edited' OR length(previous) > 23)"
# In `undone_by`, in place of an undo's event: an undo found nothing left to take back.
NOTHING_TO_UNDO = 0
RUN_ID_DIGITS = 16
# Ends the `via` of a change that was only seen on disk while that client ran a shell command.
IN_SHELL = " (shell)"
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
    """An event records that one file, note, board, collection or set of instructions changed, and who did it."""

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
    # The folder whose instructions changed.
    project: str | None
    # The name of the person who accepted it, if it was proposed.
    accepted_by: str | None


events = record_table(
    "events",
    Event,
    user_column("owner_id"),
    user_column("author_id"),
    # The file of a collection's item. It is not `file_key`, since the file itself did not change.
    Column("item_key", Text),
    # JSON: the fields that the change replaced, with their old values. Null where it made something new.
    Column("previous", FreeText),
    # The event of the latest undo that took this one back. It is undone for as long as that one is not.
    Column("undone_by", BigInteger),
    Index("events_by_file", "file_key", "number"),
    Index("events_by_run", "run", "number"),
    partial_index("events_by_note", "note_id", where="note_id IS NOT NULL"),
    partial_index("events_by_item", "item_key", where="item_key IS NOT NULL"),
    partial_index("events_by_name", "owner_id", "file_name", where=NAMES_A_FILE),
    partial_index("undone_events", "owner_id", "undone_by", where="undone_by IS NOT NULL"),
    partial_index("moves", "file_key", "number", where=MOVES_A_FILE),
    partial_index("relabellings", "file_key", "number", where=MAY_RELABEL),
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
_INSERT = Statement(insert(events))
_MARK = Statement(update(events).where(events.c.owner_id == bindparam("owner"), events.c.number == bindparam("event")))
# The columns that an event may leave out.
_SUBJECTS = (
    "file_key",
    "file_name",
    "old_name",
    "note_id",
    "board_id",
    "collection_id",
    "item_key",
    "version",
    "project",
)
_as_json = json.JSONEncoder(ensure_ascii=False, default=datetime.isoformat).encode
EVENTS = select(*columns_of(events, Event, author=users.c.name)).join(users, users.c.id == events.c.author_id)


def record_event(writer: Writer, kind: str, previous: Mapping[str, Any] | None = None, **subject: object) -> int:
    """Log an event that is no step of a change, such as a purge, and return its number."""
    number = reserve_events(writer, 1)
    insert_events(writer, [{"number": number, "kind": kind, "previous": previous, **subject}])
    return number


def reserve_events(writer: Writer, count: int, *, files_added: int = 0) -> int:
    """Take `count` event numbers, and return the first. `files_added` keeps the count of live files in step."""
    totals = {"owner": writer.owner_id, "count": count, "files_added": files_added}
    last: int = _ADVANCE.rows(writer.connection, totals)[0][0]
    return last - count + 1


def insert_events(writer: Writer, rows: Sequence[Mapping[str, Any]]) -> None:
    """Log events under numbers that `reserve_events` gave. Each row has its number, kind, subject and `previous`."""
    author = writer.author
    if writer.run is None:
        times = {"at": writer.now, "paused": writer.now - RUN_PAUSE}
        writer.run = writer.connection.scalar(_JOIN_RUN, {"credential": author.credential, "id": new_run(), **times})
    shared = {
        **dict.fromkeys(_SUBJECTS),
        "owner_id": writer.owner_id,
        "change_id": writer.change_id,
        "run": writer.run,
        "at": writer.now,
        "author_id": author.user_id,
        "via": author.via,
        "by_agent": author.is_agent,
        "is_undo": False,
        "accepted_by": writer.accepted_by,
    }
    logged = []
    for row in rows:
        previous = None
        if row["previous"]:
            previous = _as_json(row["previous"])
        logged.append({**shared, **row, "previous": previous})
    _INSERT.write(writer.connection, logged)


def mark_undone(writer: Writer, undone_by: Mapping[int, int]) -> None:
    """Record, for each of these events, the event that took it back."""
    if undone_by:
        rows = [{"owner": writer.owner_id, "event": event, "undone_by": undo} for event, undo in undone_by.items()]
        _MARK.write(writer.connection, rows)


def count_undone(connection: Connection, run: str) -> tuple[int, int]:
    """Return how many events of a run in one owner's log are undone now, and how many it has in all."""
    of_run = select(func.count(), func.min(events.c.owner_id), func.min(events.c.number)).filter_by(run=run)
    total, owner_id, first = connection.execute(of_run).one()
    if not total:
        return 0, 0
    # The sum keeps the database to the index of undone events, and off the whole later log.
    marked = select(*events.c["number", "run", "undone_by"]).where(
        events.c.owner_id == owner_id, events.c.undone_by.is_not(None), events.c.number + 0 >= first
    )
    # Latest first, since an event is undone only while the undo that took it back is not.
    undone: dict[int, str] = {}
    for number, its_run, undone_by in sorted(connection.execute(marked), reverse=True):
        if undone_by not in undone:
            undone[number] = its_run
    return list(undone.values()).count(run), total


def as_field(logged: Any) -> Any:
    """Return a value of `previous` as a record holds it. JSON gives back each tuple as a list."""
    return tuple(logged) if isinstance(logged, list) else logged


def new_run() -> str:
    """Return a random id for a run."""
    return secrets.token_hex(RUN_ID_DIGITS // 2)


def owner_totals(reader: Reader) -> tuple[int, int]:
    """Return the number of the owner's last event, and how many live files they have."""
    last_event, live_files = _TOTALS.rows(reader.connection, {"owner": reader.owner_id})[0]
    return last_event, live_files


def last_events(connection: Connection) -> dict[str, int]:
    """Return the number of each user's last event, by the user's id."""
    return dict(connection.execute(select(users.c.id, users.c.last_event)).all())
