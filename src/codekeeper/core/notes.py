"""Notes on saved files, boards and repository files. A note is short, so a change to one is a single step."""

import re
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from itertools import islice, takewhile
from typing import Any

from codekeeper import limits
from codekeeper.core import boards, files, repos
from codekeeper.core.access import (
    Actor,
    looking,
    readable_repo,
    reading,
    require_writable,
    space_at,
    visibility,
    writable_space,
    writing,
)
from codekeeper.core.boards import require_board
from codekeeper.core.files import content_of, require_version
from codekeeper.core.merges import TEXT, Draft, naming_authors
from codekeeper.core.writes import UNGUARDED, Guard, conflict, optimistically
from codekeeper.git.paths import checked_path
from codekeeper.refusal import Refusal
from codekeeper.store.admin.repos import Repo
from codekeeper.store.content.events import owner_totals
from codekeeper.store.content.files import File, find_by_key
from codekeeper.store.content.notes import (
    Note,
    NotedPath,
    Target,
    count_notes,
    find_note,
    id_of_titled,
    insert_note,
    noted_paths,
    notes_by_write,
    notes_on,
    trashed_notes,
    update_note,
)
from codekeeper.store.content.versions import Version, find_version, load_content
from codekeeper.store.database import Reader, Stale, Writer
from codekeeper.store.spaces import Space
from codekeeper.text.content import Content
from codekeeper.text.edit.follow import Follower
from codekeeper.text.edit.replace import NOTE_LIMIT, Pair, apply_pair
from codekeeper.text.match.query import Matcher
from codekeeper.text.names import CONTROL_CHARACTERS, as_id, bounded, label
from codekeeper.text.secrets import SecretPaths

COLORS = {
    "yellow": "#FFFFCC",
    "green": "#CCFFCC",
    "blue": "#CCE5FF",
    "pink": "#FFCCE5",
    "orange": "#FFE5CC",
    "purple": "#E5CCFF",
}
DEFAULT_COLOR = COLORS["yellow"]
MODES = ("surface", "screen")

_HEX = re.compile(r"#?([0-9a-f]{3,4}|[0-9a-f]{6}|[0-9a-f]{8})")


@dataclass(frozen=True)
class NoteFields:
    """As a caller gives them: None leaves a field as it is, and a blank or a line of 0 clears it."""

    title: str | None = None
    color: str | None = None
    mode: str | None = None
    line: int | None = None
    anchor_text: str | None = None
    is_minimized: bool | None = None

    def checked(self) -> dict[str, Any]:
        """Those that were given, as they are stored."""
        return {field: _STORED[field](value) for field, value in vars(self).items() if value is not None}


NO_FIELDS = NoteFields()


@dataclass(frozen=True)
class Written:
    note: Note
    text: str
    changed: bool = True
    replacements: int = 0


@dataclass(frozen=True)
class Found:
    note: Note
    # Given as `start`, it makes this note come first: the event that fixed the order, and that of its last new text.
    position: tuple[int, int]


def get(actor: Actor, note_id: str, *, trashed_too: bool = False) -> Note:
    with reading(actor, _file_of(actor, note_id)) as reader:
        return _require(actor, reader, note_id, trashed_too=trashed_too)


def find(actor: Actor, note_id: str) -> Note | None:
    """Also one that is in the trash, or whose file is."""
    with reading(actor, _file_of(actor, note_id)) as reader:
        note = find_note(reader, note_id)
        return note if note and visibility(actor, reader)(note.target) else None


def at_version(actor: Actor, newest: Note, number: int) -> Note:
    with reading(actor) as reader:
        old = _version(reader, newest, number)
    return replace(newest, version=number, sha256=old.sha256, updated_at=old.created_at)


def text(actor: Actor, note: Note | Version) -> str:
    with reading(actor) as reader:
        return _text(reader, note)


def on(actor: Actor, target: Target, start: int = 0) -> list[Note]:
    """The live notes there, oldest first, from the number `start` on."""
    with reading(actor, _place_of(actor, target)) as reader:
        return notes_on(reader, target, start) if visibility(actor, reader)(target) else []


def trashed(actor: Actor) -> list[Note]:
    """Those that can be restored by themselves, last deleted first."""
    with reading(actor) as reader:
        is_visible = visibility(actor, reader)
        return [note for note in trashed_notes(reader) if is_visible(note.target) and not note.file_deleted_at]


def search(
    actor: Actor, matcher: Matcher, limit: int, *, in_text: bool, start: tuple[int, int] | None = None
) -> list[Found]:
    """By title, or by text too; last written first."""
    with reading(actor) as reader:
        is_visible = visibility(actor, reader)
        as_of, first = start or (owner_totals(reader)[0],) * 2
        found = (
            Found(note, (as_of, event))
            for note, event, data in notes_by_write(reader, as_of=as_of, start=first, with_text=in_text)
            if matcher.count(f"{note.title or ''}\n".encode() + data) and is_visible(note.target)
        )
        return list(islice(found, limit))


def search_trash(actor: Actor, matcher: Matcher) -> list[Note]:
    """The matching notes that are in the trash, or whose file is. Texts are read for a moment only."""
    deadline = time.monotonic() + limits.SIDE_SEARCH_SECONDS
    with reading(actor) as reader:
        is_visible, every = visibility(actor, reader), trashed_notes(reader, with_their_files=True)
        return [
            note
            for note in takewhile(lambda _note: time.monotonic() < deadline, every)
            if is_visible(note.target) and matcher.count(f"{note.title or ''}\n{_text(reader, note)}".encode())
        ]


def in_repo(actor: Actor, name: str) -> tuple[Repo, list[NotedPath]]:
    """The paths of a repository that have notes, in the order in which they were first noted."""
    with reading(actor) as reader:
        repo, is_visible = _require_repo(actor, reader, name), visibility(actor, reader)
        return repo, [
            each for each in noted_paths(reader, repo.name) if is_visible(Target(None, None, repo.name, each.path))
        ]


def file_target(actor: Actor, name: str) -> Target:
    """For a new note."""
    writable_space(actor, name)
    return Target(file_key=files.get(actor, name, code="file_not_found").key)


def board_target(actor: Actor, board_id: str | None) -> Target:
    """For a new note. With None, the default board."""
    writable_space(actor, None)
    return Target(board_id=boards.get(actor, board_id).id)


def repo_target(actor: Actor, name: str, path: str, *, for_new_note: bool) -> Target:
    """A file on the default branch; or one that has left it and still has notes, unless this is for a new one."""
    if for_new_note:
        writable_space(actor, None)
    try:
        with reading(actor) as reader:
            repo = _require_repo(actor, reader, name)
            if not for_new_note:
                target = on_repo_file(
                    repo.name, checked_path(path, SecretPaths(repo.secret_patterns, repo.allowed_paths))
                )
                if count_notes(reader, target):
                    return target
        with repos.opened(actor, repo) as repository:
            return on_repo_file(repo.name, repository.resolve().entry(path).path)
    except Refusal as refusal:
        if refusal.code in ("not_found", "missing_path"):
            raise Refusal("repo_file_not_found", refusal.hint, refusal.remedy, **refusal.details) from None
        raise


def on_repo_file(name: str, path: str) -> Target:
    if any(CONTROL_CHARACTERS.search(part) or len(part.encode()) > limits.NAME_BYTES for part in (name, path)):
        hint = f"A note needs a path of at most {limits.NAME_BYTES} bytes, with no control character."
        raise Refusal("invalid_repo_path", hint)
    return Target(repo_name=name, repo_path=path)


def create(actor: Actor, target: Target, text: str, fields: NoteFields = NO_FIELDS, *, seen: int | None = None) -> Note:
    """With `seen`, the line is one of that version of the file, and the note goes where that line is now."""

    def prepare(reader: Reader) -> Callable[[Writer], Note]:
        file = _check_target(actor, reader, target)
        line = _line_today(reader, file, seen, fields.line) if file and seen and fields.line else fields.line

        def store(writer: Writer) -> Note:
            if _check_target(actor, writer, target) != file and seen:
                raise Stale
            return add_note(writer, target, text, replace(fields, line=line))

        return store

    return optimistically(actor, prepare, _place_of(actor, target))


def update(
    actor: Actor, note_id: str, text: str | None = None, fields: NoteFields = NO_FIELDS, guard: Guard = UNGUARDED
) -> Written:
    """A new text becomes the next version. Where nothing differs, nothing is written."""
    with _changing(actor, note_id, guard) as (writer, note):
        return _update(writer, note, text, fields)


def save_draft(actor: Actor, base: Note, draft: Draft) -> Written:
    """Merges a text that began from the version `base`, a title and a colour with what was written since."""
    authors = naming_authors(actor, (base.id, base.version), base.file_name, note_id=base.id)
    with authors, _changing(actor, base.id, UNGUARDED) as (writer, note):
        stored = {"title": note.title or "", "color": color_name(note.color) or note.color, TEXT: _text(writer, note)}
        values = draft.merged(stored)
        return _update(writer, note, values.get(TEXT), NoteFields(values.get("title"), values.get("color")))


def put_on_line(actor: Actor, note_id: str, line: int, seen: int) -> Note:
    """The line is one of the file's version `seen`, and the note goes where that line is now."""

    def prepare(reader: Reader) -> Callable[[Writer], Note]:
        file = _check_target(actor, reader, _require(actor, reader, note_id, trashed_too=False).target)
        if not (today := file and _line_today(reader, file, seen, line)):
            raise Refusal("invalid_line", "The file does not have that line any more.")

        def store(writer: Writer) -> Note:
            note = _require(actor, writer, note_id, trashed_too=False)
            if _check_target(actor, writer, note.target) != file:
                raise Stale
            return _update(writer, note, None, NoteFields(line=today)).note

        return store

    return optimistically(actor, prepare, _file_of(actor, note_id))


def edit(actor: Actor, note_id: str, pair: Pair, guard: Guard = UNGUARDED) -> Written:
    with _changing(actor, note_id, guard) as (writer, note):
        edited = apply_pair(_text(writer, note), pair, NOTE_LIMIT)
        return replace(_store(writer, note, "note_edited", {}, edited.text), replacements=edited.replacements)


def trash(actor: Actor, note_id: str, guard: Guard = UNGUARDED) -> Note:
    with _changing(actor, note_id, guard) as (writer, note):
        return update_note(writer, note, "note_deleted", {"deleted_at": writer.now}, None)


def restore(
    actor: Actor, note_id: str, version: int | None = None, guard: Guard = UNGUARDED, title: str | None = None
) -> Written:
    """Takes a note out of the trash, perhaps under a new title; and with `version`, stores that text again."""
    with _changing(actor, note_id, guard, trashed_too=True) as (writer, note):
        old = None if version is None else _text(writer, _version(writer, note, version))
        changes = {"deleted_at": None, **NoteFields(title).checked()} if note.deleted_at else {}
        if note.deleted_at:
            _check_room(writer, note.target)
            _check_title(writer, note.target, changes.get("title", note.title))
        elif version is None:
            raise Refusal("not_in_trash", "The note is not in the trash.", "name_version")
        return _store(writer, note, "note_restored", changes, old)


def add_note(
    writer: Writer, target: Target, text: str, fields: NoteFields, times: tuple[datetime, datetime] | None = None
) -> Note:
    """`times` are when it was created and last changed elsewhere."""
    content = _content(text)
    values: dict[str, Any] = {
        "color": DEFAULT_COLOR,
        "mode": None if target.file_key else MODES[0],
        "is_minimized": False,
    }
    values |= fields.checked() | dict(zip(("created_at", "updated_at"), times or (writer.now, writer.now), strict=True))
    _check_line(writer, target, fields.line)
    _check_room(writer, target)
    _check_title(writer, target, values.get("title"))
    return insert_note(writer, target, content, values)


def color_name(color: str) -> str | None:
    return next((name for name, known in COLORS.items() if known == color), None)


def _file_of(actor: Actor, note_id: str) -> str | Space:
    """The name of the note's file, which has the rights to it; for any other note, the actor's own space."""
    note = looking(actor, lambda reader: find_note(reader, wanted)) if (wanted := as_id(note_id)) else None
    return (note and note.file_name) or space_at(actor)


def _place_of(actor: Actor, target: Target) -> str | None:
    key = target.file_key
    file = looking(actor, lambda reader: find_by_key(reader, key)) if key else None
    return file.name if file else None


def _require(actor: Actor, reader: Reader, note_id: str, *, trashed_too: bool) -> Note:
    if (wanted := as_id(note_id)) is None:
        raise Refusal("invalid_note_id", "A note's id is 24 hex digits.", "find_note")
    note = find_note(reader, wanted)
    if note is None or not visibility(actor, reader)(note.target):
        raise Refusal("not_found", "No note has that id.", "find_note")
    if note.file_deleted_at:
        hint = "The note's file is in the trash."
        raise Refusal("not_found", hint, "restore_file", in_trash=True, file_name=note.file_name)
    if note.deleted_at and not trashed_too:
        raise Refusal("not_found", "That note is in the trash.", "restore_note", in_trash=True)
    return note


def _require_repo(actor: Actor, reader: Reader, name: str) -> Repo:
    if repo := readable_repo(actor, reader, name):
        return repo
    raise Refusal("repo_not_found", "No repository of this name is shared with you.", "list_repos")


@contextmanager
def _changing(actor: Actor, note_id: str, guard: Guard, *, trashed_too: bool = False) -> Iterator[tuple[Writer, Note]]:
    with writing(actor, _file_of(actor, note_id)) as writer:
        note = _require(actor, writer, note_id, trashed_too=trashed_too)
        if note.file_name:
            require_writable(actor, writer.space, note.file_name)
        if not guard.admits(note.sha256):
            raise conflict(writer, note, guard, lambda base: _text(writer, base or note))
        yield writer, note


def _update(writer: Writer, note: Note, text: str | None, fields: NoteFields) -> Written:
    wanted = fields.checked() | ({} if fields.line is None else {"lost_from": None})
    changes = {name: value for name, value in wanted.items() if value != getattr(note, name)}
    _check_line(writer, note.target, fields.line)
    _check_title(writer, note.target, changes.get("title"))
    return _store(writer, note, "note_edited", changes, text)


def _store(writer: Writer, note: Note, kind: str, changes: dict[str, Any], text: str | None) -> Written:
    content = None if text is None else _content(text)
    new = content if content and content.sha256 != note.sha256 else None
    stored = update_note(writer, note, kind, changes, new) if changes or new else note
    return Written(stored, _text(writer, note) if text is None else text, stored is not note)


def _content(text: str) -> Content:
    NOTE_LIMIT.check(len(text))
    if not text.strip():
        raise Refusal("empty_content", "A note needs some text.", "delete_note")
    return Content(text)


def _version(reader: Reader, note: Note, number: int) -> Version:
    if not 1 <= number <= note.version:
        raise Refusal("version_not_found", f"The note has versions 1 to {note.version}.", latest_version=note.version)
    if found := find_version(reader, note.id, number):
        return found
    raise _purged()


def _text(reader: Reader, note: Note | Version) -> str:
    note_id, number = (note.id, note.version) if isinstance(note, Note) else (note.subject, note.number)
    if content := load_content(reader, note_id, number, note.sha256):
        return content.text
    raise _purged()


def _purged() -> Refusal:
    return Refusal("not_found", "The note was purged while it was being read.")


def _check_target(actor: Actor, reader: Reader, target: Target) -> File | None:
    """That the actor may put a note there. Returns the file, if it is one."""
    if target.board_id:
        require_board(reader, target.board_id)
    if not visibility(actor, reader)(target):
        raise Refusal("repo_not_found", "No repository of this name is shared with you.", "list_repos")
    file = find_by_key(reader, target.file_key) if target.file_key else None
    if target.file_key and (file is None or file.deleted_at):
        raise Refusal("file_not_found", "That file is in the trash.", "restore_file", in_trash=True)
    if file:
        require_writable(actor, reader.space, file.name)
    return file


def _line_today(reader: Reader, file: File, seen: int, line: int) -> int | None:
    old = require_version(reader, file, seen)
    if line > old.lines or old.version == file.version:
        return line
    if file.media_type:
        return None
    return Follower(content_of(reader, old).text, content_of(reader, file).text).follow(line)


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


def _color(text: str) -> str:
    text = text.strip().lower()
    if not text or text in COLORS:
        return COLORS.get(text, DEFAULT_COLOR)
    if not _HEX.fullmatch(text):
        raise Refusal("invalid_color", "Send one of the allowed names, or a hex such as #FFCC00.", allowed=list(COLORS))
    digits = text.removeprefix("#").upper()
    return "#" + (digits if len(digits) > 4 else "".join(digit * 2 for digit in digits))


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


_STORED: dict[str, Any] = {
    "title": lambda text: label("title", text, limits.NOTE_TITLE_CHARS) or None,
    "color": _color,
    "mode": _mode,
    "line": _line,
    "anchor_text": lambda text: bounded("anchor_text", text, limits.NOTE_ANCHOR_CHARS) or None,
    "is_minimized": bool,
}
