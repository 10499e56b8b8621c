"""These pages create, upload, edit, describe and delete files, while agents may write to them too."""

from dataclasses import dataclass

from starlette.responses import PlainTextResponse, Response

from codekeeper import limits
from codekeeper.core import edits, files, moves, uploads
from codekeeper.core.changes.commit import commit
from codekeeper.core.changes.file_steps import Saved
from codekeeper.core.changes.merge import TEXT
from codekeeper.core.changes.plan import Plan
from codekeeper.core.files import Labels
from codekeeper.core.guards import Guard
from codekeeper.core.link_mending import lost_anchors_warning
from codekeeper.core.records import File
from codekeeper.refusal import Refusal
from codekeeper.text.content import Content
from codekeeper.text.counts import counted
from codekeeper.text.links.spelling import markdown_link
from codekeeper.text.names import clean_name
from codekeeper.web.framework.drafts import draft_of, with_exact
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.lookups import any_file, live_file
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import file_url, picture_type, typed_folder
from codekeeper.web.render.code import page_edges
from codekeeper.web.render.links import relinked
from codekeeper.web.render.textarea import Textarea

pages = Pages()


@dataclass(frozen=True)
class EditedPart:
    """This is the part of a version that the editor was opened on: all of it, or one page of a long text."""

    base: File
    content: Content
    page: int
    pages: int
    start: int
    end: int

    @property
    def textarea(self) -> Textarea:
        """Return the textarea that holds this part."""
        return Textarea(self.content.text[self.start : self.end])

    def whole_text(self, sent: str) -> str:
        """Return the version's whole text, with what the browser sent in place of this part."""
        text = self.content.text
        # The empty line that ends a page is not the next page's first.
        if sent and not sent.endswith("\n") and self.end < len(text) and text[self.end - 1] == "\n":
            sent += "\n"
        return text[: self.start] + self.textarea.saved(sent) + text[self.end :]


@pages.get("/files/new")
def new_page(visit: Visit) -> Response:
    """Show an empty editor for a new file."""
    return visit.render("file_new.html")


@pages.post("/files/new", max_bytes=limits.BODY_BYTES)
def create(visit: Visit, form: Form) -> Response:
    """Save a new file, and put beside it what was attached while it was meant for another folder."""
    labels = Labels.parse(description=form["description"], tags=form.tags("tags"))
    # Each is a file's key, with a `+` if this page's editor made the file.
    attached = {each.removesuffix("+"): each.endswith("+") for each in reversed(form["attached"].split())}

    def build(plan: Plan) -> File:
        text = uploads.bring_attachments(plan, form["name"], form.text("text"), attached)
        return edits.save(plan, form["name"], text, labels=labels).file

    file = commit(visit.actor, build)
    return visit.redirect(file_url(file), "Created the file.")


@pages.get("/files/upload")
def upload_page(visit: Visit) -> Response:
    """Show the form that uploads files into a folder."""
    return visit.render("file_upload.html")


@pages.post("/files/upload", max_bytes=limits.BODY_BYTES)
def upload(visit: Visit, form: Form) -> Response:
    """Save all of the uploaded files, or none and name the one that was refused."""
    if not form.uploads:
        raise Refusal("missing_files", "Choose at least one file.")
    sent = [(typed_folder(form["folder"]) + each.name, each.data) for each in form.uploads]
    try:
        stored = uploads.save_sent(
            visit.actor, sent, form["encoding"].strip() or "utf-8", may_replace="replace" in form
        )
    except Refusal as refusal:
        refusal.details["upload"] = form.uploads[refusal.details.get("file_index", 0)].name
        raise
    outcome = f"Uploaded {counted(len(stored), 'file')}."
    if len(stored) == 1:
        return visit.redirect(file_url(stored[0]), outcome)
    return visit.redirect("/files", outcome)


@pages.post("/files/attach", max_bytes=limits.BODY_BYTES)
def attach(visit: Visit, form: Form) -> Response:
    """Save a file that `attach.js` sends, and reply with the Markdown that shows or links it on the page `name`."""
    if len(form.uploads) != 1:
        raise Refusal("missing_files", "Choose one file.")
    page = clean_name(form["name"])
    file, is_new = uploads.attach(visit.actor, page, form.uploads[0].name, form.uploads[0].data)
    link = markdown_link(page, file.name)
    if picture_type(file):
        link = f"!{link}"
    # The editor sends this back to `create`, in the field `attached`.
    attached = file.key
    if is_new:
        attached += "+"
    return PlainTextResponse(link, headers={"X-Attached": attached})


@pages.get("/files/{key}/edit")
def edit_page(visit: Visit) -> Response:
    """Show a file in the editor. One in the trash is shown too, so that a draft of it can still be saved."""
    file = any_file(visit)
    part = _part(visit, file, visit.query.number("page", 1))
    return visit.render("file_edit.html", file=file, part=part)


@pages.post("/files/{key}/edit", max_bytes=limits.BODY_BYTES)
def save(visit: Visit, form: Form) -> Response:
    """Save the editor's text, merged with whatever was written since the version that it was opened on."""
    file = any_file(visit)
    base = files.at_version(visit.actor, file, form.number("version"))
    part = _part(visit, base, form.number("page", 1))
    text = part.whole_text(form["text"])

    def build(plan: Plan) -> tuple[Saved, str | None]:
        # `over` is the hash of a version that is to be replaced whole.
        if form["over"]:
            saved = edits.save(plan, file, text, Guard.parse(form["over"]))
        else:
            draft = draft_of(form).with_field(TEXT, part.content.text, text)
            saved = edits.save_draft(plan, part.base, draft, untrash="untrash" in form)
        return saved, lost_anchors_warning(plan)

    saved, link_warning = commit(visit.actor, build)
    sentences = [_outcome(saved), saved.warning, link_warning]
    url = file_url(file)
    if part.pages > 1:
        url += f"?page={part.page}"
    return visit.redirect(url, " ".join(filter(None, sentences)))


@pages.get("/files/{key}/details")
def details_page(visit: Visit) -> Response:
    """Show the form for a file's name, language, description and tags."""
    return visit.render("file_details.html", file=any_file(visit))


@pages.post("/files/{key}/details")
def describe(visit: Visit, form: Form) -> Response:
    """Save what the person changed of a file's details. After a rename, mend the links to it if asked."""
    file = live_file(visit)
    draft = with_exact(draft_of(form, "name", "language", "description"), "description", file.description)
    draft = draft.with_field("tags", _sent_tags(form, "old_tags", file), _sent_tags(form, "tags", file))
    links = edits.describe_draft(visit.actor, file, draft, update_links="update_links" in form)
    return visit.redirect(file_url(file), f"Saved the details.{relinked(links)}")


@pages.post("/files/{key}/delete")
def delete(visit: Visit, form: Form) -> Response:
    """Move a file to the trash, unless its text has changed since the page showed it."""
    moves.trash(visit.actor, any_file(visit), Guard.parse(form["sha256"]))
    return visit.redirect("/files", "Moved the file to the trash.")


@pages.get("/files/{key}/untrash")
def untrash_page(visit: Visit) -> Response:
    """Ask for the name under which a deleted file is to be restored."""
    return visit.render("file_untrash.html", file=any_file(visit))


@pages.post("/files/{key}/untrash")
def untrash(visit: Visit, form: Form) -> Response:
    """Bring a file back from the trash. It is no error if someone has done so already."""
    file = any_file(visit)
    if file.deleted_at:
        moves.restore(visit.actor, file, new_name=form["name"])
    return visit.redirect(file_url(file), "Restored the file.")


def _outcome(saved: Saved) -> str:
    if not saved.changed_text:
        return "There was no change to save."
    if saved.merged:
        return f"Saved as version {saved.file.version}, merged with what was written while you edited."
    return f"Saved as version {saved.file.version}."


def _sent_tags(form: Form, field: str, file: File) -> tuple[str, ...]:
    """Return the tags in a field, or the file's own if the field was not sent."""
    if field not in form:
        return file.tags
    return tuple(form.tags(field))


def _part(visit: Visit, base: File, page: int) -> EditedPart:
    content = files.text(visit.actor, base)
    edges = [0, len(content.text)]
    if len(content.text) > limits.EDITOR_CHARS or content.line_count > limits.EDITOR_LINES:
        edges = page_edges(content)
    last_page = len(edges) - 1
    page = min(page, last_page)
    return EditedPart(base, content, page, last_page, edges[page - 1], edges[page])
