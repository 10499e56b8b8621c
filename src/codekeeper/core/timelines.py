"""What a run or a change did to each thing: its states before and after, worked back from the log and from today's."""

from collections import defaultdict
from collections.abc import Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from itertools import groupby
from typing import Any, Literal, NamedTuple

from codekeeper.store.content.collections import find_collection, find_item
from codekeeper.store.content.events import Event
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note, default_board, find_board, find_note
from codekeeper.store.content.runs import Logged, Selection, selected_and_since
from codekeeper.store.content.versions import find_version
from codekeeper.store.database import Reader
from codekeeper.store.identity.users import standing_instructions
from codekeeper.text.languages import language_of

Kind = Literal["file", "note", "board", "collection", "item", "instructions"]
# A thing's fields. Those of a deleted board, collection or item are gone; those of a trashed file or note stay.
State = Mapping[str, Any]

LIVE = "is_live"
# In the state before a thing was made.
NEW = "is_new"
FIELDS: dict[Kind, tuple[str, ...]] = {
    "file": ("name", "version", "language", "description", "tags"),
    "note": ("title", "version", "color", "mode", "anchor_text", "is_minimized", "line", "board_id"),
    "board": ("name",),
    "collection": ("name", "description"),
    "item": ("folder", "note"),
    "instructions": ("instructions",),
}


class Subject(NamedTuple):
    kind: Kind
    # A file's key, or an id. An item has its collection's, and its file's key.
    id: str
    file_key: str = ""


@dataclass(frozen=True)
class Stretch:
    """Selected events of one thing, with no other's between them."""

    before: State
    after: State
    first: Event
    # The fields that someone has set on purpose since: by a change that is no undo.
    set_since: frozenset[str]


@dataclass(frozen=True)
class Timeline:
    subject: Subject
    # A file or a note as it is now. Like the states, it has the owner's names.
    thing: File | Note | None
    now: State
    # Newest first.
    stretches: list[Stretch]
    # False where a selected event is from format 0006, and lacks something that it replaced.
    is_complete: bool

    @property
    def file_name(self) -> str | None:
        """The owner's name for the file that it is, or that it is a note on."""
        return self.thing.name if isinstance(self.thing, File) else self.thing.file_name if self.thing else None


def timelines(reader: Reader, wanted: Selection) -> list[Timeline]:
    """In the order in which the things were first touched. A file may have left the reader's space since."""
    log, files = selected_and_since(reader, wanted)
    by_key, whole = {file.key: file for file in files}, reader.unbounded()
    histories = defaultdict[Subject, list[Logged]](list)
    for each in log:
        if (subject := _subject(each)) and (each.is_selected or subject in histories):
            histories[subject].append(each)
    found = []
    for subject, history in histories.items():
        thing = find_note(whole, subject.id) if subject.kind == "note" else by_key.get(subject.id)
        if isinstance(thing, File):
            history = [each for each in history if each.event.number <= thing.last_event]
        is_wanted = wanted.file_key in (None, subject.file_key or _file_key(thing))
        if is_wanted and history and (thing or subject.kind not in ("file", "note")):
            history = list(_completed(whole, subject, thing, history))
            now = _state(subject, thing or _record(whole, subject))
            is_complete = all(each.is_complete for each in history if each.is_selected)
            found.append(Timeline(subject, thing, now, list(_stretches(now, history)), is_complete))
    return found


def _subject(logged: Logged) -> Subject | None:
    """None for a purge."""
    event = logged.event
    if event.collection_id:
        return Subject("item" if logged.item_key else "collection", event.collection_id, logged.item_key or "")
    ids: dict[Kind, str | None] = {"file": event.file_key, "note": event.note_id, "board": event.board_id}
    ids["instructions"] = "standing" if event.kind == "instructions_edited" else None
    return next((Subject(kind, each) for kind, each in ids.items() if each), None)


def _file_key(thing: File | Note | None) -> str | None:
    return thing.key if isinstance(thing, File) else thing.file_key if thing else None


def _record(reader: Reader, subject: Subject) -> object:
    if subject.kind == "instructions":
        return standing_instructions(reader.connection, reader.owner_id)
    if subject.kind == "board":
        return find_board(reader, "id", subject.id)
    collection = find_collection(reader, "id", subject.id)
    return find_item(reader, collection, "key", subject.file_key) if collection and subject.file_key else collection


def _state(subject: Subject, record: object) -> State:
    if isinstance(record, str):
        return {LIVE: True, "instructions": record}
    if record is None:
        return {LIVE: False}
    state = {field: getattr(record, field) for field in FIELDS[subject.kind]}
    return state | {LIVE: not getattr(record, "deleted_at", None)}


def _stretches(now: State, history: Sequence[Logged]) -> Iterator[Stretch]:
    state, is_by_undo = now, dict[str, bool]()
    for is_selected, group in groupby(reversed(history), key=lambda each: each.is_selected):
        after = state
        for each in group:
            state = {**state, NEW: False, **(replaced := _replaced(each))}
            if not is_selected:
                is_by_undo = dict.fromkeys(replaced, each.event.is_undo) | is_by_undo
        if is_selected:
            yield Stretch(state, after, each.event, frozenset(name for name, by in is_by_undo.items() if not by))


def _replaced(logged: Logged) -> State:
    kind, previous = logged.event.kind, dict(logged.previous)
    if kind.endswith(("created", "added")):
        return {LIVE: False, NEW: True}
    if "deleted_at" in previous or kind.endswith(("deleted", "removed")):
        previous[LIVE] = not previous.pop("deleted_at", None)
    return previous | {"tags": tuple(previous["tags"])} if "tags" in previous else previous


def _completed(reader: Reader, subject: Subject, thing: File | Note | None, log: Sequence[Logged]) -> Iterator[Logged]:
    """Format 0006 logged no earlier version, deletion, language or board. The first two can mostly be worked out."""
    for last, each in zip([None, *log], log, strict=False):
        if each.is_complete:
            yield each
            continue
        kind, previous = each.event.kind, dict(each.previous)
        version = find_version(reader, subject.id, each.event.version or 0)
        if made := version and version.event == each.event.number and version.number > 1:
            previous["version"] = (each.event.version or 0) - 1
        if kind.endswith("restored") and (last.event.kind.endswith("deleted") if last else not made):
            previous["deleted_at"] = each.event.at
        is_unknown = (
            (kind.endswith("restored") and bool(made) and not last)
            or (kind == "described" and not previous)
            or (
                kind in ("edited", "described")
                and isinstance(thing, File)
                and thing.language != language_of(thing.name)
            )
            or (kind == "note_deleted" and isinstance(thing, Note) and thing.board_id == default_board(reader).id)
        )
        yield replace(each, previous=previous, is_complete=not is_unknown)
