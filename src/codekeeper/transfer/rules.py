"""This module has the one rule for which files on a disk count. Import, export and sync all ask here."""

import fnmatch
import os
import re
import unicodedata
from collections.abc import Callable, Collection, Iterable, Mapping
from enum import StrEnum
from functools import lru_cache
from pathlib import Path

from codekeeper.git.ignores import GitIgnores
from codekeeper.refusal import Refusal
from codekeeper.text.names import clean_name
from codekeeper.text.secrets import DEFAULT_SECRET_PATTERNS, SecretPaths
from codekeeper.transfer.disk import OWN_FOLDER, fold_path, is_git
from codekeeper.transfer.includes import Includes

# What file managers leave in a folder. Like the next, these are in folded spelling.
LITTER = (".ds_store", "._*", "thumbs.db", "desktop.ini")
# The temporary files of editors and browsers, and the stubs that iCloud leaves for files that it has taken away.
TEMPORARY_FILES = (
    *(f"{OWN_FOLDER}-*", "*.crdownload", ".*.icloud", "*___jb_???___", "*.tmp", "*.tmp.[0-9]*"),
    *(".*.sw[a-px]", "4913", "*~", ".#*", "#*#", "~$*", ".~lock.*", "*.kate-swp", "*.crswap", ".goutputstream-*"),
)
ZIP_SIGNATURE = b"PK\x03\x04"

_LITTER = re.compile("|".join(map(fnmatch.translate, LITTER)))
_TEMPORARY = re.compile("|".join(map(fnmatch.translate, (*LITTER, *TEMPORARY_FILES))))
_SECRETS = SecretPaths()
# Keynote saves a talk as a ZIP that ends in .key.
_SECRETS_BUT_KEYS = SecretPaths(pattern for pattern in DEFAULT_SECRET_PATTERNS if pattern != "*.key")


class Exclusion(StrEnum):
    """An exclusion says why a file or a folder does not count, in the words that the person is shown."""

    GIT_DATA = "git's own data"
    OWN_DATA = "CodeKeeper's own data"
    TEMPORARY = "a temporary file"
    IGNORED = "ignored by git"
    SECRET = "its name suggests a secret; --include admits it"
    DOT = "its name starts with a dot; --include admits it"


class DiskRules:
    """The rules decide which paths under one folder count. Paths are relative to the folder, with slashes."""

    def __init__(
        self,
        root: Path,
        own_paths: frozenset[Path],
        includes: Includes,
        before_listing: Callable[[str], object] = lambda _folder: None,
    ) -> None:
        self.root = root
        # A scan calls this with each folder that counts, so that a watcher misses no change after the listing.
        self.before_listing = before_listing
        self.includes = includes
        self._own_paths = {path.relative_to(root).as_posix() for path in own_paths if path.is_relative_to(root)}
        self._ignores = GitIgnores(root)

    def on_disk(self, entries: Mapping[str, bool]) -> dict[str, Exclusion]:
        """Return those that do not count, among entries of folders that do. `entries` tells which are folders.

        Each call may start git, so a walk asks for a whole level of folders at once.
        """
        excluded = {}
        for path, is_folder in entries.items():
            exclusion = self.by_name(path, is_folder=is_folder)
            if exclusion:
                excluded[path] = exclusion
        ignored = self._ignores.among(path for path in entries if path not in excluded)
        return excluded | dict.fromkeys(ignored, Exclusion.IGNORED)

    def if_written(self, names: Iterable[str], is_zip: Callable[[str], bool]) -> dict[str, str]:
        """Return those of these names that would not count if a file were written there, each with the reason."""
        excluded: dict[str, str] = {}
        others = []
        for name in names:
            reason = name_fault(name) or self.by_name(name, is_folder=False, is_zip=is_zip)
            if reason:
                excluded[name] = reason
            else:
                others.append(name)
        return excluded | dict.fromkeys(self._ignores.among(others), Exclusion.IGNORED)

    def note_listing(self, folder: str, names: Iterable[str]) -> None:
        """Take in the names that a walk found in a folder, which makes judging them quicker."""
        self._ignores.note_listing(folder, names)

    def are_ignored(self, paths: Collection[str]) -> bool:
        """Tell whether git ignores every one of these paths."""
        return len(self._ignores.among(paths)) == len(paths)

    def by_name(self, path: str, *, is_folder: bool, is_zip: Callable[[str], bool] | None = None) -> Exclusion | None:
        """Return what speaks against a path, or a folder above it, without asking git.

        `is_zip` answers for a file that is not on the disk.
        """
        is_zip = is_zip or self._is_zip
        if any(path == own or path.startswith(f"{own}/") for own in self._own_paths):
            return Exclusion.OWN_DATA
        parts = composed(path).split("/")
        for index, part in enumerate(parts):
            is_file = index == len(parts) - 1 and not is_folder
            exclusion = part_exclusion(part, is_file)
            if exclusion is None:
                continue
            if exclusion not in (Exclusion.DOT, Exclusion.SECRET):
                return exclusion
            if self.includes.admit(parts, index, is_folder=is_folder):
                continue
            may_be_talk = is_file and not is_dot_name(part) and not _SECRETS_BUT_KEYS.hides(part)
            if not (may_be_talk and is_zip(path)):
                return exclusion
        return None

    def _is_zip(self, path: str) -> bool:
        file = self.root / path
        if not os.path.isfile(file) or not os.access(file, os.R_OK):  # noqa: PTH113
            return False
        with file.open("rb") as stream:
            return stream.read(len(ZIP_SIGNATURE)) == ZIP_SIGNATURE


@lru_cache(maxsize=2**15)
def part_exclusion(part: str, is_file: bool) -> Exclusion | None:
    """Return what speaks against one part of a path, in any spelling that some file system takes for it."""
    folded = fold_path(part)
    if is_git(part):
        return Exclusion.GIT_DATA
    if OWN_FOLDER in (piece.partition(":")[0] for piece in folded.split("\\")):
        return Exclusion.OWN_DATA
    if is_file and _TEMPORARY.match(folded):
        return Exclusion.TEMPORARY
    if _SECRETS.hides(part):
        return Exclusion.SECRET
    if is_dot_name(part):
        return Exclusion.DOT
    return None


def is_dot_name(part: str) -> bool:
    """Tell whether a name starts with a dot, also after letters that macOS passes over."""
    return part.startswith(".") or (not part.isascii() and fold_path(part).startswith("."))


def has_unasked_dot(name: str, includes: Includes) -> bool:
    """Tell whether a part of a file's name starts with a dot, and no include admits it."""
    parts = name.split("/")
    dots = (index for index, part in enumerate(parts) if is_dot_name(part))
    return not all(includes.admit(parts, index, is_folder=False) for index in dots)


def is_litter(part: str) -> bool:
    """Tell whether a file is one that a file manager left, which is no reason to keep its folder."""
    return _LITTER.match(fold_path(part)) is not None


def steers_git(name: str) -> bool:
    """Tell whether a file decides what git ignores, and so what may leave the disk."""
    return ".gitignore" in fold_path(name).split("/")


def name_fault(name: str) -> str | None:
    """Return why the store cannot hold a file under exactly this name, if it cannot."""
    try:
        if clean_name(name) == name:
            return None
    except Refusal as refusal:
        return refusal.hint
    return "A file name cannot start or end with a space."


def composed(name: str) -> str:
    """Return a name in Unicode's composed form, as the store spells it."""
    if name.isascii():
        return name
    return unicodedata.normalize("NFC", name)
