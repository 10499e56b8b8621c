"""This module reads the past of a file or a note: its versions, the difference between two, and earlier labels."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from codekeeper import limits
from codekeeper.core.access import reading
from codekeeper.core.actors import Actor, byline
from codekeeper.core.files import Labels, content_of, require_version
from codekeeper.refusal import Refusal
from codekeeper.store.content.events import Event, as_field
from codekeeper.store.content.feed import replacements
from codekeeper.store.content.fences import first_visible_version
from codekeeper.store.content.files import DESCRIPTIVE_LABELS, LABELS, File
from codekeeper.store.content.notes import Note
from codekeeper.store.content.versions import Version, authors_between, first_of_its_change, versions_down_from
from codekeeper.store.database import Reader
from codekeeper.text.content import Content
from codekeeper.text.edit.diff import unified_diff


@dataclass(frozen=True)
class Comparison:
    """A comparison holds the texts of two versions of a file: `start` and that of `file`. Version 0 is empty."""

    start: int
    old: Content
    file: File
    new: Content

    @property
    def diff(self) -> str:
        """Return the unified diff from the old text to the new, which is cached with the new."""
        name = self.file.name

        def make_diff() -> str:
            return unified_diff(name, self.old.text, self.new.text)

        return self.new.derive("diff", (name, self.old.sha256), make_diff)


@dataclass(frozen=True)
class Relabelling:
    """A relabelling is a change to a file's name or to one of its labels, with the event that made it."""

    event: Event
    label: str
    old: Any
    new: Any


def versions(
    actor: Actor, subject: File | Note, *, first: int | None = None, limit: int = limits.VERSIONS
) -> list[Version]:
    """List the versions of a file or a note, newest first, from the number `first` down."""
    if first is None:
        first = subject.version
    first = min(max(first, 0), subject.version)
    place: str | None
    if isinstance(subject, File):
        key = subject.key
        place = subject.name
    else:
        key = subject.id
        place = subject.file_name
    with reading(actor, place) as reader:
        return versions_down_from(reader, key, first, min(limit, limits.VERSIONS))


def first_version(actor: Actor, file: File) -> int:
    """Return the number of the oldest version that the actor may see: the one that the file had at its fence."""
    with reading(actor, file.name) as reader:
        return first_visible_version(reader, file.key)


def version(actor: Actor, subject: File | Note, number: int | None = None) -> Version | None:
    """Return the record of who wrote a version, and when. By default it is the one that `subject` is at."""
    return next(iter(versions(actor, subject, first=number, limit=1)), None)


def authors(actor: Actor, file: File, start: int, end: int) -> list[str]:
    """Name everyone who wrote a version that lies between the texts of these two."""
    with reading(actor, file.name) as reader:
        return [byline(actor, *who) for who in authors_between(reader, file.key, min(start, end), max(start, end))]


def relabellings(actor: Actor, file: File) -> list[Relabelling]:
    """List every change to the file's name, description, tags or language, newest first."""
    with reading(actor, file.name) as reader:
        return list(_relabellings(reader, file))


def lost_labels(actor: Actor, file: File) -> list[Relabelling]:
    """List, newest first, the changes that took away a description or tags which the file does not have now."""
    changes = (each for each in relabellings(actor, file) if each.label in DESCRIPTIVE_LABELS)
    return [each for each in changes if each.old and each.old != getattr(file, each.label)]


def earlier_labels(reader: Reader, file: File, labels: Sequence[str], version: int | None) -> Labels:
    """Return for each of these labels the last other value that the file had, at that version or at any."""
    changes = list(_relabellings(reader, file))
    found = {}
    for label in labels:
        since = [each for each in changes if each.label == label and (each.event.version or 0) >= (version or 0)]
        later = [each for each in since if version and (each.event.version or 0) > version]
        # The oldest of the later changes replaced the value that the version ended with.
        held = [each.old for each in since[max(len(later) - 1, 0) :]]
        others = [value for value in held if value != getattr(file, label)]
        if not others:
            when = " at that version" if version else ""
            raise Refusal("no_earlier_label", f"The file had no other {label}{when}.")
        found[label] = next(filter(None, others), others[0])
    return Labels(**found)


def _relabellings(reader: Reader, file: File) -> Iterator[Relabelling]:
    values = {label: getattr(file, label) for label in ("name", *LABELS)}
    for event, old in replacements(reader, {"file_key": file.key}, plain_edits=False):
        for label in [label for label in values if label in old and event.number <= file.last_event]:
            yield Relabelling(event, label, as_field(old[label]), values[label])
            values[label] = as_field(old[label])


def compare(actor: Actor, newest: File, start: int | None = None, end: int | None = None) -> Comparison:
    """Compare two versions. By default `end` is the newest, and `start` the last before the change that made `end`."""
    with reading(actor, newest.name) as reader:
        file = require_version(reader, newest, end or newest.version)
        if start is None:
            first = first_of_its_change(reader, file.key, file.version)
            has_earlier = first > first_visible_version(reader, file.key)
            start = first - 1 if has_earlier else 0
        old = Content("")
        if start:
            old = _compared(reader, require_version(reader, newest, start))
        return Comparison(start, old, file, _compared(reader, file))


def _compared(reader: Reader, file: File) -> Content:
    """Return a version's text, or for an attachment one line that describes it."""
    if file.media_type:
        return Content(f"Attachment: {file.media_type}, {file.size} bytes, SHA-256 {file.sha256}\n")
    return content_of(reader, file)
