"""This module finds the file that a link means: by Obsidian's rules in a vault, and by GitHub's elsewhere."""

import posixpath
import unicodedata
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterable, Mapping
from functools import cached_property

from codekeeper.text.links.roots import Root, folder_of, folders_of, root_of
from codekeeper.text.links.syntax import Link, Syntax
from codekeeper.text.markup.sections import is_markdown

RELATIVE_STARTS = ("./", "../")


def name_key(path: str) -> str:
    """Return what a link's path and the name of the file or folder that it means have in common."""
    return fold(without_suffix(posixpath.normpath(path).rpartition("/")[2]))


def without_suffix(name: str) -> str:
    """Return a name without its suffix, if that is one of Markdown's."""
    if is_markdown(name):
        return name.rpartition(".")[0]
    return name


def fold(name: str) -> str:
    """Return a name in the form in which all its cases are equal."""
    if name.isascii():
        return name.lower()
    return unicodedata.normalize("NFC", name.casefold())


class Targets:
    """Targets are the files and folders that links can lead to. A folder's name ends in a slash, and the top is `/`."""

    def __init__(self, files: Iterable[str], roots: Mapping[str, bool]) -> None:
        self.files = frozenset(files)
        # Whether each is a vault, by its folder.
        self.roots = roots
        self._roots_by_folder: dict[str, Root] = {}
        self._endings: dict[str, list[tuple[str, str]]] = {}
        self._shortest: dict[tuple[str, str], dict[str, list[str]]] = {}
        self._nearest: dict[tuple[str, str], dict[str, tuple[int, bool, str]]] = {}

    @cached_property
    def names(self) -> frozenset[str]:
        """Return the names of the files and of their folders."""
        holders = set(map(folder_of, self.files))
        return self.files.union(folder or "/" for holder in holders for folder in folders_of(holder))

    def root_of(self, page: str) -> Root:
        """Return the root within which a page's links are resolved."""
        folder = folder_of(page)
        if folder not in self._roots_by_folder:
            self._roots_by_folder[folder] = root_of(self.roots, folder)
        return self._roots_by_folder[folder]

    def resolve(self, page: str, link: Link) -> str | None:
        """Return the name of the file or folder that a link means, if there is one."""
        return next(iter(self.candidates(page, link.path, link.syntax)), None)

    def candidates(self, page: str, path: str, syntax: Syntax) -> list[str]:
        """Return what a path means on a page. There are several only where Obsidian might take any of them."""
        if not path:
            return [page]
        root = self.root_of(page)
        if syntax == "card":
            return self._by_place(page, root, f"/{path}", is_caseless=False)
        if root.is_vault:
            found = self._in_vault(page, root, path)
            if found or syntax == "wiki":
                return found
        elif syntax == "wiki" and not path.startswith(("/", *RELATIVE_STARTS)):
            return self._nearest_ending_in(page, root, path)
        return self._by_place(page, root, path, is_caseless=syntax == "wiki")

    # GitHub's rules

    def _by_place(self, page: str, root: Root, path: str, *, is_caseless: bool) -> list[str]:
        """Follow a path from the page's folder, or after a slash from the top."""
        if not path.startswith("/"):
            bases = [folder_of(page)]
        elif root.is_recorded:
            bases = [root.folder]
        else:
            # The folder that the page's author knew as the top may be any of these.
            bases = folders_of(page)
        for base in bases:
            inside = posixpath.normpath(f"./{base.removeprefix(root.folder)}{path}")
            if inside == ".":
                return [root.folder or "/"]
            place = root.folder + inside
            if is_caseless:
                found = self._named(place)
            elif _spells_folder(path):
                found = list(self.names & {f"{place}/"})
            else:
                found = [name for name in (place, f"{place}.md", f"{place}/") if name in self.names]
            if found:
                return found[:1]
        return []

    def _nearest_ending_in(self, page: str, root: Root, path: str) -> list[str]:
        """Take the fewest steps from the page's folder; then the fewest of them up, and then the same case."""
        nearest = self._nearest.get((root.folder, path))
        if nearest is None:
            names = [name for name in self._ending_in(f"/{path}") if name.startswith(root.folder)]
            if len(self._by_key.get(name_key(path), ())) <= 1:
                return names[:1]
            nearest = {}
            for name in names:
                for down, folder in enumerate(reversed(folders_of(name))):
                    rank = down, not _is_spelt(name, path), name
                    nearest[folder] = min(rank, nearest.get(folder, rank))
            self._nearest[root.folder, path] = nearest

        ranks = []
        for up, folder in enumerate(reversed(folders_of(page))):
            if folder in nearest:
                down, _, name = nearest[folder]
                ranks.append((up + down, up, name))
        if not ranks:
            return []
        _, _, name = min(ranks)
        return [name]

    # Obsidian's rules

    def _in_vault(self, page: str, root: Root, path: str) -> list[str]:
        """Take the path from the vault's top, or else as the end of a name, first among those below the page."""
        if _spells_folder(path):
            return []
        inside = path.removeprefix("/")
        if path.startswith(RELATIVE_STARTS):
            # A step up from the vault's top stays there.
            inside = posixpath.normpath(f"/{folder_of(page).removeprefix(root.folder)}{path}").lstrip("/")
        exact = [name for name in self._named(root.folder + inside) if _is_vault_target(name, root)]
        if exact or path.startswith("/"):
            return exact[:1]

        shortest = self._shortest.get((root.folder, inside))
        if shortest is None:
            shortest = self._shortest_by_folder(root, inside)
            self._shortest[root.folder, inside] = shortest
        return shortest.get(folder_of(page)) or shortest.get(root.folder, [])

    def _shortest_by_folder(self, root: Root, path: str) -> dict[str, list[str]]:
        """Return, for each folder, the shortest names below it that end in the path."""
        ending = fold(path)
        names = []
        for name in self._ending_in(path):
            inside = fold(name.removeprefix(root.folder))
            if _is_vault_target(name, root) and (inside.endswith(ending) or without_suffix(inside).endswith(ending)):
                names.append(name)
        # `a.txt` means that file before it means `a.txt.md`.
        names = [name for name in names if fold(name).endswith(ending)] or names

        shortest: dict[str, list[str]] = {}
        for name in sorted(names, key=lambda name: (len(name), not _is_spelt(name, path), name)):
            for folder in folders_of(name):
                held = shortest.setdefault(folder, [])
                if not held or len(held[0]) == len(name):
                    held.append(name)
        return shortest

    # Looking names up

    @cached_property
    def _by_key(self) -> dict[str, list[str]]:
        by_key = defaultdict(list)
        for name in self.files:
            by_key[fold(without_suffix(name.rpartition("/")[2]))].append(name)
        return by_key

    def _named(self, place: str) -> list[str]:
        """Return the files of that name in any case, with or without Markdown's suffix, the closest spelling first."""
        found = self._ending_in(f"\0/{place}")
        return sorted(found, key=lambda name: (fold(name) != fold(place), not _is_spelt(name, place), name))

    def _ending_in(self, path: str) -> list[str]:
        """Return the files whose names end so, in any case. Every name is taken to start with NUL and a slash."""
        key = name_key(path)
        endings = self._endings.get(key)
        if endings is None:
            # Written backwards and sorted, names with one ending stand together, however many share their last part.
            reversed_names = set()
            for name in self._by_key.get(key, ()):
                for form in (name, without_suffix(name)):
                    reversed_names.add((f"\0/{fold(form)}"[::-1], name))
            endings = sorted(reversed_names)
            self._endings[key] = endings
        backwards = fold(path)[::-1]
        first = bisect_left(endings, (backwards,))
        last = bisect_left(endings, (backwards + "\U0010ffff",))
        return [name for _, name in endings[first:last]]


def _spells_folder(path: str) -> bool:
    """Tell whether a path can only mean a folder, as `docs/`, `.` and `..` do."""
    return posixpath.basename(path) in ("", ".", "..")


def _is_vault_target(name: str, root: Root) -> bool:
    """Tell whether a file is in the vault and has a suffix, since Obsidian links to none without one."""
    return name.startswith(root.folder) and "." in name.rpartition("/")[2]


def _is_spelt(name: str, path: str) -> bool:
    """Tell whether a name ends in the path in exactly that case."""
    return name.endswith(path) or without_suffix(name).endswith(path)
