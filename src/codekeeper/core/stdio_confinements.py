"""This module lets the store know which folders stdio servers are confined to.

Such a server has no credential, so nothing else tells a rename that a page has a reader who sees only a part.
A record lasts until a person forgets it, since an agent that comes back after months reads what was written meanwhile.
"""

from collections.abc import Sequence
from typing import TYPE_CHECKING

from codekeeper.core.access import reading, writing
from codekeeper.core.actors import Actor
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File
from codekeeper.store.identity.confinement import Confinement
from codekeeper.store.identity.stdio_confinements import (
    StdioConfinement,
    add_stdio_confinement,
    has_stdio_confinement,
    list_stdio_confinements,
    remove_stdio_confinement,
)
from codekeeper.store.spaces import Space
from codekeeper.text.names import as_id

if TYPE_CHECKING:
    from codekeeper.core.changes.plan import Plan


def remember(actor: Actor, confinement: Confinement) -> None:
    """Record the folders that a stdio server of the actor's user reads. The actor itself is not confined.

    If they are known already, nothing is written and no lock is waited for.
    """
    folders = confinement.readable
    if not folders:
        return
    with reading(actor) as reader:
        if has_stdio_confinement(reader.connection, actor.user.id, folders):
            return
    with writing(actor) as writer:
        add_stdio_confinement(writer.connection, actor.user.id, folders)


def listed(actor: Actor) -> list[StdioConfinement]:
    """List the records of the actor's user, oldest first."""
    with reading(actor) as reader:
        return list_stdio_confinements(reader.connection, actor.user.id)


def forget(actor: Actor, confinement_id: str) -> None:
    """Delete one of the user's records. A server that still has those folders makes it again."""
    with writing(actor) as writer:
        if not remove_stdio_confinement(writer.connection, actor.user.id, as_id(confinement_id) or ""):
            hint = f"{actor.user.name} has no such confinement. See `codekeeper confinement list`."
            raise Refusal("confinement_not_found", hint)


def left_behind_warning(plan: "Plan", space: Space, moved_folders: Sequence[str]) -> str | None:
    """Return a warning if the plan moves a folder that a stdio server is confined to, since that cannot follow."""
    if not moved_folders or not space.is_whole:
        return None
    old_names = []
    for step in plan.steps:
        if isinstance(step.before, File) and isinstance(step.after, File) and step.before.name != step.after.name:
            old_names.append(step.before.name)
    for confinement in list_stdio_confinements(plan.reader(space).connection, space.owner_id):
        for folder in confinement.folders:
            if folder.startswith(tuple(moved_folders)) and any(name.startswith(folder) for name in old_names):
                return (
                    f"A stdio server that is confined to {folder} does not follow. "
                    "Give the new name in its client's configuration."
                )
    return None
