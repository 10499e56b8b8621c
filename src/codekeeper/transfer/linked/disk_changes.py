"""This module learns from the system which paths of a folder have changed."""

import os
import select
import sys
import threading
from collections.abc import Generator
from contextlib import suppress
from pathlib import Path
from typing import Any, Protocol

from codekeeper.store.network_disks import is_local_disk
from codekeeper.transfer.rules import name_fault

# How often watchfiles looks for its events, and the longest that it gathers a burst of them.
STEP_MS = 50
BURST_MS = 200


class DiskChanges(Protocol):
    """This is a source of the changes under one folder, by their paths within it."""

    # Whether `take` has every change that was finished before it was called.
    is_exact: bool

    def before_listing(self, folder: str) -> None:
        """Hear that a scan is about to list a folder, which is empty or ends in a slash."""

    def take(self) -> set[str] | None:
        """Return the paths that have changed since the last time, or None if any may have. Never blocks."""

    def wait(self, seconds: float) -> None:
        """Wait until there may be a change or a request, or until `interrupt`."""

    def interrupt(self) -> None:
        """End this and every later wait."""

    def close(self) -> None:
        """Give back what the system lent. Nothing may be waiting."""


def disk_changes(root: Path, requests: Path) -> DiskChanges:
    """Return the best source of changes for a folder. A new file in `requests` ends a wait too."""
    if sys.platform == "linux" and is_local_disk(root):
        # A user may have only so many of these.
        with suppress(OSError):
            return InotifyChanges(root, requests)
    return ReportedChanges(root, requests)


class InotifyChanges:
    """This reads Linux's queue of changes. The kernel queues each before the write returns, so none is late.

    Only the folders that a scan goes into are watched, each from just before it is listed.
    """

    def __init__(self, root: Path, requests: Path) -> None:
        from inotify_simple import INotify, flags

        self.is_exact = True
        self._root = root
        self._flags = flags
        self._mask = flags.CREATE | flags.DELETE | flags.MOVED_FROM | flags.MOVED_TO | flags.ONLYDIR
        # A write through mapped memory shows only when its file is closed.
        self._mask |= flags.MODIFY | flags.ATTRIB | flags.CLOSE_WRITE
        self._queue = INotify(nonblocking=True)
        self._interruption = os.eventfd(0)
        self._folders: dict[int, str] = {}
        self._watch(requests, flags.CREATE)

    def before_listing(self, folder: str) -> None:
        # A folder that was renamed keeps its number, and so gets its new name here.
        number = self._watch(f"{self._root}/{folder}", self._mask)
        if number is not None:
            self._folders[number] = folder

    def take(self) -> set[str] | None:
        paths = set()
        is_known = True
        for event in self._queue.read(timeout=0):
            if event.mask & (self._flags.Q_OVERFLOW | self._flags.UNMOUNT):
                is_known = False
            elif event.mask & self._flags.IGNORED:
                self._folders.pop(event.wd, None)
            elif event.name and event.wd in self._folders:
                path = self._folders[event.wd] + event.name
                paths.add(path)
                # Sync is given no such path, though the files below it may have names that it takes.
                if event.mask & self._flags.ISDIR and name_fault(path):
                    is_known = False
        return paths if is_known else None

    def wait(self, seconds: float) -> None:
        waiting = select.poll()
        waiting.register(self._queue, select.POLLIN)
        waiting.register(self._interruption, select.POLLIN)
        waiting.poll(seconds * 1_000)

    def interrupt(self) -> None:
        os.eventfd_write(self._interruption, 1)

    def close(self) -> None:
        self._queue.close()
        os.close(self._interruption)

    def _watch(self, folder: str | Path, mask: int) -> int | None:
        try:
            return int(self._queue.add_watch(folder, mask))
        except (FileNotFoundError, NotADirectoryError, PermissionError):
            # The scan cannot list it either, and its parent will tell when that changes.
            return None
        except OSError:
            # The system's limit on watches is reached.
            self.is_exact = False
            return None


class ReportedChanges:
    """This collects what watchfiles reports: late, and on a network disk only this machine's changes."""

    is_exact = False

    def __init__(self, root: Path, requests: Path) -> None:
        self._root = root
        self._requests = requests
        self._interrupted = threading.Event()
        self._reports: Generator[set[tuple[Any, str]], None, None] | None = None
        self._lock = threading.Lock()
        self._paths: set[str] = set()
        self._is_known = True

    def before_listing(self, folder: str) -> None:
        """Do nothing, since the whole tree is watched."""

    def take(self) -> set[str] | None:
        with self._lock:
            paths = self._paths if self._is_known else None
            self._paths = set()
            self._is_known = True
        return paths

    def wait(self, seconds: float) -> None:
        is_first = self._reports is None
        self._reports = self._reports or self._start(seconds)
        try:
            changed = [Path(path) for _, path in next(self._reports, ())]
        except (OSError, RuntimeError):
            # The folder is gone, the limit on watches is reached, or a name is not Unicode. Scans find the changes too.
            self._reports = None
            self._interrupted.wait(seconds)
            return
        with self._lock:
            self._paths |= {path.relative_to(self._root).as_posix() for path in changed if self._root in path.parents}
            # What changed before the watching began was not reported.
            self._is_known &= not is_first

    def interrupt(self) -> None:
        self._interrupted.set()

    def close(self) -> None:
        if self._reports:
            self._reports.close()

    def _start(self, seconds: float) -> Generator[set[tuple[Any, str]], None, None]:
        import watchfiles

        return watchfiles.watch(
            self._root,
            self._requests,
            watch_filter=None,
            step=STEP_MS,
            debounce=BURST_MS,
            rust_timeout=int(seconds * 1_000),
            yield_on_timeout=True,
            stop_event=self._interrupted,
            ignore_permission_denied=True,
        )
