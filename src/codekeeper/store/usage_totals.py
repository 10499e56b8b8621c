"""What the usage records of a span of time add up to."""

import threading
from array import array
from dataclasses import dataclass
from datetime import datetime, timedelta

from cachetools import LRUCache
from sqlalchemy import Text, bindparam, cast, func, select

from codekeeper.store.columns import now
from codekeeper.store.database import Store
from codekeeper.store.schema import usage

# Records are written seconds after their calls, so a span that ended this long ago gets no more of them.
SETTLED_AFTER = timedelta(minutes=5)
# At 8 bytes each.
CACHED_CALLS = 4_000_000

_KIND = (usage.c.tool, usage.c.outcome, usage.c.read_mode)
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
                Total(tool, outcome, mode, sent, cuts, netted, int(whole), _ascending(times))
                for tool, outcome, mode, sent, cuts, netted, whole, times in connection.execute(
                    _TOTALS, {"start": start, "end": end}
                )
            ]
        if is_settled and _weight(totals) <= CACHED_CALLS:
            with self._lock:
                self._settled[start, end] = totals
        return totals


def _ascending(numbers: str) -> "array[int]":
    return array("q", sorted(map(int, numbers.split(","))))


def _weight(totals: list[Total]) -> int:
    return 100 + sum(total.calls + 50 for total in totals)
