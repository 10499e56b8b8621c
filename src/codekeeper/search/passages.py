"""This module cuts a text into the passages that a ranked search scores, along its sections or symbols."""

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
# A passage this short, from the middle or end of a part, is a scrap.
SCRAP_CHARS = MIN_CHARS // 3
# The hash of this many characters after each possible cut chooses among them.
HASHED_CHARS = 32

# Where to cut, best first.
_BREAKS = [re.compile(pattern) for pattern in (r"\n\s*\n", r"\n", r"[.!?]\s|[。！？]", r"\s+")]
_COMMENT = re.compile(r"\s*(?:#|//|/\*|\*)")
_LETTER = re.compile(r"\w")


class TextPart(NamedTuple):
    """A part is a section or a symbol. A read takes its `address`. Its `heading` names those round it too."""

    first_line: int
    last_line: int
    chars: int
    address: str
    heading: str


class Passage(NamedTuple):
    """A passage is a few hundred characters of a text, with the address and heading of the part that it is in."""

    first_line: int
    last_line: int
    address: str
    heading: str
    text: str


def digest(*texts: str) -> int:
    """Return 63 bits of the texts' hash, which fit a signed or an unsigned 64-bit integer."""
    return int.from_bytes(hashlib.blake2b("\0".join(texts).encode(), digest_size=8).digest()) >> 1


def smallest_part(text: str, count: int) -> int:
    """Return how many characters a part needs to get passages of its own, in a text that has `count` parts."""
    is_data = count > MANY_PARTS and len(text) < DENSE_CHARS * count
    if is_data:
        return MIN_CHARS
    return 0


def split(text: str, parts: Sequence[TextPart] = (), *, is_code: bool = False) -> list[Passage]:
    """Cut a text into passages, each of which belongs to the innermost part that holds it.

    `parts` must be ordered by their start. A text without words has one empty passage.
    """
    lines = text.split("\n")
    starts = [0, *accumulate(len(line) + 1 for line in lines)]
    passages = []
    next_line = 0
    for part, group in groupby(_part_of_each_line(lines, starts, parts, is_code)):
        line = next_line
        next_line += len(list(group))
        for piece in _pieces(text, starts[line], min(starts[next_line], len(text))):
            body = _unescaped(piece.strip())
            if _LETTER.search(body):
                blank_lines = piece.count("\n", 0, _leading_space(piece))
                passages.append(_passage(body, line + 1 + blank_lines, part))
            line += piece.count("\n")
    return passages or [Passage(1, 1, "", "", "")]


def _part_of_each_line(
    lines: list[str], starts: list[int], parts: Sequence[TextPart], is_code: bool
) -> list[TextPart | None]:
    """Return each line's innermost part. In code, the comments just above a symbol belong to it."""
    owners: list[TextPart | None] = [None] * len(lines)
    for part in parts:
        first = part.first_line - 1
        end = min(part.last_line, len(lines))
        chars_on_its_lines = starts[end] - starts[first] - _leading_space(lines[first])
        # One that shares its lines with much else, as in minified text, cannot name them.
        if 2 * part.chars < chars_on_its_lines:
            continue
        while is_code and first and owners[first - 1] is owners[first] and _COMMENT.match(lines[first - 1]):
            first -= 1
        owners[first:end] = [part] * (end - first)
    return owners


def _passage(body: str, first_line: int, part: TextPart | None) -> Passage:
    last_line = first_line + body.count("\n")
    if part is None:
        return Passage(first_line, last_line, "", "", body)
    heading = part.heading[-LABEL_CHARS:]
    # With its heading, the last line of a function would outrank the first, being shorter.
    if first_line > part.first_line and len(body) < SCRAP_CHARS:
        heading = ""
    return Passage(first_line, last_line, part.address, heading, body)


def _leading_space(text: str) -> int:
    return len(text) - len(text.lstrip())


def _unescaped(text: str) -> str:
    """Decode the `\\u` escapes in which JSON often holds other scripts."""
    from codekeeper.text.match.spelling import ESCAPED, normalised

    if "\\u" not in text:
        return text
    return bytes(normalised(text.encode(), ESCAPED)).decode()


def _pieces(text: str, start: int, end: int) -> Iterator[str]:
    """Cut a span of the text into pieces of at most `MAX_CHARS`."""
    while end - start > MAX_CHARS:
        cuts = _possible_cuts(text, start + MIN_CHARS, min(start + MAX_CHARS, end - MIN_CHARS))
        # The text after a cut chooses it, not its distance from the last, so an edit moves only the cuts near it.
        cut = min(cuts, key=lambda at: zlib.crc32(text[at : at + HASHED_CHARS].encode()))
        yield text[start:cut]
        start = cut
    yield text[start:end]


def _possible_cuts(text: str, earliest: int, latest: int) -> list[int]:
    """Return the offsets after the best kind of break that there is between these two, or else the latest."""
    for kind in _BREAKS:
        cuts = [found.end() for found in kind.finditer(text, earliest, latest)]
        if cuts:
            return cuts
    return [latest]
