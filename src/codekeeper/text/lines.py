"""Lines end at LF and nowhere else, and are numbered from 1."""

from bisect import bisect_left
from itertools import accumulate
from typing import AnyStr, Generic

BLOCK = 4096


class Lines(Generic[AnyStr]):
    """Finds a line without splitting the text: it keeps only the count of line ends before each block."""

    def __init__(self, text: AnyStr, line_end: AnyStr) -> None:
        self._text: AnyStr = text
        self._line_end: AnyStr = line_end
        per_block = (text.count(line_end, at, at + BLOCK) for at in range(0, len(text), BLOCK))
        self._ends_before = list(accumulate(per_block, initial=0))
        self.count = self._ends_before[-1] + 1 if text else 0

    def start(self, line: int) -> int:
        if line == 1:
            return 0
        block = bisect_left(self._ends_before, line - 1) - 1
        chunk = self._text[block * BLOCK : (block + 1) * BLOCK]
        rest = chunk.split(self._line_end, line - 1 - self._ends_before[block])[-1]
        return block * BLOCK + len(chunk) - len(rest)

    def end(self, line: int) -> int:
        """The offset of the line's LF, or of the end of the text."""
        return self.start(line + 1) - 1 if line < self.count else len(self._text)

    def at(self, offset: int) -> int:
        block = offset // BLOCK
        return self._ends_before[block] + self._text.count(self._line_end, block * BLOCK, offset) + 1
