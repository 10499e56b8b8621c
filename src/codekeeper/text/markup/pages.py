"""This module treats the pages of a PDF's text as its sections."""

import re
from collections.abc import Iterator

from codekeeper.text.markup.markdown import Heading

PAGE_BREAK = "\n\f\n"
# Whatever a PDF is called, its text is read as a document of this name.
PDF_TEXT = "text.pdf"
NO_TEXT_WARNING = "This PDF holds no text. It may be a scan."


def headings(text: str) -> Iterator[Heading]:
    """Yield a heading such as `Page 2` for the start of each page."""
    if not text:
        return
    yield Heading("Page 1", 1, 0)
    for number, page_break in enumerate(re.finditer(PAGE_BREAK, text), 2):
        yield Heading(f"Page {number}", 1, page_break.end())
