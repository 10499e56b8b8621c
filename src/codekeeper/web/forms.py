"""What a browser sent: a form or a query string."""

from dataclasses import dataclass, field
from typing import Self

from starlette.exceptions import HTTPException
from starlette.requests import ClientDisconnect, Request
from starlette.types import Message

from codekeeper import limits
from codekeeper.refusal import Refusal

MAX_NUMBER_DIGITS = 9


@dataclass(frozen=True)
class Upload:
    name: str
    data: bytes


@dataclass(frozen=True)
class Form:
    fields: list[tuple[str, str]]
    uploads: list[Upload] = field(default_factory=list)

    @classmethod
    async def read(cls, request: Request, max_bytes: int) -> Self:
        most = limits.FORM_FIELDS
        try:
            async with _bounded(request, max_bytes).form(
                max_files=most, max_fields=most, max_part_size=max_bytes
            ) as sent:
                items = sent.multi_items()
                files = [value for _, value in items if not isinstance(value, str)]
                uploads = [Upload(file.filename, await file.read()) for file in files if file.filename]
        except (HTTPException, ClientDisconnect):
            raise Refusal("invalid_form", f"The form is damaged, or has more than {most} fields or files.") from None
        return cls([(name, value) for name, value in items if isinstance(value, str)], uploads)

    def __getitem__(self, name: str) -> str:
        """Empty when it was not sent. Line ends are as the browser sent them: CRLF."""
        return next(iter(self.all(name)), "")

    def __contains__(self, name: str) -> bool:
        return bool(self.all(name))

    def get(self, name: str) -> str | None:
        """Stripped, or None when it was not sent."""
        return self[name].strip() if name in self else None

    def changed(self, name: str) -> str | None:
        """None where it is as the page showed it, which the form says in `old_NAME`."""
        return None if self.text(name) == self.text(f"old_{name}") else self[name]

    def all(self, name: str) -> list[str]:
        return [value for key, value in self.fields if key == name]

    def text(self, name: str) -> str:
        """A textarea's text, with LF for line ends."""
        return self[name].replace("\r\n", "\n")

    def number(self, name: str, default: int = 0) -> int:
        """`default` for anything but a positive whole number."""
        digits = self[name].strip()
        return (int(digits) if digits.isdecimal() and len(digits) <= MAX_NUMBER_DIGITS else 0) or default

    def page(self, total: int, rows: int = limits.PAGE_ROWS) -> tuple[int, int, int]:
        """The page that is asked for or else the last, how many there are, and the rows before it."""
        last = max(1, -(-total // rows))
        page = min(self.number("page", 1), last)
        return page, last, (page - 1) * rows


def _bounded(request: Request, max_bytes: int) -> Request:
    too_large = Refusal("body_too_large", f"This form takes at most {max_bytes // limits.KIB:,} KiB.")
    if int(request.headers.get("content-length", 0)) > max_bytes:
        raise too_large
    received = 0

    async def receive() -> Message:
        nonlocal received
        message = await request.receive()
        received += len(message.get("body", b""))
        if received > max_bytes:
            raise too_large
        return message

    return Request(request.scope, receive)
