"""A sieve picks out the lines that a regular expression may match, many times faster than RE2 would read the rest."""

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
    """This sieve lets through at least the lines that hold one of the literals, and everything if there are none."""

    def __init__(self, literals: Sequence[str], case_sensitive: bool) -> None:
        self._caseless = not case_sensitive
        self._literals = [text.encode() for text in literals]
        if self._caseless:
            self._literals = [literal.lower() for literal in self._literals]
        self._ascii = all(text.isascii() for text in literals)
        self._lookalikes = _lookalikes("".join(literals))

    def passes(self, window: Bytes) -> bool:
        """Tell whether any line of the window may match."""
        find = sz.utf8_uncased_search if self._caseless else sz.find
        return not self._literals or any(find(window, literal) >= 0 for literal in self._literals)

    def lines(self, window: Bytes) -> Bytes:
        """Return the lines of the window that may match, each at most once, in any order."""
        if not self._literals:
            return window
        if not self._caseless:
            return _lines_with(self._literals, window, window)
        if self._ascii and not holds_any(window, self._lookalikes):
            return _lines_with(self._literals, sz.translate(window, ASCII_LOWER), window)
        return _lines_with(self._literals, window, window, sz.utf8_uncased_search)


class ShapeSieve:
    """This sieve looks for a row of classes of ASCII, as in a date.

    With one character standing for each class, such a row is a literal.
    """

    def __init__(self, classes: Sequence[bytes], case_sensitive: bool) -> None:
        groups: list[set[int]] = []
        # A character has one stand-in, so classes that overlap become one.
        for members in map(set, set(classes)):
            joined = members.union(*(group for group in groups if group & members))
            groups = [joined, *(group for group in groups if not group & members)]
        stand_ins = {member: min(group) for group in groups for member in group}
        self._table = bytes(stand_ins.get(byte, byte) for byte in range(256))
        self._literal = bytes(stand_ins[members[0]] for members in classes)
        self._lookalikes = []
        if not case_sensitive:
            self._lookalikes = _lookalikes(bytes(stand_ins).decode())
        # About as many characters of a literal would be as rare.
        self.worth = sum(1 - math.log(self._table.count(byte), PRINTABLE) for byte in self._literal)

    def passes(self, window: Bytes) -> bool:
        """Tell whether any line of the window may match."""
        return holds_any(window, self._lookalikes) or sz.contains(sz.translate(window, self._table), self._literal)

    def lines(self, window: Bytes) -> Bytes:
        """Return the lines of the window that may match, each at most once."""
        if holds_any(window, self._lookalikes):
            return window
        return _lines_with([self._literal], sz.translate(window, self._table), window)


def _lookalikes(characters: str) -> list[bytes]:
    """Return the letters beyond ASCII that RE2 takes for one of these characters in another case."""
    return [char.encode() for letter, char in LOOKALIKES.items() if letter in characters.lower()]


def _lines_with(
    literals: Iterable[bytes], searched: Bytes, window: Bytes, find: Callable[[Bytes, bytes, int], int] = sz.find
) -> Bytes:
    """Return the lines of `window` at the places where `searched` has a literal, or all if too many are to pick."""
    text = sz.Str(searched)
    size = len(window)
    lines: dict[int, Bytes] = {}
    for literal in literals:
        end = 0
        # Picking goes on while it has cost little more than RE2 would have needed to come as far.
        allowance = 32 * KIB
        while end < size:
            found = find(text, literal, end)
            if found < 0:
                break
            start = text.rfind("\n", 0, found) + 1
            end = text.find("\n", found) + 1
            lines[start] = window[start:end]
            allowance -= PICK_BYTES
            if end + allowance < 0:
                return window
    return b"".join(lines.values())
