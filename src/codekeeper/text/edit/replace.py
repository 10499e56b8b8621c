"""This module changes a text without touching a character that the caller did not name."""

import re
from bisect import bisect_left, bisect_right
from collections.abc import Callable, Iterable, Sequence
from dataclasses import asdict, dataclass, field

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.refusal_codes import Code
from codekeeper.text.edit.near import closest
from codekeeper.text.spans import (
    MAX_LINE_RANGES,
    LineRange,
    Span,
    common_lines,
    common_prefix,
    join_ranges,
    line_end_at,
    lines_of,
    utf8_size,
)

# Replacements are located one by one up to here; the rest are reported as one span.
_TRACED = 1_000
_BOM = "\ufeff"
# An underline is looked for this far below the start of a heading.
_HEADING_CHARS = 4_096
_ATX_HEADING = re.compile(r" {0,3}#{1,6}[ \t]")
_UNDERLINED_HEADING = re.compile(r"(?:[ \t]*+[^\r\n]++\r?\n)+? {0,3}([!-/:-@\[-`{-~])\1*+[ \t\r]*+$", re.MULTILINE)


@dataclass(frozen=True)
class Pair:
    """A pair asks for `old` to become `new`. Without `replace_all`, `old` must occur exactly once."""

    old: str
    new: str
    replace_all: bool = False


@dataclass(frozen=True)
class Splice:
    """A splice puts `new` in place of `text[start:end]`."""

    start: int
    end: int
    new: str


@dataclass(frozen=True)
class Edited:
    """An edited text comes with the number of replacements that made it, and the lines that they changed."""

    text: str
    replacements: int
    changed_lines: list[LineRange]
    # What was done, each on the result of the last. Empty where only the two texts are known.
    steps: Sequence[Pair | Splice] = field(default=(), compare=False)
    warning: str | None = None


@dataclass(frozen=True)
class SizeLimit:
    """A size limit says how large a text may grow, in what unit, and with which code more is refused."""

    code: Code
    max: int
    measure: Callable[[str], int]

    def check(self, size: int) -> None:
        """Refuse a size that is over the limit."""
        if size > self.max:
            raise Refusal(self.code, "The result would be over the size limit. Add less, or split it.", max=self.max)


FILE_LIMIT = SizeLimit("code_too_large", limits.FILE_BYTES, utf8_size)
NOTE_LIMIT = SizeLimit("content_too_long", limits.NOTE_CHARS, len)


def match_line_ends(stored: str, sent: str) -> str:
    """Return the sent text with CRLF for each LF, if every stored line ends in CRLF and the sent text holds no CR."""
    if "\r" in sent:
        return sent
    return sent.replace("\n", _line_end(stored))


def apply_pair(text: str, pair: Pair, limit: SizeLimit = FILE_LIMIT) -> Edited:
    """Apply one pair, or refuse it if its old text is missing or ambiguous."""
    editor = _PairEditor(text, limit)
    editor.replace(_with_line_end(pair, _line_end(text)))
    return editor.finish()


def apply_pairs(text: str, pairs: Iterable[Pair], limit: SizeLimit = FILE_LIMIT) -> Edited:
    """Apply each pair to the result of the one before."""
    editor = _PairEditor(text, limit)
    line_end = _line_end(text)
    for index, sent in enumerate(pairs):
        pair = _with_line_end(sent, line_end)
        try:
            editor.replace(pair)
        except Refusal as refusal:
            raise _for_pair(refusal, index, text, pair) from None
    return editor.finish()


def append(text: str, content: str, limit: SizeLimit = FILE_LIMIT, *, at: int | None = None) -> Edited:
    """Add `content` on a new line: at the end, or in the section that ends at offset `at`."""
    line_end = _line_end(text)
    content = match_line_ends(text, content)
    if at is None or at == len(text):
        opening = ""
        if text not in ("", _BOM) and not text.endswith("\n"):
            opening = line_end
        edited = _splice(text, len(text), len(text), opening + content, limit)
        added = (len(text) + len(opening), len(edited.text))
        return Edited(edited.text, 1, lines_of(edited.text, [added]), edited.steps)

    if not content.endswith("\n"):
        content += line_end
    # Blank lines before the next heading stay before it.
    words_end = len(text[:at].rstrip(" \t\r\n"))
    place = text.find("\n", words_end, at) + 1 or at
    if place == at and _swallows_heading(content, text, at):
        content += line_end
    return _splice(text, place, place, content, limit)


def replace_span(text: str, start: int, end: int, content: str, limit: SizeLimit = FILE_LIMIT) -> Edited:
    """Put `content` in place of `text[start:end]`, which a read returned, and keep the line end after it."""
    part = text[start:end]
    if content == part:
        return Edited(text, 0, [])
    content = match_line_ends(text, content)
    after = line_end_at(text, end)
    starts_line = text[start - 1 : start] == "\n" or text[: min(start, 2)] in ("", _BOM)

    if part.endswith("\n") and not after:
        # The part holds its own last line end, as a section does.
        line_end = "\r\n" if part.endswith("\r\n") else "\n"
        if content and not content.endswith("\n"):
            content += line_end
        line_above = text[text.rfind("\n", 0, max(start - 1, 0)) + 1 : start]
        if _swallows_heading(content or line_above, text, end):
            content += line_end
    elif not content and starts_line:
        # Lines that are replaced with nothing leave no empty line behind.
        end += len(after)
    elif part.endswith("\r") and after == "\n" and not content.endswith("\r"):
        content += "\r"
    return _splice(text, start, end, content, limit)


def changed_to(text: str, result: str, limit: SizeLimit = FILE_LIMIT) -> Edited:
    """Return the edit that turns `text` into `result`, which differs from it in one place."""
    return _splice(text, 0, len(text), result, limit)


def _line_end(text: str) -> str:
    """Return CRLF if every line of the text ends so, and otherwise LF."""
    if "\r" in text and 0 < text.count("\r\n") == text.count("\n"):
        return "\r\n"
    return "\n"


def _with_line_end(pair: Pair, line_end: str) -> Pair:
    if "\r" in pair.old or "\r" in pair.new:
        return pair
    return Pair(pair.old.replace("\n", line_end), pair.new.replace("\n", line_end), pair.replace_all)


def _swallows_heading(lines: str, text: str, at: int) -> bool:
    """Tell whether the heading at `at` needs a blank line after `lines` to stay a heading."""
    last_line = lines[lines.rfind("\n", 0, -1) + 1 :]
    if not last_line.strip(" \t\r\n" + _BOM):
        return False
    if _ATX_HEADING.match(text, at):
        # Only an HTML block runs on through such a heading.
        last_block = lines.rpartition("\n\n")[2]
        return any(line.lstrip().startswith("<") for line in last_block.split("\n"))
    return _UNDERLINED_HEADING.match(text, at, at + _HEADING_CHARS) is not None


def _splice(text: str, start: int, end: int, content: str, limit: SizeLimit) -> Edited:
    part = text[start:end]
    limit.check(limit.measure(text) - limit.measure(part) + limit.measure(content))
    result = "".join((text[:start], content, text[end:]))
    changed = []
    if content != part:
        first, last = _changed_part(part, content)
        changed = lines_of(result, [(start + first, start + last)])
    return Edited(result, 1, changed, [Splice(start, end, content)])


def _changed_part(old: str, new: str) -> Span:
    """Return the part of `new` that is left without the lines that are only there as context."""
    head, tail = common_lines(old, new)
    end = len(new) - tail
    splits_a_line = new.endswith("\n") and old[-1:] not in ("", "\n")
    if splits_a_line:
        end += 1
    return head, end


class _PairEditor:
    """A pair editor applies one pair after another, and keeps the spans of the text that they have changed."""

    def __init__(self, text: str, limit: SizeLimit) -> None:
        self.text = text
        self.limit = limit
        self.size = limit.measure(text)
        self.replacements = 0
        self.spans: list[Span] = []
        self.pairs: list[Pair] = []

    def replace(self, pair: Pair) -> None:
        """Apply a pair, or refuse it before anything is built."""
        count = _count_replacements(self.text, pair)
        self.size += count * (self.limit.measure(pair.new) - self.limit.measure(pair.old))
        self.limit.check(self.size)
        self.spans = _trace(self.text, pair, count, self.spans)
        self.text = self.text.replace(pair.old, pair.new, count)
        self.replacements += count
        self.pairs.append(pair)

    def finish(self) -> Edited:
        """Return the text with every pair so far applied."""
        return Edited(self.text, self.replacements, lines_of(self.text, self.spans), self.pairs)


def _count_replacements(text: str, pair: Pair) -> int:
    """Count the places that a pair would change, and refuse a pair that cannot be applied."""
    if not pair.old:
        raise Refusal("empty_old_string", "Send the text to replace as old_string. To add text at the end, append it.")
    if pair.old == pair.new:
        raise Refusal("old_and_new_identical", "Send a new_string that differs from old_string.")
    if pair.replace_all:
        count = text.count(pair.old)
    else:
        count = count_occurrences(text, pair.old)
    if count == 0:
        raise _no_match(text, pair.old)
    if count > 1 and not pair.replace_all:
        hint = "Add surrounding text to old_string until it matches once, or set replace_all."
        lines = occurrence_lines(text, pair.old, MAX_LINE_RANGES)
        raise Refusal("ambiguous_match", hint, occurrences=count, lines=lines)
    return count


def _no_match(text: str, old: str) -> Refusal:
    near = closest(text, old)
    if near is None:
        return Refusal("no_match", "old_string must match exactly. Read that part again and copy it from there.")
    details = asdict(near) | {"line_range": list(near.line_range)}
    return Refusal("no_match", "old_string must match exactly. Copy it from closest, if that is it.", closest=details)


def _for_pair(refusal: Refusal, index: int, stored: str, pair: Pair) -> Refusal:
    """Return the refusal of one pair among several, which says which one, and whether an earlier one is to blame."""
    hint = refusal.hint
    details = {"index": index} | refusal.details
    if refusal.code in ("no_match", "ambiguous_match"):
        in_stored = count_occurrences(stored, pair.old)
        details["occurrences_in_stored_version"] = in_stored
        if details.setdefault("occurrences", 0) != in_stored:
            hint = f"An earlier pair changed this text: each pair applies to the result of the last. {hint}"
    return Refusal(refusal.code, f"{hint} No pair was applied.", **details)


def _trace(text: str, pair: Pair, count: int, earlier: list[Span]) -> list[Span]:
    """Return the spans that hold this pair's changes and the earlier ones, once the pair is applied."""
    growth = len(pair.new) - len(pair.old)
    first, last = _changed_part(pair.old, pair.new)
    starts: list[int] = []
    ends: list[int] = []
    passed = 0
    for _ in range(min(count, _TRACED)):
        found = text.find(pair.old, passed)
        passed = found + len(pair.old)
        starts.append(found)
        ends.append(passed)
    if count > _TRACED:
        ends[-1] = text.rfind(pair.old) + len(pair.old)
    # How far the text moves after 0, 1, 2... of those matches.
    shifts = [index * growth for index in range(len(starts))] + [count * growth]

    def moved(start: int, end: int) -> Span:
        # An edge inside a match moves outwards, to the edge of the replacement.
        before = bisect_right(ends, start)
        reached = bisect_left(starts, end)
        if before < reached:
            start = min(start, starts[before])
            end = max(end, ends[reached - 1])
        return start + shifts[before], end + shifts[reached]

    spans = [moved(*span) for span in earlier]
    for index, (start, end) in enumerate(zip(starts, ends, strict=True)):
        new_start = start + shifts[index]
        new_end = end + shifts[index + 1]
        spans.append((new_start + first, new_end - len(pair.new) + last))
    return _joined(spans)


def _joined(spans: list[Span]) -> list[Span]:
    # Ranges include their end, and an empty span stands for the character after it.
    ranges = sorted((start, max(start, end - 1)) for start, end in spans)
    return [(first, last + 1) for first, last in join_ranges(ranges, _TRACED)]


_SHORT_NEEDLE_CHARS = 64


def count_occurrences(text: str, needle: str) -> int:
    """Count the places where the needle starts. Unlike `str.count`, this counts matches that overlap."""
    start = text.find(needle)
    if start < 0:
        return 0
    if text.find(needle, start + 1) < 0:
        return 1
    if len(needle) > _SHORT_NEEDLE_CHARS:
        return _count_runs(text, needle, start)

    import stringzilla

    # This compares the whole needle at every match, which only a short one can afford.
    return int(stringzilla.count(text.encode(), needle.encode(), allowoverlap=True))


def _count_runs(text: str, needle: str, start: int) -> int:
    """Count the matches of a long needle, from the first one at `start`.

    Two matches that overlap make the text periodic, and every further period holds one more.
    """
    count = 1
    following = text.find(needle, start + 1)
    while following >= 0:
        period = following - start
        repeats = 1
        if period < len(needle):
            repeats += common_prefix(text, text, start + len(needle), following + len(needle)) // period
        count += repeats
        start += repeats * period
        following = text.find(needle, start + 1)
    return count


def occurrence_lines(text: str, needle: str, most: int) -> list[int]:
    """Return the numbers of the first lines on which a match starts, at most `most` of them."""
    lines: list[int] = []
    line = 1
    offset = 0
    while len(lines) < most:
        start = text.find(needle, offset)
        if start < 0:
            break
        line += text.count("\n", offset, start)
        lines.append(line)
        offset = text.find("\n", start) + 1
        if not offset:
            break
        line += 1
    return lines
