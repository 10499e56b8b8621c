"""This module reads and writes the quoted strings of YAML, TOML and JSON, which can hold links."""

import json
import re
from bisect import bisect_right
from contextlib import suppress

from codekeeper.text.links.syntax import Link, Span

_ESCAPES = {
    "'": re.compile(rb"''"),
    '"': re.compile(rb"\\u[dD][89abAB][0-9a-fA-F]{2}\\u[0-9a-fA-F]{4}|\\u[0-9a-fA-F]{4}|\\."),
}


class QuotedString:
    """A quoted string has a value, and knows where each byte of that is written in the file."""

    def __init__(self, data: bytes, start: int, end: int) -> None:
        """Read the string that lies, with its quotes, at `data[start:end]`."""
        self._quote = chr(data[start])
        # After each escape: an offset in the value, and the same place in the file.
        self._in_value = [0]
        self._in_file = [start + 1]
        value = bytearray()
        for escape in _ESCAPES[self._quote].finditer(data, start + 1, end - 1):
            value += data[self._in_file[-1] : escape.start()] + _unescaped(escape[0])
            self._in_value.append(len(value))
            self._in_file.append(escape.end())
        self.value = bytes(value) + data[self._in_file[-1] : end - 1]

    def placed(self, link: Link) -> Link:
        """Return a link that was found in the value, with its place in the file."""
        return link._replace(
            path_span=self.span(link.path_span), fragment_span=self.span(link.fragment_span), quote=self._quote
        )

    def span(self, in_value: Span) -> Span:
        """Return where a part of the value is written."""
        return self._offset(in_value[0]), self._offset(in_value[1])

    def _offset(self, in_value: int) -> int:
        piece = bisect_right(self._in_value, in_value) - 1
        return self._in_file[piece] + in_value - self._in_value[piece]


def escaped_for(quote: str, text: str) -> str:
    """Return a text as it is written between these quotes, or as it is if there are none."""
    if quote == "'":
        return text.replace("'", "''")
    if quote == '"':
        return json.dumps(text, ensure_ascii=False)[1:-1]
    return text


def _unescaped(escape: bytes) -> bytes:
    if escape == b"''":
        return b"'"
    # An escape that JSON does not have, or half of a surrogate pair, stays as it is written.
    with suppress(ValueError):
        return str(json.loads(b'"' + escape + b'"')).encode()
    return escape
