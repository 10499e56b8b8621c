"""A cache for lists whose lengths differ by orders of magnitude."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache

T = TypeVar("T")

_SLOT_COST = 10  # in rows, so that empty lists are not free


class RowCache(Generic[T]):
    """Holds about `max_rows` rows in all. The latest list stays whatever its length, since a caller is paging it."""

    def __init__(self, max_rows: int) -> None:
        self._lists: LRUCache[Hashable, tuple[T, ...]] = LRUCache(
            max_rows, lambda rows: min(len(rows) + _SLOT_COST, max_rows)
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], tuple[T, ...]]) -> tuple[T, ...]:
        with self._lock:
            rows = self._lists.get(key)
        if rows is None:
            rows = build()
            with self._lock:
                self._lists[key] = rows
        return rows
