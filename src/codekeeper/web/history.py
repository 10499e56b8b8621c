"""A file's versions, the difference between two, and going back to one."""

from starlette.responses import Response

from codekeeper import limits
from codekeeper.store import files, writes
from codekeeper.store.guard import Guard
from codekeeper.store.revisions import replace_with, revise
from codekeeper.store.versions import find_version, versions_down_from
from codekeeper.text.content import Content
from codekeeper.web.diffs import diff_page
from codekeeper.web.file_access import any_file, file_url, live_file
from codekeeper.web.forms import Form
from codekeeper.web.pages import Pages
from codekeeper.web.visit import Visit

pages = Pages()


@pages.get("/files/{key}/history")
def history(visit: Visit) -> Response:
    with visit.reading() as reader:
        file = any_file(visit, reader)
        page, last_page, skip = visit.query.page(file.version)
        versions = versions_down_from(reader, file.key, file.version - skip, limits.PAGE_ROWS)
    return visit.render("file_history.html", file=file, versions=versions, page=page, pages=last_page)


@pages.get("/files/{key}/diff")
def diff(visit: Visit) -> Response:
    """By default the last change. Version 0 is the empty text."""
    query = visit.query
    with visit.reading() as reader:
        file = any_file(visit, reader)
        new = files.require_version(reader, file, query.number("to", file.version))
        before = query.number("from") if query["from"] else new.version - 1
        old = files.content_of(reader, files.require_version(reader, file, before)) if before else Content("")
        content, version = files.content_of(reader, new), find_version(reader, file.key, new.version)
    shown = diff_page(old, content, file.language, query.number("page", 1))
    return visit.render("file_diff.html", file=file, before=before, version=version, diff=shown)


@pages.post("/files/{key}/restore")
def restore(visit: Visit, form: Form) -> Response:
    with visit.writing() as writer:
        file = live_file(visit, writer)
        old = files.require_version(writer, file, form.number("version"))
        revision = revise(writer, file, replace_with(files.content_of(writer, old).text), Guard.parse(form["sha256"]))
        restored = writes.commit(writer, revision, kind="restored")
    if not revision.changes_text:
        return visit.redirect(file_url(file), f"The file has the text of version {old.version} already.")
    return visit.redirect(file_url(file), f"Restored version {old.version} as version {restored.version}.")
