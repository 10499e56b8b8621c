"""One user's live files, kept in memory beside the corpus of their texts and brought up to date by the events."""

import threading
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

from codekeeper.search import Corpus, Loader, Selection
from codekeeper.store import catalog
from codekeeper.store.database import Reader
from codekeeper.store.files import File
from codekeeper.store.listing import FileFilter, Listed, start_listing
from codekeeper.text.match.query import folded


@dataclass(frozen=True, slots=True)
class Indexed:
    file: File
    # The number of its last event.
    place: int
    blob: bytes
    # Folded. The labels are the name, the description and the tags.
    name: str
    labels: str

    @classmethod
    def of(cls, listed: Listed) -> Self:
        file = listed.file
        labels = folded("\n".join((file.name, file.description, *file.tags)))
        return cls(file, listed.place, bytes.fromhex(file.sha256), folded(file.name), labels)


class Shelf:
    """Some files, and their texts in the same order."""

    def __init__(self, corpus: Corpus, entries: Iterable[Indexed]) -> None:
        self.corpus = corpus
        self.entries = list(entries)
        self.selection = Selection(corpus, [entry.blob for entry in self.entries])

    def loader(self, reader: Reader) -> Loader:
        by_blob: dict[bytes, File] = {}

        def load(blob: bytes) -> bytes:
            if not by_blob:
                by_blob.update((entry.blob, entry.file) for entry in self.entries)
            if (text := catalog.stored_text(reader, by_blob[blob])) is None:
                raise KeyError(blob)
            return text

        return load


class FileIndex:
    def __init__(self, corpus: Corpus) -> None:
        self._corpus = corpus
        self._lock = threading.Lock()
        self._as_of: int | None = None
        self._entries: dict[str, Indexed] = {}
        self._shelf = Shelf(corpus, ())

    def current(self, reader: Reader) -> tuple[int, Shelf]:
        """The user's last event, and their live files as of that or later. Costs one row unless something changed."""
        with self._lock:
            as_of, count = start_listing(reader, FileFilter())
            if (as_of, count) != (self._as_of, len(self._entries)):
                self._follow(reader, as_of, count)
            return as_of, self._shelf

    def compact(self, reader: Reader) -> None:
        self._corpus.compact(entry.blob for entry in self.current(reader)[1].entries)

    def _follow(self, reader: Reader, as_of: int, count: int) -> None:
        changed = self._as_of is not None and self._as_of < as_of and self._apply(reader, self._as_of)
        # The events tell nothing of a store that was restored from a backup, or of a file that was purged.
        is_off = len(self._entries) != count and start_listing(reader, FileFilter()) == (as_of, count)
        if self._as_of is None or as_of < self._as_of or is_off:
            self._entries = {listed.file.key: Indexed.of(listed) for listed in catalog.live_files(reader)}
            changed = True
        if changed:
            self._shelf = Shelf(self._corpus, self._entries.values())
        self._as_of = as_of

    def _apply(self, reader: Reader, after_event: int) -> bool:
        changes = catalog.changed_files(reader, after_event)
        for listed in changes:
            if listed.file.deleted_at:
                self._entries.pop(listed.file.key, None)
            else:
                self._entries[listed.file.key] = Indexed.of(listed)
        return bool(changes)
