"""This module keeps the list of this machine's linked folders, which lies in its data folder.

A client's hook reads it at each tool call, so this module imports only what starts quickly.
"""

import hashlib
import json
import os
from contextlib import suppress
from pathlib import Path
from typing import NamedTuple

from codekeeper.refusal import Refusal

LINKED = "linked"
_LINK_FILE = "link.json"
_TOKEN_FILE = "token"

# Differs whenever a folder was linked, linked again or unlinked.
Signature = dict[str, tuple[int, int]]


class LinkedFolder(NamedTuple):
    """A link pairs a folder on disk with the folder of a store that it is kept the same as."""

    # This machine's data folder.
    home: Path
    # With every symbolic link resolved.
    path: Path
    # Empty, or with a last slash.
    prefix: str
    # With the local store: the user that sync acts as. The id tells this store from another on the same data folder.
    user: str = ""
    user_id: str = ""
    # With a server: its address.
    server: str = ""

    @property
    def own(self) -> Path:
        """Return the folder in which this machine keeps all that it knows of the link."""
        name = hashlib.sha256(os.fsencode(self.path)).hexdigest()[:16]
        return self.home / LINKED / name

    def token(self) -> str:
        """Return the token for its server, or nothing if that is lost."""
        try:
            return (self.own / _TOKEN_FILE).read_text(encoding="utf-8", errors="replace").strip()
        except FileNotFoundError:
            return ""


def linked_folders(home: Path) -> list[LinkedFolder]:
    """Return the linked folders, in the order of their paths."""
    links = []
    for name in signature(home):
        # It may just have been unlinked. One that is damaged is mended by linking the folder again.
        with suppress(FileNotFoundError, ValueError, KeyError, TypeError):
            fields = json.loads((home / LINKED / name / _LINK_FILE).read_bytes())
            links.append(LinkedFolder(home, Path(fields.pop("path")), **fields))
    return sorted(links)


def signature(home: Path) -> Signature:
    """Return a value that tells whether the list has changed, for a fraction of the cost of reading it."""
    found = {}
    top = f"{home}/{LINKED}"
    with suppress(FileNotFoundError):
        for name in os.listdir(top):  # noqa: PTH208
            with suppress(FileNotFoundError, NotADirectoryError):
                status = os.stat(f"{top}/{name}/{_LINK_FILE}")  # noqa: PTH116
                found[name] = (status.st_ino, status.st_mtime_ns)
    return found


def find_link(home: Path, folder: Path) -> LinkedFolder | None:
    """Return the link of this very folder, if it has one."""
    path = Path(os.path.realpath(folder))
    return next((link for link in linked_folders(home) if link.path == path), None)


def refuse_nesting(home: Path, folder: Path) -> None:
    """Refuse a folder within or around a linked one. The two would copy each other's files, perhaps without end."""
    path = Path(os.path.realpath(folder))
    for link in linked_folders(home):
        if link.path in path.parents or path in link.path.parents:
            hint = (
                f"{link.path} is linked, and one linked folder cannot hold another. Unlink it with `sync --stop`, or "
                "sync this one with --once."
            )
            raise Refusal("nested_folder", hint)


def save_link(link: LinkedFolder, token: str = "") -> None:
    """Link a folder, or link it anew. Every process then looks at all of it again."""
    for folder in (link.home, link.own.parent, link.own):
        folder.mkdir(mode=0o700, parents=True, exist_ok=True)
    if token:
        write_private(link.own / _TOKEN_FILE, token, is_durable=True)
    elif not link.server:
        (link.own / _TOKEN_FILE).unlink(missing_ok=True)
    fields = link._asdict() | {"path": str(link.path)}
    del fields["home"]
    write_private(link.own / _LINK_FILE, json.dumps(fields), is_durable=True)


def remove_link(link: LinkedFolder) -> None:
    """Unlink a folder, and forget its token. The folder and the store stay as they are."""
    import shutil

    (link.own / _TOKEN_FILE).unlink(missing_ok=True)
    (link.own / _LINK_FILE).unlink(missing_ok=True)
    # On Windows, a watcher's lock cannot be deleted until it lets go.
    shutil.rmtree(link.own, ignore_errors=True)


def write_private(path: Path, text: str, *, is_durable: bool = False) -> None:
    """Replace a file in one step, with one that no other account can read."""
    draft = path.with_name(f"{os.urandom(8).hex()}.draft")
    try:
        with os.fdopen(os.open(draft, os.O_WRONLY | os.O_CREAT | os.O_EXCL, 0o600), "wb") as stream:
            stream.write(text.encode())
            if is_durable:
                stream.flush()
                os.fsync(stream.fileno())
        draft.replace(path)
    finally:
        draft.unlink(missing_ok=True)
