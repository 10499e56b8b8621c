"""Collections: named groups of saved files. A file is in one once, and stays through renames and the trash."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any, Literal

from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Index,
    Select,
    Table,
    Text,
    delete,
    false,
    func,
    insert,
    select,
    true,
    update,
)

from codekeeper.store.columns import (
    FreeText,
    Moment,
    columns_of,
    id_and_number,
    metadata,
    new_id,
    parent_column,
    record_table,
    user_column,
)
from codekeeper.store.content.events import record_event
from codekeeper.store.content.files import FILE_COLUMNS, File, files
from codekeeper.store.database import Reader, Writer

items = Table(
    "collection_items",
    metadata,
    parent_column("collection_id", "collections.id", primary_key=True),
    Column("number", BigInteger, primary_key=True),
    Column("id", Text, nullable=False),
    parent_column("file_key", "files.key"),
    Column("folder", FreeText, nullable=False),
    Column("note", FreeText, nullable=False),
    Column("added_at", Moment, nullable=False),
    Index("collection_items_by_file", "file_key", "collection_id", unique=True),
)


@dataclass(frozen=True)
class Collection:
    id: str
    number: int
    name: str
    description: str
    created_at: datetime
    updated_at: datetime
    items_count: int


collections = record_table(
    "collections",
    Collection,
    user_column("owner_id"),
    # How many items it was ever given, which numbers the next.
    Column("items_added", BigInteger, nullable=False),
    Index("collections_by_name", "owner_id", "name", unique=True),
    key="id",
    number=BigInteger,
    name=FreeText,
    description=FreeText,
    items_count=None,
)


@dataclass(frozen=True)
class CollectionItem:
    file: File
    id: str
    number: int
    folder: str
    note: str
    added_at: datetime


_count = select(func.count()).where(items.c.collection_id == collections.c.id).scalar_subquery()
_ALL = select(*columns_of(collections, Collection, items_count=_count)).order_by(collections.c.number)
_ITEMS = select(*FILE_COLUMNS, *items.c["id", "number", "folder", "note", "added_at"]).select_from(items.join(files))


def find_collection(reader: Reader, column: Literal["id", "name"], value: str) -> Collection | None:
    query = _owned(reader).where(collections.c[column] == value)
    row = reader.connection.execute(query).first()
    return Collection(*row) if row else None


def collections_from(reader: Reader, start: int, limit: int | None) -> list[Collection]:
    """Oldest first, from the number `start` on."""
    query = _owned(reader).where(collections.c.number >= start).limit(limit)
    return [Collection(*row) for row in reader.connection.execute(query)]


def insert_collection(
    writer: Writer,
    name: str,
    description: str,
    created_at: datetime,
    updated_at: datetime,
    *,
    was: tuple[str, int] | None = None,
) -> Collection:
    """One that comes back has the id that it `was`, and the number too if that is free."""
    used = writer.connection.scalars(select(collections.c.number).filter_by(owner_id=writer.owner_id)).all()
    collection = Collection(*id_and_number(was, used), name, description, created_at, updated_at, 0)
    writer.connection.execute(insert(collections), {**vars(collection), "owner_id": writer.owner_id, "items_added": 0})
    record_event(writer, "collection_created", collection_id=collection.id)
    return collection


def update_collection(writer: Writer, collection: Collection, changes: Mapping[str, str]) -> None:
    previous = {name: getattr(collection, name) for name in changes}
    record_event(writer, "collection_edited", previous, collection_id=collection.id)
    query = update(collections).where(collections.c.id == collection.id)
    writer.connection.execute(query.values(**changes, updated_at=writer.now))


def delete_collection(writer: Writer, collection: Collection) -> None:
    """Each item has an event of its own, which a purge of its file can find."""
    for item in items_of(writer, collection, None, start=0, skip=0, limit=collection.items_count):
        delete_item(writer, collection, item)
    previous = {name: value for name, value in vars(collection).items() if name not in ("id", "items_count")}
    record_event(writer, "collection_deleted", previous, collection_id=collection.id)
    writer.connection.execute(delete(collections).where(collections.c.id == collection.id))


def items_of(
    reader: Reader, collection: Collection, folder: str | None, *, start: int, skip: int, limit: int
) -> list[CollectionItem]:
    """In the order in which they were added, from the number `start` on."""
    query = _ITEMS.where(*_in(collection, folder), items.c.number >= start).order_by(items.c.number)
    return [_item(row) for row in reader.connection.execute(query.offset(skip).limit(limit))]


def collections_holding(reader: Reader, file_key: str, *, since: datetime) -> Sequence[str]:
    """The ids of those that the file was added to from then on."""
    query = select(items.c.collection_id).where(items.c.file_key == file_key, items.c.added_at >= since)
    return reader.connection.scalars(query).all()


def count_items(reader: Reader, collection: Collection, folder: str | None = None) -> int:
    return reader.connection.execute(select(func.count()).where(*_in(collection, folder))).scalar_one()


def list_folders(reader: Reader, collection: Collection) -> list[str]:
    """By name. A folder exists while it holds a file."""
    used = reader.connection.scalars(select(items.c.folder).where(*_in(collection)).distinct())
    return sorted(filter(None, used))


def _item(row: Sequence[Any]) -> CollectionItem:
    return CollectionItem(File(*row[: len(FILE_COLUMNS)]), *row[len(FILE_COLUMNS) :])


def find_item(
    reader: Reader, collection: Collection, column: Literal["key", "name"], value: str
) -> CollectionItem | None:
    """By its file. Of several with one name, the live file, and else the one that was trashed last."""
    query = _ITEMS.where(*_in(collection), files.c[column] == value)
    row = reader.connection.execute(query.order_by(files.c.deleted_at.is_not(None), files.c.last_event.desc())).first()
    return _item(row) if row else None


def insert_item(
    writer: Writer,
    collection: Collection,
    file: File,
    folder: str,
    note: str,
    at: datetime,
    *,
    was: tuple[str, int] | None = None,
) -> None:
    """One that comes back has the id that it `was`, and the number too if that is free."""
    item_id, number = new_id(), _record(writer, collection, file, "item_added", None, at)
    if was:
        item_id, is_taken = (
            was[0],
            writer.connection.scalar(select(items.c.id).where(*_in(collection), items.c.number == was[1])),
        )
        number = number if is_taken else was[1]
        # A collection that came back has forgotten how many it was given.
        behind = update(collections).where(collections.c.id == collection.id, collections.c.items_added < number)
        writer.connection.execute(behind.values(items_added=number))
    row = {"id": item_id, "collection_id": collection.id, "file_key": file.key, "number": number}
    writer.connection.execute(insert(items), {**row, "folder": folder, "note": note, "added_at": at})


def update_item(writer: Writer, collection: Collection, item: CollectionItem, changes: Mapping[str, str]) -> None:
    _record(writer, collection, item.file, "item_edited", {name: getattr(item, name) for name in changes}, writer.now)
    writer.connection.execute(update(items).where(*_in(collection), items.c.number == item.number).values(changes))


def delete_item(writer: Writer, collection: Collection, item: CollectionItem) -> None:
    previous = {name: value for name, value in vars(item).items() if name != "file"}
    _record(writer, collection, item.file, "item_removed", previous, writer.now)
    writer.connection.execute(delete(items).where(*_in(collection), items.c.number == item.number))


def _owned(reader: Reader) -> Select[*tuple[Any, ...]]:
    return _ALL.where(collections.c.owner_id == reader.owner_id if reader.space.is_whole else false())


def _in(collection: Collection, folder: str | None = None) -> list[ColumnElement[bool]]:
    return [items.c.collection_id == collection.id, true() if folder is None else items.c.folder == folder]


def _record(
    writer: Writer, collection: Collection, file: File, kind: str, previous: Mapping[str, Any] | None, at: datetime
) -> int:
    """Logs a change to an item, and dates the collection. Returns how many items it was ever given."""
    record_event(writer, kind, previous, collection_id=collection.id, item_key=file.key, file_name=file.name)
    added = collections.c.items_added + int(previous is None)
    query = update(collections).where(collections.c.id == collection.id).returning(collections.c.items_added)
    number: int = writer.connection.execute(
        query.values(updated_at=max(at, collection.updated_at), items_added=added)
    ).scalar_one()
    return number
