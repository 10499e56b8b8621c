"""This module finds the files to import, and the name that each gets."""

import os
import stat
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from codekeeper.refusal import Refusal
from codekeeper.text.names import clean_name
from codekeeper.transfer.disk import FileOutcome, Status, is_git, is_within
from codekeeper.transfer.includes import Includes
from codekeeper.transfer.rules import DiskRules, Exclusion, composed, name_fault


@dataclass(frozen=True)
class DiskFile:
    """This is a file on disk, with the name that it gets in the store."""

    path: Path
    name: str


@dataclass(frozen=True)
class Walk:
    """A walk goes through the paths that a person gave to import."""

    prefix: str
    includes: Includes
    own_paths: frozenset[Path]

    def over(self, paths: Sequence[Path]) -> list[DiskFile | FileOutcome]:
        """Return each file to import, and an outcome for whatever is passed over.

        A link that is among `paths` is followed, and no other. Raises OSError if one of them is not there.
        """
        return _without_clashes([found for path in paths for found in self._given(path)])

    def _given(self, path: Path) -> Iterator[DiskFile | FileOutcome]:
        mode = path.stat().st_mode
        real = path.resolve()
        if is_within(real, self.own_paths):
            yield _skipped(path, mode, Exclusion.OWN_DATA)
        elif any(map(is_git, real.parts)):
            yield _skipped(path, mode, Exclusion.GIT_DATA)
        elif stat.S_ISDIR(mode):
            yield from self._tree(path, DiskRules(real, self.own_paths, self.includes))
        elif self._looks_secret(path) or self._looks_secret(real):
            yield _skipped(path, mode, Exclusion.SECRET)
        else:
            yield self._file(path, mode, path.name)

    def _looks_secret(self, file: Path) -> bool:
        """Apply the one rule that holds even for a file that the person named."""
        rules = DiskRules(file.parent, self.own_paths, self.includes)
        return rules.by_name(file.name, is_folder=False) is Exclusion.SECRET

    def _tree(self, root: Path, rules: DiskRules) -> Iterator[DiskFile | FileOutcome]:
        folders = [""]
        while folders:
            modes: dict[str, int] = {}
            for folder in folders:
                try:
                    modes |= {folder + path.name: path.lstat().st_mode for path in sorted((root / folder).iterdir())}
                except OSError as error:
                    yield FileOutcome(Status.FAILED, str(root / folder), f"{error.strerror}.")
            excluded = rules.on_disk({name: stat.S_ISDIR(mode) for name, mode in modes.items()})
            folders = []
            for name, mode in modes.items():
                if name in excluded:
                    yield _skipped(root / name, mode, excluded[name])
                elif stat.S_ISDIR(mode):
                    folders.append(f"{name}/")
                else:
                    yield self._file(root / name, mode, name)

    def _file(self, path: Path, mode: int, name: str) -> DiskFile | FileOutcome:
        if stat.S_ISLNK(mode):
            return _skipped(path, mode, "a symbolic link")
        if not stat.S_ISREG(mode):
            return _skipped(path, mode, "not a regular file")
        fault = name_fault(composed(name))
        if fault:
            return _skipped(path, mode, fault)
        try:
            return DiskFile(path, clean_name(self.prefix + name))
        except Refusal as refusal:
            return _skipped(path, mode, refusal.hint)


def _skipped(path: Path, mode: int, reason: str) -> FileOutcome:
    if stat.S_ISDIR(mode):
        return FileOutcome(Status.SKIPPED, f"{path}{os.sep}", reason)
    return FileOutcome(Status.SKIPPED, str(path), reason)


def _without_clashes(found: list[DiskFile | FileOutcome]) -> list[DiskFile | FileOutcome]:
    """Fail the different files that would get one name, since either choice would be a guess."""
    by_name = defaultdict[str, list[DiskFile]](list)
    settled: list[DiskFile | FileOutcome] = []
    for each in found:
        if isinstance(each, DiskFile):
            by_name[each.name].append(each)
        else:
            settled.append(each)
    for name, sources in by_name.items():
        if len(sources) == 1 or len({source.path.resolve() for source in sources}) == 1:
            settled.append(sources[0])
        else:
            reason = f"{len(sources)} paths give the name {name}. Import them one by one, each with a --prefix."
            settled.extend(FileOutcome(Status.FAILED, str(source.path), reason) for source in sources)
    return settled
