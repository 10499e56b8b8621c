"""This module gives the outline of a file by its name and content, and parses each content only once."""

from collections.abc import Callable

from codekeeper import limits
from codekeeper.outline import bounds
from codekeeper.outline.languages import language_of
from codekeeper.outline.symbols import REGION_BYTES, SymbolTable
from codekeeper.outline.worker import ParserProcess
from codekeeper.processes import WorkerFailure
from codekeeper.refusal import Refusal
from codekeeper.worker_results import WorkerResults

_CAUSES = {
    "unsupported_language": "This kind of file has no outline.",
    "parser_crashed": "The parser cannot read this file.",
    "timeout": "This file takes too long to parse.",
    "too_many_symbols": "This file has too many symbols to outline.",
    "busy": "The parser is busy with other files, so try again shortly.",
}
_SYMBOL_BYTES = 120


class Outliner:
    """An outliner parses texts in a worker process, and caches their symbols."""

    def __init__(
        self, deadline_seconds: float = limits.DEADLINE_SECONDS, cache_bytes: int = bounds.CACHE_BYTES
    ) -> None:
        self._process = ParserProcess(deadline_seconds)
        self._results = WorkerResults(
            self._process.worker, wait_seconds=2 * limits.DEADLINE_SECONDS, max_bytes=cache_bytes, size_of=_size
        )

    def symbols(self, name: str, text: str, sha256: str) -> SymbolTable:
        """Return the symbols of `text` by start, an outer one before those inside it. `sha256` is its hash."""
        return self._table(name, lambda: text, sha256, with_regions=False)

    def with_regions(self, name: str, read: Callable[[], str], content_hash: str) -> SymbolTable:
        """Return the symbols, and which parts of the text are code. `read` is called only if it must be parsed."""
        return self._table(name, read, content_hash, with_regions=True)

    def _table(self, name: str, read: Callable[[], str], content_hash: str, *, with_regions: bool) -> SymbolTable:
        language = language_of(name)
        if language is None:
            raise _no_outline("unsupported_language")
        key = (language.name, content_hash, with_regions)
        try:
            return self._results.get(key, lambda: self._process.parse(language.name, read(), with_regions=with_regions))
        except WorkerFailure as failure:
            if failure.reason == "crashed":
                raise _no_outline("parser_crashed") from None
            raise _no_outline(failure.reason) from None

    def python_error_line(self, text: str) -> int:
        """Return the line at which Python rejects `text`, or 0. The grammar passes bad indents and empty blocks."""
        try:
            return self._results.in_turn(lambda: self._process.python_error_line(text))
        except WorkerFailure as failure:
            if failure.reason == "busy":
                raise _no_outline("busy") from None
            return 0

    def forget(self) -> None:
        """Drop every outline, and the worker's memory."""
        self._results.forget()

    def close(self) -> None:
        """End the worker."""
        self._results.forget()


def _size(table: SymbolTable) -> int:
    symbols = _SYMBOL_BYTES * (len(table) + len(table.unparsed)) + sum(map(len, table.names))
    return symbols + REGION_BYTES * len(table.regions)


def _no_outline(reason: str) -> Refusal:
    return Refusal("no_outline", f"{_CAUSES[reason]} Read it with `query` or `lines`.", reason=reason)
