"""What a synced folder holds, from its files' metadata alone, and which names sync passes over."""

import fnmatch
import hashlib
import marshal
import os
import re
import sys
import unicodedata
from collections.abc import Container, Iterator, Sequence
from contextlib import contextmanager, suppress
from itertools import accumulate
from operator import attrgetter
from pathlib import Path

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.names import clean_name
from codekeeper.text.secrets import SecretPaths
from codekeeper.transfer.disk import OWN_FOLDER, fold, is_git
from codekeeper.transfer.walk import Ignores

# These are in folded spelling. The folders of Obsidian and of sync itself:
LOCAL_FOLDERS = (OWN_FOLDER, ".obsidian", ".trash")
# What file managers leave behind, and the temporary files of editors.
LOCAL_FILES = (
    *(".ds_store", "._*", "thumbs.db", "desktop.ini", f"{OWN_FOLDER}-*", "*.crdownload"),
    *(".*.sw[a-px]", "4913", "*~", ".#*", "#*#", "~$*", ".~lock.*", "*.kate-swp", "*.crswap", ".goutputstream-*"),
    *("*___jb_???___", "*.tmp", "*.tmp.[0-9]*"),
)
STAYS_LOCAL = "such a name stays on disk alone"

_is_local_file = re.compile("|".join(map(fnmatch.translate, LOCAL_FILES))).match
# What else can change the rules for a folder, in it or in a folder above it.
_RULE_FILES = (".gitignore", ".git/index", ".git/info/exclude")

# Size, times of the last write and of the last change of any kind, and inode.
Stamp = tuple[int, int, int, int]
stamp_of = attrgetter("st_size", "st_mtime_ns", "st_ctime_ns", "st_ino")
# A folder has no stamp, and what is not a regular file has an empty one.
_Listing = list[tuple[str, Stamp | tuple[()] | None]]


def is_local(part: str, *, is_folder: bool) -> bool:
    """In any spelling that some file system takes for it. On Windows a backslash parts folders too."""
    pieces = (fold(piece.partition(":")[0]) for piece in part.split("\\"))
    is_private = is_git(part) or any(piece in LOCAL_FOLDERS for piece in pieces)
    return is_private or (not is_folder and _is_local_file(fold(part)) is not None)


def digest_of(root: Path, folders: Sequence[str]) -> str | None:
    """That of a scan of these folders. It changes whenever a file or a folder in one of them does."""
    digest = _start_digest(root)
    try:
        for folder in folders:
            digest.update(marshal.dumps(_listing(f"{root}/{folder}"), 2))
    except OSError:
        return None
    return digest.hexdigest()


class Scan:
    """Names are composed, as in the store. Those among `synced` are known to be fit for it."""

    def __init__(
        self, root: Path, own_paths: frozenset[Path], synced: Container[str], *, is_empty: bool = False
    ) -> None:
        self.files: dict[str, Stamp] = {}
        # Where the disk spells a name otherwise.
        self.spellings: dict[str, str] = {}
        # Files and folders that are there and are not synced, with reasons.
        self.skipped: dict[str, str] = {}
        self.failed: dict[str, str] = {}
        self.folders: list[str] = []
        self._root, self._own_paths, self._synced, self._secrets = root, own_paths, synced, SecretPaths()
        self._ignores = {"": Ignores.above(root).entering(root)}
        digest, pending = _start_digest(root), [] if is_empty else [""]
        while pending:
            folder = pending.pop()
            try:
                ignores, listing = self._ignores_in(folder), _listing(f"{root}/{folder}")
            except OSError as error:
                if not folder:
                    raise
                self.failed[_composed(folder[:-1])] = f"{error.strerror}."
                continue
            self.folders.append(folder)
            digest.update(marshal.dumps(listing, 2))
            pending += self._take(folder, listing, ignores)
        self.digest = digest.hexdigest()

    def path(self, name: str) -> Path:
        return self._root / self.spellings.get(name, name)

    def obstacle(self, name: str) -> str | None:
        """The file or folder, at this name or above it, that was there and could not be taken."""
        places = accumulate(name.split("/"), "{}/{}".format)
        return next((place for place in places if place in self.skipped or place in self.failed), None)

    def exclusion(self, name: str) -> str | None:
        """Why a file of this name would be passed over, whether or not there is one."""
        if fault := _name_fault(name):
            return fault
        folder, (*parents, last) = "", name.split("/")
        for part in parents:
            if reason := self._exclusion(folder, part, is_folder=True):
                return reason
            folder += f"{part}/"
        return self._exclusion(folder, last, is_folder=False)

    def _take(self, folder: str, listing: _Listing, ignores: Ignores) -> list[str]:
        """Returns the folders to go into."""
        below, seen = [], set[str]()
        for part, stamp in listing:
            name = _composed(spelt := folder + part)
            if name in seen:
                self.failed[name] = "Two names on disk differ only in how their letters are composed. Rename one."
                self.files.pop(name, None)
            elif reason := self._reason(folder, part, name, stamp, ignores):
                self.skipped[name] = reason
            elif stamp:
                self.files[name] = stamp
                if name != spelt:
                    self.spellings[name] = spelt
            else:
                below.append(f"{spelt}/")
            seen.add(name)
        return [each for each in below if _composed(each[:-1]) not in self.failed]

    def _reason(self, folder: str, part: str, name: str, stamp: Stamp | tuple[()] | None, rules: Ignores) -> str | None:
        if name not in self._synced or rules.rules or rules.hides_the_rest or not stamp:
            if reason := self._exclusion(folder, part, is_folder=stamp is None):
                return reason
            if stamp is None:
                return None
            if not stamp:
                return "a symbolic link" if (self._root / folder / part).is_symlink() else "not a regular file"
            if name not in self._synced and (fault := _name_fault(name)):
                return fault
        return (
            f"larger than {limits.ATTACHMENT_BYTES // limits.MIB} MiB" if stamp[0] > limits.ATTACHMENT_BYTES else None
        )

    def _exclusion(self, folder: str, part: str, *, is_folder: bool) -> str | None:
        path = self._root / (folder + part)
        if is_folder or folder + part not in self._synced:
            if is_local(part, is_folder=is_folder):
                return STAYS_LOCAL
            if path in self._own_paths:
                return "CodeKeeper's own data"
            if self._secrets.hides(part):
                return "its name suggests a secret"
        return "ignored by .gitignore" if self._ignores_in(folder).hides(path, is_folder=is_folder) else None

    def _ignores_in(self, folder: str) -> Ignores:
        if folder not in self._ignores:
            parent = folder[: folder.rfind("/", 0, -1) + 1]
            self._ignores[folder] = self._ignores_in(parent).entering(self._root / folder)
        return self._ignores[folder]


def _listing(folder: str) -> _Listing:
    listing: _Listing = []
    with _opened(folder) as opened, os.scandir(opened) as entries:
        for entry in entries:
            if entry.is_file(follow_symlinks=False):
                try:
                    listing.append((entry.name, stamp_of(entry.stat(follow_symlinks=False))))
                except FileNotFoundError:
                    continue
            else:
                listing.append((entry.name, None if entry.is_dir(follow_symlinks=False) else ()))
    return listing


@contextmanager
def _opened(folder: str) -> Iterator[str | int]:
    """With a descriptor, the system need not walk the whole path again for each file."""
    if sys.platform == "win32":
        yield folder
        return
    descriptor = os.open(folder, os.O_RDONLY | os.O_DIRECTORY)
    try:
        yield descriptor
    finally:
        os.close(descriptor)


def _start_digest(root: Path) -> "hashlib._Hash":
    digest = hashlib.sha256()
    for path in (folder / name for folder in (root, *root.parents) for name in _RULE_FILES):
        with suppress(OSError):
            digest.update(marshal.dumps(stamp_of(path.stat()), 2))
    return digest


def _name_fault(name: str) -> str | None:
    try:
        return None if clean_name(name) == name else "A file name cannot start or end with a space."
    except Refusal as refusal:
        return refusal.hint


def _composed(name: str) -> str:
    return name if name.isascii() else unicodedata.normalize("NFC", name)
