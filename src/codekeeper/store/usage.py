"""One record a call, written in batches behind the caller's back. A record holds no value or content."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Protocol

from sqlalchemy import insert

from codekeeper.logs import calls
from codekeeper.refusal import Refusal
from codekeeper.store.database import Store
from codekeeper.store.schema import usage

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 2.0
MAX_WAITING = 50_000


@dataclass(frozen=True)
class Usage:
    at: datetime
    user_id: str
    tool: str
    client: str
    outcome: str
    answer_bytes: int
    microseconds: int
    read_mode: str | None
    # The size of the file that was read, to tell what reading a part of it saved.
    file_bytes: int | None
    cut: bool
    netted: bool


class Sink(Protocol):
    """Somewhere else that the records go."""

    def add(self, records: Sequence[Usage]) -> None: ...

    def close(self) -> None: ...


class UsageLog:
    def __init__(self, store: Store, sink: Sink | None = None) -> None:
        self._store = store
        self._sink = sink
        self._waiting: deque[Usage] = deque(maxlen=MAX_WAITING)
        self._flushing = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="usage", daemon=True)
        self._thread.start()

    def record(self, record: Usage) -> None:
        self._waiting.append(record)
        if calls.isEnabledFor(logging.INFO):
            calls.info("call", extra={name: fact for name, fact in vars(record).items() if name != "at"})

    def flush(self) -> None:
        with self._flushing:
            batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
            if not batch:
                return
            try:
                with self._store.transaction() as connection:
                    connection.execute(insert(usage), [vars(record) for record in batch])
            except Refusal:
                logger.warning("usage_dropped", extra={"records": len(batch)})
            if self._sink:
                self._sink.add(batch)

    def close(self) -> None:
        self._closed.set()
        self._thread.join()
        if self._sink:
            self._sink.close()

    def _run(self) -> None:
        while not self._closed.wait(FLUSH_SECONDS):
            self.flush()
        self.flush()
