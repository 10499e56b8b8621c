"""This module stores a record of each call, and adds up those of a span of time. No record holds any content."""

import threading
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Any

from cachetools import LRUCache
from sqlalchemy import BigInteger, Connection, Index, Text, bindparam, cast, func, insert, select

from codekeeper.clock import now
from codekeeper.store.columns import record_table
from codekeeper.store.database import Store
from codekeeper.store.statements import Statement

# Records are written seconds after their calls, so a span that ended this long ago gets no more of them.
SETTLED_AFTER = timedelta(minutes=5)
# At 8 bytes each.
CACHED_CALLS = 4_000_000


@dataclass(frozen=True)
class Usage:
    """This records one call of a tool: who made it, how it ended, and what it cost."""

    at: datetime
    user_id: str
    tool: str
    client: str
    outcome: str
    answer_bytes: int
    microseconds: int
    read_mode: str | None
    # The size of the file that was read, to tell what reading a part of it saved.
    file_bytes: int | None
    cut: bool
    # Whether the tool's answer was over the budget and had to be replaced, which is a bug.
    netted: bool
    # One read of a batch, which has a record of its own as a call.
    in_batch: bool = False


usage = record_table("usage", Usage, Index("ix_usage_at", "at"), microseconds=BigInteger, file_bytes=BigInteger)


_INSERT = Statement(insert(usage))
_KIND = (usage.c.tool, usage.c.outcome, usage.c.read_mode, usage.c.in_batch)
_TOTALS = (
    select(
        *_KIND,
        func.sum(usage.c.answer_bytes),
        func.count().filter(usage.c.cut),
        func.count().filter(usage.c.netted),
        func.coalesce(func.sum(usage.c.file_bytes), 0),
        # SQLite has no percentiles, and one text for a group is read many times faster than a row for each call.
        func.aggregate_strings(cast(usage.c.microseconds, Text), ","),
    )
    .where(usage.c.at >= bindparam("start"), usage.c.at < bindparam("end"))
    .group_by(*_KIND)
)


@dataclass(frozen=True)
class Total:
    """A total adds up the calls that share a tool, an outcome and a read mode."""

    tool: str
    outcome: str
    read_mode: str | None
    in_batch: bool
    answer_bytes: int
    cuts: int
    netted: int
    file_bytes: int
    # Of each call, in ascending order.
    microseconds: "array[int]"

    @property
    def calls(self) -> int:
        """Return how many calls it adds up."""
        return len(self.microseconds)


class UsageTotals:
    """This adds up spans of time. One that is over is read once, so a later view costs only the newest calls."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._settled: LRUCache[tuple[datetime, datetime], list[Total]] = LRUCache(CACHED_CALLS, getsizeof=_weight)

    def between(self, start: datetime, end: datetime) -> list[Total]:
        """Return the totals of the calls from `start` until just before `end`."""
        with self._lock:
            known = self._settled.get((start, end))
        if known is not None:
            return known
        is_settled = end + SETTLED_AFTER < now()
        with self._store.connect() as connection:
            totals = [_total(row) for row in connection.execute(_TOTALS, {"start": start, "end": end})]
        if is_settled and _weight(totals) <= CACHED_CALLS:
            with self._lock:
                self._settled[start, end] = totals
        return totals


def insert_usage(connection: Connection, records: Sequence[Usage]) -> None:
    """Store the records of some calls, with one statement."""
    _INSERT.write(connection, [vars(record) for record in records])


def _total(row: Sequence[Any]) -> Total:
    tool, outcome, mode, in_batch, answer_bytes, cuts, netted, file_bytes, times = row
    microseconds = array("q", sorted(map(int, times.split(","))))
    return Total(tool, outcome, mode, in_batch, answer_bytes, cuts, netted, int(file_bytes), microseconds)


def _weight(totals: list[Total]) -> int:
    """Estimate the memory that totals take, in units of one call, with an allowance for the list and each total."""
    return 100 + sum(total.calls + 50 for total in totals)
