"""YAML, read from libyaml's events: they tell where each value lies, and no nesting overflows a stack."""

import json
import re
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import yaml

from codekeeper.text.data import tree
from codekeeper.text.data.tree import REMOVE, Malformed, Member, Node, Path

_LOADER = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_RESOLVER = yaml.resolver.Resolver()
_TAG = "tag:yaml.org,2002:"
# The core schema of YAML 1.2: each type, how it is written, and how that is read. PyYAML knows only YAML 1.1, in which
# `NO` is false and `10:30` is 630.
_CORE_SCHEMA: tuple[tuple[str, re.Pattern[str], Callable[[str], Any]], ...] = (
    ("null", re.compile("null|Null|NULL|~|"), lambda _text: None),
    ("bool", re.compile("true|True|TRUE|false|False|FALSE"), lambda text: text.lower() == "true"),
    ("int", re.compile("[-+]?[0-9]+"), int),
    ("int", re.compile("0o[0-7]+|0x[0-9a-fA-F]+"), lambda text: int(text, 0)),
    ("float", re.compile(r"[-+]?(?:\.[0-9]+|[0-9]+(?:\.[0-9]*)?)(?:[eE][-+]?[0-9]+)?"), float),
    ("float", re.compile(r"[-+]?\.(?:inf|Inf|INF)|\.(?:nan|NaN|NAN)"), lambda text: float(text.replace(".", ""))),
)
# libyaml's time grows with the square of the depth.
_DEPTH = 200
_LONGEST_NUMBER = 400

_PROPERTIES = re.compile(r"(?:[&!][^\s,\[\]{}]*+(?:\s++|(?<=\s)#.*+)*+)*+")
_ANCHOR = re.compile(r"&[^\s,\[\]{}]++")
_OWN_TAG = re.compile(r"(?:&\S++\s++)?![^!\s]")
_DASH = re.compile(r"(?:\s++|#.*+)*+")
_NESTED_KEY = re.compile(r"^( *+)[^\s#-].*:[ \r]*+\n\1( ++)[^\s#-]", re.MULTILINE)
_FLUSH_LIST = re.compile(r"^( *+)[^\s#-].*:[ \r]*+\n\1- ", re.MULTILINE)
_PLAIN = re.compile(r"(?!\.\.\.)[\w./$(](?:[^:#]|:(?=\S)|(?<! )#)*+(?<! )")
# What some version of YAML reads as a number or a boolean.
_LOOKS_TYPED = re.compile(r"[\d_.]++(?:e[-+]?\d++)?|0[ox]\w++|[yn]|yes|no|on|off|true|false|null", re.IGNORECASE)
_DAY = re.compile(r"\d{4}-\d\d-\d\d")
# In place of a quote: JSON has no dates, so a string that replaces a date may be written as one.
_DATE = "date"
_TO_COLON = re.compile(r"""(?:\? )?+(?:"(?:\\.|[^"\\])*+"|'(?:''|[^'])*+')?+(?s:.*?):(?!\S)""")
_UNPRINTABLE = re.compile("[\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff]")


class YamlDocument(NamedTuple):
    value: Any
    node: Node


@dataclass(slots=True)
class _Collection:
    node: Node
    value: Any
    anchor: str | None
    key: tuple[str, int] | None = None  # one that waits for its value, and its start
    merges: list[Any] = field(default_factory=list)


def documents(text: str, *, strict: bool = False) -> list[YamlDocument]:
    """A key is its text, as in an outline, so `on` is no boolean. A repeated key passes unless `strict`."""
    try:
        return list(_Reader(text, strict=strict).documents())
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or a key without a colon is noticed only further on.
        is_late = "scanning a" in (error.context or "") and "block" not in (error.context or "")
        mark = error.context_mark if is_late else error.problem_mark
        raise Malformed(error.problem or "", mark.index if mark else 0) from None
    except yaml.reader.ReaderError as error:
        raise Malformed(error.reason, max(0, text.find(chr(error.character)))) from None


class _Reader:
    def __init__(self, text: str, *, strict: bool) -> None:
        self._text = text
        self._strict = strict
        self._anchors: dict[str | None, Any] = {}
        self._opened: list[_Collection] = []

    def documents(self) -> Iterator[YamlDocument]:
        event: Any
        for event in yaml.parse(self._text, _LOADER):
            node = Node(event.start_mark.index, event.end_mark.index)
            if isinstance(event, yaml.CollectionStartEvent):
                self._open(event, node)
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                node, value = self._close(node.end)
            elif isinstance(event, yaml.ScalarEvent):
                value = self._anchors[event.anchor] = _scalar(event)
                if event.style in ("|", ">"):
                    node.end = node.start + len(self._text[node.start : node.end].rstrip())
            elif isinstance(event, yaml.AliasEvent):
                if event.anchor not in self._anchors:
                    raise Malformed(f"found undefined alias {event.anchor}", node.start)
                value = self._anchors[event.anchor]
            else:
                continue
            if self._opened:
                self._add(self._opened[-1], event, node, value)
            else:
                self._anchors.clear()
                yield YamlDocument(value, node)

    def _open(self, event: Any, node: Node) -> None:
        if len(self._opened) == _DEPTH:
            raise Malformed("it is nested too deeply", None)
        node.is_block = not event.flow_style
        self._anchors[event.anchor] = f"*{event.anchor}"  # for an alias inside the collection itself
        self._opened.append(_Collection(node, {} if isinstance(event, yaml.MappingStartEvent) else [], event.anchor))

    def _close(self, end: int) -> tuple[Node, Any]:
        closed = self._opened.pop()
        closed.node.end = closed.node.members[-1].value.end if closed.node.is_block else end
        for merged in closed.merges:
            closed.value = merged | closed.value if isinstance(merged, dict) else closed.value
        self._anchors[closed.anchor] = closed.value
        return closed.node, closed.value

    def _add(self, parent: _Collection, event: Any, node: Node, value: Any) -> None:
        members = parent.node.members
        if isinstance(parent.value, list):
            start = node.start
            if parent.node.is_block:
                after = members[-1].value.end if members else tree.skip(_PROPERTIES, self._text, parent.node.start)
                start = tree.skip(_DASH, self._text, after)
            members.append(Member(len(members), start, node))
            parent.value.append(value)
        elif parent.key is None:
            key = event.value if isinstance(event, yaml.ScalarEvent) else self._text[node.start : node.end]
            if self._strict and key in parent.value:
                raise Malformed("found a repeated key", node.start)
            parent.key = key, node.start - 2 * self._text.endswith("? ", 0, node.start)
        else:
            (key, start), parent.key = parent.key, None
            members.append(Member(key, start, node))
            if self._text.startswith("<<", start) and key == "<<":
                parent.merges += value if isinstance(value, list) else [value]
            else:
                parent.value[key] = value


def _scalar(event: Any) -> Any:
    is_plain = event.tag is None and not event.style
    if len(event.value) < _LONGEST_NUMBER:
        for name, written, read in _CORE_SCHEMA:
            if (is_plain or event.tag == _TAG + name) and written.fullmatch(event.value):
                return read(event.value)
    return event.value


def edits(text: str, root: Node | None, path: Path, value: Any) -> Iterator[str]:
    """The neatest edit first. Strings of several lines are tried as `|` blocks, and then in quotes."""
    for has_blocks in (True, False):
        yield _Editor(text, has_blocks=has_blocks).edit(root, path, value)


class _Editor:
    def __init__(self, text: str, *, has_blocks: bool) -> None:
        self._text = text
        self._has_blocks = has_blocks
        nested = _NESTED_KEY.search(text)
        self._step = nested[2] if nested else "  "
        self._list_step = "" if _FLUSH_LIST.search(text) else self._step

    def edit(self, node: Node | None, path: Path, value: Any) -> str:
        text = self._text
        if node is None or node.start == node.end:
            place = len(text) if node is None else node.start
            opening = "" if tree.starts_line(text, place) else "\n"
            return tree.splice(text, place, place, f"{opening}{self._block(tree.nested(path, value), '')}\n")
        holder = None
        for depth, key in enumerate(path, 1):
            if (member := tree.member_of(node, key)) is None:
                if node.members or text.endswith(("}", "]"), node.start, node.end):
                    return self._add(node, tree.nested(path[depth - 1 :], value))
                return self._replace(*holder, tree.nested(path[depth - 1 :], value)) if holder else text
            if depth == len(path):
                return self._remove(node, member, holder) if value is REMOVE else self._replace(node, member, value)
            holder, node = (node, member), member.value
        return text

    def _add(self, node: Node, added: Any) -> str:
        text = self._text
        if not node.is_block:
            inside = Node(tree.skip(_PROPERTIES, text, node.start), node.end, node.members)
            return tree.add_member(text, inside, lambda _indent: _flow(added)[1:-1])
        indent, place = self._column(node.members[0]), tree.line_end(text, node.end)
        return tree.splice(text, place, place, f"\n{indent}{self._block(added, indent)}")

    def _remove(self, node: Node, member: Member, holder: tuple[Node, Member] | None) -> str:
        if not node.is_block:
            return tree.remove_member(self._text, node, member)
        text = tree.cut(self._text, member.start, member.value.end)
        if len(node.members) == 1:
            # Nothing at all would be null.
            empty = "[]" if isinstance(member.key, int) else "{}"
            if holder:
                place = self._after_indicator(holder[1])
                return tree.splice(text, place, place, f" {empty}")
            # Blank front matter is still front matter, but with only a comment in it, that would be a heading.
            is_blank = empty == "{}" and not text.strip()
            return text if is_blank else tree.splice(self._text, member.start, member.value.end, empty)
        following = node.members[1].start
        if member is node.members[0] and not self._text[member.value.end : following].strip():
            return self._text[: member.start] + self._text[following:]
        return text

    def _replace(self, parent: Node, member: Member, value: Any) -> str:
        text, old = self._text, member.value
        if _OWN_TAG.match(text, old.start, old.end):
            raise tree.cannot_set(
                "would_change_more", "That value has a tag, which would be lost. Edit the text instead."
            )
        anchor = _ANCHOR.match(text, old.start, old.end)
        kept = f" {anchor[0]}" if anchor else ""
        quote = text[tree.skip(_PROPERTIES, text, old.start) : old.end][:1]
        if _DAY.match(text, old.start, old.end):
            quote = _DATE
        if not parent.is_block:
            gap = "" if old.start < old.end else " " if text.endswith(":", 0, old.start) else ": "
            return tree.splice(text, old.start, old.end, gap + f"{kept} {_flow(value, quote)}".lstrip())
        if quote in ("[", "{") and old.members and not old.is_block:
            new = f" {_flow(value)}"
        else:
            new = self._after(member.key, value, self._column(member), quote)
        start = self._after_indicator(member, past_anchor=False)
        if "\n" not in new and "\n" not in text[start : old.end]:
            gap = text[start : old.start] or " "
            return tree.splice(text, start, old.end, gap + (kept + new).lstrip())
        # A comment on the key's line stays there, since under a `|` it would be text.
        is_one_line = "\n" not in text[start : old.end]
        first_end = tree.line_end(text, start)
        comment = re.search(r"[ \t]++#.*", text[old.end if is_one_line else start : first_end])
        is_remark = comment and (is_one_line or old.start > first_end or old.is_block or quote in ("|", ">"))
        head, line_end, rest = (kept + new).partition("\n")
        if comment and is_remark:
            head += comment[0]
        return tree.splice(text, start, first_end if is_one_line else old.end, head + line_end + rest)

    def _after_indicator(self, member: Member, *, past_anchor: bool = True) -> int:
        """The offset after a member's `:` or `-`."""
        text, start = self._text, member.value.start
        if past_anchor and (anchor := _ANCHOR.match(text, start)) and start < member.value.members[0].start:
            return anchor.end()
        if isinstance(member.key, int):
            return member.start + 1
        return tree.skip(_TO_COLON, text, member.start)

    def _column(self, member: Member) -> str:
        return " " * (member.start - tree.line_start(self._text, member.start))

    def _block(self, collection: Any, indent: str) -> str:
        """Without the indentation of its first line."""
        if isinstance(collection, list):
            lines = [f"-{self._after(0, item, indent)}" for item in collection]
        else:
            lines = [f"{_string(key)}:{self._after(key, item, indent)}" for key, item in collection.items()]
        return f"\n{indent}".join(lines)

    def _after(self, key: tree.Key, value: Any, indent: str, quote: str = "") -> str:
        """What follows the `:` or `-` of a member that is indented so."""
        if isinstance(value, dict | list) and value:
            if isinstance(key, int):
                return f" {self._block(value, indent + '  ')}"
            inner = indent + (self._list_step if isinstance(value, list) else self._step)
            return f"\n{inner}{self._block(value, inner)}"
        if not isinstance(value, str):
            return f" {_flow(value)}"
        if self._has_blocks and "\n" in value and value.strip() and value.replace("\n", "").isprintable():
            lines = (line and indent + self._step + line for line in value.removesuffix("\n").split("\n"))
            return "\n".join([" |" if value.endswith("\n") else " |-", *lines])
        return f" {_string(value, quote)}"


def _flow(value: Any, quote: str = "") -> str:
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, str):
        return _string(value, '"' if quote != "'" and re.search(r"[,\[\]{}:?]", value) else quote)
    text = json.dumps(value)
    # YAML 1.1 takes `1e+20` for a string.
    return text.replace("e", ".0e") if isinstance(value, float) and "." not in text else text


def _string(value: str, quote: str = "") -> str:
    """In the quotes that the old value had, and else in none if every YAML parser would read that as this string."""
    if value.isprintable():
        if quote == "'":
            return "'" + value.replace("'", "''") + "'"
        is_word = _PLAIN.fullmatch(value) and not _LOOKS_TYPED.fullmatch(value)
        tag = _RESOLVER.resolve(yaml.ScalarNode, value, (True, False))  # type: ignore[no-untyped-call]
        if quote != '"' and is_word and (tag == _TAG + "str" or (quote == _DATE and tag == _TAG + "timestamp")):
            return value
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))
