"""This module makes differences out of the log, so that past work is shown just as proposed work is."""

from collections.abc import Sequence
from dataclasses import replace
from typing import Any

from codekeeper.clock import EPOCH
from codekeeper.core.changes.differences import Difference, TextOf
from codekeeper.core.changes.kinds import KINDS, rebuilt
from codekeeper.core.changes.proposing import ProposedChange
from codekeeper.core.changes.rebasing import rebase
from codekeeper.core.changes.steps import Record
from codekeeper.core.changes.timelines import LIVE, NEW, State, Timeline
from codekeeper.store.content.files import File, find_by_key, version_fields
from codekeeper.store.content.notes import Note
from codekeeper.store.content.versions import find_version
from codekeeper.store.database import Reader
from codekeeper.text.content import Content

# What a record needs beside its fields, and no difference shows.
_UNSHOWN = {"number": 0, "items_count": 0, "created_at": EPOCH, "updated_at": EPOCH, "added_at": EPOCH}


def differences_of(reader: Reader, timeline: Timeline) -> list[Difference]:
    """Return a difference for each streak of selected events that changed something, oldest first."""
    found = []
    for streak in reversed(timeline.streaks(timeline.selected)):
        is_new = streak.before[NEW] or streak.crosses_fence
        before = None
        if not is_new:
            before = _record_in(reader, timeline, streak.before)
        after = _record_in(reader, timeline, streak.after)
        if ProposedChange(before, after).has_effect:
            found.append(Difference(before, after))
    return found


class Joiner:
    """A joiner makes one difference of several to one record, without what others did between them."""

    def __init__(self, text_of: TextOf) -> None:
        self._stored_text_of = text_of
        self._merged: dict[str, str] = {}
        # The titles of the records whose text could not be told from the others' work.
        self.entangled: list[str] = []

    def text_of(self, version: File | Note) -> str:
        """Return the text of a stored version, or of one that a join made."""
        if version.sha256 in self._merged:
            return self._merged[version.sha256]
        return self._stored_text_of(version)

    def joined(self, differences: Sequence[Difference]) -> Difference | None:
        """Return what these differences come to together, or None if that is nothing."""
        first, *later = differences
        after = first.after
        for each in later:
            after = self._continued(after, each)
        if not ProposedChange(first.before, after).has_effect:
            return None
        return replace(first, after=after)

    def _continued(self, record: Record | None, later: Difference) -> Record | None:
        """Return a record with a later difference applied, leaving out what others did before that."""
        continued, text, has_clash = rebase(later.before, later.after, record, self.text_of)
        if has_clash:
            self.entangled.append(later.title)
        if text is None:
            return continued
        assert isinstance(continued, File | Note)
        sha256 = Content(text).sha256
        self._merged[sha256] = text
        return replace(continued, sha256=sha256)


def _record_in(reader: Reader, timeline: Timeline, state: State) -> Record | None:
    """Return a record as it was in a state, under the reader's names. None if it was gone, or out of reach."""
    record = timeline.record
    subject = timeline.subject
    kind = KINDS[subject.kind]
    values: dict[str, Any] = {field: state.get(field) for field in kind.fields}
    if isinstance(record, File | Note):
        version = find_version(reader, subject.id, state["version"])
        if version is None:
            return None
        values["deleted_at"] = None if state[LIVE] else EPOCH
        if isinstance(record, Note):
            values |= {"sha256": version.sha256, "size": version.size}
            return replace(record, **values, file_name=reader.space.shown(record.file_name))
        values["name"] = reader.space.shown(state["name"])
        if not values["name"]:
            return None
        return replace(record, **(values | version_fields(version)))

    if not state[LIVE]:
        return None
    file = None
    if subject.file_key:
        file = find_by_key(reader, subject.file_key)
        if file is None:
            return None
    ids = {"id": subject.id, "collection_id": subject.id, "project": subject.id, "file": file}
    return rebuilt(kind, _UNSHOWN | ids | {field: value or "" for field, value in values.items()})
