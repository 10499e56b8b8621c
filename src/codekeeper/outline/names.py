"""This module turns the text of a name or a key into a part of a symbol's name."""

import json
import re
from collections import Counter
from contextlib import suppress

from codekeeper.outline import bounds

_TYPE_ARGUMENTS = re.compile(r"<[^<>]*>(?=\s*(?:::|[,>]))")
_SCOPE_OPERATOR = re.compile(r" ?(?:::|\\) ?")
_CONVERSION_TAIL = re.compile(r"(?<!operator)(?<!operator )\(.*")
_TYPE_NAME = re.compile(r"(\w+)\s*(?:[<\[+]|$)")
_NEEDS_QUOTES = re.compile(r'[.\[\]"]|^ | $|^$')
_TOML_PART = re.compile(r""""(?:[^"\\]|\\.)*"|'[^']*'|[^.\s]+""")
_LINE_BREAK_OR_SURROGATE = re.compile("[\x85\u2028\u2029\ud800-\udfff]")


def label(text: str) -> str:
    """Return a piece of source as a name: on one line, and cut short if it is long."""
    return _shorten(" ".join(text.split()))


def identifier(text: str) -> str:
    """Return a qualified name with dots and without type arguments: `Stack<T>::push` is `Stack.push`."""
    if text.isidentifier():
        return _shorten(text)
    text = label(text)
    # Nested arguments go from the inside out.
    while _TYPE_ARGUMENTS.search(text):
        text = _TYPE_ARGUMENTS.sub("", text)
    return _SCOPE_OPERATOR.sub(".", text).removeprefix(".")


def declared(text: str) -> str:
    """Return the name that a C++ declarator declares: `Box::operator bool() const` is `Box.operator bool`."""
    return _CONVERSION_TAIL.sub("", identifier(text)).rstrip()


def type_name(text: str) -> str:
    """Return the bare name of a type: `*Stack[T]` and `&'a mut stack::Stack<T>` are `Stack`."""
    text = label(text)
    match = _TYPE_NAME.search(text)
    return match[1] if match else text


def key(text: str) -> str:
    """Return a key by its value, however the file quotes it, or as a JSON string if it would not read as one part."""
    value = _shorten(_unquote(text))
    if value.isidentifier() or (value.isprintable() and not _NEEDS_QUOTES.search(value)):
        return value
    quoted = json.dumps(value, ensure_ascii=False)
    return _LINE_BREAK_OR_SURROGATE.sub(lambda match: f"\\u{ord(match[0]):04x}", quoted)


def dotted_key(text: str) -> list[str]:
    """Return the parts of a TOML key such as `a."b.c"`, each as `key` gives it."""
    return [key(part) for part in _TOML_PART.findall(text)[: bounds.DEPTH]]


class TableHeaders:
    """This class names TOML headers, taken in file order: after the second `[[a]]`, `[a.b]` is `a[1].b`."""

    def __init__(self) -> None:
        self._lengths: Counter[str] = Counter()

    def name(self, text: str, *, appends: bool) -> str:
        """Return the path that the next header opens. One that `appends` adds an item to an array of tables."""
        path = ""
        parts = dotted_key(text)
        for depth, part in enumerate(parts, 1):
            path = f"{path}.{part}" if path else part
            if appends and depth == len(parts):
                self._lengths[path] += 1
            length = self._lengths[path]
            if length:
                path += f"[{length - 1}]"
        return path


def _unquote(text: str) -> str:
    if len(text) < 2 or text[0] != text[-1] or text[0] not in "\"'":
        return text
    if text[0] == "'":
        return text[1:-1].replace("''", "'")
    if "\\" in text:
        with suppress(ValueError):  # An escape that JSON lacks stays as it is written.
            return str(json.loads(text))
    return text[1:-1]


def _shorten(name: str) -> str:
    if len(name) <= bounds.PART_CHARS:
        return name
    return name[: bounds.PART_CHARS - 1] + "…"
