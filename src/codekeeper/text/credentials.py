"""This module finds credentials in a text by the shapes that their issuers publish.

A shape is a prefix, an alphabet and a length, and for GitHub a checksum. Nothing is guessed from how random a string
looks, so hashes and ids never count.
"""

import heapq
import re
import string
import zlib
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from functools import cache
from typing import Any

from codekeeper.text.spans import common_lines


@dataclass(frozen=True)
class FoundCredential:
    """A credential of this kind starts on this line, counted from 1, and is `text[start:end]`."""

    kind: str
    line: int
    start: int
    end: int


_BASE62 = string.digits + string.ascii_uppercase + string.ascii_lowercase
_CHECKSUM_CHARS = 6

# What people type in place of a key. A random key of 100 characters has one of these less than once in 100,000.
_PLACEHOLDER = re.compile(
    r"EXAMPLE|[Ee]xample|REDACTED|[Rr]edacted|PLACEHOLDER|[Pp]laceholder|YOUR[_-][A-Z]{3}|your[_-][a-z]{3}"
    r"|(.)\1{5}|123456789|abcdefg|ABCDEFG"
)

# The secret key in Stripe's manual, with a live prefix as people often paste it.
_STRIPE_EXAMPLE = "4eC39HqLyjWDarjtT1zdp7dc"

# The smallest private key, one for Ed25519, is 64 characters of base64.
_SMALLEST_KEY_CHARS = 64
_BASE64_RUN = re.compile(r"[A-Za-z0-9+/]{40,}")
_ELLIPSIS = re.compile(r"\.\.\.|…")


def _is_not_placeholder(value: str) -> bool:
    return _PLACEHOLDER.search(value) is None


def _is_stripe_key(value: str) -> bool:
    return _is_not_placeholder(value) and not value.endswith(_STRIPE_EXAMPLE)


def _has_github_checksum(value: str) -> bool:
    """Say whether the token ends in the CRC-32 of its random part, in base 62. GitHub's own examples do not."""
    body = value.partition("_")[2]
    written = 0
    for digit in body[-_CHECKSUM_CHARS:]:
        written = written * len(_BASE62) + _BASE62.index(digit)
    return written == zlib.crc32(body[:-_CHECKSUM_CHARS].encode())


def _holds_a_key(block: str) -> bool:
    """Say whether a whole key stands between the markers, as against code that names them or a shortened sample."""
    if _ELLIPSIS.search(block):
        return False
    encoded = "".join(_BASE64_RUN.findall(block))
    # Real keys have runs of one letter, from zero bytes, so only a body with hardly any other is a placeholder.
    has_variety = len(set(encoded)) > len(string.hexdigits)
    return len(encoded) >= _SMALLEST_KEY_CHARS and has_variety and "EXAMPLE" not in encoded


@dataclass(frozen=True)
class _Shape:
    """A shape is one way in which a kind of credential is written, with a test that tells a real one from a sample."""

    kind: str
    pattern: re.Pattern[str]
    is_real: Callable[[str], bool] = _is_not_placeholder


def _token(prefix: str, rest: str) -> re.Pattern[str]:
    r"""Compile the pattern of a token that is not part of a longer word. It may follow an escape such as \n or %3D."""
    starts_a_word = rf"(?:(?<![A-Za-z0-9]{prefix})|(?<=\\[nrt]{prefix})|(?<=%[0-9A-F]{{2}}{prefix}))"
    return re.compile(rf"{prefix}{starts_a_word}(?:{rest})(?![A-Za-z0-9])", re.ASCII)


# The body stops at the next marker, so that many openings with no end take linear time.
_PRIVATE_KEY = (
    r"-----BEGIN (?:[A-Z0-9]{2,12} )?PRIVATE KEY(?: BLOCK)?-----"
    r"(?:[^-]++|-(?!----))*+"
    r"-----END (?:[A-Z0-9]{2,12} )?PRIVATE KEY(?: BLOCK)?-----"
)


@cache
def _shapes() -> tuple[_Shape, ...]:
    """Return every shape. They are compiled at first need, since most processes never see a credential."""
    return (
        _Shape("GitHub token", _token("gh", r"[pousr]_[A-Za-z0-9]{36}"), _has_github_checksum),
        _Shape("GitHub token", _token("github_pat_", r"[A-Za-z0-9]{22}_[A-Za-z0-9]{59}")),
        _Shape("AWS access key", _token("A", r"[KS]IA[A-Z2-7]{16}")),
        _Shape("Anthropic API key", _token("sk-ant-", r"[a-z]{3,8}\d\d-[\w-]{80,120}(?![\w-])")),
        _Shape("OpenAI API key", _token("sk-", r"[\w-]{20,100}T3BlbkFJ[\w-]{20,100}")),
        _Shape("Slack token", _token("xox", r"[abprs]-(?:\d{8,14}-){2,3}[A-Za-z0-9]{24,64}")),
        _Shape("Slack token", _token("xoxe-", r"\d-[A-Za-z0-9]{140,200}")),
        _Shape("Slack token", _token("xapp-", r"\d-[A-Z0-9]{9,12}-\d{10,14}-[a-f0-9]{64}")),
        _Shape("Slack webhook", _token(r"hooks\.slack\.com/services/", r"T\w{8,12}/B\w{8,12}/[A-Za-z0-9]{24}")),
        _Shape("Stripe key", _token("sk_live_", r"[A-Za-z0-9]{24,247}"), _is_stripe_key),
        _Shape("Stripe key", _token("rk_live_", r"[A-Za-z0-9]{24,247}"), _is_stripe_key),
        _Shape("private key", re.compile(_PRIVATE_KEY), _holds_a_key),
        _Shape("CodeKeeper token", _token("ck", r"(?:mcp|access|refresh|code)_[\w-]{43}")),
    )


# Every shape has one of these in it. RE2 rules out a clean text in one pass, where the shapes take one each.
_CLUES = (
    rb"gh[pousr]_|github_pat_|A[KS]IA|sk-ant-|T3BlbkFJ|xox[a-z]-|xapp-|hooks\.slack|k_live_|PRIVATE KEY"
    rb"|ck(?:mcp|access|refresh|code)_"
)

# A text up to this long is searched sooner than its changed lines are found.
_SHORT_TEXT_CHARS = 20_000


def find_credentials(text: str) -> Iterator[FoundCredential]:
    """Yield the credentials in a text, in order. Where two overlap, only the first is given."""
    if not _has_clue(text):
        return
    line = 1
    last_start = 0
    last_end = 0
    for start, end, kind in heapq.merge(*(_spans(shape, text) for shape in _shapes())):
        if start < last_end:
            continue
        line += text.count("\n", last_start, start)
        last_start = start
        last_end = end
        yield FoundCredential(kind, line, start, end)


def added_credential(old: str, new: str) -> FoundCredential | None:
    """Return the first credential of `new` that `old` does not hold."""
    if len(new) > _SHORT_TEXT_CHARS and not _may_add_one(old, new):
        return None
    held: set[str] | None = None
    for found in find_credentials(new):
        if held is None:
            held = {_value(old, each) for each in find_credentials(old)}
        if _value(new, found) not in held:
            return found
    return None


def _may_add_one(old: str, new: str) -> bool:
    """Tell whether a change could add a credential, mostly by the lines that it touches alone."""
    head, tail = common_lines(old, new)
    # A private key is the only shape that spans lines, and so can be changed far from its clue.
    return _has_clue(new[head : len(new) - tail]) or "PRIVATE KEY" in new


def _has_clue(text: str) -> bool:
    return _compiled_clues().search(text.encode(errors="replace")) is not None


@cache
def _compiled_clues() -> Any:
    # Imported here, since a server that only reads should not wait for it.
    import re2

    return re2.compile(_CLUES)


def _spans(shape: _Shape, text: str) -> Iterator[tuple[int, int, str]]:
    for match in shape.pattern.finditer(text):
        if shape.is_real(match[0]):
            yield match.start(), match.end(), shape.kind


def _value(text: str, found: FoundCredential) -> str:
    """Return the credential without white space, so that indenting a key block does not make it a new key."""
    return "".join(text[found.start : found.end].split())
