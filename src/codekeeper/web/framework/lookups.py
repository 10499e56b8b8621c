"""This module finds the file, note or repository that a page's address names."""

from collections.abc import Callable
from functools import partial
from typing import Any, TypeVar

from codekeeper.core import files, notes, repos
from codekeeper.core.actors import Actor
from codekeeper.core.records import File, Note, Repo
from codekeeper.refusal import Refusal
from codekeeper.web.framework.errors import not_found
from codekeeper.web.framework.visit import Visit
from codekeeper.web.render.addresses import repo_name_of

T = TypeVar("T")


def any_file(visit: Visit) -> File:
    """Return the address's file at its newest version, also if it is in the trash."""
    file = files.by_key(visit.actor, visit.path["key"])
    if file is None:
        raise not_found()
    return file


def live_file(visit: Visit) -> File:
    """Return the address's file, and refuse one that is in the trash."""
    file = any_file(visit)
    if file.deleted_at:
        raise Refusal("in_trash", "This file is in the trash. Restore it first.")
    return file


def any_note(visit: Visit) -> Note:
    """Return the address's note, also if it is in the trash."""
    return found(partial(notes.get, trashed_too=True), visit, visit.path["note_id"])


def live_note(visit: Visit) -> Note:
    """Return the address's note, and refuse one that is in the trash."""
    note = any_note(visit)
    if note.deleted_at:
        raise Refusal("in_trash", "This note is in the trash. Restore it first.")
    return note


def visited_repo(visit: Visit) -> Repo:
    """Return the address's repository, if this person may read it."""
    return found(repos.get, visit, repo_name_of(visit.path["repo"]))


def found(get: Callable[[Actor, Any], T], visit: Visit, name: str | None) -> T:
    """Call a function of the core with the actor and a name from the address.

    Its refusal becomes "not found", unless the record is in the trash or the store is down.
    """
    actor = visit.actor
    try:
        return get(actor, name)
    except Refusal as refusal:
        if refusal.details.get("in_trash"):
            raise Refusal("in_trash", f"{refusal.hint} Restore it first.") from None
        if refusal.code == "storage_unavailable":
            raise
        raise not_found() from None
