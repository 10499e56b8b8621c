"""This module reads the records of the original CodeKeeper's personal backup, which is a ZIP.

Its records keep the original's names, and any other field is ignored.
"""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Annotated, Any, TypeVar
from zipfile import ZipInfo

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.transfer.zip_archive import Archive, quoted, refuse_climbing, too_large

SHOWN_NOTE_CHARS = 40

FORMAT = 1
INFO = "backup_info.json"
FILES = "metadata/files.json"
NOTES = "metadata/sticky_notes.json"
COLLECTIONS = "metadata/collections.json"
# The folder of the ZIP that holds the texts of each list in FILES.
FOLDERS = {"regular_files": "files", "large_files": "large_files"}

Shape = TypeVar("Shape", dict[str, Any], list[Any])


@dataclass(frozen=True)
class LeftOut:
    """This is something in the backup that was not imported, with the reason."""

    what: str
    why: str


def _in_utc(moment: datetime) -> datetime:
    try:
        if moment.tzinfo is None:
            return moment.replace(tzinfo=UTC)
        return moment.astimezone(UTC)
    except OverflowError:
        raise ValueError("out of range") from None


Date = Annotated[datetime, AfterValidator(_in_utc)]


class Record(BaseModel):
    """A record is one object of the backup's JSON, with the fields that an import uses."""

    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @property
    def shown(self) -> str:
        """Return the words by which a report names the record."""
        raise NotImplementedError


class FileRecord(Record):
    """This has a file's name and labels. Its text is an entry of the ZIP."""

    file_name: str
    programming_language: str = ""
    description: str = ""
    tags: tuple[str, ...] = ()
    created_at: Date | None = None
    updated_at: Date | None = None

    @property
    def shown(self) -> str:
        return f"file {quoted(self.file_name)}"


class NoteRecord(Record):
    """This is a sticky note, on a file, a board or a repository's file."""

    content: str
    file_name: str = ""
    board_id: str = ""
    board_name: str = ""
    repo_name: str = ""
    repo_path: str = ""
    title: str = ""
    color: str = ""
    mode: str | None = None
    line_start: Annotated[int, Field(ge=0, lt=2**31)] = 0
    anchor_text: str = ""
    is_minimized: bool = False
    created_at: Date | None = None
    updated_at: Date | None = None

    @property
    def shown(self) -> str:
        place = self.file_name or self.repo_path or self.board_name
        note = f"note {quoted(self.title or self.content[:SHOWN_NOTE_CHARS])}"
        if place:
            return f"{note} on {quoted(place)}"
        return note


class CollectionRecord(Record):
    """This is a collection, without its items."""

    id: str
    name: str
    description: str = ""
    created_at: Date | None = None
    updated_at: Date | None = None

    @property
    def shown(self) -> str:
        return f"collection {quoted(self.name)}"


class ItemRecord(Record):
    """This is a file's place in a collection."""

    collection_id: str = Field(validation_alias=AliasChoices("_collection_id", "collection_id"))
    file_name: str
    folder: str = ""
    note: str = ""
    added_at: Date | None = None

    @property
    def shown(self) -> str:
        return f"collection item {quoted(self.file_name)}"


R = TypeVar("R", bound=Record)


def parse_record(model: type[R], row: Any, where: str) -> tuple[R | None, list[LeftOut]]:
    """Return the record in a row of JSON, or None, and whatever of the row had to be left out.

    A field that is wrong costs only that field, unless the record is nothing without it.
    """
    if not isinstance(row, dict):
        return None, [LeftOut(where, "It is not an object.")]
    given = {name: value for name, value in row.items() if value not in (None, "") or name == "content"}
    try:
        return model.model_validate(given), []
    except ValidationError as error:
        wrong = list(dict.fromkeys(str(problem["loc"][0]) for problem in error.errors()))
    try:
        record = model.model_validate({name: value for name, value in given.items() if name not in wrong})
    except ValidationError:
        return None, [LeftOut(where, f"Missing or invalid: {', '.join(wrong)}.")]
    return record, [LeftOut(f"{name} of {record.shown}", "It is invalid.") for name in wrong]


@dataclass(frozen=True)
class BackupFile:
    """This is a file's record, with the entry of the ZIP that holds its text."""

    record: FileRecord
    entry: ZipInfo


@dataclass(frozen=True)
class Backup:
    """A backup has all the records of one ZIP, and lists what of it cannot be imported."""

    archive: Archive
    # Whose it was.
    account: str
    files: list[BackupFile]
    notes: list[NoteRecord]
    collections: list[CollectionRecord]
    items: list[ItemRecord]
    left: list[LeftOut]
    unsupported: list[LeftOut]

    def text_of(self, file: BackupFile) -> str:
        """Return a file's text. Refuse one that is too large, or not UTF-8."""
        if file.entry.file_size > limits.FILE_BYTES:
            raise Refusal("code_too_large", f"A file holds at most {limits.FILE_BYTES // limits.MIB} MiB.")
        try:
            return self.archive.read(file.entry).decode()
        except UnicodeDecodeError as error:
            raise Refusal("undecodable", f"It is not UTF-8, from byte {error.start} on.") from None


def read_backup(source: IO[bytes]) -> Backup:
    """Check a ZIP and read its records. `source` must stay open for as long as texts are read."""
    return _BackupReader(Archive(source)).backup()


class _BackupReader:
    """This reads one archive's records, and keeps track of the entries that they account for."""

    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.left: list[LeftOut] = []
        self.used: set[ZipInfo] = set()

    def backup(self) -> Backup:
        """Read all the records. Refuse a ZIP that is no backup, or whose metadata is malformed."""
        if self.archive.find(FILES) is None:
            raise Refusal("not_a_backup", f"The ZIP has no {FILES}. To import other files, unpack them first.")
        info = self._json(INFO, {})
        if info.get("version", FORMAT) != FORMAT:
            raise _malformed(INFO, f"its version is not {FORMAT}, the only one known")
        listed = self._json(FILES, {})
        collected = self._json(COLLECTIONS, {})
        files = [file for key in FOLDERS for file in self._files(listed, key)]
        notes = self._records(NoteRecord, self._json(NOTES, []), NOTES)
        collections = self._records(CollectionRecord, collected.get("collections", []), f"{COLLECTIONS} collections")
        items = self._records(ItemRecord, collected.get("items", []), f"{COLLECTIONS} items")
        unsupported = list(self._unsupported())
        unused = (entry for entry in self.archive.entries if entry not in self.used)
        self.left += [LeftOut(f"entry {quoted(entry.filename)}", "No metadata describes it.") for entry in unused]
        account = str(info.get("user_id"))
        return Backup(self.archive, account, files, notes, collections, items, self.left, unsupported)

    def _files(self, listed: dict[str, Any], key: str) -> Iterator[BackupFile]:
        for record in self._records(FileRecord, listed.get(key, []), f"{FILES} {key}"):
            refuse_climbing(record.file_name)
            entry = self.archive.find(f"{FOLDERS[key]}/{record.file_name}")
            if entry:
                self.used.add(entry)
                yield BackupFile(record, entry)
            else:
                self.left.append(LeftOut(record.shown, "Its text is not in the ZIP."))

    def _unsupported(self) -> Iterator[LeftOut]:
        bookmarks = len(self._json("metadata/bookmarks.json", []))
        preferences = len(self._json("metadata/preferences.json", {}))
        preferences += len(self._json("metadata/drive_prefs.json", {}))
        yield LeftOut(f"bookmarks ({bookmarks})", "There are none here; a note on a line does the same.")
        yield LeftOut(f"preferences ({preferences})", "They are the original's own settings.")
        yield LeftOut("earlier versions of files", "A backup holds only the newest.")
        looks = (
            "favourites, pins, the places and sizes of notes, empty folders, and collections' icons, rules and sharing"
        )
        yield LeftOut(looks, "There are none here.")

    def _json(self, name: str, empty: Shape) -> Shape:
        """Return an entry's JSON, which must be of the same type as `empty`, or `empty` if there is no such entry."""
        entry = self.archive.find(name)
        if entry is None:
            return empty
        self.used.add(entry)
        if entry.file_size > limits.BACKUP_METADATA_BYTES:
            raise too_large(f"{name} is larger than {limits.BACKUP_METADATA_BYTES // limits.MIB} MiB.")
        try:
            value = from_json(self.archive.read(entry).removeprefix(codecs.BOM_UTF8))
        except ValueError as error:
            raise _malformed(name, f"it is not JSON: {error}") from None
        if not isinstance(value, type(empty)):
            kind = "a list" if isinstance(empty, list) else "an object"
            raise _malformed(name, f"it is not {kind}")
        return value

    def _records(self, model: type[R], rows: Any, where: str) -> list[R]:
        if not isinstance(rows, list):
            raise _malformed(where, "it is not a list")
        if len(rows) > limits.BACKUP_ENTRIES:
            raise too_large(f"{where} has more than {limits.BACKUP_ENTRIES:,} records.")
        records = []
        for number, row in enumerate(rows, 1):
            record, left = parse_record(model, row, f"record {number} of {where}")
            if record:
                records.append(record)
            self.left += left
        return records


def _malformed(where: str, cause: str) -> Refusal:
    return Refusal("backup_damaged", f"Cannot use {where}: {cause}. Nothing was imported.")
