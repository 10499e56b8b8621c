"""An immutable text with its lines, which end at LF alone and count from 1, and a cache of such texts."""

import hashlib
import threading
from bisect import bisect_left
from collections.abc import Callable, Hashable
from functools import cached_property
from itertools import accumulate
from typing import Any, AnyStr, Generic, Self, TypeVar, cast

from cachetools import LRUCache

from codekeeper import limits
from codekeeper.limits import MIB
from codekeeper.refusal import Refusal


class Lines(Generic[AnyStr]):
    """Finds a line without splitting the text: it keeps only the count of line ends before each block."""

    def __init__(self, text: AnyStr, line_end: AnyStr, block: int = 4096) -> None:
        self._text: AnyStr = text
        self._line_end: AnyStr = line_end
        self._block = block
        per_block = (text.count(line_end, at, at + block) for at in range(0, len(text), block))
        self._ends_before = list(accumulate(per_block, initial=0))
        self.count = self._ends_before[-1] + 1 if text else 0

    def start(self, line: int) -> int:
        if line == 1:
            return 0
        block = bisect_left(self._ends_before, line - 1) - 1
        chunk = self._text[block * self._block : (block + 1) * self._block]
        rest = chunk.split(self._line_end, line - 1 - self._ends_before[block])[-1]
        return block * self._block + len(chunk) - len(rest)

    def end(self, line: int) -> int:
        """The offset of the line's LF, or of the end of the text."""
        return self.start(line + 1) - 1 if line < self.count else len(self._text)

    def at(self, offset: int) -> int:
        block = offset // self._block
        return self._ends_before[block] + self._text.count(self._line_end, block * self._block, offset) + 1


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


def file_content(text: str) -> Content:
    """The text as a saved file's content, if it is not too large for one."""
    content = Content(text) if len(text) <= limits.FILE_BYTES else None
    if content is None or len(content.data) > limits.FILE_BYTES:
        raise file_too_large()
    return content


def file_too_large() -> Refusal:
    return Refusal("code_too_large", "A file holds at most `max` bytes. Split the text.", max=limits.FILE_BYTES)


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
