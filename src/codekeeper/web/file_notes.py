"""Adding, editing and deleting the notes on a saved file."""

from starlette.responses import Response

from codekeeper.refusal import Refusal
from codekeeper.store import files, note_writes
from codekeeper.store.database import Reader
from codekeeper.store.files import File
from codekeeper.store.guard import Guard
from codekeeper.store.note_fields import NoteFields
from codekeeper.store.note_versions import text_of
from codekeeper.store.notes import Note, Target, find_note
from codekeeper.text.diff import follow_lines
from codekeeper.web.errors import not_found, status_of, wording
from codekeeper.web.file_access import file_url, live_file
from codekeeper.web.file_view import file_page
from codekeeper.web.forms import Form
from codekeeper.web.notes import note_url
from codekeeper.web.pages import Pages
from codekeeper.web.textarea import Textarea
from codekeeper.web.visit import Visit

pages = Pages()


@pages.post("/files/{key}/notes")
def add_note(visit: Visit, form: Form) -> Response:
    try:
        with visit.writing() as writer:
            file = live_file(visit, writer)
            fields = NoteFields(color=form["color"], line=_line_today(writer, file, form))
            note = note_writes.create_note(writer, Target.of_file(file), form.text("text"), fields)
    except Refusal as refusal:
        return _with_draft(visit, form, refusal)
    return visit.redirect(note_url(note))


@pages.post("/files/{key}/notes/{note_id}")
def edit_note(visit: Visit, form: Form) -> Response:
    try:
        with visit.writing() as writer:
            note = _note(visit, writer)
            text = Textarea(text_of(writer, note)).saved(form["text"])
            fields = NoteFields(color=form["color"] or None)
            note = note_writes.update_note(writer, note, text, fields, Guard.parse(form["sha256"]))
    except Refusal as refusal:
        return _with_draft(visit, form, refusal)
    return visit.redirect(note_url(note))


@pages.post("/files/{key}/notes/{note_id}/delete")
def delete_note(visit: Visit, form: Form) -> Response:
    with visit.writing() as writer:
        file, note = live_file(visit, writer), _note(visit, writer)
        note_writes.trash_note(writer, note, Guard.parse(form["sha256"]))
    line = f"?line={note.line}#L{note.line}" if note.line else ""
    return visit.redirect(file_url(file) + line, "Moved the note to the trash.")


def _note(visit: Visit, reader: Reader) -> Note:
    note = find_note(reader, visit.path["note_id"])
    if note is None or note.deleted_at or note.file_key != live_file(visit, reader).key:
        raise not_found()
    return note


def _line_today(reader: Reader, file: File, form: Form) -> int | None:
    """The person chose a line of the version that they saw, and an agent may have moved it since."""
    line, seen = form.number("line"), files.require_version(reader, file, form.number("version", file.version))
    if not line or line > seen.lines or seen.version == file.version:
        return line or None
    return follow_lines(files.content_of(reader, seen).text, files.content_of(reader, file).text, [line])[line]


def _with_draft(visit: Visit, form: Form, refusal: Refusal) -> Response:
    """The file's page, with what was typed in the form for a new note."""
    problem = f"{wording(refusal)} What you typed is in the form below."
    return file_page(visit, status=status_of(refusal), problem=problem, draft=form)
