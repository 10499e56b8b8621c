"""Sets or removes one key of a data file. An edit counts only if its result parses to the old data with that change."""

import json
import math
import re
from collections.abc import Callable, Iterator
from contextlib import suppress
from decimal import Decimal
from typing import Any, NamedTuple, cast

from codekeeper.refusal import Refusal
from codekeeper.text.data import json_format, tree
from codekeeper.text.data.syntax import CHECKED_BYTES, Fault, Format, format_of
from codekeeper.text.data.tree import REMOVE, Key, Malformed, Path, cannot_set
from codekeeper.text.markup.markdown import front_matter
from codekeeper.text.markup.sections import is_markdown

PREVIOUS_CHARS = 200
_DEPTH = 64
_PART = re.compile(r'\[(?P<index>[0-9]{1,9})\]|(?:^|(?<=.)\.)(?:(?P<quoted>"(?:[^"\\]|\\.)*+")|(?P<bare>[^.\[\]"]++))')
_BARE_CR_IN_FIRST_LINE = re.compile(r"[^\r\n]*+\r++(?!\n)")
_WIKI_LINK = re.compile(r'\[\[[^\[\]"]++\]\]')
_NUMBERED = re.compile(r"(.+) #([0-9]{1,9})", re.DOTALL)


class ChangedText(NamedTuple):
    text: str
    previous: str | None
    """The old value as JSON text, if there was one and it is short."""


class _Editable(NamedTuple):
    """A parsed text. Its data is a list of documents, since YAML may have several."""

    load: Callable[[str], list[Any]]
    data: list[Any]
    edits: Callable[[int, Path, Any], Iterator[str]]


class _Region(NamedTuple):
    """The part of a text that holds its data. Markdown without front matter is given an empty one."""

    text: str
    form: Format
    start: int
    end: int

    @property
    def data(self) -> str:
        return self.text[self.start : self.end]

    def refusal(self, error: Malformed) -> Refusal:
        fault = Fault.of(self.form, self.text, Malformed(error.problem, self.start + (error.offset or 0)))
        return cannot_set("does_not_parse", f"The file is invalid {fault}.", line=fault.line)


def read_value(name: str, text: str, key: str) -> Any:
    """Return the value of a key, or REMOVE if there is no such key."""
    region = _region(name, text)
    try:
        documents = _open(region.form, region.data).data
    except Malformed as error:
        raise region.refusal(error) from None
    document, path = _locate(documents, key)
    return _lookup(documents[document], path)


def _region(name: str, text: str) -> _Region:
    form = format_of(name)
    start = int(text.startswith("\ufeff"))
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
    return _Region(text, form, start, end)


def set_value(name: str, text: str, key: str, value: str | None) -> ChangedText:
    """Set a key to a value that `parse_value` reads, or with None remove the key."""
    new = REMOVE if value is None else parse_value(value)
    region = _region(name, text)
    text, form, start, end = region
    try:
        changed = _set(form, text[start:end], key, new)
    except Malformed as error:
        raise region.refusal(error) from None
    if "\n" not in text[start:end] and "\r\n" in text:
        return changed._replace(text=tree.splice(text, start, end, changed.text))
    return changed._replace(text=text[:start] + changed.text + text[end:])


def _set(form: Format, text: str, key: str, value: Any) -> ChangedText:
    file = _open(form, text)
    document, path = _locate(file.data, key)
    old = _lookup(file.data[document], path)
    if old is REMOVE and value is REMOVE:
        raise cannot_set("no_such_key", "There is no such key to remove. Send its whole path, as the outline has it.")
    if form == "TOML":
        from codekeeper.text.data import toml_format

        value = toml_format.like(old, value)
    if _same(old, value):
        return ChangedText(text, _short(old))
    expected = _changed(file.data, (document, *path), value)
    for edited in file.edits(document, path, value):
        with suppress(Malformed):
            if _same(file.load(edited), expected):
                return ChangedText(edited, _short(old))
    hint = "No edit changes only that key: an alias may share it, or the key repeats. Edit the text instead."
    raise cannot_set("would_change_more", hint)


def _open(form: Format, text: str) -> _Editable:
    if form == "YAML":
        from codekeeper.text.data import yaml_format

        def data(documents: list[yaml_format.YamlDocument]) -> list[Any]:
            return [{} if each.node.start == each.node.end else each.value for each in documents] or [{}]

        found = yaml_format.documents(text)
        return _Editable(
            lambda edited: data(yaml_format.documents(edited)),
            data(found),
            lambda index, path, value: yaml_format.edits(text, found[index].node if found else None, path, value),
        )
    from codekeeper.text.data import toml_format

    load, edits = (json_format.load, json_format.edits) if form == "JSON" else (toml_format.load, toml_format.edits)
    return _Editable(lambda edited: [load(edited)], [load(text)], lambda _, path, value: edits(text, path, value))


def parse_value(text: str) -> Any:
    """Read a value from its JSON text. Any text that does not set out to be JSON is a string."""

    def finite(number: str) -> float:
        value = float(number)
        if not math.isfinite(value):
            raise cannot_set("invalid_value", f"{number:.40} is no finite number. To send it as a string, quote it.")
        # 3.10 may be a version, and a long number would lose digits.
        if Decimal(number) != Decimal(written := repr(value)) or (
            number != written and "e" not in f"{number}{written}".lower()
        ):
            raise cannot_set("invalid_value", f"{number:.40} would be written as {written}. Send that, or a string.")
        return value

    try:
        value = json.loads(text, parse_float=finite, parse_constant=finite)
        json.dumps(value, ensure_ascii=False).encode()  # An escape can hold half a character.
    except (ValueError, RecursionError):
        if text.lstrip().startswith(("[", "{", '"')) and not _WIKI_LINK.fullmatch(text):
            raise cannot_set("invalid_value", "That value starts as JSON does, and is not valid JSON.") from None
        return text
    level = [value]
    for _ in range(_DEPTH):
        collections = (
            each.values() if isinstance(each, dict) else each for each in level if isinstance(each, dict | list)
        )
        level = [item for items in collections for item in items]
    if level:
        raise cannot_set("invalid_value", f"value is nested over {_DEPTH} deep.")
    return value


def _parse_key(key: str) -> Path:
    path: list[Key] = []
    position = 0
    with suppress(ValueError):
        while len(path) < _DEPTH and (part := _PART.match(key, position)):
            path.append(int(part["index"]) if part["index"] else part["bare"] or json.loads(part["quoted"]))
            str(path[-1]).encode()
            if (position := part.end()) == len(key):
                return tuple(path)
    raise cannot_set("invalid_key", 'Send a key path as the outline has it, such as a.b[0]."c.d".')


def _locate(documents: list[Any], key: str) -> tuple[int, Path]:
    """The document that has most of the path. As in an outline, `key #2` is the second of several."""
    numbered = _NUMBERED.fullmatch(key) if len(documents) > 1 else None
    path = _parse_key(numbered[1] if numbered else key)
    for depth in range(len(path), -1, -1):
        if holders := [index for index, data in enumerate(documents) if _lookup(data, path[:depth]) is not REMOVE]:
            break
    if numbered and 1 <= int(numbered[2]) <= len(holders):
        return holders[int(numbered[2]) - 1], path
    if numbered or len(holders) > 1:
        raise cannot_set(
            "ambiguous_key", f"{len(holders)} documents could take it. Add ` #2` to the key for the second."
        )
    return holders[0], path


def _lookup(data: Any, path: Path) -> Any:
    """REMOVE stands for a key that is not there."""
    for key in path:
        if not ((isinstance(data, dict) and key in data) or (isinstance(data, list) and key in range(len(data)))):
            return REMOVE
        data = cast(Any, data)[key]
    return data


def _changed(data: Any, path: Path, value: Any) -> Any:
    if not path:
        return value
    key = path[0]
    kind = list if isinstance(key, int) else dict
    data = kind() if data is None or data is REMOVE else data
    if not isinstance(data, kind):
        raise cannot_set(
            "wrong_parent", f"The value that would hold {key!r:.100} is no {'list' if kind is list else 'mapping'}."
        )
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
    """Equal with equal types, so 1 is neither `true` nor 1.0. What YAML's aliases share is compared once."""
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
            pending += ((a[key], b[key]) for key in a) if isinstance(a, dict) else zip(a, b, strict=True)
    return True


def _short(value: Any) -> str | None:
    if value is REMOVE:
        return None
    text = ""
    for piece in json.JSONEncoder(ensure_ascii=False, separators=(",", ":"), default=str).iterencode(value):
        if len(text := text + piece) > PREVIOUS_CHARS:
            return None
    return text.encode(errors="backslashreplace").decode()
