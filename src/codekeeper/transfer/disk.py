"""Files on disk: reading one as text, and writing them into a folder, each whole or not at all and nowhere else."""

import os
import secrets
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Callable
from dataclasses import dataclass
from enum import StrEnum
from functools import reduce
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
    status: Status
    # On disk. A folder that was passed over whole has one outcome.
    path: str
    reason: str | None = None
    remedy: Remedy | None = None


def read_bounded(stream: BinaryIO) -> bytes:
    data = stream.read(MOST_BYTES_ON_DISK + 1)
    if len(data) > MOST_BYTES_ON_DISK:
        raise attachment_too_large() if media_type_of("", data) else file_too_large()
    return data


def sniff(stream: BinaryIO, name: str, encoding: str) -> str | None:
    """An attachment's media type, or None for text. Leaves the stream at its start."""
    media_type = media_type_of(name, stream.read(SNIFFED_BYTES), encoding)
    stream.seek(0)
    return media_type


def fold(name: str) -> str:
    """Equal for any two names that some file system takes for one."""
    visible = name if name.isascii() else "".join(letter for letter in name if unicodedata.category(letter) != "Cf")
    return "/".join(part.rstrip(". ") for part in unicodedata.normalize("NFC", visible.casefold()).split("/"))


def is_git(part: str) -> bool:
    """In any spelling that reaches .git on macOS or Windows."""
    return any(fold(piece.partition(":")[0]) in (".git", "git~1") for piece in part.split("\\"))


def is_within(path: Path, places: frozenset[Path]) -> bool:
    return not places.isdisjoint((path, *path.parents))


def check_place(path: Path, own_paths: frozenset[Path]) -> None:
    if any(map(is_git, path.parts)):
        raise _unsafe("Nothing is written into .git.")
    if is_within(path, own_paths) or OWN_FOLDER in map(fold, path.parts):
        raise _unsafe("Nothing is written among CodeKeeper's own data.")


def as_folder(prefix: str) -> str:
    """Empty, or a clean name with a slash after it."""
    return clean_name(prefix.strip().removesuffix("/")) + "/" if prefix else ""


class Destination:
    def __init__(self, folder: Path, own_paths: frozenset[Path]) -> None:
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
        """Another file that is already there is replaced unless `check_replaceable` refuses."""
        target, status = self.target(name), Status.UNCHANGED
        if not os.path.lexists(target):
            replace_file(target, data, None)
            status = Status.ADDED
        elif not stat.S_ISREG((existing := target.lstat()).st_mode):
            raise _unsafe("A folder, a link or a device is in its place.")
        elif existing.st_size != len(data) or target.read_bytes() != data:
            check_replaceable(target)
            replace_file(target, data, stat.S_IMODE(existing.st_mode) & 0o777)
            status = Status.UPDATED
        self._written[fold(name)][name] = target
        return status, target

    def target(self, name: str) -> Path:
        """Where the name leads within the folder. Makes the folders above it."""
        parts = tuple(name.split("/"))
        # On Windows a backslash or a drive letter in a name would lead elsewhere.
        if ".." in parts or self._root.joinpath(*parts).parts != self._root.parts + parts:
            raise _unsafe("On this system its name is not a path within the folder.")
        target = reduce(self._as_on_disk, parts, self._root)
        check_place(target, self._own_paths)
        for folder in reversed(target.parents[: len(parts) - 1]):
            self._enter(folder)
        # The file system is asked, since only some take README and readme for one file.
        for other, path in self._written[fold(name)].items():
            if target.exists() and target.samefile(path):
                raise _unsafe(f"On this disk it is the same file as {other}. Rename one of them.")
        return target

    def _as_on_disk(self, folder: Path, part: str) -> Path:
        """Names are stored composed, so the file that one was imported from may be spelt otherwise."""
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
            kind = "a symbolic link, which is never followed" if folder.is_symlink() else "not a folder"
            raise _unsafe(f"{folder.relative_to(self._root)} is {kind}.")


def replace_file(target: Path, data: bytes, old_mode: int | None) -> None:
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
