"""This module keeps this host's mirrors in step with the store's repositories: it makes, syncs and deletes them."""

import logging
import math
import re
import threading
import time
from collections.abc import Callable
from contextlib import suppress

from codekeeper.git import Mirror
from codekeeper.refusal import Refusal
from codekeeper.settings import Settings
from codekeeper.store.admin.repos import Repo, all_repos
from codekeeper.store.database import Store

logger = logging.getLogger(__name__)

POLL_SECONDS = 2
SYNCS_AT_ONCE = 4
# A mirror is made before its repository is registered, so a new one that none claims is not abandoned yet.
ABANDONED_AFTER_SECONDS = 60

_ID = re.compile("[0-9a-f]{24}")
MIRRORS = "mirrors"


def mirror_of(settings: Settings, repo: Repo) -> Mirror:
    """Return a repository's mirror in this data folder, which need not exist yet."""
    return Mirror(settings.home / MIRRORS / repo.id, repo.secret_patterns, repo.allowed_paths)


class MirrorSync:
    """This syncs the mirrors that are due. Every process polls, but a mirror's lock and status let only one sync."""

    def __init__(self, store: Store, settings: Settings, after_sync: Callable[[Repo], None]) -> None:
        self._after_sync = after_sync
        self._store = store
        self._settings = settings
        self._interval = settings.sync_interval_seconds or math.inf
        self._syncs: dict[str, threading.Thread] = {}

    def poll(self) -> list[threading.Thread]:
        """Start the syncs that are due, each in a thread so that a slow origin holds up no other, and return them."""
        with self._store.connect() as connection:
            repos = all_repos(connection)
        self._sweep({repo.id for repo in repos})
        self._syncs = {repo_id: thread for repo_id, thread in self._syncs.items() if thread.is_alive()}
        due = [repo for repo in repos if repo.id not in self._syncs and self._is_due(repo)]
        due.sort(key=self._last_attempt)
        for repo in due[: SYNCS_AT_ONCE - len(self._syncs)]:
            self._syncs[repo.id] = threading.Thread(target=self._sync, args=(repo,), name="sync", daemon=True)
            self._syncs[repo.id].start()
        return list(self._syncs.values())

    def _is_due(self, repo: Repo) -> bool:
        mirror = mirror_of(self._settings, repo)
        return mirror.is_due(repo.url, self._interval) and mirror.status().state != "syncing"

    def _last_attempt(self, repo: Repo) -> float:
        attempted_at = mirror_of(self._settings, repo).status().attempted_at
        return attempted_at.timestamp() if attempted_at else 0

    def _sync(self, repo: Repo) -> None:
        try:
            status = mirror_of(self._settings, repo).sync_if_due(repo.url, self._interval)
        except (Refusal, OSError) as error:
            logger.warning("sync_failed", extra={"repo": repo.name, "cause": type(error).__name__})
            return
        if status and status.state == "failed":
            # Git's own words are left to list_repos.
            logger.warning("sync_failed", extra={"repo": repo.name})
        elif status:
            self._after_sync(repo)

    def _sweep(self, registered: set[str]) -> None:
        """Delete the mirrors whose repositories are no longer registered."""
        for folder in (self._settings.home / MIRRORS).glob("*"):
            if folder.name in registered or not _ID.fullmatch(folder.name):
                continue
            # Another process may be deleting it too, or still syncing it.
            with suppress(FileNotFoundError, Refusal):
                mirror = Mirror(folder)
                is_old = time.time() - folder.stat().st_mtime > ABANDONED_AFTER_SECONDS
                if is_old and mirror.status().state != "syncing":
                    mirror.remove()
