"""This module finds the links, headings, ids and tags of a Markdown page, and the links of an Obsidian canvas."""

import html
import re
from bisect import bisect_right
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, field
from itertools import islice

from codekeeper.text.data.tags import TAG
from codekeeper.text.links.anchors import OWN_ANCHOR, Anchors
from codekeeper.text.links.strings import QuotedString
from codekeeper.text.links.syntax import WIKI_LINK, Link, Span, is_external
from codekeeper.text.markup.markdown import front_matter_end
from codekeeper.text.markup.sections import is_markdown
from codekeeper.text.spans import bom_length

_BY_REFERENCE = ("Reference", "Collapsed", "Shortcut")
_WIKI_BYTES = re.compile(WIKI_LINK.pattern.encode())
_DEFINED_LABEL = re.compile(rb"\[(?:\\.|[^\]\\])*+\]:", re.DOTALL)
# A line of a quote starts with its mark.
_BEFORE_ADDRESS = re.compile(rb"[ \t]*+(?:\r?\n[ \t>]*+)?")
# Each of these has a path, perhaps a query, and perhaps fragments.
_BARE_ADDRESS = re.compile(rb"((?:\\[^#?\s]|&#|[^\s#?\\])*+)[^\s#]*+#?(\S*+)")
_ANGLED_ADDRESS = re.compile(rb"<((?:\\[^#?]|&#|[^>#?\\])*+)[^>#]*+#?([^>]*+)")
_ATTRIBUTE_ADDRESS = re.compile(rb"\s*+((?:&#|[^#?])*+)[^#]*+#?(.*)", re.DOTALL)
_LINKING_TAG = re.compile(
    rb"""<!--.*?(?:-->|\Z)
    | <(?:a|img|source|video|audio)\s(?:[^<>]{0,2000}?\s)??(?:src|href)\s*+=\s*+
      (?:"([^"]*+)"|'([^']*+)'|([^\s"'<>]++))""",
    re.DOTALL | re.IGNORECASE | re.VERBOSE,
)
_HTML_ID = re.compile(rb"""<[a-zA-Z][^<>]{0,200}?\s(?:id|name)=["']?+([^\s"'<>]++)""")
_BLOCK_ID = re.compile(rb"(\^[A-Za-z0-9-]++)[ \t\r]*+$", re.MULTILINE)
_HASH_WORD = re.compile(rb"#(?<![^\s*>]#)[^\s#]++")
# Unquoted, `[[a]]` is a list in YAML and a table in TOML.
_PROPERTY_STRING = re.compile(rb"""(?:^|[-:=,\[])[ \t]*+("(?:\\.|[^"\\\n])*+"|'(?:''|[^'\n])*+')""", re.MULTILINE)
_JSON_STRING = rb'"(?:\\.|[^"\\])*+"'
_JSON_PART = re.compile(rb"(%s)(?:\s*+:\s*+(%s))?|[{}]" % (_JSON_STRING, _JSON_STRING))


@dataclass
class Scanned:
    """A scanned page is what the page holds besides its prose."""

    links: list[Link] = field(default_factory=list)
    # Each heading's title without its markup, and as it is written.
    titles: list[tuple[str, str]] = field(default_factory=list)
    ids: list[str] = field(default_factory=list)
    # Those in the text, without their `#`.
    tags: list[str] = field(default_factory=list)
    # The links by reference and the footnote marks whose definitions are in the text.
    reference_count: int = 0

    @property
    def anchors(self) -> Anchors:
        """Build the index of the places in the page that a link can lead to."""
        return Anchors(self.titles, self.ids)


def is_canvas(name: str) -> bool:
    """Tell whether a file is one of Obsidian's canvases."""
    return name.lower().endswith(".canvas")


def has_links(name: str) -> bool:
    """Tell whether a text of this name is scanned for links."""
    return is_markdown(name) or is_canvas(name)


def scan(name: str, text: str, limit: int | None = None) -> Scanned:
    """Scan a page or a canvas. Its links come in order, and at most `limit` of each syntax.

    Nothing counts in code or a formula. A link by reference counts once, at its definition.
    """
    data = text.encode()
    if is_canvas(name):
        scanned = _scan_canvas(data, limit)
    else:
        scanned = _scan_page(text, data, limit)

    numbered = []
    line = 1
    passed = 0
    for link in sorted(scanned.links, key=lambda link: link.path_span):
        line += data.count(b"\n", passed, link.path_span[0])
        passed = link.path_span[0]
        numbered.append(link._replace(line=line))
    scanned.links = numbered
    return scanned


def _scan_canvas(data: bytes, limit: int | None) -> Scanned:
    return Scanned(list(islice(_canvas_links(data), limit)))


def _scan_page(text: str, data: bytes, limit: int | None) -> Scanned:
    bom = bom_length(text)
    offset = len(text[: bom + front_matter_end(text[bom:])].encode())
    body = PageBody(data[offset:], limit)
    links = list(islice(_property_links(data[:offset]), limit))
    links += [_shifted(link, offset) for link in body.links()]

    ids = [found.decode() for found in (*_HTML_ID.findall(data), *_BLOCK_ID.findall(data))]
    for plain, _ in body.titles:
        own = OWN_ANCHOR.search(plain)
        if own:
            ids.append(own[1])
    tags = list(dict.fromkeys(tag for _, tag in body.tags()))
    return Scanned(links, body.titles, ids, tags, body.reference_count)


class PageBody:
    """A page body is what one pass of the Markdown parser finds in a text that has no front matter.

    Places in it are offsets in bytes.
    """

    def __init__(self, data: bytes, limit: int | None = None) -> None:
        self.titles: list[tuple[str, str]] = []
        # The line ends inside paragraphs.
        self.soft_breaks: list[int] = []
        self.reference_count = 0
        self._data = data
        self._limit = limit
        # Markdown's and HTML's links, each with where it starts.
        self._addressed: list[tuple[int, Link]] = []
        # The starts and ends of code, formulas and HTML, in turn.
        self._literal: list[int] = []
        # The same of Markdown's links and pictures, with their labels.
        self._linked: list[int] = []
        self._parse(data.decode())
        self.wiki_matches = list(islice(self._find_wiki_links(), limit))
        self._wiki_edges = [edge for found in self.wiki_matches for edge in found.span()]

    def is_prose(self, offset: int) -> bool:
        """Tell whether a place is outside code, formulas, HTML and links."""
        return not any(_is_inside(edges, offset) for edges in (self._literal, self._linked, self._wiki_edges))

    def links(self) -> list[Link]:
        """Return the links of every syntax, in no order."""
        # The parser takes `[[Book]](2020)` for a link to `2020`.
        wiki_starts = {found.start() for found in self.wiki_matches}
        others = [link for start, link in self._addressed if start not in wiki_starts]
        return [*others, *map(_wiki_link, self.wiki_matches)]

    def tags(self) -> Iterator[tuple[int, str]]:
        """Yield the place of each tag's `#`, and the tag."""
        for word in _HASH_WORD.finditer(self._data):
            tag = TAG.match(word[0].decode())
            if tag and self.is_prose(word.start()):
                yield word.start(), tag[1]

    def _parse(self, text: str) -> None:
        import pyromark

        options = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_FOOTNOTES | pyromark.Options.ENABLE_MATH
        opened: list[tuple[int, str]] = []
        title: list[str] = []
        passed = 0
        for event, span in pyromark.events_with_range(text, options=options):
            start = span["start"]
            end = span["end"]
            match event:
                case {"Text": str(piece)}:
                    title.append(piece)
                case "SoftBreak":
                    self.soft_breaks.append(start)
                case {"Start": {"Link": dict(link)} | {"Image": dict(link)}}:
                    bracket = self._data.find(b"[", start, end)
                    # A link by reference counts at its definition.
                    is_inline = link["link_type"] == "Inline"
                    opened.append((bracket, link["dest_url"] if is_inline else ""))
                    if link["link_type"] in _BY_REFERENCE:
                        self.reference_count += 1
                    passed = start
                    continue
                case {"FootnoteReference": _}:
                    self.reference_count += 1
                case {"End": "Link" | "Image"}:
                    bracket, target = opened.pop()
                    if not opened:
                        self._linked += start, end
                    if target:
                        self._add_markdown(bracket, target, self._data.index(b"](", passed) + 2, end - 1)
                case {"Start": {"Heading": _}}:
                    title.clear()
                case {"End": {"Heading": _}}:
                    self.titles.append(("".join(title), _written_title(self._data[start:end].decode())))
                case {"Code": str(piece)} | {"InlineMath": str(piece)}:
                    self._literal += start, end
                    title.append(piece)
                case {"Start": "HtmlBlock"} | {"InlineHtml": _}:
                    self._literal += start, end
                    self._add_html(start, end)
                case {"Start": {"CodeBlock": _}} | {"DisplayMath": _}:
                    self._literal += start, end
            passed = end

        if "]:" in text:
            for defined in pyromark.reference_definitions(text, options=options).values():
                label = _DEFINED_LABEL.match(self._data, defined["span"]["start"])
                if defined["dest"] and label:
                    self._add_markdown(label.start(), defined["dest"], label.end(), defined["span"]["end"])

    def _add_markdown(self, link_start: int, target: str, start: int, end: int) -> None:
        before = _BEFORE_ADDRESS.match(self._data, start, end)
        if before:
            start = before.end()
        address = _ANGLED_ADDRESS.match(self._data, start, end) or _BARE_ADDRESS.match(self._data, start, end)
        if address:
            self._add(link_start, Link(0, target, "markdown", address.span(1), address.span(2)))

    def _add_html(self, start: int, end: int) -> None:
        for tag in _LINKING_TAG.finditer(self._data, start, end):
            # A comment has no group.
            if tag.lastindex is None:
                continue
            target = html.unescape(tag[tag.lastindex].decode()).strip()
            address = _ATTRIBUTE_ADDRESS.match(self._data, *tag.span(tag.lastindex))
            if target and address:
                self._add(tag.start(), Link(0, target, "html", address.span(1), address.span(2)))

    def _add(self, start: int, link: Link) -> None:
        if len(self._addressed) != self._limit and not is_external(link.target):
            self._addressed.append((start, link))

    def _find_wiki_links(self) -> Iterator[re.Match[bytes]]:
        if b"[[" not in self._data:
            return
        for found in _WIKI_BYTES.finditer(self._data):
            is_literal = _is_inside(self._literal, found.start()) or _is_inside(self._literal, found.end() - 1)
            if not is_literal and found["target"].strip():
                yield found


def _is_inside(edges: list[int], offset: int) -> bool:
    """Tell whether an offset lies in one of some spans, given their starts and ends in turn."""
    return bisect_right(edges, offset) % 2 == 1


def _written_title(source: str) -> str:
    lines = source.strip().split("\n")
    if len(lines) > 1:
        return " ".join(line.strip() for line in lines[:-1])
    return re.sub(r"^#++|\s#++$", "", lines[0]).strip()


def _wiki_link(found: re.Match[bytes]) -> Link:
    path, mark, _ = found["target"].partition(b"#")
    start, end = found.span("target")
    path_start = start + len(path) - len(path.lstrip())
    path_span = (path_start, path_start + len(path.strip()))
    return Link(0, found["target"].decode().strip(), "wiki", path_span, (start + len(path + mark), end))


def _shifted(link: Link, offset: int) -> Link:
    def shift(span: Span) -> Span:
        return span[0] + offset, span[1] + offset

    return link._replace(path_span=shift(link.path_span), fragment_span=shift(link.fragment_span))


def _links_in(string: QuotedString) -> Iterable[Link]:
    if b"[" not in string.value and b"<" not in string.value:
        return ()
    return map(string.placed, PageBody(string.value).links())


def _property_links(front_matter: bytes) -> Iterator[Link]:
    for found in _PROPERTY_STRING.finditer(front_matter):
        yield from _links_in(QuotedString(front_matter, *found.span(1)))


def _canvas_links(data: bytes) -> Iterator[Link]:
    """Yield the links of each JSON object when it closes, since a card's members come in any order."""
    objects: list[dict[bytes, QuotedString]] = []
    for part in _JSON_PART.finditer(data):
        if part[0] == b"{":
            objects.append({})
        elif part[0] == b"}" and objects:
            yield from _card_links(objects.pop())
        elif part[2] and objects:
            objects[-1][part[1].strip(b'"')] = QuotedString(data, *part.span(2))


def _card_links(card: dict[bytes, QuotedString]) -> Iterator[Link]:
    if b"text" in card:
        yield from _links_in(card[b"text"])
    file = card.get(b"file") or card.get(b"background")
    if not file or not file.value or is_external(file.value.decode()):
        return
    target = file.value.decode().replace("%", "%25").replace("#", "%23")
    link = file.placed(Link(0, target, "card", (0, len(file.value))))
    subpath = card.get(b"subpath")
    if subpath and subpath.value.startswith(b"#"):
        fragment_span = subpath.span((1, len(subpath.value)))
        link = link._replace(target=target + subpath.value.decode(), fragment_span=fragment_span)
    yield link
