"""This module prepares a document for the word index: it finds its sections or symbols, and cuts it along them."""

import hashlib
from contextlib import suppress
from typing import Any, NamedTuple

from codekeeper import limits
from codekeeper.outline import Outliner, address, has_outline
from codekeeper.refusal import Refusal
from codekeeper.search.documents import RepoFile, Searchable
from codekeeper.search.passages import LABEL_CHARS, Passage, TextPart, smallest_part, split
from codekeeper.search.roles import Role, role_among_saved, role_in_repository
from codekeeper.search.status import PageStatus, read_status
from codekeeper.text.data.properties import as_text, read_properties
from codekeeper.text.markup import sections
from codekeeper.text.markup.markdown import front_matter_end
from codekeeper.text.markup.pages import PDF_TEXT

# A larger file is cut at its blank lines, since finding its parts would hold up a search for seconds.
PARTS_CHARS = limits.MIB


# These properties name a page, so they count as much as a description.
_NAMING_PROPERTIES = ("title", "aliases", "description")


class CutDocument(NamedTuple):
    """This is all that the word index takes of a document."""

    # A file's name. It and `about` count in the whole, and in the first passage.
    name: str
    # What is said about it: a description and tags, or a title.
    about: str
    passages: list[Passage]
    role: Role
    # Its words are searched, but it is in no passage and so in no snippet.
    front_matter: str = ""
    status: PageStatus = PageStatus()


def cut(document: Searchable[Any], text: str, outliner: Outliner) -> CutDocument:
    """Return a document's labels, role and passages."""
    name = document.format_name
    if isinstance(document, RepoFile):
        role = role_in_repository(name, text)
    else:
        role = role_among_saved(name, text)
    if not sections.is_markdown(name):
        return CutDocument(document.own_name, document.about, _passages(name, text, outliner), role)
    text = text.removeprefix("\ufeff")
    body_start = front_matter_end(text)
    front_matter = text[:body_start]
    body = text[body_start:]
    properties = read_properties(text) or {}
    names = (as_text(properties.get(key))[:LABEL_CHARS] for key in _NAMING_PROPERTIES)
    about = "\n".join(filter(None, (document.about, *names)))
    status = read_status(properties, body)
    if status.is_retired:
        role = Role.RETIRED
    # Blank lines take the front matter's place, so that the rest keep their numbers.
    passages = _passages(name, "\n" * front_matter.count("\n") + body, outliner)
    return CutDocument(document.own_name, about, passages, role, front_matter, status)


def _passages(name: str, text: str, outliner: Outliner) -> list[Passage]:
    if len(text) > PARTS_CHARS and name != PDF_TEXT:
        return split(text)
    if sections.has_sections(name):
        return split(text, _sections(name, text))
    if has_outline(name):
        with suppress(Refusal):
            return split(text, _symbols(name, text, outliner), is_code=True)
    return split(text)


def _sections(name: str, text: str) -> list[TextPart]:
    found = sections.parse_sections(name, text)
    least_chars = smallest_part(text, len(found))
    parts = []
    for number, section in enumerate(found):
        chars = section.end - section.start
        if chars >= least_chars:
            heading = " > ".join(section.breadcrumb)
            parts.append(
                TextPart(section.first_line, section.last_line, chars, sections.address(found, number), heading)
            )
    return parts


def _symbols(name: str, text: str, outliner: Outliner) -> list[TextPart]:
    table = outliner.symbols(name, text, hashlib.sha256(text.encode()).hexdigest())
    least_chars = smallest_part(text, len(table))
    parts = []
    for symbol in table:
        chars = symbol.end - symbol.start
        if chars >= least_chars:
            parts.append(TextPart(symbol.first_line, symbol.last_line, chars, address(table, symbol), symbol.name))
    return parts
