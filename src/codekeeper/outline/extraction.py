"""This module turns spans in bytes into symbols with dotted names, character offsets and lines."""

from bisect import bisect_right
from collections.abc import Iterable, Iterator

from codekeeper.outline import bounds, captures, jinja, json_keys
from codekeeper.outline.languages import Language
from codekeeper.outline.respelling import Padding
from codekeeper.outline.spans import REGIONS, Span, SpanRole, with_indentation
from codekeeper.outline.symbols import Regions, SymbolTable, Unparsed

_NO_SYMBOLS = REGIONS | {SpanRole.UNPARSED}
_MOSTLY_TEXT = ("html", "json", "toml", "yaml")


class TooManySymbols(Exception):
    """The names of a file's symbols would take more memory than an outline may have."""


def extract(language: Language, source: bytes) -> SymbolTable:
    """Parse a file's UTF-8 bytes, and return its symbols. Only the worker process calls this."""
    names = []
    starts = []
    ends = []
    size = 0
    spans = _spans(language, source)
    for name, span in _qualified([span for span in spans if span.role not in _NO_SYMBOLS]):
        size += len(name)
        if size > bounds.TOTAL_NAME_CHARS:
            raise TooManySymbols
        names.append(name)
        starts.append(with_indentation(source, span.start))
        ends.append(span.end)
    first_lines, start_chars = _locate(source, starts)
    last_lines, end_chars = _locate(source, ends)
    columns = [first_lines, last_lines, start_chars, end_chars]
    regions = Regions()
    if language.with_regions:
        regions = _regions(language, source, spans)
    return SymbolTable(names, *columns, unparsed=_unparsed(source, spans), regions=regions)


def _spans(language: Language, source: bytes) -> list[Span]:
    if language.name == "json":
        return json_keys.scan(source) + json_keys.unparsed(source)
    if language.name == "html":
        blocks, hidden = jinja.scan(source)
        spans = blocks + captures.read(language, source, hidden)
        if language.with_regions:
            spans += jinja.tag_regions(source)
        return spans
    if language.paddings:
        paddings = list(language.paddings(source))
        if paddings:
            return _read_padded(language, source, paddings)
    return captures.read(language, source, source)


def _read_padded(language: Language, source: bytes, paddings: Iterable[Padding]) -> list[Span]:
    """Read the source with the paddings inserted, and map the offsets back."""
    padded = bytearray()
    # The paddings cut the source into pieces. These say where each piece starts.
    padded_starts = [0]
    source_starts = [0]
    for offset, padding in paddings:
        padded += source[source_starts[-1] : offset] + padding
        padded_starts.append(len(padded))
        source_starts.append(offset)
    text = bytes(padded + source[source_starts[-1] :])
    source_starts.append(len(source))

    def unpad(offset: int) -> int:
        piece = bisect_right(padded_starts, offset) - 1
        into_piece = offset - padded_starts[piece]
        return min(source_starts[piece] + into_piece, source_starts[piece + 1])

    spans = captures.read(language, text, text)
    return [span._replace(start=unpad(span.start), end=unpad(span.end)) for span in spans]


def _unparsed(source: bytes, spans: list[Span]) -> list[Unparsed]:
    errors = sorted((span.start, span.end) for span in spans if span.role is SpanRole.UNPARSED)
    lines, starts = _locate(source, [_whole_character(source, start) for start, _ in errors])
    _, ends = _locate(source, [_whole_character(source, end) for _, end in errors])
    return list(map(Unparsed, lines, starts, ends))


def _regions(language: Language, source: bytes, spans: list[Span]) -> Regions:
    """Flatten the nested regions into a row of offsets, each with the role that holds from there on."""
    outermost = SpanRole.CODE
    if language.name in _MOSTLY_TEXT:
        outermost = SpanRole.TEXT
    enclosing = [Span(0, len(source) + 1, "", outermost)]
    roles = {0: outermost}
    nested = sorted((span for span in spans if span.role in REGIONS), key=lambda span: (span.start, -span.end))
    for span in [*nested, Span(len(source), len(source), "", SpanRole.TEXT)]:
        while enclosing[-1].end <= span.start:
            end = enclosing.pop().end
            roles[end] = enclosing[-1].role
        roles[span.start] = span.role
        if span.end > enclosing[-1].end:
            span = span._replace(end=enclosing[-1].end)
        enclosing.append(span)
    _, starts = _locate(source, [_whole_character(source, offset) for offset in roles])
    return Regions(starts, bytes(role.value for role in roles.values()))


def _whole_character(source: bytes, offset: int) -> int:
    """Move an offset back to the first byte of the UTF-8 character that it lies in."""
    while offset < len(source) and 0x80 <= source[offset] < 0xC0:
        offset -= 1
    return offset


def _qualified(spans: list[Span]) -> Iterator[tuple[str, Span]]:
    """Yield each listed span with its full name, by start, an outer one first."""
    # Each of these has the end of a span that is still open, and its full name.
    enclosing: list[tuple[int, str]] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.role is not SpanRole.LABEL)):
        while enclosing and enclosing[-1][0] <= span.start:
            enclosing.pop()
        if len(enclosing) == bounds.DEPTH:
            continue
        name = span.name
        if enclosing:
            _, parent = enclosing[-1]
            dot = "" if span.role is SpanRole.ITEM else "."
            name = f"{parent}{dot}{name}"
        if span.role is not SpanRole.LABEL:
            enclosing.append((span.end, name))
        if span.role is not SpanRole.SCOPE and len(name) <= bounds.NAME_CHARS:
            yield name, span


def _locate(source: bytes, offsets: list[int]) -> tuple[list[int], list[int]]:
    """Return the line and the character offset of each byte offset, in one pass over the source."""
    lines = [0] * len(offsets)
    chars = [0] * len(offsets)
    line = 1
    char = done = 0
    for index in sorted(range(len(offsets)), key=offsets.__getitem__):
        passed = source[done : offsets[index]].decode()
        done = offsets[index]
        line += passed.count("\n")
        char += len(passed)
        lines[index] = line
        chars[index] = char
    return lines, chars
