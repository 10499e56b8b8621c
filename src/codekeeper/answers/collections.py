"""A collection and its items as answers show them."""

from collections.abc import Iterator

from codekeeper.answers.budget import Json, cut, timestamp
from codekeeper.answers.files import GET_FILE, leaner
from codekeeper.answers.paging import Item
from codekeeper.answers.request import Place, Request, link
from codekeeper.store.collection_items import CollectionItem
from codekeeper.store.collections import Collection


def collection_row(collection: Collection, folders: list[str]) -> Json:
    return {
        "id": collection.id,
        "name": collection.name,
        "description": collection.description,
        "items_count": collection.items_count,
        "folders": folders,
        "created_at": timestamp(collection.created_at),
        "updated_at": timestamp(collection.updated_at),
    }


def listed_collection(request: Request, collection: Collection, folders: list[str]) -> Item:
    """Only its folders can be too many to go alone."""
    rest = link("codekeeper_get_collection", collection_id=collection.id, max_bytes=request.arguments.get("max_bytes"))
    stub = collection_row(collection, []) | cut() | {"next": rest}
    return Item(collection_row(collection, folders), (collection.number,), lambda: [stub])


def listed_item(request: Request, item: CollectionItem, place: Place) -> Item:
    """Only its file's description can be too long to go alone."""
    file = item.file
    row = {
        "id": item.id,
        "file_name": file.name,
        "folder": item.folder,
        "note": item.note,
        "description": file.description,
        "added_at": timestamp(item.added_at),
        "is_file_active": file.deleted_at is None,
    }

    def smaller() -> Iterator[Json]:
        rest = cut() | {"next": request.aside(GET_FILE, file.id, file_id=file.id, part="description")}
        return (form | rest for form in leaner(row))

    return Item(row, place, smaller)
