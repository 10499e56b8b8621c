"""This module turns bytes into text and back. A BOM decides the encoding, or else the caller: nothing is guessed."""

import codecs
from dataclasses import dataclass

import webencodings

from codekeeper.refusal import Refusal

_BOMS = {"utf-8": codecs.BOM_UTF8, "utf-16le": codecs.BOM_UTF16_LE, "utf-16be": codecs.BOM_UTF16_BE}
_SNIFFED_BYTES = 8_000  # as many as git looks at


@dataclass(frozen=True)
class Encoding:
    """An encoding says how a text is written outside the store: its WHATWG name, and whether a BOM comes first."""

    name: str = "utf-8"
    bom: bool = False


UTF8 = Encoding()


@dataclass(frozen=True, slots=True)
class Decoded:
    """A decoded text comes with the encoding that was used, and is `lossy` if some bytes could not be read."""

    text: str
    encoding: str
    bom: bool
    lossy: bool


def decode(data: bytes, encoding: str = "utf-8", *, strict: bool) -> Decoded:
    """Return the text without its BOM. Unreadable bytes are refused when `strict`, and otherwise become U+FFFD."""
    try:
        text, used = webencodings.decode(data, _lookup(encoding), errors="strict" if strict else "replace")
    except UnicodeDecodeError as error:
        offset = len(data) - len(error.object) + error.start  # the codec never saw the BOM
        hint = f"Byte 0x{data[offset]:02x} at offset {offset} cannot be read as text."
        raise Refusal("undecodable", hint, "name_encoding", offset=offset) from None
    # A file may hold U+FFFD of its own, and then it encodes back to the same bytes.
    lossy = "\ufffd" in text and not data.endswith(webencodings.encode(text, used, errors="replace"))
    return Decoded(text, used.name, bom=data.startswith(tuple(_BOMS.values())), lossy=lossy)


def encode(text: str, encoding: str, bom: bool) -> bytes:
    """Return the bytes that `decode` would read as this text, or refuse a character that the encoding lacks."""
    known = _lookup(encoding)
    try:
        data: bytes = webencodings.encode(text, known)
    except UnicodeEncodeError as error:
        line = text.count("\n", 0, error.start) + 1
        hint = f"{known.name} cannot hold U+{ord(text[error.start]):04X} on line {line}."
        raise Refusal("unencodable", hint, "export_as_utf8", line=line) from None
    if bom:
        return _BOMS.get(known.name, b"") + data
    return data


def is_binary(data: bytes, encoding: str = "utf-8") -> bool:
    """Tell whether there is a NUL near the start, which is git's rule. UTF-16 text is full of them, so it is exempt."""
    if _lookup(encoding).name.startswith("utf-16") or data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE)):
        return False
    return b"\0" in data[:_SNIFFED_BYTES]


def _lookup(label: str) -> webencodings.Encoding:
    known = webencodings.lookup(label) if label.isascii() else None
    # "replacement" stands for the encodings that the standard declines to read.
    if known is None or known.name == "replacement":
        raise Refusal("invalid_encoding", "Use a WHATWG encoding label, such as utf-8, utf-16, windows-1255 or latin1.")
    return known
