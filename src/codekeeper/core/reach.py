"""This module reads across all that an actor reaches: their own files, and the folders shared with them.

Each owner has a log of their own, so a list that spans owners keeps its place in every one of those logs.
"""

import heapq
import re
from collections.abc import Callable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from dataclasses import dataclass, field
from datetime import datetime
from typing import Generic, NamedTuple, Self, TypeVar

from codekeeper.core.access import reading, space_at, spaces_under
from codekeeper.core.actors import Actor
from codekeeper.refusal import Refusal
from codekeeper.store.content.events import owner_totals
from codekeeper.store.content.overlay import AFTER_ALL_PENDING, overlay_of
from codekeeper.store.database import Reader

T = TypeVar("T")

# The label of the log that a list is mainly about: the actor's own, or that of the owner whom a prefix names.
MAIN_LOG = ""
# Any other log is labelled with this many digits of its owner's id.
LABEL_DIGITS = 6

_BOOKMARK = re.compile(r"[0-9]{1,15}(~[0-9a-f]{6}\.[0-9]{1,15})*")


@dataclass(frozen=True)
class Bookmark:
    """A bookmark holds the number of one event for each log, by the log's label. As text it is `12~3fa9c1.40`."""

    events: Mapping[str, int] = field(default_factory=dict)

    @classmethod
    def parse(cls, text: str) -> Self:
        """Read a bookmark from its text."""
        if not _BOOKMARK.fullmatch(text):
            raise Refusal("invalid_cursor", "That is no place in this list. Start again from its first page.")
        main, *others = text.split("~")
        events = {MAIN_LOG: int(main)}
        for other in others:
            label, number = other.split(".")
            events[label] = int(number)
        return cls(events)

    def __str__(self) -> str:
        text = str(self[MAIN_LOG])
        for label, number in sorted(self.events.items()):
            if label and number:
                text += f"~{label}.{number}"
        return text

    def __getitem__(self, label: str) -> int:
        return self.events.get(label, 0)

    def moved(self, label: str, number: int) -> "Bookmark":
        """Return this bookmark with another event in one log."""
        return Bookmark({**self.events, label: number})


class Placed(NamedTuple, Generic[T]):
    """This is a row of a list, with the bookmark that makes it come first and the one that does so for the next."""

    row: T
    here: Bookmark
    past: Bookmark


@contextmanager
def readers(actor: Actor, prefix: str | None = None) -> Iterator[dict[str, Reader]]:
    """Give a reader for each space that has names under the prefix, by its log's label. They share one connection."""
    main = space_at(actor, prefix)
    with reading(actor, main) as first:
        found = {}
        for space in spaces_under(actor, prefix):
            if space.mount == main.mount:
                label = MAIN_LOG
            else:
                label = space.owner_id[:LABEL_DIGITS]
            found[label] = first.within(space)
        yield dict(sorted(found.items()))


def newest_events(logs: Mapping[str, Reader]) -> Bookmark:
    """Return the bookmark that stands at the end of each log."""
    return Bookmark({label: owner_totals(reader)[0] for label, reader in logs.items()})


def list_start(logs: Mapping[str, Reader], as_of: Bookmark) -> Bookmark:
    """Return where a list that goes back in time begins: at the newest events, or before them at pending work."""
    events = {}
    for label, reader in logs.items():
        has_pending_work = bool(overlay_of(reader))
        events[label] = AFTER_ALL_PENDING if has_pending_work else as_of[label]
    return Bookmark(events)


def interleave(
    lists: Mapping[str, Iterable[T]],
    start: Bookmark,
    stamp: Callable[[T], tuple[datetime, int]],
    *,
    newest_first: bool,
) -> Iterator[Placed[T]]:
    """Merge the lists of several logs by time. `stamp` gives a row's time, and the event that orders it in its log.

    Going back in time, a bookmark holds the first events still to come. Going forward, it holds the last that came.
    """

    def labelled(label: str) -> Iterator[tuple[str, T]]:
        return ((label, row) for row in lists[label])

    merged = heapq.merge(*map(labelled, lists), key=lambda pair: stamp(pair[1])[0], reverse=newest_first)
    for label, row in merged:
        _, number = stamp(row)
        at_row = start.moved(label, number)
        below_row = start.moved(label, number - 1)
        if newest_first:
            placed = Placed(row, here=at_row, past=below_row)
        else:
            placed = Placed(row, here=below_row, past=at_row)
        yield placed
        start = placed.past
