"""Where a user's notifications go, and how far each target has got through that user's events."""

from dataclasses import dataclass, field, fields, replace
from datetime import datetime, timedelta
from itertools import takewhile

from sqlalchemy import Connection, delete, insert, select, update

from codekeeper import limits
from codekeeper.store.columns import EPOCH, new_id, now
from codekeeper.store.database import Writer
from codekeeper.store.events import Event, last_event_number
from codekeeper.store.schema import events, notify_targets, users

# Longer than a send takes. If its sender dies, another instance takes the target over after this.
HOLD = timedelta(minutes=2)
# So that one notification which a service never accepts does not block the rest for ever.
STALE = timedelta(hours=limits.NOTIFY_HOURS)
MOST_EVENTS_A_WRITE = 100


@dataclass(frozen=True)
class Target:
    id: str
    user_id: str
    service: str
    url: str = field(repr=False)
    created_at: datetime
    sent_event: int
    failures: int
    held_until: datetime


@dataclass(frozen=True)
class Unsent:
    """The events of the next write by an agent, if there is one, and the last event that is settled with them."""

    user_name: str
    events: list[Event]
    through: int


_COLUMNS = [notify_targets.c[column.name] for column in fields(Target)]
_EVENTS = select(*(events.c[column.name] for column in fields(Event))).order_by(events.c.number)


def add_target(writer: Writer, service: str, url: str) -> Target:
    """It hears of what happens from now on."""
    target = Target(new_id(), writer.user_id, service, url, writer.now, last_event_number(writer), 0, EPOCH)
    writer.connection.execute(insert(notify_targets), vars(target))
    return target


def list_targets(connection: Connection, user_id: str) -> list[Target]:
    query = select(*_COLUMNS).where(notify_targets.c.user_id == user_id).order_by(notify_targets.c.created_at)
    return [Target(*row) for row in connection.execute(query)]


def remove_target(connection: Connection, target: Target) -> None:
    connection.execute(delete(notify_targets).where(notify_targets.c.id == target.id))


def due_targets(connection: Connection) -> list[Target]:
    is_behind = users.c.last_event > notify_targets.c.sent_event
    query = select(*_COLUMNS).join(users).where(is_behind, notify_targets.c.held_until <= now())
    return [Target(*row) for row in connection.execute(query)]


def hold(connection: Connection, seen: Target, span: timedelta, *, sent_event: int, failures: int) -> Target | None:
    """Keep other senders off for `span`. None if the target was removed, or taken by another, since it was seen."""
    progress = ("sent_event", "failures", "held_until")
    held = replace(seen, sent_event=sent_event, failures=failures, held_until=now() + span)
    as_seen = (notify_targets.c[name] == getattr(seen, name) for name in ("id", *progress))
    change = update(notify_targets).where(*as_seen).values({name: getattr(held, name) for name in progress})
    return held if connection.execute(change).rowcount else None


def next_unsent(connection: Connection, target: Target) -> Unsent:
    # Read first: every event up to this number has been committed.
    name, last = connection.execute(select(users.c.name, users.c.last_event).where(users.c.id == target.user_id)).one()
    is_news = (events.c.number > target.sent_event, events.c.by_agent, events.c.at > now() - STALE)
    query = _EVENTS.where(events.c.user_id == target.user_id, *is_news).limit(MOST_EVENTS_A_WRITE)
    found = [Event(*row) for row in connection.execute(query)]
    write = list(takewhile(lambda event: event.write_id == found[0].write_id, found))
    return Unsent(name, write, write[-1].number if write else last)
