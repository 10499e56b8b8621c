"""What ranked search covers, for a user and for a repository, and bringing a word index in step with that."""

import hashlib
import threading
import time
from collections.abc import Callable, Hashable, Iterator, Mapping
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from types import MappingProxyType
from typing import TYPE_CHECKING

from codekeeper import limits
from codekeeper.core.indexes import blob_loader, searched_text
from codekeeper.git import Entry, Snapshot
from codekeeper.media import Decoder
from codekeeper.outline import Outliner, address, has_outline
from codekeeper.refusal import Refusal
from codekeeper.search.passages import Document, Part, Passage, digest, smallest_part, split
from codekeeper.store.content.events import owner_totals
from codekeeper.store.content.feed import events_after
from codekeeper.store.content.files import File, FileFilter, files_by_name, files_changed_after
from codekeeper.store.content.notes import Note, live_notes
from codekeeper.store.content.versions import load_bytes
from codekeeper.store.database import Reader
from codekeeper.text.markup import sections
from codekeeper.text.markup.pages import PDF_TEXT
from codekeeper.text.match.globs import is_vendored

if TYPE_CHECKING:
    from codekeeper.search.scoring import View

# A larger file is cut at its blank lines, since finding its parts would hold up a search for seconds.
PARTS_CHARS = limits.MIB
EVENTS_READ = 100

Thing = File | Note | Entry


class Things(dict[int, Thing]):
    """By id, the last changed last."""

    # Those of them that are notes.
    notes: Mapping[int, Note] = MappingProxyType({})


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
        self._things = Things()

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
            held = view.ids if view else frozenset()
            missing = 0 if is_done and len(held) == len(things) else len(things) - sum(map(held.__contains__, things))
            self.is_behind = bool(missing)
            yield State(things, view, missing)
            if (view and (is_done or (not missing and len(view.ids) == len(things)))) or time.monotonic() >= end:
                return
            is_done = self.index.update(wanted, lambda each: load(things[each]), end)

    def _passages(self, name: str, text: str) -> list[Passage]:
        if name == PDF_TEXT or (len(text) <= PARTS_CHARS and sections.has_sections(name)):
            return split(text, _sections(name, text))
        if len(text) <= PARTS_CHARS and has_outline(name):
            with suppress(Refusal):
                return split(text, _symbols(self._outliner, name, text), is_code=True)
        return split(text)


class UserCatalog(Catalog):
    """Live files and notes."""

    def __init__(self, folder: Path, outliner: Outliner, decoder: Decoder) -> None:
        super().__init__(folder, outliner)
        self._decoder = decoder
        self._as_of = 0
        # Of the live files, by key.
        self._ids: dict[str, int] = {}

    def steps(self, reader: Reader, end: float) -> Iterator[State]:
        return self._steps(lambda: self._listed(reader), lambda thing: self._load(reader, thing), end)

    def _listed(self, reader: Reader) -> Things:
        """Costs one row unless something changed."""
        with self._lock:
            as_of, count = owner_totals(reader)
            if as_of != self._as_of:
                # The events tell nothing of a store that was restored from a backup, or of a file that was purged.
                if not (0 < self._as_of < as_of and self._follow(reader, as_of) == count):
                    self._replace(Things(), {}, files_by_name(reader, FileFilter()), live_notes(reader))
                self._as_of = as_of
            return self._things

    def _follow(self, reader: Reader, as_of: int) -> int:
        """Returns how many live files there are."""
        kinds = {event.kind for event in events_after(reader, self._as_of, EVENTS_READ)}
        spares_notes = as_of - self._as_of <= EVENTS_READ and kinds <= {"created", "edited"}
        notes = None if spares_notes else live_notes(reader)
        self._replace(self._things, self._ids, files_changed_after(reader, self._as_of), notes)
        return len(self._ids)

    def _replace(self, old: Things, ids: dict[str, int], files: list[File], notes: list[Note] | None) -> None:
        """With a copy, since other threads may be reading the old."""
        things = Things(old)
        things.notes = old.notes
        for file in sorted(files, key=lambda file: file.last_event):
            things.pop(ids.pop(file.key, -1), None)
            if not file.deleted_at:
                ids[file.key] = digest(file.key, file.sha256, file.name, file.description, *file.tags)
                things[ids[file.key]] = file
        if notes is not None:
            for each in old.notes:
                del things[each]
            things.notes = {digest(note.id, note.sha256, note.title or ""): note for note in notes}
            things.update(things.notes)
        self._things, self._ids = things, ids

    def _load(self, reader: Reader, thing: Thing) -> Document | None:
        assert not isinstance(thing, Entry)
        try:
            if isinstance(thing, File):
                data = searched_text(reader, self._decoder, thing)
            else:
                data = load_bytes(reader, thing.id, thing.version)
        except Refusal as refusal:
            # One damaged text must not stop every search. One that timed out is tried again.
            data = None if refusal.code == "timeout" else b""
        if data is None:
            return None
        if isinstance(thing, Note):
            return Document("", thing.title or "", self._passages("note.md", data.decode()))
        about = "\n".join(filter(None, (thing.description, *thing.tags)))
        return Document(thing.name, about, self._passages(PDF_TEXT if thing.media_type else thing.name, data.decode()))


class RepoCatalog(Catalog):
    """The files of one commit, without those that are secret or vendored."""

    _key: Hashable = None

    def steps(self, snapshot: Snapshot, end: float) -> Iterator[State]:
        return self._steps(lambda: self._listed(snapshot), lambda thing: self._load(snapshot, thing), end)

    def _listed(self, snapshot: Snapshot) -> Things:
        with self._lock:
            if self._key != snapshot.key:
                files = [entry for entry in snapshot.files() if entry.kind == "file" and not is_vendored(entry.path)]
                self._key, self._things = snapshot.key, Things((digest(entry.path, entry.id), entry) for entry in files)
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
