"""The blobs that a search may see, and one scan of them."""

import os
import time
from collections import Counter
from collections.abc import Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from dataclasses import dataclass
from itertools import chain
from typing import cast

from codekeeper.refusal import Refusal
from codekeeper.search.corpus import Corpus, Loader
from codekeeper.search.pack import Blob, Pack
from codekeeper.text.match.deadlines import check_deadline, timeout
from codekeeper.text.match.query import Hit, Matcher, Pattern


@dataclass(slots=True)
class BlobRange:
    """Neighbouring blobs, each of which is in the list `weight` times. `indexes` are their places in the list."""

    start: int
    stop: int
    spellings: int
    words: tuple[int, int]
    weight: int
    indexes: list[int]


@dataclass(frozen=True, slots=True)
class Layout:
    """`blobs` has an item for each key, None where the file lacks it. It keeps no file mapped."""

    identity: object
    blobs: list[Blob | None]
    runs: list[BlobRange]

    @classmethod
    def of(cls, blobs: list[Blob | None], pack: Pack) -> "Layout":
        return cls(pack.identity, blobs, _runs(blobs))

    def candidates(self, pattern: Pattern, view: memoryview) -> Iterator[BlobRange]:
        """The runs that their vocabulary does not rule out."""
        words, is_ruled_out = None, False
        for run in self.runs:
            if run.words != words:
                words, is_ruled_out = run.words, pattern.required.rules_out(view[slice(*run.words)])
            if not is_ruled_out:
                yield run


def _runs(blobs: list[Blob | None]) -> list[BlobRange]:
    starts = [blob.start if blob and blob.stop > blob.start else 0 for blob in blobs]
    weights = Counter(starts)
    present = cast(list[Blob], blobs)
    runs: list[BlobRange] = []
    run = BlobRange(0, 0, 0, (0, 0), 0, [])
    for index in sorted(range(len(blobs)), key=starts.__getitem__)[weights[0] :]:
        start, _, stop, spellings, words = present[index]
        if start > run.stop or spellings != run.spellings or weights[start] != run.weight:
            run = BlobRange(start, stop, spellings, words, weights[start], [])
            runs.append(run)
        run.stop = stop
        run.indexes.append(index)
    return runs


THREADS = min(os.cpu_count() or 1, 4)


class LineScan:
    """`total` matching lines, or at least that many unless `exact`. It keeps the file mapped: never cache it."""

    def __init__(
        self, matcher: Matcher, layout: Layout, view: memoryview, unloaded: list[int], count_by: float, deadline: float
    ) -> None:
        self._matcher = matcher
        self._layout = layout
        self._view = view
        self._unloaded = set(unloaded)
        self._deadline = deadline
        self._runs = list(layout.candidates(matcher.pattern, view))
        self._counts: list[int | None] = [None] * len(self._runs)
        self._count(count_by)
        self.total = sum((count or 0) * run.weight for count, run in zip(self._counts, self._runs, strict=True))
        self.exact = not unloaded and None not in self._counts
        self.stopped_at: tuple[int, int] | None = None

    def hits(self, *, index: int = 0, line: int = 1, context: int = 0) -> Iterator[tuple[int, Hit]]:
        """Each hit with the index of its key, in order, from that line of that index on.

        If time runs out first, they end early and `stopped_at` is the (index, line) to go on from. Where that is
        the place they started at, asking again may never get further: refuse with `timeout`.
        """
        self.stopped_at = None
        for current in self._possible(index):
            place = (current, line if current == index else 1)
            blob = self._layout.blobs[current]
            if blob is None:
                self.stopped_at = place
                return
            try:
                if not self._matcher.pattern.occurs(self._view[blob.start : blob.stop], blob.spellings, self._deadline):
                    check_deadline(self._deadline)
                    continue
                text = bytes(self._view[blob.start : blob.end])
                for hit in self._matcher.hits_in_valid(text, blob.spellings, place[1], context, self._deadline):
                    yield current, hit
                    place = (current, hit.line + 1)
            except Refusal:
                self.stopped_at = place
                return

    def counts(self, *, index: int = 0) -> Iterator[tuple[int, int]]:
        """The index of each key that matches, and its number of matching lines. It stops as `hits` does."""
        self.stopped_at = None
        for current in self._possible(index):
            try:
                if (blob := self._layout.blobs[current]) is None:
                    raise timeout()
                lines = self._view[blob.start : blob.stop]
                if count := self._matcher.count_lines(lines, self._deadline, spellings=blob.spellings):
                    yield current, count
            except Refusal:
                self.stopped_at = (current, 1)
                return

    def _possible(self, first: int) -> list[int]:
        """The indexes from `first` on that counting has not ruled out."""
        possible = (run.indexes for count, run in zip(self._counts, self._runs, strict=True) if count != 0)
        return sorted(index for index in chain(self._unloaded, *possible) if index >= first)

    def _count(self, deadline: float) -> None:
        queue = enumerate(self._runs)
        if not self._matcher.pattern.parallel:
            self._drain(queue, deadline)
            return
        with ThreadPoolExecutor(THREADS) as pool:
            for worker in [pool.submit(self._drain, queue, deadline) for _ in range(THREADS)]:
                worker.result()

    def _drain(self, queue: Iterator[tuple[int, BlobRange]], deadline: float) -> None:
        with suppress(Refusal):
            for number, run in queue:
                lines = self._view[run.start : run.stop]
                self._counts[number] = self._matcher.count_lines(lines, deadline, spellings=run.spellings)


class TextSelection:
    """An ordered list of keys, in which one may occur many times. Results name a key by its index.

    It can be cached and shared by threads: it notices by itself when the corpus has been replaced.
    """

    def __init__(self, corpus: Corpus, keys: Sequence[bytes]) -> None:
        self._corpus = corpus
        self._keys = keys
        self._layout: Layout | None = None

    def scan(self, matcher: Matcher, load: Loader, deadline: float) -> LineScan:
        """Count the matching lines. Counting stops somewhat before the deadline, to leave time for the hits."""
        layout, view, unloaded = self._prepare(load, _share(deadline, 0.6))
        return LineScan(matcher, layout, view, unloaded, _share(deadline, 0.8), deadline)

    def load(self, load: Loader, deadline: float) -> None:
        """What a first search would begin with."""
        self._prepare(load, deadline)

    def containing(self, words: Sequence[Matcher], load: Loader, deadline: float) -> list[set[int]]:
        """For each word, the indexes of the blobs that hold it. Refuses with `timeout` rather than miss any."""
        layout, view, _ = self._prepare(load, deadline)
        blobs = cast(list[Blob], layout.blobs)
        found: list[set[int]] = [set() for _ in words]
        for word, indexes in zip(words, found, strict=True):
            occurs = word.pattern.occurs
            for run in layout.candidates(word.pattern, view):
                check_deadline(deadline)
                if occurs(view[run.start : run.stop], run.spellings, deadline):
                    indexes.update(
                        [
                            i
                            for i in run.indexes
                            if occurs(view[blobs[i].start : blobs[i].stop], run.spellings, deadline)
                        ]
                    )
        check_deadline(deadline)
        return found

    def text(self, index: int, load: Loader) -> bytes:
        """The text of one blob, for `Matcher.hits`; empty if it has gone or is not to be searched."""
        pack, key = self._corpus.current(), self._keys[index]
        if blob := pack.blobs.get(key):
            return bytes(pack.view[blob.start : blob.end])
        try:
            return load(key) or b""
        except KeyError:
            return b""

    def _prepare(self, load: Loader, deadline: float) -> tuple[Layout, memoryview, list[int]]:
        """Load what is missing, as far as time allows. Also returns the indexes that it did not get to."""
        pack, layout = self._corpus.current(), self._layout
        if layout and layout.identity is pack.identity:
            return layout, pack.view, []
        gone: set[bytes] = set()
        # More than one round only if the corpus is deleted or compacted meanwhile.
        while True:
            blobs = list(map(pack.blobs.get, self._keys))
            unloaded = [index for index, blob in enumerate(blobs) if not blob and self._keys[index] not in gone]
            if not unloaded or time.monotonic() >= deadline:
                break
            gone |= self._corpus.fill(dict.fromkeys(self._keys[index] for index in unloaded), load, deadline)
            pack = self._corpus.current()
        layout = Layout.of(blobs, pack)
        if not unloaded and not gone:
            self._layout = layout
        return layout, pack.view, unloaded


def _share(deadline: float, share: float) -> float:
    now = time.monotonic()
    return now + (deadline - now) * share
