"""This module reads files from disk, and writes them into a folder: each whole or not at all, and nowhere else."""

import os
import secrets
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from pathlib import Path
from typing import BinaryIO

from codekeeper import limits
from codekeeper.refusal import Refusal, Remedy
from codekeeper.text.content import file_too_large
from codekeeper.text.media import SNIFFED_BYTES, attachment_too_large, media_type_of
from codekeeper.text.names import clean_name
from codekeeper.transfer.attributes import copy_attributes

# A text's limit is on UTF-8, and UTF-16 takes at most twice that and a BOM.
MOST_BYTES_ON_DISK = max(2 * limits.FILE_BYTES + 2, limits.ATTACHMENT_BYTES)
# Why an attachment is skipped, where none were asked for.
BINARY = "binary"
# In a synced folder, what sync remembers.
OWN_FOLDER = ".codekeeper"


class Status(StrEnum):
    """A status says what an import or an export did with one file."""

    ADDED = "added"
    UPDATED = "updated"
    UNCHANGED = "unchanged"
    # Not a file that belongs in the store.
    SKIPPED = "skipped"
    # Changed in the store alone, so there was nothing to bring in.
    LEFT = "left"
    # Should have been carried, and was not.
    FAILED = "failed"


@dataclass(frozen=True)
class FileOutcome:
    """An outcome is one line of an import's or an export's report."""

    status: Status
    # On disk. A folder that was passed over whole has one outcome.
    path: str
    reason: str | None = None
    remedy: Remedy | None = None


def read_bounded(stream: BinaryIO) -> bytes:
    """Read a stream to its end, and refuse it as soon as it has more bytes than any file may have."""
    data = stream.read(MOST_BYTES_ON_DISK + 1)
    if len(data) <= MOST_BYTES_ON_DISK:
        return data
    if media_type_of("", data):
        raise attachment_too_large()
    raise file_too_large()


def sniff(stream: BinaryIO, name: str, encoding: str) -> str | None:
    """Return an attachment's media type, or None for text. The stream is left at its start."""
    media_type = media_type_of(name, stream.read(SNIFFED_BYTES), encoding)
    stream.seek(0)
    return media_type


def fold_path(name: str) -> str:
    """Return a form of a name that is equal for any two names that some file system takes for one."""
    if not name.isascii():
        # macOS passes over invisible formatting characters.
        name = "".join(letter for letter in name if unicodedata.category(letter) != "Cf")
    parts = unicodedata.normalize("NFC", name.casefold()).split("/")
    return "/".join(part.rstrip(". ") for part in parts)


def is_git(part: str) -> bool:
    """Tell whether a part of a path is .git, in any spelling that reaches it on macOS or Windows."""
    return any(fold_path(piece.partition(":")[0]) in (".git", "git~1") for piece in part.split("\\"))


def is_within(path: Path, places: frozenset[Path]) -> bool:
    """Tell whether a path is one of these places, or lies below one."""
    return not places.isdisjoint((path, *path.parents))


def check_place(path: Path, own_paths: frozenset[Path]) -> None:
    """Refuse a path that lies in .git, or among CodeKeeper's own data."""
    if any(map(is_git, path.parts)):
        raise _unsafe("Nothing is written into .git.")
    if is_within(path, own_paths) or OWN_FOLDER in map(fold_path, path.parts):
        raise _unsafe("Nothing is written among CodeKeeper's own data.")


def as_folder(prefix: str) -> str:
    """Return a prefix that a person gave as a clean name with a slash after it. An empty one stays empty."""
    if not prefix:
        return ""
    return clean_name(prefix.strip().removesuffix("/")) + "/"


class Destination:
    """A destination is a folder that files are written into by their names in the store. No name leads out of it."""

    def __init__(self, folder: Path, own_paths: frozenset[Path]) -> None:
        """Make the folder if it is missing. `own_paths` are CodeKeeper's own data, where nothing is written."""
        # The folder itself may be a link: the user named it.
        self._root = Path(os.path.realpath(folder))
        self._own_paths = own_paths
        self._written = defaultdict[str, dict[str, Path]](dict)
        # The folders that it has made.
        self.made: set[Path] = set()
        self._spellings: dict[Path, dict[str, str]] = {}
        check_place(self._root, own_paths)
        self._root.mkdir(parents=True, exist_ok=True)

    def put(self, name: str, data: bytes, check_replaceable: Callable[[Path], None]) -> tuple[Status, Path]:
        """Write a file, and return what that did and where. `check_replaceable` may refuse to replace another."""
        target = self.target(name)
        status = _write_if_different(target, data, check_replaceable)
        self._written[fold_path(name)][name] = target
        return status, target

    def target(self, name: str) -> Path:
        """Return the path that a name leads to within the folder, after making the folders above it."""
        parts = tuple(name.split("/"))
        # On Windows a backslash or a drive letter in a name would lead elsewhere.
        if ".." in parts or self._root.joinpath(*parts).parts != self._root.parts + parts:
            raise _unsafe("On this system its name is not a path within the folder.")
        target = self._root
        for part in parts:
            target = self._as_on_disk(target, part)
        check_place(target, self._own_paths)
        for folder in reversed(target.parents[: len(parts) - 1]):
            self._enter(folder)
        # The file system is asked, since only some take README and readme for one file.
        for other, path in self._written[fold_path(name)].items():
            if target.exists() and target.samefile(path):
                raise _unsafe(f"On this disk it is the same file as {other}. Rename one of them.")
        return target

    def _as_on_disk(self, folder: Path, part: str) -> Path:
        """Return a name's path in a folder. Names are stored composed, and the disk may spell one otherwise."""
        if part.isascii() or os.path.lexists(folder / part) or not folder.is_dir():
            return folder / part
        if folder not in self._spellings:
            self._spellings[folder] = {unicodedata.normalize("NFC", each.name): each.name for each in folder.iterdir()}
        return folder / self._spellings[folder].get(part, part)

    def _enter(self, folder: Path) -> None:
        if not os.path.lexists(folder):
            folder.mkdir()
            self.made.add(folder)
        elif not stat.S_ISDIR(folder.lstat().st_mode):
            kind = "not a folder"
            if folder.is_symlink():
                kind = "a symbolic link, which is never followed"
            raise _unsafe(f"{folder.relative_to(self._root)} is {kind}.")


def _write_if_different(target: Path, data: bytes, check_replaceable: Callable[[Path], None]) -> Status:
    if not os.path.lexists(target):
        replace_file(target, data, None)
        return Status.ADDED
    existing = target.lstat()
    if not stat.S_ISREG(existing.st_mode):
        raise _unsafe("A folder, a link or a device is in its place.")
    if existing.st_size == len(data) and target.read_bytes() == data:
        return Status.UNCHANGED
    check_replaceable(target)
    replace_file(target, data, stat.S_IMODE(existing.st_mode) & 0o777)
    return Status.UPDATED


def replace_file(target: Path, data: bytes, old_mode: int | None) -> None:
    """Write a file whole or not at all, by way of a draft beside it.

    With `old_mode`, the file gets that mode and any old file's attributes, and is on the disk before it replaces one.
    """
    draft = target.with_name(f".codekeeper-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as stream:
            if old_mode is not None:
                draft.chmod(old_mode)
            stream.write(data)
            if old_mode is not None:
                stream.flush()
                if target.exists():
                    copy_attributes(target, draft)
                    draft.chmod(old_mode)
                # A power cut must not leave an empty file where the old one was.
                os.fsync(stream.fileno())
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def _unsafe(hint: str) -> Refusal:
    return Refusal("unsafe_path", hint)
