"""Usage records as PostHog's MCP events, for an operator who asks for that. They hold no value."""

from collections.abc import Sequence
from typing import TYPE_CHECKING, Any

from codekeeper.settings import Settings, require_extra
from codekeeper.store.usage import Usage

if TYPE_CHECKING:
    from posthog import Posthog

EVENT = "$mcp_tool_call"
GRACE_SECONDS = 2.0


class PostHogSink:
    def __init__(self, settings: Settings) -> None:
        require_extra("posthog", "posthog", "CODEKEEPER_POSTHOG_KEY")
        self._settings = settings
        self._client: Posthog | None = None

    def add(self, records: Sequence[Usage]) -> None:
        """Only queues them: the client sends from a thread of its own."""
        if self._client is None:
            from posthog import Posthog

            self._client = Posthog(str(self._settings.posthog_key), host=self._settings.posthog_host)
        for record in records:
            self._client.capture(EVENT, distinct_id=record.user_id, timestamp=record.at, properties=_facts(record))

    def close(self) -> None:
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
    return facts | {"ck_read_mode": record.read_mode} if record.read_mode else facts
