"""This module decides what a chat is told unasked, and when: a burst of writes is told of once, when it is over."""

from datetime import datetime, timedelta

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.core import proposals
from codekeeper.core.access import reading
from codekeeper.core.actors import Actor
from codekeeper.core.chats import Correspondent
from codekeeper.core.proposals import Waiting
from codekeeper.core.reach import LABEL_DIGITS
from codekeeper.store.admin.notifications import RunActivity, agents_activity
from codekeeper.store.content.events import owner_totals
from codekeeper.store.content.proposals import Proposal, open_proposals
from codekeeper.store.content.runs import Selection
from codekeeper.store.identity import chats as stored


class ProposalWatch:
    """A watch finds the proposals that have work which one chat has not been told of."""

    def __init__(self) -> None:
        # The store keeps only when a proposal last grew, and not since when it has been growing.
        self._untold_since: dict[str, datetime] = {}

    def due(self, listener: Correspondent) -> list[Waiting]:
        """List the proposals to tell of now."""
        waiting = proposals.waiting(listener.actor)
        untold = [each for each in waiting if _mark_of(each.proposal) not in listener.chat.told_proposals]
        since = {each.proposal.id: self._untold_since.get(each.proposal.id, now()) for each in untold}
        due = [each for each in untold if _is_over(since[each.proposal.id], each.proposal.updated_at)]
        for each in due:
            del since[each.proposal.id]
        self._untold_since = since
        return due


def note_proposal_told(listener: Correspondent, proposal: Proposal) -> None:
    """Remember that a chat knows of this revision of a proposal, and forget those that are closed."""
    with listener.actor.runtime.store.transaction() as connection:
        others = {each.id for each in open_proposals(connection, listener.chat.user_id)} - {proposal.id}
        for chat, _ in stored.live_chats(connection, listener.chat.telegram_id):
            kept = [mark for mark in chat.told_proposals if mark.partition(":")[0] in others]
            stored.update_chat(connection, listener.chat.id, told_proposals=(*kept, _mark_of(proposal)))


def ask_for_runs(listener: Correspondent, is_wanted: bool) -> None:
    """Have a chat told of what agents write from now on, or stop that."""
    if is_wanted == (listener.chat.told_event is not None):
        return
    with reading(listener.actor) as reader:
        last_event, _ = owner_totals(reader)
    with listener.actor.runtime.store.transaction() as connection:
        stored.update_chat(connection, listener.chat.id, told_event=last_event if is_wanted else None)


def due_runs(listener: Correspondent) -> list[RunActivity]:
    """List the runs to tell of now, in the order in which `note_runs_told` has to hear of them."""
    told_event = listener.chat.told_event
    if told_event is None:
        return []
    with reading(listener.actor) as reader:
        # This is read first, so that every event up to it has been committed.
        last_event, _ = owner_totals(reader)
        since = now() - timedelta(hours=limits.NOTIFY_HOURS)
        active = agents_activity(reader.connection, reader.owner_id, told_event, since)
    if not active:
        if last_event > told_event:
            note_runs_told(listener, last_event)
        return []
    # One number marks how far a chat has got, so a run is told of only after all that paused before it.
    ended = [index for index, each in enumerate(active) if _is_over(each.first_at, each.last_at)]
    return active[: max(ended, default=-1) + 1]


def note_runs_told(listener: Correspondent, last_event: int) -> None:
    """Remember that a chat needs no word of the events up to this one."""
    with listener.actor.runtime.store.transaction() as connection:
        stored.advance_told_event(connection, listener.chat.id, last_event)


def run_until(actor: Actor, run_id: str, last_event: int) -> Selection:
    """Select what a run did to the actor's own things, up to an event."""
    return Selection(runs=(run_id,), until=((actor.user.id[:LABEL_DIGITS], last_event),))


def _is_over(first_at: datetime, last_at: datetime) -> bool:
    has_paused = now() - last_at >= timedelta(seconds=limits.BURST_PAUSE_SECONDS)
    return has_paused or now() - first_at >= timedelta(seconds=limits.BURST_SECONDS)


def _mark_of(proposal: Proposal) -> str:
    return f"{proposal.id}:{proposal.revision}"
