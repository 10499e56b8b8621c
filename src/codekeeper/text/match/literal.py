"""This module matches a literal: in NFC and, unless case counts, with full case folding and without Hebrew points."""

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
    """This `Pattern` looks for plain text. Its `needle` is the query in the form in which texts are compared."""

    window_bytes = 512 * KIB
    parallel = False

    def __init__(self, query: str, case_sensitive: bool, *, in_escapes: bool = False) -> None:
        self._caseless = not case_sensitive
        self._find = sz.find if case_sensitive else sz.utf8_uncased_search
        self._ignored = DECOMPOSED
        if in_escapes and not query.isascii():
            self._ignored |= ESCAPED
        composed = bytes(normalised(query.encode(), self._ignored))
        # Only what can change this query's matches is normalised. A query of nothing but points looks for those.
        if self._caseless and _HEBREW.search(composed.decode()) and normalised(composed, HEBREW):
            self._ignored |= HEBREW
        elif self._caseless and re.search(b"[-'\"]", composed):
            self._ignored |= PUNCTUATED
        self._query = bytes(normalised(composed, self._ignored & HEBREW))
        self.needle = self._query
        if self._caseless:
            self.needle = sz.utf8_uncased_fold(self._query)
        self._lookalikes = [
            letter.encode() for letter in FOLDS_TO_ASCII if _can_overlap(letter.casefold().encode(), self.needle)
        ]
        self.required = RequiredWords(self._query)

    def occurs(self, text: Bytes, spellings: int, deadline: float | None) -> bool:
        """Tell whether the literal is anywhere in the text."""
        return bool(self._find(normalised(text, spellings & self._ignored), self._query) >= 0)

    def count(self, window: Bytes, spellings: int, deadline: float | None) -> int:
        """Count the lines that hold the literal. The window is folded only once it proves to have many."""
        text = memoryview(normalised(window, spellings & self._ignored))
        for count in range(FEW_LINES):
            found = self._find(text, self._query)
            if found < 0:
                return count
            text = text[sz.find(text, "\n", found) + 1 :]
        return FEW_LINES + self._count_many(self._folded(text))

    def _count_many(self, text: Bytes) -> int:
        """Count matching lines with no bytecode run for each: iterators step over matches or lines, the fewer."""
        sample = text[: 8 * KIB]
        if sz.count(sample, self.needle) > sz.count(sample, "\n"):
            return sum(map(sz.contains, sz.split_iter(text, "\n"), repeat(self.needle)))
        # Each matching line has one last match, which is the one with an LF in the gap after it.
        gaps = islice(sz.split_iter(text, self.needle), 1, None)
        return sum(map(sz.contains, gaps, repeat("\n")))

    def indexes(self, window: Bytes, spellings: int, deadline: float | None) -> Iterator[int]:
        """Yield the index, from 0, of each line that holds the literal."""
        text = bytes(self.comparable(window, spellings))
        index = start = 0
        while start < len(text):
            found = sz.find(text, self.needle, start)
            if found < 0:
                return
            index += sz.count(text, "\n", start, found)
            yield index
            index += 1
            start = text.index(b"\n", found) + 1

    def span(self, line: str, deadline: float | None) -> tuple[int, int]:
        """Return the characters that the first match takes up, in a line that has one."""
        text = bytes(normalised(line.encode(), self._ignored))
        start = self._find(text, self._query)
        match = text[start:].decode()[: len(self._query.decode())].encode()
        return position_in(line, text[:start], self._ignored), position_in(line, text[:start] + match, self._ignored)

    def comparable(self, text: Bytes, spellings: int) -> Bytes:
        """Return the text in the form in which a match is the bytes of `needle`."""
        return self._folded(normalised(text, spellings & self._ignored))

    def respell(self, text: str) -> str:
        """Return the text in the form of `needle`. Unlike `comparable`, it treats a letter alike in every text."""
        if text.isascii():
            if self._caseless:
                return text.lower()
            return text
        plain = bytes(normalised(text.encode(), self._ignored))
        if self._caseless:
            plain = sz.utf8_uncased_fold(plain)
        return plain.decode()

    def _folded(self, text: Bytes) -> Bytes:
        """Fold the text as far as this needle can tell. Lowering ASCII alone is several times faster."""
        if not self._caseless:
            return text
        if self.needle.isascii() and not holds_any(text, self._lookalikes):
            return cast(bytes, sz.translate(text, ASCII_LOWER))
        return cast(bytes, sz.utf8_uncased_fold(text))


def _can_overlap(fold: bytes, needle: bytes) -> bool:
    """Tell whether a match can cover some of a character with this fold."""
    ends = any(needle.startswith(fold[cut:]) or needle.endswith(fold[:cut]) for cut in range(1, len(fold)))
    return ends or fold in needle or needle in fold
