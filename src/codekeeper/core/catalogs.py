"""What ranked search covers, for a user and for a repository, and bringing a word index in step with that."""

import hashlib
import threading
import time
from collections.abc import Callable, Hashable, Iterator
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from codekeeper import limits
from codekeeper.core.indexes import FileIndex, FileSet, blob_loader
from codekeeper.git import Entry, Snapshot
from codekeeper.outline import Outliner, address, has_outline
from codekeeper.refusal import Refusal
from codekeeper.search.passages import Document, Part, Passage, digest, smallest_part, split
from codekeeper.store.content.events import events_after
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note, live_notes
from codekeeper.store.content.versions import load_bytes
from codekeeper.store.database import Reader
from codekeeper.text.markup import sections
from codekeeper.text.match.globs import is_vendored

if TYPE_CHECKING:
    from codekeeper.search.scoring import View

# A larger file is cut at its blank lines, since finding its parts would hold up a search for seconds.
PARTS_CHARS = limits.MIB
EVENTS_READ = 100

Thing = File | Note | Entry
# By id, the last changed last.
Things = dict[int, Thing]


@dataclass(frozen=True)
class State:
    """A result must be in `things`, so that nothing shows which the index has not yet dropped."""

    things: Things
    view: "View | None"
    # How many of them it does not hold yet.
    missing: int


class Catalog:
    def __init__(self, folder: Path, outliner: Outliner) -> None:
        from codekeeper.search.word_index import WordIndex

        self.index = WordIndex(folder)
        # Whether the last search left documents to the background.
        self.is_behind = False
        self._outliner = outliner
        self._lock = threading.Lock()
        self._things: Things = {}

    def _steps(
        self, listed: Callable[[], Things], load: Callable[[Thing], Document | None], end: float
    ) -> Iterator[State]:
        """The state now, and after each batch until the index is complete or it is time to end."""
        things, is_done = listed(), False

        def wanted() -> Things:
            nonlocal things
            things = listed()
            return things

        while True:
            view = self.index.view()
            missing = len(things.keys() - view.ids) if view else len(things)
            self.is_behind = bool(missing)
            yield State(things, view, missing)
            if (view and (is_done or (not missing and len(view.ids) == len(things)))) or time.monotonic() >= end:
                return
            is_done = self.index.update(wanted, lambda each: load(things[each]), end)

    def _passages(self, name: str, text: str) -> list[Passage]:
        if len(text) <= PARTS_CHARS and sections.has_sections(name):
            return split(text, _sections(name, text))
        if len(text) <= PARTS_CHARS and has_outline(name):
            with suppress(Refusal):
                return split(text, _symbols(self._outliner, name, text), is_code=True)
        return split(text)


class UserCatalog(Catalog):
    """Live files and notes."""

    def __init__(self, folder: Path, outliner: Outliner) -> None:
        super().__init__(folder, outliner)
        self._as_of = -1
        self._files: FileSet | None = None
        self._ids: dict[str, tuple[File, int]] = {}
        self._notes: dict[int, Note] = {}

    def steps(self, files: FileIndex, reader: Reader, end: float) -> Iterator[State]:
        return self._steps(lambda: self._listed(files, reader), lambda thing: self._load(reader, thing), end)

    def _listed(self, index: FileIndex, reader: Reader) -> Things:
        with self._lock:
            as_of, files = index.current(reader)
            if as_of == self._as_of and files is self._files:
                return self._things
            if self._may_touch_notes(reader, as_of):
                self._notes = {digest(note.id, note.sha256, note.title or ""): note for note in live_notes(reader)}
            if files is not self._files:
                self._ids = {entry.file.key: self._identified(entry.file) for entry in files.entries}
            self._things = {**{each: file for file, each in self._ids.values()}, **self._notes}
            self._as_of, self._files = as_of, files
            return self._things

    def _may_touch_notes(self, reader: Reader, as_of: int) -> bool:
        if not 0 <= self._as_of <= as_of <= self._as_of + EVENTS_READ:
            return True
        events = events_after(reader, self._as_of, EVENTS_READ, all_kinds=True)
        return any(event.kind not in ("created", "edited") for event in events)

    def _identified(self, file: File) -> tuple[File, int]:
        known = self._ids.get(file.key)
        if known and known[0] is file:
            return known
        return file, digest(file.key, file.sha256, file.name, file.description, *file.tags)

    def _load(self, reader: Reader, thing: Thing) -> Document | None:
        assert not isinstance(thing, Entry)
        try:
            # Not through the cache, which may still hold a purged text, and which this would flood.
            data = load_bytes(reader, thing.key if isinstance(thing, File) else thing.id, thing.version)
        except Refusal:
            data = b""  # One damaged text must not stop every search.
        if data is None:
            return None
        if isinstance(thing, Note):
            return Document("", thing.title or "", self._passages("note.md", data.decode()))
        about = "\n".join(filter(None, (thing.description, *thing.tags)))
        return Document(thing.name, about, self._passages(thing.name, data.decode()))


class RepoCatalog(Catalog):
    """The files of one commit, without those that are secret or vendored."""

    _key: Hashable = None

    def steps(self, snapshot: Snapshot, end: float) -> Iterator[State]:
        return self._steps(lambda: self._listed(snapshot), lambda thing: self._load(snapshot, thing), end)

    def _listed(self, snapshot: Snapshot) -> Things:
        with self._lock:
            if self._key != snapshot.key:
                files = [entry for entry in snapshot.files() if entry.kind == "file" and not is_vendored(entry.path)]
                self._key, self._things = snapshot.key, {digest(entry.path, entry.id): entry for entry in files}
            return self._things

    def _load(self, snapshot: Snapshot, entry: Thing) -> Document:
        assert isinstance(entry, Entry)
        data = blob_loader(snapshot)(bytes.fromhex(entry.id)) if snapshot.size(entry) <= limits.FILE_BYTES else None
        return Document(entry.path, "", self._passages(entry.path, (data or b"").decode()))


def _sections(name: str, text: str) -> list[Part]:
    found = sections.parse_sections(name, text)
    least = smallest_part(text, len(found))
    return [
        Part(each.first_line, each.last_line, chars, sections.address(found, number), " > ".join(each.breadcrumb))
        for number, each in enumerate(found)
        if (chars := each.end - each.start) >= least
    ]


def _symbols(outliner: Outliner, name: str, text: str) -> list[Part]:
    table = outliner.symbols(name, text, hashlib.sha256(text.encode()).hexdigest())
    least = smallest_part(text, len(table))
    return [
        Part(each.first_line, each.last_line, chars, address(table, each), each.name)
        for each in table
        if (chars := each.end - each.start) >= least
    ]
