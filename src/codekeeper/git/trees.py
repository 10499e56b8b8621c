"""This module lists and finds the files of a commit."""

import re
import stat
import unicodedata
from bisect import bisect_left
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from operator import attrgetter
from typing import Literal

from codekeeper import limits
from codekeeper.git.caching import RowCache
from codekeeper.git.objects import Objects
from codekeeper.git.paths import shown
from codekeeper.refusal import Refusal
from codekeeper.text.secrets import SecretPaths

_SUBMODULE_MODE = 0o160000
_PATH = attrgetter("path")
LFS_POINTER_BYTES = 1024
# A number of this many digits fits in 64 bits.
_SIZE_DIGITS = 18
_LFS_POINTER = re.compile(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n(?:ext-.*\n)*"
    rb"oid sha256:[0-9a-f]{64}\r?\nsize (\d+)\s*"
)


@dataclass(frozen=True, slots=True)
class TreeEntry:
    """A tree entry is a file, a link, a submodule or a folder of one commit, with its path from the root."""

    path: str
    id: str
    """Of the blob; for a submodule, of a commit that is not in this repository."""
    mode: int

    @property
    def kind(self) -> Literal["file", "symlink", "submodule"]:
        """Return what the mode says that the entry is. To tell a folder, use `is_folder`."""
        if self.mode == _SUBMODULE_MODE:
            return "submodule"
        if stat.S_ISLNK(self.mode):
            return "symlink"
        return "file"


_listings = RowCache[TreeEntry](max_rows=250_000)  # about 60 MB


def list_files(objects: Objects, commit: str, secrets: SecretPaths) -> tuple[TreeEntry, ...]:
    """Return every file of a commit that is not secret, sorted by path."""
    return _listings.get((commit, secrets.key), lambda: tuple(sorted(_walk(objects, commit, secrets), key=_PATH)))


def list_hidden(objects: Objects, commit: str, secrets: SecretPaths) -> list[str]:
    """Return the paths of the files that are secret, for an admin."""
    return sorted(entry.path for entry in _walk(objects, commit, SecretPaths(())) if secrets.hides(entry.path))


def lfs_size(data: bytes) -> int | None:
    """Return the size of the file that a Git LFS pointer stands for, or None for any other content."""
    if len(data) >= LFS_POINTER_BYTES:
        return None
    pointer = _LFS_POINTER.fullmatch(data)
    if pointer is None:
        return None
    return int(pointer[1][:_SIZE_DIGITS])


def under(files: tuple[TreeEntry, ...], folder: str) -> tuple[TreeEntry, ...]:
    """Return those of the files, which are sorted by path, that lie in a folder."""
    # "0" is the character after "/".
    return files[bisect_left(files, folder + "/", key=_PATH) : bisect_left(files, folder + "0", key=_PATH)]


def locate(objects: Objects, commit: str, path: str) -> TreeEntry | None:
    """Return the file or folder at `path`, reading only the trees on the way to it."""
    found = TreeEntry("", objects.root(commit), stat.S_IFDIR)
    for part in path.split("/"):
        if not is_folder(found):
            return None
        child = _child(objects, found, part)
        if child is None:
            return None
        found = child
    return found


def is_folder(entry: TreeEntry) -> bool:
    """Tell whether an entry is a folder. `locate` may give one, and a listing never does."""
    return stat.S_ISDIR(entry.mode)


def size_of(objects: Objects, entry: TreeEntry) -> int:
    """Return the length of `content_of`, without reading a blob."""
    if entry.kind == "submodule":
        return len(content_of(objects, entry))
    return objects.size(entry.id)


def content_of(objects: Objects, entry: TreeEntry) -> bytes:
    """Return an entry's bytes. A link's target and a submodule's commit stand in for content, as in git's diffs."""
    if entry.kind == "submodule":
        return f"Subproject commit {entry.id}\n".encode()
    return objects.read(entry.id)


def _child(objects: Objects, folder: TreeEntry, part: str) -> TreeEntry | None:
    children = {shown(name): (object_id, mode) for name, mode, object_id in objects.children(folder.id)}
    # A name committed in decomposed form looks the same as the composed one that a caller types.
    forms = (part, unicodedata.normalize("NFC", part), unicodedata.normalize("NFD", part))
    name = next((form for form in forms if form in children), None)
    if name is None:
        return None
    path = f"{folder.path}/{name}" if folder.path else name
    return TreeEntry(path, *children[name])


def _walk(objects: Objects, commit: str, secrets: SecretPaths) -> Iterator[TreeEntry]:
    """Yield the files that are not secret, in no order."""
    pending = [("", objects.root(commit))]
    seen = 0
    # Most names recur.
    hides = cache(secrets.hides)
    while pending:
        prefix, tree = pending.pop()
        children = objects.children(tree)
        seen += len(children)
        # A few small trees that repeat each other can describe billions of files.
        if seen > limits.TREE_ENTRIES:
            hint = f"This commit has over {limits.TREE_ENTRIES:,} files and folders, which is too many to list."
            raise Refusal("too_large", hint, max=limits.TREE_ENTRIES)
        for raw_name, mode, object_id in children:
            name = shown(raw_name)
            # Below a hidden folder that holds an allowed file, only the whole path tells.
            path = prefix + name if secrets.allowed else name
            if hides(path) and not (stat.S_ISDIR(mode) and secrets.allowed_under(path)):
                continue
            if stat.S_ISDIR(mode):
                pending.append((f"{prefix}{name}/", object_id))
            else:
                yield TreeEntry(prefix + name, object_id, mode)
