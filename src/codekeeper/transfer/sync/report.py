"""These records tell what a sync did, file by file."""

from dataclasses import dataclass
from enum import StrEnum


class Action(StrEnum):
    """An action is what a sync did with one file, or why it did nothing."""

    UPLOADED = "uploaded"
    DOWNLOADED = "downloaded"
    MERGED = "merged"
    RENAMED_IN_STORE = "renamed_in_store"
    RENAMED_ON_DISK = "renamed_on_disk"
    TRASHED = "trashed"
    DELETED_ON_DISK = "deleted_on_disk"
    SKIPPED = "skipped"
    CONFLICT = "conflict"
    FAILED = "failed"


@dataclass(frozen=True)
class SyncOutcome:
    """An outcome is one line of a sync's report. Its names are relative to the folder."""

    action: Action
    name: str
    # The new name after a rename, or that of a conflict's copy.
    to: str | None = None
    reason: str | None = None
    # False for a file that the sync before skipped too.
    is_news: bool = True
