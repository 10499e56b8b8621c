"""One difference between two texts, and the means to cut its lines out of them."""

from dataclasses import dataclass

from codekeeper.text.lines import Lines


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
    """Cuts a text at line numbers. As in git, a line includes its LF, so none follows a final one."""

    def __init__(self, text: str) -> None:
        self._text = text
        # Small blocks, since a diff cuts in many places.
        self._lines = Lines(text, "\n", block=512)
        self.end = self._lines.count + (not text.endswith("\n"))
        """The number that follows the last line."""

    def cut(self, start: int, end: int) -> str:
        return self._text[self._offset(start) : self._offset(end)] if start < end else ""

    def _offset(self, line: int) -> int:
        return self._lines.start(line) if line < self.end else len(self._text)
