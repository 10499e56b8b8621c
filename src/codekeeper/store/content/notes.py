"""This module stores notes, and the boards that hold those which belong to no file."""

import hashlib
from collections import Counter
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
from typing import Any, Literal

from sqlalchemy import BigInteger, Column, ColumnElement, Index, Select, bindparam, delete, func, insert, select, update

from codekeeper.store.columns import (
    FreeText,
    Name,
    columns_of,
    free_number,
    parent_column,
    record_table,
    user_column,
)
from codekeeper.store.content.fences import OUT_OF_REACH, fence_of, fences_of
from codekeeper.store.content.files import File, files
from codekeeper.store.content.overlay import FIRST_PENDING, overlay_of
from codekeeper.store.content.versions import load_exact, unpack_keyframe, versions
from codekeeper.store.database import Reader, Writer
from codekeeper.store.statements import Statement

NOTES_PER_QUERY = 100
DEFAULT_BOARD = "Default"


@dataclass(frozen=True)
class Board:
    """A board is a named place for notes. Its `number` is its place in its owner's list."""

    id: str
    number: int
    name: str

    @property
    def is_default(self) -> bool:
        """Tell whether this is the board that every user has, which cannot be renamed or deleted."""
        return self.name == DEFAULT_BOARD


# A user's default board has no row.
boards = record_table(
    "boards",
    Board,
    user_column("owner_id"),
    Index("boards_by_name", "owner_id", "name", unique=True),
    key="id",
    number=BigInteger,
    name=FreeText,
)


@dataclass(frozen=True)
class Target:
    """A target is what a note sits on: a file, a board, or a path in a repository."""

    file_key: str | None = None
    board_id: str | None = None
    repo_name: str | None = None
    repo_path: str | None = None


@dataclass(frozen=True)
class Note:
    """This is a note at one version, without its text. All else belongs to the note, not to the version."""

    id: str
    # That of the event which created it: its place in every list.
    number: int
    file_key: str | None
    board_id: str | None
    repo_name: str | None
    repo_path: str | None
    title: str | None
    color: str
    mode: str | None
    anchor_text: str | None
    is_minimized: bool
    line: int | None
    lost_from: str | None
    version: int
    sha256: str
    size: int
    created_at: datetime
    updated_at: datetime
    deleted_at: datetime | None
    file_name: str | None
    file_deleted_at: datetime | None

    @property
    def target(self) -> Target:
        """Return what the note sits on."""
        return Target(self.file_key, self.board_id, self.repo_name, self.repo_path)

    @property
    def is_orphaned(self) -> bool:
        """Tell whether the line that the note was on has gone from its file."""
        return self.lost_from is not None


notes = record_table(
    "notes",
    Note,
    user_column("owner_id"),
    parent_column("file_key", "files.key", nullable=True),
    Column("lost_text", FreeText),
    Index("notes_by_file", "file_key", "owner_id", "number"),
    Index("notes_by_board", "owner_id", "board_id", "number"),
    Index("notes_by_repo_path", "owner_id", "repo_name", "repo_path", "number"),
    key="id",
    number=BigInteger,
    repo_name=Name,
    repo_path=Name,
    title=FreeText,
    anchor_text=FreeText,
    file_name=None,
    file_deleted_at=None,
)


@dataclass(frozen=True)
class NotedPath:
    """This is a path of a repository that has notes."""

    path: str
    note_count: int
    # The number of the first note that it ever had, which stays its place in the list.
    number: int


@dataclass(frozen=True)
class Anchor:
    """An anchor is a note's line. While that is gone, it has the last hash that had the line, and what it said."""

    line: int
    lost_from: str | None = None
    lost_text: str | None = None


_BOARDS = select(*columns_of(boards, Board)).order_by(boards.c.number)
_OWNED = (
    select(*columns_of(notes, Note, file_name=files.c.name, file_deleted_at=files.c.deleted_at))
    .select_from(notes.outerjoin(files))
    .where(notes.c.owner_id == bindparam("owner"))
)
_BY_ID = _OWNED.where(notes.c.id == bindparam("id"))
_is_live = notes.c.deleted_at.is_(None)
# Trashed notes too, so that one comes back on the right line.
_ANCHORS = Statement(
    select(notes.c.id, *columns_of(notes, Anchor)).where(
        notes.c.file_key == bindparam("file_key"), notes.c.line.is_not(None)
    )
)
_COUNT_ON_FILE = Statement(
    select(func.count()).where(notes.c.file_key == bindparam("file_key"), _is_live, notes.c.number > bindparam("fence"))
)
_last_written = (
    select(func.max(versions.c.event))
    .where(versions.c.subject == notes.c.id, versions.c.event <= bindparam("as_of"))
    .scalar_subquery()
)
_BY_WRITE = (
    _OWNED.add_columns(_last_written)
    .where(_is_live, files.c.deleted_at.is_(None), _last_written <= bindparam("start"))
    .order_by(_last_written.desc())
)
_INSERT = insert(notes)
_UPDATE = update(notes).where(notes.c.id == bindparam("note_id"))


def default_board(reader: Reader) -> Board:
    """Return the owner's default board. Its id comes from theirs, so it is there without ever being written."""
    board_id = hashlib.sha256(f"default board of {reader.owner_id}".encode()).hexdigest()[:24]
    return Board(board_id, 0, DEFAULT_BOARD)


def find_board(reader: Reader, column: Literal["id", "name"], value: str) -> Board | None:
    """Return the board with this id or name. A guest or a confined credential finds none."""
    if not reader.space.is_whole:
        return None
    default = default_board(reader)
    if getattr(default, column) == value:
        return default
    return next((board for board in _boards(reader) if getattr(board, column) == value), None)


def all_boards(reader: Reader) -> list[Board]:
    """List the default board, and then the others, oldest first. A guest or a confined credential gets none."""
    if not reader.space.is_whole:
        return []
    return [default_board(reader), *_boards(reader)]


def count_board_notes(reader: Reader) -> dict[str, int]:
    """Count the live notes of each board that has any, by the board's id."""
    if overlay_of(reader):
        return Counter(note.board_id for note in live_notes(reader) if note.board_id)
    live = (notes.c.owner_id == reader.owner_id, notes.c.board_id.is_not(None), _is_live)
    rows = reader.connection.execute(select(notes.c.board_id, func.count()).where(*live).group_by(notes.c.board_id))
    return dict(rows.all())


def store_board(writer: Writer, before: Board | None, after: Board | None) -> None:
    """Make, rename or remove a board. One that comes back keeps its place in the list, unless that is taken."""
    if before and after:
        writer.connection.execute(update(boards).where(boards.c.id == after.id).values(name=after.name))
    elif before:
        writer.connection.execute(delete(boards).where(boards.c.id == before.id))
    elif after:
        used = writer.connection.scalars(select(boards.c.number).where(boards.c.owner_id == writer.owner_id)).all()
        row = {**vars(after), "number": free_number(after.number, used), "owner_id": writer.owner_id}
        writer.connection.execute(insert(boards), row)


def notes_of_board(reader: Reader, board: Board) -> list[Note]:
    """List a board's notes, live and trashed, oldest first."""
    return _notes(
        reader,
        _OWNED.where(notes.c.board_id == board.id).order_by(notes.c.number),
        lambda note: note.board_id == board.id,
    )


def visible_notes(reader: Reader, owned: Sequence[Note]) -> list[Note]:
    """Return those of the owner's notes that the reader may see: the ones left on its files since their fences."""
    space = reader.space
    if space.is_whole:
        return list(owned)
    on_its_files = [note for note in owned if space.shown(note.file_name)]
    fences = fences_of(reader, {note.file_key or "" for note in on_its_files})
    return [
        replace(note, file_name=space.shown(note.file_name))
        for note in on_its_files
        if note.number >= FIRST_PENDING or note.number > fences.get(note.file_key or "", OUT_OF_REACH)
    ]


def find_note(reader: Reader, note_id: str) -> Note | None:
    """Return the note with this id, live or trashed, at its newest version."""
    return next(iter(_notes(reader, _BY_ID, lambda note: note.id == note_id, id=note_id)), None)


def notes_on(reader: Reader, target: Target, start: int = 0) -> list[Note]:
    """List the live notes on a target, oldest first, from the number `start` on."""
    query = _OWNED.where(*_on(reader, target), notes.c.number >= start)
    found = _notes(reader, query, lambda note: note.target == target and not note.deleted_at and note.number >= start)
    return sorted(found, key=attrgetter("number"))


def live_notes(reader: Reader) -> list[Note]:
    """List the live notes, without those whose file is in the trash."""
    query = _OWNED.where(_is_live, files.c.deleted_at.is_(None)).order_by(notes.c.updated_at)
    return _notes(reader, query, lambda note: not note.deleted_at)


def trashed_notes(reader: Reader, *, with_their_files: bool = False) -> list[Note]:
    """List the trashed notes, last deleted first. `with_their_files` adds those whose file is in the trash."""
    is_trashed: ColumnElement[bool] = ~_is_live
    if with_their_files:
        is_trashed |= files.c.deleted_at.is_not(None)
    query = _OWNED.where(is_trashed).order_by(notes.c.deleted_at.desc(), notes.c.number.desc())
    return _notes(reader, query, attrgetter("deleted_at"))


def count_notes(reader: Reader, target: Target) -> int:
    """Count the live notes there."""
    if overlay_of(reader):
        return len(notes_on(reader, target))
    if target.file_key:
        wanted = {"file_key": target.file_key, "fence": fence_of(reader, target.file_key)}
        return int(_COUNT_ON_FILE.rows(reader.connection, wanted)[0][0])
    return reader.connection.execute(select(func.count()).where(*_on(reader, target))).scalar_one()


def has_notes(reader: Reader, on: Literal["board_id", "repo_name"] | None = None) -> bool:
    """Tell whether the reader sees any live note; with `on`, any note on a board or on a repository."""
    if overlay_of(reader) or not reader.space.is_whole:
        return any(on is None or getattr(note, on) for note in live_notes(reader))
    query = select(notes.c.id).where(notes.c.owner_id == reader.owner_id, _is_live).limit(1)
    if on:
        query = query.where(notes.c[on].is_not(None))
    return reader.connection.scalar(query) is not None


def id_of_titled(reader: Reader, target: Target, title: str) -> str | None:
    """Return the id of the live note there that has this title."""
    return next((note.id for note in notes_on(reader, target) if note.title == title), None)


def noted_paths(reader: Reader, repo_name: str) -> list[NotedPath]:
    """List the paths of a repository that have live notes, in the order in which they were first noted."""
    count = func.count().filter(_is_live)
    first = func.min(notes.c.number)
    query = select(notes.c.repo_path, count, first).group_by(notes.c.repo_path).having(count > 0).order_by(first)
    rows = reader.connection.execute(query.where(notes.c.owner_id == reader.owner_id, notes.c.repo_name == repo_name))
    found = {row[0]: NotedPath(*row) for row in rows}
    for note in overlay_of(reader).records(Note).values():
        if note and note.repo_path and note.repo_name == repo_name:
            first_number = found.get(note.repo_path, note).number
            found[note.repo_path] = NotedPath(note.repo_path, count_notes(reader, note.target), first_number)
    return [each for each in found.values() if each.note_count]


def notes_by_write(reader: Reader, *, as_of: int, start: int, with_text: bool) -> Iterator[tuple[Note, int, bytes]]:
    """Yield live notes, last written first from the event `start` down, each with that event and its text.

    The order is as it was at the event `as_of`. Without `with_text`, only notes that have a title come, and their texts
    are empty. Texts are read as far as the caller goes.
    """
    proposed = overlay_of(reader).records(Note)
    pending = visible_notes(reader, [note for note in proposed.values() if note and not note.deleted_at])
    for place, note in reversed(list(enumerate(pending, FIRST_PENDING))):
        if place <= start and (with_text or note.title):
            text = None
            if with_text:
                text = load_exact(reader, note.id, note.version, note.sha256)
            yield note, place, text or b""

    query = _BY_WRITE
    if not with_text:
        query = query.where(notes.c.title.is_not(None))
    rows = reader.connection.execute(query, {"owner": reader.owner_id, "as_of": as_of, "start": start}).all()
    for first in range(0, len(rows), NOTES_PER_QUERY):
        written = {Note(*row[:-1]): row[-1] for row in rows[first : first + NOTES_PER_QUERY]}
        event_of = {note.id: event for note, event in written.items()}
        batch = visible_notes(reader, [note for note in written if note.id not in proposed])
        texts = {}
        if with_text:
            texts = _newest_texts(reader, [note.id for note in batch])
        for note in batch:
            yield note, event_of[note.id], texts.get(note.id, b"")


def store_note(writer: Writer, event: int, before: Note | None, after: Note) -> None:
    """Store a note as the step with this event leaves it. A new one takes the event's number."""
    row = {name: value for name, value in vars(after).items() if name in notes.c}
    if before is None:
        writer.connection.execute(_INSERT, row | {"number": event, "owner_id": writer.owner_id})
        return
    changes = {name: value for name, value in row.items() if value != getattr(before, name)}
    writer.connection.execute(_UPDATE, changes | {"note_id": after.id})


def anchors_of(reader: Reader, file_key: str) -> dict[str, Anchor]:
    """Return the anchor of each note that is on one of a file's lines, by the note's id."""
    found = {note_id: Anchor(*rest) for note_id, *rest in _ANCHORS.rows(reader.connection, {"file_key": file_key})}
    for note in overlay_of(reader).records(Note).values():
        if note and note.line and note.file_key == file_key:
            found[note.id] = Anchor(note.line, note.lost_from)
    return found


def files_with_anchors(reader: Reader) -> set[str]:
    """Return the keys of the files that have a note on a line."""
    query = select(notes.c.file_key).where(notes.c.owner_id == reader.owner_id, notes.c.line.is_not(None))
    pending = (note.file_key for note in overlay_of(reader).records(Note).values() if note and note.file_key)
    return {*reader.connection.scalars(query.distinct()), *pending}


def move_anchors(writer: Writer, anchors: Mapping[str, Anchor]) -> None:
    """Store notes' new anchors, by id. That is part of their file's change, so they get no event or date."""
    if anchors:
        writer.connection.execute(_UPDATE, [{"note_id": note_id, **vars(to)} for note_id, to in anchors.items()])


def _newest_texts(reader: Reader, ids: list[str]) -> dict[str, bytes]:
    """Return the texts of these notes, by id. Each version of a note is a keyframe, so one query reads many."""
    is_newest = (versions.c.subject == notes.c.id) & (versions.c.number == notes.c.version)
    query = select(notes.c.id, versions.c.number, versions.c.frame).join(versions, is_newest).where(notes.c.id.in_(ids))
    return {note_id: unpack_keyframe(number, frame) for note_id, number, frame in reader.connection.execute(query)}


def _boards(reader: Reader) -> list[Board]:
    rows = reader.connection.execute(_BOARDS.where(boards.c.owner_id == reader.owner_id))
    found = overlay_of(reader).over((Board(*row) for row in rows), Board, attrgetter("id"), bool)
    return sorted(found, key=attrgetter("number"))


def _notes(
    reader: Reader, query: Select[*tuple[Any, ...]], matches: Callable[[Note], object], **parameters: str
) -> list[Note]:
    """Run a query for notes. `matches` is its condition once more, for those that are only proposed."""
    rows = reader.connection.execute(query, {"owner": reader.owner_id, **parameters})
    overlay = overlay_of(reader)
    found = visible_notes(reader, overlay.over((Note(*row) for row in rows), Note, attrgetter("id"), matches))
    if not overlay:
        return found
    return [_on_proposed_file(reader, note, overlay.records(File).get(note.file_key or "")) for note in found]


def _on_proposed_file(reader: Reader, note: Note, file: File | None) -> Note:
    if file is None:
        return note
    return replace(note, file_name=reader.space.mount + file.name, file_deleted_at=file.deleted_at)


def _on(reader: Reader, target: Target) -> list[ColumnElement[bool]]:
    place = (notes.c[column] == value for column, value in vars(target).items() if value is not None)
    fence = 0
    if target.file_key:
        fence = fence_of(reader, target.file_key)
    return [notes.c.owner_id == reader.owner_id, _is_live, notes.c.number > fence, *place]
