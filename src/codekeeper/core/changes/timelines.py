"""A timeline is what some runs or changes did to one record, worked back from the log and from its state today."""

from collections import defaultdict
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import groupby
from typing import Any

from codekeeper.core.changes.kinds import KINDS, Subject, governing_file, governing_name
from codekeeper.core.changes.steps import Record
from codekeeper.store.content.events import Event, as_field
from codekeeper.store.content.fences import OUT_OF_REACH, fences_of
from codekeeper.store.content.files import File
from codekeeper.store.content.runs import LoggedEvent, Selection, selected_and_since
from codekeeper.store.database import Reader
from codekeeper.store.spaces import Space

# A record's fields. Those of a deleted board, collection or item are gone; those of a trashed file or note stay.
State = Mapping[str, Any]

# These two keys of a state say whether the record was there, and whether it had not been made yet.
LIVE = "is_live"
NEW = "is_new"


@dataclass(frozen=True)
class Streak:
    """A streak is a row of chosen events on one record, with no other event between them."""

    before: State
    after: State
    first: Event
    # The fields that someone has set on purpose since: by a change that is no undo.
    set_since: frozenset[str]
    # Whether the record came into the reader's space here, so that `before` is hidden from it.
    crosses_fence: bool


@dataclass(frozen=True)
class Timeline:
    """A timeline is a record as it is today, and its events from the first selected one on. Names are the owner's."""

    subject: Subject
    record: Record | None
    history: Sequence[LoggedEvent]
    fence: int

    @property
    def now(self) -> State:
        """Return the record's state today."""
        if self.record is None:
            return {LIVE: False}
        state = {field: getattr(self.record, field) for field in KINDS[self.subject.kind].fields}
        return state | {LIVE: not getattr(self.record, "deleted_at", None)}

    @property
    def file_name(self) -> str | None:
        """Return the name of the file that the record is, or that it is a note on."""
        return governing_name(self.record)

    @property
    def selected(self) -> set[int]:
        """Return the numbers of the selected events."""
        return {each.event.number for each in self.history if each.is_selected}

    def pending(self) -> set[int]:
        """Return the numbers of the selected events that an undo has yet to take back.

        An event is undone while the undo that took it back stands. An undo of selected events is not itself taken back,
        so a run that has undone its own work stays that way.
        """
        undid_selected = {each.undone_by for each in self.history if each.is_selected}
        undid_others = {each.undone_by for each in self.history if not each.is_selected}
        # The record names only the last of an undo's events, and the others of its change go with that one.
        own_undos = {
            each.event.change_id
            for each in self.history
            if each.event.number in undid_selected and not (each.event.number in undid_others or each.undid_earlier)
        }
        not_standing: set[int] = set()
        pending: set[int] = set()
        for each in reversed(self.history):
            number = each.event.number
            if each.undone_by is not None and each.undone_by not in not_standing:
                not_standing.add(number)
            elif each.is_selected and each.event.change_id not in own_undos:
                not_standing.add(number)
                pending.add(number)
        return pending

    def streaks(self, chosen: Collection[int]) -> list[Streak]:
        """Group the events with these numbers into streaks, newest first. Those behind the fence are left out."""
        return list(self._streaks(chosen))

    def title(self, space: Space) -> str:
        """Return a file's name; for any other record, its kind and its name or id."""
        kind, key, _ = self.subject
        events = [each.event for each in self.history if each.is_selected]
        if kind == "file":
            names = (self.file_name, *(name for each in events for name in (each.file_name, each.old_name)))
            return next(filter(None, map(space.shown, names)))
        if kind == "item":
            return f"{events[0].file_name} in collection {key}"
        if kind == "instructions":
            if key:
                return f"instructions for {key}"
            return "standing instructions"
        return f"{kind} {key}"

    def _streaks(self, chosen: Collection[int]) -> Iterator[Streak]:
        state = self.now
        last_set_by_undo: dict[str, bool] = {}
        for is_chosen, group in groupby(reversed(self.history), key=lambda each: each.event.number in chosen):
            newest_first = list(group)
            after = state
            for each in newest_first:
                replaced = _replaced(each)
                state = {**state, NEW: False, **replaced}
                if not is_chosen:
                    last_set_by_undo = dict.fromkeys(replaced, each.event.is_undo) | last_set_by_undo
            first = newest_first[-1].event
            last = newest_first[0].event
            # Of a file that has left the space, the reader may know that the run touched it.
            if is_chosen and (last.number >= self.fence or self.fence == OUT_OF_REACH):
                set_since = frozenset(field for field, by_undo in last_set_by_undo.items() if not by_undo)
                yield Streak(state, after, first, set_since, crosses_fence=first.number <= self.fence)


def timelines(reader: Reader, wanted: Selection, among: Collection[str] | None = None) -> list[Timeline]:
    """Return the timeline of each record that a selection touched in a space, in the order of their first events.

    `among` keeps files, notes and items to those with these keys and ids.
    """
    log, files = selected_and_since(reader, wanted, among)
    histories = defaultdict[Subject, list[LoggedEvent]](list)
    for each in log:
        subject = _subject(each)
        if subject and (each.is_selected or subject in histories):
            histories[subject].append(each)

    files_by_key = {file.key: file for file in files}
    fences = fences_of(reader, files_by_key)
    whole = reader.unbounded()
    found = []
    for subject, history in histories.items():
        record: Record | None
        if subject.kind == "file":
            record = files_by_key.get(subject.id)
        else:
            record = KINDS[subject.kind].load(whole, subject)
        if record is None and subject.kind in ("file", "note"):
            continue  # It was purged.
        if isinstance(record, File):
            history = [each for each in history if each.event.number <= record.last_event]
        file = governing_file(record)
        file_key = file.key if file else subject.file_key
        if history and wanted.file_key in (None, file_key):
            found.append(Timeline(subject, record, history, fences.get(subject.id, 0)))
    return found


def subject_of_columns(
    file_key: str | None,
    note_id: str | None,
    board_id: str | None,
    collection_id: str | None,
    item_key: str | None,
    project: str | None,
) -> Subject:
    """Return the record that an event's columns name. Where none is set, that is the standing instructions."""
    if collection_id and item_key:
        return Subject("item", collection_id, item_key)
    if collection_id:
        return Subject("collection", collection_id)
    if file_key:
        return Subject("file", file_key)
    if note_id:
        return Subject("note", note_id)
    if board_id:
        return Subject("board", board_id)
    return Subject("instructions", project or "")


def _subject(logged: LoggedEvent) -> Subject | None:
    """Return what an event is about, or None for a purge, which is about the whole store."""
    event = logged.event
    if event.kind == "purged":
        return None
    return subject_of_columns(
        event.file_key, event.note_id, event.board_id, event.collection_id, logged.item_key, event.project
    )


def _replaced(logged: LoggedEvent) -> State:
    """Return the part of a state that an event replaced."""
    kind = logged.event.kind
    if kind.endswith(("created", "added")):
        return {LIVE: False, NEW: True}
    previous = {field: as_field(value) for field, value in logged.previous.items()}
    if "deleted_at" in previous or kind.endswith(("deleted", "removed")):
        previous[LIVE] = not previous.pop("deleted_at", None)
    return previous
