"""From spans in bytes to symbols with dotted names, character offsets and lines."""

from collections.abc import Iterator

from codekeeper.outline import bounds, captures, jinja, json_keys, yaml_rows
from codekeeper.outline.languages import Language
from codekeeper.outline.spans import Role, Span, with_indentation
from codekeeper.outline.symbols import SymbolTable


class TooManySymbols(Exception):
    pass


def extract(language: Language, source: bytes) -> SymbolTable:
    names, starts, ends = [], [], []
    size = 0
    spans = _spans(language, source)
    unparsed = min((span.start for span in spans if span.role is Role.UNPARSED), default=None)
    for name, span in _qualified([span for span in spans if span.role is not Role.UNPARSED]):
        size += len(name)
        if size > bounds.TOTAL_NAME_CHARS:
            raise TooManySymbols
        names.append(name)
        starts.append(with_indentation(source, span.start))
        ends.append(span.end)
    first_lines, start_chars = _locate(source, starts)
    last_lines, end_chars = _locate(source, ends)
    unparsed_line = 0 if unparsed is None else source.count(b"\n", 0, unparsed) + 1
    return SymbolTable(names, first_lines, last_lines, start_chars, end_chars, unparsed_line=unparsed_line)


def _spans(language: Language, source: bytes) -> list[Span]:
    if language.name == "json":
        return json_keys.scan(source)
    if language.name == "yaml":
        return yaml_rows.read_padded(source, lambda padded: captures.read(language, padded, padded))
    if language.name == "html":
        blocks, hidden = jinja.scan(source)
        return blocks + captures.read(language, source, hidden)
    return captures.read(language, source, source)


def _qualified(spans: list[Span]) -> Iterator[tuple[str, Span]]:
    """Each listed span with its full name, by start, an outer one first."""
    enclosing: list[tuple[int, str]] = []
    for span in sorted(spans, key=lambda span: (span.start, -span.end, span.role is not Role.LABEL)):
        while enclosing and enclosing[-1][0] <= span.start:
            enclosing.pop()
        if len(enclosing) == bounds.DEPTH:
            continue
        name = span.name
        if enclosing:
            name = f"{enclosing[-1][1]}{'' if span.role is Role.ITEM else '.'}{name}"
        if span.role is not Role.LABEL:
            enclosing.append((span.end, name))
        if span.role is not Role.SCOPE and len(name) <= bounds.NAME_CHARS:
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
