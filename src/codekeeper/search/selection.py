"""The blobs that a search may see."""

import time
from collections.abc import Sequence
from typing import cast

from codekeeper.search.corpus import Corpus, Loader
from codekeeper.search.layout import Layout
from codekeeper.search.pack import Blob
from codekeeper.search.scan import Scan
from codekeeper.text.query import Matcher, check_deadline


class Selection:
    """An ordered list of keys, in which one may occur many times. Results name a key by its index.

    It can be cached and shared by threads: it notices by itself when the corpus has been replaced.
    """

    def __init__(self, corpus: Corpus, keys: Sequence[bytes]) -> None:
        self._corpus = corpus
        self._keys = keys
        self._layout: Layout | None = None

    def scan(self, matcher: Matcher, load: Loader, deadline: float) -> Scan:
        """Count the matching lines. Counting stops somewhat before the deadline, to leave time for the hits."""
        layout, view, unloaded = self._prepare(load, _share(deadline, 0.6))
        return Scan(matcher, layout, view, unloaded, _share(deadline, 0.8), deadline)

    def containing(self, words: Sequence[Matcher], load: Loader, deadline: float) -> list[set[int]]:
        """For each word, the indexes of the blobs that hold it. Refuses with `timeout` rather than miss any."""
        layout, view, _ = self._prepare(load, deadline)
        blobs = cast(list[Blob], layout.blobs)
        found: list[set[int]] = [set() for _ in words]
        for word, indexes in zip(words, found, strict=True):
            occurs = word.pattern.occurs
            for run in layout.candidates(word.pattern, view):
                check_deadline(deadline)
                if occurs(view[run.start : run.stop], run.nfc, deadline):
                    indexes.update(
                        [i for i in run.indexes if occurs(view[blobs[i].start : blobs[i].stop], run.nfc, deadline)]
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
