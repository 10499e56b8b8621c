"""This module stores proposals: changes that wait for a person, with the texts that they would write.

A proposal has a step for each record that it touches, which leads from the state that the work began on to the latest.
Further work on that record adds a step in its place. A few replaced steps stay, since a person may have been shown one.
"""

import json
from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass
from datetime import datetime
from functools import cache
from typing import Any, Literal, TypeVar

from pydantic import TypeAdapter
from sqlalchemy import (
    BigInteger,
    Column,
    ColumnElement,
    Connection,
    Index,
    LargeBinary,
    Table,
    Text,
    bindparam,
    delete,
    exists,
    func,
    insert,
    select,
    update,
)

from codekeeper.store.columns import (
    FreeText,
    Name,
    columns_of,
    metadata,
    parent_column,
    partial_index,
    record_table,
    starts_with,
    user_column,
)
from codekeeper.store.database import Writer, in_batches
from codekeeper.store.identity.users import users

T = TypeVar("T")

# The steps that are kept of one record, the latest among them.
STEPS_KEPT = 16


@dataclass(frozen=True)
class Proposal:
    """A proposal holds the pending work of one proposer on one owner's things."""

    id: str
    owner_id: str
    # Names the credential, or on this machine the client.
    proposer: str
    author_id: str
    # The user's name.
    author: str
    via: str
    by_agent: bool
    created_at: datetime
    updated_at: datetime
    # The number of its latest step. A page or a command names what it showed by this.
    revision: int = 0
    # How often steps were taken out, by a decision or by the proposer going back.
    rewrites: int = 0
    # The revision that `codekeeper review` last printed.
    shown: int | None = None
    closed_at: datetime | None = None
    # Whether its proposer reaches all of the owner's things, and the folders that it has moved as such.
    reaches_all: bool = False
    moved_folders: tuple[str, ...] = ()


@dataclass(frozen=True)
class ProposedStep:
    """A step holds two states of one record as JSON, with the owner's names. None stands for no record."""

    proposal_id: str
    number: int
    # The name of the record's class, and its id.
    kind: str
    subject: str
    # That of the file which the record is, or is a note on; or nothing.
    file_name: str
    before: str | None
    after: str | None
    # The hashes of the two states' texts.
    before_sha256: str | None = None
    after_sha256: str | None = None
    # The ids of the file, board or collection that the record is on or in.
    parents: tuple[str, ...] = ()
    # The numbers of the events that it would take back.
    undoes: tuple[str, ...] = ()
    replaced_by: int | None = None

    @property
    def record_id(self) -> tuple[str, str]:
        """Return what tells the step's record from every other: its kind and its id."""
        return self.kind, self.subject


@dataclass(frozen=True)
class Decision:
    """A person accepted or rejected all of a proposal, or a part."""

    proposal_id: str
    # The proposal's `rewrites` with this decision.
    number: int
    outcome: str
    reason: str
    # How many records it was about, and the name of the first.
    count: int
    first_name: str
    decided_by: str
    at: datetime
    # The run that holds what was accepted.
    run: str | None = None


Outcome = Literal["accepted", "rejected"]

proposals = record_table(
    "proposals",
    Proposal,
    user_column("owner_id"),
    user_column("author_id"),
    partial_index("open_proposals", "owner_id", "proposer", where="closed_at IS NULL", unique=True),
    key="id",
    author=None,
)
steps = record_table(
    "proposed_steps",
    ProposedStep,
    parent_column("proposal_id", "proposals.id"),
    Index("proposed_steps_by_subject", "subject", "proposal_id"),
    Index("proposed_steps_by_name", "proposal_id", "file_name", "number", "replaced_by"),
    key="proposal_id number",
    file_name=Name,
    before=FreeText,
    after=FreeText,
)
texts = Table(
    "proposed_texts",
    metadata,
    parent_column("proposal_id", "proposals.id", primary_key=True),
    Column("subject", Text, primary_key=True),
    Column("sha256", Text, primary_key=True),
    Column("size", BigInteger, nullable=False),
    Column("frame", LargeBinary, nullable=False),
    Index("proposed_texts_by_hash", "sha256"),
)
decisions = record_table(
    "proposal_decisions",
    Decision,
    parent_column("proposal_id", "proposals.id"),
    key="proposal_id number",
    reason=FreeText,
    first_name=FreeText,
)

_PROPOSALS = select(*columns_of(proposals, Proposal, author=users.c.name)).join(
    users, users.c.id == proposals.c.author_id
)
_STEPS = select(*columns_of(steps, ProposedStep))
_is_open = proposals.c.closed_at.is_(None)
_is_latest = steps.c.replaced_by.is_(None)
_adapter: Any = cache(TypeAdapter)


def to_json(record: object | None) -> str | None:
    """Write a record as a step keeps it."""
    if record is None:
        return None
    text: str = _adapter(type(record)).dump_json(record).decode()
    return text


def from_json(kind: type[T], text: str | None) -> T | None:
    """Read what `to_json` wrote."""
    if text is None:
        return None
    record: T = _adapter(kind).validate_json(text)
    return record


def find_proposal(connection: Connection, proposal_id: str) -> Proposal | None:
    """Return a proposal, open or closed."""
    row = connection.execute(_PROPOSALS.where(proposals.c.id == proposal_id)).first()
    return Proposal(*row) if row else None


def open_proposal(connection: Connection, owner_id: str, proposer: str) -> Proposal | None:
    """Return the proposal that a proposer's next write to this owner's things joins."""
    query = _PROPOSALS.where(proposals.c.owner_id == owner_id, proposals.c.proposer == proposer, _is_open)
    row = connection.execute(query).first()
    return Proposal(*row) if row else None


def open_proposals(connection: Connection, user_id: str) -> list[Proposal]:
    """List, oldest first, the open proposals that are on a user's things or are made in their name."""
    is_theirs = (proposals.c.owner_id == user_id) | (proposals.c.author_id == user_id)
    query = _PROPOSALS.where(_is_open, is_theirs).order_by(proposals.c.created_at, proposals.c.id)
    return [Proposal(*row) for row in connection.execute(query)]


def latest_decisions(connection: Connection, proposer: str, limit: int) -> list[Decision]:
    """List the decisions on a proposer's work, newest first."""
    query = select(*columns_of(decisions, Decision)).join(proposals).where(proposals.c.proposer == proposer)
    query = query.order_by(decisions.c.at.desc(), decisions.c.number.desc()).limit(limit)
    return [Decision(*row) for row in connection.execute(query)]


def latest_steps(connection: Connection, proposal_id: str, after: int = 0) -> list[ProposedStep]:
    """List each record's latest step, if its number is above `after`."""
    query = _STEPS.where(steps.c.proposal_id == proposal_id, steps.c.number > after, _is_latest)
    return [ProposedStep(*row) for row in connection.execute(query.order_by(steps.c.number))]


def steps_at(
    connection: Connection, proposal_id: str, revision: int, prefix: str = "", skip: int = 0, limit: int | None = None
) -> list[ProposedStep]:
    """List by file name the steps that a revision had, and that are still undecided."""
    query = _STEPS.where(*_at(proposal_id, revision, prefix)).order_by(steps.c.file_name, steps.c.number)
    return [ProposedStep(*row) for row in connection.execute(query.offset(skip).limit(limit))]


def count_steps(connection: Connection, proposal_id: str, revision: int, prefix: str = "") -> int:
    """Count what `steps_at` lists."""
    return connection.execute(select(func.count()).where(*_at(proposal_id, revision, prefix))).scalar_one()


def find_step(connection: Connection, proposal_id: str, number: int) -> ProposedStep | None:
    """Return a step that is still undecided."""
    row = connection.execute(_STEPS.where(steps.c.proposal_id == proposal_id, steps.c.number == number)).first()
    return ProposedStep(*row) if row else None


def steps_of(connection: Connection, proposal_id: str, subject: str) -> list[ProposedStep]:
    """List the steps that are kept of one record, newest first."""
    query = _STEPS.where(steps.c.subject == subject, steps.c.proposal_id == proposal_id)
    return [ProposedStep(*row) for row in connection.execute(query.order_by(steps.c.number.desc()))]


def proposed_names(connection: Connection, proposal_id: str) -> Sequence[str]:
    """List the names of the files that a proposal is about."""
    return connection.scalars(select(steps.c.file_name).filter_by(proposal_id=proposal_id).distinct()).all()


def proposed_frame(connection: Connection, subject: str, sha256: str) -> bytes | None:
    """Return the compressed text of a record that has this hash, from whichever proposal holds it."""
    query = select(texts.c.frame).where(texts.c.sha256 == sha256, texts.c.subject == subject).limit(1)
    frame: bytes | None = connection.scalar(query)
    return frame


def proposed_bytes(connection: Connection, proposal_id: str) -> int:
    """Add up the sizes of the latest texts."""
    is_of_step = (
        (texts.c.proposal_id == steps.c.proposal_id)
        & (texts.c.subject == steps.c.subject)
        & (texts.c.sha256 == steps.c.after_sha256)
    )
    query = select(func.sum(texts.c.size)).join(steps, is_of_step).where(steps.c.proposal_id == proposal_id, _is_latest)
    return int(connection.scalar(query) or 0)


def insert_proposal(writer: Writer, proposal: Proposal) -> None:
    """Open a proposal."""
    writer.connection.execute(
        insert(proposals), {column.name: getattr(proposal, column.name) for column in proposals.c}
    )


def update_proposal(connection: Connection, proposal_id: str, **values: object) -> None:
    """Set some fields of a proposal."""
    connection.execute(update(proposals).where(proposals.c.id == proposal_id).values(values))


def add_texts(writer: Writer, proposal_id: str, frames: Mapping[tuple[str, str], tuple[int, bytes]]) -> None:
    """Keep texts, each given by its record's id and its hash, with its size and its compressed bytes."""
    new = dict(frames)
    for subjects in in_batches({subject for subject, _ in frames}):
        held = select(texts.c.subject, texts.c.sha256).filter_by(proposal_id=proposal_id)
        for subject, sha256 in writer.connection.execute(held.where(texts.c.subject.in_(subjects))):
            new.pop((subject, sha256), None)
    rows = [
        {"proposal_id": proposal_id, "subject": subject, "sha256": sha256, "size": size, "frame": frame}
        for (subject, sha256), (size, frame) in new.items()
    ]
    if rows:
        writer.connection.execute(insert(texts), rows)


def add_steps(writer: Writer, new: Sequence[ProposedStep], replaced: Mapping[int, int]) -> None:
    """Add steps to one proposal. `replaced` gives, by an earlier step's number, that of the step in its place."""
    if not new:
        return
    is_in_proposal = steps.c.proposal_id == new[0].proposal_id
    if replaced:
        mark = update(steps).where(is_in_proposal, steps.c.number == bindparam("old"))
        writer.connection.execute(mark, [{"old": old, "replaced_by": number} for old, number in replaced.items()])
    writer.connection.execute(insert(steps), [vars(step) for step in new])

    replacing = set(replaced.values())
    for subjects in in_batches({step.subject for step in new if step.number in replacing}):
        _drop_oldest_steps(writer, new[0].proposal_id, subjects)


def remove_steps(writer: Writer, proposal_id: str, subjects: Collection[str]) -> None:
    """Take all the steps of these records out of a proposal. `drop_unused_texts` then takes their texts."""
    for batch in in_batches(subjects):
        writer.connection.execute(delete(steps).where(steps.c.proposal_id == proposal_id, steps.c.subject.in_(batch)))


def drop_unused_texts(writer: Writer, proposal_id: str, subjects: Collection[str]) -> None:
    """Delete those texts of these records that no step names."""
    is_named = exists().where(
        steps.c.proposal_id == texts.c.proposal_id,
        steps.c.subject == texts.c.subject,
        (steps.c.before_sha256 == texts.c.sha256) | (steps.c.after_sha256 == texts.c.sha256),
    )
    for batch in in_batches(subjects):
        unused = (texts.c.proposal_id == proposal_id, texts.c.subject.in_(batch), ~is_named)
        writer.connection.execute(delete(texts).where(*unused))


def dependents_of(connection: Connection, proposal_id: str, parents: Collection[str]) -> set[str]:
    """Return the ids of the proposed records that are on or in one of these."""
    query = select(steps.c.subject, steps.c.parents).where(steps.c.proposal_id == proposal_id, steps.c.parents != ())
    return {subject for subject, held_by in connection.execute(query) if any(each in parents for each in held_by)}


def note_rewrite(writer: Writer, proposal_id: str) -> None:
    """Record that steps were taken out, and close the proposal if that leaves it none."""
    has_steps = writer.connection.scalar(select(steps.c.number).filter_by(proposal_id=proposal_id).limit(1))
    update_proposal(writer.connection, proposal_id, rewrites=proposals.c.rewrites + 1)
    if not has_steps:
        update_proposal(writer.connection, proposal_id, closed_at=writer.now, moved_folders=())


def move_proposed(writer: Writer, proposal_id: str, old: str, new: str) -> None:
    """Give the files of a proposal that are in one folder, and their notes, the names that they have in another."""

    def moved(name: str) -> str:
        if name.startswith(old):
            return new + name.removeprefix(old)
        return name

    def with_moved_name(state: str | None, field: str) -> str | None:
        if state is None:
            return None
        record = json.loads(state)
        return json.dumps(record | {field: moved(record[field])}, ensure_ascii=False, separators=(",", ":"))

    query = _STEPS.where(steps.c.proposal_id == proposal_id, starts_with(steps.c.file_name, [old]))
    for row in writer.connection.execute(query).all():
        field = "name" if row.kind == "File" else "file_name"
        states = {"before": with_moved_name(row.before, field), "after": with_moved_name(row.after, field)}
        of_step = update(steps).filter_by(proposal_id=proposal_id, number=row.number)
        writer.connection.execute(of_step.values(file_name=moved(row.file_name), **states))
    note_rewrite(writer, proposal_id)


def add_decision(writer: Writer, decision: Decision) -> None:
    """Keep a decision for the proposer to read."""
    writer.connection.execute(insert(decisions), vars(decision))


def purge_from_proposals(writer: Writer, subjects: Collection[str], names: Collection[str]) -> None:
    """Take purged files and notes, and what is proposed on them, out of the owner's proposals and decisions."""
    owned = select(proposals.c.id).filter_by(owner_id=writer.owner_id)
    for proposal_id in writer.connection.scalars(owned.where(_is_open)).all():
        gone = {*subjects, *dependents_of(writer.connection, proposal_id, subjects)}
        remove_steps(writer, proposal_id, gone)
        drop_unused_texts(writer, proposal_id, gone)
        note_rewrite(writer, proposal_id)
    for batch in in_batches(names):
        naming = (decisions.c.proposal_id.in_(owned), decisions.c.first_name.in_(batch))
        writer.connection.execute(update(decisions).where(*naming).values(first_name=""))


def _drop_oldest_steps(writer: Writer, proposal_id: str, subjects: Sequence[str]) -> None:
    is_in_proposal = steps.c.proposal_id == proposal_id
    crowded = select(steps.c.subject, func.min(steps.c.number)).where(is_in_proposal, steps.c.subject.in_(subjects))
    oldest = dict(writer.connection.execute(crowded.group_by(steps.c.subject).having(func.count() > STEPS_KEPT)).all())
    if oldest:
        writer.connection.execute(delete(steps).where(is_in_proposal, steps.c.number.in_(oldest.values())))
        drop_unused_texts(writer, proposal_id, oldest)


def _at(proposal_id: str, revision: int, prefix: str) -> list[ColumnElement[bool]]:
    was_latest = (steps.c.number <= revision) & (_is_latest | (steps.c.replaced_by > revision))
    conditions = [steps.c.proposal_id == proposal_id, was_latest]
    if prefix:
        conditions.append(starts_with(steps.c.file_name, [prefix]))
    return conditions
