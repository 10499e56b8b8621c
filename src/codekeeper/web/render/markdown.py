"""Markdown as safe HTML, with a table of contents. `markdown.html` shows it."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import cache
from urllib.parse import quote, unquote

import nh3
import pyromark
from markupsafe import Markup, escape

from codekeeper import limits
from codekeeper.text.data.properties import read_properties
from codekeeper.text.links.anchors import slug
from codekeeper.text.links.syntax import Link, is_external
from codekeeper.text.markup.markdown import front_matter_end
from codekeeper.web.render.characters import HIDDEN, has_right_to_left, keep_signs, leaning, reveal_in
from codekeeper.web.render.highlighting import highlight, painted
from codekeeper.web.render.icons import icon
from codekeeper.web.render.obsidian import CALLOUT_CLASSES, WIKI, properties_table, with_callouts, with_wiki_links

# The sanitiser's time grows with the square of the depth.
MAX_DEPTH = 100
ID_PREFIX = "md-"
# Once a tag is text, the block that it opened is Markdown, and is parsed again.
PARSES = 4

_OPTIONS = pyromark.Options.ENABLE_TABLES | pyromark.Options.ENABLE_STRIKETHROUGH | pyromark.Options.ENABLE_TASKLISTS
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_BLOCKS = _HEADINGS | {"p", "ul", "ol", "li", "blockquote", "table", "th", "td", "details", "summary", "div"}
_VOID = {"br", "hr", "img", "input"}
_INLINE = {"a", "b", "code", "del", "em", "i", "ins", "kbd", "s", "strong", "sub", "sup"}
_KEPT = _BLOCKS | _VOID | _INLINE | {"pre", "thead", "tbody", "tr"}
# Layout that READMEs use. These are dropped, and what they hold is kept.
_UNWRAPPED = {"center", "font", "picture", "small", "source", "span", "tfoot"}
# Without these, a tag that stands alone is being talked about.
_NEEDED = {"br": "", "hr": "", "img": "src", "input": "checkbox", "source": "srcset"}
_ATTRIBUTES = {
    "a": {"href"},
    "code": {"class"},
    "details": {"open"},
    "img": {"alt", "src", "width"},
    "input": {"checked"},
    "ol": {"start"},
}

_TAG_NAME = re.compile(r"<(/?)([a-zA-Z][^\s/>]*)")
_SOURCE_TAG = re.compile(rb"<!--(?:(?!<!--).)*?-->|<(/?)([a-zA-Z][^\s/<>]*+)([^<>]*+>)?|<[!?]", re.DOTALL)
_LINES = re.compile(r"L(\d+)(?:-L\d+)?")
_TAG = re.compile(r"<(/?)(\w+)([^>]*)>")
_FENCE = re.compile(r'<pre><code class="language-([^"]*)">([^<]*)</code>')
_ATTRIBUTE = re.compile(r' (\w+)="([^"]*)"')
# Obsidian's way to size a picture: `![text|300](a.png)`, or `![[a.png|300x200]]`.
_SIZED = re.compile(r"(?:(.*)\|)?([0-9]{1,4})(?:x[0-9]{1,4})?")
_UNSAFE_IN_ATTRIBUTE = re.compile(f"[<>]|{HIDDEN.pattern}")
_ALIGNMENT = re.compile(r'<(t[hd]) style="text-align: (left|center|right)">')


@dataclass(frozen=True)
class Entry:
    title: str
    level: int
    anchor: str


@dataclass(frozen=True)
class Rendered:
    html: Markup
    toc: list[Entry]


@dataclass(frozen=True)
class Destination:
    """Where a link leads. Both addresses are of this site."""

    url: str
    # What is missing, if the link is broken.
    fault: str = ""
    picture_url: str = ""


Follow = Callable[[Link], Destination]


def by_path(url_of: Callable[[str], str]) -> Follow:
    """Takes every link on trust. `url_of` gives a relative path's URL, with a query."""
    return lambda link: Destination(with_anchor(url_of(link.path) if link.path else "", link.fragment))


def with_anchor(url: str, anchor: str) -> str:
    if url and (lines := _LINES.fullmatch(anchor)):
        return f"{url}{'&' if '?' in url else '?'}line={lines[1]}#{anchor}"
    return f"{url}#{ID_PREFIX}{quote(anchor)}" if anchor else url


def render_markdown(
    text: str, follow: Follow | None = None, *, has_wiki_links: bool = False, with_colours: bool = True
) -> Rendered | None:
    """None for a text too long or too deeply nested. Without `follow`, no link leads to another file."""
    if len(text) > limits.MARKDOWN_CHARS:
        return None
    text = text.removeprefix("\ufeff")
    body = front_matter_end(text)
    if has_wiki_links and (properties := read_properties(text)) is not None:
        front = properties_table(properties)
    else:
        front = f'<pre><code class="language-yaml">{escape(text[:body])}</code></pre>' if body else ""
    source = with_wiki_links(text[body:]) if has_wiki_links else text[body:]
    unsafe = _ALIGNMENT.sub(r'<\1 align="\2">', front + _html(source))
    if _is_too_deep(unsafe):
        return None
    finisher = _Finisher(has_right_to_left(text), follow and cache(follow))
    finished = finisher.finish(_sanitised(with_callouts(unsafe)))
    return Rendered(Markup(_with_marks_revealed(_coloured(finished) if with_colours else finished)), finisher.toc)


def _html(text: str) -> str:
    """Unsafe still, but a tag that would be dropped, or that has no partner, is text."""
    for _ in range(PARSES):
        data = text.encode()
        if b"<" not in data or not (places := _stray_tags(text, data)):
            break
        edges = zip([-1, *places], [*places, len(data)], strict=True)
        text = b"&lt;".join(data[start + 1 : end] for start, end in edges).decode()
    unsafe = pyromark.html(text, options=_OPTIONS)
    return _TAG_NAME.sub(lambda tag: tag[0] if tag[2].lower() in _KEPT | _UNWRAPPED else f"&lt;{tag[0][1:]}", unsafe)


def _stray_tags(text: str, data: bytes) -> list[int]:
    """Where they start in `data`. In a block of HTML that a stray tag opens, only that one: the rest may be code."""
    unclosed: defaultdict[str, list[int]] = defaultdict(list)
    stray, openers = set(), {}
    for event, span in pyromark.events_with_range(text, options=_OPTIONS):
        if not isinstance(event, dict) or not ("InlineHtml" in event or event.get("Start") == "HtmlBlock"):
            continue
        first = None
        for tag in _SOURCE_TAG.finditer(data, span["start"], span["end"]):
            first = openers[tag.start()] = tag.start() if first is None else first
            if tag[0].startswith(b"<!--"):
                continue
            name = (tag[2] or b"").decode().lower()
            if name not in _KEPT | _UNWRAPPED or not tag[3]:
                stray.add(tag.start())
            elif name in _NEEDED:
                stray.update([] if _NEEDED[name].encode() in tag[3].lower() else [tag.start()])
            elif not tag[1]:
                unclosed[name].append(tag.start())
            elif unclosed[name]:
                unclosed[name].pop()
            else:
                stray.add(tag.start())
    for name, places in unclosed.items():
        # Inside other HTML, these need no closing tag.
        stray.update(at for at in places if name not in ("li", "p", "td", "th", "tr") or openers[at] == at)
    return sorted(at for at in stray if openers[at] == at or openers[at] not in stray)


def _is_too_deep(unsafe: str) -> bool:
    unclosed: Counter[str] = Counter()
    depth = 0
    for closes, name in _TAG_NAME.findall(unsafe):
        step = 0 if name in _VOID else -bool(unclosed[name]) if closes else 1
        unclosed[name] += step
        depth += step
        if depth > MAX_DEPTH:
            return True
    return False


def _sanitised(unsafe: str) -> str:
    """Well-formed, and with < and > only round tags: what follows relies on both."""

    def attribute(tag: str, name: str, value: str) -> str | None:
        if name == "class" and tag == "code" and not re.fullmatch(r"language-[\w+#.-]+", value):
            return None
        return _UNSAFE_IN_ATTRIBUTE.sub(lambda found: quote(found[0]), value)

    return nh3.clean(
        unsafe,
        tags=_KEPT,
        attributes=_ATTRIBUTES | {"*": set(), "th": {"align"}, "td": {"align"}},
        allowed_classes={"blockquote": CALLOUT_CLASSES, "table": {"properties"}},
        attribute_filter=attribute,
        url_schemes={"http", "https", "mailto"},
    )


@dataclass
class _Element:
    # Where its opening tag is among the pieces.
    place: int
    in_code: bool
    leaning: int = 0
    # That of the last block in it.
    last_leaning: int = 0
    # A table runs as its head does, and a list as a lead-in that runs from the right.
    led_by: int = 0


@dataclass
class _Finisher:
    """Gives each block its direction and each heading its anchor, and each link and picture its address."""

    is_mixed: bool
    follow: Follow | None
    toc: list[Entry] = field(default_factory=list)
    _pieces: list[str] = field(default_factory=list)
    _open: list[_Element] = field(default_factory=lambda: [_Element(0, False)])
    _slugs: Counter[str] = field(default_factory=Counter)

    def finish(self, safe: str) -> str:
        at = 0
        for tag in _TAG.finditer(safe):
            self._text(safe[at : tag.start()])
            at = tag.end()
            if tag[1]:
                self._close(tag[2])
            elif tag[2] == "img":
                self._pieces.append(self._picture(_attributes(tag[3])))
            elif tag[2] in _VOID:
                self._pieces.append(_stand_in(tag[2], tag[3]))
            else:
                parent = self._open[-1]
                lead_in = (parent.last_leaning or parent.leaning) if tag[2] in ("ul", "ol") else 0
                in_code = parent.in_code or tag[2] in ("code", "pre")
                self._open.append(_Element(len(self._pieces), in_code, led_by=max(lead_in, 0)))
                self._pieces.append(self._link(_attributes(tag[3]).get("href", "")) if tag[2] == "a" else tag[0])
        self._text(safe[at:])
        return "".join(self._pieces)

    def _destination(self, address: str) -> Destination | None:
        """None for one on another host, or one that cannot be followed from here."""
        if not address or is_external(address):
            return None
        is_wiki = address.startswith(WIKI)
        link = Link(0, unquote(address.removeprefix(WIKI)) if is_wiki else address, "wiki" if is_wiki else "markdown")
        if self.follow:
            return self.follow(link)
        return None if link.path else Destination(with_anchor("", link.fragment))

    def _link(self, address: str) -> str:
        to = Destination(address) if re.match(r"(?i)https?:|mailto:", address) else self._destination(address)
        leads = f' href="{escape(to.url)}"' if to and to.url else ""
        fault = f' class="broken" title="{escape(to.fault)}"' if to and to.fault else ""
        return f'<a{leads}{fault} rel="noopener noreferrer">'

    def _picture(self, attributes: dict[str, str]) -> str:
        address, alt, width = (attributes.get(name, "") for name in ("src", "alt", "width"))
        # The sanitiser's filter wrote these so.
        alt = alt.replace("%3C", "<").replace("%3E", ">")
        if sized := _SIZED.fullmatch(alt):
            alt, width = sized[1] or "", sized[2]
        to = self._destination(address)
        if to and to.picture_url:
            size = f' width="{escape(width)}"' if width else ""
            return f'<img src="{escape(to.picture_url)}" alt="{escape(alt)}"{size} loading="lazy">'
        if to:
            return f"{self._link(address)}{escape(alt or unquote(address.removeprefix(WIKI)))}</a>"
        # To load it would tell its host who is reading.
        return f'<span class="badge">{icon("image")}{escape(alt) or "image"}</span>'

    def _text(self, text: str) -> None:
        element = self._open[-1]
        self._pieces.append(keep_signs(text) if self.is_mixed and not element.in_code else text)
        if not element.in_code:
            element.leaning += leaning(html.unescape(text))

    def _close(self, name: str) -> None:
        element = self._open.pop()
        parent, leans = self._open[-1], element.led_by or element.leaning
        parent.leaning += element.leaning
        if name in _BLOCKS:
            parent.last_leaning = leans
        if name == "thead":
            parent.led_by = leans
        if element.led_by > 0 and name != "table":
            # So that an item which leads a list of English words stays as its own words run.
            parent.leaning -= min(element.leaning, 0)
        added = f' dir="{"rtl" if leans > 0 else "ltr"}"' if name in _BLOCKS and leans else ""
        if name in _HEADINGS:
            added += f' id="{self._anchor(element, int(name[1]))}"'
        # An item that runs against its list leaves its bullet on the list's side.
        opening, closing = ("<li><div", "</div>") if name == "li" else (self._pieces[element.place][:-1], "")
        self._pieces[element.place] = f"{opening}{added}>"
        self._pieces.append(f"{closing}</{name}>")

    def _anchor(self, heading: _Element, level: int) -> str:
        """Spelt as GitHub spells it, so that a document's links to its own headings work."""
        title = html.unescape(_TAG.sub("", "".join(self._pieces[heading.place :]))).strip()
        plain = slug(title)
        anchor = f"{ID_PREFIX}{plain}-{self._slugs[plain]}" if self._slugs[plain] else ID_PREFIX + plain
        self._slugs[plain] += 1
        self.toc.append(Entry(title, level, anchor))
        return anchor


def _attributes(safe: str) -> dict[str, str]:
    return {name: html.unescape(value) for name, value in _ATTRIBUTE.findall(safe)}


def _stand_in(name: str, attributes: str) -> str:
    return f'<input type="checkbox" disabled{attributes}>' if name == "input" else f"<{name}>"


def _coloured(safe: str) -> str:
    fences = [(language, html.unescape(code)) for language, code in _FENCE.findall(safe)]
    coloured = iter(highlight(fences))
    return _FENCE.sub(lambda _: "<pre><code>" + "\n".join(map(painted, next(coloured))) + "</code>", safe)


def _with_marks_revealed(safe: str) -> str:
    return re.sub(r"<(code|pre)\b.*?</\1>", lambda code: reveal_in(code[0]), safe, flags=re.DOTALL)
