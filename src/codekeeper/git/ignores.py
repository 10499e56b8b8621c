"""This module asks the git program which paths of a folder it ignores."""

import codecs
import os
import tempfile
import unicodedata
from collections import defaultdict
from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from codekeeper.git.command import Git, GitFailure
from codekeeper.refusal import Refusal

TIMEOUT_SECONDS = 120
# A checkout's configuration may name programs. With no monitor and no protocol, git starts none of them.
_CONFIG = ("core.fsmonitor=",)
_ENVIRONMENT = {"GIT_ALLOW_PROTOCOL": "", "GIT_FLUSH": "0"}
_NO_REPOSITORY = ("not a git repository", "invalid gitfile format")


@dataclass(frozen=True)
class _WorkTree:
    """A work tree is a folder from which ignore rules hold. Without a repository, only its .gitignore files count."""

    top: Path
    has_repository: bool


class GitIgnores:
    """This class knows what git ignores under one folder. With no checkout or .gitignore, it never starts git.

    Each path is judged by the innermost checkout that it is in. If git is needed and cannot answer, that is a
    refusal: a guess could carry off a file that was meant to stay.
    """

    def __init__(self, root: Path) -> None:
        self._root = root
        self._work_trees: dict[str, _WorkTree | None] = {}
        self._links: dict[str, bool] = {"": False}
        self._tracked: dict[_WorkTree, set[str]] = {}

    def among(self, paths: Iterable[str]) -> set[str]:
        """Return those of these paths that git ignores. They are relative to the root, and need not exist."""
        try:
            groups = self._by_work_tree(paths)
            ignored: set[str] = set()
            inner = {}
            for work_tree, group in groups.items():
                ignored.update(self._ignored(work_tree, group))
                if self._root in work_tree.top.parents:
                    inner[work_tree.top.relative_to(self._root).as_posix()] = group
            # A checkout within the folder knows nothing of a rule outside it that ignores it whole.
            if inner:
                for top in self.among(inner):
                    ignored.update(inner[top])
            return ignored
        except GitFailure as failure:
            hint = f"Git could not say which files it ignores in {self._root}: {failure}"
            raise Refusal("ignores_unknown", hint) from None

    def note_listing(self, folder: str, names: Iterable[str]) -> None:
        """Take in what a walk found in a folder, which spares looking there for git's files."""
        self._links[folder] = False
        parent = folder.rpartition("/")[0]
        has_git_files = any(name[:4].lower() == ".git" for name in names)
        if parent in self._work_trees and not has_git_files:
            self._work_trees[folder] = self._work_trees[parent]

    def _by_work_tree(self, paths: Iterable[str]) -> dict[_WorkTree, list[str]]:
        """Group paths by the work tree that judges them, and leave out those that none does."""
        groups = defaultdict(list)
        for path in paths:
            folder = path.rpartition("/")[0]
            # Git refuses to judge a path that leads through a link. Nothing is carried through one either.
            if self._leads_through_link(folder):
                continue
            work_tree = self._work_tree_of(folder)
            if work_tree:
                groups[work_tree].append(path)
        return groups

    def _leads_through_link(self, folder: str) -> bool:
        if folder not in self._links:
            parent = folder.rpartition("/")[0]
            self._links[folder] = self._leads_through_link(parent) or os.path.islink(self._root / folder)  # noqa: PTH114
        return self._links[folder]

    def _work_tree_of(self, folder: str) -> _WorkTree | None:
        if folder not in self._work_trees:
            self._work_trees[folder] = self._find_work_tree(folder)
        return self._work_trees[folder]

    def _find_work_tree(self, folder: str) -> _WorkTree | None:
        path = self._root / folder
        has_rules = _has_ignore_file(path)
        if _is_checkout(path):
            return _WorkTree(path, has_repository=True)
        outer = self._work_tree_around(folder)
        if outer is None and has_rules:
            return _WorkTree(self._root, has_repository=False)
        return outer

    def _work_tree_around(self, folder: str) -> _WorkTree | None:
        if folder:
            return self._work_tree_of(folder.rpartition("/")[0])
        return self._checkout_above()

    def _checkout_above(self) -> _WorkTree | None:
        """Return the checkout that the root lies in, unless it ignores the root, which the person named regardless."""
        top = next(filter(_is_checkout, self._root.parents), None)
        if top is None:
            return None
        checkout = _WorkTree(top, has_repository=True)
        if _matching(checkout, [self._root.relative_to(top).as_posix()]):
            return None
        return checkout

    def _ignored(self, work_tree: _WorkTree, paths: list[str]) -> list[str]:
        root = self._root.as_posix().rstrip("/") + "/"
        top = work_tree.top.as_posix().rstrip("/") + "/"
        by_path_from_top = {(root + path).removeprefix(top): path for path in paths}
        matching = _matching(work_tree, by_path_from_top)
        if matching and work_tree.has_repository:
            if work_tree not in self._tracked:
                self._tracked[work_tree] = _tracked_paths(work_tree)
            matching = [path for path in matching if unicodedata.normalize("NFC", path) not in self._tracked[work_tree]]
        return [by_path_from_top[path] for path in matching]


def _matching(work_tree: _WorkTree, paths: Iterable[str]) -> list[str]:
    """Return the paths that a rule matches, tracked or not. With the index, git would search all of it for each."""
    # The dot keeps git from reading a leading colon as an instruction.
    asked = b"".join(b"./" + os.fsencode(path) + b"\0" for path in paths)
    with _git_in(work_tree) as git:
        arguments = ("-C", str(work_tree.top), "--work-tree=.", "check-ignore", "--no-index", "--stdin", "-z")
        return [os.fsdecode(path[2:]) for path in git.records(*arguments, end=b"\0", stdin=asked)]


def _tracked_paths(checkout: _WorkTree) -> set[str]:
    """Return a checkout's tracked files and the folders that they are in. No rule hides these."""
    tracked = set()
    with _git_in(checkout) as git:
        for record in git.records("-C", str(checkout.top), "--work-tree=.", "ls-files", "-z", end=b"\0"):
            path = unicodedata.normalize("NFC", os.fsdecode(record))
            while path and path not in tracked:
                tracked.add(path)
                path = path.rpartition("/")[0]
    return tracked


@contextmanager
def _git_in(work_tree: _WorkTree) -> Iterator[Git]:
    """Yield git for a work tree. A folder that has no repository borrows an empty one."""
    # check-ignore exits with 1 when nothing is ignored.
    statuses = (0, 1)
    if work_tree.has_repository:
        yield Git(work_tree.top / ".git", TIMEOUT_SECONDS, _CONFIG, _ENVIRONMENT, statuses)
        return
    with tempfile.TemporaryDirectory() as scratch:
        empty = Path(scratch)
        (empty / "objects").mkdir()
        (empty / "refs").mkdir()
        (empty / "HEAD").write_text("ref: refs/heads/main\n")
        config = (*_CONFIG, f"core.excludesFile={os.devnull}", f"core.ignoreCase={_ignores_case(work_tree.top)}")
        yield Git(empty, TIMEOUT_SECONDS, config, _ENVIRONMENT, statuses)


def _ignores_case(folder: Path) -> bool:
    """Tell whether the disk finds a name in another case, as `git init` does."""
    names = os.listdir(folder)  # noqa: PTH208
    other_case = next((name.swapcase() for name in names if name.swapcase() != name), None)
    return other_case is not None and other_case not in names and os.path.lexists(folder / other_case)


def _is_checkout(folder: Path) -> bool:
    if not os.path.lexists(folder / ".git"):
        return False
    try:
        Git(folder / ".git", TIMEOUT_SECONDS, _CONFIG, _ENVIRONMENT).run("rev-parse", "--git-dir")
    except GitFailure as failure:
        if any(words in str(failure) for words in _NO_REPOSITORY):
            return False
        raise
    return True


def _has_ignore_file(folder: Path) -> bool:
    """Tell whether a folder has a .gitignore. Git passes over one that it cannot read, so that is an error here."""
    path = folder / ".gitignore"
    if not os.path.isfile(path):  # noqa: PTH113
        return False
    with path.open("rb") as stream:
        if stream.read(2) in (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE):
            raise Refusal("ignores_unknown", f"{path} is in UTF-16, which git cannot read. Save it as UTF-8.")
    return True
