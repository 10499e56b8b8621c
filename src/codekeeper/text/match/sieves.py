"""Picking out the lines that a regular expression may match, many times faster than RE2 would read the rest."""

import math
from collections.abc import Callable, Iterable, Sequence

import stringzilla as sz

from codekeeper.limits import KIB
from codekeeper.text.match.literal import ASCII_LOWER
from codekeeper.text.match.spelling import holds_any
from codekeeper.text.spans import Bytes

# Picking out one line takes as long as RE2 needs for this much text.
PICK_BYTES = 200
# RE2 folds one character to one, and only these two meet ASCII that way.
LOOKALIKES = {"k": "\u212a", "s": "\u017f"}
PRINTABLE = 95


class LiteralSieve:
    """Lets through at least the lines that hold one of the literals, and everything if there are none."""

    def __init__(self, literals: Sequence[str], case_sensitive: bool) -> None:
        self._caseless = not case_sensitive
        self._literals = [text.encode().lower() if self._caseless else text.encode() for text in literals]
        self._ascii = all(text.isascii() for text in literals)
        self._lookalikes = _lookalikes("".join(literals))

    def passes(self, window: Bytes) -> bool:
        find = sz.utf8_uncased_search if self._caseless else sz.find
        return not self._literals or any(find(window, literal) >= 0 for literal in self._literals)

    def lines(self, window: Bytes) -> Bytes:
        """Whole lines of the window, each at most once, in any order."""
        if not self._literals:
            return window
        if not self._caseless:
            return _lines_with(self._literals, window, window)
        if self._ascii and not holds_any(window, self._lookalikes):
            return _lines_with(self._literals, sz.translate(window, ASCII_LOWER), window)
        return _lines_with(self._literals, window, window, sz.utf8_uncased_search)


class ShapeSieve:
    """For a row of classes of ASCII, as in a date. With one character standing for each class, that is a literal."""

    def __init__(self, classes: Sequence[bytes], case_sensitive: bool) -> None:
        groups: list[set[int]] = []
        # A character has one stand-in, so classes that overlap become one.
        for members in map(set, set(classes)):
            joined = members.union(*(group for group in groups if group & members))
            groups = [joined, *(group for group in groups if not group & members)]
        stand_ins = {member: min(group) for group in groups for member in group}
        self._table = bytes(stand_ins.get(byte, byte) for byte in range(256))
        self._literal = bytes(stand_ins[members[0]] for members in classes)
        self._lookalikes = [] if case_sensitive else _lookalikes(bytes(stand_ins).decode())
        # About as many characters of a literal would be as rare.
        self.worth = sum(1 - math.log(self._table.count(byte), PRINTABLE) for byte in self._literal)

    def passes(self, window: Bytes) -> bool:
        return holds_any(window, self._lookalikes) or sz.contains(sz.translate(window, self._table), self._literal)

    def lines(self, window: Bytes) -> Bytes:
        if holds_any(window, self._lookalikes):
            return window
        return _lines_with([self._literal], sz.translate(window, self._table), window)


def _lookalikes(characters: str) -> list[bytes]:
    return [char.encode() for letter, char in LOOKALIKES.items() if letter in characters.lower()]


def _lines_with(
    literals: Iterable[bytes], searched: Bytes, window: Bytes, find: Callable[[Bytes, bytes, int], int] = sz.find
) -> Bytes:
    """The lines of `window` at the places where `searched` has a literal; or all, if there are too many to pick."""
    text, lines = sz.Str(searched), dict[int, Bytes]()
    for literal in literals:
        end, size, allowance = 0, len(window), 32 * KIB
        while end < size and (found := find(text, literal, end)) >= 0:
            start, end = text.rfind("\n", 0, found) + 1, text.find("\n", found) + 1
            lines[start] = window[start:end]
            allowance -= PICK_BYTES
            if end + allowance < 0:
                return window
    return b"".join(lines.values())
