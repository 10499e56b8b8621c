"""This module holds the linked folders that one process follows. Any process may link or unlink one meanwhile."""

import threading
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING

from codekeeper.transfer.linked.registry import LinkedFolder, Signature, linked_folders, signature

if TYPE_CHECKING:
    from codekeeper.transfer.linked.current import CurrentFolder
    from codekeeper.transfer.linked.watcher import Watcher

# A watcher that is still syncing after this long is left to end with the process, as in a crash.
GRACE_SECONDS = 1.0

# Starts to follow a folder, or returns None if it is linked to another store.
Opener = Callable[[LinkedFolder], "CurrentFolder | None"]


class Following:
    """This holds a process's view of each linked folder, and the threads that watch them. Threads can share it."""

    def __init__(self, home: Path) -> None:
        self._home = home
        self._lock = threading.Lock()
        self._signature: Signature = {}
        self._folders: dict[str, CurrentFolder] = {}
        self._watchers: dict[str, tuple[Watcher, threading.Thread]] = {}
        self._is_closed = False

    def known(self) -> "list[CurrentFolder] | None":
        """Return the folders, or None if the list has changed since it was read. Never blocks."""
        if signature(self._home) != self._signature:
            return None
        return self.as_last_read()

    def as_last_read(self) -> "list[CurrentFolder]":
        """Return the folders without a look at the list."""
        return list(self._folders.values())

    def folders(self, open_folder: Opener) -> "list[CurrentFolder]":
        """Return the folders that are linked now."""
        known = self.known()
        if known is not None:
            return known
        with self._lock:
            now = signature(self._home)
            for name in list(self._folders):
                if now.get(name) != self._signature.get(name):
                    self._drop(name)
            for link in linked_folders(self._home):
                if link.own.name not in self._folders and not self._is_closed:
                    folder = open_folder(link)
                    if folder:
                        self._folders[link.own.name] = folder
            self._signature = now
            return self.as_last_read()

    def watch(self, open_folder: Opener) -> None:
        """Give each linked folder a watcher in a thread, unless it has one."""
        if not self.folders(open_folder):
            return
        from codekeeper.transfer.linked.watcher import Watcher

        with self._lock:
            for name, folder in self._folders.items():
                if name not in self._watchers or not self._watchers[name][1].is_alive():
                    watcher = Watcher(folder)
                    thread = threading.Thread(target=watcher.run, name="linked folder", daemon=True)
                    self._watchers[name] = (watcher, thread)
                    thread.start()

    def close(self) -> None:
        """Stop following every folder."""
        with self._lock:
            self._is_closed = True
            for name in list(self._folders):
                self._drop(name)

    def _drop(self, name: str) -> None:
        folder = self._folders.pop(name)
        if name in self._watchers:
            watcher, thread = self._watchers.pop(name)
            watcher.stop()
            thread.join(GRACE_SECONDS)
            if thread.is_alive():
                return
        folder.close()
