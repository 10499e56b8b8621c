"""Collections are named groups of saved files. A file is in one once, and stays through renames and the trash."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from operator import attrgetter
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
    update,
)

from codekeeper.store.columns import (
    FreeText,
    Moment,
    columns_of,
    free_number,
    metadata,
    parent_column,
    record_table,
    user_column,
)
from codekeeper.store.content.events import events
from codekeeper.store.content.files import FILE_COLUMNS, File, files
from codekeeper.store.content.overlay import overlay_of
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
    """A collection is a named group of files. Its `number` is its place in its owner's list."""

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
    """An item is a file's place in a collection."""

    file: File
    collection_id: str
    id: str
    number: int
    folder: str
    note: str
    added_at: datetime


_count = select(func.count()).where(items.c.collection_id == collections.c.id).scalar_subquery()
_ALL = select(*columns_of(collections, Collection, items_count=_count)).order_by(collections.c.number)
_ITEMS = select(*FILE_COLUMNS, *items.c["collection_id", "id", "number", "folder", "note", "added_at"]).select_from(
    items.join(files)
)


def find_collection(reader: Reader, column: Literal["id", "name"], value: str) -> Collection | None:
    """Return the collection with this id or name."""
    if overlay_of(reader):
        return next((each for each in _with_proposed(reader) if getattr(each, column) == value), None)
    query = _owned(reader).where(collections.c[column] == value)
    row = reader.connection.execute(query).first()
    return Collection(*row) if row else None


def collections_from(reader: Reader, start: int, limit: int | None) -> list[Collection]:
    """List the collections, oldest first, from the number `start` on."""
    if overlay_of(reader):
        return [each for each in _with_proposed(reader) if each.number >= start][:limit]
    query = _owned(reader).where(collections.c.number >= start).limit(limit)
    return [Collection(*row) for row in reader.connection.execute(query)]


def store_collection(writer: Writer, before: Collection | None, after: Collection | None) -> None:
    """Make, change or remove a collection. One that comes back keeps its place in the list, unless that is taken."""
    if before and after:
        changes = {"name": after.name, "description": after.description, "updated_at": after.updated_at}
        writer.connection.execute(update(collections).where(collections.c.id == after.id).values(changes))
    elif before:
        writer.connection.execute(delete(collections).where(collections.c.id == before.id))
    elif after:
        used = writer.connection.scalars(select(collections.c.number).filter_by(owner_id=writer.owner_id)).all()
        row = {**vars(after), "number": free_number(after.number, used), "owner_id": writer.owner_id, "items_added": 0}
        writer.connection.execute(insert(collections), row)


def items_of(
    reader: Reader, collection: Collection, folder: str | None, *, start: int, skip: int, limit: int
) -> list[CollectionItem]:
    """List the items of a collection, or of one of its folders, as they were added, from the number `start` on."""
    if overlay_of(reader):
        later = [each for each in _items_with_proposed(reader, collection, folder) if each.number >= start]
        return later[skip : skip + limit]
    query = _ITEMS.where(*_in(collection, folder), items.c.number >= start).order_by(items.c.number)
    return [_item(row) for row in reader.connection.execute(query.offset(skip).limit(limit))]


def collections_holding(reader: Reader, file_key: str, *, since: int) -> Sequence[str]:
    """Return the ids of the collections that hold a file, and that it was added to after the event `since`."""
    added = (events.c.item_key == file_key, events.c.kind == "item_added", events.c.number > since)
    is_added = items.c.collection_id.in_(select(events.c.collection_id).where(*added))
    return reader.connection.scalars(select(items.c.collection_id).where(items.c.file_key == file_key, is_added)).all()


def count_items(reader: Reader, collection: Collection, folder: str | None = None) -> int:
    """Count a collection's items, or those in one of its folders."""
    if overlay_of(reader):
        return len(_items_with_proposed(reader, collection, folder))
    return reader.connection.execute(select(func.count()).where(*_in(collection, folder))).scalar_one()


def list_folders(reader: Reader, collection: Collection) -> list[str]:
    """List a collection's folders by name. A folder exists while it holds a file."""
    if overlay_of(reader):
        return sorted({each.folder for each in _items_with_proposed(reader, collection) if each.folder})
    used = reader.connection.scalars(select(items.c.folder).where(*_in(collection)).distinct())
    return sorted(filter(None, used))


def _item(row: Sequence[Any]) -> CollectionItem:
    return CollectionItem(File(*row[: len(FILE_COLUMNS)]), *row[len(FILE_COLUMNS) :])


def find_item(
    reader: Reader, collection: Collection, column: Literal["key", "name"], value: str
) -> CollectionItem | None:
    """Return the item whose file has this key or name. Of several, prefer the live file, then the last trashed."""
    if overlay_of(reader):
        matching = [each for each in _items_with_proposed(reader, collection) if getattr(each.file, column) == value]
        return min(matching, key=lambda each: (bool(each.file.deleted_at), -each.file.last_event), default=None)
    query = _ITEMS.where(*_in(collection), files.c[column] == value)
    row = reader.connection.execute(query.order_by(files.c.deleted_at.is_not(None), files.c.last_event.desc())).first()
    return _item(row) if row else None


def store_item(writer: Writer, before: CollectionItem | None, after: CollectionItem | None) -> None:
    """Add, change or remove an item, and date its collection."""
    item = after or before
    assert item is not None
    is_item = (items.c.collection_id == item.collection_id) & (items.c.file_key == item.file.key)
    is_collection = collections.c.id == item.collection_id
    updated_at, items_added = writer.connection.execute(
        select(collections.c.updated_at, collections.c.items_added).where(is_collection)
    ).one()

    if before and after:
        writer.connection.execute(update(items).where(is_item).values(folder=after.folder, note=after.note))
    elif before:
        writer.connection.execute(delete(items).where(is_item))
    else:
        is_taken = select(items.c.id).filter_by(collection_id=item.collection_id, number=item.number)
        number = item.number
        if not number or writer.connection.scalar(is_taken) is not None:
            number = items_added + 1
        # A collection that came back has forgotten how many items it was given.
        items_added = max(items_added, number)
        row = {name: value for name, value in vars(item).items() if name != "file"}
        writer.connection.execute(insert(items), row | {"file_key": item.file.key, "number": number})

    changed_at = writer.now if before else item.added_at
    dated = {"updated_at": max(changed_at, updated_at), "items_added": items_added}
    writer.connection.execute(update(collections).where(is_collection).values(dated))


def _with_proposed(reader: Reader) -> list[Collection]:
    """List the collections as a proposer sees them."""
    stored = (Collection(*row) for row in reader.connection.execute(_owned(reader)))
    found = overlay_of(reader).over(stored, Collection, attrgetter("id"), bool)
    counted = (replace(each, items_count=count_items(reader, each)) for each in found)
    return sorted(counted, key=attrgetter("number"))


def _items_with_proposed(reader: Reader, collection: Collection, folder: str | None = None) -> list[CollectionItem]:
    """List a collection's items as a proposer sees them."""
    overlay = overlay_of(reader)
    found = overlay.over(
        map(_item, reader.connection.execute(_ITEMS.where(*_in(collection)))),
        CollectionItem,
        lambda item: f"{item.collection_id} {item.file.key}",
        lambda item: item.collection_id == collection.id,
    )
    with_files = (replace(each, file=overlay.records(File).get(each.file.key) or each.file) for each in found)
    return sorted((each for each in with_files if folder in (None, each.folder)), key=attrgetter("number"))


def _owned(reader: Reader) -> Select[*tuple[Any, ...]]:
    """Select the reader's collections. A guest or a confined credential sees none."""
    if not reader.space.is_whole:
        return _ALL.where(false())
    return _ALL.where(collections.c.owner_id == reader.owner_id)


def _in(collection: Collection, folder: str | None = None) -> list[ColumnElement[bool]]:
    conditions = [items.c.collection_id == collection.id]
    if folder is not None:
        conditions.append(items.c.folder == folder)
    return conditions
