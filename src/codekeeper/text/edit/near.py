"""This module finds the stored text that a failed edit most likely meant, and says what sets the two apart."""

import unicodedata
from bisect import bisect_right
from collections import Counter
from dataclasses import dataclass
from itertools import accumulate

from codekeeper.text.spans import LineRange, Span, common_prefix, utf8_size

_SHOWN_BYTES = 600
_MIN_SCORE = 70
_ANCHORS = 12
_HITS_PER_ANCHOR = 50
_CANDIDATES = 100
_SCORED_CHARS = 2_000
_CHUNK = 1 << 14
# This much of each end of the sent text is lined up with the stored one.
_EDGE_CHARS = 32
# This much of both texts, from their first difference, is read to name that difference.
_NAMED_CHARS = 200

_DIRECTION_MARKS = "\u200e\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_ZERO_WIDTH = "\u200b\u200c\u200d\u2060\ufeff\u00ad\ufe0f\0"
_ODD_SPACES = "\u00a0\u202f\u2002\u2003\u2007\u2009\u3000\u2028\u2029\f\v"
_BLANKS = " \t\r\n" + _DIRECTION_MARKS + _ZERO_WIDTH + _ODD_SPACES
_QUOTES = "'\"‘’‚“”„׳״"
_DASHES = "-‐‑‒–—−־"
_FOLDS = dict.fromkeys(_BLANKS, "") | dict.fromkeys(_QUOTES[1:], "'") | dict.fromkeys(_DASHES[1:], "-")


@dataclass(frozen=True)
class Closest:
    """The closest text comes with its lines, and with a sentence on where and how it first differs."""

    line_range: LineRange
    text: str
    difference: str


def closest(text: str, old: str) -> Closest | None:
    """Return the part of `text` most like `old`, which does not occur in it, or None when nothing comes near."""
    span = _locate(text, old)
    if span is None:
        return None
    start, end = _with_blanks(text, span, old)
    agreed = common_prefix(text[start:end], old)

    # The first difference may lie in the blanks round the span.
    place = start + agreed
    line = text.count("\n", 0, place) + 1
    column = place - text.rfind("\n", 0, place)
    difference = _name_difference(text[place : place + _NAMED_CHARS], old[agreed : agreed + _NAMED_CHARS], old[:agreed])

    first_line = text.count("\n", 0, span[0]) + 1
    last_line = first_line + text.count("\n", *span)
    return Closest(
        line_range=(min(first_line, line), max(last_line, line)),
        text=_excerpt(text, min(span[0], place), max(span[1], place), place),
        difference=f"At line {line}, column {column}, {difference}.",
    )


def _fold(text: str) -> str:
    """Take away what is hard to see: blanks, case, and the kind of a quote or dash."""
    for character, plain in _FOLDS.items():
        if character in text:
            text = text.replace(character, plain)
    return text.casefold()


def _locate(text: str, old: str) -> Span | None:
    """Return the span of `text` that is most like `old` once both are folded."""
    needle = _fold(old)
    if not needle:
        return None
    chunks = [_fold(text[start : start + _CHUNK]) for start in range(0, len(text), _CHUNK)]
    chunk_starts = [0, *accumulate(map(len, chunks))]
    folded = "".join(chunks)

    def unfold(offset: int) -> int:
        """Return the offset in the text of a character of its folded form. Only one chunk is folded again."""
        index = bisect_right(chunk_starts, offset) - 1
        chunk = text[index * _CHUNK : (index + 1) * _CHUNK]
        lengths = range(1, len(chunk) + 1)
        in_chunk = bisect_right(lengths, offset - chunk_starts[index], key=lambda length: len(_fold(chunk[:length])))
        return index * _CHUNK + in_chunk

    span = _find_equivalent(folded, needle) or _find_similar(folded, needle)
    if span is None:
        return None
    start, end = span
    return unfold(start), unfold(end - 1) + 1


def _find_equivalent(text: str, needle: str) -> Span | None:
    """Find the needle as it is, or in another Unicode normal form."""
    forms = [needle]
    # Normalising is quadratic in a run of combining marks.
    if len(needle) <= 5 * _SCORED_CHARS:
        forms += unicodedata.normalize("NFC", needle), unicodedata.normalize("NFD", needle)
    for form in dict.fromkeys(forms):
        start = text.find(form)
        if start >= 0:
            return start, start + len(form)
    return None


def _find_similar(text: str, needle: str) -> Span | None:
    """Find the span that scores best against the needle, and then line up each of its ends."""
    from rapidfuzz import fuzz

    probe = needle[:_SCORED_CHARS]
    scores = {start: fuzz.ratio(probe, text[start : start + len(probe)]) for start in _likely_starts(text, probe)}
    start = max(scores, key=scores.__getitem__, default=None)
    if start is None or scores[start] < _MIN_SCORE:
        return None
    slack = len(probe) // 4 + 1
    end = min(start + len(needle), len(text))
    head = needle[:_EDGE_CHARS]
    tail = needle[-_EDGE_CHARS:]
    start, _ = _align(text, head, start, slack, edge=0)
    _, end = _align(text, tail, max(end - len(tail), 0), slack, edge=-1)
    if start >= end:
        return None
    return start, end


def _likely_starts(text: str, probe: str) -> list[int]:
    """Return where the probe would start, judged by the pieces of it that do occur. A rare piece counts for more."""
    width = min(max(len(probe) // 4, 3), 24)
    step = max(len(probe) // _ANCHORS, 1)
    votes: Counter[int] = Counter()
    for offset in range(0, len(probe) - width + 1, step):
        hits = _first_hits(text, probe[offset : offset + width])
        weight = 2 * _HITS_PER_ANCHOR // (len(hits) + 1)
        for hit in hits:
            votes[max(hit - offset, 0)] += weight
    return [start for start, _ in votes.most_common(_CANDIDATES)]


def _first_hits(text: str, piece: str) -> list[int]:
    hits: list[int] = []
    hit = -1
    while len(hits) < _HITS_PER_ANCHOR:
        hit = text.find(piece, hit + 1)
        if hit < 0:
            break
        hits.append(hit)
    return hits


def _align(text: str, piece: str, expected: int, slack: int, edge: int) -> Span:
    """Find where `piece` fits best near `expected`, above all at its `edge`: an insertion shifts all that follows."""
    from rapidfuzz.distance import Levenshtein

    def misfit(start: int) -> tuple[int, int]:
        window = text[start : start + len(piece)]
        distance = Levenshtein.distance(piece, window)
        if piece[edge] != window[edge]:
            distance += 2
        return distance, abs(start - expected)

    starts = range(max(expected - slack, 0), min(expected + slack + 1, len(text)))
    start = min(starts, key=misfit)
    return start, min(start + len(piece), len(text))


def _with_blanks(text: str, span: Span, old: str) -> Span:
    """Widen a span, which starts and ends with something visible, by the blanks that `old` has around it."""
    start, end = span
    leading = _leading_blanks(old)
    if text.endswith(leading, 0, start):
        start -= len(leading)
    else:
        # Take the stored blanks, over as many lines as the sent ones cover.
        stored = text[len(text[:start].rstrip(_BLANKS)) : start]
        line_count = leading.count("\n") + 1
        last_lines = stored.rsplit("\n", line_count)[-line_count:]
        start -= len("\n".join(last_lines))
    trailing = len(old) - len(old.rstrip(_BLANKS))
    return start, min(end + trailing, len(text))


def _leading_blanks(text: str) -> str:
    return text[: len(text) - len(text.lstrip(_BLANKS))]


def _name_difference(stored: str, sent: str, agreed: str) -> str:
    """Say how two texts differ, each given from their first difference on. What was sent is never quoted."""
    stored_blanks = _leading_blanks(stored)
    sent_blanks = _leading_blanks(sent)
    if not stored:
        return "the stored text ends and old_string goes on"
    looks_the_same = _fold(stored).startswith(_fold(sent)[:3])
    if looks_the_same:
        if stored_blanks or sent_blanks:
            starts_line = not agreed.rpartition("\n")[2].strip(_BLANKS)
            return _name_blanks(stored_blanks, sent_blanks, indent=starts_line)
        if stored[0] in _QUOTES or stored[0] in _DASHES:
            kind = "quote" if stored[0] in _QUOTES else "dash"
            return f"the stored text has another kind of {kind} than old_string: {_code_point(stored[0])}"
        if stored[0].casefold() == sent[:1].casefold():
            return "the stored text differs from old_string in upper and lower case"
    if unicodedata.normalize("NFD", stored)[:2] == unicodedata.normalize("NFD", sent)[:2]:
        return "the stored text has the same letters as old_string in another Unicode normal form (NFC or NFD)"
    return "the stored text first differs from old_string"


def _name_blanks(stored: str, sent: str, *, indent: bool) -> str:
    """Say how two runs of blanks differ."""
    extra = _name_extra(stored, sent)
    if extra:
        return f"the stored text has {extra} that old_string lacks"
    extra = _name_extra(sent, stored)
    if extra:
        return f"old_string has {extra} that the stored text lacks"
    if stored.startswith("\t") and sent.startswith(" "):
        return "the stored text has a tab where old_string has spaces"
    if stored.startswith(" ") and sent.startswith("\t"):
        return "the stored text has spaces where old_string has a tab"
    amount = "more" if len(stored) > len(sent) else "less"
    if indent:
        return f"the stored text has {amount} indentation than old_string"
    return f"the stored text has {amount} space than old_string"


def _name_extra(blanks: str, other: str) -> str | None:
    """Name what is hard to see in one run of blanks and missing from the other, if anything is."""
    on_line, line_end, _ = blanks.partition("\n")
    for character in on_line:
        if character in _DIRECTION_MARKS:
            return f"an invisible direction mark, {_code_point(character)},"
        if character in "\u00a0\u202f":
            return f"a no-break space (NBSP), {_code_point(character)},"
        if character in _ZERO_WIDTH + _ODD_SPACES:
            return f"an invisible character, {_code_point(character)},"
    if line_end and on_line.strip("\r"):
        return "trailing space"
    if "\r" in on_line and "\r" not in other.partition("\n")[0]:
        return "a CRLF line end" if line_end else "a CR"
    if line_end and "\n" not in other:
        return "a line break or a blank line"
    return None


def _code_point(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()


def _excerpt(text: str, start: int, end: int, place: int) -> str:
    """Return the whole lines from `start` to `end`, or as much around `place` as may be shown."""
    start = text.rfind("\n", 0, start) + 1
    end = text.find("\n", end)
    if end < 0:
        end = len(text)
    if end - start <= _SHOWN_BYTES and utf8_size(text[start:end]) <= _SHOWN_BYTES:
        return text[start:end]
    start = max(text.rfind("\n", 0, place) + 1, place - _SHOWN_BYTES // 8)
    return text[start : min(end, start + _SHOWN_BYTES)].encode()[:_SHOWN_BYTES].decode(errors="ignore")
