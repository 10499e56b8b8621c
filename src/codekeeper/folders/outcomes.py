"""What became of each file in an import or an export."""

from dataclasses import dataclass
from enum import StrEnum


class Status(StrEnum):
    ADDED = "added"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    # Not a file that belongs in the store.
    SKIPPED = "skipped"
    # Changed in the store alone, so there was nothing to bring in.
    LEFT = "left"
    # Should have been carried, and was not.
    FAILED = "failed"


@dataclass(frozen=True)
class Outcome:
    status: Status
    # On disk. A folder that was passed over whole has one outcome.
    path: str
    reason: str | None = None
