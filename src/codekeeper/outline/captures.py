"""This module runs a language's query and reads its captures as spans. docs/architecture.md explains each."""

import pkgutil
import re
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from importlib.resources import files
from itertools import pairwise

import tree_sitter
from tree_sitter import Node

from codekeeper.outline import names
from codekeeper.outline.languages import LANGUAGES, Language
from codekeeper.outline.spans import Edges, Range, Span, SpanRole, View, with_whole_groups

# A query slows down with every level of the tree that it is inside.
_TREE_DEPTH = 400
# What an error weighs besides its length, when two parses are compared.
_ERROR_BYTES = 200
_ROLES = {"definition": SpanRole.DEFINITION, "label": SpanRole.LABEL, "scope": SpanRole.SCOPE}
_UNLABELLED_DECLARATORS = {"reference_declarator": -1, "parenthesized_declarator": -1, "attributed_declarator": 0}
# After an error, `else if (a) {…}` can pass for a function.
_STATEMENT_WORDS = frozenset(("if", "for", "while", "switch", "catch", "return", "sizeof"))

_Match = dict[str, list[Node]]


def read(language: Language, source: bytes, parsed: bytes) -> list[Span]:
    """Return the spans of a file. `parsed` is what the grammar sees: `source`, with any template tags overwritten."""
    root, view = _parse(language, parsed)
    headers = names.TableHeaders()
    restarts = _restarts(language, parsed, root)
    if not restarts:
        return _CaptureReader(source, view, headers).read(language, root)

    spans = []
    for start, end in pairwise([0, *restarts, len(source)]):
        spans += _read_part(language, source, parsed, headers, start, end)
    # A block tells the place of an error better than the whole, but each may parse alone.
    if not any(span.role is SpanRole.UNPARSED for span in spans):
        spans += _unparsed(root)
    return spans


@cache
def _compiled(language: Language) -> tuple[tree_sitter.Parser, tree_sitter.Query]:
    grammar = tree_sitter.Language(pkgutil.resolve_name(language.grammar)())
    folder = files("codekeeper.outline") / "queries"
    queries = [(folder / f"{name}.scm").read_text("utf-8") for name in language.queries.split()]
    if not language.with_regions:
        queries = [query.partition("; References\n")[0] for query in queries]
    return tree_sitter.Parser(grammar), tree_sitter.Query(grammar, "\n".join(queries))


def _parse(language: Language, source: bytes) -> tuple[Node, View]:
    """Return a syntax tree and the view that it was made from. After an error, the language's respelling is tried."""
    parser, _ = _compiled(language)
    view = language.view(source)
    root = parser.parse(view.text).root_node
    if not root.has_error or language.respell is None:
        return root, view
    respelt = language.respell(view)
    if respelt.text == view.text:
        return root, view
    retried = parser.parse(respelt.text).root_node
    # With restarts, each block that is still broken gets a try of its own.
    if not retried.has_error or (not language.restart and _damage(retried) <= _damage(root)):
        return retried, respelt
    return root, view


def _damage(root: Node) -> int:
    return sum(error.end - error.start + _ERROR_BYTES for error in _unparsed(root))


def _restarts(language: Language, source: bytes, root: Node) -> list[int]:
    """Return where top-level blocks begin in the parts that did not parse."""
    if not (root.has_error and language.restart):
        return []
    if root.is_error:
        broken = [(0, len(source))]
    else:
        broken = [node.byte_range for node in root.children if node.has_error]
    pattern = re.compile(language.restart)
    return [block.start() for start, end in broken for block in pattern.finditer(source, start, end)]


def _read_part(
    language: Language, source: bytes, parsed: bytes, headers: names.TableHeaders, start: int, end: int
) -> list[Span]:
    """Parse a part of a file by itself, and return its spans with their offsets in the whole."""
    root, view = _parse(language, parsed[start:end])
    spans = _CaptureReader(source[start:end], view, headers).read(language, root)
    return [span._replace(start=start + span.start, end=start + span.end) for span in spans]


def _unparsed(root: Node) -> list[Span]:
    """Return what the grammar skipped, and where it made up a token."""
    if not root.has_error:
        return []
    errors = []
    pending = [root]
    while pending:
        node = pending.pop()
        faulty = []
        if not node.is_error:
            faulty = [child for child in node.children if child.has_error]
        if faulty:
            pending += faulty
        else:
            errors.append(Span(*node.byte_range, "", SpanRole.UNPARSED))
    return errors


def _matches(language: Language, root: Node) -> list[_Match]:
    _, query = _compiled(language)
    cursor = tree_sitter.QueryCursor(query)
    cursor.set_max_start_depth(_TREE_DEPTH)
    return [match for _, match in cursor.matches(root)]


class _CaptureReader:
    """A capture reader turns the query's matches into spans, for one file or for one script or style inside it."""

    def __init__(self, source: bytes, view: View, headers: names.TableHeaders) -> None:
        self._source = source
        self._view = view
        self._edges = Edges(source, view)
        self._wrappers: dict[int, Node] = {}
        self._ignored: set[int] = set()
        self._headers = headers

    def read(self, language: Language, root: Node) -> list[Span]:
        """Return the spans of a tree. Names come last, since comments and wrappers decide where they start and end."""
        named: list[_Match] = []
        arrays: list[Node] = []
        embedded: list[Span] = []
        openers: list[Range] = []
        heredocs: list[Range] = []
        regions: list[Span] = []
        for match in _matches(language, root):
            if not _ROLES.keys().isdisjoint(match):
                named.append(match)
            elif "text" in match:
                regions.append(Span(*match["text"][0].byte_range, "", SpanRole.TEXT))
            elif "code" in match:
                regions.append(Span(*match["code"][0].byte_range, "", SpanRole.CODE))
            elif "comment" in match:
                self._edges.add_comment(*match["comment"][0].byte_range)
            elif "attribute" in match:
                self._edges.add_attribute(*match["attribute"][0].byte_range)
            elif "wrapper" in match:
                self._wrappers[match["wrapped"][0].id] = match["wrapper"][0]
            elif "ignored" in match:
                self._ignored.add(match["ignored"][0].id)
            elif "array" in match:
                arrays += match["array"]
            elif "opener" in match:
                openers.append(match["opener"][0].byte_range)
            elif "heredoc" in match:
                heredocs.append(match["heredoc"][0].byte_range)
            else:
                embedded += self._embedded(match, language.with_regions)
        # Two patterns may find the same definition.
        spans = list(dict.fromkeys(filter(None, map(self._span, named))))
        groups = [*self._view.groups, *zip(sorted(openers), sorted(heredocs), strict=False)]
        if groups:
            spans = list(with_whole_groups(spans, groups, self._view.code or self._view.text))
        if language.with_regions:
            regions += [*self._view.regions(), *filter(None, map(self._name_region, named))]
        return [*self._items(arrays, spans), *spans, *self._view.spans, *regions, *embedded, *_unparsed(root)]

    def _span(self, match: _Match) -> Span | None:
        """Return the span of a definition, a label or a scope, with what wraps it, or None if it is to be left out."""
        if "definition" in match:
            capture = "definition"
        elif "label" in match:
            capture = "label"
        else:
            capture = "scope"
        node = match[capture][0]
        name = self._name(node, match)
        # A name that the parser made up to get past an error is empty.
        if not name or node.id in self._ignored:
            return None
        wrapper = self._wrappers.get(node.id)
        while wrapper and wrapper.id not in self._ignored:
            node = wrapper
            wrapper = self._wrappers.get(node.id)
        start, end = node.byte_range
        if "end" in match:
            end = match["end"][0].end_byte
        if "semicolon" in match and self._source.startswith(b";", end):
            end += 1
        return Span(self._edges.start(start), self._edges.end(start, end), name, _ROLES[capture])

    def _name_region(self, match: _Match) -> Span | None:
        """Return where a definition has the last part of its name. In `Box::size`, `Box` is a use."""
        nodes = match.get("name") or match.get("key")
        if "declarator" in match:
            nodes = [self._innermost(match["declarator"][0])]
        if not nodes:
            return None
        start = nodes[0].start_byte
        end = nodes[-1].end_byte
        after_scope = max(self._source.rfind(mark, start, end) for mark in (b".", b":")) + 1
        return Span(max(start, after_scope), end, "", SpanRole.NAME)

    def _name(self, node: Node, match: _Match) -> str:
        if "key" in match:
            return names.key(self._text(match["key"][0]))
        if "name" in match:
            parts = match["name"]
            name = names.identifier(self._source[parts[0].start_byte : parts[-1].end_byte].decode())
            if "type" in match:
                owner = names.type_name(self._text(match["type"][0]))
                return f"{owner}.{name}"
            return name
        if "type" in match:
            return names.type_name(self._text(match["type"][0]))
        if "declarator" in match:
            name = names.declared(self._text(self._innermost(match["declarator"][0])))
            if name in _STATEMENT_WORDS:
                return ""
            return name
        if "body" in match:
            return names.label(self._source[node.start_byte : match["body"][0].start_byte].decode())
        if "id" in match:
            return names.label(f"{self._text(match['tag'][0]).lower()}#{self._text(match['id'][0])}")
        if "path" in match:
            return ".".join(names.dotted_key(self._text(match["path"][0])))
        if "header" in match:
            return self._headers.name(self._text(match["header"][0]), appends="appends" in match)
        return names.label(self._text(node).removesuffix(";"))

    def _innermost(self, node: Node) -> Node:
        """Return the name at the heart of a C declarator, such as `(*name(int))[3]`."""
        while node.type.endswith("_declarator"):
            if node.type in _UNLABELLED_DECLARATORS and node.named_child_count:
                node = node.named_children[_UNLABELLED_DECLARATORS[node.type]]
                continue
            inner = node.child_by_field_name("declarator")
            if inner is None:
                break
            node = inner
        return node

    def _items(self, arrays: list[Node], spans: list[Span]) -> Iterator[Span]:
        """Yield the items of arrays that hold a key. A list of plain values is read whole."""
        if not arrays:
            return
        starts = sorted(span.start for span in spans)

        def holds_key(node: Node) -> bool:
            first = bisect_left(starts, node.start_byte)
            return first < len(starts) and starts[first] < node.end_byte

        for array in filter(holds_key, arrays):
            for index, item in enumerate(child for child in array.named_children if not child.is_extra):
                if holds_key(item):
                    yield Span(item.start_byte, self._edges.end(*item.byte_range), f"[{index}]", SpanRole.ITEM)

    def _embedded(self, match: _Match, with_regions: bool) -> Iterator[Span]:
        """Yield the spans of a script or a style inside a page, parsed in its own language."""
        for capture, (node, *_) in match.items():
            if capture.startswith("embedded."):
                language = replace(LANGUAGES[capture.removeprefix("embedded.")], with_regions=with_regions)
                yield from _read_part(language, self._source, self._view.text, self._headers, *node.byte_range)

    def _text(self, node: Node) -> str:
        return self._source[node.start_byte : node.end_byte].decode()
