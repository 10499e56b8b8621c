"""Read-only mirrors of git repositories.

mirror = Mirror(folder)
mirror.sync(url)
with mirror.open() as repository:
    snapshot = repository.resolve("v1.0")
    data = snapshot.read(snapshot.entry("README.md"))
"""

from codekeeper.repos.diffs import Change, Patch
from codekeeper.repos.globs import FilePattern, is_vendored
from codekeeper.repos.history import Commit
from codekeeper.repos.mirror import Mirror
from codekeeper.repos.refs import Ref
from codekeeper.repos.repository import Repository
from codekeeper.repos.snapshot import Snapshot
from codekeeper.repos.status import SyncStatus
from codekeeper.repos.trees import Entry
from codekeeper.repos.urls import checked_url, without_credentials

__all__ = [
    "Change",
    "Commit",
    "Entry",
    "FilePattern",
    "Mirror",
    "Patch",
    "Ref",
    "Repository",
    "Snapshot",
    "SyncStatus",
    "checked_url",
    "is_vendored",
    "without_credentials",
]
