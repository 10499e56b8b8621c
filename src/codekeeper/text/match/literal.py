"""Matching a literal: in NFC, and with full case folding unless case counts."""

from collections.abc import Iterator
from itertools import islice, repeat
from typing import cast

import stringzilla as sz

from codekeeper.limits import KIB
from codekeeper.text.match.vocabulary import Clue
from codekeeper.text.spans import Bytes

# Up to this many matching lines in a window are found faster than the window is folded.
FEW_LINES = 8
ASCII_LOWER = bytes(range(256)).lower()
FOLDS_TO_ASCII = "ßİŉſǰẖẗẘẙẚẞ\u212aﬀﬁﬂﬃﬄﬅﬆ"


class Literal:
    window_bytes = 512 * KIB
    parallel = False

    def __init__(self, query: str, case_sensitive: bool) -> None:
        self._caseless = not case_sensitive
        self._find = sz.utf8_uncased_search if self._caseless else sz.find
        self._query = bytes(composed(query.encode()))
        self._needle: bytes = sz.utf8_uncased_fold(self._query) if self._caseless else self._query
        self._lookalikes = [c.encode() for c in FOLDS_TO_ASCII if _can_overlap(c.casefold().encode(), self._needle)]
        self.clue = Clue(self._query)

    def occurs(self, text: Bytes, nfc: bool, deadline: float | None) -> bool:
        return bool(self._find(text if nfc else composed(text), self._query) >= 0)

    def count(self, window: Bytes, nfc: bool, deadline: float | None) -> int:
        text = memoryview(window if nfc else composed(window))
        for count in range(FEW_LINES):
            found = self._find(text, self._query)
            if found < 0:
                return count
            text = text[sz.find(text, "\n", found) + 1 :]
        return FEW_LINES + self._count_many(self._folded(text))

    def _count_many(self, text: Bytes) -> int:
        """No bytecode runs for a match or a line: iterators step over whichever there are fewer of."""
        sample = text[: 8 * KIB]
        if sz.count(sample, self._needle) > sz.count(sample, "\n"):
            return sum(map(sz.contains, sz.split_iter(text, "\n"), repeat(self._needle)))
        # Each matching line has one last match, which is the one with an LF in the gap after it.
        gaps = islice(sz.split_iter(text, self._needle), 1, None)
        return sum(map(sz.contains, gaps, repeat("\n")))

    def indexes(self, window: Bytes, deadline: float | None) -> Iterator[int]:
        text = bytes(self._folded(composed(window)))
        index = start = 0
        while start < len(text) and (found := sz.find(text, self._needle, start)) >= 0:
            index += sz.count(text, "\n", start, found)
            yield index
            index, start = index + 1, text.index(b"\n", found) + 1

    def span(self, line: str, deadline: float | None) -> tuple[int, int]:
        raw = line.encode()
        text = bytes(composed(raw))
        head = text[: self._find(text, self._query)]
        start = len(head.decode()) if raw.startswith(head) else _equivalent_length(line, head)
        return start, start + len(self._query.decode())

    def _folded(self, text: Bytes) -> Bytes:
        """The text, folded as far as this needle can tell. Lowering ASCII alone is several times faster."""
        if not self._caseless:
            return text
        if self._needle.isascii() and not holds_any(text, self._lookalikes):
            return cast(bytes, sz.translate(text, ASCII_LOWER))
        return cast(bytes, sz.utf8_uncased_fold(text))


def is_nfc(text: Bytes) -> bool:
    return sz.utf8_find_denormalized(text, "NFC") is None


def holds_any(text: Bytes, characters: list[bytes]) -> bool:
    """One pass for all their first bytes rules out most text."""
    if not characters:
        return False
    leads = bytes(character[0] for character in characters)
    first = sz.find_first_of(text, leads)
    if first < 0:
        return False
    part = memoryview(text)[first : sz.find_last_of(text, leads) + 4]
    return any(sz.contains(part, character) for character in characters)


def composed(text: Bytes) -> Bytes:
    return text if is_nfc(text) else sz.utf8_norm(text, "NFC")


def _can_overlap(fold: bytes, needle: bytes) -> bool:
    """Whether a match can cover some of a character with this fold."""
    ends = any(needle.startswith(fold[cut:]) or needle.endswith(fold[:cut]) for cut in range(1, len(fold)))
    return ends or fold in needle or needle in fold


def _equivalent_length(line: str, head: bytes) -> int:
    """How many characters of `line` make up `head`, the start of its NFC. Lengths add up in NFD, so count there."""
    left, position = len(sz.utf8_norm(head, "NFD")), 0
    for step in (4096, 1):
        while position < len(line) and (size := len(sz.utf8_norm(line[position : position + step], "NFD"))) <= left:
            left, position = left - size, position + step
    return position
