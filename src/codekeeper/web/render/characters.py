"""This module tells which way a text runs, and labels the unseen characters that change how others are shown."""

import re
from dataclasses import dataclass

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


@dataclass(frozen=True)
class Letters:
    """This counts how much of a text is in scripts that run from each side. Counts add up, and a URL is no word."""

    # The direction of its first letter. Empty if it has none.
    opens: str = ""
    right_letters: int = 0
    left_letters: int = 0
    right_words: int = 0
    left_words: int = 0

    @staticmethod
    def of(text: str) -> "Letters":
        """Count the letters of a text."""
        words = _LETTERS.findall(_ADDRESS.sub("", text))
        if not words:
            return Letters()
        from_right = [word for word in words if _RIGHT_TO_LEFT.match(word)]
        right_letters = sum(map(len, from_right))
        return Letters(
            opens="rtl" if _RIGHT_TO_LEFT.match(words[0]) else "ltr",
            right_letters=right_letters,
            left_letters=sum(map(len, words)) - right_letters,
            right_words=len(from_right),
            left_words=len(words) - len(from_right),
        )

    def __add__(self, other: "Letters") -> "Letters":
        return Letters(
            self.opens or other.opens,
            self.right_letters + other.right_letters,
            self.left_letters + other.left_letters,
            self.right_words + other.right_words,
            self.left_words + other.left_words,
        )

    @property
    def is_right_to_left_page(self) -> bool:
        """Tell a page's language, which a Hebrew page keeps however many English terms it lists."""
        return self.right_words > 0 and (self.opens == "rtl" or 2 * self.right_words >= self.left_words)

    def direction(self, in_right_to_left_page: bool | None = None) -> str:
        """Return `rtl` or `ltr`, or nothing for a text with no letters.

        A browser goes by the first letter alone, and so misreads a Hebrew sentence that opens with an English term.
        Letters that run from the right count double, since such a sentence often holds long English terms.
        """
        if not self.right_words:
            return self.opens
        if 2 * self.right_letters > self.left_letters:
            return "rtl"
        is_mostly_left = self.left_words > 4 * self.right_words
        if self.opens == "rtl":
            is_rtl = in_right_to_left_page is not False or not is_mostly_left
        else:
            is_rtl = bool(in_right_to_left_page) and not is_mostly_left
        return "rtl" if is_rtl else "ltr"


def direction(text: str) -> str:
    """Return the direction of a text that stands by itself."""
    return Letters.of(text).direction() or "ltr"


def editor_direction(text: str) -> dict[str, str]:
    """Return the attributes that make most lines of a text run the right way in a textarea.

    A browser can turn each line by its first letter, or all lines one way, and nothing in between.
    """
    if not has_right_to_left(text):
        return {"dir": "auto"}
    lines = [Letters.of(line) for line in text.split("\n")]
    if not sum(lines, Letters()).is_right_to_left_page:
        return {"dir": "auto"}
    wrong_by_line = sum(line.opens == "ltr" and line.direction(True) == "rtl" for line in lines)
    wrong_as_whole = sum(line.direction(True) == "ltr" for line in lines)
    if wrong_by_line and wrong_by_line >= wrong_as_whole:
        return {"dir": "rtl"}
    return {"dir": "rtl", "data-by-line": ""}


def line_direction(html: str, is_prose: bool) -> str:
    """Return the direction of a line that is HTML already. Code always runs from the left."""
    if not is_prose:
        return "ltr"
    return direction(_MARKUP.sub("", html))


def signs_kept(html: str) -> Markup:
    """Return a text as safe HTML in which a sign stays on its side of a word, as in -5, --force and C++.

    In text that runs from the right, a browser would move such a sign to the other end of its word.
    """
    safe = escape(html)
    if not has_right_to_left(safe):
        return safe
    return Markup(keep_signs(safe))


def keep_signs(html: str) -> str:
    """Wrap each signed word of some safe HTML in an element that runs from the left."""
    return _SIGNED.sub(_isolated, html)


def _isolated(found: re.Match[str]) -> str:
    signed_word = found[1]
    if not signed_word:
        return found[0]
    return f'<bdi class="signed">{signed_word}</bdi>'


def has_right_to_left(text: str) -> bool:
    """Tell whether a text has any character of a script that runs from the right, such as Hebrew."""
    return bool(_RIGHT_TO_LEFT.search(text))


def revealed(text: str) -> Markup:
    """Escape a text, and put a label in place of each hidden character."""
    return reveal_in(escape(text))


def reveal_in(html: str) -> Markup:
    """Put a label in place of each hidden character of a text that is escaped already."""
    return Markup(HIDDEN.sub(_label, html))


def _label(found: re.Match[str]) -> str:
    name = _NAMES.get(found[0]) or f"U+{ord(found[0]):04X}"
    return f'<span class="hidden-mark" data-name="{name}"></span>'
