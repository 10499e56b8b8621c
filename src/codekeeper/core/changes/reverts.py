"""A revert is what one record becomes when its events are taken back, unless later work stands in the way."""

from collections.abc import Hashable, Iterator, Mapping
from dataclasses import dataclass
from functools import cached_property
from typing import Any, NoReturn

from codekeeper.core.changes.kinds import KINDS, KindName, Subject
from codekeeper.core.changes.merge import TEXT, merge_field
from codekeeper.core.changes.plan import Plan
from codekeeper.core.changes.timelines import LIVE, NEW, State, Streak, Timeline
from codekeeper.refusal import Refusal
from codekeeper.store.content.collections import collections_holding, find_collection, items_of
from codekeeper.store.content.files import File, find_file
from codekeeper.store.content.notes import Note, Target, find_board, id_of_titled, notes_on
from codekeeper.store.content.versions import Version, damaged_version, find_version
from codekeeper.store.database import Reader
from codekeeper.store.spaces import Space

# These fields hold a text, or the number of a version that has one.
_TEXT_FIELDS = ("version", "instructions")


class Overlap(Exception):
    """This is raised where taking a change back would destroy later work."""


@dataclass(frozen=True)
class Revert:
    """A revert holds the state that a record is to have. Its `version` is an earlier one's number, or a merged text."""

    timeline: Timeline
    # Newest first.
    streaks: list[Streak]
    now: State
    wanted: State

    @property
    def subject(self) -> Subject:
        """Return the subject that names the record."""
        return self.timeline.subject

    @cached_property
    def changes(self) -> Mapping[str, Any]:
        """Return the fields to set. A record that was new is only taken away."""
        if self.wanted.get(NEW):
            return {}
        fields = KINDS[self.subject.kind].fields
        return {field: self.wanted[field] for field in fields if self.wanted.get(field) != self.now.get(field)}

    @property
    def leaves(self) -> bool:
        """Tell whether the record is to be deleted."""
        return bool(self.now[LIVE] and not self.wanted[LIVE])

    @property
    def returns(self) -> bool:
        """Tell whether the record is deleted now, and is to come back."""
        return bool(self.wanted[LIVE] and not self.now[LIVE])

    @property
    def has_effect(self) -> bool:
        """Tell whether anything is left to take back."""
        return self.leaves or self.returns or bool(self.wanted[LIVE] and self.changes)


def revert_of(plan: Plan, space: Space, timeline: Timeline, streaks: list[Streak]) -> Revert:
    """Work out a record's state without these streaks. Raises Overlap."""
    versions = _Versions(plan, plan.reader(space).unbounded(), timeline)
    now = timeline.now
    state = now
    for streak in streaks:
        state = _without(streak, state, KINDS[timeline.subject.kind].fields, versions)
    if "version" in state and versions.same(state["version"], now["version"]):
        state = {**state, "version": now["version"]}
    return Revert(timeline, streaks, now, state)


class _Versions:
    """This reads the texts of one file or note. A text is given by a version's number, or as itself."""

    def __init__(self, plan: Plan, reader: Reader, timeline: Timeline) -> None:
        self._plan = plan
        self._reader = reader
        self._subject = timeline.subject.id
        self._known: dict[int, File | Version] = {}
        if isinstance(timeline.record, File):
            self._known[timeline.record.version] = timeline.record

    def same(self, one: int | str, other: int | str) -> bool:
        """Tell whether two texts are equal. Two versions must also have one encoding."""
        if isinstance(one, int) and isinstance(other, int):
            return one == other or self._bytes_of(one) == self._bytes_of(other)
        return self.text(one) == self.text(other)

    def text(self, given: int | str) -> str:
        """Return the text that is meant. Raises Overlap for an attachment, which cannot be merged."""
        if isinstance(given, str):
            return given
        version = self._version(given)
        if version.media_type:
            raise Overlap
        return self._plan.text(version).text

    def _bytes_of(self, number: int) -> tuple[str, str, bool]:
        version = self._version(number)
        return version.sha256, version.encoding, version.bom

    def _version(self, number: int) -> File | Version:
        if number not in self._known:
            found = find_version(self._reader, self._subject, number)
            if found is None:
                raise damaged_version(number)
            self._known[number] = found
        return self._known[number]


def _without(streak: Streak, state: State, fields: tuple[str, ...], versions: _Versions) -> State:
    """Merge a streak out of a state. The base of that three-way merge is the state after the streak."""
    before = streak.before
    after = streak.after

    def same(field: str, one: State, other: State) -> bool:
        if field == "version":
            return versions.same(one[field], other[field])
        return one.get(field) == other.get(field)

    def merged(field: str) -> Any:
        has_parts = field in _TEXT_FIELDS or isinstance(before[field], tuple)
        # A value that someone has chosen since is theirs, even if it is the one that the streak left.
        if same(field, state, after) and (has_parts or field not in streak.set_since):
            return before[field]
        if same(field, state, before) or same(field, before, after):
            return state[field]
        if not has_parts:
            raise Overlap
        if field not in _TEXT_FIELDS:
            return merge_field(field, after[field], state[field], before[field], _refuse)
        base, ours, theirs = (versions.text(each[field]) for each in (after, before, state))
        try:
            return merge_field(TEXT, base, ours, theirs, _refuse)
        except Refusal as refusal:
            if refusal.code == "storage_unavailable":
                raise
            raise Overlap from None

    changed = [field for field in fields if before.get(field) != after.get(field)]
    if not before[LIVE]:
        if not (state[LIVE] and after[LIVE]):
            return state
        if LIVE in streak.set_since or not all(same(field, state, after) for field in fields):
            raise Overlap
        return before
    if not state[LIVE] and (after[LIVE] or LIVE in streak.set_since):
        if after[LIVE] and all(same(field, before, after) for field in changed):
            return state
        raise Overlap
    if after.get(NEW) and LIVE in streak.set_since:
        # Someone has added it anew, so all its fields are theirs.
        return state
    # Of a board, collection or item, only the log has the other fields that bring it back.
    return {**before, **state, LIVE: True, NEW: False} | {field: merged(field) for field in changed}


def _refuse(_clash: object) -> NoReturn:
    raise Overlap


def blocked(plan: Plan, space: Space, reverts: Mapping[Subject, Revert]) -> Iterator[tuple[Subject, Subject | None]]:
    """Yield each revert that cannot be made beside the rest, with the record that is in its way, if one is.

    Its name may be taken, its board or collection may be gone, or later work would go with it.
    """
    reader = plan.reader(space).unbounded()
    moving_files = {subject.id for subject, each in reverts.items() if each.leaves or "name" in each.changes}
    claimed: set[Hashable] = set()
    for subject, revert in reverts.items():
        if revert.leaves:
            staying = (each for each in _dependents(reader, revert) if each not in reverts or not reverts[each].leaves)
            dependent = next(staying, None)
            if dependent:
                yield subject, dependent
            continue

        container, is_there = _container(reader, revert)
        if container and container in reverts:
            is_there = reverts[container].wanted[LIVE]
        if container and not is_there:
            yield subject, container
            continue

        claim = _claim(reader, revert)
        if claim is None:
            continue
        slot, holder = claim
        if holder not in (None, subject) and not _gives_way(reverts.get(holder or subject), revert):
            yield subject, holder
        elif slot in claimed:
            yield subject, None
        elif subject.kind == "file":
            obstacle = plan.obstacle(space.mount + revert.wanted["name"], moving_files)
            if obstacle:
                file = find_file(reader, space.stored(obstacle))
                yield subject, Subject("file", file.key) if file else None
        claimed.add(slot)


def _dependents(reader: Reader, revert: Revert) -> Iterator[Subject]:
    """Yield what was put on or in a record since it came."""
    kind, key, _ = revert.subject
    first = revert.streaks[-1].first
    if kind == "file":
        yield from (Subject("note", note.id) for note in notes_on(reader, Target(file_key=key), first.number))
        yield from (Subject("item", each, key) for each in collections_holding(reader, key, since=first.number))
    elif kind == "board":
        yield from (Subject("note", note.id) for note in notes_on(reader, Target(board_id=key)))
    elif kind == "collection":
        collection = find_collection(reader, "id", key)
        if collection:
            items = items_of(reader, collection, None, start=0, skip=0, limit=collection.items_count)
            yield from (Subject("item", key, item.file.key) for item in items)


def _container(reader: Reader, revert: Revert) -> tuple[Subject | None, bool]:
    """Return the board or collection that a record is to be in, and whether that is there now."""
    board_id = revert.wanted.get("board_id")
    if board_id:
        return Subject("board", board_id), find_board(reader, "id", board_id) is not None
    if revert.subject.kind == "item":
        collection_id = revert.subject.id
        return Subject("collection", collection_id), find_collection(reader, "id", collection_id) is not None
    return None, True


def _claim(reader: Reader, revert: Revert) -> tuple[Hashable, Subject | None] | None:
    """Return the name that a record is to take, and the record that has it now."""
    kind = revert.subject.kind
    record = revert.timeline.record
    name = revert.wanted.get("title" if kind == "note" else "name")
    if not name or not (revert.returns or revert.changes.keys() & {"name", "title"}):
        return None
    if isinstance(record, Note):
        # A title is unique only among the notes on one target.
        target = record.target
        if record.board_id:
            target = Target(board_id=revert.wanted["board_id"])
        note_id = id_of_titled(reader, target, name)
        holder = Subject(kind, note_id) if note_id else None
        return (target, name), holder
    return (kind, name), _holder_of(reader, kind, name)


def _holder_of(reader: Reader, kind: KindName, name: str) -> Subject | None:
    """Return the file, the board or the collection that has a name now."""
    if kind == "file":
        file = find_file(reader, name)
        return Subject(kind, file.key) if file else None
    find = find_board if kind == "board" else find_collection
    place = find(reader, "name", name)
    return Subject(kind, place.id) if place else None


def _gives_way(holder: Revert | None, claimant: Revert) -> bool:
    """Tell whether the record that holds a name gives it up in time for the one that claims it."""
    if holder is None:
        return False
    # Files are renamed in an order that frees each name first. Boards and collections are not.
    can_wait = claimant.subject.kind in ("file", "note") or claimant.returns
    return holder.leaves or (can_wait and bool(holder.changes.keys() & {"name", "title"}))
