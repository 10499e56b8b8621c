"""A confinement narrows a credential or a connection to some folders and repositories."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace
from typing import Self

from sqlalchemy import Dialect, Text, TypeDecorator

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store.spaces import FolderMove, Stay, stays_of
from codekeeper.text.names import CONTROL_CHARACTERS, clean_folder


@dataclass(frozen=True)
class Confinement:
    """A confinement lists the folders and repositories in reach. An empty one confines nothing, and is false.

    Folders end in a slash, and are as the credential's user names them.
    """

    # These can be written too, if the credential can write at all.
    folders: tuple[str, ...] = ()
    read_folders: tuple[str, ...] = ()
    repos: tuple[str, ...] = ()
    # Those that its folders have followed, oldest first.
    moves: tuple[FolderMove, ...] = ()

    @classmethod
    def parse(cls, folders: Iterable[str] = (), read_folders: Iterable[str] = (), repos: Iterable[str] = ()) -> Self:
        """Make a confinement from names as they were typed. `notes` means `notes/`, and blanks are passed over."""
        found = cls(_folders(folders), _folders(read_folders), _filled(repos))
        if any(CONTROL_CHARACTERS.search(name) for name in found.repos):
            raise Refusal("invalid_repo_name", "A repository's name holds no control character.")
        if len(found.readable) + len(found.repos) > limits.CONFINEMENT_PLACES:
            hint = f"A credential is confined to at most {limits.CONFINEMENT_PLACES} folders and repositories."
            raise Refusal("too_many_places", hint)
        if "" in found.folders and len(found.readable) + len(found.repos) == 1:
            return cls()
        if "" in found.readable:
            raise Refusal("invalid_file_name", "The top folder is everything. Name folders below it.")
        return found

    def __bool__(self) -> bool:
        return bool(self.folders or self.read_folders or self.repos)

    def __str__(self) -> str:
        """List the places for a person or an agent to read."""
        places = list(self.folders)
        places += [f"{folder} (read only)" for folder in self.read_folders]
        places += [f"the repository {name}" for name in self.repos]
        return ", ".join(places)

    @property
    def readable(self) -> tuple[str, ...]:
        """Return every folder in reach, those for writing first."""
        return self.folders + self.read_folders

    @property
    def home(self) -> str:
        """Return the folder that is meant where a call names none, or the top one if nothing is confined."""
        return next(iter(self.readable), "")

    def reaches(self, name: str) -> bool:
        """Tell whether a file or a folder is in reach."""
        return not self or name.startswith(self.readable)

    def lets_write(self, name: str) -> bool:
        """Tell whether a file or a folder lies where writing is allowed."""
        return not self or name.startswith(self.folders)

    def reaches_repo(self, name: str) -> bool:
        """Tell whether a repository is in reach."""
        return not self or name in self.repos

    def covers(self, other: "Confinement") -> bool:
        """Tell whether another confinement allows nothing that this one does not."""
        return (
            all(map(self.lets_write, other.folders))
            and all(map(self.reaches, other.read_folders))
            and all(map(self.reaches_repo, other.repos))
        )

    def stays(self, folder: str) -> list[Stay]:
        """Return since when a folder has been in reach under its name, and then the names that it had before."""
        return stays_of(folder, self.moves)

    def following(self, move: FolderMove) -> Self:
        """Return this confinement with one of its folders under a new name."""

        def moved(folders: tuple[str, ...]) -> tuple[str, ...]:
            return tuple(move.new if folder == move.old else folder for folder in folders)

        moves = (*self.moves, move)
        return replace(self, folders=moved(self.folders), read_folders=moved(self.read_folders), moves=moves)

    def with_folders_renamed(self, rename: Callable[[str], str]) -> Self:
        """Return this confinement with every folder's name changed, also those that they had before a move."""
        return replace(
            self,
            folders=tuple(map(rename, self.folders)),
            read_folders=tuple(map(rename, self.read_folders)),
            moves=tuple(replace(move, old=rename(move.old), new=rename(move.new)) for move in self.moves),
        )

    def to_text(self) -> str:
        """Write a line for each place, which starts with a word for its kind."""
        kinds = {"folder": self.folders, "read": self.read_folders, "repo": self.repos}
        kinds["move"] = tuple(move.to_text() for move in self.moves)
        return "\n".join(f"{kind} {name}" for kind, names in kinds.items() for name in names)

    @classmethod
    def from_text(cls, text: str) -> Self:
        """Read what `to_text` wrote."""
        kinds: dict[str, list[str]] = {"folder": [], "read": [], "repo": [], "move": []}
        for line in filter(None, text.split("\n")):
            kind, name = line.split(" ", 1)
            kinds[kind].append(name)
        moves = tuple(map(FolderMove.from_text, kinds["move"]))
        return cls(tuple(kinds["folder"]), tuple(kinds["read"]), tuple(kinds["repo"]), moves)


UNCONFINED = Confinement()


class ConfinementText(TypeDecorator[Confinement]):
    """This column type keeps a confinement as its text."""

    impl = Text
    cache_ok = True

    def process_bind_param(self, value: Confinement | None, dialect: Dialect) -> str:
        return value.to_text() if value else ""

    def process_result_value(self, value: str | None, dialect: Dialect) -> Confinement:
        return Confinement.from_text(value) if value else UNCONFINED


def _folders(typed: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(map(clean_folder, _filled(typed))))


def _filled(typed: Iterable[str]) -> tuple[str, ...]:
    return tuple(dict.fromkeys(name.strip() for name in typed if name.strip()))
