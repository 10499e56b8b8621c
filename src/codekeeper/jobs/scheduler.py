"""This module runs jobs at intervals."""

import logging
import threading
import time
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from codekeeper.refusal import Refusal

logger = logging.getLogger(__name__)

# A server's first answers come before any job, and before what that imports.
HEAD_START_SECONDS = 1.0
GRACE_SECONDS = 1.0


@dataclass(frozen=True)
class Job:
    """A job is a function to call again and again, with a name for the log."""

    name: str
    # From the end of one run to the start of the next.
    every_seconds: float
    run: Callable[[], object]


class Scheduler:
    """A scheduler gives each job a thread, so that none waits for another. A job that fails runs again."""

    def __init__(self, jobs: Iterable[Job], head_start: float = HEAD_START_SECONDS) -> None:
        self._closed = threading.Event()
        self._threads = [
            threading.Thread(target=self._repeat, args=(job, head_start), name=job.name, daemon=True) for job in jobs
        ]

    def start(self) -> None:
        """Start the jobs, unless they have been started."""
        for thread in self._threads:
            if thread.ident is None:
                thread.start()

    def close(self) -> None:
        """Stop the jobs. One that is still running after a moment is left to end with the process, as in a crash."""
        self._closed.set()
        deadline = time.monotonic() + GRACE_SECONDS
        for thread in self._threads:
            if thread.is_alive():
                thread.join(deadline - time.monotonic())

    def _repeat(self, job: Job, pause: float) -> None:
        while not self._closed.wait(pause):
            try:
                job.run()
            except Refusal as refusal:
                logger.warning("chore_failed", extra={"chore": job.name, "cause": refusal.code})
            except Exception:
                logger.exception("chore_failed", extra={"chore": job.name})
            pause = job.every_seconds
