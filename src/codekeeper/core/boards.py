"""Boards are places for the notes that belong to no file."""

from dataclasses import replace

from codekeeper.core.access import reading
from codekeeper.core.actors import Actor
from codekeeper.core.changes import note_steps
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.merge import Draft
from codekeeper.core.changes.plan import Plan
from codekeeper.core.disputes import naming_authors
from codekeeper.refusal import Refusal
from codekeeper.store.columns import new_id
from codekeeper.store.content.notes import (
    Board,
    all_boards,
    count_board_notes,
    default_board,
    find_board,
    notes_of_board,
)
from codekeeper.store.database import Reader
from codekeeper.text.names import as_id, required_name


def listed(actor: Actor) -> dict[Board, int]:
    """List the default board and then the rest, oldest first, each with its number of notes."""
    with reading(actor) as reader:
        counts = count_board_notes(reader)
        return {board: counts.get(board.id, 0) for board in all_boards(reader)}


def get(actor: Actor, board_id: str | None) -> Board:
    """Return a board, or with None the default one."""
    with reading(actor) as reader:
        if board_id is None:
            board_id = default_board(reader).id
        return require_board(reader, board_id)


@operation
def create(plan: Plan, name: str) -> Board:
    """Make a board with a name that no other has."""
    name = required_name(name)
    plan.open(None)
    _check_free(plan.reader(), name)
    # It gets its number when it is stored.
    board = Board(new_id(), 0, name)
    plan.put(None, board)
    return board


@operation
def rename(plan: Plan, board_id: str, draft: Draft) -> None:
    """Give a board the name of a draft, unless someone has renamed it otherwise since."""
    board = _to_change(plan, board_id)
    with naming_authors(plan, board_id=board.id):
        name = required_name(draft.merged({"name": board.name}).get("name", board.name))
    if name != board.name:
        _check_free(plan.reader(), name)
        plan.put(board, replace(board, name=name))


@operation
def delete(plan: Plan, board_id: str) -> None:
    """Delete a board. Its notes go to the trash as the default board's, so that each can still be restored."""
    board = _to_change(plan, board_id)
    moved = {"board_id": default_board(plan.reader()).id}
    for note in notes_of_board(plan.reader(), board):
        if note.deleted_at:
            note_steps.change(plan, note, "note_moved", moved)
        else:
            note_steps.change(plan, note, "note_deleted", {**moved, "deleted_at": plan.now})
    plan.put(board, None)


def require_board(reader: Reader, board_id: str) -> Board:
    """Return the board with this id, or refuse."""
    wanted = as_id(board_id)
    if wanted is None:
        raise Refusal("invalid_board_id", "A board's id is 24 hex digits.", "list_boards")
    board = find_board(reader, "id", wanted)
    if board is None:
        raise Refusal("board_not_found", "No board has that id.", "list_boards")
    return board


def _to_change(plan: Plan, board_id: str) -> Board:
    plan.open(None)
    board = require_board(plan.reader(), board_id)
    if board.is_default:
        raise Refusal("default_board", "The default board keeps its name, and cannot be deleted.")
    return board


def _check_free(reader: Reader, name: str) -> None:
    existing = find_board(reader, "name", name)
    if existing:
        raise Refusal("board_exists", "A board has that name. Use it, or choose another.", board_id=existing.id)
