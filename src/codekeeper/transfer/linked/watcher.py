"""A watcher syncs a linked folder whenever either side changes, though nobody has asked."""

import threading
import time
from collections.abc import Callable
from contextlib import suppress

from filelock import FileLock, Timeout

from codekeeper.transfer.linked.current import CurrentFolder

# How often the store is asked for its changes, and the folder's lock is tried.
POLL_SECONDS = 0.5
# A burst of changes is over after this pause, or after the longer time.
QUIET_SECONDS = 0.1
BURST_SECONDS = 0.5
# How long a change is kept back for a client's tool that was waiting for permission, and may just have been given it.
PERMISSION_SECONDS = 3
# A scan finds what no system reports, such as another machine's change to a network disk, or to git's own settings.
SCAN_SECONDS = 30
EXACT_SCAN_SECONDS = 10 * 60


class Watcher:
    """A watcher syncs a linked folder between calls.

    Each process has one for each folder. The one with the lock watches, and the others wait to take over.
    """

    def __init__(self, folder: CurrentFolder) -> None:
        self._folder = folder
        self._lock = FileLock(folder.link.own / "watch.lock")
        self._stopped = threading.Event()
        # When the first and the last of the changes that are not synced yet were seen.
        self._first_change: float | None = None
        self._last_change = 0.0
        self._polled_at = 0.0

    def run(self, after_step: Callable[[], object] | None = None) -> None:
        """Watch until `stop`. With `after_step`, a person is looking on, so it does not wait for the lock."""
        try:
            while not self._stopped.is_set():
                if self._has_lock() or after_step:
                    self._step()
                    if after_step:
                        after_step()
                    self._pause()
                else:
                    self._stand_by()
        finally:
            if self._lock.is_locked:
                self._folder.tool_uses.presence.unlink(missing_ok=True)
                self._lock.release()

    def stop(self) -> None:
        """Have `run` return soon."""
        self._stopped.set()
        self._folder.changes.interrupt()

    def _has_lock(self) -> bool:
        uses = self._folder.tool_uses
        # Without the requests' folder it has been unlinked, and taking the lock would bring a part of the link back.
        with suppress(Timeout, OSError):
            if not self._lock.is_locked and uses.requests.exists():
                self._lock.acquire(blocking=False)
            if self._lock.is_locked and not uses.presence.exists():
                uses.presence.touch()
        return bool(self._lock.is_locked)

    def _stand_by(self) -> None:
        """Keep this process ready for its own calls, for which it needs to have scanned the folder itself."""
        if self._folder.changes.is_exact and self._is_time_to_scan():
            self._folder.sync_changes(scan=True)
        self._stopped.wait(POLL_SECONDS)

    def _step(self) -> None:
        folder = self._folder
        requests = folder.tool_uses.open_requests()
        if requests:
            folder.catch_up()
            for request in requests:
                request.unlink(missing_ok=True)

        has_news, is_due = folder.look()
        now = time.monotonic()
        if has_news:
            self._last_change = now
        if not is_due:
            self._first_change = None
        elif self._first_change is None:
            self._first_change = now

        if self._first_change is not None and self._has_settled(now - self._first_change, now - self._last_change):
            folder.sync_changes()
            self._first_change = None
        elif self._is_time_to_scan() and not is_due:
            folder.tool_uses.drop_forgotten()
            folder.sync_changes(scan=True)
        elif now >= self._polled_at + POLL_SECONDS:
            self._polled_at = now
            folder.write_through()

    def _pause(self) -> None:
        self._folder.changes.wait(POLL_SECONDS if self._first_change is None else QUIET_SECONDS)

    def _has_settled(self, since_first: float, since_last: float) -> bool:
        """Tell whether to sync the changes now. A client's tool that may be making them gets time to say so."""
        if since_last < QUIET_SECONDS and since_first < BURST_SECONDS:
            return False
        uses = self._folder.tool_uses.by_key().values()
        if any(use.is_at_work for use in uses):
            return False
        return since_first >= PERMISSION_SECONDS or not any(use.phase == "waiting" for use in uses)

    def _is_time_to_scan(self) -> bool:
        if self._folder.trouble.code:
            return False
        every = EXACT_SCAN_SECONDS if self._folder.changes.is_exact else SCAN_SECONDS
        return not self._folder.scanned_at or time.monotonic() >= self._folder.scanned_at + every
