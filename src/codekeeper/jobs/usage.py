"""This module writes usage records in batches, to the store and, where the operator asks for that, to PostHog."""

import logging
import threading
from collections import deque
from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from codekeeper.logs import calls
from codekeeper.refusal import Refusal
from codekeeper.settings import Settings, require_extra
from codekeeper.store.admin.usage import Usage, insert_usage
from codekeeper.store.database import Store

if TYPE_CHECKING:
    from posthog import Posthog

logger = logging.getLogger(__name__)

FLUSH_SECONDS = 2.0
MAX_WAITING = 50_000

EVENT = "$mcp_tool_call"
GRACE_SECONDS = 2.0


class PostHogSink:
    """This sends PostHog an event for each call, with no content or argument in it."""

    def __init__(self, settings: Settings) -> None:
        require_extra("posthog", "posthog", "CODEKEEPER_POSTHOG_KEY")
        self._settings = settings
        self._client: Posthog | None = None

    def add(self, records: Sequence[Usage]) -> None:
        """Queue an event for each record. The client sends them from a thread of its own."""
        if self._client is None:
            from posthog import Posthog

            self._client = Posthog(str(self._settings.posthog_key), host=self._settings.posthog_host)
        for record in records:
            self._client.capture(EVENT, distinct_id=record.user_id, timestamp=record.at, properties=_facts(record))

    def close(self) -> None:
        """Wait a moment for the queued events to be sent."""
        if self._client:
            # Its `shutdown` would wait for a dead host without end.
            self._client.flush(GRACE_SECONDS)


def _facts(record: Usage) -> dict[str, Any]:
    facts = {
        "$mcp_server_name": "codekeeper",
        "$mcp_tool_name": record.tool,
        "$mcp_client_name": record.client,
        "$mcp_duration_ms": record.microseconds / 1000,
        "$mcp_is_error": record.outcome != "ok",
        "$process_person_profile": False,
        "ck_outcome": record.outcome,
        "ck_answer_bytes": record.answer_bytes,
        "ck_cut": record.cut,
    }
    if record.read_mode:
        facts["ck_read_mode"] = record.read_mode
    return facts


class UsageLog:
    """The log collects a record of each call in memory, and a thread of its own stores them every few seconds."""

    def __init__(self, store: Store, sink: PostHogSink | None = None) -> None:
        self._store = store
        self._sink = sink
        self._waiting: deque[Usage] = deque(maxlen=MAX_WAITING)
        self._flushing = threading.Lock()
        self._closed = threading.Event()
        self._thread = threading.Thread(target=self._run, name="usage", daemon=True)
        self._thread.start()

    def record(self, record: Usage) -> None:
        """Queue a call's record, and log a line for it if calls are logged."""
        self._waiting.append(record)
        if calls.isEnabledFor(logging.INFO) and not record.in_batch:
            facts = {name: fact for name, fact in vars(record).items() if name not in ("at", "in_batch")}
            calls.info("call", extra=facts)

    def flush(self) -> None:
        """Store the queued records now. If the store is unavailable they are dropped, with a warning."""
        with self._flushing:
            batch = [self._waiting.popleft() for _ in range(len(self._waiting))]
            if not batch:
                return
            try:
                with self._store.transaction() as connection:
                    insert_usage(connection, batch)
            except Refusal:
                logger.warning("usage_dropped", extra={"records": len(batch)})
            if self._sink:
                self._sink.add([record for record in batch if not record.in_batch])

    def flush_within(self, seconds: float) -> None:
        """Flush, but wait at most this long, since a reader should not wait long behind a writer."""
        flushing = threading.Thread(target=self.flush, name="usage", daemon=True)
        flushing.start()
        flushing.join(seconds)

    def close(self) -> None:
        """Store what is left, and end the thread."""
        self._closed.set()
        self._thread.join()
        if self._sink:
            self._sink.close()

    def _run(self) -> None:
        while not self._closed.wait(FLUSH_SECONDS):
            self.flush()
        self.flush()
