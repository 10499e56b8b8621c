"""A mirror is a folder that holds a copy of a repository, shared by every thread and process on this host."""

import hashlib
import json
import os
import shutil
import stat
from collections.abc import Iterable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from dataclasses import asdict, dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import Literal

from codekeeper import limits
from codekeeper.git import fetching
from codekeeper.git.command import Git, GitFailure
from codekeeper.git.fetching import Progress
from codekeeper.git.local_origins import refs_stamp
from codekeeper.git.objects import Objects
from codekeeper.git.refs import Refs, parse_refs, scan_refs
from codekeeper.git.repository import Repository
from codekeeper.git.trees import list_files
from codekeeper.git.urls import checked_url
from codekeeper.refusal import Refusal
from codekeeper.text.secrets import DEFAULT_SECRET_PATTERNS, SecretPaths


@dataclass(frozen=True, slots=True)
class SyncStatus:
    """A sync status says how a mirror's syncs went.

    `state`, `attempted_at` and `error` are about the latest attempt; the rest, about the latest that succeeded.
    """

    state: Literal["pending", "syncing", "ok", "failed"] = "pending"
    attempted_at: datetime | None = None
    error: str | None = None
    synced_at: datetime | None = None
    default_branch: str | None = None
    head: str | None = None
    total_files: int = 0
    recipe: str = field(default="", compare=False)
    """A digest of the URL and the secret patterns that the latest attempt was made with."""

    def to_bytes(self) -> bytes:
        """Return the content of the mirror's status file."""
        return json.dumps(asdict(self), default=datetime.isoformat).encode()


def parse_status(saved: bytes) -> SyncStatus:
    """Read what `SyncStatus.to_bytes` wrote."""
    record = json.loads(saved)
    times = {name: datetime.fromisoformat(record[name]) for name in ("attempted_at", "synced_at") if record[name]}
    return SyncStatus(**(record | times))


_ERROR_CHARS = 500
_FIRST_RETRY_SECONDS = 60


class Mirror:
    """A mirror syncs and opens one repository. It is cheap to make and safe to share: its state is in the folder."""

    def __init__(
        self, folder: Path, secret_patterns: Iterable[str] = DEFAULT_SECRET_PATTERNS, allowed_paths: Iterable[str] = ()
    ) -> None:
        self.folder = folder.absolute()
        self._secrets = SecretPaths(secret_patterns, allowed_paths)
        self._git_folder = self.folder / "git"
        self._refs_file = self.folder / "refs.json"
        self._status_file = self.folder / "status.json"
        self._origin_file = self.folder / "origin.json"
        self._lock_file = self.folder / "sync.lock"

    @contextmanager
    def open(self) -> Iterator[Repository]:
        """Yield the repository as its last good sync left it. Open it once for each call, and keep it to one thread."""
        refs = self._published_refs()
        with closing(Objects(self._git_folder)) as objects:
            yield Repository(objects, refs, self._secrets, lambda: self.status().state == "syncing")

    def status(self) -> SyncStatus:
        """Return how the latest sync went. One whose process has died is reported as failed."""
        status = self._saved_status()
        if status.state != "syncing":
            return status
        with self._lock(wait=0) as held:
            # Read again, in case the sync ended just now. If not, whoever held the lock has died.
            status = self._saved_status()
            if held and status.state == "syncing":
                return _failed(status, "The sync was interrupted.")
            return status

    def sync(self, url: str, progress: Progress | None = None, *, timeout: float = limits.SYNC_SECONDS) -> SyncStatus:
        """Follow the origin, after waiting for any sync that is under way. A failure is told in the status."""
        url = checked_url(url)
        with self._lock(wait=timeout) as held:
            if not held:
                raise _busy()
            return self._sync(url, progress, timeout)

    def sync_if_due(self, url: str, interval: float) -> SyncStatus | None:
        """Sync unless someone is doing so, or tried the same within the last `interval` seconds."""
        url = checked_url(url)
        with self._lock(wait=0) as held:
            if held and self.is_due(url, interval):
                return self._sync(url, None, limits.SYNC_SECONDS)
            return None

    def follow_local_origin(self, url: str) -> None:
        """Sync now, if the origin is on this machine and its branches or tags have moved since the last sync."""
        if self._is_behind_local_origin(url):
            with self._lock(wait=limits.DEADLINE_SECONDS) as held:
                if held and self._is_behind_local_origin(url):
                    self._sync(checked_url(url), None, limits.SYNC_SECONDS)

    def _is_behind_local_origin(self, url: str) -> bool:
        now = refs_stamp(url)
        # A first sync may take long, so it is left to the background.
        if now is None or not self._refs_file.exists():
            return False
        try:
            return self._origin_file.read_bytes() != now
        except FileNotFoundError:
            return True

    def is_due(self, url: str, interval: float) -> bool:
        """Tell whether it is time to sync. This takes no lock, so it also says yes during someone else's sync."""
        status = self._saved_status()
        # Seen under the lock, "syncing" is a sync that was killed.
        if status.attempted_at is None or status.state == "syncing" or status.recipe != self._recipe(url):
            return True
        # A mirror that has never been readable is tried again sooner.
        if status.synced_at is None:
            interval = min(interval, _FIRST_RETRY_SECONDS)
        elapsed = (datetime.now(UTC) - status.attempted_at).total_seconds()
        # A time in the future is a clock that was set back.
        return elapsed < 0 or elapsed >= interval

    def remove(self) -> None:
        """Delete the mirror's files, or refuse if a sync does not end in time."""
        with self._lock(wait=limits.DEADLINE_SECONDS) as held:
            if not held:
                raise _busy()
            self._refs_file.unlink(missing_ok=True)
            with suppress(FileNotFoundError):
                # Git makes its objects read-only, and Windows deletes no such file.
                for path in self._git_folder.glob("objects/**/*"):
                    path.chmod(stat.S_IRWXU)
                shutil.rmtree(self._git_folder)
            for leftover in self.folder.glob("*.json*"):
                leftover.unlink()
            # Last, since a new sync can start the moment that the lock's file is gone.
            with suppress(OSError):
                self._lock_file.unlink()
                self.folder.rmdir()

    def _sync(self, url: str, progress: Progress | None, timeout: float) -> SyncStatus:
        """Fetch and publish, and record how that went. The caller holds the lock."""
        import pygit2

        # Taken first, so that a commit during the fetch is fetched next time.
        origin = refs_stamp(url)
        before = self._saved_status()
        status = replace(before, state="syncing", attempted_at=datetime.now(UTC), error=None, recipe=self._recipe(url))
        _write_atomically(self._status_file, status.to_bytes())
        try:
            fetching.prepare(self._git_folder)
            # Only now are git's refs the published ones, so that nothing a reader can reach is garbage.
            if before.state == "ok":
                fetching.collect_garbage(self._git_folder, timeout)
            default_branch = fetching.fetch(self._git_folder, url, timeout, progress)
            status = self._publish(status, default_branch or before.default_branch, timeout)
        except Refusal as refusal:
            status = _failed(status, refusal.hint)
        except (GitFailure, OSError) as failure:
            status = _failed(status, str(failure))
        except (pygit2.GitError, KeyError) as failure:
            status = _failed(status, f"An object in the mirror is damaged or missing: {failure}")
        _write_atomically(self._status_file, status.to_bytes())
        if origin:
            _write_atomically(self._origin_file, origin)
        if status.state == "ok":
            with suppress(GitFailure, Refusal):  # it only makes reads faster
                fetching.write_commit_graph(self._git_folder, timeout)
        return status

    def _publish(self, status: SyncStatus, default_branch: str | None, timeout: float) -> SyncStatus:
        """Make the fetched refs the ones that readers see, and return the status of a sync that succeeded."""
        with closing(Objects(self._git_folder)) as objects:
            refs = scan_refs(Git(self._git_folder, timeout), objects, default_branch)
            published = SyncStatus("ok", attempted_at=status.attempted_at, recipe=status.recipe)
            if refs.default:
                head = refs.default.commit
                total = len(list_files(objects, head, self._secrets))
                published = replace(published, default_branch=refs.default.name, head=head, total_files=total)
        _write_atomically(self._refs_file, refs.to_bytes())
        return replace(published, synced_at=datetime.now(UTC))

    def _recipe(self, url: str) -> str:
        """Return a digest of the URL and the secret rules, so short that it is of no use for guessing a password."""
        settings = "\n".join((url, *self._secrets.patterns, *sorted(self._secrets.allowed)))
        return hashlib.sha256(settings.encode()).hexdigest()[:4]

    def _published_refs(self) -> Refs:
        with suppress(FileNotFoundError):
            return parse_refs(self._refs_file.read_bytes())
        if self.status().state == "failed":
            raise Refusal("repo_not_mirrored", "The first sync failed.", "list_repos")
        hint = "This repository's first sync has not ended. Retry shortly."
        raise Refusal("sync_in_progress", hint, retry_after=limits.SYNC_RETRY_SECONDS)

    def _saved_status(self) -> SyncStatus:
        try:
            return parse_status(self._status_file.read_bytes())
        except (FileNotFoundError, ValueError):
            return SyncStatus()

    @contextmanager
    def _lock(self, wait: float) -> Iterator[bool]:
        """Try for `wait` seconds to take the mirror's lock, and yield whether it is held."""
        import filelock

        self.folder.mkdir(parents=True, exist_ok=True)
        with ExitStack() as stack:
            try:
                stack.enter_context(filelock.FileLock(self._lock_file, timeout=wait))
                held = True
            except filelock.Timeout:
                held = False
            yield held


def _failed(status: SyncStatus, reason: str) -> SyncStatus:
    return replace(status, state="failed", error=reason[:_ERROR_CHARS])


def _busy() -> Refusal:
    hint = "Another sync of this repository is running. Retry when it has ended."
    return Refusal("sync_in_progress", hint, retry_after=limits.SYNC_RETRY_SECONDS)


def _write_atomically(path: Path, data: bytes) -> None:
    """Replace a file in one step. Only the holder of the lock writes, so one temporary name is enough."""
    draft = path.with_name(path.name + ".new")
    with draft.open("wb") as file:
        file.write(data)
        file.flush()
        os.fsync(file.fileno())
    draft.replace(path)
