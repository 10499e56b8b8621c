"""The whole store as it was at one instant, read a little at a time while others go on writing."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Any

from sqlalchemy import Connection, LargeBinary, Row, Select

from codekeeper.store.database import Store

ROWS_AT_ONCE = 1_000
# Each of these can be as large as a file.
BLOBS_AT_ONCE = 8


@contextmanager
def snapshot(store: Store) -> Iterator[Connection]:
    with store.connect() as connection:
        connection.exec_driver_sql("BEGIN" if store.is_sqlite else "BEGIN ISOLATION LEVEL REPEATABLE READ READ ONLY")
        yield connection


def stream(connection: Connection, query: Select[*tuple[Any, ...]]) -> Iterator[Row[*tuple[Any, ...]]]:
    has_blobs = any(isinstance(column.type, LargeBinary) for column in query.selected_columns)
    with connection.execute(query.execution_options(yield_per=BLOBS_AT_ONCE if has_blobs else ROWS_AT_ONCE)) as rows:
        yield from rows
