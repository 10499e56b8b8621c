"""This module works out where the notes on a file's lines go when its text changes."""

from collections.abc import Mapping
from functools import cache

from codekeeper.store.content.notes import Anchor
from codekeeper.text.content import Content
from codekeeper.text.edit.follow import LineFollower, follow_lines
from codekeeper.text.edit.replace import Edited

# A longer line is not remembered, so only an exact undo gives it its note back.
REMEMBERED_CHARS = 1_000


def moved_anchors(
    anchors: Mapping[str, Anchor], before: Content, after: Content, edited: Edited | None = None
) -> dict[str, Anchor]:
    """Return the new places of those notes that move, by their ids. `edited` tells exactly where an edit was made."""
    if not anchors:
        return {}
    lines = {anchor.line for anchor in anchors.values() if anchor.lost_from is None}
    steps = edited.steps if edited else ()
    new_lines = follow_lines(before.text, after.text, lines, steps)
    follower = cache(lambda: LineFollower(before.text, after.text))

    def moved(anchor: Anchor) -> Anchor:
        if anchor.lost_from is None:
            line = new_lines[anchor.line]
            if line:
                return Anchor(line)
            return Anchor(anchor.line, before.sha256, _telling_text(before, anchor.line))
        if anchor.lost_from == after.sha256:
            return Anchor(anchor.line)
        if anchor.lost_text:
            line = follower().added(anchor.lost_text, near=anchor.line)
            if line:
                return Anchor(line)
        return anchor

    places = {note_id: moved(anchor) for note_id, anchor in anchors.items()}
    return {note_id: anchor for note_id, anchor in places.items() if anchor != anchors[note_id]}


def _telling_text(content: Content, line: int) -> str | None:
    """Return a line's text, or None for a blank line or a lone bracket: one that turns up later is not this one."""
    text = content.text[content.lines.start(line) : content.lines.end(line)].strip()
    if len(text) <= REMEMBERED_CHARS and any(map(str.isalnum, text)):
        return text
    return None
