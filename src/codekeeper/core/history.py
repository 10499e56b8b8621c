"""What changed: the versions of a file or a note, the difference between two, and the log of events."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import datetime
from typing import Any

from codekeeper import limits
from codekeeper.core.access import Actor, byline, reading
from codekeeper.core.files import Labels, content_of, require_version
from codekeeper.refusal import Refusal
from codekeeper.store.content.events import (
    Event,
    events_after,
    events_down_from,
    last_event_before,
    owner_totals,
    replacements,
)
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import Note
from codekeeper.store.content.versions import Version, authors_between, versions_down_from
from codekeeper.store.database import Reader
from codekeeper.text.content import Content
from codekeeper.text.edit.diff import unified_diff


@dataclass(frozen=True)
class Comparison:
    """Two versions of a file. Version 0 is the empty text."""

    start: int
    old: Content
    file: File
    new: Content

    @property
    def diff(self) -> str:
        name, old, new = self.file.name, self.old, self.new
        return new.derive("diff", (name, old.sha256), lambda: unified_diff(name, old.text, new.text))


@dataclass(frozen=True)
class Relabelling:
    event: Event
    label: str
    old: str | Sequence[str]
    new: str | Sequence[str]


def versions(
    actor: Actor, subject: File | Note, *, first: int | None = None, limit: int = limits.VERSIONS
) -> list[Version]:
    """Newest first, from the number `first` down."""
    first = subject.version if first is None else min(max(first, 0), subject.version)
    with reading(actor) as reader:
        key = subject.key if isinstance(subject, File) else subject.id
        return versions_down_from(reader, key, first, min(limit, limits.VERSIONS))


def version(actor: Actor, subject: File | Note, number: int | None = None) -> Version | None:
    """Who wrote a version, and when. By default the one that `subject` is at."""
    return next(iter(versions(actor, subject, first=number, limit=1)), None)


def authors(actor: Actor, file: File, start: int, end: int) -> list[str]:
    """Everyone who wrote a version that lies between the texts of these two."""
    with reading(actor) as reader:
        return [byline(actor, *who) for who in authors_between(reader, file.key, min(start, end), max(start, end))]


def relabellings(actor: Actor, file: File) -> list[Relabelling]:
    """Every change to the file's name, description, tags or language. Newest first."""
    with reading(actor, file.name) as reader:
        return list(_relabellings(reader, file))


def lost_labels(actor: Actor, file: File) -> list[Relabelling]:
    """The changes that took away a description or tags which the file does not have now. Newest first."""
    now = _labels_of(file)
    return [each for each in relabellings(actor, file) if each.old and now.get(each.label, each.old) != each.old]


def earlier_labels(reader: Reader, file: File, labels: Sequence[str], version: int | None) -> Labels:
    """For each of `description` and `tags`, the last other value that the file had, at that version or at any."""
    changes, found = list(_relabellings(reader, file)), dict[str, Any]()
    for label in labels:
        own = [each for each in changes if each.label == label]
        since = [each for each in own if (each.event.version or 0) >= (version or 0)]
        later = [each for each in since if version and (each.event.version or 0) > version]
        held = [each.old for each in since[max(len(later) - 1, 0) :]]
        if not (others := [value for value in held if value != _labels_of(file)[label]]):
            raise Refusal("no_earlier_label", f"The file had no other {label}{' at that version' * bool(version)}.")
        found[label] = next(filter(None, others), others[0])
    return Labels(None, found.get("description"), tuple(found["tags"]) if "tags" in found else None)


def _labels_of(file: File) -> dict[str, str | Sequence[str]]:
    return {"description": file.description, "tags": list(file.tags)}


def _relabellings(reader: Reader, file: File) -> Iterator[Relabelling]:
    values = {label: getattr(file, label) for label in ("name", "description", "tags", "language")}
    for event, old in replacements(reader, {"file_key": file.key}, plain_edits=False):
        for label in [label for label in values if label in old and event.number <= file.last_event]:
            yield Relabelling(event, label, old[label], values[label])
            values[label] = old[label]


def compare(actor: Actor, newest: File, start: int | None = None, end: int | None = None) -> Comparison:
    """By default `end` is the newest version, and `start` the one before `end`."""
    with reading(actor) as reader:
        file = require_version(reader, newest, end or newest.version)
        start = file.version - 1 if start is None else start
        old = _compared(reader, require_version(reader, newest, start)) if start else Content("")
        return Comparison(start, old, file, _compared(reader, file))


def _compared(reader: Reader, file: File) -> Content:
    """An attachment is one line that describes it."""
    if file.media_type:
        return Content(f"Attachment: {file.media_type}, {file.size} bytes, SHA-256 {file.sha256}\n")
    return content_of(reader, file)


def last_event(actor: Actor, *, before: datetime | None = None, prefix: str = "") -> int:
    """Its number, or 0."""
    with reading(actor, prefix) as reader:
        return last_event_before(reader, before) if before else owner_totals(reader)[0]


def latest(
    actor: Actor,
    limit: int,
    *,
    start: int | None = None,
    all_kinds: bool = False,
    prefix: str = "",
    run: str | None = None,
) -> list[Event]:
    """Newest first, from the event `start` down."""
    with reading(actor, prefix) as reader:
        first, limit = start or owner_totals(reader)[0], min(limit, limits.VERSIONS)
        return events_down_from(reader, first, limit, all_kinds=all_kinds, prefix=prefix, run=run)


def after(
    actor: Actor, event: int, limit: int, *, all_kinds: bool = False, prefix: str = "", run: str | None = None
) -> list[Event]:
    """Oldest first."""
    with reading(actor, prefix) as reader:
        return events_after(reader, event, limit, all_kinds=all_kinds, prefix=prefix, run=run)
