"""This module gives a Markdown heading another title."""

import re

from codekeeper.refusal import Refusal
from codekeeper.text.markup.sections import find_section, is_markdown, parse_sections

_HASHES = re.compile(r"[ \t]*+#{1,6}(?:[ \t]++|(?=[\r\n]|\Z))")
_OWN_ANCHOR = re.compile(r"\s\{:? *#[^{}]*+\}$")


def with_title(name: str, text: str, section: str, title: str) -> str:
    """Return the text with a new title on one heading, which keeps its level, its style and any `{#id}`."""
    if not is_markdown(name):
        raise Refusal("not_markdown", "Only a Markdown page's headings can be renamed. Edit the text instead.")
    sections = parse_sections(name, text)
    index = find_section(sections, section)
    old = sections[index]

    title = re.sub(r"^#{1,6}\s+", "", title.strip())
    own_anchor = _OWN_ANCHOR.search(old.title)
    if title and own_anchor and not _OWN_ANCHOR.search(title):
        title += own_anchor[0]

    hashes = _HASHES.match(text, old.start)
    # An underlined title may have several lines, which the section gives as one.
    written = re.compile(r"\s+".join(map(re.escape, old.title.split())))
    title_start = hashes.end() if hashes else old.start
    found = written.search(text, title_start, old.body_end)
    if found and title:
        retitled = text[: found.start()] + title + text[found.end() :]
        expected = [each.title for each in sections]
        expected[index] = title
        if [each.title for each in parse_sections(name, retitled)] == expected:
            return retitled
    raise Refusal("invalid_title", "The heading cannot have that title. Give one line of text.")
