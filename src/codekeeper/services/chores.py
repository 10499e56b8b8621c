"""What a long-running server does in the background. Every instance does all of it, so a chore must bear company."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from codekeeper.refusal import Refusal
from codekeeper.services import upkeep
from codekeeper.services.forgetting import Forgetting
from codekeeper.services.runtime import Runtime
from codekeeper.store.expiry import remove_expired

logger = logging.getLogger(__name__)

# A server's first answers come before any chore, and before what that imports.
HEAD_START_SECONDS = 1.0
GRACE_SECONDS = 1.0


@dataclass(frozen=True)
class Chore:
    name: str
    # From the end of one run to the start of the next.
    every_seconds: float
    run: Callable[[], object]


def chores_of(runtime: Runtime) -> list[Chore]:
    return [
        Chore("expiry", 10 * 60, lambda: remove_expired(runtime.store)),
        Chore("purges", 10, Forgetting(runtime).follow_purges),
        Chore("notifications", 1, runtime.notifier.poll),
        Chore("mirrors", upkeep.POLL_SECONDS, upkeep.MirrorUpkeep(runtime).poll),
        Chore("corpora", 10 * 60, lambda: upkeep.compact_corpora(runtime)),
    ]


class Chores:
    """A thread to each chore, so that none waits for another."""

    def __init__(self, chores: Iterable[Chore], head_start: float = HEAD_START_SECONDS) -> None:
        self._closed = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=(chore, head_start), name=chore.name, daemon=True)
            for chore in chores
        ]

    def start(self) -> None:
        """Does nothing the second time."""
        for thread in self._threads:
            if thread.ident is None:
                thread.start()

    def close(self) -> None:
        """A chore that is still running after a moment is left to end with the process, as in a crash."""
        self._closed.set()
        deadline = time.monotonic() + GRACE_SECONDS
        for thread in self._threads:
            if thread.is_alive():
                thread.join(deadline - time.monotonic())

    def _repeat(self, chore: Chore, pause: float) -> None:
        while not self._closed.wait(pause):
            try:
                chore.run()
            except Refusal as refusal:
                logger.warning("chore_failed", extra={"chore": chore.name, "cause": refusal.code})
            except Exception:
                logger.exception("chore_failed", extra={"chore": chore.name})
            pause = chore.every_seconds
