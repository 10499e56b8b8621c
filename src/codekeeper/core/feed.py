"""The feed lists what changed in all that an actor reaches, event by event."""

from datetime import datetime
from itertools import islice

from codekeeper import limits
from codekeeper.core.actors import Actor
from codekeeper.core.reach import Bookmark, Placed, interleave, newest_events, readers
from codekeeper.refusal import Refusal
from codekeeper.store.content.events import Event
from codekeeper.store.content.feed import events_after, events_down_from, last_event_before


def end(actor: Actor, prefix: str = "") -> Bookmark:
    """Return the bookmark at the end of the feed."""
    with readers(actor, prefix) as logs:
        return newest_events(logs)


def before(actor: Actor, moment: datetime, prefix: str = "") -> Bookmark:
    """Return the bookmark at the last events before a moment."""
    with readers(actor, prefix) as logs:
        return Bookmark({label: last_event_before(reader, moment) for label, reader in logs.items()})


def latest(
    actor: Actor, limit: int, *, start: Bookmark | None = None, prefix: str = "", run: str | None = None
) -> list[Placed[Event]]:
    """List events newest first, from the end of the feed or from those at `start`."""
    limit = min(limit, limits.VERSIONS)
    with readers(actor, prefix) as logs:
        start = start or newest_events(logs)
        lists = {
            label: events_down_from(reader, start[label], limit, prefix=prefix, run=run)
            for label, reader in logs.items()
        }
    return list(islice(interleave(lists, start, _stamp, newest_first=True), limit))


def after(actor: Actor, seen: Bookmark, limit: int, *, prefix: str = "", run: str | None = None) -> list[Placed[Event]]:
    """List the events that follow a bookmark, oldest first."""
    with readers(actor, prefix) as logs:
        newest = newest_events(logs)
        if any(seen[label] > newest[label] for label in logs):
            raise Refusal("invalid_cursor", "That place is past the end of the feed. Start again without it.")
        lists = {
            label: events_after(reader, seen[label], limit, prefix=prefix, run=run) for label, reader in logs.items()
        }
    # A log that has gone out of reach is forgotten, so that a bookmark does not grow for ever.
    seen = Bookmark({label: seen[label] for label in lists})
    return list(islice(interleave(lists, seen, _stamp, newest_first=False), limit))


def _stamp(event: Event) -> tuple[datetime, int]:
    return event.at, event.number
