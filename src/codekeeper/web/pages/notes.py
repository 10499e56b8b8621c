"""One note: its text and history, and every change to it."""

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import history, note_edits, notes
from codekeeper.core.changes.merge import TEXT
from codekeeper.core.guards import Guard
from codekeeper.core.note_edits import NoteFields
from codekeeper.core.records import Note
from codekeeper.text.content import Content
from codekeeper.text.languages import PLAIN
from codekeeper.web.framework.drafts import draft_of, with_exact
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
    return visit.render("note_edit.html", sticky=shown_note(visit.actor, any_note(visit)))


@pages.post("/notes/{note_id}/edit")
def save(visit: Visit, form: Form) -> Response:
    actor, note = visit.actor, live_note(visit)
    base = notes.at_version(actor, note, form.number("version"))
    original = notes.text(actor, base)
    text = Textarea(original).saved(form["text"])
    # `over` is the hash of a version that is to be replaced whole.
    if form["over"] == note.sha256:
        base, original = note, notes.text(actor, note)
    draft = with_exact(draft_of(form, "title", "color"), "title", note.title or "").with_field(TEXT, original, text)
    return visit.redirect(place_url(note_edits.save_draft(actor, base, draft).note), "Saved the note.")


@pages.post("/notes/{note_id}/line")
def put_on_line(visit: Visit, form: Form) -> Response:
    note = note_edits.put_on_line(visit.actor, live_note(visit).id, form.number("line"), form.number("version"))
    return visit.redirect(place_url(note), f"Put the note on line {note.line}.")


@pages.get("/notes/{note_id}/history")
def versions_page(visit: Visit) -> Response:
    """The versions round the chosen one, and what that one changed."""
    actor, note = visit.actor, any_note(visit)
    chosen = notes.at_version(actor, note, visit.query.number("version", note.version))
    before = notes.at_version(actor, note, chosen.version - 1) if chosen.version > 1 else None
    top = note.version - (note.version - chosen.version) // limits.PAGE_ROWS * limits.PAGE_ROWS
    versions = history.versions(actor, note, first=top, limit=limits.PAGE_ROWS)
    diff = _changes(visit, before, chosen, visit.query.number("page", 1))
    sticky, whole = shown_note(actor, note), notes.text(actor, chosen)
    return visit.render("note_history.html", sticky=sticky, chosen=chosen, whole=whole, versions=versions, diff=diff)


@pages.post("/notes/{note_id}/look")
def restyle(visit: Visit, form: Form) -> Response:
    color = form["custom"] if form["color"] == "custom" else form["color"] or None
    given = NoteFields(color=color, is_minimized=form["minimised"] == "yes" if "minimised" in form else None)
    return visit.redirect(place_url(note_edits.update(visit.actor, live_note(visit).id, fields=given).note))


@pages.post("/notes/{note_id}/delete")
def delete(visit: Visit, form: Form) -> Response:
    note = note_edits.trash(visit.actor, live_note(visit).id, Guard.parse(form["sha256"]))
    return visit.redirect(place_url(note), "Moved the note to the trash.")


@pages.post("/notes/{note_id}/restore")
def restore(visit: Visit, form: Form) -> Response:
    written = note_edits.restore(
        visit.actor, any_note(visit).id, form.number("version") or None, Guard.parse(form["sha256"]), form.get("title")
    )
    return visit.redirect(place_url(written.note), "Restored the note.")


def _changes(visit: Visit, old: Note | None, new: Note, page: int = 1) -> DiffPage:
    before, after = (Content(notes.text(visit.actor, note) if note else "") for note in (old, new))
    return diff_page(before, after, PLAIN, page)
