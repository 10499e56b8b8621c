"""Hooks and watchers talk to each other through small files in the data folder.

A hook has the folder synced before a client's tool runs, leaves a record of the tool, and has the folder synced again
afterwards. So what changed in between is a change of its own, and the record names its author.
"""

import json
import os
import time
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Literal, NamedTuple

from codekeeper.transfer.linked.registry import LinkedFolder, write_private

# With no word of its end after this long, a tool is no longer taken to be at work.
EDIT_SECONDS = 10
SHELL_SECONDS = 10 * 60
# The record of a tool that never ran goes after this long.
FORGOTTEN_SECONDS = 24 * 60 * 60
# A watcher that takes longer to answer is busy, suspended or gone.
ANSWER_SECONDS = 2
_CLIENT_RUNS = "client-runs"


class ToolUse(NamedTuple):
    """This is one use of a client's own tool in a linked folder. It holds nothing that was typed or run."""

    client: str
    # The client's process, or 0 if that is not known.
    pid: int
    run: str
    # The file that an edit tool names. A shell command has None, and may change any.
    name: str | None
    since: float
    # While it is waiting, as for the person's permission, it may never run.
    phase: Literal["running", "waiting", "ended"] = "running"

    @property
    def is_at_work(self) -> bool:
        """Tell whether a change that is seen now is taken for this tool's."""
        most_seconds = SHELL_SECONDS if self.name is None else EDIT_SECONDS
        if self.phase == "waiting" or time.time() - self.since > most_seconds:
            return False
        return not self.pid or is_alive(self.pid)


class ToolUses:
    """This keeps one linked folder's uses, and the requests for a sync that its watcher has yet to answer."""

    def __init__(self, link: LinkedFolder) -> None:
        self.requests = link.own / "requests"
        # It is there while some process answers requests.
        self.presence = link.own / "watched"
        self._records = link.own / "tools"

    def put(self, key: str, use: ToolUse) -> None:
        """Record a use, in place of any with this key."""
        self._records.mkdir(exist_ok=True)
        write_private(self._records / f"{key}.json", json.dumps(use))

    def drop(self, key: str) -> None:
        """Forget a use."""
        (self._records / f"{key}.json").unlink(missing_ok=True)

    def by_key(self) -> dict[str, ToolUse]:
        """Return the recorded uses."""
        uses = {}
        for name in _names_in(self._records):
            if name.endswith(".json"):
                with suppress(FileNotFoundError, ValueError, TypeError):
                    uses[name.removesuffix(".json")] = ToolUse(*json.loads((self._records / name).read_bytes()))
        return uses

    def drop_forgotten(self) -> None:
        """Forget the uses whose end will never be told."""
        for key, use in self.by_key().items():
            if time.time() - use.since > FORGOTTEN_SECONDS or (use.pid and not is_alive(use.pid)):
                self.drop(key)

    def responsible_for(self, name: str) -> ToolUse | None:
        """Return the use that a change to this file is put down to. A tool that named the file comes first."""
        uses = [use for use in self.by_key().values() if use.name in (name, None) and use.is_at_work]
        return min(uses, key=lambda use: (use.name is None, use.phase != "ended", -use.since), default=None)

    def ask_watcher(self) -> bool:
        """Wait until the folder's watcher has synced all that changed until now. Tell whether one did."""
        if not self.presence.exists():
            return False
        request = self.requests / os.urandom(8).hex()
        request.touch()
        deadline = time.monotonic() + ANSWER_SECONDS
        while request.exists():
            if time.monotonic() > deadline:
                # A watcher that is only busy says again that it is there.
                self.presence.unlink(missing_ok=True)
                request.unlink(missing_ok=True)
                return False
            time.sleep(0.001)
        return True

    def open_requests(self) -> list[Path]:
        """Return the requests that wait for a sync. Deleting one answers it."""
        return [self.requests / name for name in _names_in(self.requests)]


@contextmanager
def announced_run(home: Path, run: str) -> Iterator[None]:
    """Let the hooks of the client that started this process find its run, for as long as the block lasts."""
    folder = home / _CLIENT_RUNS
    path = folder / f"{os.getppid()}-{os.getpid()}"
    # On Windows a launcher stands between a client and its server. A full disk must not keep a server from starting.
    if os.name == "posix":
        with suppress(OSError):
            folder.mkdir(exist_ok=True)
            for name, _client, server in _announced(folder):
                if not is_alive(server):
                    (folder / name).unlink(missing_ok=True)
            write_private(path, run)
    try:
        yield
    finally:
        with suppress(OSError):
            path.unlink()


def run_of_client(home: Path, pid: int) -> str | None:
    """Return the run of the server that this client's process has started, if it has one."""
    for name, client, server in _announced(home / _CLIENT_RUNS):
        if client == pid and is_alive(server):
            with suppress(FileNotFoundError):
                return (home / _CLIENT_RUNS / name).read_text(encoding="utf-8")
    return None


def is_alive(pid: int) -> bool:
    """Tell whether a process is there. Not for Windows, where the signal would interrupt it."""
    try:
        os.kill(pid, 0)
    except ProcessLookupError:
        return False
    except PermissionError:
        pass
    return True


def _announced(folder: Path) -> Iterator[tuple[str, int, int]]:
    for name in _names_in(folder):
        client, _, server = name.partition("-")
        if client.isdecimal() and server.isdecimal():
            yield name, int(client), int(server)


def _names_in(folder: Path) -> list[str]:
    try:
        return sorted(os.listdir(folder))  # noqa: PTH208
    except FileNotFoundError:
        return []
