"""This module finds saved files by words, and the lines of saved files or of a repository that match a query."""

import time
from collections.abc import Callable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from enum import IntEnum

from codekeeper import limits
from codekeeper.core.actors import Actor
from codekeeper.core.reach import Bookmark, newest_events, readers
from codekeeper.core.repos import RepoRef, Revision, snapshot_at
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.search import LineScan, Loader, TextSelection
from codekeeper.search.documents import SavedFile, StoredTexts
from codekeeper.search.text_index import FileSet, blob_loader
from codekeeper.store.content.files import File, FileFilter, file_at_event, files_by_name
from codekeeper.store.content.overlay import FIRST_PENDING
from codekeeper.store.database import Reader
from codekeeper.text.match.globs import name_filter
from codekeeper.text.match.query import Hit, Matcher, Words
from codekeeper.text.names import SHARED, split_shared

MATCHES = 3


class Tier(IntEnum):
    """A tier says where in a file all of the words are. The lowest comes first in the results."""

    NAME = 0
    LABELS = 1
    TOGETHER = 2
    APART = 3


@dataclass(frozen=True)
class ResultPosition:
    """This is a place in the order that results had at `as_of`: by tier, by owner, and last changed first."""

    as_of: Bookmark
    tier: int
    # The label of the owner's log, and the file's last event in it.
    log: str
    event: int


@dataclass(frozen=True)
class FoundFile:
    """This is a file that holds every word, with a few of the lines that match."""

    file: File
    matches: list[Hit]
    # Given as `start`, it makes this file come first.
    position: ResultPosition


@dataclass(frozen=True)
class Results:
    """These are the files that a search found, best first, and how many there are on all pages."""

    total: int
    # The matches are found as it is read.
    found: Iterator[FoundFile]


@dataclass(frozen=True)
class LineSearch:
    """This is a search for lines. The hits of its `scan` name a file by its index in the sorted `paths`."""

    paths: Sequence[str]
    scan: LineScan
    _selection: TextSelection
    _load: Loader

    def text(self, index: int) -> bytes:
        """Return the text of the file with this index, as UTF-8."""
        return self._selection.text(index, self._load)


@contextmanager
def files(
    actor: Actor, words: Words, *, language: str | None = None, start: ResultPosition | None = None
) -> Iterator[Results]:
    """Give the live files that hold every word. One that changed since the first page keeps the place it had then."""
    with readers(actor) as logs:
        as_of = start.as_of if start else newest_events(logs)
        searched = {}
        ranks = []
        for label, reader in logs.items():
            _, searched[label] = actor.runtime.indexes.of_user(reader.owner_id).current(reader)
            of_space = _ranked(actor.runtime, reader, searched[label], words, language, as_of[label])
            ranks += [(tier, label, age, index) for tier, age, index in of_space]
        ranks.sort()
        first = (start.tier, start.log, -start.event) if start else ()
        loaders = {label: searched[label].loader(logs[label], actor.runtime.decoder) for label in logs}

        def found() -> Iterator[FoundFile]:
            for tier, label, age, index in ranks:
                if (tier, label, age) < first:
                    continue
                text = searched[label].selection.text(index, loaders[label])
                matches = words.hits(text, MATCHES, time.monotonic() + limits.DEADLINE_SECONDS)
                position = ResultPosition(as_of, int(tier), label, -age)
                yield FoundFile(searched[label].entries[index].file, matches, position)

        yield Results(len(ranks), found())


def in_trash(actor: Actor, words: Words) -> list[File]:
    """List the trashed files that hold every word. No index has them, so texts are read for a moment only."""
    deadline = time.monotonic() + limits.SIDE_SEARCH_SECONDS

    def holds(reader: Reader, file: File) -> bool:
        document = SavedFile.of(file)
        labels = document.folded_labels
        rest = [matcher for word, matcher in zip(words.folded, words.matchers, strict=True) if word not in labels]
        text = None
        if rest and time.monotonic() < deadline:
            text = document.read(StoredTexts(reader, actor.runtime.decoder))
        return all(matcher.count(text or b"") for matcher in rest)

    found = []
    with readers(actor) as logs:
        for reader in logs.values():
            found += [file for file in files_by_name(reader, FileFilter(trashed=True)) if holds(reader, file)]
    return found


@contextmanager
def saved_texts(actor: Actor, file_pattern: str | None) -> Iterator[list[tuple[FileSet, Loader]]]:
    """Give the live files that match a pattern, by name, and a loader of their texts, for each space that has any."""
    matches = name_filter(file_pattern)
    with readers(actor) as logs:
        parts = []
        for reader in sorted(logs.values(), key=lambda reader: reader.space.mount):
            _, every = actor.runtime.indexes.of_user(reader.owner_id).current(reader)
            matching = [entry for entry in every.entries if matches(entry.file.name)]
            if matching:
                chosen = FileSet(every.corpus, sorted(matching, key=lambda entry: entry.file.name))
                parts.append((chosen, chosen.loader(reader, actor.runtime.decoder)))
        yield parts


@contextmanager
def saved_lines(
    actor: Actor, matcher: Matcher, deadline: float, *, file_pattern: str | None = None
) -> Iterator[list[LineSearch]]:
    """Give a search of the actor's own files, and then one of each other owner's, in the order of `owner_order`."""
    with saved_texts(actor, file_pattern) as parts:
        searches = []
        for chosen, load in parts:
            scan = chosen.selection.scan(matcher, load, deadline)
            searches.append(LineSearch(chosen.names, scan, chosen.selection, load))
        yield searches


def owner_order(name: str) -> str:
    """Return the key that sorts a file's owner among the searches of `saved_lines`."""
    owner, _ = split_shared(name)
    if owner is None:
        return ""
    return f"{SHARED}{owner}/"


def files_holding(
    actor: Actor, reader: Reader, needles: Sequence[str], matches: Callable[[str], bool]
) -> list[File] | None:
    """List by name the live text files that hold any of these caseless literals, or with none, all of them.

    Only names that `matches` accepts count. The result is None if it accepts none.
    """
    _, every = actor.runtime.indexes.of_user(reader.owner_id).current(reader)
    if not any(matches(entry.file.name) for entry in every.entries):
        return None
    entries: Iterable[SavedFile] = every.entries
    if needles:
        deadline = time.monotonic() + limits.BULK_SECONDS
        load = every.loader(reader, actor.runtime.decoder)
        found = every.selection.containing([Matcher(needle) for needle in needles], load, deadline)
        entries = [every.entries[index] for index in set().union(*found)]
    texts = [entry.file for entry in entries if matches(entry.file.name) and not entry.file.media_type]
    return sorted(texts, key=lambda file: file.name)


@contextmanager
def repo_lines(
    actor: Actor,
    place: RepoRef,
    matcher: Matcher,
    deadline: float,
    *,
    file_pattern: str | None = None,
    include_vendored: bool = False,
) -> Iterator[tuple[Revision, LineSearch]]:
    """Give a search of a repository's files, and the revision that it is of."""
    with snapshot_at(actor, place) as snapshot:
        texts = actor.runtime.indexes.of_repo(place.repo.id).files(snapshot, file_pattern, include_vendored)
        load = blob_loader(snapshot)
        scan = texts.selection.scan(matcher, load, deadline)
        yield Revision.of(snapshot), LineSearch(texts.names, scan, texts.selection, load)


def _ranked(
    runtime: Runtime, reader: Reader, searched: FileSet, words: Words, language: str | None, as_of: int
) -> list[tuple[Tier, int, int]]:
    """Return the tier, the negated last event and the index of each file of one space that holds every word."""
    deadline = time.monotonic() + limits.DEADLINE_SECONDS
    load = searched.loader(reader, runtime.decoder)
    entries = searched.entries
    tiers = _tiers(searched, words, load, deadline)
    language = (language or "").strip().lower()
    if language:
        tiers = {index: tier for index, tier in tiers.items() if entries[index].file.language == language}
    changed = {index for index in tiers if as_of < entries[index].file.last_event < FIRST_PENDING}
    ranked = [(tier, -entries[index].file.last_event, index) for index, tier in tiers.items() if index not in changed]
    if changed:
        ranked += _ranked_as_of(as_of, runtime, reader, searched, sorted(changed), words, deadline)
    return ranked


def _tiers(searched: FileSet, words: Words, load: Loader, deadline: float) -> dict[int, Tier]:
    """Return the tier of each file that holds every word, by the file's index in the set."""
    entries = searched.entries
    matchers = list(words.matchers)
    if words.together:
        matchers.append(words.together)
    try:
        in_text = searched.selection.containing(matchers, load, deadline)
    except Refusal as refusal:
        if refusal.code != "timeout":
            raise
        hint = "The search ran out of time. Try again, as the first is the slowest; or send fewer words."
        raise Refusal("timeout", hint) from None
    in_labels = [{index for index, entry in enumerate(entries) if word in entry.folded_labels} for word in words.folded]
    # A file matches if each word is in its labels or in its text.
    matching = set.intersection(*map(set.union, in_labels, in_text))
    tiers = dict.fromkeys(matching, Tier.APART) | dict.fromkeys(matching & in_text[-1], Tier.TOGETHER)
    for index in set.intersection(*in_labels):
        is_in_name = all(word in entries[index].folded_name for word in words.folded)
        tiers[index] = Tier.NAME if is_in_name else Tier.LABELS
    return tiers


def _ranked_as_of(
    as_of: int, runtime: Runtime, reader: Reader, searched: FileSet, changed: list[int], words: Words, deadline: float
) -> list[tuple[Tier, int, int]]:
    """Return the ranks that these files had at that event. One that did not match then has none."""
    indexes = []
    old_files = []
    for index in changed:
        then = file_at_event(reader, searched.entries[index].file, as_of)
        if then:
            indexes.append(index)
            old_files.append(SavedFile.of(then))
    past = FileSet(searched.corpus, old_files)
    tiers = _tiers(past, words, past.loader(reader, runtime.decoder), deadline)
    return [(tier, -past.entries[number].file.last_event, indexes[number]) for number, tier in tiers.items()]
