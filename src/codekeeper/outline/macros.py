"""This module hides the macros of C and C++ from their grammars, which know only unexpanded source."""

import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice

from codekeeper.outline import bounds
from codekeeper.outline.spans import Range, View, blanked, closing_brackets

# A name is taken for a macro's if it is in capitals, ends in a part that is, or starts with two underscores.
MACRO = rb"(?:_*+[A-Z][A-Z0-9_]++|__\w++|_*+[A-Z]\w*?_[A-Z][A-Z0-9_]++)\b"

_LOOKAHEAD = 10
_CODE = re.compile(rb"\S")
_TOKEN = re.compile(rb"[\w\x80-\xff]++|::|->|\S")
_MACRO_NAME = re.compile(MACRO)
_KNOWN = re.compile(rb"NULL|__(?:asm|typeof|restrict|int\d|[us]\d|[bl]e\d).*|__\w+_t")
_QUALIFIERS = frozenset(
    b"const volatile static extern inline virtual constexpr mutable register typedef friend struct union enum class"
    b" typename".split()
)
_OPENS_DECLARATION = frozenset(
    b"~ explicit template namespace using public private protected operator void int char long short unsigned signed"
    b" float double bool auto static extern inline virtual constexpr typedef friend struct union enum class".split()
)
_AFTER_PARAMETERS = frozenset(b"const volatile noexcept override final &".split())
_NOT_CALLED = frozenset(b"if for while switch return sizeof else case new decltype".split())
_KEYWORDS = _QUALIFIERS | _OPENS_DECLARATION | {b"_Complex", b"thread_local"}
_BEFORE_TYPE = re.compile(rb"[ \t]++(?:void|int|char|unsigned)\b")
# These stand by themselves. Any other macro right above a declaration is taken for its attribute.
_STANDALONE = re.compile(rb"BEGIN|END|PUSH|POP|DECL[AS]|DEFINE|DISA[BL]|DIAG|WARNING|NAMESPACE|^Q_[^DI]")


def hide_macros(view: View) -> View:
    """Hide the names in capitals that stand where C has no room for a name: `API int f(void) NOTHROW;`."""
    if len(view.text) > bounds.MACRO_BYTES:
        return view
    finder = _MacroFinder(view.code)
    hidden = list(finder.misplaced())
    attributes = [(start, end) for start, end in hidden if finder.is_attribute(start, end)]
    return replace(view, text=blanked(view.text, hidden), attributes=attributes)


class _MacroFinder:
    """A macro finder walks the tokens of a file once, and judges each macro by the few tokens on either side."""

    def __init__(self, code: bytes) -> None:
        self._code = code
        self._closers = closing_brackets(code)
        self._kept = [b";", b";"]  # the last four tokens, without the hidden ones
        self._ends_parameters = False

    def misplaced(self) -> Iterator[Range]:
        """Yield the ranges to hide."""
        calls: list[bool] = []  # for each open bracket, whether a function's name came before it
        position = 0
        while True:
            token = _TOKEN.search(self._code, position)
            if token is None:
                return
            word = token[0]
            position = token.end()
            if self._is_unknown_qualifier(token):
                yield token.span()
                continue
            if _MACRO_NAME.fullmatch(word) and not _KNOWN.fullmatch(word):
                hidden = self._hidden(token)
                if hidden:
                    yield from hidden
                    hidden_start, position = hidden[0]
                    if hidden_start == token.start():
                        continue

            if word == b"(":
                calls.append(_is_name(self._kept[-1]) or b"operator" in self._kept[-3:] or self._kept[-1] == b")")
            if word == b")" and calls:
                self._ends_parameters = calls.pop()
            elif word not in _AFTER_PARAMETERS:
                self._ends_parameters = False
            self._kept = [*self._kept[-3:], word]

    def is_attribute(self, start: int, end: int) -> bool:
        """Tell whether a hidden macro belongs to the declaration that follows on its line or on the next."""
        following = _CODE.search(self._code, end)
        if following is None:
            return False
        line_ends = self._code.count(b"\n", end, following.start())
        if line_ends == 1:
            name = self._code[start:end].partition(b"(")[0]
            return not _STANDALONE.search(name)
        return line_ends == 0

    def _is_unknown_qualifier(self, token: re.Match[bytes]) -> bool:
        """Tell whether a name that is no keyword comes before a type, as `local` does in `local void f()`."""
        word = token[0]
        return bool(_BEFORE_TYPE.match(self._code, token.end())) and _is_name(word) and word not in _KEYWORDS

    def _hidden(self, macro: re.Match[bytes]) -> list[Range]:
        """Return what to hide of a macro: all of it, only a part, or nothing if it can stand where it is."""
        before = self._kept[-1]
        if before in (b"namespace", b"::", b".", b"->"):
            return []
        end = macro.end()
        bracket = _TOKEN.search(self._code, end)
        if bracket:
            end = self._closers.get(bracket.start(), end)
        has_arguments = end > macro.end()
        whole = [(macro.start(), end)]
        arguments = [(macro.end(), end)]
        ahead = self._ahead(end)
        after = ahead[0]

        # As in `f(void) NOTHROW` and `namespace std VISIBLE`.
        if self._ends_parameters or (self._kept[-2] == b"namespace" and _is_name(before)):
            return whole
        if bracket and has_arguments and _is_name(before) and before not in _QUALIFIERS and after in (b";", b"{"):
            # `name OF((int a))` is a prototype for old compilers too.
            has_double_brackets = self._closers.get(bracket.end()) == end - 1
            if has_double_brackets and not macro[0].startswith(b"__"):
                return [(macro.start(), bracket.end()), (end - 1, end)]
            return []
        # As in `int count UNUSED;`.
        if self._follows_declared_name() and after in (b",", b")", b";", b"="):
            return whole
        # As in `LIST(int) *items`.
        if has_arguments and after == b"*":
            return arguments
        # As in `API int f()`.
        if after in _OPENS_DECLARATION and after not in (b"operator", b"~"):
            return whole
        # It comes before a destructor, or last in its file or its block.
        starts_statement = before in (b";", b"{", b"}", b":")
        if starts_statement and (after in (b"~", b"") or (after == b"}" and before != b":")):
            return whole

        name, *rest = [word for word in ahead if word not in _QUALIFIERS] or [b""]
        if not _is_name(name) or name == b"operator":
            precedes_statement = starts_statement and name in _NOT_CALLED
            precedes_conversion = name == b"operator" and rest[:1] == [b"bool"]
            if precedes_statement or precedes_conversion:
                return whole
            return []
        # It is the first of several macros in a row.
        if starts_statement and _MACRO_NAME.fullmatch(name) and (has_arguments or _STANDALONE.search(macro[0])):
            return whole
        # The declaration has its type already, before the macro or after it.
        follows_type = before in (b"*", b"&") or (_is_name(before) and before not in _QUALIFIERS | {b"explicit"})
        if follows_type or _can_follow_a_type(rest):
            return whole
        # What is left is a type, as in `API(int) f(void);`.
        if has_arguments:
            return arguments
        return []

    def _follows_declared_name(self) -> bool:
        """Tell whether the last two tokens are a type and a name, as in `int count` or `*items`."""
        before = self._kept[-1]
        if before == b"*" or before in _KEYWORDS:
            return False
        return all(word == b"*" or (_is_name(word) and word not in _QUALIFIERS) for word in self._kept[-2:])

    def _ahead(self, position: int) -> list[bytes]:
        """Return the next few tokens. At the end of the file, that is one empty token."""
        return [token[0] for token in islice(_TOKEN.finditer(self._code, position), _LOOKAHEAD)] or [b""]


def _can_follow_a_type(tokens: list[bytes]) -> bool:
    """Tell whether the tokens after a name show that name to be a type."""
    while tokens[:1] == [b"::"] and len(tokens) > 1:
        tokens = tokens[2:]
    if not tokens or tokens[1:3] == [b"(", b"("]:
        return False
    return _is_name(tokens[0]) or tokens[0] in (b"*", b"&", b"<")


def _is_name(word: bytes) -> bool:
    return (word[:1].isalpha() or word[:1] == b"_" or word[:1] >= b"\x80") and word not in _NOT_CALLED
