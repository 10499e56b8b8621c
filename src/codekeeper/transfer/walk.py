"""Finding the files to import, by the rules of .gitignore as git applies them, and the name that each gets."""

import os
import re
import stat
import unicodedata
from collections import defaultdict
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, replace
from itertools import accumulate
from pathlib import Path
from typing import Self

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from codekeeper.git.checkout import read_checkout
from codekeeper.refusal import Refusal
from codekeeper.text.decoding import decode
from codekeeper.text.names import clean_name
from codekeeper.text.secrets import SecretPaths
from codekeeper.transfer.disk import OWN_FOLDER, Outcome, Status, is_git, is_within


@dataclass(frozen=True)
class _Rule:
    # The folder of its .gitignore, ending in a slash.
    base: str
    expression: re.Pattern[str]
    ignores: bool
    folders_only: bool

    def matches(self, path: str, is_folder: bool) -> bool:
        # pathspec also matches whatever lies below a match, and marks that with a group. Git judges each entry alone.
        found = (is_folder or not self.folders_only) and self.expression.search(path.removeprefix(self.base))
        return bool(found and found.lastgroup is None)


@dataclass(frozen=True)
class Ignores:
    """Paths here are absolute, with no link in them."""

    # The first that matches decides.
    rules: tuple[_Rule, ...] = ()
    # The checkout's tracked files, and the folders that they are in. No rule hides these.
    tracked: frozenset[str] = frozenset()
    # Within an ignored folder that was entered for its tracked files.
    hides_the_rest: bool = False

    @classmethod
    def above(cls, folder: Path) -> Self:
        """The rules that a folder inherits within its git checkout. One that they ignore was asked for regardless."""
        lineage = [folder, *folder.parents]
        top = next((index for index, each in enumerate(lineage) if (each / ".git").exists()), 0)
        ignores = cls()
        for index in range(top, 0, -1):
            ignores = ignores.entering(lineage[index])
            if ignores._matches(lineage[index - 1], is_folder=True):
                return cls()
        return ignores

    def entering(self, folder: Path) -> Self:
        base, source = folder.as_posix().rstrip("/") + "/", folder / ".gitignore"
        sources = [] if source.is_symlink() else [source]
        within = replace(self, hides_the_rest=self._matches(folder, is_folder=True))
        if (folder / ".git").exists() and (checkout := read_checkout(folder)):
            folders = {parent for path in checkout.tracked for parent in accumulate(path.split("/"), "{}/{}".format)}
            within = type(self)(tracked=frozenset(_composed(base + path) for path in folders))
            sources += checkout.exclude_files
        texts = (decode(each.read_bytes(), strict=False).text for each in sources if each.is_file())
        rules = (_parse(line.removesuffix("\r"), base) for text in texts for line in reversed(text.split("\n")))
        return replace(within, rules=(*filter(None, rules), *within.rules))

    def hides(self, path: Path, *, is_folder: bool) -> bool:
        return self._matches(path, is_folder) and _composed(path.as_posix()) not in self.tracked

    def _matches(self, path: Path, is_folder: bool) -> bool:
        spelled = path.as_posix()
        return self.hides_the_rest or next(
            (rule.ignores for rule in self.rules if rule.matches(spelled, is_folder)), False
        )


def _composed(path: str) -> str:
    return unicodedata.normalize("NFC", path)


def _parse(line: str, base: str) -> _Rule | None:
    """None for a comment, a blank line, or a pattern that git too would let match nothing."""
    folders_only = line.rstrip(" ").endswith("/")
    try:
        pattern = GitIgnoreSpecPattern(line.rstrip(" ").removesuffix("/") if folders_only else line)
    except (ValueError, re.error):
        return None
    return _Rule(base, pattern.regex, bool(pattern.include), folders_only) if pattern.regex else None


@dataclass(frozen=True)
class Source:
    path: Path
    name: str


@dataclass(frozen=True)
class _Entry:
    # As the user would spell it, and with no link in it.
    path: Path
    real: Path
    name: str
    mode: int

    @property
    def is_folder(self) -> bool:
        return stat.S_ISDIR(self.mode)


@dataclass(frozen=True)
class Walk:
    prefix: str
    secrets: SecretPaths
    own_paths: frozenset[Path]

    def over(self, paths: Sequence[Path]) -> list[Source | Outcome]:
        """A link that is among `paths` is followed, and no other. Raises OSError if one of them is not there."""
        roots = [_Entry(path, mode=path.stat().st_mode, real=path.resolve(), name="") for path in paths]
        return _without_clashes([found for root in roots for found in self._root(root)])

    def _root(self, root: _Entry) -> Iterator[Source | Outcome]:
        if is_within(root.real, self.own_paths):
            yield Outcome(Status.SKIPPED, str(root.path), "CodeKeeper's own data")
        elif any(map(is_git, root.real.parts)):
            yield Outcome(Status.SKIPPED, str(root.path), "git's own data")
        elif root.is_folder:
            yield from self._tree(root)
        else:
            file = _Entry(root.path, root.real, root.path.name, root.mode)
            yield self._skipped(file, Ignores()) or self._named(file)

    def _tree(self, root: _Entry) -> Iterator[Source | Outcome]:
        pending = [(root, Ignores.above(root.real))]
        while pending:
            folder, inherited = pending.pop()
            try:
                ignores, entries = inherited.entering(folder.real), _entries(folder)
            except OSError as error:
                yield Outcome(Status.FAILED, str(folder.path), f"{error.strerror}.")
                continue
            below = []
            for entry in entries:
                if skipped := self._skipped(entry, ignores):
                    yield skipped
                elif entry.is_folder:
                    below.append((entry, ignores))
                else:
                    yield self._named(entry)
            pending.extend(reversed(below))

    def _skipped(self, entry: _Entry, ignores: Ignores) -> Outcome | None:
        if is_git(entry.path.name):
            reason = "git's own data"
        elif entry.real in self.own_paths or entry.path.name == OWN_FOLDER:
            reason = "CodeKeeper's own data"
        elif ignores.hides(entry.real, is_folder=entry.is_folder):
            reason = "ignored by .gitignore"
        elif self.secrets.hides(entry.path.name) or self.secrets.hides(entry.real.name):
            reason = "its name suggests a secret"
        elif stat.S_ISLNK(entry.mode):
            reason = "a symbolic link"
        elif not entry.is_folder and not stat.S_ISREG(entry.mode):
            reason = "not a regular file"
        else:
            return None
        return Outcome(Status.SKIPPED, f"{entry.path}{os.sep if entry.is_folder else ''}", reason)

    def _named(self, file: _Entry) -> Source | Outcome:
        # The store would trim the space, and export would then write another file.
        if file.name != file.name.strip():
            return Outcome(Status.SKIPPED, str(file.path), "A file name cannot start or end with a space.")
        try:
            return Source(file.path, clean_name(self.prefix + file.name))
        except Refusal as refusal:
            return Outcome(Status.SKIPPED, str(file.path), refusal.hint)


def _entries(folder: _Entry) -> list[_Entry]:
    within = f"{folder.name}/" if folder.name else ""
    return [
        _Entry(path, folder.real / path.name, within + path.name, path.lstat().st_mode)
        for path in sorted(folder.path.iterdir())
    ]


def _without_clashes(found: list[Source | Outcome]) -> list[Source | Outcome]:
    """Of different files with one name none goes in, since either choice would be a guess."""
    by_name = defaultdict[str, list[Source]](list)
    settled: list[Source | Outcome] = []
    for each in found:
        if isinstance(each, Source):
            by_name[each.name].append(each)
        else:
            settled.append(each)
    for name, sources in by_name.items():
        if len(sources) == 1 or len({source.path.resolve() for source in sources}) == 1:
            settled.append(sources[0])
        else:
            reason = f"{len(sources)} paths give the name {name}. Import them one by one, each with a --prefix."
            settled.extend(Outcome(Status.FAILED, str(source.path), reason) for source in sources)
    return settled
