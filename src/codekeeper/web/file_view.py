"""Reading a saved file."""

import posixpath
from functools import partial
from urllib.parse import quote, urlencode

from starlette.responses import Response

from codekeeper.store import files
from codekeeper.store.files import File
from codekeeper.store.notes import Target
from codekeeper.store.versions import find_version
from codekeeper.web.addresses import linked_path
from codekeeper.web.code import code_page
from codekeeper.web.errors import not_found
from codekeeper.web.file_access import any_file, file_url
from codekeeper.web.forms import Form
from codekeeper.web.markdown import render_markdown
from codekeeper.web.notes import notes_by_line, shown_notes
from codekeeper.web.pages import Pages
from codekeeper.web.visit import Visit

pages = Pages()


@pages.get("/files/named")
def by_name(visit: Visit) -> Response:
    with visit.reading() as reader:
        file = files.find_file(reader, visit.query["name"])
    if file is None:
        raise not_found()
    return visit.redirect(file_url(file))


@pages.get("/files/{key}")
def view(visit: Visit) -> Response:
    return file_page(visit)


def file_page(visit: Visit, *, status: int = 200, problem: str = "", draft: Form | None = None) -> Response:
    query = visit.query
    with visit.reading() as reader:
        file = any_file(visit, reader)
        shown = files.require_version(reader, file, query.number("version", file.version))
        content, version = files.content_of(reader, shown), find_version(reader, file.key, shown.version)
        is_current = shown.version == file.version and not file.deleted_at
        notes = shown_notes(reader, Target.of_file(file)) if is_current else []
    wants_markdown = file.language == "markdown" and not (query["source"] or query["line"] or query["page"])
    rendered = render_markdown(content.text, partial(_link_from, file)) if wants_markdown and content.text else None
    code = (
        None if rendered else code_page(content, file.language, page=query.number("page", 1), line=query.number("line"))
    )
    beside, below = notes_by_line(notes, code.line_numbers if code else range(0))
    return visit.render(
        "file.html",
        status=status,
        problem=problem,
        draft=draft,
        file=file,
        shown=shown,
        version=version,
        is_current=is_current,
        rendered=rendered,
        is_unrenderable=wants_markdown and content.text and not rendered,
        code=code,
        beside=beside,
        below=below,
        note_count=len(notes),
    )


@pages.get("/files/{key}/download")
def download(visit: Visit) -> Response:
    with visit.reading() as reader:
        file = any_file(visit, reader)
        shown = files.require_version(reader, file, visit.query.number("version", file.version))
        data = files.content_of(reader, shown).data
    name = quote(posixpath.basename(file.name), safe="")
    headers = {"Content-Disposition": f"attachment; filename*=UTF-8''{name}"}
    return Response(data, headers=headers, media_type="application/octet-stream")


def _link_from(file: File, path: str) -> str:
    return f"/files/named?{urlencode({'name': linked_path(file.name, path)})}"
