"""This module reads attachments: a picture as an agent sees it, and a PDF's text and pages."""

from functools import partial

from codekeeper.core import files
from codekeeper.core.actors import Actor
from codekeeper.media import Picture
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File
from codekeeper.text.content import Content
from codekeeper.text.markup.pages import PAGE_BREAK
from codekeeper.text.media import PDF


def picture(actor: Actor, file: File, max_bytes: int) -> Picture:
    """Return an attached picture in a form that a model can see, within `max_bytes`."""
    return actor.runtime.decoder.picture(file.sha256, partial(files.original_bytes, actor, file), max_bytes)


def text(actor: Actor, file: File) -> Content:
    """Return the text of a PDF, with a mark between its pages. Refuses any other attachment."""
    if file.media_type != PDF:
        raise Refusal("not_text", "This attachment has no text to read.", media_type=file.media_type)
    return actor.runtime.decoder.pdf_text(file.sha256, partial(files.original_bytes, actor, file))


def page_picture(actor: Actor, file: File, number: int) -> Picture:
    """Draw one page of a PDF, counting from 1."""
    page_count = text(actor, file).text.count(PAGE_BREAK) + 1
    if not 1 <= number <= page_count:
        raise Refusal("not_found", f"This PDF has pages 1 to {page_count}.")
    return actor.runtime.decoder.pdf_page(file.sha256, partial(files.original_bytes, actor, file), number)
