"""This module reads from the store and writes to it for a round, in batches that the journal knows of."""

import secrets
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.decoding import UTF8
from codekeeper.text.ingest import ingest
from codekeeper.transfer.sync import journal
from codekeeper.transfer.sync.folder import Folder
from codekeeper.transfer.sync.journal import Intent, Journal
from codekeeper.transfer.sync.moved_folders import moved_folders
from codekeeper.transfer.sync.ordering import in_order
from codekeeper.transfer.sync.progress import Progress, SyncedFile
from codekeeper.transfer.sync.protocol import (
    REFUSED_WRITES,
    Batch,
    EditingClient,
    EditorOf,
    FoundVersion,
    Remote,
    StepResult,
    StoreEntry,
    SyncStep,
    Wanted,
    as_on_disk,
    content_of,
    sha256,
)
from codekeeper.transfer.sync.report import Action, SyncOutcome
from codekeeper.transfer.sync.state import State


@dataclass(frozen=True)
class _QueuedStep:
    """This is a write to the store that waits for its batch."""

    file: SyncedFile
    step: SyncStep
    # None where the step changes nothing that was agreed.
    intent: Intent | None
    outcomes: Sequence[SyncOutcome] = ()
    data: bytes = b""


class StoreSide:
    """This is the store as a round uses it. Writes are queued, and go in order when a batch is full or at `send`."""

    def __init__(
        self, remote: Remote, folder: Folder, state: State, progress: Progress, editor_of: EditorOf, *, dry_run: bool
    ) -> None:
        self._editor_of = editor_of
        # Who made the queued changes. A batch has one author.
        self._editor: EditingClient | None = None
        self._remote = remote
        self._folder = folder
        self._state = state
        self._progress = progress
        self._dry_run = dry_run
        self._queued: list[_QueuedStep] = []
        self._queued_bytes = 0
        # By the old name of each of their files.
        self._moved_folders: dict[str, str] = {}

    def fetch(self, wanted: Sequence[Wanted]) -> Iterator[tuple[FoundVersion | None, bytes]]:
        """Yield the stored bytes of each of these versions."""
        position = 0
        while position < len(wanted):
            batch = wanted[position : position + limits.SYNC_BATCH_FILES]
            answers = self._remote.read(self._state.head.prefix, batch)
            for each, (found, data) in zip(batch, answers, strict=False):
                if found and each.sha256 and sha256(data) != each.sha256:
                    raise Refusal("invalid_answer", "A file came from the store with other bytes than its hash says.")
                yield found, data
            position += len(answers)

    def bytes_of(self, entry: StoreEntry) -> bytes:
        """Return a version's stored bytes, or none if it cannot be read."""
        _found, data = next(self.fetch([Wanted(entry.key, entry.sha256)]))
        return data

    def texts_on_disk(self, entries: Sequence[StoreEntry]) -> Iterator[bytes | None]:
        """Yield the bytes that each of these versions had on disk, or None where it is no text or cannot be read."""
        fetched = self.fetch([Wanted(entry.key, entry.sha256) for entry in entries])
        for entry, (found, data) in zip(entries, fetched, strict=True):
            if found and found.is_text:
                yield as_on_disk(entry, data)
            else:
                yield None

    def trash(self, file: SyncedFile) -> None:
        """Queue the trashing of a file that was deleted on disk."""
        assert file.base is not None
        step = SyncStep("trash", file.name, file.entry)
        self._queue(_QueuedStep(file, step, Intent("trash", file.base), [SyncOutcome(Action.TRASHED, file.name)]))

    def move_aside(self, file: SyncedFile, name: str, outcome: SyncOutcome) -> None:
        """Queue a rename that the disk will then follow, like any other in the store."""
        self._queue(_QueuedStep(file, SyncStep("rename", name, file.entry), None, [outcome]))

    def upload(self, files: Sequence[SyncedFile]) -> None:
        """Queue the disk's renames, edits and new files. Renames go first, since they free names."""
        renamed = {file.entry.name: file for file in files if file.entry and file.entry.name != file.name}
        others = [file for file in files if not file.entry or file.entry.name == file.name]
        entries = {origin: file.entry for origin, file in renamed.items() if file.entry}
        new_names = {origin: file.name for origin, file in renamed.items()}
        self._moved_folders = moved_folders(self._folder.root, new_names, [file.name for file in others])
        for hop in in_order(new_names, on_disk=False):
            file = renamed[hop.origin]
            if hop.is_last:
                self._carry(file, entries[hop.origin], [SyncOutcome(Action.RENAMED_IN_STORE, hop.origin, hop.to)])
            else:
                self._rename(file, entries[hop.origin], hop.to, [])
                entries[hop.origin] = entries[hop.origin]._replace(name=hop.to)
        for file in others:
            if file.is_edited_on_disk:
                self._carry(file, file.entry, [])

    def send(self) -> None:
        """Write what is queued in one transaction, and record what came of each step."""
        queued = self._queued
        self._queued = []
        self._queued_bytes = 0
        if not queued:
            return
        made = []
        for each, done in zip(queued, self._write(queued), strict=True):
            if done.error == "conflict":
                self._progress.put_off(each.file)
            elif done.error:
                each.file.is_left = True
                self._progress.failed[each.step.name] = done.hint
            else:
                self._record(each, done)
                made.append(each)
        journal.finish(self._folder, self._state)
        for each in made:
            self._progress.did(*each.outcomes)

    def _carry(self, file: SyncedFile, old: StoreEntry | None, outcomes: list[SyncOutcome]) -> None:
        """Queue one step that gives the store both a file's name and its text.

        Apart, a move into or out of a shared folder would show its guests a text that was not meant for them.
        """
        assert file.disk is not None
        if old and (not file.is_edited_on_disk or (self._dry_run and file.is_merged)):
            self._rename(file, old, file.name, outcomes)
            return
        last = old
        revives = None
        if old is None and file.base:
            # The store has trashed the file, and this edit brings it back.
            last = file.base.entry
            revives = last.key
        encoding = UTF8.name
        if last and not last.bom:
            encoding = last.encoding
        with self._progress.trying(file):
            data = file.disk.read()
            # What the store would refuse is not sent.
            expected = StoreEntry("", file.name, 0, *content_of(ingest(file.name, data, earlier=encoding)))
        if file.is_left:
            return
        if not file.is_merged:
            outcomes = [*outcomes, SyncOutcome(Action.UPLOADED, file.name)]
        step = SyncStep("put", file.name, old, encoding, revives=revives)
        self._queue(_QueuedStep(file, step, Intent("send", file.agreed(expected)), outcomes, data))

    def _rename(self, file: SyncedFile, old: StoreEntry, name: str, outcomes: list[SyncOutcome]) -> None:
        assert file.base is not None
        intent = Intent("send", file.base._replace(entry=old._replace(name=name)))
        self._queue(_QueuedStep(file, SyncStep("rename", name, old), intent, outcomes))

    def _queue(self, queued: _QueuedStep) -> None:
        old = queued.step.old
        if old and old.name in self._moved_folders:
            queued = replace(queued, step=replace(queued.step, moved_folder=self._moved_folders[old.name]))
        has_room = self._queued_bytes + len(queued.data) <= limits.SYNC_BATCH_BYTES
        editor = self._editor_of(queued.step.name)
        if len(self._queued) == limits.SYNC_BATCH_FILES or not has_room or editor != self._editor:
            self.send()
        self._editor = editor
        self._queued.append(queued)
        self._queued_bytes += len(queued.data)

    def _write(self, queued: list[_QueuedStep]) -> list[StepResult]:
        if self._dry_run:
            return [_pretended_result(each.step) for each in queued]
        head = self._state.head
        batch = Batch(secrets.token_hex(16), previous=head.last_batch, editor=self._editor)
        journal.begin(Journal([each.intent for each in queued], batch.id), self._folder, self._state)
        try:
            results = self._remote.write(head.prefix, [(each.step, each.data) for each in queued], batch)
        except Refusal as refusal:
            if refusal.code not in REFUSED_WRITES:
                raise
            return [StepResult(None, refusal.code, refusal.hint)] * len(queued)
        head.last_batch = batch.id
        return results

    def _record(self, queued: _QueuedStep, done: StepResult) -> None:
        queued.file.entry = done.entry
        intent = queued.intent
        if intent is None:
            return
        if done.entry:
            intent = replace(intent, base=intent.base._replace(entry=done.entry))
        journal.record(intent, self._state)


def _pretended_result(step: SyncStep) -> StepResult:
    """Return what a dry run takes a step to have done: the file keeps its entry, under the step's name."""
    if step.old is None:
        return StepResult()
    return StepResult(step.old._replace(name=step.name))
