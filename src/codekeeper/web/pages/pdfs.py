"""A PDF's pages as pictures, each with its text."""

from dataclasses import dataclass

from starlette.responses import Response

from codekeeper.core import attachments, files
from codekeeper.core.records import File
from codekeeper.web.framework.pages import Pages, any_file
from codekeeper.web.framework.visit import Visit

SHOWN_AT_ONCE = 10

pages = Pages()


@dataclass(frozen=True)
class ShownPdf:
    """The pages of a PDF that one part of its view shows, each as its number and its text."""

    pages: list[tuple[int, str]]
    page_count: int
    part: int
    parts: int


def shown_pdf(visit: Visit, file: File) -> ShownPdf:
    """Return the pages that the visit asks for, of a PDF that can be read."""
    texts = attachments.page_texts(visit.actor, file)
    part, parts, skip = visit.query.page(len(texts), SHOWN_AT_ONCE)
    numbered = list(enumerate(texts[skip : skip + SHOWN_AT_ONCE], skip + 1))
    return ShownPdf(numbered, len(texts), part, parts)


@pages.get("/files/{key}/picture")
def page_picture(visit: Visit) -> Response:
    """Send one page of a PDF as a picture."""
    file = files.at_version(visit.actor, any_file(visit), visit.query.number("version") or None)
    picture = attachments.page_picture(visit.actor, file, visit.query.number("page", 1))
    return Response(picture.data, media_type=picture.media_type)
