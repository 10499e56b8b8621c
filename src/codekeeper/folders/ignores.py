"""The rules of .gitignore files, as git applies them."""

import re
from dataclasses import dataclass
from pathlib import Path
from typing import Self

from pathspec.patterns.gitignore.spec import GitIgnoreSpecPattern

from codekeeper.text.decoding import decode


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

    @classmethod
    def above(cls, folder: Path) -> Self:
        """The rules that a folder inherits within its git checkout. One that they ignore was asked for regardless."""
        lineage = [folder, *folder.parents]
        top = next((index for index, each in enumerate(lineage) if (each / ".git").exists()), 0)
        ignores = cls()
        for index in range(top, 0, -1):
            ignores = ignores.entering(lineage[index])
            if ignores.hides(lineage[index - 1], is_folder=True):
                return cls()
        return ignores

    def entering(self, folder: Path) -> Self:
        source = folder / ".gitignore"
        if source.is_symlink() or not source.is_file():
            return self
        lines = decode(source.read_bytes(), strict=False).text.split("\n")
        rules = (_parse(line.removesuffix("\r"), folder.as_posix().rstrip("/") + "/") for line in reversed(lines))
        return type(self)((*filter(None, rules), *self.rules))

    def hides(self, path: Path, *, is_folder: bool) -> bool:
        spelled = path.as_posix()
        return next((rule.ignores for rule in self.rules if rule.matches(spelled, is_folder)), False)


def _parse(line: str, base: str) -> _Rule | None:
    """None for a comment, a blank line, or a pattern that git too would let match nothing."""
    folders_only = line.rstrip(" ").endswith("/")
    try:
        pattern = GitIgnoreSpecPattern(line.rstrip(" ").removesuffix("/") if folders_only else line)
    except (ValueError, re.error):
        return None
    return _Rule(base, pattern.regex, bool(pattern.include), folders_only) if pattern.regex else None
