"""The links of a Markdown page, in Markdown's syntax and Obsidian's, and the anchors that links can lead to."""

import re
import unicodedata
from bisect import bisect_right
from collections import Counter
from collections.abc import Iterable, Iterator
from itertools import islice
from typing import NamedTuple
from urllib.parse import unquote

from codekeeper.text.markup.markdown import front_matter_end

# Before a parenthesis it is a Markdown link whose text is in brackets. A table's cell escapes the bar.
WIKI_LINK = re.compile(
    r"(?<!\\)\[\[(?P<target>[^\[\]|\r\n]{1,2000}?)(?:\\?\|(?P<label>[^\[\]\r\n]{0,2000}+))?\]\](?!\()"
)
_WIKI_BYTES = re.compile(WIKI_LINK.pattern.encode())
_EXTERNAL = re.compile(r"[a-zA-Z][a-zA-Z0-9+.-]*+:|//")
_DEFINED_LABEL = re.compile(rb"\[(?:\\.|[^\]\\])*+\]:", re.DOTALL)
# Up to a fragment or a query. A line of a quote starts with its mark.
_WRITTEN_PATH = re.compile(rb"[ \t]*+(?:\r?\n[ \t>]*+)?(?:<((?:\\[^#?]|&#|[^>#?\\])*+)|((?:\\[^#?\s]|&#|[^\s#?\\])*+))")
_HTML_ANCHOR = re.compile(rb"""<[a-zA-Z][^<>]{0,200}?\s(?:id|name)=["']?+([^\s"'<>]++)""")
_BLOCK_ID = re.compile(rb"(\^[A-Za-z0-9-]++)[ \t\r]*+$", re.MULTILINE)
_OWN_ANCHOR = re.compile(r"\{:? *#([^\s{}]++)[^{}]*+\}\s*+$")
# Browsers know `top`, and code hosts know lines.
_ALWAYS_THERE = re.compile(r"top|L\d+(?:-L\d+)?")


class Link(NamedTuple):
    line: int
    # As written, without its label.
    target: str
    is_wiki: bool
    # Where the target's path, without its fragment, lies among the page's bytes.
    start: int = 0
    end: int = 0

    @property
    def path(self) -> str:
        """Empty for a link within its page."""
        path = self.target.partition("#")[0]
        return unicodedata.normalize("NFC", path.strip() if self.is_wiki else unquote(path.partition("?")[0]))

    @property
    def fragment(self) -> str:
        """Of `Name#Parent#Child`, the child."""
        _, mark, fragment = self.target.rpartition("#")
        return (fragment.strip() if self.is_wiki else unquote(fragment)) if mark else ""


class Scanned(NamedTuple):
    links: list[Link]
    anchors: list[str]


def is_external(target: str) -> bool:
    return bool(_EXTERNAL.match(target))


def scan(text: str, limit: int | None = None) -> Scanned:
    """The links to files, in order, but at most `limit` of each syntax. None is in code, a formula or HTML.

    A link by reference counts once, at its definition.
    """
    bom = int(text.startswith("\ufeff"))
    body = bom + front_matter_end(text[bom:])
    data, offset = text.encode(), len(text[:body].encode())
    parsed = _Body(text[body:], data[offset:], limit)
    found = [link._replace(start=link.start + offset, end=link.end + offset) for link in parsed.links]
    found += map(_wiki_link, islice(_wiki_matches(data, offset, parsed.literal), limit))
    links, line, passed = [], 1, 0
    for link in sorted(found, key=lambda link: link.start):
        line, passed = line + data.count(b"\n", passed, link.start), link.start
        links.append(link._replace(line=line))
    named = [*(_HTML_ANCHOR.findall(data) if b"<" in data else ()), *(_BLOCK_ID.findall(data) if b"^" in data else ())]
    return Scanned(links, [*_heading_anchors(parsed.titles), *(anchor.decode() for anchor in named)])


def wiki_links(body: str) -> Iterator[re.Match[str]]:
    """Those that `scan` finds in a text without front matter, as matches of `WIKI_LINK`."""
    if "[[" not in body:
        return
    data = body.encode()
    passed = chars = 0
    for link in _wiki_matches(data, 0, _Body(body, data, 0).literal):
        chars, passed = chars + len(data[passed : link.start()].decode()), link.start()
        if found := WIKI_LINK.match(body, chars):
            yield found


def slug(title: str) -> str:
    """A heading's anchor, as GitHub spells it."""
    return re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")


def anchor_key(anchor: str) -> str:
    """Equal for a heading's title and its slug, however a program treats punctuation."""
    return re.sub(r"[\W_]", "", unicodedata.normalize("NFC", anchor).casefold())


def needs_anchor(fragment: str) -> bool:
    return bool(anchor_key(fragment)) and not _ALWAYS_THERE.fullmatch(fragment)


def wiki_label(link: re.Match[str]) -> str:
    return link["label"] or " > ".join(filter(None, link["target"].split("#")))


class _Body:
    """One pass over what follows the front matter."""

    def __init__(self, text: str, data: bytes, limit: int | None) -> None:
        import pyromark

        self.links: list[Link] = []
        self.titles: list[str] = []
        # The starts and ends of code, formulas and HTML, in turn.
        self.literal: list[int] = []
        self._data, self._limit = data, limit
        options = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_FOOTNOTES | pyromark.Options.ENABLE_MATH
        opened: list[str | None] = []
        title: list[str] | None = None
        passed = 0
        for event, span in pyromark.events_with_range(text, options=options):
            match event:
                case {"Text": str(piece)}:
                    if title is not None:
                        title.append(piece)
                case {"Start": {"Link": dict(link)} | {"Image": dict(link)}}:
                    opened.append(link["dest_url"] if link["link_type"] == "Inline" else None)
                    passed = span["start"]
                    continue
                case {"End": "Link" | "Image"}:
                    if target := opened.pop():
                        self._add(target, data.index(b"](", passed) + 2, span["end"] - 1)
                case {"Start": {"Heading": _}}:
                    title = []
                case {"End": {"Heading": _}}:
                    self.titles.append("".join(title or ()))
                    title = None
                case {"Code": str(piece)} | {"InlineMath": str(piece)}:
                    self.literal += span["start"], span["end"]
                    if title is not None:
                        title.append(piece)
                case {"Start": {"CodeBlock": _} | "HtmlBlock"} | {"InlineHtml": _} | {"DisplayMath": _}:
                    self.literal += span["start"], span["end"]
            passed = span["end"]
        for defined in pyromark.reference_definitions(text, options=options).values() if "]:" in text else ():
            if defined["dest"] and (label := _DEFINED_LABEL.match(data, defined["span"]["start"])):
                self._add(defined["dest"], label.end(), defined["span"]["end"])

    def _add(self, target: str, start: int, end: int) -> None:
        is_wanted = len(self.links) != self._limit and not is_external(target)
        if is_wanted and (path := _WRITTEN_PATH.match(self._data, start, end)):
            self.links.append(Link(0, target, False, *path.span(path.lastindex or 0)))


def _wiki_matches(data: bytes, body: int, literal: list[int]) -> Iterator[re.Match[bytes]]:
    for link in _WIKI_BYTES.finditer(data) if b"[[" in data else ():
        if link.start() < body:
            # Unquoted, it is a list in YAML and a table in TOML.
            is_link = data[link.start() - 1] in b"\"'"
        else:
            is_link = not any(bisect_right(literal, at - body) % 2 for at in (link.start(), link.end() - 1))
        if is_link and link["target"].strip():
            yield link


def _wiki_link(link: re.Match[bytes]) -> Link:
    path = link["target"].partition(b"#")[0]
    start = link.start("target") + len(path) - len(path.lstrip())
    return Link(0, link["target"].decode().strip(), True, start, start + len(path.strip()))


def _heading_anchors(titles: Iterable[str]) -> Iterator[str]:
    seen = Counter[str]()
    for title in titles:
        if own := _OWN_ANCHOR.search(title):
            yield own[1]
        anchor = slug(WIKI_LINK.sub(wiki_label, title).strip())
        yield f"{anchor}-{seen[anchor]}" if seen[anchor] else anchor
        seen[anchor] += 1
