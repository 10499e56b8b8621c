"""The handle on the process that decodes, and what it has decoded lately."""

import math
import threading
from collections.abc import Callable
from dataclasses import dataclass

from cachetools import TLRUCache

from codekeeper import limits
from codekeeper.processes import Worker, WorkerFailure
from codekeeper.refusal import Refusal
from codekeeper.text.content import Content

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
# A failure can come from a loaded machine, so it is not held against the file for ever.
_FAILURE_SECONDS = 600
_CACHE_BYTES = 32 * limits.MIB
_ENTRY_BYTES = 1_000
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
        self._worker_lock = threading.Lock()
        self._cache_lock = threading.Lock()
        # By job and hash: a reply, whose first frame is empty or else the reason for a failure.
        self._cache: TLRUCache[tuple[bytes, str], list[bytes]] = TLRUCache(
            _CACHE_BYTES,
            ttu=lambda _key, reply, now: now + (_FAILURE_SECONDS if reply[0] else math.inf),
            getsizeof=lambda reply: _ENTRY_BYTES + sum(map(len, reply)),
        )

    def picture(self, sha256: str, read: Callable[[], bytes], max_bytes: int) -> Picture:
        """In a format that every model takes. Of an animation, the first frame."""
        data, media_type, *sides = self._decoded(b"%d" % max_bytes, sha256, read)
        return Picture(data, media_type.decode(), *map(int, sides))

    def pdf_text(self, sha256: str, read: Callable[[], bytes]) -> Content:
        """With a line that holds a form feed between pages."""
        return Content.from_utf8(self._decoded(b"pdf", sha256, read)[0])

    def forget(self) -> None:
        """The worker's memory goes too."""
        with self._worker_lock, self._cache_lock:
            self._worker.stop()
            self._cache.clear()

    def close(self) -> None:
        self.forget()

    def _decoded(self, job: bytes, sha256: str, read: Callable[[], bytes]) -> list[bytes]:
        reason, *reply = self._cached(job, sha256) or self._decode_in_turn(job, sha256, read)
        if reason:
            raise _unreadable(reason.decode())
        return reply

    def _cached(self, job: bytes, sha256: str) -> list[bytes] | None:
        """A failure counts for every job, so that asking with another budget does not wait for it again."""
        with self._cache_lock:
            return self._cache.get((job, sha256)) or self._cache.get((b"", sha256))

    def _decode_in_turn(self, job: bytes, sha256: str, read: Callable[[], bytes]) -> list[bytes]:
        if not self._worker_lock.acquire(timeout=limits.DEADLINE_SECONDS):
            raise _unreadable("busy")
        try:
            reply = self._cached(job, sha256) or self._decode(job, read())
            with self._cache_lock:
                self._cache[b"" if reply[0] else job, sha256] = reply
            return reply
        finally:
            self._worker_lock.release()

    def _decode(self, job: bytes, data: bytes) -> list[bytes]:
        try:
            return self._worker.ask(job, data, keep=len(data) < _RESTART_AFTER_BYTES)
        except WorkerFailure as failure:
            return [b"timeout" if failure.timed_out else b"damaged"]


def _unreadable(reason: str) -> Refusal:
    return Refusal(
        "unreadable", f"This attachment is stored whole, but cannot be read. {_CAUSES[reason]}", reason=reason
    )
