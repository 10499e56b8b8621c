"""This module finds the names of the boards and collections that records are on or in."""

from collections.abc import Iterable

from codekeeper.core.changes.steps import Record
from codekeeper.store.content.collections import CollectionItem, find_collection
from codekeeper.store.content.feed import name_when_deleted
from codekeeper.store.content.notes import Note, find_board
from codekeeper.store.database import Reader


def place_ids(records: Iterable[Record | None]) -> set[str]:
    """Return the ids of the boards and collections that hold these records."""
    ids = set()
    for record in records:
        if isinstance(record, Note) and record.board_id:
            ids.add(record.board_id)
        elif isinstance(record, CollectionItem):
            ids.add(record.collection_id)
    return ids


def place_names(reader: Reader, ids: Iterable[str]) -> dict[str, str]:
    """Return the name that each board or collection has, or had when it was deleted."""
    names = {}
    for place_id in ids:
        place = find_board(reader, "id", place_id) or find_collection(reader, "id", place_id)
        name = place.name if place else name_when_deleted(reader, place_id)
        if name:
            names[place_id] = name
    return names
