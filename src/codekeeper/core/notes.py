"""This module finds and reads the notes on saved files, boards and repository files. `note_edits` changes them."""

import time
from collections.abc import Iterator
from dataclasses import dataclass, replace
from itertools import islice

from codekeeper import limits
from codekeeper.core import boards, files, repos
from codekeeper.core.access import find_in_any_space, readable_repo, reading, visibility, writable_space
from codekeeper.core.actors import Actor
from codekeeper.core.files import content_of
from codekeeper.core.reach import Bookmark, interleave, list_start, newest_events, readers
from codekeeper.git.paths import checked_path
from codekeeper.refusal import Refusal
from codekeeper.store.admin.repos import Repo
from codekeeper.store.content.files import File
from codekeeper.store.content.notes import (
    Note,
    NotedPath,
    Target,
    count_notes,
    find_note,
    noted_paths,
    notes_by_write,
    notes_on,
    trashed_notes,
)
from codekeeper.store.content.versions import Version, find_version
from codekeeper.store.database import Reader
from codekeeper.text.match.query import Matcher
from codekeeper.text.names import CONTROL_CHARACTERS, as_id
from codekeeper.text.secrets import SecretPaths


@dataclass(frozen=True)
class FoundNote:
    """This is a note that a search found, with its place in the results."""

    note: Note
    # The events that fixed the order, and those from which this note comes first.
    position: tuple[Bookmark, Bookmark]


def get(actor: Actor, note_id: str, *, trashed_too: bool = False) -> Note:
    """Return the note with this id. The refusal says where it has gone."""
    with reading(actor, file_name_of(actor, note_id)) as reader:
        return require_note(actor, reader, note_id, trashed_too=trashed_too)


def find(actor: Actor, note_id: str) -> Note | None:
    """Return the note with this id, even if it or its file is in the trash. Return None if there is none to see."""
    with reading(actor, file_name_of(actor, note_id)) as reader:
        note = find_note(reader, note_id)
        if note and visibility(actor, reader)(note.target):
            return note
        return None


def at_version(actor: Actor, newest: Note, number: int) -> Note:
    """Return a note with the text of an earlier version. Its other fields stay as they are now."""
    with reading(actor) as reader:
        old = require_version(reader, newest, number)
    return replace(newest, version=number, sha256=old.sha256, updated_at=old.created_at)


def text(actor: Actor, note: Note | Version) -> str:
    """Return the text of a note, or of one of its versions."""
    with reading(actor) as reader:
        return content_of(reader, note).text


def on(actor: Actor, target: Target, start: int = 0) -> list[Note]:
    """List the live notes on a file, a board or a repository file, oldest first, from the number `start` on."""
    with reading(actor, place_of(actor, target)) as reader:
        if not visibility(actor, reader)(target):
            return []
        return notes_on(reader, target, start)


def count_on(actor: Actor, file: File) -> int:
    """Count the live notes on a file."""
    with reading(actor, file.name) as reader:
        return count_notes(reader, Target(file_key=file.key))


def trashed(actor: Actor) -> list[Note]:
    """List the notes that can be restored by themselves, last deleted first."""
    found = []
    with readers(actor) as logs:
        for reader in logs.values():
            is_visible = visibility(actor, reader)
            found += [note for note in trashed_notes(reader) if is_visible(note.target) and not note.file_deleted_at]
    return sorted(found, key=lambda note: note.deleted_at or note.updated_at, reverse=True)


def search(
    actor: Actor, matcher: Matcher, limit: int, *, in_text: bool, position: tuple[Bookmark, Bookmark] | None = None
) -> list[FoundNote]:
    """Find notes by their title, or by their text too. The last written come first."""
    with readers(actor) as logs:
        if position:
            as_of, start = position
        else:
            as_of = newest_events(logs)
            start = list_start(logs, as_of)

        def matching(label: str) -> Iterator[tuple[Note, int]]:
            is_visible = visibility(actor, logs[label])
            written = notes_by_write(logs[label], as_of=as_of[label], start=start[label], with_text=in_text)
            for note, event, data in written:
                if matcher.count(f"{note.title or ''}\n".encode() + data) and is_visible(note.target):
                    yield note, event

        lists = {label: matching(label) for label in logs}
        merged = interleave(lists, start, lambda found: (found[0].updated_at, found[1]), newest_first=True)
        return [FoundNote(each.row[0], (as_of, each.here)) for each in islice(merged, limit)]


def search_trash(actor: Actor, matcher: Matcher) -> list[Note]:
    """Find the matching notes that are in the trash, or whose file is. Texts are read for a moment only."""
    deadline = time.monotonic() + limits.SIDE_SEARCH_SECONDS
    found: list[Note] = []
    with readers(actor) as logs:
        for reader in logs.values():
            is_visible = visibility(actor, reader)
            for note in trashed_notes(reader, with_their_files=True):
                if time.monotonic() > deadline:
                    return found
                if not is_visible(note.target):
                    continue
                searched = f"{note.title or ''}\n{content_of(reader, note).text}"
                if matcher.count(searched.encode()):
                    found.append(note)
    return found


def in_repo(actor: Actor, name: str) -> tuple[Repo, list[NotedPath]]:
    """Return a repository and those of its paths that have notes, in the order in which they were first noted."""
    with reading(actor) as reader:
        repo = _require_repo(actor, reader, name)
        is_visible = visibility(actor, reader)
        noted = noted_paths(reader, repo.name)
        return repo, [each for each in noted if is_visible(Target(repo_name=repo.name, repo_path=each.path))]


def file_target(actor: Actor, name: str) -> Target:
    """Return the target for a new note on a saved file. Refuses unless the actor may change that file."""
    writable_space(actor, name)
    return Target(file_key=files.get(actor, name, code="file_not_found").key)


def board_target(actor: Actor, board_id: str | None) -> Target:
    """Return the target for a new note on a board, or with None on the default board."""
    writable_space(actor, None)
    return Target(board_id=boards.get(actor, board_id).id)


def repo_target(actor: Actor, name: str, path: str, *, for_new_note: bool) -> Target:
    """Return the target for a file on a repository's default branch.

    Unless it is for a new note, a file that has left the branch and still has notes will do too.
    """
    if for_new_note:
        writable_space(actor, None)
    try:
        with reading(actor) as reader:
            repo = _require_repo(actor, reader, name)
            if not for_new_note:
                hidden = SecretPaths(repo.secret_patterns, repo.allowed_paths)
                target = on_repo_file(repo.name, checked_path(path, hidden))
                if count_notes(reader, target):
                    return target
        with repos.opened(actor, repo) as repository:
            return on_repo_file(repo.name, repository.resolve().entry(path).path)
    except Refusal as refusal:
        if refusal.code in ("not_found", "missing_path"):
            raise Refusal("repo_file_not_found", refusal.hint, refusal.remedy, **refusal.details) from None
        raise


def on_repo_file(name: str, path: str) -> Target:
    """Return the target for a repository's path, without looking for it. Refuses one that cannot be stored."""
    if any(CONTROL_CHARACTERS.search(part) or len(part.encode()) > limits.NAME_BYTES for part in (name, path)):
        hint = f"A note needs a path of at most {limits.NAME_BYTES} bytes, with no control character."
        raise Refusal("invalid_repo_path", hint)
    return Target(repo_name=name, repo_path=path)


def file_name_of(actor: Actor, note_id: str) -> str | None:
    """Return the name of the file that a note is on, whose rights hold for it. Any other note is the actor's own."""
    wanted = as_id(note_id)
    if wanted is None:
        return None
    note = find_in_any_space(actor, lambda reader: find_note(reader, wanted))
    return note.file_name if note else None


def place_of(actor: Actor, target: Target) -> str | None:
    """Return the name of a target that is a saved file."""
    if not target.file_key:
        return None
    file = files.by_key(actor, target.file_key)
    return file.name if file else None


def require_note(actor: Actor, reader: Reader, note_id: str, *, trashed_too: bool) -> Note:
    """Return a note that the actor may read, or refuse and say where it has gone."""
    wanted = as_id(note_id)
    if wanted is None:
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


def require_version(reader: Reader, note: Note, number: int) -> Version:
    """Return one of a note's versions, or refuse."""
    if not 1 <= number <= note.version:
        raise Refusal("version_not_found", f"The note has versions 1 to {note.version}.", latest_version=note.version)
    found = find_version(reader, note.id, number)
    if found is None:
        raise Refusal("not_found", "The note was purged while it was being read.")
    return found


def repo_not_found() -> Refusal:
    """Return the refusal for a repository that is missing or is not shared with the actor."""
    return Refusal("repo_not_found", "No repository of this name is shared with you.", "list_repos")


def _require_repo(actor: Actor, reader: Reader, name: str) -> Repo:
    repo = readable_repo(actor, reader, name)
    if repo is None:
        raise repo_not_found()
    return repo
