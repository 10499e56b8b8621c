"""Finding headings by what a caller remembers of them."""

import html
import re
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Sequence
from functools import cached_property
from itertools import islice

_DASHES = re.compile("[-‐‑‒–—―−־]+")
_UNSEEN = re.compile("[\u200b\u200e\u200f\u061c\u202a-\u202e\u2066-\u2069\ufeff\ufe0f]")
_MARKUP = re.compile(
    r"""
      !?\[(?P<label>[^\[\]]*+)\](?:\([^()]*+\)|\[[^\[\]]*+\])?  # a link or an image
    | (?<![\w:]):[\w:.+-]++(?<=:)(?=`)                          # a role
    | `(?P<code>[^`<]*+(?:(?<!\ )<[^`<]*+)*+)(?:<[^`<>]*+>)?`   # code, or a reference without its target
    | </?[a-z][^<>]*+>                                          # an HTML tag
    | \{\#[^{}]*+\}                                             # an explicit anchor
    | [*`~\\] | (?<!\w)_++ | (?<!_)_++(?!\w)
    """,
    re.VERBOSE,
)
_LINK_LABEL_MARKUP = str.maketrans("", "", "*`~\\")
# `K1` opens `K1. Locks`, but neither `K10` nor `K1.1`. Without a digit, an id is one word closed by `.` or `)`.
_AFTER_NUMBERED_ID = re.compile(r"[^\w\s]*+(?: |$)|[:)]")
_AFTER_LETTERED_ID = re.compile(r"[.)] ")
_DIGIT = re.compile(r"\d")
_SUGGESTIONS = 5
_COMPARED_CHARS = 200


def title_key(title: str) -> str:
    """Caseless, with whitespace collapsed and all dashes alike."""
    if not title.isascii():
        title = unicodedata.normalize("NFC", _UNSEEN.sub("", title))
    return _DASHES.sub("-", " ".join(title.casefold().split()))


def _without_markup(key: str) -> str:
    plain = _MARKUP.sub(lambda found: (found["label"] or found["code"] or "").translate(_LINK_LABEL_MARKUP), key)
    return key if plain == key and "&" not in key else title_key(html.unescape(plain))


def _positions(keys: Iterable[str]) -> dict[str, list[int]]:
    positions = defaultdict(list)
    for index, key in enumerate(keys):
        positions[key].append(index)
    return positions


class TitleIndex:
    def __init__(self, titles: Sequence[str]) -> None:
        self._titles = titles
        self._keys = [title_key(title) for title in titles]
        self._by_key = _positions(self._keys)

    @cached_property
    def _by_plain_key(self) -> dict[str, list[int]]:
        return _positions(map(_without_markup, self._keys))

    @cached_property
    def _plain_keys(self) -> list[str]:
        return sorted(self._by_plain_key)

    def find(self, key: str) -> list[int]:
        """The positions of the titles that are `key`, else are it but for markup, else open with it as an id."""
        if key in self._by_key:
            return self._by_key[key]
        plain = _without_markup(key)
        if not plain:
            return []
        return self._by_plain_key.get(plain) or self._opening_with(plain)

    def _opening_with(self, identifier: str) -> list[int]:
        numbered = _DIGIT.search(identifier)
        if not numbered and " " in identifier:
            return []
        after = _AFTER_NUMBERED_ID if numbered else _AFTER_LETTERED_ID
        first = bisect_left(self._plain_keys, identifier)
        last = bisect_left(self._plain_keys, identifier + "\U0010ffff")
        opened = (key for key in self._plain_keys[first:last] if after.match(key, len(identifier)))
        return sorted(index for key in opened for index in self._by_plain_key[key])

    def suggest(self, key: str) -> list[str]:
        """Titles that hold `key`, then titles spelt much like it."""
        from rapidfuzz import fuzz, process

        plain = _without_markup(key)[:_COMPARED_CHARS]
        keys = list(self._by_plain_key)
        holding = islice((key for key in keys if plain in key), _SUGGESTIONS)
        alike = process.extract(plain, keys, scorer=fuzz.ratio, limit=_SUGGESTIONS, score_cutoff=55)
        best = dict.fromkeys([*holding, *(key for key, _, _ in alike)])
        return [self._titles[self._by_plain_key[key][0]] for key in islice(best, _SUGGESTIONS)]
