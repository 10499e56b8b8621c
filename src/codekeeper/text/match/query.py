"""This module finds the lines of a text that match a query. One file and a whole corpus are searched alike."""

import re
import unicodedata
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import TYPE_CHECKING, Protocol

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.match import regex_syntax
from codekeeper.text.match.deadlines import check_deadline
from codekeeper.text.spans import Bytes

if TYPE_CHECKING:
    from codekeeper.text.match.vocabulary import RequiredWords

BOM = "\ufeff"
# Every bit of `spellings` is set, for a text of which nothing is known.
_ALL_SPELLINGS = ~0


@dataclass(frozen=True, slots=True)
class Hit:
    """A hit is a matching line. `offset` is the character at which the snippet starts, if it shows only a part."""

    line: int
    snippet: str
    offset: int | None
    before: tuple[str, ...]
    after: tuple[str, ...]


class Pattern(Protocol):
    """A pattern is one way to match lines, such as by a literal or by a regex.

    A window is valid UTF-8 in whole lines, each with its LF. `spellings` has a bit for each kind of normalising that
    the text may need.
    """

    window_bytes: int
    parallel: bool
    required: "RequiredWords"

    def occurs(self, text: Bytes, spellings: int, deadline: float | None) -> bool:
        """Tell whether any line matches."""

    def count(self, window: Bytes, spellings: int, deadline: float | None) -> int:
        """Count the lines that match."""

    def indexes(self, window: Bytes, spellings: int, deadline: float | None) -> Iterator[int]:
        """Yield the index, from 0, of each line that matches."""

    def span(self, line: str, deadline: float | None) -> tuple[int, int]:
        """Return the characters that the first match takes up, in a line that has one."""


class Matcher:
    """A matcher checks a query once, and then searches any number of texts for it.

    Deadlines are `time.monotonic()` values; past one, a method refuses with `timeout`. As in grep, the empty line after
    a final LF is never a hit. `whole_word` is ripgrep's -w. With `in_escapes`, a literal is also found where the text
    has JSON's escapes for its letters.
    """

    def __init__(
        self,
        query: str,
        *,
        regex: bool = False,
        case_sensitive: bool = False,
        whole_word: bool = False,
        in_escapes: bool = False,
        keeps_indentation: bool = False,
        min_chars: int = 1,
    ) -> None:
        _check(query, min_chars, regex)
        self._trim = _without_line_end if keeps_indentation else _stripped
        # These load native libraries that start-up can do without.
        from codekeeper.text.match.literal import Literal
        from codekeeper.text.match.regex import Regex, WholeWord

        self.pattern: Pattern
        if regex:
            self.pattern = Regex(query, case_sensitive, whole_word=whole_word)
        else:
            literal = Literal(query, case_sensitive, in_escapes=in_escapes)
            self.pattern = WholeWord(literal) if whole_word else literal

    def count(self, data: Bytes, deadline: float | None = None) -> int:
        """Count the matching lines in UTF-8 bytes."""
        return self.count_lines(terminated(repaired(data)), deadline)

    def count_lines(self, lines: Bytes, deadline: float | None = None, *, spellings: int = _ALL_SPELLINGS) -> int:
        """Count the matching lines of a text that is already `repaired` and `terminated`, without a copy."""
        total = 0
        for _, window in self._windows(lines, 0, deadline):
            total += self.pattern.count(window, spellings, deadline)
        return total

    def line_indexes(self, text: bytes, deadline: float | None = None) -> Iterator[int]:
        """Yield the index, from 0, of each matching line in valid UTF-8."""
        lines = terminated(text)
        before = 0
        for start, window in self._windows(lines, 0, deadline):
            for index in self.pattern.indexes(window, _ALL_SPELLINGS, deadline):
                check_deadline(deadline)
                yield before + index
            before += lines.count(b"\n", start, start + len(window))

    def hits(
        self, data: Bytes, *, first_line: int = 1, context: int = 0, deadline: float | None = None
    ) -> Iterator[Hit]:
        """Yield a hit for each matching line from `first_line` on. Each is found only when it is asked for."""
        return self.hits_in_valid(repaired(data), _ALL_SPELLINGS, first_line, context, deadline)

    def hits_in_valid(
        self, text: bytes, spellings: int, first_line: int, context: int, deadline: float | None
    ) -> Iterator[Hit]:
        """Yield the hits of a text that is already `repaired`, and whose spellings are known."""
        lines = terminated(text)
        # The number of the current window's first line.
        number = max(first_line, 1)
        for start, window in self._windows(lines, _skip_lines(text, 0, number - 1), deadline):
            line_start = start
            last_index = 0
            for index in self.pattern.indexes(window, spellings, deadline):
                check_deadline(deadline)
                line_start = _skip_lines(text, line_start, index - last_index)
                line_end = lines.index(b"\n", line_start)
                last_index = index
                line = text[line_start:line_end].decode()
                snippet, offset = snippet_of(line, lambda whole: self.pattern.span(whole, deadline), self._trim)
                before = tuple(map(self._context, _lines_before(text, line_start, context)))
                after = tuple(map(self._context, _lines_after(text, line_end, context)))
                yield Hit(number + index, snippet, offset, before, after)
            window_end = start + len(window)
            if window_end < len(lines):
                number += last_index + text.count(b"\n", line_start, window_end)

    def _context(self, line: bytes) -> str:
        return _head(self._trim(line.decode()), limits.SNIPPET_BYTES).rstrip()

    def _windows(self, lines: Bytes, start: int, deadline: float | None) -> Iterator[tuple[int, Bytes]]:
        """Yield pieces with their offsets, so small that the deadline is seen, and other threads run, between them."""
        view = memoryview(lines)
        while start < len(view):
            check_deadline(deadline)
            end = start + self.pattern.window_bytes
            if end < len(view):
                end = _line_end(view, end)
            yield start, view[start:end]
            start = end


def repaired(data: Bytes) -> bytes:
    """Return the data as valid UTF-8, with U+FFFD for what was not."""
    data = bytes(data)
    if data.isascii():
        return data
    return data.decode(errors="replace").encode()


def terminated(text: bytes) -> bytes:
    """Return the text with an LF after every line, so that texts can be laid end to end and searched as one."""
    if text and not text.endswith(b"\n"):
        return text + b"\n"
    return text


def _check(query: str, min_chars: int, is_regex: bool) -> None:
    if len(query) < min_chars:
        raise Refusal("query_too_short", f"Send a query of {min_chars} or more characters.")
    if len(query) > limits.QUERY_CHARS:
        raise Refusal("query_too_long", "Search for a shorter part of the text.", max=limits.QUERY_CHARS)
    if "\n" in query or (is_regex and regex_syntax.asks_for_line_end(query)):
        raise Refusal("query_multiline", "A query matches within one line. Search for one, and ask for context_lines.")


def _line_end(view: memoryview, position: int) -> int:
    import stringzilla

    return int(stringzilla.find(view, "\n", position)) + 1


def _skip_lines(text: bytes, start: int, count: int) -> int:
    """Return where the line starts that is so many further on, or the end of the text if it has fewer."""
    block = limits.KIB
    left = count
    while start < len(text):
        line_ends = text.count(b"\n", start, start + block)
        if line_ends >= left:
            for _ in range(left):
                start = text.index(b"\n", start) + 1
            return start
        start += block
        left -= line_ends
    return len(text)


def _stripped(line: str) -> str:
    return line.removeprefix(BOM).strip()


def _without_line_end(line: str) -> str:
    return line.removeprefix(BOM).rstrip()


def snippet_of(
    line: str, locate: Callable[[str], tuple[int, int]], trim: Callable[[str], str] = _stripped
) -> tuple[str, int | None]:
    """Return the trimmed line; or, if that is too long, the part round the match and the character where it starts."""
    whole = trim(line)
    if _head(whole, limits.SNIPPET_BYTES) == whole:
        return whole, None
    start, end = locate(line)
    match = _head(line[start:end], limits.SNIPPET_BYTES)
    room = limits.SNIPPET_BYTES - len(match.encode())
    trailing = len(_head(line[end:].rstrip(), room // 2).encode())
    start -= len(_tail(line[:start], room - trailing))
    piece = _head(line[start:], limits.SNIPPET_BYTES)
    shown = piece.removeprefix(BOM).lstrip()
    return shown.rstrip(), start + len(piece) - len(shown)


def _lines_before(text: bytes, start: int, count: int) -> tuple[bytes, ...]:
    """Return up to `count` lines before the one that begins at byte `start`."""
    lines: list[bytes] = []
    while start > 0 and len(lines) < count:
        end = start - 1
        start = text.rfind(b"\n", 0, end) + 1
        lines.append(text[start:end])
    return tuple(reversed(lines))


def _lines_after(text: bytes, end: int, count: int) -> tuple[bytes, ...]:
    """Return up to `count` lines after the one that ends at byte `end`."""
    lines: list[bytes] = []
    while end < len(text) and len(lines) < count:
        start = end + 1
        end = text.find(b"\n", start)
        if end < 0:
            end = len(text)
        lines.append(text[start:end])
    return tuple(lines)


def _head(text: str, size: int) -> str:
    """Return as much of the start of a text as fits in `size` bytes."""
    return text[:size].encode()[:size].decode(errors="ignore")


def _tail(text: str, size: int) -> str:
    """Return as much of the end of a text as fits in `size` bytes."""
    return _head(text[: -size - 1 : -1], size)[::-1]


# A quote inside a word, as in a Hebrew acronym or in name="value", is part of that word.
_WORD = re.compile(r'"([^"]+)"(?!\S)|(\S+)')


def folded(text: str) -> str:
    """Return the text as a caseless `Matcher` compares it."""
    if text.isascii():
        return text.lower()
    from codekeeper.text.match.spelling import HEBREW, normalised

    composed = unicodedata.normalize("NFC", text).encode(errors="replace")
    return bytes(normalised(composed, HEBREW) or composed).decode().casefold()


class Words:
    """This query has several words or quoted phrases, each of which has to be found."""

    def __init__(self, query: str) -> None:
        if len(query) > limits.QUERY_CHARS:
            raise Refusal("query_too_long", "Search for fewer words.", max=limits.QUERY_CHARS)
        words = [phrase or word for phrase, word in _WORD.findall(query)]
        if not words:
            raise Refusal("query_too_short", "Send one or more words.")
        distinct = {folded(word): word for word in words}
        self.folded = list(distinct)
        self.matchers = [Matcher(word, in_escapes=True) for word in distinct.values()]
        self.together = None
        if len(words) > 1:
            self.together = Matcher(" ".join(words), in_escapes=True)

    def hits(self, text: bytes, count: int, deadline: float) -> list[Hit]:
        """Return a few lines to show, in order: those with the words together, then one for each word in turn."""

        def first(matcher: Matcher) -> list[Hit]:
            return list(islice(matcher.hits(text, deadline=deadline), count))

        chosen = {}
        if self.together:
            chosen = {hit.line: hit for hit in first(self.together)}
        if len(chosen) < count:
            hits_by_word = [first(matcher) for matcher in self.matchers[:count]]
            for turn in zip_longest(*hits_by_word):
                for hit in filter(None, turn):
                    chosen.setdefault(hit.line, hit)
        return sorted(islice(chosen.values(), count), key=lambda hit: hit.line)
