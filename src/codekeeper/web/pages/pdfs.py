"""This module shows a PDF's pages as pictures, each with its text."""

from dataclasses import dataclass

from starlette.responses import Response

from codekeeper.core import attachments, files
from codekeeper.text.content import Content
from codekeeper.text.markup.pages import PAGE_BREAK
from codekeeper.text.media import PDF
from codekeeper.web.framework.lookups import any_file
from codekeeper.web.framework.pages import Pages
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import PDF_PAGES_AT_ONCE, file_url

pages = Pages()


@dataclass(frozen=True)
class ShownPdf:
    """These are the pages of a PDF that one part of its view shows, each as its number and its text."""

    pages: list[tuple[int, str]]
    page_count: int
    part: int
    parts: int
    # The page that holds the line which a search led to.
    found: int | None


def shown_pdf(visit: Visit, content: Content) -> ShownPdf:
    """Return the pages that the visit asks for, of a PDF with this text."""
    texts = content.text.removesuffix("\n").split(PAGE_BREAK)
    part, parts, _ = visit.query.page(len(texts), PDF_PAGES_AT_ONCE)
    found = None
    line = visit.query.number("line")
    if line:
        found = content.text.split("\n", line)[:line].count("\f") + 1
        part = (found - 1) // PDF_PAGES_AT_ONCE + 1
    skip = (part - 1) * PDF_PAGES_AT_ONCE
    numbered = list(enumerate(texts[skip : skip + PDF_PAGES_AT_ONCE], skip + 1))
    return ShownPdf(numbered, len(texts), part, parts, found)


@pages.get("/files/{key}/picture")
def page_picture(visit: Visit) -> Response:
    """Send one page of a PDF as a picture. Any other file has only its own view."""
    file = files.at_version(visit.actor, any_file(visit), visit.query.number("version") or None)
    if file.media_type != PDF:
        return visit.redirect(file_url(file))
    picture = attachments.page_picture(visit.actor, file, visit.query.number("page", 1))
    return Response(picture.data, media_type=picture.media_type)
