"""One table says of each kind of record which fields can change, and how it is logged, loaded and stored."""

from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, fields
from datetime import datetime
from typing import Any, Literal, NamedTuple

from codekeeper.core.changes.steps import Record, Step
from codekeeper.store.content import collections, files, notes
from codekeeper.store.content.collections import Collection, CollectionItem
from codekeeper.store.content.files import LABELS, OF_VERSION, File
from codekeeper.store.content.instructions import Instructions, find_instructions, store_instructions
from codekeeper.store.content.notes import Board, Note
from codekeeper.store.content.versions import add_versions
from codekeeper.store.database import Reader, Writer
from codekeeper.store.spaces import Space

KindName = Literal["file", "note", "board", "collection", "item", "instructions"]
# Steps, each with the number of its event.
Numbered = Sequence[tuple[int, Step]]


class Subject(NamedTuple):
    """A subject names one record through all its changes."""

    kind: KindName
    # A file's key, or an id. An item has its collection's id, and its file's key.
    id: str
    file_key: str = ""


class FileIdentity(NamedTuple):
    """This is the key of a file, and the name that it has in some record."""

    key: str
    name: str


@dataclass(frozen=True)
class Kind:
    """A kind holds all that plans, commits and undos need to know about one type of record."""

    name: KindName
    record: type[Record]
    # What a review shows and an undo brings back. `version` stands for the text.
    fields: tuple[str, ...]
    # What follows from other fields or from the event itself, and so is not logged.
    unlogged: tuple[str, ...]
    # The events that make one, change it and remove it.
    events: tuple[str, str, str]
    # A record's id and its file's key, as a Subject has them.
    identify: Callable[[Any], tuple[str, str]]
    # The columns by which an event names a record.
    columns: Callable[[Any, Space], Mapping[str, Any]]
    load: Callable[[Reader, Subject], Record | None]
    store: Callable[[Writer, Numbered], None]


def _states(steps: Numbered) -> Iterator[tuple[int, Any, Any]]:
    return ((number, step.before, step.after) for number, step in steps)


def _store_files(writer: Writer, steps: Numbered) -> None:
    files.store_files(writer, list(_states(steps)))
    _store_versions(writer, steps)
    for _, step in steps:
        notes.move_anchors(writer, step.anchors)


def _store_notes(writer: Writer, steps: Numbered) -> None:
    for number, before, after in _states(steps):
        notes.store_note(writer, number, before, after)
    _store_versions(writer, steps)


def _store_versions(writer: Writer, steps: Numbered) -> None:
    made = []
    for number, step in steps:
        if step.version and isinstance(step.after, File | Note):
            made.append((subject_of(step.after).id, step.version, step.after.updated_at, number))
    add_versions(writer, made)


def _one_by_one(store: Callable[[Writer, Any, Any], None]) -> Callable[[Writer, Numbered], None]:
    def store_each(writer: Writer, steps: Numbered) -> None:
        for _, before, after in _states(steps):
            store(writer, before, after)

    return store_each


def _load_item(reader: Reader, subject: Subject) -> CollectionItem | None:
    collection = collections.find_collection(reader, "id", subject.id)
    if collection is None:
        return None
    return collections.find_item(reader, collection, "key", subject.file_key)


_ALL = (
    Kind(
        name="file",
        record=File,
        fields=("name", "version", *LABELS),
        unlogged=(*OF_VERSION, "updated_at", "last_event"),
        events=("created", "described", "deleted"),
        identify=lambda file: (file.key, ""),
        columns=lambda file, space: {
            "file_key": file.key,
            "file_name": space.stored(file.name),
            "version": file.version,
        },
        load=lambda reader, subject: files.find_by_key(reader, subject.id),
        store=_store_files,
    ),
    Kind(
        name="note",
        record=Note,
        fields=("title", "version", "color", "mode", "anchor_text", "is_minimized", "line", "board_id"),
        unlogged=("sha256", "size", "updated_at", "file_name", "file_deleted_at"),
        events=("note_created", "note_edited", "note_deleted"),
        identify=lambda note: (note.id, ""),
        columns=lambda note, _space: {"note_id": note.id, "version": note.version},
        load=lambda reader, subject: notes.find_note(reader, subject.id),
        store=_store_notes,
    ),
    Kind(
        name="board",
        record=Board,
        fields=("name",),
        unlogged=("id",),
        events=("board_created", "board_renamed", "board_deleted"),
        identify=lambda board: (board.id, ""),
        columns=lambda board, _space: {"board_id": board.id},
        load=lambda reader, subject: notes.find_board(reader, "id", subject.id),
        store=_one_by_one(notes.store_board),
    ),
    Kind(
        name="collection",
        record=Collection,
        fields=("name", "description"),
        unlogged=("id", "updated_at", "items_count"),
        events=("collection_created", "collection_edited", "collection_deleted"),
        identify=lambda collection: (collection.id, ""),
        columns=lambda collection, _space: {"collection_id": collection.id},
        load=lambda reader, subject: collections.find_collection(reader, "id", subject.id),
        store=_one_by_one(collections.store_collection),
    ),
    Kind(
        name="item",
        record=CollectionItem,
        fields=("folder", "note"),
        unlogged=("file", "collection_id"),
        events=("item_added", "item_edited", "item_removed"),
        identify=lambda item: (item.collection_id, item.file.key),
        columns=lambda item, _space: {
            "collection_id": item.collection_id,
            "item_key": item.file.key,
            "file_name": item.file.name,
        },
        load=_load_item,
        store=_one_by_one(collections.store_item),
    ),
    Kind(
        name="instructions",
        record=Instructions,
        fields=("instructions",),
        unlogged=(),
        events=("instructions_edited",) * 3,
        identify=lambda instructions: (instructions.project, ""),
        columns=lambda instructions, _space: {"project": instructions.project or None},
        load=lambda reader, subject: find_instructions(reader, subject.id),
        store=_one_by_one(lambda writer, _before, after: store_instructions(writer, after)),
    ),
)
KINDS: dict[KindName, Kind] = {kind.name: kind for kind in _ALL}
_BY_RECORD = {kind.record: kind for kind in _ALL}


def kind_of(record: Record) -> Kind:
    """Return the table's row for a record."""
    return _BY_RECORD[type(record)]


def plain_fields(record: Record) -> list[str]:
    """Return the fields of a record that can change, but for the version of its text."""
    return [field for field in kind_of(record).fields if field != "version"]


def subject_of(record: Record) -> Subject:
    """Return the subject that names a record."""
    kind = kind_of(record)
    return Subject(kind.name, *kind.identify(record))


def usual_event(before: Record | None, after: Record | None) -> str:
    """Return the kind of event for a step that makes, changes or removes a record."""
    record = after or before
    assert record is not None
    made, changed, removed = kind_of(record).events
    if before is None:
        return made
    if after is None:
        return removed
    return changed


def replaced_fields(step: Step) -> dict[str, Any]:
    """Return the old values that a step's event has to keep, so that it can be undone."""
    if step.before is None:
        return {}
    unlogged = kind_of(step.before).unlogged
    old = {name: value for name, value in vars(step.before).items() if name not in unlogged}
    if step.after is None:
        return old
    return {name: value for name, value in old.items() if value != getattr(step.after, name)}


def rebuilt(kind: Kind, values: Mapping[str, Any]) -> Record:
    """Make a record again from the values that the log kept when it was removed."""
    known: dict[str, Any] = {}
    for field in fields(kind.record):
        value = values[field.name]
        if field.type is datetime and isinstance(value, str):
            value = datetime.fromisoformat(value)
        known[field.name] = value
    return kind.record(**known)


def governing_file(record: Record | None) -> FileIdentity | None:
    """Return the file whose rights hold for a record: the file itself, or the one that a note is on."""
    if isinstance(record, File):
        return FileIdentity(record.key, record.name)
    if isinstance(record, Note) and record.file_key and record.file_name:
        return FileIdentity(record.file_key, record.file_name)
    return None


def governing_name(record: Record | None) -> str | None:
    """Return the name of a record's governing file, or None if it belongs to no file."""
    file = governing_file(record)
    return file.name if file else None
