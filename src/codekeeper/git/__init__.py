"""This package keeps read-only mirrors of git repositories. It is used like this:

mirror = Mirror(folder)
mirror.sync(url)
with mirror.open() as repository:
    snapshot = repository.resolve("v1.0")
    data = snapshot.read(snapshot.entry("README.md"))
"""

from codekeeper.git.diffs import FileChange, Patch
from codekeeper.git.history import Blame, Commit, LogQuery
from codekeeper.git.mirror import Mirror, SyncStatus
from codekeeper.git.refs import Ref
from codekeeper.git.repository import Repository, split_range
from codekeeper.git.snapshot import Snapshot
from codekeeper.git.trees import TreeEntry, lfs_size
from codekeeper.git.urls import checked_url, without_credentials

__all__ = [
    "Blame",
    "Commit",
    "FileChange",
    "LogQuery",
    "Mirror",
    "Patch",
    "Ref",
    "Repository",
    "Snapshot",
    "SyncStatus",
    "TreeEntry",
    "checked_url",
    "lfs_size",
    "split_range",
    "without_credentials",
]
