"""Replaces or removes a symbol, and checks that the rest of the file still reads as it did."""

import re
from dataclasses import replace

from codekeeper.outline.languages import language_of
from codekeeper.outline.outliner import Outliner
from codekeeper.outline.symbols import Symbol, SymbolTable
from codekeeper.refusal import Refusal
from codekeeper.text.content import Content
from codekeeper.text.data import json_format, tree
from codekeeper.text.data.syntax import format_of, new_fault
from codekeeper.text.edit.replace import Edited, changed_to, replace_span
from codekeeper.text.spans import common_prefix

_SPACE = re.compile(r"\s*+")
_INDEX = re.compile(r"\[[0-9]+\]")
_SHARES_DECLARATION = ("javascript", "typescript", "tsx", "html")
_NAME_CHARS = 100


def replace_symbol(outliner: Outliner, name: str, content: Content, symbol: Symbol, new: str) -> Edited:
    """Damage to a data file is refused. In code it is a warning, since a change may take several steps."""
    text = content.text
    if new == text[symbol.start : symbol.end]:
        return Edited(text, 0, [])
    before = outliner.symbols(name, text, content.sha256)
    _check_span(text, before, symbol)
    edited = replace_span(text, symbol.start, symbol.end, new) if new else _removed(name, text, symbol)
    if fault := new_fault(name, text, edited.text):
        raise _would_break(f"The result is invalid {fault}.", fault.line)
    try:
        after = outliner.symbols(name, edited.text, Content(edited.text).sha256)
    except Refusal as refusal:
        if format_of(name):
            raise
        return replace(edited, warning=f"The result's syntax was not checked: {refusal.details['reason']}.")
    change = _Change(text, edited.text, before, after, symbol)
    if format_of(name):
        change.check_keys(has_key=not symbol.name.endswith("]") and bool(new[tree.after_gap(new, 0) :]))
        return edited
    if line := _python_error_line(outliner, name, text, edited.text) or change.new_error_line():
        return replace(edited, warning=f"This change leaves a syntax error at or after line {line}.")
    if moved := change.escaped() or change.renamed():
        return replace(
            edited, warning=f"This change moves {_shown(moved)} to another scope. Check indentation and brackets."
        )
    return edited


def _check_span(text: str, table: SymbolTable, symbol: Symbol) -> None:
    """An error right before or after a symbol may be the rest of it, so that counts as touching."""
    start, end = len(text[: symbol.start].rstrip()), tree.skip(_SPACE, text, symbol.end)
    for error in table.unparsed:
        is_missing_token = error.start == error.end
        if symbol.start < error.end <= symbol.end or (
            not is_missing_token and error.start <= end and error.end >= start
        ):
            hint = "The parser met an error in or beside this symbol, so its extent is unsure. Replace it by lines."
            raise Refusal("unsure_span", hint, line=error.line)


def _removed(name: str, text: str, symbol: Symbol) -> Edited:
    """A member of a list takes its comma with it."""
    language = language_of(name)
    assert language is not None
    code = json_format.without_comments(text) if language.name == "json" else text
    start = tree.skip(_SPACE, text, symbol.start)
    following = tree.after_gap(code, symbol.end)
    preceding = len(code[:start].rstrip()) - 1
    # Elsewhere a comma before a symbol is the end of some other statement, or of a comment.
    is_last = code.startswith(("}", "]"), following) if format_of(name) else language.name in _SHARES_DECLARATION
    is_spare = is_last and code[preceding : preceding + 1] == ","
    is_spare &= language.name == "json" or not _may_be_comment(code, preceding, start)
    if is_spare or code.startswith(",", following):
        return changed_to(text, tree.cut_member(text, start, symbol.end, preceding if is_spare else None))
    return replace_span(text, symbol.start, symbol.end, "")


def _may_be_comment(code: str, comma: int, start: int) -> bool:
    line = code[tree.line_start(code, comma) : comma]
    return "\n" in code[comma:start] and ("#" in line or "//" in line)


def _python_error_line(outliner: Outliner, name: str, before: str, after: str) -> int:
    language = language_of(name)
    line = outliner.python_error_line(after) if language and language.name == "python" else 0
    return line if line and not outliner.python_error_line(before) else 0


def _would_break(cause: str, line: int) -> Refusal:
    return Refusal(
        "would_break_syntax", f"{cause} Send the key with its value, indented as it was read.", "set_value", line=line
    )


def _shown(symbol: Symbol) -> str:
    return f"`{symbol.name[-_NAME_CHARS:]}`"


class _Change:
    """The outlines before and after one symbol was replaced."""

    def __init__(self, old: str, new: str, before: SymbolTable, after: SymbolTable, symbol: Symbol) -> None:
        self._before, self._after, self._symbol = before, after, symbol
        self._growth = len(new) - len(old)
        # A removal also takes a comma or a line end, so the stretch that changed may be wider than the symbol.
        self._start = min(symbol.start, common_prefix(old, new))
        self._end = max(symbol.end, self._start - self._growth)
        self._outside = [each for each in before if each.end <= symbol.start or symbol.end <= each.start]
        self._parents = [each for each in before if each.start <= symbol.start and symbol.end <= each.end]
        del self._parents[self._parents.index(symbol) :]
        self._written = [
            each for each in after if symbol.start < each.end and symbol.start <= each.start < symbol.end + self._growth
        ]

    def new_error_line(self) -> int:
        errors = self._after.unparsed
        if len(errors) <= len(self._before.unparsed):
            # One error can swallow the others.
            errors = [each for each in errors if each.start < self._end + self._growth and each.end > self._start]
        return next((each for each in errors if each.end >= self._start), errors[0]).line if errors else 0

    def escaped(self) -> Symbol | None:
        """A symbol of the new text that lies outside the old one's parent."""
        parent = _INDEX.sub("[]", self._parents[-1].name) if self._parents else ""
        if _INDEX.sub("[]", self._symbol.name).startswith((f"{parent}.", f"{parent}[")) and parent:
            for each in self._written:
                name = _INDEX.sub("[]", each.name)
                if name != parent and not name.startswith((f"{parent}.", f"{parent}[")):
                    return each
        return None

    def renamed(self) -> Symbol | None:
        """A symbol outside the change whose name is gone."""
        names = set(self._after.names)
        return next((each for each in self._outside if each.name not in names), None)

    def _altered(self) -> Symbol | None:
        """A key outside the change that has another path or extent now."""
        now = {(each.end, _INDEX.sub("[]", each.name)): each for each in self._after}
        for each in self._outside:
            shift = self._growth if each.start >= self._symbol.end else 0
            found = now.get((each.end + shift, _INDEX.sub("[]", each.name)))
            # Items are numbered anew when one goes, but a TOML table under that item must not pass to another.
            if found is None or (each.name.startswith(f"{self._symbol.name}.") and found.name != each.name):
                return each
        return None

    def check_keys(self, *, has_key: bool) -> None:
        if line := self.new_error_line():
            raise _would_break("The result does not parse.", line)
        if moved := self.escaped() or self._altered():
            raise _would_break(f"That would move or change {_shown(moved)}.", self._symbol.first_line)
        # Where names repeat already, as in a YAML file of several documents, one more says nothing.
        names = [each.name for each in (self._symbol, *self._outside)]
        others = set(names[1:]) if len(set(names)) == len(names) else set()
        if twin := next((each for each in self._written if each.name in others and "[" not in each.name), None):
            raise _would_break(f"That would repeat {_shown(twin)}.", self._symbol.first_line)
        if has_key and not self._written:
            raise _would_break("The new text has no key.", self._symbol.first_line)
