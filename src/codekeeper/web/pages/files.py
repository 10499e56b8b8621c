"""These pages list and search saved files and the trash, and show one file and its history."""

import math
import posixpath
from collections import defaultdict
from itertools import islice
from urllib.parse import quote

from starlette.responses import Response, StreamingResponse

from codekeeper import limits
from codekeeper.core import attachments, exports, files, history, listings, moves, note_edits, search
from codekeeper.core.actors import Actor
from codekeeper.core.guards import Guard
from codekeeper.core.note_edits import NoteFields
from codekeeper.core.reach import Bookmark
from codekeeper.core.records import File, FileFilter, Target
from codekeeper.core.search import ResultPosition
from codekeeper.refusal import Refusal
from codekeeper.text.content import Content
from codekeeper.text.match.query import Words
from codekeeper.text.media import PDF, UNKNOWN
from codekeeper.web.framework.errors import not_found
from codekeeper.web.framework.forms import Form
from codekeeper.web.framework.lookups import any_file, live_file
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.pages.pdfs import shown_pdf
from codekeeper.web.render.addresses import file_url, picture_type, place_url
from codekeeper.web.render.code import code_page
from codekeeper.web.render.diffs import diff_page
from codekeeper.web.render.highlighting import with_matches
from codekeeper.web.render.links import backlinks, render_page
from codekeeper.web.render.notes import notes_by_line, shown_notes

RESULTS = 20
# A download is also the source of an <img>, which runs no script. This holds should a browser ever open one.
_INERT = "default-src 'none'; style-src 'unsafe-inline'; img-src data:; frame-ancestors 'none'; sandbox"

pages = Pages()


@pages.get("/files")
def live(visit: Visit) -> Response:
    """List the files that are not in the trash, or with a query, those that hold its words."""
    if visit.query["q"].strip():
        return _found(visit)
    return _listed(visit, trashed=False)


@pages.get("/files/trash")
def trash(visit: Visit) -> Response:
    """List the deleted files."""
    return _listed(visit, trashed=True)


def _listed(visit: Visit, *, trashed: bool) -> Response:
    query = visit.query
    wanted = FileFilter(query["prefix"] or None, query["language"] or None, query["tag"] or None, trashed)
    total = listings.count(visit.actor, wanted)
    page, last_page, skip = query.page(total)
    rows = [(file, ()) for file in listings.latest(visit.actor, limits.PAGE_ROWS, wanted, skip=skip).files]
    return visit.render("files.html", rows=rows, total=total, trashed=trashed, query="", page=page, pages=last_page)


def _found(visit: Visit) -> Response:
    query = visit.query
    words = Words(query["q"])
    start = None
    if query["as_of"]:
        start = ResultPosition(
            Bookmark.parse(query["as_of"]), query.number("tier"), query["log"], query.number("event")
        )
    with search.files(visit.actor, words, language=query["language"], start=start) as results:
        found = list(islice(results.found, RESULTS + 1))
    rows = []
    for each in found[:RESULTS]:
        lines = [(hit.line, with_matches(hit.snippet, words.matchers)) for hit in each.matches]
        rows.append((each.file, lines))
    more = None
    if len(found) > RESULTS:
        more = visit.here(**vars(found[-1].position))
    in_trash = [] if start else search.in_trash(visit.actor, words)
    return visit.render(
        "files.html", rows=rows, trashed=False, query=query["q"], total=results.total, more=more, in_trash=in_trash
    )


@pages.get("/files/named")
def by_name(visit: Visit) -> Response:
    """Lead to the file that has a name, and to a line of it if one is given."""
    file = files.find(visit.actor, visit.query["name"])
    if file is None:
        raise not_found()
    url = file_url(file)
    line = visit.query.number("line")
    if line:
        url += f"?line={line}"
    return visit.redirect(url)


@pages.get("/files/export")
def export(visit: Visit) -> Response:
    """Send the signed-in user's export as a ZIP file."""
    return zip_of(visit.actor)


def zip_of(actor: Actor) -> Response:
    """Return a download of an actor's export, which is zipped while it is sent."""
    headers = _attachment(f"codekeeper-{actor.user.name}.zip")
    return StreamingResponse(exports.zipped(actor), headers=headers, media_type="application/zip")


@pages.get("/files/{key}")
def view(visit: Visit) -> Response:
    """Show a version of a file: rendered, as a picture, as a PDF's pages, or as its lines."""
    actor = visit.actor
    query = visit.query
    file = any_file(visit)
    shown = files.at_version(actor, file, query.number("version", file.version))
    content, unread = _readable(actor, shown)
    is_current = shown.version == file.version and not file.deleted_at
    # An attachment has no source, whatever line a search leads to.
    wants_source = not shown.media_type and bool(query["source"] or query["line"] or query["page"])

    wants_markdown = file.language == "markdown" and not shown.media_type and not wants_source and bool(content.text)
    rendered = None
    if wants_markdown:
        rendered = render_page(actor, file, content.text)
    pdf = None
    if shown.media_type == PDF and not unread:
        pdf = shown_pdf(visit, content)
    code = None
    if not rendered and not shown.media_type:
        code = code_page(content, file.language, page=query.number("page", 1), line=query.number("line"))

    noted = []
    linking: list[tuple[str, list[int]]] | None = []
    if is_current:
        noted = shown_notes(actor, Target(file_key=file.key))
        linking = backlinks(actor, file)
    shown_lines = code.line_numbers if code else range(0)
    beside, below = notes_by_line(noted, shown_lines)
    last_backlink_page = max(1, math.ceil(len(linking or ()) / limits.PAGE_ROWS))
    return visit.render(
        "file.html",
        file=file,
        shown=shown,
        version=history.version(actor, shown),
        is_current=is_current,
        rendered=rendered,
        is_unrenderable=wants_markdown and not rendered,
        code=code,
        pdf=pdf,
        unread=unread,
        encoding_fault=_encoding_fault(actor, shown),
        backlinks=linking,
        backlink_page=min(query.number("backlinks", 1), last_backlink_page),
        last_backlink_page=last_backlink_page,
        is_picture=bool(picture_type(shown)) and not wants_source,
        beside=beside,
        below=below,
        note_count=len(noted),
    )


def _encoding_fault(actor: Actor, file: File) -> str:
    """Say which character the file's own encoding cannot hold, if there is one."""
    if file.media_type or file.encoding == "utf-8":
        return ""
    try:
        files.original_bytes(actor, file)
    except Refusal as refusal:
        return refusal.hint
    return ""


def _readable(actor: Actor, file: File) -> tuple[Content, str]:
    """Return a file's text and no reason, or an empty text and the reason why it cannot be read."""
    if not file.media_type:
        return files.text(actor, file), ""
    try:
        return attachments.text(actor, file), ""
    except Refusal as refusal:
        if refusal.code not in ("not_text", "unreadable"):
            raise
        return Content(""), refusal.hint


@pages.post("/files/{key}/notes")
def add_note(visit: Visit, form: Form) -> Response:
    """Leave a note on a file, or on one line of the version that the person saw."""
    file = live_file(visit)
    given = NoteFields(color=form["color"], line=form.number("line") or None)
    note = note_edits.create(
        visit.actor, Target(file_key=file.key), form.text("text"), given, seen=form.number("version")
    )
    if given.line and not note.line:
        return visit.redirect(place_url(note), "Added the note to the file: its line is gone.")
    return visit.redirect(place_url(note), "Added the note.")


@pages.get("/files/{key}/download")
def download(visit: Visit) -> Response:
    """Send the version of a file that is asked for, or else the newest."""
    file = files.at_version(visit.actor, any_file(visit), visit.query.number("version") or None)
    return download_of(visit.actor, file)


def download_of(actor: Actor, file: File) -> Response:
    """Send a version of a file, in a way in which no browser runs it."""
    headers = _attachment(posixpath.basename(file.name)) | {"Content-Security-Policy": _INERT}
    return Response(files.download(actor, file), headers=headers, media_type=picture_type(file) or UNKNOWN)


def _attachment(name: str) -> dict[str, str]:
    return {"Content-Disposition": f"attachment; filename*=UTF-8''{quote(name, safe='')}"}


@pages.get("/files/{key}/history")
def versions_page(visit: Visit) -> Response:
    """Show a page of a file's versions, newest first, each with the changes to its details."""
    file = any_file(visit)
    first_version = history.first_version(visit.actor, file)
    page, last_page, skip = visit.query.page(file.version - first_version + 1)
    versions = history.versions(visit.actor, file, first=file.version - skip, limit=limits.PAGE_ROWS)
    relabelled = defaultdict(list)
    for each in history.relabellings(visit.actor, file):
        relabelled[each.event.version].append(each)
    return visit.render(
        "file_history.html", file=file, versions=versions, relabelled=relabelled, page=page, pages=last_page
    )


@pages.get("/files/{key}/diff")
def diff(visit: Visit) -> Response:
    """Show the difference between two versions of a file, and both of them if they are pictures."""
    actor = visit.actor
    query = visit.query
    file = any_file(visit)
    start = query.number("from") if query["from"] else None
    compared = history.compare(actor, file, start, query.number("to"))
    language = "text" if compared.file.media_type else file.language
    numbers = (compared.start, compared.file.version)
    sides = [files.at_version(actor, file, number) for number in numbers if number]
    return visit.render(
        "file_diff.html",
        pictures=[side for side in sides if picture_type(side)],
        file=file,
        before=compared.start,
        version=history.version(actor, compared.file),
        diff=diff_page(compared.old, compared.new, language, query.number("page", 1)),
        authors=history.authors(actor, file, compared.start, compared.file.version),
    )


@pages.post("/files/{key}/restore")
def restore(visit: Visit, form: Form) -> Response:
    """Save an earlier version's text as a new version, unless the file has changed since the page showed it."""
    file = live_file(visit)
    version = form.number("version")
    saved = moves.restore(visit.actor, file, version, Guard.parse(form["sha256"])).saved
    if saved is None or not saved.changed_text:
        return visit.redirect(file_url(file), f"The file has the text of version {version} already.")
    return visit.redirect(file_url(file), f"Restored version {version} as version {saved.file.version}.")
