"""Editing a saved file while agents may write to it too."""

from dataclasses import dataclass

from starlette.responses import Response

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store import files, writes
from codekeeper.store.database import Reader
from codekeeper.store.files import File
from codekeeper.store.guard import Guard
from codekeeper.store.revisions import replace_with, revise
from codekeeper.store.versions import find_version
from codekeeper.text.content import Content
from codekeeper.web.code import page_edges
from codekeeper.web.diffs import diff_page
from codekeeper.web.errors import form_page
from codekeeper.web.file_access import any_file, file_url, live_file
from codekeeper.web.forms import Form
from codekeeper.web.pages import Pages
from codekeeper.web.textarea import Textarea
from codekeeper.web.visit import Visit

pages = Pages()


@dataclass(frozen=True)
class Draft:
    """The part of a version that the editor was opened on: all of it, or one page of a long text."""

    base: File
    content: Content
    page: int
    pages: int
    start: int
    end: int

    @property
    def textarea(self) -> Textarea:
        return Textarea(self.content.text[self.start : self.end])

    def whole_text(self, sent: str) -> str:
        return self.content.text[: self.start] + self.textarea.saved(sent) + self.content.text[self.end :]


@pages.get("/files/{key}/edit")
def edit_page(visit: Visit) -> Response:
    with visit.reading() as reader:
        file = live_file(visit, reader)
        draft = _draft(reader, file, visit.query.number("page", 1))
    return visit.render("file_edit.html", file=file, draft=draft, text=draft.textarea.shown)


@pages.post("/files/{key}/edit", max_bytes=limits.BODY_BYTES)
def save(visit: Visit, form: Form) -> Response:
    with visit.reading() as reader:
        file = any_file(visit, reader)
        draft = _draft(reader, files.require_version(reader, file, form.number("version")), form.number("page", 1))
    text = draft.whole_text(form["text"])
    # After a conflict, `over` is the hash of the version that the person saw and chose to replace.
    guard = Guard.parse(form["over"]) if form["over"] else Guard(draft.base.sha256, merge=True)
    try:
        with visit.writing() as writer:
            revision = revise(writer, live_file(visit, writer), replace_with(text), guard)
            saved = writes.commit(writer, revision)
    except Refusal as refusal:
        if refusal.code == "conflict":
            return _conflict_page(visit, refusal.details["file"], draft, form)
        return form_page(visit, refusal, "file_edit.html", file=file, draft=draft, text=form.text("text"))
    merged = ", merged with what was written while you edited" if revision.merged else ""
    outcome = f"Saved as version {saved.version}{merged}." if revision.changes_text else "There was no change to save."
    return visit.redirect(file_url(saved) + (f"?page={draft.page}" if draft.pages > 1 else ""), outcome)


def _draft(reader: Reader, base: File, page: int) -> Draft:
    content = files.content_of(reader, base)
    is_long = len(content.text) > limits.EDITOR_CHARS or content.lines.count > limits.EDITOR_LINES
    edges = page_edges(content) if is_long else [0, len(content.text)]
    page = min(page, len(edges) - 1)
    return Draft(base, content, page, len(edges) - 1, edges[page - 1], edges[page])


def _conflict_page(visit: Visit, newest: File, draft: Draft, form: Form) -> Response:
    with visit.reading() as reader:
        content, version = files.content_of(reader, newest), find_version(reader, newest.key, newest.version)
    conflict = {"version": version, "diff": diff_page(draft.content, content, newest.language)}
    return visit.render(
        "file_edit.html", status=409, file=newest, draft=draft, text=form.text("text"), conflict=conflict
    )
