"""This module imports files and folders from a disk."""

import os
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from pathlib import Path

from codekeeper import limits
from codekeeper.core.access import reading
from codekeeper.core.actors import Actor
from codekeeper.core.changes import file_steps
from codekeeper.core.changes.bookkeeping import ImportedCopy
from codekeeper.core.changes.commit import commit, rehearse
from codekeeper.core.changes.plan import Plan
from codekeeper.core.folders import BATCH_FILES, Transfer, failed, last_copy, own_paths
from codekeeper.core.roots import record_roots
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File
from codekeeper.store.content.sources import (
    DiskCopy,
    copied_as,
    copies_of,
)
from codekeeper.text.decoding import decode
from codekeeper.text.ingest import Body, ingest
from codekeeper.text.names import folders_above
from codekeeper.transfer.disk import (
    BINARY,
    FileOutcome,
    Status,
    as_folder,
    read_bounded,
    sniff,
)
from codekeeper.transfer.includes import Includes
from codekeeper.transfer.vaults import roots_in
from codekeeper.transfer.walk import DiskFile, Walk

BATCH_BYTES = limits.MIB


@dataclass(frozen=True)
class _ReadFile:
    """This is a file that was read from the disk, and is not stored yet."""

    path: str
    body: Body
    copy: DiskCopy


def import_paths(
    actor: Actor,
    paths: Sequence[Path],
    prefix: str = "",
    encoding: str = "utf-8",
    *,
    force: bool = False,
    attachments: bool = False,
    include: Sequence[str] = (),
    dry_run: bool = False,
) -> Transfer:
    """Bring files into the store. What was changed there since the last import stays, unless forced."""
    found = Walk(as_folder(prefix), Includes(include), own_paths(actor)).over(paths)
    decode(b"", encoding, strict=True)  # A wrong label is refused once, not for every file.
    run = rehearse if dry_run else commit

    def stored(batch: list[_ReadFile]) -> list[FileOutcome]:
        return run(actor, lambda plan: [_attempt(plan, each, force=force) for each in batch])

    def outcomes() -> Iterator[FileOutcome]:
        batch: list[_ReadFile] = []
        for each in found:
            if isinstance(each, FileOutcome):
                yield each
                continue
            read = _read(actor, each, encoding, attachments=attachments)
            if isinstance(read, FileOutcome):
                yield read
                continue
            batch.append(read)
            if len(batch) == BATCH_FILES or sum(len(one.body.content.data) for one in batch) >= BATCH_BYTES:
                yield from stored(batch)
                batch = []
        yield from stored(batch)
        if not dry_run:
            _record_roots(actor, paths, as_folder(prefix), found)

    return Transfer(len(found), outcomes())


def _record_roots(actor: Actor, paths: Sequence[Path], prefix: str, found: Sequence[DiskFile | FileOutcome]) -> None:
    names = (each.name.removeprefix(prefix) for each in found if isinstance(each, DiskFile))
    subfolders = {folder for name in names for folder in folders_above(name)}
    for path in paths:
        if path.is_dir():
            record_roots(actor, prefix, roots_in(path, subfolders))


def _read(actor: Actor, source: DiskFile, encoding: str, *, attachments: bool) -> _ReadFile | FileOutcome:
    path = str(source.path)
    try:
        with source.path.open("rb") as stream:
            if not attachments and sniff(stream, source.name, encoding):
                return FileOutcome(Status.SKIPPED, path, BINARY)
            data = read_bounded(stream)
        try:
            body = ingest(source.name, data, encoding)
        except Refusal:
            # Asked only now, since most files need no query.
            body = ingest(source.name, data, encoding, earlier=_last_encoding(actor, source.name))
    except (Refusal, OSError) as error:
        if isinstance(error, Refusal) and error.code == "code_too_large":
            return FileOutcome(Status.SKIPPED, path, f"larger than {error.details['max'] // limits.MIB} MiB")
        return failed(source.path, error)
    return _ReadFile(path, body, DiskCopy(bytes(source.path.resolve()), source.name, body.content.sha256))


def _last_encoding(actor: Actor, name: str) -> str | None:
    """Return the encoding that was named for this file at an earlier import."""
    with reading(actor, name) as reader:
        file = copied_as(reader, name)
    if file is None or file.bom:
        return None
    return file.encoding


def _attempt(plan: Plan, incoming: _ReadFile, *, force: bool) -> FileOutcome:
    try:
        status, reason = _take(plan, incoming, force=force)
    except Refusal as refusal:
        if refusal.code != "file_or_folder":
            raise
        return failed(Path(incoming.path), refusal)
    return FileOutcome(status, incoming.path, reason)


def _take(plan: Plan, incoming: _ReadFile, *, force: bool) -> tuple[Status, str | None]:
    """Plan the import of one file. Return what becomes of it, and the reason if it is not imported."""
    new = incoming.copy
    plan.open(new.name)
    reader = plan.reader(new.name)
    file = plan.find(new.name) or copied_as(reader, new.name)
    copies = copies_of(reader, file) if file else []
    last = last_copy(copies, new.path)
    change = None
    if file and not force:
        change = _change_in_store(file, last, new, copies)
    if change and last and (last.name, last.sha256) == (new.name, new.sha256):
        return Status.LEFT, f"{change}, and the same on disk as at the last import"
    if change:
        return Status.FAILED, f"{change}, so it is left as it is. --force imports it."

    if file is None or file.name != new.name:
        created = file_steps.create(plan, new.name, incoming.body).file
        plan.keep(ImportedCopy(created.key, new, None), new.name)
        return Status.ADDED, None
    plan.depend_on(file)
    live = file
    if file.deleted_at:
        live = file_steps.untrash(plan, file).file
    stored = file_steps.overwrite(plan, live, incoming.body).file
    if last != new:
        plan.keep(ImportedCopy(file.key, new, last), new.name)
    if stored == file:
        return Status.UNCHANGED, None
    return Status.UPDATED, None


def _change_in_store(file: File, last: DiskCopy | None, new: DiskCopy, copies: list[DiskCopy]) -> str | None:
    """Say what an import would undo in the store, if anything."""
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
    if file.sha256 != last.sha256:
        return "edited in the store"
    return None
