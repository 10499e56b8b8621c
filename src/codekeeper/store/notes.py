"""Finding notes. `note_writes` changes one, and `note_versions` holds its texts."""

from dataclasses import dataclass, fields
from datetime import datetime
from typing import Self

from sqlalchemy import ColumnElement, bindparam, func, select

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.boards import Board
from codekeeper.store.database import Reader
from codekeeper.store.fields import as_id
from codekeeper.store.files import File
from codekeeper.store.schema import files, notes
from codekeeper.text.names import CONTROL_CHARACTERS


@dataclass(frozen=True)
class Target:
    """What a note sits on. It is made from a file or a board that was found, so that is the user's own."""

    file_key: str | None = None
    board_id: str | None = None
    repo_name: str | None = None
    repo_path: str | None = None

    @classmethod
    def of_file(cls, file: File) -> Self:
        return cls(file_key=file.key)

    @classmethod
    def of_board(cls, board: Board) -> Self:
        return cls(board_id=board.id)

    @classmethod
    def of_repo_file(cls, name: str, path: str) -> Self:
        """The caller has checked the right to read it."""
        if any(CONTROL_CHARACTERS.search(text) or len(text.encode()) > limits.NAME_BYTES for text in (name, path)):
            hint = f"A note needs a path of at most {limits.NAME_BYTES} bytes, with no control character."
            raise Refusal("invalid_repo_path", hint)
        return cls(repo_name=name, repo_path=path)


@dataclass(frozen=True)
class Note:
    """A note at one version, without its text. All else belongs to the note, not to the version."""

    id: str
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
        return Target(self.file_key, self.board_id, self.repo_name, self.repo_path)

    @property
    def is_orphaned(self) -> bool:
        return self.lost_from is not None


_OF_FILE = {"file_name": files.c.name, "file_deleted_at": files.c.deleted_at.label("file_deleted_at")}
OWNED_NOTES = (
    select(*(_OF_FILE[field.name] if field.name in _OF_FILE else notes.c[field.name] for field in fields(Note)))
    .select_from(notes.outerjoin(files))
    .where(notes.c.user_id == bindparam("user"))
)
_BY_ID = OWNED_NOTES.where(notes.c.id == bindparam("id"))
_is_live = notes.c.deleted_at.is_(None)


def find_note(reader: Reader, note_id: str) -> Note | None:
    """Live or trashed, at its newest version."""
    wanted = as_id(note_id)
    if wanted is None:
        raise Refusal("invalid_note_id", "A note's id is 24 hex digits. codekeeper_search_notes finds one.")
    row = reader.connection.execute(_BY_ID, {"user": reader.user_id, "id": wanted}).first()
    return Note(*row) if row else None


def require_note(reader: Reader, note_id: str, *, trashed_too: bool = False) -> Note:
    note = find_note(reader, note_id)
    if note is None:
        raise missing_note()
    if note.file_deleted_at:
        hint = "The note's file is in the trash. codekeeper_restore_file brings both back."
        raise Refusal("not_found", hint, in_trash=True, file_name=note.file_name)
    if note.deleted_at and not trashed_too:
        raise Refusal("not_found", "That note is in the trash. codekeeper_restore_note brings it back.", in_trash=True)
    return note


def missing_note() -> Refusal:
    return Refusal("not_found", "No note has that id. codekeeper_search_notes finds one.")


def list_notes(reader: Reader, target: Target, start: int = 0) -> list[Note]:
    """The live notes, oldest first, from the number `start` on."""
    query = OWNED_NOTES.where(*_on(target), _is_live, notes.c.number >= start).order_by(notes.c.number)
    return [Note(*row) for row in reader.connection.execute(query, {"user": reader.user_id})]


def list_trashed_notes(reader: Reader) -> list[Note]:
    """Last deleted first."""
    query = OWNED_NOTES.where(~_is_live).order_by(notes.c.deleted_at.desc(), notes.c.number.desc())
    return [Note(*row) for row in reader.connection.execute(query, {"user": reader.user_id})]


def count_notes(reader: Reader, target: Target) -> int:
    query = select(func.count()).where(notes.c.user_id == reader.user_id, *_on(target), _is_live)
    return reader.connection.execute(query).scalar_one()


def id_of_titled(reader: Reader, target: Target, title: str) -> str | None:
    query = select(notes.c.id).where(notes.c.user_id == reader.user_id, *_on(target), _is_live, notes.c.title == title)
    note_id: str | None = reader.connection.scalar(query)
    return note_id


@dataclass(frozen=True)
class NotedPath:
    path: str
    note_count: int
    # The number of the first note that it ever had, which stays its place in the list.
    number: int


def noted_paths(reader: Reader, repo_name: str) -> list[NotedPath]:
    """The paths of a repository that have live notes, in the order in which they were first noted."""
    count, first = func.count().filter(_is_live), func.min(notes.c.number)
    query = select(notes.c.repo_path, count, first).group_by(notes.c.repo_path).having(count > 0).order_by(first)
    rows = reader.connection.execute(query.where(notes.c.user_id == reader.user_id, notes.c.repo_name == repo_name))
    return [NotedPath(*row) for row in rows]


def _on(target: Target) -> list[ColumnElement[bool]]:
    return [notes.c[column] == value for column, value in vars(target).items() if value is not None]
