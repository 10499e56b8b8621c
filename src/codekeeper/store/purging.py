"""Destroying what is in the trash. No tool leads here: only a person purges."""

from collections.abc import Iterable
from dataclasses import dataclass

from pydantic_core import to_json
from sqlalchemy import Connection, delete, func, select, text, update

from codekeeper.refusal import Refusal
from codekeeper.store.database import Reader, Store, Writer
from codekeeper.store.events import record_event
from codekeeper.store.files import FILE_COLUMNS, File
from codekeeper.store.notes import Note, list_trashed_notes
from codekeeper.store.schema import events, files, notes, retries

# The key stays, so that a late retry still writes nothing.
SCRUBBED_ANSWER = '{"ok":true,"purged":true}'


@dataclass(frozen=True)
class Trash:
    files: list[File]
    notes: list[Note]


def trash_of(reader: Reader) -> Trash:
    query = select(*FILE_COLUMNS).where(files.c.user_id == reader.user_id, files.c.deleted_at.is_not(None))
    rows = reader.connection.execute(query.order_by(files.c.last_event))
    return Trash([File(*row) for row in rows], list_trashed_notes(reader))


def purge(writer: Writer, confirmed: Trash) -> None:
    """With their versions, notes, collection items and events. The one event that is left names nothing."""
    current = trash_of(writer)
    if not (set(confirmed.files) <= set(current.files) and set(confirmed.notes) <= set(current.notes)):
        raise Refusal("conflict", "The trash changed meanwhile, so nothing was purged. Look at it again.")
    execute = writer.connection.execute
    traces, note_ids = set[str](), {note.id for note in confirmed.notes}
    for file in confirmed.files:
        note_ids.update(execute(select(notes.c.id).where(notes.c.file_key == file.key)).scalars())
        names = execute(delete(events).where(events.c.file_key == file.key).returning(events.c.file_name)).scalars()
        traces.update([file.key, *(f'"file_name":{to_json(name).decode()}' for name in names)])
        execute(delete(files).where(files.c.key == file.key))
    for note_id in note_ids:
        execute(delete(events).where(events.c.user_id == writer.user_id, events.c.note_id == note_id))
        execute(delete(notes).where(notes.c.id == note_id))
    _scrub_answers(writer, traces | note_ids)
    record_event(writer, "purged")


def _scrub_answers(writer: Writer, traces: Iterable[str]) -> None:
    for row in writer.connection.execute(select(retries).where(retries.c.user_id == writer.user_id)).all():
        if any(trace in row.answer for trace in traces):
            key = {"user_id": row.user_id, "credential": row.credential, "key_sha256": row.key_sha256}
            writer.connection.execute(update(retries).filter_by(**key).values(answer=SCRUBBED_ANSWER))


def last_purges(connection: Connection) -> dict[str, int]:
    """The number of each user's latest purge."""
    # Spelt out, since neither database uses a partial index for a bound value.
    query = select(events.c.user_id, func.max(events.c.number)).where(text("kind = 'purged'"))
    return dict(connection.execute(query.group_by(events.c.user_id)).all())


def erase_deleted_rows(store: Store) -> None:
    """SQLite keeps them in its free pages and its log. PostgreSQL's files are its operator's to look after."""
    if not store.is_sqlite:
        return
    with store.connect() as connection:
        connection.exec_driver_sql("VACUUM")
        is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    if is_busy:
        hint = "It is gone from the store, but a long read keeps it in SQLite's log. Run purge again to finish."
        raise Refusal("log_in_use", hint)
