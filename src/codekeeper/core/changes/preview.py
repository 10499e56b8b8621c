"""Showing a plan: what happens to names, labels and notes in plain lines, and then the texts as a unified diff."""

import json
from collections.abc import Iterator
from typing import Any

from codekeeper.core.changes.kinds import Subject, kind_of, subject_of
from codekeeper.core.changes.plan import Plan
from codekeeper.core.changes.steps import Record
from codekeeper.store.content.collections import Collection, CollectionItem
from codekeeper.store.content.files import File
from codekeeper.store.content.instructions import Instructions
from codekeeper.store.content.notes import Board, Note
from codekeeper.text.edit.diff import unified_diff
from codekeeper.text.languages import language_of


def preview(plan: Plan) -> str:
    """Describe what a plan would do. The result is empty if it would change nothing."""
    first_states: dict[Subject, Record | None] = {}
    last_states: dict[Subject, Record | None] = {}
    for step in plan.steps:
        subject = subject_of(step.record)
        first_states.setdefault(subject, step.before)
        last_states[subject] = step.after
    pairs = [(first_states[subject], after) for subject, after in last_states.items()]
    lines = [f"{line}\n" for before, after in pairs for line in _effects(before, after)]
    return "".join(lines) + "".join(_diff(plan, before, after) for before, after in pairs)


def _effects(before: Record | None, after: Record | None) -> Iterator[str]:
    """Yield a line for each thing that happens to a record which no diff shows."""
    record = after or before
    if record is None or isinstance(record, Instructions):
        return
    title = _title(before or record)
    was_live = before is not None and not getattr(before, "deleted_at", None)
    is_live = after is not None and not getattr(after, "deleted_at", None)
    if was_live and not is_live:
        yield f"Delete {title}"
        return
    if before is None:
        is_shown_by_diff = isinstance(record, File) and record.size and not record.media_type
        if not is_shown_by_diff:
            yield f"Create {title}"
    elif is_live and not was_live:
        yield f"Restore {title}"

    if isinstance(before, File) and isinstance(after, File):
        if before.name != after.name:
            yield f"Rename {before.name} to {after.name}"
        if before.sha256 != after.sha256 and (before.media_type or after.media_type):
            yield f"Replace the content of {after.name}"
        if (before.encoding, before.bom) != (after.encoding, after.bom):
            yield f"Write {after.name} as {after.encoding}{' with a BOM' if after.bom else ''}"
    for field in kind_of(record).fields:
        if _is_news(field, before, record):
            yield f"Set the {field.replace('_', ' ')} of {_title(record)} to {_quoted(getattr(record, field))}"


def _is_news(field: str, before: Record | None, after: Record) -> bool:
    value = getattr(after, field)
    if field in ("version", "board_id") or (field == "name" and (before is None or isinstance(after, File))):
        return False
    if isinstance(after, File) and field == "language" and value == language_of(after.name):
        return isinstance(before, File) and before.language not in (value, language_of(before.name))
    if before is None:
        return bool(value) and field not in ("color", "mode")
    return bool(value != getattr(before, field))


def _title(record: Record) -> str:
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


def _diff(plan: Plan, before: Record | None, after: Record | None) -> str:
    if after is None:
        return ""
    if isinstance(before, File | Note) and isinstance(after, File | Note) and before.sha256 == after.sha256:
        return ""
    new = _text(plan, after)
    old = "" if before is None else _text(plan, before)
    if old is None or new is None:
        return ""
    return unified_diff(_title(after), old, new)


def _text(plan: Plan, record: Record) -> str | None:
    """Return a record's text, or None if it has none."""
    if isinstance(record, Instructions):
        return record.instructions
    if isinstance(record, Note) or (isinstance(record, File) and not record.media_type):
        return plan.text(record).text
    return None


def _quoted(value: Any) -> str:
    return json.dumps(value, ensure_ascii=False)
