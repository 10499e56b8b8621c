"""Creating, uploading, renaming, describing, deleting and restoring files."""

from starlette.responses import Response

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store import files, writes
from codekeeper.store.database import Writer
from codekeeper.store.files import File
from codekeeper.store.guard import UNGUARDED, Guard
from codekeeper.store.labels import Labels
from codekeeper.store.revisions import check_guard, replace_with, revise
from codekeeper.text.decoding import decode, is_binary
from codekeeper.web.errors import form_page, status_of, wording
from codekeeper.web.file_access import any_file, file_url, live_file
from codekeeper.web.forms import Form, Upload
from codekeeper.web.pages import Pages
from codekeeper.web.templating import count
from codekeeper.web.textarea import Textarea
from codekeeper.web.visit import Visit

pages = Pages()


@pages.get("/files/new")
def new_page(visit: Visit) -> Response:
    return visit.render("file_new.html", form=Form([]))


@pages.post("/files/new", max_bytes=limits.BODY_BYTES)
def create(visit: Visit, form: Form) -> Response:
    try:
        labels = Labels.parse(description=form["description"], tags=form["tags"].split(","))
        with visit.writing() as writer:
            file = writes.create(writer, form["name"], form.text("text"), labels)
    except Refusal as refusal:
        return form_page(visit, refusal, "file_new.html", form=form)
    return visit.redirect(file_url(file), "Created the file.")


@pages.get("/files/upload")
def upload_page(visit: Visit) -> Response:
    return visit.render("file_upload.html", form=Form([]))


@pages.post("/files/upload", max_bytes=limits.BODY_BYTES)
def upload(visit: Visit, form: Form) -> Response:
    """All of the files, or none."""
    if not form.uploads:
        return form_page(visit, Refusal("missing_files", "Choose at least one file."), "file_upload.html", form=form)
    stored: list[File] = []
    try:
        with visit.writing() as writer:
            for each in form.uploads:
                stored.append(_store(writer, each, form))
    except Refusal as refusal:
        culprit = form.uploads[min(len(stored), len(form.uploads) - 1)].name
        problem = f"\u2068{culprit}\u2069: {wording(refusal)} Nothing was uploaded."
        return visit.render("file_upload.html", status=status_of(refusal), problem=problem, form=form)
    return visit.redirect(
        file_url(stored[0]) if len(stored) == 1 else "/files", f"Uploaded {count(len(stored), 'file')}."
    )


def _store(writer: Writer, upload: Upload, form: Form) -> File:
    encoding = form["encoding"].strip() or "utf-8"
    if is_binary(upload.data, encoding):
        raise Refusal("binary", "This is not a text file.")
    text = decode(upload.data, encoding, strict=True).text
    name = f"{form['folder'].strip().strip('/')}/{upload.name}".lstrip("/")
    if "replace" in form and (existing := files.find_file(writer, name)):
        return writes.commit(writer, revise(writer, existing, replace_with(text), UNGUARDED))
    return writes.create(writer, name, text)


@pages.get("/files/{key}/details")
def details_page(visit: Visit) -> Response:
    with visit.reading() as reader:
        file = live_file(visit, reader)
    values = {"name": file.name, "language": file.language, "tags": ", ".join(file.tags)}
    values["description"] = Textarea(file.description).shown
    fields = [(prefix + field, value) for field, value in values.items() for prefix in ("", "old_")]
    return visit.render("file_details.html", file=file, form=Form(fields))


@pages.post("/files/{key}/details")
def describe(visit: Visit, form: Form) -> Response:
    """Only the fields that the person changed are written, so that an agent's change to another one stands."""
    name, language, description, tags = map(form.changed, ("name", "language", "description", "tags"))
    with visit.reading() as reader:
        file = live_file(visit, reader)
    try:
        labels = Labels.parse(
            language=language,
            description=description and Textarea(file.description).saved(description),
            tags=None if tags is None else tags.split(","),
        )
        with visit.writing() as writer:
            current = live_file(visit, writer)
            writes.relabel(writer, current if name is None else writes.rename(writer, current, name), labels)
    except Refusal as refusal:
        return form_page(visit, refusal, "file_details.html", file=file, form=form)
    return visit.redirect(file_url(file), "Saved the details.")


@pages.post("/files/{key}/delete")
def delete(visit: Visit, form: Form) -> Response:
    with visit.writing() as writer:
        file = live_file(visit, writer)
        check_guard(writer, file, Guard.parse(form["sha256"]))
        writes.trash(writer, file)
    return visit.redirect("/files", "Moved the file to the trash.")


@pages.post("/files/{key}/untrash")
def untrash(visit: Visit, form: Form) -> Response:
    with visit.writing() as writer:
        file = any_file(visit, writer)
        is_name_taken = file.deleted_at and files.find_file(writer, form["name"] or file.name)
        if file.deleted_at and not is_name_taken:
            writes.untrash(writer, file, form["name"])
    if is_name_taken:
        return visit.render("file_untrash.html", status=409, file=file, name=form["name"] or file.name)
    return visit.redirect(file_url(file), "Restored the file.")
