"""The original CodeKeeper's personal backup: a ZIP that is checked from end to end and never unpacked to disk.

Its records keep the original's names, and any other field is ignored.
"""

import codecs
import re
import zlib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from datetime import UTC, datetime
from typing import IO, Annotated, Any, TypeVar
from zipfile import ZIP_DEFLATED, ZIP_STORED, BadZipFile, ZipFile, ZipInfo

from pydantic import AfterValidator, AliasChoices, BaseModel, ConfigDict, Field, ValidationError
from pydantic_core import from_json

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.names import as_label

SHOWN_NAME_CHARS = 200

CHUNK_BYTES = limits.MIB
ENCRYPTED_FLAG = 0x1

_CLIMBS = re.compile(r"(?:^|[/\\])\.\.(?:[/\\]|$)")
_ABSOLUTE = re.compile(r"[/\\]|[A-Za-z]:")


class Archive:
    def __init__(self, source: IO[bytes]) -> None:
        with _reading("its list of entries"):
            self._zip = ZipFile(source, metadata_encoding="utf-8")
        listed = self._zip.infolist()
        if len(listed) > limits.BACKUP_ENTRIES:
            raise too_large(f"It has more than {limits.BACKUP_ENTRIES:,} entries.")
        for entry in listed:
            _check(entry)
        self.entries = [entry for entry in listed if not entry.filename.endswith("/")]
        self._named = {entry.filename: entry for entry in self.entries}
        self._verify()

    def find(self, name: str) -> ZipInfo | None:
        return self._named.get(name)

    def read(self, entry: ZipInfo) -> bytes:
        """Exactly `entry.file_size` bytes, which the caller has found it can afford."""
        return b"".join(self._chunks(entry))

    def _verify(self) -> None:
        """No entry yields more than it declares, so the declared total is a true bound."""
        if sum(entry.file_size for entry in self.entries) > limits.BACKUP_BYTES:
            raise too_large(f"It unpacks to more than {limits.BACKUP_BYTES // limits.MIB:,} MiB.")
        for entry in self.entries:
            if sum(map(len, self._chunks(entry))) != entry.file_size:
                raise _damaged(quoted(entry.filename), "it is shorter than it declares")

    def _chunks(self, entry: ZipInfo) -> Iterator[bytes]:
        # zipfile stops at the declared size and checks the CRC there, but unpacks as much as one read asks for.
        with _reading(quoted(entry.filename)), self._zip.open(entry) as stream:
            while chunk := stream.read(CHUNK_BYTES):
                yield chunk


def refuse_climbing(name: str) -> None:
    if _CLIMBS.search(name):
        raise _unsafe(name)


def too_large(cause: str) -> Refusal:
    return Refusal("backup_too_large", f"The backup is over a limit. {cause} Nothing was imported.")


def _check(entry: ZipInfo) -> None:
    refuse_climbing(entry.orig_filename)
    if _ABSOLUTE.match(entry.orig_filename):
        raise _unsafe(entry.orig_filename)
    if entry.flag_bits & ENCRYPTED_FLAG:
        raise _damaged(quoted(entry.filename), "it is encrypted")
    # zipfile unpacks the other methods without a bound.
    if entry.compress_type not in (ZIP_STORED, ZIP_DEFLATED):
        raise _damaged(quoted(entry.filename), "it is packed by another method than deflate")


@contextmanager
def _reading(what: str) -> Iterator[None]:
    try:
        yield
    except (BadZipFile, zlib.error, EOFError, ValueError, OverflowError, NotImplementedError, OSError) as error:
        raise _damaged(what, quoted(str(error) or "it ends early")) from None


def _damaged(what: str, cause: str) -> Refusal:
    return Refusal("backup_damaged", f"Cannot read {what} in the ZIP: {cause}. Nothing was imported.")


def _unsafe(name: str) -> Refusal:
    return Refusal("unsafe_backup", f"The name {quoted(name)} climbs out of the backup. Nothing was imported.")


def quoted(name: str) -> str:
    """A name from the backup, safe to show on one line."""
    return f'"{as_label(name, SHOWN_NAME_CHARS)}"'


FORMAT = 1
INFO = "backup_info.json"
FILES = "metadata/files.json"
NOTES = "metadata/sticky_notes.json"
COLLECTIONS = "metadata/collections.json"
# The folder of the ZIP that holds the texts of each list in FILES.
FOLDERS = {"regular_files": "files", "large_files": "large_files"}

Shape = TypeVar("Shape", dict[str, Any], list[Any])


@dataclass(frozen=True)
class Left:
    """Something that was not carried."""

    what: str
    why: str


def _in_utc(moment: datetime) -> datetime:
    try:
        return moment.astimezone(UTC) if moment.tzinfo else moment.replace(tzinfo=UTC)
    except OverflowError:
        raise ValueError("out of range") from None


Date = Annotated[datetime, AfterValidator(_in_utc)]


class Record(BaseModel):
    model_config = ConfigDict(frozen=True, coerce_numbers_to_str=True)

    @property
    def shown(self) -> str:
        """How a report names it."""
        raise NotImplementedError


class FileRecord(Record):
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
        return f"note {quoted(self.title or self.content[:40])}" + (f" on {quoted(place)}" if place else "")


class CollectionRecord(Record):
    id: str
    name: str
    description: str = ""
    created_at: Date | None = None
    updated_at: Date | None = None

    @property
    def shown(self) -> str:
        return f"collection {quoted(self.name)}"


class ItemRecord(Record):
    collection_id: str = Field(validation_alias=AliasChoices("_collection_id", "collection_id"))
    file_name: str
    folder: str = ""
    note: str = ""
    added_at: Date | None = None

    @property
    def shown(self) -> str:
        return f"collection item {quoted(self.file_name)}"


R = TypeVar("R", bound=Record)


def parse_record(model: type[R], row: Any, where: str) -> tuple[R | None, list[Left]]:
    """A field that is wrong costs only that field, unless the record is nothing without it."""
    if not isinstance(row, dict):
        return None, [Left(where, "It is not an object.")]
    given = {name: value for name, value in row.items() if value not in (None, "") or name == "content"}
    try:
        return model.model_validate(given), []
    except ValidationError as error:
        wrong = list(dict.fromkeys(str(problem["loc"][0]) for problem in error.errors()))
    try:
        record = model.model_validate({name: value for name, value in given.items() if name not in wrong})
    except ValidationError:
        return None, [Left(where, f"Missing or invalid: {', '.join(wrong)}.")]
    return record, [Left(f"{name} of {record.shown}", "It is invalid.") for name in wrong]


@dataclass(frozen=True)
class BackupFile:
    record: FileRecord
    entry: ZipInfo


@dataclass(frozen=True)
class Backup:
    archive: Archive
    # Whose it was.
    account: str
    files: list[BackupFile]
    notes: list[NoteRecord]
    collections: list[CollectionRecord]
    items: list[ItemRecord]
    left: list[Left]
    unsupported: list[Left]

    def text_of(self, file: BackupFile) -> str:
        if file.entry.file_size > limits.FILE_BYTES:
            raise Refusal("code_too_large", f"A file holds at most {limits.FILE_BYTES // limits.MIB} MiB.")
        try:
            return self.archive.read(file.entry).decode()
        except UnicodeDecodeError as error:
            raise Refusal("undecodable", f"It is not UTF-8, from byte {error.start} on.") from None


def read_backup(source: IO[bytes]) -> Backup:
    """`source` must stay open for as long as texts are read."""
    return _BackupReader(Archive(source)).backup()


class _BackupReader:
    def __init__(self, archive: Archive) -> None:
        self.archive = archive
        self.left: list[Left] = []
        self.used: set[ZipInfo] = set()

    def backup(self) -> Backup:
        if self.archive.find(FILES) is None:
            raise Refusal("not_a_backup", f"The ZIP has no {FILES}. To import other files, unpack them first.")
        info = self._json(INFO, {})
        if info.get("version", FORMAT) != FORMAT:
            raise _malformed(INFO, f"its version is not {FORMAT}, the only one known")
        listed, collected = self._json(FILES, {}), self._json(COLLECTIONS, {})
        files = [file for key in FOLDERS for file in self._files(listed, key)]
        notes = self._records(NoteRecord, self._json(NOTES, []), NOTES)
        collections = self._records(CollectionRecord, collected.get("collections", []), f"{COLLECTIONS} collections")
        items = self._records(ItemRecord, collected.get("items", []), f"{COLLECTIONS} items")
        unsupported = list(self._unsupported())
        unused = (entry for entry in self.archive.entries if entry not in self.used)
        self.left += [Left(f"entry {quoted(entry.filename)}", "No metadata describes it.") for entry in unused]
        account = str(info.get("user_id"))
        return Backup(self.archive, account, files, notes, collections, items, self.left, unsupported)

    def _files(self, listed: dict[str, Any], key: str) -> Iterator[BackupFile]:
        for record in self._records(FileRecord, listed.get(key, []), f"{FILES} {key}"):
            refuse_climbing(record.file_name)
            if entry := self.archive.find(f"{FOLDERS[key]}/{record.file_name}"):
                self.used.add(entry)
                yield BackupFile(record, entry)
            else:
                self.left.append(Left(record.shown, "Its text is not in the ZIP."))

    def _unsupported(self) -> Iterator[Left]:
        bookmarks = len(self._json("metadata/bookmarks.json", []))
        preferences = len(self._json("metadata/preferences.json", {})) + len(
            self._json("metadata/drive_prefs.json", {})
        )
        yield Left(f"bookmarks ({bookmarks})", "There are none here; a note on a line does the same.")
        yield Left(f"preferences ({preferences})", "They are the original's own settings.")
        yield Left("earlier versions of files", "A backup holds only the newest.")
        looks = (
            "favourites, pins, the places and sizes of notes, empty folders, and collections' icons, rules and sharing"
        )
        yield Left(looks, "There are none here.")

    def _json(self, name: str, empty: Shape) -> Shape:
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
            raise _malformed(name, "it is not a list" if empty == [] else "it is not an object")
        return value

    def _records(self, model: type[R], rows: Any, where: str) -> list[R]:
        if not isinstance(rows, list):
            raise _malformed(where, "it is not a list")
        if len(rows) > limits.BACKUP_ENTRIES:
            raise too_large(f"{where} has more than {limits.BACKUP_ENTRIES:,} records.")
        records = []
        for number, row in enumerate(rows, 1):
            record, left = parse_record(model, row, f"record {number} of {where}")
            records += [record] if record else []
            self.left += left
        return records


def _malformed(where: str, cause: str) -> Refusal:
    return Refusal("backup_damaged", f"Cannot use {where}: {cause}. Nothing was imported.")
