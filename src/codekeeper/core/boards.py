"""Boards: places for notes that belong to no file."""

from codekeeper.core.access import Actor, reading, writing
from codekeeper.refusal import Refusal
from codekeeper.store.content.notes import Board, all_boards, count_board_notes, default_board, find_board, insert_board
from codekeeper.store.database import Reader
from codekeeper.text.names import as_id, required_name


def listed(actor: Actor) -> dict[Board, int]:
    """The default one, then the oldest first, each with its number of notes."""
    with reading(actor) as reader:
        counts = count_board_notes(reader)
        return {board: counts.get(board.id, 0) for board in all_boards(reader)}


def get(actor: Actor, board_id: str | None) -> Board:
    """With None, the default one."""
    with reading(actor) as reader:
        return default_board(reader) if board_id is None else require_board(reader, board_id)


def create(actor: Actor, name: str) -> Board:
    name = required_name(name)
    with writing(actor) as writer:
        if existing := find_board(writer, "name", name):
            raise Refusal("board_exists", "A board has that name. Use it, or choose another.", board_id=existing.id)
        return insert_board(writer, name)


def require_board(reader: Reader, board_id: str) -> Board:
    if (wanted := as_id(board_id)) is None:
        raise Refusal("invalid_board_id", "A board's id is 24 hex digits.", "list_boards")
    if board := find_board(reader, "id", wanted):
        return board
    raise Refusal("board_not_found", "No board has that id.", "list_boards")
