"""This module sets or removes one key of a data file.

An edit counts only if its result parses to the old data with that one change.
"""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple

from codekeeper.refusal import Refusal
from codekeeper.text.data import json_format, tree
from codekeeper.text.data.syntax import CHECKED_BYTES, Fault, Format, format_of
from codekeeper.text.data.tree import REMOVE, Key, Malformed, Path, cannot_set
from codekeeper.text.markup.markdown import front_matter
from codekeeper.text.markup.sections import is_markdown
from codekeeper.text.spans import bom_length

PREVIOUS_CHARS = 200
_DEPTH = 64
_PART = re.compile(r'\[(?P<index>[0-9]{1,9})\]|(?:^|(?<=.)\.)(?:(?P<quoted>"(?:[^"\\]|\\.)*+")|(?P<bare>[^.\[\]"]++))')
_BARE_CR_IN_FIRST_LINE = re.compile(r"[^\r\n]*+\r++(?!\n)")
_WIKI_LINK = re.compile(r'\[\[[^\[\]"]++\]\]')
_NUMBERED = re.compile(r"(.+) #([0-9]{1,9})", re.DOTALL)


class ChangedText(NamedTuple):
    """A changed text is a file's whole text after a change to one key."""

    text: str
    previous: str | None
    """The old value as JSON text, if there was one and it is short."""


class _Editable(NamedTuple):
    """An editable is a parsed text with its format's functions. Its data is a list, as YAML has several documents."""

    load: Callable[[str], list[Any]]
    data: list[Any]
    edits: Callable[[int, Path, Any], Iterator[str]]


class _DataPart(NamedTuple):
    """The data part of a text is all of a data file, or a page's front matter. A page without any is given some."""

    text: str
    form: Format
    start: int
    end: int

    @property
    def data(self) -> str:
        """Return the text that is parsed."""
        return self.text[self.start : self.end]

    def refusal(self, error: Malformed) -> Refusal:
        """Return the refusal for a parser's error, with its line counted in the whole file."""
        fault = Fault.of(self.form, self.text, Malformed(error.problem, self.start + (error.offset or 0)))
        return cannot_set("does_not_parse", f"The file is invalid {fault}.", line=fault.line)


def read_value(name: str, text: str, key: str) -> Any:
    """Return the value of a key, or REMOVE if there is no such key."""
    part = _data_part(name, text)
    try:
        documents = _open(part.form, part.data).data
    except Malformed as error:
        raise part.refusal(error) from None
    document, path = _locate(documents, key)
    return _lookup(documents[document], path)


def _data_part(name: str, text: str) -> _DataPart:
    form = format_of(name)
    start = bom_length(text)
    end = len(text)
    if form is None and is_markdown(name):
        if _BARE_CR_IN_FIRST_LINE.match(text):
            hint = "Its lines end in CR alone, so its front matter cannot be read. Replace each CR with LF first."
            raise cannot_set("does_not_parse", hint, line=1)
        if front_matter(text[start:]) is None:
            text = tree.splice(text, start, start, "---\n---\n")
        block = front_matter(text[start:])
        assert block is not None
        form = "TOML" if block.is_toml else "YAML"
        end = start + block.end
        start += block.start
    if form is None:
        raise cannot_set("unsupported_format", "Only JSON, YAML, TOML and Markdown's front matter have keys to set.")
    if form != "JSON" and end - start > CHECKED_BYTES:
        raise cannot_set("too_large", f"{form} over 1 MiB is not parsed. Replace the key's text instead.")
    return _DataPart(text, form, start, end)


def set_value(name: str, text: str, key: str, value: str | None) -> ChangedText:
    """Set a key to a value that `parse_value` reads, or with None remove the key."""
    new = REMOVE if value is None else parse_value(value)
    part = _data_part(name, text)
    text, form, start, end = part
    try:
        changed = _set(form, text[start:end], key, new)
    except Malformed as error:
        raise part.refusal(error) from None
    if "\n" not in text[start:end] and "\r\n" in text:
        return changed._replace(text=tree.splice(text, start, end, changed.text))
    return changed._replace(text=text[:start] + changed.text + text[end:])


def _set(form: Format, text: str, key: str, value: Any) -> ChangedText:
    """Try the format's edits in turn, and return the first whose result has only this key changed."""
    file = _open(form, text)
    document, path = _locate(file.data, key)
    old = _lookup(file.data[document], path)
    if old is REMOVE and value is REMOVE:
        raise cannot_set("no_such_key", "There is no such key to remove. Send its whole path, as the outline has it.")
    if form == "TOML":
        from codekeeper.text.data import toml_format

        value = toml_format.with_type_of(old, value)
    if _same(old, value):
        return ChangedText(text, _short_json(old))
    expected = _changed(file.data, (document, *path), value)
    for edited in file.edits(document, path, value):
        with suppress(Malformed):
            if _same(file.load(edited), expected):
                return ChangedText(edited, _short_json(old))
    hint = "No edit changes only that key: an alias may share it, or the key repeats. Edit the text instead."
    raise cannot_set("would_change_more", hint)


def _open(form: Format, text: str) -> _Editable:
    """Parse a text in its format, or raise `Malformed`."""
    if form == "YAML":
        return _open_yaml(text)
    from codekeeper.text.data import toml_format

    module = {"JSON": json_format, "TOML": toml_format}[form]

    def load(edited: str) -> list[Any]:
        return [module.load(edited)]

    return _Editable(load, load(text), lambda _document, path, value: module.edits(text, path, value))


def _open_yaml(text: str) -> _Editable:
    from codekeeper.text.data import yaml_format

    documents = yaml_format.documents(text)

    def data_of(parsed: list[yaml_format.YamlDocument]) -> list[Any]:
        """Return the value of each document. An empty one, or an empty file, counts as an empty mapping."""
        values: list[Any] = [{} if document.node.start == document.node.end else document.value for document in parsed]
        return values or [{}]

    def edits(index: int, path: Path, value: Any) -> Iterator[str]:
        root = documents[index].node if documents else None
        return yaml_format.edits(text, root, path, value)

    return _Editable(lambda edited: data_of(yaml_format.documents(edited)), data_of(documents), edits)


def parse_value(text: str) -> Any:
    """Read a value from its JSON text. Any text that does not set out to be JSON is a string."""
    try:
        value = json.loads(text, parse_float=_exact_float, parse_constant=_exact_float)
        json.dumps(value, ensure_ascii=False).encode()  # An escape can hold half a character.
    except (ValueError, RecursionError):
        if text.lstrip().startswith(("[", "{", '"')) and not _WIKI_LINK.fullmatch(text):
            raise cannot_set("invalid_value", "That value starts as JSON does, and is not valid JSON.") from None
        return text
    if _is_too_deep(value):
        raise cannot_set("invalid_value", f"value is nested over {_DEPTH} deep.")
    return value


def _exact_float(number: str) -> float:
    """Read a number, and refuse one that would not be written back as it was sent."""
    value = float(number)
    if not math.isfinite(value):
        raise cannot_set("invalid_value", f"{number:.40} is no finite number. To send it as a string, quote it.")
    # 3.10 may be a version, and a long number would lose digits.
    written = repr(value)
    has_exponent = "e" in f"{number}{written}".lower()
    if Decimal(number) != Decimal(written) or (number != written and not has_exponent):
        raise cannot_set("invalid_value", f"{number:.40} would be written as {written}. Send that, or a string.")
    return value


def _is_too_deep(value: Any) -> bool:
    level = [value]
    for _ in range(_DEPTH):
        below: list[Any] = []
        for each in level:
            if isinstance(each, dict):
                below += each.values()
            elif isinstance(each, list):
                below += each
        level = below
    return bool(level)


def _parse_key(key: str) -> Path:
    """Split a key such as `a.b[0]."c.d"` into its names and indexes, or refuse it."""
    path: list[Key] = []
    position = 0
    with suppress(ValueError):
        while len(path) < _DEPTH:
            part = _PART.match(key, position)
            if part is None:
                break
            if part["index"]:
                path.append(int(part["index"]))
            else:
                name = part["bare"] or json.loads(part["quoted"])
                name.encode()  # An escape can hold half a character.
                path.append(name)
            position = part.end()
            if position == len(key):
                return tuple(path)
    raise cannot_set("invalid_key", 'Send a key path as the outline has it, such as a.b[0]."c.d".')


def _locate(documents: list[Any], key: str) -> tuple[int, Path]:
    """Return the index of the document that has most of a key's path, and that path.

    As in an outline, `key #2` is the second of several.
    """
    number = None
    numbered = _NUMBERED.fullmatch(key)
    if numbered and len(documents) > 1:
        key = numbered[1]
        number = int(numbered[2])
    path = _parse_key(key)

    for depth in range(len(path), -1, -1):
        holders = [index for index, data in enumerate(documents) if _lookup(data, path[:depth]) is not REMOVE]
        if holders:
            break
    if number is None and len(holders) == 1:
        return holders[0], path
    if number is not None and 1 <= number <= len(holders):
        return holders[number - 1], path
    raise cannot_set("ambiguous_key", f"{len(holders)} documents could take it. Add ` #2` to the key for the second.")


def _lookup(data: Any, path: Path) -> Any:
    """Return the value at a path, or REMOVE if there is none."""
    for key in path:
        is_in_mapping = isinstance(data, dict) and key in data
        is_in_list = isinstance(data, list) and key in range(len(data))
        if not (is_in_mapping or is_in_list):
            return REMOVE
        data = data[key]
    return data


def _changed(data: Any, path: Path, value: Any) -> Any:
    """Return a copy of the data with this value at the path. Parents that are missing or null are made."""
    if not path:
        return value
    key = path[0]
    kind = list if isinstance(key, int) else dict
    if data is None or data is REMOVE:
        data = kind()
    if not isinstance(data, kind):
        noun = "list" if kind is list else "mapping"
        raise cannot_set("wrong_parent", f"The value that would hold {key!r:.100} is no {noun}.")
    copy: Any = data.copy()
    inner = _lookup(data, (key,))
    if isinstance(key, int) and inner is REMOVE:
        if key > len(copy):
            raise cannot_set("no_such_item", f"That list has {len(copy)} items, and [{len(copy)}] adds one.")
        copy.append(None)
    copy[key] = _changed(inner, path[1:], value)
    if copy[key] is REMOVE:
        del copy[key]
    return copy


def _same(a: Any, b: Any) -> bool:
    """Tell whether two values are equal and of equal types, so that 1 is neither `true` nor 1.0.

    What YAML's aliases share is compared once.
    """
    pending = [(a, b)]
    seen = set()
    while pending:
        a, b = pending.pop()
        if type(a) is not type(b):
            return False
        if not isinstance(a, dict | list):
            if a != b and (a == a or b == b):  # NaN is the same as NaN
                return False
        elif (id(a), id(b)) not in seen:
            seen.add((id(a), id(b)))
            if len(a) != len(b) or (isinstance(a, dict) and a.keys() != b.keys()):
                return False
            if isinstance(a, dict):
                pending += ((a[key], b[key]) for key in a)
            else:
                pending += zip(a, b, strict=True)
    return True


def _short_json(value: Any) -> str | None:
    """Return a value as JSON text, or None as soon as that proves too long."""
    if value is REMOVE:
        return None
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).iterencode(value):
        text += piece
        if len(text) > PREVIOUS_CHARS:
            return None
    return text.encode(errors="backslashreplace").decode()
