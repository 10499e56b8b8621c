"""Taking back a change or a whole run, as one new change. What others did since stays."""

import secrets
from collections.abc import Callable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from codekeeper import limits
from codekeeper.core.access import Actor, require_writable
from codekeeper.core.files import Labels, content_of, require_version
from codekeeper.core.plans import Plan, write_files
from codekeeper.core.reverts import Overlap, Revert, blocked, reverted
from codekeeper.core.runs import spaces_of, title_of
from codekeeper.core.timelines import LIVE, Kind, Subject, Timeline, timelines
from codekeeper.refusal import Refusal
from codekeeper.store.content import collections, notes
from codekeeper.store.content.events import owner_totals, record_event
from codekeeper.store.content.files import File, file_at_event, find_by_key
from codekeeper.store.content.notes import Note
from codekeeper.store.content.runs import Selection, has_other_events_after
from codekeeper.store.content.versions import find_version
from codekeeper.store.database import Reader, Stale, Writer
from codekeeper.store.identity.users import update_user
from codekeeper.text.content import Content
from codekeeper.text.edit.follow import Follower


@dataclass(frozen=True)
class Undone:
    """Files by name, and other things as `title_of` gives them."""

    names: list[str] = field(default_factory=list)
    # What later work stands in the way of.
    kept: list[str] = field(default_factory=list)


def undo(actor: Actor, wanted: Selection, *, partial: bool = False, dry_run: bool = False) -> Undone:
    """All of it or nothing; with `partial`, all that can be."""
    outcomes: dict[str, Undone] = {}

    def fill(plan: Plan) -> None:
        reader, as_of = plan.reader, owner_totals(plan.reader)[0]
        if not (found := timelines(reader, wanted)) and not wanted.file_key and not partial:
            raise Refusal("cannot_undo", "A purge cannot be undone, and nothing else is left of it.")
        reverts, kept = _settled(actor, reader, found, is_partial=partial)
        outcome = Undone([title_of(reader.space, each.timeline) for each in reverts], kept)
        if kept and not partial:
            hint = f"Later work overlaps it in {len(kept)} of {len(kept) + len(reverts)} places. Nothing was changed."
            raise Refusal("conflict", hint, "partial_undo" if reverts else None, names=kept)
        outcomes[reader.space.mount], plan.is_undo = outcome, True
        if not dry_run:
            _plan(plan, reverts, as_of)

    write_files(actor, (), fill, places=spaces_of(actor, wanted), dry_run=dry_run)
    every = outcomes.values()
    return Undone([name for each in every for name in each.names], [name for each in every for name in each.kept])


def preview(actor: Actor, wanted: Selection) -> Undone:
    """What is left to undo, and what cannot be, whatever the reason."""
    return undo(actor, wanted, partial=True, dry_run=True)


def _settled(
    actor: Actor, reader: Reader, found: Sequence[Timeline], *, is_partial: bool
) -> tuple[list[Revert], list[str]]:
    """What can be taken back together, and the titles of the rest."""
    reverts, kept, whole = dict[Subject, Revert](), list[Timeline](), reader.unbounded()
    for timeline in found:
        try:
            _check_allowed(actor, reader, timeline)
            if revert := reverted(whole, timeline):
                _check_possible(reader, revert)
                reverts[timeline.subject] = revert
        except (Overlap, Refusal) as error:
            if isinstance(error, Refusal) and (not is_partial or error.code == "storage_unavailable"):
                raise
            kept.append(timeline)
    # One that stays may keep its name or its contents from another.
    while stuck := list(blocked(whole, reverts)):
        kept += [reverts.pop(subject).timeline for subject in stuck]
    return list(reverts.values()), [title_of(reader.space, each) for each in kept]


def _check_allowed(actor: Actor, reader: Reader, timeline: Timeline) -> None:
    if timeline.file_name:
        if (name := reader.space.shown(timeline.file_name)) is None:
            raise Overlap
        require_writable(actor, reader.space, name)
    if timeline.subject.kind == "instructions" and actor.is_agent:
        raise Refusal("cannot_undo", "It changed the standing instructions, which only their user can undo.")
    if not timeline.is_complete:
        hint = "It was made by an earlier release, which did not record all that it replaced. Nothing was changed."
        raise Refusal("cannot_undo", hint, names=[title_of(reader.space, timeline)])


def _check_possible(reader: Reader, revert: Revert) -> None:
    kind, text = revert.timeline.subject.kind, revert.wanted.get("version")
    if kind == "file" and not revert.wanted["name"].startswith(reader.space.writable):
        raise Overlap
    if kind == "note" and isinstance(text, str) and (not text.strip() or len(text) > limits.NOTE_CHARS):
        raise Overlap


def _plan(plan: Plan, reverts: Sequence[Revert], as_of: int) -> None:
    of_files = [each for each in reverts if each.timeline.subject.kind == "file"]
    others = [each for each in reverts if each.timeline.subject.kind != "file"]
    _plan_files(plan, of_files)

    def store_others(writer: Writer) -> None:
        if has_other_events_after(writer, as_of):
            raise Stale
        for revert in sorted(others, key=_turn):
            _STORE[revert.timeline.subject.kind](writer, revert)

    if others or any(each.leaves for each in of_files):
        plan.also(store_others)


def _plan_files(plan: Plan, reverts: Sequence[Revert]) -> None:
    mount = plan.reader.space.mount
    things = (each.timeline.thing for each in reverts)
    files = {file.key: replace(file, name=mount + file.name) for file in things if isinstance(file, File)}
    by_key = dict(zip(files, reverts, strict=True))
    rewritten = [files[key] for key, each in by_key.items() if "version" in each.changes]
    if len(rewritten) > limits.BULK_FILES or sum(file.size for file in rewritten) > limits.BULK_BYTES:
        hint = f"One undo rewrites at most `max` files and {limits.BULK_BYTES >> 20} MiB. Take a prefix at a time."
        raise Refusal("too_many_files", hint, max=limits.BULK_FILES)
    # Those that leave go first, so that their names are free.
    for key in (key for key, each in by_key.items() if each.leaves):
        plan.trash(_restored(plan, files[key], by_key[key]))
    names = {key: mount + each.wanted["name"] for key, each in by_key.items() if not each.leaves}
    _rename(plan, files, {key: name for key, name in names.items() if not by_key[key].returns})
    for key, name in names.items():
        _restored(plan, plan.untrash(files[key], name) if by_key[key].returns else files[key], by_key[key])


def _rename(plan: Plan, files: dict[str, File], names: Mapping[str, str]) -> None:
    """Each once its new name is free. Where they form a ring, one steps aside first."""
    waiting = {files[key].name: key for key, name in names.items() if name != files[key].name}
    while waiting:
        chain = [waiting.popitem()[1]]
        while holder := waiting.pop(names[chain[-1]], None):
            chain.append(holder)
        if names[chain[-1]] == (first := files[chain[0]]).name:
            files[first.key] = plan.rename(first, first.name[: first.name.rfind("/") + 1] + secrets.token_hex(8))
        for key in reversed(chain):
            files[key] = plan.rename(files[key], names[key])


def _restored(plan: Plan, file: File, revert: Revert) -> File:
    """With its earlier text and labels."""
    changes = revert.changes
    # A rename may have changed the language.
    language = revert.wanted["language"] if changes or revert.returns else None
    labels = Labels(language, changes.get("description"), changes.get("tags"))
    if (text := changes.get("version")) is None:
        return plan.relabel(file, labels)
    whole = text if isinstance(text, str) else plan.whole(require_version(plan.reader, file, text))
    return plan.overwrite(file, whole, labels=labels, kind="restored")


def _turn(revert: Revert) -> tuple[int, bool]:
    """What leaves goes first, contents before their homes; then the rest, homes before their contents."""
    is_home = revert.timeline.subject.kind in ("board", "collection")
    return (int(is_home), False) if revert.leaves else (3 - is_home, revert.returns)


def _store_note(writer: Writer, revert: Revert) -> None:
    note, changes = notes.find_note(writer, revert.timeline.subject.id), revert.changes
    assert note
    if isinstance(text := changes.pop("version", None), int):
        version = find_version(writer, note.id, text)
        text = version and content_of(writer, version).text
    if "line" in changes:
        changes |= {"line": _line_today(writer, note, revert), "lost_from": None}
    if revert.leaves or revert.returns:
        changes["deleted_at"] = writer.now if revert.leaves else None
    kind = "note_deleted" if revert.leaves else "note_restored" if revert.returns or text else "note_edited"
    notes.update_note(writer, note, kind, changes, Content(text) if text else None)


def _line_today(reader: Reader, note: Note, revert: Revert) -> int | None:
    """Where the line is that the note was on before it was moved."""
    line, file = revert.wanted["line"], find_by_key(reader, note.file_key or "")
    moved = [each for each in revert.timeline.stretches if each.before["line"] != each.after["line"]][-1]
    then = file and file_at_event(reader.unbounded(), file, moved.first.number)
    if not (line and file and then) or file.media_type or then.media_type:
        return None
    return Follower(content_of(reader, then).text, content_of(reader, file).text).follow(line)


def _store_board(writer: Writer, revert: Revert) -> None:
    board_id, wanted = revert.timeline.subject.id, revert.wanted
    if (board := notes.find_board(writer, "id", board_id)) is None:
        notes.insert_board(writer, wanted["name"], was=(board_id, wanted["number"]))
    elif wanted[LIVE]:
        notes.rename_board(writer, board, wanted["name"])
    else:
        notes.delete_board(writer, board)


def _store_collection(writer: Writer, revert: Revert) -> None:
    collection_id, wanted = revert.timeline.subject.id, revert.wanted
    if (collection := collections.find_collection(writer, "id", collection_id)) is None:
        created_at, was = datetime.fromisoformat(wanted["created_at"]), (collection_id, wanted["number"])
        collections.insert_collection(writer, wanted["name"], wanted["description"], created_at, writer.now, was=was)
    elif wanted[LIVE]:
        collections.update_collection(writer, collection, revert.changes)
    else:
        collections.delete_collection(writer, collection)


def _store_item(writer: Writer, revert: Revert) -> None:
    (_, collection_id, file_key), wanted = revert.timeline.subject, revert.wanted
    collection, file = collections.find_collection(writer, "id", collection_id), find_by_key(writer, file_key)
    assert collection and file
    if (item := collections.find_item(writer, collection, "key", file_key)) is None:
        at, was = datetime.fromisoformat(wanted["added_at"]), (wanted["id"], wanted["number"])
        collections.insert_item(writer, collection, file, wanted["folder"], wanted["note"], at, was=was)
    elif wanted[LIVE]:
        collections.update_item(writer, collection, item, revert.changes)
    else:
        collections.delete_item(writer, collection, item)


def _store_instructions(writer: Writer, revert: Revert) -> None:
    update_user(writer.connection, writer.owner_id, instructions=revert.wanted["instructions"] or None)
    record_event(writer, "instructions_edited", {"instructions": revert.timeline.now["instructions"]})


_STORE: dict[Kind, Callable[[Writer, Revert], None]] = {
    "note": _store_note,
    "board": _store_board,
    "collection": _store_collection,
    "item": _store_item,
    "instructions": _store_instructions,
}
