"""The stored text that a failed edit most likely meant, and what sets the two apart."""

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

_DIRECTION_MARKS = "\u200e\u200f\u061c\u202a\u202b\u202c\u202d\u202e\u2066\u2067\u2068\u2069"
_ZERO_WIDTH = "\u200b\u200c\u200d\u2060\ufeff\u00ad\ufe0f\0"
_ODD_SPACES = "\u00a0\u202f\u2002\u2003\u2007\u2009\u3000\u2028\u2029\f\v"
_BLANKS = " \t\r\n" + _DIRECTION_MARKS + _ZERO_WIDTH + _ODD_SPACES
_QUOTES = "'\"‘’‚“”„׳״"
_DASHES = "-‐‑‒–—−־"
_FOLDS = dict.fromkeys(_BLANKS, "") | dict.fromkeys(_QUOTES[1:], "'") | dict.fromkeys(_DASHES[1:], "-")


@dataclass(frozen=True)
class Closest:
    line_range: LineRange
    text: str
    difference: str


def closest(text: str, old: str) -> Closest | None:
    """The part of `text` most like `old`, which does not occur in it; None when nothing comes near."""
    span = _locate(text, old)
    if span is None:
        return None
    start, end = _with_blanks(text, span, old)
    agreed = common_prefix(text[start:end], old)
    place = start + agreed
    first_line = text.count("\n", 0, span[0]) + 1
    line = text.count("\n", 0, place) + 1
    last_line = first_line + text.count("\n", *span)
    column = place - text.rfind("\n", 0, place)
    difference = _name_difference(text[place : place + 200], old[agreed : agreed + 200], old[:agreed])
    return Closest(
        (min(first_line, line), max(last_line, line)),
        _excerpt(text, min(span[0], place), max(span[1], place), place),
        f"At line {line}, column {column}, {difference}.",
    )


def _fold(text: str) -> str:
    """Without what is hard to see: blanks, case, and the kind of a quote or dash."""
    for character, plain in _FOLDS.items():
        if character in text:
            text = text.replace(character, plain)
    return text.casefold()


def _locate(text: str, old: str) -> Span | None:
    needle = _fold(old)
    if not needle:
        return None
    chunks = [_fold(text[start : start + _CHUNK]) for start in range(0, len(text), _CHUNK)]
    chunk_starts = [0, *accumulate(map(len, chunks))]
    folded = "".join(chunks)

    def unfold(offset: int) -> int:
        index = bisect_right(chunk_starts, offset) - 1
        chunk = text[index * _CHUNK : (index + 1) * _CHUNK]
        lengths = range(1, len(chunk) + 1)
        return index * _CHUNK + bisect_right(lengths, offset - chunk_starts[index], key=lambda n: len(_fold(chunk[:n])))

    span = _find_equivalent(folded, needle) or _find_similar(folded, needle)
    return span and (unfold(span[0]), unfold(span[1] - 1) + 1)


def _find_equivalent(text: str, needle: str) -> Span | None:
    forms = [needle]
    # Normalising is quadratic in a run of combining marks.
    if len(needle) <= 5 * _SCORED_CHARS:
        forms += unicodedata.normalize("NFC", needle), unicodedata.normalize("NFD", needle)
    for form in dict.fromkeys(forms):
        if (start := text.find(form)) >= 0:
            return start, start + len(form)
    return None


def _find_similar(text: str, needle: str) -> Span | None:
    from rapidfuzz import fuzz

    probe = needle[:_SCORED_CHARS]
    scores = {start: fuzz.ratio(probe, text[start : start + len(probe)]) for start in _likely_starts(text, probe)}
    start = max(scores, key=scores.__getitem__, default=None)
    if start is None or scores[start] < _MIN_SCORE:
        return None
    slack = len(probe) // 4 + 1
    end = min(start + len(needle), len(text))
    start = _align(text, needle[:32], start, slack, edge=0)[0]
    end = _align(text, needle[-32:], max(end - len(needle[-32:]), 0), slack, edge=-1)[1]
    return (start, end) if start < end else None


def _likely_starts(text: str, probe: str) -> list[int]:
    """Where the probe would start, judged by the pieces of it that do occur. A rare piece counts for more."""
    width = min(max(len(probe) // 4, 3), 24)
    votes: Counter[int] = Counter()
    for offset in range(0, len(probe) - width + 1, max(len(probe) // _ANCHORS, 1)):
        hits = [-1]
        while len(hits) <= _HITS_PER_ANCHOR and (hit := text.find(probe[offset : offset + width], hits[-1] + 1)) >= 0:
            hits.append(hit)
        for hit in hits[1:]:
            votes[max(hit - offset, 0)] += 2 * _HITS_PER_ANCHOR // len(hits)
    return [start for start, _ in votes.most_common(_CANDIDATES)]


def _align(text: str, piece: str, expected: int, slack: int, edge: int) -> Span:
    """Where `piece` fits best near `expected`, above all at its `edge`: an insertion shifts all that follows it."""
    from rapidfuzz.distance import Levenshtein

    def misfit(start: int) -> tuple[int, int]:
        window = text[start : start + len(piece)]
        return Levenshtein.distance(piece, window) + 2 * (piece[edge] != window[edge]), abs(start - expected)

    start = min(range(max(expected - slack, 0), min(expected + slack + 1, len(text))), key=misfit)
    return start, min(start + len(piece), len(text))


def _with_blanks(text: str, span: Span, old: str) -> Span:
    """Widen a span, which starts and ends with something visible, by the blanks that `old` has around it."""
    start, end = span
    leading = old[: len(old) - len(old.lstrip(_BLANKS))]
    if text.endswith(leading, 0, start):
        start -= len(leading)
    else:
        stored = text[len(text[:start].rstrip(_BLANKS)) : start]
        start -= len("\n".join(stored.rsplit("\n", leading.count("\n") + 1)[-leading.count("\n") - 1 :]))
    return start, min(end + len(old) - len(old.rstrip(_BLANKS)), len(text))


def _name_difference(stored: str, sent: str, agreed: str) -> str:
    """Both texts start at their first difference. What was sent is never quoted."""
    stored_blanks, sent_blanks = (text[: len(text) - len(text.lstrip(_BLANKS))] for text in (stored, sent))
    if not stored:
        return "the stored text ends and old_string goes on"
    if _fold(stored).startswith(_fold(sent)[:3]):
        if stored_blanks or sent_blanks:
            return _name_blanks(stored_blanks, sent_blanks, indent=not agreed.rpartition("\n")[2].strip(_BLANKS))
        if stored[0] in _QUOTES or stored[0] in _DASHES:
            kind = "quote" if stored[0] in _QUOTES else "dash"
            return f"the stored text has another kind of {kind} than old_string: {_code_point(stored[0])}"
        if stored[0].casefold() == sent[:1].casefold():
            return "the stored text differs from old_string in upper and lower case"
    if unicodedata.normalize("NFD", stored)[:2] == unicodedata.normalize("NFD", sent)[:2]:
        return "the stored text has the same letters as old_string in another Unicode normal form (NFC or NFD)"
    return "the stored text first differs from old_string"


def _name_blanks(stored: str, sent: str, *, indent: bool) -> str:
    for blanks, other, has, lacks in (
        (stored, sent, "the stored text", "old_string"),
        (sent, stored, "old_string", "the stored text"),
    ):
        if extra := _name_extra(blanks, other):
            return f"{has} has {extra} that {lacks} lacks"
    if stored.startswith("\t") and sent.startswith(" "):
        return "the stored text has a tab where old_string has spaces"
    if stored.startswith(" ") and sent.startswith("\t"):
        return "the stored text has spaces where old_string has a tab"
    amount = "more" if len(stored) > len(sent) else "less"
    return f"the stored text has {amount} {'indentation' if indent else 'space'} than old_string"


def _name_extra(blanks: str, other: str) -> str | None:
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
    return "a line break or a blank line" if line_end and "\n" not in other else None


def _code_point(character: str) -> str:
    return f"U+{ord(character):04X} {unicodedata.name(character, '')}".rstrip()


def _excerpt(text: str, start: int, end: int, place: int) -> str:
    """The whole lines from `start` to `end`, or as much around `place` as may be shown."""
    start = text.rfind("\n", 0, start) + 1
    end = line_end if (line_end := text.find("\n", end)) >= 0 else len(text)
    if end - start <= _SHOWN_BYTES and utf8_size(text[start:end]) <= _SHOWN_BYTES:
        return text[start:end]
    start = max(text.rfind("\n", 0, place) + 1, place - _SHOWN_BYTES // 8)
    return text[start : min(end, start + _SHOWN_BYTES)].encode()[:_SHOWN_BYTES].decode(errors="ignore")
