"""This module warns of what an editor does not show, and what makes a text read otherwise than its author meant."""

import json
import re

from codekeeper.text.markup.sections import has_sections, parse_sections
from codekeeper.text.spans import common_lines, line_end_at

_MARKS = r"\u200b-\u200f\u202a-\u202e\u2066-\u2069\ufeff"
_ODD_SPACES = r"\u00a0\u2000-\u200a\u202f\u3000"
_SPOILT_HEADING = re.compile(
    rf"^ {{0,3}}(?:([{_MARKS}])[{_MARKS}]*+#{{1,6}}\s|#{{1,6}}([{_MARKS}{_ODD_SPACES}]))", re.MULTILINE
)
_LINE = re.compile(r".+\n?|\n")
_UNDERLINE = re.compile(r" {0,3}([!-/:-@\[-`{-~])\1*+[ \t\r]*+$", re.MULTILINE)


def bare_carriage_returns(data: bytes) -> str | None:
    """Warn of a text whose lines all end in CR alone."""
    if b"\n" in data or b"\r" not in data:
        return None
    return "Its lines end in CR alone, and only LF ends a line, so the whole text is one line."


def spoilt_heading(markdown: str) -> str | None:
    """Warn of a heading that an invisible character spoils.

    CommonMark wants nothing before the `#` and a plain space after it.
    """
    text = markdown.removeprefix("\ufeff")
    found = _SPOILT_HEADING.search(text)
    if not found:
        return None
    line = text.count("\n", 0, found.start()) + 1
    return f"Line {line} is no heading: it has an invisible U+{ord(found[1] or found[2]):04X} beside its #."


def accidental_heading(name: str, before: str, after: str) -> str | None:
    """Warn of a change that makes a sentence part of a heading, by leaving no blank line down to an underline."""
    if not has_sections(name) or before == after:
        return None
    # A last line that only gained its line end has not changed.
    terminated = before
    if not before.endswith("\n"):
        terminated += line_end_at(after, len(before))
    head, tail = common_lines(terminated, after)

    # A seam is where changed lines meet unchanged ones.
    for seam in dict.fromkeys((head, len(after) - tail)):
        above = after.rfind("\n", 0, max(seam - 1, 0)) + 1
        if not after[above:seam].strip() or _underline_below(after, seam) is None:
            continue
        line = after.count("\n", 0, seam)
        old_line = line
        if seam != head:
            old_line = before.count("\n", 0, len(before) - tail)
        if _is_underlined(name, after, line) and not _is_underlined(name, before, old_line):
            return f"Line {line} is now a heading, as a line below underlines it. A blank line after it undoes that."
    return None


def _underline_below(text: str, offset: int) -> int | None:
    """Return where the first underline ends in the lines from `offset` on, unless a blank line comes first."""
    for line in _LINE.finditer(text, offset):
        if not line[0].strip():
            return None
        if _UNDERLINE.match(line[0]):
            return line.end()
    return None


def _is_underlined(name: str, text: str, line: int) -> bool:
    """Tell whether that line is part of a title that is underlined."""
    section = next((each for each in reversed(parse_sections(name, text)) if each.first_line <= line), None)
    if section is None:
        return False
    source = text[section.start : section.body_end]
    lines_through = line - section.first_line + 1
    following = sum(len(each) + 1 for each in source.split("\n", lines_through)[:lines_through])
    end = _underline_below(source, following)
    if end is None:
        return False
    title = [each.strip() for each in source[:end].removesuffix("\n").split("\n")[:-1]]
    # The second form is reStructuredText's, with a line over the title too.
    return section.title in (" ".join(title), " ".join(title[1:]))


def escaped_query(data: bytes, query: str) -> str | None:
    r"""Warn of a query that the text has only in `\u` escapes, as many programs write all but ASCII in JSON."""
    if query.isascii() or b"\\u" not in data:
        return None
    escaped = json.dumps(query)[1:-1].encode()
    if escaped.lower() not in data.lower():
        return None
    return r"The text has this query in \uXXXX escapes, which do not match. Send it escaped as JSON does."
