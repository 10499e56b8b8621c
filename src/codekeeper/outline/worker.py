"""The process that parses: a language and a text in, a symbol table out, until its input closes."""

import faulthandler
import gc
import os
import sys
from contextlib import suppress
from pathlib import Path

from codekeeper.outline import bounds, frames
from codekeeper.outline.extraction import TooManySymbols, extract
from codekeeper.outline.languages import LANGUAGES

_GRACE_SECONDS = 1


def serve(deadline_seconds: float) -> None:
    requests, replies = sys.stdin.buffer, sys.stdout.buffer
    _limit_resources()
    gc.disable()  # Extraction makes millions of objects and no cycles.
    with Path(os.devnull).open("w") as nowhere, suppress(EOFError, BrokenPipeError):
        frames.send(replies, b"ready")
        while True:
            language, source = frames.receive(requests), frames.receive(requests)
            # The parent enforces the deadline. Should it die mid-parse, this watchdog, which needs no GIL, does.
            faulthandler.dump_traceback_later(deadline_seconds + _GRACE_SECONDS, exit=True, file=nowhere)
            frames.send(replies, *_reply(language.decode(), source))
            faulthandler.cancel_dump_traceback_later()


def _reply(language: str, source: bytes) -> tuple[bytes, bytes, bytes]:
    try:
        return b"", *extract(LANGUAGES[language], source).to_bytes()
    except TooManySymbols:
        return b"too_many_symbols", b"", b""


def _limit_resources() -> None:
    if sys.platform == "linux":
        import resource

        resource.setrlimit(resource.RLIMIT_CORE, (0, 0))  # A core file would hold the user's text.
        with suppress(ValueError):  # The limit is lower already.
            resource.setrlimit(resource.RLIMIT_AS, (bounds.WORKER_BYTES, bounds.WORKER_BYTES))
