"""This module lists runs, and shows for review what one did to each record. `undo` takes one back."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from heapq import merge
from itertools import islice

from codekeeper.core import files
from codekeeper.core.access import reading, spaces_under, visibility
from codekeeper.core.actors import Actor
from codekeeper.core.changes.commit import rehearse
from codekeeper.core.changes.differences import Difference, as_patch
from codekeeper.core.changes.hindsight import Joiner, differences_of
from codekeeper.core.changes.kinds import Subject
from codekeeper.core.changes.places import place_ids, place_names
from codekeeper.core.changes.plan import Plan
from codekeeper.core.changes.selections import ending_now, spaces_of
from codekeeper.core.changes.timelines import Timeline, subject_of_columns, timelines
from codekeeper.core.changes.undo import Standing, standings_of
from codekeeper.store.content.events import IN_SHELL, Event, owner_totals
from codekeeper.store.content.feed import last_event_before
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note
from codekeeper.store.content.runs import (
    Run,
    Selection,
    changed_records,
    count_changed_records,
    find_run,
    goes_on,
    runs_by_activity,
)
from codekeeper.store.content.versions import Version, find_version
from codekeeper.store.database import ROWS_AT_ONCE, Reader
from codekeeper.store.spaces import Space
from codekeeper.text.edit.diff import line_changes


@dataclass(frozen=True)
class RunReview:
    """A review is of some runs or changes up to a fixed event, so that all its pages and its undo agree."""

    # Undoing this takes back only what the review shows.
    selection: Selection
    # How many records it touched in each space.
    counts: dict[Space, int]
    # Whether the runs have gone on since.
    has_newer: bool

    @property
    def total(self) -> int:
        """Return how many records were touched in all spaces together."""
        return sum(self.counts.values())


@dataclass(frozen=True)
class Touched:
    """This is one record that a run changed."""

    # Oldest first. There are several where someone else changed the record in between.
    differences: list[Difference]
    space: Space
    timeline: Timeline

    @property
    def subject(self) -> Subject:
        """Return the subject that names the record."""
        return self.timeline.subject

    @property
    def is_seen_in_shell(self) -> bool:
        """Tell whether some of it was only seen on disk during a shell command, and so may be someone else's work."""
        return any(each.is_selected and each.event.via.endswith(IN_SHELL) for each in self.timeline.history)


def latest(actor: Actor, limit: int, *, prefix: str = "", as_of: datetime | None = None, skip: int = 0) -> list[Run]:
    """List runs, those that were last active first. With `as_of`, as they stood then."""
    within = spaces_under(actor, prefix)
    activities = []
    for space in within:
        with reading(actor, space) as reader:
            if as_of:
                start = last_event_before(reader, as_of + timedelta(milliseconds=1))
            else:
                start, _ = owner_totals(reader)
            activities.append(list(islice(runs_by_activity(reader, start, prefix), skip + limit)))
    ids = dict.fromkeys(run_id for _, run_id in merge(*activities, key=lambda each: each[0], reverse=True))
    found = (_whole(actor, within, run_id, prefix, as_of) for run_id in islice(ids, skip, skip + limit))
    return [run for run in found if run]


def find(actor: Actor, run_id: str, prefix: str = "") -> Run | None:
    """Return as much of a run as the actor may see under a prefix."""
    return _whole(actor, spaces_under(actor, prefix), run_id, prefix, None)


def review(actor: Actor, wanted: Selection) -> RunReview:
    """Begin to review a selection. Unless it has an end already, it ends at the latest event."""
    spaces = spaces_of(actor, wanted)
    has_end = wanted.until is not None
    counts = {}
    with reading(actor) as reader:
        readers = [reader.within(space) for space in spaces]
        if not has_end:
            wanted = ending_now(wanted, readers)
        for each in readers:
            counts[each.space] = count_changed_records(each, wanted)
        has_newer = has_end and any(goes_on(each, wanted) for each in readers)
    return RunReview(wanted, counts, has_newer)


def differences(actor: Actor, reviewed: RunReview, *, skip: int = 0, limit: int | None = None) -> list[Touched]:
    """Return by file name what happened to each record of a review. One that ended as it began has no differences."""
    end = reviewed.total if limit is None else skip + limit
    found: list[Touched] = []
    for space, count in reviewed.counts.items():
        if skip < count and end > 0:
            with reading(actor, space) as reader:
                found += _touched(actor, reader, reviewed.selection, max(skip, 0), min(end, count))
        skip -= count
        end -= count
    return found


def standings(actor: Actor, reviewed: RunReview, touched: Sequence[Touched]) -> dict[Subject, Standing]:
    """Tell of each of these records whether an undo would take its changes back."""

    def assess(plan: Plan) -> dict[Subject, Standing]:
        found: dict[Subject, Standing] = {}
        for space, count in reviewed.counts.items():
            of_space = [each.timeline for each in touched if each.space == space]
            found |= standings_of(plan, space, of_space, are_all=len(of_space) == count)
        return found

    return rehearse(actor, assess)


def patch(actor: Actor, wanted: Selection) -> Iterator[str]:
    """Yield all that a selection changed as one patch, which applies to the files as they were before it."""
    joiner = Joiner(lambda version: files.text(actor, version).text)
    touched = differences(actor, review(actor, wanted))
    joined = [joiner.joined(each.differences) for each in touched if each.differences]
    for title in joiner.entangled:
        yield f"Others changed the same lines of {title} in between, so this shows their work too.\n"
    for each in touched:
        if each.differences and each.is_seen_in_shell:
            yield f"The change to {each.differences[-1].title} was only seen during a shell command.\n"
    yield from as_patch([each for each in joined if each], joiner.text_of)


def line_counts(actor: Actor, event: Event) -> tuple[int, int] | None:
    """Return how many lines an event added to a file or a note, and how many it removed. None if it has no text."""
    subject = event.file_key or event.note_id
    if subject is None or event.version is None:
        return None
    with reading(actor, event.file_name) as reader:
        version = find_version(reader, subject, event.version)
        if version is None or version.media_type:
            return None
        old: Version | None = version
        new: Version | None = version
        if event.kind.endswith("deleted"):
            new = None
        elif version.event == event.number and not event.kind.endswith("created"):
            old = find_version(reader, subject, version.number - 1)
        elif event.kind.endswith(("created", "restored")):
            old = None
        if old == new:
            return 0, 0
        changes = line_changes(_text(reader, old), _text(reader, new))
    return sum(each.new_count for each in changes), sum(each.old_count for each in changes)


def place_name(actor: Actor, place_id: str) -> str:
    """Return the name of a board or a collection that an event is about, also once it is deleted."""
    with reading(actor) as reader:
        return place_names(reader, [place_id]).get(place_id, "")


def _touched(actor: Actor, reader: Reader, wanted: Selection, skip: int, end: int) -> list[Touched]:
    rows = changed_records(reader, wanted, skip, end - skip)
    subjects = list(dict.fromkeys(subject_of_columns(*row) for row in rows))
    among = None
    if len(subjects) <= ROWS_AT_ONCE:
        among = [subject.file_key or subject.id for subject in subjects if subject.kind in ("file", "note", "item")]
    by_subject = {each.subject: each for each in timelines(reader, wanted, among)}

    is_visible = visibility(actor, reader)
    found: list[tuple[Timeline, list[Difference]]] = []
    for timeline in filter(None, map(by_subject.get, subjects)):
        record = timeline.record
        is_hidden = isinstance(record, Note) and not is_visible(record.target)
        if isinstance(record, File) and reader.space.shown(record.name) is None:
            is_hidden = True
        if is_hidden:
            found.append((timeline, []))
        else:
            found.append((timeline, differences_of(reader, timeline)))

    records = (record for _, listed in found for each in listed for record in (each.before, each.after))
    places = place_names(reader, place_ids(records))
    return [
        Touched([replace(each, places=places) for each in listed], reader.space, timeline) for timeline, listed in found
    ]


def _text(reader: Reader, version: Version | None) -> str:
    if version is None or version.media_type:
        return ""
    return files.content_of(reader, version).text


def _whole(actor: Actor, within: list[Space], run_id: str, prefix: str, as_of: datetime | None) -> Run | None:
    """Join the parts that a run has in these spaces. Return None if it has none."""
    parts = []
    for space in within:
        with reading(actor, space) as reader:
            part = find_run(reader, run_id, prefix, as_of)
        if part:
            parts.append(part)
    if not parts:
        return None
    return replace(
        parts[0],
        first_at=min(each.first_at for each in parts),
        last_at=max(each.last_at for each in parts),
        changes=sum(each.changes for each in parts),
        file_count=sum(each.file_count for each in parts),
    )
