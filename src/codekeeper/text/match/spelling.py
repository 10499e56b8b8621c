"""Ways to spell the same text, and how each is brought to one form before matching."""

import re

import stringzilla as sz

from codekeeper.text.spans import Bytes

# Bits, for what a text may hold and for what a query looks past.
DECOMPOSED = 1  # not in NFC
POINTED = 2  # Hebrew points and accents
PUNCTUATED = 4  # geresh, gershayim or maqaf, which are typed as ', " and -
ESCAPED = 8  # \uXXXX for a character beyond ASCII
HEBREW = POINTED | PUNCTUATED
ANY = DECOMPOSED | HEBREW | ESCAPED

_POINT = re.compile(rb"\xd6[\x91-\xbd\xbf]|\xd7[\x81\x82\x84\x85\x87]")
_PUNCTUATION = {"׳".encode(): b"'", "״".encode(): b'"', "־".encode(): b"-"}
# 0xD6 starts most of the points, and no Hebrew letter.
_POINT_STARTS = [b"\xd6", *(character.encode() for character in "\u05c1\u05c2\u05c4\u05c5\u05c7")]
_ESCAPE = re.compile(rb"\\u(?i:(d[89ab][0-9a-f]{2})\\u(d[c-f][0-9a-f]{2})|(?!00[0-7]|d[89a-f])([0-9a-f]{4}))")


def spellings_in(text: bytes) -> int:
    """The bits for which `normalised` may change this text."""
    plain = bytes(_unescaped(text))
    found = 0 if plain == text else ESCAPED
    for form in (text, plain) if found else (text,):
        if not form.isascii():
            composed = normalised(form, DECOMPOSED)
            found |= DECOMPOSED * (composed is not form) | POINTED * holds_any(composed, _POINT_STARTS)
            found |= PUNCTUATED * holds_any(composed, list(_PUNCTUATION))
    return found


def normalised(text: Bytes, spellings: int) -> Bytes:
    """The text without those spellings. It has the same lines."""
    if spellings & ESCAPED:
        text = _unescaped(text)
    if spellings & DECOMPOSED and not _is_nfc(text):
        text = sz.utf8_norm(text, "NFC")
    if spellings & POINTED and holds_any(text, _POINT_STARTS):
        text = _POINT.sub(b"", text)
    if spellings & PUNCTUATED and holds_any(text, list(_PUNCTUATION)):
        for hebrew, typed in _PUNCTUATION.items():
            text = bytes(text).replace(hebrew, typed)
    return text


def position_in(line: str, head: bytes, spellings: int) -> int:
    """How many characters of `line` make up `head`, the start of its `normalised` form."""
    raw = line.encode()
    if raw.startswith(head) and not spellings & POINTED:
        return len(head.decode())
    plain = bytes(normalised(raw, spellings & ESCAPED))
    position = _decomposed_position(plain.decode(), head, spellings & HEBREW)
    if plain == raw:
        return position
    end = len(plain.decode()[:position].encode())
    for escape in _ESCAPE.finditer(raw):
        if escape.start() >= end:
            break
        end += len(escape[0]) - len(_character(escape))
    return len(raw[:end].decode())


def holds_any(text: Bytes, characters: list[bytes]) -> bool:
    """One pass for all their first bytes rules out most text."""
    if not characters:
        return False
    leads = bytes(character[0] for character in characters)
    first = sz.find_first_of(text, leads)
    if first < 0:
        return False
    part = memoryview(text)[first : sz.find_last_of(text, leads) + 4]
    return any(sz.contains(part, character) for character in characters)


def _is_nfc(text: Bytes) -> bool:
    return sz.utf8_find_denormalized(text, "NFC") is None


def _unescaped(text: Bytes) -> Bytes:
    return _ESCAPE.sub(_character, text) if sz.contains(text, rb"\u") else text


def _character(escape: re.Match[bytes]) -> bytes:
    return bytes.fromhex(b"".join(escape.groups(b"")).decode()).decode("utf-16-be").encode()


def _decomposed_position(line: str, head: bytes, spellings: int) -> int:
    """Lengths add up in NFD, so count there."""

    def length(text: str | bytes) -> int:
        return len(normalised(sz.utf8_norm(text, "NFD"), spellings))

    left, position = length(head), 0
    for step in (4096, 64, 1):
        while position < len(line) and (size := length(line[position : position + step])) <= left:
            left, position = left - size, position + step
    return min(position, len(line))
