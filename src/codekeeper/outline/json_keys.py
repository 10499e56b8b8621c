"""This module finds JSON's keys by a scan. JSON files run large, and a tree has a node for every number and comma."""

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
class _OpenBracket:
    """An open bracket starts an object or an array whose end has not been read yet."""

    start: int
    name: str  # its key, or its place in an array; blank at the top
    role: SpanRole
    is_array: bool
    spans_before: int
    commas: int = 0


def scan(source: bytes) -> list[Span]:
    """Return the spans of the keys, and of the items that hold one.

    Comments, and missing or spare commas, do no harm. What is never closed ends with the last token.
    """
    spans: list[Span] = []
    opened = [_OpenBracket(0, "", SpanRole.ITEM, is_array=False, spans_before=0)]
    key: re.Match[bytes] | None = None  # one that waits for its value
    end = 0
    too_deep = 0  # how many brackets are open beyond the limit
    for token in _TOKEN.finditer(source):
        kind = token.lastgroup
        if kind is None:
            continue
        end = token.end()
        if too_deep:
            if kind == "opens":
                too_deep += 1
            elif kind == "closes":
                too_deep -= 1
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
    """Return all from the first syntax error on: the scan passes over errors, and the real parser stops at one."""
    body = source.decode().removeprefix("\ufeff")
    try:
        json_format.load(body)
    except Malformed as error:
        if error.offset is not None:
            start = len(source) - len(body[error.offset :].encode())
            return [Span(start, len(source), "", SpanRole.UNPARSED)]
    return []


def _pair(key: re.Match[bytes], end: int) -> Span:
    return Span(key.start(), end, names.key(key["key"].decode()), SpanRole.DEFINITION)


def _open(
    bracket: re.Match[bytes], key: re.Match[bytes] | None, parent: _OpenBracket, spans_before: int
) -> _OpenBracket:
    is_array = bracket[0] == b"["
    if key:
        return _OpenBracket(key.start(), names.key(key["key"].decode()), SpanRole.DEFINITION, is_array, spans_before)
    name = f"[{parent.commas}]" if parent.is_array else ""
    return _OpenBracket(bracket.start(), name, SpanRole.ITEM, is_array, spans_before)


def _close(container: _OpenBracket, end: int, spans: list[Span]) -> None:
    holds_key = len(spans) > container.spans_before
    if container.role is SpanRole.DEFINITION or (container.name and holds_key):
        spans.append(Span(container.start, end, container.name, container.role))
