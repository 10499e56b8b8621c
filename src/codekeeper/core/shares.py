"""Sharing a folder with another user, for reading or for writing too. People do this; no tool leads here."""

from codekeeper.core.access import Actor, active_user, known_user, reading, spaces, writing
from codekeeper.refusal import Refusal
from codekeeper.store.identity.shares import Share, put_share, remove_share, shares_given
from codekeeper.text.names import SHARED, clean_folder


def share(actor: Actor, folder: str, user_name: str, *, can_write: bool = False) -> Share:
    """Sharing it again changes the right. The folder need not hold a file yet."""
    folder = _own_folder(folder)
    with writing(actor) as writer:
        if (user := active_user(writer.connection, user_name.strip())).id == actor.user.id:
            raise Refusal("share_with_self", "That folder is already yours. Name another user.")
        put_share(writer, user.id, folder, can_write=can_write)
        return Share(actor.user.id, actor.user.name, user.id, user.name, folder, can_write, writer.now)


def unshare(actor: Actor, folder: str, user_name: str) -> list[Share]:
    """Returns the other shares through which the user still reaches that folder or a part of it."""
    folder = _own_folder(folder)
    with writing(actor) as writer:
        user = known_user(writer.connection, user_name.strip())
        if not remove_share(writer, user.id, folder):
            raise Refusal("not_shared", f"{folder} is not shared with {user.name}.")
        left = [each for each in shares_given(writer.connection, actor.user.id) if each.user_id == user.id]
    return [each for each in left if folder.startswith(each.folder) or each.folder.startswith(folder)]


def given(actor: Actor) -> list[Share]:
    with reading(actor) as reader:
        return [] if actor.prefix else shares_given(reader.connection, actor.user.id)


def received(actor: Actor) -> dict[str, bool]:
    """The folders of others that the actor reaches, each with whether they may write there."""
    return {
        space.mount + folder: folder.startswith(space.writable)
        for space in spaces(actor)
        for folder in space.folders
        if space.mount
    }


def _own_folder(name: str) -> str:
    if name.strip().startswith(SHARED):
        raise Refusal("other_owner", "Only its owner can share that folder.")
    if not (folder := clean_folder(name)):
        raise Refusal("invalid_file_name", "Name a folder: the top one cannot be shared.")
    return folder
