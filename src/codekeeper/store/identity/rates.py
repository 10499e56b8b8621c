"""This module counts each user's calls in the minute. Instances lease them in blocks, so most calls write nothing."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import datetime, timedelta
from pathlib import Path

from sqlalchemy import Column, Connection, Engine, Integer, Table, bindparam, text, update

from codekeeper.clock import EPOCH, now
from codekeeper.refusal import Refusal
from codekeeper.store.columns import Moment, metadata, user_column
from codekeeper.store.database import Store, open_sqlite, refusing_outages

WINDOW = timedelta(minutes=1)
# A block is this share of what is left, so that little lies unused on one instance when another runs out.
BLOCK_SHARE = 10
# SQLite has one write lock for a file. In a file of their own, leases never wait for a write of content.
RATES_SUFFIX = "-rates"

# How many calls of a user's current minute the instances have taken between them.
rate_windows = Table(
    "rate_windows",
    metadata,
    user_column(primary_key=True),
    Column("ends_at", Moment, nullable=False),
    Column("leased", Integer, nullable=False),
)

_CREATE = "CREATE TABLE IF NOT EXISTS rate_windows (user_id TEXT PRIMARY KEY, ends_at INTEGER, leased INTEGER)"

# The update changes nothing: it is there to lock the row.
_LOCK = text(
    "INSERT INTO rate_windows (user_id, ends_at, leased) VALUES (:user, 0, 0) "
    "ON CONFLICT (user_id) DO UPDATE SET leased = rate_windows.leased RETURNING ends_at, leased"
).columns(rate_windows.c.ends_at, rate_windows.c.leased)
_UPDATE = update(rate_windows).where(rate_windows.c.user_id == bindparam("user"))


@dataclass(frozen=True)
class Lease:
    """A lease is the calls that one process holds for a user, until that user's minute ends."""

    ends_at: datetime = EPOCH
    held: int = 0
    # What the store had left when last asked. Within a window that only falls.
    left: int = 0


class RateWindows:
    """This hands out leases from the count that all instances share."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._beside: Engine | None = None

    def close(self) -> None:
        """Close the file that holds the counts on SQLite, if it was opened."""
        if self._beside:
            self._beside.dispose()

    def renewed(self, user_id: str, lease: Lease, *, needed: int, limit: int) -> Lease:
        """Return the lease with at least `needed` calls, if the user's minute has that many left."""
        try:
            return self._leased(user_id, lease, needed, limit)
        except Refusal:
            # Reads must go on when the disk is full, so this instance counts the rest of the minute alone.
            if lease.ends_at <= now():
                return Lease(now() + WINDOW, held=limit)
            return Lease(lease.ends_at, held=lease.held + lease.left)

    def _leased(self, user_id: str, lease: Lease, needed: int, limit: int) -> Lease:
        with self._transaction() as connection:
            ends_at, leased = connection.execute(_LOCK, {"user": user_id}).one()
            if ends_at <= now():
                ends_at = now() + WINDOW
                leased = 0
            # What was leased in an earlier minute is void.
            held = lease.held if ends_at == lease.ends_at else 0
            left = max(limit - leased, 0)
            block = 0
            if needed <= held + left:
                block = max(needed - held, left // BLOCK_SHARE)
            connection.execute(_UPDATE, {"user": user_id, "ends_at": ends_at, "leased": leased + block})
        return Lease(ends_at, held + block, left - block)

    @contextmanager
    def _transaction(self) -> Iterator[Connection]:
        if not self._store.is_sqlite:
            with self._store.transaction() as connection:
                yield connection
            return
        self._beside = self._beside or open_sqlite(Path(f"{self._store.sqlite_file}{RATES_SUFFIX}"), "NORMAL")
        with refusing_outages(), self._beside.connect() as connection:
            connection.exec_driver_sql("BEGIN IMMEDIATE")
            connection.exec_driver_sql(_CREATE)
            yield connection
            connection.exec_driver_sql("COMMIT")
