"""A collection is a named group of saved files, each of which may have a folder and a note there."""

from collections.abc import Container
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any, Literal

from codekeeper import limits
from codekeeper.core.access import reading, require_own_file
from codekeeper.core.actors import Actor
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.merge import Draft
from codekeeper.core.changes.plan import Plan
from codekeeper.core.disputes import naming_authors
from codekeeper.core.files import missing_file
from codekeeper.refusal import Refusal
from codekeeper.store.columns import new_id
from codekeeper.store.content.collections import (
    Collection,
    CollectionItem,
    collections_from,
    count_items,
    find_collection,
    find_item,
    items_of,
    list_folders,
)
from codekeeper.store.content.files import File
from codekeeper.store.database import Reader
from codekeeper.text.names import CONTROL_CHARACTERS, as_id, bounded, clean_name, label, required_name


@dataclass(frozen=True)
class Added:
    """This says what came of putting a file in a collection, where it may have been already."""

    collection: Collection
    file: File
    outcome: Literal["added", "updated", "unchanged"]


def listed(actor: Actor, *, start: int = 0, limit: int | None = None) -> list[Collection]:
    """List the actor's collections, oldest first, from the number `start` on."""
    with reading(actor) as reader:
        return collections_from(reader, start, limit)


def get(actor: Actor, collection_id: str) -> Collection:
    """Return the actor's collection with this id, or refuse."""
    with reading(actor) as reader:
        return require_collection(reader, collection_id)


def folders(actor: Actor, collection: Collection) -> list[str]:
    """List the folders into which a collection's items are sorted."""
    with reading(actor) as reader:
        return list_folders(reader, collection)


def count(actor: Actor, collection: Collection, folder: str | None) -> int:
    """Count the items in one folder of a collection, or with None in all of it."""
    with reading(actor) as reader:
        return count_items(reader, collection, _folder_filter(folder))


def items(
    actor: Actor, collection: Collection, folder: str | None, limit: int, *, start: int = 0, skip: int = 0
) -> list[CollectionItem]:
    """List the items of a folder or a whole collection in the order of their adding, from the number `start` on."""
    with reading(actor) as reader:
        return items_of(reader, collection, _folder_filter(folder), start=start, skip=skip, limit=limit)


def item(actor: Actor, collection: Collection, file: File) -> CollectionItem:
    """Return a file's entry in a collection. Refuses if it is not there."""
    with reading(actor) as reader:
        return _require_item(reader, collection, file)


@operation
def create(plan: Plan, name: str, description: str = "", times: tuple[datetime, datetime] | None = None) -> Collection:
    """Make a collection with a name that no other has. `times` are when it was created and changed elsewhere."""
    name = required_name(name)
    plan.open(None)
    _check_free(plan.reader(), name)
    description = bounded("description", description, limits.DESCRIPTION_CHARS)
    created_at, updated_at = times or (plan.now, plan.now)
    # It gets its number when it is stored.
    collection = Collection(new_id(), 0, name, description, created_at, updated_at, items_count=0)
    plan.put(None, collection)
    return collection


@operation
def edit(plan: Plan, collection_id: str, draft: Draft) -> None:
    """Set a collection's name and description, merged with what was set since the draft began."""
    collection = _to_change(plan, collection_id)
    with naming_authors(plan, collection_id=collection.id):
        changes = _changes(collection, draft, "name", "description")
    if changes:
        _check_free(plan.reader(), changes.get("name", ""))
        plan.put(collection, replace(collection, **changes, updated_at=plan.now))


@operation
def delete(plan: Plan, collection_id: str) -> None:
    """Delete a collection. Its files stay saved."""
    collection = _to_change(plan, collection_id)
    # Each item has a step of its own, whose event a purge of its file can find.
    for each in items_of(plan.reader(), collection, None, start=0, skip=0, limit=limits.VERSIONS):
        plan.put(each, None)
    plan.put(collection, None)


@operation
def edit_item(plan: Plan, collection_id: str, file: File, draft: Draft) -> None:
    """Set a file's folder and note in a collection, merged with what was set since the draft began."""
    collection = _to_change(plan, collection_id)
    found = _require_item(plan.reader(), collection, file)
    with naming_authors(plan, collection_id=collection.id, item_key=file.key):
        plan.put(found, replace(found, **_changes(found, draft, "folder", "note")))


@operation
def add(
    plan: Plan,
    collection_id: str,
    file_name: str,
    folder: str | None = None,
    note: str | None = None,
    clear: Container[str] = (),
) -> Added:
    """Put a file in a collection. If it is there already, a blank folder or note stays, unless `clear` names it."""
    given: dict[str, Any] = {}
    if folder:
        given["folder"] = folder_name(folder)
    if note:
        given["note"] = bounded("note", note, limits.DESCRIPTION_CHARS)
    if given.get("folder") and "folder" in clear:
        raise Refusal("folder_and_clear", "Give a folder or clear it, not both.")
    if given.get("note") and "note" in clear:
        raise Refusal("note_and_clear", "Give a note or clear it, not both.")
    given |= {name: "" for name in ("folder", "note") if name in clear}

    require_own_file(plan.actor, file_name)
    collection = _to_change(plan, collection_id)
    file = plan.find(file_name)
    if file is None:
        raise missing_file(plan.reader(), file_name, "file_not_found")
    found = find_item(plan.reader(), collection, "key", file.key)
    if found is None:
        add_item(plan, collection, file, given.get("folder", ""), given.get("note", ""), plan.now)
        return Added(collection, file, "added")
    changed = replace(found, **given)
    plan.put(found, changed)
    if changed == found:
        return Added(collection, file, "unchanged")
    return Added(collection, file, "updated")


def add_item(plan: Plan, collection: Collection, file: File, folder: str, note: str, at: datetime) -> None:
    """Add the step that puts a file in a collection which does not hold it. It gets its number when it is stored."""
    plan.put(None, CollectionItem(file, collection.id, new_id(), 0, folder, note, at))


@operation
def remove(plan: Plan, collection_id: str, file: str | File) -> tuple[Collection, CollectionItem]:
    """Take a file out of a collection. The file stays saved."""
    collection = _to_change(plan, collection_id)
    if isinstance(file, str):
        found = find_item(plan.reader(), collection, "name", clean_name(file))
    else:
        found = find_item(plan.reader(), collection, "key", file.key)
    if found is None:
        raise Refusal("not_in_collection", "No file of that name is in it.", "list_items")
    plan.put(found, None)
    return collection, found


def _to_change(plan: Plan, collection_id: str) -> Collection:
    plan.open(None)
    return require_collection(plan.reader(), collection_id)


def require_collection(reader: Reader, collection_id: str) -> Collection:
    """Return the collection with this id, or refuse."""
    wanted = as_id(collection_id)
    if wanted:
        collection = find_collection(reader, "id", wanted)
        if collection:
            return collection
    raise Refusal("collection_not_found", "No collection has that id.", "list_collections")


def folder_name(name: str) -> str:
    """Return the name of a collection's folder as it is stored. Refuses one that is not valid."""
    folder = label("folder", name, limits.LABEL_CHARS)
    if CONTROL_CHARACTERS.search(folder):
        raise Refusal("invalid_folder", "A folder's name cannot hold a control character.")
    return folder


def _folder_filter(folder: str | None) -> str | None:
    if not folder:
        return folder
    return folder_name(folder)


def _require_item(reader: Reader, collection: Collection, file: File) -> CollectionItem:
    found = find_item(reader, collection, "key", file.key)
    if found is None:
        raise Refusal("not_in_collection", "That file is not in the collection any more.")
    return found


def _check_free(reader: Reader, name: str) -> None:
    existing = find_collection(reader, "name", name)
    if existing:
        hint = "A collection has that name. Use it, or choose another."
        raise Refusal("collection_exists", hint, collection_id=existing.id)


def _changes(record: Collection | CollectionItem, draft: Draft, *fields: str) -> dict[str, Any]:
    """Return those of these fields to which a draft gives a new value, checked."""

    def checked(field: str, value: str) -> str:
        if field == "name":
            return required_name(value)
        if field == "folder":
            return folder_name(value)
        return bounded(field, value, limits.DESCRIPTION_CHARS)

    stored = {field: getattr(record, field) for field in fields}
    wanted = {field: checked(field, value) for field, value in draft.merged(stored).items()}
    return {field: value for field, value in wanted.items() if value != stored[field]}
