"""This module reads objects through libgit2, while git may be repacking them."""

from __future__ import annotations

import functools
import os
from collections.abc import Callable
from pathlib import Path
from typing import TYPE_CHECKING, TypeVar, cast

from codekeeper import limits

if TYPE_CHECKING:
    import pygit2

T = TypeVar("T")

_ATTEMPTS = 3


class Objects:
    """This handle reads objects for one call and one thread. Close it, or packs that git has deleted stay mapped."""

    def __init__(self, folder: Path) -> None:
        self.folder = folder
        self._handle: pygit2.Repository | None = None

    def close(self) -> None:
        """Release the packs. A later read opens the repository again."""
        if self._handle is not None:
            self._handle.free()
            self._handle = None

    def kind(self, object_id: str) -> str | None:
        """Return `commit`, `tree`, `blob` or `tag`, or None for an object that is not here."""
        try:
            return self._attempt(lambda handle: handle.odb.read_header(object_id)[0]).name.lower()
        except KeyError:
            return None

    def peel(self, object_id: str) -> str | None:
        """Return the commit that a tag stands for, through any tags between, or None if it leads to no commit."""
        kind = self.kind(object_id)
        while kind == "tag":
            object_id = self._target(object_id)
            kind = self.kind(object_id)
        if kind != "commit":
            return None
        return object_id

    def root(self, commit: str) -> str:
        """Return the id of a commit's tree."""
        return self._target(commit)

    def children(self, tree: str) -> list[tuple[bytes, int, str]]:
        """Return the name, mode and id of each entry in a tree."""

        def entries(handle: pygit2.Repository) -> list[tuple[bytes, int, str]]:
            import pygit2

            found = handle[tree]
            assert isinstance(found, pygit2.Tree)
            return [(entry.raw_name or b"", entry.filemode, str(entry.id)) for entry in found]

        return self._attempt(entries)

    def has(self, commit: str, path: bytes) -> bool:
        """Tell whether the commit has anything at that path."""
        tree = self.root(commit)
        return self._attempt(lambda handle: os.fsdecode(path) in cast("pygit2.Tree", handle[tree]))

    def size(self, object_id: str) -> int:
        """Return an object's size in bytes, from its header alone."""
        return self._attempt(lambda handle: handle.odb.read_header(object_id)[1])

    def read(self, object_id: str) -> bytes:
        """Return all the bytes of an object, however large it is."""
        return self._attempt(lambda handle: handle.odb.read(object_id)[1])

    def _target(self, object_id: str) -> str:
        """Return the id on the first line. libgit2's parsers would refuse some old commits and tags that git takes."""
        return self.read(object_id).partition(b"\n")[0].split()[1].decode()

    def _attempt(self, read: Callable[[pygit2.Repository], T]) -> T:
        import pygit2

        for _ in range(_ATTEMPTS - 1):
            try:
                return read(self._open())
            except (pygit2.GitError, KeyError, OSError):
                # A pack was replaced between listing and opening it. A new handle sees the new one.
                self.close()
        return read(self._open())

    def _open(self) -> pygit2.Repository:
        if self._handle is None:
            import pygit2

            _limit_memory()
            flags = pygit2.enums.RepositoryOpenFlag
            self._handle = pygit2.Repository(self.folder, flags.NO_SEARCH | flags.BARE)
        return self._handle


@functools.cache
def _limit_memory() -> None:
    """Lower libgit2's limits for the whole process. It would otherwise cache 256 MiB and map 8 GiB."""
    import pygit2

    pygit2.settings.cache_max_size(16 * limits.MIB)
    pygit2.settings.mwindow_size = 8 * limits.MIB
    pygit2.settings.mwindow_mapped_limit = 64 * limits.MIB
    # Git hashed every object as it arrived and zlib checks it now; hashing again would be half the cost of a read.
    pygit2.settings.enable_strict_hash_verification(False)
