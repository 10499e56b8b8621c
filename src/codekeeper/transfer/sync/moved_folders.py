"""This module tells a moved folder from files that were taken out of one. Only the first takes its shares along."""

from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from pathlib import Path

from codekeeper.text.names import folders_above


def moved_folders(root: Path, new_names: Mapping[str, str], other_names: Sequence[str]) -> dict[str, str]:
    """Return, by a renamed file's old name, the outermost folder that it moved with.

    Such a folder is gone from the disk, and none of the round's other files is where it went.
    """
    if not new_names:
        return {}
    carried = Counter(move for old, new in new_names.items() for move in _possible_moves(old, new))
    in_folder = Counter(folder for name in (*new_names.values(), *other_names) for folder in folders_above(name))
    whole = {
        (old, new) for (old, new), count in carried.items() if count == in_folder[new] and not (root / old).exists()
    }
    found = {}
    for old, new in new_names.items():
        folders = [move[0] for move in _possible_moves(old, new) if move in whole]
        if folders:
            found[old] = folders[0]
    return found


def _possible_moves(old: str, new: str) -> Iterator[tuple[str, str]]:
    """Yield the old and the new name of each folder whose move would explain a rename, outermost first."""
    for folder in folders_above(old):
        inner_name = old.removeprefix(folder)
        if new.endswith(f"/{inner_name}"):
            yield folder, new.removesuffix(inner_name)
