"""Where a line went when its text changed, so that a note on it can go along."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable
from functools import cached_property
from operator import ne

from codekeeper.text.edit.diff import Change, LineSlicer, line_changes

_MIN_SCORE = 60
_COMPARED_CHARS = 300
_COMPARED_LINES = 500
# A moved line is looked for in this many lines of each change.
_SEARCHED_LINES = 100_000
_COMPARED_TWINS = 20
_NEIGHBOURS = (-2, -1, 1, 2)
_SOME_LINES = re.compile(r"(?s:.{1,65536}).*\n?")


def follow_lines(old: str, new: str, lines: Iterable[int]) -> dict[int, int | None]:
    """Where each line of `old` is in `new`, even if it was edited or moved; None when it is gone."""
    follower = Follower(old, new)
    return {line: follower.follow(line) for line in lines}


class Follower:
    """Lines are compared without the space round them, so that indenting a block changes none of it."""

    def __init__(self, old: str, new: str) -> None:
        self._old_total, self._new_total = (text.count("\n") + bool(text) for text in (old, new))
        old, new = _stripped(old), _stripped(new)
        self._old, self._new = LineSlicer(old), LineSlicer(new)
        self._changes = line_changes(old, new)

    def follow(self, line: int) -> int | None:
        if not 1 <= line <= self._old_total or not self._new_total:
            return None
        index = bisect_right(self._changes, line, key=lambda change: change.old_start)
        if index == 0:
            return line
        change = self._changes[index - 1]
        if line >= change.old_end:
            return min(line - change.old_end + change.new_end, self._new_total)
        expected = change.new_start + min(line - change.old_start, change.new_count)
        return self._moved(line, change, expected) or self._edited(line, change, expected)

    def added(self, text: str, *, near: int) -> int | None:
        """The nearest of the new lines that say `text`, whatever their indentation."""
        return min(self._added.get(text, ()), key=lambda line: abs(line - near), default=None)

    @cached_property
    def _added(self) -> dict[str, list[int]]:
        """The numbers of the new lines, by their text."""
        added = defaultdict(list)
        for change in self._changes:
            end = min(change.new_end, change.new_start + _SEARCHED_LINES)
            for line, text in _numbered(self._new, change.new_start, end).items():
                added[text].append(line)
        return added

    def _moved(self, line: int, change: Change, expected: int) -> int | None:
        text = _line(self._old, line)
        lines = self._added.get(text, [])
        index = bisect_right(lines, expected)
        twins = lines[max(index - _COMPARED_TWINS, 0) : index + _COMPARED_TWINS]
        # A blank line or a lone bracket somewhere else is not this one.
        if not any(character.isalnum() for character in text):
            twins = [twin for twin in twins if change.new_start <= twin < change.new_end]
        neighbours = _neighbours(self._old, line)

        def misfit(twin: int) -> tuple[int, int]:
            return sum(map(ne, neighbours, _neighbours(self._new, twin))), abs(twin - expected)

        return min(twins, key=misfit, default=None)

    def _edited(self, line: int, change: Change, expected: int) -> int | None:
        before = _around(self._old, line, change.old_start, change.old_end)
        after = _around(self._new, expected, change.new_start, change.new_end)
        best = _most_alike(before[line], after, expected)
        # A new line that is more like another old one is that one.
        if best and _most_alike(after[best], before, line) == line:
            return best
        if change.old_count == change.new_count and _most_alike(after[expected], before, line) in (None, line):
            return expected
        return None


def _stripped(text: str) -> str:
    """Some lines at a time, since a list of them all is many times the size of the text."""
    return "".join("\n".join(map(str.strip, some[0].split("\n"))) for some in _SOME_LINES.finditer(text))


def _line(lines: LineSlicer, line: int) -> str:
    return lines.cut(max(line, 1), line + 1).removesuffix("\n")


def _neighbours(lines: LineSlicer, line: int) -> list[str]:
    return [_line(lines, line + step) for step in _NEIGHBOURS]


def _numbered(lines: LineSlicer, start: int, end: int) -> dict[int, str]:
    return dict(zip(range(start, end), lines.cut(start, end).split("\n"), strict=False))


def _around(lines: LineSlicer, line: int, start: int, end: int) -> dict[int, str]:
    near = _numbered(lines, max(start, line - _COMPARED_LINES), min(end, line + _COMPARED_LINES))
    return {number: text[:_COMPARED_CHARS] for number, text in near.items()}


def _most_alike(text: str, candidates: dict[int, str], expected: int) -> int | None:
    from rapidfuzz import fuzz, process

    alike = process.extract(text, candidates, scorer=fuzz.ratio, limit=None, score_cutoff=_MIN_SCORE)
    return min(alike, key=lambda found: (-found[1], abs(found[2] - expected)))[2] if alike else None
