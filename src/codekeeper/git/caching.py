"""This module caches lists whose lengths differ by orders of magnitude."""

import threading
from collections.abc import Callable, Hashable
from typing import Generic, TypeVar

from cachetools import LRUCache

T = TypeVar("T")

_SLOT_COST = 10  # in rows, so that empty lists are not free


class RowCache(Generic[T]):
    """A row cache holds about `max_rows` rows in all. The latest list stays at any length, as a caller is paging it."""

    def __init__(self, max_rows: int) -> None:
        self._lists: LRUCache[Hashable, tuple[T, ...]] = LRUCache(
            max_rows, lambda rows: min(len(rows) + _SLOT_COST, max_rows)
        )
        self._lock = threading.Lock()

    def get(self, key: Hashable, build: Callable[[], tuple[T, ...]]) -> tuple[T, ...]:
        """Return the list that is kept under a key, or build and keep it. Two threads may build the same one."""
        with self._lock:
            rows = self._lists.get(key)
        if rows is None:
            rows = build()
            with self._lock:
                self._lists[key] = rows
        return rows
