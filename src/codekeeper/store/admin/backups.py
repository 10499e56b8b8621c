"""This module writes every row of the store to a backup, and loads one, on either database.

Tables are read as the database describes them, not as today's schema does. So a backup is loaded into the tables of its
own revision, and the migrations that would have upgraded its store upgrade it.
"""

import base64
from collections import Counter
from collections.abc import Container, Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, BinaryIO

from alembic.util import CommandError
from sqlalchemy import Connection, MetaData, Table, exc, func, insert, select, text

from codekeeper.clock import now
from codekeeper.limits import MIB
from codekeeper.refusal import Refusal
from codekeeper.store.admin.backup_files import damaged, read_archive, write_archive
from codekeeper.store.admin.restored_access import EndedAccess, end_access
from codekeeper.store.admin.schema import LIFETIMES, TABLES
from codekeeper.store.columns import metadata
from codekeeper.store.database import REVISION, ROWS_AT_ONCE, Store, stored_revision, stream
from codekeeper.store.identity.stdio_confinements import stdio_confinements
from codekeeper.store.identity.users import OWNER, users
from codekeeper.store.migrations import upgrade

BATCH_BYTES = MIB


def create_backup(store: Store, path: Path) -> Counter[str]:
    """Write a snapshot of the whole store to a file, and return the number of rows in each table."""
    counts: Counter[str] = Counter()
    with store.snapshot() as connection:
        write_archive(path, _entries(connection, counts))
    return counts


@dataclass(frozen=True)
class RestoredBackup:
    """This tells what a restore loaded, as the number of rows in each table, and the access that it ended."""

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
        ended = []
        if not keep_access:
            ended = end_access(connection)
        # Without statistics, PostgreSQL would plan the first queries as for empty tables.
        if not store.is_sqlite:
            connection.execute(text(f"ANALYZE {_names(connection)}"))
    return RestoredBackup(counts, ended)


def _entries(connection: Connection, counts: Counter[str]) -> Iterator[Any]:
    """Yield a header, and then for each table a heading and its rows, which are added to `counts`."""
    yield {"revision": stored_revision(connection), "created_at": now().isoformat()}
    for table in _reflected(connection, only=TABLES).sorted_tables:
        yield {"table": table.name, "columns": table.columns.keys()}
        for row in stream(connection, select(table)):
            counts[table.name] += 1
            yield [{"base64": base64.b64encode(value).decode()} if type(value) is bytes else value for value in row]


def _reflected(connection: Connection, only: Container[str] | None = None) -> MetaData:
    """Return the tables as the database describes them: all, or only those of these names."""
    found = MetaData()
    found.reflect(connection, only=lambda name, _: only is None or name in only)
    return found


def _verify(file: BinaryIO) -> str:
    """Read the whole backup and return its revision, so that damage is named before the store is touched."""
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
    table = _table_in_use(connection)
    if table:
        hint = f"This store already holds {table}. Restore into a new data folder or database. Nothing was restored."
        raise Refusal("store_not_empty", hint)
    metadata.drop_all(connection)
    connection.execute(text("DROP TABLE alembic_version"))


def _table_in_use(connection: Connection) -> str | None:
    """Return the name of a table that shows the store to be in use, if any does.

    Merely opening or serving a store gives it an owner, the server's confinement, and rows that would expire.
    Those are not use.
    """
    if connection.scalar(select(func.count()).where((users.c.name != OWNER) | users.c.instructions.is_not(None))):
        return users.name
    ignored = {users, stdio_confinements, *(column.table for column, _ in LIFETIMES)}
    for table in metadata.sorted_tables:
        if table not in ignored and connection.scalar(select(select(table).exists())):
            return table.name
    return None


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
    """Raise TypeError for a value of the wrong type, which SQLite would keep until a later read failed."""
    for name in rows[0]:
        kind = table.c[name].type.python_type
        if not all(isinstance(row[name], kind | None) for row in rows):
            raise TypeError(name)


def _batches(stored: MetaData, entries: Iterator[Any]) -> Iterator[tuple[Table, list[dict[str, Any]]]]:
    """Yield the backup's rows with their table, in batches that are limited in number and in bytes."""
    heading = next(entries)
    batch_bytes = 0
    rows: list[dict[str, Any]] = []
    for entry in entries:
        is_heading = isinstance(entry, dict)
        if rows and (is_heading or len(rows) == ROWS_AT_ONCE or batch_bytes > BATCH_BYTES):
            yield stored.tables[heading["table"]], rows
            rows = []
            batch_bytes = 0
        if is_heading:
            heading = entry
            continue
        values = [base64.b64decode(value["base64"]) if isinstance(value, dict) else value for value in entry]
        batch_bytes += sum(len(value) for value in values if isinstance(value, bytes))
        rows.append(dict(zip(heading["columns"], values, strict=True)))
    if rows:
        yield stored.tables[heading["table"]], rows
