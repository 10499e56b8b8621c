"""This module turns a line as it stands on a page, from left to right, into the order in which it was typed.

This is the Unicode Bidirectional Algorithm run backwards. Several texts can look alike, and the likeliest is chosen.
A line is a list of letters, each with its marks.
"""

import re
import unicodedata
from collections.abc import Container, Iterable

_OPENING = "([{"
_CLOSING = ")]}"
_MIRRORED = dict(zip(_OPENING + _CLOSING, _CLOSING + _OPENING, strict=True))

# One character for each bidirectional class that matters: letters of each direction, digits, the signs that join
# digits (1,000 and 10-15), and those that stand beside them (5% and $5).
_KINDS = {"L": "L", "R": "R", "AL": "R", "EN": "D", "AN": "D", "CS": ",", "ES": "+", "ET": "%", "WS": " "}
_NUMBER = r"%*D+(?:[,+]D+)*%*"
# Nobody types a space before a comma, so a comma with a space on its left alone belongs to the right-to-left text.
_LEFT_TO_RIGHT_RUN = re.compile(rf"(?:{_NUMBER})?L(?:(?:(?! ,[LD])[^R])*(?:L|D%*))?|{_NUMBER}")
_RIGHT_TO_LEFT_RUN = re.compile(rf"(?:{_NUMBER}\+?)?R(?:[^L]*R)?")


def is_right_to_left(letter: str) -> bool:
    """Tell whether a letter belongs to a script that runs from the right."""
    return _kind(letter) == "R"


def leaning(letters: list[str]) -> int:
    """Return by how many the right-to-left words outnumber the others."""
    kinds = _kinds(letters)
    return len(re.findall("R+", kinds)) - len(re.findall("L+", kinds))


def as_typed(letters: list[str], *, from_the_right: bool) -> str:
    """Return the text of a line, whose paragraph runs `from_the_right` or from the left."""
    letters = _with_brackets_as_seen(letters)
    if from_the_right:
        return _read_from_the_right(letters)
    pieces = []
    position = 0
    for run in _RIGHT_TO_LEFT_RUN.finditer(_kinds(letters)):
        start, end = _with_whole_brackets(letters, run.start(), run.end(), position, stop_at="L")
        pieces += letters[position:start]
        pieces.append(_read_from_the_right(letters[start:end]))
        position = end
    return "".join(pieces + letters[position:])


def _read_from_the_right(letters: list[str]) -> str:
    kinds = _kinds(letters)
    pieces = []
    position = 0
    while True:
        run = _LEFT_TO_RIGHT_RUN.search(kinds, position)
        if run is None:
            break
        start = run.start()
        _, end = _with_whole_brackets(letters, start, run.end(), start, stop_at="R")
        end = _before_stray_bracket(letters, start, end)
        pieces += [_MIRRORED.get(letter, letter) for letter in letters[position:start]]
        pieces.append("".join(letters[start:end]))
        position = end
    pieces += [_MIRRORED.get(letter, letter) for letter in letters[position:]]
    return "".join(reversed(pieces))


def _with_whole_brackets(letters: list[str], start: int, end: int, floor: int, stop_at: str) -> tuple[int, int]:
    """Widen a run to the partners of its brackets, unless a letter of the kind `stop_at` comes first."""
    unopened = 0
    unclosed = 0
    for letter in letters[start:end]:
        if letter in _OPENING:
            unclosed += 1
        elif letter in _CLOSING and unclosed:
            unclosed -= 1
        elif letter in _CLOSING:
            unopened += 1
    following = (letters[index] for index in range(end, len(letters)))
    preceding = (letters[index] for index in reversed(range(floor, start)))
    end += _distance_to_partners(following, unclosed, _OPENING, _CLOSING, stop_at)
    start -= _distance_to_partners(preceding, unopened, _CLOSING, _OPENING, stop_at)
    return start, end


def _distance_to_partners(
    letters: Iterable[str], depth: int, deeper: Container[str], shallower: Container[str], stop_at: str
) -> int:
    """Count the letters that it takes to get out of `depth` brackets, or return 0 if that does not happen."""
    if not depth:
        return 0
    for distance, letter in enumerate(letters, 1):
        if _kind(letter) == stop_at:
            break
        if letter in deeper:
            depth += 1
        elif letter in shallower:
            depth -= 1
        if not depth:
            return distance
    return 0


def _before_stray_bracket(letters: list[str], start: int, end: int) -> int:
    """Return where a left-to-right run ends, given that it holds no bracket whose partner is outside it."""
    opened = []
    stray = end
    for index in range(start, end):
        if letters[index] in _OPENING:
            opened.append(index)
        elif letters[index] in _CLOSING:
            if not opened:
                stray = index
                break
            opened.pop()
    stray = min([stray, *opened])
    if stray == end:
        return end
    return start + len(_kinds(letters[start:stray]).rstrip(" ,+?"))


def _with_brackets_as_seen(letters: list[str]) -> list[str]:
    """Turn each bracket to face what it encloses. Producers disagree on which character a mirrored one is."""
    kinds = f" {_kinds(letters)} "
    seen = list(letters)
    opened: list[str] = []
    for index, letter in enumerate(letters):
        if letter not in _MIRRORED:
            continue
        opening = letter if letter in _OPENING else _MIRRORED[letter]
        has_space_before = kinds[index] == " "
        has_space_after = kinds[index + 2] == " "
        is_awaited = opened[-1:] == [opening]
        opens = not is_awaited
        # Where neither side is a space, as in `f(x)` and `f()`, only the pairing tells.
        if has_space_before != has_space_after:
            opens = has_space_before
        if opens:
            opened.append(opening)
            seen[index] = opening
        else:
            seen[index] = _MIRRORED[opening]
            if is_awaited:
                opened.pop()
    return seen


def _kinds(letters: list[str]) -> str:
    return "".join(map(_kind, letters))


def _kind(letter: str) -> str:
    return _KINDS.get(unicodedata.bidirectional(letter[0]), "?")
