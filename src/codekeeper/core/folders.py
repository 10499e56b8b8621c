"""This module has what import, export and sync share about folders on a disk.

The store remembers what each path held when it was last imported or exported, and so which side has changed since.
"""

import os
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from codekeeper.core.actors import Actor
from codekeeper.refusal import Refusal
from codekeeper.store.content.sources import (
    DiskCopy,
)
from codekeeper.store.identity.rates import RATES_SUFFIX
from codekeeper.transfer.disk import (
    FileOutcome,
    Status,
)

BATCH_FILES = 50


@dataclass(frozen=True)
class Transfer:
    """A transfer is an import or an export of `total` files, whose work is done as `outcomes` is read.

    An import gives an outcome only once it is committed.
    """

    total: int
    outcomes: Iterator[FileOutcome]


def own_paths(actor: Actor) -> frozenset[Path]:
    """Return the data folder and the database's files, which no transfer may touch.

    Even reading these would do harm: closing a SQLite file drops the locks that this process holds on it.
    """
    database = actor.runtime.store.sqlite_file
    paths = {actor.runtime.settings.home.resolve()}
    if database:
        paths |= {Path(f"{database.resolve()}{suffix}") for suffix in ("", "-wal", "-shm", RATES_SUFFIX)}
    return frozenset(paths)


def failed(path: Path, error: Refusal | OSError) -> FileOutcome:
    """Return the outcome of a file that could not be carried."""
    if isinstance(error, OSError):
        return FileOutcome(Status.FAILED, str(path), f"{error.strerror}.")
    return FileOutcome(Status.FAILED, str(path), error.hint, error.remedy)


def last_copy(copies: list[DiskCopy], path: bytes) -> DiskCopy | None:
    """Return the copy at this path, or else one that has left its place, since its folder may have moved here."""
    for copy in copies:
        if copy.path == path:
            return copy
    return next((copy for copy in copies if not os.path.lexists(copy.path)), None)
