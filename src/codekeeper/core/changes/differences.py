"""A difference is two states of one record. Dry runs, proposals and runs are all shown as a list of them."""

import json
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

from codekeeper.core.changes.kinds import kind_of
from codekeeper.core.changes.proposing import is_live
from codekeeper.core.changes.steps import Record
from codekeeper.store.content.collections import Collection, CollectionItem
from codekeeper.store.content.files import File
from codekeeper.store.content.instructions import Instructions
from codekeeper.store.content.notes import Board, Note
from codekeeper.text.decoding import UTF8
from codekeeper.text.edit.diff import git_diff, unified_diff
from codekeeper.text.languages import language_of

# Gives the text of a version of a file or a note.
TextOf = Callable[[File | Note], str]


@dataclass(frozen=True)
class Difference:
    """`before` is None for a new record, and `after` for one that is removed. Trashed files and notes keep theirs."""

    before: Record | None
    after: Record | None

    @property
    def record(self) -> Record:
        record = self.after or self.before
        assert record is not None
        return record

    def effects(self) -> Iterator[str]:
        """Yield a line for each thing that happens to the record, and that no diff of its text shows."""
        before = self.before
        record = self.record
        if isinstance(record, Instructions):
            return
        if is_live(before) and not is_live(self.after):
            yield f"Delete {title_of(before or record)}"
            return
        if before is None:
            is_shown_by_diff = isinstance(record, File) and record.size and not record.media_type
            if not is_shown_by_diff:
                yield f"Create {title_of(record)}"
        elif is_live(self.after) and not is_live(before):
            yield f"Restore {title_of(before)}"
        if isinstance(before, File) and isinstance(record, File):
            yield from _effects_on_file(before, record)
        for field in kind_of(record).fields:
            if _is_news(field, before, record):
                yield f"Set the {field.replace('_', ' ')} of {title_of(record)} to {_quoted(getattr(record, field))}"

    def texts(self, text_of: TextOf) -> tuple[str, str] | None:
        """Return the old text and the new, or None if no text changes. What is not there has an empty one."""
        states = [each if is_live(each) else None for each in (self.before, self.after)]
        if any(getattr(each, "media_type", None) for each in states):
            return None
        if isinstance(self.record, File | Note) and len({getattr(each, "sha256", None) for each in states}) == 1:
            return None
        old, new = (_text(each, text_of) for each in states)
        return (old, new) if old != new else None


def as_preview(differences: Sequence[Difference], text_of: TextOf) -> str:
    """Describe differences briefly: their effects, and then the texts that they write as a unified diff."""
    lines = [f"{line}\n" for each in differences for line in each.effects()]
    for each in differences:
        texts = each.texts(text_of) if is_live(each.after) else None
        if texts:
            lines.append(unified_diff(title_of(each.record), *texts))
    return "".join(lines)


def as_patch(differences: Sequence[Difference], text_of: TextOf) -> Iterator[str]:
    """Yield a patch that `git apply` takes. It passes over the first lines, which describe all but files' texts."""
    for each in differences:
        yield from (f"{line}\n" for line in each.effects())
        texts = None if isinstance(each.record, File) else each.texts(text_of)
        if texts:
            yield f"Change the text of {title_of(each.record)}:\n"
            # Indented, so that git does not take it for a file's.
            hunks = unified_diff("", *texts).removesuffix("\n").split("\n")[2:]
            yield from (f"    {line}\n" for line in hunks)
    for each in sorted(differences, key=lambda each: (is_live(each.after), not is_live(each.before))):
        yield _file_patch(each, text_of)


def title_of(record: Record) -> str:
    """Name a record in a person's words."""
    match record:
        case File():
            return record.name
        case Note():
            return f"a note on {record.file_name or record.repo_path or 'a board'}"
        case Board():
            return f"the board {_quoted(record.name)}"
        case Collection():
            return f"the collection {_quoted(record.name)}"
        case CollectionItem():
            return f"the collection's entry for {record.file.name}"
        case Instructions():
            return f"the instructions for {record.project}" if record.project else "the standing instructions"


def _file_patch(difference: Difference, text_of: TextOf) -> str:
    states = (difference.before, difference.after)
    old, new = (each if isinstance(each, File) and is_live(each) else None for each in states)
    is_only_renamed = bool(old and new and old.sha256 == new.sha256)
    if not is_only_renamed and any(each and each.media_type for each in (old, new)):
        return ""

    def side(file: File | None) -> tuple[str, str] | None:
        if file is None:
            return None
        # On a disk, the BOM is part of the first line.
        bom = "\ufeff" if file.bom and file.encoding == UTF8.name else ""
        return file.name.lstrip("/"), "" if is_only_renamed else bom + text_of(file)

    return git_diff(side(old), side(new))


def _effects_on_file(before: File, after: File) -> Iterator[str]:
    if before.name != after.name:
        yield f"Rename {before.name} to {after.name}"
    if before.sha256 != after.sha256 and (before.media_type or after.media_type):
        yield f"Replace the content of {after.name}"
    if (before.encoding, before.bom) != (after.encoding, after.bom):
        yield f"Write {after.name} as {after.encoding}{' with a BOM' if after.bom else ''}"


def _is_news(field: str, before: Record | None, after: Record) -> bool:
    value = getattr(after, field)
    if field in ("version", "board_id") or (field == "name" and (before is None or isinstance(after, File))):
        return False
    if isinstance(after, File) and field == "language" and value == language_of(after.name):
        return isinstance(before, File) and before.language not in (value, language_of(before.name))
    if before is None:
        return bool(value) and field not in ("color", "mode")
    return bool(value != getattr(before, field))


def _text(record: Record | None, text_of: TextOf) -> str:
    if isinstance(record, Instructions):
        return record.instructions
    if isinstance(record, File | Note):
        return text_of(record)
    return ""


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
