"""Replacing every occurrence of a text or of a pattern, in one text after another."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import regex

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.edit.replace import Edited, Pair, match_line_ends
from codekeeper.text.match import regex_syntax
from codekeeper.text.match.query import Matcher
from codekeeper.text.spans import utf8_size

_BOM = "\ufeff"
_GROUP = re.compile(r"\\(?:\d|g<)")
_DOLLAR_GROUP = re.compile(r"\$\{?[1-9]")


class Substitution:
    r"""`\w`, `\b` and whole words know every script, and `^` and `$` are those of a line.

    RE2's words are ASCII alone, so the matching is done by `regex`, with a deadline.
    """

    def __init__(self, old: str, new: str, *, is_regex: bool, case_sensitive: bool, whole_word: bool) -> None:
        if not old:
            raise Refusal("empty_old_string", "Send the text to replace as old_string.")
        if old == new and case_sensitive and not is_regex:
            raise Refusal("old_and_new_identical", "Send a new_string that differs from old_string.")
        is_plain = case_sensitive and not is_regex and not whole_word
        if not is_plain and len(old) > limits.QUERY_CHARS:
            raise Refusal("query_too_long", "Send a shorter old_string, or an exact one.", max=limits.QUERY_CHARS)
        self._old, self._new, self._is_regex = old, new, is_regex
        self._means_cr = "\r" in old + new or (is_regex and r"\r" in old + new)
        self._pattern = None if is_plain else _compiled(old, is_regex, case_sensitive, whole_word)
        if self._pattern and self._pattern.groups and _DOLLAR_GROUP.search(new) and not _GROUP.search(new):
            raise Refusal("invalid_pattern", r"Write a group as \1, not $1. For a dollar sign there, write \x24.")

    @property
    def needles(self) -> Sequence[str]:
        """Every text with a match holds one of these, whatever its case and normal form. Empty where none is known."""
        literals = regex_syntax.required(self._old) if self._is_regex else (self._old,)
        # A search compares composed letters, and the last one here may be composed with what follows it.
        runs = [
            max(regex.findall(r"[^\p{M}\r\n]+", literal[: limits.QUERY_CHARS]), key=len, default="")[:-1]
            for literal in literals
        ]
        return runs if all(map(str.strip, runs)) else ()

    def measure(self, text: str, deadline: float) -> tuple[int, int]:
        """The number of occurrences, and at most how many bytes replacing them adds. Nothing is built."""
        _, text, line_end = self._as_matched(text)
        new_size = utf8_size(self._new) + self._new.count("\n") * (len(line_end) - 1)
        if self._pattern is None:
            return (count := text.count(self._old)), count * (new_size - utf8_size(self._old))
        count = growth = 0
        groups = len(_GROUP.findall(self._new)) if self._is_regex else 0
        with _refusing_faults():
            for match in self._pattern.finditer(text, timeout=_left(deadline)):
                count, growth = count + 1, growth + new_size + (groups - 1) * utf8_size(match[0])
        return count, growth

    def apply(self, text: str, deadline: float) -> Edited:
        bom, plain, line_end = self._as_matched(text)
        if self._pattern is None:
            pair = Pair(self._old.replace("\n", line_end), self._new.replace("\n", line_end), replace_all=True)
            return Edited(text.replace(pair.old, pair.new), plain.count(self._old), [], [pair])
        with _refusing_faults():
            new = self._new if self._is_regex else self._new.replace("\\", r"\\")
            result, count = self._pattern.subn(new, plain, timeout=_left(deadline))
        return Edited(bom + result.replace("\n", line_end), count, [])

    def _as_matched(self, text: str) -> tuple[str, str, str]:
        """A BOM that a pattern must not see, the rest with LF for CRLF, and the line end to put back."""
        bom = _BOM if self._pattern and text.startswith(_BOM) and _BOM not in self._old else ""
        line_end = "\n" if self._means_cr else match_line_ends(text, "\n")
        return bom, text[len(bom) :].replace(line_end, "\n"), line_end


def _compiled(old: str, is_regex: bool, case_sensitive: bool, whole_word: bool) -> "regex.Pattern[str]":
    if is_regex:
        # So that a pattern is valid here exactly where it is in a search, and has no lookaround to outgrow its match.
        Matcher(old.replace("\n", r"\n"), regex=True)
    source = old if is_regex else regex.escape(old)
    with _refusing_faults():
        flags = regex.MULTILINE | (0 if case_sensitive else regex.IGNORECASE)
        return regex.compile(rf"(?<!\w)(?:{source})(?!\w)" if whole_word else source, flags)


def _left(deadline: float) -> float:
    return max(deadline - time.monotonic(), 0.001)


@contextmanager
def _refusing_faults() -> Iterator[None]:
    try:
        yield
    except TimeoutError:
        raise Refusal("timeout", "The pattern ran out of time. Simplify it, or narrow file_pattern.") from None
    except (regex.error, IndexError) as error:
        raise Refusal("invalid_pattern", f"The pattern or its replacement is not valid: {error}.") from None
