"""Matching a regular expression with RE2, whose time is linear in the text."""

import time
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import Future
from functools import cached_property, partial
from threading import Thread
from typing import Any, TypeVar

import re2
import stringzilla as sz

from codekeeper.limits import KIB
from codekeeper.refusal import Refusal
from codekeeper.text.match import regex_syntax
from codekeeper.text.match.deadlines import check_deadline, timeout
from codekeeper.text.match.literal import ASCII_LOWER, holds_any
from codekeeper.text.match.vocabulary import Clue
from codekeeper.text.spans import Bytes

BOM = "\ufeff".encode()


# A call into RE2 costs as much as reading 1 KB, so where matching lines lie close, one call takes many.
LEAP_LINES = 16
CLOSE_BYTES = 2 * KIB
# Bytes times instructions that RE2 gets through in a second or two, at its slowest.
BRIEF_WORK = 2**27

T = TypeVar("T")


class Regex:
    window_bytes = 512 * KIB

    def __init__(self, query: str, case_sensitive: bool) -> None:
        self._size: int = _compile(query, case_sensitive).programsize
        if r"\C" in regex_syntax.tokens(query):
            raise _invalid("a match of a single byte")
        self._case_sensitive = case_sensitive
        source = regex_syntax.for_lines(query)
        self._regex = _compile(source, case_sensitive)
        # Up to the end of the next matching line. Only \C can take an LF, and the query has none.
        self._step_source = rf"\C*?(?:{source}).*(?m:$)\C"
        self._step = _compile(self._step_source, case_sensitive)
        self._keeps_cr = regex_syntax.asks_for_cr(query)
        required = regex_syntax.required(query)
        self._sieve = Sieve(required, case_sensitive and not regex_syntax.sets_flags(query))
        self.clue = Clue(*map(str.encode, required))
        # RE2 releases the GIL and the sieve holds it, so threads only help where the sieve has little to go on.
        self.parallel = min(map(len, required), default=0) < 2

    def occurs(self, text: Bytes, nfc: bool, deadline: float | None) -> bool:
        return next(self.indexes(text, deadline), None) is not None

    def count(self, window: Bytes, nfc: bool, deadline: float | None) -> int:
        text = self._plain(self._sieve.lines(window))
        return self._in_time(lambda: self._count(text, deadline), len(text), deadline)

    def indexes(self, window: Bytes, deadline: float | None) -> Iterator[int]:
        if not self._sieve.passes(window):
            return
        text = bytes(self._plain(window))
        lines = start = 0
        while match := self._in_time(partial(self._step.match, text, start), len(text) - start, deadline):
            lines += text.count(b"\n", start, match.end())
            start = match.end()
            yield lines - 1

    def span(self, line: str, deadline: float | None) -> tuple[int, int]:
        text = bytes(self._plain(line.encode() + b"\n"))[:-1]
        match = self._in_time(partial(self._regex.search, text), len(text), deadline)
        start, end = (len(text[:at].decode(errors="ignore")) + line.startswith("\ufeff") for at in match.span())
        return start, end

    def _count(self, text: Bytes, deadline: float | None) -> int:
        count = start = streak = 0
        while start < len(text) and (match := self._step.match(text, start)):
            streak = streak + 1 if match.end() - start < CLOSE_BYTES else 0
            count, start = count + 1, match.end()
            if streak == 4 and self._leap:
                while match := self._leap.match(text, start, start + LEAP_LINES * CLOSE_BYTES):
                    check_deadline(deadline)
                    count, start = count + LEAP_LINES, match.end()
                streak = -LEAP_LINES
            check_deadline(deadline)
        return count

    @cached_property
    def _leap(self) -> Any:
        try:
            return _compile(self._step_source * LEAP_LINES, self._case_sensitive)
        except Refusal:
            return None  # Too large for RE2: go line by line.

    def _in_time(self, work: Callable[[], T], size: int, deadline: float | None) -> T:
        """RE2 cannot be interrupted, so what may take long runs in a thread that the caller can leave behind."""
        if deadline is None or size * self._size < BRIEF_WORK:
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


# Picking out one line takes as long as RE2 needs for this much text.
PICK_BYTES = 200
# RE2 folds one character to one, and only these two meet ASCII that way.
LOOKALIKES = {"k": "\u212a", "s": "\u017f"}


class Sieve:
    """Lets through at least the lines that hold one of the literals, and everything if there are none."""

    def __init__(self, literals: Sequence[str], case_sensitive: bool) -> None:
        self._caseless = not case_sensitive
        self._literals = [text.encode().lower() if self._caseless else text.encode() for text in literals]
        self._ascii = all(text.isascii() for text in literals)
        self._lookalikes = [char.encode() for letter, char in LOOKALIKES.items() if letter in "".join(literals).lower()]

    def passes(self, window: Bytes) -> bool:
        find = sz.utf8_uncased_search if self._caseless else sz.find
        return not self._literals or any(find(window, literal) >= 0 for literal in self._literals)

    def lines(self, window: Bytes) -> Bytes:
        """Whole lines of the window, each at most once, in any order."""
        if not self._literals:
            return window
        text, find = sz.Str(window), sz.find
        if self._caseless and self._ascii and not holds_any(window, self._lookalikes):
            text = sz.Str(sz.translate(window, ASCII_LOWER))
        elif self._caseless:
            find = sz.utf8_uncased_search
        lines: dict[int, Bytes] = {}
        for literal in self._literals:
            end, size, allowance = 0, len(window), 32 * KIB
            while end < size and (found := find(text, literal, end)) >= 0:
                start, end = text.rfind("\n", 0, found) + 1, text.find("\n", found) + 1
                lines[start] = window[start:end]
                allowance -= PICK_BYTES
                if end + allowance < 0:
                    return window
        return b"".join(lines.values())
