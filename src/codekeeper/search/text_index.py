"""The indexes for exact text know which texts of a corpus belong to a user's files, or to a repository's commit."""

import threading
import time
from collections.abc import Hashable, Iterable
from functools import cached_property, partial
from typing import Generic, TypeVar

from cachetools import LRUCache

from codekeeper import limits
from codekeeper.git import Snapshot
from codekeeper.media import Decoder
from codekeeper.search.corpus import Corpus, Loader
from codekeeper.search.documents import RepoFile, SavedFile, StoredTexts, blob_text
from codekeeper.search.follower import EventFollower, LiveFiles
from codekeeper.search.link_graphs import LinkGraphs
from codekeeper.search.pages import FileText
from codekeeper.search.selection import TextSelection
from codekeeper.store.content.files import FileFilter, file_texts, files_by_name
from codekeeper.store.content.overlay import overlay_of
from codekeeper.store.database import Reader
from codekeeper.store.spaces import Space
from codekeeper.text.match.globs import FilePattern, is_vendored

# An index remembers this many subsets of its files.
KEPT_SETS = 8

AnyFile = TypeVar("AnyFile", SavedFile, RepoFile)


class TextSet(Generic[AnyFile]):
    """A text set holds some files, and a selection of their texts in the same order."""

    def __init__(self, corpus: Corpus, entries: Iterable[AnyFile]) -> None:
        self.corpus = corpus
        self.entries: list[AnyFile] = list(entries)
        self.blobs = [entry.blob for entry in self.entries]
        self.selection = TextSelection(corpus, self.blobs)

    @cached_property
    def names(self) -> list[str]:
        """Return the files' names, in order."""
        return [entry.name for entry in self.entries]


class FileSet(TextSet[SavedFile]):
    """A file set is a text set of saved files."""

    def loader(self, reader: Reader, decoder: Decoder) -> Loader:
        """Return a function that reads from the store a text that the corpus lacks."""

        def load(blob: bytes) -> bytes:
            text = self._by_blob[blob].read(StoredTexts(reader, decoder))
            if text is None:
                raise KeyError(blob)
            return text

        return load

    @cached_property
    def _by_blob(self) -> dict[bytes, SavedFile]:
        return dict(zip(self.blobs, self.entries, strict=True))


class FileIndex:
    """A file index has the texts of one user's live files, and what has been parsed of their pages."""

    def __init__(self, follower: EventFollower, corpus: Corpus, links: LinkGraphs) -> None:
        self.links = links
        self._follower = follower
        self._corpus = corpus
        self._lock = threading.Lock()
        self._live: LiveFiles | None = None
        self._whole = FileSet(corpus, ())
        self._by_space: LRUCache[Space, FileSet] = LRUCache(KEPT_SETS)

    def current(self, reader: Reader) -> tuple[int, FileSet]:
        """Return the owner's last event, and the live files of the reader's space as of that event or later."""
        with self._lock:
            last_event, live = self._follower.files(reader)
            if live is not self._live:
                self._live = live
                self._whole = FileSet(self._corpus, live.values())
                self._by_space.clear()
                self._corpus.compact_if_grown(self._whole.blobs)
            stored = self._files_in(reader.space)
        if not overlay_of(reader):
            return last_event, stored
        # This set is the proposer's alone, and is not kept.
        known = {entry.file: entry for entry in stored.entries}
        seen = files_by_name(reader, FileFilter())
        return last_event, FileSet(self._corpus, (known.get(file) or SavedFile.of(file) for file in seen))

    def compact(self, reader: Reader) -> None:
        """Drop the texts that no live file has, if that frees enough room."""
        _, files = self.current(reader)
        self._corpus.compact(files.blobs)
        self.links.cache.compact(map(FileText._make, file_texts(reader)))

    def _files_in(self, space: Space) -> FileSet:
        if space.is_whole:
            return self._whole
        if space not in self._by_space:
            held = (entry for entry in self._whole.entries if entry.name.startswith(space.folders))
            self._by_space[space] = FileSet(self._corpus, (entry.under(space.mount) for entry in held))
        return self._by_space[space]


class RepoIndex:
    """A repository's index has the texts of the commits that were searched."""

    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._lock = threading.Lock()
        self._sets: LRUCache[tuple[Hashable, str | None, bool], TextSet[RepoFile]] = LRUCache(KEPT_SETS)

    def files(self, snapshot: Snapshot, glob: str | None, include_vendored: bool) -> TextSet[RepoFile]:
        """Return the files of a commit that match a glob, by path."""
        key = (snapshot.key, glob, include_vendored)
        with self._lock:
            known = self._sets.get(key)
        if known is not None:
            return known
        files = files_at(snapshot, include_vendored=include_vendored)
        if glob:
            pattern = FilePattern(glob)
            files = [file for file in files if pattern.matches(file.name)]
        found = TextSet(self._corpus, files)
        with self._lock:
            self._sets[key] = found
        return found

    def prepare(self, snapshot: Snapshot) -> None:
        """Load what a plain search reads, as far as time allows."""
        deadline = time.monotonic() + limits.PREPARE_SEARCH_SECONDS
        self.files(snapshot, None, False).selection.load(blob_loader(snapshot), deadline)

    def compact(self, default: Snapshot) -> None:
        """Drop all texts but those of the default branch, and of whatever was searched since the last time."""
        with self._lock:
            recent = [blob for files in self._sets.values() for blob in files.blobs]
            for key in list(self._sets):
                if key[0] != default.key:
                    del self._sets[key]
        current = [file.blob for file in files_at(default, include_vendored=True)]
        self._corpus.compact(recent + current)


def files_at(snapshot: Snapshot, *, include_vendored: bool = False) -> list[RepoFile]:
    """List by path the regular files of a commit that are not secret."""
    regular = (entry for entry in snapshot.files() if entry.kind == "file")
    return [RepoFile(entry) for entry in regular if include_vendored or not is_vendored(entry.path)]


def blob_loader(snapshot: Snapshot) -> Loader:
    """Return a function that reads from a mirror a text that the corpus lacks."""
    return partial(blob_text, snapshot)
