"""This module finds an identifier in a parsed file: its uses, and the signatures of its definitions."""

import re
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from typing import NamedTuple

from codekeeper.outline.languages import language_of
from codekeeper.outline.spans import SpanRole
from codekeeper.outline.symbols import Symbol, SymbolTable, address
from codekeeper.text.match.query import BOM, snippet_of

SIGNATURE_CHARS = 300

_INDEXES = re.compile(r"(?:\[[0-9]{1,18}\])*(?: #[0-9]{1,18})?\Z")
_LAST_PART = re.compile(r'"((?:[^"\\]|\\.)+)"\Z|(?:(?!::)[^.])*\Z')
# What a word may hold besides letters, digits and `_`.
_WORD_SIGNS = dict.fromkeys(("html", "java", "javascript", "tsx", "typescript"), "$") | {"css": "-"}


class Use(NamedTuple):
    """A use is a line that has the identifier as code, and not in a comment, a string or its own definition."""

    line: int
    # The address of the innermost symbol round it.
    inside: str | None
    snippet: str


def identifier_of(name: str) -> str:
    """Return the last part of a name as source spells it: `push` for `Stack::push`, `steps` for `job.steps[2]`."""
    last = _LAST_PART.search(_INDEXES.sub("", name.strip()))
    assert last is not None
    return (last[1] or last[0].removeprefix(":")) or name


class IdentifierUses:
    """This class finds one identifier, as a whole word, in one file. `table` must have its regions."""

    def __init__(self, identifier: str, path: str, text: str, table: SymbolTable) -> None:
        language = language_of(path)
        signs = ""
        if language:
            signs = _WORD_SIGNS.get(language.name, "")
        letter = rf"[\w{signs}]"
        forms = sorted({re.escape(unicodedata.normalize(form, identifier)) for form in ("NFC", "NFD")})
        after = ""
        if re.match(letter, identifier[-1]):
            after = f"(?!{letter})"
        # Looking behind after the word leaves `re` a literal prefix to scan for, which is many times faster.
        self._word = re.compile("|".join(f"{form}{after}(?<!{letter}{form})" for form in forms))
        self._text = text
        self._table = table

    def uses(self, first_line: int = 1) -> Iterator[Use]:
        """Yield the first use on each line that has one, from `first_line` on."""
        line = 1
        counted = position = 0
        while True:
            found = self._word.search(self._text, position)
            if found is None:
                return
            position = found.end()
            if self._table.regions.at(found.start()) is not SpanRole.CODE:
                continue
            line += self._text.count("\n", counted, found.start())
            counted = found.start()
            line_start, line_end = self._line_round(counted)
            position = line_end
            if line >= first_line:
                yield self._use(line, found, line_start, line_end)

    def signature(self, symbol: Symbol) -> str:
        """Return the line that names the symbol, and any more that its parameters take, as one line."""
        places = (found.start() for found in self._word.finditer(self._text, symbol.start, symbol.end))
        name = next((place for place in places if self._table.regions.at(place) is SpanRole.NAME), symbol.start)
        start = max(symbol.start, self._line_round(name)[0], name - SIGNATURE_CHARS // 2)
        head = ""
        for line in self._text[start : min(symbol.end, start + 10 * SIGNATURE_CHARS)].split("\n"):
            head += f" {line}"
            if head.count("(") <= head.count(")"):
                break
        head = " ".join(head.replace(BOM, "").split()).replace("( ", "(").replace(", )", ")").replace(" )", ")")
        if len(head) > SIGNATURE_CHARS:
            return head[: SIGNATURE_CHARS - 1] + "…"
        return head

    def is_beside_an_error(self) -> bool:
        """Tell whether the identifier stands on a line that the grammar could not read."""
        places = [found.start() for found in self._word.finditer(self._text)]
        end = -1
        for error in self._table.unparsed:
            # A minified file has thousands on one line.
            if error.end > end:
                start, _ = self._line_round(error.start)
                _, end = self._line_round(error.end)
                if bisect_left(places, start) < bisect_left(places, end):
                    return True
        return False

    def _use(self, line: int, found: re.Match[str], start: int, end: int) -> Use:
        snippet, _ = snippet_of(self._text[start:end], lambda _: (found.start() - start, found.end() - start))
        symbol = self._table.enclosing(found.start())
        if symbol is None:
            return Use(line, None, snippet)
        return Use(line, address(self._table, symbol), snippet)

    def _line_round(self, offset: int) -> tuple[int, int]:
        """Return the start and end of the line that holds this offset."""
        start = self._text.rfind("\n", 0, offset) + 1
        end = self._text.find("\n", offset)
        if end < 0:
            end = len(self._text)
        return start, end
