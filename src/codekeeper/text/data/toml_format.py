"""TOML. `tomllib` judges it, and a scan of a valid text finds its tables and keys."""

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


class _Pair(NamedTuple):
    path: Path  # from the table that holds it
    member: Member


@dataclass(slots=True)
class _Table:
    path: Path
    start: int
    header_end: int
    pairs: list[_Pair] = field(default_factory=list)

    @property
    def end(self) -> int:
        return self.pairs[-1].member.value.end if self.pairs else self.header_end


def load(text: str) -> dict[str, Any]:
    try:
        if _LONG_KEY.search(text):
            raise RecursionError
        return tomllib.loads(text)
    except tomllib.TOMLDecodeError as error:
        place = _PLACE.search(str(error))
        rest = text.split("\n", int(place[1]) - 1)[-1] if place and place[1] else ""
        raise Malformed(_PLACE.sub("", str(error)), len(text) - len(rest)) from None
    except (RecursionError, ValueError):
        raise Malformed("it is nested too deeply, or a number is too long", None) from None


def like(old: Any, value: Any) -> Any:
    """JSON has no dates, so a string that replaces a date or a time becomes one if it can."""
    if isinstance(old, datetime.date | datetime.time) and isinstance(value, str) and _DAY.match(value):
        with suppress(Malformed):
            return load(f"v = {value}")["v"] if _SCALAR.fullmatch(value) else value
    return value


def edits(text: str, path: Path, value: Any) -> Iterator[str]:
    """The neatest edit first."""
    yield from _edits(text, path, value)
    # An array of tables that gains any other value has to be written anew, between brackets.
    if isinstance(path[-1], int) and value is not REMOVE:
        items: Any = load(text)
        for key in path[:-1]:
            items = items[key]
        yield from _edits(text, path[:-1], [*items[: path[-1]], value, *items[path[-1] + 1 :]])


def _edits(text: str, path: Path, value: Any) -> Iterator[str]:
    tables = _tables(text)
    for table in tables:
        for pair in table.pairs:
            if _is_under(path, table.path + pair.path):
                inner = path[len(table.path + pair.path) :]
                if not inner and value is REMOVE:
                    yield from _removed(tree.cut(text, pair.member.start, pair.member.value.end), path)
                else:
                    yield from _inline_edits(text, pair.member.value, inner, value)
                return
    if value is REMOVE:
        yield from _removed(_without(text, tables, path, keep_header=False), path)
        return
    if isinstance(value, dict) and any(table.path == path for table in tables):
        emptied = _without(text, tables, path, keep_header=True)
        yield _with_pairs(emptied, next(table for table in _tables(emptied) if table.path == path), _lines(value))
    else:
        yield from _added(_without(text, tables, path, keep_header=False), path, value)


def _is_under(path: Path, parent: Path) -> bool:
    return path[: len(parent)] == parent


def _removed(text: str, path: Path) -> Iterator[str]:
    yield text
    # A parent that only its last member implied has to be written out.
    if len(path) > 1:
        yield from _added(text, path[:-1], [] if isinstance(path[-1], int) else {})


def _without(text: str, tables: list[_Table], path: Path, *, keep_header: bool) -> str:
    """Takes out the headers and keys at or under `path`. Comments stay."""
    pieces: list[str] = []
    done = 0
    for table in tables:
        spans = [
            (pair.member.start, pair.member.value.end)
            for pair in table.pairs
            if _is_under(table.path + pair.path, path)
        ]
        if _is_under(table.path, path) and not (keep_header and table.path == path):
            spans.insert(0, (table.start, table.header_end))
        for start, end in spans:
            first, last = tree.line_start(text, start), text.find("\n", end) + 1 or len(text)
            kept = text[done:first]
            if start == table.start and kept.endswith(("\n\n", "\n\r\n")):
                kept = kept[: tree.line_start(kept, len(kept) - 1)]
            pieces += kept, tree.cut(text[first:last], start - first, end - first)
            done = last
    return "".join([*pieces, text[done:]])


def _added(text: str, path: Path, value: Any) -> Iterator[str]:
    tables = _tables(text)
    table = max((each for each in tables if _is_under(path[:-1], each.path)), key=lambda each: len(each.path))
    rest = path[len(table.path) :]
    # An index below here starts a list, unless it adds to an array of tables.
    keys = next((depth for depth, key in enumerate(rest) if isinstance(key, int)), len(rest))
    whole = tree.nested(rest[keys:], value)
    name = path[: len(table.path) + keys]
    if keys < len(rest) and isinstance(whole[0], dict):
        yield _with_table(text, tables, name, "[[{}]]", whole[0])
    is_dotted = any(pair.path[0] == rest[0] for pair in table.pairs)
    if not is_dotted and isinstance(whole, dict) and (whole or not table.pairs or keys > 1):
        yield _with_table(text, tables, name, "[{}]", whole)
    if not is_dotted and keys > 1:
        yield _with_table(text, tables, name[:-1], "[{}]", {name[-1]: whole})
    yield _with_pairs(text, table, [f"{_dotted(rest[:keys])} = {_write(whole)}"])


def _with_pairs(text: str, table: _Table, lines: list[str]) -> str:
    if not table.end:
        gap = "\n" if text.startswith("[") else ""
        return tree.splice(text, 0, 0, "".join(f"{line}\n" for line in lines) + gap)
    indent = tree.indentation(text, table.pairs[-1].member.start if table.pairs else table.start)
    place = tree.line_end(text, table.end)
    return tree.splice(text, place, place, "".join(f"\n{indent}{line}" for line in lines))


def _with_table(text: str, tables: list[_Table], path: Path, header: str, value: dict[Any, Any]) -> str:
    """A new table goes after the last of its nearest relatives."""
    shared = next(path[:n] for n in range(len(path), -1, -1) if any(_is_under(each.path, path[:n]) for each in tables))
    last = next(table for table in reversed(tables) if _is_under(table.path, shared))
    new = "\n".join([header.format(_dotted(path)), *_lines(value)])
    if not last.end:
        return tree.splice(text, len(text), len(text), f"{new}\n" if text[-1:] in ("", "\n") else f"\n{new}")
    place = tree.line_end(text, last.end)
    return tree.splice(text, place, place, f"\n\n{new}")


def _inline_edits(text: str, node: Node, path: Path, value: Any) -> Iterator[str]:
    if not path:
        old = text[node.start : node.end]
        if isinstance(value, list) and value and node.members and tree.starts_line(text, node.members[0].start):
            inner, outer = tree.indentation(text, node.members[0].start), tree.indentation(text, node.start)
            new = "".join(["[\n", *(f"{inner}{_write(item)},\n" for item in value), outer, "]"])
        elif old.startswith("'") and isinstance(value, str) and value.isprintable() and "'" not in value:
            new = f"'{value}'"
        else:
            new = _write(value)
        yield tree.splice(text, node.start, node.end, new)
        return
    keyed = [((member.key,) if isinstance(member.key, int) else _parts(member.key), member) for member in node.members]
    for keys, member in keyed:
        if _is_under(path, keys) and (value is not REMOVE or path != keys):
            yield from _inline_edits(text, member.value, path[len(keys) :], value)
            return
    if found := next((member for keys, member in keyed if _is_under(keys, path)), None):
        text = tree.remove_member(text, node, found)
        if value is not REMOVE or any(
            _is_under(keys, path) for keys, member in keyed if member is not found and isinstance(member.key, str)
        ):
            yield from _inline_edits(text, _value(text, node.start), path, value)
            return
        yield text
        if len(path) > 1:
            yield from _inline_edits(text, _value(text, node.start), path[:-1], {})
    elif value is REMOVE:
        yield text
    elif isinstance(path[0], int):
        yield tree.add_member(text, node, lambda _indent: _write(tree.nested(path[1:], value)))
    else:
        count = next((depth for depth, key in enumerate(path) if isinstance(key, int)), len(path))
        pair = f"{_dotted(path[:count])} = {_write(tree.nested(path[count:], value))}"
        yield tree.add_member(text, node, lambda _indent: pair if node.members else f" {pair} ")


def _tables(text: str) -> list[_Table]:
    tables = [_Table((), -1, 0)]
    lengths: Counter[Path] = Counter()
    position = tree.after_gap(text, 0)
    while position < len(text):
        if text[position] == "[":
            brackets = 1 + text.startswith("[[", position)
            end = tree.skip(_KEY, text, position + brackets)
            path: Path = ()
            parts = _parts(text[position + brackets : end])
            for depth, part in enumerate(parts, 1):
                path += (part,)
                lengths[path] += brackets == 2 and depth == len(parts)
                path += (lengths[path] - 1,) if lengths[path] else ()
            tables.append(_Table(path, position, end + brackets))
        else:
            member = _pair(text, position)
            tables[-1].pairs.append(_Pair(_parts(str(member.key)), member))
        position = tree.after_gap(text, tables[-1].end)
    return tables


def _pair(text: str, start: int) -> Member:
    equals = tree.skip(_KEY, text, start)
    return Member(text[start:equals], start, _value(text, tree.after_gap(text, equals + 1)))


def _value(text: str, start: int) -> Node:
    if text[start] not in "[{":
        return Node(start, tree.skip(_SCALAR, text, start))
    members: list[Member] = []
    position = tree.after_gap(text, start + 1)
    while text[position] not in "]}":
        is_table = text[start] == "{"
        members.append(_pair(text, position) if is_table else Member(len(members), position, _value(text, position)))
        position = tree.after_gap(text, members[-1].value.end)
        position = tree.after_gap(text, position + (text[position] == ","))
    return Node(start, position + 1, members)


def _parts(key: str) -> Path:
    return tuple(load(f"v = {part}")["v"] if part[0] in "\"'" else part for part in _PART.findall(key))


def _dotted(path: Path) -> str:
    return ".".join(key if _BARE.fullmatch(key) else _write(key) for key in path if isinstance(key, str))


def _lines(table: dict[Any, Any]) -> list[str]:
    return [f"{_dotted((key,))} = {_write(value)}" for key, value in table.items()]


def _write(value: Any) -> str:
    if value is None:
        raise tree.cannot_set("no_null", "TOML has no null. To take a key out, send remove=true.")
    if isinstance(value, dict):
        return f"{{ {', '.join(_lines(value))} }}" if value else "{}"
    if isinstance(value, list):
        return f"[{', '.join(map(_write, value))}]"
    if isinstance(value, datetime.date | datetime.time):
        return value.isoformat().replace("+00:00", "Z")
    return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")
