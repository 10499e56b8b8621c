"""A space: the part of one owner's things that a caller reaches, and the names under which they see it."""

from dataclasses import dataclass

from codekeeper.text.names import SHARED


@dataclass(frozen=True)
class Space:
    """By default all of them. With less, it holds only the files under `folders` and their notes.

    Folders end in a slash, and are as the owner names them. The caller's names have `mount` before the owner's.
    """

    owner_id: str
    folders: tuple[str, ...] = ("",)
    writable: tuple[str, ...] = ("",)
    mount: str = ""

    @property
    def is_whole(self) -> bool:
        return not self.mount and self.folders == ("",)

    def stored(self, name: str) -> str:
        return name.removeprefix(self.mount)

    def shown(self, stored: str | None) -> str | None:
        """The caller's name for one of the owner's. None if it is out of sight."""
        return self.mount + stored if stored and stored.startswith(self.folders) else None

    def holds(self, name: str) -> bool:
        return self._is_named_here(name) and self.stored(name).startswith(self.folders)

    def may_write(self, name: str) -> bool:
        return self._is_named_here(name) and self.stored(name).startswith(self.writable)

    def under(self, prefix: str) -> tuple[str, ...]:
        """The starts of the stored names that are in sight, and that the caller's `prefix` selects."""
        return narrowed(self.folders, self.mount, prefix)

    def _is_named_here(self, name: str) -> bool:
        return name.startswith(self.mount) if self.mount else not name.startswith(SHARED)


def narrowed(folders: tuple[str, ...], mount: str, prefix: str) -> tuple[str, ...]:
    """The parts of these folders, seen at `mount`, whose names start with `prefix`."""
    pairs = (sorted((mount + folder, prefix), key=len) for folder in folders)
    return tuple(dict.fromkeys(inner.removeprefix(mount) for outer, inner in pairs if inner.startswith(outer)))
