"""A change to saved files, worked out in full before its transaction, which then only checks and stores it."""

import secrets
from collections.abc import Callable, Iterable, Mapping, Sequence
from contextlib import ExitStack
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache, partial
from itertools import chain
from typing import Any

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.core.access import Actor, reading, require_writable, space_at, writable_space
from codekeeper.core.files import NO_LABELS, Labels, attachment_of, content_of, current, missing_file
from codekeeper.core.writes import UNGUARDED, Guard, conflict, optimistically_across
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File, FileStep, find_file, store_files, version_fields
from codekeeper.store.content.notes import Anchor, anchors_of, files_with_anchors, move_anchors
from codekeeper.store.content.versions import Packed, Version, latest_with_hash, pack_version
from codekeeper.store.database import Reader, Stale, Writer
from codekeeper.store.spaces import Space
from codekeeper.text.content import Content, file_content
from codekeeper.text.data.syntax import syntax_warning
from codekeeper.text.edit.diff import changed_lines, unified_diff
from codekeeper.text.edit.follow import Follower, follow_lines
from codekeeper.text.edit.merge import merge
from codekeeper.text.edit.replace import Edited
from codekeeper.text.languages import language_of
from codekeeper.text.media import Attachment
from codekeeper.text.names import clean_name

# A longer line is not remembered, so only an exact undo gives it its note back.
REMEMBERED_CHARS = 1_000

# Gives a file's new text, from one of its versions.
Edit = Callable[[Content], Edited]


@dataclass(frozen=True)
class Saved:
    """What a write did to one file."""

    file: File
    # None for a new file.
    before: File | None
    replacements: int = 0
    changed_lines: Sequence[tuple[int, int]] = ()
    merged: bool = False
    # Only of a dry run, which stores nothing.
    diff: str | None = None
    # Harm that the change may have done, such as breaking a data file's syntax.
    warning: str | None = None

    @property
    def changed_text(self) -> bool:
        return self.before is None or self.before.sha256 != self.file.sha256


def write_files(
    actor: Actor,
    names: Iterable[str],
    fill: Callable[["Plan"], object],
    *,
    places: Iterable[str | Space] = (),
    dry_run: bool = False,
) -> list[Saved]:
    """Stores all that `fill` puts in a plan, or nothing. `fill` runs again if what it read has changed meanwhile.

    It fills one plan for each space that `names` and `places` are in; with neither, for the actor's own.
    Within a process, writes to the same `names` take turns, since all but one would be worked out in vain.
    """
    named = {name: writable_space(actor, name) for name in names}
    spaces = [*dict.fromkeys([*named.values(), *(writable_space(actor, place) for place in places)])]
    spaces, runtime = spaces or [writable_space(actor, space_at(actor))], actor.runtime
    with ExitStack() as held:
        for turn in sorted({f"{space.owner_id}/{space.stored(name)}" for name, space in named.items()}):
            held.enter_context(runtime.file_turns[turn])
        wait_for_room = cache(lambda: held.enter_context(runtime.large_writes))

        def planned(reader: Reader) -> Plan:
            fill(plan := Plan(actor, reader, wait_for_room, dry_run=dry_run))
            return plan

        def previewed(space: Space) -> list[Saved]:
            with reading(actor, space) as reader:
                return planned(reader).saved

        if dry_run:
            return [*chain(*map(previewed, spaces))]
        return [*chain(*optimistically_across(actor, lambda reader: planned(reader).store, spaces))]


class Plan:
    """Steps on files. Each sees the files as those before it leave them, and keeps only a packed version in memory."""

    def __init__(self, actor: Actor, reader: Reader, wait_for_room: Callable[[], object], *, dry_run: bool) -> None:
        self.reader = reader
        self.saved: list[Saved] = []
        self.is_undo = False
        self._check_right = partial(require_writable, actor, reader.space)
        self._wait_for_room = wait_for_room
        self._dry_run = dry_run
        self._steps: list[FileStep] = []
        self._followers: list[tuple[str, Callable[[set[Anchor]], dict[Anchor, Anchor]]]] = []
        self._noted = cache(lambda: files_with_anchors(reader))
        self._extras: list[Callable[[Writer], object]] = []
        self._named: dict[str, File | None] = {}
        self._pending: dict[tuple[str, int], Packed] = {}
        # For each file, where the steps so far leave its notes.
        self._anchors: dict[str, Callable[[], set[Anchor]]] = {}

    def find(self, name: str) -> File | None:
        name = clean_name(name)
        return self._named[name] if name in self._named else find_file(self.reader, name)

    def get(self, file: str | File) -> File:
        """A live file, by its name or as it was found earlier."""
        if isinstance(file, File):
            return current(self.reader, file)
        if found := self.find(file):
            return found
        raise missing_file(self.reader, file)

    def text(self, file: File | Version) -> Content:
        self._weigh(file.size)
        return content_of(self.reader, file, self._pending)

    def whole(self, file: File) -> str | Attachment:
        """What `create` or `overwrite` takes to make that version again."""
        self._weigh(file.size)
        return attachment_of(self.reader, file, self._pending) if file.media_type else self.text(file).text

    def check(self, file: File, guard: Guard) -> File:
        """For a step that has nothing to merge."""
        if not guard.admits(file.sha256):
            raise self._conflict(file, guard)
        return file

    def create(
        self,
        name: str,
        whole: str | Attachment,
        labels: Labels = NO_LABELS,
        times: tuple[datetime, datetime] | None = None,
    ) -> File:
        """`times` are when it was created and last changed elsewhere."""
        content, name, key = self._content(whole), self._free(name), secrets.token_hex(8)
        packed = self._pack(key, 1, content, None)
        file = File(key, name, language_of(name), **version_fields(packed))
        file = replace(file, **_new_labels(file, labels, 1))
        self._anchors[file.key] = set

        dates = dict(zip(("created_at", "updated_at"), times, strict=True)) if times else {}
        diff = self._diff(name, "", whole if isinstance(whole, str) else "")
        return self._add(Saved(file, None, diff=diff), "created", dates, packed)

    def overwrite(
        self,
        file: File,
        whole: str | Attachment,
        guard: Guard = UNGUARDED,
        labels: Labels = NO_LABELS,
        *,
        kind: str = "edited",
    ) -> File:
        """Replaces all of a file, which may so turn from text into an attachment or back. Only texts are merged."""
        if isinstance(whole, str) and not file.media_type:
            return self.revise(file, replace_with(whole), guard, labels, kind=kind)
        self._check_right(file.name)
        self.check(file, guard)
        self._weigh(file.size)
        content, facts = self._content(whole), Saved(file, file, diff=self._diff(file.name, "", ""))
        if content.sha256 == file.sha256 and file.media_type and isinstance(content, Attachment):
            return self._add(facts, "described", _new_labels(file, labels, file.version))
        # To notes on lines, an attachment is an empty text.
        before = Content("") if file.media_type else self.text(file)
        after = content if isinstance(content, Content) else Content("")
        self._followers.append((file.key, self._follower(file, before, after, Edited(after.text, 0, []))))
        packed = self._pack(file.key, file.version + 1, content, None)
        return self._add(facts, kind, version_fields(packed) | _new_labels(file, labels, packed.number), packed)

    def revise(
        self, file: File, edit: Edit, guard: Guard = UNGUARDED, labels: Labels = NO_LABELS, *, kind: str = "edited"
    ) -> File:
        """The same text again makes no version. Refuses an attachment."""
        self._check_right(file.name)
        before = self.text(file)
        edited, merged = self._edited(file, before, edit, guard)
        self._weigh(len(edited.text))
        after = file_content(edited.text)
        diff = self._diff(file.name, before.text, after.text)
        warning = syntax_warning(file.name, before.text, after.text) or edited.warning
        facts = Saved(file, file, edited.replacements, edited.changed_lines, merged, diff, warning)
        if after.sha256 == file.sha256:
            return self._add(facts, "described", _new_labels(file, labels, file.version))
        self._followers.append((file.key, self._follower(file, before, after, edited)))
        packed = self._pack(file.key, file.version + 1, after, before)
        return self._add(facts, kind, version_fields(packed) | _new_labels(file, labels, packed.number), packed)

    def relabel(self, file: File, labels: Labels) -> File:
        return self._add(Saved(file, file), "described", _new_labels(file, labels, file.version))

    def touch(self, file: File) -> File:
        """Records an event, for a change to something that the file's row does not hold."""
        return self._add(Saved(file, file), "described", {"language": file.language})

    def rename(self, file: File, name: str) -> File:
        changes = {} if clean_name(name) == file.name else _renamed(file, self._free(name))
        return self._add(Saved(file, file), "renamed", changes)

    def trash(self, file: File) -> File:
        return self._add(Saved(file, file), "deleted", {"deleted_at": now()})

    def untrash(self, file: File, name: str | None = None) -> File:
        return self._add(
            Saved(file, file), "restored", {"deleted_at": None, **_renamed(file, self._free(name or file.name))}
        )

    def also(self, step: Callable[[Writer], object]) -> None:
        """Something else that is stored in the same transaction, after the files."""
        self._extras.append(step)

    def store(self, writer: Writer) -> list[Saved]:
        writer.is_undo = self.is_undo
        steps = [step for step in self._steps if step.changes or step.packed]
        stored = iter(store_files(writer, steps) if steps else ())
        newest: dict[str, File] = {}
        results = []
        for saved, step in zip(self.saved, self._steps, strict=True):
            key = step.file.key
            newest[key] = next(stored) if step.changes or step.packed else newest.get(key, step.file)
            results.append(replace(saved, file=newest[key]))
        noted = files_with_anchors(writer) if len(self._followers) > 1 else newest
        for key, follow in self._followers:
            anchors = anchors_of(writer, key) if key in noted else {}
            if not (moves := follow(set(anchors.values()))).keys() >= set(anchors.values()):
                raise Stale
            move_anchors(writer, {note_id: moves[old] for note_id, old in anchors.items() if moves[old] != old})
        for extra in self._extras:
            extra(writer)
        return results

    def _add(self, saved: Saved, kind: str, changes: Mapping[str, Any], packed: Packed | None = None) -> File:
        self._check_right(saved.file.name)
        self._steps.append(FileStep(saved.file, kind, changes, packed))
        file = replace(saved.file, **changes)
        if saved.before and not saved.before.deleted_at:
            self._named[saved.before.name] = None
        if not file.deleted_at:
            self._named[file.name] = file
        self.saved.append(replace(saved, file=file))
        return file

    def _edited(self, file: File, newest: Content, edit: Edit, guard: Guard) -> tuple[Edited, bool]:
        """The edit's result, and whether it had to be merged with what others wrote since the guard's version."""
        if guard.admits(file.sha256):
            return edit(newest), False
        base = latest_with_hash(self.reader, file.key, guard.sha256 or "") if guard.merge else None
        if base is None or base.media_type:
            raise self._conflict(file, guard)
        edited = edit(original := self.text(base))
        merged = merge(original.text, file_content(edited.text).text, newest.text)
        if merged is None:
            raise self._conflict(file, guard, overlapping=True)
        return replace(edited, text=merged, changed_lines=changed_lines(newest.text, merged), steps=()), True

    def _conflict(self, file: File, guard: Guard, *, overlapping: bool = False) -> Refusal:
        return conflict(self.reader, file, guard, lambda base: self.text(base or file).text, overlapping=overlapping)

    def _content(self, whole: str | Attachment) -> Content | Attachment:
        self._weigh(len(whole if isinstance(whole, str) else whole.data))
        return file_content(whole) if isinstance(whole, str) else whole

    def _pack(self, key: str, number: int, content: Content | Attachment, last: Content | None) -> Packed:
        packed = self._pending[key, number] = pack_version(self.reader, key, number, content, last, self._pending)
        if isinstance(content, Content):
            self.reader.contents.put(content.sha256, content)
        return packed

    def _follower(
        self, file: File, before: Content, after: Content, edited: Edited
    ) -> Callable[[set[Anchor]], dict[Anchor, Anchor]]:
        """Tells where notes on lines go. For one small file that is left to the transaction, which saves a query."""
        earlier = self._anchors.get(file.key, lambda: set(anchors_of(self.reader, file.key).values()))
        if not self.saved and max(len(before.data), len(after.data)) <= limits.SMALL_TEXT_BYTES:
            self._anchors[file.key] = lambda: set(_moves(before, after, edited, earlier()).values())
            return partial(_moves, before, after, edited)
        moves = _moves(before, after, edited, earlier()) if file.key in self._noted() else {}
        self._anchors[file.key] = lambda: set(moves.values())
        return lambda _anchors: moves

    def _diff(self, name: str, old: str, new: str) -> str | None:
        return unified_diff(name, old, new) if self._dry_run else None

    def _free(self, name: str) -> str:
        self._check_right(clean_name(name))
        if holder := self.find(name):
            about = {"file_name": holder.name, "version": holder.version}
            raise Refusal("file_exists", "A file has that name.", "save_over", **about)
        return clean_name(name)

    def _weigh(self, size: int) -> None:
        """Large work takes turns, which bounds memory. Whoever holds the lock must not wait for a turn."""
        if size > limits.SMALL_TEXT_BYTES and not isinstance(self.reader, Writer):
            self.reader.release()
            self._wait_for_room()


def replace_with(text: str) -> Edit:
    return lambda _content: Edited(text, 0, [])


def _renamed(file: File, name: str) -> dict[str, Any]:
    """A language that came from the old name follows the new one; a chosen one stays."""
    was_chosen = file.language != language_of(file.name)
    return {"name": name, "language": file.language if was_chosen else language_of(name)}


def _new_labels(file: File, labels: Labels, version: int) -> dict[str, Any]:
    changes = {label: value for label, value in vars(labels).items() if value not in (None, getattr(file, label))}
    return changes | {"described_at_version": version} if "description" in changes else changes


def _moves(before: Content, after: Content, edited: Edited, anchors: set[Anchor]) -> dict[Anchor, Anchor]:
    if not anchors:
        return {}
    places = follow_lines(
        before.text, after.text, {each.line for each in anchors if each.lost_from is None}, edited.steps
    )
    follower = cache(lambda: Follower(before.text, after.text))

    def moved(anchor: Anchor) -> Anchor:
        if anchor.lost_from is None:
            line = places[anchor.line]
            return Anchor(line) if line else Anchor(anchor.line, before.sha256, _telling_text(before, anchor.line))
        if anchor.lost_from == after.sha256:
            return Anchor(anchor.line)
        line = follower().added(anchor.lost_text, near=anchor.line) if anchor.lost_text else None
        return Anchor(line) if line else anchor

    return {anchor: moved(anchor) for anchor in anchors}


def _telling_text(content: Content, line: int) -> str | None:
    """None for a blank line or a lone bracket: one that turns up later is not this one."""
    text = content.text[content.lines.start(line) : content.lines.end(line)].strip()
    return text if len(text) <= REMEMBERED_CHARS and any(map(str.isalnum, text)) else None
