"""Changing a note, wherever it sits."""

from typing import Annotated

from pydantic import BeforeValidator

from codekeeper.answers.budget import Json
from codekeeper.answers.notes import note_meta, note_row
from codekeeper.refusal import Refusal
from codekeeper.store import note_writes
from codekeeper.store.database import Writer
from codekeeper.store.note_fields import NO_FIELDS, NoteFields
from codekeeper.store.note_versions import text_of
from codekeeper.text.edit.replace import Pair
from codekeeper.tools import tool
from codekeeper.tools.guarded import GuardedArguments
from codekeeper.tools.note_access import open_note
from codekeeper.tools.tool import Call


class NoteWrite(GuardedArguments):
    note_id: str


class UpdateNote(NoteWrite):
    keeps_blank = NoteWrite.keeps_blank | {"content", "line", "color", "anchor_text", "is_minimized", "title"}

    content: str | None = None
    line: Annotated[int, BeforeValidator(lambda sent: 0 if sent == "" else sent)] | None = None
    color: str | None = None
    anchor_text: str | None = None
    is_minimized: bool | None = None
    title: str | None = None


@tool.writes("notes", idempotent=True)
def update_note(call: Call, args: UpdateNote, writer: Writer) -> Json:
    """Set a note's whole text or other fields. Blank or line 0 clears; what is left out stays."""
    fields = NoteFields(args.title, args.color, None, args.line, args.anchor_text, args.is_minimized)
    if args.content is None and fields == NO_FIELDS:
        raise Refusal("no_fields_to_update", "Send content, line, color, anchor_text, is_minimized or title.")
    guard = args.guard()
    before = open_note(call, writer, args.note_id)
    note = note_writes.update_note(writer, before, args.content, fields, guard)
    unchanged = {"unchanged": True} if note is before else {}
    return {"ok": True, "note": note_row(note, args.content or text_of(writer, note))} | unchanged


class NoteStrReplace(NoteWrite):
    old_string: str
    new_string: str
    replace_all: bool = False


@tool.writes("notes")
def note_str_replace(call: Call, args: NoteStrReplace, writer: Writer) -> Json:
    """Replace old_string in a note. It must match exactly, and once unless replace_all."""
    guard, pair = args.guard(), Pair(args.old_string, args.new_string, args.replace_all)
    note, edited = note_writes.replace_in_note(writer, open_note(call, writer, args.note_id), pair, guard)
    return {"ok": True, "replacements": edited.replacements, "note": note_row(note, edited.text)}


@tool.writes("notes", removes=True)
def delete_note(call: Call, args: NoteWrite, writer: Writer) -> Json:
    """Move a note to the trash. codekeeper_restore_note brings it back."""
    guard = args.guard()
    return {"ok": True, "note": note_meta(note_writes.trash_note(writer, open_note(call, writer, args.note_id), guard))}


class RestoreNote(NoteWrite):
    version: int | None = None


@tool.writes("notes")
def restore_note(call: Call, args: RestoreNote, writer: Writer) -> Json:
    """Bring a note back from the trash, or store an earlier version's text as a new version."""
    guard = args.guard()
    note = open_note(call, writer, args.note_id, trashed_too=True)
    note = note_writes.restore_note(writer, note, args.version, guard)
    restored = {} if args.version is None else {"restored_version": args.version}
    return {"ok": True} | restored | {"note": note_row(note, text_of(writer, note))}
