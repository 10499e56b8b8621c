"""A selection is the texts of a corpus that one search may see, and a scan goes through their lines."""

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
from codekeeper.text.match.deadlines import check_deadline
from codekeeper.text.match.query import Hit, Matcher, Pattern

THREADS = min(os.cpu_count() or 1, 4)
# Loading may take this share of a scan's time, and counting that share of what is then left. The rest is for the hits.
LOADING_SHARE = 0.6
COUNTING_SHARE = 0.8


@dataclass(slots=True)
class BlobRange:
    """A range is some blobs that lie next to each other in the file, and so can be searched as one text."""

    start: int
    stop: int
    spellings: int
    vocabulary: tuple[int, int]
    # Each of its blobs is in the selection this many times.
    weight: int
    # Their places in the selection.
    indexes: list[int]


@dataclass(frozen=True, slots=True)
class Layout:
    """A layout says where the texts of a selection lie in one pack. It keeps no file mapped."""

    # The pack's `identity`.
    identity: object
    # An item for each key, which is None where the pack lacks it.
    blobs: list[Blob | None]
    ranges: list[BlobRange]

    @classmethod
    def of(cls, blobs: list[Blob | None], pack: Pack) -> "Layout":
        """Make the layout of these blobs of a pack."""
        return cls(pack.identity, blobs, _ranges_of(blobs))

    def candidates(self, pattern: Pattern, view: memoryview) -> Iterator[BlobRange]:
        """Yield the ranges whose vocabulary does not rule out a match."""
        vocabulary = None
        is_ruled_out = False
        for blob_range in self.ranges:
            if blob_range.vocabulary != vocabulary:
                vocabulary = blob_range.vocabulary
                is_ruled_out = pattern.required.rules_out(view[slice(*vocabulary)])
            if not is_ruled_out:
                yield blob_range


def _ranges_of(blobs: list[Blob | None]) -> list[BlobRange]:
    """Join the blobs into as few ranges as can be, in their order in the file."""
    # No text starts at 0, so that stands for a blob that is missing or empty. Those sort first, and are skipped.
    starts = [blob.start if blob and blob.stop > blob.start else 0 for blob in blobs]
    weights = Counter(starts)
    in_file_order = sorted(range(len(blobs)), key=starts.__getitem__)[weights[0] :]
    present = cast(list[Blob], blobs)
    ranges: list[BlobRange] = []
    current = BlobRange(0, 0, 0, (0, 0), 0, [])
    for index in in_file_order:
        start, _, stop, spellings, vocabulary = present[index]
        if start > current.stop or spellings != current.spellings or weights[start] != current.weight:
            current = BlobRange(start, stop, spellings, vocabulary, weights[start], [])
            ranges.append(current)
        current.stop = stop
        current.indexes.append(index)
    return ranges


class LineScan:
    """A scan counts the matching lines of a selection at once, and finds the lines themselves on demand.

    `total` lines match, or at least that many unless `exact`. A scan keeps the file mapped, so never cache it.
    """

    def __init__(
        self, matcher: Matcher, layout: Layout, view: memoryview, unloaded: list[int], count_by: float, deadline: float
    ) -> None:
        """Count until the time `count_by`. `unloaded` has the indexes of the texts that there was no time to load."""
        self._matcher = matcher
        self._layout = layout
        self._view = view
        self._unloaded = set(unloaded)
        self._deadline = deadline
        self._ranges = list(layout.candidates(matcher.pattern, view))
        # The matching lines of each range, or None where there was no time to count them.
        self._counts: list[int | None] = [None] * len(self._ranges)
        self._count(count_by)
        self.total = sum((count or 0) * each.weight for count, each in zip(self._counts, self._ranges, strict=True))
        self.exact = not unloaded and None not in self._counts
        self.stopped_at: tuple[int, int] | None = None

    def hits(self, *, index: int = 0, line: int = 1, context: int = 0) -> Iterator[tuple[int, Hit]]:
        """Yield each hit with the index of its key, in order, from that line of that index on.

        If time runs out first, they end early and `stopped_at` is the (index, line) to go on from. Where that is
        the place they started at, asking again may never get further: refuse with `timeout`.
        """
        self.stopped_at = None
        for current in self._possible(index):
            first_line = line if current == index else 1
            place = (current, first_line)
            blob = self._layout.blobs[current]
            if blob is None:
                self.stopped_at = place
                return
            try:
                if not self._matcher.pattern.occurs(self._view[blob.start : blob.stop], blob.spellings, self._deadline):
                    check_deadline(self._deadline)
                    continue
                text = bytes(self._view[blob.start : blob.end])
                for hit in self._matcher.hits_in_valid(text, blob.spellings, first_line, context, self._deadline):
                    yield current, hit
                    place = (current, hit.line + 1)
            except Refusal:
                self.stopped_at = place
                return

    def counts(self, *, index: int = 0) -> Iterator[tuple[int, int]]:
        """Yield the index of each key that matches, with its number of matching lines. Stop early as `hits` does."""
        self.stopped_at = None
        for current in self._possible(index):
            blob = self._layout.blobs[current]
            if blob is None:
                self.stopped_at = (current, 1)
                return
            lines = self._view[blob.start : blob.stop]
            try:
                count = self._matcher.count_lines(lines, self._deadline, spellings=blob.spellings)
            except Refusal:
                self.stopped_at = (current, 1)
                return
            if count:
                yield current, count

    def _possible(self, first: int) -> list[int]:
        """Return the indexes from `first` on that counting has not ruled out."""
        possible = (each.indexes for count, each in zip(self._counts, self._ranges, strict=True) if count != 0)
        return sorted(index for index in chain(self._unloaded, *possible) if index >= first)

    def _count(self, deadline: float) -> None:
        queue = enumerate(self._ranges)
        if not self._matcher.pattern.parallel:
            self._drain(queue, deadline)
            return
        with ThreadPoolExecutor(THREADS) as pool:
            for worker in [pool.submit(self._drain, queue, deadline) for _ in range(THREADS)]:
                worker.result()

    def _drain(self, queue: Iterator[tuple[int, BlobRange]], deadline: float) -> None:
        """Count the matching lines of ranges from the queue, until it is empty or the deadline has passed."""
        with suppress(Refusal):
            for number, blob_range in queue:
                lines = self._view[blob_range.start : blob_range.stop]
                self._counts[number] = self._matcher.count_lines(lines, deadline, spellings=blob_range.spellings)


class TextSelection:
    """A selection is an ordered list of keys, in which one may occur many times. Results name a key by its index.

    It can be cached and shared by threads: it notices by itself when the corpus has been replaced.
    """

    def __init__(self, corpus: Corpus, keys: Sequence[bytes]) -> None:
        self._corpus = corpus
        self._keys = keys
        self._layout: Layout | None = None

    def scan(self, matcher: Matcher, load: Loader, deadline: float) -> LineScan:
        """Count the matching lines. Counting stops somewhat before the deadline, to leave time for the hits."""
        layout, view, unloaded = self._prepare(load, _earlier_deadline(deadline, LOADING_SHARE))
        return LineScan(matcher, layout, view, unloaded, _earlier_deadline(deadline, COUNTING_SHARE), deadline)

    def load(self, load: Loader, deadline: float) -> None:
        """Load the texts that the corpus lacks, so that the first search need not."""
        self._prepare(load, deadline)

    def containing(self, words: Sequence[Matcher], load: Loader, deadline: float) -> list[set[int]]:
        """Return for each word the indexes of the texts that hold it. Refuse with `timeout` rather than miss any."""
        layout, view, _ = self._prepare(load, deadline)
        found = [_indexes_with(word.pattern, layout, view, deadline) for word in words]
        check_deadline(deadline)
        return found

    def text(self, index: int, load: Loader) -> bytes:
        """Return one text, for `Matcher.hits`. It is empty if it has gone or is not to be searched."""
        pack = self._corpus.current()
        key = self._keys[index]
        blob = pack.blobs.get(key)
        if blob:
            return pack.text(blob)
        try:
            return load(key) or b""
        except KeyError:
            return b""

    def _prepare(self, load: Loader, deadline: float) -> tuple[Layout, memoryview, list[int]]:
        """Load what is missing while there is time. Return the layout, the file, and the indexes still unloaded."""
        pack = self._corpus.current()
        layout = self._layout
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


def _indexes_with(pattern: Pattern, layout: Layout, view: memoryview, deadline: float) -> set[int]:
    """Return the indexes of the texts in which a pattern occurs. One look at a range rules out all of its texts."""
    blobs = cast(list[Blob], layout.blobs)
    occurs = pattern.occurs
    indexes = set()
    for blob_range in layout.candidates(pattern, view):
        check_deadline(deadline)
        spellings = blob_range.spellings
        if not occurs(view[blob_range.start : blob_range.stop], spellings, deadline):
            continue
        for index in blob_range.indexes:
            blob = blobs[index]
            if occurs(view[blob.start : blob.stop], spellings, deadline):
                indexes.add(index)
    return indexes


def _earlier_deadline(deadline: float, share: float) -> float:
    """Return the time at which this share of the time that is left will have passed."""
    now = time.monotonic()
    return now + (deadline - now) * share
