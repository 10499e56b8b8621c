"""Creating, uploading, editing, describing and deleting files, while agents may write to them too."""

from dataclasses import dataclass

from starlette.responses import Response

from codekeeper import limits
from codekeeper.core import edits, files, folders, history
from codekeeper.core.files import Labels
from codekeeper.core.records import File
from codekeeper.core.writes import Guard
from codekeeper.refusal import Refusal
from codekeeper.text.content import Content
from codekeeper.web.framework.errors import form_page, status_of, wording
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.pages import Pages, any_file, live_file
from codekeeper.web.framework.templating import count
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import file_url
from codekeeper.web.render.code import page_edges
from codekeeper.web.render.diffs import diff_page
from codekeeper.web.render.textarea import Textarea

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


@pages.get("/files/new")
def new_page(visit: Visit) -> Response:
    return visit.render("file_new.html", form=Form([]))


@pages.post("/files/new", max_bytes=limits.BODY_BYTES)
def create(visit: Visit, form: Form) -> Response:
    try:
        labels = Labels.parse(description=form["description"], tags=form["tags"].split(","))
        file = edits.save(visit.actor, form["name"], form.text("text"), labels=labels).file
    except Refusal as refusal:
        return form_page(visit, refusal, "file_new.html", form=form)
    return visit.redirect(file_url(file), "Created the file.")


@pages.get("/files/upload")
def upload_page(visit: Visit) -> Response:
    return visit.render("file_upload.html", form=Form([]))


@pages.post("/files/upload", max_bytes=limits.BODY_BYTES)
def upload(visit: Visit, form: Form) -> Response:
    if not form.uploads:
        return form_page(visit, Refusal("missing_files", "Choose at least one file."), "file_upload.html", form=form)
    sent = [(f"{form['folder'].strip().strip('/')}/{each.name}".lstrip("/"), each.data) for each in form.uploads]
    try:
        stored = folders.upload(visit.actor, sent, form["encoding"].strip() or "utf-8", may_replace="replace" in form)
    except Refusal as refusal:
        culprit = form.uploads[refusal.details.get("file_index", 0)].name
        problem = f"\u2068{culprit}\u2069: {wording(refusal)} Nothing was uploaded."
        return visit.render("file_upload.html", status=status_of(refusal), problem=problem, form=form)
    return visit.redirect(
        file_url(stored[0]) if len(stored) == 1 else "/files", f"Uploaded {count(len(stored), 'file')}."
    )


@pages.get("/files/{key}/edit")
def edit_page(visit: Visit) -> Response:
    file = live_file(visit)
    draft = _draft(visit, file, visit.query.number("page", 1))
    return visit.render("file_edit.html", file=file, draft=draft, text=draft.textarea.shown)


@pages.post("/files/{key}/edit", max_bytes=limits.BODY_BYTES)
def save(visit: Visit, form: Form) -> Response:
    file = any_file(visit)
    draft = _draft(visit, files.at_version(visit.actor, file, form.number("version")), form.number("page", 1))
    # After a conflict, `over` is the hash of the version that the person saw and chose to replace.
    guard = Guard.parse(form["over"]) if form["over"] else Guard(draft.base.sha256, merge=True)
    try:
        saved = edits.save(visit.actor, file, draft.whole_text(form["text"]), guard)
    except Refusal as refusal:
        if refusal.code == "conflict":
            return _conflict_page(visit, refusal.details["file"], draft, form)
        return form_page(visit, refusal, "file_edit.html", file=file, draft=draft, text=form.text("text"))
    merged = ", merged with what was written while you edited" if saved.merged else ""
    outcome = (
        f"Saved as version {saved.file.version}{merged}." if saved.changed_text else "There was no change to save."
    )
    outcome = f"{outcome} {saved.warning or ''}".rstrip()
    return visit.redirect(file_url(file) + (f"?page={draft.page}" if draft.pages > 1 else ""), outcome)


@pages.get("/files/{key}/details")
def details_page(visit: Visit) -> Response:
    file = live_file(visit)
    values = {"name": file.name, "language": file.language, "tags": ", ".join(file.tags)}
    values["description"] = Textarea(file.description).shown
    fields = [(prefix + field, value) for field, value in values.items() for prefix in ("", "old_")]
    return visit.render("file_details.html", file=file, form=Form(fields))


@pages.post("/files/{key}/details")
def describe(visit: Visit, form: Form) -> Response:
    """Only the fields that the person changed are written, so that an agent's change to another one stands."""
    name, language, description, tags = map(form.changed, ("name", "language", "description", "tags"))
    file = live_file(visit)
    try:
        labels = Labels.parse(
            language=language,
            description=description and Textarea(file.description).saved(description),
            tags=None if tags is None else tags.split(","),
        )
        edits.describe(visit.actor, file, labels, name)
    except Refusal as refusal:
        return form_page(visit, refusal, "file_details.html", file=file, form=form)
    return visit.redirect(file_url(file), "Saved the details.")


@pages.post("/files/{key}/delete")
def delete(visit: Visit, form: Form) -> Response:
    edits.trash(visit.actor, any_file(visit), Guard.parse(form["sha256"]))
    return visit.redirect("/files", "Moved the file to the trash.")


@pages.post("/files/{key}/untrash")
def untrash(visit: Visit, form: Form) -> Response:
    file = any_file(visit)
    try:
        edits.restore(visit.actor, file, new_name=form["name"])
    except Refusal as refusal:
        if refusal.code == "file_exists":
            return visit.render("file_untrash.html", status=409, file=file, name=form["name"] or file.name)
        if refusal.code != "not_in_trash":
            raise
    return visit.redirect(file_url(file), "Restored the file.")


def _draft(visit: Visit, base: File, page: int) -> Draft:
    content = files.text(visit.actor, base)
    is_long = len(content.text) > limits.EDITOR_CHARS or content.lines.count > limits.EDITOR_LINES
    edges = page_edges(content) if is_long else [0, len(content.text)]
    page = min(page, len(edges) - 1)
    return Draft(base, content, page, len(edges) - 1, edges[page - 1], edges[page])


def _conflict_page(visit: Visit, newest: File, draft: Draft, form: Form) -> Response:
    content, version = files.text(visit.actor, newest), history.version(visit.actor, newest)
    conflict = {"version": version, "diff": diff_page(draft.content, content, newest.language)}
    return visit.render(
        "file_edit.html", status=409, file=newest, draft=draft, text=form.text("text"), conflict=conflict
    )
