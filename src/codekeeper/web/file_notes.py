"""Adding a note to a saved file."""

from starlette.responses import Response

from codekeeper.refusal import Refusal
from codekeeper.store import files, note_writes
from codekeeper.store.database import Reader
from codekeeper.store.files import File
from codekeeper.store.note_fields import NoteFields
from codekeeper.store.notes import Target
from codekeeper.text.edit.follow import follow_lines
from codekeeper.web.errors import status_of, wording
from codekeeper.web.file_access import live_file
from codekeeper.web.file_view import file_page
from codekeeper.web.forms import Form
from codekeeper.web.notes import place_url
from codekeeper.web.pages import Pages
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
        problem = f"{wording(refusal)} What you typed is in the form below."
        return file_page(visit, status=status_of(refusal), problem=problem, draft=form)
    return visit.redirect(place_url(note))


def _line_today(reader: Reader, file: File, form: Form) -> int | None:
    """The person chose a line of the version that they saw, and an agent may have moved it since."""
    line, seen = form.number("line"), files.require_version(reader, file, form.number("version", file.version))
    if not line or line > seen.lines or seen.version == file.version:
        return line or None
    return follow_lines(files.content_of(reader, seen).text, files.content_of(reader, file).text, [line])[line]
