"""The process that parses, and its parent's handle on it. Grammars are C code that some files crash or stall."""

import ast
import faulthandler
import gc
import os
import subprocess
import sys
import threading
import time
import warnings
from contextlib import suppress
from dataclasses import replace
from pathlib import Path
from typing import IO

from codekeeper import limits
from codekeeper.outline import bounds
from codekeeper.outline.languages import LANGUAGES
from codekeeper.outline.symbols import SymbolTable
from codekeeper.processes import python_command

_BOOT = "from codekeeper.outline import extraction, worker; worker.serve(float(sys.argv[1]))"
# A syntax tree is many times the size of its text, and a process seldom gives memory back.
_RESTART_AFTER_CHARS = 2 * limits.MIB
_COMPILE = "compile"  # the one job that is not a language's name
_WITH_REGIONS = "+regions"
_REPLY_FRAMES = 5
_GRACE_SECONDS = 1
_LENGTH_BYTES = 8


class ParseFailure(Exception):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class ParserProcess:
    """One worker, started when it is needed. For one thread at a time."""

    def __init__(self, deadline_seconds: float) -> None:
        self._deadline_seconds = deadline_seconds
        self._child: subprocess.Popen[bytes] | None = None

    def parse(self, language: str, text: str, *, with_regions: bool = False) -> SymbolTable:
        return SymbolTable.from_bytes(*self._ask(language + _WITH_REGIONS * with_regions, text))

    def python_error_line(self, text: str) -> int:
        return int(self._ask(_COMPILE, text)[0])

    def _ask(self, job: str, text: str) -> list[bytes]:
        child = self._running()
        reusable = False
        try:
            reason, *reply = self._exchange(child, job.encode(), text.encode(errors="replace"))
            reusable = len(text) < _RESTART_AFTER_CHARS
        finally:
            if not reusable:
                self.stop()
        if reason:
            raise ParseFailure(reason.decode())
        return reply

    def stop(self) -> None:
        child, self._child = self._child, None
        if child is not None:
            # Leaving the block closes the pipes and waits. Unsent bytes have nowhere to go.
            with suppress(OSError), child:
                child.kill()

    def _running(self) -> subprocess.Popen[bytes]:
        if self._child is not None and self._child.poll() is None:
            return self._child
        self.stop()
        self._child = child = subprocess.Popen(
            python_command(_BOOT, str(self._deadline_seconds)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the parent
        )
        assert child.stdout is not None
        try:
            _receive(child.stdout)  # Starting up does not count against a file's deadline.
        except EOFError:
            self.stop()
            raise RuntimeError("The outline worker did not start; its error is on stderr.") from None
        return child

    def _exchange(self, child: subprocess.Popen[bytes], *request: bytes) -> list[bytes]:
        assert child.stdin is not None and child.stdout is not None
        deadline = time.monotonic() + self._deadline_seconds
        timer = threading.Timer(self._deadline_seconds, child.kill)
        timer.daemon = True
        timer.start()
        try:
            _send(child.stdin, *request)
            return [_receive(child.stdout) for _ in range(_REPLY_FRAMES)]
        except (EOFError, OSError):
            raise ParseFailure("timeout" if time.monotonic() >= deadline else "parser_crashed") from None
        finally:
            timer.cancel()


def serve(deadline_seconds: float) -> None:
    """The worker's main loop: a job and a text in, a reply out, until its input closes."""
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    _limit_resources()
    gc.disable()  # Extraction makes millions of objects and no cycles.
    with Path(os.devnull).open("w") as nowhere, suppress(EOFError, BrokenPipeError):
        _send(replies, b"ready")
        while True:
            job, source = _receive(requests), _receive(requests)
            # The parent enforces the deadline. Should it die mid-parse, this watchdog, which needs no GIL, does.
            faulthandler.dump_traceback_later(deadline_seconds + _GRACE_SECONDS, exit=True, file=nowhere)
            _send(replies, *_reply(job.decode(), source))
            faulthandler.cancel_dump_traceback_later()


def _reply(job: str, source: bytes) -> tuple[bytes, bytes, bytes, bytes, bytes]:
    # Not at the top, so that the parent never loads tree-sitter.
    from codekeeper.outline.extraction import TooManySymbols, extract

    if job == _COMPILE:
        return b"", b"%d" % _python_error_line(source), b"", b"", b""
    language = replace(LANGUAGES[job.removesuffix(_WITH_REGIONS)], with_regions=job.endswith(_WITH_REGIONS))
    try:
        return b"", *extract(language, source).to_bytes()
    except TooManySymbols:
        return b"too_many_symbols", b"", b"", b"", b""


def _python_error_line(source: bytes) -> int:
    try:
        with warnings.catch_warnings(action="ignore"), suppress(ValueError, RecursionError, MemoryError):
            ast.parse(source.decode("utf-8-sig"))
    except SyntaxError as error:
        return error.lineno or 1
    return 0


def _limit_resources() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the user's text.
        with suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(resource.RLIMIT_AS, (bounds.WORKER_BYTES, bounds.WORKER_BYTES))


def _send(pipe: IO[bytes], *frames: bytes) -> None:
    """Writes each frame after its length."""
    for frame in frames:
        pipe.write(len(frame).to_bytes(_LENGTH_BYTES))
        pipe.write(frame)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> bytes:
    return _read(pipe, int.from_bytes(_read(pipe, _LENGTH_BYTES)))


def _read(pipe: IO[bytes], size: int) -> bytes:
    data = pipe.read(size)
    if len(data) < size:
        raise EOFError
    return data
