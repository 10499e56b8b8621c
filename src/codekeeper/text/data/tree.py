"""This module has what the data formats share: where values lie in a text, and edits to a list between brackets."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from codekeeper.refusal import Refusal
from codekeeper.text.spans import bom_length

Key = str | int
Path = tuple[Key, ...]
REMOVE: Any = object()
"""In place of a value: take the key out."""

_GAP = re.compile(r"(?:\s++|(?://|#).*+|/\*(?s:.*?)\*/)*+")
_REST_OF_LINE = re.compile(r"(?:[ \t]++|(?://|#)[^\r\n]*+|/\*.*?\*/)*+(?=\r?\n|\Z)")
_BLANK_REST = re.compile(r"[ \t]*+(\r?\n|\Z)?")
_INDENT = re.compile(r"[ \t]*+")


class Malformed(Exception):
    """A parser raises this for a text that it rejects. `offset` is None if it gave up without finding a fault."""

    def __init__(self, problem: str, offset: int | None) -> None:
        super().__init__(problem)
        self.problem = problem
        self.offset = offset


@dataclass(slots=True)
class Node:
    """A node says that `text[start:end]` is a value, and where its members lie if it is a list or a mapping."""

    start: int
    end: int
    members: list["Member"] = field(default_factory=list)
    is_block: bool = False  # a YAML collection without brackets


class Member(NamedTuple):
    """A member is one entry of a mapping, or one item of a list, whose key is then its index."""

    key: Key
    start: int  # of its key, or of its value in a list
    value: Node


def cannot_set(reason: str, hint: str, **details: Any) -> Refusal:
    """Return the refusal of a change to a key. `reason` is the cause in a word, for programs."""
    return Refusal("cannot_set", hint, reason=reason, **details)


def member_of(node: Node, key: Key) -> Member | None:
    """Return the member that has this key, if any. Of a key that repeats, the last one counts."""
    return next((member for member in reversed(node.members) if member.key == key), None)


def nested(path: Sequence[Key], value: Any) -> Any:
    """Return `value` inside the new parents that `path` names."""
    for key in reversed(path):
        if isinstance(key, int):
            value = [value]
        else:
            value = {key: value}
    return value


def line_start(text: str, offset: int) -> int:
    """Return the offset at which the line that holds `offset` starts."""
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    """Return the offset of the LF or CRLF that ends this line, or the end of the text."""
    end = text.find("\n", offset)
    if end < 0:
        return len(text)
    if text.endswith("\r", offset, end):
        return end - 1
    return end


def indentation(text: str, offset: int) -> str:
    """Return the spaces and tabs that open the line that holds `offset`."""
    start = line_start(text, offset)
    return text[start : skip(_INDENT, text, start)]


def starts_line(text: str, offset: int) -> bool:
    """Tell whether only indentation comes before `offset` on its line."""
    return not text[line_start(text, offset) : offset].strip(" \t\ufeff")


def skip(pattern: re.Pattern[str], text: str, offset: int) -> int:
    """Return the offset after what the pattern matches at `offset`, or `offset` itself if it matches nothing."""
    found = pattern.match(text, offset)
    return found.end() if found else offset


def after_gap(text: str, offset: int) -> int:
    """Return the offset of the next token, past space and comments."""
    return skip(_GAP, text, offset)


def splice(text: str, start: int, end: int, new: str) -> str:
    """Put `new` in place of `text[start:end]`. Its LFs become CRLFs if the nearest line end is one."""
    nearest = text.find("\n", start)
    if nearest < 0:
        nearest = text.rfind("\n", 0, start)
    if nearest >= 0 and text.endswith("\r", 0, nearest):
        new = new.replace("\n", "\r\n")
    return text[:start] + new + text[end:]


def cut(text: str, start: int, end: int) -> str:
    """Remove `text[start:end]` with the space on one side of it, and its line if nothing else is on that."""
    rest = _BLANK_REST.match(text, end)
    assert rest is not None
    ends_line = rest[1] is not None
    after = text[rest.end() :]
    if starts_line(text, start):
        if not ends_line:
            return text[: skip(_INDENT, text, start)] + after
        return text[: max(line_start(text, start), bom_length(text))] + after
    if not ends_line and not after.startswith(("}", "]", ";")):
        return text[:start] + after
    return text[:start].rstrip(" \t") + text[end:]


def cut_member(text: str, start: int, end: int, comma_before: int | None) -> str:
    """Remove a member of a list with the comma after it, or failing that the one at `comma_before`."""
    comma = after_gap(text, end)
    if text.startswith(",", comma):
        if not text[end:comma].strip():
            return cut(text, start, comma + 1)
        return cut(text[:comma] + text[comma + 1 :], start, end)
    text = cut(text, start, end)
    if comma_before is None:
        return text
    return text[:comma_before] + text[comma_before + 1 :]


def remove_member(text: str, node: Node, member: Member) -> str:
    """Remove a member from between the brackets of `node`, with one of its commas."""
    index = node.members.index(member)
    comma_before = None
    if index > 0:
        comma_before = after_gap(text, node.members[index - 1].value.end)
    return cut_member(text, member.start, member.value.end, comma_before)


def add_member(text: str, node: Node, write: Callable[[str | None], str], space: str = " ") -> str:
    """Add a last member between brackets. `write` takes its indentation, or None if it shares a line."""
    if not node.members:
        return splice(text, node.start + 1, node.start + 1, write(None))
    last = node.members[-1]
    end = last.value.end
    if not starts_line(text, last.start):
        return splice(text, end, end, f",{space}{write(None)}")

    # The new line goes after any comment on the last one, and has a trailing comma if that had.
    indent = indentation(text, last.start)
    new_line = f"\n{indent}{write(indent)}"
    comma = after_gap(text, end)
    if text.startswith(",", comma):
        place = skip(_REST_OF_LINE, text, comma + 1)
        return splice(text, place, place, f"{new_line},")
    place = skip(_REST_OF_LINE, text, end)
    text = splice(text, place, place, new_line)
    return splice(text, end, end, ",")
