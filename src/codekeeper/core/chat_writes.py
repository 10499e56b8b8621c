"""This module makes a chat's writes: each once, however often it is asked for, and only on what was shown."""

import json
from collections.abc import Callable
from dataclasses import dataclass, fields, replace

from codekeeper.core import files, inbox, moves, proposals
from codekeeper.core.actors import Actor
from codekeeper.core.changes import file_steps
from codekeeper.core.changes import undo as undoing
from codekeeper.core.changes.commit import commit_once, kept_answer
from codekeeper.core.changes.plan import Plan
from codekeeper.core.inbox import Arrival
from codekeeper.core.proposals import Part
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File
from codekeeper.store.content.runs import Selection


@dataclass(frozen=True)
class Occasion:
    """An occasion is a message that asks for a write, or offers some. At most one write comes of it."""

    actor: Actor
    message: str
    # The press of a button. One that is delivered again gets its first outcome; any other press is refused.
    press: str = ""


@dataclass(frozen=True)
class ChatOutcome:
    """An outcome says what a write did. It is kept as JSON with the answers for retries, where a purge finds it."""

    # "saved", "deleted", "restored", "undone", "accepted" or "rejected". It is empty once a purge has blanked it.
    verb: str = ""
    file_name: str = ""
    version: int = 0
    media_type: str | None = None
    # How many records an undo or a decision was about, and how many of a proposal's still wait.
    count: int = 0
    left: int = 0
    change_id: str | None = None
    is_proposed: bool = False
    warning: str | None = None


def save(occasion: Occasion, arrival: Arrival, chosen_name: str) -> ChatOutcome:
    """Save what was sent, in the inbox unless the chosen name has a folder."""
    return _once(occasion, lambda plan: _about("saved", inbox.receive(plan, arrival, chosen_name)))


def delete(occasion: Occasion, key: str, shown_event: int) -> ChatOutcome:
    """Move a file to the trash, unless it has changed since the event at which it was shown."""

    def build(plan: Plan) -> ChatOutcome:
        file = _as_shown(plan, key, shown_event)
        moves.trash(plan, file)
        return _about("deleted", file)

    return _once(occasion, build)


def restore(occasion: Occasion, key: str, shown_event: int, version: int | None) -> ChatOutcome:
    """Bring back a trashed file or an earlier version, unless the file has changed since it was shown."""

    def build(plan: Plan) -> ChatOutcome:
        saved = moves.restore(plan, _as_shown(plan, key, shown_event), version).saved
        assert saved is not None
        return _about("restored", saved.file)

    return _once(occasion, build)


def undo(occasion: Occasion, wanted: Selection) -> ChatOutcome:
    """Take back all of a selection, or nothing."""
    return _once(occasion, lambda plan: ChatOutcome("undone", count=len(undoing.undo(plan, wanted).names)))


def accept(occasion: Occasion, proposal_id: str, revision: int) -> ChatOutcome:
    """Accept a proposal as it was at a revision. Later work stays pending."""

    def build(plan: Plan) -> ChatOutcome:
        verdict = proposals.accept(plan, proposal_id, Part(revision))
        return ChatOutcome("accepted", count=verdict.count, left=verdict.left, warning=verdict.warning)

    return _once(occasion, build)


def reject(occasion: Occasion, proposal_id: str, revision: int) -> ChatOutcome:
    """Reject a proposal as it was at a revision. Later work stays pending."""

    def build(plan: Plan) -> ChatOutcome:
        verdict = proposals.reject(plan, proposal_id, Part(revision))
        return ChatOutcome("rejected", count=verdict.count, left=verdict.left)

    return _once(occasion, build)


def earlier_outcome(occasion: Occasion) -> ChatOutcome | None:
    """Return what came of a message that is being delivered again, or None if nothing has."""
    answer = kept_answer(occasion.actor, occasion.message, occasion.press.encode())
    if answer is None:
        return None
    return _outcome_in(answer)


def _once(occasion: Occasion, build: Callable[[Plan], ChatOutcome]) -> ChatOutcome:
    def build_answer(plan: Plan) -> str:
        outcome = replace(build(plan), change_id=plan.change_id, is_proposed=bool(plan.proposal_id))
        return json.dumps(vars(outcome), ensure_ascii=False, separators=(",", ":"))

    try:
        answer, _ = commit_once(occasion.actor, occasion.message, occasion.press.encode(), build_answer)
    except Refusal as refusal:
        if refusal.code == "request_id_reused":
            raise Refusal("button_used", "A button of that message was used already.") from None
        raise
    return _outcome_in(answer)


def _outcome_in(answer: str) -> ChatOutcome:
    kept = json.loads(answer)
    return ChatOutcome(**{field.name: kept[field.name] for field in fields(ChatOutcome) if field.name in kept})


def _about(verb: str, file: File) -> ChatOutcome:
    return ChatOutcome(verb, file.name, file.version, file.media_type)


def _as_shown(plan: Plan, key: str, shown_event: int) -> File:
    found = files.by_key(plan.actor, key)
    if found is None:
        raise files.missing_id()
    file = file_steps.to_change(plan, found, trashed_too=True)
    if file.last_event != shown_event:
        raise Refusal("conflict", "The file has changed since that message, so nothing was done. Look at it again.")
    return file
