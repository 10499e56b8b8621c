"""The parent's side of the worker. Grammars are C code that some files crash or stall, so they run apart."""

import subprocess
import sys
import threading
import time
from contextlib import suppress
from pathlib import Path

from codekeeper import limits
from codekeeper.outline import frames
from codekeeper.outline.symbols import SymbolTable

_BOOT = "import sys; sys.path[:] = sys.argv[2:]; from codekeeper.outline.worker import serve; serve(float(sys.argv[1]))"
# A syntax tree is many times the size of its text, and a process seldom gives memory back.
_RESTART_AFTER_CHARS = 2 * limits.MIB


class ParseFailure(Exception):
    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class ParserProcess:
    """One worker, started when it is needed. For one thread at a time."""

    def __init__(self, deadline_seconds: float) -> None:
        self._deadline_seconds = deadline_seconds
        self._child: subprocess.Popen[bytes] | None = None

    def parse(self, language: str, text: str) -> SymbolTable:
        child = self._running()
        reusable = False
        try:
            reason, names, numbers = self._exchange(child, language.encode(), text.encode(errors="replace"))
            reusable = len(text) < _RESTART_AFTER_CHARS
        finally:
            if not reusable:
                self.stop()
        if reason:
            raise ParseFailure(reason.decode())
        return SymbolTable.from_bytes(names, numbers)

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
            [sys.executable, "-I", "-c", _BOOT, str(self._deadline_seconds), *_import_path()],
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the parent
        )
        assert child.stdout is not None
        try:
            frames.receive(child.stdout)  # Starting up does not count against a file's deadline.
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
            frames.send(child.stdin, *request)
            return [frames.receive(child.stdout) for _ in range(3)]
        except (EOFError, OSError):
            raise ParseFailure("timeout" if time.monotonic() >= deadline else "parser_crashed") from None
        finally:
            timer.cancel()


def _import_path() -> list[str]:
    """The parent's import path without the current directory, which may be a stranger's repository."""
    folders = [Path(entry) for entry in sys.path]
    elsewhere = [folder for folder in folders if folder.is_absolute() and folder.exists() and not folder.samefile(".")]
    return [str(folder) for folder in (*elsewhere, Path(__file__).parents[2])]
