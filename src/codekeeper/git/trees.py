"""The files of a commit."""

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
_LFS_POINTER_BYTES = 1024
_LFS_POINTER = re.compile(
    rb"version https://(?:git-lfs|hawser)\.github\.com/spec/v1\r?\n(?:ext-.*\n)*"
    rb"oid sha256:[0-9a-f]{64}\r?\nsize (\d+)\s*"
)


@dataclass(frozen=True, slots=True)
class TreeEntry:
    path: str
    id: str
    """Of the blob; for a submodule, of a commit that is not in this repository."""
    mode: int

    @property
    def kind(self) -> Literal["file", "symlink", "submodule"]:
        if self.mode == _SUBMODULE_MODE:
            return "submodule"
        return "symlink" if stat.S_ISLNK(self.mode) else "file"


_listings = RowCache[TreeEntry](max_rows=250_000)  # about 60 MB


def list_files(objects: Objects, commit: str, secrets: SecretPaths) -> tuple[TreeEntry, ...]:
    """Every file that is not secret, by path."""
    return _listings.get((commit, secrets.key), lambda: tuple(sorted(_walk(objects, commit, secrets), key=_PATH)))


def list_hidden(objects: Objects, commit: str, secrets: SecretPaths) -> list[str]:
    """The paths of the files that are secret, for an admin."""
    return sorted(entry.path for entry in _walk(objects, commit, SecretPaths(())) if secrets.hides(entry.path))


def lfs_size(data: bytes) -> int | None:
    """The size of the file that a Git LFS pointer stands for; None for any other content."""
    pointer = _LFS_POINTER.fullmatch(data) if len(data) < _LFS_POINTER_BYTES else None
    return int(pointer[1][:18]) if pointer else None


def under(files: tuple[TreeEntry, ...], folder: str) -> tuple[TreeEntry, ...]:
    # "0" is the character after "/".
    return files[bisect_left(files, folder + "/", key=_PATH) : bisect_left(files, folder + "0", key=_PATH)]


def locate(objects: Objects, commit: str, path: str) -> TreeEntry | None:
    """The file or folder at `path`, reading only the trees on the way to it."""
    found = TreeEntry("", objects.root(commit), stat.S_IFDIR)
    for part in path.split("/"):
        child = _child(objects, found, part) if is_folder(found) else None
        if child is None:
            return None
        found = child
    return found


def is_folder(entry: TreeEntry) -> bool:
    return stat.S_ISDIR(entry.mode)


def size_of(objects: Objects, entry: TreeEntry) -> int:
    return len(content_of(objects, entry)) if entry.kind == "submodule" else objects.size(entry.id)


def content_of(objects: Objects, entry: TreeEntry) -> bytes:
    """A link's target and a submodule's commit stand in for content, as they do in git's own diffs."""
    return f"Subproject commit {entry.id}\n".encode() if entry.kind == "submodule" else objects.read(entry.id)


def _child(objects: Objects, folder: TreeEntry, part: str) -> TreeEntry | None:
    children = {shown(name): (object_id, mode) for name, mode, object_id in objects.children(folder.id)}
    # A name committed in decomposed form looks the same as the composed one that a caller types.
    forms = (part, unicodedata.normalize("NFC", part), unicodedata.normalize("NFD", part))
    name = next((form for form in forms if form in children), None)
    if name is None:
        return None
    return TreeEntry(f"{folder.path}/{name}" if folder.path else name, *children[name])


def _walk(objects: Objects, commit: str, secrets: SecretPaths) -> Iterator[TreeEntry]:
    pending, seen = [("", objects.root(commit))], 0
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
