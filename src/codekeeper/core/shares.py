"""This module lets a person share a folder with another user, to read or to write. No tool leads here."""

from dataclasses import dataclass, replace

from codekeeper import limits
from codekeeper.core import listings
from codekeeper.core.access import Right, is_confined, reading, right_in, spaces, writing
from codekeeper.core.actors import Actor, active_user, known_user
from codekeeper.refusal import Refusal
from codekeeper.store.content.events import owner_totals
from codekeeper.store.content.files import NAMES_SEARCHED_FOR_SUGGESTIONS, File, FileFilter, files_by_name
from codekeeper.store.content.versions import load_bytes
from codekeeper.store.database import Reader
from codekeeper.store.identity.shares import Share, put_share, remove_share, shares_given, shares_received
from codekeeper.text.credentials import find_credentials
from codekeeper.text.names import SHARED, clean_folder, folders_above, similar_names


@dataclass(frozen=True)
class Exposure:
    """A file in a shared folder holds a credential of this kind, which the guest can read."""

    file_name: str
    kind: str
    # None where only an earlier version holds it.
    line: int | None


def share(
    actor: Actor,
    folder: str,
    user_name: str,
    *,
    can_write: bool = False,
    proposes: bool = False,
    with_history: bool = False,
) -> Share:
    """Share a folder, which need not hold a file yet. Sharing it again changes the rights, and keeps the fence."""
    folder = _own_folder(folder)
    with writing(actor) as writer:
        guest = active_user(writer.connection, user_name.strip())
        if guest.id == actor.user.id:
            raise Refusal("share_with_self", "That folder is already yours. Name another user.")
        held = shares_received(writer.connection, guest.id)
        if len({actor.user.id, *(each.owner_id for each in held)}) > limits.SHARING_OWNERS:
            raise Refusal("too_many_shares", f"At most {limits.SHARING_OWNERS} users can share folders with one user.")

        last_event, _ = owner_totals(writer)
        made = Share(
            owner_id=actor.user.id,
            owner_name=actor.user.name,
            user_id=guest.id,
            user_name=guest.name,
            folder=folder,
            can_write=can_write or proposes,
            proposes=proposes,
            created_at=writer.now,
            opened_at=last_event,
            with_history=with_history,
            moves=(),
        )
        earlier = next((each for each in held if each.owner_id == actor.user.id and each.folder == folder), None)
        if earlier:
            made = replace(made, created_at=earlier.created_at, opened_at=earlier.opened_at, moves=earlier.moves)
        put_share(writer, made)
    return made


def exposures(actor: Actor, shared: Share) -> list[Exposure]:
    """Name the files of a shared folder that hold a credential; with history, in any version and in the trash too."""
    with reading(actor) as reader:
        held = files_by_name(reader, FileFilter(shared.folder))
        if shared.with_history:
            held += files_by_name(reader, FileFilter(shared.folder, trashed=True))
        found = (_exposure(reader, file, with_history=shared.with_history) for file in held if not file.media_type)
        return [each for each in found if each]


def emptiness_warning(actor: Actor, folder: str) -> str:
    """Say that a shared or allowed folder holds no file, and what may have been meant. Say nothing if it holds one."""
    if listings.count(actor, FileFilter(folder)):
        return ""
    typed = folder.removesuffix("/")
    names = listings.latest_names(actor, NAMES_SEARCHED_FOR_SUGGESTIONS)
    warning = f"Nothing is in {folder}"
    if typed in names:
        warning += ": that is a file, and only a folder counts."
        near = folders_above(typed)[-1:]
    else:
        if "*" in typed:
            warning += ": a folder is named without wildcards."
        else:
            warning += " yet."
        known = {above.removesuffix("/") for name in names for above in folders_above(name)}
        before_wildcard = typed.partition("*")[0].removesuffix("/")
        near = [f"{each}/" for each in similar_names(before_wildcard, sorted(known), limit=1)]
    if near:
        warning += f" Did you mean {near[0]}?"
    return warning


def unshare(actor: Actor, folder: str, user_name: str) -> list[Share]:
    """End a share. Return the other shares through which the user still reaches that folder or a part of it."""
    folder = _own_folder(folder)
    with writing(actor) as writer:
        user = known_user(writer.connection, user_name.strip())
        if not remove_share(writer, user.id, folder):
            raise Refusal("not_shared", f"{folder} is not shared with {user.name}.")
        left = [each for each in shares_given(writer.connection, actor.user.id) if each.user_id == user.id]
    return [each for each in left if folder.startswith(each.folder) or each.folder.startswith(folder)]


def given(actor: Actor) -> list[Share]:
    """List the shares that the actor has given."""
    if is_confined(actor):
        return []
    with reading(actor) as reader:
        return shares_given(reader.connection, actor.user.id)


def received(actor: Actor) -> dict[str, Right]:
    """Return the folders of others that the actor reaches, each with what the actor may do there."""
    return {
        space.mount + folder: right_in(space, folder)
        for space in spaces(actor)
        for folder in space.folders
        if space.mount
    }


def _exposure(reader: Reader, file: File, *, with_history: bool) -> Exposure | None:
    oldest = 1 if with_history else file.version
    for number in range(file.version, oldest - 1, -1):
        text = (load_bytes(reader, file.key, number) or b"").decode(errors="replace")
        for found in find_credentials(text):
            line = found.line if number == file.version else None
            return Exposure(file.name, found.kind, line)
    return None


def _own_folder(name: str) -> str:
    if name.strip().startswith(SHARED):
        raise Refusal("other_owner", "Only its owner can share that folder.")
    folder = clean_folder(name)
    if not folder:
        raise Refusal("invalid_file_name", "Name a folder: the top one cannot be shared.")
    return folder
