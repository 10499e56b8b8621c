"""A round compares the disk and the store with what they last agreed on, and makes the changes that follow.

A file is known by its key in the store, so its name and its text are each settled three ways. A change to a side is
made only if that side is still as it was seen, and the journal has it beforehand. So a round can be cut short anywhere.
"""

import os
import time
from collections.abc import Callable, Collection

from codekeeper.refusal import Refusal
from codekeeper.transfer.layout import parent_folders
from codekeeper.transfer.rules import DiskRules
from codekeeper.transfer.sync.disk_side import DiskSide
from codekeeper.transfer.sync.folder import ChangedOnDisk, Folder, conflict_names
from codekeeper.transfer.sync.merging import MergeVerdict, reconcile
from codekeeper.transfer.sync.ordering import before_stepping_aside
from codekeeper.transfer.sync.progress import Progress, SyncedFile
from codekeeper.transfer.sync.protocol import EditorOf, Remote, Wanted, as_on_disk, sha256
from codekeeper.transfer.sync.renames import find_renames
from codekeeper.transfer.sync.report import Action, SyncOutcome
from codekeeper.transfer.sync.scan import FolderScan, inode_of
from codekeeper.transfer.sync.state import Base, State
from codekeeper.transfer.sync.store_side import StoreSide
from codekeeper.transfer.sync.survey import Survey

# Up to this many files, a folder may be emptied without a question.
FEW_FILES = 10
# Some editors save by moving the old file away and then writing a new one.
SAVE_SECONDS = 0.2


class Round:
    """A round brings the two sides together once. `progress` tells afterwards whether another is needed."""

    def __init__(
        self,
        folder: Folder,
        rules: DiskRules,
        remote: Remote,
        state: State,
        report: Callable[[SyncOutcome], object],
        editor_of: EditorOf,
        *,
        dry_run: bool,
    ) -> None:
        self.progress = Progress(report)
        self._folder = folder
        self._rules = rules
        self._editor_of = editor_of
        self._state = state
        self._dry_run = dry_run
        self._disk = DiskSide(folder, state, self.progress, dry_run=dry_run)
        self._store = StoreSide(remote, folder, state, self.progress, editor_of, dry_run=dry_run)
        started = 0 if dry_run else folder.clock()
        self._survey = Survey(rules, state, self._store, self.progress, started)
        self._files: list[SyncedFile] = []

    def run(self, paths: Collection[str] | None, *, force: bool) -> None:
        """Settle these paths and whatever the store has changed, or with None the whole folder."""
        self._files = self._survey.differing(paths)
        self._leave_namesakes()
        self._follow_disk_renames()
        if not force:
            self._check_vanished()
        self._wait_for_missing()
        self._leave_namesakes()
        self._join_namesakes()
        # Deletions and moves come first, since they free names.
        self._delete()
        self._settle_names()
        self._merge()
        self._download()
        self._store.upload([file for file in self._active if file.disk])
        self._store.send()
        self._finish()

    @property
    def _active(self) -> list[SyncedFile]:
        return [file for file in self._files if not file.is_left]

    def _leave_namesakes(self) -> None:
        """Leave alone each file that needs a name at which another is being left alone."""
        left = [file for file in self._files if file.is_left]
        names = {file.name for file in left} | {file.entry.name for file in left if file.entry}
        for file in self._active:
            if file.final_name in names:
                file.is_left = True
                self.progress.skipped.setdefault(file.final_name, "a file that is not being synced has its name")

    def _follow_disk_renames(self) -> None:
        """Give each file that was renamed on disk its base and its entry, under the new name."""
        renames = find_renames(self._active, self._store.texts_on_disk)
        at = {file.name: file for file in self._active if file.base or file.disk}
        identities = {old: (at[old].base, at[old].entry) for old in renames.moves}
        for old in renames.moves:
            at[old].base = None
            at[old].entry = None
        for old, new in renames.moves.items():
            base, entry = identities[old]
            file = at[new]
            assert base is not None
            assert file.disk is not None
            file.entry = entry
            self._agree(file, Base(base.entry, new, base.disk_sha256, inode=file.disk.inode))
        for name in renames.replaced:
            at[name].is_replaced = True
        self._files = [file for file in self._files if file.is_left or file.disk or file.base or file.entry]

    def _check_vanished(self) -> None:
        """Refuse to carry over the loss of most files, which is more likely an accident."""
        made_in_store = {file.name for file in self._active if file.entry and not file.base}
        missing = [file for file in self._active if file.is_missing and file.entry]
        vanished = {
            # What an agent deleted goes into its run, where an undo brings it back.
            "disk": [file for file in missing if not self._editor_of(file.name)],
            "the store": [
                file
                for file in self._active
                if file.base and file.disk and not file.entry and file.name not in made_in_store
            ],
        }
        if not any(vanished.values()):
            return
        total = self._state.count_bases() - sum(1 for file in self._files if file.is_left and file.base)
        for side, files in vanished.items():
            if total > FEW_FILES and 2 * len(files) > total:
                hint = (
                    f"{len(files)} of {total} files have vanished from {side}, so nothing was synced. If they were "
                    "moved or deleted by mistake, put them back, and sync goes on. --force deletes them on the other "
                    f"side too. To copy them back from there, delete {self._folder.own} and sync again."
                )
                raise Refusal("too_many_deletions", hint)

    def _wait_for_missing(self) -> None:
        """Look again for missing files. An editor may put one back, and one that moved during the scan was missed."""
        missing = [file for file in self._active if file.is_missing and file.entry]
        if not missing or self._dry_run:
            return
        time.sleep(SAVE_SECONDS)
        before = self._survey.scan.files
        scan = FolderScan(self._rules).add_everything()
        # While files are still going, the next round sees how many.
        are_still_going = bool(before.keys() - scan.files.keys())
        arrived = {inode_of(stamp) for name, stamp in scan.files.items() if name not in before}
        for file in missing:
            assert file.base is not None
            if are_still_going or file.name in scan.files or scan.obstacle(file.name) or file.base.inode in arrived:
                self.progress.put_off(file)

    def _join_namesakes(self) -> None:
        """Make one file of a disk's and a store's that have the same name, where neither has a counterpart."""
        disk_only = {file.name: file for file in self._active if file.disk and not file.entry}
        for file in disk_only.values():
            if file.base and file.is_renamed_on_disk:
                # A rename, like an edit, wins over the store's deletion.
                self._state.drop_base(file.base.entry.key)
                file.base = None
        joined = set()
        for file in self._active:
            if file.disk or not file.entry or not (file.is_edited_in_store or file.is_renamed_in_store):
                continue
            namesake = disk_only.get(file.entry.name)
            if namesake:
                namesake.entry = file.entry
                namesake.is_replaced |= file.base is not None
                joined.add(file)
            # A change in the store wins over a deletion on disk, so it comes as a new file would.
            file.base = None
            file.name = file.entry.name
        self._files = [file for file in self._files if file not in joined]

    def _delete(self) -> None:
        """Carry over the deletions of files that the other side has not changed."""
        deleted = set()
        for file in self._active:
            if file.base is None or file.is_edited_on_disk or (file.disk and file.entry):
                continue
            deleted.add(file)
            if file.disk:
                self._disk.remove(file)
            elif file.entry:
                self._store.trash(file)
            else:
                self._state.drop_base(file.base.entry.key)
        self._disk.apply()
        self._store.send()
        self._files = [file for file in self._files if file.is_left or file not in deleted]

    def _settle_names(self) -> None:
        """Move files on disk to the store's names, and out of each other's way.

        Of two files that want one name, the store's keeps it. Of a file and a folder, the folder does.
        """
        in_store = {file.final_name: file for file in self._active if file.entry and file.entry.name == file.final_name}
        on_disk = [file for file in self._active if in_store.get(file.final_name) is not file]
        folders_in_store = {folder for name in in_store for folder in parent_folders(name)}
        folders_on_disk = {folder for file in on_disk for folder in parent_folders(file.name)}
        for name in sorted(in_store.keys() & folders_on_disk):
            aside = self._free_conflict_name(name)
            outcome = SyncOutcome(Action.CONFLICT, name, aside, "a folder has taken its name")
            self._store.move_aside(in_store[name], aside, outcome)
        self._store.send()

        moves = {}
        for file in on_disk:
            if file.name in in_store or file.name in folders_in_store:
                moves[file] = SyncOutcome(Action.CONFLICT, file.name, self._free_conflict_name(file.name))
            elif file.base and before_stepping_aside(file.name) != file.name and not file.entry:
                # An interrupted move left it here, and the store has since dropped the name that it was going to.
                aside = self._free_conflict_name(before_stepping_aside(file.name))
                moves[file] = SyncOutcome(Action.CONFLICT, file.name, aside)
        for file in in_store.values():
            if file.is_left:
                continue
            if file.disk is None:
                file.name = file.final_name
            elif file.name != file.final_name:
                reason = None
                if file.is_renamed_on_disk:
                    reason = "both sides renamed it, and the store's name holds"
                moves[file] = SyncOutcome(Action.RENAMED_ON_DISK, file.name, file.final_name, reason)
            elif file.base and file.is_renamed_in_store:
                self._agree(file, file.base._replace(entry=file.base.entry._replace(name=file.name)))
        self._disk.move(moves)

    def _free_conflict_name(self, name: str) -> str:
        taken = self._state.has_entry_named
        root = self._folder.root
        return next(copy for copy in conflict_names(name) if not taken(copy) and not os.path.lexists(root / copy))

    def _merge(self) -> None:
        """Settle the files whose text both sides have changed. The disk gets the result first."""
        for file in self._active:
            if file.is_edited_on_disk and file.is_edited_in_store:
                with self.progress.trying(file):
                    self._reconcile(file)
            elif file.base and file.entry and not file.is_edited_in_store and file.base.entry != file.entry:
                self._agree(file, file.base._replace(entry=file.entry))
        self._disk.apply()

    def _reconcile(self, file: SyncedFile) -> None:
        assert file.disk is not None
        assert file.entry is not None
        ours = file.disk.read()
        result = reconcile(file, ours, self._store)
        if result.verdict is MergeVerdict.SAME:
            self._agree(file, file.agreed(file.entry))
            return
        if result.verdict is MergeVerdict.MERGED:
            file.is_merged = True
            outcome = SyncOutcome(Action.MERGED, file.name)
            if result.merged == ours:
                self._agree(file, Base(file.entry, file.name, sha256(result.theirs), inode=file.disk.inode))
                self.progress.did(outcome)
            else:
                self._disk.write(file, result.merged, result.theirs, [outcome])
            return
        if result.verdict is MergeVerdict.BEHIND:
            self._disk.write(file, result.theirs, result.theirs, [SyncOutcome(Action.DOWNLOADED, file.name)])
        elif self._dry_run:
            self.progress.did(SyncOutcome(Action.CONFLICT, file.name))
        else:
            copy = self._folder.keep_copy(file.name, ours, self._state.has_entry_named)
            self.progress.did(SyncOutcome(Action.CONFLICT, file.name, copy))
            self._disk.write(file, result.theirs, result.theirs, [])
        if self._dry_run:
            # The disk keeps its text, which is not to be listed as an upload.
            file.is_left = True

    def _download(self) -> None:
        """Write the files whose text only the store has changed."""
        behind = [
            (file, file.entry)
            for file in self._active
            if file.entry and file.is_edited_in_store and not file.is_edited_on_disk
        ]
        if self._dry_run:
            for file, _ in behind:
                self.progress.did(SyncOutcome(Action.DOWNLOADED, file.name))
            return
        fetched = self._store.fetch([Wanted(entry.key, entry.sha256) for _, entry in behind])
        for (file, entry), (found, stored) in zip(behind, fetched, strict=True):
            with self.progress.trying(file):
                if found is None:
                    raise ChangedOnDisk
                data = as_on_disk(entry, stored)
                if file.disk and file.disk.sha256 == sha256(data):
                    self._agree(file, file.agreed(entry))
                else:
                    self._disk.write(file, data, data, [SyncOutcome(Action.DOWNLOADED, file.name)])
        self._disk.apply()

    def _agree(self, file: SyncedFile, base: Base) -> None:
        file.base = base
        self._state.put_base(base)

    def _finish(self) -> None:
        """Record what is left to do, and if that is nothing, a digest by which the next sync can tell so."""
        progress = self.progress
        head = self._state.head
        scan = self._survey.scan
        troubled = progress.unsettled | progress.failed.keys()
        left = [file for file in self._files if file.is_left and not troubled.isdisjoint({file.name, file.final_name})]
        due = {file.entry.key for file in left if file.entry}
        due |= {file.base.entry.key for file in left if file.base}
        self._state.keep_due(due)

        scope = self._survey.scope
        elsewhere = {name: why for name, why in head.skipped.items() if scope is not None and name not in scope}
        head.skipped = elsewhere | progress.skipped
        if progress.has_acted or troubled:
            self._state.forget_digest()
        elif scope is None and all(map(self._survey.is_old, scan.files.values())):
            head.folders = scan.folders
            head.ignored = scan.ignored
            head.digest = scan.digest
        self._state.save()
