"""Markdown as safe HTML, with a table of contents. `markdown.html` shows it."""

import html
import re
from collections import Counter
from collections.abc import Callable
from dataclasses import dataclass, field
from urllib.parse import quote, unquote

import nh3
import pyromark
from markupsafe import Markup, escape

from codekeeper import limits
from codekeeper.text.markup.markdown import front_matter_end
from codekeeper.web.render.characters import HIDDEN, leaning, reveal_in
from codekeeper.web.render.highlighting import highlight, painted
from codekeeper.web.render.icons import icon

# The sanitiser's time grows with the square of the depth.
MAX_DEPTH = 100
ID_PREFIX = "md-"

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
_ATTRIBUTES = {"a": {"href"}, "code": {"class"}, "img": {"alt"}, "input": {"checked"}, "ol": {"start"}}
_ALERTS = {f"markdown-alert-{kind}" for kind in ("note", "tip", "important", "warning", "caution")}

_TAG_NAME = re.compile(r"<(/?)([a-zA-Z][^\s/>]*)")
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
    """None for a text too long or too deeply nested. `link_to` gives the URL of a relative path."""
    if len(text) > limits.MARKDOWN_CHARS:
        return None
    text = text.removeprefix("\ufeff")
    body = front_matter_end(text)
    front = f'<pre><code class="language-yaml">{escape(text[:body])}</code></pre>' if body else ""
    unsafe = _ALIGNMENT.sub(r'<\1 align="\2">', front + pyromark.html(text[body:], options=_OPTIONS))
    if _is_too_deep(unsafe):
        return None
    finisher = _Finisher()
    finished = finisher.finish(_sanitised(unsafe, link_to))
    return Rendered(Markup(_with_marks_revealed(_coloured(finished) if with_colours else finished)), finisher.toc)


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
        tags=_BLOCKS | _VOID | _INLINE | {"pre", "thead", "tbody", "tr"},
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
    return (link_to(unquote(path)) if path and link_to else "") + (f"#{ID_PREFIX}{fragment}" if fragment else "")


@dataclass
class _Element:
    # Where its opening tag is among the pieces.
    place: int
    in_code: bool
    leaning: int = 0


@dataclass
class _Finisher:
    """Gives each block its direction and each heading its anchor, and puts labels in place of images and boxes."""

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
                self._open.append(_Element(len(self._pieces), self._open[-1].in_code or tag[2] in ("code", "pre")))
                self._pieces.append(tag[0])
        self._text(safe[at:])
        return "".join(self._pieces)

    def _text(self, text: str) -> None:
        self._pieces.append(text)
        if not self._open[-1].in_code:
            self._open[-1].leaning += leaning(html.unescape(text))

    def _close(self, name: str) -> None:
        element = self._open.pop()
        self._open[-1].leaning += element.leaning
        added = f' dir="{"rtl" if element.leaning > 0 else "ltr"}"' if name in _BLOCKS and element.leaning else ""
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
