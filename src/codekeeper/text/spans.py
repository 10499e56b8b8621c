"""This module measures spans of text: how far two texts agree, and which lines a span covers."""

from collections.abc import Callable, Iterable

Bytes = bytes | memoryview
Span = tuple[int, int]
"""Character offsets, the end excluded."""

LineRange = tuple[int, int]
"""Line numbers from 1, the end included."""

MAX_LINE_RANGES = 20
_FIRST_STEP = 16
_LONGEST_STEP = 1 << 16


def utf8_size(text: str) -> int:
    """Return the length of a text in bytes of UTF-8, without encoding it if it is ASCII."""
    if text.isascii():
        return len(text)
    return len(text.encode())


def bom_length(text: str) -> int:
    """Return 1 if the text starts with a byte order mark, and otherwise 0."""
    return int(text.startswith("\ufeff"))


def line_end_at(text: str, offset: int) -> str:
    """Return the LF or CRLF that starts at this offset, or nothing if none does."""
    for ending in ("\n", "\r\n"):
        if text.startswith(ending, offset):
            return ending
    return ""


def common_prefix(a: str, b: str, a_start: int = 0, b_start: int = 0) -> int:
    """Count the characters for which `a[a_start:]` and `b[b_start:]` agree."""

    def agrees(offset: int, size: int) -> bool:
        block = a[a_start + offset : a_start + offset + size]
        return b.startswith(block, b_start + offset)

    return _agreeing_length(agrees, min(len(a) - a_start, len(b) - b_start))


def common_suffix(a: str, b: str, head: int) -> int:
    """Count the characters that both texts end with, leaving out the first `head` of each."""

    def agrees(offset: int, size: int) -> bool:
        block = a[len(a) - offset - size : len(a) - offset]
        return b.endswith(block, 0, len(b) - offset)

    return _agreeing_length(agrees, min(len(a), len(b)) - head)


def _agreeing_length(agrees: Callable[[int, int], bool], most: int) -> int:
    """Return how far two texts agree, up to `most`. `agrees` compares one block of them, given its offset and size.

    The blocks double in size while they agree, and halve to close in on the first difference.
    """
    length = 0
    step = min(_FIRST_STEP, most)
    while step:
        if agrees(length, step):
            length += step
            step = min(step * 2, _LONGEST_STEP, most - length)
        else:
            most = length + step - 1
            step //= 2
    return length


def common_lines(a: str, b: str) -> tuple[int, int]:
    """Count the characters of the whole lines that both texts start with, and of those that they then end with."""
    head = a.rfind("\n", 0, common_prefix(a, b)) + 1
    tail = common_suffix(a, b, head)
    tail_starts_a_line = all(len(text) == head + tail or text[-tail - 1] == "\n" for text in (a, b))
    if tail_starts_a_line:
        return head, tail
    line_end = a.find("\n", len(a) - tail)
    if line_end < 0:
        return head, 0
    return head, len(a) - line_end - 1


def lines_of(text: str, spans: Iterable[Span]) -> list[LineRange]:
    """Return the lines that hold the spans, which come sorted by start. An empty span counts for the line it is on."""
    if not text:
        return []
    ranges = []
    line = 1
    offset = 0
    for start, end in spans:
        line += text.count("\n", offset, start)
        offset = start
        ranges.append((line, line + text.count("\n", start, max(start, end - 1))))
    return join_ranges(ranges, MAX_LINE_RANGES)


def join_ranges(ranges: Iterable[tuple[int, int]], most: int) -> list[tuple[int, int]]:
    """Join sorted ranges that overlap or are neighbours, and all those past `most` into the last."""
    joined: list[tuple[int, int]] = []
    for first, last in ranges:
        if joined and (first <= joined[-1][1] + 1 or len(joined) == most):
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return joined
