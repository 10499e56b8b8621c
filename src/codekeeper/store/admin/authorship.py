"""This module tells which files someone other than a given person has had a hand in."""

from collections.abc import Sequence

from sqlalchemy import select

from codekeeper.store.content.events import events
from codekeeper.store.database import Reader, in_batches

_WRITING_KINDS = ("created", "edited", "renamed", "restored")


def written_by_others(reader: Reader, user_id: str, file_keys: Sequence[str]) -> set[str]:
    """Return the keys of the files whose text or name an agent, or another user, has ever set.

    A later edit by the person does not clear a file, since it may have kept what the other wrote.
    """
    by_others = events.c.by_agent | (events.c.author_id != user_id)
    query = select(events.c.file_key).where(by_others, events.c.kind.in_(_WRITING_KINDS)).distinct()
    found: set[str] = set()
    for batch in in_batches(file_keys):
        found.update(reader.connection.scalars(query.where(events.c.file_key.in_(batch))))
    return found
