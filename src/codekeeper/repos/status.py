"""How a mirror's syncs have gone."""

import json
from dataclasses import asdict, dataclass, field
from datetime import datetime
from typing import Literal


@dataclass(frozen=True, slots=True)
class SyncStatus:
    """`state`, `attempted_at` and `error` are about the latest attempt; the rest, about the latest that succeeded."""

    state: Literal["pending", "syncing", "ok", "failed"] = "pending"
    attempted_at: datetime | None = None
    error: str | None = None
    synced_at: datetime | None = None
    default_branch: str | None = None
    head: str | None = None
    total_files: int = 0
    recipe: str = field(default="", compare=False)
    """A digest of the URL and the secret patterns that the latest attempt was made with."""

    def to_json(self) -> bytes:
        return json.dumps(asdict(self), default=datetime.isoformat).encode()


def parse_status(saved: bytes) -> SyncStatus:
    record = json.loads(saved)
    times = {name: datetime.fromisoformat(record[name]) for name in ("attempted_at", "synced_at") if record[name]}
    return SyncStatus(**(record | times))
