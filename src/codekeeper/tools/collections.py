"""These tools list, make and fill collections, which are named groups of saved files."""

from collections.abc import Iterator
from typing import Annotated, Any, Literal

from pydantic import Field

from codekeeper.answers.budget import Json, cut, timestamp
from codekeeper.answers.files import GET_FILE, leaner
from codekeeper.answers.paging import Item, fill, page
from codekeeper.answers.request import Place, Request, link
from codekeeper.core import collections
from codekeeper.core.records import Collection, CollectionItem
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import PageNumber, ReadArguments, WriteArguments, clamped
from codekeeper.tools.framework.tool import Call


class ListCollections(ReadArguments):
    """These arguments limit how many collections one answer lists."""

    limit: Annotated[int, clamped(1, 500)] = 100


@tool.reads("collections")
def list_collections(call: Call, args: ListCollections) -> Json:
    """List collections of saved files, oldest first."""
    (start,) = call.request.place(int) or (0,)
    listed = collections.listed(call.actor, start=start, limit=args.limit + 1)
    items = (listed_collection(call.request, each, collections.folders(call.actor, each)) for each in listed)
    return fill(
        call.request, items, lambda rows, _: {"ok": True, "count": len(rows), "collections": rows}, limit=args.limit
    )


class GetCollection(ReadArguments):
    """These arguments name the collection to describe."""

    collection_id: str


@tool.reads("collections")
def get_collection(call: Call, args: GetCollection) -> Json:
    """A collection's description and folders."""
    (start,) = call.request.place(str) or ("",)
    collection = _open(call, args.collection_id)
    items = (Item(folder, (folder,)) for folder in collections.folders(call.actor, collection) if folder >= start)
    return fill(call.request, items, lambda rows, _: {"ok": True, "collection": collection_row(collection, rows)})


class GetCollectionItems(ReadArguments):
    """These arguments name a collection, perhaps one folder of it, and the page to list."""

    collection_id: str
    folder: str | None = None
    page: PageNumber = 1
    per_page: Annotated[int, clamped(1, 200)] = 50


@tool.reads("collections")
def get_collection_items(call: Call, args: GetCollectionItems) -> Json:
    """List the files in a collection, in the order added."""
    skip = 0
    if call.request.cursor is None:
        skip = (args.page - 1) * args.per_page
    start, first = call.request.place(int, int) or (0, skip)
    folder = collections.folder_name(args.folder or "") or None
    call.repeat(folder=folder)
    collection = _open(call, args.collection_id)
    total = collections.count(call.actor, collection, folder)
    listed = collections.items(call.actor, collection, folder, args.per_page + 1, start=start, skip=skip)

    def shape(rows: list[Any], more: bool) -> Json:
        paging = {"page": first // args.per_page + 1, "per_page": args.per_page, "total_items": total}
        return {"ok": True, "items": rows} | paging

    items = (listed_item(call.request, item, (item.number, index)) for index, item in enumerate(listed, first))
    return page(call.request, items, shape, per_page=args.per_page)


def _open(call: Call, collection_id: str) -> Collection:
    collection = collections.get(call.actor, collection_id)
    call.repeat(collection_id=collection.id)
    return collection


class CreateCollection(WriteArguments):
    """These arguments give a new collection its name and description."""

    name: str
    description: str = ""


@tool.writes("collections", additive=True)
def create_collection(call: Call, args: CreateCollection) -> Json:
    """Create a collection, to group saved files."""
    return {"ok": True, "collection": collection_row(collections.create(call.plan, args.name, args.description), [])}


class Membership(WriteArguments):
    """These arguments name a collection and a saved file."""

    collection_id: str
    file_name: str


class AddToCollection(Membership):
    """These arguments add the folder and the note that a file has in a collection."""

    folder: str | None = None
    note: str | None = None
    clear: Annotated[list[Literal["folder", "note"]], Field(max_length=2)] | None = None


@tool.writes("collections", idempotent=True)
def add_to_collection(call: Call, args: AddToCollection) -> Json:
    """Add a saved file to a collection, or change or clear its folder or note there."""
    done = collections.add(call.plan, args.collection_id, args.file_name, args.folder, args.note, args.clear or ())
    answer = {"ok": True, "collection_id": done.collection.id, "file_name": done.file.name}
    return answer | {"added": done.outcome == "added", "updated": done.outcome == "updated"}


@tool.writes("collections")
def remove_from_collection(call: Call, args: Membership) -> Json:
    """Take a file out of a collection. The file stays saved."""
    collection, item = collections.remove(call.plan, args.collection_id, args.file_name)
    answer = {"ok": True, "collection_id": collection.id, "file_name": item.file.name, "removed": True}
    # What it takes to put the item back as it was.
    return answer | {"folder": item.folder, "note": item.note}


def collection_row(collection: Collection, folders: list[str]) -> Json:
    """Describe a collection, with these of its folders."""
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
    """Return the item for a collection. If it is too big to go alone, it gives up its folders."""
    rest = link("codekeeper_get_collection", collection_id=collection.id, max_bytes=request.arguments.get("max_bytes"))
    stub = collection_row(collection, []) | cut() | {"next": rest}
    return Item(collection_row(collection, folders), (collection.number,), lambda: [stub])


def listed_item(request: Request, item: CollectionItem, place: Place) -> Item:
    """Return the item for a file in a collection. If it is too big to go alone, it gives up the description."""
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
