"""This module brings one linked folder up to date on demand, and looks at no more of it than has changed."""

import logging
import os
import threading
import time
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from pathlib import Path

from codekeeper.refusal import Refusal
from codekeeper.transfer.disk import OWN_FOLDER
from codekeeper.transfer.includes import remembered_includes
from codekeeper.transfer.linked.disk_changes import disk_changes
from codekeeper.transfer.linked.registry import LinkedFolder
from codekeeper.transfer.linked.tool_uses import ToolUses
from codekeeper.transfer.linked.troubles import (
    NO_TROUBLE,
    TRANSIENT_CODES,
    Trouble,
    read_trouble,
    record_trouble,
    trouble_file,
)
from codekeeper.transfer.rules import DiskRules, Exclusion, composed, part_exclusion, steers_git
from codekeeper.transfer.sync.engine import Sync
from codekeeper.transfer.sync.protocol import EditingClient, Remote
from codekeeper.transfer.sync.report import Action, SyncOutcome
from codekeeper.transfer.sync.state import STATE_FILE

logger = logging.getLogger(__name__)

# A call waits this long for another sync of the folder. Then it goes ahead, with a warning.
LOCK_SECONDS = 10
# After a sync was stopped, the next is tried when either side changes, or else after one of these times.
RETRY_SECONDS = 3
PAUSED_SECONDS = 60


class CurrentFolder:
    """This is a linked folder as one process follows it. It is safe to share between threads.

    No method raises what a sync runs into. That becomes the folder's `trouble`, which all processes share.
    """

    def __init__(self, link: LinkedFolder, remote: Remote, own_paths: frozenset[Path]) -> None:
        self.link = link
        self._remote = remote
        self.tool_uses = ToolUses(link)
        with suppress(OSError):
            self.tool_uses.requests.mkdir(exist_ok=True)
        self.changes = disk_changes(link.path, self.tool_uses.requests)
        # Hears of each thing that a sync does.
        self.report: Callable[[SyncOutcome], object] = lambda _outcome: None
        self.scanned_at = 0.0
        self._make_sync = partial(
            Sync,
            link.path,
            remote,
            link.prefix,
            own_paths,
            partial(remembered_includes, link.home, link.path),
            before_listing=self.changes.before_listing,
            editor_of=self._editor_of,
        )
        self._sync: Sync | None = None
        self._lock = threading.Lock()
        self._is_closed = False
        self._trouble_file = trouble_file(link)
        self._state_file = str(link.path / OWN_FOLDER / STATE_FILE)
        self._state_identity: tuple[int, int] | None = None
        # The paths that have changed since the last sync. None stands for all of them.
        self._pending: set[str] | None = None
        # After a sync was stopped: when to try again though nothing has changed.
        self._retry_at: float | None = None

    @property
    def trouble(self) -> Trouble:
        """Return what is wrong with the folder."""
        # Each call asks, and nearly always nothing is.
        if not os.access(self._trouble_file, os.F_OK):
            return NO_TROUBLE
        return read_trouble(self._trouble_file)

    def is_current(self) -> bool:
        """Tell whether the store is known to have every change on disk. Never blocks."""
        if not self._lock.acquire(blocking=False):
            return False
        try:
            self._collect()
            return self.changes.is_exact and self._pending == set()
        finally:
            self._lock.release()

    def look(self) -> tuple[bool, bool]:
        """Tell whether the disk has changed since the last look, and whether any change has yet to be synced."""
        with self._lock:
            has_news = self._collect()
            return has_news, self._is_due()

    def catch_up(self, only: str | None = None) -> bool:
        """Carry over every change that the disk has had until now, and tell whether that took a sync.

        A caller that needs `only` one file spares a scan, where the folder's changes are not known.
        """
        with self._lock:
            self._collect()
            if self._is_stopped() and self.trouble.code not in TRANSIENT_CODES:
                return False
            if self.changes.is_exact and self._pending is not None:
                if not self._pending:
                    return False
                return self._run(self._pending)
            if only is not None:
                return self._run({only})
            return self._run(None)

    def sync_changes(self, *, scan: bool = False) -> None:
        """Carry over the changes that the system has reported so far, or with `scan` all that can be found."""
        with self._lock:
            self._collect()
            self._run(None if scan else self._pending)

    def write_through(self) -> None:
        """Put on the disk whatever the store has changed."""
        with self._lock:
            if (self._is_stopped() and self.trouble.code in TRANSIENT_CODES) or not self._is_behind():
                return
            if self._retry_at is None:
                self._run(set())
            else:
                # What stopped the last sync may still hold, and only a look at the whole folder can tell.
                self._run(None)

    def why_off_disk(self, name: str) -> str | None:
        """Return why sync does not write a file of this name into the folder, or None if it does."""
        rules = DiskRules(self.link.path, frozenset(), remembered_includes(self.link.home, self.link.path))
        if os.path.lexists(self.link.path / name):
            # Asking git would cost every write a process.
            return rules.by_name(name, is_folder=False)
        return rules.if_written([name], lambda _name: False).get(name)

    def close(self) -> None:
        """Stop following the folder, once any sync that is under way has ended."""
        with self._lock:
            self._is_closed = True
            self.changes.close()
            self._remote.close()

    def _collect(self) -> bool:
        """Take in the changes that the system has reported, and tell whether there were any."""
        if self._is_closed:
            return False
        paths = self.changes.take()
        # Nothing is reported when a folder above this one is moved, or a disk is mounted over it.
        identity = _identity_of(self._state_file)
        if identity != self._state_identity:
            self._state_identity = identity
            paths = None
        # What stopped another process's sync may have passed, with nobody left to say so.
        if self._retry_at is None and self.trouble.code:
            paths = None
        if paths:
            paths = {path for path in paths if self._matters(path)}
        if paths == set():
            return False
        if self._retry_at is not None:
            self._retry_at = 0.0
        if paths is None or self._pending is None or any(map(steers_git, paths)):
            self._pending = None
        else:
            self._pending |= paths
        return True

    def _matters(self, path: str) -> bool:
        """Tell whether a change to this path can give a sync anything to do."""
        parts = path.split("/")
        exclusions = {part_exclusion(part, False) for part in parts}
        # An editor's temporary file must not hide that a folder of such a name has changed.
        if part_exclusion(parts[-1], True) is Exclusion.TEMPORARY and (self.link.path / path).is_file():
            return False
        return exclusions.isdisjoint({Exclusion.GIT_DATA, Exclusion.OWN_DATA})

    def _is_due(self) -> bool:
        return self._pending != set() and not self._is_stopped()

    def _is_stopped(self) -> bool:
        """Tell whether another sync would only meet what stopped the last one."""
        return self._retry_at is not None and time.monotonic() < self._retry_at and bool(self.trouble.code)

    def _is_behind(self) -> bool:
        try:
            return self._sync is None or self._sync.is_behind()
        except Refusal:
            # The sync will meet the same refusal, and record it.
            return not self._is_stopped()

    def _run(self, paths: set[str] | None) -> bool:
        """Sync these paths, and record what is wrong afterwards."""
        if self._is_closed:
            return False
        before = self.trouble
        if paths is not None and before.code:
            # Only a look at the whole folder can tell that it is sound again.
            paths = None
        try:
            after = self._carry(paths, before)
        except Refusal as refusal:
            after = before._replace(code=refusal.code, hint=refusal.hint)
        except BrokenPipeError:
            raise  # Whoever read the reports has gone.
        except OSError as error:
            after = before._replace(code="io_error", hint=f"{error.strerror}.")
        except Exception:
            logger.exception("internal_error", extra={"chore": "linked folder"})
            after = before._replace(code="internal_error", hint="This is a bug in CodeKeeper. The log says where.")
        if after.code:
            self._pending = None
            pause = RETRY_SECONDS if after.code in TRANSIENT_CODES else PAUSED_SECONDS
            self._retry_at = time.monotonic() + pause
        else:
            self._retry_at = None
        # The folder may just have been unlinked, or the disk be full.
        with suppress(OSError):
            record_trouble(self._trouble_file, after)
        return True

    def _carry(self, paths: set[str] | None, before: Trouble) -> Trouble:
        # An empty place where a disk was mounted must not be filled from the store, as a new folder would be.
        if _identity_of(self._state_file) is None:
            raise Refusal("missing_folder", f"{self.link.path} was moved, emptied or unmounted.")
        failed = {}

        def report(outcome: SyncOutcome) -> None:
            if outcome.action is Action.FAILED:
                failed[outcome.name] = outcome.reason or ""
                if (outcome.name, outcome.reason) in before.failed:
                    return
            self.report(outcome)

        self._sync = self._sync or self._make_sync()
        # Whoever kept the last call waiting is not waited for again.
        lock_seconds = 0 if before.code == "folder_busy" else LOCK_SECONDS
        run = partial(self._sync.run, report, lock_seconds=lock_seconds)
        if paths is None:
            run()
            self._pending = set()
            self.scanned_at = time.monotonic()
        else:
            run(paths=paths | {name for name, _ in before.failed})
            if self._pending is not None:
                self._pending = self._pending - paths
        return Trouble(conflicts=self._sync.conflict_copies, failed=tuple(failed.items()))

    def _editor_of(self, name: str) -> EditingClient | None:
        use = self.tool_uses.responsible_for(composed(name))
        if use is None:
            return None
        return EditingClient(use.client, use.run, in_shell=use.name is None)


def _identity_of(path: str) -> tuple[int, int] | None:
    try:
        status = os.stat(path)  # noqa: PTH116
    except OSError:
        return None
    return status.st_dev, status.st_ino
