"""The catalogs that a process has open, and the job that does what a search leaves to the background."""

import threading
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path

from cachetools import LRUCache

from codekeeper import limits
from codekeeper.core.catalogs import RepoCatalog, State, UserCatalog
from codekeeper.core.indexes import OPEN_INDEXES, Indexes
from codekeeper.jobs.mirrors import mirror_of
from codekeeper.media import Decoder
from codekeeper.outline import Outliner
from codekeeper.refusal import Refusal
from codekeeper.search.meaning.client import Meaning
from codekeeper.settings import Settings
from codekeeper.store.admin.repos import Repo, all_repos
from codekeeper.store.content.events import last_events
from codekeeper.store.database import Store
from codekeeper.store.identity.users import all_users
from codekeeper.store.spaces import Space

# The job works on one index this long before it turns to the next.
TURN_SECONDS = 30


@dataclass(frozen=True)
class Source:
    """A user or a repository."""

    id: str
    name: str
    is_repo: bool
    folder: Path
    # It changes whenever the documents do, and is empty while there have been none.
    stamp: str
    # Catches up, until that time.
    steps: Callable[[float], Iterator[State]]


class RankedIndexes:
    def __init__(
        self, settings: Settings, store: Store, indexes: Indexes, outliner: Outliner, decoder: Decoder
    ) -> None:
        self.meaning = Meaning(settings.home, settings.model_idle_seconds)
        self._settings, self._store, self._indexes, self._outliner = settings, store, indexes, outliner
        self._decoder = decoder
        self._lock = threading.Lock()
        self._users: LRUCache[str, UserCatalog] = LRUCache(OPEN_INDEXES)
        self._repos: LRUCache[str, RepoCatalog] = LRUCache(OPEN_INDEXES)

    def of_user(self, user_id: str) -> UserCatalog:
        folder = self._indexes.words_of_user(user_id)
        with self._lock:
            return self._users.setdefault(user_id, UserCatalog(folder, self._outliner, self._decoder))

    def of_repo(self, repo_id: str) -> RepoCatalog:
        with self._lock:
            return self._repos.setdefault(repo_id, RepoCatalog(self._indexes.words_of_repo(repo_id), self._outliner))

    def forget(self, user_or_repo_id: str) -> None:
        with self._lock:
            self._users.pop(user_or_repo_id, None)
            self._repos.pop(user_or_repo_id, None)

    def sources(self) -> Iterator[Source]:
        with self._store.connect() as connection:
            users, stamps, repos = all_users(connection), last_events(connection), all_repos(connection)
        for user in users:
            folder, steps = self._indexes.words_of_user(user.id), partial(self._user_steps, user.id)
            yield Source(user.id, user.name, False, folder, str(stamps.get(user.id) or ""), steps)
        for repo in repos:
            folder, head = self._indexes.words_of_repo(repo.id), mirror_of(self._settings, repo).status().head
            yield Source(repo.id, repo.name, True, folder, head or "", partial(self._repo_steps, repo))

    def follow(self) -> None:
        """Finishes the indexes that a search began. With a model, also has new passages embedded.

        That is for every user, and for the repositories that have an index, as a large one takes hours.
        """
        with self._lock:
            behind = {key for key, catalog in (*self._users.items(), *self._repos.items()) if catalog.is_behind}
        if not (behind or self.meaning.is_on):
            return
        for source in self.sources():
            if source.id in behind or self._lacks_vectors(source):
                for state in deque(source.steps(time.monotonic() + TURN_SECONDS), 1):
                    counts = self.meaning.follow(source.folder, time.monotonic() + limits.DEADLINE_SECONDS)
                    if counts and counts[0] == counts[1] and not state.missing:
                        self.mark_embedded(source, state)

    def mark_embedded(self, source: Source, state: State) -> None:
        """So that no server of this data folder starts the worker to find nothing to do."""
        if state.view and (model := self.meaning.models.installed()):
            with suppress(OSError):
                (state.view.folder / f"vectors-{model.id}.stamp").write_text(source.stamp)

    def _lacks_vectors(self, source: Source) -> bool:
        model = self.meaning.models.installed()
        if not (model and self.meaning.is_on and source.stamp) or (source.is_repo and not source.folder.exists()):
            return False
        stamps = source.folder.glob(f"*/vectors-{model.id}.stamp")
        with suppress(OSError):
            return all(path.read_bytes() != source.stamp.encode() for path in stamps)
        return True

    def _user_steps(self, user_id: str, end: float) -> Iterator[State]:
        with self._store.reading(Space(user_id)) as reader:
            yield from self.of_user(user_id).steps(reader, end)

    def _repo_steps(self, repo: Repo, end: float) -> Iterator[State]:
        """None for one that is empty or not synced yet."""
        with ExitStack() as stack:
            try:
                snapshot = stack.enter_context(mirror_of(self._settings, repo).open()).resolve()
            except Refusal:
                return
            yield from self.of_repo(repo.id).steps(snapshot, end)
