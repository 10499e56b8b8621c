"""Every row of the store, out to a file and back, on either database.

Tables are read as the database describes them, not as today's schema does. So a backup is loaded into the tables of
its own revision, and the migrations that would have upgraded its store upgrade it.
The file is JSON lines in one zstd frame, closed by the SHA-256 of all that came before.
"""

import base64
import hashlib
import json
import os
import tempfile
from collections import Counter
from collections.abc import Iterable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from alembic.util import CommandError
from sqlalchemy import Connection, MetaData, Table, exc, func, insert, select, text

from codekeeper.clock import now
from codekeeper.limits import MIB
from codekeeper.refusal import Refusal
from codekeeper.store.admin.restored_access import EndedAccess, end_access
from codekeeper.store.admin.schema import LIFETIMES, TABLES
from codekeeper.store.columns import metadata
from codekeeper.store.content.versions import zstd
from codekeeper.store.database import REVISION, ROWS_AT_ONCE, Store, stored_revision, stream
from codekeeper.store.identity.users import OWNER, users
from codekeeper.store.migrations import upgrade

ZSTD_MAGIC = b"\x28\xb5\x2f\xfd"
MAGIC = b'{"codekeeper_backup":1}\n'
# Far above any row, so that a file which is no backup is not taken into memory whole.
LINE_BYTES = 128 * MIB


def write_archive(path: Path, entries: Iterable[Any]) -> None:
    """`path` comes to hold all of it, for its owner alone, or is left as it was."""
    descriptor, draft = tempfile.mkstemp(prefix=".codekeeper-", suffix=".partial", dir=path.parent)
    try:
        with os.fdopen(descriptor, "wb") as file:
            _compress(entries, file)
            file.flush()
            os.fsync(descriptor)
        Path(draft).replace(path)
    finally:
        Path(draft).unlink(missing_ok=True)
    _sync_folder(path.parent)


def read_archive(file: BinaryIO) -> Iterator[Any]:
    """The entries are known to be sound only once the last has been taken."""
    file.seek(0)
    foreign = damaged("it does not start as one from `codekeeper backup create` does")
    if file.read(len(ZSTD_MAGIC)) != ZSTD_MAGIC:
        raise foreign
    file.seek(0)
    with zstd.ZstdFile(file) as lines:
        try:
            if lines.readline(len(MAGIC)) != MAGIC:
                raise foreign
            yield from _verified(iter(lambda: lines.readline(LINE_BYTES), b""))
        except EOFError:
            raise damaged("it is cut short") from None
        except (zstd.ZstdError, ValueError, RecursionError):
            raise damaged("a part of it cannot be read") from None


def damaged(cause: str) -> Refusal:
    return Refusal("backup_damaged", f"That file is damaged or is no backup: {cause}. Nothing was restored.")


def _compress(entries: Iterable[Any], file: BinaryIO) -> None:
    digest = hashlib.sha256()
    with zstd.ZstdFile(file, "w") as lines:
        lines.write(MAGIC)
        for entry in entries:
            line = _line(entry)
            digest.update(line)
            lines.write(line)
        lines.write(_line({"sha256": digest.hexdigest()}))


def _verified(lines: Iterator[bytes]) -> Iterator[Any]:
    digest, line = hashlib.sha256(), next(lines, b"")
    for following in lines:
        digest.update(line)
        yield json.loads(line)
        line = following
    if line != _line({"sha256": digest.hexdigest()}):
        raise damaged("its checksum does not match")


def _line(entry: Any) -> bytes:
    return json.dumps(entry, separators=(",", ":")).encode() + b"\n"


def _sync_folder(folder: Path) -> None:
    # Windows cannot open a folder, and some file systems cannot sync one.
    with suppress(OSError):
        descriptor = os.open(folder, os.O_RDONLY)
        try:
            os.fsync(descriptor)
        finally:
            os.close(descriptor)


BATCH_BYTES = MIB


def create_backup(store: Store, path: Path) -> Counter[str]:
    """Returns the number of rows in each table."""
    counts: Counter[str] = Counter()
    with store.snapshot() as connection:
        write_archive(path, _entries(connection, counts))
    return counts


@dataclass(frozen=True)
class RestoredBackup:
    """What a restore loaded, as the number of rows in each table, and the access that it ended."""

    counts: Counter[str]
    ended: list[EndedAccess]


def restore_backup(store: Store, file: BinaryIO, *, keep_access: bool = False) -> RestoredBackup:
    """Fill an empty store from a backup, in one transaction, so that a failure leaves the store as it was."""
    revision = _verify(file)
    with store.transaction() as connection:
        _drop_empty_store(connection)
        entries = read_archive(file)
        next(entries)
        try:
            upgrade(connection, revision)
            counts = _load(connection, entries)
        except (CommandError, LookupError, OverflowError, TypeError, ValueError, exc.StatementError) as error:
            if isinstance(error, exc.OperationalError | exc.InterfaceError):
                raise
            raise damaged(f"its rows do not fit the tables of format {revision}") from None
        upgrade(connection, REVISION)
        ended = [] if keep_access else end_access(connection)
        # Without statistics, PostgreSQL would plan the first queries as for empty tables.
        if not store.is_sqlite:
            connection.execute(text(f"ANALYZE {_names(connection)}"))
    return RestoredBackup(counts, ended)


def _entries(connection: Connection, counts: Counter[str]) -> Iterator[Any]:
    yield {"revision": stored_revision(connection), "created_at": now().isoformat()}
    for table in _reflected(connection, only=TABLES).sorted_tables:
        yield {"table": table.name, "columns": table.columns.keys()}
        for row in stream(connection, select(table)):
            counts[table.name] += 1
            yield [{"base64": base64.b64encode(value).decode()} if type(value) is bytes else value for value in row]


def _reflected(connection: Connection, only: Iterable[str] | None = None) -> MetaData:
    found = MetaData()
    found.reflect(connection, only=None if only is None else lambda name, _: name in only)
    return found


def _verify(file: BinaryIO) -> str:
    """Reads it all, so that damage is named as such before the store is touched. Returns its revision."""
    entries = read_archive(file)
    header = next(entries, None)
    for _ in entries:
        pass
    match header:
        case {"revision": str(revision)} if revision <= REVISION:
            return revision
        case {"revision": str(revision)}:
            raise Refusal(
                "backup_too_new",
                f"That backup has format {revision}, from a newer CodeKeeper; this one reads up to {REVISION}. "
                "Upgrade CodeKeeper. Nothing was restored.",
            )
    raise damaged("it names no format")


def _drop_empty_store(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(text(f"LOCK TABLE {_names(connection)}"))
    if table := _table_in_use(connection):
        hint = f"This store already holds {table}. Restore into a new data folder or database. Nothing was restored."
        raise Refusal("store_not_empty", hint)
    metadata.drop_all(connection)
    connection.execute(text("DROP TABLE alembic_version"))


def _table_in_use(connection: Connection) -> str | None:
    """Merely opening or serving a store gives it an owner, and rows that would expire. Those are not use."""
    if connection.scalar(select(func.count()).where((users.c.name != OWNER) | users.c.instructions.is_not(None))):
        return users.name
    passing = {users, *(column.table for column, _ in LIFETIMES)}
    lasting = [table for table in metadata.sorted_tables if table not in passing]
    return next((table.name for table in lasting if connection.scalar(select(select(table).exists()))), None)


def _names(connection: Connection) -> str:
    return ", ".join(map(connection.dialect.identifier_preparer.format_table, metadata.sorted_tables))


def _load(connection: Connection, entries: Iterator[Any]) -> Counter[str]:
    counts: Counter[str] = Counter()
    for table, rows in _batches(_reflected(connection), entries):
        _check_types(table, rows)
        connection.execute(insert(table), rows)
        counts[table.name] += len(rows)
    return counts


def _check_types(table: Table, rows: list[dict[str, Any]]) -> None:
    """SQLite would keep a value of any type in any column, and only a later read would fail."""
    for name in rows[0]:
        kind = table.c[name].type.python_type
        if not all(isinstance(row[name], kind | None) for row in rows):
            raise TypeError(name)


def _batches(stored: MetaData, entries: Iterator[Any]) -> Iterator[tuple[Table, list[dict[str, Any]]]]:
    heading, weight = next(entries), 0
    rows: list[dict[str, Any]] = []
    for entry in entries:
        is_heading = isinstance(entry, dict)
        if rows and (is_heading or len(rows) == ROWS_AT_ONCE or weight > BATCH_BYTES):
            yield stored.tables[heading["table"]], rows
            rows, weight = [], 0
        if is_heading:
            heading = entry
            continue
        values = [base64.b64decode(value["base64"]) if isinstance(value, dict) else value for value in entry]
        weight += sum(len(value) for value in values if isinstance(value, bytes))
        rows.append(dict(zip(heading["columns"], values, strict=True)))
    if rows:
        yield stored.tables[heading["table"]], rows
