"""This module passes on the records that operations return, since front ends import neither `store` nor `git`."""

from codekeeper.git import (
    Blame,
    Commit,
    FileChange,
    LogQuery,
    Patch,
    Ref,
    SyncStatus,
    TreeEntry,
    without_credentials,
)
from codekeeper.git.fetching import Progress
from codekeeper.git.paths import abbreviated
from codekeeper.search.link_graphs import Edge
from codekeeper.store.admin.notifications import NotifyTarget, RunActivity
from codekeeper.store.admin.repos import Repo
from codekeeper.store.admin.usage import Usage
from codekeeper.store.content.collections import Collection, CollectionItem
from codekeeper.store.content.events import Event
from codekeeper.store.content.files import DESCRIPTIVE_LABELS, File, FileFilter, version_id
from codekeeper.store.content.notes import Board, Note, NotedPath, Target
from codekeeper.store.content.proposals import Decision, Proposal
from codekeeper.store.content.runs import Run, Selection
from codekeeper.store.content.versions import Version
from codekeeper.store.identity.confinement import Confinement
from codekeeper.store.identity.credentials import Token
from codekeeper.store.identity.oauth import Grant
from codekeeper.store.identity.shares import Share
from codekeeper.store.identity.users import OWNER, User
