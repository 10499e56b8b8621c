"""Characters that cannot be seen, and that change how their neighbours are shown."""

import re

from markupsafe import Markup, escape

_NAMES = {
    "\r": "CR",
    "\0": "NUL",
    "\x1b": "ESC",
    "\u061c": "ALM",
    "\u200b": "ZWSP",
    "\u200e": "LRM",
    "\u200f": "RLM",
    "\u202a": "LRE",
    "\u202b": "RLE",
    "\u202c": "PDF",
    "\u202d": "LRO",
    "\u202e": "RLO",
    "\u2066": "LRI",
    "\u2067": "RLI",
    "\u2068": "FSI",
    "\u2069": "PDI",
    "\ufeff": "BOM",
}
HIDDEN = re.compile(
    r"[\x00-\x08\x0b-\x1f\x7f-\x9f\u061c\u200b\u200e\u200f\u2028-\u202e\u2060\u2066-\u2069\ufeff\U000e0001]"
)


def revealed(text: str) -> Markup:
    """The text, escaped, with a label in place of each hidden character."""
    return reveal_in(escape(text))


def reveal_in(html: str) -> Markup:
    """The same for text that is escaped already."""
    return Markup(HIDDEN.sub(_label, html))


def _label(found: re.Match[str]) -> str:
    name = _NAMES.get(found[0]) or f"U+{ord(found[0]):04X}"
    return f'<span class="hidden-mark" data-name="{name}"></span>'
