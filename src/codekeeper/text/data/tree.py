"""What the data formats share: where values lie in a text, and edits to a bracketed list of members."""

import re
from collections.abc import Callable, Sequence
from dataclasses import dataclass, field
from typing import Any, NamedTuple

from codekeeper.refusal import Refusal

Key = str | int
Path = tuple[Key, ...]
REMOVE: Any = object()
"""In place of a value: take the key out."""

_GAP = re.compile(r"(?:\s++|(?://|#).*+|/\*(?s:.*?)\*/)*+")
_REST_OF_LINE = re.compile(r"(?:[ \t]++|(?://|#)[^\r\n]*+|/\*.*?\*/)*+(?=\r?\n|\Z)")
_BLANK_REST = re.compile(r"[ \t]*+(\r?\n|\Z)?")
_INDENT = re.compile(r"[ \t]*+")


class Malformed(Exception):
    """A text that its parser rejects. `offset` is None if the parser gave up without finding a fault."""

    def __init__(self, problem: str, offset: int | None) -> None:
        super().__init__(problem)
        self.problem = problem
        self.offset = offset


@dataclass(slots=True)
class Node:
    """`text[start:end]` is a value."""

    start: int
    end: int
    members: list["Member"] = field(default_factory=list)
    is_block: bool = False  # a YAML collection without brackets


class Member(NamedTuple):
    key: Key
    start: int  # of its key, or of its value in a list
    value: Node


def cannot_set(reason: str, hint: str, **details: Any) -> Refusal:
    return Refusal("cannot_set", hint, reason=reason, **details)


def member_of(node: Node, key: Key) -> Member | None:
    """Of a key that repeats, the last one counts."""
    return next((member for member in reversed(node.members) if member.key == key), None)


def nested(path: Sequence[Key], value: Any) -> Any:
    """`value` inside the new parents that `path` names."""
    for key in reversed(path):
        value = [value] if isinstance(key, int) else {key: value}
    return value


def line_start(text: str, offset: int) -> int:
    return text.rfind("\n", 0, offset) + 1


def line_end(text: str, offset: int) -> int:
    """The offset of the LF or CRLF that ends this line, or the end of the text."""
    end = text.find("\n", offset)
    return len(text) if end < 0 else max(offset, end - text.endswith("\r", 0, end))


def indentation(text: str, offset: int) -> str:
    start = line_start(text, offset)
    return text[start : skip(_INDENT, text, start)]


def starts_line(text: str, offset: int) -> bool:
    return not text[line_start(text, offset) : offset].strip(" \t\ufeff")


def skip(pattern: re.Pattern[str], text: str, offset: int) -> int:
    found = pattern.match(text, offset)
    return found.end() if found else offset


def after_gap(text: str, offset: int) -> int:
    """The offset of the next token, past space and comments."""
    return skip(_GAP, text, offset)


def splice(text: str, start: int, end: int, new: str) -> str:
    """The LFs of `new` become CRLFs if the nearest line end is one."""
    nearest = text.find("\n", start)
    is_crlf = text.endswith("\r", 0, nearest if nearest >= 0 else line_start(text, start) - 1) and "\n" in text
    return text[:start] + (new.replace("\n", "\r\n") if is_crlf else new) + text[end:]


def cut(text: str, start: int, end: int) -> str:
    """Removes a stretch, and its line if nothing else is on it."""
    rest = _BLANK_REST.match(text, end)
    assert rest is not None
    if starts_line(text, start):
        if rest[1] is None:
            return text[: skip(_INDENT, text, start)] + text[rest.end() :]
        start = max(line_start(text, start), text.startswith("\ufeff"))
        return text[:start] + text[rest.end() :]
    if rest[1] is None and not text.startswith(("}", "]", ";"), rest.end()):
        return text[:start] + text[rest.end() :]
    return text[:start].rstrip(" \t") + text[end:]


def cut_member(text: str, start: int, end: int, comma_before: int | None) -> str:
    """Removes a member of a list with the comma after it, or failing that the one at `comma_before`."""
    comma = after_gap(text, end)
    if text.startswith(",", comma):
        if not text[end:comma].strip():
            return cut(text, start, comma + 1)
        return cut(text[:comma] + text[comma + 1 :], start, end)
    text = cut(text, start, end)
    return text if comma_before is None else text[:comma_before] + text[comma_before + 1 :]


def remove_member(text: str, node: Node, member: Member) -> str:
    index = node.members.index(member)
    comma = after_gap(text, node.members[index - 1].value.end) if index else None
    return cut_member(text, member.start, member.value.end, comma)


def add_member(text: str, node: Node, write: Callable[[str | None], str], space: str = " ") -> str:
    """Adds a last member between brackets. `write` takes its indentation, or None if it shares a line."""
    if not node.members:
        return splice(text, node.start + 1, node.start + 1, write(None))
    last = node.members[-1]
    end = last.value.end
    comma = after_gap(text, end)
    has_comma = text.startswith(",", comma)
    if not starts_line(text, last.start):
        return splice(text, end, end, f",{space}{write(None)}")
    indent = indentation(text, last.start)
    place = skip(_REST_OF_LINE, text, comma + 1 if has_comma else end)
    text = splice(text, place, place, f"\n{indent}{write(indent)}{',' * has_comma}")
    return text if has_comma else splice(text, end, end, ",")
