"""The lines of a text that match a query. One file and a whole corpus are searched by the same code."""

import re
import unicodedata
from collections.abc import Iterator
from dataclasses import dataclass
from itertools import islice, zip_longest
from typing import TYPE_CHECKING, Protocol

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.match import snippets
from codekeeper.text.match.deadlines import check_deadline
from codekeeper.text.spans import Bytes

if TYPE_CHECKING:
    from codekeeper.text.match.vocabulary import Clue


@dataclass(frozen=True, slots=True)
class Hit:
    """A matching line. `offset` is the character at which the snippet starts, when it shows only part of the line."""

    line: int
    snippet: str
    offset: int | None
    before: tuple[str, ...]
    after: tuple[str, ...]


class Pattern(Protocol):
    """A way to match. A window is valid UTF-8 in whole lines, each with its LF."""

    window_bytes: int
    parallel: bool
    clue: "Clue"

    def occurs(self, text: Bytes, nfc: bool, deadline: float | None) -> bool:
        """Whether any line matches."""

    def count(self, window: Bytes, nfc: bool, deadline: float | None) -> int:
        """How many lines match. `nfc` promises that the window needs no normalising."""

    def indexes(self, window: Bytes, deadline: float | None) -> Iterator[int]:
        """Which lines match, from 0."""

    def span(self, line: str, deadline: float | None) -> tuple[int, int]:
        """The characters of the first match in a line that has one."""


class Matcher:
    """A checked query. Deadlines are `time.monotonic()` values; past one, a method refuses with `timeout`.

    As in grep, the empty line after a final LF is never a hit.
    """

    def __init__(self, query: str, *, regex: bool = False, case_sensitive: bool = False, min_chars: int = 1) -> None:
        _check(query, min_chars)
        # These load native libraries that start-up can do without.
        from codekeeper.text.match.literal import Literal
        from codekeeper.text.match.regex import Regex

        self.pattern: Pattern = Regex(query, case_sensitive) if regex else Literal(query, case_sensitive)

    def count(self, data: Bytes, deadline: float | None = None) -> int:
        """The number of matching lines in UTF-8 bytes."""
        return self.count_lines(terminated(repaired(data)), deadline)

    def count_lines(self, lines: Bytes, deadline: float | None = None, *, nfc: bool = False) -> int:
        """`count` for text that is already `repaired` and `terminated`, without a copy."""
        total = 0
        for _, window in self._windows(lines, 0, deadline):
            total += self.pattern.count(window, nfc, deadline)
        return total

    def hits(
        self, data: Bytes, *, first_line: int = 1, context: int = 0, deadline: float | None = None
    ) -> Iterator[Hit]:
        """One hit for each matching line from `first_line` on, found as it is asked for."""
        text = repaired(data)
        lines, number = terminated(text), max(first_line, 1)
        for start, window in self._windows(lines, _skip_lines(text, 0, number - 1), deadline):
            low, last = start, 0
            for index in self.pattern.indexes(window, deadline):
                check_deadline(deadline)
                low, last = _skip_lines(text, low, index - last), index
                high = lines.index(b"\n", low)
                snippet, offset = snippets.around(text[low:high].decode(), lambda s: self.pattern.span(s, deadline))
                before, after = snippets.before(text, low, context), snippets.after(text, high, context)
                yield Hit(number + index, snippet, offset, before, after)
            if (end := start + len(window)) < len(lines):
                number += last + text.count(b"\n", low, end)

    def _windows(self, lines: Bytes, start: int, deadline: float | None) -> Iterator[tuple[int, Bytes]]:
        """Pieces small enough that the deadline is seen, and other threads run, between them."""
        view = memoryview(lines)
        while start < len(view):
            check_deadline(deadline)
            end = start + self.pattern.window_bytes
            end = len(view) if end >= len(view) else _line_end(view, end)
            yield start, view[start:end]
            start = end


def repaired(data: Bytes) -> bytes:
    """Valid UTF-8, with U+FFFD for what was not."""
    data = bytes(data)
    return data if data.isascii() else data.decode(errors="replace").encode()


def terminated(text: bytes) -> bytes:
    """With an LF after every line, so that texts can be laid end to end and searched as one."""
    return text + b"\n" if text and not text.endswith(b"\n") else text


def _check(query: str, min_chars: int) -> None:
    if len(query) < min_chars:
        raise Refusal("query_too_short", f"Send a query of {min_chars} or more characters.")
    if len(query) > limits.QUERY_CHARS:
        raise Refusal("query_too_long", "Search for a shorter part of the text.", max=limits.QUERY_CHARS)
    if "\n" in query:
        raise Refusal("query_multiline", "A query matches within one line. Search for one, and ask for context_lines.")


def _line_end(view: memoryview, position: int) -> int:
    import stringzilla

    return int(stringzilla.find(view, "\n", position)) + 1


def _skip_lines(text: bytes, start: int, count: int) -> int:
    """Where the line starts that is so many further on, or the end of the text if it has fewer."""
    block, left = limits.KIB, count
    while start < len(text) and (ends := text.count(b"\n", start, start + block)) < left:
        start, left = start + block, left - ends
    if start >= len(text):
        return len(text)
    for _ in range(left):
        start = text.index(b"\n", start) + 1
    return start


# A quote inside a word, as in a Hebrew acronym or in name="value", is part of that word.
_WORD = re.compile(r'"([^"]+)"(?!\S)|(\S+)')


def folded(text: str) -> str:
    """As a caseless `Matcher` compares it."""
    return unicodedata.normalize("NFC", text).casefold()


class Words:
    def __init__(self, query: str) -> None:
        if len(query) > limits.QUERY_CHARS:
            raise Refusal("query_too_long", "Search for fewer words.", max=limits.QUERY_CHARS)
        words = [phrase or word for phrase, word in _WORD.findall(query)]
        if not words:
            raise Refusal("query_too_short", "Send one or more words.")
        distinct = {folded(word): word for word in words}
        self.folded = list(distinct)
        self.matchers = [Matcher(word) for word in distinct.values()]
        self.together = Matcher(" ".join(words)) if len(words) > 1 else None

    def hits(self, text: bytes, count: int, deadline: float) -> list[Hit]:
        """A few lines to show, in order: those with the words together, then one for each word in turn."""

        def first(matcher: Matcher) -> list[Hit]:
            return list(islice(matcher.hits(text, deadline=deadline), count))

        chosen = {hit.line: hit for hit in first(self.together)} if self.together else {}
        for turn in zip_longest(*map(first, self.matchers[:count])) if len(chosen) < count else ():
            for hit in filter(None, turn):
                chosen.setdefault(hit.line, hit)
        return sorted(islice(chosen.values(), count), key=lambda hit: hit.line)
