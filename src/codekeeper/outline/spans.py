"""A span is a named part of the source, in bytes. This module has the rules for where one begins and ends."""

import codecs
import re
from bisect import bisect_left
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from enum import Enum, auto
from typing import NamedTuple

_SPACE = b" \t\r\n\f\v"
_INDENT = b" \t"
_BLANK_BUT_LINE_ENDS = re.sub(rb"[^\r\n]", b" ", bytes(range(256)))
_NO_CODE = re.compile(rb"(?:[\s;]|#.*)*+")

Range = tuple[int, int]


class SpanRole(Enum):
    """A span's role says what it becomes in the outline."""

    DEFINITION = auto()  # listed, and part of the names inside it
    LABEL = auto()  # listed only
    SCOPE = auto()  # only part of the names inside it
    ITEM = auto()  # a definition whose name, `[0]`, needs no dot
    UNPARSED = auto()  # no symbol: a part that the grammar could not read
    # Regions, which are no symbols either. They nest, and the innermost counts.
    CODE = auto()
    TEXT = auto()  # a comment or a string
    NAME = auto()  # the name in a definition


REGIONS = frozenset({SpanRole.CODE, SpanRole.TEXT, SpanRole.NAME})


class Span(NamedTuple):
    """A span is `source[start:end]`, with its own name but not yet those of the spans round it."""

    start: int
    end: int
    name: str
    role: SpanRole


def regions(role: SpanRole, ranges: Iterable[Range]) -> list[Span]:
    """Return a nameless span of this role for each range."""
    return [Span(start, end, "", role) for start, end in ranges]


@dataclass(frozen=True, slots=True)
class View:
    """A view is the text that a grammar is shown, which is as long as the source, and what was taken out of it."""

    text: bytes
    code: bytes = b""  # `text` without comments and the insides of strings, where that was worked out
    attributes: Sequence[Range] = ()  # each belongs to the definition after it
    groups: Sequence[Sequence[Range]] = ()  # parts that go together: `#if` and `#endif`, or `<<EOF` and its text
    spans: Sequence[Span] = ()
    regions: Callable[[], Iterable[Span]] = tuple  # those that the grammar cannot tell from `text`


def blanked(source: bytes, ranges: Iterable[Range], *, keep_lines: bool = True) -> bytes:
    """Return the source with spaces over these ranges. With `keep_lines`, their line ends stay."""
    text = bytearray(source)
    for start, end in ranges:
        if keep_lines:
            text[start:end] = source[start:end].translate(_BLANK_BUT_LINE_ENDS)
        else:
            text[start:end] = b" " * (end - start)
    return bytes(text)


def hidden_texts(pattern: re.Pattern[bytes], source: bytes, shown: bytes) -> Iterator[Span]:
    """Yield the comments and strings, as `pattern` finds them, that the grammar is not shown."""
    for found in pattern.finditer(source):
        if shown[found.start()] != source[found.start()]:
            yield Span(*found.span(), "", SpanRole.TEXT)


def closing_brackets(code: bytes) -> dict[int, int]:
    """Map the offset of each `(` to the offset after its `)`."""
    closers = {}
    opened = []
    for bracket in re.finditer(rb"[()]", code):
        if bracket[0] == b"(":
            opened.append(bracket.start())
        elif opened:
            closers[opened.pop()] = bracket.end()
    return closers


class _GroupPart(NamedTuple):
    """A group's part, such as one `#else`, knows where its whole group starts and ends."""

    start: int
    end: int
    group_start: int
    group_end: int


def with_whole_groups(spans: Iterable[Span], groups: Sequence[Sequence[Range]], code: bytes) -> Iterator[Span]:
    """Widen each span that holds part of a group to hold all of it. If other code is in the way, that is an error."""
    parts = sorted(_GroupPart(*part, group[0][0], group[-1][1]) for group in groups for part in group)
    part_starts = [part.start for part in parts]

    def parts_in(start: int, end: int) -> list[_GroupPart]:
        return parts[bisect_left(part_starts, start) : bisect_left(part_starts, end)]

    def has_code(start: int, end: int) -> bool:
        return start < end and not _NO_CODE.fullmatch(code, start, end)

    def holds_only_parts(start: int, end: int) -> bool:
        gap_start = start
        for part in parts_in(start, end):
            if has_code(gap_start, part.start):
                return False
            gap_start = part.end
        return not has_code(gap_start, end)

    for span in spans:
        held = parts_in(span.start, span.end)
        if not held:
            yield span
            continue
        start = min(span.start, *(part.group_start for part in held))
        end = max(span.end, *(part.group_end for part in held))
        if holds_only_parts(start, span.start) and holds_only_parts(span.end, end):
            yield span._replace(start=start, end=end)
            continue
        yield span
        for part in held:
            if part.group_start < span.start or part.group_end > span.end:
                yield Span(part.start, part.end, "", SpanRole.UNPARSED)


class Edges:
    """This class moves the ends of a syntax node to the ends of what a reader calls the definition."""

    def __init__(self, source: bytes, view: View) -> None:
        self._source = source
        self._shown = view.text
        # Both give the start of each by its end.
        self._comments: dict[int, int] = {}
        self._attributes = {end: start for start, end in view.attributes}

    def add_comment(self, start: int, end: int) -> None:
        """Note where a comment lies."""
        self._comments[_before_space(self._source, end)] = start

    def add_attribute(self, start: int, end: int) -> None:
        """Note where an attribute or a decorator lies, which belongs to the definition after it."""
        self._attributes[end] = start

    def start(self, start: int) -> int:
        """Take in the attributes that stand before a node, also with comments among them."""
        position = start
        while self._attributes:
            position = _before_space(self._source, position)
            if position in self._attributes:
                start = position = self._attributes[position]
            elif position in self._comments:
                position = self._comments[position]
            else:
                break
        return start

    def end(self, start: int, end: int) -> int:
        """Give up the space and comments that a node without a closing token swallows."""
        end = _before_space(self._shown, end)
        while self._comments.get(end, start) > start:
            comment = self._comments[end]
            code_end = _before_space(self._shown, comment)
            # A remark on the last line of a body is about that line, so it stays.
            follows_code = self._source.find(b"\n", code_end, comment) < 0
            if follows_code and self._source.find(b"\n", start, code_end) >= 0:
                break
            end = code_end
        return end


def _before_space(text: bytes, position: int) -> int:
    while position and text[position - 1] in _SPACE:
        position -= 1
    return position


def with_indentation(source: bytes, start: int) -> int:
    """Return the start of the line if only indentation comes before `start` on it, and else `start`."""
    position = start
    while position and source[position - 1] in _INDENT:
        position -= 1
    if position == start or position == 0 or source[position - 1] == ord("\n"):
        return position
    if position == len(codecs.BOM_UTF8) and source.startswith(codecs.BOM_UTF8):
        return position
    return start
