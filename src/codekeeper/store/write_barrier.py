"""This module keeps a server of another release from writing to the store.

A server that was started before an upgrade does not know of it, so the database itself has to refuse. Every table has
triggers that let a write through only if its connection has declared the store's format.
"""

import sqlite3

from sqlalchemy import Connection

from codekeeper.store.columns import metadata

_TRIGGER = "write_barrier"
_SETTING = "codekeeper.format"


def declare_on_sqlite(connection: sqlite3.Connection, revision: str) -> None:
    """Let this connection write to a store of this format."""
    connection.create_function(_function(revision), 0, lambda: None)
    # Some builds of SQLite turn this off, and then no trigger may name a function of ours.
    connection.execute("PRAGMA trusted_schema=ON")


def declaration_for_postgresql(revision: str, *, for_session: bool = False) -> str:
    """Return the statement that lets a transaction, or a whole session, write to a store of this format."""
    scope = "SESSION" if for_session else "LOCAL"
    return f"SET {scope} {_SETTING} = '{revision}'"


def lift_barrier(connection: Connection) -> None:
    """Remove the triggers, so that a migration can write. Others do not see that, since it is in its transaction."""
    if connection.dialect.name != "sqlite":
        connection.exec_driver_sql(f"DROP FUNCTION IF EXISTS {_TRIGGER}() CASCADE")
        return
    query = f"SELECT name FROM sqlite_master WHERE type = 'trigger' AND name GLOB '{_TRIGGER}_*'"
    for name in connection.exec_driver_sql(query).scalars().all():
        connection.exec_driver_sql(f'DROP TRIGGER "{name}"')


def raise_barrier(connection: Connection, revision: str) -> None:
    """Put the triggers on every table of today's format."""
    if connection.dialect.name == "sqlite":
        _raise_on_sqlite(connection, revision)
    else:
        _raise_on_postgresql(connection, revision)


def _function(revision: str) -> str:
    return f"only_codekeeper_of_format_{revision}_may_write"


def _raise_on_sqlite(connection: Connection, revision: str) -> None:
    # SQLite looks the function up when it compiles a write, and fails there. It is never called, so rows cost no more.
    body = f"BEGIN SELECT {_function(revision)}() WHERE 0; END"
    for table in metadata.tables:
        for action in ("insert", "update", "delete"):
            name = f"{_TRIGGER}_{table}_{action}"
            connection.exec_driver_sql(f'CREATE TRIGGER "{name}" BEFORE {action} ON "{table}" {body}')


def _raise_on_postgresql(connection: Connection, revision: str) -> None:
    connection.exec_driver_sql(
        f"""
        CREATE FUNCTION {_TRIGGER}() RETURNS trigger LANGUAGE plpgsql AS $$
        BEGIN
            IF current_setting('{_SETTING}', true) IS DISTINCT FROM '{revision}' THEN
                RAISE object_not_in_prerequisite_state
                USING MESSAGE = 'Only a CodeKeeper of format {revision} may write to this store. Restart the server.';
            END IF;
            RETURN NULL;
        END $$
        """
    )
    for table in metadata.tables:
        connection.exec_driver_sql(
            f'CREATE TRIGGER {_TRIGGER} BEFORE INSERT OR UPDATE OR DELETE ON "{table}" EXECUTE FUNCTION {_TRIGGER}()'
        )
