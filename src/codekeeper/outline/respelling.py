"""This module rewrites valid source that a grammar misreads, and leaves every symbol at the same offset."""

import re
from bisect import bisect_right
from collections import defaultdict
from collections.abc import Iterator

from codekeeper.outline.spans import Range, Span, SpanRole, View, blanked, closing_brackets, hidden_texts, regions

Padding = tuple[int, bytes]
"""A padding is bytes to insert at an offset, for what overwriting cannot mend."""

_PYTHON_TOKEN = re.compile(
    rb"""(?P<quote>'''|\"\"\") (?:\\.|(?!(?P=quote)).)*+ (?P=quote)?
    | '(?:\\\r?.|[^'\n])*+'? | "(?:\\\r?.|[^"\n])*+"?
    | (?P<opens>[(\[{]) | (?P<closes>[)\]}]) | (?P<breaks>\#[^\n]*|\\?\r?\n)""",
    re.DOTALL | re.VERBOSE,
)


def join_bracketed_lines(view: View) -> View:
    """Join the lines inside Python's brackets, where any indentation is valid, but the grammar ends at a dedent."""
    breaks = []
    depth = 0
    for token in _PYTHON_TOKEN.finditer(view.text):
        if token.lastgroup == "opens":
            depth += 1
        elif token.lastgroup == "closes":
            depth -= 1
        elif depth > 0 and token.lastgroup == "breaks":
            breaks.append(token.span())
    if depth:
        return view
    return View(blanked(view.text, breaks, keep_lines=False), regions=lambda: regions(SpanRole.TEXT, breaks))


_TEMPLATE_TAG = re.compile(rb"\{[{%][^{}\n]*+\}\}?")
_TEMPLATE_LINE = re.compile(rb"^[ \t]*+(?:%s[ \t]*+)++(?=\r?$)" % _TEMPLATE_TAG.pattern, re.MULTILINE)


def hide_template_tags(view: View) -> View:
    """Hide the template tags in Helm's and Ansible's YAML: a line of tags becomes blank, and any other tag a word."""
    text = _TEMPLATE_LINE.sub(lambda line: b" " * len(line[0]), view.text)
    return View(_TEMPLATE_TAG.sub(lambda tag: b"x" * len(tag[0]), text))


_CSS_ODDITY = re.compile(rb"""(?<=\burl\()[^()"'\n]++|!\s++important|(?P<wrapper><!--|-->)""")
_HTML_TOKEN = re.compile(
    rb"""<!--(?s:.*?)(?:-->|\Z)|<(script|style)\b(?s:.*?)(?:</\1>|\Z)|<[!/a-z](?:[^<>"']++|"[^"<]*+"|'[^'<]*+')*+>"""
    rb"|(?P<text><\?[^<>]*+>|[&>]|<(?![!/a-z]))",
    re.IGNORECASE,
)


def simplify_css(view: View) -> View:
    """Hide what CSS's grammar lacks: `! important`, many unquoted URLs, and the `<!--` round an old page's style."""

    def simpler(found: re.Match[bytes]) -> bytes:
        if found["wrapper"] or found[0].startswith(b"!"):
            return b" " * len(found[0])
        return b"x" * len(found[0])

    return View(_CSS_ODDITY.sub(simpler, view.text))


def hide_html_text(view: View) -> View:
    """Hide a bare `&`, `<` or `>` in text, and `<?xml …?>`. HTML allows them, but its grammar does not."""
    return View(blanked(view.text, (token.span() for token in _HTML_TOKEN.finditer(view.text) if token["text"])))


_HEREDOC = re.compile(rb"""(?<!\S)#.*|(?<!<)<<-?[ \t]*+(['"]?)\\?(?P<word>[^\s'"<>;&|()]++)\1""")

_EXPANSION = re.compile(rb"\$(?:\w++|\{[^{}\n]*+|\([^()\n]*+)")


def hide_heredocs(view: View) -> View:
    """Turn each heredoc into a redirect from a file. Bash's grammar fails where `;`, `&` or another follows `<<EOF`."""
    source = view.text
    # A line of one word may end a heredoc.
    ends_by_word = defaultdict(list)
    for line in re.finditer(rb"(?m)^\t*+(\S++)(?=\r?$)", source):
        ends_by_word[line[1]].append(line.end())

    text = bytearray(source)
    groups: list[list[Range]] = []
    line_end = body_end = 0
    for opener in _HEREDOC.finditer(source):
        ends = ends_by_word.get(opener["word"])
        is_in_a_body = line_end <= opener.start() < body_end
        if is_in_a_body or not ends:
            continue
        # The first body of a line starts at the end of that line, and each further one after the body before it.
        if opener.start() >= body_end:
            line_end = source.find(b"\n", opener.end())
            if line_end < 0:
                line_end = len(source)
            body_end = line_end
        place = bisect_right(ends, body_end)
        if place < len(ends):
            text[opener.start() : opener.end()] = b"<".ljust(len(opener[0]), b"x")
            groups.append([opener.span(), (body_end, ends[place])])
            body_end = ends[place]
    bodies = [body for _, body in groups]

    def hidden_regions() -> list[Span]:
        expansions = (found.span() for body in bodies for found in _EXPANSION.finditer(source, *body))
        return regions(SpanRole.TEXT, bodies) + regions(SpanRole.CODE, expansions)

    return View(blanked(bytes(text), bodies), groups=groups, regions=hidden_regions)


_KOTLIN_TEMPLATE = rb'\$\{(?:[^{}"\n]|"(?:\\.|[^"\\\n])*+"|\{[^{}\n]*+\})*+\}'
_KOTLIN_TEXT = re.compile(
    rb'''//.*|/\*(?s:.*?)(?:\*/|\Z)|"""(?s:.*?)(?:"{3,}|\Z)|"(?:\\.|%s|[^"\\\n])*+"?|'(?:\\.\w*+|[^'\\\n]{1,4})'|`[^`\n]*+`'''
    % _KOTLIN_TEMPLATE
)
_KOTLIN_ANNOTATION = re.compile(rb"(?<![\w@\x80-\xff])@(?!file:)(?:\w++:)?(?:[\w.\x80-\xff]++|\[[^\[\]]*+\])")
_KOTLIN_NAME = re.compile(rb"(?<!\\)\$[\w\x80-\xff]++")
_KOTLIN_CLOSER = re.compile(rb"[^\s{][ \t]*+(?=\})")


def hide_annotations(source: bytes) -> View:
    """Hide Kotlin's annotations, since its grammar can take one and the declaration after it for an expression."""
    code = _kotlin_code(source)
    closers = closing_brackets(code)
    hidden = [(found.start(), closers.get(found.end(), found.end())) for found in _KOTLIN_ANNOTATION.finditer(code)]
    shown = blanked(source, hidden)

    def missed_regions() -> Iterator[Span]:
        yield from hidden_texts(_KOTLIN_TEXT, source, shown)
        # The grammar takes `$name` for part of its string.
        for text in _KOTLIN_TEXT.finditer(source):
            if text[0].startswith(b'"'):
                for name in _KOTLIN_NAME.finditer(source, *text.span()):
                    yield Span(*name.span(), "", SpanRole.CODE)

    return View(shown, attributes=hidden, regions=missed_regions)


def break_before_braces(source: bytes) -> Iterator[Padding]:
    """Yield a line end for each `}` after code. Kotlin's grammar wants one after the last member of a class."""
    return ((found.end(), b"\n") for found in _KOTLIN_CLOSER.finditer(_kotlin_code(source)))


def _kotlin_code(source: bytes) -> bytes:
    return _KOTLIN_TEXT.sub(lambda found: b'"' * len(found[0]), source)


_FIRST_WRAP = 2**15
_PERIOD = 2**16
_LINE = re.compile(rb"[^\r\n]*[\r\n]")
_ENTRY = re.compile(rb" *(?=-\s|[^\s#].*:\s)")


def comment_at_row_wraps(source: bytes) -> Iterator[Padding]:
    """Yield the paddings that let YAML's scanner read a file of very many lines.

    It counts CRs and LFs in 16 bits, and loses the rest of the file where the count wraps. Only a comment is read
    without a look at that count. So the last entry ahead of each wrap gets blank lines up to the wrap, and a comment
    indented like itself.
    """
    wrap = _FIRST_WRAP
    entry = None
    entry_row = 0
    opens_scalar = False
    last_line_end = max(source.rfind(b"\n"), source.rfind(b"\r"))
    for row, line in enumerate(_LINE.finditer(source, 0, last_line_end + 1)):
        # The first line of a block scalar may look like an entry, and a comment there would be its text.
        found = _ENTRY.match(source, *line.span())
        if found and not opens_scalar:
            entry = found
            entry_row = row
        if not line[0].isspace():
            opens_scalar = line[0].rstrip().rstrip(b"+-123456789").endswith((b"|", b">"))
        if row == wrap - 1:
            wrap += _PERIOD
            if entry:
                blank = row + 1 - entry_row
                yield entry.start(), b"\n" * blank + entry[0] + b"#\n"
                wrap -= blank + 1
            entry = None
