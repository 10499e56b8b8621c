"""Hides the directives and macros of C, C++ and C# from their grammars, which know only unexpanded source."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice, pairwise

from codekeeper.outline import bounds, names
from codekeeper.outline.spans import Range, Span, SpanRole, View, blanked, closing_brackets, hidden_texts

_COMMENT = rb"//(?:\\\r?\n|.)*+|/\*(?s:.*?)(?:\*/|\Z)"
_QUOTED = rb""""(?:\\\r?\n|\\.|[^"\\\n])*+"?|(?<![0-9A-Fa-f])'(?:\\.|[^'\\\n]){1,12}+'"""
_C_TEXT = re.compile(rb'%s|R"([^\s()\\"]{0,16})\((?s:.*?)(?:\)\1"|\Z)|%s' % (_COMMENT, _QUOTED))
_CSHARP_TEXT = re.compile(
    rb'//.*|/\*(?s:.*?)(?:\*/|\Z)|("{3,}+)(?s:.*?)(?:\1|\Z)|@\$?"(?:""|[^"])*+"?|%s' % _QUOTED,
)
_DIRECTIVE = re.compile(rb"^[ \t]*+(#[ \t]*+(\w*+)(?:\\\r?\n|.)*+)", re.MULTILINE)
_DEFINE = re.compile(rb"#\s*+define[\s\\]++([\w$\x80-\xff]++)[\s\\]*+\S")
_PROSE_DIRECTIVES = (b"include", b"import", b"error", b"warning", b"region", b"endregion")
_NEVER = re.compile(rb"#\s*+if\s++(?:0|false)\s*+")
_CODE = re.compile(rb"\S")
_STATEMENTS = re.compile(rb"\s*+(?!else\b|:)[^;{]*+[;{]")
# A hidden arm is mostly another head for one body. One with a `}` in the margin holds definitions too.
_DEFINITION_THEN_MORE = re.compile(rb"[^{]*+\{(?s:.*?)\n\}")
_NESTING = 64

_MACRO = rb"(?:_*+[A-Z][A-Z0-9_]++|__\w++|_*+[A-Z]\w*?_[A-Z][A-Z0-9_]++)\b"
_CLASS_MACROS = re.compile(
    rb"\b(?:class|struct|union)\s++((?:%s(?:\([^()]*+\))?\s++){1,4})(?!final\b)[\w:]++\s*+(?:final\s*+)?[{:<]" % _MACRO
)


def c_view(source: bytes) -> View:
    view = _without_directives(source, _C_TEXT)
    # `class API Shape {…};` is a valid function to the grammar, so this cannot wait for an error.
    hidden = [found.span(1) for found in _CLASS_MACROS.finditer(view.code)]
    text = view.text.replace(b"\\\r\n", b" \\\n")  # The grammar continues a string only at an LF.
    return replace(view, text=blanked(text, hidden), code=blanked(view.code, hidden))


def csharp_view(source: bytes) -> View:
    return _without_directives(source, _CSHARP_TEXT)


def _without_directives(source: bytes, texts: re.Pattern[bytes]) -> View:
    masked = texts.sub(lambda found: (b" " if found[0][0] == ord("/") else b'"') * len(found[0]), source)
    masked = masked.replace(codecs.BOM_UTF8, b"   ")
    directives = list(_DIRECTIVE.finditer(masked))
    hidden = [directive.span(1) for directive in directives]
    code = bytearray(blanked(masked, hidden))
    spans: list[Span] = []
    groups: list[list[Range]] = []
    opened: list[list[Range]] = []
    for directive in directives:
        word, start = directive[2], directive.start(1)
        place = start, start + len(directive[1].rstrip())
        if defined := _DEFINE.match(masked, *place):
            spans.append(Span(*place, names.identifier(defined[1].decode()), SpanRole.LABEL))
        elif word in (b"if", b"ifdef", b"ifndef"):
            opened.append([place])
        elif word.startswith((b"el", b"endif")) and not opened:
            spans.append(Span(*place, "", SpanRole.UNPARSED))
        elif word.startswith(b"el"):
            opened[-1].append(place)
        elif word == b"endif":
            groups.append([*opened.pop(), place])
            for start, end in _rival_arms(groups[-1], masked, code) if len(opened) < _NESTING else ():
                if _DEFINITION_THEN_MORE.match(code, start, end):
                    spans.append(Span(start, end, "", SpanRole.UNPARSED))
                code[start:end] = b" " * (end - start)
                hidden.append((start, end))
    spans += [Span(*conditional[0], "", SpanRole.UNPARSED) for conditional in opened]
    shown = blanked(source, hidden)

    def hidden_regions() -> Iterator[Span]:
        yield from hidden_texts(texts, source, shown)
        for directive in directives:
            if directive[2] in _PROSE_DIRECTIVES:
                yield Span(*directive.span(1), "", SpanRole.TEXT)
            elif defined := _DEFINE.match(masked, *directive.span(1)):
                yield Span(*defined.span(1), "", SpanRole.NAME)

    return View(shown, bytes(code), groups=groups, spans=spans, regions=hidden_regions)


def _rival_arms(directives: list[Range], masked: bytes, code: bytearray) -> list[Range]:
    """The arms of a conditional to hide: all that are not whole statements, but for the first that has code."""
    arms = [(opener[1], closer[0]) for opener, closer in pairwise(directives)]
    never = [arms.pop(0)] if _NEVER.fullmatch(masked, *directives[0]) else []
    others = [arm for arm in arms if _CODE.search(code, *arm)][1:]
    return [(start, end) for start, end in never + others if not _is_whole(code[start:end])]


def _is_whole(arm: bytearray) -> bool:
    return arm.count(b"{") == arm.count(b"}") and arm.count(b"(") == arm.count(b")") and bool(_STATEMENTS.match(arm))


_TOKEN = re.compile(rb"[\w\x80-\xff]++|::|->|\S")
_MACRO_NAME = re.compile(_MACRO)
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
    """Hides the names in capitals that stand where C has no room for a name: `API int f(void) NOTHROW;`."""
    if len(view.text) > bounds.MACRO_BYTES:
        return view
    macros = _Macros(view.code)
    hidden = list(macros.misplaced())
    return replace(view, text=blanked(view.text, hidden), attributes=[at for at in hidden if macros.is_attribute(*at)])


class _Macros:
    def __init__(self, code: bytes) -> None:
        self._code = code
        self._closers = closing_brackets(code)
        self._kept = [b";", b";"]  # the tokens so far, without the hidden ones
        self._ends_parameters = False

    def misplaced(self) -> Iterator[Range]:
        calls: list[bool] = []  # for each open bracket, whether a function's name came before it
        position = 0
        while token := _TOKEN.search(self._code, position):
            word, position = token[0], token.end()
            if self._is_unknown_qualifier(token):
                yield token.span()
                continue
            if _MACRO_NAME.fullmatch(word) and not _KNOWN.fullmatch(word) and (hidden := self._hidden(token)):
                yield from hidden
                position = hidden[0][1]
                if hidden[0][0] == token.start():
                    continue
            if word == b"(":
                calls.append(_is_name(self._kept[-1]) or b"operator" in self._kept[-3:] or self._kept[-1] == b")")
            if word not in _AFTER_PARAMETERS:
                self._ends_parameters = word == b")" and bool(calls) and calls.pop()
            self._kept[:] = *self._kept[-3:], word

    def is_attribute(self, start: int, end: int) -> bool:
        following = _CODE.search(self._code, end)
        lines = self._code.count(b"\n", end, following.start()) if following else 2
        return lines == 0 or (lines == 1 and not _STANDALONE.search(self._code[start:end].partition(b"(")[0]))

    def _is_unknown_qualifier(self, token: re.Match[bytes]) -> bool:
        """As `local` is in `local void f()`."""
        word = token[0]
        return bool(_BEFORE_TYPE.match(self._code, token.end())) and _is_name(word) and word not in _KEYWORDS

    def _hidden(self, macro: re.Match[bytes]) -> list[Range]:
        before = self._kept[-1]
        first = _TOKEN.search(self._code, macro.end())
        end = self._closers.get(first.start(), macro.end()) if first else macro.end()
        whole, has_arguments = [(macro.start(), end)], end > macro.end()
        ahead = self._ahead(end)
        after = ahead[0]
        if before in (b"namespace", b"::", b".", b"->"):
            return []
        if self._ends_parameters or (self._kept[-2] == b"namespace" and _is_name(before)):
            return whole
        if first and has_arguments and _is_name(before) and before not in _QUALIFIERS and after in (b";", b"{"):
            # `name OF((int a))` is a prototype for old compilers too.
            is_wrapper = self._closers.get(first.end()) == end - 1 and not macro[0].startswith(b"__")
            return [(macro.start(), first.end()), (end - 1, end)] if is_wrapper else []
        is_declared = all(word == b"*" or (_is_name(word) and word not in _QUALIFIERS) for word in self._kept[-2:])
        if is_declared and before not in _KEYWORDS | {b"*"} and after in (b",", b")", b";", b"="):
            return whole
        if has_arguments and after == b"*":
            return [(macro.end(), end)]
        starts_statement = before in (b";", b"{", b"}", b":")
        if after in _OPENS_DECLARATION and after not in (b"operator", b"~"):
            return whole
        if starts_statement and (after in (b"~", b"") or (after == b"}" and before != b":")):
            return whole
        name, *rest = [word for word in ahead if word not in _QUALIFIERS] or [b""]
        if not _is_name(name) or name == b"operator":
            is_statement = starts_statement and name in _NOT_CALLED
            return whole if is_statement or (name == b"operator" and rest[:1] == [b"bool"]) else []
        if starts_statement and _MACRO_NAME.fullmatch(name) and (has_arguments or _STANDALONE.search(macro[0])):
            return whole
        while rest[:1] == [b"::"] and len(rest) > 1:
            rest = rest[2:]
        follows_type = before in (b"*", b"&") or (_is_name(before) and before not in _QUALIFIERS | {b"explicit"})
        if follows_type or (
            rest and rest[1:3] != [b"(", b"("] and (_is_name(rest[0]) or rest[0] in (b"*", b"&", b"<"))
        ):
            return whole
        # What is left is a type, as in `API(int) f(void);`.
        return [(macro.end(), end)] if has_arguments else []

    def _ahead(self, position: int) -> list[bytes]:
        return [token[0] for token in islice(_TOKEN.finditer(self._code, position), 10)] or [b""]


def _is_name(word: bytes) -> bool:
    return (word[:1].isalpha() or word[:1] == b"_" or word[:1] >= b"\x80") and word not in _NOT_CALLED
