"""Stretches of text: how far two texts agree, and which lines a stretch covers."""

from collections.abc import Iterable

Bytes = bytes | memoryview
Span = tuple[int, int]
"""Character offsets, the end excluded."""

LineRange = tuple[int, int]
"""Line numbers from 1, the end included."""

MAX_LINE_RANGES = 20
_LONGEST_STEP = 1 << 16


def utf8_size(text: str) -> int:
    return len(text) if text.isascii() else len(text.encode())


def common_prefix(a: str, b: str, a_start: int = 0, b_start: int = 0) -> int:
    """For how many characters `a[a_start:]` and `b[b_start:]` agree."""
    most = min(len(a) - a_start, len(b) - b_start)
    length, step = 0, 16
    while step := min(step, most - length):
        if b.startswith(a[a_start + length : a_start + length + step], b_start + length):
            length += step
            step = min(step * 2, _LONGEST_STEP)
        else:
            most = length + step - 1
            step //= 2
    return length


def common_lines(a: str, b: str) -> tuple[int, int]:
    """The length in characters of the whole lines that both texts start with, and of those they then end with."""
    head = a.rfind("\n", 0, common_prefix(a, b)) + 1
    a, b = a[head:], b[head:]
    tail = common_prefix(a[::-1], b[::-1])
    if all(len(text) == tail or text[-tail - 1] == "\n" for text in (a, b)):
        return head, tail
    line_end = a.find("\n", len(a) - tail)
    return head, 0 if line_end < 0 else len(a) - line_end - 1


def lines_of(text: str, spans: Iterable[Span]) -> list[LineRange]:
    """The lines that hold the spans, which come sorted by start. An empty span counts for the line it is on."""
    ranges = []
    line, offset = 1, 0
    for start, end in spans:
        line += text.count("\n", offset, start)
        offset = start
        ranges.append((line, line + text.count("\n", start, max(start, end - 1))))
    return join_ranges(ranges, MAX_LINE_RANGES) if text else []


def join_ranges(ranges: Iterable[tuple[int, int]], most: int) -> list[tuple[int, int]]:
    """Join sorted ranges that overlap or are neighbours, and all those past `most` into the last."""
    joined: list[tuple[int, int]] = []
    for first, last in ranges:
        if joined and (first <= joined[-1][1] + 1 or len(joined) == most):
            joined[-1] = (joined[-1][0], max(last, joined[-1][1]))
        else:
            joined.append((first, last))
    return joined
