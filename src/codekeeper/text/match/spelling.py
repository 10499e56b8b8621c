"""This module knows the ways to spell the same text, and brings each to one form before matching."""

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
    """Return the bits for which `normalised` may change this text."""
    found = 0
    forms = [text]
    unescaped = bytes(_unescaped(text))
    if unescaped != text:
        found |= ESCAPED
        forms.append(unescaped)
    for form in forms:
        if form.isascii():
            continue
        composed = normalised(form, DECOMPOSED)
        if composed is not form:
            found |= DECOMPOSED
        if holds_any(composed, _POINT_STARTS):
            found |= POINTED
        if holds_any(composed, list(_PUNCTUATION)):
            found |= PUNCTUATED
    return found


def normalised(text: Bytes, spellings: int) -> Bytes:
    """Return the text without those spellings. It has the same lines."""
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
    """Count the characters of `line` that make up `head`, which is the start of its `normalised` form."""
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
    """Tell whether the text has any of these characters. One pass for all their first bytes rules out most text."""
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
    if not sz.contains(text, rb"\u"):
        return text
    return _ESCAPE.sub(_character, text)


def _character(escape: re.Match[bytes]) -> bytes:
    digits = b"".join(escape.groups(b"")).decode()
    return bytes.fromhex(digits).decode("utf-16-be").encode()


def _decomposed_position(line: str, head: bytes, spellings: int) -> int:
    """Do what `position_in` does for a line without escapes. Lengths add up in NFD, so they are counted there."""

    def length(text: str | bytes) -> int:
        return len(normalised(sz.utf8_norm(text, "NFD"), spellings))

    left = length(head)
    position = 0
    for step in (4096, 64, 1):
        while position < len(line):
            size = length(line[position : position + step])
            if size > left:
                break
            left -= size
            position += step
    return min(position, len(line))
