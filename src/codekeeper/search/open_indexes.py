"""This module holds a process's open indexes. Each user and each repository has a folder, shared with no other."""

import shutil
import threading
from functools import cached_property
from pathlib import Path

from cachetools import LRUCache

from codekeeper.outline import Outliner
from codekeeper.search.corpus import Corpus
from codekeeper.search.follower import EventFollower
from codekeeper.search.link_graphs import LinkGraphs
from codekeeper.search.ranked_index import RankedRepoIndex, RankedUserIndex
from codekeeper.search.text_index import FileIndex, RepoIndex

# A process keeps the indexes of this many users open, and those of as many repositories.
OPEN_INDEXES = 32

# These lie within the folder of a user or a repository.
PAGES = "pages"
RANKED = "ranked"


class _UserIndexes:
    """These are one user's indexes, which share a follower. Each is opened when it is first used."""

    def __init__(self, folder: Path, outliner: Outliner) -> None:
        self._folder = folder
        self._outliner = outliner
        self._follower = EventFollower()

    @cached_property
    def texts(self) -> FileIndex:
        """Open the index of the user's exact texts and pages."""
        return FileIndex(self._follower, Corpus(self._folder), LinkGraphs(self._folder / PAGES))

    @cached_property
    def ranked(self) -> RankedUserIndex:
        """Open the user's ranked index."""
        return RankedUserIndex(self._folder / RANKED, self._outliner, self._follower)


class _RepoIndexes:
    """These are one repository's indexes. Each is opened when it is first used."""

    def __init__(self, folder: Path, outliner: Outliner) -> None:
        self._folder = folder
        self._outliner = outliner

    @cached_property
    def texts(self) -> RepoIndex:
        """Open the index of the repository's exact texts."""
        return RepoIndex(Corpus(self._folder))

    @cached_property
    def ranked(self) -> RankedRepoIndex:
        """Open the repository's ranked index."""
        return RankedRepoIndex(self._folder / RANKED, self._outliner)


def _is_open(indexes: _UserIndexes | _RepoIndexes, name: str) -> bool:
    """Tell whether the cached property of that name has been computed, without computing it."""
    return name in vars(indexes)


class OpenIndexes:
    """This opens indexes on demand, keeps the most recently used, and deletes those that must go."""

    def __init__(self, folder: Path, outliner: Outliner) -> None:
        self._user_folder = folder / "users"
        self._repo_folder = folder / "repos"
        self._outliner = outliner
        self._lock = threading.Lock()
        self._users: LRUCache[str, _UserIndexes] = LRUCache(OPEN_INDEXES)
        self._repos: LRUCache[str, _RepoIndexes] = LRUCache(OPEN_INDEXES)

    def of_user(self, user_id: str) -> FileIndex:
        """Return the index of a user's exact texts and pages."""
        with self._lock:
            return self._user(user_id).texts

    def of_repo(self, repo_id: str) -> RepoIndex:
        """Return the index of a repository's exact texts."""
        with self._lock:
            return self._repo(repo_id).texts

    def ranked_of_user(self, user_id: str) -> RankedUserIndex:
        """Return the ranked index of a user's files and notes."""
        with self._lock:
            return self._user(user_id).ranked

    def ranked_of_repo(self, repo_id: str) -> RankedRepoIndex:
        """Return the ranked index of a repository."""
        with self._lock:
            return self._repo(repo_id).ranked

    def ranked_folder_of_user(self, user_id: str) -> Path:
        """Return where a user's ranked index lies, without opening it."""
        return self._user_folder / user_id / RANKED

    def ranked_folder_of_repo(self, repo_id: str) -> Path:
        """Return where a repository's ranked index lies, without opening it."""
        return self._repo_folder / repo_id / RANKED

    def open_text_indexes(self) -> tuple[dict[str, FileIndex], dict[str, RepoIndex]]:
        """Return the indexes of exact texts that this process has used: those of users, and of repositories, by id."""
        with self._lock:
            of_users = {key: each.texts for key, each in self._users.items() if _is_open(each, "texts")}
            of_repos = {key: each.texts for key, each in self._repos.items() if _is_open(each, "texts")}
        return of_users, of_repos

    def ids_behind(self) -> set[str]:
        """Return the ids of the users and repositories whose ranked index a search has left unfinished."""
        with self._lock:
            opened: dict[str, _UserIndexes | _RepoIndexes] = {**self._users, **self._repos}
            return {key for key, each in opened.items() if _is_open(each, "ranked") and each.ranked.is_behind}

    def repo_ids(self) -> set[str]:
        """Return the ids of the repositories that have an index, here or on disk."""
        with self._lock:
            opened = set(self._repos)
        return opened | {folder.name for folder in self._repo_folder.glob("*")}

    def drop_user(self, user_id: str, *, purge: int) -> None:
        """Empty a user's indexes, unless another process on this host has already done so for that purge."""
        with self._lock:
            self._users.pop(user_id, None)
        folder = self._user_folder / user_id
        marker = folder / f"purge-{purge}"
        if marker.exists():
            return
        Corpus(folder).clear()
        Corpus(folder / PAGES).clear()
        if (folder / RANKED).exists():
            from codekeeper.search.word_index import WordIndex

            WordIndex(folder / RANKED).clear()
        for earlier in folder.glob("purge-*"):
            earlier.unlink(missing_ok=True)
        marker.touch(mode=0o600)

    def drop_repo(self, repo_id: str) -> None:
        """Delete a repository's indexes."""
        with self._lock:
            self._repos.pop(repo_id, None)
        shutil.rmtree(self._repo_folder / repo_id, ignore_errors=True)

    def drop_vectors(self) -> None:
        """Delete every vector that a model has computed."""
        for folder in (self._user_folder, self._repo_folder):
            for path in folder.glob(f"*/{RANKED}/*/vectors-*"):
                path.unlink(missing_ok=True)

    def _user(self, user_id: str) -> _UserIndexes:
        if user_id not in self._users:
            self._users[user_id] = _UserIndexes(self._user_folder / user_id, self._outliner)
        return self._users[user_id]

    def _repo(self, repo_id: str) -> _RepoIndexes:
        if repo_id not in self._repos:
            self._repos[repo_id] = _RepoIndexes(self._repo_folder / repo_id, self._outliner)
        return self._repos[repo_id]
