"""This module names who wrote the other side of each dispute that a draft ran into."""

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

    `subject` picks the events of the record. `since` is the id and number of the version that its text began from.
    """
    try:
        yield
    except Refusal as refusal:
        disputes = refusal.details.get("disputes")
        if disputes:
            reader = plan.reader(place)
            clashes = [each.clash for each in disputes if each.field == TEXT]
            authors = {}
            if since and clashes:
                authors = _authors(plan.actor, reader, *since, clashes)
            refusal.details["disputes"] = [
                replace(each, authors=authors.get(each.clash) or _last_author(plan.actor, reader, each.field, subject))
                for each in disputes
            ]
        raise


def _last_author(actor: Actor, reader: Reader, field: str, subject: Mapping[str, str]) -> tuple[str, ...]:
    """Return whoever last changed a field, or nobody if the log does not say."""
    replaced: tuple[str, ...] = (field,)
    if field == TEXT:
        # The log has these two names for a text.
        replaced = ("version", "instructions")
    event = last_to_change(reader, replaced, subject)
    if event is None:
        return ()
    return (byline(actor, event.author, event.via),)


def _authors(
    actor: Actor, reader: Reader, subject: str, since: int, clashes: list[Clash]
) -> dict[Clash, tuple[str, ...]]:
    """Return the authors whose versions changed each clash's lines.

    Once it is out of time, it names the author of every version that is left.
    """
    newest = versions_down_from(reader, subject, limits.VERSIONS, 1)[0].number
    base, *later = reversed(versions_down_from(reader, subject, newest, newest - since + 1))
    text = content_of(reader, base).text
    deadline = time.monotonic() + limits.SIDE_SEARCH_SECONDS
    authors: dict[Clash, dict[str, None]] = {clash: {} for clash in clashes}
    before = changes_at(clashes, text, text)
    for version in later:
        is_unread = time.monotonic() > deadline or version.media_type is not None
        after = before
        if not is_unread:
            after = changes_at(clashes, text, content_of(reader, version).text)
        for clash, old, new in zip(clashes, before, after, strict=True):
            if is_unread or old != new:
                authors[clash][byline(actor, version.author, version.via)] = None
        before = after
    return {clash: tuple(names) for clash, names in authors.items()}
