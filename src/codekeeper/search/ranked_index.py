"""A ranked index is a word index that is kept in step with a user's documents or a repository's."""

import threading
import time
from abc import ABC, abstractmethod
from collections import deque
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import partial
from operator import attrgetter
from pathlib import Path
from typing import TYPE_CHECKING, Any, Generic

from codekeeper.git import Snapshot
from codekeeper.outline import Outliner
from codekeeper.refusal import Refusal
from codekeeper.search.documents import Origin, SavedNote, Searchable, StoredTexts
from codekeeper.search.follower import EventFollower, LiveFiles
from codekeeper.search.text_index import files_at

if TYPE_CHECKING:
    from codekeeper.search.cutting import CutDocument
    from codekeeper.search.scoring import IndexView

# Documents by their ids.
Documents = Mapping[int, Searchable[Any]]


@dataclass(frozen=True)
class LiveDocuments:
    """These are the documents that an index should hold, with the newest last."""

    by_id: Documents = field(default_factory=dict)
    # Those of them that are notes.
    notes: Sequence[SavedNote] = ()


@dataclass(frozen=True)
class IndexState:
    """This is an index at one moment. A result must be in `live`, so that nothing shows that is yet to be dropped."""

    live: LiveDocuments
    view: "IndexView | None"
    # How many live documents it does not hold yet.
    missing: int


class RankedIndex(ABC, Generic[Origin]):
    """A ranked index adds to its word index the documents that are new, and removes those that have gone."""

    def __init__(self, folder: Path, outliner: Outliner) -> None:
        # Not at the top, since loading tantivy and compiling patterns would slow every start.
        from codekeeper.search.word_index import WordIndex

        self._words = WordIndex(folder)
        self._outliner = outliner
        self._lock = threading.Lock()
        self._live = LiveDocuments()
        # Whether the last search left documents to the background.
        self.is_behind = False

    @abstractmethod
    def live(self, origin: Origin) -> LiveDocuments:
        """Return the documents that the index should hold now."""

    def caught_up(self, origin: Origin, deadline: float) -> IndexState:
        """Bring the index up to date as far as time allows, and return its state."""
        return deque(self.catching_up(origin, deadline), maxlen=1).pop()

    def catching_up(self, origin: Origin, deadline: float) -> Iterator[IndexState]:
        """Yield the state now, and again after each batch, until the index is complete or the deadline has passed."""
        live = self.live(origin)
        is_complete = False
        while True:
            view = self._words.view()
            held: frozenset[int] = view.ids if view else frozenset()
            is_same_size = len(held) == len(live.by_id)
            missing = 0
            if not (is_complete and is_same_size):
                missing = len(live.by_id) - sum(map(held.__contains__, live.by_id))
            self.is_behind = missing > 0
            yield IndexState(live, view, missing)
            if view and (is_complete or (is_same_size and not missing)):
                return
            if time.monotonic() >= deadline:
                return
            indexed = self._words.update(lambda: self.live(origin).by_id, partial(self._load, origin), deadline)
            live = self._live
            is_complete = indexed is not None
            if indexed is not None and indexed is not live.by_id:
                # Another thread has seen a later write. Waiting for each of those could take for ever.
                live = LiveDocuments(indexed, [each for each in indexed.values() if isinstance(each, SavedNote)])

    def _load(self, origin: Origin, document: Searchable[Origin]) -> "CutDocument | None":
        from codekeeper.search.cutting import cut

        try:
            data = document.read(origin)
        except Refusal as refusal:
            if refusal.code == "timeout":
                return None  # It is tried again by the next search.
            # One damaged text must not stop every search.
            data = b""
        if data is None:
            return None
        return cut(document, data.decode(), self._outliner)


class RankedUserIndex(RankedIndex[StoredTexts]):
    """This is the ranked index of a user's live files and notes."""

    def __init__(self, folder: Path, outliner: Outliner, follower: EventFollower) -> None:
        super().__init__(folder, outliner)
        self._follower = follower
        self._files: LiveFiles | None = None

    def live(self, origin: StoredTexts) -> LiveDocuments:
        """Return the user's files and notes, as the same object for as long as none has changed."""
        with self._lock:
            files, notes = self._follower.files_and_notes(origin.reader)
            if files is not self._files or notes is not self._live.notes:
                documents: list[Searchable[StoredTexts]] = [*files.values(), *notes]
                documents.sort(key=attrgetter("age_rank"))
                self._files = files
                self._live = LiveDocuments({document.id: document for document in documents}, notes)
            return self._live


class RankedRepoIndex(RankedIndex[Snapshot]):
    """This is the ranked index of one commit's files, without those that are secret or vendored."""

    _snapshot_key: Hashable = None

    def live(self, origin: Snapshot) -> LiveDocuments:
        """Return the commit's files, as the same object for as long as it is the one asked about."""
        with self._lock:
            if self._snapshot_key != origin.key:
                self._live = LiveDocuments({file.id: file for file in files_at(origin)})
                self._snapshot_key = origin.key
            return self._live
