r"""This module reads the new text of a regex replacement, in which `\1` and `\g<name>` stand for groups."""

import re
import sys

from codekeeper.refusal import Refusal
from codekeeper.text.match import regex_syntax

# Pieces of text and the numbers of groups, in order.
Template = list[str | int]

_PIECE = re.compile(
    r"""
      \\g<(?P<name>[^>]*)>
    | \\(?P<number>[0-9]{1,2})
    | \\(?P<code>x[0-9a-fA-F]{2}|u[0-9a-fA-F]{4}|U[0-9a-fA-F]{8})
    | \\(?P<escaped>.?)
    | [^\\]+
    """,
    re.VERBOSE | re.DOTALL,
)
_ESCAPES = {"a": "\a", "b": "\b", "f": "\f", "n": "\n", "r": "\r", "t": "\t", "v": "\v", "\\": "\\"}
_DOLLAR_GROUP = re.compile(r"\$(?:[0-9]|\{\w+\})")
_DOLLAR_NAME = re.compile(r"\$[{<]?(\w+)")
_SURROGATES = range(0xD800, 0xE000)


def parse_template(new: str, pattern: str) -> Template:
    """Split the new text for a pattern into pieces. Refuses what other tools read as a group, and this would not."""
    names = regex_syntax.group_names(pattern)
    template = [_piece(piece, names) for piece in _PIECE.finditer(new)]

    uses_groups = any(isinstance(piece, int) for piece in template)
    names_a_group = any(name in names for name in _DOLLAR_NAME.findall(new))
    if names_a_group or (names and not uses_groups and _DOLLAR_GROUP.search(new)):
        hint = r"Write a group as \1 or \g<name>, not $1 or ${name}. For a dollar sign there, write \x24."
        raise Refusal("invalid_pattern", hint)
    return template


def _piece(piece: re.Match[str], names: list[str | None]) -> str | int:
    """Return the number of the group that a piece refers to, or else the text that it stands for."""
    if piece["number"] and piece["number"].startswith("0"):
        raise Refusal("invalid_pattern", r"Write the whole match as \g<0>, not \0.")
    if piece["number"] or piece["name"] is not None:
        return _group(piece["number"] or piece["name"], names)
    if piece["code"]:
        code = int(piece["code"][1:], 16)
        if code in _SURROGATES or code > sys.maxunicode:
            raise Refusal("invalid_pattern", "An escape in new_string is no whole character. Send the character.")
        return chr(code)

    escaped = piece["escaped"]
    if escaped in _ESCAPES:
        return _ESCAPES[escaped]
    if escaped is not None and re.fullmatch("[a-zA-Z]?", escaped):
        raise Refusal("invalid_pattern", r"new_string has an unknown escape. Write a backslash as \\.")
    return piece[0]


def _group(reference: str, names: list[str | None]) -> int:
    """Return the number of a group that is given by its number or its name."""
    if re.fullmatch("[0-9]{1,4}", reference) and int(reference) <= len(names):
        return int(reference)
    if reference in names:
        return names.index(reference) + 1
    raise Refusal("invalid_pattern", f"new_string names a group that the pattern lacks. It has {len(names)}.")
