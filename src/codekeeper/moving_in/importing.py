"""Storing a backup. Each thing arrives in a transaction of its own, so an import that stops can be run again."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from codekeeper import limits
from codekeeper.moving_in.backup import Backup, BackupFile, read_backup
from codekeeper.moving_in.records import CollectionRecord, ItemRecord, NoteRecord
from codekeeper.moving_in.report import Left, Report, quoted
from codekeeper.moving_in.step import Step, file_labels, note_fields
from codekeeper.refusal import Refusal
from codekeeper.store import boards, collection_items, collections, files, note_lines, notes, writes
from codekeeper.store.arrivals import arrived_as, fingerprint, record_arrival
from codekeeper.store.database import Author, Store, Writer
from codekeeper.store.fields import bounded
from codekeeper.store.files import File
from codekeeper.store.note_writes import create_note
from codekeeper.store.notes import Target
from codekeeper.store.versions import latest_with_hash
from codekeeper.text.content import Content
from codekeeper.text.edit.follow import follow_lines

T = TypeVar("T")

_UNDATED = datetime.max.replace(tzinfo=UTC)


def import_backup(store: Store, author: Author, path: Path) -> Report:
    """A backup that is refused imports nothing. Nothing in the store is overwritten, and nothing arrives twice."""
    try:
        source = path.open("rb")
    except OSError as error:
        raise Refusal("unreadable_backup", f"Cannot open the backup: {error.strerror}.") from None
    with source:
        return _Move(store, author, read_backup(source)).run()


@dataclass(frozen=True)
class _Arrived:
    key: str
    source: BackupFile
    sha256: str


class _Move:
    def __init__(self, store: Store, author: Author, backup: Backup) -> None:
        self.store = store
        self.author = author
        self.backup = backup
        self.report = Report(left=list(backup.left), unsupported=backup.unsupported)
        # By the names and ids that they have in the backup.
        self.files: dict[str, _Arrived] = {}
        self.collection_ids: dict[str, str] = {}
        self.twins: Counter[str] = Counter()

    def run(self) -> Report:
        backup = self.backup
        for file in _oldest_first(backup.files, lambda file: file.record.updated_at or file.record.created_at):
            self._carry(file.record.shown, self._file, file)
        for note in _oldest_first(backup.notes, lambda note: note.created_at):
            self._carry(note.shown, self._note, note)
        for collection in _oldest_first(backup.collections, lambda collection: collection.created_at):
            self._carry(collection.shown, self._collection, collection)
        for item in _oldest_first(backup.items, lambda item: item.added_at):
            self._carry(item.shown, self._item, item)
        return self.report

    def _carry(self, shown: str, store: Callable[[Step, T], None], thing: T) -> None:
        report = Report()
        try:
            with self.store.writing(self.author) as writer:
                store(Step(writer, shown, report), thing)
        except Refusal as refusal:
            if refusal.code in ("storage_unavailable", "damaged_backup"):
                raise
            self.report.left.append(Left(shown, _WHY.get(refusal.code, refusal.hint)))
            return
        self.report.carried.update(report.carried)
        self.report.already_here.update(report.already_here)
        self.report.left.extend(report.left)

    def _file(self, step: Step, source: BackupFile) -> None:
        writer, record = step.writer, source.record
        content = Content(self.backup.text_of(source))
        mark = fingerprint(self.backup.account, "file", source.entry.filename)
        earlier = files.find_by_key(writer, arrived_as(writer, mark) or "")
        file = earlier or files.find_file(writer, record.file_name)
        if file and latest_with_hash(writer, file.key, content.sha256):
            step.count("files", is_new=False)
        elif earlier:
            file = earlier
            step.leave("the text", "An earlier import brought another text of it, which stays.")
        else:
            created_at, updated_at = record.created_at or record.updated_at, record.updated_at or record.created_at
            labels = file_labels(step, source)
            file = writes.create(
                writer, record.file_name, content.text, labels, created_at=created_at, updated_at=updated_at
            )
            step.count("files", is_new=True)
        if not earlier:
            record_arrival(writer, mark, file.key)
        self.files.setdefault(record.file_name, _Arrived(file.key, source, content.sha256))

    def _stored_file(self, writer: Writer, name: str) -> File:
        if name in self.files and (file := files.find_by_key(writer, self.files[name].key)):
            return file
        raise Refusal("file_not_found", "Its file was not carried.")

    def _note(self, step: Step, record: NoteRecord) -> None:
        writer = step.writer
        place = (record.file_name, record.board_id or record.board_name, record.repo_name, record.repo_path)
        twin = fingerprint(self.backup.account, "note", place, record.created_at, record.title, record.content)
        # A backup gives a note no id, and two can be alike in everything.
        self.twins[twin] += 1
        mark = fingerprint(twin, self.twins[twin])
        if (earlier := arrived_as(writer, mark)) and notes.find_note(writer, earlier):
            step.count("notes", is_new=False)
            return
        target = self._target(step, record)
        line = self._line_today(writer, record) if target.file_key and record.line_start else None
        fields = replace(note_fields(step, record, target), line=line)
        created_at, updated_at = record.created_at or record.updated_at, record.updated_at or record.created_at
        note = create_note(writer, target, record.content, fields, created_at=created_at, updated_at=updated_at)
        if target.file_key and record.line_start and not line:
            note_lines.orphan(writer, note.id, record.line_start)
        record_arrival(writer, mark, note.id)
        step.count("notes", is_new=True)

    def _target(self, step: Step, record: NoteRecord) -> Target:
        if record.repo_name and record.repo_path:
            return Target.of_repo_file(record.repo_name, record.repo_path)
        if not record.board_id and not record.board_name:
            return Target.of_file(self._stored_file(step.writer, record.file_name))
        name = record.board_name.strip() or boards.DEFAULT_NAME
        board = boards.find_board_named(step.writer, name)
        if board is None:
            board = boards.create_board(step.writer, name)
            step.count("boards", is_new=True)
        return Target.of_board(board)

    def _line_today(self, writer: Writer, record: NoteRecord) -> int | None:
        """The file may have been edited since it arrived."""
        arrived, file = self.files[record.file_name], self._stored_file(writer, record.file_name)
        line = record.line_start
        if file.sha256 == arrived.sha256:
            return line if line <= file.lines else None
        return follow_lines(self.backup.text_of(arrived.source), files.content_of(writer, file).text, [line])[line]

    def _collection(self, step: Step, record: CollectionRecord) -> None:
        collection = collections.find_collection_named(step.writer, record.name)
        step.count("collections", is_new=collection is None)
        if collection is None:
            about = step.optional("the description", bounded, "it", record.description, limits.DESCRIPTION_CHARS)
            dates = {"created_at": record.created_at, "updated_at": record.updated_at}
            collection = collections.create_collection(step.writer, record.name, about or "", **dates)
        self.collection_ids[record.id] = collection.id

    def _item(self, step: Step, record: ItemRecord) -> None:
        writer = step.writer
        if record.collection_id not in self.collection_ids:
            raise Refusal("collection_not_found", "Its collection was not carried.")
        collection = collections.require_collection(writer, self.collection_ids[record.collection_id])
        file = self._stored_file(writer, record.file_name)
        mark = fingerprint("item", collection.id, file.key, record.folder)
        if arrived_as(writer, mark):
            step.count("collection items", is_new=False)
            return
        if collection_items.has_item(writer, collection, file):
            raise Refusal("item_exists", f"The file is in {quoted(collection.name)} already, and can be there once.")
        folder = step.optional("the folder", collection_items.folder_name, record.folder)
        note = step.optional("the note", bounded, "it", record.note, limits.DESCRIPTION_CHARS)
        collection_items.add_item(writer, collection, file, folder, note, added_at=record.added_at)
        record_arrival(writer, mark, collection.id)
        step.count("collection items", is_new=True)


# Where the store's own hint speaks to an agent.
_WHY = {
    "file_exists": "Another file has that name. Rename that one and import again.",
    "missing_file_name": "It has no name.",
    "missing_name": "It has no name.",
    "empty_content": "It is empty.",
    "content_too_long": f"A note holds at most {limits.NOTE_CHARS:,} characters.",
    "too_many_notes": f"There are {limits.NOTES_PER_TARGET} notes there already.",
}


def _oldest_first(things: Iterable[T], date: Callable[[T], datetime | None]) -> list[T]:
    """Lists are ordered by when things were stored."""
    return sorted(things, key=lambda thing: date(thing) or _UNDATED)
