"""This module makes and changes notes. `notes` finds and reads them."""

import re
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from codekeeper import limits
from codekeeper.core import notes
from codekeeper.core.access import visibility
from codekeeper.core.boards import require_board
from codekeeper.core.changes import note_steps
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.merge import TEXT, Draft
from codekeeper.core.changes.plan import Plan
from codekeeper.core.colors import COLORS, color_name
from codekeeper.core.disputes import naming_authors
from codekeeper.core.files import require_version
from codekeeper.core.guards import UNGUARDED, Guard, conflict
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File, find_by_key
from codekeeper.store.content.notes import Note, Target, count_notes, id_of_titled
from codekeeper.store.content.versions import versions_down_from
from codekeeper.store.database import Reader
from codekeeper.text.content import Content
from codekeeper.text.edit.diff import unified_diff
from codekeeper.text.edit.follow import LineFollower
from codekeeper.text.edit.replace import NOTE_LIMIT, Pair, apply_pair
from codekeeper.text.names import bounded, label

DEFAULT_COLOR = COLORS["yellow"]
MODES = ("surface", "screen")
# A conflict looks this far back for the caller's own last version, to show what changed since.
VERSIONS_SEARCHED = 100

_HEX = re.compile(r"#?([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})")


@dataclass(frozen=True)
class NoteFields:
    """These are a note's fields as a caller gives them. None leaves one as it is; a blank or line 0 clears it."""

    title: str | None = None
    color: str | None = None
    mode: str | None = None
    line: int | None = None
    anchor_text: str | None = None
    is_minimized: bool | None = None

    def checked(self) -> dict[str, Any]:
        """Return the fields that were given, as they are stored."""
        return {field: _STORED[field](value) for field, value in vars(self).items() if value is not None}


NO_FIELDS = NoteFields()


@dataclass(frozen=True)
class Written:
    """This is a note and its text, as a write leaves them."""

    note: Note
    text: str
    changed: bool = True
    replacements: int = 0


@operation
def create(plan: Plan, target: Target, text: str, fields: NoteFields = NO_FIELDS, *, seen: int | None = None) -> Note:
    """Leave a note. With `seen`, its line is one of that version of the file, and it goes where that line is now."""
    place = notes.place_of(plan.actor, target)
    plan.open(place)
    file = _check_target(plan, plan.reader(place), target)
    if file and seen and fields.line:
        fields = replace(fields, line=_line_today(plan, file, seen, fields.line))
    _check_line(file, fields.line)
    return add_note(plan, target, file, text, fields.checked())


def add_note(
    plan: Plan,
    target: Target,
    file: File | None,
    text: str,
    values: dict[str, Any],
    times: tuple[datetime, datetime] | None = None,
) -> Note:
    """Add a note to a target that the caller has checked. `times` are when it was created and changed elsewhere."""
    content = _content(text)
    reader = plan.reader(file.name if file else None)
    _check_room(reader, target)
    _check_title(reader, target, values.get("title"))
    defaults = {"color": DEFAULT_COLOR, "is_minimized": False}
    if file is None:
        defaults["mode"] = MODES[0]
    values = {**defaults, **values}
    if times:
        values["created_at"], values["updated_at"] = times
    return note_steps.create(plan, target, file, content, values)


@operation
def update(
    plan: Plan, note_id: str, text: str | None = None, fields: NoteFields = NO_FIELDS, guard: Guard = UNGUARDED
) -> Written:
    """Set a note's fields, and make a new text its next version.

    Without a guard, a whole text replaces only one that the same writer left, since it would drop what others added.
    """
    note = _to_change(plan, note_id, guard)
    if text is not None and guard == UNGUARDED and _content(text).sha256 != note.sha256:
        _check_own_text(plan, note)
    return _update(plan, note, text, fields)


@operation
def save_draft(plan: Plan, base: Note, draft: Draft) -> Written:
    """Save a text that began from the version `base`, a title and a colour, merged with what was written since."""
    note = _to_change(plan, base.id, UNGUARDED)
    stored = {"title": note.title or "", "color": color_name(note.color) or note.color, TEXT: plan.text(note).text}
    with naming_authors(plan, (base.id, base.version), note.file_name, note_id=base.id):
        values = draft.merged(stored)
    return _update(plan, note, values.get(TEXT), NoteFields(values.get("title"), values.get("color")))


@operation
def put_on_line(plan: Plan, note_id: str, line: int, seen: int) -> Note:
    """Move a note to where a line of its file's version `seen` is now."""
    note = _to_change(plan, note_id, UNGUARDED)
    file = _check_target(plan, plan.reader(note.file_name), note.target)
    today = None
    if file:
        today = _line_today(plan, file, seen, line)
    if not today:
        raise Refusal("invalid_line", "The file does not have that line any more.")
    return _update(plan, note, None, NoteFields(line=today)).note


@operation
def edit(plan: Plan, note_id: str, pair: Pair, guard: Guard = UNGUARDED) -> Written:
    """Replace an exact text in a note."""
    note = _to_change(plan, note_id, guard)
    edited = apply_pair(plan.text(note).text, pair, NOTE_LIMIT)
    return replace(_write(plan, note, "note_edited", {}, edited.text), replacements=edited.replacements)


@operation
def trash(plan: Plan, note_id: str, guard: Guard = UNGUARDED) -> Note:
    """Move a note to the trash."""
    return note_steps.change(plan, _to_change(plan, note_id, guard), "note_deleted", {"deleted_at": plan.now})


@operation
def restore(
    plan: Plan, note_id: str, version: int | None = None, guard: Guard = UNGUARDED, title: str | None = None
) -> Written:
    """Take a note out of the trash, perhaps under a new title; and with `version`, store that text again."""
    note = _to_change(plan, note_id, guard, trashed_too=True)
    reader = plan.reader(note.file_name)
    old_text = None
    if version is not None:
        old_text = plan.text(notes.require_version(reader, note, version)).text
    changes = {}
    if note.deleted_at:
        changes = {"deleted_at": None, **NoteFields(title).checked()}
        _check_room(reader, note.target)
        _check_title(reader, note.target, changes.get("title", note.title))
    elif version is None:
        raise Refusal("not_in_trash", "The note is not in the trash.", "name_version")
    return _write(plan, note, "note_restored", changes, old_text)


def _to_change(plan: Plan, note_id: str, guard: Guard, *, trashed_too: bool = False) -> Note:
    place = notes.file_name_of(plan.actor, note_id)
    if place:
        plan.open(place)
    reader = plan.reader(place)
    note = notes.require_note(plan.actor, reader, note_id, trashed_too=trashed_too)
    plan.open(note.file_name)
    if not guard.admits(note.sha256):
        raise conflict(reader, note, guard, lambda base: plan.text(base or note).text)
    return note


def _check_own_text(plan: Plan, note: Note) -> None:
    """Refuse if someone else wrote a note's newest text, and show what changed since the caller last wrote it."""
    writer = (plan.actor.user.name, plan.actor.via)
    versions = versions_down_from(plan.reader(note.file_name), note.id, note.version, VERSIONS_SEARCHED)
    own = next((each for each in versions if (each.author, each.via) == writer), None)
    if own and own.number == note.version:
        return
    hint = "Someone else wrote this note's newest text; nothing was written."
    old_text = ""
    base_version = 0
    if own:
        old_text = plan.text(own).text
        base_version = own.number
    changes = unified_diff(note.id, old_text, plan.text(note).text, context=1)
    raise Refusal("conflict", hint, "resend_note", note=note, base_version=base_version, changes=changes)


def _update(plan: Plan, note: Note, text: str | None, fields: NoteFields) -> Written:
    wanted = fields.checked()
    if fields.line is not None:
        wanted["lost_from"] = None
    changes = {name: value for name, value in wanted.items() if value != getattr(note, name)}
    reader = plan.reader(note.file_name)
    if fields.line:
        file = None
        if note.file_key:
            file = find_by_key(reader, note.file_key)
        _check_line(file, fields.line)
    _check_title(reader, note.target, changes.get("title"))
    return _write(plan, note, "note_edited", changes, text)


def _write(plan: Plan, note: Note, event: str, changes: dict[str, Any], text: str | None) -> Written:
    content = None if text is None else _content(text)
    after = note_steps.change(plan, note, event, changes, content)
    return Written(after, (content or plan.text(note)).text, changed=after is not note)


def _content(text: str) -> Content:
    NOTE_LIMIT.check(len(text))
    if not text.strip():
        raise Refusal("empty_content", "A note needs some text.", "delete_note")
    return Content(text)


def _check_target(plan: Plan, reader: Reader, target: Target) -> File | None:
    """Refuse unless the actor may put a note there. Return the file, if the target is one."""
    if target.board_id:
        require_board(reader, target.board_id)
    if not visibility(plan.actor, reader)(target):
        raise notes.repo_not_found()
    if not target.file_key:
        return None
    file = find_by_key(reader, target.file_key)
    if file is None or file.deleted_at:
        raise Refusal("file_not_found", "That file is in the trash.", "restore_file", in_trash=True)
    return file


def _line_today(plan: Plan, file: File, seen: int, line: int) -> int | None:
    """Return where a line of the version `seen` is now, or None if it is gone."""
    old = require_version(plan.reader(file.name), file, seen)
    if line > old.lines or old.version == file.version:
        return line
    if file.media_type:
        return None
    return LineFollower(plan.text(old).text, plan.text(file).text).follow(line)


def _check_line(file: File | None, line: int | None) -> None:
    if not line:
        return
    _line(line)
    if file is None:
        raise Refusal("invalid_line", "Only a note on a saved file has a line. Leave line out.")
    if line > file.lines:
        raise Refusal("invalid_line", "That line is past the end of the file.", total_lines=file.lines)


def _check_room(reader: Reader, target: Target) -> None:
    count = count_notes(reader, target)
    if count >= limits.NOTES_PER_TARGET:
        hint = "There is no room for another note here. Delete one, or add to one."
        raise Refusal("too_many_notes", hint, max=limits.NOTES_PER_TARGET, count=count)


def _check_title(reader: Reader, target: Target, title: str | None) -> None:
    if not title:
        return
    holder = id_of_titled(reader, target, title)
    if holder:
        raise Refusal("duplicate_title", "Another note here has that title. Change one of the two.", note_id=holder)


def _color(text: str) -> str:
    text = text.strip().lower()
    if not text or text in COLORS:
        return COLORS.get(text, DEFAULT_COLOR)
    if not _HEX.fullmatch(text):
        raise Refusal("invalid_color", "Send one of the allowed names, or a hex such as #FFCC00.", allowed=list(COLORS))
    digits = text.removeprefix("#").upper()
    if len(digits) in (3, 4):
        # The short form has one digit for each channel.
        digits = "".join(digit * 2 for digit in digits)
    return f"#{digits}"


def _mode(text: str) -> str:
    mode = text.strip().lower() or MODES[0]
    if mode not in MODES:
        raise Refusal("invalid_mode", "Send one of the allowed modes.", allowed=list(MODES))
    return mode


def _line(number: int) -> int | None:
    # No file has more lines than bytes, plus one.
    if not 0 <= number <= limits.FILE_BYTES + 1:
        raise Refusal("invalid_line", "Send the number of a line of the file, counted from 1.")
    return number or None


# For each field, what checks a caller's value and returns it as it is stored.
_STORED: dict[str, Any] = {
    "title": lambda text: label("title", text, limits.NOTE_TITLE_CHARS) or None,
    "color": _color,
    "mode": _mode,
    "line": _line,
    "anchor_text": lambda text: bounded("anchor_text", text, limits.NOTE_ANCHOR_CHARS) or None,
    "is_minimized": bool,
}
