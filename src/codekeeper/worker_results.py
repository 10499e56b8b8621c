"""This module has the cache in front of a worker process, which outlines, attachments and syntax colours all use."""

import math
import threading
from collections.abc import Callable, Hashable
from dataclasses import dataclass
from typing import Generic, TypeVar

from cachetools import TLRUCache

from codekeeper.processes import Worker, WorkerFailure

# A failure can come from a loaded machine, so it is not held against a file for ever.
_FAILURE_SECONDS = 600
_ENTRY_BYTES = 1_000

T = TypeVar("T")
R = TypeVar("R")


@dataclass(frozen=True)
class _Failed:
    """A failure is kept as its reason alone, since an exception would keep its frames and their texts."""

    reason: str


class WorkerResults(Generic[T]):
    """This gives threads their turns at a worker, and remembers what each job gave, or why it failed."""

    def __init__(self, worker: Worker, *, wait_seconds: float, max_bytes: int, size_of: Callable[[T], int]) -> None:
        self._worker = worker
        self._wait_seconds = wait_seconds
        self._max_bytes = max_bytes
        self._size_of = size_of
        self._turn = threading.Lock()
        self._cache_lock = threading.Lock()
        self._cache: TLRUCache[Hashable, T | _Failed] = TLRUCache(max_bytes, ttu=_expiry, getsizeof=self._size)

    def get(self, key: Hashable, job: Callable[[], T], *, failure_key: Hashable = None) -> T:
        """Return the result for a key, running `job` in its turn if none is known, or raise `WorkerFailure`.

        A failure counts for every job with the same `failure_key`.
        """
        failure_key = failure_key or key
        outcome = self._known(key, failure_key)
        if outcome is None:
            outcome = self.in_turn(lambda: self._run(key, failure_key, job))
        if isinstance(outcome, _Failed):
            raise WorkerFailure(outcome.reason)
        return outcome

    def in_turn(self, job: Callable[[], R]) -> R:
        """Run a job while no other thread uses the worker. After too long a wait it fails as `busy`."""
        if not self._turn.acquire(timeout=self._wait_seconds):
            raise WorkerFailure("busy")
        try:
            return job()
        finally:
            self._turn.release()

    def forget(self) -> None:
        """Drop every result, and end the process, whose memory may hold a text. The next job starts it again."""
        # A job that is under way would otherwise put its result back.
        with self._turn, self._cache_lock:
            self._worker.stop()
            self._cache.clear()

    def _run(self, key: Hashable, failure_key: Hashable, job: Callable[[], T]) -> T | _Failed:
        # The thread before this one may have done the same job.
        outcome = self._known(key, failure_key)
        if outcome is not None:
            return outcome
        try:
            outcome = job()
        except WorkerFailure as failure:
            key = failure_key
            outcome = _Failed(failure.reason)
        with self._cache_lock:
            self._cache[key] = outcome
        return outcome

    def _known(self, key: Hashable, failure_key: Hashable) -> T | _Failed | None:
        with self._cache_lock:
            return self._cache.get(key, self._cache.get(failure_key))

    def _size(self, outcome: T | _Failed) -> int:
        if isinstance(outcome, _Failed):
            return min(_ENTRY_BYTES, self._max_bytes)
        # A result larger than the cache is kept alone, so that paging through it never computes it twice.
        return min(_ENTRY_BYTES + self._size_of(outcome), self._max_bytes)


def _expiry(_key: Hashable, outcome: object, now: float) -> float:
    if isinstance(outcome, _Failed):
        return now + _FAILURE_SECONDS
    return math.inf
