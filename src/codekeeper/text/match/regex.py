"""This module matches a regular expression with RE2, whose time is linear in the text.

A sieve first picks out the lines that may match. Where a pattern asks for words, lines beyond ASCII are framed, as
`regex_syntax.framed_text` explains.
"""

import re
import time
from bisect import bisect_left
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from functools import cache, cached_property, partial
from itertools import islice
from threading import Thread
from typing import Any, TypeVar

import re2
import stringzilla as sz

from codekeeper.limits import KIB
from codekeeper.refusal import Refusal
from codekeeper.text.match import regex_syntax
from codekeeper.text.match.deadlines import check_deadline, timeout
from codekeeper.text.match.literal import Literal
from codekeeper.text.match.sieves import LiteralSieve, ShapeSieve
from codekeeper.text.match.spelling import ANY, DECOMPOSED, normalised, position_in
from codekeeper.text.match.vocabulary import RequiredWords
from codekeeper.text.spans import Bytes

BOM = "\ufeff".encode()
_BEYOND_ASCII = bytes(range(128, 256))
_MAY_BE_WORD = re.compile(rb"[\w\x80-\xff]")
_LINES_BEYOND_ASCII = re.compile(rb"(?:[^\n\x80-\xff]*+[\x80-\xff].*+\n)++")

# A call into RE2 costs as much as reading 1 KB, so where matching lines lie close, one call takes many.
LEAP_LINES = 16
CLOSE_BYTES = 2 * KIB
_STREAK_BEFORE_LEAPING = 4
# A shorter literal is on too many lines.
WORTH_SIEVING = 2
# Bytes times instructions that RE2 gets through in a second or two, at its slowest.
BRIEF_WORK = 2**27

T = TypeVar("T")


class Regex:
    """This `Pattern` looks for a regular expression within each line."""

    window_bytes = 512 * KIB

    def __init__(self, query: str, case_sensitive: bool, *, whole_word: bool = False) -> None:
        check_pattern(query, case_sensitive)
        composed = regex_syntax.composed(query)
        self._ignored = 0
        if composed is not None:
            query = composed
            self._ignored = DECOMPOSED
        self._case_sensitive = case_sensitive
        self._source = regex_syntax.for_lines(query)
        if whole_word:
            self._source = rf"(?:(?m:^)|\W)(?:{self._source})(?:\W|(?m:$))"
        self._program = _Program(self._source, case_sensitive)
        self._asks_for_words = regex_syntax.asks_for_words(self._source)
        self._keeps_cr = regex_syntax.asks_for_cr(query)

        required = regex_syntax.required(query)
        keeps_case = case_sensitive and not regex_syntax.sets_flags(query)
        shortest = min(map(len, required), default=0)
        shape = None
        if shortest <= WORTH_SIEVING:
            shape = _rarest_shape(query, keeps_case)
        self._sieve = shape or LiteralSieve(required, keeps_case)
        self.required = RequiredWords(*map(str.encode, required))
        # RE2 releases the GIL and the sieve holds it, so threads only help where the sieve has little to go on.
        self.parallel = not shape and shortest < WORTH_SIEVING

    def occurs(self, text: Bytes, spellings: int, deadline: float | None) -> bool:
        """Tell whether any line matches."""
        return next(self._indexes(normalised(text, spellings & self._ignored), deadline), None) is not None

    def count(self, window: Bytes, spellings: int, deadline: float | None) -> int:
        """Count the lines that match."""
        text = self._plain(self._sieve.lines(normalised(window, spellings & self._ignored)))
        parts = list(self._parts(text))
        if len(parts) > 2:
            # Order does not matter to a count, so each kind of line is searched in one go.
            unframed_lines = b"".join(part for part, framed in parts if not framed)
            framed_lines = b"".join(part for part, framed in parts if framed)
            parts = [(unframed_lines, False), (framed_lines, True)]
        return sum(self._count(part, framed, deadline) for part, framed in parts)

    def indexes(self, window: Bytes, spellings: int, deadline: float | None) -> Iterator[int]:
        """Yield the index, from 0, of each line that matches."""
        return self._indexes(normalised(window, spellings & self._ignored), deadline)

    def span(self, line: str, deadline: float | None) -> tuple[int, int]:
        """Return the characters that the first match takes up, in a line that has one."""
        plain = bytes(self._plain(normalised(line.encode() + b"\n", self._ignored)))[:-1]
        framed = self._asks_for_words and not plain.isascii()
        program, text = self._prepared(plain, framed)

        def position(offset: int) -> int:
            """Turn an offset in the bytes that were searched into one in the characters of the line."""
            characters = len(bytes(text[:offset]).decode(errors="ignore"))
            if framed:
                characters //= regex_syntax.FRAME_WIDTH
            head = plain.decode()[:characters].encode()
            if line.startswith("\ufeff"):
                head = BOM + head
            return position_in(line, head, self._ignored)

        start, end = program.span(text, deadline)
        return position(start), position(end)

    def _count(self, text: Bytes, framed: bool, deadline: float | None) -> int:
        if framed:
            # Frame only the lines that may match, unless they are many.
            lines = bytes(text).split(b"\n")
            most = len(lines) // 8 + 8
            chosen = list(islice(self._loose_program.indexes(bytes(text), deadline), most))
            if len(chosen) < most:
                text = b"".join(lines[index] + b"\n" for index in chosen)
        program, text = self._prepared(text, framed)
        return program.count(text, deadline)

    def _indexes(self, window: Bytes, deadline: float | None) -> Iterator[int]:
        if not self._sieve.passes(window):
            return
        before = 0
        for part, framed in self._parts(self._plain(window)):
            if not self._asks_for_words or self._sieve.passes(part):
                program, text = self._prepared(part, framed)
                yield from (before + index for index in program.indexes(bytes(text), deadline))
            before += sz.count(part, "\n")

    def _parts(self, text: Bytes) -> Iterator[tuple[Bytes, bool]]:
        """Yield runs of lines, and whether each must be framed. That is slow, so lines of ASCII are spared it."""
        view = memoryview(text)
        start = 0
        while self._asks_for_words and start < len(view):
            found = sz.find_first_of(view[start:], _BEYOND_ASCII)
            if found < 0:
                break
            line_start = start + sz.rfind(view[start : start + found + 1], "\n") + 1
            run = _LINES_BEYOND_ASCII.match(view, line_start)
            assert run
            if line_start > start:
                yield view[start:line_start], False
            yield view[line_start : run.end()], True
            start = run.end()

        # A whole text goes on as it came, since bytes made from a view are a copy.
        rest = view[start:] if start else text
        if rest:
            yield rest, False

    def _prepared(self, text: Bytes, framed: bool) -> tuple["_Program", Bytes]:
        """Return the program to run, and the text in the form that this program reads."""
        if not framed:
            return self._program, text
        return self._framed_program, regex_syntax.framed_text(bytes(text).decode()).encode()

    @cached_property
    def _framed_program(self) -> "_Program":
        # An empty match must not lie inside a frame.
        after = f"(?:{regex_syntax.FRAMED_CHARACTER}|(?m:$))"
        return _Program(regex_syntax.framed(self._source), self._case_sensitive, after)

    @cached_property
    def _loose_program(self) -> "_Program":
        return _Program(regex_syntax.loosened(self._source), self._case_sensitive)

    def _plain(self, window: Bytes) -> Bytes:
        """Return the lines without a BOM before them or a CR after, unless the pattern looks for that CR."""
        if sz.contains(window, BOM):
            window = bytes(window).removeprefix(BOM).replace(b"\n" + BOM, b"\n")
        if not self._keeps_cr and sz.contains(window, "\r"):
            window = bytes(window).replace(b"\r\n", b"\n")
        return window


class WholeWord:
    """This `Pattern` looks for a literal with no word character on either side.

    The literal folds the text, and a regex finds the edges.
    """

    window_bytes = 512 * KIB
    parallel = False

    def __init__(self, literal: Literal) -> None:
        self._literal = literal
        self._regex = Regex(regex_syntax.quoted(literal.needle.decode()), True, whole_word=True)
        self.required = literal.required

    def occurs(self, text: Bytes, spellings: int, deadline: float | None) -> bool:
        """Tell whether any line has the literal as a whole word."""
        if not self._literal.occurs(text, spellings, deadline):
            return False
        # Most often the first occurrence settles it.
        folded = self._literal.comparable(text, spellings)
        needle = self._literal.needle
        start = sz.find(folded, needle)
        end = start + len(needle)
        edges = bytes(folded[max(start - 1, 0) : start]) + bytes(folded[end : end + 1])
        if start >= 0 and not _MAY_BE_WORD.search(edges):
            return True
        return self._regex.count(folded, ANY, deadline) > 0

    def count(self, window: Bytes, spellings: int, deadline: float | None) -> int:
        """Count the lines that have the literal as a whole word."""
        return self._regex.count(self._literal.comparable(window, spellings), ANY, deadline)

    def indexes(self, window: Bytes, spellings: int, deadline: float | None) -> Iterator[int]:
        """Yield the index, from 0, of each line that has the literal as a whole word."""
        return self._regex.indexes(self._literal.comparable(window, spellings), ANY, deadline)

    def span(self, line: str, deadline: float | None) -> tuple[int, int]:
        """Return the characters that the first whole word takes up, in a line that has one."""

        def folded_length(end: int) -> int:
            return int(sz.utf8_count(self._literal.comparable(line[:end].encode(), ANY)))

        folded = bytes(self._literal.comparable(line.encode(), ANY)).decode()
        folded_start, _ = self._regex.span(folded, deadline)
        # Folding changes lengths, so search for the place in the line that folds to as much.
        skipped = bisect_left(range(len(line)), folded_start, key=folded_length)
        start, end = self._literal.span(line[skipped:], deadline)
        return skipped + start, skipped + end


class _Program:
    """A program is a compiled pattern that steps from one matching line to the next."""

    def __init__(self, source: str, case_sensitive: bool, followed_by: str = "") -> None:
        self._case_sensitive = case_sensitive
        self._regex = _compile(source, case_sensitive)
        self._size: int = self._regex.programsize
        # Up to the end of the next matching line. Only \C can take an LF, and the query has none.
        self._step_source = rf"\C*?(?:{source}){followed_by}.*(?m:$)\C"
        self._step = _compile(self._step_source, case_sensitive)

    def count(self, text: Bytes, deadline: float | None) -> int:
        """Count the lines that match."""
        return self._in_time(lambda: self._count(text, deadline), len(text), deadline)

    def indexes(self, text: bytes, deadline: float | None) -> Iterator[int]:
        """Yield the index, from 0, of each line that matches."""
        lines = start = 0
        while True:
            match = self._in_time(partial(self._step.match, text, start), len(text) - start, deadline)
            if match is None:
                return
            lines += text.count(b"\n", start, match.end())
            start = match.end()
            yield lines - 1

    def span(self, line: Bytes, deadline: float | None) -> tuple[int, int]:
        """Return the bytes that the first match takes up, in a line that has one."""
        start, end = self._in_time(partial(self._regex.search, line), len(line), deadline).span()
        return start, end

    def _count(self, text: Bytes, deadline: float | None) -> int:
        count = start = 0
        # How many matching lines in a row have each been close to the one before.
        streak = 0
        while start < len(text):
            match = self._step.match(text, start)
            if match is None:
                break
            if match.end() - start < CLOSE_BYTES:
                streak += 1
            else:
                streak = 0
            count += 1
            start = match.end()
            if streak == _STREAK_BEFORE_LEAPING and self._leap:
                while match := self._leap.match(text, start, start + LEAP_LINES * CLOSE_BYTES):
                    check_deadline(deadline)
                    count += LEAP_LINES
                    start = match.end()
                # The lines on which the leap failed are taken one at a time.
                streak = -LEAP_LINES
            check_deadline(deadline)
        return count

    @cached_property
    def _leap(self) -> Any:
        """Return the regex that takes `LEAP_LINES` steps in one call."""
        try:
            return _compile(self._step_source * LEAP_LINES, self._case_sensitive)
        except Refusal:
            return None  # Too large for RE2: go line by line.

    def _in_time(self, work: Callable[[], T], size: int, deadline: float | None) -> T:
        return in_time(work, size * self._size, deadline)


def in_time(work: Callable[[], T], cost: int, deadline: float | None) -> T:
    """Do work whose cost is its bytes times its program's size, or refuse at the deadline.

    RE2 cannot be interrupted, so what may take long runs in a thread that the caller can leave behind.
    """
    if deadline is None or cost < BRIEF_WORK:
        return work()
    result: Future[T] = Future()

    def run() -> None:
        try:
            result.set_result(work())
        except Exception as error:  # noqa: BLE001 - raised again in the caller
            result.set_exception(error)

    Thread(target=run, daemon=True).start()
    try:
        return result.result(deadline - time.monotonic())
    except TimeoutError:
        raise timeout() from None


def check_pattern(pattern: str, case_sensitive: bool) -> None:
    """Refuse a pattern that is not valid, or that could match part of a character."""
    _compile(pattern, case_sensitive)
    if r"\C" in regex_syntax.tokens(pattern):
        raise _invalid("a match of a single byte")


def compile_with_groups(pattern: str, case_sensitive: bool, *, within_lines: bool = False) -> Any:
    """Compile a pattern whose groups are captured. It may match a line end, unless it is to stay `within_lines`."""
    return _compile(pattern, case_sensitive, within_lines=within_lines, captures=True)


def _rarest_shape(query: str, case_sensitive: bool) -> ShapeSieve | None:
    """Return the sieve for the pattern's rarest row of ASCII classes, if one is rare enough to be worth it."""

    @cache
    def members(token: str) -> bytes:
        return b"".join(_compile(token, case_sensitive).findall(bytes(range(128))))

    sieves = []
    for row in regex_syntax.ascii_rows(query):
        classes = [members(token) for token in row]
        if all(classes):
            sieves.append(ShapeSieve(classes, case_sensitive))
    worthwhile = [sieve for sieve in sieves if sieve.worth >= WORTH_SIEVING]
    return max(worthwhile, key=lambda sieve: sieve.worth, default=None)


def _compile(pattern: str, case_sensitive: bool, *, within_lines: bool = True, captures: bool = False) -> Any:
    options = re2.Options()
    options.case_sensitive = case_sensitive
    options.never_nl = within_lines
    options.never_capture = not captures
    options.log_errors = False
    try:
        return re2.compile(pattern.encode(), options)
    except re2.error as error:
        # RE2 quotes the pattern after the colon.
        raise _invalid(error.args[0].partition(b":")[0].decode()) from None


def _invalid(fault: str) -> Refusal:
    return Refusal(
        "invalid_pattern",
        f"The pattern is not valid: {fault}. The syntax is RE2's, without lookaround or backreferences. "
        "Leave out regex to search for the text as it is.",
    )
