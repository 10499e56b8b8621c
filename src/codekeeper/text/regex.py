"""Matching a regular expression with RE2, whose time is linear in the text."""

from collections.abc import Iterator
from typing import Any

import re2
import stringzilla as sz

from codekeeper.limits import KIB
from codekeeper.refusal import Refusal
from codekeeper.text import regex_syntax
from codekeeper.text.query import Bytes

BOM = "\ufeff".encode()


class Regex:
    def __init__(self, query: str, case_sensitive: bool) -> None:
        _compile(query, case_sensitive)
        self._regex = _compile(regex_syntax.for_lines(query), case_sensitive)
        self._keeps_cr = regex_syntax.asks_for_cr(query)
        self.parallel = True
        self.window_bytes = 256 * KIB

    def count(self, window: Bytes, nfc: bool, deadline: float | None) -> int:
        return sum(1 for _ in self.indexes(window, deadline))

    def indexes(self, window: Bytes, deadline: float | None) -> Iterator[int]:
        text = bytes(self._plain(window))
        index = start = 0
        while start < len(text) and (match := self._regex.search(text, start, len(text) - 1)):
            index += text.count(b"\n", start, match.start())
            yield index
            index, start = index + 1, text.index(b"\n", match.start()) + 1

    def span(self, line: str, deadline: float | None) -> tuple[int, int]:
        text = bytes(self._plain(line.encode() + b"\n"))[:-1]
        start, end = (len(text[:at].decode(errors="ignore")) for at in self._regex.search(text).span())
        bom = line.startswith("\ufeff")
        return start + bom, end + bom

    def _plain(self, window: Bytes) -> Bytes:
        """The lines without a BOM before them or a CR after, unless the pattern looks for that CR."""
        if sz.contains(window, BOM):
            window = bytes(window).removeprefix(BOM).replace(b"\n" + BOM, b"\n")
        if not self._keeps_cr and sz.contains(window, "\r"):
            window = bytes(window).replace(b"\r\n", b"\n")
        return window


def _compile(pattern: str, case_sensitive: bool) -> Any:
    options = re2.Options()
    options.case_sensitive = case_sensitive
    options.never_nl = options.never_capture = True
    options.log_errors = False
    try:
        regex = re2.compile(pattern.encode(), options)
    except re2.error as error:
        # RE2 quotes the pattern after the colon.
        raise _invalid(error.args[0].partition(b":")[0].decode()) from None
    if r"\C" in regex_syntax.tokens(pattern):
        raise _invalid("a match of a single byte")
    return regex


def _invalid(fault: str) -> Refusal:
    return Refusal(
        "invalid_pattern",
        f"The pattern is not valid: {fault}. The syntax is RE2's, without lookaround or backreferences. "
        "Leave out regex to search for the text as it is.",
    )
