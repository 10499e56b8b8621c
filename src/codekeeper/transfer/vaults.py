"""This module finds the Obsidian vaults in a folder on disk."""

from collections.abc import Iterable
from pathlib import Path

from codekeeper.transfer.rules import composed

# Obsidian keeps a vault's settings here.
VAULT_MARK = ".obsidian"


def roots_in(folder: Path, subfolders: Iterable[str]) -> dict[str, bool]:
    """Return the folder itself and the vaults among its subfolders, each with whether it is a vault.

    Names are relative to the folder, and end in a slash.
    """
    roots = {"": False}
    for subfolder in {"", *(each.strip("/") for each in subfolders)}:
        if (folder / subfolder / VAULT_MARK).is_dir():
            roots[composed(f"{subfolder}/".lstrip("/"))] = True
    return roots
