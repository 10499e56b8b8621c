"""This module finds every occurrence of a query, by the rules by which a search finds the lines that hold one."""

from collections.abc import Iterator
from functools import partial
from itertools import islice
from typing import Any, Protocol

import re2

from codekeeper.text.match import regex_syntax
from codekeeper.text.match.deadlines import check_deadline
from codekeeper.text.match.literal import Literal
from codekeeper.text.match.regex import check_pattern, compile_with_groups, in_time
from codekeeper.text.match.spelling import DECOMPOSED, normalised

# The characters that an occurrence takes up, and then those of each group. A group that took no part is empty.
Spans = list[tuple[int, int]]

_BATCH = 1_000
_NO_SPAN = (-1, -1)
# In UTF-8, these are the bytes of a character after its first.
_CONTINUATION_BYTES = range(0x80, 0xC0)


class OccurrenceFinder(Protocol):
    """A finder locates a query in a text that it has respelt."""

    keeps_cr: bool
    """Whether the query asks for a CR, which is otherwise part of a line's end."""
    spans_lines: bool
    """Whether the query asks for a line end."""
    takes_many_lines: bool
    """Whether it finds in several lines at once just what it finds in each of them."""

    def respell(self, text: str) -> str:
        """Return the text in the form in which it is compared."""

    def find(self, text: str, deadline: float) -> Iterator[Spans]:
        """Yield the occurrences in a respelt text, from the left and without overlaps."""


class LiteralFinder:
    """This finder looks for a literal."""

    def __init__(self, query: str, *, case_sensitive: bool, whole_word: bool) -> None:
        self.keeps_cr = "\r" in query
        self.spans_lines = "\n" in query
        self.takes_many_lines = True
        self._literal = Literal(query, case_sensitive)
        self._needle = self._literal.needle.decode()
        self._whole_word = whole_word

    def respell(self, text: str) -> str:
        """Return the text in the form in which it is compared."""
        return self._literal.respell(text)

    def find(self, text: str, deadline: float) -> Iterator[Spans]:
        """Yield the occurrences in a respelt text."""
        needle = self._needle
        start = text.find(needle)
        while start >= 0:
            check_deadline(deadline)
            end = start + len(needle)
            if self._whole_word and _touches_a_word(text, start, end):
                start = text.find(needle, start + 1)
            else:
                yield [(start, end)]
                start = text.find(needle, end)


def _touches_a_word(text: str, start: int, end: int) -> bool:
    neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
    return any(map(regex_syntax.is_word_character, neighbours))


class RegexFinder:
    """This finder looks for a valid RE2 pattern. As in sed, no empty match counts right after another match."""

    def __init__(self, query: str, *, case_sensitive: bool, whole_word: bool) -> None:
        check_pattern(query, case_sensitive)
        self.keeps_cr = regex_syntax.asks_for_cr(query)
        self.spans_lines = regex_syntax.asks_for_line_end(query)
        composed = regex_syntax.composed(query)
        self._ignored = 0
        if composed is not None:
            self._ignored = DECOMPOSED
        self._whole_word = whole_word
        # A whole word takes along the character before it, which may be a line end.
        self.takes_many_lines = not (whole_word or self.spans_lines)
        compiled = partial(compile_with_groups, case_sensitive=case_sensitive, within_lines=self.takes_many_lines)

        source = f"({regex_syntax.with_plain_groups(composed or query, self.spans_lines)})"
        if whole_word:
            source = rf"\W{source}(?:\W|\z)"
        self._program = compiled(source)
        self._framed_program = None
        if regex_syntax.asks_for_words(source):
            self._framed_program = compiled(regex_syntax.framed(source))

    def respell(self, text: str) -> str:
        """Return the text in the form in which it is compared."""
        if text.isascii():
            return text
        return bytes(normalised(text.encode(), self._ignored)).decode()

    def find(self, text: str, deadline: float) -> Iterator[Spans]:
        """Yield the occurrences in a respelt text."""
        found = self._find(text, deadline)
        work = len(text) * self._program.programsize
        while True:
            batch = in_time(lambda: list(islice(found, _BATCH)), work, deadline)
            if not batch:
                return
            yield from batch

    def _find(self, text: str, deadline: float) -> Iterator[Spans]:
        # A whole word takes the character before it along, so the first one needs such a character too.
        lead = "\n" if self._whole_word else ""
        if self._framed_program is None or text.isascii():
            encoded = _EncodedText(self._program, lead + text, width=1)
        else:
            framed = regex_syntax.framed_text(lead + text).replace("\n", "\n\n\n")
            encoded = _EncodedText(self._framed_program, framed, width=regex_syntax.FRAME_WIDTH)

        position = 0
        previous_end = -1
        while position <= len(text):
            check_deadline(deadline)
            spans = encoded.search(position, deadline)
            if spans is None:
                return
            if lead:
                spans = [(max(start - 1, 0), max(end - 1, 0)) for start, end in spans]
            start, end = spans[0]
            if start < end or start != previous_end:
                yield spans
            previous_end = end
            position = max(end, start + 1)


class _EncodedText:
    """An encoded text is the bytes that RE2 reads, with `width` characters standing for each of the real text."""

    def __init__(self, program: Any, text: str, width: int) -> None:
        # The binding's own call gives all spans at once. Its wrapper costs more than the match itself.
        self._match = partial(program._regexp.Match, re2._Anchor.UNANCHORED)
        self._data = text.encode()
        self._text = text
        self._width = width
        self._is_plain = width == 1 and text.isascii()
        # The last place that was converted, in characters of `text` and in bytes.
        self._character = 0
        self._byte = 0

    def search(self, position: int, deadline: float) -> Spans | None:
        """Return the groups of the first match at or after a character of the real text, in such characters."""
        data = self._data
        if self._is_plain:
            whole, *groups = self._match(data, position, len(data))
            if whole == _NO_SPAN:
                return None
            return [(0, 0) if span == _NO_SPAN else span for span in groups]

        character = position * self._width
        while character <= len(self._text):
            whole, *groups = self._match(data, self._byte_of(character), len(data))
            if whole == _NO_SPAN:
                break
            # A match counts only if it starts between two characters of the real text.
            start = whole[0]
            while start < len(data) and data[start] in _CONTINUATION_BYTES:
                start += 1
            self._character += len(data[self._byte : start].decode())
            self._byte = start
            into_frame = self._character % self._width
            if start == whole[0] and not into_frame:
                return [self._characters_of(span) for span in groups]
            character = self._character
            if into_frame:
                character += self._width - into_frame
            check_deadline(deadline)
        return None

    def _byte_of(self, character: int) -> int:
        if character >= self._character:
            self._byte += len(self._text[self._character : character].encode())
        else:
            self._byte -= len(self._text[character : self._character].encode())
        self._character = character
        return self._byte

    def _characters_of(self, span: tuple[int, int]) -> tuple[int, int]:
        if span == _NO_SPAN:
            return 0, 0
        start_byte, end_byte = span
        start = self._character + len(self._data[self._byte : start_byte].decode())
        end = start + len(self._data[start_byte:end_byte].decode())
        return start // self._width, end // self._width
