"""One comparison of the disk and the store with what they last agreed on, and the changes that follow from it.

Each change to a side is made only if that side is still as it was seen, and is recorded only afterwards. So a round
can be cut short anywhere: the next one finds both sides the same where a change was made and not recorded.
"""

import os
import time
from collections import defaultdict
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.decoding import encode
from codekeeper.text.edit.merge import weave
from codekeeper.transfer.rules import ZIP_SIGNATURE, DiskRules, steers_git
from codekeeper.transfer.sync.folder import Changed, Folder, read_file
from codekeeper.transfer.sync.protocol import UTF8, Done, Entry, Found, Remote, Step, Wanted, as_stored, sha256
from codekeeper.transfer.sync.report import Action, Outcome
from codekeeper.transfer.sync.scan import Scan, Stamp
from codekeeper.transfer.sync.state import Base, State

# Up to this many files, a folder may be emptied without a question.
FEW_FILES = 10
# Some editors save by moving the old file away and then writing a new one.
SAVE_SECONDS = 0.2
# A write that is refused for one of these fails its files, and downloads go on.
_REFUSED_WRITES = ("insufficient_scope", "read_only", "outside_prefix", "body_too_large")
_BOM = "\ufeff"


class Round:
    def __init__(
        self,
        folder: Folder,
        rules: DiskRules,
        remote: Remote,
        state: State,
        report: Callable[[Outcome], object],
        *,
        dry_run: bool,
    ) -> None:
        self.has_acted = False
        self.failed: dict[str, str] = {}
        # These changed on one side while the round was at work.
        self.unsettled: set[str] = set()
        self._folder, self._remote, self._state, self._report, self._dry_run = folder, remote, state, report, dry_run
        self._prefix, self._bases = state.head.prefix, state.bases
        self._started = 0 if dry_run else folder.clock()
        self._rules = rules
        self._scan = Scan(rules)
        if folder.root.exists():
            self._scan.add_everything()
        self._skipped = self._scan.worth_listing
        # Each side's files by name: the hash of the bytes on disk, and the store's entry.
        self._disk: dict[str, str] = {}
        self._stored = {entry.name: entry for entry in state.stored.rows.values()}
        # Names that this round leaves as they are on both sides.
        self._left: set[str] = set()
        self._outbox: list[tuple[Step, bytes, Outcome | None]] = []
        self._outbox_bytes = 0

    def run(self, *, force: bool) -> None:
        head = self._state.head
        head.digest = None
        self._look()
        on_disk, in_store = self._renames()
        if not force:
            self._check_vanished({old for old, _ in on_disk} | {base.entry.name for base, _ in in_store})
        self._move_on_disk(on_disk)
        self._rename_in_store(in_store)
        names = (self._bases.rows.keys() | self._disk.keys() | self._stored.keys()) - self._left
        differing = sorted(name for name in names if not self._agrees(name))
        # Deletions come first, since a file may take the place of a folder.
        rest = self._delete(differing)
        self._download([name for name in rest if self._settle(name)])
        self._send()
        head.skipped = self._skipped
        if not (self.has_acted or self.unsettled or self.failed) and all(map(self._is_old, self._scan.files.values())):
            head.folders, head.digest = self._scan.folders, self._scan.digest
            head.ignored = self._scan.ignored
        self._save()

    def _look(self) -> None:
        """Hashes the files whose stamps have changed, and finds the names to leave alone."""
        scan, bases = self._scan, self._bases.rows
        self.failed |= scan.failed
        for name, stamp in scan.files.items():
            if (base := bases.get(name)) and base.stamp == repr(stamp):
                self._disk[name] = base.disk_sha256
                continue
            with self._trying(name):
                self._disk[name] = sha256(read_file(scan.path(name)))
                if base and base.disk_sha256 == self._disk[name]:
                    self._bases[name] = base._replace(stamp=self._stamp(name))
        absent = (bases.keys() | self._stored.keys()) - scan.files.keys()
        excluded = self._rules.if_written(absent, self._is_zip)
        for name in absent:
            self._check_absent(name, excluded.get(name))
        for name in filter(steers_git, bases.keys() | self._stored.keys()):
            base, entry = bases.get(name), self._stored.get(name)
            is_same = entry and entry.sha256 == self._disk.get(name)
            if name not in self._left and not is_same and (base and base.entry) != entry:
                self._left.add(name)
                self._skipped[name] = "changed in the store, which may not decide what git ignores here"

    def _is_zip(self, name: str) -> bool:
        entry = self._stored.get(name)
        return not entry or next(self._fetch([Wanted(entry.key, entry.sha256)]))[1].startswith(ZIP_SIGNATURE)

    def _check_absent(self, name: str, reason: str | None) -> None:
        """A file that the scan passed over is not deleted, and none is written that the scan would pass over."""
        obstacle = self._scan.obstacle(name)
        if reason:
            self._left.add(name)
            if name in self._stored and name not in self._skipped:
                self._skipped[name] = f"in the store alone: {reason}"
        elif obstacle:
            self._left.add(name)
            base, entry = self._bases.get(name), self._stored.get(name)
            if obstacle in self._scan.skipped and entry and not (base and base.entry.content == entry.content):
                self.failed[name] = f"On disk, {obstacle} is {self._scan.skipped[obstacle]}."

    def _renames(self) -> tuple[list[tuple[str, Entry]], list[tuple[Base, str]]]:
        """Files to move on disk, to where the store has them; and files to rename in the store."""
        arrivals = defaultdict[str, list[str]](list)
        for name in sorted(self._disk.keys() - self._bases.rows.keys() - self._stored.keys()):
            arrivals[self._disk[name]].append(name)
        on_disk, missing = [], []
        for name, base in self._bases.rows.items():
            if name in self._left or not (entry := self._state.stored.rows.get(base.entry.key)):
                continue
            if name not in self._disk and entry.name == name and base.disk_sha256 in arrivals:
                missing.append(base)
            elif name in self._disk and entry.name not in self._left and _are_apart(name, entry.name):
                on_disk.append((name, entry))
        return on_disk, _paired(missing, arrivals, self._scan.files)

    def _check_vanished(self, renamed: set[str]) -> None:
        names = self._bases.rows.keys() - self._left
        for side, here, there in (("disk", self._disk, self._stored), ("the store", self._stored, self._disk)):
            vanished = len((names - here.keys() - renamed) & there.keys())
            if len(names) > FEW_FILES and 2 * vanished > len(names):
                raise Refusal(
                    "too_many_deletions",
                    f"{vanished} of {len(names)} files have vanished from {side}, so nothing was synced. --force "
                    f"deletes them on the other side too. To get them back, delete {self._folder.own} and sync again.",
                )

    def _move_on_disk(self, moves: list[tuple[str, Entry]]) -> None:
        """A move waits for its name to be freed by another. Names that never are get their contents by download."""
        while ready := [move for move in moves if move[1].name not in self._disk]:
            moves = [move for move in moves if move[1].name in self._disk]
            for old, entry in ready:
                with self._trying(entry.name, old):
                    if not self._dry_run:
                        self._folder.move(self._scan.path(old), entry.name)
                    base = self._bases.pop(old)
                    self._bases[entry.name] = Base(base.entry._replace(name=entry.name), base.disk_sha256)
                    self._disk[entry.name] = self._disk.pop(old)
                    if self._dry_run:
                        self._scan.spellings[entry.name] = self._scan.spellings.get(old, old)
                    self._did(Outcome(Action.RENAMED_ON_DISK, old, entry.name))
        self._save()

    def _rename_in_store(self, renames: list[tuple[Base, str]]) -> None:
        for base, name in renames:
            old = base.entry.name
            self._queue(Step("rename", name, self._stored[old]), b"", Outcome(Action.RENAMED_IN_STORE, old, name))
            self._left |= {old, name}
        self._send()

    def _agrees(self, name: str) -> bool:
        base = self._bases.rows.get(name)
        return base is not None and base.disk_sha256 == self._disk.get(name) and base.entry == self._stored.get(name)

    def _delete(self, names: list[str]) -> list[str]:
        """Carries over deletions of files that the other side has not changed. Returns the other names."""
        rest, trashed = [], []
        for name in names:
            base, disk, entry = self._bases.get(name), self._disk.get(name), self._stored.get(name)
            if base and not disk and not entry:
                del self._bases[name]
            elif base and not disk and entry and (entry.key, entry.content) == (base.entry.key, base.entry.content):
                trashed.append(entry)
            elif base and not entry and disk == base.disk_sha256:
                with self._trying(name):
                    if not self._dry_run:
                        self._folder.remove(self._scan.path(name), disk, base.entry.key)
                    del self._bases[name]
                    self._did(Outcome(Action.DELETED_ON_DISK, name))
            else:
                rest.append(name)
        for entry in self._still_missing(trashed) if trashed and not self._dry_run else trashed:
            self._queue(Step("trash", entry.name, entry), b"", Outcome(Action.TRASHED, entry.name))
        return rest

    def _still_missing(self, entries: list[Entry]) -> list[Entry]:
        """An editor may be about to put a file back, and one that moved during the scan was missed in both places."""
        time.sleep(SAVE_SECONDS)
        files = Scan(self._rules).add_everything().files
        if (self._bases.rows.keys() & self._scan.files.keys()) - files.keys():
            # Files are still going. The next round sees how many.
            self.unsettled.update(entry.name for entry in entries)
            return []
        arrived = {_inode(repr(files[name])) for name in files.keys() - self._scan.files.keys()}
        found = {each.name for each in entries if each.name in files or _inode(self._bases[each.name].stamp) in arrived}
        self.unsettled |= found
        return [entry for entry in entries if entry.name not in found]

    def _settle(self, name: str) -> bool:
        """Deals with a change on disk. True if all that is left is to download the file."""
        base, disk, entry = self._bases.get(name), self._disk.get(name), self._stored.get(name)
        is_stored_as_agreed = base and entry and base.entry.content == entry.content
        if entry and base and disk == base.disk_sha256 and is_stored_as_agreed:
            self._bases[name] = base._replace(entry=entry)
            return False
        if entry and (not disk or (base and disk == base.disk_sha256)):
            return True
        with self._trying(name):
            if sha256(data := read_file(self._scan.path(name))) != disk:
                raise Changed
            if entry and not is_stored_as_agreed:
                return self._reconcile(name, data, base, entry)
            self._upload(name, data, entry, Outcome(Action.UPLOADED, name))
        return False

    def _reconcile(self, name: str, data: bytes, base: Base | None, entry: Entry) -> bool:
        """For a file that both sides have changed or made. True if the store's is simply the newer."""
        disk = self._disk[name]
        if entry.content == (disk, UTF8.name, False):
            self._bases[name] = Base(entry, disk, self._stamp(name))
            return False
        ours, encoding = as_stored(name, data, entry.encoding)
        ours_sha256 = sha256(ours.encode()) if isinstance(ours, str) else disk
        if entry.content == (ours_sha256, encoding.name, encoding.bom):
            self._bases[name] = Base(entry, disk, self._stamp(name))
            return False
        is_same_file = base is not None and base.entry.key == entry.key
        agreed = base.entry if base and (is_same_file or base.entry.key not in self._state.stored) else entry
        wanted = [Wanted(entry.key, ours_sha256), Wanted(entry.key, entry.sha256), Wanted(agreed.key, agreed.sha256)]
        (known, _), (newest, theirs), (original, before) = self._fetch(wanted)
        if known and known.version > (agreed.version if is_same_file else 0):
            return True
        if newest is None:
            raise Changed
        if agreed is not entry and isinstance(ours, str) and newest.is_text and original and original.is_text:
            woven = weave(_text(before), ours, _text(theirs))
            if not woven.clashes:
                is_recoded = (encoding.name, encoding.bom) != (agreed.encoding, agreed.bom)
                is_plain = is_recoded and not before.startswith(_BOM.encode())
                form = (encoding.name, encoding.bom) if is_plain else (entry.encoding, entry.bom)
                has_bom = form[1] or (not is_plain and theirs.startswith(_BOM.encode()))
                self._merged(name, encode(woven.text(lambda clash: clash.ours), form[0], has_bom), entry, theirs)
                return False
        on_disk = _on_disk(entry, theirs)
        self._did(Outcome(Action.CONFLICT, name, None if self._dry_run else self._folder.keep_copy(name, data)))
        self._put(entry, on_disk)
        return False

    def _merged(self, name: str, data: bytes, entry: Entry, theirs: bytes) -> None:
        """The disk gets the merge first. From then on it is the store's version with changes, like any edited file."""
        as_stored(name, data, entry.encoding)
        agreed = Base(entry, sha256(_on_disk(entry, theirs)))
        if not self._dry_run:
            self._folder.replace(self._scan.path(name), self._disk[name], data, entry.key)
        self._bases[name], self._disk[name] = agreed, sha256(data)
        self._scan.files.pop(name, None)
        self._did(Outcome(Action.MERGED, name))
        self._upload(name, data, entry, None)

    def _download(self, names: list[str]) -> None:
        entries = [self._stored[name] for name in names]
        if self._dry_run:
            for name in names:
                self._did(Outcome(Action.DOWNLOADED, name))
            return
        for first in range(0, len(entries), limits.SYNC_BATCH_FILES):
            batch = entries[first : first + limits.SYNC_BATCH_FILES]
            fetched = self._fetch([Wanted(entry.key, entry.sha256) for entry in batch])
            for entry, (found, data) in zip(batch, fetched, strict=True):
                with self._trying(entry.name):
                    if found is None:
                        raise Changed
                    self._put(entry, _on_disk(entry, data))
                    self._did(Outcome(Action.DOWNLOADED, entry.name))
            self._save()

    def _put(self, entry: Entry, data: bytes) -> None:
        if self._dry_run:
            return
        if old := self._disk.get(entry.name):
            self._folder.replace(self._scan.path(entry.name), old, data, entry.key)
        else:
            self._folder.create(entry.name, data)
        self._bases[entry.name] = Base(entry, sha256(data))

    def _fetch(self, wanted: Sequence[Wanted]) -> Iterator[tuple[Found | None, bytes]]:
        while wanted:
            answers = self._remote.read(self._prefix, wanted)
            for each, (found, data) in zip(wanted, answers, strict=False):
                if found and sha256(data) != each.sha256:
                    raise Refusal("invalid_answer", "A file came from the store with other bytes than its hash says.")
                yield found, data
            wanted = wanted[len(answers) :]

    def _upload(self, name: str, data: bytes, old: Entry | None, outcome: Outcome | None) -> None:
        last = old or (base.entry if (base := self._bases.get(name)) else None)
        encoding = last.encoding if last and not last.bom else UTF8.name
        as_stored(name, data, encoding)  # What the store would refuse is not sent.
        self._queue(Step("put", name, old, encoding, last.key if last and not old else None), data, outcome)

    def _queue(self, step: Step, data: bytes, outcome: Outcome | None) -> None:
        if len(self._outbox) == limits.SYNC_BATCH_FILES or self._outbox_bytes + len(data) > limits.SYNC_BATCH_BYTES:
            self._send()
        self._outbox.append((step, data, outcome))
        self._outbox_bytes += len(data)

    def _send(self) -> None:
        batch, self._outbox, self._outbox_bytes = self._outbox, [], 0
        if not batch:
            return
        self._save()
        try:
            steps = [(step, data) for step, data, _ in batch]
            results = [Done()] * len(batch) if self._dry_run else self._remote.write(self._prefix, steps)
        except Refusal as refusal:
            if refusal.code not in _REFUSED_WRITES:
                raise
            results = [Done(None, refusal.code, refusal.hint)] * len(batch)
        for (step, _, outcome), done in zip(batch, results, strict=True):
            if done.error == "conflict":
                self.unsettled.add(step.name)
            elif done.error:
                self.failed[step.name] = done.hint
            else:
                self._record(step, done.entry)
                self._did(outcome)
        self._save()

    def _record(self, step: Step, entry: Entry | None) -> None:
        base = self._bases.pop(step.old.name, None) if step.old else None
        if entry and step.action == "put":
            self._bases[step.name] = Base(entry._replace(name=step.name), self._disk[step.name], self._stamp(step.name))
        elif base and step.action == "rename":
            self._bases[step.name] = Base(base.entry._replace(name=step.name), base.disk_sha256)

    def _stamp(self, name: str) -> str | None:
        stamp = self._scan.files.get(name)
        return repr(stamp) if stamp and self._is_old(stamp) else None

    def _is_old(self, stamp: Stamp) -> bool:
        """A file that changed in this tick of the clock can change again and keep its stamp. Windows has no ctime."""
        return stamp[1 if os.name == "nt" else 2] < self._started

    def _did(self, outcome: Outcome | None) -> None:
        self.has_acted = True
        if outcome:
            self._report(outcome)

    def _save(self) -> None:
        self._folder.flush()
        self._state.save()

    @contextmanager
    def _trying(self, name: str, *others: str) -> Iterator[None]:
        """One file's trouble stops no other. The store's stops the sync."""
        try:
            yield
            return
        except Changed:
            self.unsettled.add(name)
        except OSError as error:
            self.failed[name] = f"{error.strerror}."
        except Refusal as refusal:
            if refusal.code == "code_too_large":
                self._skipped[name] = f"text larger than {limits.FILE_BYTES // limits.MIB} MiB"
            elif refusal.code == "undecodable":
                self.failed[name] = f"{refusal.hint} Convert it to UTF-8, or import it once with --encoding."
            elif refusal.code in ("unsafe_path", "unencodable", "irreversible_encoding"):
                self.failed[name] = refusal.hint
            else:
                raise
        self._left.update((name, *others))


def _paired(missing: list[Base], arrivals: dict[str, list[str]], stamps: dict[str, Stamp]) -> list[tuple[Base, str]]:
    """Files that left their names, each with a new name that has its bytes.

    Among files with the same bytes, the inode decides, then the last part of the name, then the order.
    """
    likenesses: list[tuple[Callable[[Base], object], Callable[[str], object]]] = [
        (lambda base: _inode(base.stamp), lambda name: _inode(repr(stamps[name]))),
        (lambda base: base.entry.name.rpartition("/")[2], lambda name: name.rpartition("/")[2]),
        (lambda _base: None, lambda _name: None),
    ]
    pairs: dict[str, Base] = {}
    for of_old, of_new in likenesses if missing else ():
        free = defaultdict[tuple[str, object], list[str]](list)
        for disk_sha256, names in arrivals.items():
            for name in reversed(names):
                if name not in pairs:
                    free[disk_sha256, of_new(name)].append(name)
        waiting, missing = missing, []
        for base in waiting:
            if names := free[base.disk_sha256, of_old(base)]:
                pairs[names.pop()] = base
            else:
                missing.append(base)
    return [(base, name) for name, base in pairs.items()]


def _are_apart(name: str, other: str) -> bool:
    """A file cannot move into a folder of its own name, or onto the one that it is in."""
    return name != other and not name.startswith(f"{other}/") and not other.startswith(f"{name}/")


def _inode(stamp: str | None) -> str:
    return (stamp or "").rpartition(" ")[2]


def _on_disk(entry: Entry, stored: bytes) -> bytes:
    """A text is written in its own encoding. An attachment has none."""
    is_plain = (entry.encoding, entry.bom) == (UTF8.name, False)
    return stored if is_plain else encode(stored.decode(errors="replace"), entry.encoding, entry.bom)


def _text(stored: bytes) -> str:
    """A tool can save a BOM as part of the text, where sync would have taken it off."""
    return stored.decode(errors="replace").removeprefix(_BOM)
