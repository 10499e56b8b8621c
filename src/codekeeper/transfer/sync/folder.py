"""Changing files in a folder that people and their editors are changing too.

No file is ever written over or unlinked on the strength of an earlier look. It is swapped out in one step, into a
folder of sync's own, and read there. If it holds anything but what was expected, it goes back.
"""

import ctypes
import errno
import json
import os
import secrets
import stat
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from dataclasses import asdict, dataclass
from functools import partial
from itertools import count
from pathlib import Path
from typing import Any

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.transfer.disk import OWN_FOLDER, Destination
from codekeeper.transfer.sync.protocol import sha256

# A program that had a file open goes on writing to the one that was swapped out, so that is kept for a while.
HOLD_SECONDS = 60

_READ_FLAGS = sum(getattr(os, flag, 0) for flag in ("O_RDONLY", "O_NOFOLLOW", "O_NONBLOCK", "O_BINARY"))
_AT_FDCWD = -100
# The flags of renameat2 and of renamex_np.
_NO_REPLACE = 4 if sys.platform == "darwin" else 1
_EXCHANGE = 2
_libc: Any = None if sys.platform == "win32" else ctypes.CDLL(None, use_errno=True)


class Changed(Exception):
    """The disk is no longer as it was seen. Nothing was done, and the next round looks again."""


@dataclass(frozen=True)
class _Ticket:
    """Lies beside a file that is held, and tells what to do with it if the process is killed."""

    name: str
    # The hashes of the file that is taken out, and of the one that takes its place. The store has both, or will.
    old: str
    new: str | None
    size: int
    mtime_ns: int
    key: str = ""


class Folder:
    def __init__(self, root: Path, own_paths: frozenset[Path]) -> None:
        self.root = root
        self.own = root / OWN_FOLDER
        self.own_paths = own_paths
        self._held = self.own / "held"
        self._touched: set[Path] = set()
        self._destination: Destination | None = None

    @contextmanager
    def locked(self) -> Iterator[None]:
        """Waits for any other sync of this folder."""
        from filelock import FileLock

        for folder in (self.own, self._held):
            folder.mkdir(mode=0o700, exist_ok=True)
            if link := next((path for path in (folder, *self.own.iterdir()) if path.is_symlink()), None):
                raise Refusal("unsafe_path", f"{link} is a symbolic link, which is never followed.")
        with FileLock(self.own / "lock"):
            if not (self.own / ".gitignore").exists():
                (self.own / ".gitignore").write_text("*\n")
            yield

    def clock(self) -> int:
        """The time by this disk, which may be coarser than the system's or on another machine."""
        os.utime(self._held)
        return self._held.stat().st_mtime_ns

    def create(self, name: str, data: bytes) -> None:
        with self._draft(data, None) as draft:
            self._move_in(draft, name)

    def move(self, path: Path, name: str) -> None:
        with _unless_changed():
            self._move_in(path, name)
        self._left(path)

    def replace(self, path: Path, old_sha256: str, data: bytes, key: str) -> None:
        with _unless_changed():
            before = self._holding(path, old_sha256)
            with self._draft(data, stat.S_IMODE(before.st_mode) & 0o777) as draft:
                held = self._ticket(path, before, old_sha256, sha256(data), key)
                draft.rename(held)
            _swap(held, path)
            self._touched.add(path.parent)
            if _hash_of(held) != old_sha256:
                _swap(held, path)
                raise Changed

    def remove(self, path: Path, old_sha256: str, key: str) -> None:
        with _unless_changed():
            held = self._ticket(path, self._holding(path, old_sha256), old_sha256, None, key)
            path.rename(held)
            if _hash_of(held) != old_sha256:
                _move_new(held, path)
                raise Changed
        self._left(path)

    def keep_copy(self, name: str, data: bytes) -> str:
        """Writes a conflict copy, unless an interrupted sync already did, and returns its name."""
        for copy in _conflict_names(name):
            if not os.path.lexists(path := self._place(copy)):
                self.create(copy, data)
            elif _hash_of(path) != sha256(data):
                continue
            return copy
        raise AssertionError

    def flush(self) -> None:
        """Makes the new names durable, which they must be before the state speaks of them."""
        for folder in self._touched:
            # Windows cannot open a folder, and some file systems cannot sync one.
            with suppress(OSError):
                descriptor = os.open(folder, os.O_RDONLY)
                try:
                    os.fsync(descriptor)
                finally:
                    os.close(descriptor)
        self._touched.clear()
        self._destination = None

    def sweep(self, keeps: Callable[[str], bool] = lambda _key: True) -> list[tuple[str, str]]:
        """Clears out what is held. Text that only a held file has becomes a conflict copy: returns both names."""
        rescued = []
        for held in sorted(self._held.iterdir()):
            if held.suffix == ".draft":
                held.unlink()
            elif held.suffix != ".ticket" and (copy := self._release(held, keeps)):
                rescued.append(copy)
        kept = {held.stem for held in self._held.iterdir() if held.suffix != ".ticket"}
        for ticket in self._held.glob("*.ticket"):
            if ticket.stem not in kept:
                ticket.unlink()
        return rescued

    def _release(self, held: Path, keeps: Callable[[str], bool]) -> tuple[str, str] | None:
        now, beside = held.lstat(), held.with_suffix(".ticket")
        try:
            ticket, age = _Ticket(**json.loads(beside.read_bytes())), time.time() - beside.stat().st_mtime
        except (OSError, ValueError, TypeError):
            ticket, age = _Ticket("recovered", "", None, 0, 0), 0
        if held.suffix == ".old":
            # A swap in three moves was cut short.
            with suppress(FileExistsError):
                _move_new(held, self._place(ticket.name))
                return None
        if (
            (now.st_size, now.st_mtime_ns) == (ticket.size, ticket.mtime_ns)
            and age < HOLD_SECONDS
            and keeps(ticket.key)
        ):
            return None
        if (found := _hash_of(held)) and found in (ticket.old, ticket.new):
            held.unlink()
            return None
        copy = next(copy for copy in _conflict_names(ticket.name) if not os.path.lexists(self._place(copy)))
        self._move_in(held, copy)
        return ticket.name, copy

    def _place(self, name: str) -> Path:
        self._destination = self._destination or Destination(self.root, self.own_paths)
        return self._destination.target(name)

    def _move_in(self, source: Path, name: str) -> None:
        target = self._place(name)
        folders = target.parents[: name.count("/")]
        if not all(folder in self._touched or _is_listed(folder) for folder in folders):
            raise _taken_for_another()
        try:
            _move_new(source, target)
        except FileExistsError:
            if not stat.S_ISREG(target.lstat().st_mode):
                raise Refusal("unsafe_path", "A folder, a link or a device is in its place.") from None
            if _is_listed(target):
                raise Changed from None
            if not source.samefile(target):
                raise _taken_for_another() from None
            source.rename(target)
        # Some disks drop these without a word.
        if name.endswith((".", " ")) and not _is_listed(target):
            _move_new(target, source)
            raise _taken_for_another()
        self._touched.update((self.root, *folders))

    def _left(self, path: Path) -> None:
        """The store has no empty folders, so one that sync has emptied goes."""
        with suppress(OSError):
            for folder in path.parents[: len(path.parts) - len(self.root.parts) - 1]:
                folder.rmdir()
        self._touched.add(next(folder for folder in path.parents if folder.exists()))

    def _holding(self, path: Path, expected: str) -> os.stat_result:
        """A first look, which spares the editor a swap and a swap back."""
        found = path.lstat()
        if path.parent.resolve() != path.parent or _hash_of(path) != expected:
            raise Changed
        return found

    def _ticket(self, path: Path, before: os.stat_result, old: str, new: str | None, key: str) -> Path:
        """Returns where to hold the file."""
        held = self._held / secrets.token_hex(8)
        ticket = _Ticket(path.relative_to(self.root).as_posix(), old, new, before.st_size, before.st_mtime_ns, key)
        _write_new(held.with_suffix(".ticket"), json.dumps(asdict(ticket)).encode(), None)
        return held

    @contextmanager
    def _draft(self, data: bytes, mode: int | None) -> Iterator[Path]:
        draft = self._held / f"{secrets.token_hex(8)}.draft"
        try:
            _write_new(draft, data, mode)
            yield draft
        finally:
            draft.unlink(missing_ok=True)


def read_file(path: Path) -> bytes:
    try:
        descriptor = os.open(path, _READ_FLAGS)
    except OSError as error:
        if error.errno in (errno.ENOENT, errno.ENOTDIR, errno.ELOOP):
            raise Changed from None
        raise
    try:
        if not stat.S_ISREG((found := os.fstat(descriptor)).st_mode) or found.st_size > limits.ATTACHMENT_BYTES:
            raise Changed
        with os.fdopen(descriptor, "rb", closefd=False) as stream:
            data = stream.read(found.st_size + 1)
        if len(data) != found.st_size or os.fstat(descriptor).st_mtime_ns != found.st_mtime_ns:
            raise Changed
        return data
    finally:
        os.close(descriptor)


def _hash_of(path: Path) -> str | None:
    try:
        return sha256(read_file(path))
    except (Changed, PermissionError):
        return None


def _is_listed(path: Path) -> bool:
    """Whether its folder has that very name, and not only one that the disk takes for it."""
    composed = partial(unicodedata.normalize, "NFC")
    return composed(path.name) in (composed(each.name) for each in path.parent.iterdir())


def _taken_for_another() -> Refusal:
    return Refusal("unsafe_path", "This disk takes its name, or its folder's, for another. Rename one of them.")


def _conflict_names(name: str) -> Iterator[str]:
    folder, slash, last = name.rpartition("/")
    stem, suffix = os.path.splitext(last)  # noqa: PTH122
    for number in count(1):
        ending = f".conflict-{time.strftime('%Y-%m-%d')}{f'-{number}' if number > 1 else ''}{suffix[:40]}"
        room = min(limits.NAME_PART_BYTES, limits.NAME_BYTES - len(f"{folder}/".encode())) - len(ending.encode())
        yield f"{folder}{slash}{stem.encode()[: max(room, 1)].decode(errors='ignore')}{ending}"


@contextmanager
def _unless_changed() -> Iterator[None]:
    try:
        yield
    except (FileNotFoundError, FileExistsError):
        raise Changed from None


def _write_new(path: Path, data: bytes, mode: int | None) -> None:
    with path.open("xb") as stream:
        if mode is not None:
            path.chmod(mode)
        stream.write(data)
        stream.flush()
        os.fsync(stream.fileno())


def _move_new(source: Path, target: Path) -> None:
    """A rename that raises FileExistsError rather than replace a file."""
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
    if not _rename_with(held, path, _EXCHANGE):
        path.rename(old := held.with_suffix(".old"))
        _move_new(held, path)
        old.rename(held)


def _rename_with(source: Path, target: Path, flag: int) -> bool:
    """A rename with a flag, which `os` cannot pass. False if the system or the disk lacks it."""
    if sys.platform == "linux" and hasattr(_libc, "renameat2"):
        failed = _libc.renameat2(_AT_FDCWD, bytes(source), _AT_FDCWD, bytes(target), flag)
    elif sys.platform == "darwin":
        failed = _libc.renamex_np(bytes(source), bytes(target), flag)
    else:
        return False
    if failed and (code := ctypes.get_errno()) not in (errno.EINVAL, errno.ENOSYS, errno.ENOTSUP):
        raise OSError(code, os.strerror(code))
    return not failed
