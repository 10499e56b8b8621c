"""A root is a folder that was synced or imported. The links of its pages lead only to files inside it."""

from collections.abc import Mapping
from typing import NamedTuple


class Root(NamedTuple):
    """A root is the folder that a page knows as the top, and whose rules its links follow."""

    # With its slash. The store's own top is empty.
    folder: str
    is_vault: bool = False
    # False for a page that lies in no root, and so can link to any file.
    is_recorded: bool = True


NO_ROOT = Root("", is_recorded=False)


def root_of(roots: Mapping[str, bool], folder: str) -> Root:
    """Return the root of the pages in a folder, given whether each recorded root is a vault.

    It is the innermost vault, so that syncing or importing a part of a vault changes no link. Where there is no vault,
    it is the innermost root.
    """
    around = [Root(each, roots[each]) for each in folders_of(folder) if each in roots]
    return max(around, key=lambda root: (root.is_vault, len(root.folder)), default=NO_ROOT)


def folder_of(name: str) -> str:
    """Return the folder that a file is in, with its slash."""
    return name[: name.rfind("/") + 1]


def folders_of(name: str) -> list[str]:
    """Return the folders that a name is in, from the top one, which is empty."""
    folders = [""]
    for part in name.split("/")[:-1]:
        folders.append(f"{folders[-1]}{part}/")
    return folders
