"""Importing the original CodeKeeper's backup. Each record is a change of its own, so a stopped import can be rerun."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, TypeVar

from codekeeper import limits
from codekeeper.core import boards, collections
from codekeeper.core.actors import Actor
from codekeeper.core.changes import file_steps
from codekeeper.core.changes.bookkeeping import ImportedRecord
from codekeeper.core.changes.commit import commit, rehearse
from codekeeper.core.changes.plan import Plan
from codekeeper.core.files import Labels
from codekeeper.core.note_edits import NoteFields, add_note
from codekeeper.core.notes import on_repo_file
from codekeeper.refusal import Refusal
from codekeeper.store.content.collections import Collection, find_collection, find_item
from codekeeper.store.content.files import File, find_by_key
from codekeeper.store.content.notes import (
    DEFAULT_BOARD,
    Board,
    Target,
    find_board,
    find_note,
    id_of_titled,
)
from codekeeper.store.content.sources import fingerprint, imported_id
from codekeeper.store.content.versions import latest_with_hash
from codekeeper.store.database import Reader
from codekeeper.text.content import Content
from codekeeper.text.edit.follow import LineFollower
from codekeeper.text.names import bounded, required_name
from codekeeper.transfer.original import (
    Backup,
    BackupFile,
    CollectionRecord,
    FileRecord,
    ItemRecord,
    LeftOut,
    NoteRecord,
    read_backup,
)
from codekeeper.transfer.zip_archive import quoted

T = TypeVar("T")

_UNDATED = datetime.max.replace(tzinfo=UTC)
# In place of the hints that speak of a call.
_WHY = {
    "file_exists": "Another file has that name. Rename that one and import again.",
    "missing_file_name": "It has no name.",
    "missing_name": "It has no name.",
    "empty_content": "It is empty.",
    "content_too_long": f"A note holds at most {limits.NOTE_CHARS:,} characters.",
    "too_many_notes": f"There are {limits.NOTES_PER_TARGET} notes there already.",
}


@dataclass(frozen=True)
class ImportReport:
    # By kind: files, boards, notes, collections and collection items.
    carried: Counter[str] = field(default_factory=Counter)
    already_here: Counter[str] = field(default_factory=Counter)
    # What is invalid, over a limit, or in the way of something in the store.
    left: list[LeftOut] = field(default_factory=list)
    # What has no counterpart here.
    unsupported: list[LeftOut] = field(default_factory=list)


def import_backup(actor: Actor, path: Path, *, dry_run: bool = False) -> ImportReport:
    """Import a backup. One that is refused imports nothing. Nothing is overwritten, and nothing arrives twice."""
    try:
        source = path.open("rb")
    except OSError as error:
        raise Refusal("unreadable_backup", f"Cannot open the backup: {error.strerror}.") from None
    with source:
        return _Import(actor, read_backup(source), dry_run=dry_run).run()


@dataclass(frozen=True)
class _ImportedFile:
    file: File
    source: BackupFile
    sha256: str


class _RecordImport:
    """The plan for one record, and what the report says of it if that is stored. An invalid field is left out."""

    def __init__(self, plan: Plan, shown: str) -> None:
        self.plan = plan
        self.report = ImportReport()
        self._shown = shown

    def count(self, kind: str, *, is_new: bool) -> None:
        counter = self.report.carried if is_new else self.report.already_here
        counter[kind] += 1

    def leave(self, part: str, why: str) -> None:
        self.report.left.append(LeftOut(f"{part} of {self._shown}", why))

    def optional(self, part: str, check: Callable[..., T], *args: object, **keywords: object) -> T | None:
        try:
            return check(*args, **keywords)
        except Refusal as refusal:
            self.leave(part, refusal.hint)
            return None


class _Import:
    """One import. It remembers what it made, which in a dry run is not in the store."""

    def __init__(self, actor: Actor, backup: Backup, *, dry_run: bool) -> None:
        self.actor = actor
        self.backup = backup
        self.is_dry_run = dry_run
        self.report = ImportReport(left=list(backup.left), unsupported=backup.unsupported)
        # By the names and ids that they have in the backup.
        self.files: dict[str, _ImportedFile] = {}
        self.collections: dict[str, Collection] = {}
        self.boards: dict[str, Board] = {}

    def run(self) -> ImportReport:
        backup = self.backup
        for source in _oldest_first(backup.files, lambda file: file.record.updated_at or file.record.created_at):
            imported = self._carry(source.record.shown, partial(self._file, source))
            if imported:
                self.files.setdefault(source.record.file_name, imported)
        twins: Counter[str] = Counter()
        for note in _oldest_first(backup.notes, lambda note: note.created_at):
            place = (note.file_name, note.board_id or note.board_name, note.repo_name, note.repo_path)
            twin = fingerprint(backup.account, "note", place, note.created_at, note.title, note.content)
            # A backup gives a note no id, and two can be alike in everything.
            twins[twin] += 1
            board = self._carry(note.shown, partial(self._note, note, fingerprint(twin, twins[twin])))
            if board:
                self.boards[board.name] = board
        for record in _oldest_first(backup.collections, lambda collection: collection.created_at):
            collection = self._carry(record.shown, partial(self._collection, record))
            if collection:
                self.collections[record.id] = collection
        for item in _oldest_first(backup.items, lambda item: item.added_at):
            self._carry(item.shown, partial(self._item, item))
        return self.report

    def _carry(self, shown: str, build: Callable[[_RecordImport], T]) -> T | None:
        def planned(plan: Plan) -> tuple[T, ImportReport]:
            plan.open(None)
            one = _RecordImport(plan, shown)
            return build(one), one.report

        try:
            result, report = (rehearse if self.is_dry_run else commit)(self.actor, planned)
        except Refusal as refusal:
            if refusal.code in ("storage_unavailable", "backup_damaged"):
                raise
            self.report.left.append(LeftOut(shown, _WHY.get(refusal.code, refusal.hint)))
            return None
        self.report.carried.update(report.carried)
        self.report.already_here.update(report.already_here)
        self.report.left.extend(report.left)
        return result

    def _file(self, source: BackupFile, one: _RecordImport) -> _ImportedFile:
        reader = one.plan.reader()
        record = source.record
        content = Content(self.backup.text_of(source))
        mark = fingerprint(self.backup.account, "file", source.entry.filename)
        earlier = find_by_key(reader, imported_id(reader, mark) or "")
        file = earlier or one.plan.find(record.file_name)
        if file and latest_with_hash(reader, file.key, content.sha256):
            one.count("files", is_new=False)
        elif earlier:
            file = earlier
            one.leave("the text", "An earlier import brought another text of it, which stays.")
        else:
            file = file_steps.create(
                one.plan, record.file_name, content.text, _labels(one, record), _times(record)
            ).file
            one.count("files", is_new=True)
        if not earlier:
            one.plan.keep(ImportedRecord(mark, file.key))
        return _ImportedFile(file, source, content.sha256)

    def _stored_file(self, reader: Reader, name: str) -> File:
        imported = self.files.get(name)
        file = imported.file if imported else None
        if file and not self.is_dry_run:
            file = find_by_key(reader, file.key)
        if file is None:
            raise Refusal("file_not_found", "Its file was not carried.")
        return file

    def _note(self, record: NoteRecord, mark: str, one: _RecordImport) -> Board | None:
        """Plan a note, and return its board if it is on one."""
        reader = one.plan.reader()
        if find_note(reader, imported_id(reader, mark) or ""):
            one.count("notes", is_new=False)
            return None
        file = None
        board = None
        if record.repo_name and record.repo_path:
            target = on_repo_file(record.repo_name, record.repo_path)
        elif record.board_id or record.board_name:
            board = self._board(required_name(record.board_name.strip() or DEFAULT_BOARD), one)
            target = Target(board_id=board.id)
        else:
            file = self._stored_file(reader, record.file_name)
            target = Target(file_key=file.key)

        values = _note_values(one, record, target)
        if file and record.line_start:
            line = self._line_today(one.plan, file, record)
            values |= {"line": line} if line else {"line": record.line_start, "lost_from": ""}
        note = add_note(one.plan, target, file, record.content, values, _times(record))
        one.plan.keep(ImportedRecord(mark, note.id))
        one.count("notes", is_new=True)
        return board

    def _board(self, name: str, one: _RecordImport) -> Board:
        board = find_board(one.plan.reader(), "name", name)
        if board is None and self.is_dry_run:
            board = self.boards.get(name)
        if board is None:
            board = boards.create(one.plan, name)
            one.count("boards", is_new=True)
        return board

    def _line_today(self, plan: Plan, file: File, record: NoteRecord) -> int | None:
        """Return where a note's line is now, since the file may have been edited after it was imported."""
        imported = self.files[record.file_name]
        if file.sha256 == imported.sha256:
            return record.line_start if record.line_start <= file.lines else None
        return LineFollower(self.backup.text_of(imported.source), plan.text(file).text).follow(record.line_start)

    def _collection(self, record: CollectionRecord, one: _RecordImport) -> Collection:
        name = required_name(record.name)
        collection = find_collection(one.plan.reader(), "name", name)
        one.count("collections", is_new=collection is None)
        if collection:
            return collection
        about = one.optional("the description", bounded, "description", record.description, limits.DESCRIPTION_CHARS)
        return collections.create(one.plan, name, about or "", _times(record))

    def _item(self, record: ItemRecord, one: _RecordImport) -> None:
        if record.collection_id not in self.collections:
            raise Refusal("collection_not_found", "Its collection was not carried.")
        reader = one.plan.reader()
        collection = self.collections[record.collection_id]
        if not self.is_dry_run:
            collection = collections.require_collection(reader, collection.id)
        file = self._stored_file(reader, record.file_name)
        mark = fingerprint("item", collection.id, file.key, record.folder)
        is_new = imported_id(reader, mark) is None
        one.count("collection items", is_new=is_new)
        if not is_new:
            return
        if find_item(reader, collection, "key", file.key):
            raise Refusal("item_exists", f"The file is in {quoted(collection.name)} already, and can be there once.")
        folder = one.optional("the folder", collections.folder_name, record.folder)
        note = one.optional("the note", bounded, "note", record.note, limits.DESCRIPTION_CHARS)
        collections.add_item(one.plan, collection, file, folder or "", note or "", record.added_at or one.plan.now)
        one.plan.keep(ImportedRecord(mark, collection.id))


def _times(record: FileRecord | NoteRecord | CollectionRecord) -> tuple[datetime, datetime] | None:
    known = record.created_at or record.updated_at
    return (known, record.updated_at or known) if known else None


def _labels(outcome: _RecordImport, record: FileRecord) -> Labels:
    language = outcome.optional("the language", Labels.parse, language=record.programming_language)
    parsed = (outcome.optional(f"the tag {quoted(tag)}", Labels.parse, tags=[tag]) for tag in record.tags)
    tags = tuple(dict.fromkeys(tag for labels in parsed if labels for tag in labels.tags or ()))
    for tag in tags[limits.TAGS :]:
        outcome.leave(f"the tag {quoted(tag)}", f"A file has at most {limits.TAGS} tags.")
    return Labels(language.language if language else None, record.description, tags[: limits.TAGS])


def _note_values(one: _RecordImport, record: NoteRecord, target: Target) -> dict[str, Any]:
    """Return the valid fields of a note, as they are stored."""
    values = NoteFields(is_minimized=record.is_minimized).checked()
    for name in ("title", "color", "mode", "anchor_text"):
        given = NoteFields(**{name: getattr(record, name)})
        values |= one.optional(f"the {name}", given.checked) or {}
    if values.get("title") and id_of_titled(one.plan.reader(), target, values["title"]):
        one.leave("the title", "Another note there has it.")
        del values["title"]
    return values


def _oldest_first(things: Iterable[T], date: Callable[[T], datetime | None]) -> list[T]:
    """Lists are ordered by when things were stored."""
    return sorted(things, key=lambda thing: date(thing) or _UNDATED)
