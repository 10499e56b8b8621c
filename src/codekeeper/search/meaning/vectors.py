"""This module keeps the vectors of a word index's passages, by each passage's hash, so an edit costs only its own."""

import sqlite3
import threading
from collections.abc import Collection
from contextlib import closing

import numpy as np
from numpy.typing import NDArray

from codekeeper.search.meaning.encoder import Encoder, Matrix
from codekeeper.search.scoring import IndexView

PASSAGES_PER_STEP = 16
# Vectors that no passage has are kept for an undo or a restore, until they are this many and half of all.
MIN_WASTE = 1_000

Numbers = NDArray[np.int64]
# These are the rows of the table of passages.
_DOCUMENT = 0
_NUMBER = 1
_DIGEST = 2
_NONE_KNOWN: Numbers = np.full((2, 1), -1, np.int64)


class Vectors:
    """This holds the vectors of one word index, in memory and in a SQLite file. One thread may `embed_some`.

    The file lies inside the index's folder, so whatever removes its texts removes them.
    """

    def __init__(self, view: IndexView, model_id: str) -> None:
        self.folder = view.folder
        self._path = view.folder / f"vectors-{model_id}"
        self._lock = threading.Lock()
        self._view: IndexView | None = None
        # A column for each passage, those of a document together: that one's id, the passage's number, and its hash.
        self._passages: Numbers = np.zeros((3, 0), np.int64)
        # Where each one's vector is in the blocks, or -1.
        self._rows: Numbers = np.zeros(0, np.int64)
        self._blocks: list[Matrix] = []
        # The hashes that have a vector, sorted, and where each vector is. The first is -1, which is below any.
        self._known: Numbers = _NONE_KNOWN
        for other in view.folder.glob("vectors-*"):
            if not other.name.startswith(self._path.name):
                other.unlink(missing_ok=True)
        try:
            self._read()
        except (sqlite3.DatabaseError, ValueError, TypeError):
            self._path.unlink(missing_ok=True)

    @property
    def counts(self) -> tuple[int, int]:
        """Return how many passages have a vector, and how many there are."""
        rows = self._rows
        return int((rows >= 0).sum()), len(rows)

    def follow(self, view: IndexView) -> None:
        """Take in a later view of the index: forget the passages that have gone, and list those that are new."""
        with self._lock:
            if view is self._view:
                return
            known = self._view.ids if self._view else frozenset()
            is_kept = ~np.isin(self._passages[_DOCUMENT], _numbers(known - view.ids))
            added = np.array(list(view.digests(view.ids - known)), np.int64)
            added = added[:, np.argsort(added[_DOCUMENT])]
            self._view = view
            self._passages = np.hstack([self._passages.compress(is_kept, axis=1), added])
            self._rows = np.concatenate([self._rows[is_kept], self._locate(added[_DIGEST])])

    def nearest(
        self, query: Matrix, count: int, ids: Collection[int], only: Collection[int] | None
    ) -> list[tuple[int, float, int]]:
        """Return the `count` nearest documents and those in `ids`, limited to those in `only` if that is given.

        Each comes as its id, the cosine of its best passage, and that passage's number.
        """
        with self._lock:
            passages = self._passages
            rows = self._rows
            blocks = list(self._blocks)
        if not blocks or not len(rows):
            return []
        # A passage without a vector has the row -1, and so gets the last of these.
        cosines = np.concatenate([*(block @ query for block in blocks), [-np.inf]])[rows]
        # Each document's passages lie between its start and its end.
        starts = np.flatnonzero(np.diff(passages[_DOCUMENT], prepend=-1))
        ends = np.append(starts[1:], len(rows))
        documents = passages[_DOCUMENT][starts]
        best = np.maximum.reduceat(cosines, starts)
        if only is not None:
            best[~np.isin(documents, _numbers(only))] = -np.inf
        nearest = np.argsort(-best)[:count]
        asked_for = np.flatnonzero(np.isin(documents, _numbers(ids)))
        found = []
        for place in {*nearest, *asked_for}:
            if best[place] > -np.inf:
                best_passage = starts[place] + cosines[starts[place] : ends[place]].argmax()
                found.append((int(documents[place]), float(best[place]), int(passages[_NUMBER][best_passage])))
        return found

    def embed_some(self, encoder: Encoder) -> bool:
        """Compute and store a few of the vectors that are missing. Return whether any were."""
        with self._lock:
            view = self._view
            columns = np.flatnonzero(self._rows < 0)[:PASSAGES_PER_STEP]
            missing = self._passages[:, columns].T.tolist()
        if view is None or not missing:
            return False
        texts = {}
        for document_id, number, digest in missing:
            found = view.passage(document_id, number)
            if found:
                context, passage = found
                texts[digest] = f"{context}\n{passage.text}".strip()
        half_floats = encoder.passages(list(texts.values())).astype(np.float16)
        with closing(self._connect()) as database, database:
            pairs = zip(texts, map(np.ndarray.tobytes, half_floats), strict=True)
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", pairs)
        with self._lock:
            self._keep(_numbers(texts), half_floats)
            rows = self._rows.copy()
            lacking = rows < 0
            rows[lacking] = self._locate(self._passages[_DIGEST][lacking])
            self._rows = rows
            self._drop_waste()
        return True

    def _read(self) -> None:
        """Replace the vectors in memory by those in the file."""
        with closing(self._connect()) as database:
            rows = database.execute("SELECT digest, vector FROM vectors").fetchall()
        self._blocks = []
        self._known = _NONE_KNOWN
        if rows:
            half_floats = np.frombuffer(b"".join(vector for _, vector in rows), np.float16).reshape(len(rows), -1)
            # Damage inside a row would otherwise make one passage the best for every query.
            squared_lengths = np.einsum("ij,ij->i", half_floats, half_floats, dtype=np.float32)
            is_sound = np.isclose(squared_lengths, 1, atol=0.01)
            digests = _numbers([digest for digest, _ in rows])
            self._keep(digests[is_sound], half_floats[is_sound])

    def _keep(self, digests: Numbers, half_floats: NDArray[np.float16]) -> None:
        """Add a block of vectors to those in memory, under the hashes of their passages."""
        order = np.argsort(digests)
        count = self._known.shape[1] - 1
        places = np.searchsorted(self._known[0], digests[order])
        self._known = np.insert(self._known, places, [digests[order], count + order], axis=1)
        self._blocks.append(half_floats.astype(np.float32))

    def _locate(self, digests: Numbers) -> Numbers:
        """Return where the vector of each hash is in the blocks, or -1 if it has none."""
        found, rows = self._known[:, np.searchsorted(self._known[0], digests, side="right") - 1]
        return np.where(found == digests, rows, -1)

    def _drop_waste(self) -> None:
        """Delete the vectors that no passage has, once there are enough of them."""
        if self._known.shape[1] > 2 * len(self._rows) + MIN_WASTE:
            unused = np.setdiff1d(self._known[0], self._passages[_DIGEST])
            with closing(self._connect()) as database, database:
                database.executemany("DELETE FROM vectors WHERE digest = ?", unused[:, None].tolist())
            self._read()
            self._rows = self._locate(self._passages[_DIGEST])

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._path)
        try:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS vectors (digest INTEGER PRIMARY KEY, vector BLOB)")
        except sqlite3.Error:
            database.close()
            raise
        return database


def _numbers(values: Collection[int]) -> Numbers:
    return np.array(list(values), np.int64)
