"""Boards: places for notes that belong to no file."""

import hashlib
from dataclasses import dataclass

from sqlalchemy import ColumnElement, func, insert, select

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.columns import new_id
from codekeeper.store.database import Reader, Writer
from codekeeper.store.fields import as_id, required_name
from codekeeper.store.schema import boards, notes

DEFAULT_NAME = "Default"

_ALL = select(boards.c.id, boards.c.number, boards.c.name).order_by(boards.c.number)


@dataclass(frozen=True)
class Board:
    id: str
    number: int
    name: str

    @property
    def is_default(self) -> bool:
        return self.number == 0


def default_board(reader: Reader) -> Board:
    """Its id comes from the user's, so it is there without ever being written."""
    return Board(hashlib.sha256(f"default board of {reader.user_id}".encode()).hexdigest()[:24], 0, DEFAULT_NAME)


def require_board(reader: Reader, board_id: str) -> Board:
    wanted, default = as_id(board_id), default_board(reader)
    if wanted is None:
        raise Refusal("invalid_board_id", "A board's id is 24 hex digits. codekeeper_list_boards shows them.")
    if board := default if wanted == default.id else _find(reader, boards.c.id == wanted):
        return board
    raise Refusal("board_not_found", "No board has that id. codekeeper_list_boards shows them.")


def find_board_named(reader: Reader, name: str) -> Board | None:
    name = required_name(name, limits.LABEL_CHARS)
    return default_board(reader) if name == DEFAULT_NAME else _find(reader, boards.c.name == name)


def list_boards(reader: Reader, start: int = 0) -> list[Board]:
    """The default one, then the oldest first; from the number `start` on."""
    rows = reader.connection.execute(_ALL.where(boards.c.user_id == reader.user_id, boards.c.number >= start))
    return ([] if start else [default_board(reader)]) + [Board(*row) for row in rows]


def note_counts(reader: Reader) -> dict[str, int]:
    """By board id, for the boards that have notes."""
    live = (notes.c.user_id == reader.user_id, notes.c.board_id.is_not(None), notes.c.deleted_at.is_(None))
    rows = reader.connection.execute(select(notes.c.board_id, func.count()).where(*live).group_by(notes.c.board_id))
    return dict(rows.all())


def create_board(writer: Writer, name: str) -> Board:
    if existing := find_board_named(writer, name):
        raise Refusal("board_exists", "A board has that name. Use it, or choose another.", board_id=existing.id)
    last = writer.connection.scalar(select(func.max(boards.c.number)).where(boards.c.user_id == writer.user_id))
    board = Board(new_id(), (last or 0) + 1, required_name(name, limits.LABEL_CHARS))
    writer.connection.execute(insert(boards), {**vars(board), "user_id": writer.user_id})
    return board


def _find(reader: Reader, condition: ColumnElement[bool]) -> Board | None:
    row = reader.connection.execute(_ALL.where(boards.c.user_id == reader.user_id, condition)).first()
    return Board(*row) if row else None
