"""Gets YAML's grammar past its 32,767th row.

Its scanner counts CRs and LFs in 16 bits, and loses the rest of the file where the count wraps. Only a comment is read
without a look at that count, so one is put where each wrap will happen, and the offsets are then mapped back.
"""

import re
from bisect import bisect_right
from collections.abc import Callable

from codekeeper.outline.spans import Span

_FIRST_WRAP = 2**15
_PERIOD = 2**16
_LINE = re.compile(rb"[^\r\n]*[\r\n]")
_ENTRY = re.compile(rb" *(?=-\s|[^\s#].*:\s)")


def read_padded(source: bytes, read: Callable[[bytes], list[Span]]) -> list[Span]:
    padded, done = bytearray(), 0
    ends, added = [0], [0]  # where each padding ends, and how much was added by then
    for offset, padding in _paddings(source):
        padded += source[done:offset] + padding
        done = offset
        ends.append(len(padded))
        added.append(len(padded) - offset)
    spans = read(bytes(padded + source[done:]))
    if len(ends) == 1:
        return spans

    def unpad(offset: int) -> int:
        return offset - added[bisect_right(ends, offset) - 1]

    return [span._replace(start=unpad(span.start), end=unpad(span.end)) for span in spans]


def _paddings(source: bytes) -> list[tuple[int, bytes]]:
    """Before the last entry ahead of each wrap: blank lines up to the wrap, and a comment indented like the entry."""
    paddings = []
    wrap = _FIRST_WRAP
    entry, entry_row = None, 0
    opens_scalar = False
    last_line_end = max(source.rfind(b"\n"), source.rfind(b"\r"))
    for row, line in enumerate(_LINE.finditer(source, 0, last_line_end + 1)):
        # The first line of a block scalar may look like an entry, and a comment there would be its text.
        if not opens_scalar and (found := _ENTRY.match(source, *line.span())):
            entry, entry_row = found, row
        if not line[0].isspace():
            opens_scalar = line[0].rstrip().rstrip(b"+-123456789").endswith((b"|", b">"))
        if row == wrap - 1:
            wrap += _PERIOD
            if entry:
                blank = row + 1 - entry_row
                paddings.append((entry.start(), b"\n" * blank + entry[0] + b"#\n"))
                wrap -= blank + 1
            entry = None
    return paddings
