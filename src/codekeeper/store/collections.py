"""Collections: named groups of saved files. `collection_items` holds what is in them."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import ColumnElement, func, insert, select

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.columns import new_id
from codekeeper.store.database import Reader, Writer
from codekeeper.store.fields import as_id, bounded, required_name
from codekeeper.store.schema import collection_items, collections


@dataclass(frozen=True)
class Collection:
    id: str
    number: int
    name: str
    description: str
    created_at: datetime
    updated_at: datetime
    items_count: int


_COLUMNS = collections.c["id", "number", "name", "description", "created_at", "updated_at"]
_ITEMS_COUNT = select(func.count()).where(collection_items.c.collection_id == collections.c.id).scalar_subquery()
_ALL = select(*_COLUMNS, _ITEMS_COUNT.label("items_count")).order_by(collections.c.number)


def require_collection(reader: Reader, collection_id: str) -> Collection:
    wanted = as_id(collection_id)
    if wanted and (collection := _find(reader, collections.c.id == wanted)):
        return collection
    raise Refusal("collection_not_found", "No collection has that id. codekeeper_list_collections shows them.")


def find_collection_named(reader: Reader, name: str) -> Collection | None:
    return _find(reader, collections.c.name == required_name(name, limits.LABEL_CHARS))


def list_collections(reader: Reader, *, start: int = 0, limit: int | None = None) -> list[Collection]:
    """Oldest first, from the number `start` on."""
    query = _ALL.where(collections.c.user_id == reader.user_id, collections.c.number >= start).limit(limit)
    return [Collection(**row._asdict()) for row in reader.connection.execute(query)]


def create_collection(
    writer: Writer,
    name: str,
    description: str = "",
    *,
    created_at: datetime | None = None,
    updated_at: datetime | None = None,
) -> Collection:
    if existing := find_collection_named(writer, name):
        hint = "A collection has that name. Use it, or choose another."
        raise Refusal("collection_exists", hint, collection_id=existing.id)
    last = select(func.max(collections.c.number)).where(collections.c.user_id == writer.user_id)
    collection = Collection(
        id=new_id(),
        number=(writer.connection.scalar(last) or 0) + 1,
        name=required_name(name, limits.LABEL_CHARS),
        description=bounded("description", description, limits.DESCRIPTION_CHARS),
        created_at=created_at or writer.now,
        updated_at=updated_at or created_at or writer.now,
        items_count=0,
    )
    row = {column.name: getattr(collection, column.name) for column in _COLUMNS}
    writer.connection.execute(insert(collections), {**row, "user_id": writer.user_id, "items_added": 0})
    return collection


def _find(reader: Reader, condition: ColumnElement[bool]) -> Collection | None:
    row = reader.connection.execute(_ALL.where(collections.c.user_id == reader.user_id, condition)).first()
    return Collection(**row._asdict()) if row else None
