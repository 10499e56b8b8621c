"""This module runs code that some files crash or stall in worker processes, which import this same CodeKeeper."""

import faulthandler
import os
import subprocess
import sys
import threading
import time
from collections.abc import Callable, Sequence
from contextlib import suppress
from pathlib import Path
from typing import IO

_GRACE_SECONDS = 1
_LENGTH_BYTES = 8


class WorkerFailure(Exception):
    """A job gave no result. The `reason` is `timeout`, `crashed`, `busy`, or one that the worker gave."""

    def __init__(self, reason: str) -> None:
        super().__init__(reason)
        self.reason = reason


class Worker:
    """A worker is one process, started when it is needed. It is for one thread at a time."""

    def __init__(self, boot: str, deadline_seconds: float) -> None:
        """Prepare to run `boot`, Python code that ends by calling `serve`. A job past the deadline is killed."""
        self._boot = boot
        self._deadline_seconds = deadline_seconds
        self._child: subprocess.Popen[bytes] | None = None

    def ask(self, *request: bytes, keep: bool) -> list[bytes]:
        """Send a job and return the frames of its reply, or raise `WorkerFailure`.

        A process seldom gives memory back, so `keep` it only after a small job.
        """
        child = self._running()
        reusable = False
        try:
            reason, *reply = self._exchange(child, request)
            reusable = keep
        finally:
            if not reusable:
                self.stop()
        if reason:
            raise WorkerFailure(reason.decode())
        return reply

    def stop(self) -> None:
        """Kill the process, if it runs. The next job starts another."""
        child = self._child
        self._child = None
        if child is not None:
            # Leaving the block closes the pipes and waits. Unsent bytes have nowhere to go.
            with suppress(OSError), child:
                child.kill()

    def _running(self) -> subprocess.Popen[bytes]:
        if self._child is not None and self._child.poll() is None:
            return self._child
        self.stop()
        self._child = child = subprocess.Popen(
            python_command(self._boot, str(self._deadline_seconds)),
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            start_new_session=True,  # Ctrl-C is for the parent
        )
        assert child.stdout is not None
        try:
            _receive(child.stdout)  # Starting up does not count against a file's deadline.
        except EOFError:
            self.stop()
            raise RuntimeError("A worker process did not start; its error is on stderr.") from None
        return child

    def _exchange(self, child: subprocess.Popen[bytes], request: Sequence[bytes]) -> list[bytes]:
        assert child.stdin is not None and child.stdout is not None
        deadline = time.monotonic() + self._deadline_seconds
        timer = threading.Timer(self._deadline_seconds, child.kill)
        timer.daemon = True
        timer.start()
        try:
            _send(child.stdin, request)
            return _receive(child.stdout)
        except (EOFError, OSError):
            reason = "timeout" if time.monotonic() >= deadline else "crashed"
            raise WorkerFailure(reason) from None
        finally:
            timer.cancel()


def serve(reply_to: Callable[..., Sequence[bytes]], memory_bytes: int) -> None:
    """Run a worker's main loop until its input closes. A reply's first frame is empty, or the reason for a failure."""
    requests = sys.stdin.buffer
    replies = sys.stdout.buffer
    deadline_seconds = float(sys.argv[1])
    _limit_resources(memory_bytes)
    with Path(os.devnull).open("w") as nowhere, suppress(EOFError, BrokenPipeError):
        _send(replies, ())
        while True:
            request = _receive(requests)
            # The parent enforces the deadline. Should it die meanwhile, this watchdog, which needs no GIL, does.
            faulthandler.dump_traceback_later(deadline_seconds + _GRACE_SECONDS, exit=True, file=nowhere)
            _send(replies, reply_to(*request))
            faulthandler.cancel_dump_traceback_later()


def python_command(code: str, *arguments: str) -> list[str]:
    """Return the command that runs `code` in a new Python, where it finds the arguments in `sys.argv[1:]`.

    It has this process's import path without the current directory, which may be a stranger's repository.
    """
    folders = [Path(entry) for entry in sys.path]
    elsewhere = [folder for folder in folders if folder.is_absolute() and folder.exists() and not folder.samefile(".")]
    path = [str(folder) for folder in (*elsewhere, Path(__file__).parents[1])]
    boot = f"import sys; sys.path[:] = sys.argv[{len(arguments) + 1}:]; {code}"
    return [sys.executable, "-I", "-c", boot, *arguments, *path]


def _limit_resources(memory_bytes: int) -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the user's text.
        with suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(resource.RLIMIT_AS, (memory_bytes, memory_bytes))


def _send(pipe: IO[bytes], frames: Sequence[bytes]) -> None:
    """Write the number of frames, and then each frame after its length."""
    pipe.write(len(frames).to_bytes(_LENGTH_BYTES))
    for frame in frames:
        pipe.write(len(frame).to_bytes(_LENGTH_BYTES))
        pipe.write(frame)
    pipe.flush()


def _receive(pipe: IO[bytes]) -> list[bytes]:
    count = _read_number(pipe)
    return [_read(pipe, _read_number(pipe)) for _ in range(count)]


def _read_number(pipe: IO[bytes]) -> int:
    return int.from_bytes(_read(pipe, _LENGTH_BYTES))


def _read(pipe: IO[bytes], size: int) -> bytes:
    data = pipe.read(size)
    if len(data) < size:
        raise EOFError
    return data
