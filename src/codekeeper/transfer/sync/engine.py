"""A sync: rounds of comparing and copying, until one finds nothing to do."""

import os
import time
from collections.abc import Callable
from contextlib import nullcontext
from pathlib import Path

from codekeeper.refusal import Refusal
from codekeeper.transfer.disk import check_place
from codekeeper.transfer.includes import Includes
from codekeeper.transfer.rules import DiskRules
from codekeeper.transfer.sync.folder import Folder
from codekeeper.transfer.sync.protocol import Changes, Remote
from codekeeper.transfer.sync.report import Action, Outcome
from codekeeper.transfer.sync.round import Round
from codekeeper.transfer.sync.scan import digest_of
from codekeeper.transfer.sync.state import Head, State, open_state

ROUNDS = 8
# Longer than a tick of the clock that stamps files, so that the next round can trust the stamps of this one's.
PAUSE_SECONDS = 0.02


class Sync:
    """A folder and a prefix of a store. Without a prefix, the one that the folder was last synced with."""

    def __init__(
        self,
        folder: Path,
        remote: Remote,
        prefix: str | None,
        own_paths: frozenset[Path],
        includes: Callable[[], Includes] = Includes,
    ) -> None:
        # The folder itself may be a link: the user named it.
        self.folder = Folder(Path(os.path.realpath(folder)), own_paths)
        self.includes = includes
        self._remote = remote
        self._prefix = prefix
        self._head = Head()
        # That of the last run, if it came to its end.
        self._saved: State | None = None
        check_place(self.folder.root, own_paths)

    def run(self, report: Callable[[Outcome], object], *, dry_run: bool = False, force: bool = False) -> None:
        """Reports each change once it is made, and at the end what was skipped and what failed."""
        self._require_folder(force=force, dry_run=dry_run)
        with (
            nullcontext() if dry_run else self.folder.locked(),
            open_state(self.folder.own / "state.sqlite", dry_run=dry_run) as state,
        ):
            earlier, self._saved = self._saved, None
            if earlier:
                state.take_tables(earlier)
            skipped_before, failed = state.head.skipped, dict[str, str]()
            for _ in range(ROUNDS):
                for name, copy in [] if dry_run else self.folder.sweep():
                    report(Outcome(Action.CONFLICT, name, copy))
                self._follow(state, force=force)
                rules = DiskRules(self.folder.root, self.folder.own_paths, self.includes())
                if _is_as_it_was(state.head, rules):
                    state.save()
                    break
                this = Round(self.folder, rules, self._remote, state, report, dry_run=dry_run)
                this.run(force=force)
                failed = this.failed
                if dry_run or not (this.has_acted or this.unsettled):
                    break
                time.sleep(PAUSE_SECONDS)
            else:
                failed |= dict.fromkeys(this.unsettled, "It kept changing. The next sync takes it up.")
            if state.head.has_purge and not dry_run:
                for name, copy in self.folder.sweep(keeps=state.stored.__contains__):
                    report(Outcome(Action.CONFLICT, name, copy))
                state.head.has_purge = False
                state.save()
            self._head, self._saved = state.head, None if dry_run else state
        for name, reason in sorted(state.head.skipped.items()):
            report(Outcome(Action.SKIPPED, name, reason=reason, is_news=skipped_before.get(name) != reason))
        for name, reason in sorted(failed.items()):
            report(Outcome(Action.FAILED, name, reason=reason))

    def is_behind(self) -> bool:
        """Whether the store may have changed since the last run."""
        return self._remote.changes(self._head.prefix, self._head.cursor).cursor != self._head.cursor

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
        """Brings the list of the store's files up to date."""
        head = state.head
        prefix = head.prefix if self._prefix is None else self._prefix
        changes = self._remote.changes(prefix, head.cursor)
        if (changes.store_id, prefix) != (head.store_id, head.prefix):
            if head.store_id and state.bases and not force:
                other = f"the prefix {head.prefix or '/'}" if prefix != head.prefix else "another store or user"
                hint = f"This folder is synced with {other}. --force joins it to this one instead, and deletes nothing."
                raise Refusal("synced_elsewhere", hint)
            changes = self._remote.changes(prefix, None) if head.cursor else changes
        elif changes.cursor == head.cursor:
            return
        elif not changes.is_rewound:
            _apply(state, changes)
            if changes.count != len(state.stored):
                state.stored.clear()
                _apply(state, self._remote.changes(prefix, None))
            return
        # Nothing that was agreed with another history holds: this store may lack the text of any file on disk.
        state.bases.clear()
        state.stored.clear()
        state.head = Head(changes.store_id, prefix)
        _apply(state, changes)


def _is_as_it_was(head: Head, rules: DiskRules) -> bool:
    """Tell whether the folder is as the last round that found nothing to do left it."""
    if head.digest is None:
        return False
    return head.digest == digest_of(rules, head.folders) and rules.are_ignored(head.ignored)


def _apply(state: State, changes: Changes) -> None:
    gone = [key for key in changes.gone if state.stored.pop(key, None)]
    state.stored.update((entry.key, entry) for entry in changes.entries)
    state.head.cursor = changes.cursor
    state.head.has_purge |= changes.has_purge
    if gone or changes.entries or changes.count != len(state.stored):
        state.head.digest = None
