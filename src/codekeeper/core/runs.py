"""Runs: listing them, and what one did to each thing, for review. `undo` takes one back."""

from collections.abc import Iterator
from dataclasses import dataclass, replace
from datetime import datetime, timedelta
from heapq import merge
from itertools import islice

from codekeeper.core.access import Actor, reading, space_at, spaces
from codekeeper.core.timelines import FIELDS, LIVE, NEW, Kind, Stretch, Timeline, timelines
from codekeeper.refusal import Refusal
from codekeeper.store.content.events import Event, events_down_from, last_event_before, owner_totals
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note, note_in_sight
from codekeeper.store.content.runs import Run, Selection, count_changes, find_run, runs_by_activity
from codekeeper.store.spaces import Space


@dataclass(frozen=True)
class Step:
    """What a run did to one thing, with no other's change between."""

    # "created", "restored", "deleted" or "changed".
    outcome: str
    # The numbers of its text's versions, if that changed. 0 is no text.
    versions: tuple[int, int] | None
    # The other fields that changed, each with its old and new value.
    fields: dict[str, tuple[object, object]]


@dataclass(frozen=True)
class Touched:
    kind: Kind
    title: str
    # That of a board or a collection, or of an item's file.
    name: str | None
    # A file or a note, as it is now.
    thing: File | Note | None
    # Oldest first.
    steps: list[Step]


def latest(actor: Actor, limit: int, *, prefix: str = "", as_of: datetime | None = None, skip: int = 0) -> list[Run]:
    """Those that were last active come first. With `as_of`, as they stood then."""
    within, activities = _within(actor, prefix), []
    for space in within:
        with reading(actor, space) as reader:
            start = last_event_before(reader, as_of + timedelta(milliseconds=1)) if as_of else owner_totals(reader)[0]
            activities.append(list(islice(runs_by_activity(reader, start, prefix), skip + limit)))
    ids = dict.fromkeys(run_id for _, run_id in merge(*activities, key=lambda each: each[0], reverse=True))
    return [run for run_id in islice(ids, skip, skip + limit) if (run := _whole(actor, within, run_id, prefix, as_of))]


def find(actor: Actor, run_id: str, prefix: str = "") -> Run | None:
    return _whole(actor, _within(actor, prefix), run_id, prefix, None)


def elsewhere(actor: Actor, run_id: str, prefix: str) -> list[str]:
    """The mounts of the shared spaces that a run changed, other than the one of this prefix."""
    others = [] if prefix else [space for space in spaces(actor) if space.mount and space != space_at(actor)]
    return [space.mount for space in others if _whole(actor, [space], run_id, "", None)]


def last_events(actor: Actor, run: Run, limit: int, prefix: str = "") -> list[Event]:
    """Newest first."""
    found = []
    for space in _within(actor, prefix):
        with reading(actor, space) as reader:
            found += events_down_from(reader, owner_totals(reader)[0], limit, all_kinds=True, prefix=prefix, run=run.id)
    return sorted(found, key=lambda event: event.at, reverse=True)[:limit]


def review(actor: Actor, wanted: Selection) -> list[Touched]:
    """Each thing that it changed, but for the files that have left the actor's sight. Files come first, by name."""
    found = []
    for space in spaces_of(actor, wanted):
        with reading(actor, space) as reader:
            for each in timelines(reader, wanted):
                if not each.file_name or space.shown(each.file_name):
                    steps = [step for stretch in reversed(each.stretches) if (step := _step(space, each, stretch))]
                    last, title, thing = each.stretches[0], title_of(space, each), _shown(space, each.thing)
                    name = None if thing else last.after.get("name") or last.before.get("name") or last.first.file_name
                    found.append(Touched(each.subject.kind, title, name, thing, steps))
    return sorted((each for each in found if each.steps), key=lambda each: (each.kind != "file", each.title))


def spaces_of(actor: Actor, wanted: Selection) -> list[Space]:
    """Those in which it changed something. Refuses if there are none."""
    counts = {}
    for space in _within(actor, wanted.prefix):
        with reading(actor, space) as reader:
            counts[space] = count_changes(reader, wanted)
    if not any(counts.values()):
        where = " under that prefix" if wanted.prefix else ""
        raise Refusal("not_found", f"No {'run' if wanted.run else 'change'}{where} has that id.", "list_changes")
    if not wanted.run and max(counts.values()) > 1:
        raise Refusal("ambiguous_change", "Two changes have that id. Add a prefix that only one of them is under.")
    return [space for space, count in counts.items() if count]


def title_of(space: Space, timeline: Timeline) -> str:
    """A file's name; for anything else, its kind and its name or id."""
    (kind, key, _), first = timeline.subject, timeline.stretches[-1].first
    if kind == "file":
        return next(filter(None, map(space.shown, (timeline.file_name, first.file_name, first.old_name))))
    if kind == "item":
        return f"{first.file_name} in collection {key}"
    return "standing instructions" if kind == "instructions" else f"{kind} {key}"


def _within(actor: Actor, prefix: str) -> list[Space]:
    return [space_at(actor, prefix)] if prefix else [space for space in spaces(actor) if space.folders]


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


def _shown(space: Space, thing: File | Note | None) -> File | Note | None:
    if isinstance(thing, File):
        return replace(thing, name=space.mount + thing.name)
    return thing and note_in_sight(space, thing)


def _step(space: Space, timeline: Timeline, stretch: Stretch) -> Step | None:
    before, after, kind = stretch.before, stretch.after, timeline.subject.kind
    is_new = before[NEW] or (kind == "file" and not space.shown(before["name"]))
    old, new = dict({} if is_new else before), dict(after)
    if kind == "file":
        old["name"], new["name"] = space.shown(old.get("name")), space.shown(new["name"])
    fields = {
        name: (old.get(name), new.get(name))
        for name in FIELDS[kind]
        if (old.get(name) or None) != (new.get(name) or None)
    }
    start, end = fields.pop("version", (None, None))
    if not (before[LIVE] or after[LIVE]) or (before[LIVE] == after[LIVE] and not fields and not end):
        return None
    outcome = "deleted" if not after[LIVE] else "created" if is_new else "changed" if before[LIVE] else "restored"
    return Step(outcome, (start or 0, end) if end else None, fields)
