"""Lines end at LF and nowhere else, and are numbered from 1."""

from bisect import bisect_left
from itertools import accumulate
from typing import AnyStr, Generic


class Lines(Generic[AnyStr]):
    """Finds a line without splitting the text: it keeps only the count of line ends before each block."""

    def __init__(self, text: AnyStr, line_end: AnyStr, block: int = 4096) -> None:
        self._text: AnyStr = text
        self._line_end: AnyStr = line_end
        self._block = block
        per_block = (text.count(line_end, at, at + block) for at in range(0, len(text), block))
        self._ends_before = list(accumulate(per_block, initial=0))
        self.count = self._ends_before[-1] + 1 if text else 0

    def start(self, line: int) -> int:
        if line == 1:
            return 0
        block = bisect_left(self._ends_before, line - 1) - 1
        chunk = self._text[block * self._block : (block + 1) * self._block]
        rest = chunk.split(self._line_end, line - 1 - self._ends_before[block])[-1]
        return block * self._block + len(chunk) - len(rest)

    def end(self, line: int) -> int:
        """The offset of the line's LF, or of the end of the text."""
        return self.start(line + 1) - 1 if line < self.count else len(self._text)

    def at(self, offset: int) -> int:
        block = offset // self._block
        return self._ends_before[block] + self._text.count(self._line_end, block * self._block, offset) + 1
