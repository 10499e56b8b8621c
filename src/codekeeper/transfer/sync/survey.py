"""This module finds the files on which the two sides differ, in a whole folder or around some of its paths."""

import os
from collections.abc import Collection

from codekeeper.transfer.layout import parent_folders
from codekeeper.transfer.rules import ZIP_SIGNATURE, DiskRules, name_fault, steers_git
from codekeeper.transfer.sync.folder import read_file
from codekeeper.transfer.sync.progress import OnDisk, Progress, SyncedFile
from codekeeper.transfer.sync.protocol import StoreEntry, sha256
from codekeeper.transfer.sync.scan import IN_ICLOUD, FolderScan, Stamp, inode_of
from codekeeper.transfer.sync.state import Base, State
from codekeeper.transfer.sync.store_side import StoreSide

# With more files than this to look at, a walk of the whole folder is as quick.
MOST_PROBES = 1_000


class Survey:
    """A survey compares the disk and the store with what they last agreed on. It changes neither."""

    def __init__(self, rules: DiskRules, state: State, store: StoreSide, progress: Progress, started: int) -> None:
        self.scan = FolderScan(rules)
        # The names that were looked at, or None for all.
        self.scope: set[str] | None = None
        self._rules = rules
        self._state = state
        self._store = store
        self._progress = progress
        self._started = started

    def differing(self, paths: Collection[str] | None) -> list[SyncedFile]:
        """Return the files that may need work, among these paths and the store's changes, or with None among all."""
        files = None
        if paths is not None:
            files = self._around(paths)
        if files is None:
            files = self._everywhere()
        self._progress.failed |= self.scan.failed
        self._progress.skipped |= self.scan.worth_listing
        for file in files:
            self._look_at(file)
        self._leave_excluded(files)
        self._leave_ignore_files(files)
        return sorted(files, key=lambda file: file.name)

    def is_old(self, stamp: Stamp) -> bool:
        """Tell whether a file changed before this tick of the clock, so that another change would alter its stamp."""
        _size, written, changed, _inode = stamp
        if os.name == "nt":
            return written < self._started
        return changed < self._started

    def _everywhere(self) -> list[SyncedFile]:
        self.scope = None
        self.scan = FolderScan(self._rules)
        if self._rules.root.exists():
            self.scan.add_everything()
        return self._matched(self._state.bases(), self._state.entries())

    def _around(self, paths: Collection[str]) -> list[SyncedFile] | None:
        """Look only at these paths, and at the files bound up with them. Return None if that is not enough."""
        self.scope = set()
        bases: list[Base] = []
        entries: list[StoreEntry] = []
        seen_keys: set[str] = set()
        keys = set(self._state.due())
        skipped = self._state.head.skipped.keys()
        names = {path for path in paths if skipped.isdisjoint(parent_folders(path))}
        while keys or names:
            if len(keys) + len(names) > MOST_PROBES:
                return None
            bases += filter(None, map(self._state.base, keys))
            entries += filter(None, map(self._state.entry, keys))
            seen_keys |= keys
            names |= {base.disk_name for base in bases} | {entry.name for entry in entries}
            names = {name for name in names - self.scope if not name_fault(name)}
            self.scan.add(names - self.scan.files.keys())
            names |= self.scan.files.keys() - self.scope
            self.scope |= names
            keys = {key for name in names for key in self._state.keys_at(name, self._inode(name))} - seen_keys
            names = set()
        files = self._matched(bases, entries)
        # On a disk that ignores case, a file answers to several names, and only a listing shows which it has.
        has_aliases = len(set(map(self._inode, self.scan.files))) < len(self.scan.files)
        if has_aliases or any(map(self._may_have_moved, files)):
            return None
        return files

    def _may_have_moved(self, file: SyncedFile) -> bool:
        """Tell whether a file may now be anywhere in the folder, where that matters."""
        if file.base is None or self.scan.obstacle(file.name):
            return False
        if file.name not in self.scan.files:
            return True
        is_another_inode = self._inode(file.name) != file.base.inode
        return is_another_inode and file.entry != file.base.entry

    def _matched(self, bases: list[Base], entries: list[StoreEntry]) -> list[SyncedFile]:
        """Match up the three lists, and leave out the files that are plainly as agreed."""
        stamps = dict(self.scan.files)
        by_key = {entry.key: entry for entry in entries}
        files = []
        for base in bases:
            entry = by_key.pop(base.entry.key, None)
            stamp = stamps.pop(base.disk_name, None)
            if entry != base.entry or base.disk_name != base.entry.name or repr(stamp) != base.stamp:
                files.append(SyncedFile(base.disk_name, base=base, entry=entry))
        files += [SyncedFile(name) for name in stamps]
        files += [SyncedFile(entry.name, entry=entry) for entry in by_key.values()]
        return files

    def _look_at(self, file: SyncedFile) -> None:
        """Find the hash of a file's bytes, which is known without reading them if its stamp is as it was."""
        stamp = self.scan.files.get(file.name)
        if stamp is None or (file.entry and not file.base):
            return
        path = self.scan.path(file.name)
        with self._progress.trying(file):
            if file.base and file.base.stamp == repr(stamp):
                file.disk = OnDisk(path, file.base.disk_sha256, file.base.inode, file.base.stamp)
                return
            trusted_stamp = repr(stamp) if self.is_old(stamp) else None
            file.disk = OnDisk(path, sha256(read_file(path)), self._inode(file.name), trusted_stamp)
            if file.base and not file.is_edited_on_disk:
                file.base = file.agreed(file.base.entry)
                self._state.put_base(file.base)

    def _leave_excluded(self, files: list[SyncedFile]) -> None:
        """Keep a file that the scan passed over from being deleted, and one that it would from being written."""
        entries = {file.entry.name: file.entry for file in files if file.entry}
        absent = ({file.name for file in files} | entries.keys()) - self.scan.files.keys()

        def is_zip(name: str) -> bool:
            return name not in entries or self._store.bytes_of(entries[name]).startswith(ZIP_SIGNATURE)

        excluded = self._rules.if_written(absent, is_zip)
        for file in files:
            if file.base and file.entry and file.is_renamed_in_store and not file.is_left:
                is_deleted = file.is_missing and not self.scan.obstacle(file.name)
                if file.name in excluded or (is_deleted and file.entry.name in excluded):
                    # Nothing on disk is to follow the store's file any more.
                    self._state.drop_base(file.entry.key)
                    file.base = None
                    file.name = file.entry.name
            for name in {file.name, file.final_name} & absent:
                self._check_absent(file, name, excluded.get(name))

    def _check_absent(self, file: SyncedFile, name: str, reason: str | None) -> None:
        obstacle = self.scan.obstacle(name)
        if not (reason or obstacle):
            return
        file.is_left = True
        if reason and file.disk:
            self._progress.skipped[file.name] = f"kept, though the store renamed it to {name}: {reason}"
        elif reason and file.entry:
            self._progress.skipped.setdefault(name, f"in the store alone: {reason}")
        elif obstacle in self.scan.skipped:
            what = self.scan.skipped[obstacle]
            if what != IN_ICLOUD and (file.is_edited_in_store or file.is_renamed_in_store):
                self._progress.failed[name] = f"On disk, {obstacle} is {what}."

    def _leave_ignore_files(self, files: list[SyncedFile]) -> None:
        """Keep the store from making, changing, moving or deleting a .gitignore that the person has included."""
        on_disk = {file.name: file.disk.sha256 for file in files if file.disk}
        for file in files:
            if file.is_left or not (steers_git(file.name) or steers_git(file.final_name)):
                continue
            is_trashed = file.base is not None and file.entry is None
            is_same = file.entry is not None and file.entry.sha256 == on_disk.get(file.entry.name)
            if is_trashed or file.is_renamed_in_store or (file.is_edited_in_store and not is_same):
                file.is_left = True
                self._progress.skipped[file.name] = "changed in the store, which may not decide what git ignores here"

    def _inode(self, name: str) -> str | None:
        stamp = self.scan.files.get(name)
        if stamp is None:
            return None
        return inode_of(stamp)
