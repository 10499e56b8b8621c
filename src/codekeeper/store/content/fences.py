"""A fence is the moment at which a file came into a space. What happened to it earlier is hidden from that space.

A file comes in when its folder is shared, when it is moved into the folder, or when it is restored after lying in the
trash since before the share. The fence stands at the end of the change that brought it, since nobody could have seen
a state in the middle of that.
"""

from collections import defaultdict
from collections.abc import Collection, Sequence
from dataclasses import dataclass

from sqlalchemy import BindParameter, bindparam, column, func, select, table, text

from codekeeper import limits
from codekeeper.store.content.events import MOVES_A_FILE, events
from codekeeper.store.database import Reader, in_batches
from codekeeper.store.spaces import WITH_HISTORY, Space

# In place of a fence's event, for a file that is not in the space at all.
OUT_OF_REACH = 2**62


@dataclass(frozen=True)
class _MoveEvent:
    """This is an event in which a file was renamed, trashed or restored."""

    number: int
    # The file's last event in the same change.
    end_of_change: int
    name_before: str
    went_to_trash: bool


# Not the table itself, whose module stands on this one.
_files = table("files", column("key"), column("name"))
_keys: BindParameter[list[str]] = bindparam("keys", expanding=True)
_NAMES = select(_files.c.key, _files.c.name).where(_files.c.key.in_(_keys))

_moves = select(events).where(events.c.file_key.in_(_keys), text(MOVES_A_FILE)).subquery()
_end_of_change = select(func.max(events.c.number)).where(
    events.c.file_key == _moves.c.file_key,
    events.c.number >= _moves.c.number,
    events.c.change_id == _moves.c.change_id,
    events.c.at == _moves.c.at,
)
_MOVES = select(
    _moves.c.file_key,
    _moves.c.number,
    _end_of_change.scalar_subquery(),
    func.coalesce(_moves.c.old_name, _moves.c.file_name),
    _moves.c.kind == "deleted",
).order_by(_moves.c.number)

_of_file = events.c.file_key == bindparam("key")
_VERSION_AT = (
    select(events.c.version)
    .where(_of_file, events.c.number <= bindparam("number"))
    .order_by(events.c.number.desc())
    .limit(1)
)
_RENAMED_FROM = select(events.c.number).where(
    _of_file, events.c.number > bindparam("number"), events.c.old_name == bindparam("name")
)


def fence_of(reader: Reader, file_key: str) -> int:
    """Return the number of the last event that the reader may know nothing about, for one file; 0 if there is none."""
    return fences_of(reader, [file_key]).get(file_key, 0)


def fences_of(reader: Reader, file_keys: Collection[str]) -> dict[str, int]:
    """Return the fence of each of these files. An owner has none, and gets an empty mapping."""
    if reader.space.is_whole:
        return {}
    fences = {}
    for keys in in_batches(file_keys):
        # The names are read first, so that a move which falls between the two queries raises the fence.
        names = reader.connection.execute(_NAMES, {"keys": keys}).all()
        moves = defaultdict[str, list[_MoveEvent]](list)
        for key, number, end_of_change, name, trashed in reader.connection.execute(_MOVES, {"keys": keys}):
            moves[key].append(_MoveEvent(number, end_of_change, name, trashed))
        for key, name in names:
            fences[key] = _fence(reader.space, name, moves[key])
    return fences


def first_visible_version(reader: Reader, subject: str) -> int:
    """Return the number of the oldest version of a file that the reader may see. A note has no hidden versions."""
    fence = fence_of(reader, subject)
    if fence == OUT_OF_REACH:
        return limits.VERSIONS
    if fence == 0:
        return 1
    return reader.connection.scalar(_VERSION_AT, {"key": subject, "number": fence}) or 1


def was_seen_as(reader: Reader, file_key: str, stored_name: str) -> bool:
    """Tell whether a file lost this name after its fence."""
    if reader.space.is_whole:
        return True
    wanted = {"key": file_key, "number": fence_of(reader, file_key), "name": stored_name}
    return reader.connection.execute(_RENAMED_FROM, wanted).first() is not None


def _fence(space: Space, name: str, moves: Sequence[_MoveEvent]) -> int:
    """Walk back through the periods in which a file had one name, until one in which it was not wholly in the space."""
    period_end = OUT_OF_REACH
    next_visible = OUT_OF_REACH
    for move in [*reversed(moves), None]:
        opened_at = space.opened_for_period(name, period_end)
        if opened_at == WITH_HISTORY:
            return 0
        if opened_at is None or opened_at >= period_end:
            return next_visible
        if move is None:
            return opened_at
        if opened_at >= move.number:
            # The folder was shared during this period. What lay in its trash by then had been removed.
            return next_visible if move.went_to_trash else opened_at
        period_end = move.number
        next_visible = move.end_of_change
        name = move.name_before
    raise AssertionError
