"""The pages of a PDF's text, which are its sections."""

import re
from collections.abc import Iterator

from codekeeper.text.markup.markdown import Heading

PAGE_BREAK = "\n\f\n"
# Whatever a PDF is called, its text is read as a document of this name.
PDF_TEXT = "text.pdf"
NO_TEXT_WARNING = "This PDF holds no text. It may be a scan."


def headings(text: str) -> Iterator[Heading]:
    starts = [0, *(found.end() for found in re.finditer(PAGE_BREAK, text))] if text else []
    return (Heading(f"Page {number}", 1, start) for number, start in enumerate(starts, 1))
