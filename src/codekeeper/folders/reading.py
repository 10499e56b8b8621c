"""One file's bytes as text that will turn back into the same bytes."""

from pathlib import Path
from typing import BinaryIO

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.revisions import sized
from codekeeper.text.content import Content
from codekeeper.text.decoding import Decoded, decode, encode, is_binary

# The limit is on UTF-8, and UTF-16 takes at most twice that and a BOM.
MOST_BYTES_ON_DISK = 2 * limits.FILE_BYTES + 2
SNIFFED_BYTES = 8 * limits.KIB


def read_bounded(stream: BinaryIO) -> bytes:
    data = stream.read(MOST_BYTES_ON_DISK + 1)
    if len(data) > MOST_BYTES_ON_DISK:
        raise Refusal("code_too_large", "A file holds at most `max` bytes. Split the text.", max=limits.FILE_BYTES)
    return data


def read_text(path: Path, encoding: str) -> tuple[Content, Decoded] | None:
    """None for a binary file."""
    with path.open("rb") as stream:
        if is_binary(stream.read(SNIFFED_BYTES), encoding):
            return None
        stream.seek(0)
        data = read_bounded(stream)
    decoded = decode(data, encoding, strict=True)
    # What only starts like UTF-16, as UTF-32 does, shows its NULs once it is decoded.
    if is_binary(decoded.text[:SNIFFED_BYTES].encode()):
        return None
    if not _returns(decoded, data):
        hint = f"Written as {decoded.encoding} again, it would have other bytes. Convert it to UTF-8 first."
        raise Refusal("irreversible_encoding", hint)
    return sized(decoded.text), decoded


def _returns(decoded: Decoded, data: bytes) -> bool:
    try:
        return encode(decoded.text, decoded.encoding, decoded.bom) == data
    except Refusal:
        return False
