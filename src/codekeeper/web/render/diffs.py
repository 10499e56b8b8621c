"""The difference between two texts as rows, a page at a time. `diff.html` shows it."""

import re
import time
from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import accumulate

from markupsafe import Markup
from rapidfuzz.distance import Indel

from codekeeper import limits
from codekeeper.text.content import Content
from codekeeper.text.edit.diff import LineChange, grouped, line_changes
from codekeeper.text.spans import common_prefix
from codekeeper.web.render.code import Prose
from codekeeper.web.render.highlighting import Line, highlight, painted, part_of

CONTEXT_LINES = 3
# Longer lines are compared by their two ends only.
COMPARED_CHARS = 10_000
MARKED_FROM_SIMILARITY = 0.4
SLID_LINES = 10
LIKENED_CHARS = 200
PAGE_SECONDS = 2.0
PAGE_DIFF_ROWS = 3_000
# Colours cost a process for each file.
COLOURED_FILES = 3

_WORD = re.compile(r"\w+|\s+|.")


@dataclass(frozen=True)
class Row:
    """`kind` is same, removed, added, or gap: unchanged lines that are left out."""

    kind: str
    old: int | None
    new: int | None
    html: Markup
    lacks_line_end: bool = False
    is_prose: bool = False
    left_out: int = 0


@dataclass(frozen=True)
class DiffPage:
    number: int
    pages: int
    added: int
    removed: int
    rows: list[Row]
    hunk_count: int
    # The number of each hunk that lies wholly on this page, by the index of its first row.
    hunk_starts: dict[int, int]


@dataclass(frozen=True)
class _Run:
    """Rows of one kind."""

    kind: str
    old: int
    new: int
    count: int
    change: LineChange | None = None
    left_out: int = 0


def diff_page(old: Content, new: Content, language: str, page: int = 1, *, coloured: bool = True) -> DiffPage:
    changes = new.derive("changes", old.sha256, lambda: line_changes(old.text, new.text))
    runs = list(_runs(changes, _line_count(old)))
    pages = max(1, -(-sum(run.count for run in runs) // limits.PAGE_LINES))
    page = min(page, pages)
    singles = list(_singles(runs, (page - 1) * limits.PAGE_LINES))
    rows = _Painter(old, new, language, coloured).rows(singles)
    added, removed = sum(change.new_count for change in changes), sum(change.old_count for change in changes)
    hunks = grouped(changes)
    return DiffPage(page, pages, added, removed, rows, len(hunks), _hunk_starts(hunks, singles))


class DiffRoom:
    """The time and the rows that a page of many diffs has. Past either, the others are a click away."""

    def __init__(self, files: int) -> None:
        self._deadline, self._rows = time.monotonic() + PAGE_SECONDS, PAGE_DIFF_ROWS
        self._is_coloured = files <= COLOURED_FILES

    @property
    def is_left(self) -> bool:
        return self._rows > 0 and self.has_time

    @property
    def has_time(self) -> bool:
        return time.monotonic() < self._deadline

    def diff(self, old: Content, new: Content, language: str, page: int = 1) -> DiffPage:
        shown = diff_page(old, new, language, page, coloured=self._is_coloured)
        self._rows -= len(shown.rows)
        return shown


def _hunk_starts(hunks: list[list[LineChange]], singles: list[_Run]) -> dict[int, int]:
    numbers = {change: number for number, hunk in enumerate(hunks) for change in hunk}
    changed_rows = defaultdict(list)
    for index, single in enumerate(singles):
        if single.change:
            changed_rows[numbers[single.change]].append(index)
    starts = {}
    for number, indexes in changed_rows.items():
        if len(indexes) == sum(change.old_count + change.new_count for change in hunks[number]):
            context = singles[max(0, indexes[0] - CONTEXT_LINES) : indexes[0]]
            starts[indexes[0] - len(context)] = number
    return starts


def _runs(changes: list[LineChange], old_lines: int) -> Iterator[_Run]:
    old = new = 1
    for index, change in enumerate(changes):
        yield from _unchanged(old, new, change.old_start - old, CONTEXT_LINES if index else 0, CONTEXT_LINES)
        yield _Run("removed", change.old_start, change.new_start, change.old_count, change)
        yield _Run("added", change.old_start, change.new_start, change.new_count, change)
        old, new = change.old_end, change.new_end
    if changes:
        yield from _unchanged(old, new, old_lines + 1 - old, CONTEXT_LINES, 0)


def _unchanged(old: int, new: int, count: int, head: int, tail: int) -> list[_Run]:
    if count <= head + tail + 1:
        return [_Run("same", old, new, count)]
    last = _Run("same", old + count - tail, new + count - tail, tail)
    return [_Run("same", old, new, head), _Run("gap", old + head, new + head, 1, left_out=count - head - tail), last]


def _singles(runs: list[_Run], skip: int) -> Iterator[_Run]:
    """A page of runs of one row each."""
    for run, first in zip(runs, accumulate((run.count for run in runs), initial=-skip), strict=False):
        for step in range(max(0, -first), min(run.count, limits.PAGE_LINES - first)):
            yield replace(run, old=run.old + step, new=run.new + step, count=1)


class _Painter:
    def __init__(self, old: Content, new: Content, language: str, coloured: bool) -> None:
        self._sides = old, new
        self._prose = Prose(old, language), Prose(new, language)
        is_short = max(len(old.text), len(new.text)) <= limits.PAGE_CHARS
        self._colours = highlight([(language, old.text), (language, new.text)]) if coloured and is_short else None
        # Otherwise a CR may be the very thing that changed.
        self._hides_cr = all(side.text.count("\r\n") == side.text.count("\n") for side in self._sides)
        self._ends_differ = len({side.text.endswith("\n") for side in self._sides if side.text}) > 1
        self._shifts: dict[LineChange, int] = {}

    def rows(self, singles: list[_Run]) -> list[Row]:
        lengths = (len(self._text(*self._place(run))) for run in singles if run.kind != "gap")
        room = 2 * limits.PAGE_CHARS
        width = room if all(total <= room for total in accumulate(lengths)) else room // len(singles)
        return [self._row(run, width) for run in singles]

    def _row(self, run: _Run, width: int) -> Row:
        if run.kind == "gap":
            return Row("gap", None, run.new, Markup(), left_out=run.left_out)
        side, number = self._place(run)
        text = self._text(side, number)
        marks = self._marks(run.change, side, number) if run.change else []
        line = self._colours[side][number - 1] if self._colours else [("", text)]
        lacks_line_end = self._ends_differ and number == self._sides[side].lines.count
        old, new = None if run.kind == "added" else run.old, None if run.kind == "removed" else run.new
        return Row(
            run.kind, old, new, _clipped(line, len(text), marks, width), lacks_line_end, number in self._prose[side]
        )

    def _marks(self, change: LineChange, side: int, number: int) -> list[tuple[int, int]]:
        if not change.old_count or not change.new_count:
            return []
        if change not in self._shifts:
            self._shifts[change] = self._shift(change)
        old, new = (number - self._shifts[change], number) if side else (number, number + self._shifts[change])
        is_paired = change.old_start <= old < change.old_end and change.new_start <= new < change.new_end
        return _changed_words(self._text(0, old), self._text(1, new))[side] if is_paired else []

    def _shift(self, change: LineChange) -> int:
        """From an old line to its counterpart. The shorter side slides to where its first line is matched best."""
        spare = change.new_count - change.old_count
        steps = range(min(abs(spare), SLID_LINES) + 1)
        pairs = [(change.old_start + step * (spare < 0), change.new_start + step * (spare > 0)) for step in steps]
        old, new = max(pairs, key=lambda pair: _likeness(self._text(0, pair[0]), self._text(1, pair[1])))
        return new - old

    def _place(self, run: _Run) -> tuple[int, int]:
        return (0, run.old) if run.kind == "removed" else (1, run.new)

    def _text(self, side: int, number: int) -> str:
        content = self._sides[side]
        text = content.text[content.lines.start(number) : content.lines.end(number)]
        return text.removesuffix("\r") if self._hides_cr and number < content.lines.count else text


def _clipped(line: Line, length: int, marks: list[tuple[int, int]], width: int) -> Markup:
    """At most `width` characters, round the first change."""
    start = max(0, min(marks[0][0] - width // 2 if marks else 0, length - width))
    end = min(length, start + width)
    html = painted(part_of(line, start, end), [(low - start, high - start) for low, high in marks])
    left_out = Markup('<span class="badge">{:,} more characters</span>')
    return (left_out.format(start) if start else "") + html + (left_out.format(length - end) if end < length else "")


def _likeness(old: str, new: str) -> float:
    return Indel.normalized_similarity(old[:LIKENED_CHARS], new[:LIKENED_CHARS])


def _changed_words(old: str, new: str) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    if max(len(old), len(new)) > COMPARED_CHARS:
        head = common_prefix(old, new)
        tail = common_prefix(old[head:][::-1], new[head:][::-1])
        return [(head, len(old) - tail)], [(head, len(new) - tail)]
    words = _WORD.findall(old), _WORD.findall(new)
    old_at, new_at = (list(accumulate(map(len, side), initial=0)) for side in words)
    steps = Indel.opcodes(*words)
    kept = sum(old_at[step.src_end] - old_at[step.src_start] for step in steps if step.tag == "equal")
    if kept < MARKED_FROM_SIMILARITY * min(len(old), len(new)):
        return [], []
    return (
        [(old_at[step.src_start], old_at[step.src_end]) for step in steps if step.tag == "delete"],
        [(new_at[step.dest_start], new_at[step.dest_end]) for step in steps if step.tag == "insert"],
    )


def _line_count(content: Content) -> int:
    """As a diff counts them: there is no empty line after a last LF."""
    return content.lines.count - content.text.endswith("\n")
