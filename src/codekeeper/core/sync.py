"""This is the store's side of sync: what changed under a prefix, the bytes of versions, and guarded writes.

A prefix is whatever the names start with. Names go in and out without it.
"""

import re
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.core.access import reading, visible_space, without_proposals, writable_space, writing
from codekeeper.core.actors import LOCAL, Actor, active_user
from codekeeper.core.changes import file_steps
from codekeeper.core.changes.bookkeeping import SyncReceipt
from codekeeper.core.changes.commit import commit
from codekeeper.core.changes.following import MovedFolders
from codekeeper.core.changes.plan import Plan
from codekeeper.core.roots import record_roots, unrecorded_roots
from codekeeper.refusal import Refusal
from codekeeper.store.admin.purges import last_purges
from codekeeper.store.admin.receipts import find_receipt, keep_receipt
from codekeeper.store.content.events import IN_SHELL, RUN_ID_DIGITS, owner_totals
from codekeeper.store.content.feed import events_down_from, keys_changed_after
from codekeeper.store.content.files import (
    File,
    FileFilter,
    count_files,
    files_by_name,
    files_changed_after,
    find_by_key,
    find_trashed,
)
from codekeeper.store.content.versions import Version, damaged_version, find_version, latest_with_hash, load_bytes
from codekeeper.store.database import Reader
from codekeeper.text.ingest import ingest
from codekeeper.text.names import as_label, clean_folder, clean_name
from codekeeper.transfer.sync.protocol import (
    Batch,
    Changes,
    EditingClient,
    FoundVersion,
    Receipt,
    StepResult,
    StoreEntry,
    SyncStep,
    Wanted,
    sha256,
)

# A file that comes back to its name this soon is the same file: an editor or git took it away for a moment.
RETURN_TIME = timedelta(minutes=1)

# The owner's last event; the number and change of the last that the caller may see, which tell one history from
# another; and a hash of the folders that the caller can read.
_CURSOR = re.compile(r"([0-9]{1,18})\.([0-9]{1,18})\.([0-9A-Za-z]{1,19})\.([0-9a-f]{8})")
_HEX = re.compile(r"[0-9a-f]+")


@dataclass
class SyncedStore:
    """This is the store as one actor syncs with it."""

    actor: Actor

    def __post_init__(self) -> None:
        self.actor = without_proposals(self.actor)

    def no_changes(self, prefix: str, cursor: str | None) -> Changes | None:
        """Return what `changes` would if that is nothing, and otherwise None. This reads only two rows."""
        with reading(self.actor, visible_space(self.actor, prefix)) as reader:
            _, newest = _newest(reader, prefix)
            if cursor != newest:
                return None
            return Changes(_store_id(reader), newest, None, [], [])

    def changes(self, prefix: str, cursor: str | None) -> Changes:
        """Return what changed under a prefix since a cursor. Without one that still holds, list every file."""
        if cursor and not _CURSOR.fullmatch(cursor):
            raise Refusal("invalid_cursor", "Send the cursor of an earlier answer, or none.")
        with reading(self.actor, visible_space(self.actor, prefix)) as reader:
            prefix = _checked(prefix)
            store_id = _store_id(reader)
            last, newest = _newest(reader, prefix)
            if cursor == newest:
                return Changes(store_id, newest, None, [], [])
            since = None
            if cursor:
                since = _event_at(reader, prefix, cursor, last)
            wanted = FileFilter(prefix or None)
            if since is None:
                entries = _live_entries(files_by_name(reader, wanted), prefix)
                is_rewound = bool(cursor)
                return Changes(store_id, newest, len(entries), entries, [], is_rewound, True)

            # In this order, so that a file that changes between the two is not taken for gone.
            touched = keys_changed_after(reader, since)
            entries = _live_entries(files_changed_after(reader, since), prefix)
            live_keys = {entry.key for entry in entries}
            gone = [key for key in touched if key not in live_keys]
            count = count_files(reader, wanted)
            has_purge = last_purges(reader.connection).get(reader.owner_id, 0) > since
            return Changes(store_id, newest, count, entries, gone, False, has_purge)

    def read(self, prefix: str, wanted: Sequence[Wanted]) -> list[tuple[FoundVersion | None, bytes]]:
        """Return the wanted versions with their bytes, in order, as far as they fit in one batch.

        One that is not there is answered with None. The first is always answered, however large it is.
        """
        answers: list[tuple[FoundVersion | None, bytes]] = []
        room = limits.SYNC_BATCH_BYTES
        with reading(self.actor, visible_space(self.actor, prefix)) as reader:
            prefix = _checked(prefix)
            for each in wanted:
                version = _wanted_version(reader, prefix, each)
                if version is None:
                    answers.append((None, b""))
                    continue
                room -= version.size
                if room < 0 and answers:
                    break
                data = load_bytes(reader, each.key, version.number)
                if data is None:
                    raise damaged_version(version.number)
                answers.append((FoundVersion(version.number, is_text=not version.media_type), data))
        return answers

    def write(
        self, prefix: str, steps: Sequence[tuple[SyncStep, bytes]], batch: Batch | None = None
    ) -> list[StepResult]:
        """Take each step that still applies, as one change, and keep a receipt if they are a batch."""
        prefix = _checked(prefix)
        space = visible_space(self.actor, prefix)

        def build(plan: Plan) -> list[StepResult]:
            if batch and find_receipt(plan.reader(space), self._receipt_id(batch.id)) is not None:
                raise Refusal("batch_closed", "These changes were already dealt with. Sync again to go on.")
            results = [_attempt(plan, prefix, step, data) for step, data in steps]
            moved = {space.stored(prefix + step.moved_folder) for step, _ in steps if step.moved_folder}
            if moved and plan.steps:
                plan.keep(MovedFolders(tuple(moved), is_in_parts=True), space)
            if batch:
                receipt = tuple(_result(step, done) for (step, _), done in zip(steps, results, strict=True))
                kept = SyncReceipt(self._receipt_id(batch.id), receipt, self._receipt_id(batch.previous))
                plan.keep(kept, writable_space(self.actor, space))
            return results

        editor = batch.editor if batch else None
        return commit(self._author(editor), build)

    def recall(self, prefix: str, batch_id: str) -> Receipt:
        """Return what came of a batch. One that has not arrived gets an empty receipt, which bars it for good."""
        receipt_id = self._receipt_id(batch_id)
        with writing(self.actor, writable_space(self.actor, visible_space(self.actor, prefix))) as writer:
            receipt = find_receipt(writer, receipt_id)
            if receipt is None:
                keep_receipt(writer, receipt_id, [])
        return list(receipt or ())

    def close(self) -> None:
        """Do nothing, since the store belongs to the actor's runtime."""

    def _author(self, editor: EditingClient | None) -> Actor:
        """Return the actor as history is to show it. Through a token, nobody can pass for another or join their run."""
        actor = self.actor
        if editor is None:
            # A person's changes stay out of the run of an agent that has the same token.
            return replace(actor, credential=f"{actor.credential} sync")
        run = sha256(ascii((actor.credential, editor.run)).encode())[:RUN_ID_DIGITS]
        return replace(actor, via=f"{actor.via}: {_via(editor)}", run=run, is_agent=True)

    def knows_roots(self, prefix: str, roots: dict[str, bool]) -> bool:
        """Tell whether `declare_roots` would change nothing."""
        with reading(self.actor, prefix) as reader:
            return not self.actor.can_write or not unrecorded_roots(reader, _checked(prefix), roots)

    def declare_roots(self, prefix: str, roots: dict[str, bool]) -> None:
        """Record the synced folder and the vaults in it as roots."""
        record_roots(self.actor, _checked(prefix), roots)

    def _receipt_id(self, batch_id: str) -> str:
        """Return the id of a batch's receipt, which no other user of a shared folder can name."""
        return sha256(ascii((self.actor.user.id, batch_id)).encode())[:32]


class LinkedStore(SyncedStore):
    """This is the store as a linked folder on its own machine syncs with it, where the hooks' word is taken."""

    def changes(self, prefix: str, cursor: str | None) -> Changes:
        """Refuse once the folder's user is disabled, since this actor outlasts any sign-in."""
        with reading(self.actor) as reader:
            active_user(reader.connection, self.actor.user.name)
        return super().changes(prefix, cursor)

    def _author(self, editor: EditingClient | None) -> Actor:
        if editor is None:
            return self.actor
        return replace(self.actor, via=_via(editor), run=editor.run, is_agent=True, credential=LOCAL)


def _via(editor: EditingClient) -> str:
    client = as_label(editor.client)
    if editor.in_shell:
        return client + IN_SHELL
    return client


def _result(step: SyncStep, done: StepResult) -> tuple[str, int] | None:
    changed = done.entry or step.old
    if done.error or changed is None:
        return None
    return changed.key, changed.version


def _wanted_version(reader: Reader, prefix: str, wanted: Wanted) -> Version | None:
    if not _HEX.fullmatch(wanted.key + wanted.sha256):
        return None
    file = find_by_key(reader, wanted.key)
    if file is None or not file.name.startswith(prefix):
        return None
    if wanted.sha256:
        return latest_with_hash(reader, wanted.key, wanted.sha256)
    if not 0 < wanted.version <= limits.VERSIONS:
        return None
    return find_version(reader, wanted.key, wanted.version)


def _checked(prefix: str) -> str:
    return clean_folder(prefix) if prefix else ""


def _store_id(reader: Reader) -> str:
    return sha256(reader.owner_id.encode())[:16]


def _newest(reader: Reader, prefix: str) -> tuple[int, str]:
    """Return the last event, and the cursor that stands at it."""
    last, _ = owner_totals(reader)
    number, change_id = _last_change(reader, last)
    return last, f"{last}.{number}.{change_id}.{_rights_hash(reader, prefix)}"


def _rights_hash(reader: Reader, prefix: str) -> str:
    return sha256(repr(sorted(reader.space.under(prefix))).encode())[:8]


def _last_change(reader: Reader, event: int) -> tuple[int, str]:
    """Return the number and the change of the last event, up to this one, that the reader may see."""
    for each in events_down_from(reader, event, 1):
        return each.number, each.change_id
    return 0, "0"


def _event_at(reader: Reader, prefix: str, cursor: str, last: int) -> int | None:
    """Return the event that a cursor stands at, which a purge may have taken.

    Return None if the cursor comes from another history, or from other rights: what has gone out of reach was not
    deleted, and what has come into it made no event.
    """
    *numbers, change_id, rights_hash = cursor.split(".")
    if rights_hash != _rights_hash(reader, prefix):
        return None
    event, number = map(int, numbers)
    found, found_change = _last_change(reader, event)
    is_other_history = found >= number and (found, found_change) != (number, change_id)
    if event > last or is_other_history:
        return None
    return event


def _entry(file: File, prefix: str) -> StoreEntry:
    return StoreEntry(file.key, file.name.removeprefix(prefix), file.version, file.sha256, file.encoding, file.bom)


def _live_entries(files: Iterable[File], prefix: str) -> list[StoreEntry]:
    live = {file.key: file for file in files if not file.deleted_at and file.name.startswith(prefix)}
    return [_entry(file, prefix) for file in live.values()]


def _attempt(plan: Plan, prefix: str, step: SyncStep, data: bytes) -> StepResult:
    try:
        return StepResult(_take(plan, prefix, step, data))
    except Refusal as refusal:
        if refusal.code == "storage_unavailable":
            raise
        if refusal.code == "file_exists":
            return StepResult(None, "conflict", refusal.hint)
        return StepResult(None, refusal.code, refusal.hint)


def _take(plan: Plan, prefix: str, step: SyncStep, data: bytes) -> StoreEntry | None:
    """Plan one step if its file is still as the folder saw it. Return the new entry, or None for a deletion."""
    name = prefix + clean_name(step.name)
    old_name = name
    if step.old:
        old_name = prefix + clean_name(step.old.name)
    file = plan.find(old_name)
    present = _entry(file, prefix) if file else None
    if present != step.old or (file is None and step.action != "put"):
        raise Refusal("conflict", "The file changed since it was listed.")
    if file and step.action == "trash":
        file_steps.trash(plan, file)
        return None
    if file and step.action == "rename":
        return _entry(file_steps.rename(plan, file, name).file, prefix)
    body = ingest(name, data, earlier=step.encoding)
    if file:
        # The rename comes first, so that the new text is never recorded under the old name.
        file = file_steps.rename(plan, file, name).file
    else:
        trashed = find_trashed(plan.reader(name), name)
        if trashed and _returns(trashed, step, data):
            file = file_steps.untrash(plan, trashed).file
    if file:
        saved = file_steps.overwrite(plan, file, body)
    else:
        saved = file_steps.create(plan, name, body)
    return _entry(saved.file, prefix)


def _returns(trashed: File, step: SyncStep, data: bytes) -> bool:
    """Tell whether a new file is that trashed one, which then keeps its history and notes."""
    is_recent = trashed.deleted_at is not None and now() - trashed.deleted_at < RETURN_TIME
    return trashed.key == step.revives or is_recent or trashed.sha256 == sha256(data)
