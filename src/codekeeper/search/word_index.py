"""A word index is a folder that ranks documents by their words. Threads and processes share it.

It holds two tantivy indexes, of whole documents and of their passages, since BM25 needs the statistics of each kind.
A document's id names its text and labels for ever, so catching up is adding and removing ids.
"""

from __future__ import annotations

import json
import os
import shutil
import threading
import time
import zlib
from collections.abc import Callable, Iterable, Iterator, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack, suppress
from itertools import filterfalse
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar

import tantivy
from filelock import FileLock

from codekeeper.refusal import Refusal
from codekeeper.search.passages import digest
from codekeeper.search.roles import Role, role_of_symbol
from codekeeper.search.scoring import DOCUMENTS, PASSAGES, IndexView
from codekeeper.search.terms import Analyzer

if TYPE_CHECKING:
    # The model's worker reads this index, and has no use for the parsers.
    from codekeeper.search.cutting import CutDocument

# Raise it whenever the same text would get other passages or terms.
FORMAT = 2
# A writer commits and lets others have the lock this often.
BATCH_SECONDS = 2.0
# A merge of segments that takes longer goes on in a thread, which keeps the lock.
MERGE_SECONDS = 0.01
# An update waits this long for the lock, and a purge that long.
UPDATE_WAIT_SECONDS = 0.05
CLEAR_WAIT_SECONDS = 3_600
WRITER_BYTES = 50_000_000
REMEMBERED_WORDS = 200_000

_KINDS = {"documents": DOCUMENTS, "passages": PASSAGES}
_SEGMENT_FILES = ("idx", "pos", "term", "store", "fast", "fieldnorm")
# It exists between the commit of one index and that of the other.
_COMMITTING = "committing"
_DAMAGE = (OSError, ValueError, LookupError, TypeError, AttributeError)

T = TypeVar("T")
# A file's path, size and time of change.
Stamp = tuple[str, int, int]


class WordIndex:
    """A word index gives views to readers, who take no file lock, and lets one writer at a time add to it.

    Starting anew makes a subfolder of another name, so that no one mistakes it for the old.
    """

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._view_lock = threading.Lock()
        self._view: IndexView | None = None
        self._stamps: set[Stamp] = set()
        # Kept from one batch to the next, which has mostly the same words.
        self._analyzer = Analyzer()

    def view(self, ids: frozenset[int] | None = None) -> IndexView | None:
        """Return the index as it is now, or None if it is missing, damaged or in the middle of a commit.

        A writer passes the `ids` that it knows the index to hold, which saves reading them.
        """
        with self._view_lock, suppress(*_DAMAGE):
            (folder,) = self.folder.glob(f"{FORMAT}-*")
            stamps = _stamps(folder)
            is_new = self._view is None or stamps != self._stamps
            if is_new:
                for path, _, _ in stamps - self._stamps:
                    _verify(Path(path))
                documents, passages = (_open(folder / kind).searcher() for kind in _KINDS)
                self._view = IndexView(folder, documents, passages, ids)
                self._stamps = stamps
            # A commit that ended while they were opened may show in only one of the two.
            is_torn = (folder / _COMMITTING).exists() or (is_new and _stamps(folder) != stamps)
            if not is_torn:
                return self._view
        return None

    def update(
        self, wanted: Callable[[], Mapping[int, T]], load: Callable[[T], CutDocument | None], deadline: float
    ) -> Mapping[int, T] | None:
        """Index one batch of the wanted documents, from the last one back.

        Return those documents if the index is now complete, and None if more are left or another process is writing.
        Loading under the lock keeps a text that was read before a purge from arriving after it.
        """
        try:
            with ExitStack() as held:
                held.enter_context(self._lock(timeout=UPDATE_WAIT_SECONDS))
                view, indexes = self._open_or_rebuild()
                writers = [_writer(index, held) for index in indexes]
                documents = wanted()
                missing = list(filterfalse(view.ids.__contains__, documents))
                stop = min(deadline, time.monotonic() + BATCH_SECONDS)
                removed = view.ids.difference(documents)
                added = _loaded(missing, lambda document_id: load(documents[document_id]), stop)
                held_ids = _write(view, writers, self._analyzer, removed, added)
                self.view(held_ids)
                if not missing or len(self._analyzer) > REMEMBERED_WORDS:
                    self._analyzer.clear()
                merging = threading.Thread(target=_finish, args=(held.pop_all(),), daemon=False)
                merging.start()
                merging.join(MERGE_SECONDS)
                if missing:
                    return None
                return documents
        except TimeoutError:
            return None
        except (OSError, ValueError) as error:
            hint = "The search index could not be written. Use another search, or try again later."
            raise Refusal("storage_unavailable", hint) from error

    def clear(self) -> None:
        """Remove every text and vector. The next search starts anew."""
        with self._lock(timeout=CLEAR_WAIT_SECONDS):
            self._remove()

    def _lock(self, timeout: float) -> FileLock:
        for folder in (self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self.folder / "lock", timeout=timeout, mode=0o600, poll_interval=0.005, thread_local=False)

    def _open_or_rebuild(self) -> tuple[IndexView, list[tantivy.Index]]:
        """Open the two indexes, or else make empty ones. Under the lock, whatever cannot be read is damaged."""
        view = self.view()
        if view:
            with suppress(*_DAMAGE):
                return view, [_open(view.folder / kind) for kind in _KINDS]
        folder = self.folder / f"{FORMAT}-{os.urandom(8).hex()}"
        # They may have taken hours, and are checked when they are read. Those of an `old-` folder were purged.
        vectors = [path for path in self.folder.glob("[0-9]*-*/vectors-*") if not path.suffix]
        folder.mkdir()
        for path in vectors:
            with suppress(OSError):
                path.replace(folder / path.name)
        self._remove(but=folder)
        indexes = []
        for kind, schema in _KINDS.items():
            (folder / kind).mkdir()
            indexes.append(tantivy.Index(schema, str(folder / kind)))
        documents, passages = indexes
        return IndexView(folder, documents.searcher(), passages.searcher()), indexes

    def _remove(self, but: Path | None = None) -> None:
        with self._view_lock:
            self._view = None
            self._stamps = set()
        for folder in set(self.folder.glob("*-*")) - {but}:
            # Windows keeps a file that is mapped. What is left goes the next time.
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                folder.rename(folder.with_name(f"old-{folder.name.partition('-')[2]}"))


def _loaded(
    missing: list[int], load: Callable[[int], CutDocument | None], stop: float
) -> Iterator[tuple[int, CutDocument]]:
    """Take ids off the list and yield their documents until `stop`: at least one, so that every batch gets further."""
    while missing:
        document_id = missing.pop()
        document = load(document_id)
        if document:
            yield document_id, document
        if time.monotonic() >= stop:
            return


def _writer(index: tantivy.Index, held: ExitStack) -> tantivy.IndexWriter:
    writer = index.writer(WRITER_BYTES, 1)
    held.callback(writer.wait_merging_threads)
    return writer


def _finish(held: ExitStack) -> None:
    """Wait for the writers' merges, and then release the lock."""
    # A merge that fails leaves the segments as they were committed.
    with suppress(OSError, ValueError):
        held.close()


def _write(
    view: IndexView,
    writers: list[tantivy.IndexWriter],
    analyzer: Analyzer,
    removed: frozenset[int],
    added: Iterable[tuple[int, CutDocument]],
) -> frozenset[int]:
    """Remove and add documents, commit both indexes, and return the ids that they hold afterwards."""
    changed = set(removed)
    for writer, schema in zip(writers, _KINDS.values(), strict=True):
        if removed:
            writer.delete_documents_by_query(tantivy.Query.term_set_query(schema, "id", list(removed)))
    for document_id, document in added:
        _add(writers, analyzer, document_id, document)
        changed.add(document_id)
    (view.folder / _COMMITTING).touch()
    # Each mostly waits for the disk.
    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(tantivy.IndexWriter.commit, writers))
    (view.folder / _COMMITTING).unlink()
    # Python copies the right side, and walks the left.
    return frozenset(changed) ^ view.ids


def _add(writers: list[tantivy.IndexWriter], analyzer: Analyzer, document_id: int, document: CutDocument) -> None:
    """Add a row for the document to one index, and a row for each of its passages to the other."""
    documents, passages = writers
    name = analyzer.terms(document.name)
    about = analyzer.terms(document.about)
    front_matter = analyzer.terms(document.front_matter)
    # Labels count twice.
    whole = [name, about, name, about, front_matter]
    last_address = ""
    for number, passage in enumerate(document.passages):
        terms = [analyzer.terms(passage.text)]
        whole += terms
        # A model reads no name, so that a rename costs no vectors.
        context = passage.heading
        if number == 0:
            context = "\n".join(filter(None, (document.about, passage.heading)))
            terms += [name, front_matter]
        terms.append(analyzer.terms(context))
        role = role_of_symbol(document.role, passage.heading)
        is_definition = role is Role.IMPLEMENTATION and passage.address != last_address
        defines = ""
        if is_definition:
            defines = analyzer.definition_terms(passage.heading)
        last_address = passage.address
        row = {
            "id": document_id,
            "role": int(role),
            "number": number,
            "digest": digest(context, passage.text),
            "terms": " ".join(terms),
            "defines": defines,
            "stored": json.dumps([context, *passage], ensure_ascii=False).encode(),
        }
        passages.add_document(tantivy.Document.from_dict(row, PASSAGES))
    stored = json.dumps(document.status).encode()
    row = {"id": document_id, "role": int(document.role), "terms": " ".join(whole), "stored": stored}
    documents.add_document(tantivy.Document.from_dict(row, DOCUMENTS))


def _open(folder: Path) -> tantivy.Index:
    index = tantivy.Index.open(str(folder))
    index.config_reader("manual")
    return index


def _stamps(folder: Path) -> set[Stamp]:
    return {stamp for kind in _KINDS for stamp in _committed_files(folder / kind)}


def _committed_files(folder: Path) -> Iterator[Stamp]:
    """Yield a stamp for each file that belongs to a tantivy index's last commit."""
    names = ["meta.json"]
    for segment in json.loads((folder / "meta.json").read_bytes())["segments"]:
        stem = segment["segment_id"].replace("-", "")
        names += [f"{stem}.{ending}" for ending in _SEGMENT_FILES]
        if segment["deletes"]:
            names.append(f"{stem}.{segment['deletes']['opstamp']}.del")
    for name in names:
        path = f"{folder}/{name}"
        status = os.stat(path)  # noqa: PTH116  A Path for each would double the cost, which every search pays.
        yield path, status.st_size, status.st_mtime_ns


def _verify(path: Path) -> None:
    """Raise ValueError if a file fails its checksum. tantivy never checks: on damage it answers wrongly, or panics."""
    if path.suffix == ".json":
        return
    data = memoryview(path.read_bytes())
    # The file ends with a footer in JSON, then four bytes for the footer's size, then a magic number of four.
    footer_end = len(data) - 8
    footer_size = int.from_bytes(data[-8:-4], "little")
    footer_start = footer_end - footer_size
    footer = json.loads(bytes(data[footer_start:footer_end]))
    if footer["crc"] != zlib.crc32(data[:footer_start]):
        raise ValueError("A file of the index is damaged.")
