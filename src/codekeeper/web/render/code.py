"""This module cuts any text into pages of numbered, coloured lines, which `code.html` shows."""

import re
from bisect import bisect_right
from dataclasses import dataclass

from markupsafe import Markup

from codekeeper import limits
from codekeeper.text.content import Content
from codekeeper.text.languages import PLAIN
from codekeeper.web.render.highlighting import Line, highlight, painted, part_of

PROSE_LANGUAGES = (PLAIN, "markdown", "rst")


_FENCE = re.compile(r"^[ \t>]*+(?:[-*+] +|\d+[.)] +)?(`{3,}+(?![^\n`]*`)|~{3,}+)(.*)", re.MULTILINE)


@dataclass(frozen=True)
class Prose:
    """This is the set of a text's line numbers that are prose: none in code, and in Markdown those outside fences."""

    content: Content
    language: str

    def __contains__(self, line: int) -> bool:
        if self.language != "markdown":
            return self.language in PROSE_LANGUAGES
        edges = self.content.derive("fences", None, self._fences)
        # After an even number of edges, every fence that was opened is closed.
        return bisect_right(edges, line) % 2 == 0

    def _fences(self) -> list[int]:
        """Return, for each fenced block, the line on which it starts and the one after its end."""
        lines = self.content.lines
        edges = []
        opening = ""
        for fence in _FENCE.finditer(self.content.text):
            marks, rest = fence.groups()
            if not opening:
                edges.append(lines.at(fence.start()))
                opening = marks
            elif marks.startswith(opening) and not rest.strip():
                edges.append(lines.at(fence.start()) + 1)
                opening = ""
        return edges


@dataclass(frozen=True)
class CodePage:
    """This is one page of a text, with each of its lines as HTML."""

    number: int
    pages: int
    first_line: int
    lines: list[Markup]
    # Whether its last line goes on on the next page.
    is_cut: bool
    prose: Prose

    @property
    def line_numbers(self) -> range:
        """Return the numbers that this page's lines have in the whole text."""
        return range(self.first_line, self.first_line + len(self.lines))


def code_page(content: Content, language: str, *, page: int = 1, line: int = 0) -> CodePage:
    """Return the page on which `line` starts, or else page number `page`, or else the last."""
    text = content.text
    edges = page_edges(content)
    last_page = len(edges) - 1
    if line and text:
        page = bisect_right(edges, content.lines.start(min(line, content.lines.count)))
    page = min(page, last_page)
    start = edges[page - 1]
    end = edges[page]

    # A lexer that starts in the middle of a string or comment takes it for code.
    lexed_from = 0 if end <= limits.PAGE_CHARS else start
    (lines,) = highlight([(language, text[lexed_from:end])])
    earlier_lines = text.count("\n", lexed_from, start)
    *ended, unended = lines[earlier_lines:]
    shown = [painted(_without_cr(each)) for each in ended]
    if unended:
        shown.append(painted(unended))
    is_cut = bool(unended) and end < len(text)
    return CodePage(page, last_page, content.lines.at(start), shown, is_cut, Prose(content, language))


def page_edges(content: Content) -> list[int]:
    """Return the offset at which each page of a text starts, and then the one at which the last ends."""
    return content.derive("pages", None, lambda: _edges(content))


def _without_cr(line: Line) -> Line:
    if not line or not line[-1][1].endswith("\r"):
        return line
    return part_of(line, 0, sum(len(text) for _, text in line) - 1)


def _edges(content: Content) -> list[int]:
    edges = [0, _page_end(content, 0)]
    while edges[-1] < len(content.text):
        edges.append(_page_end(content, edges[-1]))
    return edges


def _page_end(content: Content, start: int) -> int:
    text = content.text
    following_line = content.lines.at(start) + limits.PAGE_LINES
    end = len(text)
    if following_line <= content.lines.count:
        end = content.lines.start(following_line)
    most = start + limits.PAGE_CHARS
    if end <= most:
        return end
    last_line_end = text.rfind("\n", start, most)
    if last_line_end >= 0:
        return last_line_end + 1
    # Only a line longer than a page is cut, and never inside its CRLF.
    if text[most - 1] == "\r":
        return most - 1
    return most
