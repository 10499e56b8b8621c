"""What can be read from the source of a valid RE2 pattern: its anchors, and the text that every match holds."""

import re
from collections.abc import Iterator
from itertools import pairwise

_TOKEN = re.compile(
    r"""
      \\Q.*?(?:\\E|\Z)
    | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3} | \\.
    | \[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]
    | \(\?P?<[^>]*> | \(\?[-a-zA-Z]*[:)]
    | (?:[*+?]|\{[0-9]+(?:,[0-9]*)?\})\??
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
_LINE_ANCHORS = {"^": "(?m:^)", r"\A": "(?m:^)", "$": "(?m:$)", r"\z": "(?m:$)"}
_CR = re.compile(r"\r|\\r|\\x0[dD]|\\x\{0*[dD]\}|\\015")


def tokens(pattern: str) -> list[str]:
    return _TOKEN.findall(pattern)


def for_lines(pattern: str) -> str:
    """The pattern, fit to stand inside another and to search many lines at once."""
    return "".join(map(_for_lines, tokens(pattern)))


def asks_for_cr(pattern: str) -> bool:
    return any(_CR.fullmatch(token) for token in tokens(pattern))


def sets_flags(pattern: str) -> bool:
    return any(re.fullmatch(r"\(\?[-a-zA-Z]+[:)]", token) for token in tokens(pattern))


def required(pattern: str) -> tuple[str, ...]:
    """Literals of which every match holds at least one, or () if none are known."""
    parts = tokens(pattern)
    # Flags and empty quotes are no operands: a repeat after one applies to whatever came before it.
    if any(_is_void(token) and following[0] in "*+?{" for token, following in pairwise(parts)):
        return ()
    return _alternatives(token for token in parts if not _is_void(token))


def _is_void(token: str) -> bool:
    return token == r"\Q\E" or (token.startswith("(?") and token.endswith(")"))


def _for_lines(token: str) -> str:
    if token.startswith(("(?P<", "(?<")):
        return "(?:"
    if token.startswith(r"\Q") and not token.endswith(r"\E"):
        return token + r"\E"
    return _LINE_ANCHORS.get(token, token)


def _alternatives(stream: Iterator[str]) -> tuple[str, ...]:
    """Read to the end of the current group. A part is a character, a group's literals, or () for anything else."""
    branches: list[list[str | tuple[str, ...]]] = [[]]
    for token in stream:
        parts = branches[-1]
        if token == ")":
            break
        if token == "|":
            branches.append([])
        elif token[0] == "(":
            parts.append(_alternatives(stream))
        elif token[0] == "+":
            parts.append(())
        elif token[0] in "*?" or (token[0] == "{" and len(token) > 1):
            parts[-1:] = [()]
        else:
            parts.append(_character(token))
    choices = [_most_telling(parts) for parts in branches]
    return tuple(literal for choice in choices for literal in choice) if all(choices) else ()


def _character(token: str) -> str | tuple[()]:
    if len(token) == 1 and token not in ".^$":
        return token
    if len(token) == 2 and token[0] == "\\" and not token[1].isalnum():
        return token[1]
    return ()


def _most_telling(parts: list[str | tuple[str, ...]]) -> tuple[str, ...]:
    runs = "".join(part if isinstance(part, str) else "\n" for part in parts).split("\n")
    choices = [(run,) for run in runs if run] + [part for part in parts if isinstance(part, tuple) and part]
    return max(choices, key=lambda choice: (min(len(literal.strip()) for literal in choice), -len(choice)), default=())
