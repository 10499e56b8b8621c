"""What the tools for notes on files, boards and repository files have in common."""

from functools import partial

from pydantic import Field

from codekeeper.answers.budget import Json
from codekeeper.answers.notes import full_list, lean_list, note_row
from codekeeper.store.database import Reader, Writer
from codekeeper.store.note_fields import NoteFields
from codekeeper.store.note_versions import text_of
from codekeeper.store.note_writes import create_note
from codekeeper.store.notes import Target, list_notes
from codekeeper.tools.arguments import ReadArguments, WriteArguments
from codekeeper.tools.tool import Call


class Listing(ReadArguments):
    include_content: bool = True

    def answer(self, call: Call, reader: Reader, target: Target, about: Json, pin: str = "") -> Json:
        (start,) = call.request.place(int) or (0,)
        notes = list_notes(reader, target, start)
        if self.include_content:
            return full_list(call.request, about, notes, pin, partial(text_of, reader))
        return lean_list(call.request, about, notes, pin)


class NewNote(WriteArguments):
    content: str
    color: str | None = Field(None, description="yellow, green, blue, pink, orange, purple or #hex")

    def create(self, writer: Writer, target: Target) -> Json:
        fields = NoteFields(**self.model_dump(include={"color", "line", "anchor_text", "mode", "title"}))
        return {"ok": True, "note": note_row(create_note(writer, target, self.content, fields), self.content)}


class NewTitledNote(NewNote):
    mode: str | None = Field(None, description="surface or screen")
    title: str | None = None
