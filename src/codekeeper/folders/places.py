"""The places on disk that neither import nor export touches, and the folder that a prefix names."""

import unicodedata
from pathlib import Path

from codekeeper.store.database import Store
from codekeeper.text.names import clean_name


def fold(name: str) -> str:
    """Equal for any two names that some file system takes for one."""
    visible = "".join(letter for letter in name if unicodedata.category(letter) != "Cf")
    return "/".join(part.rstrip(". ") for part in unicodedata.normalize("NFC", visible.casefold()).split("/"))


def is_git(part: str) -> bool:
    """In any spelling that reaches .git on macOS or Windows."""
    return any(fold(piece.partition(":")[0]) in (".git", "git~1") for piece in part.split("\\"))


def own_paths(store: Store, home: Path) -> frozenset[Path]:
    """Even reading these would do harm: closing a SQLite file drops the locks that this process holds on it."""
    database = Path(str(store.engine.url.database)).resolve()
    sqlite_files = (Path(f"{database}{suffix}") for suffix in ("", "-wal", "-shm") if store.is_sqlite)
    return frozenset({home.resolve(), *sqlite_files})


def is_within(path: Path, places: frozenset[Path]) -> bool:
    return not places.isdisjoint((path, *path.parents))


def as_folder(prefix: str) -> str:
    """Empty, or a clean name with a slash after it."""
    return clean_name(prefix.strip().removesuffix("/")) + "/" if prefix else ""
