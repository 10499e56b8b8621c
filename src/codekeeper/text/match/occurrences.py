"""Finds every occurrence of a query, by the rules by which a search finds the lines that hold one."""

from collections.abc import Iterator
from itertools import islice
from typing import Any, Protocol

from codekeeper.text.match import regex_syntax
from codekeeper.text.match.deadlines import check_deadline
from codekeeper.text.match.literal import Literal
from codekeeper.text.match.regex import check_pattern, compile_with_groups, in_time
from codekeeper.text.match.spelling import DECOMPOSED, normalised

# The characters that an occurrence takes up, and then those of each group. A group that took no part is empty.
Spans = list[tuple[int, int]]

_BATCH = 1_000


class OccurrenceFinder(Protocol):
    """A finder locates a query in a text that it has respelt."""

    keeps_cr: bool
    """Whether the query asks for a CR, which is otherwise part of a line's end."""
    spans_lines: bool
    """Whether the query asks for a line end."""

    def respell(self, text: str) -> str:
        """Return the text in the form in which it is compared."""

    def find(self, text: str, deadline: float) -> Iterator[Spans]:
        """Yield the occurrences in a respelt text, from the left and without overlaps."""


class LiteralFinder:
    """This finder looks for a literal."""

    def __init__(self, query: str, *, case_sensitive: bool, whole_word: bool) -> None:
        self.keeps_cr = "\r" in query
        self.spans_lines = "\n" in query
        self._literal = Literal(query, case_sensitive)
        self._whole_word = whole_word

    def respell(self, text: str) -> str:
        """Return the text in the form in which it is compared."""
        return self._literal.respell(text)

    def find(self, text: str, deadline: float) -> Iterator[Spans]:
        """Yield the occurrences in a respelt text."""
        needle = self._literal.needle.decode()
        start = text.find(needle)
        while start >= 0:
            check_deadline(deadline)
            end = start + len(needle)
            neighbours = text[max(start - 1, 0) : start] + text[end : end + 1]
            if self._whole_word and any(map(regex_syntax.is_word_character, neighbours)):
                start = text.find(needle, start + 1)
            else:
                yield [(start, end)]
                start = text.find(needle, end)


class RegexFinder:
    """This finder looks for a valid RE2 pattern. As in sed, no empty match counts right after another match."""

    def __init__(self, query: str, *, case_sensitive: bool, whole_word: bool) -> None:
        check_pattern(query, case_sensitive)
        self.keeps_cr = regex_syntax.asks_for_cr(query)
        self.spans_lines = regex_syntax.asks_for_line_end(query)
        composed = regex_syntax.composed(query)
        self._ignored = 0 if composed is None else DECOMPOSED
        self._whole_word = whole_word

        source = f"({regex_syntax.with_plain_groups(composed or query, self.spans_lines)})"
        if whole_word:
            source = rf"\W{source}(?:\W|\z)"
        self._program = compile_with_groups(source, case_sensitive)
        self._framed_program = None
        if regex_syntax.asks_for_words(source):
            # Whole frames are skipped, so that no match starts inside one.
            self._framed_program = compile_with_groups(f"(?s:...)*?{regex_syntax.framed(source)}", case_sensitive)

    def respell(self, text: str) -> str:
        """Return the text in the form in which it is compared."""
        if text.isascii():
            return text
        return bytes(normalised(text.encode(), self._ignored)).decode()

    def find(self, text: str, deadline: float) -> Iterator[Spans]:
        """Yield the occurrences in a respelt text."""
        found = self._find(text, deadline)
        work = len(text) * self._program.programsize
        while batch := in_time(lambda: list(islice(found, _BATCH)), work, deadline):
            yield from batch

    def _find(self, text: str, deadline: float) -> Iterator[Spans]:
        # A whole word takes the character before it along, so the first one needs such a character too.
        lead = "\n" if self._whole_word else ""
        if self._framed_program is None or text.isascii():
            search = self._program.search
            subject = _Subject(lead + text, width=1)
        else:
            search = self._framed_program.match
            subject = _Subject(regex_syntax.framed_text(lead + text).replace("\n", "\n\n\n"), width=3)

        position = 0
        previous_end = -1
        while position <= len(text):
            check_deadline(deadline)
            match = search(subject.data, subject.advance_to(position))
            if match is None:
                return
            spans = subject.spans(match, shift=-len(lead))
            start, end = spans[0]
            if start < end or start != previous_end:
                yield spans
            previous_end = end
            position = max(end, start + 1)


class _Subject:
    """A subject is a text as RE2 reads it, in bytes, with `width` characters standing for each of the real text."""

    def __init__(self, text: str, width: int) -> None:
        self.data = text.encode()
        self._text = text
        self._width = width
        self._position = 0
        self._byte = 0

    def advance_to(self, position: int) -> int:
        """Move on to a character of the real text, and return its first byte."""
        self._byte += len(self._text[self._position * self._width : position * self._width].encode())
        self._position = position
        return self._byte

    def spans(self, match: Any, shift: int) -> Spans:
        """Return the characters of each group of a match that was found from the current place."""
        spans = []
        for group in range(1, match.re.groups + 1):
            start, end = match.span(group)
            if start < 0:
                spans.append((0, 0))
            else:
                spans.append((self._position_of(start) + shift, self._position_of(end) + shift))
        return spans

    def _position_of(self, byte: int) -> int:
        return self._position + len(self.data[self._byte : byte].decode()) // self._width
