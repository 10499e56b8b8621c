"""A folder that ranks documents by their words, shared by threads and processes.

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
CLEAR_SECONDS = 3_600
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
    """Readers take no lock. Starting anew makes a subfolder of another name, so that no one mistakes it for the old."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._looking = threading.Lock()
        self._view: IndexView | None = None
        self._stamps: set[Stamp] = set()
        # Kept from one batch to the next, which has mostly the same words.
        self._analyzer = Analyzer()

    def view(self, ids: frozenset[int] | None = None) -> IndexView | None:
        """As it is now. None if it is missing, damaged or in the middle of a commit. A writer knows its `ids`."""
        with self._looking, suppress(*_DAMAGE):
            (folder,) = self.folder.glob(f"{FORMAT}-*")
            stamps = _stamps(folder)
            if is_new := self._view is None or stamps != self._stamps:
                for path, _, _ in stamps - self._stamps:
                    _verify(Path(path))
                documents, passages = (_open(folder / kind).searcher() for kind in _KINDS)
                self._view, self._stamps = IndexView(folder, documents, passages, ids), stamps
            # A commit that ended while they were opened may show in only one of the two.
            is_torn = (folder / _COMMITTING).exists() or (is_new and _stamps(folder) != stamps)
            return None if is_torn else self._view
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
                held.enter_context(self._lock(timeout=0.05))
                view, indexes = self._sound()
                writers = [_writer(index, held) for index in indexes]
                ids = wanted()
                missing = list(filterfalse(view.ids.__contains__, ids))
                stop = min(deadline, time.monotonic() + BATCH_SECONDS)
                removed, added = view.ids.difference(ids), _loaded(missing, lambda each: load(ids[each]), stop)
                self.view(_write(view, writers, self._analyzer, removed, added))
                if not missing or len(self._analyzer) > REMEMBERED_WORDS:
                    self._analyzer.clear()
                merging = threading.Thread(target=_finish, args=(held.pop_all(),), daemon=False)
                merging.start()
                merging.join(MERGE_SECONDS)
                return None if missing else ids
        except TimeoutError:
            return None
        except (OSError, ValueError) as error:
            hint = "The search index could not be written. Use another search, or try again later."
            raise Refusal("storage_unavailable", hint) from error

    def clear(self) -> None:
        """Removes every text and vector. The next search starts anew."""
        with self._lock(timeout=CLEAR_SECONDS):
            self._remove()

    def _lock(self, timeout: float) -> FileLock:
        for folder in (self.folder.parent, self.folder):
            folder.mkdir(mode=0o700, parents=True, exist_ok=True)
        return FileLock(self.folder / "lock", timeout=timeout, mode=0o600, poll_interval=0.005, thread_local=False)

    def _sound(self) -> tuple[IndexView, list[tantivy.Index]]:
        """Under the lock no commit is under way, so whatever cannot be read is damaged."""
        if view := self.view():
            with suppress(*_DAMAGE):
                return view, [_open(view.folder / kind) for kind in _KINDS]
        folder, indexes = self.folder / f"{FORMAT}-{os.urandom(8).hex()}", []
        # They may have taken hours, and are checked when they are read. Those of an `old-` folder were purged.
        vectors = [path for path in self.folder.glob("[0-9]*-*/vectors-*") if not path.suffix]
        folder.mkdir()
        for path in vectors:
            with suppress(OSError):
                path.replace(folder / path.name)
        self._remove(but=folder)
        for kind, schema in _KINDS.items():
            (folder / kind).mkdir()
            indexes.append(tantivy.Index(schema, str(folder / kind)))
        return IndexView(folder, indexes[0].searcher(), indexes[1].searcher()), indexes

    def _remove(self, but: Path | None = None) -> None:
        with self._looking:
            self._view, self._stamps = None, set()
        for folder in set(self.folder.glob("*-*")) - {but}:
            # Windows keeps a file that is mapped. What is left goes the next time.
            shutil.rmtree(folder, ignore_errors=True)
            with suppress(OSError):
                folder.rename(folder.with_name(f"old-{folder.name.partition('-')[2]}"))


def _loaded(
    missing: list[int], load: Callable[[int], CutDocument | None], stop: float
) -> Iterator[tuple[int, CutDocument]]:
    """Takes them off the list. At least one, so that every batch gets further."""
    while missing:
        if document := load(each := missing.pop()):
            yield each, document
        if time.monotonic() >= stop:
            return


def _writer(index: tantivy.Index, held: ExitStack) -> tantivy.IndexWriter:
    writer = index.writer(WRITER_BYTES, 1)
    held.callback(writer.wait_merging_threads)
    return writer


def _finish(held: ExitStack) -> None:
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
    """Returns the ids that it holds afterwards."""
    changed = set(removed)
    for writer, schema in zip(writers, _KINDS.values(), strict=True):
        if removed:
            writer.delete_documents_by_query(tantivy.Query.term_set_query(schema, "id", list(removed)))
    for each, document in added:
        _add(writers, analyzer, each, document)
        changed.add(each)
    (view.folder / _COMMITTING).touch()
    # Each mostly waits for the disk.
    with ThreadPoolExecutor(len(writers)) as pool:
        list(pool.map(tantivy.IndexWriter.commit, writers))
    (view.folder / _COMMITTING).unlink()
    # Python copies the right side, and walks the left.
    return frozenset(changed) ^ view.ids


def _add(writers: list[tantivy.IndexWriter], analyzer: Analyzer, document_id: int, document: CutDocument) -> None:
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
        last_address = passage.address
        row = {
            "id": document_id,
            "role": int(role),
            "number": number,
            "digest": digest(context, passage.text),
            "terms": " ".join(terms),
            "defines": analyzer.definition_terms(passage.heading) if is_definition else "",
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
    names = ["meta.json"]
    for segment in json.loads((folder / names[0]).read_bytes())["segments"]:
        deletes = [f"{segment['deletes']['opstamp']}.del"] if segment["deletes"] else []
        names += [f"{segment['segment_id'].replace('-', '')}.{ending}" for ending in (*_SEGMENT_FILES, *deletes)]
    for path in (f"{folder}/{name}" for name in names):
        status = os.stat(path)  # noqa: PTH116  A Path for each would double the cost, which every search pays.
        yield path, status.st_size, status.st_mtime_ns


def _verify(path: Path) -> None:
    """tantivy ends each file with a checksum, which it never checks: on damage it answers wrongly, or panics."""
    if path.suffix == ".json":
        return
    data = memoryview(path.read_bytes())
    end = len(data) - 8 - int.from_bytes(data[-8:-4], "little")
    if json.loads(bytes(data[end:-8]))["crc"] != zlib.crc32(data[:end]):
        raise ValueError("A file of the index is damaged.")
