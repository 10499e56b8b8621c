"""One record for each call, and what those of a span of time add up to. A record holds no value or content."""

import threading
from array import array
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime, timedelta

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
    """The calls that share a tool, an outcome and a read mode."""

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
        return len(self.microseconds)


class UsageTotals:
    """Reads a span that is over once, so that a dashboard's next view costs only the newest calls."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._lock = threading.Lock()
        self._settled: LRUCache[tuple[datetime, datetime], list[Total]] = LRUCache(CACHED_CALLS, getsizeof=_weight)

    def between(self, start: datetime, end: datetime) -> list[Total]:
        with self._lock:
            if (known := self._settled.get((start, end))) is not None:
                return known
        is_settled = end + SETTLED_AFTER < now()
        with self._store.connect() as connection:
            totals = [
                Total(tool, outcome, mode, in_batch, sent, cuts, netted, int(whole), _ascending(times))
                for tool, outcome, mode, in_batch, sent, cuts, netted, whole, times in connection.execute(
                    _TOTALS, {"start": start, "end": end}
                )
            ]
        if is_settled and _weight(totals) <= CACHED_CALLS:
            with self._lock:
                self._settled[start, end] = totals
        return totals


def insert_usage(connection: Connection, records: Sequence[Usage]) -> None:
    _INSERT.write(connection, [vars(record) for record in records])


def _ascending(numbers: str) -> "array[int]":
    return array("q", sorted(map(int, numbers.split(","))))


def _weight(totals: list[Total]) -> int:
    return 100 + sum(total.calls + 50 for total in totals)
