"""Cutting a text into passages, along its sections or symbols, and choosing what to show of one."""

import hashlib
import re
import zlib
from collections.abc import Iterable, Iterator, Mapping, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

MIN_CHARS = 300
MAX_CHARS = 900
# A file with more parts than this, and with less text than that for each, is data, whose small keys stay together.
MANY_PARTS = 64
DENSE_CHARS = 150
LABEL_CHARS = 1_000
# A snippet starts where this many characters hold the most of the query, or with that sentence if it starts near.
WINDOW_CHARS = 100
LEAD_CHARS = 30
SNIPPET_CHARS = 300

# Where to cut, best first.
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n", r"[.!?]\s|[。！？]", r"\s+")]
_COMMENT = re.compile(r"\s*(?:#|//|/\*|\*)")
_LETTER = re.compile(r"\w")
_LEAD = re.compile(r".*(?:\n|[.!?]\s|[。！？])|\S*\s", re.DOTALL)


class Part(NamedTuple):
    """A section or a symbol. `address` reads it, and `heading` has the names of those round it too."""

    first_line: int
    last_line: int
    chars: int
    address: str
    heading: str


class Passage(NamedTuple):
    first_line: int
    last_line: int
    address: str
    heading: str
    text: str


class CutDocument(NamedTuple):
    # A file's name. It and `about` count in the whole, and in the first passage.
    name: str
    # What is said about it: a description and tags, or a note's title.
    about: str
    passages: list[Passage]


def digest(*texts: str) -> int:
    """63 bits of their hash."""
    return int.from_bytes(hashlib.blake2b("\0".join(texts).encode(), digest_size=8).digest()) >> 1


def smallest_part(text: str, count: int) -> int:
    """How many characters one of so many parts needs, to get passages of its own."""
    return MIN_CHARS if count > MANY_PARTS and len(text) < DENSE_CHARS * count else 0


def split(text: str, parts: Sequence[Part] = (), *, is_code: bool = False) -> list[Passage]:
    """Each is in one part, the innermost. `parts` come by their start. A text without words has one empty passage."""
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    owners: list[Part | None] = [None] * len(lines)
    for part in parts:
        first, last = part.first_line - 1, min(part.last_line, len(lines))
        # One that shares its lines with much else, as in minified text, cannot name them.
        if 2 * part.chars >= starts[last] - starts[first] - (len(lines[first]) - len(lines[first].lstrip())):
            while is_code and first and owners[first - 1] is owners[first] and _COMMENT.match(lines[first - 1]):
                first -= 1
            owners[first:last] = [part] * (last - first)
    passages, line = [], 0
    for owner, run in groupby(owners):
        first, line = line, line + len(list(run))
        address, heading = (owner.address, owner.heading[-LABEL_CHARS:]) if owner else ("", "")
        for piece in _pieces(text, starts[first], min(starts[line], len(text))):
            if _LETTER.search(body := _unescaped(piece.strip())):
                top = first + 1 + piece.count("\n", 0, len(piece) - len(piece.lstrip()))
                # With its heading, the last line of a function would outrank the first, being shorter.
                is_scrap = owner is not None and top > owner.first_line and len(body) < MIN_CHARS // 3
                passages.append(Passage(top, top + body.count("\n"), address, "" if is_scrap else heading, body))
            first += piece.count("\n")
    return passages or [Passage(1, 1, "", "", "")]


def snippet(text: str, placed: Iterable[tuple[int, str]], weights: Mapping[str, float]) -> str:
    """The passage on one line, from where it says the most of the query."""
    found = sorted((offset, term) for offset, term in placed if term in weights)

    def worth(start: int) -> float:
        return sum(weights[term] for term in sorted({term for at, term in found if 0 <= at - start < WINDOW_CHARS}))

    start = min(max(dict(found), key=worth, default=0), len(text) - WINDOW_CHARS + LEAD_CHARS)
    if start <= LEAD_CHARS:
        start = 0
    elif lead := _LEAD.match(text, start - LEAD_CHARS, start):
        start = lead.end()
    shown = "…" * bool(start) + " ".join(text[start:].split())
    return shown if len(shown) <= SNIPPET_CHARS else shown[:SNIPPET_CHARS] + "…"


def _unescaped(text: str) -> str:
    """JSON often holds other scripts as `\\u` escapes."""
    from codekeeper.text.match.spelling import ESCAPED, normalised

    return bytes(normalised(text.encode(), ESCAPED)).decode() if "\\u" in text else text


def _pieces(text: str, start: int, end: int) -> Iterator[str]:
    while end - start > MAX_CHARS:
        window = start + MIN_CHARS, min(start + MAX_CHARS, end - MIN_CHARS)
        cuts = next(filter(None, ([found.end() for found in kind.finditer(text, *window)] for kind in _BREAKS)), None)
        # The text after a cut chooses it, not its distance from the last, so an edit moves only the cuts near it.
        cut = min(cuts or window[1:], key=lambda at: zlib.crc32(text[at : at + 32].encode()))
        yield text[start:cut]
        start = cut
    yield text[start:end]
