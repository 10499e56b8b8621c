"""Runs: listing them, and what one did to each thing, for review. `undo` takes one back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from heapq import merge
from itertools import islice

from codekeeper.core.access import Actor, reading, spaces_under
from codekeeper.core.changes.commit import rehearse
from codekeeper.core.changes.kinds import KINDS, KindName
from codekeeper.core.changes.selections import spaces_of
from codekeeper.core.changes.steps import Record
from codekeeper.core.changes.timelines import LIVE, NEW, Streak, Timeline, timelines
from codekeeper.core.changes.undo import Undone, assess
from codekeeper.store.content.events import IN_SHELL, owner_totals
from codekeeper.store.content.feed import last_event_before
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note
from codekeeper.store.content.runs import Run, Selection, find_run, runs_by_activity
from codekeeper.store.spaces import Space


@dataclass(frozen=True)
class Effect:
    """What a run did to one record, with no one else's change between."""

    # "created", "restored", "deleted" or "changed".
    outcome: str
    # The numbers of its text's versions, if that changed. 0 is no text.
    versions: tuple[int, int] | None
    # The other fields that changed, each with its old and new value.
    fields: dict[str, tuple[object, object]]


@dataclass(frozen=True)
class Touched:
    """One record that a run changed."""

    kind: KindName
    title: str
    # That of a board or a collection, or of an item's file.
    name: str | None
    # A file or a note, as it is now.
    record: File | Note | None
    # Oldest first.
    effects: list[Effect]
    # Whether an undo has taken all of it back, and still stands.
    is_undone: bool
    # Whether some of it was only seen on disk during a shell command, and so may be someone else's work.
    is_seen_in_shell: bool


def latest(actor: Actor, limit: int, *, prefix: str = "", as_of: datetime | None = None, skip: int = 0) -> list[Run]:
    """Those that were last active come first. With `as_of`, as they stood then."""
    within, activities = spaces_under(actor, prefix), []
    for space in within:
        with reading(actor, space) as reader:
            start = last_event_before(reader, as_of + timedelta(milliseconds=1)) if as_of else owner_totals(reader)[0]
            activities.append(list(islice(runs_by_activity(reader, start, prefix), skip + limit)))
    ids = dict.fromkeys(run_id for _, run_id in merge(*activities, key=lambda each: each[0], reverse=True))
    return [run for run_id in islice(ids, skip, skip + limit) if (run := _whole(actor, within, run_id, prefix, as_of))]


def find(actor: Actor, run_id: str, prefix: str = "") -> Run | None:
    return _whole(actor, spaces_under(actor, prefix), run_id, prefix, None)


def review(actor: Actor, wanted: Selection) -> list[Touched]:
    """List each record that a selection changed, but for files that have left the actor's sight. Files come first."""
    found: list[Touched] = []
    for space in spaces_of(actor, wanted):
        with reading(actor, space) as reader:
            in_sight = [each for each in timelines(reader, wanted) if not each.file_name or space.shown(each.file_name)]
        found += filter(None, (_touched(space, each) for each in in_sight))
    return sorted(found, key=lambda each: (each.kind != "file", each.title))


def preview_undo(actor: Actor, wanted: Selection) -> Undone:
    """Tell what is left to undo of a selection, and what cannot be undone."""
    return rehearse(actor, lambda plan: assess(plan, wanted))


def _touched(space: Space, timeline: Timeline) -> Touched | None:
    streaks = timeline.streaks(timeline.selected)
    effects = list(filter(None, (_effect(space, timeline.subject.kind, each) for each in reversed(streaks))))
    if not effects:
        return None
    record = _shown(space, timeline.record)
    last = streaks[0]
    name = None if record else last.after.get("name") or last.before.get("name") or last.first.file_name
    in_shell = any(each.is_selected and each.event.via.endswith(IN_SHELL) for each in timeline.history)
    is_undone = not timeline.pending()
    return Touched(timeline.subject.kind, timeline.title(space), name, record, effects, is_undone, in_shell)


def _whole(actor: Actor, within: list[Space], run_id: str, prefix: str, as_of: datetime | None) -> Run | None:
    def parts() -> Iterator[Run]:
        for space in within:
            with reading(actor, space) as reader:
                yield from filter(None, [find_run(reader, run_id, prefix, as_of)])

    if not (found := list(parts())):
        return None
    return replace(
        found[0],
        first_at=min(each.first_at for each in found),
        last_at=max(each.last_at for each in found),
        changes=sum(each.changes for each in found),
        file_count=sum(each.file_count for each in found),
    )


def _shown(space: Space, record: Record | None) -> File | Note | None:
    if isinstance(record, File):
        return replace(record, name=space.mount + record.name)
    if isinstance(record, Note):
        return replace(record, file_name=space.shown(record.file_name))
    return None


def _effect(space: Space, kind: KindName, streak: Streak) -> Effect | None:
    is_new = streak.before[NEW] or streak.crosses_fence
    was_live = streak.before[LIVE] and not streak.crosses_fence
    is_live = streak.after[LIVE]
    old = {} if is_new else dict(streak.before)
    new = dict(streak.after)
    if kind == "file":
        old["name"] = space.shown(old.get("name"))
        new["name"] = space.shown(new["name"])
    pairs = {name: (old.get(name), new.get(name)) for name in KINDS[kind].fields}
    fields = {name: (before, after) for name, (before, after) in pairs.items() if (before or None) != (after or None)}
    start, end = fields.pop("version", (None, None))
    if not (was_live or is_live) or (was_live == is_live and not fields and not end):
        return None

    if not is_live:
        outcome = "deleted"
    elif is_new:
        outcome = "created"
    else:
        outcome = "changed" if was_live else "restored"
    return Effect(outcome, (start or 0, end) if end else None, fields)
