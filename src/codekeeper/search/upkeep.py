"""This module updates ranked indexes and their vectors outside a search: in the background, or all at once."""

import math
import time
from collections import deque
from collections.abc import Callable, Iterator
from contextlib import ExitStack, suppress
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import Literal

from codekeeper import limits
from codekeeper.git import Mirror
from codekeeper.media import Decoder
from codekeeper.refusal import Refusal
from codekeeper.search.documents import StoredTexts
from codekeeper.search.meaning.client import Meaning
from codekeeper.search.open_indexes import OpenIndexes
from codekeeper.search.ranked_index import IndexState
from codekeeper.store.admin.repos import Repo, all_repos
from codekeeper.store.content.events import last_events
from codekeeper.store.database import Store
from codekeeper.store.identity.users import all_users
from codekeeper.store.spaces import Space

# The background job works on one index this long before it turns to the next.
TURN_SECONDS = 30
POLL_SECONDS = 0.2
# A worker that has embedded nothing for this long is stuck, as on a full disk.
STUCK_SECONDS = 120


@dataclass(frozen=True)
class IndexProgress:
    """This tells how far the index of one user or repository has come."""

    name: str
    is_repo: bool
    # Words are counted in documents, and vectors in passages.
    stage: Literal["words", "vectors"]
    done: int
    total: int


@dataclass(frozen=True)
class _IndexOwner:
    """This is a user or a repository, whose index need not be open."""

    id: str
    name: str
    is_repo: bool
    folder: Path
    # It changes whenever the documents do, and is empty while there have been none.
    stamp: str
    # Takes a deadline.
    catching_up: Callable[[float], Iterator[IndexState]]


@dataclass(frozen=True)
class IndexUpkeep:
    """This does the indexing that searches have no time for."""

    store: Store
    indexes: OpenIndexes
    decoder: Decoder
    meaning: Meaning
    mirror_of: Callable[[Repo], Mirror]

    def take_turns(self) -> None:
        """Go on with the indexes that a search began and, with a model, have new passages embedded.

        Passages are embedded for every user, but only for the repositories that have an index: a large one takes hours.
        """
        behind = self.indexes.ids_behind()
        if not behind and not self.meaning.is_on:
            return
        for owner in self._owners():
            if owner.id in behind or self._lacks_vectors(owner):
                self._take_turn(owner)

    def index_all(self) -> Iterator[IndexProgress]:
        """Index every user and synced repository: first the words of all, and then, with a model, their vectors."""
        indexed = []
        for owner in self._owners():
            state = None
            for state in owner.catching_up(math.inf):
                total = len(state.live.by_id)
                yield IndexProgress(owner.name, owner.is_repo, "words", total - state.missing, total)
            if state and self.meaning.is_on:
                indexed.append((owner, state))
        for owner, state in indexed:
            for done, total in self._embedding(owner):
                yield IndexProgress(owner.name, owner.is_repo, "vectors", done, total)
            self._mark_embedded(owner, state)

    def _take_turn(self, owner: _IndexOwner) -> None:
        states = deque(owner.catching_up(time.monotonic() + TURN_SECONDS), maxlen=1)
        if not states:
            return
        counts = self.meaning.follow(owner.folder, time.monotonic() + limits.DEADLINE_SECONDS)
        if counts is None:
            return
        embedded, total = counts
        last_state = states[0]
        if embedded == total and not last_state.missing:
            self._mark_embedded(owner, last_state)

    def _embedding(self, owner: _IndexOwner) -> Iterator[tuple[int, int]]:
        """Yield how many passages have a vector and how many there are, until all have one."""
        last = None
        give_up_at = time.monotonic() + STUCK_SECONDS
        while last is None or last[0] < last[1]:
            counts = self.meaning.follow(owner.folder, give_up_at)
            if counts and counts != last:
                yield counts
                last = counts
                give_up_at = time.monotonic() + STUCK_SECONDS
            elif self.meaning.has_failed or not self.meaning.is_on or time.monotonic() > give_up_at:
                hint = "The words are indexed, but the model does not run. Install it again, or free some disk."
                raise Refusal("model_failed", hint)
            else:
                time.sleep(POLL_SECONDS)

    def _mark_embedded(self, owner: _IndexOwner, state: IndexState) -> None:
        """Leave a mark, so that no server of this data folder starts the worker to find nothing to do."""
        model = self.meaning.models.installed()
        if state.view and model:
            with suppress(OSError):
                (state.view.folder / f"vectors-{model.id}.stamp").write_text(owner.stamp)

    def _lacks_vectors(self, owner: _IndexOwner) -> bool:
        model = self.meaning.models.installed()
        if not (model and self.meaning.is_on and owner.stamp):
            return False
        if owner.is_repo and not owner.folder.exists():
            return False
        marks = owner.folder.glob(f"*/vectors-{model.id}.stamp")
        with suppress(OSError):
            return all(mark.read_bytes() != owner.stamp.encode() for mark in marks)
        return True

    def _owners(self) -> Iterator[_IndexOwner]:
        with self.store.connect() as connection:
            users = all_users(connection)
            stamps = last_events(connection)
            repos = all_repos(connection)
        for user in users:
            folder = self.indexes.ranked_folder_of_user(user.id)
            stamp = str(stamps.get(user.id) or "")
            yield _IndexOwner(user.id, user.name, False, folder, stamp, partial(self._user_catching_up, user.id))
        for repo in repos:
            folder = self.indexes.ranked_folder_of_repo(repo.id)
            stamp = self.mirror_of(repo).status().head or ""
            yield _IndexOwner(repo.id, repo.name, True, folder, stamp, partial(self._repo_catching_up, repo))

    def _user_catching_up(self, user_id: str, deadline: float) -> Iterator[IndexState]:
        with self.store.reading(Space(user_id)) as reader:
            yield from self.indexes.ranked_of_user(user_id).catching_up(StoredTexts(reader, self.decoder), deadline)

    def _repo_catching_up(self, repo: Repo, deadline: float) -> Iterator[IndexState]:
        with ExitStack() as stack:
            try:
                snapshot = stack.enter_context(self.mirror_of(repo).open()).resolve()
            except Refusal:
                return  # It is empty, or not synced yet.
            yield from self.indexes.ranked_of_repo(repo.id).catching_up(snapshot, deadline)
