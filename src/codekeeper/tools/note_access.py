"""A note is its author's own. One on a repository file also needs the right to read that file.

Rights are looked up on the caller's connection: a write holds the user's lock, and must not wait for a second one.
"""

from collections.abc import Callable
from functools import cache

from codekeeper.refusal import Refusal
from codekeeper.store import repos
from codekeeper.store.database import Reader
from codekeeper.store.notes import Note, missing_note, require_note
from codekeeper.store.repos import Repo
from codekeeper.text.secrets import SecretPaths
from codekeeper.tools.tool import Call


def open_note(call: Call, reader: Reader, note_id: str, *, trashed_too: bool = False) -> Note:
    """Leaves the request fit to repeat in `next`."""
    note = require_note(reader, note_id, trashed_too=trashed_too)
    if not visibility(call, reader)(note):
        raise missing_note()
    call.request = call.request.changed(note_id=note.id)
    return note


def visibility(call: Call, reader: Reader) -> Callable[[Note], bool]:
    """Asks about each repository once."""

    @cache
    def secrets_of(name: str) -> SecretPaths | None:
        repo = _readable(call, reader, name)
        return SecretPaths(repo.secret_patterns) if repo else None

    def is_visible(note: Note) -> bool:
        if note.repo_name is None or note.repo_path is None:
            return True
        secrets = secrets_of(note.repo_name)
        return secrets is not None and not secrets.hides(note.repo_path)

    return is_visible


def open_repo(call: Call, reader: Reader, name: str) -> Repo:
    """Leaves the request fit to repeat in `next`."""
    repo = _readable(call, reader, name)
    if repo is None:
        raise Refusal("repo_not_found", "No repository of this name is shared with you. See codekeeper_list_repos.")
    call.request = call.request.changed(repo_name=repo.name)
    return repo


def _readable(call: Call, reader: Reader, name: str) -> Repo | None:
    repo = repos.find_repo(reader.connection, name)
    return repo if repo and repos.may_read(reader.connection, call.caller.user, repo) else None
