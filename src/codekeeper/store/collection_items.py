"""The files of a collection. Each is there once, in one folder or in none, and stays through renames and the trash."""

from collections.abc import Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import ColumnElement, delete, func, insert, select, update

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.collections import Collection
from codekeeper.store.columns import new_id
from codekeeper.store.database import Reader, Writer
from codekeeper.store.fields import bounded, label
from codekeeper.store.files import FILE_COLUMNS, File
from codekeeper.store.schema import collection_items as items
from codekeeper.store.schema import collections, files
from codekeeper.text.names import CONTROL_CHARACTERS, clean_name


@dataclass(frozen=True)
class CollectionItem:
    file: File
    id: str
    number: int
    folder: str
    note: str
    added_at: datetime


_ALL = select(*FILE_COLUMNS, *items.c["id", "number", "folder", "note", "added_at"]).select_from(items.join(files))


def list_items(
    reader: Reader,
    collection: Collection,
    folder: str | None = None,
    *,
    start: int = 0,
    skip: int = 0,
    limit: int | None = None,
) -> list[CollectionItem]:
    """In the order in which they were added, from the number `start` on."""
    query = _ALL.where(*_in(collection, folder), items.c.number >= start).order_by(items.c.number)
    rows = reader.connection.execute(query.offset(skip).limit(limit))
    return [_item(row) for row in rows]


def count_items(reader: Reader, collection: Collection, folder: str | None = None) -> int:
    return reader.connection.execute(select(func.count()).where(*_in(collection, folder))).scalar_one()


def list_folders(reader: Reader, collection: Collection) -> list[str]:
    """By name. A folder exists while it holds a file."""
    used = reader.connection.scalars(select(items.c.folder).where(*_in(collection)).distinct())
    return sorted(filter(None, used))


def has_item(reader: Reader, collection: Collection, file: File) -> bool:
    return (
        reader.connection.scalar(select(items.c.id).where(*_in(collection), items.c.file_key == file.key)) is not None
    )


def add_item(
    writer: Writer,
    collection: Collection,
    file: File,
    folder: str | None = None,
    note: str | None = None,
    *,
    added_at: datetime | None = None,
) -> Literal["added", "updated", "unchanged"]:
    """For a file that is there already, None leaves its folder or its note as it is."""
    given = {} if folder is None else {"folder": folder_name(folder)}
    given |= {} if note is None else {"note": bounded("note", note, limits.DESCRIPTION_CHARS)}
    is_item = (*_in(collection), items.c.file_key == file.key)
    stored = writer.connection.execute(select(items.c.folder, items.c.note).where(*is_item)).mappings().first()
    if stored is None:
        at = added_at or writer.now
        row = {"id": new_id(), "collection_id": collection.id, "file_key": file.key, "folder": "", "note": ""}
        number = _touch(writer, collection, at, added=1)
        writer.connection.execute(insert(items), {**row, **given, "number": number, "added_at": at})
        return "added"
    if all(stored[column] == value for column, value in given.items()):
        return "unchanged"
    writer.connection.execute(update(items).where(*is_item).values(given))
    _touch(writer, collection, writer.now)
    return "updated"


def remove_item(writer: Writer, collection: Collection, file_name: str) -> CollectionItem:
    """The name means the live file if that is in the collection, and else the one that was trashed last."""
    named = _ALL.where(*_in(collection), files.c.name == clean_name(file_name))
    row = writer.connection.execute(named.order_by(files.c.deleted_at.is_not(None), files.c.last_event.desc())).first()
    if row is None:
        raise Refusal("not_in_collection", "No file of that name is in it. See codekeeper_get_collection_items.")
    item = _item(row)
    remove_file(writer, collection, item.file)
    return item


def remove_file(writer: Writer, collection: Collection, file: File) -> None:
    if writer.connection.execute(delete(items).where(*_in(collection), items.c.file_key == file.key)).rowcount:
        _touch(writer, collection, writer.now)


def folder_name(name: str) -> str:
    if CONTROL_CHARACTERS.search(folder := label("folder", name, limits.LABEL_CHARS)):
        raise Refusal("invalid_folder", "A folder's name cannot hold a control character.")
    return folder


def _item(row: Sequence[Any]) -> CollectionItem:
    return CollectionItem(File(*row[: len(FILE_COLUMNS)]), *row[len(FILE_COLUMNS) :])


def _in(collection: Collection, folder: str | None = None) -> list[ColumnElement[bool]]:
    return [
        items.c.collection_id == collection.id,
        *([] if folder is None else [items.c.folder == folder_name(folder)]),
    ]


def _touch(writer: Writer, collection: Collection, at: datetime, *, added: int = 0) -> int:
    """Returns how many items it was ever given."""
    values = {"updated_at": max(at, collection.updated_at), "items_added": collections.c.items_added + added}
    query = update(collections).where(collections.c.id == collection.id).values(values)
    number: int = writer.connection.execute(query.returning(collections.c.items_added)).scalar_one()
    return number
