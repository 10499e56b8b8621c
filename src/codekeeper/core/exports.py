"""This module exports saved files, into a folder or as a ZIP."""

import hashlib
from collections.abc import Iterator, Sequence
from contextlib import suppress
from functools import partial
from io import RawIOBase
from pathlib import Path
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from codekeeper.core import files, listings
from codekeeper.core.access import reading, space_at, writing
from codekeeper.core.actors import Actor
from codekeeper.core.folders import BATCH_FILES, Transfer, failed, last_copy, own_paths
from codekeeper.refusal import Refusal
from codekeeper.store.admin.authorship import written_by_others
from codekeeper.store.content.files import File, find_by_key
from codekeeper.store.content.sources import (
    DiskCopy,
    copies_of,
    record_copy,
)
from codekeeper.store.spaces import Space
from codekeeper.text.ingest import ingest
from codekeeper.transfer.disk import (
    Destination,
    FileOutcome,
    Status,
    as_folder,
    read_bounded,
)
from codekeeper.transfer.includes import Includes
from codekeeper.transfer.layout import laid_out
from codekeeper.transfer.rules import has_unasked_dot

PLANTED = "an agent or another user wrote this dot file; --include writes it"
# The ZIP format has no earlier date, and keeps a file's mode in the upper half of its attributes.
_EARLIEST_ZIP_TIME = (1980, 1, 1, 0, 0, 0)
_ZIP_FILE_MODE = 0o644 << 16


def export_to(
    actor: Actor, folder: Path, prefix: str = "", *, force: bool = False, include: Sequence[str] = ()
) -> Transfer:
    """Write saved files into a folder. What changed on disk since the last import or export stays, unless forced."""
    prefix = as_folder(prefix)
    listed = listings.in_folder(actor, prefix)
    planted = _planted(actor, listed, prefix, Includes(include))
    paths = laid_out([file.name.removeprefix(prefix) for file in listed])
    destination = Destination(folder, own_paths(actor))

    def outcomes() -> Iterator[FileOutcome]:
        for first in range(0, len(listed), BATCH_FILES):
            written: list[tuple[File, DiskCopy]] = []
            for file in listed[first : first + BATCH_FILES]:
                if file.name in planted:
                    yield FileOutcome(Status.SKIPPED, str(folder / file.name.removeprefix(prefix)), PLANTED)
                    continue
                name = paths[file.name.removeprefix(prefix)]
                note = None
                if prefix + name != file.name:
                    note = f"this is {file.name}, whose name a folder has too"
                check = partial(_check_replaceable, actor, file, force=force)
                try:
                    status, path = destination.put(name, files.original_bytes(actor, file), check)
                except (Refusal, OSError) as error:
                    yield failed(folder / name, error)
                else:
                    written.append((file, DiskCopy(bytes(path), file.name, file.sha256)))
                    yield FileOutcome(status, str(folder / name), note)
            _record_exports(actor, space_at(actor, prefix), written)

    return Transfer(len(listed), outcomes())


def _planted(actor: Actor, listed: list[File], prefix: str, includes: Includes) -> set[str]:
    """Return the names of the dot files that the person neither wrote nor asked for."""
    dotted = [file for file in listed if has_unasked_dot(file.name.removeprefix(prefix), includes)]
    with reading(actor, space_at(actor, prefix)) as reader:
        keys = written_by_others(reader, actor.user.id, [file.key for file in dotted])
    return {file.name for file in dotted if file.key in keys}


def zipped(actor: Actor) -> Iterator[bytes]:
    """Yield a ZIP of every live file, in pieces that are made as they are read.

    Each file is in its own encoding, while that can hold its text.
    """
    listed = listings.in_folder(actor, "")
    made = _Pieces()
    paths = laid_out([file.name for file in listed], disarmed=_planted(actor, listed, "", Includes()))
    with ZipFile(made, "w") as archive:
        for file in listed:
            entry = ZipInfo(paths[file.name], max(file.updated_at.timetuple()[:6], _EARLIEST_ZIP_TIME))
            entry.external_attr = _ZIP_FILE_MODE
            archive.writestr(entry, files.download(actor, file), ZIP_DEFLATED)
            yield made.taken()
    yield made.taken()


class _Pieces(RawIOBase):
    """This stream cannot seek, so that ZipFile never goes back to what was sent."""

    def __init__(self) -> None:
        self._waiting: list[bytes] = []

    def write(self, data: Any) -> int:
        """Keep bytes until they are taken."""
        self._waiting.append(bytes(data))
        return len(data)

    def taken(self) -> bytes:
        """Return what was written since the last call, and forget it."""
        data = b"".join(self._waiting)
        self._waiting.clear()
        return data


def _check_replaceable(actor: Actor, file: File, path: Path, *, force: bool) -> None:
    """Refuse, unless forced, if the file on disk differs from what was last imported or exported there."""
    if force:
        return
    with reading(actor) as reader:
        last = last_copy(copies_of(reader, file), bytes(path))
    with path.open("rb") as stream, suppress(Refusal):
        if last and last.sha256 in _hashes(file, read_bounded(stream)):
            return
    raise Refusal("file_exists", "The file on disk differs, so it is left as it is. --force overwrites it.")


def _hashes(file: File, data: bytes) -> Iterator[str]:
    """Yield the hashes that these bytes may have had in the store: as they are, and as text."""
    yield hashlib.sha256(data).hexdigest()
    yield ingest(file.name, data, file.encoding).content.sha256


def _record_exports(actor: Actor, space: Space, written: list[tuple[File, DiskCopy]]) -> None:
    """Remember what these paths hold now. No file changes, so a folder that is shared for reading will do."""
    with reading(actor, space) as reader:
        news = [(file, copy) for file, copy in written if copy not in copies_of(reader, file)]
    if news:
        with writing(actor, space) as writer:
            for file, copy in news:
                if find_by_key(writer, file.key):
                    record_copy(writer, file.key, copy, last_copy(copies_of(writer, file), copy.path))
