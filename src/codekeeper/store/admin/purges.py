"""This module deletes trashed files and notes for good, with every trace of them."""

import re
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, fields
from datetime import datetime

from pydantic_core import to_json
from sqlalchemy import Connection, bindparam, delete, func, select, text, update

from codekeeper.refusal import Refusal
from codekeeper.store.content.events import events, record_event
from codekeeper.store.content.files import files
from codekeeper.store.content.notes import notes
from codekeeper.store.content.proposals import purge_from_proposals
from codekeeper.store.content.requests import RetryKey, retries
from codekeeper.store.content.roots import forget_empty_roots
from codekeeper.store.content.versions import versions
from codekeeper.store.database import Reader, Store, Writer

# The key stays, so that a late retry still writes nothing.
SCRUBBED_ANSWER = '{"ok":true,"purged":true}'
# In a kept answer: a file's name, or the id of a note or of a file's version.
_TRACE = re.compile(r'"file_name":("(?:[^"\\]|\\.)*")|"([0-9a-f]{24})"')
# A version's id starts with its file's key.
_FILE_KEY_DIGITS = 16
_IS_KEY = (retries.c[each.name] == bindparam(f"its_{each.name}") for each in fields(RetryKey))
_SCRUB = update(retries).where(*_IS_KEY).values(answer=SCRUBBED_ANSWER)


@dataclass(frozen=True)
class Traces:
    """This records the names and ids that occur in the answers kept for retries, and which answers have each."""

    # How the owner's names begin in other users' answers, with the opening quote.
    mount: str
    keys: dict[str, list[RetryKey]] = field(default_factory=dict)
    seen: set[RetryKey] = field(default_factory=set)

    def gather(self, reader: Reader, since: datetime) -> None:
        """Read the answers that were kept from then on, for the owner and for those who write in shared folders."""
        may_name = (retries.c.user_id == reader.owner_id) | (retries.c.folders != ())
        query = select(retries).where(may_name, retries.c.created_at >= since)
        for row in reader.connection.execute(query):
            key = RetryKey(row.user_id, row.credential, row.key_sha256)
            if key not in self.seen:
                self.seen.add(key)
                for trace in self._traces_in(row.answer):
                    self.keys.setdefault(trace, []).append(key)

    def _traces_in(self, answer: str) -> Iterator[str]:
        """Yield each file name, as JSON and as its owner has it, and each id and file key that an answer holds."""
        for name, some_id in _TRACE.findall(answer):
            if name:
                yield name.replace(self.mount, '"', 1)
            else:
                yield some_id
                yield some_id[:_FILE_KEY_DIGITS]


def delete_for_good(
    writer: Writer, file_keys: Sequence[str], note_ids: Sequence[str], traces: Traces, *, replacing: int | None
) -> int:
    """Delete files and notes, with their versions, notes, collection items and events.

    Return the number of the one event that is left, which names nothing. It takes the place of the last batch's,
    `replacing`.
    """
    execute = writer.connection.execute
    note_ids = [*note_ids, *execute(select(notes.c.id).where(notes.c.file_key.in_(file_keys))).scalars()]
    names = set[str]()
    for column in (events.c.file_key, events.c.item_key):
        names.update(execute(delete(events).where(column.in_(file_keys)).returning(events.c.file_name)).scalars())
    for column, subjects in (
        (events.c.note_id, note_ids),
        (versions.c.subject, [*file_keys, *note_ids]),
        (notes.c.id, note_ids),
        (files.c.key, file_keys),
    ):
        if subjects:
            execute(delete(column.table).where(column == bindparam("gone")), [{"gone": each} for each in subjects])
    forget_empty_roots(writer)
    purge_from_proposals(writer, [*file_keys, *note_ids], names)
    gone = [*file_keys, *note_ids, *(to_json(name).decode() for name in names)]
    keys = {key for trace in gone for key in traces.keys.pop(trace, ())}
    if keys:
        execute(_SCRUB, [{f"its_{name}": value for name, value in vars(key).items()} for key in keys])
    execute(delete(events).where(events.c.owner_id == writer.owner_id, events.c.number == replacing))
    return record_event(writer, "purged")


def last_purges(connection: Connection) -> dict[str, int]:
    """Return the event number of each user's latest purge, by the user's id."""
    # Spelt out, since neither database uses a partial index for a bound value.
    query = select(events.c.owner_id, func.max(events.c.number)).where(text("kind = 'purged'"))
    return dict(connection.execute(query.group_by(events.c.owner_id)).all())


def erase_deleted_rows(store: Store) -> None:
    """Rewrite a SQLite store, which keeps deleted rows in its free pages and its log.

    PostgreSQL's files are its operator's to look after.
    """
    if not store.is_sqlite:
        return
    with store.connect() as connection:
        connection.exec_driver_sql("VACUUM")
        is_busy = connection.exec_driver_sql("PRAGMA wal_checkpoint(TRUNCATE)").scalar()
    if is_busy:
        hint = "It is gone from the store, but a long read keeps it in SQLite's log. Run purge again to finish."
        raise Refusal("log_in_use", hint)
