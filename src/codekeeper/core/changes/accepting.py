"""This module merges what was proposed into a plan, round whatever was written since the work began."""

from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass, replace
from typing import Any

from codekeeper import limits
from codekeeper.core.changes import file_steps, note_steps
from codekeeper.core.changes.kinds import Subject, governing_name, plain_fields, subject_of
from codekeeper.core.changes.merge import TEXT, Dispute, merge_field
from codekeeper.core.changes.plan import Plan
from codekeeper.core.changes.proposing import ProposedChange, is_live
from codekeeper.core.changes.steps import Record
from codekeeper.core.changes.wording import Phrase, phrases_of, title_of, value_of
from codekeeper.core.files import Labels
from codekeeper.refusal import Refusal
from codekeeper.store.content.collections import Collection, CollectionItem, find_collection
from codekeeper.store.content.files import LABELS, File, files_by_key
from codekeeper.store.content.notes import Board, Note, count_notes, find_board, id_of_titled
from codekeeper.store.spaces import Space
from codekeeper.text.content import Content
from codekeeper.text.decoding import Encoding
from codekeeper.text.edit.follow import LineFollower
from codekeeper.text.edit.merge import Clash
from codekeeper.text.edit.replace import NOTE_LIMIT
from codekeeper.text.ingest import Body

# In a dispute, these stand for whether a record is there at all, and for an attachment's bytes.
EXISTENCE = "existence"
CONTENT = "content"


@dataclass(frozen=True)
class ProposalClash:
    """This is a dispute on one step of a proposal. In its clash, `ours` was proposed and `theirs` is there now."""

    step: int
    record: Record
    dispute: Dispute

    @property
    def phrases(self) -> list[Phrase]:
        """Name the record, in parts."""
        return phrases_of(self.record)


# Gives the text or the value that a person chose, or None if they have not chosen.
Settle = Callable[[ProposalClash], str | None]


class Merger:
    """A merger plans the steps that accept some of a proposal. It goes through all of them, to find every clash."""

    def __init__(self, plan: Plan, space: Space, settle: Settle, pending_files: Mapping[str, File | None]) -> None:
        self._plan = plan
        self._space = space
        self._settle = settle
        # As the proposer sees them, which is what the lines of pending notes refer to.
        self._pending_files = pending_files
        self._clashes: list[ProposalClash] = []
        self._unsettled: list[ProposalClash] = []
        # A proposed file whose name was taken meanwhile is merged into the file that took it.
        self.merged_into: dict[str, str] = {}

    def merge(self, changes: Mapping[int, ProposedChange]) -> None:
        """Plan these changes, given by their steps' numbers. Refuses with the `clashes` unless each is settled."""
        try:
            self._merge_files({number: each for number, each in changes.items() if isinstance(each.record, File)})
            others = [(number, each) for number, each in changes.items() if not isinstance(each.record, File)]
            for number, change in sorted(others, key=lambda pair: _phase(pair[1])):
                self._merge_other(number, change)
        except Refusal:
            # It may only follow from what stood in for an answer.
            if not self._unsettled:
                raise
        if self._unsettled:
            names = list(dict.fromkeys(_name_of(each.record) for each in self._unsettled))
            hint = "It clashes with what was written since. Nothing was accepted."
            raise Refusal("clash", hint, "settle_clashes", clashes=self._clashes, names=names)
        for change in changes.values():
            if change.undoes:
                self._plan.mark_undone(subject_of(change.record), change.undoes, self._space)

    # Files

    def _merge_files(self, changes: Mapping[int, ProposedChange]) -> None:
        plan = self._plan
        current = files_by_key(plan.reader(self._space), [subject_of(each.record).id for each in changes.values()])
        new: dict[int, File] = {}
        staying: dict[int, File] = {}
        # Those that leave go first, and new ones last, so that every name is free when it is needed.
        for number, change in changes.items():
            assert isinstance(change.after, File)
            file = current.get(change.after.key) or self._stand_in(change)
            if change.before is None:
                new[number] = change.after
            elif file is None:
                raise Refusal("not_found", f"{change.after.name} is out of your reach now. Reject that part.")
            elif self._stays(number, change, file):
                staying[number] = file
            elif is_live(file):
                file_steps.trash(plan, file)
            else:
                plan.depend_on(file)

        placed = self._place({number: (changes[number], file) for number, file in staying.items()})
        for number, file in zip(staying, placed, strict=True):
            change = changes[number]
            if is_live(change.after):
                assert isinstance(change.before, File) and isinstance(change.after, File)
                self._merge_content(number, change.before, change.after, file)
        for number, proposed in new.items():
            self._create(number, proposed)

    def _stand_in(self, change: ProposedChange) -> File | None:
        """Return the file into which an earlier decision merged a proposed one, whose own key was never stored."""
        if not isinstance(change.before, File) or not self._space.is_whole:
            return None
        holder = self._plan.find(change.before.name)
        if holder:
            self.merged_into[change.before.key] = holder.key
        return holder

    def _place(self, staying: Mapping[int, tuple[ProposedChange, File]]) -> list[File]:
        """Give files their merged names, and take those out of the trash that are to come back."""
        mount = self._space.mount
        names = {}
        for number, (change, file) in staying.items():
            assert isinstance(change.before, File) and isinstance(change.after, File)
            self._plan.depend_on(file)
            old = mount + change.before.name
            proposed = mount + change.after.name
            names[file] = self._merged(number, change.after, "name", old, proposed, file.name)
        moving = {file: name for file, name in names.items() if name != file.name or file.deleted_at}
        leaving = {file.key for file in moving}
        for name in moving.values():
            self._require_free(name, leaving)
        if len(set(moving.values())) < len(moving):
            raise Refusal("file_exists", "Two of these files would have one name. Accept them one at a time.")
        moved = dict(zip(moving, file_steps.place_all(self._plan, moving), strict=True))
        return [moved.get(file, file) for file in names]

    def _require_free(self, name: str, leaving: set[str]) -> None:
        try:
            file_steps.free_name(self._plan, name, leaving)
        except Refusal as refusal:
            if refusal.code != "file_exists":
                raise
            hint = f"Another file is named {name}. Rename that first, or accept both together. Nothing was accepted."
            raise Refusal("file_exists", hint, file_name=name, names=[name]) from None

    def _create(self, number: int, proposed: File) -> None:
        name = self._space.mount + proposed.name
        holder = self._plan.find(name)
        if holder:
            self.merged_into[proposed.key] = holder.key
            self._plan.depend_on(holder)
            self._merge_content(number, None, proposed, holder)
            return
        labels = Labels(**{label: getattr(proposed, label) for label in LABELS})
        file_steps.create(self._plan, name, file_steps.body_of(self._plan, proposed), labels, key=proposed.key)

    def _merge_content(self, number: int, base: File | None, proposed: File, file: File) -> None:
        plan = self._plan
        blank = File(file.key, file.name, file.language, 0, "", 0, 0)
        labels = {}
        for label in LABELS:
            old, new, now = (getattr(each, label) for each in (base or blank, proposed, file))
            labels[label] = self._merged(number, proposed, label, old, new, now)

        body: Body | None
        if base and _bytes_of(base) == _bytes_of(proposed):
            body = None
        elif base and _bytes_of(base) == _bytes_of(file):
            body = file_steps.body_of(plan, proposed)
        elif any(each.media_type for each in (base or blank, proposed, file)):
            body = None
            if proposed.sha256 != file.sha256 and self._prefers_proposed(
                number, proposed, CONTENT, "The proposed content", "The content that it has now"
            ):
                body = file_steps.body_of(plan, proposed)
        else:
            old_text = plan.text(base).text if base else ""
            text = self._merged(number, proposed, TEXT, old_text, plan.text(proposed).text, plan.text(file).text)
            body = Body(Content(text), Encoding(file.encoding, file.bom))

        if body is None:
            file_steps.relabel(plan, file, Labels(**labels))
        else:
            file_steps.overwrite(plan, file, body, labels=Labels(**labels))

    # Notes, boards, collections, their items, and instructions

    def _merge_other(self, number: int, change: ProposedChange) -> None:
        plan = self._plan
        change = ProposedChange(self._attached(change.before), self._attached(change.after))
        current = plan.load(subject_of(change.record), self._space)
        plan.depend_on(current or change.record, self._space)
        if change.before is not None and not self._stays(number, change, current):
            if isinstance(current, Note) and is_live(current):
                note_steps.change(plan, current, "note_deleted", {"deleted_at": plan.now})
            elif is_live(current):
                self._require_empty(change.record)
                plan.put(current, None)
            return
        if not is_live(change.after):
            return

        self._require_containers(change.record)
        if isinstance(change.after, Note):
            self._merge_note(number, change.before, change.after, current)
            return
        wanted = change.record
        if current is not None:
            wanted = replace(current, **self._merged_fields(number, change.before, wanted, current))
        elif isinstance(wanted, Board | Collection | CollectionItem):
            # It gets its place in its list when it is stored.
            wanted = replace(wanted, number=0)
        self._require_unique(wanted)
        plan.put(current, wanted)

    def _merge_note(self, number: int, base: Record | None, proposed: Note, current: Record | None) -> None:
        plan = self._plan
        file = None
        if proposed.file_key:
            file = plan.load(Subject("file", proposed.file_key), self._space)
        assert file is None or isinstance(file, File)
        if file and proposed.line and (not isinstance(base, Note) or base.line != proposed.line):
            seen = self._pending_files.get(file.key) or file
            proposed = replace(proposed, line=followed_line(plan, proposed.line, seen, file))
        text = plan.text(proposed).text
        if not isinstance(current, Note):
            self._require_unique(proposed)
            if count_notes(plan.reader(self._space), proposed.target) >= limits.NOTES_PER_TARGET:
                raise Refusal("too_many_notes", "There is no room for a proposed note. Delete one there first.")
            values = {name: getattr(proposed, name) for name in ("id", *plain_fields(proposed))}
            note_steps.create(plan, proposed.target, file, Content(text), values)
            return
        assert isinstance(base, Note)
        text = self._merged(number, proposed, TEXT, plan.text(base).text, text, plan.text(current).text)
        NOTE_LIMIT.check(len(text))
        changes = self._merged_fields(number, base, proposed, current)
        changes["deleted_at"] = None
        self._require_unique(replace(current, **changes))
        event = "note_restored" if current.deleted_at else "note_edited"
        note_steps.change(plan, current, event, changes, Content(text))

    def _attached(self, record: Record | None) -> Record | None:
        """Return a note or an item with its file as the plan has it, under the accepting person's name for it."""
        if isinstance(record, Note) and record.file_key:
            file = self._file_for(record.file_key, record.file_name or "")
            return replace(record, file_key=file.key, file_name=file.name)
        if isinstance(record, CollectionItem):
            return replace(record, file=self._file_for(record.file.key, record.file.name))
        return record

    def _file_for(self, key: str, name: str) -> File:
        file = self._plan.load(Subject("file", self.merged_into.get(key, key)), self._space)
        if not isinstance(file, File):
            raise Refusal("file_not_found", f"Part of this is about {name}, which is not there. Accept that first.")
        return file

    def _require_containers(self, record: Record) -> None:
        for container in _containers(record):
            if self._plan.load(container, self._space) is None:
                hint = (
                    f"Part of this belongs in a {container.kind} that is not there. Accept that first, or reject this."
                )
                raise Refusal("not_found", hint)

    def _require_empty(self, record: Record) -> None:
        """Refuse to remove a board or a collection that holds something which the proposer did not know of."""
        for held in self._plan.contents_of(record, self._space):
            hint = f"{_name_of(record)} has gained {title_of(held)} since. Reject its deletion."
            raise Refusal("conflict", hint, names=[_name_of(record)])

    def _require_unique(self, record: Record) -> None:
        reader = self._plan.reader(self._space)
        holder_id = None
        if isinstance(record, Note) and record.title:
            holder_id = id_of_titled(reader, record.target, record.title)
        elif isinstance(record, Board | Collection):
            find = find_board if isinstance(record, Board) else find_collection
            holder = find(reader, "name", record.name)
            holder_id = holder.id if holder else None
        subject = subject_of(record)
        if holder_id in (None, subject.id):
            return
        planned = self._plan.load(Subject(subject.kind, holder_id or ""), self._space)
        if planned and is_live(planned) and _name_of(planned) == _name_of(record):
            hint = f"Another {subject.kind} is called {_name_of(record)} now. Rename that, or reject this part."
            raise Refusal("conflict", hint, names=[_name_of(record)])

    # Any record

    def _stays(self, number: int, change: ProposedChange, current: Record | None) -> bool:
        """Tell whether a record is to be live. Deleting on one side clashes with any change on the other."""
        if is_live(change.after) == is_live(current):
            return is_live(current)
        if not is_live(change.after):
            if not ProposedChange(change.before, self._as_stored(current)).has_effect:
                return False
            return not self._prefers_proposed(
                number, change.record, EXISTENCE, "Delete it", "Keep it, as changed since"
            )
        if not is_live(change.before):
            return True
        return self._prefers_proposed(number, change.record, EXISTENCE, "Bring it back, changed", "Leave it deleted")

    def _as_stored(self, record: Record | None) -> Record | None:
        if isinstance(record, File):
            return replace(record, name=self._space.stored(record.name))
        return record

    def _merged_fields(self, number: int, base: Record | None, proposed: Record, current: Record) -> dict[str, Any]:
        merged = {}
        for field in plain_fields(current):
            old = getattr(base, field, None)
            new = getattr(proposed, field)
            now = getattr(current, field)
            merged_as = TEXT if field == "instructions" else field
            merged[field] = self._merged(number, proposed, merged_as, old, new, now)
        return merged

    def _merged(self, number: int, record: Record, field: str, old: Any, proposed: Any, now: Any) -> Any:
        """Merge one field of the step with this number, and ask the person about each clash."""

        def settle(clash: Clash) -> Any:
            if field == TEXT:
                answer = self._answer(ProposalClash(number, record, Dispute(field, clash)))
                if answer is None:
                    return clash.ours
                return answer
            if self._prefers_proposed(number, record, field, value_of(field, proposed), value_of(field, now)):
                return proposed
            return now

        return merge_field(field, old, proposed, now, settle)

    def _prefers_proposed(self, number: int, record: Record, field: str, proposed: str, now: str) -> bool:
        """Put two worded choices to the person, and tell whether the proposed one wins. Unanswered, it does."""
        clash = Clash(0, 0, "", proposed, now)
        return self._answer(ProposalClash(number, record, Dispute(field, clash))) != now

    def _answer(self, clash: ProposalClash) -> str | None:
        """Return the person's answer to a clash, and remember it if there is none."""
        self._clashes.append(clash)
        answer = self._settle(clash)
        if answer is None:
            self._unsettled.append(clash)
        return answer


def followed_line(plan: Plan, line: int, seen: File, file: File) -> int | None:
    """Return where a line of a file, as the proposer saw it, is in another version of that file."""
    if file.media_type or seen.media_type:
        return None
    if seen.sha256 == file.sha256:
        return min(line, file.lines) or None
    return LineFollower(plan.text(seen).text, plan.text(file).text).follow(line)


def _phase(change: ProposedChange) -> int:
    """Order changes so that nothing is ever without its board or collection."""
    is_container = isinstance(change.record, Board | Collection)
    if is_container and is_live(change.after):
        return 0
    if not is_container:
        return 1
    return 2


def _containers(record: Record) -> Iterator[Subject]:
    if isinstance(record, Note) and record.board_id:
        yield Subject("board", record.board_id)
    if isinstance(record, CollectionItem):
        yield Subject("collection", record.collection_id)


def _bytes_of(file: File) -> tuple[str, str, bool]:
    return file.sha256, file.encoding, file.bom


def _name_of(record: Record) -> str:
    if isinstance(record, Note) and record.title:
        return record.title
    return governing_name(record) or getattr(record, "name", title_of(record))
