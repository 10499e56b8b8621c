"""The vectors of one word index's passages. They are kept by the hash of a passage, so an edit costs only its own."""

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
_NONE_KNOWN: Numbers = np.full((2, 1), -1, np.int64)


class Vectors:
    """They lie inside the index's folder, so whatever removes its texts removes them. One thread may `embed_some`."""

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
        """How many passages have a vector, and how many there are."""
        rows = self._rows
        return int((rows >= 0).sum()), len(rows)

    def follow(self, view: IndexView) -> None:
        with self._lock:
            if view is self._view:
                return
            known = self._view.ids if self._view else frozenset()
            is_kept = ~np.isin(self._passages[0], np.array(list(known - view.ids), np.int64))
            added = np.array(list(view.digests(view.ids - known)), np.int64)
            added = added[:, np.argsort(added[0])]
            self._view, self._passages = view, np.hstack([self._passages.compress(is_kept, axis=1), added])
            self._rows = np.concatenate([self._rows[is_kept], self._locate(added[2])])

    def nearest(
        self, query: Matrix, count: int, ids: Collection[int], only: Collection[int] | None
    ) -> list[tuple[int, float, int]]:
        """The best documents and those in `ids`, each with the cosine and the number of its best passage."""
        with self._lock:
            (owners, numbers, _), rows, blocks = self._passages, self._rows, list(self._blocks)
        if not blocks or not len(rows):
            return []
        # A passage without a vector gets the last.
        cosines = np.concatenate([*(block @ query for block in blocks), [-np.inf]])[rows]
        starts = np.flatnonzero(np.diff(owners, prepend=-1))
        documents, best, ends = owners[starts], np.maximum.reduceat(cosines, starts), np.append(starts[1:], len(rows))
        if only is not None:
            best[~np.isin(documents, np.array(list(only), np.int64))] = -np.inf
        chosen = {*np.argsort(-best)[:count], *np.flatnonzero(np.isin(documents, np.array(list(ids), np.int64)))}
        return [
            (int(documents[n]), float(best[n]), int(numbers[starts[n] + cosines[starts[n] : ends[n]].argmax()]))
            for n in chosen
            if best[n] > -np.inf
        ]

    def embed_some(self, encoder: Encoder) -> bool:
        """Returns whether any were missing."""
        with self._lock:
            view, missing = self._view, self._passages[:, np.flatnonzero(self._rows < 0)[:PASSAGES_PER_STEP]].T.tolist()
        if view is None or not missing:
            return False
        texts = {
            digest: f"{found[0]}\n{found[1].text}".strip()
            for document_id, number, digest in missing
            if (found := view.passage(document_id, number))
        }
        halves = encoder.passages(list(texts.values())).astype(np.float16)
        with closing(self._connect()) as database, database:
            pairs = zip(texts, map(np.ndarray.tobytes, halves), strict=True)
            database.executemany("INSERT OR REPLACE INTO vectors VALUES (?, ?)", pairs)
        with self._lock:
            self._keep(np.array(list(texts), np.int64), halves)
            rows, lacking = self._rows.copy(), self._rows < 0
            rows[lacking] = self._locate(self._passages[2][lacking])
            self._rows = rows
            self._drop_waste()
        return True

    def _read(self) -> None:
        with closing(self._connect()) as database:
            rows = database.execute("SELECT digest, vector FROM vectors").fetchall()
        self._blocks, self._known = [], _NONE_KNOWN
        if rows:
            halves = np.frombuffer(b"".join(vector for _, vector in rows), np.float16).reshape(len(rows), -1)
            # Damage inside a row would otherwise make one passage the best for every query.
            is_sound = np.isclose(np.einsum("ij,ij->i", halves, halves, dtype=np.float32), 1, atol=0.01)
            self._keep(np.array([digest for digest, _ in rows], np.int64)[is_sound], halves[is_sound])

    def _keep(self, digests: Numbers, halves: NDArray[np.float16]) -> None:
        order, count = np.argsort(digests), self._known.shape[1] - 1
        places = np.searchsorted(self._known[0], digests[order])
        self._known = np.insert(self._known, places, [digests[order], count + order], axis=1)
        self._blocks.append(halves.astype(np.float32))

    def _locate(self, digests: Numbers) -> Numbers:
        found, rows = self._known[:, np.searchsorted(self._known[0], digests, side="right") - 1]
        return np.where(found == digests, rows, -1)

    def _drop_waste(self) -> None:
        if self._known.shape[1] > 2 * len(self._rows) + MIN_WASTE:
            unused = np.setdiff1d(self._known[0], self._passages[2])
            with closing(self._connect()) as database, database:
                database.executemany("DELETE FROM vectors WHERE digest = ?", unused[:, None].tolist())
            self._read()
            self._rows = self._locate(self._passages[2])

    def _connect(self) -> sqlite3.Connection:
        database = sqlite3.connect(self._path)
        try:
            database.execute("PRAGMA synchronous = OFF")
            database.execute("CREATE TABLE IF NOT EXISTS vectors (digest INTEGER PRIMARY KEY, vector BLOB)")
        except sqlite3.Error:
            database.close()
            raise
        return database
