"""This module compiles once the statements that nearly every call runs, and gives them straight to SQLite's driver.

SQLAlchemy takes several times as long round such a statement as SQLite takes for it. On PostgreSQL they go the usual
way, since there the network costs more, and a lost connection has to reach the pool.
"""

import sqlite3
from collections.abc import Callable, Mapping, Sequence
from typing import Any, cast

from sqlalchemy import Connection, Dialect, Insert, Select, Update, exc

Parameters = Mapping[str, Any]
Values = Sequence[Any]


class Statement:
    """A statement runs as with `Connection.execute`, with the same conversions and errors.

    Its rows are plain sequences, and no parameter may be a list.
    """

    def __init__(self, statement: Select[*tuple[Any, ...]] | Insert | Update) -> None:
        self._statement = statement
        # The names of the parameters choose the columns that are written.
        self._compiled: dict[tuple[str, ...], _Compiled] = {}

    def rows(self, connection: Connection, parameters: Parameters) -> Sequence[Values]:
        """Run the statement, and return all of its rows."""
        if connection.dialect.name != "sqlite":
            return connection.execute(self._statement, parameters).all()
        compiled = self._compile(connection, parameters)
        try:
            rows = driver_of(connection).execute(compiled.sql, compiled.bound(parameters)).fetchall()
        except sqlite3.Error as error:
            raise _wrapped(compiled.sql, error) from error
        return [compiled.converted(row) for row in rows]

    def first(self, connection: Connection, parameters: Parameters) -> Values | None:
        """Run a statement that gives at most one row, and return that or None."""
        return next(iter(self.rows(connection, parameters)), None)

    def write(self, connection: Connection, rows: Sequence[Parameters]) -> int:
        """Run the statement once for each of `rows`, which have the same keys. Return how many rows changed."""
        if connection.dialect.name != "sqlite":
            return connection.execute(self._statement, rows).rowcount
        compiled = self._compile(connection, rows[0])
        try:
            return driver_of(connection).executemany(compiled.sql, map(compiled.bound, rows)).rowcount
        except sqlite3.Error as error:
            raise _wrapped(compiled.sql, error) from error

    def _compile(self, connection: Connection, parameters: Parameters) -> "_Compiled":
        names = tuple(parameters)
        if names not in self._compiled:
            self._compiled[names] = _Compiled(self._statement, connection.dialect, names)
        return self._compiled[names]


def command(connection: Connection, sql: str) -> None:
    """Run SQL that has neither parameters nor rows, such as COMMIT."""
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql(sql)
        return
    try:
        driver_of(connection).execute(sql)
    except sqlite3.Error as error:
        raise _wrapped(sql, error) from error


def driver_of(connection: Connection) -> sqlite3.Connection:
    """Return the driver's own connection, on SQLite."""
    return cast(sqlite3.Connection, connection.connection.dbapi_connection)


class _Compiled:
    """This is a statement's SQL for SQLite, with the conversions that its columns' types make on the way."""

    def __init__(self, statement: Any, dialect: Dialect, given: tuple[str, ...]) -> None:
        compiled = statement.compile(dialect=dialect, column_keys=list(given))
        self.sql: str = compiled.string
        self._names: list[str] = compiled.positiontup
        binds = [compiled.binds[name] for name in self._names]
        # Such as the 1 of LIMIT 1.
        self._constants = {name: bind.value for name, bind in compiled.binds.items() if not bind.required}
        self._parameter_conversions = _by_place(
            [bind.type.dialect_impl(dialect).bind_processor(dialect) for bind in binds]
        )
        types = [column.type.dialect_impl(dialect) for column in statement.exported_columns]
        self._result_conversions = _by_place([kind.result_processor(dialect, None) for kind in types])

    def bound(self, parameters: Parameters) -> Values:
        """Return the parameters in the order of the SQL, as the driver takes them."""
        if self._constants:
            parameters = {**self._constants, **parameters}
        return _apply(self._parameter_conversions, [parameters[name] for name in self._names])

    def converted(self, row: Values) -> Values:
        """Return a row from the driver with the values that its columns' types give."""
        return _apply(self._result_conversions, list(row))


Conversions = list[tuple[int, Callable[[Any], Any]]]


def _by_place(conversions: Sequence[Callable[[Any], Any] | None]) -> Conversions:
    return [(place, convert) for place, convert in enumerate(conversions) if convert]


def _apply(conversions: Conversions, values: list[Any]) -> Values:
    for place, convert in conversions:
        values[place] = convert(values[place])
    return values


def _wrapped(sql: str, error: sqlite3.Error) -> Exception:
    return exc.DBAPIError.instance(sql, None, error, sqlite3.Error)
