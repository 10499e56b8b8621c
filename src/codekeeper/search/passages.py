"""Cutting a text into passages, along its sections or symbols."""

import hashlib
import re
import zlib
from collections.abc import Iterator, Sequence
from itertools import accumulate, groupby
from typing import NamedTuple

MIN_CHARS = 300
MAX_CHARS = 900
# A file with more parts than this, and with less text than that for each, is data, whose small keys stay together.
MANY_PARTS = 64
DENSE_CHARS = 150
LABEL_CHARS = 1_000

# Where to cut, best first.
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n", r"[.!?]\s|[。！？]", r"\s+")]
_COMMENT = re.compile(r"\s*(?:#|//|/\*|\*)")
_LETTER = re.compile(r"\w")


class TextPart(NamedTuple):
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


def digest(*texts: str) -> int:
    """63 bits of their hash."""
    return int.from_bytes(hashlib.blake2b("\0".join(texts).encode(), digest_size=8).digest()) >> 1


def smallest_part(text: str, count: int) -> int:
    """How many characters one of so many parts needs, to get passages of its own."""
    return MIN_CHARS if count > MANY_PARTS and len(text) < DENSE_CHARS * count else 0


def split(text: str, parts: Sequence[TextPart] = (), *, is_code: bool = False) -> list[Passage]:
    """Each is in one part, the innermost. `parts` come by their start. A text without words has one empty passage."""
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    owners: list[TextPart | None] = [None] * len(lines)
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
