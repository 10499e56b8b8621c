"""A space is the part of one owner's things that a caller reaches, under the names that the caller has for them."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

from codekeeper.text.names import SHARED

# In place of an event's number: the folder was shared with all of its history.
WITH_HISTORY = -1


@dataclass(frozen=True)
class FolderMove:
    """A share or a credential followed a folder to its new name, in the change between two of the owner's events."""

    old: str
    new: str
    after: int
    until: int

    def to_text(self) -> str:
        """Write it on one line. No name holds a tab."""
        return f"{self.old}\t{self.new}\t{self.after}\t{self.until}"

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read what `to_text` wrote."""
        old, new, after, until = text.split("\t")
        return cls(old, new, int(after), int(until))


@dataclass(frozen=True)
class Stay:
    """A stay is the time for which a folder's name was in someone's reach, as numbers of the owner's events."""

    folder: str
    # The last event before it.
    opened_at: int
    # The last event in it, or None while it lasts.
    closed_at: int | None = None

    def includes(self, event: int) -> bool:
        """Tell whether an event fell in it."""
        return self.opened_at < event and (self.closed_at is None or event <= self.closed_at)


def stays_of(folder: str, moves: Sequence[FolderMove], opened_at: int = 0) -> list[Stay]:
    """Return where a folder is, and then where it was before each of the moves that brought it there."""
    stays = []
    closed_at = None
    for move in reversed(moves):
        if folder.startswith(move.new):
            stays.append(Stay(folder, move.after, closed_at))
            folder = move.old + folder.removeprefix(move.new)
            closed_at = move.until
    return [*stays, Stay(folder, opened_at, closed_at)]


@dataclass(frozen=True)
class Space:
    """A space holds all of an owner's things by default, and otherwise the files under `folders` and their notes.

    Folders end in a slash, and are as the owner names them. The caller's names have `mount` before the owner's.
    """

    owner_id: str
    folders: tuple[str, ...] = ("",)
    writable: tuple[str, ...] = ("",)
    mount: str = ""
    # For each of `folders` that was shared: the owner's last event before that, or WITH_HISTORY.
    openings: tuple[int, ...] = ()
    # Where some writes need a person's approval: who proposes them, and those of `writable` that need none.
    proposer: str = ""
    direct: tuple[str, ...] = ()
    # The names that its folders had before they moved. What a file went through there stays in sight.
    former: tuple[Stay, ...] = ()

    @property
    def is_whole(self) -> bool:
        """Tell whether this is an owner's own view of all their things."""
        return not self.mount and self.folders == ("",)

    def stored(self, name: str) -> str:
        """Return the owner's name for one of the caller's."""
        return name.removeprefix(self.mount)

    def shown(self, stored: str | None) -> str | None:
        """Return the caller's name for one of the owner's, or None if it is outside the space."""
        if stored and stored.startswith(self.folders):
            return self.mount + stored
        return None

    def holds(self, name: str) -> bool:
        """Tell whether one of the caller's names lies in this space."""
        return self._is_named_here(name) and self.stored(name).startswith(self.folders)

    def may_write(self, name: str) -> bool:
        """Tell whether one of the caller's names lies in a part of this space that can be written."""
        return self._is_named_here(name) and self.stored(name).startswith(self.writable)

    def under(self, prefix: str) -> tuple[str, ...]:
        """Return the starts of the owner's names that are in the space, and that the caller's `prefix` selects."""
        starts = (narrowed(folder, self.mount, prefix) for folder in self.folders)
        return tuple(dict.fromkeys(start for start in starts if start is not None))

    def opened_at(self, stored: str) -> int | None:
        """Return the event after which one of the owner's names has been in the space, or None if it is not in it."""
        openings = self.openings or (0,) * len(self.folders)
        pairs = zip(self.folders, openings, strict=True)
        return min((event for folder, event in pairs if stored.startswith(folder)), default=None)

    def opened_for_period(self, stored: str, end: int) -> int | None:
        """Return `opened_at` for a name that a file had until an event, which may lie in a former folder."""
        openings = [stay.opened_at for stay in self.former if stored.startswith(stay.folder) and stay.includes(end)]
        return min((each for each in (self.opened_at(stored), *openings) if each is not None), default=None)

    def _is_named_here(self, name: str) -> bool:
        if self.mount:
            return name.startswith(self.mount)
        return not name.startswith(SHARED)


def narrowed(folder: str, mount: str, prefix: str) -> str | None:
    """Return the part of a folder, seen at `mount`, whose names start with `prefix`; or None if there is none."""
    outer, inner = sorted((mount + folder, prefix), key=len)
    if inner.startswith(outer):
        return inner.removeprefix(mount)
    return None
