"""Turns Markdown into HTML that can run nothing and load nothing."""

import re
from collections import Counter, defaultdict
from urllib.parse import quote

import nh3
import pyromark

from codekeeper.web.render.characters import HIDDEN
from codekeeper.web.render.elements import BLOCKS, VOID
from codekeeper.web.render.obsidian import CALLOUT_CLASSES, with_callouts

# The sanitiser's time grows with the square of the depth.
MAX_DEPTH = 100
# Once a tag is text, the block that it opened is Markdown, and is parsed again.
PARSES = 4

_OPTIONS = (
    pyromark.Options.ENABLE_TABLES
    | pyromark.Options.ENABLE_STRIKETHROUGH
    | pyromark.Options.ENABLE_TASKLISTS
    | pyromark.Options.ENABLE_FOOTNOTES
)
_INLINE = {"a", "b", "code", "del", "em", "i", "ins", "kbd", "mark", "s", "span", "strong", "sub", "sup", "u"}
_KEPT = BLOCKS | VOID | _INLINE | {"pre", "thead", "tbody", "tr"}
# Layout that READMEs use. These are dropped, and what they hold is kept.
_UNWRAPPED = {"center", "font", "picture", "small", "source", "tfoot"}
# Without these, a tag that stands alone is being talked about.
_NEEDED = {"br": "", "hr": "", "img": "src", "input": "checkbox", "source": "srcset"}
_ATTRIBUTES = {
    "a": {"href"},
    "code": {"class"},
    "details": {"open"},
    "div": {"id"},
    "img": {"alt", "src", "width"},
    "input": {"checked"},
    "ol": {"start"},
    "td": {"align"},
    "th": {"align"},
    "*": set(),
}
_CLASSES = {
    "blockquote": CALLOUT_CLASSES,
    "div": {"footnote-definition"},
    "span": {"math", "math-display"},
    "sup": {"footnote-reference"},
    "table": {"properties"},
}

_TAG_NAME = re.compile(r"<(/?)([a-zA-Z][^\s/>]*)")
_SOURCE_TAG = re.compile(rb"<!--(?:(?!<!--).)*?-->|<(/?)([a-zA-Z][^\s/<>]*+)([^<>]*+>)?|<[!?]", re.DOTALL)
_UNSAFE_IN_ATTRIBUTE = re.compile(f"[<>]|{HIDDEN.pattern}")
_ALIGNMENT = re.compile(r'<(t[hd]) style="text-align: (left|center|right)">')


def safe_html(markdown: str, *, front: str, has_math: bool) -> str | None:
    """Return Markdown as sanitised HTML, after some HTML of ours, or None if it is nested too deeply."""
    options = _OPTIONS | pyromark.Options.ENABLE_MATH if has_math else _OPTIONS
    unsafe = _ALIGNMENT.sub(r'<\1 align="\2">', front + _html(markdown, options))
    if _is_too_deep(unsafe):
        return None
    return _sanitised(with_callouts(unsafe))


def _html(text: str, options: pyromark.Options) -> str:
    """Return HTML that is still unsafe, but in which a tag is text if it would be dropped or has no partner."""
    for _ in range(PARSES):
        data = text.encode()
        if b"<" not in data or not (places := _stray_tags(text, data, options)):
            break
        edges = zip([-1, *places], [*places, len(data)], strict=True)
        text = b"&lt;".join(data[start + 1 : end] for start, end in edges).decode()
    unsafe = pyromark.html(text, options=options)
    return _TAG_NAME.sub(lambda tag: tag[0] if tag[2].lower() in _KEPT | _UNWRAPPED else f"&lt;{tag[0][1:]}", unsafe)


def _stray_tags(text: str, data: bytes, options: pyromark.Options) -> list[int]:
    """Return where such tags start. Of a block that one of them opens only it counts, since the rest may be code."""
    unclosed: defaultdict[str, list[int]] = defaultdict(list)
    stray, openers = set(), {}
    for event, span in pyromark.events_with_range(text, options=options):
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
        step = 0 if name in VOID else -bool(unclosed[name]) if closes else 1
        unclosed[name] += step
        depth += step
        if depth > MAX_DEPTH:
            return True
    return False


def _sanitised(unsafe: str) -> str:
    """Return HTML that is well-formed and has `<` and `>` only round tags. `Element.parse` relies on both."""

    def attribute(tag: str, name: str, value: str) -> str | None:
        if name == "class" and tag == "code" and not re.fullmatch(r"language-[\w+#.-]+", value):
            return None
        return _UNSAFE_IN_ATTRIBUTE.sub(lambda found: quote(found[0]), value)

    return nh3.clean(
        unsafe,
        tags=_KEPT,
        attributes=_ATTRIBUTES,
        allowed_classes=_CLASSES,
        attribute_filter=attribute,
        url_schemes={"http", "https", "mailto"},
    )
