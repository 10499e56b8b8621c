"""This module stores where a user's notifications go, and how far each target has got through their events."""

from dataclasses import dataclass, field, replace
from datetime import datetime, timedelta
from typing import Any

from sqlalchemy import BigInteger, Connection, delete, exists, func, insert, select, update

from codekeeper.clock import EPOCH, now
from codekeeper.store.columns import FreeText, columns_of, new_id, record_table, user_column
from codekeeper.store.content.events import events, owner_totals
from codekeeper.store.content.proposals import proposals
from codekeeper.store.database import Writer
from codekeeper.store.identity.users import users


@dataclass(frozen=True)
class NotifyTarget:
    """A target is an Apprise URL that hears of what a user's agents write, with how much it has heard."""

    id: str
    user_id: str
    service: str
    url: str = field(repr=False)
    created_at: datetime
    # The user's last event that needs no more sending.
    sent_event: int
    failures: int
    # Nobody sends before this: an instance is at it, or the target is being given time to recover.
    held_until: datetime
    # It has been told of the proposals that were opened up to this moment.
    told_of_proposals_until: datetime = EPOCH


@dataclass(frozen=True)
class RunActivity:
    """This is the part of an agent's run that follows some event of an owner's log."""

    run: str
    # The user's name.
    author: str
    via: str
    first_at: datetime
    last_at: datetime
    last_event: int


notify_targets = record_table(
    "notify_targets", NotifyTarget, user_column(), key="id", url=FreeText, sent_event=BigInteger
)


_COLUMNS = columns_of(notify_targets, NotifyTarget)


def add_target(writer: Writer, service: str, url: str) -> NotifyTarget:
    """Store a target for the writer's owner, and return it. It hears of what happens from now on."""
    last_event, _ = owner_totals(writer)
    target = NotifyTarget(new_id(), writer.owner_id, service, url, writer.now, last_event, failures=0, held_until=EPOCH)
    writer.connection.execute(insert(notify_targets), vars(target))
    return target


def list_targets(connection: Connection, user_id: str) -> list[NotifyTarget]:
    """List a user's targets, oldest first."""
    query = select(*_COLUMNS).where(notify_targets.c.user_id == user_id).order_by(notify_targets.c.created_at)
    return [NotifyTarget(*row) for row in connection.execute(query)]


def remove_target(connection: Connection, target: NotifyTarget) -> None:
    """Delete a target. A sender that holds it stops after its present message."""
    connection.execute(delete(notify_targets).where(notify_targets.c.id == target.id))


def due_targets(connection: Connection) -> list[NotifyTarget]:
    """List the targets that nobody holds, and whose users have later events or proposals."""
    is_behind = users.c.last_event > notify_targets.c.sent_event
    has_new_proposal = exists().where(
        proposals.c.owner_id == notify_targets.c.user_id,
        proposals.c.closed_at.is_(None),
        proposals.c.created_at > notify_targets.c.told_of_proposals_until,
    )
    query = select(*_COLUMNS).join(users).where(is_behind | has_new_proposal, notify_targets.c.held_until <= now())
    return [NotifyTarget(*row) for row in connection.execute(query)]


def hold_target(connection: Connection, seen: NotifyTarget, span: timedelta, **progressed: Any) -> NotifyTarget | None:
    """Record a target's progress, and keep other senders off for `span`.

    Return None if the target was removed, or taken by another, since it was seen.
    """
    progress = ("sent_event", "told_of_proposals_until", "failures", "held_until")
    held = replace(seen, **progressed, held_until=now() + span)
    as_seen = (notify_targets.c[name] == getattr(seen, name) for name in ("id", *progress))
    change = update(notify_targets).where(*as_seen).values({name: getattr(held, name) for name in progress})
    if connection.execute(change).rowcount == 0:
        return None
    return held


def agents_activity(connection: Connection, owner_id: str, after: int, since: datetime) -> list[RunActivity]:
    """List the runs in which agents wrote after an event and a moment, in the order of their last events.

    What a person accepted is left out, since they know of it.
    """
    who = (func.min(users.c.name), func.min(events.c.via))
    last_event = func.max(events.c.number)
    query = (
        select(events.c.run, *who, func.min(events.c.at), func.max(events.c.at), last_event)
        .join(users, users.c.id == events.c.author_id)
        .where(events.c.owner_id == owner_id, events.c.number > after, events.c.at > since)
        .where(events.c.by_agent, events.c.accepted_by.is_(None))
        .group_by(events.c.run)
        .order_by(last_event)
    )
    return [RunActivity(*row) for row in connection.execute(query)]
