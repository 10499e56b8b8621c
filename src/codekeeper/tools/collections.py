"""Collections of saved files."""

from typing import Annotated, Any

from codekeeper.answers.budget import Json
from codekeeper.answers.collections import collection_row, listed_collection, listed_item
from codekeeper.answers.paging import Item, fill, page
from codekeeper.store import collection_items, collections, files
from codekeeper.store.collection_items import list_folders
from codekeeper.store.collections import Collection, require_collection
from codekeeper.store.database import Reader, Writer
from codekeeper.tools import tool
from codekeeper.tools.arguments import Page, ReadArguments, WriteArguments, clamped
from codekeeper.tools.tool import Call


class ListCollections(ReadArguments):
    limit: Annotated[int, clamped(1, 500)] = 100


@tool.reads("collections")
def list_collections(call: Call, args: ListCollections) -> Json:
    """List collections of saved files, oldest first."""
    (start,) = call.request.place(int) or (0,)

    def shape(rows: list[Any], more: bool) -> Json:
        return {"ok": True, "count": len(rows), "collections": rows}

    with call.reading() as reader:
        listed = collections.list_collections(reader, start=start, limit=args.limit + 1)
        items = (listed_collection(call.request, entry, list_folders(reader, entry)) for entry in listed)
        return fill(call.request, items, shape, limit=args.limit)


class GetCollection(ReadArguments):
    collection_id: str


@tool.reads("collections")
def get_collection(call: Call, args: GetCollection) -> Json:
    """A collection's description and folders."""
    (start,) = call.request.place(str) or ("",)
    with call.reading() as reader:
        collection = _open(call, reader, args.collection_id)
        folders = [folder for folder in list_folders(reader, collection) if folder >= start]

    def shape(rows: list[Any], more: bool) -> Json:
        return {"ok": True, "collection": collection_row(collection, rows)}

    return fill(call.request, (Item(folder, (folder,)) for folder in folders), shape)


class GetCollectionItems(ReadArguments):
    collection_id: str
    folder: str | None = None
    page: Page = 1
    per_page: Annotated[int, clamped(1, 200)] = 50


@tool.reads("collections")
def get_collection_items(call: Call, args: GetCollectionItems) -> Json:
    """List the files in a collection, in the order added."""
    skip = 0 if call.request.cursor else (args.page - 1) * args.per_page
    start, first = call.request.place(int, int) or (0, skip)
    folder = collection_items.folder_name(args.folder or "") or None
    call.request = call.request.changed(folder=folder)
    with call.reading() as reader:
        collection = _open(call, reader, args.collection_id)
        total = collection_items.count_items(reader, collection, folder)
        listed = collection_items.list_items(
            reader, collection, folder, start=start, skip=skip, limit=args.per_page + 1
        )

    def shape(rows: list[Any], more: bool) -> Json:
        paging = {"page": first // args.per_page + 1, "per_page": args.per_page, "total_items": total}
        return {"ok": True, "items": rows} | paging

    items = (listed_item(call.request, item, (item.number, index)) for index, item in enumerate(listed, first))
    return page(call.request, items, shape, per_page=args.per_page)


def _open(call: Call, reader: Reader, collection_id: str) -> Collection:
    """Leaves the request fit to repeat in `next`."""
    collection = require_collection(reader, collection_id)
    call.request = call.request.changed(collection_id=collection.id)
    return collection


class CreateCollection(WriteArguments):
    name: str
    description: str = ""


@tool.writes("collections")
def create_collection(call: Call, args: CreateCollection, writer: Writer) -> Json:
    """Create a collection, to group saved files."""
    collection = collections.create_collection(writer, args.name, args.description)
    return {"ok": True, "collection": collection_row(collection, [])}


class Membership(WriteArguments):
    collection_id: str
    file_name: str


class AddToCollection(Membership):
    folder: str | None = None
    note: str | None = None


@tool.writes("collections", idempotent=True)
def add_to_collection(call: Call, args: AddToCollection, writer: Writer) -> Json:
    """Add a saved file to a collection, or change its folder or note there."""
    collection = require_collection(writer, args.collection_id)
    file = files.require_file(writer, args.file_name, "file_not_found")
    outcome = collection_items.add_item(writer, collection, file, args.folder, args.note)
    answer = {"ok": True, "collection_id": collection.id, "file_name": file.name}
    return answer | {"added": outcome == "added", "updated": outcome == "updated"}


@tool.writes("collections", removes=True)
def remove_from_collection(call: Call, args: Membership, writer: Writer) -> Json:
    """Take a file out of a collection. The file stays saved."""
    collection = require_collection(writer, args.collection_id)
    item = collection_items.remove_item(writer, collection, args.file_name)
    answer = {"ok": True, "collection_id": collection.id, "file_name": item.file.name, "removed": True}
    # What it takes to put the item back as it was.
    return answer | {"folder": item.folder, "note": item.note}
