"""This module words the messages about proposals and runs, and sends them when they are due."""

import asyncio
from collections import defaultdict
from collections.abc import Sequence
from functools import partial

from codekeeper.core import chat_news, chats, files, proposals, runs
from codekeeper.core.actors import Actor, byline
from codekeeper.core.changes.differences import Difference, as_patch
from codekeeper.core.chat_news import ProposalWatch
from codekeeper.core.chats import Correspondent
from codekeeper.core.proposals import Waiting
from codekeeper.core.records import RunActivity
from codekeeper.core.runtime import Runtime
from codekeeper.telegram.failures import log_failure
from codekeeper.telegram.outbox import Outbox, QueuedReply
from codekeeper.telegram.replies import Button, ChatReply, Piece, inline, with_text
from codekeeper.text.counts import counted

LOOK_SECONDS = 2.0
SUMMARY_ROWS = 8

_VERBS = {"created": "Create", "deleted": "Delete", "restored": "Restore", "changed": "Change"}


def of_proposal(actor: Actor, waiting: Waiting) -> ChatReply:
    """Sum up a proposal. Its buttons are about this revision alone."""
    proposal = waiting.proposal
    first = proposals.differences(actor, proposal, proposal.revision, limit=SUMMARY_ROWS)
    author = inline(byline(actor, proposal.author, proposal.via))
    pieces: list[Piece] = [f"A proposal of {counted(waiting.count, 'change')} waits, from ", author]
    pieces += _summary(list(first.values()), more=waiting.count - len(first))
    shown = (proposal.id, proposal.revision)
    row = [Button("Diff", "proposal", shown), Button("Accept", "accept", shown), Button("Reject", "reject", shown)]
    return ChatReply(pieces, [row])


def proposal_diff(actor: Actor, proposal_id: str, revision: int) -> ChatReply:
    """Show what is still undecided of a revision, as one patch."""
    differences = proposals.differences(actor, proposals.get(actor, proposal_id), revision)
    if not differences:
        return ChatReply(["Nothing of that message waits any more. /review shows what does."])
    patch = "".join(as_patch(list(differences.values()), lambda version: files.text(actor, version).text))
    return with_text(["What the proposal would change"], patch, "diff", "proposal.diff")


def of_run(actor: Actor, activity: RunActivity) -> ChatReply:
    """Sum up a run from its start. Its buttons are about what it has done so far."""
    reviewed = runs.review(actor, chat_news.run_until(actor, activity.run, activity.last_event))
    first = runs.differences(actor, reviewed, limit=SUMMARY_ROWS)
    pieces: list[Piece] = ["So far in a run by ", inline(byline(actor, activity.author, activity.via))]
    differences = [difference for each in first for difference in each.differences[:1]]
    pieces += _summary(differences, more=reviewed.total - len(first))
    if not differences and reviewed.total == len(first):
        return ChatReply([*pieces, "\nIt took back all that it had changed."])
    if any(each.is_seen_in_shell for each in first):
        pieces.append("\nSome of it was only seen during a shell command, and may be your own work.")
    shown = (activity.run, activity.last_event)
    return ChatReply(pieces, [[Button("Diff", "run", shown), Button("Undo", "undo-run", shown)]])


def run_diff(actor: Actor, run_id: str, last_event: int) -> ChatReply:
    """Show what a run changed up to an event, as one patch."""
    patch = "".join(runs.patch(actor, chat_news.run_until(actor, run_id, last_event)))
    return with_text(["What the run changed"], patch, "diff", "run.diff")


class Announcer:
    """The announcer looks for news. The store is its queue, so a write does nothing for it and a restart loses none."""

    def __init__(self, runtime: Runtime, outbox: Outbox) -> None:
        self._runtime = runtime
        self._outbox = outbox
        self._watches: defaultdict[str, ProposalWatch] = defaultdict(ProposalWatch)

    async def run(self) -> None:
        """Look again and again, until cancelled."""
        while True:
            await asyncio.sleep(LOOK_SECONDS)
            try:
                listeners = await asyncio.to_thread(chats.correspondents, self._runtime)
            except Exception as error:  # noqa: BLE001
                log_failure(error, "announcing")
                continue
            # A chat that is being sent to may have news in its queue, which is not noted as told yet.
            for listener in [each for each in listeners if self._outbox.is_idle(each)]:
                await self._announce(listener.chat.telegram_id)

    async def _announce(self, telegram_id: int) -> None:
        try:
            # This is read anew, since a message may have been settled between the list and the look at the outbox.
            listener = await asyncio.to_thread(chats.identify, self._runtime, telegram_id)
            if listener:
                for outgoing in await asyncio.to_thread(self._news_for, listener):
                    self._outbox.put(listener, outgoing)
        except Exception as error:  # noqa: BLE001
            log_failure(error, "announcing")

    def _news_for(self, listener: Correspondent) -> list[QueuedReply]:
        news = []
        for waiting in self._watches[listener.chat.id].due(listener):
            note_told = partial(chat_news.note_proposal_told, listener, waiting.proposal)
            news.append(QueuedReply(of_proposal(listener.actor, waiting), when_settled=note_told))
        for activity in chat_news.due_runs(listener):
            note_told = partial(chat_news.note_runs_told, listener, activity.last_event)
            news.append(QueuedReply(of_run(listener.actor, activity), when_settled=note_told))
        return news


def _summary(differences: Sequence[Difference], *, more: int) -> list[Piece]:
    pieces: list[Piece] = []
    for each in differences:
        pieces += [f"\n{_VERBS[each.outcome]} ", inline(each.title)]
        aspects = [detail.label for detail in each.details()]
        if aspects and each.outcome == "changed":
            if each.changes_text:
                aspects.insert(0, "text")
            pieces.append(f" ({', '.join(aspects)})")
    if more > 0:
        pieces.append(f"\nAnd {more:,} more. Diff shows them all.")
    return pieces
