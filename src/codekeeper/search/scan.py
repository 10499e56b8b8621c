"""One search of a selection: the count at once, and the hits as they are asked for."""

import os
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import chain

from codekeeper.refusal import Refusal
from codekeeper.search.layout import Layout, Run
from codekeeper.text.query import Hit, Matcher, check_deadline

THREADS = min(os.cpu_count() or 1, 4)


class Scan:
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
        possible = (run.indexes for count, run in zip(self._counts, self._runs, strict=True) if count != 0)
        for current in sorted(i for i in chain(self._unloaded, *possible) if i >= index):
            place = (current, line if current == index else 1)
            blob = self._layout.blobs[current]
            if blob is None:
                self.stopped_at = place
                return
            text = self._view[blob.start : blob.end]
            try:
                if not self._matcher.pattern.occurs(self._view[blob.start : blob.stop], blob.nfc, self._deadline):
                    check_deadline(self._deadline)
                    continue
                for hit in self._matcher.hits(text, first_line=place[1], context=context, deadline=self._deadline):
                    yield current, hit
                    place = (current, hit.line + 1)
            except Refusal:
                self.stopped_at = place
                return

    def _count(self, deadline: float) -> None:
        queue = enumerate(self._runs)
        if not self._matcher.pattern.parallel:
            self._drain(queue, deadline)
            return
        with ThreadPoolExecutor(THREADS) as pool:
            for worker in [pool.submit(self._drain, queue, deadline) for _ in range(THREADS)]:
                worker.result()

    def _drain(self, queue: Iterator[tuple[int, Run]], deadline: float) -> None:
        with suppress(Refusal):
            for number, run in queue:
                lines = self._view[run.start : run.stop]
                self._counts[number] = self._matcher.count_lines(lines, deadline, nfc=run.nfc)
