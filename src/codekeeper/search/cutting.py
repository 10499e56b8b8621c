"""Preparing a document for the word index: finding its sections or symbols, and cutting it along them."""

import hashlib
from contextlib import suppress
from typing import Any

from codekeeper import limits
from codekeeper.outline import Outliner, address, has_outline
from codekeeper.refusal import Refusal
from codekeeper.search.documents import Searchable
from codekeeper.search.passages import CutDocument, Part, Passage, smallest_part, split
from codekeeper.text.markup import sections
from codekeeper.text.markup.pages import PDF_TEXT

# A larger file is cut at its blank lines, since finding its parts would hold up a search for seconds.
PARTS_CHARS = limits.MIB


def cut(document: Searchable[Any], text: str, outliner: Outliner) -> CutDocument:
    """Return a document's labels and passages."""
    return CutDocument(document.own_name, document.about, _passages(document.format_name, text, outliner))


def _passages(name: str, text: str, outliner: Outliner) -> list[Passage]:
    if len(text) > PARTS_CHARS and name != PDF_TEXT:
        return split(text)
    if sections.has_sections(name):
        return split(text, _sections(name, text))
    if has_outline(name):
        with suppress(Refusal):
            return split(text, _symbols(name, text, outliner), is_code=True)
    return split(text)


def _sections(name: str, text: str) -> list[Part]:
    found = sections.parse_sections(name, text)
    least_chars = smallest_part(text, len(found))
    parts = []
    for number, section in enumerate(found):
        chars = section.end - section.start
        if chars >= least_chars:
            heading = " > ".join(section.breadcrumb)
            parts.append(Part(section.first_line, section.last_line, chars, sections.address(found, number), heading))
    return parts


def _symbols(name: str, text: str, outliner: Outliner) -> list[Part]:
    table = outliner.symbols(name, text, hashlib.sha256(text.encode()).hexdigest())
    least_chars = smallest_part(text, len(table))
    parts = []
    for symbol in table:
        chars = symbol.end - symbol.start
        if chars >= least_chars:
            parts.append(Part(symbol.first_line, symbol.last_line, chars, address(table, symbol), symbol.name))
    return parts
