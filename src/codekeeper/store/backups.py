"""Every row of the store, out to a file and back, on either database.

Tables are read as the database describes them, not as today's schema does. So a backup is loaded into the tables of
its own revision, and the migrations that would have upgraded its store upgrade it.
"""

import base64
from collections import Counter
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import Any, BinaryIO

from alembic.util import CommandError
from sqlalchemy import Connection, MetaData, Table, exc, func, insert, select, text

from codekeeper.limits import MIB
from codekeeper.refusal import Refusal
from codekeeper.store import schema
from codekeeper.store.accounts import OWNER
from codekeeper.store.archive import damaged, read_archive, write_archive
from codekeeper.store.columns import now
from codekeeper.store.database import Store, stored_revision
from codekeeper.store.expiry import LIFETIMES
from codekeeper.store.migrations import upgrade
from codekeeper.store.snapshots import ROWS_AT_ONCE, snapshot, stream

BATCH_BYTES = MIB


def create_backup(store: Store, path: Path) -> Counter[str]:
    """Returns the number of rows in each table."""
    counts: Counter[str] = Counter()
    with snapshot(store) as connection:
        write_archive(path, _entries(connection, counts))
    return counts


def restore_backup(store: Store, file: BinaryIO) -> Counter[str]:
    """In one transaction, so that a failure leaves the store as it was."""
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
        upgrade(connection, schema.REVISION)
        # Without statistics, PostgreSQL would plan the first queries as for empty tables.
        if not store.is_sqlite:
            connection.execute(text(f"ANALYZE {_names(connection)}"))
    return counts


def _entries(connection: Connection, counts: Counter[str]) -> Iterator[Any]:
    yield {"revision": stored_revision(connection), "created_at": now().isoformat()}
    for table in _reflected(connection, only=schema.metadata.tables).sorted_tables:
        yield {"table": table.name, "columns": table.columns.keys()}
        for row in stream(connection, select(table)):
            counts[table.name] += 1
            yield [{"base64": base64.b64encode(value).decode()} if type(value) is bytes else value for value in row]


def _reflected(connection: Connection, only: Iterable[str] | None = None) -> MetaData:
    metadata = MetaData()
    metadata.reflect(connection, only=None if only is None else lambda name, _: name in only)
    return metadata


def _verify(file: BinaryIO) -> str:
    """Reads it all, so that damage is named as such before the store is touched. Returns its revision."""
    entries = read_archive(file)
    header = next(entries, None)
    for _ in entries:
        pass
    match header:
        case {"revision": str(revision)} if revision <= schema.REVISION:
            return revision
        case {"revision": str(revision)}:
            raise Refusal(
                "backup_too_new",
                f"That backup has format {revision}, from a newer CodeKeeper; this one reads up to {schema.REVISION}. "
                "Upgrade CodeKeeper. Nothing was restored.",
            )
    raise damaged("it names no format")


def _drop_empty_store(connection: Connection) -> None:
    if connection.dialect.name == "postgresql":
        connection.execute(text(f"LOCK TABLE {_names(connection)}"))
    if table := _table_in_use(connection):
        hint = f"This store already holds {table}. Restore into a new data folder or database. Nothing was restored."
        raise Refusal("store_not_empty", hint)
    schema.metadata.drop_all(connection)
    connection.execute(text("DROP TABLE alembic_version"))


def _table_in_use(connection: Connection) -> str | None:
    """Merely opening or serving a store gives it an owner, and rows that would expire. Those are not use."""
    users = schema.users
    if connection.scalar(select(func.count()).where((users.c.name != OWNER) | users.c.instructions.is_not(None))):
        return users.name
    passing = {users, *(column.table for column, _ in LIFETIMES)}
    lasting = [table for table in schema.metadata.sorted_tables if table not in passing]
    return next((table.name for table in lasting if connection.scalar(select(select(table).exists()))), None)


def _names(connection: Connection) -> str:
    return ", ".join(map(connection.dialect.identifier_preparer.format_table, schema.metadata.sorted_tables))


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


def _batches(metadata: MetaData, entries: Iterator[Any]) -> Iterator[tuple[Table, list[dict[str, Any]]]]:
    heading, weight = next(entries), 0
    rows: list[dict[str, Any]] = []
    for entry in entries:
        is_heading = isinstance(entry, dict)
        if rows and (is_heading or len(rows) == ROWS_AT_ONCE or weight > BATCH_BYTES):
            yield metadata.tables[heading["table"]], rows
            rows, weight = [], 0
        if is_heading:
            heading = entry
            continue
        values = [base64.b64decode(value["base64"]) if isinstance(value, dict) else value for value in entry]
        weight += sum(len(value) for value in values if isinstance(value, bytes))
        rows.append(dict(zip(heading["columns"], values, strict=True)))
    if rows:
        yield metadata.tables[heading["table"]], rows
