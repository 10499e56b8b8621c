"""This module finds the section titles of a reStructuredText document, by the rules that docutils follows."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

from codekeeper.text.markup.markdown import Heading

_PUNCTUATION = r"[!-/:-@\[-`{-~]"
_ADORNMENT = re.compile(rf"({_PUNCTUATION})\1*+$")
_QUOTED = re.compile(_PUNCTUATION)
# A bullet, line block, comment, directive, target or field: whatever else belongs to it is indented.
_MARKER = re.compile(r"(?:[-+*•‣⁃|]|\.\.|__|:(?![: ])(?:[^:\\]|\\.|:(?![ `]|$))*+(?<! ):)(?: |$)")
_ARGUMENT = r"(?:[a-zA-Z][\w-]*+|<[^<>]++>)"
_OPTION = rf"(?:[-+][a-zA-Z0-9](?: ?{_ARGUMENT})?|(?:--|/)[a-zA-Z0-9][\w-]*+(?:[ =]{_ARGUMENT})?)"
_DESCRIBED_OPTION = re.compile(rf"{_OPTION}(?:, {_OPTION})*+  ", re.ASCII)
_ENUMERATOR = re.compile(r"(\((?=[\w#]+\)))?([0-9]{1,99}|[a-zA-Z#]|[ivxlcdm]+|[IVXLCDM]+)([.)])(?: |$)")
_ROMAN = re.compile(r"[ivxlcdm]+|[IVXLCDM]+")
_ROMAN_DIGITS = {"i": 1, "v": 5, "x": 10, "l": 50, "c": 100, "d": 500, "m": 1_000}
_DOCTEST = re.compile(r">>>(?: |$)")
_GRID_TABLE = re.compile(r"\+-[-+]+-\+$")
_SIMPLE_TABLE = re.compile(r"=++(?: ++=++)++$")
_SIMPLE_TABLE_BORDER = re.compile(r"=[ =]*+$")
# A shorter adornment counts only when it spans the whole title.
_LONG_ADORNMENT = 4


def headings(text: str) -> Iterator[Heading]:
    """Yield the section titles in order, each with the level that its style of adornment has in this document."""
    source = text.split("\n")
    # Two blank lines at the end let every rule look ahead freely.
    lines = [line.rstrip() for line in text.replace("\f", " ").replace("\v", " ").replace("\t", "  ").split("\n")]
    lines += "", ""
    levels: dict[str, int] = {}
    depth = index = passed = offset = 0
    while index < len(source):
        if not _is_flush(lines[index]):
            index += 1
            continue
        end, style = _block(lines, index)
        # A style takes the next level when it is first seen, and a title that skips a level is none.
        if style:
            level = levels.get(style, len(levels) + 1)
            if level <= depth + 1:
                levels[style] = level
                depth = level
                offset += sum(len(line) + 1 for line in source[passed:index])
                passed = index
                yield Heading(source[end - 2].strip(), level, offset)
        index = end


def _is_flush(line: str) -> bool:
    return line != "" and line[0] != " "


def _block(lines: list[str], index: int) -> tuple[int, str | None]:
    """Return where the block that starts at an unindented line ends, and its style of adornment if it is a title."""
    line = lines[index]
    if not lines[index + 1] and line[-1] not in ":=":  # Most blocks: one line that opens no literal block or table.
        return index + 1, None
    if _MARKER.match(line) or _DESCRIBED_OPTION.match(line) or _is_numbered_item(line, lines[index + 1]):
        return index + 1, None
    if _DOCTEST.match(line):
        return lines.index("", index), None
    if _GRID_TABLE.match(line):
        return _skip_starting(lines, index, ("+", "|")), None
    if _SIMPLE_TABLE.match(line):
        return _simple_table_end(lines, index), None
    if _ADORNMENT.match(line):
        overlined = _overlined(lines, index)
        if overlined:
            return overlined
    underline = lines[index + 1]
    if _ADORNMENT.match(underline) and _adorns(underline, line):
        return index + 2, underline[0]
    return _paragraph_end(lines, index), None


def _is_numbered_item(line: str, following: str) -> bool:
    """Tell whether a line opens a list. `1. Text` does only before a blank line, an indented one or the next item."""
    this = _ENUMERATOR.match(line)
    if not this or not _is_flush(following):
        return this is not None
    after = _ENUMERATOR.match(following)
    if not after or this.group(1, 3) != after.group(1, 3):
        return False
    number = this[2]
    next_number = after[2]
    if next_number == "#":
        return True
    if number.isdigit():
        return next_number == str(int(number) + 1)
    if _ROMAN.fullmatch(number + next_number) and _roman(next_number) == _roman(number) + 1:
        return True
    return len(number) == 1 and next_number == chr(ord(number) + 1)


def _roman(numeral: str) -> int:
    values = [_ROMAN_DIGITS[digit] for digit in numeral.lower()]
    return sum(-value if value < following else value for value, following in pairwise([*values, 0]))


def _overlined(lines: list[str], index: int) -> tuple[int, str | None] | None:
    """Return what `_block` does for a line of punctuation, or None where it is short enough to be ordinary text."""
    overline, title, underline = lines[index : index + 3]
    if not title:
        end = index + 1
    elif _ADORNMENT.match(title):
        end = index + 2
    elif underline == overline and _adorns(overline, title):
        return index + 3, overline[0] * 2
    else:
        end = index + 3
    if len(overline) < _LONG_ADORNMENT:
        return None
    return end, None


def _adorns(adornment: str, title: str) -> bool:
    """Tell whether an adornment is long enough for a title. A wide character takes two columns, and a mark none."""
    if len(adornment) >= _LONG_ADORNMENT:
        return True
    columns = 0
    for character in title:
        if not unicodedata.combining(character):
            columns += 1
        if unicodedata.east_asian_width(character) in ("W", "F"):
            columns += 1
        if columns > len(adornment):
            return False
    return True


def _paragraph_end(lines: list[str], index: int) -> int:
    while _is_flush(lines[index]):
        index += 1
    if not lines[index - 1].endswith("::"):
        return index
    # A literal block follows. It may be unindented if each of its lines starts with the same punctuation.
    while index < len(lines) - 1 and not lines[index]:
        index += 1
    if _QUOTED.match(lines[index]):
        return _skip_starting(lines, index, (lines[index][0],))
    return index


def _skip_starting(lines: list[str], index: int, prefixes: tuple[str, ...]) -> int:
    while lines[index].startswith(prefixes):
        index += 1
    return index


def _simple_table_end(lines: list[str], top: int) -> int:
    header_rule = None
    for index in range(top + 1, len(lines)):
        if _SIMPLE_TABLE_BORDER.match(lines[index]):
            if header_rule or len(lines[index]) != len(lines[top]) or not lines[index + 1]:
                return index + 1
            header_rule = index
    if header_rule:
        return header_rule + 1
    return len(lines)
