"""Sparing RE2 the lines that cannot match: finding a literal is some twenty times faster than running it."""

from collections.abc import Sequence

import stringzilla as sz

from codekeeper.limits import KIB
from codekeeper.text.literal import ASCII_LOWER, holds_any
from codekeeper.text.query import Bytes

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
