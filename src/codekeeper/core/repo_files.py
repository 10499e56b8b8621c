"""This module gives the folders and files of a mirrored repository as plain records."""

from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from functools import partial
from typing import NamedTuple

from codekeeper import limits
from codekeeper.core import repos
from codekeeper.core.actors import Actor
from codekeeper.core.repos import BlobText, RepoRef, Revision
from codekeeper.git import Snapshot, TreeEntry
from codekeeper.git.caching import RowCache
from codekeeper.text.decoding import decode, is_binary
from codekeeper.text.match.globs import FilePattern

# A row of a tree: a file, or a folder with the number of files in it.
Node = TreeEntry | tuple[str, int]
_trees = RowCache[Node](max_rows=250_000)


class FileSize(NamedTuple):
    """This is a file's size in bytes. Of a file in Git LFS, the mirror has only a pointer."""

    real: int
    is_in_lfs: bool


@dataclass(frozen=True)
class RepoTree:
    """A tree lists the files under a folder. They can be measured while it is open."""

    revision: Revision
    # As the repository spells it.
    folder: str
    nodes: tuple[Node, ...]
    size_of: Callable[[TreeEntry], FileSize]
    # Gives None for a file that is binary or too large.
    lines_of: Callable[[TreeEntry], int | None]


@dataclass(frozen=True)
class FileAtRevision:
    """This is one file of a repository. It has no text if it is binary, in Git LFS or too large to serve."""

    revision: Revision
    entry: TreeEntry
    size: FileSize
    text: BlobText | None

    @property
    def is_too_large(self) -> bool:
        """Tell whether the mirror has the file, but does not serve it."""
        return not self.size.is_in_lfs and self.size.real > limits.REPO_FILE_BYTES


def find_folder(actor: Actor, place: RepoRef, path: str) -> str | None:
    """Return a path as the repository spells it, if it is that of a folder."""
    with repos.snapshot_at(actor, place) as snapshot:
        return snapshot.folder(path)


@contextmanager
def tree(
    actor: Actor, place: RepoRef, path: str, *, file_pattern: str | None = None, depth: int = 0
) -> Iterator[RepoTree]:
    """Open the files under `path`. With `depth`, what lies deeper is folded into folders, which end in a slash."""
    with repos.snapshot_at(actor, place) as snapshot:
        folder = snapshot.real(path)
        pattern = FilePattern(file_pattern) if file_pattern else None
        key = (snapshot.key, folder, file_pattern, depth)
        nodes = _trees.get(key, lambda: _nodes(snapshot.files(path), folder, pattern, depth))
        revision = Revision.of(snapshot)
        yield RepoTree(revision, folder, nodes, partial(_size, snapshot), partial(_line_count, snapshot))


def read(actor: Actor, place: RepoRef, path: str, encoding: str = "utf-8") -> FileAtRevision:
    """Read one file, or refuse with the paths that are near to it."""
    with repos.snapshot_at(actor, place) as snapshot:
        entry = snapshot.entry(path)
        size = FileSize(snapshot.size(entry), is_in_lfs=False)
        text = None
        if size.real <= limits.REPO_FILE_BYTES:
            text = repos.text(actor, snapshot, entry, encoding)
            if text is None:
                size = _size(snapshot, entry)
        return FileAtRevision(Revision.of(snapshot), entry, size, text)


def _size(snapshot: Snapshot, entry: TreeEntry) -> FileSize:
    in_lfs = snapshot.lfs_size(entry)
    if in_lfs is None:
        return FileSize(snapshot.size(entry), is_in_lfs=False)
    return FileSize(in_lfs, is_in_lfs=True)


def _line_count(snapshot: Snapshot, entry: TreeEntry) -> int | None:
    if snapshot.size(entry) > limits.REPO_FILE_BYTES:
        return None
    data = snapshot.read(entry)
    if is_binary(data):
        return None
    text = decode(data, strict=False).text
    if not text:
        return 0
    return text.count("\n") + 1


def _nodes(files: tuple[TreeEntry, ...], folder: str, pattern: FilePattern | None, depth: int) -> tuple[Node, ...]:
    if pattern:
        files = tuple(entry for entry in files if pattern.matches(entry.path))
    if not depth:
        return files
    if folder:
        depth += len(folder.split("/"))

    def shown(entry: TreeEntry) -> TreeEntry | str:
        parts = entry.path.split("/", depth)
        if len(parts) <= depth:
            return entry
        return "/".join(parts[:depth]) + "/"

    counts = Counter(map(shown, files))
    nodes: list[Node] = []
    for entry_or_folder, count in counts.items():
        if isinstance(entry_or_folder, TreeEntry):
            nodes.append(entry_or_folder)
        else:
            nodes.append((entry_or_folder, count))
    return tuple(nodes)
