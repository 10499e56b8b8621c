"""A named stretch of the source in bytes, and the rules for where one begins and ends."""

import codecs
from enum import Enum, auto
from typing import NamedTuple

_SPACE = b" \t\r\n\f\v"
_INDENT = b" \t"


class Role(Enum):
    DEFINITION = auto()  # listed, and part of the names inside it
    LABEL = auto()  # listed only
    SCOPE = auto()  # only part of the names inside it
    ITEM = auto()  # a definition whose name, `[0]`, needs no dot
    UNPARSED = auto()  # no symbol: where the grammar first gave up


class Span(NamedTuple):
    start: int
    end: int
    name: str
    role: Role


class Edges:
    """Moves the ends of a syntax node to the ends of what a reader calls the definition."""

    def __init__(self, source: bytes) -> None:
        self._source = source
        self._comments: dict[int, int] = {}
        self._attributes: dict[int, int] = {}

    def add_comment(self, start: int, end: int) -> None:
        self._comments[self._before_space(end)] = start

    def add_attribute(self, start: int, end: int) -> None:
        self._attributes[end] = start

    def start(self, start: int) -> int:
        """Take in the attributes that stand before a node, also with comments among them."""
        position = start
        while self._attributes:
            position = self._before_space(position)
            if position in self._attributes:
                start = position = self._attributes[position]
            elif position in self._comments:
                position = self._comments[position]
            else:
                break
        return start

    def end(self, start: int, end: int) -> int:
        """Give up the space and comments that a node without a closing token swallows."""
        end = self._before_space(end)
        while (comment := self._comments.get(end, start)) > start:
            code_end = self._before_space(comment)
            # A remark on the last line of a body is about that line, so it stays.
            if self._source.find(b"\n", code_end, comment) < 0 <= self._source.find(b"\n", start, code_end):
                break
            end = code_end
        return end

    def _before_space(self, position: int) -> int:
        while position and self._source[position - 1] in _SPACE:
            position -= 1
        return position


def with_indentation(source: bytes, start: int) -> int:
    """The start of the line if only indentation comes before `start` on it, and else `start`."""
    position = start
    while position and source[position - 1] in _INDENT:
        position -= 1
    if position == start or position == 0 or source[position - 1] == ord("\n"):
        return position
    return position if position == len(codecs.BOM_UTF8) and source.startswith(codecs.BOM_UTF8) else start
