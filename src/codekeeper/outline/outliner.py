"""Outlines by file name and content, parsed once."""

import math
import threading
import time
from collections import OrderedDict
from dataclasses import dataclass

from codekeeper import limits
from codekeeper.outline import bounds
from codekeeper.outline.languages import language_of
from codekeeper.outline.process import ParseFailure, ParserProcess
from codekeeper.outline.symbols import SymbolTable
from codekeeper.refusal import Refusal

_CAUSES = {
    "unsupported_language": "This kind of file has no outline.",
    "parser_crashed": "The parser cannot read this file.",
    "timeout": "This file takes too long to parse.",
    "too_many_symbols": "This file has too many symbols to outline.",
    "busy": "The parser is busy with other files, so try again shortly.",
}
# A failure can come from a loaded machine, so it is not held against the file for ever.
_FAILURE_SECONDS = 600
_ENTRY_BYTES = 1_000
_SYMBOL_BYTES = 120

_Key = tuple[str, str]


@dataclass(frozen=True, slots=True)
class _Entry:
    outcome: SymbolTable | str  # or the reason why there is none
    size: int = _ENTRY_BYTES
    expires: float = math.inf


class Outliner:
    def __init__(
        self, deadline_seconds: float = limits.DEADLINE_SECONDS, cache_bytes: int = bounds.CACHE_BYTES
    ) -> None:
        self._process = ParserProcess(deadline_seconds)
        self._process_lock = threading.Lock()
        self._cache = _Cache(cache_bytes)

    def symbols(self, name: str, text: str, sha256: str) -> SymbolTable:
        """The symbols of `text` by start, an outer one before those inside it. `sha256` is the hash of `text`."""
        language = language_of(name)
        if language is None:
            raise _no_outline("unsupported_language")
        key = (language.name, sha256)
        entry = self._cache.get(key) or self._parse_in_turn(key, text)
        if isinstance(entry.outcome, str):
            raise _no_outline(entry.outcome)
        return entry.outcome

    def forget(self) -> None:
        # A parse that is under way would otherwise put its names back.
        with self._process_lock:
            self._cache.clear()

    def close(self) -> None:
        with self._process_lock:
            self._process.stop()

    def _parse_in_turn(self, key: _Key, text: str) -> _Entry:
        if not self._process_lock.acquire(timeout=2 * limits.DEADLINE_SECONDS):
            raise _no_outline("busy")
        try:
            return self._cache.get(key) or self._cache.put(key, self._parse(key[0], text))
        finally:
            self._process_lock.release()

    def _parse(self, language: str, text: str) -> _Entry:
        try:
            table = self._process.parse(language, text)
        except ParseFailure as failure:
            return _Entry(failure.reason, expires=time.monotonic() + _FAILURE_SECONDS)
        return _Entry(table, _ENTRY_BYTES + _SYMBOL_BYTES * len(table) + sum(map(len, table.names)))


class _Cache:
    """Drops the least recently used. The newest entry stays whatever its size, so that paging never parses twice."""

    def __init__(self, capacity: int) -> None:
        self._capacity = capacity
        self._entries: OrderedDict[_Key, _Entry] = OrderedDict()
        self._size = 0
        self._lock = threading.Lock()

    def get(self, key: _Key) -> _Entry | None:
        with self._lock:
            entry = self._entries.get(key)
            if entry is None or entry.expires < time.monotonic():
                return None
            self._entries.move_to_end(key)
            return entry

    def put(self, key: _Key, entry: _Entry) -> _Entry:
        with self._lock:
            if expired := self._entries.pop(key, None):
                self._size -= expired.size
            self._size += entry.size
            while self._entries and self._size > self._capacity:
                self._size -= self._entries.popitem(last=False)[1].size
            self._entries[key] = entry
            return entry

    def clear(self) -> None:
        with self._lock:
            self._entries.clear()
            self._size = 0


def _no_outline(reason: str) -> Refusal:
    return Refusal("no_outline", f"{_CAUSES[reason]} Read it with `query` or `lines`.", reason=reason)
