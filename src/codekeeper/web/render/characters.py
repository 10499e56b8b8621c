"""Which way a text runs, and the characters that cannot be seen but change how their neighbours are shown."""

import re

from markupsafe import Markup, escape

_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+")
_MARKUP = re.compile(r"<[^>]*>|&[#\w]+;")
_LETTERS = re.compile(r"[^\W\d_]+")
_ADDRESS = re.compile(r"(?:https?://|www\.)\S+|(?<![\w.+-])[\w.+-]++@[\w.-]+")
# A sign before a number or a word, as in -5 and --force, or after a word, as in C++. Tags and entities are passed over.
_SIGNED = re.compile(
    r"<[^>]*>|&[#\w]+;|((?<![^\s(\[>])(?:[-+\u2212]\d+(?:[.,]\d+)*%?|(?:--?|\.)[A-Za-z]++)"
    r"|(?<![A-Za-z])[A-Za-z]++(?:\+\+|#))"
)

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


def leaning(text: str) -> int:
    """Positive for mostly right-to-left text. Leanings add up.

    A browser goes by the first letter, and so misreads a Hebrew sentence that opens with an English term. Letters
    that run from the right count double, since such a sentence often holds long English terms. A URL is no word.
    """
    text = _ADDRESS.sub("", text)
    from_right = sum(map(len, _RIGHT_TO_LEFT.findall(text)))
    return 3 * from_right - sum(map(len, _LETTERS.findall(text)))


def direction(text: str) -> str:
    return "rtl" if leaning(text) > 0 else "ltr"


def line_direction(html: str, is_prose: bool) -> str:
    """Of a painted line. Code always runs from the left."""
    return direction(_MARKUP.sub("", html)) if is_prose else "ltr"


def signs_kept(html: str) -> Markup:
    """In text that runs from the right, a browser would move such a sign to the other end of its word."""
    safe = escape(html)
    return Markup(keep_signs(safe)) if has_right_to_left(safe) else safe


def keep_signs(html: str) -> str:
    return _SIGNED.sub(lambda found: f'<bdi class="signed">{found[1]}</bdi>' if found[1] else found[0], html)


def has_right_to_left(text: str) -> bool:
    return bool(_RIGHT_TO_LEFT.search(text))


def revealed(text: str) -> Markup:
    """The text, escaped, with a label in place of each hidden character."""
    return reveal_in(escape(text))


def reveal_in(html: str) -> Markup:
    """The same for text that is escaped already."""
    return Markup(HIDDEN.sub(_label, html))


def _label(found: re.Match[str]) -> str:
    name = _NAMES.get(found[0]) or f"U+{ord(found[0]):04X}"
    return f'<span class="hidden-mark" data-name="{name}"></span>'
