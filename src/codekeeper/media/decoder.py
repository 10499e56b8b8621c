"""This module is the handle on the process that decodes, and keeps what that has decoded lately."""

from collections.abc import Callable
from dataclasses import dataclass

from codekeeper import limits
from codekeeper.processes import Worker, WorkerFailure
from codekeeper.refusal import Refusal
from codekeeper.text.content import Content
from codekeeper.worker_results import WorkerResults

_BOOT = "from codekeeper.media import worker; worker.serve()"
_CAUSES = {
    "damaged": "It is damaged, or in a form that cannot be decoded.",
    "encrypted": "It needs a password.",
    "too_many_pixels": f"It has over {limits.PICTURE_PIXELS // 10**6} million pixels.",
    "too_many_pages": f"It has over {limits.PDF_PAGES:,} pages.",
    "too_much_text": f"It has over {limits.FILE_BYTES // limits.MIB} MiB of text.",
    "timeout": "It takes too long to decode.",
    "busy": "The decoder is busy with other attachments, so try again shortly.",
}
# Indexes key a PDF's text by this too. Raise it when the same PDF comes to give another text.
PDF_TEXT_VERSION = 2
_CACHE_BYTES = 32 * limits.MIB
_RESTART_AFTER_BYTES = 2 * limits.MIB


@dataclass(frozen=True)
class Picture:
    """A picture is an image as it is shown to a model, which may be smaller than the original."""

    data: bytes
    media_type: str
    width: int
    height: int
    original_width: int
    original_height: int


class Decoder:
    """A decoder reads pictures and PDFs in a worker process.

    Each method takes an attachment's hash and a function that reads it, and may refuse with `unreadable`.
    """

    def __init__(self, deadline_seconds: float = limits.DEADLINE_SECONDS) -> None:
        self._worker = Worker(_BOOT, deadline_seconds)
        self._results = WorkerResults[list[bytes]](
            self._worker,
            wait_seconds=limits.DEADLINE_SECONDS,
            max_bytes=_CACHE_BYTES,
            size_of=lambda reply: sum(map(len, reply)),
        )

    def picture(self, sha256: str, read: Callable[[], bytes], max_bytes: int) -> Picture:
        """Return a picture within `max_bytes`, in a format that every model takes, and of one frame: the first."""
        data, media_type, *sides = self._decoded(b"%d" % max_bytes, sha256, read)
        return Picture(data, media_type.decode(), *map(int, sides))

    def pdf_text(self, sha256: str, read: Callable[[], bytes]) -> Content:
        """Return a PDF's text, with a line that holds a form feed between pages."""
        return Content.from_utf8(self._decoded(b"pdf", sha256, read)[0])

    def pdf_page(self, sha256: str, read: Callable[[], bytes], number: int) -> Picture:
        """Return a picture of a page that the PDF has, counting from 1."""
        job = b"page %d" % number
        # A page that cannot be drawn leaves the text and the other pages readable.
        data, media_type, *sides = self._decoded(job, f"{sha256} {number}", read)
        return Picture(data, media_type.decode(), *map(int, sides))

    def forget(self) -> None:
        """Drop all that was decoded, and the worker's memory."""
        self._results.forget()

    def close(self) -> None:
        """End the worker."""
        self.forget()

    def _decoded(self, job: bytes, sha256: str, read: Callable[[], bytes]) -> list[bytes]:
        def decode() -> list[bytes]:
            data = read()
            return self._worker.ask(job, data, keep=len(data) < _RESTART_AFTER_BYTES)

        try:
            # A failure counts for every job, so that asking with another budget does not wait for it again.
            return self._results.get((job, sha256), decode, failure_key=sha256)
        except WorkerFailure as failure:
            if failure.reason == "crashed":
                raise _unreadable("damaged") from None
            raise _unreadable(failure.reason) from None


def _unreadable(reason: str) -> Refusal:
    hint = f"This attachment is stored whole, but cannot be read. {_CAUSES[reason]}"
    return Refusal("unreadable", hint, reason=reason)
