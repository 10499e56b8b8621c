"""Brings a store of any earlier format up to today's, in one transaction."""

import threading
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path

from alembic import command
from alembic.config import Config
from filelock import FileLock
from sqlalchemy import Connection, func, select

from codekeeper.store.database import REVISION, Store, stored_revision
from codekeeper.store.identity.users import OWNER, insert_user

ADVISORY_LOCK = int.from_bytes(b"codekeep")

# Alembic keeps the running migration in module globals.
_alembic_lock = threading.Lock()


def migrate(store: Store) -> None:
    with _alone(store) as connection:
        # Asked again under the lock: of several processes that start together, only the first has work to do.
        revision = stored_revision(connection)
        if revision != REVISION:
            upgrade(connection, REVISION)
        if revision is None:
            insert_user(connection, OWNER, is_admin=True)


def upgrade(connection: Connection, revision: str) -> None:
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    with _alembic_lock:
        command.upgrade(config, revision)


@contextmanager
def _alone(store: Store) -> Iterator[Connection]:
    if store.is_sqlite:
        # Switching to WAL cannot be done in a transaction, and fails rather than waits when two processes try it.
        with FileLock(f"{store.sqlite_file}.lock", mode=0o600), store.connect() as connection:
            connection.exec_driver_sql("PRAGMA journal_mode=WAL").all()
    with store.transaction() as connection:
        if not store.is_sqlite:
            connection.execute(select(func.pg_advisory_xact_lock(ADVISORY_LOCK)))
        yield connection
