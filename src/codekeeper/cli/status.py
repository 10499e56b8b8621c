"""This finds how the machine's folders, clients and mirrors stand, for `status` and `doctor`. It makes no store."""

import os
import shlex
from contextlib import closing, suppress
from dataclasses import dataclass
from pathlib import Path

from codekeeper.cli.client_files import ClientFile, is_installed
from codekeeper.cli.console import printable
from codekeeper.cli.hook_files import HookFile
from codekeeper.clients import CLIENTS, Client
from codekeeper.core import health, linked
from codekeeper.core.actors import operator
from codekeeper.core.repo_admin import RepoAdmin
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.settings import Settings
from codekeeper.transfer.disk import OWN_FOLDER
from codekeeper.transfer.linked.registry import LinkedFolder, linked_folders
from codekeeper.transfer.linked.troubles import TRANSIENT_CODES, Trouble, read_trouble, trouble_file

# The files and folders of the data folder, by how their names start, and what the person is told that they are.
_PARTS = {"store.sqlite": "store", "mirrors": "mirrors", "search": "search indexes", "model": "models"}


@dataclass(frozen=True)
class FolderStatus:
    """This says how one linked folder stands, what is wrong with it, and how to mend that."""

    path: str
    prefix: str
    server: str | None
    state: str
    problems: list[str]
    fix: str | None


@dataclass(frozen=True)
class ClientStatus:
    """This says whether a client is connected and has hooks. Only one that is installed or has an entry has one."""

    client: str
    state: str
    # None for a client that has no hooks.
    hooks: str | None


@dataclass(frozen=True)
class MirrorStatus:
    """This says how a repository's last sync went, and how many files it has."""

    name: str
    state: str
    files: int


@dataclass(frozen=True)
class MachineStatus:
    """This holds all that `status` shows."""

    # The data folder, or None if there is no store.
    store: str | None
    folders: list[FolderStatus]
    clients: list[ClientStatus]
    repositories: list[MirrorStatus]
    bytes_used: dict[str, int]


def gather(settings: Settings) -> MachineStatus:
    """Bring each linked folder up to date, and return how everything stands."""
    store = None
    mirrors = []
    if health.has_store(settings):
        store = printable(str(settings.home))
        with closing(Runtime(settings)) as runtime:
            overview = RepoAdmin(operator(runtime)).overview()
        mirrors = [MirrorStatus(each.repo.name, each.status.state, each.status.total_files) for each in overview]
    clients = list(filter(None, map(_client, CLIENTS)))
    return MachineStatus(store, folder_statuses(settings.home), clients, mirrors, _bytes_used(settings.home))


def folder_statuses(home: Path) -> list[FolderStatus]:
    """Sync each linked folder, and return how it stands."""
    return [_folder(link) for link in linked_folders(home)]


def megabytes(size: int) -> str:
    """Return a size for a person to read."""
    return f"{max(size, 100_000) / 1e6:,.1f} MB"


def _folder(link: LinkedFolder) -> FolderStatus:
    try:
        is_found = linked.sync_alone(link)
        trouble = read_trouble(trouble_file(link))
    except Refusal as refusal:
        is_found = True
        trouble = Trouble(refusal.code, refusal.hint)
    if not is_found:
        trouble = Trouble("synced_elsewhere", "It is linked to another store than the one that these settings name.")
    problems = [trouble.hint] if trouble.code else []
    problems += [f"{copy} holds the other side of a conflict." for copy in trouble.conflicts]
    problems += [f"{name}: {reason}" for name, reason in trouble.failed]
    path = printable(str(link.path))
    return FolderStatus(
        path, link.prefix, link.server or None, trouble.state, list(map(printable, problems)), _fix(path, trouble)
    )


def _fix(path: str, trouble: Trouble) -> str | None:
    command = f"codekeeper sync {shlex.quote(path)}"
    if trouble.code == "missing_folder":
        return f"Put it back. Or fill it again with `{command} --force`, or unlink it with `{command} --stop`."
    if trouble.code in TRANSIENT_CODES:
        return "It goes on by itself when that has passed."
    if trouble.code:
        return f"`{command}` tries again, and `{command} --stop` unlinks it."
    if trouble.conflicts:
        return "Take what you want from each conflict's copy, and delete it."
    return None


def _client(client: Client) -> ClientStatus | None:
    hook_file = HookFile.of_user(client)
    hooks = None
    try:
        is_connected = ClientFile.of_user(client).entry() is not None
        if hook_file:
            hooks = _yes_or_no(bool(hook_file.commands()))
    except Refusal:
        return ClientStatus(client.key, "unreadable", None)
    if not (is_connected or is_installed(client)):
        return None
    return ClientStatus(client.key, _yes_or_no(is_connected), hooks)


def _yes_or_no(answer: bool) -> str:
    return "yes" if answer else "no"


def _bytes_used(home: Path) -> dict[str, int]:
    used = dict.fromkeys([*_PARTS.values(), "other"], 0)
    for path in home.glob("*"):
        part = next((part for start, part in _PARTS.items() if path.name.startswith(start)), "other")
        used[part] += _size_of(path)
    used[f"{OWN_FOLDER} in linked folders"] = sum(_size_of(link.path / OWN_FOLDER) for link in linked_folders(home))
    return used


def _size_of(path: Path) -> int:
    files = [path]
    if not path.is_file():
        files = [Path(folder, name) for folder, _, names in os.walk(path) for name in names]
    size = 0
    for file in files:
        # A server may be at work in it.
        with suppress(OSError):
            size += file.lstat().st_size
    return size
