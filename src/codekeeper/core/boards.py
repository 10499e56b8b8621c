"""Boards: places for notes that belong to no file."""

from codekeeper.core.access import Actor, reading, writing
from codekeeper.core.merges import Draft, naming_authors
from codekeeper.refusal import Refusal
from codekeeper.store.content.notes import (
    Board,
    all_boards,
    count_board_notes,
    default_board,
    delete_board,
    find_board,
    insert_board,
    rename_board,
)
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
        return require_board(reader, default_board(reader).id if board_id is None else board_id)


def create(actor: Actor, name: str) -> Board:
    name = required_name(name)
    with writing(actor) as writer:
        return insert_board(writer, _free(writer, name))


def rename(actor: Actor, board_id: str, draft: Draft) -> None:
    with naming_authors(actor, board_id=board_id), writing(actor) as writer:
        board = _changeable(writer, board_id)
        if (name := required_name(draft.merged({"name": board.name}).get("name", board.name))) != board.name:
            rename_board(writer, board, _free(writer, name))


def delete(actor: Actor, board_id: str) -> None:
    """Its notes go to the trash, from which they are restored to the default board."""
    with writing(actor) as writer:
        delete_board(writer, _changeable(writer, board_id))


def require_board(reader: Reader, board_id: str) -> Board:
    if (wanted := as_id(board_id)) is None:
        raise Refusal("invalid_board_id", "A board's id is 24 hex digits.", "list_boards")
    if board := find_board(reader, "id", wanted):
        return board
    raise Refusal("board_not_found", "No board has that id.", "list_boards")


def _changeable(reader: Reader, board_id: str) -> Board:
    if (board := require_board(reader, board_id)).is_default:
        raise Refusal("default_board", "The default board keeps its name, and cannot be deleted.")
    return board


def _free(reader: Reader, name: str) -> str:
    if existing := find_board(reader, "name", name):
        raise Refusal("board_exists", "A board has that name. Use it, or choose another.", board_id=existing.id)
    return name
