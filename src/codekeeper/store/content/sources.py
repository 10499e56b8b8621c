"""This module stores where things came from: a file's copies on disk, and its id in a backup of the original."""

import hashlib
import json
from dataclasses import dataclass

from sqlalchemy import Column, Table, Text, bindparam, delete, insert, select

from codekeeper.store.columns import Name, columns_of, metadata, parent_column, record_table, user_column
from codekeeper.store.content.files import FILE_COLUMNS, File, files, visible_files
from codekeeper.store.database import Reader, Writer

# Maps a backup's things to ours, so that importing it again adds no duplicates.
backup_ids = Table(
    "backup_ids",
    metadata,
    user_column("owner_id", primary_key=True),
    Column("fingerprint", Text, primary_key=True),
    Column("stored_as", Text, nullable=False),
)


@dataclass(frozen=True)
class DiskCopy:
    """This has the name and hash that a file had when it was last imported from this path, or exported to it."""

    # Empty where it is not known, which is taken for a folder that has moved.
    path: bytes
    name: str
    sha256: str


disk_copies = record_table(
    "disk_copies",
    DiskCopy,
    parent_column("file_key", "files.key", index=True),
    Column("name", Name, nullable=False, index=True),
)


_COPIES = select(*columns_of(disk_copies, DiskCopy)).where(disk_copies.c.file_key == bindparam("key"))
# By key, so that the search starts from the few copies of that name and not from all of the owner's files.
_COPIED_AS = select(*FILE_COLUMNS, files.c.owner_id).where(
    files.c.key.in_(select(disk_copies.c.file_key).where(disk_copies.c.name == bindparam("name")))
)
_FORGET_COPY = delete(disk_copies).where(
    disk_copies.c.file_key == bindparam("key"), disk_copies.c.path == bindparam("at")
)
_INSERT_COPY = insert(disk_copies)


def copies_of(reader: Reader, file: File) -> list[DiskCopy]:
    """List the places on disk that a file was imported from or exported to."""
    return [DiskCopy(*row) for row in reader.connection.execute(_COPIES, {"key": file.key})]


def copied_as(reader: Reader, name: str) -> File | None:
    """Return the file that was imported or exported under this name, even if it was renamed or trashed since."""
    rows = reader.connection.execute(_COPIED_AS, {"name": name})
    owned = visible_files(reader, (row[:-1] for row in rows if row.owner_id == reader.owner_id))
    return max(owned, key=lambda file: file.updated_at, default=None)


def record_copy(writer: Writer, file_key: str, copy: DiskCopy, replaced: DiskCopy | None) -> None:
    """Record a file's copy on disk, in place of the record `replaced` if one is given."""
    if replaced:
        writer.connection.execute(_FORGET_COPY, {"key": file_key, "at": replaced.path})
    writer.connection.execute(_INSERT_COPY, {"file_key": file_key, **vars(copy)})


def fingerprint(*identity: object) -> str:
    """Return a hash of what identifies something in a backup, so that no purged name or text stays here."""
    return hashlib.sha256(json.dumps(identity, default=str).encode()).hexdigest()


def imported_id(reader: Reader, fingerprint: str) -> str | None:
    """Return the id that an earlier import gave to what has this fingerprint, if one did."""
    query = select(backup_ids.c.stored_as).filter_by(owner_id=reader.owner_id, fingerprint=fingerprint)
    stored_as: str | None = reader.connection.scalar(query)
    return stored_as


def record_imported_id(writer: Writer, fingerprint: str, stored_as: str) -> None:
    """Remember the id that an import gave to what has this fingerprint, in place of any earlier one."""
    row = {"owner_id": writer.owner_id, "fingerprint": fingerprint}
    writer.connection.execute(delete(backup_ids).filter_by(**row))
    writer.connection.execute(insert(backup_ids), {**row, "stored_as": stored_as})
