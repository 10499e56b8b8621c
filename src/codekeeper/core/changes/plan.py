"""A Plan builds a Change outside any transaction. It reads the store as the steps so far would leave it."""

from collections import Counter
from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass, field, replace
from datetime import datetime

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.core.access import require_writable, require_writer, space_at
from codekeeper.core.actors import Actor
from codekeeper.core.changes.bookkeeping import AlreadyGone, Bookkeeping
from codekeeper.core.changes.kinds import (
    KINDS,
    Subject,
    governing_file,
    governing_name,
    kind_of,
    subject_of,
    usual_event,
)
from codekeeper.core.changes.proposing import must_be_proposed, progress_of
from codekeeper.core.changes.queues import WriteQueues
from codekeeper.core.changes.steps import Change, Preconditions, ProposalTarget, Record, SpaceChange, Step
from codekeeper.core.files import attachment_of, content_of
from codekeeper.refusal import Refusal
from codekeeper.store.content.collections import Collection as FileCollection
from codekeeper.store.content.collections import CollectionItem, items_of
from codekeeper.store.content.events import owner_totals
from codekeeper.store.content.files import File, files_in_folder, find_file
from codekeeper.store.content.notes import Anchor, Board, Note, Target, anchors_of, files_with_anchors, notes_on
from codekeeper.store.content.overlay import overlay_of
from codekeeper.store.content.versions import Packed, Version, pack_keyframe, pack_version
from codekeeper.store.database import Author, Reader, Writer, new_change_id
from codekeeper.store.spaces import Space
from codekeeper.text.content import Content
from codekeeper.text.credentials import added_credential
from codekeeper.text.decoding import UTF8, Encoding
from codekeeper.text.media import Attachment
from codekeeper.text.names import clean_name, folders_above, split_shared

# A name or a prefix, or a space itself. None is the actor's own space.
Place = str | Space | None


@dataclass
class _SpacePlan:
    """This holds what has been planned in one space so far."""

    reader: Reader
    as_of: int
    steps: list[Step] = field(default_factory=list)
    bookkeeping: list[Bookkeeping] = field(default_factory=list)
    read_files: set[str] = field(default_factory=set)
    taken_names: set[str] = field(default_factory=set)
    reads_every_file: bool = False
    reads_other_records: bool = False
    # The keys of the files that have notes on their lines, once there is reason to ask for all of them.
    noted_files: set[str] | None = None
    # The id for a proposal that the steps would open.
    new_proposal_id: str = ""

    def proposal(self) -> ProposalTarget | None:
        """Return the proposal that the steps join, or None if they are stored."""
        overlay = overlay_of(self.reader)
        if not must_be_proposed(self.reader.space, overlay, self.steps):
            return None
        self.new_proposal_id = self.new_proposal_id or new_change_id()
        proposal_id = overlay.proposal.id if overlay.proposal else self.new_proposal_id
        return ProposalTarget(proposal_id, progress_of(overlay))


class Plan:
    """An operation reads through a plan and adds steps to it. Nothing is stored until `commit` takes its Change."""

    def __init__(self, actor: Actor, reader: Reader, queues: WriteQueues, *, refuses_secrets: bool = False) -> None:
        self.actor = actor
        self.is_undo = False
        self._author: Author | None = None
        self._reader = reader
        self._queues = queues
        self._refuses_secrets = refuses_secrets and actor.runtime.settings.secret_check
        self._id = new_change_id()
        self._now: datetime | None = None
        self._spaces: dict[str | None, Space] = {}
        self._parts: dict[Space, _SpacePlan] = {}
        # The store as the steps leave it.
        self._records: dict[Subject, Record | None] = {}
        self._files_by_name: dict[str, File | None] = {}
        self._files_in_folder: Counter[str] = Counter()
        self._versions: dict[tuple[str, int], Packed] = {}
        self._known_texts: dict[str, Content] = {}
        self._anchors: dict[str, dict[str, Anchor]] = {}
        self._last_step: dict[Subject, tuple[_SpacePlan, int]] = {}

    # What the plan comes to

    @property
    def now(self) -> datetime:
        """Return the time that the change gives to what it makes. It is fixed when it is first asked for."""
        if self._now is None:
            self._now = now()
        return self._now

    @property
    def change_id(self) -> str | None:
        """Return the id that the change will have, or None while it has no step that is to be stored."""
        is_stored = any(part.steps and not part.proposal() for part in self._parts.values())
        return self._id if is_stored else None

    @property
    def proposal_id(self) -> str | None:
        """Return the id of the proposal that the steps join, or None if they need nobody's approval."""
        targets = filter(None, (part.proposal() for part in self._parts.values()))
        return next((target.id for target in targets), None)

    @property
    def steps(self) -> list[Step]:
        """Return the steps so far, one space after another."""
        return [step for part in self._parts.values() for step in part.steps]

    @property
    def changed_spaces(self) -> list[Space]:
        """Return the spaces in which something is to be stored."""
        return [space for space, part in self._parts.items() if part.steps or part.bookkeeping]

    def change(self) -> Change:
        """Return the plan as a plain value."""
        parts = []
        for space in self.changed_spaces:
            part = self._parts[space]
            preconditions = Preconditions(
                part.as_of,
                frozenset(part.read_files),
                frozenset(part.taken_names),
                part.reads_every_file,
                part.reads_other_records,
            )
            parts.append(SpaceChange(space, preconditions, tuple(part.steps), tuple(part.bookkeeping), part.proposal()))
        return Change(self._id, tuple(parts), self.is_undo, self._author)

    # Reading

    def space(self, place: Place = None) -> Space:
        """Return the space that a place lies in. Shares are looked up once for each plan."""
        if isinstance(place, Space):
            return place
        owner, _ = split_shared((place or self.actor.confinement.home).strip())
        if owner not in self._spaces:
            self._spaces[owner] = space_at(self.actor, place)
        return self._spaces[owner]

    def reader(self, place: Place = None) -> Reader:
        """Return a reader of the stored state of a space, without the plan's steps."""
        return self._part(place).reader

    def open(self, *names: str | None) -> None:
        """Refuse unless the actor may change these files or folders, before anything of them is read.

        None stands for the records that belong to no file. Within a process, writes to one name then take turns, since
        all but one would be worked out in vain.
        """
        for name in names:
            require_writable(self.actor, self.space(name), name)
        # Later, a turn could be waited for while another is held.
        if not self._parts and not isinstance(self._reader, Writer):
            self._queues.take_turns((self.space(name), name) for name in names if name)

    def find(self, name: str) -> File | None:
        """Return the live file of that name."""
        name = clean_name(name)
        if name in self._files_by_name:
            return self._files_by_name[name]
        return find_file(self.reader(name), name)

    def load(self, subject: Subject, place: Place = None) -> Record | None:
        """Return a record, live or trashed."""
        if subject in self._records:
            return self._records[subject]
        record = KINDS[subject.kind].load(self.reader(place), subject)
        if isinstance(record, Note) and record.id in self._anchors.get(record.file_key or "", {}):
            anchor = self._anchors[record.file_key or ""][record.id]
            return replace(record, line=anchor.line, lost_from=anchor.lost_from)
        return record

    def obstacle(self, name: str, leaving: Collection[str] = ()) -> str | None:
        """Return the name of a file that would make a folder of `name`, or that has the name of a folder above it.

        No disk can hold both. Files whose keys are among `leaving` are about to make way.
        """
        space = self.space(name)
        whole = self.reader(space).within(Space(space.owner_id, proposer=space.proposer))
        stored = space.stored(name)
        for folder in folders_above(stored):
            above = space.mount + folder.removesuffix("/")
            if above not in self._files_by_name:
                self._files_by_name[above] = find_file(whole, folder.removesuffix("/"))
            file = self._files_by_name[above]
            if file and file.key not in leaving:
                return above
        inside = [(key, space.mount + other) for key, other in files_in_folder(whole, f"{stored}/")]
        inside = [(key, other) for key, other in inside if Subject("file", key) not in self._records]
        if self._files_in_folder[f"{name}/"]:
            planned = (file for file in self._files_by_name.values() if file and file.name.startswith(f"{name}/"))
            inside += [(file.key, file.name) for file in planned]
        return next((other for key, other in inside if key not in leaving), None)

    def contents_of(self, container: Record, place: Place = None) -> Iterator[Record]:
        """Yield the live notes of a board, or the items of a collection."""
        reader = self.reader(place)
        stored: Sequence[Record] = ()
        if isinstance(container, Board):
            stored = notes_on(reader, Target(board_id=container.id))
        elif isinstance(container, FileCollection):
            stored = items_of(reader, container, None, start=0, skip=0, limit=limits.VERSIONS)
        for record in stored:
            planned = self._records.get(subject_of(record), record)
            if planned and not getattr(planned, "deleted_at", None):
                yield planned

    def text(self, version: File | Note | Version) -> Content:
        """Return the text of a version, stored or planned. Refuses an attachment."""
        self.weigh(version.size)
        if version.sha256 in self._known_texts:
            return self._known_texts[version.sha256]
        return content_of(self._reader, version, self._versions)

    def content(self, file: File) -> Content | Attachment:
        """Return the text or the attachment of a file's version."""
        if not file.media_type:
            return self.text(file)
        self.weigh(file.size)
        return attachment_of(self._reader, file, self._versions)

    def anchors(self, file: File) -> dict[str, Anchor]:
        """Return the places of the notes on a file's lines, by their ids."""
        if file.key not in self._anchors:
            part = self._part(file.name)
            if part.steps and part.noted_files is None:
                # One query serves the rest of a change to many files.
                part.noted_files = files_with_anchors(part.reader)
            may_have_some = part.noted_files is None or file.key in part.noted_files
            if may_have_some:
                self._anchors[file.key] = anchors_of(part.reader, file.key)
            else:
                self._anchors[file.key] = {}
        return self._anchors[file.key]

    def weigh(self, size: int) -> None:
        """Wait for a turn before work on a large text, which bounds memory. Whoever holds the lock must not wait."""
        if size > limits.SMALL_TEXT_BYTES and not isinstance(self._reader, Writer):
            self._reader.release()
            self._queues.wait_for_room()

    # Preconditions. A step adds those of its own record by itself.

    def depend_on(self, record: Record, place: Place = None) -> None:
        """Have the plan made again if this record changes before the commit."""
        file = governing_file(record)
        if file:
            self._part(place or file.name).read_files.add(file.key)
            return
        self.depend_on_other_records(place)
        if isinstance(record, CollectionItem):
            self._part(place).read_files.add(record.file.key)

    def depend_on_every_file(self, place: Place = None) -> None:
        """Have the plan made again if any file of that owner changes before the commit."""
        self._part(place).reads_every_file = True

    def depend_on_other_records(self, place: Place = None) -> None:
        """Have the plan made again if anything that belongs to no saved file changes before the commit."""
        self._part(place).reads_other_records = True

    # Adding to it

    def add(self, step: Step) -> None:
        """Add a step, unless it changes nothing. Refuses one that the actor may not take."""
        record = step.record
        part = self._part(governing_name(record))
        require_step_allowed(self.actor, part.reader.space, step)
        if step.before == step.after:
            return
        self._screen_fields(step)
        self.depend_on(record)
        part.steps.append(step)
        subject = subject_of(record)
        self._records[subject] = step.after
        self._last_step[subject] = (part, len(part.steps) - 1)
        if step.version:
            self._versions[subject.id, step.version.number] = step.version
        if isinstance(step.after, File):
            self._follow_file(part, step, step.after)

    def put(self, before: Record | None, after: Record | None) -> None:
        """Add the step that makes, changes or removes a record which has no text of its own."""
        self.add(Step(usual_event(before, after), before, after))

    def keep(self, entry: Bookkeeping, place: Place = None) -> None:
        """Add something that is stored with the change, after its steps."""
        self._part(place).bookkeeping.append(entry)

    def know(self, content: Content) -> None:
        """Let the plan read a text that is stored nowhere yet, by its hash."""
        self._known_texts[content.sha256] = content

    def accept_from(self, author: Author) -> None:
        """Make this the change of a proposal's author, which the actor accepts. An agent's is screened once more."""
        self._author = author
        self._refuses_secrets = author.is_agent and self.actor.runtime.settings.secret_check

    def mark_undone(self, subject: Subject, events: Sequence[int], place: Place) -> None:
        """Record that the steps on one subject take these events back, or that nothing was left of them."""
        self.is_undo = True
        if subject not in self._last_step:
            self.keep(AlreadyGone(tuple(events)), place)
            return
        part, index = self._last_step[subject]
        part.steps[index] = replace(part.steps[index], undoes=tuple(events))

    def pack(
        self, key: str, number: int, new: Content | Attachment, last: Content | None, encoding: Encoding
    ) -> Packed:
        """Compress the next version of a file, whose `last` text that follows. Only this form stays in memory."""
        if any(space.proposer for space in self._parts):
            # A proposed text cannot be a delta, since other versions may come to have its base's number.
            packed = pack_keyframe(number, new)
        else:
            packed = pack_version(self._reader, key, number, new, last, self._versions)
        if isinstance(new, Content):
            self._reader.contents.put(new.sha256, new)
        if encoding == UTF8:
            return packed
        return replace(packed, encoding=encoding.name, bom=encoding.bom)

    def screen(self, old: str, new: str, **where: str) -> None:
        """Refuse a tool's text that adds a credential. `where` says what the text is part of."""
        if not self._refuses_secrets:
            return
        found = added_credential(old, new)
        if found:
            cause = f"Line {found.line} would hold a secret: {found.kind}. Nothing was written."
            hint = f"{cause} Leave it out, or say where it is kept."
            raise Refusal("secret_detected", hint, None, line=found.line, kind=found.kind, **where)

    def _part(self, place: Place) -> _SpacePlan:
        space = self.space(place)
        if space not in self._parts:
            reader = self._reader.within(space)
            # These are read first, so that whatever is read later is at least as new.
            as_of, _ = owner_totals(reader)
            overlay_of(reader)
            self._parts[space] = _SpacePlan(reader, as_of)
        return self._parts[space]

    def _screen_fields(self, step: Step) -> None:
        if not self._refuses_secrets or step.after is None or self.is_undo or step.event.endswith("restored"):
            return
        for name in kind_of(step.after).fields:
            old = getattr(step.before, name, None)
            new = getattr(step.after, name)
            if new != old and isinstance(new, str | tuple):
                self.screen(_as_text(old), _as_text(new), field=name)

    def _follow_file(self, part: _SpacePlan, step: Step, after: File) -> None:
        """Bring the plan's view of names and anchors in step with a step on a file."""
        old_name = None
        if isinstance(step.before, File) and not step.before.deleted_at:
            old_name = step.before.name
            self._files_by_name[old_name] = None
        if not after.deleted_at:
            self._files_by_name[after.name] = after
            # Never counted down, since it only says where a search is worth making.
            self._files_in_folder.update(folders_above(after.name))
            if after.name != old_name:
                part.taken_names.add(part.reader.space.stored(after.name))
        if step.before is None or step.anchors:
            self._anchors[after.key] = self._anchors.get(after.key, {}) | step.anchors


def require_step_allowed(actor: Actor, space: Space, step: Step) -> None:
    """Refuse a step unless the actor may change its record, both where it is and where it goes."""
    require_writer(actor)
    for name in set(governing_names(step)):
        require_writable(actor, space, name)


def governing_names(step: Step) -> list[str | None]:
    """Return the names whose rights hold for a step, before and after it. None stands for belonging to no file."""
    return [governing_name(record) for record in (step.before, step.after) if record]


def _as_text(value: str | tuple[str, ...] | None) -> str:
    if isinstance(value, tuple):
        return "\n".join(value)
    return value or ""
