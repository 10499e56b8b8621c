"""This module has the three-way merge of texts, which serves sync, undo and the editor.

Where `git merge-file` merges, the result is git's, unless git would double a line: one that both sides moved, or that
both added with only blank lines between. Where git reports a conflict, changes that merely touch are still joined, if
that has a single reading. libgit2's own merge needs a repository and refuses NUL, so only its diff is used.
"""

from collections import Counter, defaultdict
from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass
from functools import cached_property
from itertools import pairwise

from codekeeper.text.edit.appends import joined_appends
from codekeeper.text.edit.diff import LineChange, LineSlicer, has_words, line_changes

_OURS = 0
_THEIRS = 1
_Sides = tuple[list[LineChange], list[LineChange]]


@dataclass(frozen=True)
class Clash:
    """A clash is the base's lines from `start` up to `end`, which each side changed in its own way.

    Every line has its line end.
    """

    start: int
    end: int
    base: str
    ours: str
    theirs: str


@dataclass(frozen=True)
class MergeResult:
    """The result of a merge is its merged text and its clashes, in order."""

    pieces: list[str | Clash]
    # The line end that was added to the last line for merging, and that the result must lose again.
    added_line_end: str = ""

    @property
    def clashes(self) -> list[Clash]:
        """Return the places that could not be merged."""
        return [piece for piece in self.pieces if isinstance(piece, Clash)]

    def text(self, settle: Callable[[Clash], str]) -> str:
        """Return the whole text, with the lines that `settle` gives for each clash."""
        whole = _joined(self.pieces, settle)
        if not self.added_line_end:
            return whole
        if whole.endswith(self.added_line_end):
            return whole.removesuffix(self.added_line_end)
        return whole.removesuffix("\n")


def merge(base: str, ours: str, theirs: str, *, join_appends: bool = False) -> str | None:
    """Return `base` with the changes of both sides, or None if they conflict.

    With `join_appends`, two sides that only add lines at the end do not conflict: theirs come first, then ours.
    """
    result = merge_with_clashes(base, ours, theirs)
    if not result.clashes:
        return result.text(lambda clash: clash.ours)
    if not join_appends:
        return None
    line_end = _line_end(base, ours, theirs)
    joined = joined_appends(*(_terminated(text, line_end) for text in (base, ours, theirs)))
    if joined is None or _ends_line(base, ours, theirs):
        return joined
    return joined.removesuffix(line_end)


def merge_with_clashes(base: str, ours: str, theirs: str, *, max_clashes: int | None = None) -> MergeResult:
    """Merge as `merge` does, and report each place that conflicts.

    The last of `max_clashes` takes in all that would follow it.
    """
    if base == ours or ours == theirs:
        return MergeResult([theirs])
    if base == theirs:
        return MergeResult([ours])

    texts = _Texts(base, ours, theirs)
    regions = list(_regions(texts.changes, _touches))
    if not texts.has_clash(regions) and not texts.doublings(regions, strict=False):
        return MergeResult(list(texts.pieces(regions)))

    # A last line that lacks its line end would otherwise count as changed by whoever appends to it.
    line_end = _line_end(base, ours, theirs)
    terminated = [_terminated(text, line_end) for text in (base, ours, theirs)]
    if terminated != [base, ours, theirs]:
        texts = _Texts(*terminated)
    regions = [part for region in _regions(texts.changes, _touches) for part in texts.split(region)]
    # Nobody reviews a merge that has no clash, so there any line that both sides added raises one.
    regions = _fused(regions, texts.doublings(regions, strict=not texts.has_clash(regions)))

    pieces = list(texts.pieces(regions))
    places = [index for index, piece in enumerate(pieces) if isinstance(piece, Clash)]
    if max_clashes and len(places) > max_clashes:
        rest = slice(places[max_clashes - 1], places[-1] + 1)
        pieces[rest] = [texts.one_clash(pieces[rest])]
    if _ends_line(base, ours, theirs):
        return MergeResult(pieces)
    return MergeResult(pieces, line_end)


def changes_at(clashes: Sequence[Clash], base: str, other: str) -> list[list[tuple[int, str]]]:
    """Return, for each clash, what `other` made of its lines. That tells which versions had a hand in it."""
    line_end = _line_end(base, other)
    other = _terminated(other, line_end)
    lines = LineSlicer(other)
    changes = list(_by_line(line_changes(_terminated(base, line_end), other)))
    found = []
    for clash in clashes:
        overlapping = [change for change in changes if _overlaps(change, clash)]
        found.append([(change.old_start, lines.cut(change.new_start, change.new_end)) for change in overlapping])
    return found


@dataclass
class _Region:
    """A region is a run of base lines, with each side's changes to it."""

    start: int
    end: int
    changes: _Sides

    @property
    def only_side(self) -> int | None:
        """Return the one side that changed it, or None if both did."""
        if all(self.changes):
            return None
        return _OURS if self.changes[_OURS] else _THEIRS


class _Texts:
    """The three texts of a merge answer questions about their regions."""

    def __init__(self, base: str, ours: str, theirs: str) -> None:
        self.changes = (line_changes(base, ours), line_changes(base, theirs))
        self._base = LineSlicer(base)
        self._sides = (LineSlicer(ours), LineSlicer(theirs))

    def pieces(self, regions: Iterable[_Region]) -> Iterator[str | Clash]:
        """Yield the unchanged text and the outcome of each region, in order."""
        line = 1
        for region in regions:
            yield self._base.cut(line, region.start)
            yield self._outcome(region)
            line = region.end
        yield self._base.cut(line, self._base.end)

    def has_clash(self, regions: Iterable[_Region]) -> bool:
        """Tell whether the sides disagree in any of the regions."""
        return any(region.only_side is None and isinstance(self._outcome(region), Clash) for region in regions)

    def one_clash(self, pieces: list[str | Clash]) -> Clash:
        """Make one clash of several and the text between them."""
        first, *_, last = (piece for piece in pieces if isinstance(piece, Clash))
        ours = _joined(pieces, lambda clash: clash.ours)
        theirs = _joined(pieces, lambda clash: clash.theirs)
        return Clash(first.start, last.end, self._base.cut(first.start, last.end), ours, theirs)

    def split(self, region: _Region) -> list[_Region]:
        """Cut a clashing region where its changes only touch, unless the parts could be read in two ways."""
        if not self.has_clash([region]) or self._both_move_lines(region):
            return [region]
        ours, theirs = (list(_by_line(own)) for own in region.changes)
        parts = list(_regions((ours, theirs), _is_entangled))

        gains: tuple[Counter[str], Counter[str]] = (Counter(), Counter())
        for part in parts:
            if part.only_side is not None:
                gains[part.only_side].update(self._gains(part))
        both_add = _added(gains[_OURS]) & _added(gains[_THEIRS])
        both_remove = _removed(gains[_OURS]) & _removed(gains[_THEIRS])
        if both_add or any(map(has_words, both_remove)):
            return [region]
        return parts

    def doublings(self, regions: list[_Region], *, strict: bool) -> list[range]:
        """Return the ranges of regions to merge as one, since apart they would repeat an added or moved line.

        Unless `strict`, two sides may add the same line in different places, as they may in git.
        """
        gains = [self._gains(region) for region in regions]
        totals: dict[int | None, Counter[str]] = {_OURS: Counter(), _THEIRS: Counter(), None: Counter()}
        for region, gained in zip(regions, gains, strict=True):
            totals[region.only_side].update(gained)
        both_add = set(filter(has_words, _added(totals[_OURS]) & _added(totals[_THEIRS])))

        # A line that both sides took from one place and added in others was moved twice.
        doubled = {line for line in both_add if strict or totals[None][line] < 0}
        places = defaultdict(list)
        for index, gained in enumerate(gains):
            for line in doubled & gained.keys():
                places[line].append(index)
        runs = [range(indexes[0], indexes[-1] + 1) for indexes in places.values()]
        runs += self._moves_out_of_clashes(regions, gains)

        for index, (first, second) in enumerate(pairwise(regions)):
            if {first.only_side, second.only_side} != {_OURS, _THEIRS}:
                continue
            repeated = _added(gains[index]) & _added(gains[index + 1]) & both_add
            if repeated and not self._base.cut(first.end, second.start).strip():
                runs.append(range(index, index + 2))
        return runs

    def _moves_out_of_clashes(self, regions: list[_Region], gains: list[Counter[str]]) -> Iterator[range]:
        """Yield the run from a clash to where one side moved a line of it. The other side's text still has that."""
        arrivals = {}
        for index, region in enumerate(regions):
            for line in filter(has_words, _added(gains[index])):
                arrivals[region.only_side, line] = index

        for index, region in enumerate(regions):
            if not self.has_clash([region]):
                continue
            before = _counted(self._base.cut(region.start, region.end))
            ours, theirs = map(_counted, self._versions(region))
            for side, taken in ((_OURS, theirs - ours), (_THEIRS, ours - theirs)):
                for line in taken.keys() & before.keys():
                    arrival = arrivals.get((side, line), index)
                    yield range(min(index, arrival), max(index, arrival) + 1)

    def _outcome(self, region: _Region) -> str | Clash:
        versions = self._versions(region)
        if len(set(versions)) == 1:
            return versions[0]
        return Clash(region.start, region.end, self._base.cut(region.start, region.end), *versions)

    def _versions(self, region: _Region) -> list[str]:
        """Return its lines on each side that changed them."""
        versions = []
        for side, own in zip(self._sides, region.changes, strict=True):
            if own:
                start = own[0].new_start - (own[0].old_start - region.start)
                end = own[-1].new_end + (region.end - own[-1].old_end)
                versions.append(side.cut(start, end))
        return versions

    def _gains(self, region: _Region) -> Counter[str]:
        """Count how many more times each line is there after the change. Of a clash, that is our change."""
        gains = _counted(self._versions(region)[0])
        gains.subtract(_counted(self._base.cut(region.start, region.end)))
        return gains

    def _both_move_lines(self, region: _Region) -> bool:
        """Tell whether both sides reorder lines here. A diff cannot say which of two swapped lines was moved."""
        for side in (_OURS, _THEIRS):
            removed, added = self._removed_and_added(side, region.changes[side])
            if self._moved_lines[side].isdisjoint(removed | added):
                return False
        return True

    @cached_property
    def _moved_lines(self) -> list[set[str]]:
        moved = []
        for side in (_OURS, _THEIRS):
            removed, added = self._removed_and_added(side, self.changes[side])
            moved.append(set(filter(has_words, removed & added)))
        return moved

    def _removed_and_added(self, side: int, changes: list[LineChange]) -> tuple[set[str], set[str]]:
        removed = "".join(self._base.cut(change.old_start, change.old_end) for change in changes)
        added = "".join(self._sides[side].cut(change.new_start, change.new_end) for change in changes)
        return set(_counted(removed)), set(_counted(added))


def _joined(pieces: list[str | Clash], settle: Callable[[Clash], str]) -> str:
    return "".join(piece if isinstance(piece, str) else settle(piece) for piece in pieces)


def _regions(sides: _Sides, belongs: Callable[[LineChange, _Region], bool]) -> Iterator[_Region]:
    """Group the changes of both sides. `belongs` tells whether a change is part of the region before it."""
    changes = ((change, side) for side in (_OURS, _THEIRS) for change in sides[side])
    region = None
    for change, side in sorted(changes, key=lambda item: (item[0].old_start, item[0].old_end)):
        if region is None or not belongs(change, region):
            if region:
                yield region
            region = _Region(change.old_start, change.old_end, ([], []))
        region.changes[side].append(change)
        region.end = max(region.end, change.old_end)
    if region:
        yield region


def _fused(regions: list[_Region], runs: list[range]) -> list[_Region]:
    """Make one region of each run, so that it is settled as a whole."""
    stops: dict[int, int] = defaultdict(int)
    for run in runs:
        stops[run.start] = max(stops[run.start], run.stop)
    fused: list[_Region] = []
    stop = 0
    for index, region in enumerate(regions):
        if index >= stop:
            fused.append(_Region(region.start, region.end, ([], [])))
        fused[-1].end = region.end
        for side in (_OURS, _THEIRS):
            fused[-1].changes[side].extend(region.changes[side])
        stop = max(stop, stops.get(index, 0))
    return fused


def _touches(change: LineChange, region: _Region) -> bool:
    return change.old_start <= region.end


def _overlaps(change: LineChange, lines: _Region | Clash) -> bool:
    is_same = (change.old_start, change.old_end) == (lines.start, lines.end)
    return is_same or (change.old_start < lines.end and lines.start < change.old_end)


def _is_entangled(change: LineChange, region: _Region) -> bool:
    """Tell whether a change overlaps the region, or both add lines where they meet, which then have no order."""
    if _overlaps(change, region):
        return True
    neighbours = [own[-1] for own in region.changes if own and own[-1].old_end == change.old_start]
    return _grows(change) and any(map(_grows, neighbours))


def _grows(change: LineChange) -> bool:
    return change.new_count > change.old_count


def _by_line(changes: list[LineChange]) -> Iterator[LineChange]:
    """Take a change that keeps the number of lines as one change to each."""
    for change in changes:
        if change.old_count == change.new_count:
            yield from (LineChange(change.old_start + n, 1, change.new_start + n, 1) for n in range(change.old_count))
        else:
            yield change


def _counted(lines: str) -> Counter[str]:
    """Count the lines, without the space round them."""
    if not lines:
        return Counter()
    return Counter(map(str.strip, lines.removesuffix("\n").split("\n")))


def _added(gains: Counter[str]) -> set[str]:
    return {line for line, gain in gains.items() if gain > 0}


def _removed(gains: Counter[str]) -> set[str]:
    return {line for line, gain in gains.items() if gain < 0}


def _line_end(*texts: str) -> str:
    """Return the line end that most lines have."""
    crlf_count = sum(text.count("\r\n") for text in texts)
    line_count = sum(text.count("\n") for text in texts)
    if 2 * crlf_count > line_count:
        return "\r\n"
    return "\n"


def _is_terminated(text: str) -> bool:
    return not text or text.endswith("\n")


def _terminated(text: str, line_end: str) -> str:
    if _is_terminated(text):
        return text
    return text + line_end


def _ends_line(base: str, ours: str, theirs: str) -> bool:
    """Tell whether the merged text ends in a line end. The side that changed that decides."""
    if _is_terminated(ours) == _is_terminated(base):
        return _is_terminated(theirs)
    return _is_terminated(ours)
