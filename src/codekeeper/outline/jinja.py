"""This module finds Jinja's blocks and macros. Its tags cut across HTML's, so a scan finds them and hides them."""

import re
from collections import defaultdict
from collections.abc import Iterator

from codekeeper.outline import names
from codekeeper.outline.spans import Span, SpanRole

_OPENER = re.compile(rb"\{[{%#]")
_CLOSERS = {b"{{": b"}}", b"{%": b"%}", b"{#": b"#}"}
_RAW = re.compile(rb"\{%[-+]?\s*raw\s*[-+]?%\}")
_END_RAW = re.compile(rb"\{%[-+]?\s*endraw\s*[-+]?%\}")
_STATEMENT = re.compile(r"\{%[-+]?\s*(?:(block|macro)\s+(\w[\w.-]*?)(?:-?%|[\s(+])|end(block|macro)\b)")

_STRING_OR_NAME = re.compile(rb""""[^"]*+"|'[^']*+'|\{%[-+]?\s*+(?:block|macro)\s++([\w\x80-\xff]++)""")


def scan(source: bytes) -> tuple[list[Span], bytes]:
    """Return the blocks and macros, and the source with every tag overwritten in place."""
    spans = []
    hidden = bytearray(source)
    opened: defaultdict[str, list[tuple[int, str]]] = defaultdict(list)
    for start, end in _tags(source):
        # An expression becomes a word, so that `x = {{ value }};` is still JavaScript.
        is_expression = source.startswith(b"{{", start)
        filler = b"x" if is_expression else b" "
        hidden[start:end] = filler * (end - start)
        statement = _STATEMENT.match(source[start:end].decode())
        if statement is None:
            continue
        opens, name, closes = statement.groups()
        if opens:
            opened[opens].append((start, names.label(f"{opens} {name}")))
        elif opened[closes]:
            first, name = opened[closes].pop()
            spans.append(Span(first, end, name, SpanRole.LABEL))
    return spans, bytes(hidden)


def tag_regions(source: bytes) -> Iterator[Span]:
    """Yield the regions of the tags. A tag is code, but for its strings and unless it is a comment."""
    for start, end in _tags(source):
        if source.startswith(b"{#", start):
            yield Span(start, end, "", SpanRole.TEXT)
            continue
        yield Span(start, end, "", SpanRole.CODE)
        for found in _STRING_OR_NAME.finditer(source, start, end):
            if found[1]:
                yield Span(*found.span(1), "", SpanRole.NAME)
            else:
                yield Span(*found.span(), "", SpanRole.TEXT)


def _tags(source: bytes) -> Iterator[tuple[int, int]]:
    """Yield the start and end of each tag that is closed, except those in a raw block."""
    last_closer = {opener: source.rfind(closer) for opener, closer in _CLOSERS.items()}
    position = 0
    while True:
        opener = _OPENER.search(source, position)
        if opener is None:
            return
        if last_closer[opener[0]] < opener.end():
            position = opener.start() + 1
            continue
        position = source.index(_CLOSERS[opener[0]], opener.end()) + 2
        yield opener.start(), position
        if _RAW.match(source, opener.start()):
            end_raw = _END_RAW.search(source, position)
            position = end_raw.start() if end_raw else len(source)
