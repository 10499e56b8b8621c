"""A difference is two states of one record. Dry runs, proposals and runs are all shown as a list of them."""

from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from codekeeper.core.changes.kinds import plain_fields
from codekeeper.core.changes.proposing import is_live
from codekeeper.core.changes.steps import Record
from codekeeper.core.changes.wording import (
    Phrase,
    Places,
    content_words,
    encoding_words,
    label_of,
    phrases_of,
    quoted,
    title_of,
    value_of,
)
from codekeeper.store.content.files import File
from codekeeper.store.content.instructions import Instructions
from codekeeper.store.content.notes import Note
from codekeeper.text.decoding import UTF8
from codekeeper.text.edit.diff import git_diff, unified_diff
from codekeeper.text.languages import language_of

# Gives the text of a version of a file or a note.
TextOf = Callable[[File | Note], str]


class Detail(NamedTuple):
    """A detail is one thing that changes beside a record's text, in a person's words. Having no value is empty."""

    label: str
    old: str
    new: str


@dataclass(frozen=True)
class Difference:
    """A difference is two states of one record.

    `before` is None for a new record, and `after` for one that is removed. Trashed files and notes keep theirs.
    """

    before: Record | None
    after: Record | None
    places: Places = field(default_factory=dict, compare=False)

    @property
    def record(self) -> Record:
        """Return the record as it ends, or as it was last seen if it is deleted."""
        record = self.after
        if not is_live(self.after) and self.before:
            record = self.before
        assert record is not None
        return record

    @property
    def outcome(self) -> Literal["created", "deleted", "restored", "changed"]:
        """Say what becomes of the record as a whole."""
        if self.before is None:
            return "created"
        if is_live(self.before) == is_live(self.after):
            return "changed"
        if is_live(self.after):
            return "restored"
        return "deleted"

    @property
    def phrases(self) -> list[Phrase]:
        """Name the record, in parts."""
        return phrases_of(self.record, self.places)

    @property
    def title(self) -> str:
        """Name the record on one line."""
        return title_of(self.record, self.places)

    @property
    def changes_text(self) -> bool:
        """Tell, without reading it, whether a text differs."""
        old, new = self._with_text()
        if isinstance(self.record, Instructions):
            return old != new
        return getattr(old, "sha256", None) != getattr(new, "sha256", None)

    @property
    def has_hunks(self) -> bool:
        """Tell whether it changes a file's text in a way that can be taken a hunk at a time."""
        return isinstance(self.record, File) and all(self._with_text()) and self.changes_text

    def details(self) -> list[Detail]:
        """List what changes beside the text. A deletion has no details."""
        before = self.before
        record = self.record
        if isinstance(record, Instructions) or self.outcome == "deleted":
            return []
        found = []
        for name in plain_fields(record):
            if _is_news(name, before, record):
                old = ""
                if before:
                    old = value_of(name, getattr(before, name), self.places)
                found.append(Detail(label_of(name), old, value_of(name, getattr(record, name), self.places)))
        if isinstance(record, File):
            assert before is None or isinstance(before, File)
            found += _details_of_bytes(before, record)
        return found

    def effects(self) -> Iterator[str]:
        """Yield a line for each thing that happens to the record, and that no diff of its text shows."""
        record = self.record
        if isinstance(record, Instructions):
            return
        if self.outcome == "deleted":
            yield f"Delete {self.title}"
        elif self.outcome == "restored":
            yield f"Restore {title_of(self.before or record, self.places)}"
        elif self.outcome == "created":
            is_shown_by_diff = isinstance(record, File) and record.size and not record.media_type
            if not is_shown_by_diff:
                yield f"Create {self.title}"
        for label, old, new in self.details():
            if label == "name" and isinstance(record, File):
                yield f"Rename {old} to {new}"
            elif label == "content":
                if self.before:
                    yield f"Replace the content of {self.title} with {new}"
            elif label == "encoding":
                yield f"Write {self.title} as {new}"
            elif new:
                yield f"Set the {label} of {self.title} to {quoted(new)}"
            else:
                yield f"Remove the {label} of {self.title}"

    def texts(self, text_of: TextOf) -> tuple[str, str] | None:
        """Return the old text and the new, or None if no text changes. What has no text has an empty one."""
        if not self.changes_text:
            return None
        old, new = (_text(each, text_of) for each in self._with_text())
        if old == new:
            return None
        return old, new

    def _with_text(self) -> list[Record | None]:
        """Return the two states, with None for one that is deleted or is an attachment."""
        states = (self.before, self.after)
        found: list[Record | None] = []
        for state in states:
            has_text = is_live(state) and not getattr(state, "media_type", None)
            found.append(state if has_text else None)
        return found


def as_preview(differences: Sequence[Difference], text_of: TextOf) -> str:
    """Describe differences briefly: their effects, and then the texts that they write as a unified diff."""
    lines = [f"{line}\n" for each in differences for line in each.effects()]
    for each in differences:
        if not is_live(each.after):
            continue
        texts = each.texts(text_of)
        if texts:
            lines.append(unified_diff(each.title, *texts))
    return "".join(lines)


def as_patch(differences: Sequence[Difference], text_of: TextOf) -> Iterator[str]:
    """Yield a patch that `git apply` takes. It passes over the first lines, which describe all but files' texts."""
    for each in differences:
        yield from (f"{line}\n" for line in each.effects())
        if _is_for_git(each):
            continue
        texts = each.texts(text_of)
        if texts:
            yield f"Change the text of {each.title}:\n"
            # Indented, so that git does not take it for a file's.
            hunks = unified_diff("", *texts).removesuffix("\n").split("\n")[2:]
            yield from (f"    {line}\n" for line in hunks)
    # Deletions come first and new files last, so that each name is free when it is needed.
    for each in sorted(differences, key=lambda each: (is_live(each.after), not is_live(each.before))):
        yield _file_patch(each, text_of)


def _is_for_git(difference: Difference) -> bool:
    """Tell whether a difference is between texts of a file."""
    states = (difference.before, difference.after)
    has_attachment = any(is_live(each) and getattr(each, "media_type", None) for each in states)
    return isinstance(difference.record, File) and not has_attachment


def _file_patch(difference: Difference, text_of: TextOf) -> str:
    old = _live_file(difference.before)
    new = _live_file(difference.after)
    is_only_renamed = bool(old and new and old.sha256 == new.sha256)
    if not is_only_renamed and not _is_for_git(difference):
        return ""

    def side(file: File | None) -> tuple[str, str] | None:
        if file is None:
            return None
        path = file.name.lstrip("/")
        if is_only_renamed:
            return path, ""
        # On a disk, the BOM is part of the first line.
        if file.bom and file.encoding == UTF8.name:
            return path, "\ufeff" + text_of(file)
        return path, text_of(file)

    return git_diff(side(old), side(new))


def _live_file(record: Record | None) -> File | None:
    if isinstance(record, File) and is_live(record):
        return record
    return None


def _details_of_bytes(before: File | None, after: File) -> Iterator[Detail]:
    if before is None:
        if after.media_type:
            yield Detail("content", "", content_words(after))
        return
    if before.sha256 != after.sha256 and (before.media_type or after.media_type):
        yield Detail("content", content_words(before), content_words(after))
    elif (before.encoding, before.bom) != (after.encoding, after.bom):
        yield Detail("encoding", encoding_words(before), encoding_words(after))


def _is_news(name: str, before: Record | None, after: Record) -> bool:
    """Tell whether a field's value is worth a word: it changed, and neither the title nor a default says it."""
    value = getattr(after, name)
    if isinstance(after, File) and name == "language" and value == language_of(after.name):
        return isinstance(before, File) and before.language not in (value, language_of(before.name))
    if before is None:
        return bool(value) and name not in ("name", "title", "board_id", "color", "mode")
    return (value or None) != (getattr(before, name) or None)


def _text(record: Record | None, text_of: TextOf) -> str:
    if isinstance(record, Instructions):
        return record.instructions
    if isinstance(record, File | Note):
        return text_of(record)
    return ""
