"""Says so where a read may mislead, since the text is not quite what it looks like."""

from codekeeper.answers.budget import Json
from codekeeper.answers.document import Document
from codekeeper.text import oddities
from codekeeper.text.markup.sections import has_sections, is_markdown


def warning(cause: str | None) -> Json:
    return {"warning": cause} if cause else {}


def structure_warning(document: Document) -> Json:
    """For an answer that rests on the document's headings or symbols."""
    content = document.content
    if has_sections(document.name):
        return warning(content.derive("odd headings", document.name, lambda: _odd_headings(document)))
    line = document.outliner.symbols(document.name, content.text, content.sha256).unparsed_line
    return warning(f"Parsing failed at or after line {line}: symbols may be missing or cut short." if line else None)


def _odd_headings(document: Document) -> str | None:
    content = document.content
    return oddities.bare_carriage_returns(content.data) or (
        oddities.spoilt_heading(content.text) if is_markdown(document.name) else None
    )
