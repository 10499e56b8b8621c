"""One note: its text and history, and every change to it."""

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import history, notes
from codekeeper.core.notes import NoteFields
from codekeeper.core.records import Note
from codekeeper.core.writes import UNGUARDED, Guard
from codekeeper.refusal import Refusal
from codekeeper.text.content import Content
from codekeeper.text.languages import PLAIN
from codekeeper.text.names import CONTROL_CHARACTERS
from codekeeper.web.framework.errors import form_page
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.pages import Pages, any_note, live_note
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import place_url
from codekeeper.web.render.diffs import DiffPage, diff_page
from codekeeper.web.render.notes import shown_note
from codekeeper.web.render.textarea import Textarea

pages = Pages()


@pages.get("/notes/{note_id}")
def note_page(visit: Visit) -> Response:
    return visit.render("note.html", sticky=shown_note(visit.actor, any_note(visit)))


@pages.get("/notes/{note_id}/edit")
def edit_page(visit: Visit) -> Response:
    shown = shown_note(visit.actor, note := live_note(visit))
    title = CONTROL_CHARACTERS.sub(" ", note.title or "")
    form = Form([("version", str(note.version)), ("title", title), ("old_title", title), ("text", shown.editable)])
    return visit.render("note_edit.html", sticky=shown, form=form, conflict=None)


@pages.post("/notes/{note_id}/edit")
def save(visit: Visit, form: Form) -> Response:
    """Only what the person changed is written, so that an agent's change to the rest stands."""
    base = notes.at_version(visit.actor, any_note(visit), form.number("version"))
    original = notes.text(visit.actor, base)
    text = Textarea(original).saved(form["text"])
    given = NoteFields(title=form.changed("title"), color=form.changed("color"))
    # After a conflict, `over` is the hash of the version that the person saw and chose to replace.
    guard = Guard.parse(form["over"] or base.sha256)
    is_same = text == original and not form["over"]
    try:
        written = notes.update(
            visit.actor, live_note(visit).id, None if is_same else text, given, UNGUARDED if is_same else guard
        )
    except Refusal as refusal:
        newest = any_note(visit)
        changes = _changes(visit, base, newest) if refusal.code == "conflict" else None
        return form_page(
            visit, refusal, "note_edit.html", sticky=shown_note(visit.actor, newest), form=form, conflict=changes
        )
    return visit.redirect(place_url(written.note))


@pages.get("/notes/{note_id}/history")
def versions_page(visit: Visit) -> Response:
    """The versions round the chosen one, and what that one changed."""
    actor, note = visit.actor, any_note(visit)
    chosen = notes.at_version(actor, note, visit.query.number("version", note.version))
    before = notes.at_version(actor, note, chosen.version - 1) if chosen.version > 1 else None
    top = note.version - (note.version - chosen.version) // limits.PAGE_ROWS * limits.PAGE_ROWS
    versions = history.versions(actor, note, first=top, limit=limits.PAGE_ROWS)
    diff = _changes(visit, before, chosen, visit.query.number("page", 1))
    return visit.render(
        "note_history.html", sticky=shown_note(actor, note), chosen=chosen, versions=versions, diff=diff
    )


@pages.post("/notes/{note_id}/look")
def restyle(visit: Visit, form: Form) -> Response:
    color = form["custom"] if form["color"] == "custom" else form["color"] or None
    given = NoteFields(color=color, is_minimized=form["minimised"] == "yes" if "minimised" in form else None)
    return visit.redirect(place_url(notes.update(visit.actor, live_note(visit).id, fields=given).note))


@pages.post("/notes/{note_id}/delete")
def delete(visit: Visit, form: Form) -> Response:
    note = notes.trash(visit.actor, live_note(visit).id, Guard.parse(form["sha256"]))
    return visit.redirect(place_url(note), "Moved the note to the trash.")


@pages.post("/notes/{note_id}/restore")
def restore(visit: Visit, form: Form) -> Response:
    written = notes.restore(
        visit.actor, any_note(visit).id, form.number("version") or None, Guard.parse(form["sha256"])
    )
    return visit.redirect(place_url(written.note), "Restored the note.")


def _changes(visit: Visit, old: Note | None, new: Note, page: int = 1) -> DiffPage:
    before, after = (Content(notes.text(visit.actor, note) if note else "") for note in (old, new))
    return diff_page(before, after, PLAIN, page)
