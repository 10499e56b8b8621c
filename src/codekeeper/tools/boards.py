"""Boards, and the notes on them."""

from typing import Any

from codekeeper.answers.budget import Json
from codekeeper.answers.paging import Item, fill
from codekeeper.store import boards
from codekeeper.store.boards import Board
from codekeeper.store.database import Writer
from codekeeper.store.notes import Target
from codekeeper.tools import tool
from codekeeper.tools.arguments import ReadArguments, WriteArguments
from codekeeper.tools.note_targets import Listing, NewTitledNote
from codekeeper.tools.tool import Call


@tool.reads("notes")
def list_boards(call: Call, args: ReadArguments) -> Json:
    """List boards, the default one first. They hold notes that belong to no file."""
    (start,) = call.request.place(int) or (0,)
    with call.reading() as reader:
        listed, counts = boards.list_boards(reader, start), boards.note_counts(reader)

    def shape(rows: list[Any], more: bool) -> Json:
        return {"ok": True, "count": len(rows), "boards": rows}

    return fill(call.request, (Item(_row(board, counts.get(board.id, 0)), (board.number,)) for board in listed), shape)


class CreateBoard(WriteArguments):
    name: str


@tool.writes("notes")
def create_board(call: Call, args: CreateBoard, writer: Writer) -> Json:
    """Create a board for notes."""
    return {"ok": True, "board": _row(boards.create_board(writer, args.name), 0)}


def _row(board: Board, note_count: int) -> Json:
    return {"id": board.id, "name": board.name, "is_default": board.is_default, "note_count": note_count}


class ListBoardNotes(Listing):
    board_id: str


@tool.reads("notes")
def list_board_notes(call: Call, args: ListBoardNotes) -> Json:
    """List the notes on a board, oldest first."""
    with call.reading() as reader:
        board = boards.require_board(reader, args.board_id)
        call.request = call.request.changed(board_id=board.id)
        about = {"target": "board", "board_id": board.id, "board_name": board.name}
        return args.answer(call, reader, Target.of_board(board), about)


class CreateBoardNote(NewTitledNote):
    board_id: str


@tool.writes("notes")
def create_board_note(call: Call, args: CreateBoardNote, writer: Writer) -> Json:
    """Put a note of up to 20,000 characters on a board. A title is unique there."""
    return args.create(writer, Target.of_board(boards.require_board(writer, args.board_id)))
