"""This module replaces or removes a symbol, and checks that the rest of the file still reads as it did."""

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
    """Put `new` in place of a symbol's source, or remove the symbol if `new` is empty.

    Damage to a data file is refused. In code it is a warning, since a change may take several steps.
    """
    text = content.text
    if new == text[symbol.start : symbol.end]:
        return Edited(text, 0, [])
    before = outliner.symbols(name, text, content.sha256)
    _check_span(text, before, symbol)
    if new:
        edited = replace_span(text, symbol.start, symbol.end, new)
    else:
        edited = _removed(name, text, symbol)

    fault = new_fault(name, text, edited.text)
    if fault:
        raise _would_break(f"The result is invalid {fault}.", fault.line)
    is_data = format_of(name) is not None
    try:
        after = outliner.symbols(name, edited.text, Content(edited.text).sha256)
    except Refusal as refusal:
        if is_data:
            raise
        return replace(edited, warning=f"The result's syntax was not checked: {refusal.details['reason']}.")

    change = _OutlineChange(text, edited.text, before, after, symbol)
    if is_data:
        is_list_item = symbol.name.endswith("]")
        is_only_comments = tree.after_gap(new, 0) == len(new)
        change.check_keys(needs_key=not is_list_item and not is_only_comments)
        return edited
    line = _python_error_line(outliner, name, text, edited.text) or change.new_error_line()
    if line:
        return replace(edited, warning=f"This change leaves a syntax error at or after line {line}.")
    moved = change.escaped() or change.renamed()
    if moved:
        warning = f"This change moves {_shown(moved)} to another scope. Check indentation and brackets."
        return replace(edited, warning=warning)
    return edited


def _check_span(text: str, table: SymbolTable, symbol: Symbol) -> None:
    """Refuse a symbol that has a syntax error in it. One right before or after may be the rest of it, so it counts."""
    start = len(text[: symbol.start].rstrip())
    end = tree.skip(_SPACE, text, symbol.end)
    for error in table.unparsed:
        is_missing_token = error.start == error.end
        ends_inside = symbol.start < error.end <= symbol.end
        touches = error.start <= end and error.end >= start
        if ends_inside or (touches and not is_missing_token):
            hint = "The parser met an error in or beside this symbol, so its extent is unsure. Replace it by lines."
            raise Refusal("unsure_span", hint, line=error.line)


def _removed(name: str, text: str, symbol: Symbol) -> Edited:
    """Remove a symbol. A member of a list takes its comma with it."""
    language = language_of(name)
    assert language is not None
    code = text
    if language.name == "json":
        code = json_format.without_comments(text)
    start = tree.skip(_SPACE, text, symbol.start)
    following = tree.after_gap(code, symbol.end)
    preceding = len(code[:start].rstrip()) - 1

    # Elsewhere a comma before a symbol is the end of some other statement, or of a comment.
    if format_of(name):
        may_end_list = code.startswith(("}", "]"), following)
    else:
        may_end_list = language.name in _SHARES_DECLARATION
    spare_comma = None
    follows_comma = code[preceding : preceding + 1] == ","
    if may_end_list and follows_comma and (language.name == "json" or not _may_be_comment(code, preceding, start)):
        spare_comma = preceding

    if spare_comma is not None or code.startswith(",", following):
        return changed_to(text, tree.cut_member(text, start, symbol.end, spare_comma))
    return replace_span(text, symbol.start, symbol.end, "")


def _may_be_comment(code: str, comma: int, start: int) -> bool:
    line = code[tree.line_start(code, comma) : comma]
    return "\n" in code[comma:start] and ("#" in line or "//" in line)


def _python_error_line(outliner: Outliner, name: str, before: str, after: str) -> int:
    """Return the line at which Python rejects a file that it took before the change, or 0."""
    language = language_of(name)
    if language is None or language.name != "python":
        return 0
    line = outliner.python_error_line(after)
    if line and not outliner.python_error_line(before):
        return line
    return 0


def _would_break(cause: str, line: int) -> Refusal:
    return Refusal(
        "would_break_syntax", f"{cause} Send the key with its value, indented as it was read.", "set_value", line=line
    )


def _shown(symbol: Symbol) -> str:
    return f"`{symbol.name[-_NAME_CHARS:]}`"


def _without_indexes(name: str) -> str:
    return _INDEX.sub("[]", name)


class _OutlineChange:
    """An outline change compares the outlines from before and after one symbol was replaced."""

    def __init__(self, old: str, new: str, before: SymbolTable, after: SymbolTable, symbol: Symbol) -> None:
        self._before = before
        self._after = after
        self._symbol = symbol
        self._growth = len(new) - len(old)
        # A removal also takes a comma or a line end, so the span that changed may be wider than the symbol.
        self._start = min(symbol.start, common_prefix(old, new))
        self._end = max(symbol.end, self._start - self._growth)

        self._outside = [each for each in before if each.end <= symbol.start or symbol.end <= each.start]
        enclosing = [each for each in before if each.start <= symbol.start and symbol.end <= each.end]
        self._parents = enclosing[: enclosing.index(symbol)]
        new_end = symbol.end + self._growth
        self._written = [each for each in after if symbol.start < each.end and symbol.start <= each.start < new_end]

    def new_error_line(self) -> int:
        """Return the line of a syntax error that the change seems to have made, or 0."""
        errors = self._after.unparsed
        if len(errors) <= len(self._before.unparsed):
            # One error can swallow the others.
            errors = [each for each in errors if each.start < self._end + self._growth and each.end > self._start]
        if not errors:
            return 0
        from_the_change = (each for each in errors if each.end >= self._start)
        return next(from_the_change, errors[0]).line

    def escaped(self) -> Symbol | None:
        """Return a symbol of the new text that lies outside the old one's parent."""
        if not self._parents:
            return None
        parent = _without_indexes(self._parents[-1].name)
        under_parent = (f"{parent}.", f"{parent}[")
        if not _without_indexes(self._symbol.name).startswith(under_parent):
            return None
        for each in self._written:
            name = _without_indexes(each.name)
            if name != parent and not name.startswith(under_parent):
                return each
        return None

    def renamed(self) -> Symbol | None:
        """Return a symbol outside the change whose name is gone."""
        names = set(self._after.names)
        return next((each for each in self._outside if each.name not in names), None)

    def check_keys(self, *, needs_key: bool) -> None:
        """Refuse a change to a data file that breaks it, or that moves, repeats or loses a key."""
        line = self.new_error_line()
        if line:
            raise _would_break("The result does not parse.", line)
        moved = self.escaped() or self._altered()
        if moved:
            raise _would_break(f"That would move or change {_shown(moved)}.", self._symbol.first_line)
        repeated = self._repeated()
        if repeated:
            raise _would_break(f"That would repeat {_shown(repeated)}.", self._symbol.first_line)
        if needs_key and not self._written:
            raise _would_break("The new text has no key.", self._symbol.first_line)

    def _altered(self) -> Symbol | None:
        """Return a key outside the change that has another path or extent now."""
        now = {(each.end, _without_indexes(each.name)): each for each in self._after}
        for each in self._outside:
            end = each.end
            if each.start >= self._symbol.end:
                end += self._growth
            found = now.get((end, _without_indexes(each.name)))
            # Items are numbered anew when one goes, but a TOML table under that item must not pass to another.
            if found is None or (each.name.startswith(f"{self._symbol.name}.") and found.name != each.name):
                return each
        return None

    def _repeated(self) -> Symbol | None:
        """Return a key of the new text that the rest of the file has too."""
        others = {each.name for each in self._outside}
        # Where names repeat already, as in a YAML file of several documents, one more says nothing.
        if len(others) < len(self._outside) or self._symbol.name in others:
            return None
        return next((each for each in self._written if each.name in others and "[" not in each.name), None)
