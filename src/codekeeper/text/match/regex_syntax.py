"""This module reads and rewrites the source of a valid RE2 pattern: its anchors, its words and its required text."""

import re
import unicodedata
from collections.abc import Iterator
from itertools import pairwise

_TOKEN = re.compile(
    r"""
      \\Q.*?(?:\\E|\Z)
    | \\[pPx]\{[^}]*\} | \\[pP]. | \\x.. | \\[0-7]{1,3} | \\.
    | \[\^?\]?(?:\[:\^?[a-z]+:\]|\\.|[^\]\\])*\]
    | \(\?P?<[^>]*> | \(\?[-a-zA-Z]*[:)]
    | (?:[*+?]|\{(?:0|[1-9][0-9]*)(?:,(?:0|[1-9][0-9]*)?)?\})\??
    | .
    """,
    re.VERBOSE | re.DOTALL,
)
_LINE_ANCHORS = {"^": "(?m:^)", r"\A": "(?m:^)", "$": "(?m:$)", r"\z": "(?m:$)"}
_CR = re.compile(r"\r|\\r|\\x0[dD]|\\x\{0*[dD]\}|\\015")
_LF = re.compile(r"\\?\n|\\n|\\x0[aA]|\\x\{0*[aA]\}|\\012|\\Q.*\n.*", re.DOTALL)
_NAMED_GROUP = re.compile(r"\(\?P?<([^>]*)>")
_ESCAPE = re.compile(r"\\x\{[^}]*\}|\\[pP](?:\{[^}]*\}|.)|\\.")
_MARK_CLASS = re.compile(r"\\[pP]\{?\^?M[nce]?\}?")
_REPEAT = re.compile(r"(?:[*+?]|\{(?P<least>[0-9]+)(?:,[0-9]*)?\})\??")
_LONGEST_REPEAT = 32
_ANY_CHARACTER = "(?s:.)"
_NO_CHARACTER = r"\P{Any}"
_ASCII_ESCAPE = r"\\[ds!-/:-@\[-`{-~]"
_ONE_OF_ASCII = re.compile(rf"(?![.^$()|])[ -~]|{_ASCII_ESCAPE}|\[(?!\^|.*\[:\^)(?:[ -\[\]-~]|{_ASCII_ESCAPE})+\]")
_PUNCTUATION = re.compile(r"[ -/:-@[-^`{-~]")
_WORD_ESCAPES = {r"\b", r"\B", r"\w", r"\W"}
# What `framed_text` puts before and after a character of each class.
# Where a match may span lines, an LF is framed by two more.
_CLASS_FRAMES = {r"\w": ("0", "1"), r"\W": (r"[ \n]", r"[!\n]")}


def tokens(pattern: str) -> list[str]:
    """Split a pattern into characters, escapes, classes, quoted runs, repeats, and the brackets of groups."""
    return _TOKEN.findall(pattern)


def for_lines(pattern: str) -> str:
    """Return the pattern in a form fit to stand inside another, and to search many lines at once."""
    return "".join(map(_for_lines, tokens(pattern)))


def asks_for_cr(pattern: str) -> bool:
    """Tell whether the pattern names a CR outside a class, so that a line must keep its CR when it is searched."""
    return any(_CR.fullmatch(token) for token in tokens(pattern))


def asks_for_line_end(pattern: str) -> bool:
    """Tell whether the pattern names an LF outside a class, and so is meant to span lines."""
    return any(_LF.fullmatch(token) for token in tokens(pattern))


def group_names(pattern: str) -> list[str | None]:
    """Return the name of each group that captures, or None for one that has only its number."""
    names: list[str | None] = []
    for token in tokens(pattern):
        named = _NAMED_GROUP.fullmatch(token)
        if token == "(":
            names.append(None)
        elif named:
            names.append(named[1])
    return names


def with_plain_groups(pattern: str, spans_lines: bool) -> str:
    r"""Return the pattern as `for_lines` does, but with its groups. Across lines, \A and \z are the text's ends."""
    pieces = []
    for token in tokens(pattern):
        if _NAMED_GROUP.fullmatch(token):
            pieces.append("(")
        elif spans_lines and token in (r"\A", r"\z"):
            pieces.append(token)
        else:
            pieces.append(_for_lines(token))
    return "".join(pieces)


def is_word_character(character: str) -> bool:
    """Tell whether a character of any script is a letter, a mark, a digit or an underscore."""
    category = unicodedata.category(character)
    return category[0] in "LMN" or category == "Pc"


def sets_flags(pattern: str) -> bool:
    """Tell whether the pattern has flags of its own, such as `(?i)`."""
    return any(re.fullmatch(r"\(\?[-a-zA-Z]+[:)]", token) for token in tokens(pattern))


def composed(pattern: str) -> str | None:
    """Return the pattern for text in NFC, or None if it asks for marks or other characters that NFC takes away."""
    named = ""
    for token in tokens(pattern):
        if token[0] == "[":
            named += "".join(character for character in token if not unicodedata.combining(character))
        for escape in _escapes(token):
            if _MARK_CLASS.fullmatch(escape):
                return None
            if escape.startswith(r"\x{"):
                named += chr(int(escape[3:-1], 16))
    if any(unicodedata.combining(character) or not unicodedata.is_normalized("NFC", character) for character in named):
        return None
    # The letter of an escape must not take an accent that follows it.
    return "".join(unicodedata.normalize("NFC", piece) for piece in re.split(r"(\\.)", pattern))


def quoted(text: str) -> str:
    """Return a pattern that matches exactly this text."""
    pieces = []
    for character in text:
        if character < " ":
            pieces.append(f"\\x{{{ord(character):x}}}")
        else:
            pieces.append(_PUNCTUATION.sub(r"\\\g<0>", character))
    return "".join(pieces)


def asks_for_words(pattern: str) -> bool:
    r"""Tell whether the pattern uses \b, \B, \w or \W, which RE2 knows only for ASCII."""
    return any(escape in _WORD_ESCAPES for token in tokens(pattern) for escape in _escapes(token))


def loosened(pattern: str) -> str:
    """Return a pattern that needs no frames, and matches at least the lines that the `framed` one does."""
    pieces = []
    for token in tokens(pattern):
        if token in (r"\b", r"\B"):
            pieces.append("(?:)")
        elif asks_for_words(token):
            pieces.append(rf"(?:{token}|[^\x00-\x7f])")
        else:
            pieces.append(token)
    return "".join(pieces)


class _Frames(dict[int, str]):
    """This table for `str.translate` frames each character when it first meets it."""

    def __missing__(self, code: int) -> str:
        character = chr(code)
        if is_word_character(character):
            frame = f"0{character}1"
        else:
            frame = f" {character}!"
        if code <= 0xFFFF:  # bounds the table
            self[code] = frame
        return frame


_FRAMES = _Frames({ord("\n"): "\n"})
FRAMED_CHARACTER = "[0 ].[1!]"
FRAME_WIDTH = 3


def framed_text(text: str) -> str:
    r"""Put each character between two of ASCII, which are word characters if it is one.

    RE2's \b and \w know only ASCII. In this text, with a `framed` pattern, they are right in every script.
    """
    return text.translate(_FRAMES)


def framed(pattern: str) -> str:
    """Return the pattern that matches in `framed_text` what this one means in the text itself."""
    return "".join(map(_framed, tokens(pattern)))


def _framed(token: str) -> str:
    if token in (r"\b", r"\B", *_LINE_ANCHORS) or token[0] in "()|*+?" or (token[0] == "{" and len(token) > 1):
        return token
    if token.startswith(r"\Q"):
        return "".join(_framed(quoted(character)) for character in token[2:].removesuffix(r"\E"))
    named = _CLASS_FRAMES.keys() & _escapes(token)
    if not named:
        return rf"(?:[0 \n]{token}[1!\n])"
    # The frames tell \w from \W. Spelling them out in Unicode's classes would be too large to repeat.
    other_members = _ESCAPE.sub(lambda escape: _NO_CHARACTER if escape[0] in named else escape[0], token)
    choices = []
    for name, (start, end) in _CLASS_FRAMES.items():
        if name not in named:
            inside = other_members
        elif token.startswith("[^"):
            inside = _NO_CHARACTER
        else:
            inside = _ANY_CHARACTER
        choices.append(start + inside + end)
    return f"(?:{'|'.join(choices)})"


def _escapes(token: str) -> list[str]:
    if token.startswith(r"\Q"):
        return []
    return _ESCAPE.findall(token)


def required(pattern: str) -> tuple[str, ...]:
    """Return literals of which every match holds at least one, or () if none are known."""
    parts = tokens(pattern)
    if _repeats_a_void(parts):
        return ()
    return _alternatives(token for token in parts if not _is_void(token))


def ascii_rows(pattern: str) -> list[list[str]]:
    """Return rows of tokens that match one character of ASCII each, if case counts. Every match holds every row."""
    parts = tokens(pattern)
    if _repeats_a_void(parts):
        return []
    rows: list[list[str]] = [[]]
    depth = 0
    for token, following in pairwise([*parts, ""]):
        if token[0] == "(" and not _is_void(token):
            depth += 1
        elif token == ")":
            depth -= 1
        if token == "|" and not depth:
            return []
        if _REPEAT.fullmatch(token):
            continue
        if depth or not _ONE_OF_ASCII.fullmatch(token):
            rows.append([])
            continue

        repeat = _REPEAT.fullmatch(following)
        if repeat is None:
            rows[-1].append(token)
            continue
        count = min(_fewest_repeats(repeat), _LONGEST_REPEAT)
        rows[-1] += [token] * count
        # A repeat of unknown length ends one row, and starts the next.
        if following != f"{{{count}}}":
            rows.append([token] * count)
    return [row for row in rows if row]


def _fewest_repeats(repeat: re.Match[str]) -> int:
    if repeat[0].startswith("+"):
        return 1
    return int(repeat["least"] or 0)


def _repeats_a_void(parts: list[str]) -> bool:
    """Tell whether a repeat follows flags or empty quotes, and so applies to whatever came before those."""
    return any(_is_void(token) and following[0] in "*+?{" for token, following in pairwise(parts))


def _is_void(token: str) -> bool:
    """Tell whether a token stands for no text at all, as flags and empty quotes do."""
    return token == r"\Q\E" or (token.startswith("(?") and token.endswith(")"))


def _for_lines(token: str) -> str:
    if token.startswith(("(?P<", "(?<")):
        return "(?:"
    if token.startswith(r"\Q") and not token.endswith(r"\E"):
        return token + r"\E"
    return _LINE_ANCHORS.get(token, token)


def _alternatives(stream: Iterator[str]) -> tuple[str, ...]:
    """Read to the end of the current group, and return literals of which each of its matches holds one.

    A part of a branch is a character, a group's literals, or () for anything else.
    """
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
    choices = [_most_selective(parts) for parts in branches]
    if not all(choices):
        return ()
    return tuple(literal for choice in choices for literal in choice)


def _character(token: str) -> str | tuple[()]:
    if len(token) == 1 and token not in ".^$":
        return token
    if len(token) == 2 and token[0] == "\\" and not token[1].isalnum():
        return token[1]
    return ()


def _most_selective(parts: list[str | tuple[str, ...]]) -> tuple[str, ...]:
    """Choose among a branch's runs of characters and its groups: by the longest literals, and then by the fewest."""

    def selectivity(literals: tuple[str, ...]) -> tuple[int, int]:
        return min(len(literal.strip()) for literal in literals), -len(literals)

    runs = "".join(part if isinstance(part, str) else "\n" for part in parts).split("\n")
    choices: list[tuple[str, ...]] = [(run,) for run in runs if run]
    choices += [part for part in parts if isinstance(part, tuple) and part]
    return max(choices, key=selectivity, default=())
