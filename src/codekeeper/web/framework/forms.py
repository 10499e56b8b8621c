"""This module reads what a browser or a program sent: a body, a form or a query string."""

import binascii
import math
import re
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, Self

from python_multipart import FormParser
from python_multipart.exceptions import FormParserError
from python_multipart.multipart import parse_options_header
from starlette.middleware.body_limit import RequestBodyLimitMiddleware
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message, Receive, Scope, Send

from codekeeper import limits
from codekeeper.refusal import Refusal

MAX_NUMBER_DIGITS = 9
_ONCE = re.compile(r"[0-9a-f]{32}")
_TAG = re.compile(r'\s*+(?:"((?:[^"]|"")*+)"\s*+(?![^,])|([^,]++))')
_STRAY_PERCENT = re.compile(rb"%(?![0-9A-Fa-f]{2})")
_AS_QUOTED_PRINTABLE = bytes.maketrans(b"%+", b"= ")


async def read_body(request: Request, max_bytes: int) -> bytes:
    """Return a request's body, or refuse one that is over `max_bytes` or cut short.

    Starlette's limit would answer in plain text, so it is put round the reading alone, and its answer is ours.
    """
    bodies = []

    async def read(scope: Scope, receive: Receive, _send: Send) -> None:
        bodies.append(await Request(scope, receive).body())

    async def refuse(_message: Message) -> None:
        raise Refusal("body_too_large", f"Send at most {max_bytes // limits.KIB:,} KiB at once.", max_bytes=max_bytes)

    try:
        await RequestBodyLimitMiddleware(read, max_bytes)(request.scope, request.receive, refuse)
    except ClientDisconnect:
        raise Refusal("body_incomplete", "The connection ended before the body did. Send it again.") from None
    return bodies[0]


@dataclass(frozen=True)
class UploadedFile:
    """An uploaded file is held whole in memory, under the name that the browser gave it."""

    name: str
    data: bytes


@dataclass(frozen=True)
class Form:
    """A form holds the fields of a posted form or of a query string, in the order in which they were sent."""

    fields: list[tuple[str, str]]
    uploads: list[UploadedFile] = field(default_factory=list)

    @classmethod
    def parse(cls, content_type: str, body: bytes) -> Self:
        """Read a multipart or URL-encoded body. Any other kind gives an empty form."""
        kind, options = parse_options_header(content_type)
        if kind == b"multipart/form-data":
            return cls(*_multipart(body, options.get(b"boundary", b"")))
        if kind == b"application/x-www-form-urlencoded":
            return cls(_url_encoded(body))
        return cls([])

    def __getitem__(self, name: str) -> str:
        """Return a field's first value, or "" if it was not sent. Line ends are as the browser sent them: CRLF."""
        return next(iter(self.all(name)), "")

    def __contains__(self, name: str) -> bool:
        return bool(self.all(name))

    def get(self, name: str) -> str | None:
        """Return a field's first value without the blanks round it, or None if it was not sent."""
        if name not in self:
            return None
        return self[name].strip()

    @property
    def once(self) -> str:
        """Return the random value that tells this form from another with the same fields, or "" if it has none."""
        return self["once"] if _ONCE.fullmatch(self["once"]) else ""

    def all(self, name: str) -> list[str]:
        """Return every value that was sent under a name, as for a group of checkboxes."""
        return [value for key, value in self.fields if key == name]

    def text(self, name: str) -> str:
        """Return a textarea's text, with LF for line ends."""
        return self[name].replace("\r\n", "\n")

    def tags(self, name: str) -> list[str]:
        """Return the tags that a field separates by commas. One that holds a comma is quoted, as by `tag_list`."""
        tags = (quoted.replace('""', '"') or plain.strip() for quoted, plain in _TAG.findall(self[name]))
        return [tag for tag in tags if tag]

    def number(self, name: str, default: int = 0) -> int:
        """Return a field as a positive whole number, or `default` if it holds anything else."""
        digits = self[name].strip()
        if not digits.isdecimal() or len(digits) > MAX_NUMBER_DIGITS:
            return default
        return int(digits) or default

    def page(self, total: int, rows: int = limits.PAGE_ROWS) -> tuple[int, int, int]:
        """Return the number of the page to show, that of the last page, and how many rows come before the first shown.

        If the page that is asked for lies past the end, the last one is shown.
        """
        last = max(1, math.ceil(total / rows))
        page = min(self.number("page", 1), last)
        return page, last, (page - 1) * rows


def tag_list(tags: Iterable[str]) -> str:
    """Return tags as the text of one field, which `Form.tags` reads back."""
    return ", ".join(map(_quoted_if_needed, tags))


def _quoted_if_needed(tag: str) -> str:
    if "," in tag or tag.startswith('"'):
        return '"' + tag.replace('"', '""') + '"'
    return tag


def _url_encoded(body: bytes) -> list[tuple[str, str]]:
    pairs = body.split(b"&", limits.FORM_FIELDS)
    if len(pairs) > limits.FORM_FIELDS:
        raise _invalid_form()
    fields = []
    for pair in pairs:
        name, _, value = pair.partition(b"=")
        if name:
            fields.append((_unquoted(name), _unquoted(value)))
    return fields


def _multipart(body: bytes, boundary: bytes) -> tuple[list[tuple[str, str]], list[UploadedFile]]:
    texts: list[tuple[str, str]] = []
    uploads: list[UploadedFile] = []

    def on_field(part: Any) -> None:
        texts.append((part.field_name.decode(errors="replace"), (part.value or b"").decode(errors="replace")))

    def on_file(part: Any) -> None:
        if part.file_name:
            # Browsers write a quote in a file's name as %22.
            name = part.file_name.decode(errors="replace").replace("%22", '"')
            uploads.append(UploadedFile(name, part.file_object.getvalue()))

    if not boundary or body.count(b"--" + boundary) > 2 * limits.FORM_FIELDS:
        raise _invalid_form()
    try:
        parser = FormParser(
            "multipart/form-data", on_field, on_file, boundary=boundary, config={"MAX_MEMORY_FILE_SIZE": len(body)}
        )
        parser.write(body)
        parser.finalize()
    except FormParserError:
        raise _invalid_form() from None
    if max(len(texts), len(uploads)) > limits.FORM_FIELDS:
        raise _invalid_form()
    return texts, uploads


def _unquoted(data: bytes) -> str:
    """Decode a URL-encoded name or value, by turning it into quoted-printable, which is decoded in C.

    urllib's decoder makes an object for each escape: seconds and gigabytes for a long text in Hebrew.
    """
    escaped = _STRAY_PERCENT.sub(b"%25", data).replace(b"=", b"%3D")
    return binascii.a2b_qp(escaped.translate(_AS_QUOTED_PRINTABLE)).decode(errors="replace")


def _invalid_form() -> Refusal:
    return Refusal("invalid_form", f"The form is damaged, or has more than {limits.FORM_FIELDS} fields or files.")
