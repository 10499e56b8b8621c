"""What each thing becomes when a run or a change is taken back, unless later work stands in the way."""

from collections.abc import Callable, Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cache
from typing import Any

from codekeeper.core.files import content_of
from codekeeper.core.timelines import FIELDS, LIVE, NEW, State, Stretch, Subject, Timeline
from codekeeper.refusal import Refusal
from codekeeper.store.content.collections import collections_holding, find_collection, items_of
from codekeeper.store.content.files import File, find_file
from codekeeper.store.content.notes import Note, Target, find_board, id_of_titled, notes_on
from codekeeper.store.content.versions import Version, damaged_version, find_version
from codekeeper.store.database import Reader
from codekeeper.text.edit.merge import weave


class Overlap(Exception):
    """Taking it back would destroy later work."""


@dataclass(frozen=True)
class Revert:
    timeline: Timeline
    # Its `version` is the number of an earlier one, or a merged text.
    wanted: State

    @property
    def changes(self) -> dict[str, Any]:
        """The fields to set. A thing that was new is only taken away."""
        now, fields = self.timeline.now, () if self.wanted.get(NEW) else FIELDS[self.timeline.subject.kind]
        return {field: self.wanted[field] for field in fields if self.wanted.get(field) != now.get(field)}

    @property
    def leaves(self) -> bool:
        return bool(self.timeline.now[LIVE] and not self.wanted[LIVE])

    @property
    def returns(self) -> bool:
        return bool(self.wanted[LIVE] and not self.timeline.now[LIVE])


def reverted(reader: Reader, timeline: Timeline) -> Revert | None:
    """None if there is nothing left to take back. Raises Overlap."""
    versions, state = _Versions(reader, timeline.subject.id), timeline.now
    for stretch in timeline.stretches:
        state = _without(stretch, state, FIELDS[timeline.subject.kind], versions)
    if "version" in state and versions.same(state["version"], timeline.now["version"]):
        state = {**state, "version": timeline.now["version"]}
    revert = Revert(timeline, state)
    return revert if revert.leaves or revert.returns or (state[LIVE] and revert.changes) else None


class _Versions:
    """Of one file or note. A text is given by a version's number, or as itself."""

    def __init__(self, reader: Reader, subject: str) -> None:
        self._reader = reader
        self._find: Callable[[int], Version | None] = cache(lambda number: find_version(reader, subject, number))

    def same(self, one: int | str, other: int | str) -> bool:
        if isinstance(one, int) and isinstance(other, int):
            return one == other or self._version(one).sha256 == self._version(other).sha256
        return self.text(one) == self.text(other)

    def text(self, given: int | str) -> str:
        if isinstance(given, str):
            return given
        if (version := self._version(given)).media_type:
            raise Overlap
        return content_of(self._reader, version).text

    def _version(self, number: int) -> Version:
        if found := self._find(number):
            return found
        raise damaged_version(number)


def _without(stretch: Stretch, state: State, fields: tuple[str, ...], versions: _Versions) -> State:
    """A three-way merge, whose base is the state after the stretch."""
    before, after = stretch.before, stretch.after

    def same(field: str, one: State, other: State) -> bool:
        return versions.same(one[field], other[field]) if field == "version" else one.get(field) == other.get(field)

    def merged(field: str) -> Any:
        is_mergeable = field in ("version", "instructions", "tags")
        if same(field, state, after) and (is_mergeable or field not in stretch.set_since):
            return before[field]
        if same(field, state, before) or same(field, before, after):
            return state[field]
        if not is_mergeable:
            raise Overlap
        if field == "tags":
            kept = (tag for tag in state[field] if tag in before[field] or tag not in after[field])
            return tuple(dict.fromkeys([*kept, *(tag for tag in before[field] if tag not in after[field])]))
        return _merged_text(*(versions.text(each[field]) for each in (after, before, state)))

    changed = [field for field in fields if before.get(field) != after.get(field)]
    if not before[LIVE]:
        if not (state[LIVE] and after[LIVE]):
            return state
        if LIVE in stretch.set_since or not all(same(field, state, after) for field in fields):
            raise Overlap
        return before
    if not state[LIVE] and (after[LIVE] or LIVE in stretch.set_since):
        if after[LIVE] and all(same(field, before, after) for field in changed):
            return state
        raise Overlap
    # Of a board, collection or item, only the log has the other fields that bring it back.
    return {**before, **state, LIVE: True, NEW: False} | {field: merged(field) for field in changed}


def _merged_text(base: str, ours: str, theirs: str) -> str:
    def refuse(_clash: object) -> str:
        raise Overlap

    try:
        return weave(base, ours, theirs, max_clashes=1).text(refuse)
    except Refusal:
        raise Overlap from None


def blocked(reader: Reader, reverts: Mapping[Subject, Revert]) -> Iterator[Subject]:
    """Those that cannot be made beside the rest: a name is taken, a home is gone, or later work would go with them."""

    def stays(subject: Subject) -> bool:
        return subject not in reverts or not reverts[subject].leaves

    claimed = set[Hashable]()
    for subject, revert in reverts.items():
        if revert.leaves:
            if any(map(stays, _dependents(reader, revert))):
                yield subject
            continue
        home, is_there = _home(reader, revert)
        if home and not (reverts[home].wanted[LIVE] if home in reverts else is_there):
            yield subject
        elif claim := _claim(reader, revert):
            slot, holder = claim
            if slot in claimed or (holder not in (None, subject.id) and not _gives_way(reverts, revert, holder or "")):
                yield subject
            claimed.add(slot)


def _dependents(reader: Reader, revert: Revert) -> Iterator[Subject]:
    """What was put on or in a thing since it came."""
    (kind, key, _), first = revert.timeline.subject, revert.timeline.stretches[-1].first
    if kind in ("file", "board"):
        notes = notes_on(
            reader, Target(key) if kind == "file" else Target(board_id=key), first.number * (kind == "file")
        )
        yield from (Subject("note", note.id) for note in notes)
    if kind == "file":
        yield from (Subject("item", each, key) for each in collections_holding(reader, key, since=first.at))
    if kind == "collection" and (found := find_collection(reader, "id", key)):
        items = items_of(reader, found, None, start=0, skip=0, limit=found.items_count)
        yield from (Subject("item", key, item.file.key) for item in items)


def _home(reader: Reader, revert: Revert) -> tuple[Subject | None, bool]:
    """The board or collection that a thing is to be in, and whether that is there now."""
    if board_id := revert.wanted.get("board_id"):
        return Subject("board", board_id), find_board(reader, "id", board_id) is not None
    if (subject := revert.timeline.subject).kind == "item":
        return Subject("collection", subject.id), find_collection(reader, "id", subject.id) is not None
    return None, True


def _claim(reader: Reader, revert: Revert) -> tuple[Hashable, str | None] | None:
    """The name that a thing is to take, and the id of what has it now."""
    kind, thing = revert.timeline.subject.kind, revert.timeline.thing
    name = revert.wanted.get("title" if kind == "note" else "name")
    if not name or not (revert.returns or revert.changes.keys() & {"name", "title"}):
        return None
    if isinstance(thing, Note):
        target = Target(board_id=revert.wanted["board_id"]) if thing.board_id else thing.target
        return (target, name), id_of_titled(reader, target, name)
    if isinstance(thing, File):
        file = find_file(reader, name)
        return (kind, name), file.key if file else None
    found = find_board(reader, "name", name) if kind == "board" else find_collection(reader, "name", name)
    return (kind, name), found.id if found else None


def _gives_way(reverts: Mapping[Subject, Revert], claimant: Revert, holder_id: str) -> bool:
    kind = claimant.timeline.subject.kind
    if (holder := reverts.get(Subject(kind, holder_id))) is None:
        return False
    # Files are renamed in an order that frees each name first. Boards and collections are not.
    can_wait = kind in ("file", "note") or claimant.returns
    return holder.leaves or (can_wait and bool(holder.changes.keys() & {"name", "title"}))
