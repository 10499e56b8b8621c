"""Three-way merges: `merge` by git's rules, and `weave`, which joins more and reports what it cannot.

libgit2's own merge needs a repository and refuses text that holds NUL, so only its diff is used.
"""

from collections.abc import Callable, Iterable, Iterator, Sequence
from dataclasses import dataclass

from codekeeper.text.edit.diff import Change, LineSlicer, line_changes

_Sides = tuple[list[Change], list[Change]]


@dataclass(frozen=True)
class Clash:
    """The base's lines from `start` up to `end`, which each side changed in its own way. Every line has its end."""

    start: int
    end: int
    base: str
    ours: str
    theirs: str


@dataclass(frozen=True)
class Woven:
    """Merged text and clashes, in order."""

    pieces: list[str | Clash]
    # Was added to each text, so that a last line is like any other.
    line_end: str

    @property
    def clashes(self) -> list[Clash]:
        return [piece for piece in self.pieces if isinstance(piece, Clash)]

    def text(self, settle: Callable[[Clash], str]) -> str:
        """The whole text, with the lines that `settle` gives for each clash."""
        whole = "".join(piece if isinstance(piece, str) else settle(piece) for piece in self.pieces)
        return whole.removesuffix(self.line_end if whole.endswith(self.line_end) else "\n")


def merge(base: str, ours: str, theirs: str) -> str | None:
    """`base` with the changes of both sides, or None where they change the same or adjoining lines differently."""
    if base == ours or ours == theirs:
        return theirs
    if base == theirs:
        return ours
    texts = _Texts(base, ours, theirs)
    pieces = []
    for piece in texts.pieces(_regions(texts.changes, lambda _change, _region: True)):
        if isinstance(piece, Clash):
            return None
        pieces.append(piece)
    return "".join(pieces)


def weave(base: str, ours: str, theirs: str, *, max_clashes: int | None = None) -> Woven:
    """As `merge`, but changes that only touch are joined too. Two insertions at one place clash: they have no order.

    The last of `max_clashes` takes in all that would follow it.
    """
    line_end = _line_end(base, ours, theirs)
    texts = _Texts(base + line_end, ours + line_end, theirs + line_end)
    regions = (
        part
        for region in _regions(texts.changes, lambda _change, _region: True)
        for part in (texts.parts(region) if isinstance(texts.outcome(region), Clash) else [region])
    )
    pieces = list(texts.pieces(regions))
    places = [index for index, piece in enumerate(pieces) if isinstance(piece, Clash)]
    if max_clashes and len(places) > max_clashes:
        rest = slice(places[max_clashes - 1], places[-1] + 1)
        pieces[rest] = [texts.joined(pieces[rest])]
    return Woven(pieces, line_end)


def changes_at(clashes: Sequence[Clash], base: str, other: str) -> list[list[tuple[int, str]]]:
    """For each clash, what `other` made of its lines. That tells which of a run of versions had a hand in it."""
    line_end = _line_end(base, other)
    lines = LineSlicer(other + line_end)
    changes = list(_by_line(line_changes(base + line_end, other + line_end)))
    return [
        [(each.old_start, lines.cut(each.new_start, each.new_end)) for each in changes if _overlaps(each, clash)]
        for clash in clashes
    ]


@dataclass
class _Region:
    """A run of base lines, with each side's changes to it."""

    start: int
    end: int
    changes: _Sides


class _Texts:
    def __init__(self, base: str, ours: str, theirs: str) -> None:
        self.changes = line_changes(base, ours), line_changes(base, theirs)
        self._base = LineSlicer(base)
        self._sides = LineSlicer(ours), LineSlicer(theirs)

    def pieces(self, regions: Iterable[_Region]) -> Iterator[str | Clash]:
        line = 1
        for region in regions:
            yield self._base.cut(line, region.start)
            yield self.outcome(region)
            line = region.end
        yield self._base.cut(line, self._base.end)

    def outcome(self, region: _Region) -> str | Clash:
        versions = self._versions(region)
        if len(set(versions)) == 1:
            return versions[0]
        return Clash(region.start, region.end, self._base.cut(region.start, region.end), *versions)

    def parts(self, region: _Region) -> list[_Region]:
        """Cut where its changes only touch. It stays whole if that would write twice a line that both sides added."""
        ours, theirs = (list(_by_line(own)) for own in region.changes)
        parts = list(_regions((ours, theirs), _overlaps))
        added: tuple[set[str], set[str]] = set(), set()
        for part in parts:
            if not all(part.changes):
                added[bool(part.changes[1])].update(map(str.strip, self._versions(part)[0].split("\n")))
        return [region] if any(char.isalnum() for line in added[0] & added[1] for char in line) else parts

    def joined(self, pieces: list[str | Clash]) -> Clash:
        first, *_, last = (piece for piece in pieces if isinstance(piece, Clash))
        ours = "".join(piece if isinstance(piece, str) else piece.ours for piece in pieces)
        theirs = "".join(piece if isinstance(piece, str) else piece.theirs for piece in pieces)
        return Clash(first.start, last.end, self._base.cut(first.start, last.end), ours, theirs)

    def _versions(self, region: _Region) -> list[str]:
        """Its lines on each side that changed them."""
        return [
            side.cut(own[0].new_start - own[0].old_start + region.start, own[-1].new_end + region.end - own[-1].old_end)
            for side, own in zip(self._sides, region.changes, strict=True)
            if own
        ]


def _regions(sides: _Sides, belongs: Callable[[Change, _Region], bool]) -> Iterator[_Region]:
    """`belongs` is asked about a change that touches or overlaps the region before it."""
    changes = ((change, side) for side in (0, 1) for change in sides[side])
    region = None
    for change, side in sorted(changes, key=lambda item: (item[0].old_start, item[0].old_end)):
        if region is None or change.old_start > region.end or not belongs(change, region):
            yield from [region] if region else []
            region = _Region(change.old_start, change.old_end, ([], []))
        region.changes[side].append(change)
        region.end = max(region.end, change.old_end)
    yield from [region] if region else []


def _overlaps(change: Change, lines: _Region | Clash) -> bool:
    is_same = (change.old_start, change.old_end) == (lines.start, lines.end)
    return is_same or (change.old_start < lines.end and lines.start < change.old_end)


def _by_line(changes: list[Change]) -> Iterator[Change]:
    """A change that keeps the number of lines is taken as one change to each."""
    for change in changes:
        if change.old_count == change.new_count:
            yield from (Change(change.old_start + n, 1, change.new_start + n, 1) for n in range(change.old_count))
        else:
            yield change


def _line_end(*texts: str) -> str:
    return "\r\n" if 2 * sum(text.count("\r\n") for text in texts) > sum(text.count("\n") for text in texts) else "\n"
