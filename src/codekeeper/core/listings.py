"""This module lists saved files. Each list covers all that the actor may read, shared folders included."""

import re
import unicodedata
from collections import Counter
from collections.abc import Callable, Container
from dataclasses import dataclass
from itertools import islice, zip_longest

from codekeeper import limits
from codekeeper.core.access import reading
from codekeeper.core.actors import Actor
from codekeeper.core.properties import tagged_keys
from codekeeper.core.reach import Bookmark, Placed, interleave, list_start, newest_events, readers
from codekeeper.store.content.files import (
    File,
    FileFilter,
    count_files,
    files_by_change,
    files_by_name,
    names_of,
    recent_names,
)
from codekeeper.store.database import Reader
from codekeeper.text.match.globs import name_filter
from codekeeper.text.names import storable


@dataclass(frozen=True)
class ListPosition:
    """A position is where a list goes on.

    It holds the events that fixed the order, how many files matched then, and the next file's place.
    """

    as_of: Bookmark
    total: int
    start: Bookmark


@dataclass(frozen=True)
class FileList:
    """A list holds some of the files that match, last changed first."""

    as_of: Bookmark
    total: int
    placed: list[Placed[File]]

    @property
    def files(self) -> list[File]:
        """Return the files without their bookmarks."""
        return [each.row for each in self.placed]


def latest(
    actor: Actor,
    limit: int,
    wanted: FileFilter | None = None,
    *,
    skip: int = 0,
    position: ListPosition | None = None,
    file_pattern: str | None = None,
    among: Container[str] | None = None,
) -> FileList:
    """List files, last changed first. From a `position`, they keep the order that they had when the list began."""
    wanted = wanted or FileFilter()
    is_narrowed = bool(file_pattern or wanted.tag) or among is not None
    matches = _matcher(file_pattern, among)
    with readers(actor, wanted.prefix) as logs:
        if position:
            as_of = position.as_of
            start = position.start
        else:
            as_of = newest_events(logs)
            start = list_start(logs, as_of)
        # The database can skip rows only where its order is the list's.
        skipped = 0
        if is_narrowed:
            most = limits.VERSIONS
        elif len(logs) == 1:
            skipped = skip
            most = limit
        else:
            most = skip + limit
        lists = {}
        for label, reader in logs.items():
            found = files_by_change(reader, wanted, as_of=as_of[label], start=start[label], limit=most, skip=skipped)
            lists[label] = [file for file in _with_tag(actor, reader, wanted, found) if matches(file.name)]
        if position:
            total = position.total
        elif is_narrowed:
            total = sum(map(len, lists.values()))
        else:
            total = sum(count_files(reader, wanted) for reader in logs.values())
    merged = interleave(lists, start, lambda file: (file.updated_at, file.last_event), newest_first=True)
    first = skip - skipped
    return FileList(as_of, total, list(islice(merged, first, first + limit)))


def count(actor: Actor, wanted: FileFilter) -> int:
    """Count the files that match."""
    if wanted.tag:
        return len(by_name(actor, wanted))
    with readers(actor, wanted.prefix) as logs:
        return sum(count_files(reader, wanted) for reader in logs.values())


def by_name(
    actor: Actor, wanted: FileFilter, file_pattern: str | None = None, among: Container[str] | None = None
) -> list[File]:
    """List all the files that match, in the order of their names."""
    matches = _matcher(file_pattern, among)
    found = []
    with readers(actor, wanted.prefix) as logs:
        for reader in logs.values():
            found += _with_tag(actor, reader, wanted, files_by_name(reader, wanted))
    return sorted((file for file in found if matches(file.name)), key=lambda file: file.name)


def in_folder(actor: Actor, folder: str) -> list[File]:
    """List the live files of one owner's folder by name. The top folder holds only the actor's own."""
    with reading(actor, folder) as reader:
        return files_by_name(reader, FileFilter(folder))


def tree(
    actor: Actor,
    wanted: FileFilter,
    *,
    file_pattern: str | None = None,
    depth: int = 0,
    among: Container[str] | None = None,
) -> Counter[str]:
    """Return the names in order and relative to the prefix, each with its number of files.

    What lies deeper than `depth` is folded into its folder, whose name ends in a slash.
    """
    if wanted.tag:
        names = [file.name for file in by_name(actor, wanted)]
    else:
        with readers(actor, wanted.prefix) as logs:
            names = sorted(name for reader in logs.values() for name in names_of(reader, wanted))
    prefix_length = len(unicodedata.normalize("NFC", wanted.prefix or ""))
    shown_part = re.compile(".*", re.DOTALL)
    if depth:
        # This takes the first `depth` folders, or else the whole name. A prefix without its slash leaves that in front.
        shown_part = re.compile(rf"/?(?:[^/]+/){{{depth}}}|.*", re.DOTALL)
    found = (shown_part.match(name, prefix_length) for name in filter(_matcher(file_pattern, among), names))
    return Counter(match[0] for match in found if match)


def latest_names(actor: Actor, limit: int) -> list[str]:
    """Return the names of the most recently changed files, taking one from each space in turn."""
    with readers(actor) as logs:
        lists = [recent_names(reader, limit) for reader in logs.values()]
    in_turn = [name for turn in zip_longest(*lists) for name in turn if name]
    return in_turn[:limit]


def names_like(actor: Actor, typed: str) -> list[str]:
    """Return the names that hold `typed`, in any case.

    First come those that start with it, then those whose last part does, and among equals the shortest.
    """
    wanted = storable(typed).casefold()
    with readers(actor) as logs:
        names = [name for reader in logs.values() for name in names_of(reader, FileFilter())]

    def rank(name: str) -> tuple[bool, bool, int]:
        folded = name.casefold()
        last_part = folded.rpartition("/")[2]
        return not folded.startswith(wanted), not last_part.startswith(wanted), len(folded)

    return sorted((name for name in names if wanted in name.casefold()), key=rank)


def _with_tag(actor: Actor, reader: Reader, wanted: FileFilter, found: list[File]) -> list[File]:
    """Return those of the files that have the filter's tag, or all if it names none."""
    if not wanted.tag:
        return found
    keys = tagged_keys(actor, reader, wanted, wanted.tag)
    return [file for file in found if file.key in keys]


def _matcher(file_pattern: str | None, among: Container[str] | None) -> Callable[[str], bool]:
    """Return a test of whether a name matches the pattern and is among those names, where either is given."""
    matches = name_filter(file_pattern)
    if among is None:
        return matches
    return lambda name: name in among and matches(name)
