"""Matching a literal: in NFC, and with full case folding unless case counts."""

import re
from collections.abc import Iterator
from functools import cached_property
from itertools import repeat

import stringzilla as sz

from codekeeper.limits import KIB
from codekeeper.text.query import Bytes


class Literal:
    window_bytes = 512 * KIB
    parallel = False

    def __init__(self, query: str, case_sensitive: bool) -> None:
        self._caseless = not case_sensitive
        self._find = sz.utf8_uncased_search if self._caseless else sz.find
        self._query = bytes(_composed(query.encode()))
        self._needle = bytes(self._folded(self._query))

    def occurs(self, text: Bytes, nfc: bool) -> bool:
        return bool(self._find(text if nfc else _composed(text), self._query) >= 0)

    def count(self, window: Bytes, nfc: bool, deadline: float | None) -> int:
        text = window if nfc else _composed(window)
        first = self._find(text, self._query)
        if first < 0:
            return 0
        text = self._folded(text[first:])
        if self._is_dense(text):
            return len(self._to_line_end.findall(text))
        # A line has one last match, and an LF lies between that and the next. No bytecode runs for a match.
        gaps = sz.split_iter(text, self._needle)
        next(gaps)
        return sum(map(sz.contains, gaps, repeat("\n")))

    def indexes(self, window: Bytes, deadline: float | None) -> Iterator[int]:
        text = bytes(self._folded(_composed(window)))
        index = start = 0
        while start < len(text) and (found := sz.find(text, self._needle, start)) >= 0:
            index += text.count(b"\n", start, found)
            yield index
            index, start = index + 1, text.index(b"\n", found) + 1

    def span(self, line: str, deadline: float | None) -> tuple[int, int]:
        raw = line.encode()
        text = bytes(_composed(raw))
        head = text[: self._find(text, self._query)]
        start = len(head.decode()) if raw.startswith(head) else _equivalent_length(line, head)
        return start, start + len(self._query.decode())

    def _folded(self, text: Bytes) -> Bytes:
        return sz.utf8_uncased_fold(text) if self._caseless else text

    def _is_dense(self, text: Bytes) -> bool:
        """Whether lines match so often that a step for each line beats a step for each match."""
        sample = text[: 4 * KIB]
        return bool(sz.count(sample, self._needle) > 4 * KIB // 32)

    @cached_property
    def _to_line_end(self) -> re.Pattern[bytes]:
        # The empty group keeps findall from copying each line.
        return re.compile(re.escape(self._needle) + b"().*")


def is_nfc(text: Bytes) -> bool:
    return sz.utf8_find_denormalized(text, "NFC") is None


def _composed(text: Bytes) -> Bytes:
    return text if is_nfc(text) else sz.utf8_norm(text, "NFC")


def _equivalent_length(line: str, head: bytes) -> int:
    """How many characters of `line` make up `head`, the start of its NFC. Lengths add up in NFD, so count there."""
    left, position = len(sz.utf8_norm(head, "NFD")), 0
    for step in (4096, 1):
        while position < len(line) and (size := len(sz.utf8_norm(line[position : position + step], "NFD"))) <= left:
            left, position = left - size, position + step
    return position
