"""This module looks for damage. Everything is read from one snapshot, and nothing from the store's cache."""

import hashlib
import json
from collections.abc import Iterator

from sqlalchemy import Connection, exc, func, or_, select

from codekeeper.refusal import Refusal
from codekeeper.store.content.events import events
from codekeeper.store.content.files import OF_VERSION, files
from codekeeper.store.content.notes import notes
from codekeeper.store.content.proposals import steps
from codekeeper.store.content.versions import load_bytes, load_exact, versions
from codekeeper.store.database import Reader, Store, stream
from codekeeper.store.identity.users import users
from codekeeper.store.spaces import Space
from codekeeper.text.content import Content, ContentCache


def find_damage(store: Store) -> Iterator[str]:
    """Check the whole store, and yield a line for each fault."""
    with store.snapshot() as connection:
        if store.is_sqlite:
            faults = _in_sqlite(connection)
            if faults:
                # Its tables cannot be trusted to say more.
                yield from faults
                return
        for search in (
            _in_versions,
            _in_note_counts,
            _in_newest_versions,
            _in_last_events,
            _in_counters,
            _in_proposals,
        ):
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
    reader = Reader(lambda: connection, ContentCache(), Space(""))
    for table, key, label in ((files, files.c.key, files.c.name), (notes, notes.c.id, "note " + notes.c.id)):
        owned = table.join(users).join(versions, versions.c.subject == key)
        about = versions.c["subject", "number", "sha256", "size", "media_type", "created_at"]
        query = select(users.c.name + ": " + label, *about).select_from(owned).order_by(key, versions.c.number)
        last_subject = None
        expected = 1
        for shown, subject, number, sha256, size, media_type, _ in stream(connection, query):
            if subject != last_subject:
                expected = 1
            if number != expected:
                yield f"{shown}: version {expected} is missing, and the next is {number}"
            last_subject = subject
            expected = number + 1
            if not _is_sound(reader, subject, number, sha256, size, is_text=media_type is None):
                yield f"{shown}: version {number} does not have its recorded hash and size"


def _is_sound(reader: Reader, subject: str, number: int, sha256: str, size: int, *, is_text: bool) -> bool:
    """Tell whether a version has its hash and size. Its own frame is unpacked, even if its text is cached."""
    try:
        data = load_bytes(reader, subject, number, afresh=True) or b""
    except Refusal:
        return False
    if is_text:
        reader.contents.put(sha256, Content.from_utf8(data))
    return len(data) == size


def _in_note_counts(connection: Connection) -> Iterator[str]:
    count = select(func.count()).where(versions.c.subject == notes.c.id).scalar_subquery()
    query = select(users.c.name, notes.c.id).join(notes).where(count != notes.c.version)
    for user, note_id in stream(connection, query):
        yield f"{user}: note {note_id}: a version is missing"


def _in_newest_versions(connection: Connection) -> Iterator[str]:
    each = versions.alias()
    newest = select(func.max(each.c.number)).where(each.c.subject == files.c.key).correlate(files).scalar_subquery()
    joined = files.join(users).outerjoin(versions, (versions.c.subject == files.c.key) & (versions.c.number == newest))
    repeated = [
        (versions.c.number, files.c.version),
        *((versions.c[c], files.c[c]) for c in OF_VERSION),
    ]
    differs = or_(*(original.is_distinct_from(copy) for original, copy in repeated))
    for user, name in stream(connection, select(users.c.name, files.c.name).select_from(joined).where(differs)):
        yield f"{user}: {name}: the file does not agree with its newest version"


def _in_last_events(connection: Connection) -> Iterator[str]:
    each = events.alias()
    last = select(func.max(each.c.number)).where(each.c.file_key == files.c.key).correlate(files).scalar_subquery()
    joined = files.join(users).outerjoin(events, (events.c.owner_id == files.c.owner_id) & (events.c.number == last))
    differs = or_(
        events.c.number.is_distinct_from(files.c.last_event),
        events.c.version.is_distinct_from(files.c.version),
        events.c.file_name.is_distinct_from(files.c.name),
    )
    for user, name in stream(connection, select(users.c.name, files.c.name).select_from(joined).where(differs)):
        yield f"{user}: {name}: the file does not agree with its last event"


def _in_counters(connection: Connection) -> Iterator[str]:
    live = select(func.count()).where(files.c.owner_id == users.c.id, files.c.deleted_at.is_(None))
    last = select(func.coalesce(func.max(events.c.number), 0)).where(events.c.owner_id == users.c.id)
    for label, counter, actual in (("files", users.c.live_files, live), ("events", users.c.last_event, last)):
        found = actual.correlate(users).scalar_subquery()
        for user, counted, real in connection.execute(select(users.c.name, counter, found).where(counter != found)):
            yield f"{user}: the counter of {label} says {counted}, and should say {real}"


def _in_proposals(connection: Connection) -> Iterator[str]:
    reader = Reader(lambda: connection, ContentCache(), Space(""))
    query = select(*steps.c["proposal_id", "subject", "file_name", "before", "after"])
    for proposal_id, subject, file_name, *states in stream(connection, query):
        for state in map(json.loads, filter(None, states)):
            if "sha256" in state and not _can_be_read(reader, subject, state["version"], state["sha256"]):
                yield f"proposal {proposal_id}: {file_name or subject}: a text is missing or does not have its hash"


def _can_be_read(reader: Reader, subject: str, number: int, sha256: str) -> bool:
    try:
        data = load_exact(reader, subject, number, sha256)
    except Refusal:
        return False
    return data is not None and hashlib.sha256(data).hexdigest() == sha256
