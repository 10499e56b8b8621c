"""Read-only mirrors of git repositories.

mirror = Mirror(folder)
mirror.sync(url)
with mirror.open() as repository:
    snapshot = repository.resolve("v1.0")
    data = snapshot.read(snapshot.entry("README.md"))
"""

from codekeeper.git.diffs import Change, Patch
from codekeeper.git.history import Blame, Commit, LogQuery
from codekeeper.git.mirror import Mirror, SyncStatus
from codekeeper.git.refs import Ref
from codekeeper.git.repository import Repository
from codekeeper.git.snapshot import Snapshot
from codekeeper.git.trees import Entry
from codekeeper.git.urls import checked_url, without_credentials
from codekeeper.text.match.globs import FilePattern, is_vendored

__all__ = [
    "Blame",
    "Change",
    "Commit",
    "Entry",
    "FilePattern",
    "LogQuery",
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
