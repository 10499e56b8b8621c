"""This module is the process that parses, and its parent's handle on it.

Grammars are C code that some files crash or stall.
"""

import ast
import gc
import warnings
from contextlib import suppress
from dataclasses import replace

from codekeeper import limits, processes
from codekeeper.outline import bounds
from codekeeper.outline.languages import LANGUAGES
from codekeeper.outline.symbols import SymbolTable

_BOOT = "from codekeeper.outline import extraction, worker; worker.serve()"
# A syntax tree is many times the size of its text.
_RESTART_AFTER_CHARS = 2 * limits.MIB
_COMPILE = "compile"  # the one job that is not a language's name
_WITH_REGIONS = "+regions"


class ParserProcess:
    """This handle starts one worker when it is needed. It is for one thread at a time."""

    def __init__(self, deadline_seconds: float) -> None:
        self.worker = processes.Worker(_BOOT, deadline_seconds)

    def parse(self, language: str, text: str, *, with_regions: bool = False) -> SymbolTable:
        """Return the symbols of a text in the language of that name, or raise `WorkerFailure`."""
        job = language
        if with_regions:
            job += _WITH_REGIONS
        return SymbolTable.from_bytes(*self._ask(job, text))

    def python_error_line(self, text: str) -> int:
        """Return the line at which Python's own parser rejects a text, or 0."""
        return int(self._ask(_COMPILE, text)[0])

    def _ask(self, job: str, text: str) -> list[bytes]:
        is_small = len(text) < _RESTART_AFTER_CHARS
        return self.worker.ask(job.encode(), text.encode(errors="replace"), keep=is_small)


def serve() -> None:
    """Answer the parent's jobs until it goes away. This is the worker's main function."""
    gc.disable()  # Extraction makes millions of objects and no cycles.
    processes.serve(lambda job, source: _reply(job.decode(), source), bounds.WORKER_BYTES)


def _reply(job: str, source: bytes) -> tuple[bytes, ...]:
    """Do one job. The first part of the reply is the reason for a failure, or empty."""
    # Not at the top, so that the parent never loads tree-sitter.
    from codekeeper.outline.extraction import TooManySymbols, extract

    if job == _COMPILE:
        return b"", b"%d" % _python_error_line(source)
    language = replace(LANGUAGES[job.removesuffix(_WITH_REGIONS)], with_regions=job.endswith(_WITH_REGIONS))
    try:
        return b"", *extract(language, source).to_bytes()
    except TooManySymbols:
        return (b"too_many_symbols",)


def _python_error_line(source: bytes) -> int:
    try:
        with warnings.catch_warnings(action="ignore"), suppress(ValueError, RecursionError, MemoryError):
            ast.parse(source.decode("utf-8-sig"))
    except SyntaxError as error:
        return error.lineno or 1
    return 0
