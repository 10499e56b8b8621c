"""One immutable text, with what is derived from it computed once."""

import hashlib
import threading
from collections.abc import Callable, Hashable
from functools import cached_property
from typing import Any, Self, TypeVar, cast

from cachetools import LRUCache

from codekeeper.limits import MIB
from codekeeper.text.lines import Lines

T = TypeVar("T")

CACHE_BYTES = 40 * MIB
ENTRY_OVERHEAD_BYTES = 1024


class Content:
    def __init__(self, text: str, data: bytes | None = None) -> None:
        self.text = text
        self.data = text.encode() if data is None else data
        self._derived: dict[str, tuple[Hashable, Any]] = {}

    @classmethod
    def from_utf8(cls, data: bytes) -> Self:
        return cls(data.decode(), data)

    @cached_property
    def sha256(self) -> str:
        return hashlib.sha256(self.data).hexdigest()

    @cached_property
    def lines(self) -> Lines[str]:
        return Lines(self.text, "\n")

    @cached_property
    def byte_lines(self) -> Lines[bytes]:
        return Lines(self.data, b"\n")

    def derive(self, kind: str, key: Hashable, compute: Callable[[], T]) -> T:
        """Remember the latest result of each kind, so that paging through it does not compute it for every page."""
        known = self._derived.get(kind)
        if known is None or known[0] != key:
            known = self._derived[kind] = (key, compute())
        return cast(T, known[1])


class ContentCache:
    """Recently used texts. Keys are content addresses, so an entry is never stale, whatever other processes write."""

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[Hashable, Content] = LRUCache(CACHE_BYTES, getsizeof=_weight)

    def get(self, key: Hashable) -> Content | None:
        with self._lock:
            return self._entries.get(key)

    def put(self, key: Hashable, content: Content) -> None:
        if _weight(content) <= CACHE_BYTES:
            with self._lock:
                self._entries[key] = content

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()


def _weight(content: Content) -> int:
    return len(content.data) + ENTRY_OVERHEAD_BYTES
