"""This module finds where a line went when its text changed, so that a note on it can go along."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from operator import ne
from typing import NamedTuple

from codekeeper.text.edit.diff import LineChange, LineSlicer, has_words, line_changes
from codekeeper.text.edit.replace import Pair, Splice

# How alike, out of 100, a line and its edited form are at least.
_MIN_SCORE = 60
_COMPARED_CHARS = 300
_COMPARED_LINES = 500
# A moved line is looked for in this many lines of each change.
_SEARCHED_LINES = 100_000
_COMPARED_TWINS = 20
_CONTEXT_LINES = 8
_NEIGHBOURS = (-2, -1, 1, 2)
_TICKED_TASK = re.compile(r"^((?:[-*+]|[0-9]{1,9}[.)]) )\[[xX]\]", re.MULTILINE)
_SOME_LINES = re.compile(r"(?s:.{1,65536}).*\n?")


def follow_lines(
    old: str, new: str, lines: Iterable[int], steps: Sequence[Pair | Splice] = ()
) -> dict[int, int | None]:
    """Return where each line of `old` is in `new`, even if it was edited or moved, or None for one that is gone.

    With the `steps` that made `new`, only the lines that they touched are compared.
    """
    whole = cache(lambda: LineFollower(old, new))
    if not steps:
        return {line: whole().follow(line) for line in lines}

    asked = list(lines)
    places = _follow_steps(old, steps, asked)
    found = {}
    for line in asked:
        place = places.get(line) if new else None
        if place is None and len(steps) > 1:
            # A line that one step removed may have been put back elsewhere by another.
            place = whole().moved(line)
        found[line] = place
    return found


class LineFollower:
    """A follower finds the lines of an old text in a new one.

    Lines are compared without their indentation or a task's tick, so a change to those leaves a line the same line.
    A line's twins are the other lines that say the same.
    """

    def __init__(self, old: str, new: str) -> None:
        self._old_total = _line_count(old)
        self._new_total = _line_count(new)
        self._old_text = _stripped(old)
        self._new_text = _stripped(new)
        self._old = LineSlicer(self._old_text)
        self._new = LineSlicer(self._new_text)
        self._changes = line_changes(self._old_text, self._new_text)

    def follow(self, line: int) -> int | None:
        """Return where an old line is now, or None if it is gone."""
        if not 1 <= line <= self._old_total or not self._new_total:
            return None
        change, place = self._place(line)
        if change is None:
            return self._among_twins(line, place)
        return self._moved(line, change, place) or self._kept_twin(line, change) or self._edited(line, change, place)

    def moved(self, line: int) -> int | None:
        """Return where a line that was removed stands again, unchanged."""
        change, place = self._place(line)
        if change is None:
            return None
        return self._moved(line, change, place)

    def added(self, text: str, *, near: int) -> int | None:
        """Return the new line that says `text`, unless other lines say so too and it could be any of them."""
        text = _stripped(text)
        if text not in self._added or self._is_common(text):
            return None
        return min(self._added[text], key=lambda line: abs(line - near))

    @cached_property
    def _added(self) -> dict[str, list[int]]:
        return _by_text(self._new, ((change.new_start, change.new_end) for change in self._changes))

    @cached_property
    def _removed(self) -> dict[str, list[int]]:
        return _by_text(self._old, ((change.old_start, change.old_end) for change in self._changes))

    def _place(self, line: int) -> tuple[LineChange | None, int]:
        """Return the change that an old line is in, if any, and where the diff puts the line."""
        index = bisect_right(self._changes, line, key=lambda change: change.old_start)
        if index == 0:
            return None, line
        change = self._changes[index - 1]
        if line >= change.old_end:
            return None, min(line - change.old_end + change.new_end, self._new_total)
        return change, change.new_start + min(line - change.old_start, change.new_count)

    def _among_twins(self, line: int, place: int) -> int | None:
        """Place a line that the diff took for unchanged, or return None if it was removed and a twin was kept.

        A diff cannot tell which of two equal lines was added or removed, so the lines round them decide.
        """
        text = _line(self._old, line)
        added_twins = _nearest(self._added.get(text, []), place)
        best = max([place, *added_twins], key=lambda twin: self._fit(line, twin))
        removed_twins = _nearest(self._removed.get(text, []), line)
        if any(self._fit(twin, best) > self._fit(line, best) for twin in removed_twins):
            return None
        return best

    def _kept_twin(self, line: int, change: LineChange) -> int | None:
        """Place a line that the diff took for removed, where it could as well have taken an equal one."""
        for twin in (line - change.old_count, line + change.old_count):
            other, place = self._place(twin)
            is_kept = twin > 0 and other is None and _line(self._old, twin) == _line(self._old, line)
            if is_kept and self._fit(line, place) > self._fit(twin, place):
                return place
        return None

    def _fit(self, line: int, place: int) -> float:
        """Score how well the lines round an old one agree with those round a new one. Nearer ones count more."""
        fit = 0.0
        for direction in (-1, 1):
            for distance in range(1, _CONTEXT_LINES + 1):
                text = _line(self._old, line + direction * distance)
                if text != _line(self._new, place + direction * distance):
                    break
                if text:
                    fit += 1 / 2**distance
        return fit

    def _moved(self, line: int, change: LineChange, expected: int) -> int | None:
        """Return the added line that is this removed one in another place, if there is one."""
        text = _line(self._old, line)
        twins = _nearest(self._added.get(text, []), expected)
        # A blank line or a lone bracket somewhere else is not this one.
        if not has_words(text):
            twins = [twin for twin in twins if change.new_start <= twin < change.new_end]
        elif twins and (self._is_common(text) or self._was_reworded(line, change, expected)):
            twins = [
                twin for twin in twins if change.new_start <= twin < change.new_end or self._came_along(line, twin)
            ]
        neighbours = _neighbours(self._old, line)

        def misfit(twin: int) -> tuple[int, int]:
            return sum(map(ne, neighbours, _neighbours(self._new, twin))), abs(twin - expected)

        return min(twins, key=misfit, default=None)

    def _is_common(self, text: str) -> bool:
        """Tell whether several lines of either version say `text`."""
        return _is_repeated(text, self._old_text) or _is_repeated(text, self._new_text)

    def _was_reworded(self, line: int, change: LineChange, expected: int) -> bool:
        """Tell whether a line much like this one was newly written in its place."""
        after = _around(self._new, expected, change.new_start, change.new_end)
        written = {number: text for number, text in after.items() if text not in self._removed}
        return _most_alike(_line(self._old, line)[:_COMPARED_CHARS], written, expected) is not None

    def _came_along(self, line: int, twin: int) -> bool:
        """Tell whether a neighbour that was one of a kind moved too, which shows that a block was moved."""
        pairs = zip(_neighbours(self._old, line), _neighbours(self._new, twin), strict=True)
        moved = [old for old, new in pairs if old == new and old in self._removed]
        return any(has_words(text) and not _is_repeated(text, self._old_text) for text in moved)

    def _edited(self, line: int, change: LineChange, expected: int) -> int | None:
        """Return the line of the same change that is this one with other words, if there is one."""
        before = _around(self._old, line, change.old_start, change.old_end)
        after = _around(self._new, expected, change.new_start, change.new_end)
        best = _most_alike(before[line], after, expected)
        # A new line that is more like another old one is that one.
        if best and _most_alike(after[best], before, line) == line:
            return best
        if change.old_count == change.new_count and _most_alike(after[expected], before, line) in (None, line):
            return expected
        return None


def _follow_steps(text: str, steps: Sequence[Pair | Splice], lines: list[int]) -> dict[int, int]:
    """Return where each line is after all the steps. A line that some step removed is left out."""
    places = {line: line for line in lines}
    for step in steps:
        moved = _follow_step(text, step, set(places.values()))
        surviving = {}
        for line, place in places.items():
            new_place = moved[place]
            if new_place:
                surviving[line] = new_place
        places = surviving

        if isinstance(step, Pair):
            text = text.replace(step.old, step.new)
        else:
            text = text[: step.start] + step.new + text[step.end :]
    return places


def _follow_step(text: str, step: Pair | Splice, lines: set[int]) -> dict[int, int | None]:
    """Return where these lines are after one step."""
    stays_within_lines = isinstance(step, Pair) and step.new != "" and "\n" not in step.old + step.new
    if stays_within_lines:
        return {line: line for line in lines}

    waiting = sorted(lines, reverse=True)
    places: dict[int, int | None] = {}
    # How many lines the runs so far have added.
    shift = 0
    for run in _touched_runs(text, step):
        follower = cache(partial(LineFollower, run.old, run.new))
        end_line = run.end_line
        while waiting and waiting[-1] < end_line:
            line = waiting.pop()
            place = run.follow(line, follower)
            if place is not None:
                place += shift
            places[line] = place
        if not waiting:
            break
        shift += run.new.count("\n") - run.old.count("\n")
    return places | {line: line + shift for line in waiting}


class _TouchedRun(NamedTuple):
    """A touched run is a run of whole lines that one step changes."""

    first_line: int
    old: str
    new: str
    # The start of its first line and the end of its last one, which the step leaves alone.
    head: str
    tail: str

    @property
    def end_line(self) -> int:
        """Return the number of the line that follows the old lines."""
        end = self.first_line + self.old.count("\n")
        if self.old and not self.old.endswith("\n"):
            end += 1
        return end

    def follow(self, line: int, follower: Callable[[], LineFollower]) -> int | None:
        """Return where a line in or before the run goes. One that is mostly untouched stays with that part of it."""
        if line < self.first_line:
            return line
        if line == self.first_line + self.old.count("\n", 0, -1):
            last_text = self.old[self.old.rfind("\n", 0, -1) + 1 :]
            if _is_most_of(self.tail, last_text):
                return self.first_line + self.new.count("\n", 0, -1)
        if line == self.first_line and _is_most_of(self.head, self.old.partition("\n")[0]):
            return line

        lines_before = self.first_line - 1
        place = follower().follow(line - lines_before)
        if place is None:
            return None
        return lines_before + place


def _touched_runs(text: str, step: Pair | Splice) -> Iterator[_TouchedRun]:
    """Yield each run of whole lines that a step changes. Replacements that share a line share a run."""
    spans = _replaced_spans(text, step)
    span = next(spans, None)
    line = 1
    counted = 0
    while span:
        start = text.rfind("\n", 0, span[0]) + 1
        head = text[start : span[0]]
        pieces: list[str] = []
        passed = end = start
        while span and (passed == start or span[0] < end):
            pieces += filter(None, (text[passed : span[0]], step.new))
            passed = span[1]
            span = next(spans, None)
            old_ends_line = passed == start or text[passed - 1] == "\n"
            new_ends_line = not pieces or pieces[-1].endswith("\n")
            if old_ends_line and new_ends_line:
                end = passed
            else:
                end = text.find("\n", passed) + 1 or len(text)

        line += text.count("\n", counted, start)
        counted = start
        tail = text[passed:end]
        yield _TouchedRun(line, text[start:end], "".join(pieces) + tail, head, tail)


def _replaced_spans(text: str, step: Pair | Splice) -> Iterator[tuple[int, int]]:
    if isinstance(step, Splice):
        return iter([(step.start, step.end)])
    return (match.span() for match in re.finditer(re.escape(step.old), text))


def _line_count(text: str) -> int:
    if not text:
        return 0
    return text.count("\n") + 1


def _is_most_of(part: str, line: str) -> bool:
    return 2 * len(part.strip()) > len(line.strip())


def _by_text(lines: LineSlicer, ranges: Iterable[tuple[int, int]]) -> dict[str, list[int]]:
    """Return the numbers of the lines in these ranges, by what each line says."""
    numbers = defaultdict(list)
    for start, end in ranges:
        for line, text in _numbered(lines, start, min(end, start + _SEARCHED_LINES)).items():
            numbers[text].append(line)
    return numbers


def _nearest(lines: list[int], line: int) -> list[int]:
    index = bisect_right(lines, line)
    return lines[max(index - _COMPARED_TWINS, 0) : index + _COMPARED_TWINS]


def _stripped(text: str) -> str:
    """Return the text as it is compared. A list of all its lines would be many times its size, so it goes in parts."""
    parts = ("\n".join(map(str.strip, some[0].split("\n"))) for some in _SOME_LINES.finditer(text))
    return "".join(_TICKED_TASK.sub(r"\1[ ]", part) for part in parts)


def _is_repeated(line: str, text: str) -> bool:
    count = text.startswith(f"{line}\n") + text.endswith(f"\n{line}")
    found = text.find(f"\n{line}\n")
    while found >= 0 and count < 2:
        count += 1
        found = text.find(f"\n{line}\n", found + 1)
    return count > 1


def _line(lines: LineSlicer, line: int) -> str:
    return lines.cut(max(line, 1), line + 1).removesuffix("\n")


def _neighbours(lines: LineSlicer, line: int) -> list[str]:
    return [_line(lines, line + step) for step in _NEIGHBOURS]


def _numbered(lines: LineSlicer, start: int, end: int) -> dict[int, str]:
    return dict(zip(range(start, end), lines.cut(start, end).split("\n"), strict=False))


def _around(lines: LineSlicer, line: int, start: int, end: int) -> dict[int, str]:
    """Return the starts of the lines near this one, by number, from among those from `start` up to `end`."""
    near = _numbered(lines, max(start, line - _COMPARED_LINES), min(end, line + _COMPARED_LINES))
    return {number: text[:_COMPARED_CHARS] for number, text in near.items()}


def _most_alike(text: str, candidates: dict[int, str], expected: int) -> int | None:
    """Return the number of the candidate that is most like `text`. Of equals, the nearest to `expected` wins."""
    from rapidfuzz import fuzz, process

    alike = process.extract(text, candidates, scorer=fuzz.ratio, limit=None, score_cutoff=_MIN_SCORE)
    scores = {line: score for _, score, line in alike}
    return min(scores, key=lambda line: (-scores[line], abs(line - expected)), default=None)
