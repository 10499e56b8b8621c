"""The handle on the process that decodes, and what it has decoded lately."""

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
    data: bytes
    media_type: str
    width: int
    height: int
    original_width: int
    original_height: int


class Decoder:
    """Each method takes an attachment's hash and a function that reads it, and may refuse with `unreadable`."""

    def __init__(self, deadline_seconds: float = limits.DEADLINE_SECONDS) -> None:
        self._worker = Worker(_BOOT, deadline_seconds)
        self._results = WorkerResults[list[bytes]](
            self._worker,
            wait_seconds=limits.DEADLINE_SECONDS,
            max_bytes=_CACHE_BYTES,
            size_of=lambda reply: sum(map(len, reply)),
        )

    def picture(self, sha256: str, read: Callable[[], bytes], max_bytes: int) -> Picture:
        """In a format that every model takes. Of an animation, the first frame."""
        data, media_type, *sides = self._decoded(b"%d" % max_bytes, sha256, read)
        return Picture(data, media_type.decode(), *map(int, sides))

    def pdf_text(self, sha256: str, read: Callable[[], bytes]) -> Content:
        """With a line that holds a form feed between pages."""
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
        self.forget()

    def _decoded(self, job: bytes, sha256: str, read: Callable[[], bytes]) -> list[bytes]:
        def decode() -> list[bytes]:
            data = read()
            return self._worker.ask(job, data, keep=len(data) < _RESTART_AFTER_BYTES)

        try:
            # A failure counts for every job, so that asking with another budget does not wait for it again.
            return self._results.get((job, sha256), decode, failure_key=sha256)
        except WorkerFailure as failure:
            raise _unreadable("damaged" if failure.reason == "crashed" else failure.reason) from None


def _unreadable(reason: str) -> Refusal:
    return Refusal(
        "unreadable", f"This attachment is stored whole, but cannot be read. {_CAUSES[reason]}", reason=reason
    )
