"""Writing saved files into a folder, each whole or not at all, and nowhere else."""

import os
import secrets
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from functools import reduce
from pathlib import Path

from codekeeper.folders.outcomes import Outcome, Status
from codekeeper.folders.places import fold, is_git, is_within
from codekeeper.refusal import Refusal
from codekeeper.store.database import Reader
from codekeeper.store.files import File, content_of
from codekeeper.store.imports import origin_of
from codekeeper.text.decoding import encode


class Export:
    def __init__(self, folder: Path, prefix: str, own_paths: frozenset[Path], *, force: bool) -> None:
        self._folder = folder
        # The folder itself may be a link: the user named it.
        self._root = Path(os.path.realpath(folder))
        self._prefix = prefix
        self._own_paths = own_paths
        self._force = force
        self._written = defaultdict[str, dict[str, Path]](dict)
        self._spellings: dict[Path, dict[str, str]] = {}

    def run(self, reader: Reader, files: Iterable[File]) -> Iterator[Outcome]:
        """`files` come in the order of their names, so of `a` and `a/b` it is always `a` that is written."""
        self._check_place(self._root)
        self._root.mkdir(parents=True, exist_ok=True)
        for file in files:
            name = file.name.removeprefix(self._prefix)
            path = str(self._folder / name)
            try:
                yield Outcome(self._export(name, _bytes_of(reader, file)), path)
            except Refusal as refusal:
                yield Outcome(Status.FAILED, path, refusal.hint)
            except OSError as error:
                yield Outcome(Status.FAILED, path, f"{error.strerror}.")

    def _export(self, name: str, data: bytes) -> Status:
        target = self._target(name)
        status = self._put(target, data)
        self._written[fold(name)][name] = target
        return status

    def _target(self, name: str) -> Path:
        parts = tuple(name.split("/"))
        # On Windows a backslash or a drive letter in a name would lead elsewhere.
        if self._root.joinpath(*parts).parts != self._root.parts + parts:
            raise _unsafe("On this system its name is not a path within the folder.")
        target = reduce(self._as_on_disk, parts, self._root)
        self._check_place(target)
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

    def _check_place(self, path: Path) -> None:
        if any(map(is_git, path.parts)):
            raise _unsafe("Nothing is written into .git.")
        if is_within(path, self._own_paths):
            raise _unsafe("Nothing is written among CodeKeeper's own data.")

    def _enter(self, folder: Path) -> None:
        if not os.path.lexists(folder):
            folder.mkdir()
        elif not stat.S_ISDIR(folder.lstat().st_mode):
            kind = "a symbolic link, which is never followed" if folder.is_symlink() else "not a folder"
            raise _unsafe(f"{folder.relative_to(self._root)} is {kind}.")

    def _put(self, target: Path, data: bytes) -> Status:
        if not os.path.lexists(target):
            _replace(target, data, None)
            return Status.ADDED
        existing = target.lstat()
        if not stat.S_ISREG(existing.st_mode):
            raise _unsafe("A folder, a link or a device is in its place.")
        if existing.st_size == len(data) and target.read_bytes() == data:
            return Status.UNCHANGED
        if not self._force:
            raise Refusal("file_exists", "The file on disk differs, so it is left as it is. --force overwrites it.")
        _replace(target, data, stat.S_IMODE(existing.st_mode) & 0o777)
        return Status.UPDATED


def _bytes_of(reader: Reader, file: File) -> bytes:
    content, origin = content_of(reader, file), origin_of(reader, file)
    return encode(content.text, origin.encoding, origin.bom) if origin else content.data


def _replace(target: Path, data: bytes, old_mode: int | None) -> None:
    draft = target.with_name(f".codekeeper-{secrets.token_hex(8)}")
    try:
        with draft.open("xb") as stream:
            if old_mode is not None:
                draft.chmod(old_mode)
            stream.write(data)
            if old_mode is not None:
                # A power cut must not leave an empty file where the old one was.
                stream.flush()
                os.fsync(stream.fileno())
        draft.replace(target)
    except BaseException:
        draft.unlink(missing_ok=True)
        raise


def _unsafe(hint: str) -> Refusal:
    return Refusal("unsafe_path", hint)
