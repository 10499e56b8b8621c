"""This module changes files in a folder that people and their editors are changing too.

No file is ever written over or unlinked on the strength of an earlier look. It is swapped out in one step, into a
folder of sync's own, and read there. If it holds anything but what was expected, it goes back.
"""

import ctypes
import errno
import json
import os
import re
import secrets
import stat
import sys
import time
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from itertools import count
from pathlib import Path
from typing import Any

from codekeeper import limits
from codekeeper.durability import flush_folder
from codekeeper.refusal import Refusal
from codekeeper.transfer.attributes import copy_attributes
from codekeeper.transfer.disk import OWN_FOLDER, Destination
from codekeeper.transfer.layout import marked
from codekeeper.transfer.rules import composed, is_litter
from codekeeper.transfer.sync.protocol import sha256

# A program that had a file open goes on writing to the one that was swapped out, so that is kept for a while.
HOLD_SECONDS = 60

_READ_FLAGS = sum(getattr(os, flag, 0) for flag in ("O_RDONLY", "O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_CONFLICT_MARK = re.compile(r"\.conflict-\d{4}-\d\d-\d\d(?:-\d+)?(?=(?:\.[^./]*)?$)")
_AT_FDCWD = -100
# The flags of renameat2 and of renamex_np.
_NO_REPLACE = 4 if sys.platform == "darwin" else 1
_EXCHANGE = 2
_libc: Any = None if sys.platform == "win32" else ctypes.CDLL(None, use_errno=True)


class ChangedOnDisk(Exception):
    """The disk is no longer as it was seen. Nothing was done, and the next round looks again."""


@dataclass(frozen=True)
class _Ticket:
    """A ticket lies beside a file that is held, and tells what to do with it if the process is killed."""

    name: str
    # The hashes of the file that is taken out, and of the one that takes its place. The store has both, or will.
    old: str
    new: str | None
    size: int
    mtime_ns: int
    # The store's key, by which a purge finds it.
    key: str = ""


# This stands in for a ticket that is missing or damaged. No file has its hash, so the held one is kept as a copy.
_LOST_TICKET = _Ticket("recovered", old="", new=None, size=0, mtime_ns=0)


class Folder:
    """This is a synced folder. New bytes are first staged under a token, and what lies there shows their fate."""

    def __init__(self, root: Path, own_paths: frozenset[Path]) -> None:
        self.root = root
        self.own = root / OWN_FOLDER
        self.own_paths = own_paths
        self._held = self.own / "held"
        self._touched: set[Path] = set()
        self._destination: Destination | None = None
        self._listings: dict[Path, set[str]] = {}

    @contextmanager
    def locked(self, seconds: float = -1) -> Iterator[None]:
        """Wait for any other sync of this folder, by default for as long as it takes."""
        from filelock import FileLock, Timeout

        for folder in (self.own, self._held):
            folder.mkdir(mode=0o700, exist_ok=True)
            for path in (folder, *self.own.iterdir()):
                if path.is_symlink():
                    raise Refusal("unsafe_path", f"{path} is a symbolic link, which is never followed.")
        try:
            held = FileLock(self.own / "lock").acquire(seconds, poll_interval=0.005)
        except Timeout:
            raise Refusal("folder_busy", f"Another sync of {self.root} is under way, or suspended.") from None
        with held:
            if not (self.own / ".gitignore").exists():
                (self.own / ".gitignore").write_text("*\n")
            yield

    def clock(self) -> int:
        """Return the time by this disk, in nanoseconds. It may be coarser than the system's, or another machine's."""
        os.utime(self._held)
        return self._held.stat().st_mtime_ns

    def stage(self, token: str, data: bytes, like: Path | None = None) -> str:
        """Write a draft for `create` or `replace`, with the attributes of the file `like`. Return its inode."""
        draft = self._draft(token)
        try:
            with _unless_changed():
                _write_new(draft, data, like)
        except (OSError, ChangedOnDisk):
            draft.unlink(missing_ok=True)
            raise
        self._touched.add(self._held)
        return str(draft.stat().st_ino)

    def create(self, token: str, name: str) -> Path:
        """Put a draft at a free name, and return its path."""
        return self._move_in(self._draft(token), name)

    def move(self, path: Path, name: str) -> Path:
        """Move a file to a free name, and return its path."""
        with _unless_changed():
            target = self._move_in(path, name)
        self._remove_emptied_folders(path)
        return target

    def replace(self, token: str, path: Path, old_sha256: str, new_sha256: str, key: str) -> None:
        """Swap a draft with a file, if that still has the old bytes."""
        with _unless_changed():
            held = self._ticket(token, path, old_sha256, new_sha256, key)
            self._draft(token).rename(held)
            _swap(held, path)
            self._touched.update((path.parent, self._held))
            if _hash_of(held) != old_sha256:
                _swap(held, path)
                raise ChangedOnDisk

    def remove(self, token: str, path: Path, old_sha256: str, key: str) -> None:
        """Take a file out of the folder, if it still has the old bytes."""
        with _unless_changed():
            held = self._ticket(token, path, old_sha256, None, key)
            path.rename(held)
            if _hash_of(held) != old_sha256:
                _move_new(held, path)
                raise ChangedOnDisk
        self._remove_emptied_folders(path)

    def was_placed(self, token: str, new_sha256: str) -> bool:
        """Tell whether a draft went into the folder, which it did if it is no longer here."""
        held = self._held / token
        for place in (self._draft(token), held, held.with_suffix(".old")):
            if os.path.lexists(place):
                # A move by way of a hard link may have been cut short.
                return _hash_of(place) != new_sha256 or place.lstat().st_nlink > 1
        return True

    def was_removed(self, token: str) -> bool:
        """Tell whether a file was taken out of the folder."""
        return os.path.lexists(self._held / token)

    def was_moved(self, old_name: str, name: str, inode: str | None) -> bool:
        """Tell whether a file was moved. A move by way of a hard link that was cut short is finished."""
        old = self.root / old_name
        new = self.root / name
        if not new.is_file():
            return False
        if not old.is_file():
            return True
        if old.samefile(new):
            if not self._is_listed(new):
                return False
            if self._is_listed(old):
                old.unlink()
            return True
        return str(new.stat().st_ino) == inode

    def keep_copy(self, name: str, data: bytes, is_taken: Callable[[str], bool]) -> str:
        """Write a conflict copy, unless an interrupted sync already did, and return its name."""
        for copy in conflict_names(name):
            path = self._place(copy)
            if _hash_of(path) == sha256(data):
                return copy
            if not os.path.lexists(path) and not is_taken(copy):
                token = new_token()
                self.stage(token, data, like=self._place(name))
                self.create(token, copy)
                return copy
        raise AssertionError

    def look_again(self) -> None:
        """Forget how the folders' names were spelt. Within a round each is listed once, whatever goes into it."""
        self._destination = None
        self._listings.clear()

    def flush(self) -> None:
        """Make the new names durable, which they must be before the state speaks of them."""
        for folder in self._touched:
            flush_folder(folder)
        self._touched.clear()

    def sweep(self, keeps: Callable[[str, str], bool]) -> list[tuple[str, str]]:
        """Clear out the held files. Text that only such a file has becomes a conflict copy.

        Return the original's name and the copy's for each of those. A file goes before its time if `keeps` is false for
        its key and hash.
        """
        rescued = []
        for held in sorted(self._held.iterdir()):
            if held.suffix == ".draft":
                held.unlink()
            elif held.suffix != ".ticket":
                names = self._release(held, keeps)
                if names:
                    rescued.append(names)
        kept = {held.stem for held in self._held.iterdir() if held.suffix != ".ticket"}
        for ticket in self._held.glob("*.ticket"):
            if ticket.stem not in kept:
                ticket.unlink()
        return rescued

    def _release(self, held: Path, keeps: Callable[[str, str], bool]) -> tuple[str, str] | None:
        """Keep, delete or put back one held file. If it becomes a conflict copy, return both names."""
        status = held.lstat()
        ticket_file = held.with_suffix(".ticket")
        try:
            ticket = _Ticket(**json.loads(ticket_file.read_bytes()))
            age = time.time() - ticket_file.stat().st_mtime
        except (OSError, ValueError, TypeError):
            ticket = _LOST_TICKET
            age = 0
        if held.suffix == ".old":
            # A swap in three moves was cut short.
            with suppress(FileExistsError):
                _move_new(held, self._place(ticket.name))
                return None
        is_untouched = (status.st_size, status.st_mtime_ns) == (ticket.size, ticket.mtime_ns)
        if is_untouched and (age < HOLD_SECONDS or _is_open_for_writing(held)) and keeps(ticket.key, ticket.old):
            return None
        held_sha256 = _hash_of(held)
        if held_sha256 and held_sha256 in (ticket.old, ticket.new):
            held.unlink()
            return None
        copy = next(copy for copy in conflict_names(ticket.name) if not os.path.lexists(self._place(copy)))
        self._move_in(held, copy)
        return ticket.name, copy

    def _place(self, name: str) -> Path:
        self._destination = self._destination or Destination(self.root, self.own_paths)
        return self._destination.target(name)

    def _move_in(self, source: Path, name: str) -> Path:
        """Move a file to a name in the folder, which must be free and which the disk must keep as it is spelt."""
        target = self._place(name)
        assert self._destination is not None
        folders = target.parents[: name.count("/")]
        if not all(folder in self._destination.made or self._was_listed(folder) for folder in folders):
            raise _taken_for_another()
        if target.is_dir() and not target.is_symlink():
            for folder, _, _ in os.walk(target, topdown=False):
                _remove_if_empty(Path(folder))
        try:
            _move_new(source, target)
        except FileExistsError:
            if not stat.S_ISREG(target.lstat().st_mode):
                raise Refusal("unsafe_path", "A folder, a link or a device is in its place.") from None
            if self._is_listed(target):
                raise ChangedOnDisk from None
            if not source.samefile(target):
                raise _taken_for_another() from None
            source.rename(target)
        # Some disks drop these without a word.
        if name.endswith((".", " ")) and not self._is_listed(target):
            _move_new(target, source)
            raise _taken_for_another()
        self._touched.update((self.root, *folders))
        return target

    def _is_listed(self, path: Path) -> bool:
        """Tell whether its folder has that very name, and not only one that the disk takes for it."""
        self._listings[path.parent] = {composed(each.name) for each in path.parent.iterdir()}
        return composed(path.name) in self._listings[path.parent]

    def _was_listed(self, path: Path) -> bool:
        return composed(path.name) in self._listings.get(path.parent, ()) or self._is_listed(path)

    def _remove_emptied_folders(self, path: Path) -> None:
        """Remove the folders that a file's leaving has emptied, since the store has no empty folders."""
        for folder in path.parents[: len(path.parts) - len(self.root.parts) - 1]:
            if not _remove_if_empty(folder):
                break
        self._touched.add(next(folder for folder in path.parents if folder.exists()))

    def _ticket(self, token: str, path: Path, old: str, new: str | None, key: str) -> Path:
        """Prepare to hold a file, and return where. A first look spares its editor a swap and a swap back."""
        before = path.lstat()
        if path.parent.resolve() != path.parent or _hash_of(path) != old:
            raise ChangedOnDisk
        held = self._held / token
        ticket = _Ticket(path.relative_to(self.root).as_posix(), old, new, before.st_size, before.st_mtime_ns, key)
        _write_new(held.with_suffix(".ticket"), json.dumps(asdict(ticket)).encode(), None)
        return held

    def _draft(self, token: str) -> Path:
        return self._held / f"{token}.draft"


def new_token() -> str:
    """Return a name for a draft or a held file."""
    return secrets.token_hex(8)


def read_file(path: Path) -> bytes:
    """Return a regular file's bytes. Raise ChangedOnDisk if it is gone, is now a link or too large, or changes."""
    try:
        descriptor = os.open(path, _READ_FLAGS)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            raise ChangedOnDisk from None
        raise
    try:
        found = os.fstat(descriptor)
        if not stat.S_ISREG(found.st_mode) or found.st_size > limits.ATTACHMENT_BYTES:
            raise ChangedOnDisk
        with os.fdopen(descriptor, "rb", closefd=False) as stream:
            data = stream.read(found.st_size + 1)
        if len(data) != found.st_size or os.fstat(descriptor).st_mtime_ns != found.st_mtime_ns:
            raise ChangedOnDisk
        return data
    finally:
        os.close(descriptor)


def _hash_of(path: Path) -> str | None:
    try:
        return sha256(read_file(path))
    except (ChangedOnDisk, PermissionError):
        return None


def _is_open_for_writing(path: Path) -> bool:
    """Tell whether some program may still write to a file. Only Linux can say, by refusing a lease on it."""
    if sys.platform != "linux":
        return False
    import fcntl

    try:
        with path.open("rb") as stream:
            fcntl.fcntl(stream, fcntl.F_SETLEASE, fcntl.F_RDLCK)
    except OSError as error:
        return error.errno == errno.EAGAIN
    return False


def _remove_if_empty(folder: Path) -> bool:
    """Remove a folder that holds nothing but a file manager's litter, and tell whether it went."""
    litter = []
    try:
        with os.scandir(folder) as entries:
            for entry in entries:
                if not (is_litter(entry.name) and entry.is_file(follow_symlinks=False)):
                    return False
                litter.append(Path(entry))
        for path in litter:
            path.unlink()
        folder.rmdir()
    except OSError:
        return False
    return True


def _taken_for_another() -> Refusal:
    return Refusal("unsafe_path", "This disk takes its name, or its folder's, for another. Rename one of them.")


def original_of(name: str) -> str | None:
    """Return the name of the file that this is a conflict copy of, if it is one."""
    original = _CONFLICT_MARK.sub("", name)
    if original == name:
        return None
    return original


def conflict_names(name: str) -> Iterator[str]:
    """Yield the names that a conflict copy of a file may take, in order."""
    mark = f".conflict-{time.strftime('%Y-%m-%d')}"
    yield marked(name, mark)
    for number in count(2):
        yield marked(name, f"{mark}-{number}")


@contextmanager
def _unless_changed() -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, FileExistsError):
        raise ChangedOnDisk from None


def _write_new(path: Path, data: bytes, like: Path | None) -> None:
    with path.open("xb") as stream:
        stream.write(data)
        stream.flush()
        if like:
            copy_attributes(like, path)
        os.fsync(stream.fileno())


def _move_new(source: Path, target: Path) -> None:
    """Rename a file, but raise FileExistsError rather than replace another."""
    if _rename_with(source, target, _NO_REPLACE):
        return
    try:
        os.link(source, target)
    except FileExistsError:
        raise
    except OSError:
        # A file system without hard links.
        if os.path.lexists(target):
            raise FileExistsError(errno.EEXIST, os.strerror(errno.EEXIST)) from None
        source.rename(target)
    else:
        source.unlink()


def _swap(held: Path, path: Path) -> None:
    """Exchange two files: in one step where the system can, and otherwise in three moves."""
    if not _rename_with(held, path, _EXCHANGE):
        old = held.with_suffix(".old")
        path.rename(old)
        _move_new(held, path)
        old.rename(held)


def _rename_with(source: Path, target: Path, flag: int) -> bool:
    """Rename a file with a flag, which `os` cannot pass. Return False if the system or the disk lacks it."""
    if sys.platform == "linux" and hasattr(_libc, "renameat2"):
        failed = _libc.renameat2(_AT_FDCWD, bytes(source), _AT_FDCWD, bytes(target), flag)
    elif sys.platform == "darwin":
        failed = _libc.renamex_np(bytes(source), bytes(target), flag)
    else:
        return False
    if not failed:
        return True
    code = ctypes.get_errno()
    if code in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        return False
    raise OSError(code, os.strerror(code))
