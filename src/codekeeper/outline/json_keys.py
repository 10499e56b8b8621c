"""JSON's keys, by a scan. JSON files run large, and a syntax tree has a node for every number and comma."""

import re
from dataclasses import dataclass

from codekeeper.outline import bounds, names
from codekeeper.outline.spans import Span, SpanRole
from codekeeper.text.data import json_format
from codekeeper.text.data.tree import Malformed

_STRING = rb'"(?:[^"\\\r\n]++|\\[^\r\n])*+"?'
_COMMENT = rb"//[^\n]*+|/\*(?s:.*?)(?:\*/|\Z)"
_PLAIN = rb'[^\s"\[\]{},:/]++'
_TOKEN = re.compile(
    rb"(?P<key>%(string)s)(?:\s++|%(comment)s)*+:\s*+(?P<pair>%(string)s(?!\s*+:)|%(plain)s)?"
    rb"|(?P<value>%(string)s|%(plain)s(?:[\s,]++%(plain)s)*+)"
    rb"|(?P<opens>[\[{])|(?P<closes>[\]}])|(?P<comma>,)|%(comment)s"
    % {b"string": _STRING, b"comment": _COMMENT, b"plain": _PLAIN}
)


@dataclass(slots=True)
class _Container:
    start: int
    name: str  # its key, or its place in an array; blank at the top
    role: SpanRole
    is_array: bool
    spans_before: int
    commas: int = 0


def scan(source: bytes) -> list[Span]:
    """Comments, and missing or spare commas, do no harm. What is never closed ends with the last token."""
    spans: list[Span] = []
    opened = [_Container(0, "", SpanRole.ITEM, is_array=False, spans_before=0)]
    key: re.Match[bytes] | None = None  # one that waits for its value
    end = too_deep = 0
    for token in _TOKEN.finditer(source):
        kind = token.lastgroup
        if kind is None:
            continue
        end = token.end()
        if too_deep:
            too_deep += (kind == "opens") - (kind == "closes")
        elif kind == "pair":
            spans.append(_pair(token, end))
        elif kind == "value" and key:
            spans.append(_pair(key, end))
        elif kind in ("value", "comma") and not token[0].startswith(b'"'):
            opened[-1].commas += token[0].count(b",")  # A run of numbers is one token.
        elif kind == "opens" and len(opened) > bounds.DEPTH + 1:
            too_deep = 1
        elif kind == "opens":
            opened.append(_open(token, key, opened[-1], len(spans)))
        elif kind == "closes" and len(opened) > 1:
            _close(opened.pop(), end, spans)
        key = token if kind == "key" else None
    while opened:
        _close(opened.pop(), len(source[:end].rstrip()), spans)
    return spans


def unparsed(source: bytes) -> list[Span]:
    """All from the first syntax error on: the scan passes over errors, and the real parser stops at one."""
    body = source.decode().removeprefix("\ufeff")
    try:
        json_format.load(body)
    except Malformed as error:
        if error.offset is not None:
            return [Span(len(source) - len(body[error.offset :].encode()), len(source), "", SpanRole.UNPARSED)]
    return []


def _pair(key: re.Match[bytes], end: int) -> Span:
    return Span(key.start(), end, names.key(key["key"].decode()), SpanRole.DEFINITION)


def _open(bracket: re.Match[bytes], key: re.Match[bytes] | None, parent: _Container, spans_before: int) -> _Container:
    is_array = bracket[0] == b"["
    if key:
        return _Container(key.start(), names.key(key["key"].decode()), SpanRole.DEFINITION, is_array, spans_before)
    name = f"[{parent.commas}]" if parent.is_array else ""
    return _Container(bracket.start(), name, SpanRole.ITEM, is_array, spans_before)


def _close(container: _Container, end: int, spans: list[Span]) -> None:
    holds_key = len(spans) > container.spans_before
    if container.role is SpanRole.DEFINITION or (container.name and holds_key):
        spans.append(Span(container.start, end, container.name, container.role))
