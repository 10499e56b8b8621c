"""This module lets a person review proposals, and accept or reject them. No tool leads here."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, replace

from codekeeper import limits
from codekeeper.core.access import proposer_of, reading, require_proposer_rights, reviewed_space, spaces, writing
from codekeeper.core.actors import Actor
from codekeeper.core.changes.accepting import Merger, Settle, followed_line
from codekeeper.core.changes.bookkeeping import Decided
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.differences import Difference
from codekeeper.core.changes.following import MovedFolders
from codekeeper.core.changes.kinds import Subject
from codekeeper.core.changes.places import place_ids, place_names
from codekeeper.core.changes.plan import Plan, governing_names
from codekeeper.core.changes.proposing import ProposedChange, is_live
from codekeeper.core.changes.rebasing import rebase
from codekeeper.core.changes.steps import Record
from codekeeper.core.link_mending import unmended_links_warning
from codekeeper.core.stdio_confinements import left_behind_warning
from codekeeper.refusal import Refusal
from codekeeper.store.content import proposals as stored
from codekeeper.store.content.collections import Collection as FileCollection
from codekeeper.store.content.events import count_undone, new_run
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Board, Note
from codekeeper.store.content.overlay import overlay_of
from codekeeper.store.content.proposals import Decision, Outcome, Proposal, ProposedStep
from codekeeper.store.content.versions import pack_keyframe
from codekeeper.store.database import Author, Reader
from codekeeper.store.spaces import Space
from codekeeper.text.content import Content, file_content
from codekeeper.text.edit.diff import with_hunk
from codekeeper.text.edit.replace import NOTE_LIMIT
from codekeeper.text.names import bounded, storable

DECISIONS_TOLD = 5


@dataclass(frozen=True)
class Waiting:
    """This is an open proposal, with how many files and other records it changes."""

    proposal: Proposal
    count: int


@dataclass(frozen=True)
class Part:
    """This is the part of a proposal that a decision is about. By default it is all of it."""

    # The revision that the person was shown. What arrived later stays pending.
    revision: int | None = None
    prefix: str = ""
    # One step, or one hunk of its text, counted from 0.
    step: int | None = None
    hunk: int | None = None


@dataclass(frozen=True)
class Verdict:
    """A verdict says how many records a decision was about, and how many still wait."""

    count: int
    left: int
    # The revision that shows what is left, and none of the work that had arrived unseen.
    revision: int
    # The run that holds what was accepted, unless that changed nothing.
    run: str | None = None
    warning: str | None = None


@dataclass(frozen=True)
class News:
    """News tells a proposer what of its work still waits, and the latest decisions, newest first."""

    waiting: list[Waiting]
    decisions: list[Decision]


ALL = Part()


def waiting(actor: Actor) -> list[Waiting]:
    """List the proposals that the actor can decide on, oldest first."""
    with reading(actor) as reader:
        found = stored.open_proposals(reader.connection, actor.user.id)
        return [
            Waiting(each, stored.count_steps(reader.connection, each.id, each.revision))
            for each in found
            if reviewed_space(actor, each, reader.connection)
        ]


def get(actor: Actor, proposal_id: str) -> Proposal:
    """Return an open proposal that the actor can decide on."""
    return _find(actor, proposal_id)[0]


def count(actor: Actor, proposal: Proposal, revision: int, prefix: str = "") -> int:
    """Count what `differences` lists."""
    _, space = _find(actor, proposal.id)
    with reading(actor, space) as reader:
        return stored.count_steps(reader.connection, proposal.id, revision, _stored_prefix(space, prefix))


def differences(
    actor: Actor, proposal: Proposal, revision: int, prefix: str = "", *, skip: int = 0, limit: int | None = None
) -> dict[int, Difference]:
    """Return by file name what a revision would change and is still undecided, each under its step's number."""
    _, space = _find(actor, proposal.id)
    with reading(actor, space) as reader:
        steps = stored.steps_at(reader.connection, proposal.id, revision, _stored_prefix(space, prefix), skip, limit)
        return _differences(reader, steps)


def first_differences(actor: Actor, proposal: Proposal, limit: int) -> list[Difference]:
    """Return the start of what waits, or nothing if someone has just decided on all of it."""
    try:
        return list(differences(actor, proposal, proposal.revision, limit=limit).values())
    except Refusal as refusal:
        if refusal.code != "nothing_to_decide":
            raise
        return []


def difference(actor: Actor, proposal: Proposal, step: int) -> Difference:
    """Return what one step would change."""
    _, space = _find(actor, proposal.id)
    with reading(actor, space) as reader:
        found = stored.find_step(reader.connection, proposal.id, step)
        if found is None:
            raise _look_again()
        return _differences(reader, [found])[step]


def revision_to_show(actor: Actor, proposal: Proposal, prefix: str) -> int:
    """Return the revision that a command is to print under a prefix, which `note_shown` then remembers.

    That is the latest, unless work has arrived outside the prefix, which would so pass for shown.
    """
    if proposal.shown is None or not prefix:
        return proposal.revision
    _, space = _find(actor, proposal.id)
    with reading(actor, space) as reader:
        newer = stored.latest_steps(reader.connection, proposal.id, proposal.shown)
    start = _stored_prefix(space, prefix)
    if all(step.file_name.startswith(start) for step in newer):
        return proposal.revision
    return proposal.shown


def note_shown(actor: Actor, proposal: Proposal, revision: int) -> None:
    """Remember that a command has printed this revision, so that a later command decides on just that."""
    _, space = _find(actor, proposal.id)
    with writing(actor, space) as writer:
        stored.update_proposal(writer.connection, proposal.id, shown=revision)


def news(actor: Actor) -> News:
    """Return what has become of the actor's own proposals."""
    with reading(actor) as reader:
        latest = stored.latest_decisions(reader.connection, proposer_of(actor), DECISIONS_TOLD)
        decisions = [_as_it_stands(reader, decision) for decision in latest]
    return News(pending_work(actor), decisions)


def pending_work(actor: Actor) -> list[Waiting]:
    """List the actor's own proposals that still wait. A write that joins one changes its revision."""
    pending = []
    with reading(actor) as reader:
        for space in spaces(actor):
            overlay = overlay_of(reader.within(space))
            if overlay.proposal:
                pending.append(Waiting(overlay.proposal, len(overlay.steps)))
    return pending


@operation
def accept(
    plan: Plan, proposal_id: str, part: Part = ALL, *, text: str | None = None, settle: Settle = lambda _clash: None
) -> Verdict:
    """Merge a part of a proposal into the store, as one change by its author that the actor accepted.

    `text` is accepted in place of the proposed text of the part's one file or note.
    """
    review = _Review(plan, proposal_id, part)
    proposal = review.proposal
    run = new_run()
    plan.accept_from(Author(proposal.author_id, proposal.via, proposal.by_agent, proposal.proposer, run))
    accepted = {}
    for step in review.chosen:
        shown = ProposedChange.of(step)
        taken = shown
        if part.hunk is not None:
            taken = ProposedChange(shown.before, review.with_only_hunk(shown, part.hunk))
        # The proposer's later work goes on from what it proposed, and is merged with the person's edit in its turn.
        review.leave(step, ProposedChange(taken.after, review.latest(step).after))
        if text is not None and step.number == part.step:
            taken = replace(taken, after=review.with_edited_text(taken.after, text))
        accepted[step.number] = taken

    merger = Merger(plan, review.space, settle, review.pending_files())
    merger.merge(accepted)
    review.follow_with_notes(merger.merged_into)
    names = [review.space.stored(name) for step in plan.steps for name in governing_names(step) if name]
    require_proposer_rights(plan.actor, proposal, names)
    if proposal.moved_folders or plan.is_undo:
        plan.keep(MovedFolders(proposal.moved_folders, plan.is_undo, moves_rights=proposal.reaches_all), review.space)
    if not plan.steps:
        return review.conclude("accepted")
    warnings = (
        unmended_links_warning(plan, review.space, proposal.moved_folders),
        left_behind_warning(plan, review.space, proposal.moved_folders),
    )
    return replace(review.conclude("accepted", run=run), warning=" ".join(filter(None, warnings)) or None)


@operation
def reject(plan: Plan, proposal_id: str, part: Part = ALL, reason: str = "") -> Verdict:
    """Drop a part of a proposal. Its author is told the reason."""
    reason = bounded("reason", reason.strip(), limits.REASON_CHARS)
    review = _Review(plan, proposal_id, part)
    for step in review.chosen:
        shown = ProposedChange.of(step)
        latest = review.latest(step)
        wanted = shown.before
        if part.hunk is not None:
            wanted = review.without_hunk(shown, part.hunk)
        review.leave(step, ProposedChange(shown.before, review.rebased(latest.after, shown.after, wanted)))
    review.follow_with_notes({})
    return review.conclude("rejected", reason=reason)


class _Review:
    """A review gathers what one decision takes out of a proposal, and what it leaves in."""

    def __init__(self, plan: Plan, proposal_id: str, part: Part) -> None:
        self._plan = plan
        self.proposal, self.space = _find(plan.actor, proposal_id)
        connection = plan.reader(self.space).connection
        self._latest = {step.subject: step for step in stored.latest_steps(connection, self.proposal.id)}
        self._revision = self.proposal.revision if part.revision is None else part.revision
        shown = stored.steps_at(connection, self.proposal.id, self._revision, _stored_prefix(self.space, part.prefix))
        self.chosen = [step for step in shown if part.step in (None, step.number)]
        if not self.chosen:
            raise _look_again()
        self._left: dict[str, ProposedChange] = {}
        self._frames: dict[tuple[str, str], tuple[int, bytes]] = {}

    def latest(self, step: ProposedStep) -> ProposedChange:
        """Return what is proposed for a step's record now, which may be more than was shown."""
        return ProposedChange.of(self._latest.get(step.subject, step))

    def pending_files(self) -> dict[str, File | None]:
        """Return the proposer's view of the files that chosen notes are on."""
        keys = {parent for step in self.chosen for parent in step.parents}
        steps = (step for step in self.chosen + list(self._latest.values()) if step.subject in keys)
        found: dict[str, File | None] = {}
        for step in steps:
            if step.kind == File.__name__:
                found.setdefault(step.subject, stored.from_json(File, step.after))
        return found

    def leave(self, step: ProposedStep, rest: ProposedChange) -> None:
        """Say what stays proposed for a step's record."""
        self._left[step.subject] = rest

    def follow_with_notes(self, merged_into: Mapping[str, str]) -> None:
        """Keep the notes that stay pending on their lines, where the decision changes what their author sees."""
        for step in self._latest.values():
            if step.kind != Note.__name__ or step.subject in self._left or self._left.keys().isdisjoint(step.parents):
                continue
            change = ProposedChange.of(step)
            note = change.after
            if not isinstance(note, Note) or note.file_key not in self._left:
                continue
            seen = ProposedChange.of(self._latest[note.file_key]).after
            rest = self._left[note.file_key]
            file = rest.after
            if not rest.has_effect:
                file = self._plan.load(Subject("file", merged_into.get(note.file_key, note.file_key)), self.space)
            if isinstance(seen, File) and isinstance(file, File):
                line = None
                if note.line:
                    line = followed_line(self._plan, note.line, seen, file)
                moved = replace(note, file_key=file.key, file_name=self.space.stored(file.name), line=line)
                if moved != note:
                    self.leave(step, replace(change, after=moved))

    def with_only_hunk(self, change: ProposedChange, hunk: int) -> Record:
        """Return a record as it was before the change, but for one hunk of its text."""
        old, new = self._texts(change)
        assert change.before is not None
        return self.with_text(change.before, with_hunk(old, new, hunk))

    def without_hunk(self, change: ProposedChange, hunk: int) -> Record:
        """Return a record as the change leaves it, but for one hunk of its text."""
        old, new = self._texts(change)
        return self.with_text(change.record, with_hunk(old, new, hunk, all_but=True))

    def with_edited_text(self, record: Record | None, text: str) -> Record:
        """Return a proposed file or note with the text that a person typed."""
        if not isinstance(record, File | Note) or not is_live(record) or getattr(record, "media_type", None):
            raise Refusal("not_text", "Only the text of a file or a note can be edited.")
        if isinstance(record, Note):
            if not text.strip():
                raise Refusal("empty_content", "A note needs a text.")
            NOTE_LIMIT.check(len(text))
        return self.with_text(record, text)

    def with_text(self, record: Record, text: str) -> Record:
        """Return a file or a note with another text, which the plan can then read."""
        assert isinstance(record, File | Note)
        content = file_content(text)
        subject = record.key if isinstance(record, File) else record.id
        self._plan.know(content)
        self._frames[subject, content.sha256] = _frame(content)
        if isinstance(record, File):
            record = replace(record, lines=content.line_count)
        return replace(record, sha256=content.sha256, size=len(content.data))

    def rebased(self, latest: Record | None, shown: Record | None, wanted: Record | None) -> Record | None:
        """Return the wanted state with the work that arrived after the shown one. Failing that, all stays pending."""
        if latest == shown:
            return wanted
        record, text, _ = rebase(shown, latest, wanted, lambda version: self._plan.text(version).text)
        if text is None:
            return record
        assert isinstance(record, File | Note)
        return self.with_text(record, text)

    def conclude(self, outcome: Outcome, *, reason: str = "", run: str | None = None) -> Verdict:
        """Add the decision to the plan."""
        proposal = self.proposal
        kept = [rest for rest in self._left.values() if rest.has_effect]
        steps = [rest.as_step(proposal.id, number) for number, rest in enumerate(kept, proposal.revision + 1)]
        never_made = {subject for subject, rest in self._left.items() if rest.before is None and rest.after is None}
        gone = {*self._left, *_dependents(self._latest.values(), never_made)}
        named = {(step.subject, sha256) for step in steps for sha256 in (step.before_sha256, step.after_sha256)}
        frames = tuple((*key, *frame) for key, frame in self._frames.items() if key in named)
        decision = Decision(
            proposal.id,
            proposal.rewrites + 1,
            outcome,
            reason,
            len(self.chosen),
            next((step.file_name for step in self.chosen if step.file_name), ""),
            self._plan.actor.user.name,
            self._plan.now,
            run,
        )
        self._plan.keep(Decided(decision, proposal.revision, tuple(gone), tuple(steps), frames), self.space)
        has_unseen_work = self._revision < proposal.revision
        if has_unseen_work:
            revision = self._revision
        else:
            revision = proposal.revision + len(steps)
        left = len(self._latest.keys() - gone) + len(steps)
        return Verdict(len(self.chosen), left, revision, run)

    def _texts(self, change: ProposedChange) -> tuple[str, str]:
        difference = Difference(change.before, change.after)
        texts = None
        if difference.has_hunks:
            texts = difference.texts(lambda version: self._plan.text(version).text)
        if texts is None:
            raise Refusal("nothing_to_decide", "That can be decided only as a whole.")
        return texts


def _as_it_stands(reader: Reader, decision: Decision) -> Decision:
    """Return an acceptance with the outcome `undone` or `partly undone`, for as long as such an undo stands."""
    if decision.run is None:
        return decision
    undone, total = count_undone(reader.connection, decision.run)
    if not undone:
        return decision
    if undone < total:
        return replace(decision, outcome="partly undone")
    return replace(decision, outcome="undone")


def _find(actor: Actor, proposal_id: str) -> tuple[Proposal, Space]:
    """Return an open proposal that the actor may decide on, and the space in which it does that."""
    with reading(actor) as reader:
        proposal = stored.find_proposal(reader.connection, storable(proposal_id.strip()))
        space = None
        if proposal:
            space = reviewed_space(actor, proposal, reader.connection)
    if proposal is None or space is None:
        raise Refusal("not_found", "No proposal of that id waits for you.", "list_proposals")
    if proposal.closed_at:
        raise Refusal("nothing_to_decide", "Nothing of that proposal waits any more.")
    return proposal, space


def _differences(reader: Reader, steps: Sequence[ProposedStep]) -> dict[int, Difference]:
    changes = {step.number: ProposedChange.of(step) for step in steps}
    ids = place_ids(record for change in changes.values() for record in (change.before, change.after))
    places = {}
    for place_id in ids:
        for step in stored.steps_of(reader.connection, steps[0].proposal_id, place_id)[:1]:
            place = ProposedChange.of(step).record
            assert isinstance(place, Board | FileCollection)
            places[place_id] = place.name
    places |= place_names(reader, ids - places.keys())
    space = reader.space
    return {
        number: Difference(_as_shown(change.before, space), _as_shown(change.after, space), places)
        for number, change in changes.items()
    }


def _as_shown(record: Record | None, space: Space) -> Record | None:
    if isinstance(record, File):
        return replace(record, name=space.mount + record.name)
    if isinstance(record, Note) and record.file_name:
        return replace(record, file_name=space.mount + record.file_name)
    return record


def _look_again() -> Refusal:
    hint = "Nothing of that waits any more. The proposal has other or newer work, so look at it again."
    return Refusal("nothing_to_decide", hint, "review_again")


def _dependents(steps: Collection[ProposedStep], parents: set[str]) -> set[str]:
    return {step.subject for step in steps if not parents.isdisjoint(step.parents)}


def _stored_prefix(space: Space, prefix: str) -> str:
    return space.stored(storable(prefix))


def _frame(content: Content) -> tuple[int, bytes]:
    """Return a text's size and its compressed bytes, as a proposal keeps them."""
    return len(content.data), pack_keyframe(1, content).frame
