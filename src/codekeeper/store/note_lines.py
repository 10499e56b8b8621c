"""Keeping each note on its line while the file changes."""

from dataclasses import dataclass

from sqlalchemy import bindparam, select, update

from codekeeper.store.database import Writer
from codekeeper.store.schema import notes
from codekeeper.text.content import Content
from codekeeper.text.edit.follow import Follower

# A longer line is not remembered, so only an exact undo gives it its note back.
REMEMBERED_CHARS = 1_000


@dataclass(frozen=True)
class _Spot:
    line: int
    lost_from: str | None = None
    lost_text: str | None = None


# Trashed notes too, so that one comes back on the right line.
_ON_LINES = select(notes.c.id, notes.c.line, notes.c.lost_from, notes.c.lost_text).where(
    notes.c.file_key == bindparam("file_key"), notes.c.line.is_not(None)
)
_MOVE = update(notes).where(notes.c.id == bindparam("note_id"))


def move_notes(writer: Writer, file_key: str, before: Content, after: Content) -> None:
    """Part of the file's write: no note gets an event or a new date for it."""
    spots = {note_id: _Spot(*spot) for note_id, *spot in writer.connection.execute(_ON_LINES, {"file_key": file_key})}
    if not spots:
        return
    follower = Follower(before.text, after.text)
    new = {spot: _next_spot(spot, follower, before, after) for spot in set(spots.values())}
    if moved := [{"note_id": note_id, **vars(new[spot])} for note_id, spot in spots.items() if new[spot] != spot]:
        writer.connection.execute(_MOVE, moved)


def orphan(writer: Writer, note_id: str, line: int) -> None:
    """For a note that arrives with a line which its file does not have."""
    writer.connection.execute(_MOVE, {"note_id": note_id, **vars(_Spot(line, lost_from=""))})


def _next_spot(spot: _Spot, follower: Follower, before: Content, after: Content) -> _Spot:
    if spot.lost_from is None:
        line = follower.follow(spot.line)
        return _Spot(line) if line else _Spot(spot.line, before.sha256, _telling_text(before, spot.line))
    if spot.lost_from == after.sha256:
        return _Spot(spot.line)
    line = follower.added(spot.lost_text, near=spot.line) if spot.lost_text else None
    return _Spot(line) if line else spot


def _telling_text(content: Content, line: int) -> str | None:
    """None for a blank line or a lone bracket: one that turns up later is not this one."""
    text = content.text[content.lines.start(line) : content.lines.end(line)].strip()
    return text if len(text) <= REMEMBERED_CHARS and any(map(str.isalnum, text)) else None
