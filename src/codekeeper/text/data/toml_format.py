"""This module reads and edits TOML. `tomllib` judges a text, and a scan of a valid one finds its tables and keys."""

import datetime
import json
import re
import tomllib
from collections import Counter
from collections.abc import Iterator
from contextlib import suppress
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from codekeeper.text.data import tree
from codekeeper.text.data.tree import REMOVE, Malformed, Member, Node, Path

_STRING = r""""(?:[^"\\\n]++|\\.)*+"|'[^'\n]*+'"""
_PART = re.compile(rf"[\w-]++|{_STRING}")
_KEY = re.compile(rf"(?:[\w. \t-]++|{_STRING})++")
_LONG_STRING = r'"""(?:[^"\\]++|\\(?s:.)|"(?!""))*+"{3,5}' + r"|'''(?s:.*?)'{3,5}"
_SCALAR = re.compile(rf"{_LONG_STRING}|{_STRING}|[^\s,\]}}#]++(?: \d[^\s,\]}}#]*+)?")
_BARE = re.compile(r"[A-Za-z0-9_-]+")
_DAY = re.compile(r"\d{4}-\d\d-\d\d|\d\d:\d\d")
_PLACE = re.compile(r" \(at (?:line (\d+), column \d+|end of document)\)")
# tomllib's time and memory grow with the square of a key's parts.
_LONG_KEY = re.compile(rf"(?:^|[{{,])[ \t\[]{{0,200}}+(?:(?:{_PART.pattern})[ \t]*+\.[ \t]*+){{100}}", re.MULTILINE)


class _KeyValue(NamedTuple):
    """A key/value pair lies at this path from the table that holds it. A dotted key gives it several parts."""

    path: Path
    member: Member


@dataclass(slots=True)
class _Table:
    """A table is a header with the pairs under it. The root table has no header, and starts at -1."""

    path: Path
    start: int
    header_end: int
    pairs: list[_KeyValue] = field(default_factory=list)

    @property
    def end(self) -> int:
        """Return the offset after its last pair, or else after its header. For an empty root table, that is 0."""
        if not self.pairs:
            return self.header_end
        return self.pairs[-1].member.value.end


def load(text: str) -> dict[str, Any]:
    """Parse a TOML text, or raise `Malformed`."""
    try:
        if _LONG_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = _PLACE.search(str(error))
        offset = len(text)
        if place and place[1]:
            from_that_line = text.split("\n", int(place[1]) - 1)[-1]
            offset -= len(from_that_line)
        raise Malformed(_PLACE.sub("", str(error)), offset) from None
    except (RecursionError, ValueError):
        raise Malformed("it is nested too deeply, or a number is too long", None) from None


def with_type_of(old: Any, value: Any) -> Any:
    """Return a string that replaces a date or a time as one too, if it can be. JSON has no dates to send."""
    replaces_date = isinstance(old, datetime.date | datetime.time) and isinstance(value, str)
    if replaces_date and _DAY.match(value) and _SCALAR.fullmatch(value):
        with suppress(Malformed):
            return load(f"v = {value}")["v"]
    return value


def edits(text: str, path: Path, value: Any) -> Iterator[str]:
    """Yield texts in which the key at `path` may have this value, or be gone, the neatest first.

    The caller checks each one.
    """
    yield from _edits(text, path, value)
    # An array of tables that gains any other value has to be written anew, between brackets.
    if isinstance(path[-1], int) and value is not REMOVE:
        items: Any = load(text)
        for key in path[:-1]:
            items = items[key]
        yield from _edits(text, path[:-1], [*items[: path[-1]], value, *items[path[-1] + 1 :]])


def _edits(text: str, path: Path, value: Any) -> Iterator[str]:
    tables = _scan_tables(text)
    for table in tables:
        for pair in table.pairs:
            pair_path = table.path + pair.path
            if not _is_under(path, pair_path):
                continue
            inner = path[len(pair_path) :]
            if not inner and value is REMOVE:
                yield from _removed(tree.cut(text, pair.member.start, pair.member.value.end), path)
            else:
                yield from _inline_edits(text, pair.member.value, inner, value)
            return

    # No single pair holds the key, so it is new, or it names a table.
    if value is REMOVE:
        yield from _removed(_without_path(text, tables, path, keep_header=False), path)
    elif isinstance(value, dict) and any(table.path == path for table in tables):
        emptied = _without_path(text, tables, path, keep_header=True)
        table = next(table for table in _scan_tables(emptied) if table.path == path)
        yield _with_pairs(emptied, table, _lines(value))
    else:
        yield from _added(_without_path(text, tables, path, keep_header=False), path, value)


def _is_under(path: Path, parent: Path) -> bool:
    """Tell whether a path is `parent` itself or lies inside it."""
    return path[: len(parent)] == parent


def _removed(text: str, path: Path) -> Iterator[str]:
    """Yield a text from which `path` was taken out, and then the same with an empty parent in its place."""
    yield text
    # A parent that only its last member implied has to be written out.
    if len(path) > 1:
        yield from _added(text, path[:-1], [] if isinstance(path[-1], int) else {})


def _without_path(text: str, tables: list[_Table], path: Path, *, keep_header: bool) -> str:
    """Take out the headers and keys at or under `path`. Comments stay."""
    pieces: list[str] = []
    done = 0
    for table in tables:
        spans = []
        if _is_under(table.path, path) and not (keep_header and table.path == path):
            spans.append((table.start, table.header_end))
        for pair in table.pairs:
            if _is_under(table.path + pair.path, path):
                spans.append((pair.member.start, pair.member.value.end))

        for start, end in spans:
            lines_start = tree.line_start(text, start)
            lines_end = text.find("\n", end) + 1 or len(text)
            kept = text[done:lines_start]
            # The blank line above a header goes with it.
            if start == table.start and kept.endswith(("\n\n", "\n\r\n")):
                kept = kept[: tree.line_start(kept, len(kept) - 1)]
            pieces.append(kept)
            pieces.append(tree.cut(text[lines_start:lines_end], start - lines_start, end - lines_start))
            done = lines_end
    return "".join([*pieces, text[done:]])


def _added(text: str, path: Path, value: Any) -> Iterator[str]:
    """Yield the ways to write a key that the text lacks: under a header of its own, and then as a pair."""
    tables = _scan_tables(text)
    parents = [table for table in tables if _is_under(path[:-1], table.path)]
    table = max(parents, key=lambda parent: len(parent.path))
    # An index below here starts a list, unless it adds to an array of tables.
    below = path[len(table.path) :]
    keys, from_index = _split_at_index(below)
    whole = tree.nested(from_index, value)
    name = table.path + keys

    if from_index and isinstance(whole[0], dict):
        yield _with_table(text, tables, name, "[[{}]]", whole[0])
    # What dotted keys have begun cannot go on under a header.
    is_dotted = any(pair.path[0] == below[0] for pair in table.pairs)
    if not is_dotted:
        if isinstance(whole, dict) and (whole or not table.pairs or len(keys) > 1):
            yield _with_table(text, tables, name, "[{}]", whole)
        if len(keys) > 1:
            yield _with_table(text, tables, name[:-1], "[{}]", {name[-1]: whole})
    yield _with_pairs(text, table, [f"{_dotted(keys)} = {_write(whole)}"])


def _split_at_index(path: Path) -> tuple[Path, Path]:
    """Split a path before its first index. Only the part before that can be written as a dotted key."""
    for depth, key in enumerate(path):
        if isinstance(key, int):
            return path[:depth], path[depth:]
    return path, ()


def _with_pairs(text: str, table: _Table, lines: list[str]) -> str:
    """Add lines at the end of a table, indented as its last one is."""
    if not table.end:
        new = "".join(f"{line}\n" for line in lines)
        if text.startswith("["):
            new += "\n"
        return tree.splice(text, 0, 0, new)
    last_start = table.start
    if table.pairs:
        last_start = table.pairs[-1].member.start
    indent = tree.indentation(text, last_start)
    place = tree.line_end(text, table.end)
    return tree.splice(text, place, place, "".join(f"\n{indent}{line}" for line in lines))


def _with_table(text: str, tables: list[_Table], path: Path, header: str, value: dict[Any, Any]) -> str:
    """Add a table after the last of its nearest relatives. `header` has `{}` where its name goes."""
    ancestor = path
    while not any(_is_under(table.path, ancestor) for table in tables):
        ancestor = ancestor[:-1]
    last = next(table for table in reversed(tables) if _is_under(table.path, ancestor))

    new = "\n".join([header.format(_dotted(path)), *_lines(value)])
    if last.end:
        place = tree.line_end(text, last.end)
        return tree.splice(text, place, place, f"\n\n{new}")
    if not text or text.endswith("\n"):
        return tree.splice(text, len(text), len(text), f"{new}\n")
    return tree.splice(text, len(text), len(text), f"\n{new}")


def _inline_edits(text: str, node: Node, path: Path, value: Any) -> Iterator[str]:
    """Yield the edits of a path inside the value of a pair. An empty path means that value itself."""
    if not path:
        yield tree.splice(text, node.start, node.end, _in_style_of(text, node, value))
        return
    keyed = [(_member_path(member), member) for member in node.members]
    for keys, member in keyed:
        if _is_under(path, keys) and (value is not REMOVE or path != keys):
            yield from _inline_edits(text, member.value, path[len(keys) :], value)
            return

    # With dotted keys, several members can lie under one path. They are removed one at a time.
    under_path = [member for keys, member in keyed if _is_under(keys, path)]
    if under_path:
        text = tree.remove_member(text, node, under_path[0])
        if value is not REMOVE or len(under_path) > 1:
            yield from _inline_edits(text, _scan_value(text, node.start), path, value)
            return
        yield text
        if len(path) > 1:
            yield from _inline_edits(text, _scan_value(text, node.start), path[:-1], {})
    elif value is REMOVE:
        yield text
    elif isinstance(path[0], int):
        yield tree.add_member(text, node, lambda _indent: _write(tree.nested(path[1:], value)))
    else:
        keys, from_index = _split_at_index(path)
        pair = f"{_dotted(keys)} = {_write(tree.nested(from_index, value))}"
        if not node.members:
            pair = f" {pair} "
        yield tree.add_member(text, node, lambda _indent: pair)


def _in_style_of(text: str, old: Node, value: Any) -> str:
    """Write a value as the old one was written: with an item on each line, or in single quotes."""
    if isinstance(value, list) and value and old.members and tree.starts_line(text, old.members[0].start):
        inner = tree.indentation(text, old.members[0].start)
        outer = tree.indentation(text, old.start)
        items = "".join(f"{inner}{_write(item)},\n" for item in value)
        return f"[\n{items}{outer}]"
    if text.startswith("'", old.start) and isinstance(value, str) and value.isprintable() and "'" not in value:
        return f"'{value}'"
    return _write(value)


def _member_path(member: Member) -> Path:
    if isinstance(member.key, int):
        return (member.key,)
    return _key_path(member.key)


def _scan_tables(text: str) -> list[_Table]:
    """Return the tables of a valid text in their order, the root table first."""
    tables = [_Table((), -1, 0)]
    array_lengths: Counter[Path] = Counter()
    position = tree.after_gap(text, 0)
    while position < len(text):
        if text[position] == "[":
            tables.append(_scan_header(text, position, array_lengths))
        else:
            member = _scan_pair(text, position)
            tables[-1].pairs.append(_KeyValue(_member_path(member), member))
        position = tree.after_gap(text, tables[-1].end)
    return tables


def _scan_header(text: str, start: int, array_lengths: Counter[Path]) -> _Table:
    """Return the table that a header opens. `array_lengths` counts the items of each array of tables so far."""
    is_array_item = text.startswith("[[", start)
    brackets = 2 if is_array_item else 1
    key_end = tree.skip(_KEY, text, start + brackets)
    parts = _key_path(text[start + brackets : key_end])
    path: Path = ()
    for depth, part in enumerate(parts, 1):
        path += (part,)
        if is_array_item and depth == len(parts):
            array_lengths[path] += 1
        # The name of an array of tables stands for its latest item.
        if array_lengths[path]:
            path += (array_lengths[path] - 1,)
    return _Table(path, start, key_end + brackets)


def _scan_pair(text: str, start: int) -> Member:
    equals = tree.skip(_KEY, text, start)
    return Member(text[start:equals], start, _scan_value(text, tree.after_gap(text, equals + 1)))


def _scan_value(text: str, start: int) -> Node:
    if text[start] not in "[{":
        return Node(start, tree.skip(_SCALAR, text, start))
    members: list[Member] = []
    position = tree.after_gap(text, start + 1)
    while text[position] not in "]}":
        if text[start] == "{":
            member = _scan_pair(text, position)
        else:
            member = Member(len(members), position, _scan_value(text, position))
        members.append(member)
        position = tree.after_gap(text, member.value.end)
        if text[position] == ",":
            position = tree.after_gap(text, position + 1)
    return Node(start, position + 1, members)


def _key_path(key: str) -> Path:
    """Return the parts of a dotted key, without their quotes."""
    parts = []
    for part in _PART.findall(key):
        if part[0] in "\"'":
            part = load(f"v = {part}")["v"]
        parts.append(part)
    return tuple(parts)


def _dotted(path: Path) -> str:
    """Write a path as a dotted key, without its indexes."""
    keys = [key for key in path if isinstance(key, str)]
    return ".".join(key if _BARE.fullmatch(key) else _write(key) for key in keys)


def _lines(table: dict[Any, Any]) -> list[str]:
    return [f"{_dotted((key,))} = {_write(value)}" for key, value in table.items()]


def _write(value: Any) -> str:
    if value is None:
        raise tree.cannot_set("no_null", "TOML has no null. To take a key out, send remove=true.")
    if value == {}:
        return "{}"
    if isinstance(value, dict):
        return "{ " + ", ".join(_lines(value)) + " }"
    if isinstance(value, list):
        return f"[{', '.join(map(_write, value))}]"
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().replace("+00:00", "Z")
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
