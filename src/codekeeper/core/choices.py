"""This module finds the files that a person may mean by what they typed, where typing a whole name is a chore."""

import re
from dataclasses import dataclass

from codekeeper.core import files, listings
from codekeeper.core.actors import Actor
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File, FileFilter
from codekeeper.text.match.query import folded

_NAME_AND_VERSION = re.compile(r"(.+) v?([1-9][0-9]{0,8})")


@dataclass(frozen=True)
class NamedFile:
    """This is a file that was named exactly, with the number of a version if one followed the name."""

    file: File
    version: int | None = None


def named(actor: Actor, typed: str, *, trashed_too: bool = False) -> NamedFile | None:
    """Return the file that `NAME` or `NAME VERSION` stands for. A name that itself ends in a number comes first."""
    readings: list[tuple[str, int | None]] = [(typed, None)]
    numbered = _NAME_AND_VERSION.fullmatch(typed)
    if numbered:
        readings.append((numbered[1], int(numbered[2])))
    for name, version in readings:
        try:
            return NamedFile(files.get(actor, name, trashed_too=trashed_too), version)
        except Refusal as refusal:
            if refusal.code not in ("not_found", "missing_file_name", "invalid_file_name"):
                raise
    return None


def matching(actor: Actor, typed: str, *, skip: int, limit: int, trashed: bool = False) -> tuple[list[File], int]:
    """Return some of the files whose names hold a text in any case, last changed first, and how many there are."""
    wanted = FileFilter(trashed=trashed)
    if not typed:
        listed = listings.latest(actor, limit, wanted, skip=skip)
        return listed.files, listed.total
    part = folded(typed)
    found = [file for file in listings.by_name(actor, wanted) if part in folded(file.name)]
    found.sort(key=lambda file: (file.updated_at, file.last_event), reverse=True)
    return found[skip : skip + limit], len(found)
