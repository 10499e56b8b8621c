"""Notes on saved files."""

from codekeeper.answers.budget import Json
from codekeeper.store import files
from codekeeper.store.database import Writer
from codekeeper.store.notes import Target
from codekeeper.tools import tool
from codekeeper.tools.note_targets import Listing, NewNote
from codekeeper.tools.tool import Call


class ListNotes(Listing):
    file_name: str


@tool.reads("notes")
def list_notes(call: Call, args: ListNotes) -> Json:
    """List the notes on a saved file, oldest first."""
    cursor = call.request.cursor
    with call.reading() as reader:
        pinned = files.find_by_id(reader, cursor.pin) if cursor else None
        file = pinned or files.require_file(reader, args.file_name, "file_not_found")
        call.request = call.request.changed(file_name=file.name)
        return args.answer(call, reader, Target.of_file(file), {"target": "file", "file_name": file.name}, file.id)


class CreateNote(NewNote):
    file_name: str
    line: int | None = None
    anchor_text: str | None = None


@tool.writes("notes")
def create_note(call: Call, args: CreateNote, writer: Writer) -> Json:
    """Put a note of up to 20,000 characters on a saved file. With line, it follows that line through edits."""
    return args.create(writer, Target.of_file(files.require_file(writer, args.file_name, "file_not_found")))
