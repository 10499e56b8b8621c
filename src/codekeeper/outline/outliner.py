"""Outlines by file name and content, parsed once."""

import math
import threading
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import dataclass

from cachetools import TLRUCache

from codekeeper import limits
from codekeeper.outline import bounds
from codekeeper.outline.languages import language_of
from codekeeper.outline.symbols import SymbolTable
from codekeeper.outline.worker import ParseFailure, ParserProcess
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
_REGION_BYTES = 5

# The language, the hash of the text, and whether the regions are wanted.
_Key = tuple[str, str, bool]


@dataclass(frozen=True, slots=True)
class _Entry:
    outcome: SymbolTable | str  # or the reason why there is none
    size: int = _ENTRY_BYTES
    seconds: float = math.inf


class Outliner:
    def __init__(
        self, deadline_seconds: float = limits.DEADLINE_SECONDS, cache_bytes: int = bounds.CACHE_BYTES
    ) -> None:
        self._process = ParserProcess(deadline_seconds)
        self._process_lock = threading.Lock()
        self._cache_lock = threading.Lock()
        self._cache: TLRUCache[_Key, _Entry] = TLRUCache(
            cache_bytes,
            ttu=lambda _key, entry, now: now + entry.seconds,
            # An outline larger than the cache is kept alone, so that paging through it never parses twice.
            getsizeof=lambda entry: min(entry.size, cache_bytes),
        )

    def symbols(self, name: str, text: str, sha256: str) -> SymbolTable:
        """The symbols of `text` by start, an outer one before those inside it. `sha256` is the hash of `text`."""
        return self._table(name, lambda: text, sha256, with_regions=False)

    def with_regions(self, name: str, read: Callable[[], str], content_hash: str) -> SymbolTable:
        """The symbols, and which parts of the text are code. `read` is called only if the text must be parsed."""
        return self._table(name, read, content_hash, with_regions=True)

    def _table(self, name: str, read: Callable[[], str], content_hash: str, *, with_regions: bool) -> SymbolTable:
        language = language_of(name)
        if language is None:
            raise _no_outline("unsupported_language")
        key = (language.name, content_hash, with_regions)
        entry = self._cached(key) or self._parse_in_turn(key, read())
        if isinstance(entry.outcome, str):
            raise _no_outline(entry.outcome)
        return entry.outcome

    def python_error_line(self, text: str) -> int:
        """The line at which Python itself rejects `text`, or 0. The grammar passes bad indents and empty blocks."""
        with self._turn(), suppress(ParseFailure):
            return self._process.python_error_line(text)
        return 0

    def forget(self) -> None:
        # A parse that is under way would otherwise put its names back.
        with self._process_lock, self._cache_lock:
            self._cache.clear()

    def close(self) -> None:
        with self._process_lock:
            self._process.stop()

    @contextmanager
    def _turn(self) -> Iterator[None]:
        if not self._process_lock.acquire(timeout=2 * limits.DEADLINE_SECONDS):
            raise _no_outline("busy")
        try:
            yield
        finally:
            self._process_lock.release()

    def _cached(self, key: _Key) -> _Entry | None:
        with self._cache_lock:
            return self._cache.get(key)

    def _parse_in_turn(self, key: _Key, text: str) -> _Entry:
        with self._turn():
            entry = self._cached(key) or self._parse(key, text)
            with self._cache_lock:
                self._cache[key] = entry
            return entry

    def _parse(self, key: _Key, text: str) -> _Entry:
        language, _, with_regions = key
        try:
            table = self._process.parse(language, text, with_regions=with_regions)
        except ParseFailure as failure:
            return _Entry(failure.reason, seconds=_FAILURE_SECONDS)
        symbols = _SYMBOL_BYTES * (len(table) + len(table.unparsed)) + sum(map(len, table.names))
        return _Entry(table, _ENTRY_BYTES + symbols + _REGION_BYTES * len(table.regions))


def _no_outline(reason: str) -> Refusal:
    return Refusal("no_outline", f"{_CAUSES[reason]} Read it with `query` or `lines`.", reason=reason)
