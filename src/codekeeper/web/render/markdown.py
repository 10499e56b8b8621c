"""Markdown as safe HTML, with a table of contents. `markdown.html` shows it."""

import html
import re
from collections import Counter, defaultdict
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

import nh3
import pyromark
from markupsafe import Markup, escape

from codekeeper import limits
from codekeeper.text.markup.markdown import front_matter_end
from codekeeper.web.render.characters import HIDDEN, has_right_to_left, keep_signs, leaning, reveal_in
from codekeeper.web.render.highlighting import highlight, painted
from codekeeper.web.render.icons import icon

# The sanitiser's time grows with the square of the depth.
MAX_DEPTH = 100
ID_PREFIX = "md-"
# Once a tag is text, the block that it opened is Markdown, and is parsed again.
PARSES = 4

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_GFM
)
_HEADINGS = {"h1", "h2", "h3", "h4", "h5", "h6"}
_BLOCKS = _HEADINGS | {"p", "ul", "ol", "li", "blockquote", "table", "th", "td", "details", "summary", "div"}
_VOID = {"br", "hr", "img", "input"}
_INLINE = {"a", "b", "code", "del", "em", "i", "ins", "kbd", "s", "strong", "sub", "sup"}
_KEPT = _BLOCKS | _VOID | _INLINE | {"pre", "thead", "tbody", "tr"}
# Layout that READMEs use. These are dropped, and what they hold is kept.
_UNWRAPPED = {"center", "font", "picture", "small", "source", "span", "tfoot"}
# Without these, a tag that stands alone is being talked about.
_NEEDED = {"br": "", "hr": "", "img": "src", "input": "checkbox", "source": "srcset"}
_ATTRIBUTES = {"a": {"href"}, "code": {"class"}, "img": {"alt"}, "input": {"checked"}, "ol": {"start"}}
_ALERTS = {f"markdown-alert-{kind}" for kind in ("note", "tip", "important", "warning", "caution")}

_TAG_NAME = re.compile(r"<(/?)([a-zA-Z][^\s/>]*)")
_SOURCE_TAG = re.compile(rb"<!--(?:(?!<!--).)*?-->|<(/?)([a-zA-Z][^\s/<>]*+)([^<>]*+>)?|<[!?]", re.DOTALL)
_LINES = re.compile(r"L(\d+)(?:-L\d+)?")
_TAG = re.compile(r"<(/?)(\w+)([^>]*)>")
_FENCE = re.compile(r'<pre><code class="language-([^"]*)">([^<]*)</code>')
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


def render_markdown(
    text: str, link_to: Callable[[str], str] | None = None, *, with_colours: bool = True
) -> Rendered | None:
    """None for a text too long or too deeply nested. `link_to` gives a relative path's URL, with a query."""
    if len(text) > limits.MARKDOWN_CHARS:
        return None
    text = text.removeprefix("\ufeff")
    body = front_matter_end(text)
    front = f'<pre><code class="language-yaml">{escape(text[:body])}</code></pre>' if body else ""
    unsafe = _ALIGNMENT.sub(r'<\1 align="\2">', front + _html(text[body:]))
    if _is_too_deep(unsafe):
        return None
    finisher = _Finisher(has_right_to_left(text))
    finished = finisher.finish(_sanitised(unsafe, link_to))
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


def _sanitised(unsafe: str, link_to: Callable[[str], str] | None) -> str:
    """Well-formed, and with < and > only round tags: what follows relies on both."""

    def attribute(tag: str, name: str, value: str) -> str | None:
        if name == "class" and tag == "code" and not re.fullmatch(r"language-[\w+#.-]+", value):
            return None
        target = _target(value, link_to) if name == "href" else value
        return target and _UNSAFE_IN_ATTRIBUTE.sub(lambda found: quote(found[0]), target)

    return nh3.clean(
        unsafe,
        tags=_KEPT,
        attributes=_ATTRIBUTES | {"*": set(), "th": {"align"}, "td": {"align"}},
        allowed_classes={"blockquote": _ALERTS},
        attribute_filter=attribute,
        url_schemes={"http", "https", "mailto"},
    )


def _target(href: str, link_to: Callable[[str], str] | None) -> str | None:
    if re.match(r"https?:|mailto:", href, re.IGNORECASE):
        return href
    path, _, fragment = href.partition("#")
    if path and link_to is None:
        return None
    if path and link_to and (lines := _LINES.fullmatch(fragment)):
        return f"{link_to(unquote(path))}&line={lines[1]}#{fragment}"
    return (link_to(unquote(path)) if path and link_to else "") + (f"#{ID_PREFIX}{fragment}" if fragment else "")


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
    """Gives each block its direction and each heading its anchor, and puts labels in place of images and boxes."""

    is_mixed: bool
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
            elif tag[2] in _VOID:
                self._pieces.append(_stand_in(tag[2], tag[3]))
            else:
                parent = self._open[-1]
                lead_in = (parent.last_leaning or parent.leaning) if tag[2] in ("ul", "ol") else 0
                in_code = parent.in_code or tag[2] in ("code", "pre")
                self._open.append(_Element(len(self._pieces), in_code, led_by=max(lead_in, 0)))
                self._pieces.append(tag[0])
        self._text(safe[at:])
        return "".join(self._pieces)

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
        slug = re.sub(r"[^\w -]", "", title.lower()).replace(" ", "-")
        anchor = f"{ID_PREFIX}{slug}-{self._slugs[slug]}" if self._slugs[slug] else ID_PREFIX + slug
        self._slugs[slug] += 1
        self.toc.append(Entry(title, level, anchor))
        return anchor


def _stand_in(name: str, attributes: str) -> str:
    if name == "input":
        return f'<input type="checkbox" disabled{attributes}>'
    if name == "img":
        # To load an image would tell its host who is reading.
        alt = attributes.removeprefix(' alt="').removesuffix('"')
        return f'<span class="badge">{icon("image")}{alt or "image"}</span>'
    return f"<{name}>"


def _coloured(safe: str) -> str:
    fences = [(language, html.unescape(code)) for language, code in _FENCE.findall(safe)]
    coloured = iter(highlight(fences))
    return _FENCE.sub(lambda _: "<pre><code>" + "\n".join(map(painted, next(coloured))) + "</code>", safe)


def _with_marks_revealed(safe: str) -> str:
    return re.sub(r"<(code|pre)\b.*?</\1>", lambda code: reveal_in(code[0]), safe, flags=re.DOTALL)
