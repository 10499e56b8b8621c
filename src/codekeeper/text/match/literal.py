"""Matching a literal: in NFC and, unless case counts, with full case folding and without Hebrew points."""

import re
from collections.abc import Iterator
from itertools import islice, repeat
from typing import cast

import stringzilla as sz

from codekeeper.limits import KIB
from codekeeper.text.match.spelling import (
    DECOMPOSED,
    ESCAPED,
    HEBREW,
    PUNCTUATED,
    holds_any,
    normalised,
    position_in,
)
from codekeeper.text.match.vocabulary import RequiredWords
from codekeeper.text.spans import Bytes

# Up to this many matching lines in a window are found faster than the window is folded.
FEW_LINES = 8
ASCII_LOWER = bytes(range(256)).lower()
FOLDS_TO_ASCII = "ßİŉſǰẖẗẘẙẚẞ\u212aﬀﬁﬂﬃﬄﬅﬆ"
_HEBREW = re.compile("[\u0590-\u05ff]")


class Literal:
    window_bytes = 512 * KIB
    parallel = False

    def __init__(self, query: str, case_sensitive: bool, *, in_escapes: bool = False) -> None:
        self._caseless = not case_sensitive
        self._find = sz.utf8_uncased_search if self._caseless else sz.find
        self._ignored = DECOMPOSED | ESCAPED * (in_escapes and not query.isascii())
        composed = bytes(normalised(query.encode(), self._ignored))
        # Only what can change this query's matches is normalised. A query of nothing but points looks for those.
        if self._caseless and _HEBREW.search(composed.decode()) and normalised(composed, HEBREW):
            self._ignored |= HEBREW
        elif self._caseless and re.search(b"[-'\"]", composed):
            self._ignored |= PUNCTUATED
        self._query = bytes(normalised(composed, self._ignored & HEBREW))
        self.needle: bytes = sz.utf8_uncased_fold(self._query) if self._caseless else self._query
        self._lookalikes = [c.encode() for c in FOLDS_TO_ASCII if _can_overlap(c.casefold().encode(), self.needle)]
        self.required = RequiredWords(self._query)

    def occurs(self, text: Bytes, spellings: int, deadline: float | None) -> bool:
        return bool(self._find(normalised(text, spellings & self._ignored), self._query) >= 0)

    def count(self, window: Bytes, spellings: int, deadline: float | None) -> int:
        text = memoryview(normalised(window, spellings & self._ignored))
        for count in range(FEW_LINES):
            found = self._find(text, self._query)
            if found < 0:
                return count
            text = text[sz.find(text, "\n", found) + 1 :]
        return FEW_LINES + self._count_many(self._folded(text))

    def _count_many(self, text: Bytes) -> int:
        """No bytecode runs for a match or a line: iterators step over whichever there are fewer of."""
        sample = text[: 8 * KIB]
        if sz.count(sample, self.needle) > sz.count(sample, "\n"):
            return sum(map(sz.contains, sz.split_iter(text, "\n"), repeat(self.needle)))
        # Each matching line has one last match, which is the one with an LF in the gap after it.
        gaps = islice(sz.split_iter(text, self.needle), 1, None)
        return sum(map(sz.contains, gaps, repeat("\n")))

    def indexes(self, window: Bytes, spellings: int, deadline: float | None) -> Iterator[int]:
        text = bytes(self.comparable(window, spellings))
        index = start = 0
        while start < len(text) and (found := sz.find(text, self.needle, start)) >= 0:
            index += sz.count(text, "\n", start, found)
            yield index
            index, start = index + 1, text.index(b"\n", found) + 1

    def span(self, line: str, deadline: float | None) -> tuple[int, int]:
        text = bytes(normalised(line.encode(), self._ignored))
        start = self._find(text, self._query)
        match = text[start:].decode()[: len(self._query.decode())].encode()
        return position_in(line, text[:start], self._ignored), position_in(line, text[:start] + match, self._ignored)

    def comparable(self, text: Bytes, spellings: int) -> Bytes:
        """The text in the form in which a match is the bytes of `needle`."""
        return self._folded(normalised(text, spellings & self._ignored))

    def respell(self, text: str) -> str:
        """Return the text in the form of `needle`. Unlike `comparable`, it treats a letter alike in every text."""
        if text.isascii():
            return text.lower() if self._caseless else text
        plain = bytes(normalised(text.encode(), self._ignored))
        if self._caseless:
            plain = sz.utf8_uncased_fold(plain)
        return plain.decode()

    def _folded(self, text: Bytes) -> Bytes:
        """The text, folded as far as this needle can tell. Lowering ASCII alone is several times faster."""
        if not self._caseless:
            return text
        if self.needle.isascii() and not holds_any(text, self._lookalikes):
            return cast(bytes, sz.translate(text, ASCII_LOWER))
        return cast(bytes, sz.utf8_uncased_fold(text))


def _can_overlap(fold: bytes, needle: bytes) -> bool:
    """Whether a match can cover some of a character with this fold."""
    ends = any(needle.startswith(fold[cut:]) or needle.endswith(fold[:cut]) for cut in range(1, len(fold)))
    return ends or fold in needle or needle in fold
