"""A cache for lists whose lengths differ by orders of magnitude."""

import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

T = TypeVar("T")

_SLOT_COST = 10  # in rows, so that empty lists are not free


class RowCache(Generic[T]):
    """Holds about `max_rows` rows in all. The latest list stays whatever its length, since a caller is paging it."""

    def __init__(self, max_rows: int) -> None:
        self._room = max_rows
        self._lists: OrderedDict[Hashable, tuple[T, ...]] = OrderedDict()
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], tuple[T, ...]]) -> tuple[T, ...]:
        with self._lock:
            if key in self._lists:
                self._lists.move_to_end(key)
                return self._lists[key]
        rows = build()
        with self._lock:
            if key not in self._lists:
                self._lists[key] = rows
                self._room -= len(rows) + _SLOT_COST
            while self._room < 0 and len(self._lists) > 1:
                self._room += len(self._lists.popitem(last=False)[1]) + _SLOT_COST
        return rows
