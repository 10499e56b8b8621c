"""This module renders Markdown as safe HTML with a table of contents, which `markdown.html` shows."""

import html
import re
from collections.abc import Callable
from dataclasses import dataclass
from functools import cache
from urllib.parse import quote, unquote, urlencode

from markupsafe import Markup, escape

from codekeeper import limits
from codekeeper.text.data.properties import read_properties
from codekeeper.text.languages import language_of
from codekeeper.text.links.syntax import Link, is_external
from codekeeper.text.markup.markdown import front_matter_end
from codekeeper.web.render.characters import reveal_in
from codekeeper.web.render.code import PROSE_LANGUAGES
from codekeeper.web.render.directions import set_directions
from codekeeper.web.render.elements import Element, Finished
from codekeeper.web.render.footnotes import append_footnotes, take_footnotes
from codekeeper.web.render.formulas import draw_formulas
from codekeeper.web.render.highlighting import highlight, painted
from codekeeper.web.render.icons import icon
from codekeeper.web.render.obsidian import TAGGED, WIKI, as_common_markdown, properties_table
from codekeeper.web.render.places import ID_PREFIX, TocEntry, name_blocks, name_headings, part_at
from codekeeper.web.render.sanitising import safe_html

_LINES = re.compile(r"L(\d+)(?:-L\d+)?")
_ELSEWHERE = re.compile(r"https?:|mailto:", re.IGNORECASE)
_FENCE = re.compile(r'<pre><code class="language-([^"]*)">([^<]*)</code>')
# Obsidian's way to size a picture: `![text|300](a.png)`, or `![[a.png|300x200]]`.
_SIZED = re.compile(r"(?:(.*)\|)?([0-9]{1,4})(?:x[0-9]{1,4})?")


@dataclass(frozen=True)
class Rendered:
    """This is a page as HTML, and its table of contents."""

    html: Markup
    toc: list[TocEntry]


@dataclass(frozen=True)
class LinkDestination:
    """This says where a link leads. Both addresses are of this site."""

    url: str
    # What is missing, if the link is broken.
    fault: str = ""
    picture_url: str = ""
    # For a link to a page, this gives the HTML to embed, or None once a limit is reached.
    embed: Callable[[], str | None] | None = None


Follow = Callable[[Link], LinkDestination]


def by_path(url_of: Callable[[str], str]) -> Follow:
    """Return a way to follow links that takes each on trust. `url_of` gives a relative path's URL, with a query."""

    def follow(link: Link) -> LinkDestination:
        url = url_of(link.path) if link.path else ""
        return LinkDestination(with_anchor(url, link.fragment))

    return follow


def with_anchor(url: str, anchor: str) -> str:
    """Return the address of a heading, a block or some lines in the page at `url`."""
    lines = _LINES.fullmatch(anchor)
    if url and lines:
        separator = "&" if "?" in url else "?"
        return f"{url}{separator}line={lines[1]}#{anchor}"
    if not anchor:
        return url
    return f"{url}#{ID_PREFIX}{quote(anchor)}"


def render_markdown(
    text: str, follow: Follow | None = None, *, as_obsidian: bool = False, with_colours: bool = True
) -> Rendered | None:
    """Render a text, unless it is too long or too deeply nested. Without `follow`, no link leads to another file."""
    page = _parsed(text, as_obsidian=as_obsidian, with_properties=True)
    if page is None:
        return None
    notes = take_footnotes(page)
    toc = name_headings(page, with_alt=as_obsidian)
    name_blocks(page)
    append_footnotes(page, notes, ID_PREFIX, unmarked_too=True)
    finished = _finished(page, follow)
    if with_colours:
        finished = _coloured(finished)
    return Rendered(Markup(_with_marks_revealed(finished)), toc)


def render_embed(text: str, anchor: str, follow: Follow, number: int) -> str | None:
    """Render a saved page, or its part at an anchor, as the embed of that number within another page."""
    page = _parsed(text, as_obsidian=True, with_properties=False)
    if page is None:
        return None
    notes = take_footnotes(page)
    name_headings(page, with_alt=True)
    name_blocks(page)
    part = part_at(page, anchor) if anchor else page
    if part is None:
        return None
    # The outer page may have the same ids.
    for element, _ in part.walk():
        element.attributes.pop("id", None)
    append_footnotes(part, notes, f"{ID_PREFIX}{number}:", unmarked_too=False)
    return _finished(part, follow)


def _parsed(text: str, *, as_obsidian: bool, with_properties: bool) -> Element | None:
    if len(text) > limits.MARKDOWN_CHARS:
        return None
    text = text.removeprefix("\ufeff")
    body_start = front_matter_end(text)
    front = ""
    if body_start and with_properties:
        properties = None
        if as_obsidian:
            properties = read_properties(text)
        if properties is None:
            front = f'<pre><code class="language-yaml">{escape(text[:body_start])}</code></pre>'
        else:
            front = properties_table(properties)
    body = text[body_start:]
    if as_obsidian:
        body = as_common_markdown(body)
    safe = safe_html(body, front=front, has_math=as_obsidian)
    if safe is None:
        return None
    return Element.parse(safe)


def _finished(page: Element, follow: Follow | None) -> str:
    """Give each link and picture its address, draw the formulas, and give each block its direction."""
    if follow:
        follow = cache(follow)
    walked = page.walk()
    parents = dict(walked)
    for element, _ in walked:
        if element.name == "input":
            element.attributes |= {"type": "checkbox", "disabled": ""}
        elif element.name == "a" and not element.has_class("footnote"):
            element.attributes = _link_attributes(element.attributes.get("href", ""), follow)
        elif element.name == "img":
            element.become(_embedded(element.attributes, follow))
            if element.has_class("embed"):
                _loosen_paragraph(element, parents)
    draw_formulas(page)
    set_directions(page)
    return page.html()


def _loosen_paragraph(element: Element, parents: dict[Element, Element]) -> None:
    """Turn each `<p>` round an embed into a `<div>`, since a browser ends a `<p>` where a block starts."""
    while element in parents:
        element = parents[element]
        if element.name == "p":
            element.name = "div"
            element.attributes["class"] = "paragraph"


def _destination(address: str, follow: Follow | None) -> LinkDestination | None:
    """Return where an address leads, or None if that is another host or cannot be followed from here."""
    if not address or is_external(address):
        return None
    link = Link(0, address, "markdown")
    if address.startswith(WIKI):
        link = Link(0, unquote(address.removeprefix(WIKI)), "wiki")
    if follow:
        return follow(link)
    if link.path:
        return None
    return LinkDestination(with_anchor("", link.fragment))


def _link_attributes(address: str, follow: Follow | None) -> dict[str, str]:
    if address.startswith(TAGGED):
        return {"href": "/files?" + urlencode({"tag": unquote(address.removeprefix(TAGGED))}), "class": "tag"}
    to: LinkDestination | None
    if _ELSEWHERE.match(address):
        to = LinkDestination(address)
    else:
        to = _destination(address, follow)
    attributes = {}
    if to and to.url:
        attributes["href"] = to.url
    if to and to.fault:
        attributes |= {"class": "broken", "title": to.fault}
    return attributes | {"rel": "noopener noreferrer"}


def _embedded(attributes: dict[str, str], follow: Follow | None) -> Element:
    """Return what stands for `![…]`: a picture, another page's text, or else a link."""
    address = attributes.get("src", "")
    width = attributes.get("width", "")
    # The sanitiser's filter wrote these so.
    alt = attributes.get("alt", "").replace("%3C", "<").replace("%3E", ">")
    sized = _SIZED.fullmatch(alt)
    if sized:
        alt = sized[1] or ""
        width = sized[2]

    to = _destination(address, follow)
    if to is None:
        # To load it would tell its host who is reading.
        return Element("span", {"class": "badge"}, [Finished(icon("image")), alt or "image"])
    if to.picture_url:
        picture = {"src": to.picture_url, "alt": alt}
        if width:
            picture["width"] = width
        return Element("img", picture | {"loading": "lazy"})

    link = Element("a", _link_attributes(address, follow), [alt or unquote(address.removeprefix(WIKI))])
    inside = to.embed() if to.embed else None
    if inside is None:
        return link
    source = Element("div", {"class": "embed-source"}, [link])
    return Element("div", {"class": "embed"}, [source, Finished(inside, Markup(inside).striptags())])


def _coloured(safe: str) -> str:
    fences = [(language, html.unescape(code)) for language, code in _FENCE.findall(safe)]
    coloured = iter(highlight(fences))

    def with_colours(fence: re.Match[str]) -> str:
        # Each token of code stands by itself, which would put the words of a Hebrew sentence in reverse order.
        is_prose = fence[1].lower() in PROSE_LANGUAGES or language_of(f"fence.{fence[1]}") in PROSE_LANGUAGES
        code = "\n".join(map(painted, next(coloured)))
        if is_prose:
            return f'<pre class="is-prose"><code>{code}</code>'
        return f"<pre><code>{code}</code>"

    return _FENCE.sub(with_colours, safe)


def _with_marks_revealed(safe: str) -> str:
    return re.sub(r"<(code|pre)\b.*?</\1>", lambda code: reveal_in(code[0]), safe, flags=re.DOTALL)
