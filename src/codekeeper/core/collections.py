"""Collections: named groups of saved files, each of which may have a folder and a note there."""

from collections.abc import Callable, Container
from dataclasses import dataclass
from typing import Literal

from codekeeper import limits
from codekeeper.core.access import Actor, reading, writing
from codekeeper.core.files import missing_file
from codekeeper.core.merges import Draft, naming_authors
from codekeeper.core.writes import optimistically
from codekeeper.refusal import Refusal
from codekeeper.store.content.collections import (
    Collection,
    CollectionItem,
    collections_from,
    count_items,
    delete_collection,
    delete_item,
    find_collection,
    find_item,
    insert_collection,
    insert_item,
    items_of,
    list_folders,
    update_collection,
    update_item,
)
from codekeeper.store.content.files import File, find_file
from codekeeper.store.database import Reader, Stale, Writer
from codekeeper.text.names import CONTROL_CHARACTERS, as_id, bounded, clean_name, label, required_name, split_shared


@dataclass(frozen=True)
class Added:
    collection: Collection
    file: File
    outcome: Literal["added", "updated", "unchanged"]


def listed(actor: Actor, *, start: int = 0, limit: int | None = None) -> list[Collection]:
    """Oldest first, from the number `start` on."""
    with reading(actor) as reader:
        return collections_from(reader, start, limit)


def get(actor: Actor, collection_id: str) -> Collection:
    with reading(actor) as reader:
        return require_collection(reader, collection_id)


def folders(actor: Actor, collection: Collection) -> list[str]:
    with reading(actor) as reader:
        return list_folders(reader, collection)


def count(actor: Actor, collection: Collection, folder: str | None) -> int:
    with reading(actor) as reader:
        return count_items(reader, collection, folder and folder_name(folder))


def items(
    actor: Actor, collection: Collection, folder: str | None, limit: int, *, start: int = 0, skip: int = 0
) -> list[CollectionItem]:
    """In the order in which they were added, from the number `start` on."""
    with reading(actor) as reader:
        return items_of(reader, collection, folder and folder_name(folder), start=start, skip=skip, limit=limit)


def item(actor: Actor, collection: Collection, file: File) -> CollectionItem:
    with reading(actor) as reader:
        return _require_item(reader, collection, file)


def create(actor: Actor, name: str, description: str = "") -> Collection:
    name = required_name(name)
    with writing(actor) as writer:
        _check_free(writer, name)
        description = bounded("description", description, limits.DESCRIPTION_CHARS)
        return insert_collection(writer, name, description, writer.now, writer.now)


def edit(actor: Actor, collection_id: str, draft: Draft) -> None:
    """Its name and description."""
    with naming_authors(actor, collection_id=collection_id), writing(actor) as writer:
        collection = require_collection(writer, collection_id)
        if changes := _changes(collection, draft, "name", "description"):
            _check_free(writer, changes.get("name", ""))
            update_collection(writer, collection, changes)


def delete(actor: Actor, collection_id: str) -> None:
    """Its files stay saved."""
    with writing(actor) as writer:
        delete_collection(writer, require_collection(writer, collection_id))


def edit_item(actor: Actor, collection_id: str, file: File, draft: Draft) -> None:
    """Its folder and note."""
    with naming_authors(actor, collection_id=collection_id, item_key=file.key), writing(actor) as writer:
        collection = require_collection(writer, collection_id)
        found = _require_item(writer, collection, file)
        if changes := _changes(found, draft, "folder", "note"):
            update_item(writer, collection, found, changes)


def add(
    actor: Actor,
    collection_id: str,
    file_name: str,
    folder: str | None = None,
    note: str | None = None,
    clear: Container[str] = (),
) -> Added:
    """For a file that is there already, a blank folder or note stays as it is, unless `clear` names it."""
    given = {"folder": folder_name(folder)} if folder else {}
    given |= {"note": bounded("note", note, limits.DESCRIPTION_CHARS)} if note else {}
    if both := [name for name, value in given.items() if value and name in clear]:
        raise Refusal(f"{both[0]}_and_clear", f"Give a {both[0]} or clear it, not both.")
    given |= {name: "" for name in ("folder", "note") if name in clear}

    if split_shared(file_name.strip())[0] and not actor.prefix:
        raise Refusal("other_owner", "A collection holds only your own files, and that one is in a shared folder.")

    def prepare(reader: Reader) -> Callable[[Writer], Added]:
        require_collection(reader, collection_id)
        if (file := find_file(reader, file_name)) is None:
            raise missing_file(reader, file_name, "file_not_found")
        return lambda writer: store(writer, file)

    def store(writer: Writer, file: File) -> Added:
        if (found := find_file(writer, file_name)) is None or found.key != file.key:
            raise Stale
        collection = require_collection(writer, collection_id)
        if (item := find_item(writer, collection, "key", file.key)) is None:
            insert_item(writer, collection, file, given.get("folder", ""), given.get("note", ""), writer.now)
            return Added(collection, file, "added")
        if changes := {name: value for name, value in given.items() if value != getattr(item, name)}:
            update_item(writer, collection, item, changes)
        return Added(collection, file, "updated" if changes else "unchanged")

    return optimistically(actor, prepare)


def remove(actor: Actor, collection_id: str, file: str | File) -> tuple[Collection, CollectionItem]:
    """The file stays saved."""
    with writing(actor) as writer:
        collection = require_collection(writer, collection_id)
        is_name = isinstance(file, str)
        item = find_item(
            writer, collection, "name" if is_name else "key", clean_name(file) if isinstance(file, str) else file.key
        )
        if item is None:
            raise Refusal("not_in_collection", "No file of that name is in it.", "list_items")
        delete_item(writer, collection, item)
    return collection, item


def require_collection(reader: Reader, collection_id: str) -> Collection:
    if (wanted := as_id(collection_id)) and (collection := find_collection(reader, "id", wanted)):
        return collection
    raise Refusal("collection_not_found", "No collection has that id.", "list_collections")


def folder_name(name: str) -> str:
    if CONTROL_CHARACTERS.search(folder := label("folder", name, limits.LABEL_CHARS)):
        raise Refusal("invalid_folder", "A folder's name cannot hold a control character.")
    return folder


def _require_item(reader: Reader, collection: Collection, file: File) -> CollectionItem:
    if found := find_item(reader, collection, "key", file.key):
        return found
    raise Refusal("not_in_collection", "That file is not in the collection any more.")


def _check_free(reader: Reader, name: str) -> None:
    if existing := find_collection(reader, "name", name):
        hint = "A collection has that name. Use it, or choose another."
        raise Refusal("collection_exists", hint, collection_id=existing.id)


def _changes(record: Collection | CollectionItem, draft: Draft, *fields: str) -> dict[str, str]:
    def checked(field: str, value: str) -> str:
        check = {"name": required_name, "folder": folder_name}.get(field)
        return check(value) if check else bounded(field, value, limits.DESCRIPTION_CHARS)

    stored = {field: getattr(record, field) for field in fields}
    wanted = {field: checked(field, value) for field, value in draft.merged(stored).items()}
    return {field: value for field, value in wanted.items() if value != stored[field]}
