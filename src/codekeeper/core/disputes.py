"""Naming who wrote the other side of each dispute that a draft ran into."""

import time
from collections.abc import Iterator, Mapping
from contextlib import contextmanager
from dataclasses import replace

from codekeeper import limits
from codekeeper.core.actors import Actor, byline
from codekeeper.core.changes.merge import TEXT
from codekeeper.core.changes.plan import Plan
from codekeeper.core.files import content_of
from codekeeper.refusal import Refusal
from codekeeper.store.content.feed import last_to_change
from codekeeper.store.content.versions import versions_down_from
from codekeeper.store.database import Reader
from codekeeper.text.edit.merge import Clash, changes_at


@contextmanager
def naming_authors(
    plan: Plan, since: tuple[str, int] | None = None, place: str | None = None, /, **subject: str
) -> Iterator[None]:
    """Add the authors to the disputes of a refusal.

    `subject` picks the events of the thing. `since` is the subject and number of the version that its text began from.
    """
    try:
        yield
    except Refusal as refusal:
        disputes = refusal.details.get("disputes")
        if disputes:
            reader = plan.reader(place)
            clashes = [each.clash for each in disputes if each.field == TEXT]
            authors = _authors(plan.actor, reader, *since, clashes) if since and clashes else {}
            refusal.details["disputes"] = [
                replace(each, authors=authors.get(each.clash) or _last_author(plan.actor, reader, each.field, subject))
                for each in disputes
            ]
        raise


def _last_author(actor: Actor, reader: Reader, field: str, subject: Mapping[str, str]) -> tuple[str, ...]:
    replaced = ("version", "instructions") if field == TEXT else (field,)
    event = last_to_change(reader, replaced, subject)
    return (byline(actor, event.author, event.via),) if event else ()


def _authors(
    actor: Actor, reader: Reader, subject: str, since: int, clashes: list[Clash]
) -> dict[Clash, tuple[str, ...]]:
    """Those whose versions changed each clash's lines. Out of time, it names the author of every version left."""
    newest = versions_down_from(reader, subject, limits.VERSIONS, 1)[0].number
    base, *later = reversed(versions_down_from(reader, subject, newest, newest - since + 1))
    text, deadline = content_of(reader, base).text, time.monotonic() + limits.SIDE_SEARCH_SECONDS
    authors: dict[Clash, dict[str, None]] = {clash: {} for clash in clashes}
    before = changes_at(clashes, text, text)
    for version in later:
        is_late = time.monotonic() > deadline or version.media_type is not None
        after = before if is_late else changes_at(clashes, text, content_of(reader, version).text)
        for clash, old, new in zip(clashes, before, after, strict=True):
            if is_late or old != new:
                authors[clash][byline(actor, version.author, version.via)] = None
        before = after
    return {clash: tuple(names) for clash, names in authors.items()}
