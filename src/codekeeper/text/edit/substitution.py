"""This module replaces every occurrence of a text or of a pattern, in one text after another."""

import unicodedata
from collections.abc import Iterable, Iterator, Sequence
from io import StringIO
from itertools import chain, groupby, islice
from typing import NamedTuple

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.edit.replace import Edited, Pair, Splice, match_line_ends
from codekeeper.text.edit.templates import Template, parse_template
from codekeeper.text.match import regex_syntax
from codekeeper.text.match.alignment import AlignedText, continues_letter, is_in_step
from codekeeper.text.match.occurrences import LiteralFinder, OccurrenceFinder, RegexFinder, Spans
from codekeeper.text.match.query import BOM, Matcher
from codekeeper.text.spans import utf8_size

# What a caseless search does not read as it stands: line ends, and the dotted and dotless i.
_UNSTABLE = "\r\niI\u0130\u0131"
# With a match in more than one of so many lines, one pass over the text is faster than a pass over each such line.
_DENSE_LINES = 20
# `measure` keeps this many spans for `apply`, over all texts. Each takes up to 1 KiB.
_KEPT_SPANS = 100_000


class _Searched(NamedTuple):
    """A searched part of a text is one that may hold occurrences: a line, or the whole text."""

    start: int
    end: int
    text: AlignedText
    is_whole: bool = False


_Found = tuple[_Searched, Iterable[Spans]]


class Substitution:
    r"""A substitution replaces exactly what a search with the same options finds.

    Like a search, it goes line by line, so `\s` and `[^x]` take no line end. The exception is a query that names a
    line end, which a search refuses: that is matched against the whole text.
    """

    def __init__(self, old: str, new: str, *, is_regex: bool, case_sensitive: bool, whole_word: bool) -> None:
        if not old:
            raise Refusal("empty_old_string", "Send the text to replace as old_string.")
        if old == new and case_sensitive and not is_regex:
            raise Refusal("old_and_new_identical", "Send a new_string that differs from old_string.")
        self._is_exact = case_sensitive and not is_regex and not whole_word
        if not self._is_exact and len(old) > limits.QUERY_CHARS:
            raise Refusal("query_too_long", "Send a shorter old_string, or an exact one.", max=limits.QUERY_CHARS)
        self._old = old
        self._new = new
        self._is_regex = is_regex

        self._finder: OccurrenceFinder
        self._template: Template
        if is_regex:
            self._finder = RegexFinder(old, case_sensitive=case_sensitive, whole_word=whole_word)
            self._template = parse_template(new, old)
        else:
            self._finder = LiteralFinder(old, case_sensitive=case_sensitive, whole_word=whole_word)
            self._template = [new]

        self._measured: dict[str, list[_Found]] = {}
        self._room = _KEPT_SPANS

        self._search = None
        if not self._finder.spans_lines and len(old) <= limits.QUERY_CHARS:
            self._search = Matcher(old, regex=is_regex, case_sensitive=case_sensitive, whole_word=whole_word)

    @property
    def needles(self) -> Sequence[str]:
        """Return literals of which every text with a match holds one, whatever its case. Empty if none are known."""
        literals: Sequence[str] = [self._old]
        if self._is_regex:
            literals = regex_syntax.required(self._old)
        # A search compares composed letters, and the last one here may be composed with what follows it.
        runs = [_longest_stable_run(literal[: limits.QUERY_CHARS])[:-1] for literal in literals]
        if not all(map(str.strip, runs)):
            return ()
        return runs

    def measure(self, text: str, deadline: float) -> tuple[int, int]:
        """Return the number of occurrences, and at most how many bytes replacing them adds. Nothing is built."""
        pair = self._as_pair(text)
        if pair:
            count = text.count(pair.old)
            return count, count * (utf8_size(pair.new) - utf8_size(pair.old))

        template = self._template_for(text)
        new_size = sum(utf8_size(piece) for piece in template if isinstance(piece, str))
        groups = [piece for piece in template if isinstance(piece, int)]
        count = 0
        growth = 0
        kept: list[_Found] = []
        room = self._room
        for part, occurrences in self._found(text, deadline):
            written = part.text.written
            kept_spans: list[Spans] = []
            if room > 0:
                kept.append((part, kept_spans))
            for spans in occurrences:
                count += 1
                growth += new_size - utf8_size(written(*spans[0]))
                for group in groups:
                    growth += utf8_size(written(*spans[group]))
                if room > 0:
                    kept_spans.append(spans)
                    room -= len(spans)
        if count and room > 0:
            self._measured[text] = kept
            self._room = room
        return count, growth

    def apply(self, text: str, deadline: float) -> Edited:
        """Return the text with every occurrence replaced."""
        pair = self._as_pair(text)
        if pair:
            return Edited(text.replace(pair.old, pair.new), text.count(pair.old), [], [pair])

        template = self._template_for(text)
        result = StringIO(newline="")
        steps: list[Splice] = []
        count = 0
        copied = 0
        for part, occurrences in self._found(text, deadline):
            written = part.text.written
            result.write(text[copied : part.start])
            position = 0
            for spans in occurrences:
                start, end = spans[0]
                new = "".join([each if isinstance(each, str) else written(*spans[each]) for each in template])
                result.write(written(position, start) + new)
                position = end
                count += 1
                if count <= limits.EDIT_PAIRS:
                    steps += _as_splice(part, start, end, new)
            result.write(written(position, len(part.text.compared)))
            copied = part.end
        result.write(text[copied:])
        # Notes follow the steps exactly. Each costs a pass over the text, so many are left to a diff.
        if len(steps) != count:
            steps = []
        # From the last to the first, no step moves the place of the next.
        return Edited(result.getvalue(), count, [], steps[::-1])

    def _as_pair(self, text: str) -> Pair | None:
        """Return the substitution as a plain one, where the text has no other spelling that a search would find."""
        if not self._is_exact:
            return None
        if self._search and not all(unicodedata.is_normalized("NFC", each) for each in (text, self._old)):
            return None
        line_end = self._line_end(text)
        return Pair(self._old.replace("\n", line_end), self._new.replace("\n", line_end), replace_all=True)

    def _template_for(self, text: str) -> Template:
        line_end = self._line_end(text)
        template: Template = []
        for piece in self._template:
            if isinstance(piece, str):
                piece = piece.replace("\n", line_end)
            template.append(piece)
        return template

    def _line_end(self, text: str) -> str:
        """Return what an LF in the query or the new text stands for."""
        if self._finder.keeps_cr or any(isinstance(piece, str) and "\r" in piece for piece in self._template):
            return "\n"
        return match_line_ends(text, "\n")

    def _found(self, text: str, deadline: float) -> Iterable[_Found]:
        """Return each part with its occurrences, without looking again for those that `measure` has kept."""
        if text in self._measured:
            return self._measured[text]
        return ((part, self._occurrences(part, deadline)) for part in self._parts(text, deadline))

    def _reads_as_its_lines(self, text: str) -> bool:
        """Tell whether the whole text can be searched at once, with the same result as line by line."""
        if not self._finder.takes_many_lines or "\r" in text or text.find(BOM, 1) >= 0:
            return False
        return is_in_step(text, self._respell(text), self._respell)

    def _parts(self, text: str, deadline: float) -> Iterator[_Searched]:
        """Yield the lines that a search finds, without their line ends, or else the whole text."""
        if self._search is None:
            yield self._part(text, 0, len(text))
            return
        indexes = self._search.line_indexes(text.encode(), deadline)
        few = text.count("\n") // _DENSE_LINES
        first_indexes = list(islice(indexes, few + 1))
        if len(first_indexes) > few and self._reads_as_its_lines(text):
            whole = self._part(text, 0, len(text))
            # A text of a BOM alone has one line, which is empty.
            if whole.text.compared:
                yield whole._replace(is_whole=True)
                return
        start = 0
        line = 0
        for wanted in chain(first_indexes, indexes):
            for _ in range(wanted - line):
                start = text.index("\n", start) + 1
            line = wanted
            end = text.find("\n", start)
            if end < 0:
                end = len(text)
            if not self._finder.keeps_cr and text.endswith("\r", start, end):
                end -= 1
            yield self._part(text, start, end)

    def _part(self, text: str, start: int, end: int) -> _Searched:
        if text.startswith(BOM, start) and (self._is_regex or BOM not in self._old):
            start += len(BOM)
        return _Searched(start, end, AlignedText(text[start:end], self._respell))

    def _respell(self, text: str) -> str:
        if not self._finder.keeps_cr:
            text = text.replace("\r\n", "\n")
        return self._finder.respell(text)

    def _occurrences(self, part: _Searched, deadline: float) -> Iterator[Spans]:
        compared = part.text.compared
        # No line starts after the last line end, or in an empty text.
        ends_in_no_line = (self._finder.spans_lines or part.is_whole) and compared[-1:] in ("", "\n")
        for spans in self._finder.find(compared, deadline):
            if not (ends_in_no_line and spans[0][0] == len(compared)):
                yield spans


def _as_splice(part: _Searched, start: int, end: int, new: str) -> list[Splice]:
    """Return a replacement as a step, or nothing if it cuts through a letter."""
    written_start = part.text.offset(start)
    written_end = part.text.offset(end)
    if written_start is None or written_end is None:
        return []
    return [Splice(part.start + written_start, part.start + written_end, new)]


def _longest_stable_run(literal: str) -> str:
    """Return the longest part that a search reads as it stands, whatever is beside it."""

    def is_stable(character: str) -> bool:
        return character not in _UNSTABLE and not continues_letter(character)

    composed = unicodedata.normalize("NFC", literal)
    runs = ["".join(run) for stable, run in groupby(composed, is_stable) if stable]
    return max(runs, key=len, default="")
