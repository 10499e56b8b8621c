"""Every change to a note. Tools, pages and imports all come through here, and each change is one event."""

from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, insert, update

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.columns import new_id
from codekeeper.store.database import Reader, Writer
from codekeeper.store.events import record_event
from codekeeper.store.files import find_by_key
from codekeeper.store.guard import UNGUARDED, Guard
from codekeeper.store.note_fields import DEFAULT_COLOR, MODES, NO_FIELDS, NoteFields
from codekeeper.store.note_versions import add_version, at_version, latest_with_hash, text_of
from codekeeper.store.notes import Note, Target, count_notes, find_note, id_of_titled
from codekeeper.store.schema import notes
from codekeeper.text.content import Content
from codekeeper.text.edit.diff import unified_diff
from codekeeper.text.edit.replace import NOTE_LIMIT, Edited, Pair, apply_pair

_INSERT = insert(notes)
_UPDATE = update(notes).where(notes.c.id == bindparam("note_id"))


def create_note(
    writer: Writer,
    target: Target,
    text: str,
    fields: NoteFields = NO_FIELDS,
    *,
    created_at: datetime | None = None,
    updated_at: datetime | None = None,
) -> Note:
    note_id = new_id()
    row = {"color": DEFAULT_COLOR, "mode": None if target.file_key else MODES[0], "is_minimized": False}
    values: dict[str, Any] = row | _newest(1, text) | fields.checked()
    _check_line(writer, target, fields.line)
    _check_room(writer, target)
    _check_title(writer, target, values.get("title"))
    event = record_event(writer, "note_created", note_id=note_id, version=1)
    values |= {"created_at": created_at or writer.now, "updated_at": updated_at or writer.now}
    values |= {"id": note_id, "user_id": writer.user_id, "number": event}
    writer.connection.execute(_INSERT, values | vars(target))
    note = find_note(writer, note_id)
    assert note is not None
    add_version(writer, note, text, event)
    return note


def update_note(
    writer: Writer, note: Note, text: str | None = None, fields: NoteFields = NO_FIELDS, guard: Guard = UNGUARDED
) -> Note:
    """A new text becomes the next version. Where nothing differs, nothing is written and `note` itself comes back."""
    check_guard(writer, note, guard)
    wanted = fields.checked() | ({} if fields.line is None else {"lost_from": None})
    changes = {field: value for field, value in wanted.items() if value != getattr(note, field)}
    _check_line(writer, note.target, fields.line)
    _check_title(writer, note.target, changes.get("title"))
    changes |= _new_text(note, text)
    return _change(writer, note, "note_edited", text, changes) if changes else note


def replace_in_note(writer: Writer, note: Note, pair: Pair, guard: Guard = UNGUARDED) -> tuple[Note, Edited]:
    check_guard(writer, note, guard)
    edited = apply_pair(text_of(writer, note), pair, NOTE_LIMIT)
    return update_note(writer, note, edited.text), edited


def trash_note(writer: Writer, note: Note, guard: Guard = UNGUARDED) -> Note:
    check_guard(writer, note, guard)
    return _change(writer, note, "note_deleted", None, {"deleted_at": writer.now})


def restore_note(writer: Writer, note: Note, version: int | None = None, guard: Guard = UNGUARDED) -> Note:
    """Out of the trash if it is there; and with `version`, that text again as a new version."""
    check_guard(writer, note, guard)
    text = None if version is None else text_of(writer, at_version(writer, note, version))
    changes = _new_text(note, text)
    if note.deleted_at:
        _check_room(writer, note.target)
        _check_title(writer, note.target, note.title)
        changes["deleted_at"] = None
    elif version is None:
        raise Refusal("not_in_trash", "The note is not in the trash. To go back to an earlier text, send version.")
    return _change(writer, note, "note_restored", text, changes) if changes else note


def check_guard(reader: Reader, note: Note, guard: Guard) -> None:
    if guard.admits(note.sha256):
        return
    base = latest_with_hash(reader, note, guard.sha256 or "")
    if base is None:
        raise Refusal("conflict", "No version of this note has that hash. Read the note again.", note=note)
    raise Refusal(
        "conflict",
        "The note changed since your read; nothing was written. See `changes`, and send yours again with "
        "note.content_sha256.",
        note=note,
        base_version=base.version,
        changes=unified_diff(note.id, text_of(reader, base), text_of(reader, note), context=1),
    )


def _newest(number: int, text: str) -> dict[str, Any]:
    NOTE_LIMIT.check(len(text))
    if not text.strip():
        raise Refusal("empty_content", "A note needs some text. To be rid of one, use codekeeper_delete_note.")
    content = Content(text)
    return {"version": number, "sha256": content.sha256, "size": len(content.data)}


def _new_text(note: Note, text: str | None) -> dict[str, Any]:
    newest = {} if text is None else _newest(note.version + 1, text)
    return {} if newest.get("sha256") == note.sha256 else newest


def _check_line(reader: Reader, target: Target, line: int | None) -> None:
    if not line:
        return
    file = find_by_key(reader, target.file_key) if target.file_key else None
    if file is None:
        raise Refusal("invalid_line", "Only a note on a saved file has a line. Leave line out.")
    if line > file.lines:
        raise Refusal("invalid_line", "That line is past the end of the file.", total_lines=file.lines)


def _check_room(reader: Reader, target: Target) -> None:
    if (count := count_notes(reader, target)) >= limits.NOTES_PER_TARGET:
        hint = "There is no room for another note here. Delete one, or add to one."
        raise Refusal("too_many_notes", hint, max=limits.NOTES_PER_TARGET, count=count)


def _check_title(reader: Reader, target: Target, title: str | None) -> None:
    if title and (holder := id_of_titled(reader, target, title)):
        raise Refusal("duplicate_title", "Another note here has that title. Change one of the two.", note_id=holder)


def _change(writer: Writer, note: Note, kind: str, text: str | None, changes: dict[str, Any]) -> Note:
    changed = replace(note, updated_at=writer.now, **changes)
    previous = {field: getattr(note, field) for field in vars(NO_FIELDS) if field in changes}
    event = record_event(writer, kind, note_id=note.id, version=changed.version, previous=previous)
    writer.connection.execute(_UPDATE, {**changes, "note_id": note.id, "updated_at": writer.now})
    if text is not None and changed.version != note.version:
        add_version(writer, changed, text, event)
    return changed
