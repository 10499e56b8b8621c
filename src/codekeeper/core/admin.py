"""This module looks after the store: backups, checks for damage, and purging the trash. No tool leads here."""

import time
import unicodedata
from collections import Counter
from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from datetime import timedelta
from itertools import accumulate, groupby
from pathlib import Path
from typing import TYPE_CHECKING

from codekeeper.clock import EPOCH, now
from codekeeper.core.access import reading, require_admin, writing
from codekeeper.core.actors import Actor
from codekeeper.refusal import Refusal
from codekeeper.store.admin import schema
from codekeeper.store.admin.checks import find_damage
from codekeeper.store.admin.purges import Traces, delete_for_good, erase_deleted_rows
from codekeeper.store.content.files import File, FileFilter, files_by_name, find_by_key
from codekeeper.store.content.notes import Note, find_note, trashed_notes
from codekeeper.store.database import Writer
from codekeeper.store.upgrade_backups import remove_upgrade_backups, upgrade_backups
from codekeeper.text.names import SHARED

if TYPE_CHECKING:
    from codekeeper.store.admin.backups import RestoredBackup

# A batch of a purge holds the lock for about this many versions.
VERSIONS_PER_BATCH = 300


@dataclass(frozen=True)
class Trash:
    """These are files and notes that were deleted, and can still be restored or purged."""

    files: list[File]
    notes: list[Note]


def back_up(actor: Actor, path: Path) -> Counter[str]:
    """Write a backup of the whole store to a file, and return the number of rows in each table."""
    from codekeeper.store.admin.backups import create_backup

    require_admin(actor)
    try:
        return create_backup(actor.runtime.store, path)
    except OSError as error:
        raise Refusal("backup_failed", f"Cannot write {path}: {error.strerror}.") from None


def restore(actor: Actor, path: Path, *, keep_access: bool = False) -> "RestoredBackup":
    """Fill an empty store from a backup. Its credentials and shares come back ended, unless `keep_access` is set."""
    from codekeeper.store.admin.backups import restore_backup

    require_admin(actor)
    if not path.is_file():
        raise Refusal("not_a_file", "A backup is read twice, so it cannot come from a pipe. Save it as a file first.")
    with path.open("rb") as source:
        return restore_backup(actor.runtime.store, source, keep_access=keep_access)


def damage(actor: Actor) -> Iterator[str]:
    """Check the whole store, and yield a line for each fault."""
    require_admin(actor)
    return find_damage(actor.runtime.store)


def cautions(actor: Actor) -> list[str]:
    """List what puts the store at risk in the way that its database is set up."""
    require_admin(actor)
    return schema.cautions(actor.runtime.store)


def backups_from_upgrades(actor: Actor) -> list[str]:
    """Return the names of the store's copies in the data folder, which a purge or a redaction deletes."""
    return [path.name for path in upgrade_backups(actor.runtime.store, actor.runtime.settings.home)]


def trash(actor: Actor, names: Sequence[str] = ()) -> Trash:
    """Return all that is in the trash, or only the files with these names and the notes with these ids."""
    with reading(actor) as reader:
        files = sorted(files_by_name(reader, FileFilter(trashed=True)), key=lambda file: file.last_event)
        notes = trashed_notes(reader)
    if not names:
        return Trash(files, notes)
    wanted = {unicodedata.normalize("NFC", name.strip()) for name in names}
    missing = wanted - {file.name for file in files} - {note.id for note in notes}
    if missing:
        raise Refusal("not_in_trash", f"{min(missing)} is not in the trash. `codekeeper rm` puts a file there.")
    return Trash([file for file in files if file.name in wanted], [note for note in notes if note.id in wanted])


def purge(actor: Actor, confirmed: Trash) -> None:
    """Destroy these files and notes with all their history, in batches between which others can write.

    It then removes the copies made before upgrades, empties the caches and rewrites the store.
    With nothing to destroy, it finishes a purge that was interrupted.
    """
    now_there = trash(actor)
    if not (set(confirmed.files) <= set(now_there.files) and set(confirmed.notes) <= set(now_there.notes)):
        raise Refusal("conflict", "The trash changed meanwhile, so nothing was purged. Look at it again.")
    if confirmed.files or confirmed.notes:
        # First, since a purge that is interrupted no longer knows that it destroyed anything.
        remove_upgrade_backups(actor.runtime.store, actor.runtime.settings.home)
    traces = Traces(f'"{SHARED}{actor.user.name}/')
    # A write that is under way may commit after the first reading.
    since = now() - timedelta(minutes=1)
    with reading(actor) as reader:
        traces.gather(reader, EPOCH)
    # The event of each batch replaces that of the one before.
    event = None
    for batch in _batches([*confirmed.notes, *confirmed.files]):
        with writing(actor) as writer:
            if not all(_is_unchanged(writer, record) for record in batch):
                hint = "The trash changed meanwhile, so only a part of it was purged. Look at it again."
                raise Refusal("conflict", hint)
            traces.gather(writer, since)
            since = writer.now
            file_keys = [record.key for record in batch if isinstance(record, File)]
            note_ids = [record.id for record in batch if isinstance(record, Note)]
            event = delete_for_good(writer, file_keys, note_ids, traces, replacing=event)
        _give_way(actor, writer)
    actor.runtime.purge_caches()
    erase_deleted_rows(actor.runtime.store)


def _is_unchanged(writer: Writer, record: File | Note) -> bool:
    if isinstance(record, File):
        return record == find_by_key(writer, record.key)
    return record == find_note(writer, record.id)


def _give_way(actor: Actor, writer: Writer) -> None:
    """Pause between two batches. SQLite has no queue: other writers poll, and must often find it free."""
    if actor.runtime.store.is_sqlite:
        time.sleep(max((now() - writer.now).total_seconds(), 0) / 2)


def _batches(records: Sequence[File | Note]) -> Iterator[list[File | Note]]:
    """Group records so that each group has about `VERSIONS_PER_BATCH` versions."""
    ends = accumulate(each.version for each in records)
    for _, batch in groupby(zip(records, ends, strict=True), key=lambda pair: pair[1] // VERSIONS_PER_BATCH):
        yield [each for each, _ in batch]
