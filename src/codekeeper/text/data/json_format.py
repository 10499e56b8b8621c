"""This module reads and edits JSON, with comments and trailing commas too."""

import json
import re
from collections.abc import Iterator
from typing import Any

from codekeeper.text.data import tree
from codekeeper.text.data.tree import REMOVE, Malformed, Member, Node, Path

_STRING = r'"(?:[^"\\\n]++|\\.)*+"?'
_COMMENT = re.compile(rf'(?:[^"/]++|{_STRING})*+(//[^\r\n]*+|/\*(?s:.*?)\*/|/\*(?s:.*)|/|\Z)')
_TRAILING_COMMA = re.compile(rf'(?:[\[{{,]\s*+,|[^",\[{{]++|[\[{{]|{_STRING}|,(?!\s*+[\]}}]))*+(,|\Z)')
_BEFORE_CONSTANT = re.compile(rf'(?:[^"NI]++|{_STRING})*+')
_INDENTED = re.compile(r'^[ \t]++(?=["\[{])', re.MULTILINE)
_ESCAPED = re.compile(r"\\u(?!00[0-7])")


def load(text: str, *, strict: bool = False) -> Any:
    """Parse a JSON text, or raise `Malformed`. Comments, trailing commas and NaN pass unless `strict`."""

    def constant(name: str) -> float:
        if strict:
            raise Malformed(f"{name} is not JSON", tree.skip(_BEFORE_CONSTANT, text, 0))
        return float(name)

    try:
        try:
            return json.loads(text, parse_constant=constant)
        except json.JSONDecodeError:
            if strict:
                raise
        plain = _plain(text)
        if not plain.strip():
            return {}
        return json.loads(plain)
    except json.JSONDecodeError as error:
        raise Malformed(error.msg, error.pos) from None
    except (RecursionError, ValueError):
        raise Malformed("it is nested too deeply, or a number is too long", None) from None


def without_comments(text: str) -> str:
    """Return the text with spaces in place of its comments, so that every offset stays the same."""

    def blank(found: re.Match[str]) -> str:
        is_comment = found[1].startswith("//") or (len(found[1]) > 3 and found[1].endswith("*/"))
        if not is_comment:
            return found[0]
        return text[found.start() : found.start(1)] + " " * len(found[1])

    return _COMMENT.sub(blank, text)


def _plain(text: str) -> str:
    """Return the text as standard JSON, with spaces in place of its comments and trailing commas."""

    def blank(found: re.Match[str]) -> str:
        if not found[1]:
            return found[0]
        return found[0][:-1] + " "

    return _TRAILING_COMMA.sub(blank, without_comments(text))


def edits(text: str, path: Path, value: Any) -> Iterator[str]:
    """Yield texts in which the key at `path` may have this value, or be gone. The caller checks each one."""
    plain = _plain(text)
    style = _Style(plain)
    if not plain.strip():
        new = style.write(tree.nested(path, value), "") + "\n"
        if text.strip() and not text.endswith("\n"):
            new = "\n" + new
        yield tree.splice(text, len(text), len(text), new)
        return

    node = Node(tree.after_gap(plain, 0), len(plain.rstrip()))
    for depth, key in enumerate(path, 1):
        node.members = list(_members(plain, node))
        member = tree.member_of(node, key)
        if member is None:
            yield style.add(text, node, key, tree.nested(path[depth:], value))
            return
        if depth < len(path) and not plain.startswith("null", member.value.start):
            node = member.value
        elif value is REMOVE:
            yield tree.remove_member(text, node, member)
        else:
            new = style.write(tree.nested(path[depth:], value), _indent_for(text, plain, member))
            yield tree.splice(text, member.value.start, member.value.end, new)
            return


def _indent_for(text: str, plain: str, member: Member) -> str | None:
    """Return the indentation for a member's new value, or None if that should stay on one line as the old one did."""
    old = text[member.value.start : member.value.end]
    is_one_line_collection = old[0] in "[{" and len(old) > 2 and "\n" not in old
    if is_one_line_collection or not tree.starts_line(plain, member.start):
        return None
    return tree.indentation(text, member.start)


def _members(plain: str, node: Node) -> Iterator[Member]:
    """Yield the members of an object or an array, without looking inside their values."""
    decoder = json.JSONDecoder()
    position = tree.after_gap(plain, node.start + 1)
    index = 0
    while position < node.end - 1:
        start = position
        key: tree.Key = index
        if plain[node.start] == "{":
            key, key_end = decoder.raw_decode(plain, position)
            colon = tree.after_gap(plain, key_end)
            position = tree.after_gap(plain, colon + 1)
        _, end = decoder.raw_decode(plain, position)
        yield Member(key, start, Node(position, end))
        comma = tree.after_gap(plain, end)
        position = tree.after_gap(plain, comma + 1)
        index += 1


class _Style:
    """A style writes new values in the way that a file already indents, spaces and escapes."""

    def __init__(self, plain: str) -> None:
        indented = _INDENTED.search(plain)
        self._is_indented = bool(indented) or '"' not in plain
        self._step = indented[0] if indented else "  "
        is_compact = '":' in plain and '": ' not in plain
        self._space = "" if is_compact else " "
        self._is_ascii = plain.isascii() and bool(_ESCAPED.search(plain))

    def write(self, value: Any, indent: str | None) -> str:
        """Return a value as JSON for a member with this indentation, or on one line if `indent` is None."""
        if indent is None:
            return json.dumps(value, ensure_ascii=self._is_ascii, separators=(f",{self._space}", f":{self._space}"))
        text = json.dumps(value, ensure_ascii=self._is_ascii, indent=self._step, separators=(",", f":{self._space}"))
        return text.replace("\n", f"\n{indent}")

    def add(self, text: str, node: Node, key: tree.Key, value: Any) -> str:
        """Return the text with a last member added to `node`."""
        label = ""
        if isinstance(key, str):
            label = f"{self.write(key, None)}:{self._space}"
        if node.members or not self._is_indented:
            return tree.add_member(text, node, lambda indent: label + self.write(value, indent), self._space)
        outer = tree.indentation(text, node.start)
        inner = outer + self._step
        place = len(text[: node.end - 1].rstrip())
        return tree.splice(text, place, node.end - 1, f"\n{inner}{label}{self.write(value, inner)}\n{outer}")
