"""This module finds what a synced folder holds, from its files' metadata alone."""

import hashlib
import marshal
import os
import stat
import sys
from collections.abc import Collection, Iterator, Sequence
from contextlib import contextmanager, suppress
from operator import attrgetter
from pathlib import Path
from typing import Literal

from codekeeper import limits
from codekeeper.text.secrets import DEFAULT_SECRET_PATTERNS
from codekeeper.transfer.layout import parent_folders
from codekeeper.transfer.rules import DiskRules, Exclusion, composed, name_fault

IN_ICLOUD = "iCloud has taken it off this disk"
# Nobody expects these to be synced, so nobody is told that they are not.
_UNLISTED_EXCLUSIONS = (Exclusion.GIT_DATA, Exclusion.OWN_DATA, Exclusion.TEMPORARY)
_UNLISTED_FOLDERS = frozenset({".obsidian", ".trash"})

# Size, times of the last write and of the last change of any kind, and inode.
Stamp = tuple[int, int, int, int]
stamp_of = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")
# What is at a path: a regular file has a stamp.
_Found = Stamp | Literal["folder", "other"]
# Later formats write an object differently when it is shared, so equal listings could get different digests.
_MARSHAL_FORMAT = 2


class FolderScan:
    """A scan has the files that count in a folder, or below some of its paths. Names are composed, as stored."""

    def __init__(self, rules: DiskRules) -> None:
        self.files: dict[str, Stamp] = {}
        # Where the disk spells a name otherwise.
        self.spellings: dict[str, str] = {}
        # Files and folders that are there and are not synced, with reasons.
        self.skipped: dict[str, str] = {}
        self.failed: dict[str, str] = {}
        # The folders that were listed, each ending in a slash, and the paths that git ignores.
        self.folders: list[str] = []
        self.ignored: list[str] = []
        self._rules = rules
        self._root = rules.root
        self._digest = _new_digest(rules)
        self._spelt_in: dict[str, dict[str, str]] = {}

    @property
    def digest(self) -> str:
        """Return what `digest_of` gives for the scanned folders while nothing in them changes."""
        return self._digest.hexdigest()

    @property
    def worth_listing(self) -> dict[str, str]:
        """Return the skipped names that the person should hear of, with reasons."""
        return {
            name: str(reason)
            for name, reason in self.skipped.items()
            if reason not in _UNLISTED_EXCLUSIONS and _UNLISTED_FOLDERS.isdisjoint(name.split("/"))
        }

    def add_everything(self) -> "FolderScan":
        """Walk the whole folder."""
        self._walk([""])
        return self

    def add(self, names: Collection[str]) -> None:
        """Look at these names, and at all that is below those that are folders. Nothing else is listed."""
        found: dict[str, _Found] = {}
        for name in names:
            if not any(folder in names for folder in parent_folders(name)):
                found |= self._probe(name)
        self._walk(self._take(found))

    def path(self, name: str) -> Path:
        """Return where a scanned file is."""
        return self._root / self.spellings.get(name, name)

    def obstacle(self, name: str) -> str | None:
        """Return the file or folder, at this name or above it, that was there and could not be taken."""
        places = (name, *parent_folders(name))
        return next((place for place in places if place in self.skipped or place in self.failed), None)

    def _probe(self, name: str) -> dict[str, _Found]:
        """Return what is at a name, or else what stands in its way: a file above it, or iCloud's stub."""
        folder = ""
        for part in name.split("/"):
            path = folder + self._spelling(folder, part)
            try:
                status = (self._root / path).lstat()
            except (FileNotFoundError, NotADirectoryError):
                if os.path.lexists(self._root / f"{folder}.{part}.icloud"):
                    self.skipped[composed(path)] = IN_ICLOUD
                return {}
            except OSError as error:
                self.failed[composed(path)] = f"{error.strerror}."
                return {}
            if stat.S_ISREG(status.st_mode):
                return {path: stamp_of(status)}
            if not stat.S_ISDIR(status.st_mode):
                return {path: "other"}
            folder = f"{path}/"
        return {folder[:-1]: "folder"}

    def _spelling(self, folder: str, part: str) -> str:
        if part.isascii() or os.path.lexists(self._root / folder / part):
            return part
        if folder not in self._spelt_in:
            self._spelt_in[folder] = {}
            with suppress(OSError):
                self._spelt_in[folder] = {composed(each.name): each.name for each in (self._root / folder).iterdir()}
        return self._spelt_in[folder].get(part, part)

    def _walk(self, folders: list[str]) -> None:
        while folders:
            level: dict[str, _Found] = {}
            for folder in folders:
                self._rules.before_listing(folder)
                try:
                    listing = _listing(f"{self._root}/{folder}")
                except OSError as error:
                    if not folder:
                        raise
                    self.failed[composed(folder[:-1])] = f"{error.strerror}."
                    continue
                self.folders.append(folder)
                self._rules.note_listing(folder[:-1], listing)
                self._digest.update(marshal.dumps(listing, _MARSHAL_FORMAT))
                for part, found in listing.items():
                    level[folder + part] = found
                    if part.endswith(".icloud") and part.startswith("."):
                        absent = part[1:].removesuffix(".icloud")
                        if absent not in listing:
                            self.skipped[composed(folder + absent)] = IN_ICLOUD
            folders = self._take(level)

    def _take(self, level: dict[str, _Found]) -> list[str]:
        """Sort out what was found, and return the folders to go into."""
        excluded = self._rules.on_disk({path: found == "folder" for path, found in level.items()})
        self.ignored += [path for path, exclusion in excluded.items() if exclusion is Exclusion.IGNORED]
        below = []
        seen = set()
        for path, found in level.items():
            name = composed(path)
            reason = excluded.get(path) or self._fault(path, name, found)
            if name in seen:
                self.failed[name] = "Two names on disk differ only in how their letters are composed. Rename one."
                self.files.pop(name, None)
            elif reason:
                self.skipped[name] = reason
            elif isinstance(found, tuple):
                self.files[name] = found
                if name != path:
                    self.spellings[name] = path
            else:
                below.append(path)
            seen.add(name)
        return [f"{path}/" for path in below if composed(path) not in self.failed]

    def _fault(self, path: str, name: str, found: _Found) -> str | None:
        if found == "folder":
            return None
        if isinstance(found, tuple):
            size = found[0]
            if size > limits.ATTACHMENT_BYTES:
                return f"larger than {limits.ATTACHMENT_BYTES // limits.MIB} MiB"
            return name_fault(name)
        if (self._root / path).is_symlink():
            return "a symbolic link"
        return "not a regular file"


def inode_of(stamp: Stamp) -> str:
    """Return a stamp's inode as text, which is how a folder's state keeps it."""
    return str(stamp[3])


def digest_of(rules: DiskRules, folders: Sequence[str]) -> str | None:
    """Return the digest of a scan of these folders. It changes whenever a file or a folder in one of them does."""
    digest = _new_digest(rules)
    try:
        for folder in folders:
            rules.before_listing(folder)
            digest.update(marshal.dumps(_listing(f"{rules.root}/{folder}"), _MARSHAL_FORMAT))
    except OSError:
        return None
    return digest.hexdigest()


def _new_digest(rules: DiskRules) -> "hashlib._Hash":
    """Start from the rules, since a scan under other rules finds other files."""
    return hashlib.sha256(ascii((rules.includes.globs, DEFAULT_SECRET_PATTERNS)).encode())


def _listing(folder: str) -> dict[str, _Found]:
    listing: dict[str, _Found] = {}
    with _opened(folder) as opened, os.scandir(opened) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                try:
                    listing[entry.name] = stamp_of(entry.stat(follow_symlinks=False))
                except FileNotFoundError:
                    continue
            elif entry.is_dir(follow_symlinks=False):
                listing[entry.name] = "folder"
            else:
                listing[entry.name] = "other"
    return listing


@contextmanager
def _opened(folder: str) -> Iterator[str | int]:
    """Open a folder, so that the system need not walk the whole path again for each of its files."""
    if sys.platform == "win32":
        yield folder
        return
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)
