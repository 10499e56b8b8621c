"""This is the only writer of content. It checks a Change's rights and preconditions, stores it and logs its events."""

import hashlib
from collections.abc import Callable, Sequence
from contextlib import ExitStack, suppress
from functools import wraps
from itertools import groupby
from typing import Any, Concatenate, ParamSpec, TypeVar

from codekeeper.core.access import reading, require_writer, space_at, writing_across
from codekeeper.core.actors import Actor
from codekeeper.core.changes.bookkeeping import KeptAnswer, SpentUpload
from codekeeper.core.changes.kinds import kind_of, replaced_fields
from codekeeper.core.changes.plan import Plan, require_step_allowed
from codekeeper.core.changes.proposing import propose
from codekeeper.core.changes.queues import WriteQueues
from codekeeper.core.changes.steps import Change, Preconditions, SpaceChange, Step
from codekeeper.refusal import Refusal
from codekeeper.store.content.events import NAMING_KINDS, insert_events, mark_undone, reserve_events
from codekeeper.store.content.feed import touched_after
from codekeeper.store.content.files import File
from codekeeper.store.content.requests import Kept, RetryKey, first_answer
from codekeeper.store.database import Stale, Writer
from codekeeper.store.spaces import Space
from codekeeper.text.names import folders_above

T = TypeVar("T")
P = ParamSpec("P")

# After so many tries the work is done under the lock, so that no writer starves.
TRIES_WITHOUT_LOCK = 3


def operation(function: Callable[Concatenate[Plan, P], T]) -> Callable[Concatenate[Actor | Plan, P], T]:
    """Mark a function that adds a write to a plan. Given an actor in place of a plan, it is committed by itself."""

    @wraps(function)
    def call(caller: Actor | Plan, /, *args: P.args, **kwargs: P.kwargs) -> T:
        if isinstance(caller, Plan):
            return function(caller, *args, **kwargs)
        return commit(caller, lambda plan: function(plan, *args, **kwargs))

    return call


def commit(actor: Actor, build: Callable[[Plan], T], *, refuses_secrets: bool = False) -> T:
    """Store all that `build` adds to a plan, or nothing, and return its result.

    `build` runs outside any transaction, and runs again if what it read has changed by the time of the commit.
    """
    require_writer(actor)
    with ExitStack() as held:
        queues = WriteQueues(actor.runtime, held)
        for _ in range(TRIES_WITHOUT_LOCK):
            with reading(actor) as reader:
                plan = Plan(actor, reader, queues, refuses_secrets=refuses_secrets)
                result = build(plan)
            with suppress(Stale):
                store_change(actor, plan.change())
                return result

        while True:
            with suppress(Stale), writing_across(actor, plan.changed_spaces) as writers:
                plan = Plan(actor, writers[0], queues, refuses_secrets=refuses_secrets)
                result = build(plan)
                _store(actor, plan.change(), writers)
                return result


def rehearse(actor: Actor, build: Callable[[Plan], T], *, refuses_secrets: bool = False) -> T:
    """Run `build` on a plan that is never stored, and return its result. This is a dry run."""
    require_writer(actor)
    with ExitStack() as held, reading(actor) as reader:
        return build(Plan(actor, reader, WriteQueues(actor.runtime, held), refuses_secrets=refuses_secrets))


def store_change(actor: Actor, change: Change) -> None:
    """Store a change in one transaction. Raises Stale, and stores nothing, if its preconditions no longer hold."""
    if change.parts:
        with writing_across(actor, [part.space for part in change.parts]) as writers:
            _store(actor, change, writers)


def commit_once(
    actor: Actor, request_id: str, request: bytes, build: Callable[[Plan], str], *, refuses_secrets: bool = False
) -> tuple[str, bool]:
    """Commit a write together with the answer that `build` words for it, unless a request with this id already did.

    Return the answer, and whether it is that earlier one.
    """
    key = _retry_key(actor, request_id)
    request_sha256 = hashlib.sha256(request).hexdigest()

    def build_and_keep(plan: Plan) -> tuple[str, bool]:
        earlier = _earlier_answer(actor, key, request_sha256)
        if earlier is not None:
            return earlier, True
        answer = build(plan)
        spaces = plan.changed_spaces or [plan.space()]
        shared = tuple(space.mount + folder for space in spaces if space.mount for folder in space.writable)
        plan.keep(KeptAnswer(key, Kept(request_sha256, answer, shared)), spaces[0])
        return answer, False

    try:
        return commit(actor, build_and_keep, refuses_secrets=refuses_secrets)
    except Refusal as refusal:
        if refusal.code == "storage_unavailable":
            raise
        # A twin of this request may have got in first, and be the very reason for the refusal.
        earlier = _earlier_answer(actor, key, request_sha256)
        if earlier is None:
            raise
        return earlier, True


def kept_answer(actor: Actor, request_id: str, request: bytes) -> str | None:
    """Return the answer that `commit_once` kept for a request, or None if it has not been committed."""
    return _earlier_answer(actor, _retry_key(actor, request_id), hashlib.sha256(request).hexdigest())


def _retry_key(actor: Actor, request_id: str) -> RetryKey:
    # Local processes are one credential, whatever each is confined to.
    credential = actor.credential + "\n".join(actor.confinement.readable)
    return RetryKey(actor.user.id, credential, hashlib.sha256(request_id.encode()).hexdigest())


def _earlier_answer(actor: Actor, key: RetryKey, request_sha256: str) -> str | None:
    with reading(actor) as reader:
        first = first_answer(reader, key)
    if first is None:
        return None
    if first.request_sha256 != request_sha256:
        raise Refusal("request_id_reused", "That request_id was used with other arguments. Send a new one.")
    if not all(space_at(actor, folder).holds(folder) for folder in first.folders):
        raise Refusal("not_found", "That write was made, but a folder is not shared with you any more.")
    return first.answer


def _store(actor: Actor, change: Change, writers: Sequence[Writer]) -> None:
    locked = {writer.space: writer for writer in writers}
    if not all(part.space in locked for part in change.parts):
        raise Stale
    for part in change.parts:
        for step in part.steps:
            require_step_allowed(actor, part.space, step)
        writer = locked[part.space]
        writer.change_id = change.id
        if change.author:
            writer.author = change.author
            writer.run = change.author.run
            writer.accepted_by = actor.user.name
        if part.proposal:
            _propose_part(writer, part)
        else:
            _store_part(writer, part, is_undo=change.is_undo)


def _propose_part(writer: Writer, part: SpaceChange) -> None:
    _check(writer, part.preconditions)
    propose(writer, part)
    # Any other bookkeeping is about records that are not stored yet.
    for entry in part.bookkeeping:
        if isinstance(entry, KeptAnswer | SpentUpload):
            entry.store(writer)


def _store_part(writer: Writer, part: SpaceChange, *, is_undo: bool) -> None:
    first_event = reserve_events(writer, len(part.steps), files_added=sum(map(_files_added, part.steps)))
    if first_event != part.preconditions.as_of + 1:
        _check(writer, part.preconditions)

    numbered = list(enumerate(part.steps, first_event))
    if numbered:
        insert_events(writer, [_event_row(part.space, number, step, is_undo) for number, step in numbered])
    for kind, steps in groupby(numbered, key=lambda pair: kind_of(pair[1].record)):
        kind.store(writer, list(steps))
    mark_undone(writer, {undone: number for number, step in numbered for undone in step.undoes})
    for entry in part.bookkeeping:
        entry.store(writer)


def _check(writer: Writer, wanted: Preconditions) -> None:
    """Raise Stale if something that the change was worked out from has changed since."""
    folders = {folder for name in wanted.names for folder in folders_above(name)}
    for event in touched_after(writer, wanted.as_of):
        file_key = event.file_key or event.noted_file_key
        # A purge or a redaction rewrites history, so nothing that was read before it can be trusted.
        if event.kind == "purged" or file_key in wanted.files:
            raise Stale
        if wanted.every_file and event.file_key:
            raise Stale
        if wanted.other_records and file_key is None:
            raise Stale
        if event.kind in NAMING_KINDS and event.file_name:
            names_above = (folder.removesuffix("/") for folder in folders_above(event.file_name))
            if f"{event.file_name}/" in folders or not wanted.names.isdisjoint([event.file_name, *names_above]):
                raise Stale


def _files_added(step: Step) -> int:
    """Return by how much a step changes the number of live files: 1, 0 or -1."""

    def is_live_file(record: object) -> bool:
        return isinstance(record, File) and record.deleted_at is None

    return int(is_live_file(step.after)) - int(is_live_file(step.before))


def _event_row(space: Space, number: int, step: Step, is_undo: bool) -> dict[str, Any]:
    previous = replaced_fields(step)
    row = {"number": number, "kind": step.event, "previous": previous, "is_undo": is_undo}
    if isinstance(step.before, File) and "name" in previous:
        previous["name"] = space.stored(step.before.name)
        row["old_name"] = previous["name"]
    return row | dict(kind_of(step.record).columns(step.record, space))
