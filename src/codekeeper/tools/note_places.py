"""These tools list and create notes in the three places where they sit: saved files, boards and repository files."""

from functools import partial

from pydantic import Field

from codekeeper.answers.budget import Json
from codekeeper.answers.notes import full_list, lean_list, note_row
from codekeeper.answers.paging import Item, fill
from codekeeper.core import boards, files, note_edits, notes
from codekeeper.core.note_edits import NoteFields
from codekeeper.core.records import Board, Target
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import ReadArguments, WriteArguments
from codekeeper.tools.framework.tool import Call


class NoteListArguments(ReadArguments):
    """Every list of the notes in one place takes these."""

    include_content: bool = True

    def answer(self, call: Call, target: Target, about: Json, pin: str = "") -> Json:
        """List the notes on a target, with or without their texts. `about` holds the keys that name it."""
        (start,) = call.request.place(int) or (0,)
        listed = notes.on(call.actor, target, start)
        if self.include_content:
            return full_list(call.request, about, listed, pin, partial(notes.text, call.actor))
        return lean_list(call.request, about, listed, pin)


class NewNote(WriteArguments):
    """Every tool that creates a note takes these."""

    content: str
    color: str | None = Field(None, description="yellow, green, blue, pink, orange, purple or #hex")

    def create(self, call: Call, target: Target) -> Json:
        """Add the note on this target to the plan, and return the answer."""
        fields = NoteFields(**self.model_dump(include={"color", "line", "anchor_text", "mode", "title"}))
        return {"ok": True, "note": note_row(note_edits.create(call.plan, target, self.content, fields), self.content)}


class NewTitledNote(NewNote):
    """A note on a board or a repository's file can also have a title and a mode."""

    mode: str | None = Field(None, description="surface or screen")
    title: str | None = None


class ListNotes(NoteListArguments):
    """These arguments name the saved file whose notes to list."""

    file_name: str


@tool.reads("notes")
def list_notes(call: Call, args: ListNotes) -> Json:
    """List the notes on a saved file, oldest first."""
    pinned = files.by_id(call.actor, call.pinned) if call.pinned else None
    file = pinned or files.get(call.actor, args.file_name, code="file_not_found")
    call.repeat(file_name=file.name)
    return args.answer(call, Target(file_key=file.key), {"target": "file", "file_name": file.name}, file.id)


class CreateNote(NewNote):
    """These arguments put a note on a saved file, and perhaps on one of its lines."""

    file_name: str
    line: int | None = None
    anchor_text: str | None = None


@tool.writes("notes", additive=True)
def create_note(call: Call, args: CreateNote) -> Json:
    """Put a note of up to 20,000 characters on a saved file. With line, it follows that line through edits."""
    return args.create(call, notes.file_target(call.actor, args.file_name))


@tool.reads("notes")
def list_boards(call: Call, args: ReadArguments) -> Json:
    """List boards, the default one first. They hold notes that belong to no file."""
    (start,) = call.request.place(int) or (0,)
    counts = boards.listed(call.actor)
    items = (Item(_board_row(board, counts[board]), (board.number,)) for board in counts if board.number >= start)
    return fill(call.request, items, lambda rows, _: {"ok": True, "count": len(rows), "boards": rows})


class CreateBoard(WriteArguments):
    """These arguments give a new board its name."""

    name: str


@tool.writes("notes", additive=True)
def create_board(call: Call, args: CreateBoard) -> Json:
    """Create a board for notes."""
    return {"ok": True, "board": _board_row(boards.create(call.plan, args.name), 0)}


def _board_row(board: Board, note_count: int) -> Json:
    return {"id": board.id, "name": board.name, "is_default": board.is_default, "note_count": note_count}


class ListBoardNotes(NoteListArguments):
    """These arguments name the board whose notes to list."""

    board_id: str


@tool.reads("notes")
def list_board_notes(call: Call, args: ListBoardNotes) -> Json:
    """List the notes on a board, oldest first."""
    board = boards.get(call.actor, args.board_id)
    call.repeat(board_id=board.id)
    return args.answer(
        call, Target(board_id=board.id), {"target": "board", "board_id": board.id, "board_name": board.name}
    )


class CreateBoardNote(NewTitledNote):
    """These arguments put a note on a board."""

    board_id: str


@tool.writes("notes", additive=True)
def create_board_note(call: Call, args: CreateBoardNote) -> Json:
    """Put a note of up to 20,000 characters on a board. A title is unique there."""
    return args.create(call, notes.board_target(call.actor, args.board_id))


class ListRepoNotePaths(ReadArguments):
    """These arguments name the repository in which to look for files with notes."""

    repo_name: str


@tool.reads("notes")
def list_repo_note_paths(call: Call, args: ListRepoNotePaths) -> Json:
    """List the files of a repository that have your notes."""
    (start,) = call.request.place(int) or (0,)
    repo, noted = notes.in_repo(call.actor, args.repo_name)
    call.repeat(repo_name=repo.name)
    shown = (entry for entry in noted if entry.number >= start)
    items = (Item({"repo_path": entry.path, "note_count": entry.note_count}, (entry.number,)) for entry in shown)
    return fill(
        call.request, items, lambda rows, _: {"ok": True, "repo_name": repo.name, "count": len(rows), "paths": rows}
    )


class ListRepoNotes(NoteListArguments):
    """These arguments name the repository file whose notes to list."""

    repo_name: str
    repo_path: str


@tool.reads("notes")
def list_repo_notes(call: Call, args: ListRepoNotes) -> Json:
    """List your notes on a repository file, oldest first."""
    target = notes.repo_target(call.actor, args.repo_name, args.repo_path, for_new_note=False)
    where = {"repo_name": target.repo_name, "repo_path": target.repo_path}
    call.repeat(**where)
    return args.answer(call, target, {"target": "repo", **where})


class CreateRepoNote(NewTitledNote):
    """These arguments put a note on a repository's file."""

    repo_name: str
    repo_path: str


@tool.writes("notes", additive=True)
def create_repo_note(call: Call, args: CreateRepoNote) -> Json:
    """Put a private note of up to 20,000 characters on a repository file. A title is unique there."""
    return args.create(call, notes.repo_target(call.actor, args.repo_name, args.repo_path, for_new_note=True))
