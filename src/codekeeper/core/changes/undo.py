"""An undo turns events into the inverse Change, and records which events that took back. Later work stays."""

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from enum import IntEnum
from typing import Literal

from codekeeper import limits
from codekeeper.core.access import is_person, may_change, require_writable
from codekeeper.core.changes import file_steps, note_steps
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.following import MovedFolders
from codekeeper.core.changes.kinds import KINDS, Subject, rebuilt
from codekeeper.core.changes.plan import Plan
from codekeeper.core.changes.reverts import Overlap, Revert, blocked, revert_of
from codekeeper.core.changes.selections import spaces_of
from codekeeper.core.changes.timelines import LIVE, Timeline, timelines
from codekeeper.core.files import Labels, require_version
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import LABELS, File, file_at_event
from codekeeper.store.content.notes import Note
from codekeeper.store.content.runs import Selection
from codekeeper.store.content.versions import damaged_version, find_version
from codekeeper.store.spaces import Space
from codekeeper.text.content import Content
from codekeeper.text.edit.diff import with_hunk
from codekeeper.text.edit.follow import LineFollower
from codekeeper.text.edit.merge import merge

# Whether a change can be undone; has been; has to stay; or was put back by other means.
Standing = Literal["undoable", "undone", "stays", "gone"]


@dataclass(frozen=True)
class Undone:
    """This says what an undo came to. Files are given by name, and other records as `Timeline.title` gives them."""

    names: list[str] = field(default_factory=list)
    # What later work stands in the way of.
    kept: list[str] = field(default_factory=list)
    # What an earlier undo has taken back already.
    already: list[str] = field(default_factory=list)


@dataclass(frozen=True)
class _Assessment:
    """An assessment says what can be done about a selection in one space."""

    space: Space
    reverts: list[Revert]
    kept: list[Timeline]
    already: list[Timeline]
    # The records that are in the way of those that are kept.
    obstacles: set[Subject]


class _Phase(IntEnum):
    """Steps on notes, boards, collections and items go in this order, so that nothing is ever without its container."""

    REMOVE_CONTENTS = 0
    REMOVE_CONTAINERS = 1
    CHANGE_CONTAINERS = 2
    RETURN_CONTAINERS = 3
    CHANGE_CONTENTS = 4


@operation
def undo(plan: Plan, wanted: Selection, *, partial: bool = False) -> Undone:
    """Take back all of a selection or nothing; with `partial`, all of it that can be."""
    assessments = [_assess(plan, space, wanted, is_partial=partial) for space in spaces_of(plan.actor, wanted)]
    outcome = _outcome(assessments)
    if outcome.kept and not partial:
        raise _conflict(plan, wanted, assessments, outcome)
    plan.is_undo = True
    for assessment in assessments:
        _plan_space(plan, assessment.space, assessment.reverts)
    return outcome


@operation
def undo_hunk(plan: Plan, wanted: Selection, version: int, hunk: int) -> Undone:
    """Take back one hunk, counted from 0, of the difference that led the selection's one file to `version`."""
    space, timeline, old_version = _edit_leading_to(plan, wanted, version)
    assert isinstance(timeline.record, File)
    file = file_steps.to_change(plan, replace(timeline.record, name=space.mount + timeline.record.name))
    reader = plan.reader(space)
    old, new = (plan.text(require_version(reader, file, number)).text for number in (old_version, version))
    now = plan.text(file).text
    if not timeline.pending():
        return Undone(already=[file.name])
    text = without_hunk(old, new, now, hunk)
    if text is None:
        hint = "Later work overlaps those lines. Nothing was changed."
        raise Refusal("conflict", hint, None, names=[file.name])
    if text == now:
        return Undone(already=[file.name])
    plan.is_undo = True
    file_steps.revise(plan, file, file_steps.replace_with(text), event="restored")
    return Undone(names=[file.name])


def without_hunk(old: str, new: str, now: str, hunk: int) -> str | None:
    """Return today's text without one hunk of an earlier difference, or None if later work overlaps that."""
    return merge(new, with_hunk(old, new, hunk, all_but=True), now)


def standings_of(plan: Plan, space: Space, found: Sequence[Timeline], *, are_all: bool) -> dict[Subject, Standing]:
    """Tell what an undo would do with each of these timelines, without planning a step.

    Unless they are all of their selection, one that is left out may free a name, so taken names are not looked for.
    """
    assessment = _assess_each(plan, space, found, is_partial=True)
    if are_all:
        assessment = _assess_together(plan, assessment)
    standings: dict[Subject, Standing] = {each.subject: "undone" for each in assessment.already}
    for timeline in assessment.kept:
        standings[timeline.subject] = "stays"
    for revert in assessment.reverts:
        standings[revert.subject] = "undoable" if revert.has_effect else "gone"
    return standings


def _edit_leading_to(plan: Plan, wanted: Selection, version: int) -> tuple[Space, Timeline, int]:
    """Return the space and the timeline of the selection's file, and the version from which an edit led to this one."""
    if not wanted.file_key:
        raise _no_such_hunk()
    for space in spaces_of(plan.actor, wanted):
        for timeline in timelines(plan.reader(space), wanted):
            if timeline.subject.kind != "file" or space.shown(timeline.file_name) is None:
                continue
            for streak in timeline.streaks(timeline.selected):
                is_edit = streak.before[LIVE] and streak.before["version"] != version and not streak.crosses_fence
                if is_edit and streak.after["version"] == version:
                    return space, timeline, streak.before["version"]
    raise _no_such_hunk()


def _no_such_hunk() -> Refusal:
    return Refusal("not_found", "The diff has no such hunk.")


def _assess(plan: Plan, space: Space, wanted: Selection, *, is_partial: bool) -> _Assessment:
    found = timelines(plan.reader(space), wanted)
    if not (found or wanted.file_key or wanted.until is not None or is_partial):
        raise Refusal("cannot_undo", "A purge or a redaction cannot be undone, and nothing else is left of it.")
    return _assess_together(plan, _assess_each(plan, space, found, is_partial=is_partial))


def _assess_each(plan: Plan, space: Space, found: Sequence[Timeline], *, is_partial: bool) -> _Assessment:
    reverts: dict[Subject, Revert] = {}
    kept = []
    already = []
    for timeline in found:
        pending = timeline.pending()
        if not pending:
            already.append(timeline)
            continue
        try:
            reverts[timeline.subject] = _allowed_revert(plan, space, timeline, pending)
        except Overlap:
            kept.append(timeline)
        except Refusal as refusal:
            if not is_partial or refusal.code == "storage_unavailable":
                raise
            kept.append(timeline)
    return _Assessment(space, list(reverts.values()), kept, already, set())


def _assess_together(plan: Plan, alone: _Assessment) -> _Assessment:
    """Keep those reverts back that cannot be made beside the rest. One that stays may keep its name from another."""
    space = alone.space
    reverts = {each.subject: each for each in alone.reverts}
    kept = list(alone.kept)
    obstacles = set()
    while True:
        effective = {subject: revert for subject, revert in reverts.items() if revert.has_effect}
        stuck = list(blocked(plan, space, effective))
        if not stuck:
            break
        kept += [reverts.pop(subject).timeline for subject, _ in stuck]
        obstacles |= {obstacle for _, obstacle in stuck if obstacle}
    return _Assessment(space, list(reverts.values()), kept, alone.already, obstacles)


def _allowed_revert(plan: Plan, space: Space, timeline: Timeline, pending: set[int]) -> Revert:
    """Work out a revert that the actor may make and the store can hold. Raises Overlap or refuses."""
    kind = timeline.subject.kind
    if timeline.file_name:
        name = space.shown(timeline.file_name)
        if name is None:
            raise Overlap
        require_writable(plan.actor, space, name)
    if min(pending) <= timeline.fence:
        raise Overlap
    if kind == "instructions" and not is_person(plan.actor):
        raise Refusal("cannot_undo", "It changed the standing instructions, which only their user can undo.")

    revert = revert_of(plan, space, timeline, timeline.streaks(pending))
    text = revert.wanted.get("version")
    if kind == "file" and not may_change(space, revert.wanted["name"]):
        raise Overlap
    if kind == "note" and isinstance(text, str) and (not text.strip() or len(text) > limits.NOTE_CHARS):
        raise Overlap
    return revert


def _outcome(assessments: Sequence[_Assessment]) -> Undone:
    outcome = Undone()
    for each in assessments:
        outcome.names.extend(revert.timeline.title(each.space) for revert in each.reverts if revert.has_effect)
        outcome.kept.extend(timeline.title(each.space) for timeline in each.kept)
        outcome.already.extend(timeline.title(each.space) for timeline in each.already)
    return outcome


def _conflict(plan: Plan, wanted: Selection, assessments: Sequence[_Assessment], outcome: Undone) -> Refusal:
    """Word the refusal. What is in the way may be no later work, but another part of the same run."""
    companions = []
    for each in assessments:
        if each.obstacles and (wanted.prefix or wanted.file_key):
            everything = timelines(plan.reader(each.space), replace(wanted, prefix="", file_key=None))
            in_the_way = [timeline for timeline in everything if timeline.subject in each.obstacles]
            companions += [timeline.title(each.space) for timeline in in_the_way if timeline.pending()]
    if companions:
        hint = f"{outcome.kept[0]} can be undone only together with {companions[0]}. Nothing was changed."
        return Refusal("conflict", hint, None, names=list(dict.fromkeys([*outcome.kept, *companions])))
    places = len(outcome.kept) + len(outcome.names)
    hint = f"Later work overlaps it in {len(outcome.kept)} of {places} places. Nothing was changed."
    if outcome.names:
        return Refusal("conflict", hint, "partial_undo", names=outcome.kept)
    return Refusal("conflict", hint, None, names=outcome.kept)


def _plan_space(plan: Plan, space: Space, reverts: Sequence[Revert]) -> None:
    effective = [each for each in reverts if each.has_effect]
    of_files = [each for each in effective if each.subject.kind == "file"]
    others = [each for each in effective if each.subject.kind != "file"]
    _plan_files(plan, space, of_files)
    for revert in sorted(others, key=_phase):
        if revert.subject.kind == "note":
            _plan_note(plan, space, revert)
        else:
            _plan_plain_record(plan, space, revert)

    if any("name" in each.changes for each in of_files):
        plan.keep(MovedFolders(is_undo=True), space)
    if any(each.leaves for each in of_files):
        # The file may be put in a collection meanwhile.
        plan.depend_on_other_records(space)
    for revert in reverts:
        if revert.timeline.record:
            plan.depend_on(revert.timeline.record, space)
        plan.mark_undone(revert.subject, sorted(revert.timeline.pending()), space)


def _plan_files(plan: Plan, space: Space, reverts: Sequence[Revert]) -> None:
    files = {}
    for revert in reverts:
        stored = revert.timeline.record
        assert isinstance(stored, File)
        files[revert.subject] = stored
        if space.mount:
            files[revert.subject] = replace(stored, name=space.mount + stored.name)
    rewritten = [files[each.subject] for each in reverts if "version" in each.changes]
    if len(rewritten) > limits.BULK_FILES or sum(file.size for file in rewritten) > limits.BULK_BYTES:
        most = limits.BULK_BYTES // limits.MIB
        hint = f"One undo rewrites at most `max` files and {most} MiB. Take a prefix at a time."
        raise Refusal("too_many_files", hint, max=limits.BULK_FILES)

    # Those that leave go first, so that their names are free.
    for revert in reverts:
        if revert.leaves:
            file_steps.trash(plan, _with_old_content(plan, files[revert.subject], revert))
    staying = [each for each in reverts if not each.leaves]
    placed = file_steps.place_all(plan, {files[each.subject]: space.mount + each.wanted["name"] for each in staying})
    for revert, file in zip(staying, placed, strict=True):
        _with_old_content(plan, file, revert)


def _with_old_content(plan: Plan, file: File, revert: Revert) -> File:
    """Give a file its earlier text and labels."""
    changes = revert.changes
    old_labels = {label: changes.get(label) for label in LABELS}
    if changes or revert.returns:
        # A rename may have changed the language.
        old_labels["language"] = revert.wanted["language"]
    labels = Labels(**old_labels)
    text = changes.get("version")
    if text is None:
        return file_steps.relabel(plan, file, labels).file
    if isinstance(text, int):
        text = file_steps.body_of(plan, require_version(plan.reader(file.name), file, text))
    return file_steps.overwrite(plan, file, text, labels=labels, event="restored").file


def _phase(revert: Revert) -> _Phase:
    is_container = revert.subject.kind in ("board", "collection")
    if revert.leaves:
        return _Phase.REMOVE_CONTAINERS if is_container else _Phase.REMOVE_CONTENTS
    if not is_container:
        return _Phase.CHANGE_CONTENTS
    return _Phase.RETURN_CONTAINERS if revert.returns else _Phase.CHANGE_CONTAINERS


def _plan_note(plan: Plan, space: Space, revert: Revert) -> None:
    note = plan.load(revert.subject, space)
    assert isinstance(note, Note)
    changes = dict(revert.changes)
    text = changes.pop("version", None)
    if isinstance(text, int):
        version = find_version(plan.reader(space), note.id, text)
        if version is None:
            raise damaged_version(text)
        text = plan.text(version).text
    if "line" in changes:
        changes |= {"line": _line_today(plan, space, note, revert), "lost_from": None}
    if revert.leaves:
        event = "note_deleted"
        changes["deleted_at"] = plan.now
    elif revert.returns:
        event = "note_restored"
        changes["deleted_at"] = None
    else:
        event = "note_restored" if text else "note_edited"
    content = Content(text) if text else None
    note_steps.change(plan, note, event, changes, content)


def _line_today(plan: Plan, space: Space, note: Note, revert: Revert) -> int | None:
    """Return where the line is now that the note was on before it was moved."""
    line = revert.wanted["line"]
    file = plan.load(Subject("file", note.file_key or ""), space)
    if not line or not isinstance(file, File) or file.media_type:
        return None
    first_move = [each for each in revert.streaks if each.before["line"] != each.after["line"]][-1]
    then = file_at_event(plan.reader(space).unbounded(), file, first_move.first.number)
    if then is None or then.media_type:
        return None
    return LineFollower(plan.text(then).text, plan.text(file).text).follow(line)


def _plan_plain_record(plan: Plan, space: Space, revert: Revert) -> None:
    """Plan the step for a board, a collection, an item or the instructions."""
    subject = revert.subject
    before = revert.timeline.record
    if not revert.wanted[LIVE]:
        plan.put(before, None)
    elif before is not None:
        changes = dict(revert.changes)
        if hasattr(before, "updated_at"):
            changes["updated_at"] = plan.now
        plan.put(before, replace(before, **changes))
    else:
        # The log kept all but what the subject itself says, and what is counted anew.
        unlogged = {"id": subject.id, "collection_id": subject.id, "updated_at": plan.now, "items_count": 0}
        file = None
        if subject.file_key:
            file = plan.load(Subject("file", subject.file_key), space)
        plan.put(None, rebuilt(KINDS[subject.kind], {**unlogged, "file": file, **revert.wanted}))
