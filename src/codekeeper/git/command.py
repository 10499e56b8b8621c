"""This module runs the `git` program: with no prompts, with a deadline, and with output that is read as it comes."""

import os
import re
import shutil
import signal
import subprocess
import sys
import tempfile
import threading
import time
from collections.abc import Generator, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass, field, replace
from pathlib import Path
from typing import IO

from codekeeper import limits
from codekeeper.git.urls import PROTOCOLS
from codekeeper.refusal import Refusal

_CHUNK_BYTES = 64 * limits.KIB
_ERROR_BYTES = 2 * limits.KIB

# Other GIT_ variables, set for instance when a hook starts us, would point git at another repository.
_INHERITED = ("GIT_SSH", "GIT_SSL", "GIT_CONFIG_", "GIT_PROXY", "GIT_HTTP", "GIT_EXEC_PATH")
_ENVIRONMENT = {
    "GIT_ALLOW_PROTOCOL": ":".join(PROTOCOLS),
    "GIT_TERMINAL_PROMPT": "0",
    "GIT_ASKPASS": "",
    "SSH_ASKPASS_REQUIRE": "never",
    "GCM_INTERACTIVE": "never",
    "LANGUAGE": "en",
}
# Ends git if this process dies, however it dies: the input pipe then closes. Git would outlive the mirror's lock.
_LIFELINE = """
exec 3<&0
"$@" </dev/null 3<&- & git=$!
{ read line <&3; kill -s KILL 0; } >/dev/null 2>&1 & watch=$!
wait $git; status=$?
kill $watch; wait $watch 2>/dev/null
exit $status
"""


class GitFailure(Exception):
    """Git could not do what was asked; the message is its reason."""


@dataclass(frozen=True, slots=True)
class Git:
    """This runs git on one repository. A command that fails raises `GitFailure`, and a slow one is refused."""

    folder: Path
    timeout: float = limits.DEADLINE_SECONDS
    config: tuple[str, ...] = ()
    environment: Mapping[str, str] = field(default_factory=dict, repr=False)
    # The exit statuses that are no failure.
    statuses: tuple[int, ...] = (0,)

    @classmethod
    def reading(cls, folder: Path, deadline: float | None = None) -> "Git":
        """Return git for reading a mirror, without the user's own settings, which would change what it prints."""
        git = cls(folder, environment={"GIT_CONFIG_GLOBAL": os.devnull, "GIT_CONFIG_NOSYSTEM": "1"})
        if deadline is None:
            return git
        return replace(git, timeout=max(deadline - time.monotonic(), 0))

    def run(self, *arguments: str) -> bytes:
        """Run a command to its end, and return all of its output."""
        return b"".join(self._output(arguments))

    def records(self, *arguments: str | bytes, end: bytes, stdin: bytes = b"") -> Generator[bytes]:
        """Yield each piece of output up to an `end`, cut to a chunk or two. Closing the generator stops git."""
        return _split(self._output(arguments, stdin=stdin), re.escape(end))

    def messages(self, *arguments: str) -> Iterator[str]:
        """Yield what git would print to a terminal, a line or a progress update at a time."""
        for record in _split(self._output(arguments, with_stderr=True), b"[\r\n]"):
            message = printable(record)
            if message:
                yield message

    def _output(
        self, arguments: tuple[str | bytes, ...], *, stdin: bytes = b"", with_stderr: bool = False
    ) -> Generator[bytes]:
        # Files, because a second or third pipe could fill up while we wait on the first.
        with tempfile.TemporaryFile() as source, tempfile.TemporaryFile() as errors:
            source.write(stdin)
            source.seek(0)
            stderr: IO[bytes] | int = errors
            if with_stderr:
                stderr = subprocess.STDOUT
            with self._start(arguments, source if stdin else None, stderr) as process:
                yield from _read(process, self.timeout)
            if process.returncode not in self.statuses:
                errors.seek(0)
                raise GitFailure(printable(errors.read(_ERROR_BYTES)) or f"git exited with {process.returncode}.")

    def _start(
        self, arguments: tuple[str | bytes, ...], stdin: IO[bytes] | None, stderr: IO[bytes] | int
    ) -> subprocess.Popen[bytes]:
        """Start git. Unless its input is taken, it runs under `_LIFELINE`."""
        git = shutil.which("git")
        if not git:
            raise GitFailure("The git program is not installed, or not on PATH.")
        command = [git, f"--git-dir={self.folder}"]
        for setting in (f"core.hooksPath={os.devnull}", *self.config):
            command += ["-c", setting]
        source: IO[bytes] | int = stdin or subprocess.DEVNULL
        if stdin is None and sys.platform != "win32":
            command = ["/bin/sh", "-c", _LIFELINE, "sh", *command]
            source = subprocess.PIPE

        inherited = {
            name: value
            for name, value in os.environ.items()
            if not name.startswith("GIT_") or name.startswith(_INHERITED)
        }
        return subprocess.Popen(
            [*command, *arguments],
            stdin=source,
            stdout=subprocess.PIPE,
            stderr=stderr,
            bufsize=0,
            env={**inherited, **_ENVIRONMENT, **self.environment},
            start_new_session=True,  # no terminal for ssh to prompt on, and one group to kill
        )


def printable(output: bytes) -> str:
    """Return output as one line without control characters: a remote can say anything, and it may reach a terminal."""
    return re.sub(r"[\s\0-\x1f\x7f-\x9f]+", " ", output.decode(errors="replace")).strip()


def _read(process: subprocess.Popen[bytes], timeout: float) -> Iterator[bytes]:
    """Yield a process's output in chunks. It is killed at the timeout, or when the caller stops reading."""
    assert process.stdout is not None
    expired = threading.Event()

    def expire() -> None:
        expired.set()
        _kill(process)

    watchdog = threading.Timer(timeout, expire)
    watchdog.daemon = True
    watchdog.start()
    try:
        while chunk := process.stdout.read(_CHUNK_BYTES):
            yield chunk
        process.wait()
    finally:
        watchdog.cancel()
        _kill(process)
    if process.returncode and expired.is_set():
        hint = f"Git did not finish within {round(timeout, 1):g} seconds. Try again, or ask for less."
        raise Refusal("timeout", hint)


def _kill(process: subprocess.Popen[bytes]) -> None:
    if process.returncode is not None:
        return
    with suppress(ProcessLookupError, PermissionError):
        if sys.platform == "win32":
            process.kill()
        else:
            os.killpg(process.pid, signal.SIGKILL)


def _split(chunks: Generator[bytes], end: bytes) -> Generator[bytes]:
    """Cut chunks into records at the pattern `end`. A very long record loses its middle, to bound memory."""
    unfinished = b""
    try:
        for chunk in chunks:
            *records, unfinished = re.split(end, unfinished + chunk)
            # The last bytes may be the start of `end`.
            unfinished = unfinished[:_CHUNK_BYTES] + unfinished[_CHUNK_BYTES:][-len(end) :]
            yield from records
        if unfinished:
            yield unfinished
    finally:
        chunks.close()
