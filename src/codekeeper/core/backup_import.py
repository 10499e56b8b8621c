"""This module imports the original CodeKeeper's backup.

Each record is a change of its own, so a stopped import can be run again.
"""

from collections import Counter
from collections.abc import Callable, Iterable, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any, Generic, TypeVar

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
    """A report counts what an import brought in, and lists what it left out."""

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
    """This is a stored file, with the entry of the backup that it came from and the hash of that entry's text."""

    file: File
    source: BackupFile
    sha256: str


@dataclass(frozen=True)
class _Planned(Generic[T]):
    """This is what one record of the backup became, and what the report says of it once that is stored."""

    result: T
    # The kinds that it adds one of, as the report names them.
    carried: tuple[str, ...] = ()
    already_here: tuple[str, ...] = ()
    left: Sequence[LeftOut] = ()


class _OptionalFields:
    """This checks the optional fields of one record. One that is invalid is left out, and listed in `left`."""

    def __init__(self, shown: str) -> None:
        self._shown = shown
        self.left: list[LeftOut] = []

    def leave(self, part: str, why: str) -> None:
        """Note that a part of the record is left out."""
        self.left.append(LeftOut(f"{part} of {self._shown}", why))

    def checked(self, part: str, check: Callable[..., T], *args: object, **keywords: object) -> T | None:
        """Return what `check` gives for these arguments. If it refuses, leave the part out and return None."""
        try:
            return check(*args, **keywords)
        except Refusal as refusal:
            self.leave(part, refusal.hint)
            return None

    def labels(self, record: FileRecord) -> Labels:
        """Return the valid labels of a file."""
        with_language = self.checked("the language", Labels.parse, language=record.programming_language)
        language = with_language.language if with_language else None
        valid_tags: list[str] = []
        for tag in record.tags:
            with_tag = self.checked(f"the tag {quoted(tag)}", Labels.parse, tags=[tag])
            if with_tag and with_tag.tags:
                valid_tags += with_tag.tags
        tags = tuple(dict.fromkeys(valid_tags))
        for tag in tags[limits.TAGS :]:
            self.leave(f"the tag {quoted(tag)}", f"A file has at most {limits.TAGS} tags.")
        return Labels(language, record.description, tags[: limits.TAGS])

    def note_values(self, reader: Reader, record: NoteRecord, target: Target) -> dict[str, Any]:
        """Return the valid fields of a note, as they are stored."""
        values = NoteFields(is_minimized=record.is_minimized).checked()
        for name in ("title", "color", "mode", "anchor_text"):
            given = NoteFields(**{name: getattr(record, name)})
            values |= self.checked(f"the {name}", given.checked) or {}
        if values.get("title") and id_of_titled(reader, target, values["title"]):
            self.leave("the title", "Another note there has it.")
            del values["title"]
        return values


class _Import:
    """This is one import. It remembers what it made, which in a dry run is not in the store."""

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
        """Import the files, then the notes, then the collections and their items, and return the report."""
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

    def _carry(self, shown: str, plan_record: Callable[[Plan], _Planned[T]]) -> T | None:
        """Store one record as a change of its own, and report on it. Return None if it is left out."""

        def build(plan: Plan) -> _Planned[T]:
            plan.open(None)
            return plan_record(plan)

        run = rehearse if self.is_dry_run else commit
        try:
            planned = run(self.actor, build)
        except Refusal as refusal:
            if refusal.code in ("storage_unavailable", "backup_damaged"):
                raise
            self.report.left.append(LeftOut(shown, _WHY.get(refusal.code, refusal.hint)))
            return None
        self.report.carried.update(planned.carried)
        self.report.already_here.update(planned.already_here)
        self.report.left.extend(planned.left)
        return planned.result

    def _file(self, source: BackupFile, plan: Plan) -> _Planned[_ImportedFile]:
        reader = plan.reader()
        record = source.record
        optional = _OptionalFields(record.shown)
        content = Content(self.backup.text_of(source))
        mark = fingerprint(self.backup.account, "file", source.entry.filename)
        earlier = find_by_key(reader, imported_id(reader, mark) or "")
        file = earlier or plan.find(record.file_name)
        if file and latest_with_hash(reader, file.key, content.sha256):
            if not earlier:
                plan.keep(ImportedRecord(mark, file.key))
            return _Planned(_ImportedFile(file, source, content.sha256), already_here=("files",))
        if earlier:
            optional.leave("the text", "An earlier import brought another text of it, which stays.")
            return _Planned(_ImportedFile(earlier, source, content.sha256), left=optional.left)

        file = file_steps.create(plan, record.file_name, content.text, optional.labels(record), _times(record)).file
        plan.keep(ImportedRecord(mark, file.key))
        return _Planned(_ImportedFile(file, source, content.sha256), carried=("files",), left=optional.left)

    def _stored_file(self, reader: Reader, name: str) -> File:
        imported = self.files.get(name)
        file = imported.file if imported else None
        if file and not self.is_dry_run:
            file = find_by_key(reader, file.key)
        if file is None:
            raise Refusal("file_not_found", "Its file was not carried.")
        return file

    def _note(self, record: NoteRecord, mark: str, plan: Plan) -> _Planned[Board | None]:
        """Plan a note. The result is its board, if it is on one."""
        reader = plan.reader()
        if find_note(reader, imported_id(reader, mark) or ""):
            return _Planned(None, already_here=("notes",))
        file = None
        board = None
        carried: tuple[str, ...] = ("notes",)
        if record.repo_name and record.repo_path:
            target = on_repo_file(record.repo_name, record.repo_path)
        elif record.board_id or record.board_name:
            board_name = required_name(record.board_name.strip() or DEFAULT_BOARD)
            board = self._existing_board(reader, board_name)
            if board is None:
                board = boards.create(plan, board_name)
                carried = ("boards", "notes")
            target = Target(board_id=board.id)
        else:
            file = self._stored_file(reader, record.file_name)
            target = Target(file_key=file.key)

        optional = _OptionalFields(record.shown)
        values = optional.note_values(reader, record, target)
        if file and record.line_start:
            line = self._line_today(plan, file, record)
            if line:
                values["line"] = line
            else:
                values |= {"line": record.line_start, "lost_from": ""}
        note = add_note(plan, target, file, record.content, values, _times(record))
        plan.keep(ImportedRecord(mark, note.id))
        return _Planned(board, carried, left=optional.left)

    def _existing_board(self, reader: Reader, name: str) -> Board | None:
        board = find_board(reader, "name", name)
        if board is None and self.is_dry_run:
            return self.boards.get(name)
        return board

    def _line_today(self, plan: Plan, file: File, record: NoteRecord) -> int | None:
        """Return where a note's line is now, since the file may have been edited after it was imported."""
        imported = self.files[record.file_name]
        if file.sha256 == imported.sha256:
            if record.line_start > file.lines:
                return None
            return record.line_start
        return LineFollower(self.backup.text_of(imported.source), plan.text(file).text).follow(record.line_start)

    def _collection(self, record: CollectionRecord, plan: Plan) -> _Planned[Collection]:
        name = required_name(record.name)
        existing = find_collection(plan.reader(), "name", name)
        if existing:
            return _Planned(existing, already_here=("collections",))
        optional = _OptionalFields(record.shown)
        about = optional.checked(
            "the description", bounded, "description", record.description, limits.DESCRIPTION_CHARS
        )
        collection = collections.create(plan, name, about or "", _times(record))
        return _Planned(collection, carried=("collections",), left=optional.left)

    def _item(self, record: ItemRecord, plan: Plan) -> _Planned[None]:
        if record.collection_id not in self.collections:
            raise Refusal("collection_not_found", "Its collection was not carried.")
        reader = plan.reader()
        collection = self.collections[record.collection_id]
        if not self.is_dry_run:
            collection = collections.require_collection(reader, collection.id)
        file = self._stored_file(reader, record.file_name)
        mark = fingerprint("item", collection.id, file.key, record.folder)
        if imported_id(reader, mark) is not None:
            return _Planned(None, already_here=("collection items",))
        if find_item(reader, collection, "key", file.key):
            raise Refusal("item_exists", f"The file is in {quoted(collection.name)} already, and can be there once.")
        optional = _OptionalFields(record.shown)
        folder = optional.checked("the folder", collections.folder_name, record.folder)
        note = optional.checked("the note", bounded, "note", record.note, limits.DESCRIPTION_CHARS)
        collections.add_item(plan, collection, file, folder or "", note or "", record.added_at or plan.now)
        plan.keep(ImportedRecord(mark, collection.id))
        return _Planned(None, carried=("collection items",), left=optional.left)


def _times(record: FileRecord | NoteRecord | CollectionRecord) -> tuple[datetime, datetime] | None:
    """Return when a record was created and last changed, with either standing in for the other."""
    known = record.created_at or record.updated_at
    if known is None:
        return None
    return known, record.updated_at or known


def _oldest_first(records: Iterable[T], date: Callable[[T], datetime | None]) -> list[T]:
    """Sort records by date, the undated last, since the store lists them in the order of their arrival."""
    return sorted(records, key=lambda record: date(record) or _UNDATED)
