"""The store's side of sync: what changed under a prefix, the bytes of versions, and guarded writes.

A prefix is whatever the names start with. Names go in and out without it.
"""

import re
from collections.abc import Sequence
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
# another; and a hash of the folders that are in the caller's sight.
_CURSOR = re.compile(r"([0-9]{1,18})\.([0-9]{1,18})\.([0-9A-Za-z]{1,19})\.([0-9a-f]{8})")
_HEX = re.compile(r"[0-9a-f]+")


@dataclass
class SyncedStore:
    """The store as one actor syncs with it."""

    actor: Actor

    def __post_init__(self) -> None:
        self.actor = without_proposals(self.actor)

    def no_changes(self, prefix: str, cursor: str | None) -> Changes | None:
        """What `changes` would answer, if that is nothing. Costs two rows."""
        with reading(self.actor, visible_space(self.actor, prefix)) as reader:
            newest = _newest(reader, prefix)[1]
            return Changes(_store_id(reader), newest, None, [], []) if cursor == newest else None

    def changes(self, prefix: str, cursor: str | None) -> Changes:
        if cursor and not _CURSOR.fullmatch(cursor):
            raise Refusal("invalid_cursor", "Send the cursor of an earlier answer, or none.")
        with reading(self.actor, visible_space(self.actor, prefix)) as reader:
            prefix, store_id, (last, newest) = _checked(prefix), _store_id(reader), _newest(reader, prefix)
            if cursor == newest:
                return Changes(store_id, newest, None, [], [])
            since = _place(reader, prefix, cursor, last) if cursor else None
            wanted = FileFilter(prefix or None)
            # In this order, so that a file that changes between the two is not taken for gone.
            touched = () if since is None else keys_changed_after(reader, since)
            changed = files_by_name(reader, wanted) if since is None else files_changed_after(reader, since)
            live = {file.key: file for file in changed if not file.deleted_at and file.name.startswith(prefix)}
            entries = [_entry(file, prefix) for file in live.values()]
            gone = [key for key in touched if key not in live]
            count = len(entries) if since is None else count_files(reader, wanted)
            has_purge = since is None or last_purges(reader.connection).get(reader.owner_id, 0) > since
        is_rewound = bool(cursor) and since is None
        return Changes(store_id, newest, count, entries, gone, is_rewound, has_purge)

    def read(self, prefix: str, wanted: Sequence[Wanted]) -> list[tuple[FoundVersion | None, bytes]]:
        answers: list[tuple[FoundVersion | None, bytes]] = []
        room = limits.SYNC_BATCH_BYTES
        with reading(self.actor, visible_space(self.actor, prefix)) as reader:
            prefix = _checked(prefix)
            for each in wanted:
                file = find_by_key(reader, each.key) if _HEX.fullmatch(each.key + each.sha256) else None
                version = file and file.name.startswith(prefix) and _wanted_version(reader, each)
                if not version:
                    answers.append((None, b""))
                    continue
                if (room := room - version.size) < 0 and answers:
                    break
                if (data := load_bytes(reader, each.key, version.number)) is None:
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

        return commit(self._author(batch.editor if batch else None), build)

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
    """The store as a linked folder on its own machine syncs with it, where the hooks' word is taken."""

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
    return client + IN_SHELL if editor.in_shell else client


def _result(step: SyncStep, done: StepResult) -> tuple[str, int] | None:
    changed = done.entry or step.old
    if done.error or changed is None:
        return None
    return changed.key, changed.version


def _wanted_version(reader: Reader, wanted: Wanted) -> Version | None:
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
    """The last event, and the cursor that stands at it."""
    last = owner_totals(reader)[0]
    return last, "{}.{}.{}.{}".format(last, *_last_change(reader, last), _sight(reader, prefix))


def _sight(reader: Reader, prefix: str) -> str:
    return sha256(repr(sorted(reader.space.under(prefix))).encode())[:8]


def _last_change(reader: Reader, event: int) -> tuple[int, str]:
    return next(((each.number, each.change_id) for each in events_down_from(reader, event, 1)), (0, "0"))


def _place(reader: Reader, prefix: str, cursor: str, last: int) -> int | None:
    """The event that a cursor stands at, which a purge may have taken. None if it comes from another history, or from
    other rights: what has gone out of sight was not deleted, and what has come into it made no event."""
    *numbers, change_id, sight = cursor.split(".")
    if sight != _sight(reader, prefix):
        return None
    event, number = map(int, numbers)
    found, found_change = _last_change(reader, event)
    return None if event > last or (found >= number and (found, found_change) != (number, change_id)) else event


def _entry(file: File, prefix: str) -> StoreEntry:
    return StoreEntry(file.key, file.name.removeprefix(prefix), file.version, file.sha256, file.encoding, file.bom)


def _attempt(plan: Plan, prefix: str, step: SyncStep, data: bytes) -> StepResult:
    try:
        return StepResult(_take(plan, prefix, step, data))
    except Refusal as refusal:
        if refusal.code == "storage_unavailable":
            raise
        return StepResult(None, "conflict" if refusal.code == "file_exists" else refusal.code, refusal.hint)


def _take(plan: Plan, prefix: str, step: SyncStep, data: bytes) -> StoreEntry | None:
    name = prefix + clean_name(step.name)
    file = plan.find(prefix + clean_name(step.old.name) if step.old else name)
    if (file and _entry(file, prefix)) != step.old or (file is None and step.action != "put"):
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
    saved = file_steps.overwrite(plan, file, body) if file else file_steps.create(plan, name, body)
    return _entry(saved.file, prefix)


def _returns(trashed: File, step: SyncStep, data: bytes) -> bool:
    """Whether a new file is that trashed one, which then keeps its history and notes."""
    is_recent = trashed.deleted_at is not None and now() - trashed.deleted_at < RETURN_TIME
    return trashed.key == step.revives or is_recent or trashed.sha256 == sha256(data)
