"""This module puts renames in an order in which each finds its new name free."""

import re
import secrets
from collections import defaultdict
from collections.abc import Iterator, Mapping
from typing import NamedTuple

from codekeeper.transfer.layout import marked, parent_folders

_ASIDE_MARK = re.compile(r"\.moving-[0-9a-f]{8}")


class Hop(NamedTuple):
    """A hop is one rename of the file that began as `origin`."""

    origin: str
    to: str
    # False where it only steps aside, to a temporary name.
    is_last: bool


def in_order(moves: Mapping[str, str], *, on_disk: bool) -> Iterator[Hop]:
    """Yield the hops that take each name to its new one. Where files wait for each other, one steps aside first.

    On disk a file can even be in its own way, as when `plan` becomes `plan/index.md`.
    """
    below = defaultdict[str, list[str]](list)
    for name in moves:
        for folder in parent_folders(name):
            below[folder].append(name)
    vacated: set[str] = set()
    for first in moves:
        if first in vacated:
            continue
        # Each of these waits for the next. A dict keeps their order, and finds one quickly.
        waiting = {first: moves[first]}
        while waiting:
            name, target = next(reversed(waiting.items()))
            in_the_way = (target, *parent_folders(target), *below.get(target, ()))
            blockers = (other for other in in_the_way if other in moves and other not in vacated)
            blocker = next((other for other in blockers if on_disk or other != name), None)
            if blocker is None:
                yield Hop(name, target, is_last=True)
                vacated.add(name)
                del waiting[name]
            elif blocker in waiting:
                yield Hop(blocker, _aside(blocker, moves), is_last=False)
                vacated.add(blocker)
            else:
                waiting[blocker] = moves[blocker]


def before_stepping_aside(name: str) -> str:
    """Return the name from which a temporary name was made. Any other is returned as it is."""
    return _ASIDE_MARK.sub("", name)


def _aside(name: str, moves: Mapping[str, str]) -> str:
    """Return a temporary name in the file's own folder, or beside that folder if a file is to take its name."""
    beside = name
    for folder in parent_folders(name):
        if folder == moves[name] or folder in moves.values():
            beside = folder
    return marked(beside, f".moving-{secrets.token_hex(4)}")
