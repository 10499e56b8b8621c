"""Replacing every occurrence of a text or of a pattern, in one text after another."""

import re
import time
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import regex

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.edit.replace import Edited, Pair, Splice, match_line_ends
from codekeeper.text.match import regex_syntax
from codekeeper.text.match.query import Matcher
from codekeeper.text.spans import utf8_size

_BOM = "\ufeff"
_GROUP = re.compile(r"\\(?:\d|g<)")
_DOLLAR_GROUP = re.compile(r"\$\{?[1-9]")
_ESCAPE = re.compile(r"\\(?:x\{(?P<code>[0-9a-fA-F]+)\}|(?P<half>(?:u|U0000)[dD][89a-fA-F])|.)", re.DOTALL)
# Text that a search reads as it stands, whatever is beside it: no marks, parts of syllables, or dotted and dotless i.
_STABLE_RUN = regex.compile(r"[^\p{M}\p{Block=Hangul_Jamo}\r\niI\u0130\u0131]+")
_BESIDE_CRLF = {".": r"(?:(?!\r\n).)", "$": r"(?:(?=\r\n)|(?<!\r)$|\Z)"}


class Substitution:
    r"""`\w`, `\b` and whole words know every script, and `^` and `$` are those of a line.

    RE2's words are ASCII alone, so the matching is done by `regex`, with a deadline.
    """

    def __init__(self, old: str, new: str, *, is_regex: bool, case_sensitive: bool, whole_word: bool) -> None:
        if not old:
            raise Refusal("empty_old_string", "Send the text to replace as old_string.")
        if old == new and case_sensitive and not is_regex:
            raise Refusal("old_and_new_identical", "Send a new_string that differs from old_string.")
        self._is_plain = case_sensitive and not is_regex and not whole_word
        if not self._is_plain and len(old) > limits.QUERY_CHARS:
            raise Refusal("query_too_long", "Send a shorter old_string, or an exact one.", max=limits.QUERY_CHARS)
        self._old, self._new, self._is_regex = old, new, is_regex
        self._case_sensitive, self._whole_word = case_sensitive, whole_word
        self._means_cr = _has_cr(old, is_regex) or _has_cr(new, is_regex)
        self._patterns: dict[bool, regex.Pattern[str]] = {}
        if is_regex:
            # So that a pattern is valid exactly where it is in a search, and has no lookaround to outgrow its match.
            Matcher(old.replace("\n", r"\n"), regex=True)
            _check_template(new, self._pattern("").groups)

    @property
    def needles(self) -> Sequence[str]:
        """Every text with a match holds one of these, whatever its case and normal form. Empty where none is known."""
        literals = regex_syntax.required(self._old) if self._is_regex else (self._old,)
        # A search compares composed letters, and the last one here may be composed with what follows it.
        runs = [max(_STABLE_RUN.findall(each[: limits.QUERY_CHARS]), key=len, default="")[:-1] for each in literals]
        return runs if all(map(str.strip, runs)) else ()

    def measure(self, text: str, deadline: float) -> tuple[int, int]:
        """The number of occurrences, and at most how many bytes replacing them adds. Nothing is built."""
        _, text, line_end = self._as_matched(text)
        new_size = utf8_size(self._new) + self._new.count("\n") * (len(line_end) - 1)
        if self._is_plain:
            return (count := text.count(self._old)), count * (new_size - utf8_size(self._old))
        count = growth = 0
        groups = len(_GROUP.findall(self._new)) if self._is_regex else 0
        with _refusing_faults():
            for match in self._pattern(text).finditer(text, timeout=_left(deadline)):
                count, growth = count + 1, growth + new_size + (groups - 1) * utf8_size(match[0])
        return count, growth

    def misses_a_spelling(self, text: str) -> bool:
        """Whether a search for the same literal finds more: with other points, case folding or composition."""
        old = self._old
        if self._is_regex or (old + text).isascii() or not old.isprintable() or not old.strip():
            return False
        if len(old) > limits.QUERY_CHARS:
            return False
        search = Matcher(old, case_sensitive=self._case_sensitive, whole_word=self._whole_word)
        return search.count(self._pattern(text).sub("\0", text).encode()) > 0

    def apply(self, text: str, deadline: float) -> Edited:
        bom, plain, line_end = self._as_matched(text)
        if self._is_plain:
            pair = Pair(self._old.replace("\n", line_end), self._new.replace("\n", line_end), replace_all=True)
            return Edited(text.replace(pair.old, pair.new), plain.count(self._old), [], [pair])

        def offset(place: int) -> int:
            return len(bom) + place + plain.count("\n", 0, place) * (len(line_end) - 1)

        new, pattern = self._new if self._is_regex else self._new.replace("\\", r"\\"), self._pattern(plain)
        with _refusing_faults():
            result, count = pattern.subn(new, plain, timeout=_left(deadline))
            # Notes follow these exactly. Each step costs a pass over the text, so many are left to a diff.
            matches = pattern.finditer(plain, timeout=_left(deadline)) if count <= limits.EDIT_PAIRS else ()
            steps = [
                Splice(offset(each.start()), offset(each.end()), each.expand(new).replace("\n", line_end))
                for each in matches
            ]
        return Edited(bom + result.replace("\n", line_end), count, [], steps[::-1])

    def _as_matched(self, text: str) -> tuple[str, str, str]:
        """A BOM that a pattern must not see, the rest with LF for CRLF, and the line end to put back."""
        bom = _BOM if not self._is_plain and text.startswith(_BOM) and _BOM not in self._old else ""
        line_end = "\n" if self._means_cr else match_line_ends(text, "\n")
        return bom, text[len(bom) :].replace(line_end, "\n"), line_end

    def _pattern(self, text: str) -> "regex.Pattern[str]":
        """Where line ends are mixed, one whose `.` and `$` stop before a CRLF."""
        spares_cr = "\r\n" in text and not _has_cr(self._old, self._is_regex)
        if spares_cr not in self._patterns:
            source = _translated(self._old, spares_cr) if self._is_regex else regex.escape(self._old)
            flags = regex.MULTILINE | (0 if self._case_sensitive else regex.IGNORECASE)
            with _refusing_faults():
                self._patterns[spares_cr] = regex.compile(
                    rf"(?<!\w)(?:{source})(?!\w)" if self._whole_word else source, flags
                )
        return self._patterns[spares_cr]


def _translated(pattern: str, spares_cr: bool) -> str:
    """From RE2's syntax to that of `regex`, where a stray brace such as `{e}` would ask for fuzzy matching."""
    tokens, others = regex_syntax.tokens(pattern), {"{": r"\{", r"\z": r"\Z"} | (_BESIDE_CRLF if spares_cr else {})
    if any(re.match(r"\(\?[a-zA-Z]*s[-a-zA-Z]*[:)]", token) for token in tokens):
        others.pop(".", None)

    def translated(token: str) -> str:
        if token.startswith(r"\Q"):
            return regex.escape(token[2:].removesuffix(r"\E"))
        return others.get(token) or _ESCAPE.sub(lambda it: rf"\U{int(it[1], 16):08x}" if it["code"] else it[0], token)

    return "".join(map(translated, tokens))


def _has_cr(text: str, has_escapes: bool) -> bool:
    return "\r" in text or (has_escapes and any(escape[0] == r"\r" for escape in _ESCAPE.finditer(text)))


def _check_template(new: str, groups: int) -> None:
    """Refuses what other tools read as a group, and this one would write out."""
    if groups and _DOLLAR_GROUP.search(new) and not _GROUP.search(new):
        raise Refusal("invalid_pattern", r"Write a group as \1, not $1. For a dollar sign there, write \x24.")
    for escape in _ESCAPE.finditer(new):
        if escape[0] == r"\0":
            raise Refusal("invalid_pattern", r"Write the whole match as \g<0>, not \0.")
        if escape["half"]:
            raise Refusal("invalid_pattern", "An escape in new_string is half of a character. Send the character.")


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
