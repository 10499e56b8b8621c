"""The search indexes that a process has open. A user or a repository has a corpus of its own, shared with no other."""

import shutil
import threading
from pathlib import Path

from cachetools import LRUCache

from codekeeper.search import Corpus
from codekeeper.services.file_index import FileIndex
from codekeeper.services.repo_index import RepoIndex

OPEN_INDEXES = 32


class Indexes:
    def __init__(self, folder: Path) -> None:
        self._user_folder, self._repo_folder = folder / "users", folder / "repos"
        self._lock = threading.Lock()
        self._users: LRUCache[str, FileIndex] = LRUCache(OPEN_INDEXES)
        self._repos: LRUCache[str, RepoIndex] = LRUCache(OPEN_INDEXES)

    def of_user(self, user_id: str) -> FileIndex:
        with self._lock:
            return self._users.setdefault(user_id, FileIndex(Corpus(self._user_folder / user_id)))

    def of_repo(self, repo_id: str) -> RepoIndex:
        with self._lock:
            return self._repos.setdefault(repo_id, RepoIndex(Corpus(self._repo_folder / repo_id)))

    def open_now(self) -> tuple[dict[str, FileIndex], dict[str, RepoIndex]]:
        with self._lock:
            return dict(self._users), dict(self._repos)

    def repo_ids(self) -> set[str]:
        """Of those that have an index here or on disk."""
        return {folder.name for folder in self._repo_folder.glob("*")} | set(self.open_now()[1])

    def drop_user(self, user_id: str, *, purge: int) -> None:
        """Empty their corpus, unless another process on this host already did for that purge."""
        with self._lock:
            self._users.pop(user_id, None)
        folder = self._user_folder / user_id
        if not (done := folder / f"purge-{purge}").exists():
            Corpus(folder).clear()
            for earlier in folder.glob("purge-*"):
                earlier.unlink(missing_ok=True)
            done.touch(mode=0o600)

    def drop_repo(self, repo_id: str) -> None:
        with self._lock:
            self._repos.pop(repo_id, None)
        shutil.rmtree(self._repo_folder / repo_id, ignore_errors=True)
