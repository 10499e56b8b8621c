"""Where a list of keys lies in one corpus file, as stretches that can each be searched in one go."""

from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from typing import cast

from codekeeper.search.pack import Blob, Pack
from codekeeper.text.query import Pattern


@dataclass(slots=True)
class Run:
    """Neighbouring blobs, each of which is in the list `weight` times. `indexes` are their places in the list."""

    start: int
    stop: int
    nfc: bool
    words: tuple[int, int]
    weight: int
    indexes: list[int]


@dataclass(frozen=True, slots=True)
class Layout:
    """`blobs` has an item for each key, None where the file lacks it. It keeps no file mapped."""

    identity: object
    blobs: list[Blob | None]
    runs: list[Run]

    @classmethod
    def of(cls, blobs: list[Blob | None], pack: Pack) -> "Layout":
        return cls(pack.identity, blobs, _runs(blobs))

    def candidates(self, pattern: Pattern, view: memoryview) -> Iterator[Run]:
        """The runs that their vocabulary does not rule out."""
        words, is_ruled_out = None, False
        for run in self.runs:
            if run.words != words:
                words, is_ruled_out = run.words, pattern.clue.rules_out(view[slice(*run.words)])
            if not is_ruled_out:
                yield run


def _runs(blobs: list[Blob | None]) -> list[Run]:
    starts = [blob.start if blob and blob.stop > blob.start else 0 for blob in blobs]
    weights = Counter(starts)
    present = cast(list[Blob], blobs)
    runs: list[Run] = []
    run = Run(0, 0, False, (0, 0), 0, [])
    for index in sorted(range(len(blobs)), key=starts.__getitem__)[weights[0] :]:
        start, _, stop, nfc, words = present[index]
        if start > run.stop or nfc != run.nfc or weights[start] != run.weight:
            run = Run(start, stop, nfc, words, weights[start], [])
            runs.append(run)
        run.stop = stop
        run.indexes.append(index)
    return runs
