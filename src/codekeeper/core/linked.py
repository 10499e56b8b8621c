"""This module keeps linked folders up to date for calls, pages and commands, and says what is wrong with them.

Sync acts as the user who linked a folder, whatever the connection that woke it may do.
"""

import os
import unicodedata
from collections.abc import Iterator, Sequence
from contextlib import ExitStack, closing, contextmanager
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from codekeeper.core.access import spaces
from codekeeper.core.actors import LOCAL, Actor
from codekeeper.core.runtime import Runtime
from codekeeper.jobs.scheduler import Job
from codekeeper.settings import load_settings
from codekeeper.store.database import store_exists
from codekeeper.store.identity.users import find_user
from codekeeper.store.spaces import Space
from codekeeper.text.names import SHARED
from codekeeper.transfer.linked.registry import LinkedFolder, linked_folders
from codekeeper.transfer.linked.troubles import NO_TROUBLE, Trouble

if TYPE_CHECKING:
    from codekeeper.transfer.linked.current import CurrentFolder

WARNING_BYTES = 600
_SEE_STATUS = "`codekeeper status`, on its machine, says more."


def catch_up(runtime: Runtime, only: str | None = None, but: Path | None = None) -> None:
    """Give the store every change that the linked folders have had until now, or at least that to one named file."""
    folders = _local_folders(runtime, but)
    name = None
    if only is not None:
        name = unicodedata.normalize("NFC", only.strip())
    has_synced = False
    for folder in folders:
        prefix = folder.link.prefix
        # In a shared folder, one file has a name for its owner and another for its guests.
        if name is None or name.startswith(SHARED) or prefix.startswith(SHARED):
            has_synced |= folder.catch_up()
        elif name.startswith(prefix):
            has_synced |= folder.catch_up(name.removeprefix(prefix))
    # Two folders may share a prefix.
    if has_synced and len(folders) > 1:
        write_through(runtime, but)


def is_caught_up(runtime: Runtime) -> bool:
    """Tell whether `catch_up` is sure to have nothing to do. Never blocks."""
    folders = runtime.following.known()
    return folders is not None and all(folder.link.server or folder.is_current() for folder in folders)


def write_through(runtime: Runtime, but: Path | None = None) -> None:
    """Put what the store has changed into the linked folders."""
    for folder in _local_folders(runtime, but):
        folder.write_through()


@contextmanager
def kept_current(runtime: Runtime, but: Path | None = None) -> Iterator[None]:
    """Let a block see the linked folders as they are, and put what it writes into them, even if it then fails.

    `but` is a folder that the block syncs itself.
    """
    catch_up(runtime, but=but)
    try:
        yield
    finally:
        write_through(runtime, but)


def with_watching(runtime: Runtime) -> list[Job]:
    """Return a server's jobs, with the one that has it watch every linked folder, those of other servers too."""
    watch = partial(runtime.following.watch, partial(follow, runtime))
    return [*runtime.jobs(), Job("linked folders", 1, watch)]


def follow(runtime: Runtime, link: LinkedFolder) -> "CurrentFolder | None":
    """Start to follow a linked folder. Return None if it is linked to another local store."""
    from codekeeper.core.folders import own_paths
    from codekeeper.core.sync import LinkedStore
    from codekeeper.transfer.linked.current import CurrentFolder

    if link.server:
        return follow_remote(link)
    with runtime.store.connect() as connection:
        user = find_user(connection, link.user)
    if user is None or user.id != link.user_id:
        return None
    # With no run of its own, the person's changes to this folder are one run until they pause.
    person = Actor(runtime, user, "sync", credential=f"folder {link.own.name}", is_agent=False)
    return CurrentFolder(link, LinkedStore(person), own_paths(person))


def follow_remote(link: LinkedFolder) -> "CurrentFolder":
    """Start to follow a folder that is linked to a server. That takes no local store."""
    from codekeeper.transfer.linked.current import CurrentFolder
    from codekeeper.transfer.sync.server import RemoteServer

    return CurrentFolder(link, RemoteServer(link.server, link.token), frozenset({link.home.resolve()}))


def sync_alone(link: LinkedFolder) -> bool:
    """Sync one folder, in a process that has opened no store. Tell whether its store could be found."""
    with ExitStack() as stack:
        settings = load_settings(home=link.home)
        if link.server:
            folder: CurrentFolder | None = follow_remote(link)
        elif store_exists(settings):
            folder = follow(stack.enter_context(closing(Runtime(settings))), link)
        else:
            return False
        if folder is None:
            return False
        stack.callback(folder.close)
        folder.catch_up()
        return True


def prefix_at(actor: Actor, directory: Path) -> str | None:
    """Return the store's prefix for the actor's linked folder that holds a directory, or None if none does."""
    path = Path(os.path.realpath(directory))
    return next((link.prefix for link in links_of(actor) if path.is_relative_to(link.path)), None)


def links_of(actor: Actor) -> list[LinkedFolder]:
    """Return the folders that the actor's user has linked to this store."""
    return [link for link in linked_folders(actor.runtime.settings.home) if link.user_id == actor.user.id]


def visible_links(actor: Actor) -> list[LinkedFolder]:
    """Return the folders whose paths the actor may be told: its own, if it is on this machine and reaches them."""
    if actor.credential != LOCAL:
        return []
    return [link for link in links_of(actor) if actor.confinement.reaches(link.prefix)]


def troubles(runtime: Runtime) -> list[tuple[LinkedFolder, Trouble]]:
    """Return each folder of the local store that something is wrong with, as of the last `catch_up`."""
    found = [(folder.link, folder.trouble) for folder in runtime.following.as_last_read() if not folder.link.server]
    return [(link, trouble) for link, trouble in found if trouble != NO_TROUBLE]


def warning_for(actor: Actor, starts: Sequence[str] = ("",)) -> str | None:
    """Return what a caller should know of the linked folders that hold names with these starts, if anything.

    It names nothing that the actor cannot see, and no path on the disk.
    """
    sentences = [
        sentence
        for link, trouble in troubles(actor.runtime)
        for space in _views_of(actor, link)
        for sentence in _sentences(link, trouble, space, tuple(starts))
    ]
    if not sentences:
        return None
    text = " ".join(dict.fromkeys(sentences)).encode(errors="replace")
    room = WARNING_BYTES - len(_SEE_STATUS) - len("... ")
    if len(text) > room:
        text = text[:room] + b"..."
    return f"{text.decode(errors='ignore')} {_SEE_STATUS}"


def off_disk_warning(actor: Actor, name: str) -> str | None:
    """Return a warning if a file that the actor has just written stays out of its user's linked folder."""
    for folder in actor.runtime.following.as_last_read():
        link = folder.link
        if link.user_id == actor.user.id and name.startswith(link.prefix) and not folder.trouble.code:
            reason = folder.why_off_disk(name.removeprefix(link.prefix))
            if reason:
                return f"That file is saved, but is not written into the linked folder: {reason}."
    return None


def _local_folders(runtime: Runtime, but: Path | None) -> "list[CurrentFolder]":
    folders = runtime.following.folders(partial(follow, runtime))
    return [folder for folder in folders if not folder.link.server and folder.link.path != but]


def _views_of(actor: Actor, link: LinkedFolder) -> list[Space]:
    """Return the spaces through which the actor sees the names that the link's user has for files."""
    if actor.user.id == link.user_id:
        if actor.confinement:
            return [Space(link.user_id, actor.confinement.readable)]
        return [Space(link.user_id)]
    return [space for space in spaces(actor) if space.owner_id == link.user_id]


def _sentences(link: LinkedFolder, trouble: Trouble, space: Space, starts: tuple[str, ...]) -> Iterator[str]:
    from codekeeper.transfer.sync.folder import original_of

    def touched(name: str | None) -> str | None:
        """Return the actor's name for a file of the folder, if the caller is concerned with it."""
        if not name:
            return None
        shown = space.shown(link.prefix + name)
        if shown and shown.startswith(starts):
            return shown
        return None

    if trouble.code:
        for start in space.under(space.mount + link.prefix):
            folder = space.mount + start
            if folder.startswith(starts) or any(each.startswith(folder) for each in starts):
                yield (
                    f"The folder on disk that is linked to {folder or 'the store'} is {trouble.state} "
                    f"({trouble.code}), so its files may differ from these."
                )
    for copy in trouble.conflicts:
        if touched(copy) or touched(original_of(copy)):
            yield f"{space.shown(link.prefix + copy)} holds the other side of a conflict, until it is deleted."
    for name, _reason in trouble.failed:
        if touched(name):
            yield f"{touched(name)} could not be synced, and may differ on disk."
