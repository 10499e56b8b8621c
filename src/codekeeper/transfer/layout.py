"""This module gives saved files names under which a folder or a ZIP can hold them all."""

from collections.abc import Container, Iterator, Sequence
from itertools import count
from pathlib import PurePosixPath

from codekeeper import limits
from codekeeper.transfer.rules import is_dot_name

_SUFFIX_CHARS = 40


def parent_folders(name: str) -> Iterator[str]:
    """Yield the folders that a name lies in, the innermost first, each without a last slash."""
    folder = name.rpartition("/")[0]
    while folder:
        yield folder
        folder = folder.rpartition("/")[0]


def laid_out(names: Sequence[str], disarmed: Container[str] = ()) -> dict[str, str]:
    """Return the path for each name, which is nearly always the name itself.

    A file that has a folder's name gets ` (file)` added. In a name among `disarmed`, each leading dot becomes `dot-`,
    so that no program takes the file for its own settings.
    """
    paths = {name: name for name in names if name not in disarmed}
    renamed = {name: _without_dots(name) for name in names if name in disarmed}
    folders = {folder for path in (*paths, *renamed.values()) for folder in parent_folders(path)}
    renamed |= {name: name for name in paths if name in folders}
    taken = folders | set(paths)
    for name, wanted in renamed.items():
        paths[name] = next(path for path in _alternatives(wanted) if path not in taken)
        taken.add(paths[name])
    return paths


def marked(name: str, mark: str) -> str:
    """Return a name with a mark before its suffix. The stem is cut if the name would be too long."""
    folder, slash, last = name.rpartition("/")
    path = PurePosixPath(last)
    ending = mark + path.suffix[:_SUFFIX_CHARS]
    room = min(limits.NAME_PART_BYTES, limits.NAME_BYTES - len(f"{folder}/".encode())) - len(ending.encode())
    stem = path.stem.encode()[: max(room, 1)].decode(errors="ignore")
    return f"{folder}{slash}{stem}{ending}"


def _without_dots(name: str) -> str:
    parts = []
    for part in name.split("/"):
        if is_dot_name(part):
            part = "dot-" + part.removeprefix(".")
        parts.append(part)
    return "/".join(parts)


def _alternatives(name: str) -> Iterator[str]:
    yield name
    yield marked(name, " (file)")
    for number in count(2):
        yield marked(name, f" (file {number})")
