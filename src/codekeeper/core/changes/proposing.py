"""This module keeps a change as part of a proposal, where its author may propose but not write."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace

from codekeeper import limits
from codekeeper.core.changes.following import MovedFolders
from codekeeper.core.changes.kinds import KINDS, governing_name, plain_fields, subject_of
from codekeeper.core.changes.steps import Record, SpaceChange, Step
from codekeeper.refusal import Refusal
from codekeeper.store.content import proposals
from codekeeper.store.content.collections import Collection, CollectionItem
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Board, Note
from codekeeper.store.content.overlay import FIRST_PENDING, Overlay, overlay_of
from codekeeper.store.content.proposals import Proposal, ProposedStep, from_json, to_json
from codekeeper.store.database import Stale, Writer
from codekeeper.store.spaces import Space

_RECORD_TYPES = {kind.record.__name__: kind.record for kind in KINDS.values()}


@dataclass(frozen=True)
class ProposedChange:
    """This is the state of a record that the work began on, and the proposed one. Names are the owner's."""

    before: Record | None
    after: Record | None
    undoes: tuple[int, ...] = ()

    @classmethod
    def of(cls, step: ProposedStep) -> "ProposedChange":
        """Read a stored step."""
        kind = _RECORD_TYPES[step.kind]
        return cls(from_json(kind, step.before), from_json(kind, step.after), tuple(map(int, step.undoes)))

    @property
    def record(self) -> Record:
        """Return the record as it is proposed, or as it was if its removal is."""
        record = self.after or self.before
        assert record is not None
        return record

    @property
    def has_effect(self) -> bool:
        """Tell whether accepting it would change anything."""
        if not is_live(self.before) and not is_live(self.after):
            return False
        return _essence(self.before) != _essence(self.after)

    def as_step(self, proposal_id: str, number: int) -> ProposedStep:
        """Return the form in which it is stored."""
        return ProposedStep(
            proposal_id,
            number,
            *record_id(self.record),
            file_name=governing_name(self.record) or "",
            before=to_json(self.before),
            after=to_json(self.after),
            before_sha256=getattr(self.before, "sha256", None),
            after_sha256=getattr(self.after, "sha256", None),
            parents=_parents(self.record),
            undoes=tuple(map(str, self.undoes)),
        )


def is_live(record: Record | None) -> bool:
    """Tell whether a record is there, and not in the trash."""
    return record is not None and not getattr(record, "deleted_at", None)


def record_id(record: Record) -> tuple[str, str]:
    """Return the kind and the id under which a proposal keeps a record."""
    subject = subject_of(record)
    return type(record).__name__, " ".join(filter(None, (subject.id, subject.file_key)))


def must_be_proposed(space: Space, overlay: Overlay, steps: Sequence[Step]) -> bool:
    """Tell whether steps need a person's approval. If one does, or builds on pending work, all wait together."""
    if not space.proposer:
        return False
    for step in steps:
        if record_id(step.record) in overlay.steps:
            return True
        for record in filter(None, (step.before, step.after)):
            name = governing_name(record)
            if name is None or not space.stored(name).startswith(space.direct):
                return True
    return False


def propose(writer: Writer, part: SpaceChange) -> None:
    """Add the steps of a change to its author's open proposal, or open one. Raises Stale if that has moved on."""
    assert part.proposal is not None
    writer.overlay = None
    overlay = overlay_of(writer)
    if part.proposal.seen != progress_of(overlay):
        raise Stale
    proposal = overlay.proposal or _open(writer, part.proposal.id)

    changes: dict[tuple[str, str], ProposedChange] = {}
    frames = {}
    for step in _with_moved_notes(overlay, part):
        key = record_id(step.record)
        earlier = changes.get(key) or _pending(overlay, key)
        changes[key] = _extended(earlier, step, part.space, FIRST_PENDING + proposal.revision + len(changes))
        if step.version:
            frames[key[1], step.version.sha256] = (step.version.size, step.version.frame)

    effective = {key: change for key, change in changes.items() if change.has_effect}
    new_steps = [
        change.as_step(proposal.id, number) for number, change in enumerate(effective.values(), proposal.revision + 1)
    ]
    replaced = {
        overlay.steps[each.record_id].number: each.number for each in new_steps if each.record_id in overlay.steps
    }
    named = {(step.subject, step.after_sha256) for step in new_steps}
    proposals.add_texts(writer, proposal.id, {key: frame for key, frame in frames.items() if key in named})
    proposals.add_steps(writer, new_steps, replaced)
    revision = proposal.revision + len(changes)
    moved = [folder for entry in part.bookkeeping if isinstance(entry, MovedFolders) for folder in entry.folders]
    moved_folders = tuple(dict.fromkeys([*proposal.moved_folders, *moved]))
    proposals.update_proposal(
        writer.connection, proposal.id, revision=revision, updated_at=writer.now, moved_folders=moved_folders
    )
    _withdraw(writer, proposal, {key[1]: change for key, change in changes.items() if key not in effective})
    _check_size(writer, proposal, len({*overlay.steps, *effective}))


def progress_of(overlay: Overlay) -> tuple[str, int, int] | None:
    """Return what differs whenever a proposal has changed."""
    proposal = overlay.proposal
    if proposal is None:
        return None
    return proposal.id, proposal.revision, proposal.rewrites


def _open(writer: Writer, proposal_id: str) -> Proposal:
    author = writer.author
    proposal = Proposal(
        id=proposal_id,
        owner_id=writer.owner_id,
        proposer=writer.space.proposer,
        author_id=author.user_id,
        author="",
        via=author.via,
        by_agent=author.is_agent,
        created_at=writer.now,
        updated_at=writer.now,
        reaches_all=writer.space.is_whole,
    )
    proposals.insert_proposal(writer, proposal)
    return proposal


def _pending(overlay: Overlay, key: tuple[str, str]) -> ProposedChange | None:
    if key not in overlay.steps:
        return None
    return ProposedChange.of(overlay.steps[key])


def _with_moved_notes(overlay: Overlay, part: SpaceChange) -> Iterator[Step]:
    """Yield the steps, and one more for each pending note whose line or whose file's name a step changes."""
    notes = {note.id: note for note in overlay.records(Note).values() if note and note.file_key}
    for step in part.steps:
        yield step
        if not isinstance(step.after, File):
            continue
        for note in [note for note in notes.values() if note.file_key == step.after.key]:
            moved = replace(note, file_name=part.space.stored(step.after.name))
            if note.id in step.anchors:
                moved = replace(moved, line=step.anchors[note.id].line, lost_from=step.anchors[note.id].lost_from)
            if moved != note:
                notes[note.id] = moved
                yield Step("note_moved", note, moved)


def _extended(earlier: ProposedChange | None, step: Step, space: Space, place: int) -> ProposedChange:
    """Return what is proposed for a record with one more step. `place` orders the record in its author's lists."""
    before = _as_stored(step.before, space)
    after = _as_stored(step.after, space)
    if isinstance(after, File):
        after = replace(after, last_event=place)
    elif before is None and isinstance(after, Note | Board | Collection | CollectionItem):
        after = replace(after, number=place)
    if earlier is None:
        return ProposedChange(before, after, step.undoes)
    if _essence(earlier.after) != _essence(before):
        # An undo works from the accepted state, and would drop the pending work.
        raise Refusal("conflict", "Your proposal already changes part of that. Edit that part instead.")
    return ProposedChange(earlier.before, after, earlier.undoes + step.undoes)


def _withdraw(writer: Writer, proposal: Proposal, changes: dict[str, ProposedChange]) -> None:
    """Take out of a proposal the records that its author has put back as they were."""
    if not changes:
        return
    never_made = {subject for subject, change in changes.items() if change.before is None}
    gone = {*changes, *proposals.dependents_of(writer.connection, proposal.id, never_made)}
    proposals.remove_steps(writer, proposal.id, gone)
    proposals.drop_unused_texts(writer, proposal.id, gone)
    proposals.note_rewrite(writer, proposal.id)


def _check_size(writer: Writer, proposal: Proposal, records: int) -> None:
    size = proposals.proposed_bytes(writer.connection, proposal.id)
    if records > limits.PROPOSAL_RECORDS or size > limits.PROPOSAL_BYTES:
        hint = (
            f"A proposal holds at most {limits.PROPOSAL_RECORDS:,} files and notes, and "
            f"{limits.PROPOSAL_BYTES // limits.MIB} MiB. This write was not added. Ask a person to review the rest."
        )
        raise Refusal("proposal_too_large", hint)


def _as_stored(record: Record | None, space: Space) -> Record | None:
    if isinstance(record, File):
        return replace(record, name=space.stored(record.name))
    if isinstance(record, Note) and record.file_name:
        return replace(record, file_name=space.stored(record.file_name))
    return record


def _essence(record: Record | None) -> object:
    """Return what two states of a record share if nobody could tell them apart."""
    if record is None:
        return None
    fields = [getattr(record, name) for name in plain_fields(record)]
    content = [getattr(record, name, None) for name in ("sha256", "encoding", "bom")]
    return is_live(record), fields, content


def _parents(record: Record) -> tuple[str, ...]:
    if isinstance(record, Note):
        return tuple(filter(None, (record.file_key, record.board_id)))
    if isinstance(record, CollectionItem):
        return record.collection_id, record.file.key
    return ()
