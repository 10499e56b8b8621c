"""Three-way merge by git's rules.

libgit2's own merge needs a repository and refuses text that holds NUL, so only its diff is used.
"""

from collections.abc import Iterator

from codekeeper.text.edit.diff import Change, LineSlicer, line_changes

_Sides = tuple[list[Change], list[Change]]


def merge(base: str, ours: str, theirs: str) -> str | None:
    """`base` with the changes of both sides, or None where they change the same or adjoining lines differently."""
    if base == ours or ours == theirs:
        return theirs
    if base == theirs:
        return ours
    base_lines = LineSlicer(base)
    sides = LineSlicer(ours), LineSlicer(theirs)
    pieces: list[str] = []
    line = 1
    for start, end, changes in _regions((line_changes(base, ours), line_changes(base, theirs))):
        versions = {
            side.cut(own[0].new_start - (own[0].old_start - start), own[-1].new_end + (end - own[-1].old_end))
            for side, own in zip(sides, changes, strict=True)
            if own
        }
        if len(versions) > 1:
            return None
        pieces += base_lines.cut(line, start), versions.pop()
        line = end
    return "".join((*pieces, base_lines.cut(line, base_lines.end)))


def _regions(sides: _Sides) -> Iterator[tuple[int, int, _Sides]]:
    """Each run of base lines whose changes overlap or touch, with each side's changes to it."""
    ordered = sorted(((change, side) for side in (0, 1) for change in sides[side]), key=lambda item: item[0].old_start)
    start = end = ordered[0][0].old_start
    region: _Sides = ([], [])
    for change, side in ordered:
        if change.old_start > end:
            yield start, end, region
            start, region = change.old_start, ([], [])
        region[side].append(change)
        end = max(end, change.old_end)
    yield start, end, region
