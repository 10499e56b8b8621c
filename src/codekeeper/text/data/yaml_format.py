"""This module reads and edits YAML.

It reads libyaml's events, since they tell where each value lies, and no nesting overflows a stack.
"""

import json
import re
import textwrap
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

# In YAML's terms, a node's properties are its anchor and its tag.
_PROPERTIES = re.compile(r"(?:[&!][^\s,\[\]{}]*+(?:\s++|(?<=\s)#.*+)*+)*+")
_ANCHOR = re.compile(r"&[^\s,\[\]{}]++")
_OWN_TAG = re.compile(r"(?:&\S++\s++)?![^!\s]")
_DASH = re.compile(r"(?:\s++|#.*+)*+")
_COMMENT = re.compile(r"[ \t]++#.*")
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
    """A document is one top-level value of a YAML file, with where each part of it lies."""

    value: Any
    node: Node


@dataclass(slots=True)
class _OpenCollection:
    """An open collection is a list or a mapping whose end has not been read yet."""

    node: Node
    value: Any
    anchor: str | None
    key: tuple[str, int] | None = None  # one that waits for its value, and its start
    merges: list[Any] = field(default_factory=list)


def documents(text: str, *, strict: bool = False) -> list[YamlDocument]:
    """Parse every document of a YAML text, or raise `Malformed`.

    A key is its text, as in an outline, so `on` is no boolean. A repeated key passes unless `strict`.
    """
    try:
        return list(_EventReader(text, strict=strict).documents())
    except yaml.MarkedYAMLError as error:
        # An unclosed quote or a key without a colon is noticed only further on.
        context = error.context or ""
        mark = error.problem_mark
        if "scanning a" in context and "block" not in context:
            mark = error.context_mark
        raise Malformed(error.problem or "", mark.index if mark else 0) from None
    except yaml.reader.ReaderError as error:
        raise Malformed(error.reason, max(0, text.find(chr(error.character)))) from None


class _EventReader:
    """An event reader builds values and their nodes from the parser's events, without recursion."""

    def __init__(self, text: str, *, strict: bool) -> None:
        self._text = text
        self._strict = strict
        self._anchors: dict[str | None, Any] = {}
        self._opened: list[_OpenCollection] = []

    def documents(self) -> Iterator[YamlDocument]:
        """Yield each document as its last event is read."""
        event: Any
        for event in yaml.parse(self._text, _LOADER):
            node = Node(event.start_mark.index, event.end_mark.index)
            if isinstance(event, yaml.CollectionStartEvent):
                self._open(event, node)
                continue
            if isinstance(event, yaml.CollectionEndEvent):
                node, value = self._close(node.end)
            elif isinstance(event, yaml.ScalarEvent):
                value = _scalar(event)
                self._anchors[event.anchor] = value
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
        is_mapping = isinstance(event, yaml.MappingStartEvent)
        self._opened.append(_OpenCollection(node, {} if is_mapping else [], event.anchor))

    def _close(self, end: int) -> tuple[Node, Any]:
        closed = self._opened.pop()
        if closed.node.is_block:
            # The parser ends a block only where the next token starts.
            end = closed.node.members[-1].value.end
        closed.node.end = end
        for merged in closed.merges:
            if isinstance(merged, dict):
                closed.value = merged | closed.value
        self._anchors[closed.anchor] = closed.value
        return closed.node, closed.value

    def _add(self, parent: _OpenCollection, event: Any, node: Node, value: Any) -> None:
        """Give a finished value to its parent: as an item, as a key, or as the value of the key that waits."""
        if isinstance(parent.value, list):
            self._add_item(parent, node, value)
        elif parent.key is None:
            self._add_key(parent, event, node)
        else:
            key, start = parent.key
            parent.key = None
            parent.node.members.append(Member(key, start, node))
            is_merge = key == "<<" and self._text.startswith("<<", start)
            if not is_merge:
                parent.value[key] = value
            elif isinstance(value, list):
                parent.merges += value
            else:
                parent.merges.append(value)

    def _add_item(self, parent: _OpenCollection, node: Node, value: Any) -> None:
        members = parent.node.members
        start = node.start
        # In a block, an item starts at its dash.
        if parent.node.is_block:
            if members:
                before_dash = members[-1].value.end
            else:
                before_dash = tree.skip(_PROPERTIES, self._text, parent.node.start)
            start = tree.skip(_DASH, self._text, before_dash)
        members.append(Member(len(members), start, node))
        parent.value.append(value)

    def _add_key(self, parent: _OpenCollection, event: Any, node: Node) -> None:
        if isinstance(event, yaml.ScalarEvent):
            key = event.value
        else:
            key = self._text[node.start : node.end]
        if self._strict and key in parent.value:
            raise Malformed("found a repeated key", node.start)
        start = node.start
        if self._text.endswith("? ", 0, start):
            start -= len("? ")
        parent.key = key, start


def _scalar(event: Any) -> Any:
    """Return a scalar's value by the core schema of YAML 1.2."""
    is_plain = event.tag is None and not event.style
    if len(event.value) < _LONGEST_NUMBER:
        for name, written, read in _CORE_SCHEMA:
            if (is_plain or event.tag == _TAG + name) and written.fullmatch(event.value):
                return read(event.value)
    return event.value


def edits(text: str, root: Node | None, path: Path, value: Any) -> Iterator[str]:
    """Yield texts in which the key at `path` may have this value, or be gone, the neatest first.

    Strings of several lines are tried as `|` blocks, and then in quotes. The caller checks each text.
    """
    for has_blocks in (True, False):
        yield _YamlEditor(text, has_blocks=has_blocks).edit(root, path, value)


class _YamlEditor:
    """A YAML editor changes one value, and indents what it writes as the rest of the file is indented."""

    def __init__(self, text: str, *, has_blocks: bool) -> None:
        self._text = text
        self._has_blocks = has_blocks
        nested = _NESTED_KEY.search(text)
        self._step = nested[2] if nested else "  "
        self._list_step = "" if _FLUSH_LIST.search(text) else self._step

    def edit(self, node: Node | None, path: Path, value: Any) -> str:
        """Return the text with this value at a path from the root `node`, which is None in a file of no documents."""
        text = self._text
        if node is None or node.start == node.end:
            place = len(text) if node is None else node.start
            new = self._block(tree.nested(path, value), "") + "\n"
            if not tree.starts_line(text, place):
                new = "\n" + new
            return tree.splice(text, place, place, new)

        # The parent of `node`, and the member of it whose value `node` is.
        holder = None
        for depth, key in enumerate(path, 1):
            member = tree.member_of(node, key)
            if member is None:
                added = tree.nested(path[depth - 1 :], value)
                is_collection = bool(node.members) or text.endswith(("}", "]"), node.start, node.end)
                if is_collection:
                    return self._add(node, added)
                if holder:
                    return self._replace(*holder, added)
                return text
            if depth == len(path):
                if value is REMOVE:
                    return self._remove(node, member, holder)
                return self._replace(node, member, value)
            holder = (node, member)
            node = member.value
        return text

    def _add(self, node: Node, added: Any) -> str:
        """Add the one member of `added` at the end of a collection."""
        text = self._text
        if not node.is_block:
            inside = Node(tree.skip(_PROPERTIES, text, node.start), node.end, node.members)
            return tree.add_member(text, inside, lambda _indent: _flow(added)[1:-1])
        indent = self._column(node.members[0])
        place = tree.line_end(text, node.end)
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
            if empty == "{}" and not text.strip():
                return text
            return tree.splice(self._text, member.start, member.value.end, empty)
        # The first member may share its line with a dash, and then the second takes its place there.
        following = node.members[1].start
        if member is node.members[0] and not self._text[member.value.end : following].strip():
            return self._text[: member.start] + self._text[following:]
        return text

    def _replace(self, parent: Node, member: Member, value: Any) -> str:
        """Give a member a new value, which keeps the old one's anchor and its kind of quotes or brackets."""
        text = self._text
        old = member.value
        if _OWN_TAG.match(text, old.start, old.end):
            hint = "That value has a tag, which would be lost. Edit the text instead."
            raise tree.cannot_set("would_change_more", hint)
        anchor = _ANCHOR.match(text, old.start, old.end)
        kept_anchor = f" {anchor[0]}" if anchor else ""
        # The first character of a value tells how it is written.
        quote = text[tree.skip(_PROPERTIES, text, old.start) : old.end][:1]
        if _DAY.match(text, old.start, old.end):
            quote = _DATE

        if not parent.is_block:
            return self._replace_in_flow(old, f"{kept_anchor} {_flow(value, quote)}".lstrip())
        if quote in ("[", "{") and old.members and not old.is_block:
            new = f" {_flow(value)}"
        else:
            new = self._member_value(member.key, value, self._column(member), quote)
        return self._replace_in_block(member, kept_anchor + new, is_block_scalar=quote in ("|", ">"))

    def _replace_in_flow(self, old: Node, new: str) -> str:
        # Between braces, a key may have no value, and then it needs no colon either.
        if old.start == old.end:
            new = f" {new}"
            if not self._text.endswith(":", 0, old.start):
                new = f":{new}"
        return tree.splice(self._text, old.start, old.end, new)

    def _replace_in_block(self, member: Member, new: str, *, is_block_scalar: bool) -> str:
        """Put `new` in place of all that follows a member's `:` or `-`."""
        text = self._text
        old = member.value
        start = self._after_indicator(member, past_anchor=False)
        was_one_line = "\n" not in text[start : old.end]
        if was_one_line and "\n" not in new:
            gap = text[start : old.start] or " "
            return tree.splice(text, start, old.end, gap + new.lstrip())

        # A comment on the key's line stays there, since under a `|` it would be text.
        key_line_end = tree.line_end(text, start)
        comment = None
        if was_one_line:
            comment = _COMMENT.search(text, old.end, key_line_end)
        elif old.start > key_line_end or old.is_block or is_block_scalar:
            comment = _COMMENT.search(text, start, key_line_end)
        head, line_end, rest = new.partition("\n")
        if comment:
            head += comment[0]
        end = key_line_end if was_one_line else old.end
        return tree.splice(text, start, end, head + line_end + rest)

    def _after_indicator(self, member: Member, *, past_anchor: bool = True) -> int:
        """Return the offset after a member's `:` or `-`, and after the anchor of its collection if `past_anchor`."""
        text = self._text
        start = member.value.start
        anchor = _ANCHOR.match(text, start)
        if past_anchor and anchor and start < member.value.members[0].start:
            return anchor.end()
        if isinstance(member.key, int):
            return member.start + 1
        return tree.skip(_TO_COLON, text, member.start)

    def _column(self, member: Member) -> str:
        """Return the spaces that would line something up with a member."""
        return " " * (member.start - tree.line_start(self._text, member.start))

    def _block(self, collection: Any, indent: str) -> str:
        """Write a list or a mapping with a member on each line, without the indentation of its first line."""
        if isinstance(collection, list):
            lines = [f"-{self._member_value(0, item, indent)}" for item in collection]
        else:
            lines = [f"{_string(key)}:{self._member_value(key, item, indent)}" for key, item in collection.items()]
        return f"\n{indent}".join(lines)

    def _member_value(self, key: tree.Key, value: Any, indent: str, quote: str = "") -> str:
        """Write what follows the `:` or `-` of a member that is indented so."""
        if isinstance(value, dict | list) and value:
            if isinstance(key, int):
                return f" {self._block(value, indent + '  ')}"
            inner = indent + self._step
            if isinstance(value, list):
                inner = indent + self._list_step
            return f"\n{inner}{self._block(value, inner)}"
        if not isinstance(value, str):
            return f" {_flow(value)}"
        if self._has_blocks and "\n" in value and value.strip() and value.replace("\n", "").isprintable():
            header = " |" if value.endswith("\n") else " |-"
            lines = textwrap.indent(value.removesuffix("\n"), indent + self._step, lambda line: line != "\n")
            return f"{header}\n{lines}"
        return f" {_string(value, quote)}"


def _flow(value: Any, quote: str = "") -> str:
    """Write a value on one line, as it may stand between brackets."""
    if isinstance(value, dict):
        return "{" + ", ".join(f"{_flow(key)}: {_flow(item)}" for key, item in value.items()) + "}"
    if isinstance(value, list):
        return f"[{', '.join(map(_flow, value))}]"
    if isinstance(value, str):
        if quote != "'" and re.search(r"[,\[\]{}:?]", value):
            quote = '"'
        return _string(value, quote)
    text = json.dumps(value)
    # YAML 1.1 takes `1e+20` for a string.
    if isinstance(value, float) and "." not in text:
        return text.replace("e", ".0e")
    return text


def _string(value: str, quote: str = "") -> str:
    """Write a string in the old value's quotes, or else in none if every YAML parser would read that as this string."""
    if value.isprintable():
        if quote == "'":
            return "'" + value.replace("'", "''") + "'"
        is_word = _PLAIN.fullmatch(value) and not _LOOKS_TYPED.fullmatch(value)
        tag = _RESOLVER.resolve(yaml.ScalarNode, value, (True, False))  # type: ignore[no-untyped-call]
        if quote != '"' and is_word and (tag == _TAG + "str" or (quote == _DATE and tag == _TAG + "timestamp")):
            return value
    return _UNPRINTABLE.sub(lambda found: f"\\u{ord(found[0]):04x}", json.dumps(value, ensure_ascii=False))
