"""One note: its text and history, and every change to it."""

from starlette.responses import Response

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store import note_writes
from codekeeper.store.database import Reader
from codekeeper.store.guard import UNGUARDED, Guard
from codekeeper.store.note_fields import NoteFields
from codekeeper.store.note_versions import at_version, text_of, versions_down_from
from codekeeper.store.notes import Note
from codekeeper.text.content import Content
from codekeeper.text.languages import PLAIN
from codekeeper.text.names import CONTROL_CHARACTERS
from codekeeper.web.diffs import DiffPage, diff_page
from codekeeper.web.errors import form_page
from codekeeper.web.forms import Form
from codekeeper.web.notes import place_url, shown_note
from codekeeper.web.pages import Pages
from codekeeper.web.rights import visited_note
from codekeeper.web.textarea import Textarea
from codekeeper.web.visit import Visit

pages = Pages()


@pages.get("/notes/{note_id}")
def note_page(visit: Visit) -> Response:
    with visit.reading() as reader:
        shown = shown_note(reader, visited_note(visit, reader))
    return visit.render("note.html", sticky=shown)


@pages.get("/notes/{note_id}/edit")
def edit_page(visit: Visit) -> Response:
    with visit.reading() as reader:
        note = _live_note(visit, reader)
        shown = shown_note(reader, note)
    title = CONTROL_CHARACTERS.sub(" ", note.title or "")
    form = Form([("version", str(note.version)), ("title", title), ("old_title", title), ("text", shown.editable)])
    return visit.render("note_edit.html", sticky=shown, form=form, conflict=None)


@pages.post("/notes/{note_id}/edit")
def save(visit: Visit, form: Form) -> Response:
    """Only what the person changed is written, so that an agent's change to the rest stands."""
    with visit.reading() as reader:
        base = at_version(reader, visited_note(visit, reader), form.number("version"))
        original = text_of(reader, base)
    text = Textarea(original).saved(form["text"])
    fields = NoteFields(title=form.changed("title"), color=form.changed("color"))
    # After a conflict, `over` is the hash of the version that the person saw and chose to replace.
    guard = Guard.parse(form["over"] or base.sha256)
    is_same = text == original and not form["over"]
    try:
        with visit.writing() as writer:
            note = _live_note(visit, writer)
            note = note_writes.update_note(
                writer, note, None if is_same else text, fields, UNGUARDED if is_same else guard
            )
    except Refusal as refusal:
        with visit.reading() as reader:
            newest = visited_note(visit, reader)
            conflict = _changes(reader, base, newest) if refusal.code == "conflict" else None
            shown = shown_note(reader, newest)
        return form_page(visit, refusal, "note_edit.html", sticky=shown, form=form, conflict=conflict)
    return visit.redirect(place_url(note))


@pages.get("/notes/{note_id}/history")
def history(visit: Visit) -> Response:
    """The versions round the chosen one, and what that one changed."""
    with visit.reading() as reader:
        note = visited_note(visit, reader)
        chosen = at_version(reader, note, visit.query.number("version", note.version))
        before = at_version(reader, note, chosen.version - 1) if chosen.version > 1 else None
        top = note.version - (note.version - chosen.version) // limits.PAGE_ROWS * limits.PAGE_ROWS
        versions = versions_down_from(reader, note, top, limits.PAGE_ROWS)
        diff, shown = _changes(reader, before, chosen, visit.query.number("page", 1)), shown_note(reader, note)
    return visit.render("note_history.html", sticky=shown, chosen=chosen, versions=versions, diff=diff)


@pages.post("/notes/{note_id}/look")
def restyle(visit: Visit, form: Form) -> Response:
    color = form["custom"] if form["color"] == "custom" else form["color"] or None
    fields = NoteFields(color=color, is_minimized=form["minimised"] == "yes" if "minimised" in form else None)
    with visit.writing() as writer:
        note = note_writes.update_note(writer, _live_note(visit, writer), fields=fields)
    return visit.redirect(place_url(note))


@pages.post("/notes/{note_id}/delete")
def delete(visit: Visit, form: Form) -> Response:
    with visit.writing() as writer:
        note = note_writes.trash_note(writer, _live_note(visit, writer), Guard.parse(form["sha256"]))
    return visit.redirect(place_url(note), "Moved the note to the trash.")


@pages.post("/notes/{note_id}/restore")
def restore(visit: Visit, form: Form) -> Response:
    with visit.writing() as writer:
        note = visited_note(visit, writer)
        note = note_writes.restore_note(writer, note, form.number("version") or None, Guard.parse(form["sha256"]))
    return visit.redirect(place_url(note), "Restored the note.")


def _live_note(visit: Visit, reader: Reader) -> Note:
    note = visited_note(visit, reader)
    if note.deleted_at:
        raise Refusal("in_trash", "This note is in the trash. Restore it first.")
    return note


def _changes(reader: Reader, old: Note | None, new: Note, page: int = 1) -> DiffPage:
    return diff_page(Content(text_of(reader, old) if old else ""), Content(text_of(reader, new)), PLAIN, page)
