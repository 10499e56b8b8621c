"""Importing the original CodeKeeper's backup. Each record is a change of its own, so a stopped import can be rerun."""

from collections import Counter
from collections.abc import Callable, Iterable
from dataclasses import dataclass, field, replace
from datetime import UTC, datetime
from pathlib import Path
from typing import TypeVar

from codekeeper import limits
from codekeeper.core.access import Actor, writing
from codekeeper.core.collections import folder_name, require_collection
from codekeeper.core.files import Labels, content_of
from codekeeper.core.notes import NoteFields, add_note, on_repo_file
from codekeeper.core.plans import Plan, write_files
from codekeeper.core.writes import optimistically
from codekeeper.refusal import Refusal
from codekeeper.store.content.collections import find_collection, find_item, insert_collection, insert_item
from codekeeper.store.content.files import File, find_by_key
from codekeeper.store.content.notes import (
    DEFAULT_BOARD,
    Anchor,
    Target,
    find_board,
    find_note,
    id_of_titled,
    insert_board,
    move_anchors,
)
from codekeeper.store.content.sources import fingerprint, imported_id, record_imported_id
from codekeeper.store.content.versions import latest_with_hash
from codekeeper.store.database import Reader, Stale, Writer
from codekeeper.text.content import Content
from codekeeper.text.edit.follow import Follower
from codekeeper.text.names import bounded, required_name
from codekeeper.transfer.original import (
    Backup,
    BackupFile,
    CollectionRecord,
    FileRecord,
    ItemRecord,
    Left,
    NoteRecord,
    quoted,
    read_backup,
)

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
class Report:
    # By kind: files, boards, notes, collections and collection items.
    carried: Counter[str] = field(default_factory=Counter)
    already_here: Counter[str] = field(default_factory=Counter)
    # What is invalid, over a limit, or in the way of something in the store.
    left: list[Left] = field(default_factory=list)
    # What has no counterpart here.
    unsupported: list[Left] = field(default_factory=list)


def import_backup(actor: Actor, path: Path) -> Report:
    """A backup that is refused imports nothing. Nothing in the store is overwritten, and nothing arrives twice."""
    try:
        source = path.open("rb")
    except OSError as error:
        raise Refusal("unreadable_backup", f"Cannot open the backup: {error.strerror}.") from None
    with source:
        return _Import(actor, read_backup(source)).run()


@dataclass(frozen=True)
class _Imported:
    key: str
    source: BackupFile
    sha256: str


@dataclass
class _Outcome:
    """What the report says of one record if it is stored. An invalid field is dropped and reported."""

    shown: str
    report: Report = field(default_factory=Report)

    def count(self, kind: str, *, is_new: bool) -> None:
        (self.report.carried if is_new else self.report.already_here)[kind] += 1

    def leave(self, part: str, why: str) -> None:
        self.report.left.append(Left(f"{part} of {self.shown}", why))

    def optional(self, part: str, check: Callable[..., T], *args: object, **keywords: object) -> T | None:
        try:
            return check(*args, **keywords)
        except Refusal as refusal:
            self.leave(part, refusal.hint)
            return None


class _Import:
    def __init__(self, actor: Actor, backup: Backup) -> None:
        self.actor = actor
        self.backup = backup
        self.report = Report(left=list(backup.left), unsupported=backup.unsupported)
        # By the names and ids that they have in the backup.
        self.files: dict[str, _Imported] = {}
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

    def _carry(self, shown: str, store: Callable[[_Outcome, T], None], record: T) -> None:
        try:
            store(outcome := _Outcome(shown), record)
        except Refusal as refusal:
            if refusal.code in ("storage_unavailable", "damaged_backup"):
                raise
            self.report.left.append(Left(shown, _WHY.get(refusal.code, refusal.hint)))
            return
        self.report.carried.update(outcome.report.carried)
        self.report.already_here.update(outcome.report.already_here)
        self.report.left.extend(outcome.report.left)

    def _file(self, outcome: _Outcome, source: BackupFile) -> None:
        record, content = source.record, Content(self.backup.text_of(source))
        mark, key = fingerprint(self.backup.account, "file", source.entry.filename), ""

        def fill(plan: Plan) -> None:
            nonlocal key
            outcome.report = Report()
            earlier = find_by_key(plan.reader, imported_id(plan.reader, mark) or "")
            file = earlier or plan.find(record.file_name)
            if file and latest_with_hash(plan.reader, file.key, content.sha256):
                outcome.count("files", is_new=False)
            elif earlier:
                file = earlier
                outcome.leave("the text", "An earlier import brought another text of it, which stays.")
            else:
                file = plan.create(record.file_name, content.text, _labels(outcome, record), _times(record))
                outcome.count("files", is_new=True)
            key = file.key
            if not earlier:
                plan.also(lambda writer: record_imported_id(writer, mark, key))

        write_files(self.actor, (), fill)
        self.files.setdefault(record.file_name, _Imported(key, source, content.sha256))

    def _stored_file(self, reader: Reader, name: str) -> File:
        if name in self.files and (file := find_by_key(reader, self.files[name].key)):
            return file
        raise Refusal("file_not_found", "Its file was not carried.")

    def _note(self, outcome: _Outcome, record: NoteRecord) -> None:
        place = (record.file_name, record.board_id or record.board_name, record.repo_name, record.repo_path)
        twin = fingerprint(self.backup.account, "note", place, record.created_at, record.title, record.content)
        # A backup gives a note no id, and two can be alike in everything.
        self.twins[twin] += 1
        mark = fingerprint(twin, self.twins[twin])
        is_on_file = not (record.board_id or record.board_name or (record.repo_name and record.repo_path))

        def is_here(reader: Reader) -> bool:
            return find_note(reader, imported_id(reader, mark) or "") is not None

        def prepare(reader: Reader) -> Callable[[Writer], None]:
            if is_here(reader):
                return lambda _writer: outcome.count("notes", is_new=False)
            file = self._stored_file(reader, record.file_name) if is_on_file else None
            line = self._line_today(reader, file, record) if file and record.line_start else None
            return lambda writer: store(writer, file, line)

        def store(writer: Writer, file: File | None, line: int | None) -> None:
            if is_here(writer) or (file and find_by_key(writer, file.key) != file):
                raise Stale
            target = Target(file_key=file.key) if file else _other_target(outcome, writer, record)
            given = replace(_note_fields(outcome, writer, record, target), line=line)
            note = add_note(writer, target, record.content, given, _times(record))
            if file and record.line_start and not line:
                move_anchors(writer, {note.id: Anchor(record.line_start, lost_from="")})
            record_imported_id(writer, mark, note.id)
            outcome.count("notes", is_new=True)

        optimistically(self.actor, prepare)

    def _line_today(self, reader: Reader, file: File, record: NoteRecord) -> int | None:
        """The file may have been edited since it was imported."""
        imported, line = self.files[record.file_name], record.line_start
        if file.sha256 == imported.sha256:
            return line if line <= file.lines else None
        return Follower(self.backup.text_of(imported.source), content_of(reader, file).text).follow(line)

    def _collection(self, outcome: _Outcome, record: CollectionRecord) -> None:
        name = required_name(record.name)
        with writing(self.actor) as writer:
            collection = find_collection(writer, "name", name)
            outcome.count("collections", is_new=collection is None)
            if collection is None:
                about = outcome.optional("the description", bounded, "it", record.description, limits.DESCRIPTION_CHARS)
                collection = insert_collection(writer, name, about or "", *_times(record) or (writer.now, writer.now))
        self.collection_ids[record.id] = collection.id

    def _item(self, outcome: _Outcome, record: ItemRecord) -> None:
        if record.collection_id not in self.collection_ids:
            raise Refusal("collection_not_found", "Its collection was not carried.")
        with writing(self.actor) as writer:
            collection = require_collection(writer, self.collection_ids[record.collection_id])
            file = self._stored_file(writer, record.file_name)
            mark = fingerprint("item", collection.id, file.key, record.folder)
            outcome.count("collection items", is_new=(is_new := imported_id(writer, mark) is None))
            if not is_new:
                return
            if find_item(writer, collection, "key", file.key):
                raise Refusal(
                    "item_exists", f"The file is in {quoted(collection.name)} already, and can be there once."
                )
            folder = outcome.optional("the folder", folder_name, record.folder)
            note = outcome.optional("the note", bounded, "it", record.note, limits.DESCRIPTION_CHARS)
            insert_item(writer, collection, file, folder or "", note or "", record.added_at or writer.now)
            record_imported_id(writer, mark, collection.id)


def _times(record: FileRecord | NoteRecord | CollectionRecord) -> tuple[datetime, datetime] | None:
    known = record.created_at or record.updated_at
    return (known, record.updated_at or known) if known else None


def _other_target(outcome: _Outcome, writer: Writer, record: NoteRecord) -> Target:
    if record.repo_name and record.repo_path:
        return on_repo_file(record.repo_name, record.repo_path)
    name = required_name(record.board_name.strip() or DEFAULT_BOARD)
    if (board := find_board(writer, "name", name)) is None:
        board = insert_board(writer, name)
        outcome.count("boards", is_new=True)
    return Target(board_id=board.id)


def _labels(outcome: _Outcome, record: FileRecord) -> Labels:
    language = outcome.optional("the language", Labels.parse, language=record.programming_language)
    parsed = (outcome.optional(f"the tag {quoted(tag)}", Labels.parse, tags=[tag]) for tag in record.tags)
    tags = tuple(dict.fromkeys(tag for labels in parsed if labels for tag in labels.tags or ()))
    for tag in tags[limits.TAGS :]:
        outcome.leave(f"the tag {quoted(tag)}", f"A file has at most {limits.TAGS} tags.")
    return Labels(language.language if language else None, record.description, tags[: limits.TAGS])


def _note_fields(outcome: _Outcome, reader: Reader, record: NoteRecord, target: Target) -> NoteFields:
    fields = NoteFields(is_minimized=record.is_minimized)
    for name in ("title", "color", "mode", "anchor_text"):
        one = NoteFields(**{name: getattr(record, name)})
        fields = replace(fields, **outcome.optional(f"the {name}", one.checked) or {})
    if fields.title and id_of_titled(reader, target, fields.title):
        outcome.leave("the title", "Another note there has it.")
        return replace(fields, title=None)
    return fields


def _oldest_first(things: Iterable[T], date: Callable[[T], datetime | None]) -> list[T]:
    """Lists are ordered by when things were stored."""
    return sorted(things, key=lambda thing: date(thing) or _UNDATED)
