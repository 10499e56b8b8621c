"""This package brings a store of any earlier format up to today's, in one transaction."""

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
from codekeeper.store.upgrade_backups import make_upgrade_backup
from codekeeper.store.write_barrier import lift_barrier, raise_barrier

ADVISORY_LOCK = int.from_bytes(b"codekeep")

# Alembic keeps the running migration in module globals.
_alembic_lock = threading.Lock()


def migrate(store: Store, home: Path) -> None:
    """Create the store or upgrade it. A SQLite store is first copied into the data folder."""
    with _alone(store) as connection:
        # Asked again under the lock: of several processes that start together, only the first has work to do.
        revision = stored_revision(connection)
        if revision != REVISION:
            if revision is not None and store.is_sqlite:
                make_upgrade_backup(store, home, revision)
            upgrade(connection, REVISION)
        if revision is None:
            insert_user(connection, OWNER, is_admin=True)


def upgrade(connection: Connection, revision: str) -> None:
    """Run the migrations up to a format. If that is today's, only this release can write afterwards."""
    config = Config(attributes={"connection": connection})
    config.set_main_option("script_location", str(Path(__file__).parent).replace("%", "%%"))
    lift_barrier(connection)
    with _alembic_lock:
        command.upgrade(config, revision)
    if revision == REVISION:
        raise_barrier(connection, revision)


@contextmanager
def _alone(store: Store) -> Iterator[Connection]:
    if store.is_sqlite:
        # Switching to WAL cannot be done in a transaction, and fails rather than waits when two processes try it.
        # The lock is held to the end, since copying a large store can outlast SQLite's own wait.
        with FileLock(f"{store.sqlite_file}.lock", mode=0o600):
            with store.connect() as connection:
                connection.exec_driver_sql("PRAGMA journal_mode=WAL").all()
            with store.transaction() as connection:
                yield connection
    else:
        with store.transaction() as connection:
            connection.execute(select(func.pg_advisory_xact_lock(ADVISORY_LOCK)))
            yield connection
