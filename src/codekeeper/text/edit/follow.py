"""Where a line went when its text changed, so that a note on it can go along."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterable, Iterator, Sequence
from functools import cache, cached_property, partial
from operator import ne

from codekeeper.text.edit.diff import LineChange, LineSlicer, has_words, line_changes
from codekeeper.text.edit.replace import Pair, Splice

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
    """Where each line of `old` is in `new`, even if it was edited or moved; None when it is gone.

    With the `steps` that made `new`, only the lines that they touched are compared.
    """
    whole = cache(lambda: LineFollower(old, new))
    if not steps:
        return {line: whole().follow(line) for line in lines}
    places, text = {line: line for line in lines}, old
    asked = list(places)
    for step in steps:
        moved = _through(text, step, set(places.values()))
        places = {line: to for line, place in places.items() if (to := moved[place])}
        text = (
            text.replace(step.old, step.new)
            if isinstance(step, Pair)
            else text[: step.start] + step.new + text[step.end :]
        )
    # A line that one step removed may have been put back elsewhere by another.
    return {
        line: (places.get(line) if new else None) or (whole().moved(line) if len(steps) > 1 else None) for line in asked
    }


class LineFollower:
    """A follower finds the lines of an old text in a new one.

    Lines are compared without their indentation or a task's tick, so a change to those leaves a line the same line.
    """

    def __init__(self, old: str, new: str) -> None:
        self._old_total, self._new_total = (text.count("\n") + bool(text) for text in (old, new))
        old, new = _stripped(old), _stripped(new)
        self._old, self._new = LineSlicer(old), LineSlicer(new)
        self._old_text = old
        self._new_text = new
        self._changes = line_changes(old, new)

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
        return self._moved(line, change, place) if change else None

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
        """The change that an old line is in, if any, and where the diff puts it."""
        index = bisect_right(self._changes, line, key=lambda change: change.old_start)
        if index == 0:
            return None, line
        change = self._changes[index - 1]
        if line >= change.old_end:
            return None, min(line - change.old_end + change.new_end, self._new_total)
        return change, change.new_start + min(line - change.old_start, change.new_count)

    def _among_twins(self, line: int, place: int) -> int | None:
        """A diff cannot tell which of two equal lines was added or removed, so the lines round them decide."""
        text = _line(self._old, line)
        best = max([place, *_nearest(self._added.get(text, []), place)], key=lambda twin: self._fit(line, twin))
        rivals = _nearest(self._removed.get(text, []), line)
        return None if any(self._fit(rival, best) > self._fit(line, best) for rival in rivals) else best

    def _kept_twin(self, line: int, change: LineChange) -> int | None:
        """For a line that the diff took for removed, where it could as well have taken an equal one."""
        for twin in (line - change.old_count, line + change.old_count):
            other, place = self._place(twin)
            is_kept = twin > 0 and other is None and _line(self._old, twin) == _line(self._old, line)
            if is_kept and self._fit(line, place) > self._fit(twin, place):
                return place
        return None

    def _fit(self, line: int, place: int) -> float:
        """How well the lines round an old one agree with those round a new one. The nearer, the more they count."""
        fit = 0.0
        for direction in (-1, 1):
            for distance in range(1, _CONTEXT_LINES + 1):
                text = _line(self._old, line + direction * distance)
                if text != _line(self._new, place + direction * distance):
                    break
                fit += bool(text) / 2**distance
        return fit

    def _moved(self, line: int, change: LineChange, expected: int) -> int | None:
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
        before = _around(self._old, line, change.old_start, change.old_end)
        after = _around(self._new, expected, change.new_start, change.new_end)
        best = _most_alike(before[line], after, expected)
        # A new line that is more like another old one is that one.
        if best and _most_alike(after[best], before, line) == line:
            return best
        if change.old_count == change.new_count and _most_alike(after[expected], before, line) in (None, line):
            return expected
        return None


def _through(text: str, step: Pair | Splice, lines: set[int]) -> dict[int, int | None]:
    """Where these lines are after one step."""
    if isinstance(step, Pair) and step.new and "\n" not in step.old + step.new:
        return {line: line for line in lines}
    waiting, places, shift = sorted(lines, reverse=True), dict[int, int | None](), 0
    for first, old, new, head, tail in _touched(text, step):
        follower = cache(partial(LineFollower, old, new))
        while waiting and waiting[-1] < first + old.count("\n") + (old[-1:] not in ("", "\n")):
            line = waiting.pop()
            within: int | None = line - first + 1
            if line == first + old.count("\n", 0, -1) and _is_most_of(tail, old[old.rfind("\n", 0, -1) + 1 :]):
                within = new.count("\n", 0, -1) + 1
            elif line > first or (line == first and not _is_most_of(head, old.partition("\n")[0])):
                within = follower().follow(line - first + 1)
            places[line] = None if within is None else within + first - 1 + shift
        if not waiting:
            break
        shift += new.count("\n") - old.count("\n")
    return places | {line: line + shift for line in waiting}


def _touched(text: str, step: Pair | Splice) -> Iterator[tuple[int, str, str, str, str]]:
    """Each run of whole lines that a step changes: its first line, its old and new text, and its untouched two ends."""
    found = (
        (match.span() for match in re.finditer(re.escape(step.old), text))
        if isinstance(step, Pair)
        else iter([(step.start, step.end)])
    )
    line, counted, span = 1, 0, next(found, None)
    while span:
        start = at = end = text.rfind("\n", 0, span[0]) + 1
        head, pieces = text[start : span[0]], list[str]()
        while span and (at == start or span[0] < end):
            pieces += filter(None, (text[at : span[0]], step.new))
            at, span = span[1], next(found, None)
            ends_lines = (at == start or text[at - 1] == "\n") and (not pieces or pieces[-1].endswith("\n"))
            end = at if ends_lines else text.find("\n", at) + 1 or len(text)
        line, counted = line + text.count("\n", counted, start), start
        yield line, text[start:end], "".join(pieces) + text[at:end], head, text[at:end]


def _is_most_of(part: str, line: str) -> bool:
    return 2 * len(part.strip()) > len(line.strip())


def _by_text(lines: LineSlicer, ranges: Iterable[tuple[int, int]]) -> dict[str, list[int]]:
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
    near = _numbered(lines, max(start, line - _COMPARED_LINES), min(end, line + _COMPARED_LINES))
    return {number: text[:_COMPARED_CHARS] for number, text in near.items()}


def _most_alike(text: str, candidates: dict[int, str], expected: int) -> int | None:
    from rapidfuzz import fuzz, process

    alike = process.extract(text, candidates, scorer=fuzz.ratio, limit=None, score_cutoff=_MIN_SCORE)
    return min(alike, key=lambda found: (-found[1], abs(found[2] - expected)))[2] if alike else None
