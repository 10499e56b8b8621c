"""This module tells people what their agents wrote. The events are the queue, so a write never waits for it."""

import logging
import threading
import time
from datetime import timedelta
from importlib.util import find_spec
from itertools import takewhile
from typing import TYPE_CHECKING, Any

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.refusal import Refusal
from codekeeper.settings import require_extra
from codekeeper.store.admin.notifications import NotifyTarget, due_targets, hold_target
from codekeeper.store.content.events import Event, owner_totals
from codekeeper.store.content.feed import events_after
from codekeeper.store.content.proposals import Proposal, open_proposals
from codekeeper.store.database import Store
from codekeeper.store.spaces import Space

if TYPE_CHECKING:
    from apprise import Apprise

logger = logging.getLogger(__name__)

TITLE = "CodeKeeper"
FIRST_RETRY = timedelta(seconds=2)
LONGEST_RETRY = timedelta(minutes=15)
MOST_DOUBLINGS = 20
GRACE_SECONDS = 2.0

# Longer than a send takes. If its sender dies, another instance takes the target over after this.
HOLD = timedelta(minutes=2)
# So that one notification which a service never accepts does not block the rest for ever.
STALE = timedelta(hours=limits.NOTIFY_HOURS)
MOST_EVENTS_A_WRITE = 100

# Chat services read markup even in plain text. A name stays inside its code span, and mentions nobody.
_INERT = str.maketrans({"`": "'", "@": "@\N{WORD JOINER}"})


def service_of(url: str) -> str:
    """Return the name of the service that an Apprise URL leads to."""
    return str(_apprise(url)[0].service_name)


def send(url: str, text: str) -> bool:
    """Send a text to an Apprise URL, and return whether the service took it."""
    # Declared as text, the body is escaped for a service that takes HTML or Markdown.
    return bool(_apprise(url).notify(text, TITLE, body_format="text"))


def _apprise(url: str) -> "Apprise":
    require_extra("notify", "apprise", "Sending notifications")
    from apprise import Apprise, AppriseAsset

    # With either of these, Apprise sends from a small pool of its own, which dead targets would fill.
    sender = Apprise(asset=AppriseAsset(async_mode=False, service_timeout=0))
    if not sender.add(url) or len(sender) != 1:
        raise Refusal("invalid_target", "Give one Apprise URL, such as ntfys://host/topic or tgram://token/chat.")
    return sender


def describe(change: list[Event]) -> str:
    """Say who made a change, and then what each of its events did, a line for each."""
    who = f"{_quoted(change[0].via)}, for {_quoted(change[0].author)}:"
    return "\n".join([who, *map(_line, change)])


def describe_proposal(proposal: Proposal) -> str:
    """Say that a proposal waits, and how to see it."""
    who = f"{_quoted(proposal.via)}, for {_quoted(proposal.author)}"
    return f"A proposal is waiting, from {who}. See `codekeeper review {proposal.id}`, or Home in the web app."


def _line(event: Event) -> str:
    subjects = [each for each in (event.note_id, event.board_id, event.collection_id) if each]
    if event.file_name:
        subjects.append(_quoted(event.file_name))
    line = f"{event.kind.replace('_', ' ')} {' on '.join(subjects)}".strip()
    if event.version:
        line += f", version {event.version}"
    return line


def _quoted(name: str) -> str:
    return f"`{name.translate(_INERT)}`"


class Notifier:
    """This starts a thread for each target that is behind. Only the instance that holds a target sends to it."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._closed = threading.Event()
        self._senders: list[threading.Thread] = []
        self._can_send = True

    def poll(self) -> None:
        """Start sending to the targets that are due, and return without waiting for them."""
        if not self._can_send:
            return
        with self._store.connect() as connection:
            due = due_targets(connection)
        if due and find_spec("apprise") is None:
            # Said once, and the targets are left to instances that have the extra.
            logger.warning("notification_failed", extra={"cause": "missing_extra"})
            self._can_send = False
            return
        self._senders = [sender for sender in self._senders if sender.is_alive()]
        for target in due:
            sender = threading.Thread(target=self._catch_up, args=(target,), name="notify", daemon=True)
            sender.start()
            self._senders.append(sender)

    def close(self) -> None:
        """Have the senders stop, and wait a moment for the messages that are on their way."""
        self._closed.set()
        deadline = time.monotonic() + GRACE_SECONDS
        for sender in self._senders:
            sender.join(deadline - time.monotonic())

    def _catch_up(self, due: NotifyTarget) -> None:
        try:
            target = self._hold(due, HOLD)
            while target:
                target = self._send_next(target)
        except Exception:
            logger.exception("notification_failed", extra={"target": due.id})

    def _send_next(self, target: NotifyTarget) -> NotifyTarget | None:
        """Send a target its next message, if it has one. Return the target while it is still held, or else None."""
        with self._store.reading(Space(target.user_id)) as reader:
            # Read first: every event up to this number has been committed.
            last, _ = owner_totals(reader)
            news = events_after(
                reader,
                target.sent_event,
                MOST_EVENTS_A_WRITE,
                by_agents_since=now() - STALE,
            )
            waiting = open_proposals(reader.connection, target.user_id)
        change = list(takewhile(lambda event: event.change_id == news[0].change_id, news))
        untold = [
            each
            for each in waiting
            if each.owner_id == target.user_id and each.created_at > target.told_of_proposals_until
        ]
        if self._closed.is_set():
            self._hold(target, timedelta())
            return None
        if untold:
            text = "\n".join(map(describe_proposal, untold))
            return self._send(target, text, told_of_proposals_until=untold[-1].created_at)
        if not change:
            self._hold(target, timedelta(), sent_event=last)
            return None
        if change[0].accepted_by:
            # A person has just made this change, and needs no word of it.
            return self._hold(target, HOLD, sent_event=change[-1].number)
        return self._send(target, describe(change), sent_event=change[-1].number)

    def _send(self, target: NotifyTarget, text: str, **progress: Any) -> NotifyTarget | None:
        """Send one message and record the progress, or else pause the target."""
        cause = _failure_to_send(target, text)
        if cause is None:
            return self._hold(target, HOLD, failures=0, **progress)
        pause = min(FIRST_RETRY * 2 ** min(target.failures, MOST_DOUBLINGS), LONGEST_RETRY)
        facts = {"target": target.id, "cause": cause, "retry_seconds": pause.total_seconds()}
        logger.warning("notification_failed", extra=facts)
        self._hold(target, pause, failures=target.failures + 1)
        return None

    def _hold(self, target: NotifyTarget, span: timedelta, **progress: Any) -> NotifyTarget | None:
        """Record the progress, and keep other instances from the target for this long. Return None if one has it."""
        with self._store.transaction() as connection:
            return hold_target(connection, target, span, **progress)


def _failure_to_send(target: NotifyTarget, text: str) -> str | None:
    """Send a text, and return the cause if that fails."""
    try:
        if send(target.url, text):
            return None
    except Refusal as refusal:
        return refusal.code
    return "not_delivered"
