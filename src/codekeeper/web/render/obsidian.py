"""This module rewrites what Obsidian adds to Markdown as Markdown and HTML. All of it is sanitised later."""

import re
from collections.abc import Iterator
from urllib.parse import quote

from markupsafe import escape

from codekeeper.text.data.properties import Properties, as_text
from codekeeper.text.data.tags import TAG_KEYS, front_matter_tags
from codekeeper.text.links.scanning import PageBody
from codekeeper.text.links.spelling import escaped
from codekeeper.text.links.syntax import WIKI_LINK, wiki_label
from codekeeper.text.markup.markdown import front_matter_end

# These start the addresses that stand for a wiki link, a tag and a block's id, until the page is finished.
WIKI = "?wiki="
TAGGED = "?tag="
BLOCK = "?block="

# The start and end of some bytes, and what takes their place.
_Splice = tuple[int, int, bytes]

_COMMENT_MARK = re.compile(rb"(?<!\\)%%")
_HIGHLIGHT_MARK = re.compile(rb"(?<![\\=])==(?!=)")
_PARAGRAPH_END = re.compile(rb"\n[ \t\r>]*+(?:\n|[-*+#|] )")
_BLOCK_ID = re.compile(rb"(?:(?<!\S)|(?<=\]\]))\^([A-Za-z0-9-]++)(?=[ \t\r]*+$)", re.MULTILINE)
_INLINE_FOOTNOTE = re.compile(rb"(?<![\\\[])\^\[((?:[^\[\]\n]|\[(?:[^\[\]\n]|\[[^\[\]\n]*+\])*+\]){1,2000}+)\](?!\()")
_COLOURS = {
    "tip": "tip hint success check done",
    "important": "important example",
    "warning": "warning attention question help faq",
    "caution": "caution danger error failure fail missing bug",
}
_COLOUR_OF = {kind: colour for colour, kinds in _COLOURS.items() for kind in kinds.split()}
CALLOUT_CLASSES = {f"markdown-alert-{colour}" for colour in ("note", *_COLOURS)}
_CALLOUT = re.compile(r"<blockquote>\n<p>\[!([\w-]{1,50})(?:\|[^\]\n]*+)?\]([+-]?) *+(.*?)(</p>|(?:<br />)?\n)")


def as_common_markdown(body: str) -> str:
    """Rewrite comments, inline footnotes, wiki links, tags, highlights and block ids. Code stays as it is."""
    data = body.encode()
    # These two change what the rest is, so each has a pass of its own.
    if b"%%" in data:
        data = _spliced(data, list(_comments(data)))
    if b"^[" in data:
        data = _with_inline_footnotes_defined(data)
    parsed = PageBody(data)
    splices = [*_wiki_links(parsed), *_tags(parsed), *_highlights(data, parsed), *_block_ids(data, parsed)]
    return _spliced(data, splices).decode()


def with_line_breaks(text: str) -> str:
    """Make each line end inside a paragraph a break, as it is in a vault and is not on GitHub."""
    body_start = front_matter_end(text)
    data = text[body_start:].encode()
    breaks = [(place, place, b"  ") for place in PageBody(data).soft_breaks]
    return text[:body_start] + _spliced(data, breaks).decode()


def with_callouts(html: str) -> str:
    """Make a callout of each quote that opens with `[!kind] Title`. With `+` or `-` after the bracket, it folds."""
    return _CALLOUT.sub(_callout_opening, html)


def _callout_opening(callout: re.Match[str]) -> str:
    kind, fold, title, title_end = callout.groups()
    colour = _COLOUR_OF.get(kind.lower(), "note")
    heading = f"<strong>{title or kind.capitalize()}</strong>"
    opening = f'<blockquote class="markdown-alert-{colour}">'
    # The sanitiser closes <details> where the quote ends.
    if fold == "+":
        opening += f"<details open><summary>{heading}</summary>"
    elif fold == "-":
        opening += f"<details><summary>{heading}</summary>"
    else:
        opening += f"<p>{heading}</p>"
    if title_end != "</p>":
        # The title's paragraph went on, and the rest of it needs one of its own.
        opening += "<p>"
    return opening


def properties_table(properties: Properties) -> str:
    """Return a page's front matter as a table, with its wiki links and tags as links."""
    rows = []
    for key, value in properties.items():
        if key.lower() in TAG_KEYS:
            cell = " ".join(map(_tag_link, front_matter_tags({key: value})))
        else:
            cell = _linked(as_text(value))
        rows.append(f"<tr><th>{escape(key)}</th><td>{cell}</td></tr>")
    if not rows:
        return ""
    return f'<table class="properties">{"".join(rows)}</table>'


def _spliced(data: bytes, splices: list[_Splice]) -> bytes:
    """Apply splices in the order of their starts. One that overlaps an earlier one is left out."""
    pieces = []
    passed = 0
    for start, end, new in sorted(splices):
        if start >= passed:
            pieces += [data[passed:start], new]
            passed = end
    return b"".join([*pieces, data[passed:]])


def _comments(data: bytes) -> Iterator[_Splice]:
    parsed = PageBody(data)
    marks = [mark for mark in _COMMENT_MARK.finditer(data) if parsed.is_prose(mark.start())]
    for opening, closing in zip(marks[::2], marks[1::2], strict=False):
        yield opening.start(), closing.end(), b""


def _with_inline_footnotes_defined(data: bytes) -> bytes:
    parsed = PageBody(data)
    notes = [note for note in _INLINE_FOOTNOTE.finditer(data) if parsed.is_prose(note.start())]
    marks = [(note.start(), note.end(), b"[^inline:%d]" % number) for number, note in enumerate(notes)]
    definitions = [b"\n\n[^inline:%d]: %s" % (number, note[1]) for number, note in enumerate(notes)]
    return b"".join([_spliced(data, marks), *definitions])


def _wiki_links(parsed: PageBody) -> Iterator[_Splice]:
    for found in parsed.wiki_matches:
        link = WIKI_LINK.match(found[0].decode())
        if link:
            yield found.start(), found.end(), f"[{escaped(wiki_label(link))}]({_address(link)})".encode()


def _tags(parsed: PageBody) -> Iterator[_Splice]:
    for start, tag in parsed.tags():
        written = f"#{tag}"
        link = f"[{escaped(written)}]({TAGGED}{quote(tag)})"
        yield start, start + len(written.encode()), link.encode()


def _highlights(data: bytes, parsed: PageBody) -> Iterator[_Splice]:
    opening = None
    passed = 0
    for mark in _HIGHLIGHT_MARK.finditer(data):
        start, end = mark.span()
        if not parsed.is_prose(start):
            continue
        if _PARAGRAPH_END.search(data, passed, start):
            opening = None
        passed = end
        if opening is not None and data[start - 1 : start].strip():
            yield opening, opening + 2, b"<mark>"
            yield start, end, b"</mark>"
            opening = None
        elif data[end : end + 1].strip():
            opening = start


def _block_ids(data: bytes, parsed: PageBody) -> Iterator[_Splice]:
    for found in _BLOCK_ID.finditer(data):
        if not parsed.is_prose(found.start()):
            continue
        marker = b"[](%s%s)" % (BLOCK.encode(), found[1])
        # Straight under a table, it would be one more row.
        if data.endswith((b"|\n", b"|\r\n"), 0, found.start()):
            marker = b"\n" + marker
        yield found.start(), found.end(), marker


def _tag_link(tag: str) -> str:
    return f'<a href="{TAGGED}{quote(tag)}">#{escape(tag)}</a>'


def _linked(text: str) -> str:
    pieces = []
    passed = 0
    for link in WIKI_LINK.finditer(text):
        pieces += [
            str(escape(text[passed : link.start()])),
            f'<a href="{_address(link)}">{escape(wiki_label(link))}</a>',
        ]
        passed = link.end()
    return "".join((*pieces, escape(text[passed:])))


def _address(link: re.Match[str]) -> str:
    return WIKI + quote(link["target"].strip(), safe="")
