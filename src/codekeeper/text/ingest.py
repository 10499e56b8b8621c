"""This module is the one way in which outside bytes become a file's content: an encoded text, or an attachment."""

from contextlib import suppress
from dataclasses import dataclass

from codekeeper.refusal import Refusal
from codekeeper.text.content import Content, file_content
from codekeeper.text.decoding import UTF8, Encoding, decode, encode
from codekeeper.text.media import UNKNOWN, Attachment, media_type_of


@dataclass(frozen=True)
class Body:
    """A body is the whole content of one version of a file."""

    content: Content | Attachment
    # How a text is written outside the store. None keeps the encoding that the file has.
    encoding: Encoding | None = None

    @property
    def is_text(self) -> bool:
        """Tell whether the body is a text, and not an attachment."""
        return isinstance(self.content, Content)


def ingest(name: str, data: bytes, encoding: str = UTF8.name, *, earlier: str | None = None) -> Body:
    """Read a file's bytes so that writing them out gives the same bytes. A BOM decides the encoding, else `encoding`.

    `earlier` is the encoding that the file had last time. It is tried second, since a one-byte encoding would also
    read a file that has since been converted to UTF-8.
    """
    if earlier in (None, encoding):
        return _read(name, data, encoding)
    try:
        body = _read(name, data, encoding)
        if body.is_text:
            return body
    except Refusal as refusal:
        if refusal.code != "undecodable":
            raise
    return _read(name, data, earlier or encoding)


def ingest_piped(name: str, data: bytes) -> Body:
    """Read bytes that a program sent in place of a text.

    Like a tool's text, UTF-8 of no other known format is taken exactly as it is, and leaves the file's encoding alone.
    """
    if media_type_of(name, data) in (None, UNKNOWN):
        with suppress(UnicodeDecodeError):
            return Body(file_content(data.decode()))
    return ingest(name, data)


def _read(name: str, data: bytes, encoding: str) -> Body:
    media_type = media_type_of(name, data, encoding)
    if media_type:
        return Body(Attachment(data, media_type), UTF8)
    decoded = decode(data, encoding, strict=True)
    form = Encoding(decoded.encoding, decoded.bom)
    if form.name != UTF8.name and not _round_trips(decoded.text, form, data):
        hint = f"Written as {form.name} again, it would have other bytes. Convert it to UTF-8 first."
        raise Refusal("irreversible_encoding", hint)
    return Body(file_content(decoded.text), form)


def _round_trips(text: str, encoding: Encoding, data: bytes) -> bool:
    try:
        return encode(text, encoding.name, encoding.bom) == data
    except Refusal:
        return False
