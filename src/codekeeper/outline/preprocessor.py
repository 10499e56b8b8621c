"""This module hides the directives of C, C++ and C# from their grammars, which cannot follow a conditional."""

import codecs
import re
from collections.abc import Iterator
from dataclasses import replace
from itertools import pairwise

from codekeeper.outline import names
from codekeeper.outline.macros import MACRO
from codekeeper.outline.spans import Range, Span, SpanRole, View, blanked, hidden_texts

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

_CLASS_MACROS = re.compile(
    rb"\b(?:class|struct|union)\s++((?:%s(?:\([^()]*+\))?\s++){1,4})(?!final\b)[\w:]++\s*+(?:final\s*+)?[{:<]" % MACRO
)


def c_view(source: bytes) -> View:
    """Return C or C++ without its directives, and without the macros between `class` and its name."""
    view = _without_directives(source, _C_TEXT)
    # `class API Shape {…};` is a valid function to the grammar, so this cannot wait for an error.
    hidden = [found.span(1) for found in _CLASS_MACROS.finditer(view.code)]
    text = view.text.replace(b"\\\r\n", b" \\\n")  # The grammar continues a string only at an LF.
    return replace(view, text=blanked(text, hidden), code=blanked(view.code, hidden))


def csharp_view(source: bytes) -> View:
    """Return C# without its directives."""
    return _without_directives(source, _CSHARP_TEXT)


def _without_directives(source: bytes, texts: re.Pattern[bytes]) -> View:
    """Return a view without directives, or the arms of a conditional that cannot stand together.

    `texts` matches the language's comments and strings, in which nothing is a directive.
    """
    masked = texts.sub(_mask, source).replace(codecs.BOM_UTF8, b"   ")
    directives = list(_DIRECTIVE.finditer(masked))
    hidden = [directive.span(1) for directive in directives]
    code = bytearray(blanked(masked, hidden))
    spans: list[Span] = []
    # A conditional is given by the places of its directives. These are the closed ones, and those still open.
    groups: list[list[Range]] = []
    opened: list[list[Range]] = []
    for directive in directives:
        word = directive[2]
        place = (directive.start(1), directive.start(1) + len(directive[1].rstrip()))
        defined = _DEFINE.match(masked, *place)
        if defined:
            spans.append(Span(*place, names.identifier(defined[1].decode()), SpanRole.LABEL))
        elif word in (b"if", b"ifdef", b"ifndef"):
            opened.append([place])
        elif word.startswith((b"el", b"endif")) and not opened:
            spans.append(Span(*place, "", SpanRole.UNPARSED))
        elif word.startswith(b"el"):
            opened[-1].append(place)
        elif word == b"endif":
            groups.append([*opened.pop(), place])
            if len(opened) >= _NESTING:
                continue
            for start, end in _rival_arms(groups[-1], masked, code):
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
            defined = _DEFINE.match(masked, *directive.span(1))
            if defined:
                yield Span(*defined.span(1), "", SpanRole.NAME)

    return View(shown, bytes(code), groups=groups, spans=spans, regions=hidden_regions)


def _mask(text: re.Match[bytes]) -> bytes:
    """Overwrite a comment with spaces, and a string with quotes."""
    if text[0].startswith(b"/"):
        return b" " * len(text[0])
    return b'"' * len(text[0])


def _rival_arms(directives: list[Range], masked: bytes, code: bytearray) -> list[Range]:
    """Return the arms of a conditional to hide: all that are not whole statements, but for the first that has code."""
    arms = [(opener[1], closer[0]) for opener, closer in pairwise(directives)]
    never = []
    if _NEVER.fullmatch(masked, *directives[0]):
        never.append(arms.pop(0))
    others = [arm for arm in arms if _CODE.search(code, *arm)][1:]
    return [(start, end) for start, end in never + others if not _is_whole(code[start:end])]


def _is_whole(arm: bytearray) -> bool:
    return arm.count(b"{") == arm.count(b"}") and arm.count(b"(") == arm.count(b")") and bool(_STATEMENTS.match(arm))
