"""From spans in bytes to symbols with dotted names, character offsets and lines."""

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
    pass


def extract(language: Language, source: bytes) -> SymbolTable:
    names, starts, ends = [], [], []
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
    columns = first_lines, last_lines, start_chars, end_chars
    regions = _regions(language, source, spans) if language.with_regions else Regions()
    return SymbolTable(names, *columns, unparsed=_unparsed(source, spans), regions=regions)


def _spans(language: Language, source: bytes) -> list[Span]:
    if language.name == "json":
        return json_keys.scan(source) + json_keys.unparsed(source)
    if language.name == "html":
        blocks, hidden = jinja.scan(source)
        tags = jinja.tag_regions(source) if language.with_regions else ()
        return [*blocks, *captures.read(language, source, hidden), *tags]
    if language.paddings and (paddings := list(language.paddings(source))):
        return _read_padded(language, source, paddings)
    return captures.read(language, source, source)


def _read_padded(language: Language, source: bytes, paddings: Iterable[Padding]) -> list[Span]:
    """Reads the source with the paddings inserted, and maps the offsets back."""
    padded, done = bytearray(), 0
    starts, places = [0], [0]  # where each stretch of the source starts in the padded text, and in the source
    for offset, padding in paddings:
        padded += source[done:offset] + padding
        done = offset
        starts.append(len(padded))
        places.append(offset)
    places.append(len(source))
    text = bytes(padded + source[done:])

    def unpad(offset: int) -> int:
        stretch = bisect_right(starts, offset) - 1
        return min(places[stretch] + offset - starts[stretch], places[stretch + 1])

    return [span._replace(start=unpad(span.start), end=unpad(span.end)) for span in captures.read(language, text, text)]


def _unparsed(source: bytes, spans: list[Span]) -> list[Unparsed]:
    errors = sorted(span[:2] for span in spans if span.role is SpanRole.UNPARSED)
    lines, starts = _locate(source, [_whole_character(source, start) for start, _ in errors])
    _, ends = _locate(source, [_whole_character(source, end) for _, end in errors])
    return list(map(Unparsed, lines, starts, ends))


def _regions(language: Language, source: bytes, spans: list[Span]) -> Regions:
    """Flattens the nested regions into a row."""
    enclosing = [Span(0, len(source) + 1, "", SpanRole.TEXT if language.name in _MOSTLY_TEXT else SpanRole.CODE)]
    roles = {0: enclosing[0].role}
    nested = sorted((span for span in spans if span.role in REGIONS), key=lambda span: (span.start, -span.end))
    for span in [*nested, Span(len(source), len(source), "", SpanRole.TEXT)]:
        while enclosing[-1].end <= span.start:
            end = enclosing.pop().end
            roles[end] = enclosing[-1].role
        roles[span.start] = span.role
        enclosing.append(span if span.end <= enclosing[-1].end else span._replace(end=enclosing[-1].end))
    _, starts = _locate(source, [_whole_character(source, offset) for offset in roles])
    return Regions(starts, bytes(role.value for role in roles.values()))


def _whole_character(source: bytes, offset: int) -> int:
    while offset < len(source) and 0x80 <= source[offset] < 0xC0:
        offset -= 1
    return offset


def _qualified(spans: list[Span]) -> Iterator[tuple[str, Span]]:
    """Each listed span with its full name, by start, an outer one first."""
    enclosing: list[tuple[int, str]] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.role is not SpanRole.LABEL)):
        while enclosing and enclosing[-1][0] <= span.start:
            enclosing.pop()
        if len(enclosing) == bounds.DEPTH:
            continue
        name = span.name
        if enclosing:
            name = f"{enclosing[-1][1]}{'' if span.role is SpanRole.ITEM else '.'}{name}"
        if span.role is not SpanRole.LABEL:
            enclosing.append((span.end, name))
        if span.role is not SpanRole.SCOPE and len(name) <= bounds.NAME_CHARS:
            yield name, span


def _locate(source: bytes, offsets: list[int]) -> tuple[list[int], list[int]]:
    """The line and the character offset of each byte offset, in one pass over the source."""
    lines, chars = [0] * len(offsets), [0] * len(offsets)
    line, char, done = 1, 0, 0
    for index in sorted(range(len(offsets)), key=offsets.__getitem__):
        passed = source[done : offsets[index]].decode()
        done = offsets[index]
        lines[index] = line = line + passed.count("\n")
        chars[index] = char = char + len(passed)
    return lines, chars
