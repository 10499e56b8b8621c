"""Files from and to the world outside: import and export of folders, and uploads from a browser.

The store remembers what each path held when it was last imported or exported, and so which side has changed since.
"""

import hashlib
import os
from collections.abc import Iterator, Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import partial
from io import BytesIO, RawIOBase
from pathlib import Path, PurePosixPath
from typing import Any
from zipfile import ZIP_DEFLATED, ZipFile, ZipInfo

from codekeeper import limits
from codekeeper.core import files
from codekeeper.core.access import Actor, reading, space_at, writing
from codekeeper.core.edits import blaming_file
from codekeeper.core.plans import Plan, write_files
from codekeeper.refusal import Refusal
from codekeeper.store.admin.authorship import written_by_others
from codekeeper.store.content.files import File, FileFilter, find_by_key
from codekeeper.store.content.sources import (
    DiskCopy,
    Encoding,
    copied_as,
    copies_of,
    encoding_of,
    record_copy,
    set_encoding,
)
from codekeeper.store.identity.rates import RATES_SUFFIX
from codekeeper.store.spaces import Space
from codekeeper.text.content import Content
from codekeeper.text.decoding import decode
from codekeeper.text.media import Attachment
from codekeeper.text.names import clean_name
from codekeeper.transfer.disk import (
    BINARY,
    Destination,
    Outcome,
    Status,
    as_folder,
    read_bounded,
    read_whole,
    sniff,
)
from codekeeper.transfer.includes import Includes
from codekeeper.transfer.layout import laid_out
from codekeeper.transfer.rules import has_unasked_dot
from codekeeper.transfer.walk import Source, Walk

BATCH_FILES = 50
BATCH_BYTES = limits.MIB
PLANTED = "an agent or another user wrote this dot file; --include writes it"


@dataclass(frozen=True)
class Transfer:
    """The work is done as `outcomes` is read. An import gives an outcome only once it is committed."""

    total: int
    outcomes: Iterator[Outcome]


@dataclass(frozen=True)
class _Incoming:
    path: str
    whole: str | Attachment
    # None for an attachment.
    encoding: Encoding | None
    copy: DiskCopy

    @property
    def size(self) -> int:
        return len(self.whole if isinstance(self.whole, str) else self.whole.data)


def import_paths(
    actor: Actor,
    paths: Sequence[Path],
    prefix: str = "",
    encoding: str = "utf-8",
    *,
    force: bool = False,
    attachments: bool = False,
    include: Sequence[str] = (),
) -> Transfer:
    """Never undoes what was changed in the store since the last import, unless forced."""
    found = Walk(as_folder(prefix), Includes(include), own_paths(actor)).over(paths)
    decode(b"", encoding, strict=True)  # A wrong label is refused once, not for every file.

    def outcomes() -> Iterator[Outcome]:
        batch: list[_Incoming] = []
        for each in found:
            read = each if isinstance(each, Outcome) else _read(actor, each, encoding, attachments)
            if isinstance(read, Outcome):
                yield read
                continue
            batch.append(read)
            if len(batch) == BATCH_FILES or sum(incoming.size for incoming in batch) >= BATCH_BYTES:
                yield from _store(actor, batch, force=force)
                batch = []
        yield from _store(actor, batch, force=force)

    return Transfer(len(found), outcomes())


def export_to(
    actor: Actor, folder: Path, prefix: str = "", *, force: bool = False, include: Sequence[str] = ()
) -> Transfer:
    """Write saved files into a folder. What changed on disk since the last import or export stays, unless forced."""
    prefix = as_folder(prefix)
    listed = files.by_name(actor, FileFilter(prefix=prefix))
    planted = _planted(actor, listed, prefix, Includes(include))
    paths = laid_out([file.name.removeprefix(prefix) for file in listed])
    destination = Destination(folder, own_paths(actor))

    def outcomes() -> Iterator[Outcome]:
        for first in range(0, len(listed), BATCH_FILES):
            written: list[tuple[File, DiskCopy]] = []
            for file in listed[first : first + BATCH_FILES]:
                if file.name in planted:
                    yield Outcome(Status.SKIPPED, str(folder / file.name.removeprefix(prefix)), PLANTED)
                    continue
                name = paths[file.name.removeprefix(prefix)]
                note = None
                if prefix + name != file.name:
                    note = f"this is {file.name}, whose name a folder has too"
                check = (lambda _path: None) if force else partial(_check_unchanged, actor, file)
                try:
                    status, path = destination.put(name, files.original_bytes(actor, file), check)
                except (Refusal, OSError) as error:
                    yield _failed(folder / name, error)
                else:
                    written.append((file, DiskCopy(bytes(path), file.name, file.sha256)))
                    yield Outcome(status, str(folder / name), note)
            _record_exports(actor, space_at(actor, prefix), written)

    return Transfer(len(listed), outcomes())


def _planted(actor: Actor, listed: list[File], prefix: str, includes: Includes) -> set[str]:
    """Return the names of the dot files that the person neither wrote nor asked for."""
    dotted = [file for file in listed if has_unasked_dot(file.name.removeprefix(prefix), includes)]
    with reading(actor, space_at(actor, prefix)) as reader:
        keys = written_by_others(reader, actor.user.id, [file.key for file in dotted])
    return {file.name for file in dotted if file.key in keys}


def zipped(actor: Actor) -> Iterator[bytes]:
    """A ZIP of every live file, made as it is read. Each is in its own encoding, while that can hold its text."""
    listed, made = files.by_name(actor, FileFilter()), _Pieces()
    paths = laid_out([file.name for file in listed], disarmed=_planted(actor, listed, "", Includes()))
    with ZipFile(made, "w") as archive:
        for file in listed:
            entry = ZipInfo(paths[file.name], max(file.updated_at.timetuple()[:6], (1980, 1, 1, 0, 0, 0)))
            entry.external_attr = 0o644 << 16
            archive.writestr(entry, files.download(actor, file), ZIP_DEFLATED)
            yield made.taken()
    yield made.taken()


class _Pieces(RawIOBase):
    """A stream that cannot seek, so that ZipFile never goes back to what was sent."""

    def __init__(self) -> None:
        self._waiting: list[bytes] = []

    def write(self, data: Any) -> int:
        self._waiting.append(bytes(data))
        return len(data)

    def taken(self) -> bytes:
        waiting, self._waiting = self._waiting, []
        return b"".join(waiting)


def upload(actor: Actor, sent: Sequence[tuple[str, bytes]], encoding: str, *, may_replace: bool) -> list[File]:
    """Stores named files as an import would: all of them, or none. A refusal has the `file_index`."""

    def fill(plan: Plan) -> None:
        for index, (name, data) in enumerate(sent):
            with blaming_file(index, ""):
                whole, _, kept = read_whole(BytesIO(data), name, encoding)
                file = _put(plan, plan.find(name) if may_replace else None, name, whole)
                if kept:
                    plan.also(partial(set_encoding, file_key=file.key, encoding=kept))

    return [saved.file for saved in write_files(actor, [name for name, _ in sent], fill)]


def attach(actor: Actor, page: str, name: str, data: bytes) -> File:
    """Stores a file in `attachments/` beside a page. A name that holds other bytes gets a part of their hash."""
    usual = PurePosixPath(clean_name(page)).parent / "attachments" / clean_name(name.rpartition("/")[2])
    whole, sha256, kept = read_whole(BytesIO(data), usual.name, "utf-8")
    names = [str(usual), str(usual.with_stem(f"{usual.stem}-{sha256[:8]}"))]

    def fill(plan: Plan) -> None:
        holders = [plan.find(each) for each in names]
        if same := next((file for file in holders if file and file.sha256 == sha256), None):
            plan.relabel(same, files.NO_LABELS)
            return
        file = plan.create(names[holders[0] is not None], whole)
        if kept:
            plan.also(partial(set_encoding, file_key=file.key, encoding=kept))

    return write_files(actor, names, fill)[0].file


def own_paths(actor: Actor) -> frozenset[Path]:
    """Even reading these would do harm: closing a SQLite file drops the locks that this process holds on it."""
    database = actor.runtime.store.sqlite_file
    beside = (
        [Path(f"{database.resolve()}{suffix}") for suffix in ("", "-wal", "-shm", RATES_SUFFIX)] if database else []
    )
    return frozenset({actor.runtime.settings.home.resolve(), *beside})


def _failed(path: Path, error: Refusal | OSError) -> Outcome:
    if isinstance(error, OSError):
        return Outcome(Status.FAILED, str(path), f"{error.strerror}.")
    return Outcome(Status.FAILED, str(path), error.hint, error.remedy)


def _read(actor: Actor, source: Source, encoding: str, attachments: bool) -> _Incoming | Outcome:
    path = str(source.path)
    try:
        with source.path.open("rb") as stream:
            if not attachments and sniff(stream, source.name, encoding):
                return Outcome(Status.SKIPPED, path, BINARY)
            try:
                whole, sha256, kept = read_whole(stream, source.name, encoding)
            except Refusal as refusal:
                # Only then, since a one-byte encoding would also read a file that was since converted to UTF-8.
                if refusal.code != "undecodable" or not (named_before := _last_encoding(actor, source.name)):
                    raise
                stream.seek(0)
                whole, sha256, kept = read_whole(stream, source.name, named_before)
    except (Refusal, OSError) as error:
        if isinstance(error, Refusal) and error.code == "code_too_large":
            return Outcome(Status.SKIPPED, path, f"larger than {error.details['max'] // limits.MIB} MiB")
        return _failed(source.path, error)
    if not attachments and isinstance(whole, Attachment):
        return Outcome(Status.SKIPPED, path, BINARY)
    return _Incoming(path, whole, kept, DiskCopy(bytes(source.path.resolve()), source.name, sha256))


def _last_encoding(actor: Actor, name: str) -> str | None:
    with reading(actor, name) as reader:
        last = encoding_of(reader, file) if (file := copied_as(reader, name)) else None
    return last.name if last and not last.bom else None


def _store(actor: Actor, batch: list[_Incoming], *, force: bool) -> list[Outcome]:
    outcomes: list[Outcome] = []

    def fill(plan: Plan) -> None:
        outcomes[:] = [
            Outcome(status, each.path, reason) for each in batch for status, reason in [_take(plan, each, force)]
        ]

    write_files(actor, (), fill, places=[each.copy.name for each in batch[:1]])
    return outcomes


def _take(plan: Plan, incoming: _Incoming, force: bool) -> tuple[Status, str | None]:
    new = incoming.copy
    file = plan.find(new.name) or copied_as(plan.reader, new.name)
    copies = copies_of(plan.reader, file) if file else []
    last = _last_copy(copies, new.path)
    if file and not force and (change := _change_in_store(file, last, new, copies)):
        if last and (last.name, last.sha256) == (new.name, new.sha256):
            return Status.LEFT, f"{change}, and the same on disk as at the last import"
        return Status.FAILED, f"{change}, so it is left as it is. --force imports it."
    if file is None or file.name != new.name:
        file, last = None, None
    stored = plan.untrash(file) if file and file.deleted_at else file
    if stored is None or stored.sha256 != new.sha256:
        stored = _put(plan, stored, new.name, incoming.whole)
    if last != new:
        plan.also(partial(record_copy, file_key=stored.key, copy=new, replaced=last))
    if incoming.encoding and incoming.encoding != (encoding_of(plan.reader, file) if file else Encoding()):
        plan.also(partial(set_encoding, file_key=stored.key, encoding=incoming.encoding))
    return Status.ADDED if file is None else Status.UNCHANGED if stored == file else Status.UPDATED, None


def _put(plan: Plan, file: File | None, name: str, whole: str | Attachment) -> File:
    return plan.overwrite(file, whole) if file else plan.create(name, whole)


def _last_copy(copies: list[DiskCopy], path: bytes) -> DiskCopy | None:
    """The one at this path; or else one that is no longer where it was, since its folder may have moved here."""
    moved = (copy for copy in copies if not os.path.lexists(copy.path))
    return next((copy for copy in copies if copy.path == path), None) or next(moved, None)


def _change_in_store(file: File, last: DiskCopy | None, new: DiskCopy, copies: list[DiskCopy]) -> str | None:
    """What an import would undo."""
    if file.deleted_at:
        return "moved to the trash in the store"
    if file.name != new.name:
        return f"renamed to {file.name} in the store"
    if file.sha256 == new.sha256:
        return None
    if last is None and copies:
        return f"the saved file of this name came from another folder, {Path(os.fsdecode(copies[0].path)).parent}"
    if last is None or last.name != new.name:
        return "the store has another text under this name, which no import put there"
    return None if file.sha256 == last.sha256 else "edited in the store"


def _check_unchanged(actor: Actor, file: File, path: Path) -> None:
    """Refuses unless the file on disk holds what was last imported from there or exported to there."""
    with reading(actor) as reader:
        last, encoding = _last_copy(copies_of(reader, file), bytes(path)), encoding_of(reader, file)
    with path.open("rb") as stream, suppress(Refusal):
        if last and last.sha256 in _hashes(read_bounded(stream), encoding):
            return
    raise Refusal("file_exists", "The file on disk differs, so it is left as it is. --force overwrites it.")


def _hashes(data: bytes, encoding: Encoding) -> Iterator[str]:
    """Those that the text of these bytes may have in the store: as they are, and decoded."""
    yield hashlib.sha256(data).hexdigest()
    yield Content(decode(data, encoding.name, strict=True).text).sha256


def _record_exports(actor: Actor, space: Space, written: list[tuple[File, DiskCopy]]) -> None:
    """Also for a folder that is shared for reading only, since no file changes."""
    with reading(actor, space) as reader:
        news = [(file, copy) for file, copy in written if copy not in copies_of(reader, file)]
    if news:
        with writing(actor, space) as writer:
            for file, copy in news:
                if find_by_key(writer, file.key):
                    record_copy(writer, file.key, copy, _last_copy(copies_of(writer, file), copy.path))
