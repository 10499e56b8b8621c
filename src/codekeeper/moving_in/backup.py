"""What a backup holds, as records. This only reads: it gives a Backup or a refusal, whatever the bytes."""

import codecs
from collections.abc import Iterator
from dataclasses import dataclass
from typing import IO, Any, TypeVar
from zipfile import ZipInfo

from pydantic_core import from_json

from codekeeper import limits
from codekeeper.moving_in.archive import Archive, refuse_climbing, too_large
from codekeeper.moving_in.records import CollectionRecord, FileRecord, ItemRecord, NoteRecord, R, parse_record
from codekeeper.moving_in.report import Left, quoted
from codekeeper.refusal import Refusal

FORMAT = 1
INFO = "backup_info.json"
FILES = "metadata/files.json"
NOTES = "metadata/sticky_notes.json"
COLLECTIONS = "metadata/collections.json"
# The folder of the ZIP that holds the texts of each list in FILES.
FOLDERS = {"regular_files": "files", "large_files": "large_files"}

Shape = TypeVar("Shape", dict[str, Any], list[Any])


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
    return _Reading(Archive(source)).backup()


class _Reading:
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
    return Refusal("malformed_backup", f"Cannot use {where}: {cause}. Nothing was imported.")
