"""This module puts a text in the form in which a search compares it, and keeps the way back to its real spelling."""

import unicodedata
from bisect import bisect_right
from collections.abc import Callable, Iterator
from functools import cache
from typing import NamedTuple

# Hangul's vowels and finals are no marks, but are composed with the letter before them as marks are.
_HANGUL_ENDINGS = range(0x1160, 0x1200)


class _RespeltLetter(NamedTuple):
    """A respelt letter, with its marks, has a compared form that does not match it character for character.

    A CRLF can be one too.
    """

    start: int
    end: int
    written_start: int
    written_end: int


class AlignedText:
    """An aligned text has a `compared` form, and gives any part of that back as it was written.

    `respell` makes the compared form, such as by composing letters or by folding case.
    """

    def __init__(self, written: str, respell: Callable[[str], str]) -> None:
        self.compared = respell(written)
        self._written = written
        self._respellings: list[_RespeltLetter] = []
        if not is_in_step(written, self.compared, respell):
            self._respellings = list(_respellings(written, cache(respell)))

    def offset(self, position: int) -> int | None:
        """Return the place in the written text, or None for one inside a letter, as between the two s of ß."""
        before = self._respelling_before(position)
        if before is None:
            return position
        if position < before.end:
            return None
        return before.written_end + position - before.end

    def written(self, start: int, end: int) -> str:
        """Return a part as it was written. Of a letter that is only partly in it, the compared form must do."""
        if not self._respellings:
            return self._written[start:end]
        inner_start = start
        while inner_start < end and self.offset(inner_start) is None:
            inner_start += 1
        inner_end = end
        while inner_end > inner_start and self.offset(inner_end) is None:
            inner_end -= 1
        whole_letters = ""
        if inner_start < inner_end:
            whole_letters = self._written[self.offset(inner_start) : self.offset(inner_end)]
        return self.compared[start:inner_start] + whole_letters + self.compared[inner_end:end]

    def _respelling_before(self, position: int) -> _RespeltLetter | None:
        index = bisect_right(self._respellings, position - 1, key=lambda each: each.start)
        if index == 0:
            return None
        return self._respellings[index - 1]


def is_in_step(written: str, compared: str, respell: Callable[[str], str]) -> bool:
    """Tell whether each character of the compared form stands for the written one at the same place."""
    if len(written) != len(compared):
        return False
    if written.isascii() or written == compared:
        return True
    forms = {character: respell(character) for character in set(written)}
    for character, form in forms.items():
        if len(form) != 1 or (form != character and continues_letter(character)):
            return False
    return written.translate(str.maketrans(forms)) == compared


def continues_letter(character: str) -> bool:
    """Tell whether a character belongs to the letter before it."""
    return unicodedata.category(character)[0] == "M" or ord(character) in _HANGUL_ENDINGS


def _respellings(written: str, respell: Callable[[str], str]) -> Iterator[_RespeltLetter]:
    position = 0
    for start, end in _letters(written):
        letter = written[start:end]
        form = respell(letter)
        matches_letter = len(form) == len(letter) and form[1:] == letter[1:]
        if not matches_letter:
            yield _RespeltLetter(position, position + len(form), start, end)
        position += len(form)


def _letters(text: str) -> Iterator[tuple[int, int]]:
    """Yield the span of each character with its marks. A CRLF counts as one."""
    start = 0
    for index in range(1, len(text)):
        character = text[index]
        if character.isascii():
            continues = character == "\n" and text[index - 1] == "\r"
        else:
            continues = text[index - 1] != "\n" and continues_letter(character)
        if not continues:
            yield start, index
            start = index
    yield start, len(text)
