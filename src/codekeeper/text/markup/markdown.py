"""This module finds the headings and the front matter of a CommonMark document."""

import re
from collections.abc import Iterator
from typing import NamedTuple


class Heading(NamedTuple):
    """A heading has its title as it is written, and a level that counts from 1."""

    title: str
    level: int
    start: int
    """The offset of its first line."""


class FrontMatter(NamedTuple):
    """Front matter lies at `text[start:end]`, between its fences. The rest of the page starts at `body`."""

    is_toml: bool
    start: int
    end: int
    body: int


_FRONT_MATTER_OPENING = re.compile(r"(---|\+\+\+)[ \t\r]*+\n")
# Comments and blank lines, and then a key. Without one, the `---` is a rule and a `#` a heading.
_MAPPING = re.compile(
    r"""(?:[ \t\r]*+(?:\#.*+)?\n)*+ [ ]*+
    (?: \{ | \?\s | (?:"[^"\n]*+"|'[^'\n]*+')[ ]*+: | (?![-+]\s|[*>|`!\[])[^\s\#].*?:(?:\s|\Z) )""",
    re.VERBOSE,
)
_FRONT_MATTER_CLOSING = {
    "---": re.compile(r"^(?:---|\.\.\.)[ \t\r]*+$", re.MULTILINE),
    "+++": re.compile(r"^\+\+\+[ \t\r]*+$", re.MULTILINE),
}
_LONE_CR = re.compile(r"\r(?!\n)")
# A stray `$$` must not hide much, so a formula ends at a heading or a fence, and inside a line at a blank line too.
_IN_MATH = r"[^$\n]++|\$(?!\$)|\n(?! {0,3}(?:#{1,6}\s|```|~~~))"
_MATH = re.compile(
    rf"(?P<block>^ {{0,3}}\$\$(?:{_IN_MATH})*+\$\$)|\$\$(?:(?!\n[ \t\r]*+\n)(?:{_IN_MATH}))*+\$\$", re.MULTILINE
)
_JSX = re.compile(r"^[ \t]*+(?:<(?!!--).*+|\{/\*(?:[^*{]++|\*(?!/)|\{(?!/\*))*+\*/\})", re.MULTILINE)
_DEEPLY_INDENTED = re.compile(r"^([ \t]{4,}+|[ ]*+\t[ \t]*+)((?:#{1,6}[ \t]|```|~~~)[^\r\n]*+)", re.MULTILINE)


def headings(text: str) -> Iterator[Heading]:
    """Yield the headings that are outside lists, quotes, code, tables, formulas and front matter."""
    offset = front_matter_end(text)
    return _headings(text[offset:], offset)


def mdx_headings(text: str) -> Iterator[Heading]:
    """Yield the headings of an MDX page.

    MDX has no HTML blocks and no indented code, so a heading may follow a tag, or be indented inside one.
    """
    offset = front_matter_end(text)
    source = _JSX.sub(_blank, text[offset:])
    # The indentation moves to the end of its line, so that the other lines keep their offsets.
    source = _DEEPLY_INDENTED.sub(lambda line: line[2] + " " * len(line[1]), source)
    return _headings(source, offset)


def _blank(found: re.Match[str]) -> str:
    return "\n".join(" " * len(line) for line in found[0].split("\n"))


def _hide_formula(formula: re.Match[str]) -> str:
    """Blank out a formula that is a block of several lines, in which a lone `=` would underline a heading."""
    if formula["block"] and "\n" in formula["block"]:
        return _blank(formula)
    return formula[0]


def _headings(source: str, offset: int) -> Iterator[Heading]:
    import pyromark

    # CommonMark ends a line at a lone CR too, but our lines end only at LF.
    source = _LONE_CR.sub(" ", source)
    if "$$" in source:
        source = _MATH.sub(_hide_formula, source)
    data = source.encode()
    passed = block_end = 0
    for event, span in pyromark.events_with_range(source, options=pyromark.Options.ENABLE_TABLES):
        if span["start"] < block_end or not isinstance(event, dict) or "Start" not in event:
            continue
        tag = event["Start"]
        block_end = span["end"]
        if isinstance(tag, dict) and "Heading" in tag:
            start = data.rfind(b"\n", 0, span["start"]) + 1
            offset += len(data[passed:start].decode())
            passed = start
            level = int(tag["Heading"]["level"].removeprefix("H"))
            yield Heading(_title(data[start:block_end].decode()), level, offset)


def front_matter(text: str) -> FrontMatter | None:
    """Find a page's front matter: TOML between `+++` lines, or between `---` lines a YAML mapping or nothing."""
    # pyromark's own option also takes `---` blocks in the middle of a document for metadata.
    opening = _FRONT_MATTER_OPENING.match(text)
    if not opening:
        return None
    closing = _FRONT_MATTER_CLOSING[opening[1]].search(text, opening.end())
    if not closing:
        return None
    block = FrontMatter(opening[1] == "+++", opening.end(), closing.start(), min(closing.end() + 1, len(text)))
    inside = text[block.start : block.end]
    # A rule has a blank line after it, and so may front matter, but then not a heading.
    if inside.lstrip(" \t\r").startswith("\n") and re.search(r"^#{1,6} ", inside, re.MULTILINE):
        return None
    if block.is_toml or not inside.strip() or _MAPPING.match(inside):
        return block
    return None


def front_matter_end(text: str) -> int:
    """Return the offset at which a page's body starts, which is 0 if it has no front matter."""
    block = front_matter(text)
    return block.body if block else 0


def _title(source: str) -> str:
    """Return a heading's title, without its underline or the hashes on either side."""
    *underlined, last = (line.strip(" \t\r") for line in source.rstrip("\n").split("\n"))
    if underlined:
        return " ".join(underlined)
    title = last.lstrip("#")
    unclosed = title.rstrip("#")
    if unclosed.endswith((" ", "\t")):
        title = unclosed
    return title.strip(" \t")
