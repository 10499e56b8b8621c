"""Finding a user's saved files by words, best first."""

import time
from collections.abc import Iterator
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.search import Loader
from codekeeper.services.file_index import Indexed, Shelf
from codekeeper.services.runtime import Runtime
from codekeeper.store import catalog
from codekeeper.store.database import Reader
from codekeeper.store.files import File
from codekeeper.text.match.query import Hit, Words

MATCHES = 3


class Tier(IntEnum):
    """Where all of the words are."""

    NAME = 0
    LABELS = 1
    TOGETHER = 2
    APART = 3


class Position(NamedTuple):
    """A place in the order that the results had at event `as_of`: by tier, then last changed first."""

    as_of: int
    tier: int
    event: int


@dataclass(frozen=True)
class Found:
    file: File
    matches: list[Hit]
    # Given as `start`, it makes this file come first.
    position: Position


@dataclass(frozen=True)
class Results:
    total: int
    # The matches are found as it is read, so read it while the reader is open.
    found: Iterator[Found]


def search_files(
    runtime: Runtime, reader: Reader, words: Words, *, language: str | None = None, start: Position | None = None
) -> Results:
    """The live files that hold every word. One that changed since the first page keeps the place that it had then."""
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    as_of, shelf = runtime.indexes.of_user(reader.user_id).current(reader)
    load, entries = shelf.loader(reader), shelf.entries
    tiers = _tiers(shelf, words, load, deadline)
    if language := (language or "").strip().lower():
        tiers = {index: tier for index, tier in tiers.items() if entries[index].file.language == language}
    as_of = start.as_of if start else as_of
    ranked = [(tier, -entries[index].place, index) for index, tier in tiers.items() if entries[index].place <= as_of]
    if changed := [index for index in tiers if entries[index].place > as_of]:
        ranked += _ranked_as_of(as_of, reader, shelf, changed, words, deadline)
    ranked.sort()
    first = (start.tier, -start.event) if start else ()

    def found() -> Iterator[Found]:
        for tier, age, index in ranked:
            if (tier, age) >= first:
                matches = words.hits(
                    shelf.selection.text(index, load), MATCHES, time.monotonic() + limits.DEADLINE_SECONDS
                )
                yield Found(entries[index].file, matches, Position(as_of, int(tier), -age))

    return Results(len(ranked), found())


def _tiers(shelf: Shelf, words: Words, load: Loader, deadline: float) -> dict[int, Tier]:
    """Of the files that hold every word, by their index on the shelf."""
    entries = shelf.entries
    matchers = [*words.matchers, words.together] if words.together else words.matchers
    try:
        in_text = shelf.selection.containing(matchers, load, deadline)
    except Refusal as refusal:
        if refusal.code != "timeout":
            raise
        hint = "The search ran out of time. Try again, as the first is the slowest; or send fewer words."
        raise Refusal("timeout", hint) from None
    in_labels = [{index for index, entry in enumerate(entries) if word in entry.labels} for word in words.folded]
    matching = set.intersection(*map(set.union, in_labels, in_text))
    tiers = dict.fromkeys(matching, Tier.APART) | dict.fromkeys(matching & in_text[-1], Tier.TOGETHER)
    for index in set.intersection(*in_labels):
        tiers[index] = Tier.NAME if all(word in entries[index].name for word in words.folded) else Tier.LABELS
    return tiers


def _ranked_as_of(
    as_of: int, reader: Reader, shelf: Shelf, changed: list[int], words: Words, deadline: float
) -> list[tuple[Tier, int, int]]:
    """The ranks that these files had at that event. One that did not match then has none."""
    old = {index: then for index in changed if (then := catalog.as_it_was(reader, shelf.entries[index].file, as_of))}
    past, indexes = Shelf(shelf.corpus, map(Indexed.of, old.values())), list(old)
    tiers = _tiers(past, words, past.loader(reader), deadline)
    return [(tier, -past.entries[number].place, indexes[number]) for number, tier in tiers.items()]
