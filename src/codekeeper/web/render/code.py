"""Any text as numbered, coloured lines, a page at a time. `code.html` shows it."""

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
    """The numbers of a text's lines that are prose: none in code, and in Markdown those outside fences."""

    content: Content
    language: str

    def __contains__(self, line: int) -> bool:
        if self.language != "markdown":
            return self.language in PROSE_LANGUAGES
        return bisect_right(self.content.derive("fences", None, self._fences), line) % 2 == 0

    def _fences(self) -> list[int]:
        """The line on which each starts, and the one after its end."""
        edges, opening = [], ""
        for fence in _FENCE.finditer(self.content.text):
            if not opening or (fence[1].startswith(opening) and not fence[2].strip()):
                edges.append(self.content.lines.at(fence.start()) + bool(opening))
                opening = "" if opening else fence[1]
        return edges


@dataclass(frozen=True)
class CodePage:
    number: int
    pages: int
    # Characters of the text.
    start: int
    end: int
    first_line: int
    lines: list[Markup]
    # Whether its last line goes on on the next page.
    is_cut: bool
    prose: Prose

    @property
    def line_numbers(self) -> range:
        return range(self.first_line, self.first_line + len(self.lines))


def code_page(content: Content, language: str, *, page: int = 1, line: int = 0) -> CodePage:
    """The page on which `line` starts, or else page number `page`, or else the last."""
    text, edges = content.text, page_edges(content)
    if line and text:
        page = bisect_right(edges, content.lines.start(min(line, content.lines.count)))
    page = min(page, len(edges) - 1)
    start, end = edges[page - 1], edges[page]
    # A lexer that starts in the middle of a string or comment takes it for code.
    lexed_from = 0 if end <= limits.PAGE_CHARS else start
    (lines,) = highlight([(language, text[lexed_from:end])])
    *ended, last = lines[text.count("\n", lexed_from, start) :]
    shown = [painted(without_cr(each)) for each in ended] + ([painted(last)] if last else [])
    is_cut = bool(last) and end < len(text)
    first_line = content.lines.at(start)
    return CodePage(page, len(edges) - 1, start, end, first_line, shown, is_cut, Prose(content, language))


def page_edges(content: Content) -> list[int]:
    """Where each page starts, and then where the last one ends."""
    return content.derive("pages", None, lambda: _edges(content))


def without_cr(line: Line) -> Line:
    if not line or not line[-1][1].endswith("\r"):
        return line
    return part_of(line, 0, sum(len(text) for _, text in line) - 1)


def _edges(content: Content) -> list[int]:
    edges = [0, _page_end(content, 0)]
    while edges[-1] < len(content.text):
        edges.append(_page_end(content, edges[-1]))
    return edges


def _page_end(content: Content, start: int) -> int:
    text, lines = content.text, content.lines
    following = lines.at(start) + limits.PAGE_LINES
    end = lines.start(following) if following <= lines.count else len(text)
    most = start + limits.PAGE_CHARS
    if end <= most:
        return end
    # Only a line longer than a page is cut, and never inside its CRLF.
    return text.rfind("\n", start, most) + 1 or most - (text[most - 1] == "\r")
