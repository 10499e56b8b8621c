"""This module changes the disk for a round, in batches that the journal knows of."""

from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import partial

from codekeeper import limits
from codekeeper.transfer.sync import journal
from codekeeper.transfer.sync.folder import Folder, new_token
from codekeeper.transfer.sync.journal import Intent, Journal
from codekeeper.transfer.sync.ordering import Hop, in_order
from codekeeper.transfer.sync.progress import OnDisk, Progress, SyncedFile
from codekeeper.transfer.sync.protocol import sha256
from codekeeper.transfer.sync.report import Action, SyncOutcome
from codekeeper.transfer.sync.state import Base, State


@dataclass(frozen=True)
class _QueuedChange:
    """This is a change to the disk that waits for its batch."""

    file: SyncedFile
    # The name that it changes, and the change, which returns what is then there.
    name: str
    act: Callable[[], OnDisk | None]
    # None where nothing was agreed about the file.
    intent: Intent | None
    outcomes: Sequence[SyncOutcome]


class DiskSide:
    """This is the folder as a round changes it. Changes are queued, and made when a batch is full or at `apply`."""

    def __init__(self, folder: Folder, state: State, progress: Progress, *, dry_run: bool) -> None:
        self._folder = folder
        self._state = state
        self._progress = progress
        self._dry_run = dry_run
        self._queued: list[_QueuedChange] = []

    def write(self, file: SyncedFile, data: bytes, theirs: bytes, outcomes: Sequence[SyncOutcome]) -> None:
        """Queue new bytes for a file: the store's version, `theirs`, or a merge, which is then an edit of that."""
        assert file.entry is not None
        old = file.disk
        token = new_token()
        new_sha256 = sha256(data)
        inode = None
        if not self._dry_run:
            inode = self._folder.stage(token, data, like=old.path if old else None)
        base = Base(file.entry, file.name, sha256(theirs), inode=inode)

        def act() -> OnDisk:
            if old is None:
                return OnDisk(self._folder.create(token, file.name), new_sha256, inode)
            self._folder.replace(token, old.path, old.sha256, new_sha256, base.entry.key)
            return OnDisk(old.path, new_sha256, inode)

        self._queue(_QueuedChange(file, file.name, act, Intent("write", base, token, new_sha256), outcomes))

    def remove(self, file: SyncedFile) -> None:
        """Queue the removal of a file that the store has trashed."""
        assert file.base is not None
        assert file.disk is not None
        token = new_token()
        act = partial(self._folder.remove, token, file.disk.path, file.disk.sha256, file.base.entry.key)
        outcome = SyncOutcome(Action.DELETED_ON_DISK, file.name)
        self._queue(_QueuedChange(file, file.name, act, Intent("remove", file.base, token), [outcome]))

    def move(self, moves: Mapping[SyncedFile, SyncOutcome]) -> None:
        """Move each file to where its outcome says."""
        by_origin = {file.name: file for file in moves}
        targets = {file.name: outcome.to for file, outcome in moves.items() if outcome.to}
        vacated: set[str] = set()
        for hop in in_order(targets, on_disk=True):
            file = by_origin[hop.origin]
            # Within a batch no name is both left and taken, so that afterwards each move can be told from the disk.
            if hop.to in vacated or hop.origin in vacated:
                self.apply()
                vacated.clear()
            if not file.is_left:
                vacated.add(file.name)
                # Stepping aside is not reported.
                outcomes = [moves[file]] if hop.is_last else []
                self._hop(file, hop, outcomes)
        self.apply()

    def apply(self) -> None:
        """Make the queued changes, and record those that were made."""
        queued = self._queued
        self._queued = []
        if not queued:
            return
        journal.begin(Journal([each.intent for each in queued]), self._folder, self._state)
        made = []
        for each in queued:
            with self._progress.trying(each.file, each.name):
                if not self._dry_run:
                    each.file.disk = each.act()
                each.file.name = each.name
                if each.intent:
                    each.file.base = each.intent.base
                    journal.record(each.intent, self._state)
                made.append(each)
        journal.finish(self._folder, self._state)
        for each in made:
            self._progress.did(*each.outcomes)

    def _hop(self, file: SyncedFile, hop: Hop, outcomes: list[SyncOutcome]) -> None:
        disk = file.disk
        assert disk is not None
        intent = None
        if file.base:
            agreed = file.base.entry
            # A temporary name counts as agreed, so that it is never taken for the person's rename.
            if not hop.is_last or (file.entry and file.entry.name == hop.to):
                agreed = agreed._replace(name=hop.to)
            base = Base(agreed, hop.to, file.base.disk_sha256, inode=disk.inode)
            intent = Intent("move", base, old_name=disk.path.relative_to(self._folder.root).as_posix())

        def act() -> OnDisk:
            return replace(disk, path=self._folder.move(disk.path, hop.to), stamp=None)

        self._queue(_QueuedChange(file, hop.to, act, intent, outcomes))

    def _queue(self, queued: _QueuedChange) -> None:
        self._queued.append(queued)
        if len(self._queued) == limits.SYNC_BATCH_FILES:
            self.apply()
