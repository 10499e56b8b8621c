"""Looking for damage. Everything is read from one snapshot, and nothing from a cache."""

import hashlib
from collections.abc import Iterator

from sqlalchemy import Connection, LargeBinary, exc, func, or_, select, type_coerce

from codekeeper.store import frames
from codekeeper.store.database import Store
from codekeeper.store.schema import events, files, note_versions, notes, users, versions
from codekeeper.store.snapshots import snapshot, stream


def find_damage(store: Store) -> Iterator[str]:
    """A line for each fault."""
    with snapshot(store) as connection:
        if store.is_sqlite and (faults := _in_sqlite(connection)):
            # Its tables cannot be trusted to say more.
            yield from faults
            return
        for search in (_in_versions, _in_notes, _in_newest_versions, _in_last_events, _in_counters):
            try:
                yield from search(connection)
            except (TypeError, ValueError, OverflowError):
                # From a column's type: text where a time belongs, a time past any calendar, bytes that are no UTF-8.
                yield "a stored value cannot be read, and the rows after it were not checked"


def _in_sqlite(connection: Connection) -> list[str]:
    try:
        faults = [line for line in connection.exec_driver_sql("PRAGMA integrity_check").scalars() if line != "ok"]
        orphans = {(row.table, row.parent) for row in connection.exec_driver_sql("PRAGMA foreign_key_check")}
    except exc.DatabaseError as error:
        return [f"SQLite: {error.orig}"]
    faults += [f"rows of {table} refer to {parent} that are missing" for table, parent in sorted(orphans)]
    return [f"SQLite: {fault}" for fault in faults]


def _in_versions(connection: Connection) -> Iterator[str]:
    query = select(versions, files.c.name, users.c.name.label("user")).select_from(versions.join(files).join(users))
    file_key, expected = None, 1
    keyframes: dict[int, bytes] = {}
    for row in stream(connection, query.order_by(versions.c.file_key, versions.c.number)):
        if row.file_key != file_key:
            file_key, expected, keyframes = row.file_key, 1, {}
        if row.number != expected:
            yield f"{row.user}: {row.name}: version {expected} is missing, and the next is {row.number}"
        expected = row.number + 1
        data = _unpacked(row.frame, None if row.keyframe == row.number else keyframes.get(row.keyframe))
        if data is None or (hashlib.sha256(data).hexdigest(), len(data)) != (row.sha256, row.size):
            yield f"{row.user}: {row.name}: version {row.number} does not have its recorded hash and size"
        if data is not None and row.keyframe == row.number:
            # A delta is always against the latest keyframe.
            keyframes = {row.number: data}


def _unpacked(frame: bytes, base: bytes | None) -> bytes | None:
    try:
        return frames.unpack(frame, base)
    except (frames.DamagedFrame, ValueError):
        return None


def _in_notes(connection: Connection) -> Iterator[str]:
    stored = type_coerce(note_versions.c.content, LargeBinary)
    texts = select(users.c.name, notes.c.id, note_versions.c.number, note_versions.c.sha256, stored)
    for user, note_id, number, sha256, data in stream(
        connection, texts.select_from(note_versions.join(notes).join(users))
    ):
        if hashlib.sha256(data).hexdigest() != sha256:
            yield f"{user}: note {note_id}: version {number} does not have its recorded hash"
    count = select(func.count()).where(note_versions.c.note_id == notes.c.id).scalar_subquery()
    for user, note_id in stream(
        connection, select(users.c.name, notes.c.id).join(notes).where(count != notes.c.version)
    ):
        yield f"{user}: note {note_id}: a version is missing"


def _in_newest_versions(connection: Connection) -> Iterator[str]:
    each = versions.alias()
    newest = select(func.max(each.c.number)).where(each.c.file_key == files.c.key).correlate(files).scalar_subquery()
    joined = files.join(users).outerjoin(versions, (versions.c.file_key == files.c.key) & (versions.c.number == newest))
    repeated = [
        (versions.c.number, files.c.version),
        *((versions.c[c], files.c[c]) for c in ("sha256", "size", "lines")),
    ]
    differs = or_(*(original.is_distinct_from(copy) for original, copy in repeated))
    for user, name in stream(connection, select(users.c.name, files.c.name).select_from(joined).where(differs)):
        yield f"{user}: {name}: the file does not agree with its newest version"


def _in_last_events(connection: Connection) -> Iterator[str]:
    each = events.alias()
    last = select(func.max(each.c.number)).where(each.c.file_key == files.c.key).correlate(files).scalar_subquery()
    joined = files.join(users).outerjoin(events, (events.c.user_id == files.c.user_id) & (events.c.number == last))
    differs = or_(
        events.c.number.is_distinct_from(files.c.last_event),
        events.c.version.is_distinct_from(files.c.version),
        events.c.file_name.is_distinct_from(files.c.name),
    )
    for user, name in stream(connection, select(users.c.name, files.c.name).select_from(joined).where(differs)):
        yield f"{user}: {name}: the file does not agree with its last event"


def _in_counters(connection: Connection) -> Iterator[str]:
    live = select(func.count()).where(files.c.user_id == users.c.id, files.c.deleted_at.is_(None))
    last = select(func.coalesce(func.max(events.c.number), 0)).where(events.c.user_id == users.c.id)
    for label, counter, actual in (("files", users.c.live_files, live), ("events", users.c.last_event, last)):
        found = actual.correlate(users).scalar_subquery()
        for user, counted, real in connection.execute(select(users.c.name, counter, found).where(counter != found)):
            yield f"{user}: the counter of {label} says {counted}, and should say {real}"
