"""Attachments are files that are not text. Their bytes tell which files those are, and of what media type."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import PurePosixPath

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.decoding import decode, is_binary

PDF = "application/pdf"
UNKNOWN = "application/octet-stream"
SNIFFED_BYTES = 8 * limits.KIB

_SIGNATURES = {
    "image/png": rb"\x89PNG\r\n\x1a\n",
    "image/jpeg": rb"\xff\xd8\xff",
    "image/gif": rb"GIF8[79]a",
    "image/webp": rb"RIFF....WEBP",
    "image/avif": rb"\0...ftypavi[fs]",
    "image/heic": rb"\0...ftyphei[cx]",
    "image/bmp": rb"BM....\0\0\0\0",
    "image/tiff": rb"II\*\0|MM\0\*",
    "image/x-icon": rb"\0\0\x01\0.\0",
    PDF: rb"%PDF-\d",
}
# Not the system's table, so that every machine names a file alike.
_SUFFIXES = {
    "image/png": ".png",
    "image/jpeg": ".jpg .jpeg",
    "image/gif": ".gif",
    "image/webp": ".webp",
    "image/avif": ".avif",
    "image/heic": ".heic",
    "image/bmp": ".bmp",
    "image/tiff": ".tif .tiff",
    "image/x-icon": ".ico",
    PDF: ".pdf",
    "application/epub+zip": ".epub",
    "application/gzip": ".gz .tgz",
    "application/vnd.openxmlformats-officedocument.presentationml.presentation": ".pptx",
    "application/vnd.openxmlformats-officedocument.spreadsheetml.sheet": ".xlsx",
    "application/vnd.openxmlformats-officedocument.wordprocessingml.document": ".docx",
    "application/zip": ".zip",
    "audio/flac": ".flac",
    "audio/mp4": ".m4a",
    "audio/mpeg": ".mp3",
    "audio/ogg": ".ogg .opus",
    "audio/wav": ".wav",
    "video/mp4": ".mp4",
    "video/quicktime": ".mov",
    "video/webm": ".webm",
    UNKNOWN: ".bin",
}
_BY_SUFFIX = {suffix: kind for kind, suffixes in _SUFFIXES.items() for suffix in suffixes.split()}


@dataclass(frozen=True)
class Attachment:
    """An attachment is the bytes of a file that is not text. Making one that is too large is refused."""

    data: bytes
    media_type: str

    def __post_init__(self) -> None:
        if len(self.data) > limits.ATTACHMENT_BYTES:
            raise attachment_too_large()

    @cached_property
    def sha256(self) -> str:
        """Return the SHA-256 of the bytes, in hex."""
        return hashlib.sha256(self.data).hexdigest()


def media_type_of(name: str, data: bytes, encoding: str = "utf-8") -> str | None:
    """Return the media type of an attachment, or None for text, even in an encoding that cannot be read.

    Only the first `SNIFFED_BYTES` count. A format's signature outranks the name. An SVG is text.
    """
    start = data[:SNIFFED_BYTES]
    # The last character may have been cut in two.
    is_utf8 = "\ufffd" not in start.decode(errors="replace")[:-1]
    # Nearly every file ends here, and a first sync asks about each.
    if is_utf8 and encoding == "utf-8" and b"\0" not in start and not start.startswith(b"%PDF"):
        return None
    by_signature = next((kind for kind, mark in _SIGNATURES.items() if re.match(mark, start, re.DOTALL)), None)
    by_suffix = _BY_SUFFIX.get(PurePosixPath(name.lower()).suffix)
    text = decode(start, encoding, strict=False).text
    # What only starts like UTF-16, as UTF-32 does, shows its NULs once it is decoded.
    if is_binary(start, encoding) or is_binary(text.encode()):
        return by_signature or by_suffix or UNKNOWN
    # A PDF can be all ASCII.
    if by_signature == by_suffix == PDF or not is_utf8:
        return by_signature or by_suffix
    return None


def is_picture(media_type: str | None) -> bool:
    """Tell whether a media type is that of an image. None, which stands for text, is not."""
    return (media_type or "").startswith("image/")


def attachment_too_large() -> Refusal:
    """Return the refusal of a file that is over the size limit of an attachment."""
    hint = f"An attachment holds at most {limits.ATTACHMENT_BYTES // limits.MIB} MiB."
    return Refusal("code_too_large", hint, max=limits.ATTACHMENT_BYTES)
