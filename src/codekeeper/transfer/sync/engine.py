"""A sync runs rounds of comparing and copying, until one finds nothing to do."""

import os
import time
from collections.abc import Callable, Collection
from contextlib import nullcontext
from functools import partial
from pathlib import Path

from codekeeper.refusal import Refusal
from codekeeper.transfer.disk import check_place
from codekeeper.transfer.includes import Includes
from codekeeper.transfer.rules import DiskRules, composed
from codekeeper.transfer.sync.folder import Folder, original_of
from codekeeper.transfer.sync.journal import recover
from codekeeper.transfer.sync.protocol import REFUSED_WRITES, EditorOf, Remote, Wanted
from codekeeper.transfer.sync.report import Action, SyncOutcome
from codekeeper.transfer.sync.round import Round
from codekeeper.transfer.sync.scan import digest_of
from codekeeper.transfer.sync.state import STATE_FILE, Head, State, open_state
from codekeeper.transfer.vaults import roots_in

ROUNDS = 8
# Longer than a tick of the clock that stamps files, so that the next round can trust the stamps of this one's.
PAUSE_SECONDS = 0.02


class Sync:
    """A sync keeps a folder the same as a prefix of a store. It can be run again and again."""

    def __init__(
        self,
        folder: Path,
        remote: Remote,
        prefix: str | None,
        own_paths: frozenset[Path],
        includes: Callable[[], Includes] = Includes,
        *,
        before_listing: Callable[[str], object] = lambda _folder: None,
        editor_of: EditorOf = lambda _name: None,
    ) -> None:
        """Set up a sync, which without a `prefix` uses the one that the folder was last synced with.

        `own_paths` are CodeKeeper's own data, which is never synced. `before_listing` hears of each folder just before
        it is listed, and `editor_of` tells which client changed a file on disk.
        """
        # The folder itself may be a link: the user named it.
        self.folder = Folder(Path(os.path.realpath(folder)), own_paths)
        self.includes = includes
        # As of the last run.
        self.conflict_copies: tuple[str, ...] = ()
        self._before_listing = before_listing
        self._editor_of = editor_of
        # The prefix and cursor of the store's changes that a run last heard of, even if it then failed.
        self._heard: tuple[str, str] | None = None
        self._remote = remote
        self._prefix = prefix
        self._head = Head()
        self._declared_roots: dict[str, bool] = {}
        check_place(self.folder.root, own_paths)

    def run(
        self,
        report: Callable[[SyncOutcome], object],
        *,
        paths: Collection[str] | None = None,
        dry_run: bool = False,
        force: bool = False,
        lock_seconds: float = -1,
    ) -> None:
        """Sync the folder. Each change is reported once it is made, and at the end what was skipped and what failed.

        With `paths`, which are relative to the folder, only those are looked at on disk, besides whatever the store
        has changed. The folder is then walked only if a file may have moved, or if there is much to do.
        """
        self._require_folder(force=force, dry_run=dry_run)
        lock = nullcontext() if dry_run else self.folder.locked(lock_seconds)
        with lock, open_state(self.folder.own / STATE_FILE, dry_run=dry_run) as state:
            skipped_before = state.head.skipped
            self.folder.look_again()
            if state.journal() and not dry_run:
                # Only the store that the batch went to can say what came of it.
                self._follow(state, force=force)
                recover(self.folder, self._remote, state)
            names = None
            if paths is not None:
                names = set(map(composed, paths))
            failed = self._rounds(state, report, names, dry_run=dry_run, force=force)
            if state.head.has_purge and not dry_run:
                self._sweep(report, keeps=partial(self._is_still_stored, state))
                state.head.has_purge = False
            state.save()
            self._head = state.head
            self.conflict_copies = tuple(filter(original_of, state.marked_as_conflicts()))

            if not dry_run and (paths is None or not self._declared_roots):
                self._declare_roots(state.head)
        for name, reason in sorted(state.head.skipped.items()):
            report(SyncOutcome(Action.SKIPPED, name, reason=reason, is_news=skipped_before.get(name) != reason))
        for name, reason in sorted(failed.items()):
            report(SyncOutcome(Action.FAILED, name, reason=reason))

    def _rounds(
        self,
        state: State,
        report: Callable[[SyncOutcome], object],
        paths: set[str] | None,
        *,
        dry_run: bool,
        force: bool,
    ) -> dict[str, str]:
        """Run rounds until one finds nothing to do. Return the names that failed, with reasons."""
        for _ in range(ROUNDS):
            self.folder.look_again()
            rescued: set[str] = set()
            if not dry_run:
                rescued = self._sweep(report, keeps=lambda _key, _sha256: True)
            self._follow(state, force=force)
            rules = DiskRules(self.folder.root, self.folder.own_paths, self.includes(), self._before_listing)
            if paths is not None:
                paths = paths | rescued
            elif _is_as_it_was(state.head, rules):
                return {}
            this_round = Round(self.folder, rules, self._remote, state, report, self._editor_of, dry_run=dry_run)
            this_round.run(paths, force=force)
            progress = this_round.progress
            if dry_run or not (progress.has_acted or progress.unsettled):
                return progress.failed
            # A call is waiting. But a conflict copy is found in the store's list, which only the next round gets.
            is_plain = progress.has_only_uploaded and not any(map(original_of, progress.touched))
            if paths is not None and is_plain and not progress.unsettled:
                return progress.failed
            if paths is None or progress.unsettled:
                time.sleep(PAUSE_SECONDS)
            if paths is not None:
                paths = paths | progress.touched | progress.unsettled
        return progress.failed | dict.fromkeys(progress.unsettled, "It kept changing. The next sync takes it up.")

    def _declare_roots(self, head: Head) -> None:
        """Tell the store that this folder is a root, and which vaults are in it."""
        roots = roots_in(self.folder.root, head.folders)
        if roots == self._declared_roots:
            return
        try:
            self._remote.declare_roots(head.prefix, roots)
        except Refusal as refusal:
            if refusal.code not in REFUSED_WRITES:
                raise
        self._declared_roots = roots

    def _sweep(self, report: Callable[[SyncOutcome], object], keeps: Callable[[str, str], bool]) -> set[str]:
        """Clear out the held files, and return the names of the conflict copies that came of that."""
        rescued = self.folder.sweep(keeps)
        for name, copy in rescued:
            report(SyncOutcome(Action.CONFLICT, name, copy))
        return {copy for _, copy in rescued}

    def _is_still_stored(self, state: State, key: str, sha256: str) -> bool:
        """Tell whether a live file still has this version, which a purge or a redaction may have destroyed."""
        if state.entry(key) is None:
            return False
        found, _ = self._remote.read(state.head.prefix, [Wanted(key, sha256)])[0]
        return found is not None

    @property
    def prefix(self) -> str:
        """Return the prefix that the last run synced with."""
        return self._head.prefix

    def is_behind(self) -> bool:
        """Tell whether the store may have changed since the last run."""
        if self._heard is None:
            return True
        prefix, cursor = self._heard
        return self._remote.changes(prefix, cursor).cursor != cursor

    def _require_folder(self, *, force: bool, dry_run: bool) -> None:
        root = self.folder.root
        if self._head.store_id and not self.folder.own.exists():
            raise Refusal("missing_folder", f"{root} was moved, emptied or unmounted.")
        if not root.exists() and not force:
            raise Refusal("missing_folder", f"{root} is not there. If it is new, make it, or give --force.")
        if root.exists() and not root.is_dir():
            raise Refusal("missing_folder", f"{root} is not a folder.")
        if not dry_run:
            root.mkdir(parents=True, exist_ok=True)

    def _follow(self, state: State, *, force: bool) -> None:
        """Bring the state's list of the store's files up to date."""
        head = state.head
        prefix = head.prefix if self._prefix is None else self._prefix
        changes = self._remote.changes(prefix, head.cursor)
        self._heard = (prefix, changes.cursor)
        if (changes.store_id, prefix) != (head.store_id, head.prefix):
            if head.store_id and state.count_bases() and not force:
                other = "another store or user"
                if prefix != head.prefix:
                    other = f"the prefix {head.prefix or '/'}"
                hint = f"This folder is synced with {other}. --force joins it to this one instead, and deletes nothing."
                raise Refusal("synced_elsewhere", hint)
            if head.cursor:
                changes = self._remote.changes(prefix, None)
        elif changes.cursor == head.cursor:
            return
        elif not changes.is_rewound:
            state.follow(changes)
            if changes.count != state.count_entries():
                state.follow(self._remote.changes(prefix, None), is_whole=True)
            return
        # Nothing that was agreed with another history holds: this store may lack the text of any file on disk.
        state.start_over(changes.store_id, prefix)
        state.follow(changes)


def _is_as_it_was(head: Head, rules: DiskRules) -> bool:
    """Tell whether the folder is as the last round that found nothing to do left it."""
    if head.digest is None:
        return False
    return head.digest == digest_of(rules, head.folders) and rules.are_ignored(head.ignored)
