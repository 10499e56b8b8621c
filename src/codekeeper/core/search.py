"""Finding saved files by words, best first, and the lines of saved files or of a repository that match a query."""

import time
from collections.abc import Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum
from typing import NamedTuple

from codekeeper import limits
from codekeeper.core.access import Actor, reading, space_of_pattern
from codekeeper.core.indexes import FileSet, Indexed, blob_loader, searched_text
from codekeeper.core.runtime import Runtime
from codekeeper.git import Snapshot
from codekeeper.refusal import Refusal
from codekeeper.search import Loader, Scan, Selection
from codekeeper.store.admin.repos import Repo
from codekeeper.store.content.files import File, FileFilter, file_at_event, files_by_name
from codekeeper.store.database import Reader
from codekeeper.text.match.globs import FilePattern
from codekeeper.text.match.query import Hit, Matcher, Words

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
    # The matches are found as it is read.
    found: Iterator[Found]


@dataclass(frozen=True)
class LineSearch:
    """`scan` has the total and the hits, which name a file by its index in `paths`. Those are sorted."""

    paths: Sequence[str]
    scan: Scan
    _selection: Selection
    _load: Loader

    def text(self, index: int) -> bytes:
        return self._selection.text(index, self._load)


@contextmanager
def files(
    actor: Actor, words: Words, *, language: str | None = None, start: Position | None = None
) -> Iterator[Results]:
    """The live files that hold every word. One that changed since the first page keeps the place that it had then."""
    with reading(actor) as reader:
        yield _ranked(actor.runtime, reader, words, language, start)


def in_trash(actor: Actor, words: Words) -> list[File]:
    """The trashed files that hold every word. No index has them, so texts are read for a moment only."""
    deadline = time.monotonic() + limits.SIDE_SEARCH_SECONDS

    def holds(reader: Reader, file: File) -> bool:
        labels = Indexed.of(file).labels
        rest = [matcher for word, matcher in zip(words.folded, words.matchers, strict=True) if word not in labels]
        text = searched_text(reader, actor.runtime.decoder, file) if rest and time.monotonic() < deadline else None
        return all(matcher.count(text or b"") for matcher in rest)

    with reading(actor) as reader:
        return [file for file in files_by_name(reader, FileFilter(trashed=True)) if holds(reader, file)]


@contextmanager
def saved_lines(
    actor: Actor, matcher: Matcher, deadline: float, *, file_pattern: str | None = None
) -> Iterator[LineSearch]:
    pattern = FilePattern(file_pattern) if file_pattern else None
    with reading(actor, space_of_pattern(actor, file_pattern)) as reader:
        _, every = actor.runtime.indexes.of_user(reader.owner_id).current(reader)
        matching = (entry for entry in every.entries if pattern is None or pattern.matches(entry.file.name))
        chosen = FileSet(every.corpus, sorted(matching, key=lambda entry: entry.file.name))
        names, load = [entry.file.name for entry in chosen.entries], chosen.loader(reader, actor.runtime.decoder)
        yield LineSearch(names, chosen.selection.scan(matcher, load, deadline), chosen.selection, load)


def files_holding(actor: Actor, reader: Reader, needles: Sequence[str], file_pattern: str | None) -> list[File]:
    """By name: the live text files that hold any of these caseless literals, or with none, all of them."""
    _, every = actor.runtime.indexes.of_user(reader.owner_id).current(reader)
    entries: Iterable[Indexed] = every.entries
    if needles:
        deadline = time.monotonic() + limits.BULK_SECONDS
        load = every.loader(reader, actor.runtime.decoder)
        found = every.selection.containing([Matcher(needle) for needle in needles], load, deadline)
        entries = [every.entries[index] for index in set().union(*found)]
    matches = FilePattern(file_pattern).matches if file_pattern else bool
    if file_pattern and not any(matches(entry.file.name) for entry in every.entries):
        raise Refusal("no_match", "The file pattern selects no saved file.", "list_files")
    return sorted(
        (entry.file for entry in entries if matches(entry.file.name) and not entry.file.media_type),
        key=lambda file: file.name,
    )


def repo_lines(
    actor: Actor,
    repo: Repo,
    snapshot: Snapshot,
    matcher: Matcher,
    deadline: float,
    *,
    file_pattern: str | None = None,
    include_vendored: bool = False,
) -> LineSearch:
    scope = actor.runtime.indexes.of_repo(repo.id).scope(snapshot, file_pattern, include_vendored)
    load = blob_loader(snapshot)
    return LineSearch(scope.paths, scope.selection.scan(matcher, load, deadline), scope.selection, load)


def _ranked(runtime: Runtime, reader: Reader, words: Words, language: str | None, start: Position | None) -> Results:
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    as_of, searched = runtime.indexes.of_user(reader.owner_id).current(reader)
    load, entries = searched.loader(reader, runtime.decoder), searched.entries
    tiers = _tiers(searched, words, load, deadline)
    if language := (language or "").strip().lower():
        tiers = {index: tier for index, tier in tiers.items() if entries[index].file.language == language}
    as_of = start.as_of if start else as_of
    ranked = [
        (tier, -entries[index].file.last_event, index)
        for index, tier in tiers.items()
        if entries[index].file.last_event <= as_of
    ]
    if changed := [index for index in tiers if entries[index].file.last_event > as_of]:
        ranked += _ranked_as_of(as_of, runtime, reader, searched, changed, words, deadline)
    ranked.sort()
    first = (start.tier, -start.event) if start else ()

    def found() -> Iterator[Found]:
        for tier, age, index in ranked:
            if (tier, age) >= first:
                matches = words.hits(
                    searched.selection.text(index, load), MATCHES, time.monotonic() + limits.DEADLINE_SECONDS
                )
                yield Found(entries[index].file, matches, Position(as_of, int(tier), -age))

    return Results(len(ranked), found())


def _tiers(searched: FileSet, words: Words, load: Loader, deadline: float) -> dict[int, Tier]:
    """Of the files that hold every word, by their index in the set."""
    entries = searched.entries
    matchers = [*words.matchers, words.together] if words.together else words.matchers
    try:
        in_text = searched.selection.containing(matchers, load, deadline)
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
    as_of: int, runtime: Runtime, reader: Reader, searched: FileSet, changed: list[int], words: Words, deadline: float
) -> list[tuple[Tier, int, int]]:
    """The ranks that these files had at that event. One that did not match then has none."""
    old = {index: then for index in changed if (then := file_at_event(reader, searched.entries[index].file, as_of))}
    past, indexes = FileSet(searched.corpus, map(Indexed.of, old.values())), list(old)
    tiers = _tiers(past, words, past.loader(reader, runtime.decoder), deadline)
    return [(tier, -past.entries[number].file.last_event, indexes[number]) for number, tier in tiers.items()]
