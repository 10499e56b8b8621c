"""These pages show one note's text and history, and make every change to it."""

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import history, note_edits, notes
from codekeeper.core.changes.merge import TEXT
from codekeeper.core.guards import Guard
from codekeeper.core.note_edits import NoteFields
from codekeeper.text.content import Content
from codekeeper.text.languages import PLAIN
from codekeeper.web.framework.drafts import draft_of, with_exact
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.lookups import any_note, live_note
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import place_url
from codekeeper.web.render.diffs import diff_page
from codekeeper.web.render.notes import shown_note
from codekeeper.web.render.textarea import Textarea

pages = Pages()


@pages.get("/notes/{note_id}")
def note_page(visit: Visit) -> Response:
    """Show one note in full, also if it is in the trash."""
    return visit.render("note.html", sticky=shown_note(visit.actor, any_note(visit)))


@pages.get("/notes/{note_id}/edit")
def edit_page(visit: Visit) -> Response:
    """Show a note in the editor."""
    return visit.render("note_edit.html", sticky=shown_note(visit.actor, any_note(visit)))


@pages.post("/notes/{note_id}/edit")
def save(visit: Visit, form: Form) -> Response:
    """Save a note's text, title and colour, merged with whatever was written since the editor was opened."""
    actor = visit.actor
    note = live_note(visit)
    base = notes.at_version(actor, note, form.number("version"))
    original = notes.text(actor, base)
    text = Textarea(original).saved(form["text"])
    # `over` is the hash of a version that is to be replaced whole.
    if form["over"] == note.sha256:
        base = note
        original = notes.text(actor, note)
    draft = with_exact(draft_of(form, "title", "color"), "title", note.title or "")
    saved = note_edits.save_draft(actor, base, draft.with_field(TEXT, original, text))
    return visit.redirect(place_url(saved.note), "Saved the note.")


@pages.post("/notes/{note_id}/line")
def put_on_line(visit: Visit, form: Form) -> Response:
    """Move a note to a line, as numbered in the version of its file that the person saw."""
    note = note_edits.put_on_line(visit.actor, live_note(visit).id, form.number("line"), form.number("version"))
    return visit.redirect(place_url(note), f"Put the note on line {note.line}.")


@pages.get("/notes/{note_id}/history")
def versions_page(visit: Visit) -> Response:
    """Show the page of a note's versions that holds the chosen one, and what that one changed."""
    actor = visit.actor
    note = any_note(visit)
    chosen = notes.at_version(actor, note, visit.query.number("version", note.version))
    newer_pages = (note.version - chosen.version) // limits.PAGE_ROWS
    first = note.version - newer_pages * limits.PAGE_ROWS
    versions = history.versions(actor, note, first=first, limit=limits.PAGE_ROWS)

    earlier_text = ""
    if chosen.version > 1:
        earlier_text = notes.text(actor, notes.at_version(actor, note, chosen.version - 1))
    text = notes.text(actor, chosen)
    diff = diff_page(Content(earlier_text), Content(text), PLAIN, visit.query.number("page", 1))
    sticky = shown_note(actor, note)
    return visit.render("note_history.html", sticky=sticky, chosen=chosen, whole=text, versions=versions, diff=diff)


@pages.post("/notes/{note_id}/look")
def restyle(visit: Visit, form: Form) -> Response:
    """Change a note's colour, or whether it is minimised. What the form does not send stays as it is."""
    color = form["color"] or None
    if color == "custom":
        color = form["custom"]
    is_minimized = None
    if "minimised" in form:
        is_minimized = form["minimised"] == "yes"
    given = NoteFields(color=color, is_minimized=is_minimized)
    updated = note_edits.update(visit.actor, live_note(visit).id, fields=given)
    return visit.redirect(place_url(updated.note))


@pages.post("/notes/{note_id}/delete")
def delete(visit: Visit, form: Form) -> Response:
    """Move a note to the trash, unless its text has changed since the page showed it."""
    note = note_edits.trash(visit.actor, live_note(visit).id, Guard.parse(form["sha256"]))
    return visit.redirect(place_url(note), "Moved the note to the trash.")


@pages.post("/notes/{note_id}/restore")
def restore(visit: Visit, form: Form) -> Response:
    """Bring a note back from the trash, or to an earlier version."""
    written = note_edits.restore(
        visit.actor, any_note(visit).id, form.number("version") or None, Guard.parse(form["sha256"]), form.get("title")
    )
    return visit.redirect(place_url(written.note), "Restored the note.")
