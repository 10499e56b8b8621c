"""This module turns Markdown into HTML that can run nothing and load nothing."""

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
_KNOWN = _KEPT | _UNWRAPPED
# Inside other HTML, these need no closing tag.
_CLOSED_IMPLICITLY = {"li", "p", "td", "th", "tr"}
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
    options = _OPTIONS
    if has_math:
        options |= pyromark.Options.ENABLE_MATH
    unsafe = _ALIGNMENT.sub(r'<\1 align="\2">', front + _html(markdown, options))
    if _is_too_deep(unsafe):
        return None
    return _sanitised(with_callouts(unsafe))


def _html(text: str, options: pyromark.Options) -> str:
    """Return HTML that is still unsafe, but in which a tag is text if it would be dropped or has no partner."""
    for _ in range(PARSES):
        data = text.encode()
        if b"<" not in data:
            break
        places = _stray_tags(text, data, options)
        if not places:
            break
        # The `<` at each of those places is escaped.
        edges = zip([-1, *places], [*places, len(data)], strict=True)
        text = b"&lt;".join(data[start + 1 : end] for start, end in edges).decode()
    return _TAG_NAME.sub(_escaped_if_unknown, pyromark.html(text, options=options))


def _escaped_if_unknown(tag: re.Match[str]) -> str:
    if tag[2].lower() in _KNOWN:
        return tag[0]
    return "&lt;" + tag[0].removeprefix("<")


def _stray_tags(text: str, data: bytes, options: pyromark.Options) -> list[int]:
    """Return where the tags start that would be dropped or have no partner.

    Of a block that one of them opens only it counts, since the rest may be code.
    """
    unclosed: defaultdict[str, list[int]] = defaultdict(list)
    stray = set()
    # For the start of each tag, this has the start of the first tag in its block of HTML.
    openers = {}
    for event, span in pyromark.events_with_range(text, options=options):
        is_html = isinstance(event, dict) and ("InlineHtml" in event or event.get("Start") == "HtmlBlock")
        if not is_html:
            continue
        opener = None
        for tag in _SOURCE_TAG.finditer(data, span["start"], span["end"]):
            at = tag.start()
            if opener is None:
                opener = at
            openers[at] = opener
            if tag[0].startswith(b"<!--"):
                continue
            closing_slash, written_name, rest = tag.groups(b"")
            name = written_name.decode().lower()
            if name not in _KNOWN or not rest:
                stray.add(at)
            elif name in _NEEDED:
                if _NEEDED[name].encode() not in rest.lower():
                    stray.add(at)
            elif not closing_slash:
                unclosed[name].append(at)
            elif unclosed[name]:
                unclosed[name].pop()
            else:
                stray.add(at)
    for name, places in unclosed.items():
        stray.update(at for at in places if name not in _CLOSED_IMPLICITLY or openers[at] == at)
    return sorted(at for at in stray if openers[at] == at or openers[at] not in stray)


def _is_too_deep(unsafe: str) -> bool:
    unclosed: Counter[str] = Counter()
    depth = 0
    for closes, name in _TAG_NAME.findall(unsafe):
        if name in VOID:
            continue
        if not closes:
            unclosed[name] += 1
            depth += 1
        elif unclosed[name]:
            unclosed[name] -= 1
            depth -= 1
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
