"""This module cuts the difference between two texts into pages of rows, which `diff.html` shows."""

import math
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
from codekeeper.text.spans import common_prefix, common_suffix
from codekeeper.web.render.code import Prose
from codekeeper.web.render.highlighting import Line, highlight, painted, part_of

CONTEXT_LINES = 3
# Longer lines are compared by their two ends only.
COMPARED_CHARS = 10_000
# Two lines that share less than this are different lines, and no words in them are marked.
MARKED_FROM_SIMILARITY = 0.4
# A changed line's counterpart is looked for so many lines on, by so many of its first characters.
SLID_LINES = 10
LIKENED_CHARS = 200
PAGE_SECONDS = 2.0
PAGE_DIFF_ROWS = 3_000
# Colours cost a process for each file.
COLOURED_FILES = 3

# These index every pair that has an item for each side of a diff.
_OLD = 0
_NEW = 1

_WORD = re.compile(r"\w+|\s+|.")


@dataclass(frozen=True)
class Row:
    """A row is one line of a diff. Its `kind` is same, removed, added, or gap: unchanged lines that are left out."""

    kind: str
    old: int | None
    new: int | None
    html: Markup
    lacks_line_end: bool = False
    is_prose: bool = False
    left_out: int = 0


@dataclass(frozen=True)
class DiffPage:
    """This is one page of a diff's rows. Its counts of lines and hunks are those of the whole diff."""

    number: int
    pages: int
    added: int
    removed: int
    rows: list[Row]
    hunk_count: int
    # The number of each hunk that lies wholly on this page, by the index of its first row.
    hunk_starts: dict[int, int]


@dataclass(frozen=True)
class _RowGroup:
    """A row group stands for `count` rows of one kind, which start at the lines `old` and `new`."""

    kind: str
    old: int
    new: int
    count: int
    change: LineChange | None = None
    left_out: int = 0


def diff_page(old: Content, new: Content, language: str, page: int = 1, *, coloured: bool = True) -> DiffPage:
    """Return one page of the diff between two texts, or the last if there are fewer."""
    changes = new.derive("changes", old.sha256, lambda: line_changes(old.text, new.text))
    groups = list(_row_groups(changes, _line_count(old)))
    row_count = sum(group.count for group in groups)
    pages = max(1, math.ceil(row_count / limits.PAGE_LINES))
    page = min(page, pages)
    singles = list(_singles(groups, (page - 1) * limits.PAGE_LINES))
    hunks = grouped(changes)
    return DiffPage(
        number=page,
        pages=pages,
        added=sum(change.new_count for change in changes),
        removed=sum(change.old_count for change in changes),
        rows=_Painter(old, new, language, coloured).rows(singles),
        hunk_count=len(hunks),
        hunk_starts=_hunk_starts(hunks, singles),
    )


class DiffRoom:
    """This is the time and the rows that a page of many diffs has. Past either, the others are a click away."""

    def __init__(self, files: int) -> None:
        self._deadline = time.monotonic() + PAGE_SECONDS
        self._rows = PAGE_DIFF_ROWS
        self._is_coloured = files <= COLOURED_FILES

    @property
    def is_left(self) -> bool:
        """Tell whether the page has both time and rows for another diff."""
        return self._rows > 0 and self.has_time

    @property
    def has_time(self) -> bool:
        """Tell whether the page's deadline is still ahead."""
        return time.monotonic() < self._deadline

    def diff(self, old: Content, new: Content, language: str, page: int = 1) -> DiffPage:
        """Return a page of one diff, and count its rows against those that are left."""
        shown = diff_page(old, new, language, page, coloured=self._is_coloured)
        self._rows -= len(shown.rows)
        return shown


def _hunk_starts(hunks: list[list[LineChange]], singles: list[_RowGroup]) -> dict[int, int]:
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


def _row_groups(changes: list[LineChange], old_lines: int) -> Iterator[_RowGroup]:
    """Yield all the rows of a diff in groups, so that those of other pages cost next to nothing."""
    old = new = 1
    # No change lies before the first, so the top of the text is not shown as its context.
    head = 0
    for change in changes:
        yield from _unchanged(old, new, change.old_start - old, head, CONTEXT_LINES)
        yield _RowGroup("removed", change.old_start, change.new_start, change.old_count, change)
        yield _RowGroup("added", change.old_start, change.new_start, change.new_count, change)
        old = change.old_end
        new = change.new_end
        head = CONTEXT_LINES
    if changes:
        yield from _unchanged(old, new, old_lines + 1 - old, CONTEXT_LINES, 0)


def _unchanged(old: int, new: int, count: int, head: int, tail: int) -> list[_RowGroup]:
    """Return the rows for some unchanged lines: the first `head` and the last `tail`, with a gap between them."""
    left_out = count - head - tail
    if left_out <= 1:
        return [_RowGroup("same", old, new, count)]
    return [
        _RowGroup("same", old, new, head),
        _RowGroup("gap", old + head, new + head, 1, left_out=left_out),
        _RowGroup("same", old + count - tail, new + count - tail, tail),
    ]


def _singles(groups: list[_RowGroup], skip: int) -> Iterator[_RowGroup]:
    """Yield a page of rows after the first `skip`, each as a group of one."""
    # This is the index on the page of the group's first row, and is negative on earlier pages.
    first = -skip
    for group in groups:
        for step in range(max(0, -first), min(group.count, limits.PAGE_LINES - first)):
            yield replace(group, old=group.old + step, new=group.new + step, count=1)
        first += group.count


class _Painter:
    """A painter turns the rows of one diff into HTML, with syntax colours and the changed words marked."""

    def __init__(self, old: Content, new: Content, language: str, coloured: bool) -> None:
        self._sides = old, new
        self._prose = Prose(old, language), Prose(new, language)
        is_short = max(len(old.text), len(new.text)) <= limits.PAGE_CHARS
        self._colours = None
        if coloured and is_short:
            self._colours = highlight([(language, old.text), (language, new.text)])
        # Otherwise a CR may be the very thing that changed.
        self._hides_cr = all(side.text.count("\r\n") == side.text.count("\n") for side in self._sides)
        self._ends_differ = len({side.text.endswith("\n") for side in self._sides if side.text}) > 1
        self._shifts: dict[LineChange, int] = {}

    def rows(self, singles: list[_RowGroup]) -> list[Row]:
        """Paint a page of rows. If their lines are too long in all, each is clipped to an equal share of the room."""
        lengths = (len(self._text(*self._place(single))) for single in singles if single.kind != "gap")
        room = 2 * limits.PAGE_CHARS
        width = room
        if any(total > room for total in accumulate(lengths)):
            width = room // len(singles)
        return [self._row(single, width) for single in singles]

    def _row(self, single: _RowGroup, width: int) -> Row:
        if single.kind == "gap":
            return Row("gap", None, single.new, Markup(), left_out=single.left_out)
        side, number = self._place(single)
        text = self._text(side, number)
        line = [("", text)]
        if self._colours:
            line = self._colours[side][number - 1]
        marks = []
        if single.change:
            marks = self._marks(single.change, side, number)
        return Row(
            single.kind,
            old=None if single.kind == "added" else single.old,
            new=None if single.kind == "removed" else single.new,
            html=_clipped(line, len(text), marks, width),
            lacks_line_end=self._ends_differ and number == self._sides[side].lines.count,
            is_prose=number in self._prose[side],
        )

    def _marks(self, change: LineChange, side: int, number: int) -> list[tuple[int, int]]:
        """Return the spans in which a changed line differs from its counterpart on the other side, if it has one."""
        if not change.old_count or not change.new_count:
            return []
        if change not in self._shifts:
            self._shifts[change] = self._shift(change)
        shift = self._shifts[change]
        old = number if side == _OLD else number - shift
        new = old + shift
        is_paired = change.old_start <= old < change.old_end and change.new_start <= new < change.new_end
        if not is_paired:
            return []
        return _changed_words(self._text(_OLD, old), self._text(_NEW, new))[side]

    def _shift(self, change: LineChange) -> int:
        """Return what is added to an old line's number to get its counterpart's.

        The shorter side slides along the longer, to where its first line is matched best.
        """
        spare = change.new_count - change.old_count
        steps = range(min(abs(spare), SLID_LINES) + 1)
        if spare > 0:
            pairs = [(change.old_start, change.new_start + step) for step in steps]
        else:
            pairs = [(change.old_start + step, change.new_start) for step in steps]
        old, new = max(pairs, key=lambda pair: _likeness(self._text(_OLD, pair[_OLD]), self._text(_NEW, pair[_NEW])))
        return new - old

    def _place(self, single: _RowGroup) -> tuple[int, int]:
        """Return the side and the number of the line that a row shows."""
        if single.kind == "removed":
            return _OLD, single.old
        return _NEW, single.new

    def _text(self, side: int, number: int) -> str:
        content = self._sides[side]
        text = content.text[content.lines.start(number) : content.lines.end(number)]
        if self._hides_cr and number < content.lines.count:
            return text.removesuffix("\r")
        return text


def _clipped(line: Line, length: int, marks: list[tuple[int, int]], width: int) -> Markup:
    """Paint at most `width` characters of a line, round its first change, and say how many are left out."""
    start = 0
    if marks:
        centred = marks[0][0] - width // 2
        start = max(0, min(centred, length - width))
    end = min(length, start + width)
    html = painted(part_of(line, start, end), [(low - start, high - start) for low, high in marks])
    left_out = Markup('<span class="badge">{:,} more characters</span>')
    if start:
        html = left_out.format(start) + html
    if end < length:
        html += left_out.format(length - end)
    return html


def _likeness(old: str, new: str) -> float:
    return Indel.normalized_similarity(old[:LIKENED_CHARS], new[:LIKENED_CHARS])


def _changed_words(old: str, new: str) -> tuple[list[tuple[int, int]], list[tuple[int, int]]]:
    """Return the spans of the words that only the old line has, and of those that only the new one has."""
    if max(len(old), len(new)) > COMPARED_CHARS:
        head = common_prefix(old, new)
        tail = common_suffix(old, new, head)
        return [(head, len(old) - tail)], [(head, len(new) - tail)]
    old_words = _WORD.findall(old)
    new_words = _WORD.findall(new)
    # These hold the offset of each word, and then that of the line's end.
    old_at = list(accumulate(map(len, old_words), initial=0))
    new_at = list(accumulate(map(len, new_words), initial=0))
    steps = Indel.opcodes(old_words, new_words)
    kept = sum(old_at[step.src_end] - old_at[step.src_start] for step in steps if step.tag == "equal")
    if kept < MARKED_FROM_SIMILARITY * min(len(old), len(new)):
        return [], []
    return (
        [(old_at[step.src_start], old_at[step.src_end]) for step in steps if step.tag == "delete"],
        [(new_at[step.dest_start], new_at[step.dest_end]) for step in steps if step.tag == "insert"],
    )


def _line_count(content: Content) -> int:
    """Count a text's lines as a diff does, for which there is no empty line after a last LF."""
    if content.text.endswith("\n"):
        return content.lines.count - 1
    return content.lines.count
