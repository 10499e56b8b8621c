"""Which way a piece of prose runs."""

import re

_RIGHT_TO_LEFT = re.compile(r"[\u0590-\u08ff\ufb1d-\ufdff\ufe70-\ufefc]+")
_MARKUP = re.compile(r"<[^>]*>|&[#\w]+;")
_LETTERS = re.compile(r"[^\W\d_]+")


def leaning(text: str) -> int:
    """Positive for mostly right-to-left text. Leanings add up.

    A browser goes by the first letter, and so misreads a Hebrew sentence that opens with an English term. Letters
    that run from the right count double, since such a sentence often holds long English terms.
    """
    from_right = sum(map(len, _RIGHT_TO_LEFT.findall(text)))
    return 3 * from_right - sum(map(len, _LETTERS.findall(text)))


def direction(text: str) -> str:
    return "rtl" if leaning(text) > 0 else "ltr"


def line_direction(html: str, is_prose: bool) -> str:
    """Of a painted line. Code always runs from the left."""
    return direction(_MARKUP.sub("", html)) if is_prose else "ltr"
