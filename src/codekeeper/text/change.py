"""One difference between two texts, and the means to cut its lines out of them."""

from bisect import bisect_left
from dataclasses import dataclass
from itertools import accumulate

_BLOCK = 512


@dataclass(frozen=True, slots=True)
class Change:
    """Lines count from 1. Where a count is 0, the start is the line that follows the gap."""

    old_start: int
    old_count: int
    new_start: int
    new_count: int

    @property
    def old_end(self) -> int:
        return self.old_start + self.old_count

    @property
    def new_end(self) -> int:
        return self.new_start + self.new_count


class LineSlicer:
    """Cuts a text at line numbers without making a string of each line."""

    def __init__(self, text: str) -> None:
        self._text = text
        self._ends_before = [0, *accumulate(text.count("\n", at, at + _BLOCK) for at in range(0, len(text), _BLOCK))]
        self.end = self._ends_before[-1] + 1 + (text[-1:] not in ("", "\n"))
        """The number that follows the last line."""

    def cut(self, start: int, end: int) -> str:
        return self._text[self._offset(start) : self._offset(end)] if start < end else ""

    def _offset(self, line: int) -> int:
        if line == 1:
            return 0
        if line >= self.end:
            return len(self._text)
        block = bisect_left(self._ends_before, line - 1) - 1
        piece = self._text[block * _BLOCK : (block + 1) * _BLOCK]
        return block * _BLOCK + len(piece) - len(piece.split("\n", line - 1 - self._ends_before[block])[-1])
