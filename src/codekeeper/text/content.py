"""This module holds an immutable text with its lines, which end at LF alone and count from 1, and a cache of them."""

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
    """This index finds a line without splitting the text. It keeps only the count of line ends before each block."""

    def __init__(self, text: AnyStr, line_end: AnyStr, block: int = 4096) -> None:
        self._text: AnyStr = text
        self._line_end: AnyStr = line_end
        self._block = block
        per_block = (text.count(line_end, at, at + block) for at in range(0, len(text), block))
        self._ends_before = list(accumulate(per_block, initial=0))
        self.count = self._ends_before[-1] + 1 if text else 0

    def start(self, line: int) -> int:
        """Return the offset at which a line starts."""
        if line == 1:
            return 0
        block = bisect_left(self._ends_before, line - 1) - 1
        chunk = self._text[block * self._block : (block + 1) * self._block]
        rest = chunk.split(self._line_end, line - 1 - self._ends_before[block])[-1]
        return block * self._block + len(chunk) - len(rest)

    def end(self, line: int) -> int:
        """Return the offset of the line's LF, or of the end of the text."""
        if line >= self.count:
            return len(self._text)
        return self.start(line + 1) - 1

    def at(self, offset: int) -> int:
        """Return the number of the line that holds this offset."""
        block = offset // self._block
        return self._ends_before[block] + self._text.count(self._line_end, block * self._block, offset) + 1


T = TypeVar("T")

CACHE_BYTES = 40 * MIB
ENTRY_OVERHEAD_BYTES = 1024


class Content:
    """A content is a text with its UTF-8 bytes. What is computed from it is kept, since it never changes."""

    def __init__(self, text: str, data: bytes | None = None) -> None:
        self.text = text
        self.data = text.encode() if data is None else data
        self._derived: dict[str, tuple[Hashable, Any]] = {}

    @classmethod
    def from_utf8(cls, data: bytes) -> Self:
        """Make a content from stored bytes, without encoding the text again."""
        return cls(data.decode(), data)

    @cached_property
    def sha256(self) -> str:
        """Return the SHA-256 of the UTF-8 bytes, in hex."""
        return hashlib.sha256(self.data).hexdigest()

    @cached_property
    def line_count(self) -> int:
        """Return the number of lines, in far less time than their index takes. After a last LF comes an empty one."""
        import stringzilla

        if not self.data:
            return 0
        return int(stringzilla.count(self.data, b"\n")) + 1

    @cached_property
    def lines(self) -> Lines[str]:
        """Return the index of the lines, with offsets in characters."""
        return Lines(self.text, "\n")

    @cached_property
    def byte_lines(self) -> Lines[bytes]:
        """Return the index of the lines, with offsets in bytes."""
        return Lines(self.data, b"\n")

    def derive(self, kind: str, key: Hashable, compute: Callable[[], T]) -> T:
        """Remember the latest result of each kind, so that paging through it does not compute it for every page."""
        known = self._derived.get(kind)
        if known is None or known[0] != key:
            known = (key, compute())
            self._derived[kind] = known
        return cast(T, known[1])


def file_content(text: str) -> Content:
    """Return the text as a saved file's content, or refuse it if it is too large for one."""
    # A text with too many characters is refused without being encoded.
    if len(text) > limits.FILE_BYTES:
        raise file_too_large()
    content = Content(text)
    if len(content.data) > limits.FILE_BYTES:
        raise file_too_large()
    return content


def file_too_large() -> Refusal:
    """Return the refusal of a text that is over the size limit of a file."""
    return Refusal("code_too_large", "A file holds at most `max` bytes. Split the text.", max=limits.FILE_BYTES)


class ContentCache:
    """This cache keeps recently used texts, and is safe to share between threads.

    Its keys are content addresses, so an entry is never stale, whatever other processes write.
    """

    def __init__(self) -> None:
        self._lock = threading.Lock()
        self._entries: LRUCache[Hashable, Content] = LRUCache(CACHE_BYTES, getsizeof=_weight)

    def get(self, key: Hashable) -> Content | None:
        """Return the text that is kept under this key, if there is one."""
        with self._lock:
            return self._entries.get(key)

    def put(self, key: Hashable, content: Content) -> None:
        """Keep a text in place of those least recently used, unless it is larger than the whole cache."""
        if _weight(content) <= CACHE_BYTES:
            with self._lock:
                self._entries[key] = content

    def clear(self) -> None:
        """Forget every text."""
        with self._lock:
            self._entries.clear()


def _weight(content: Content) -> int:
    return len(content.data) + ENTRY_OVERHEAD_BYTES
