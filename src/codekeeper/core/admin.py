"""Looking after the store: backups, checks for damage, and purging the trash. No tool leads here."""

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
    files: list[File]
    notes: list[Note]


def back_up(actor: Actor, path: Path) -> Counter[str]:
    """Returns the number of rows in each table."""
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
    """A line for each fault."""
    require_admin(actor)
    return find_damage(actor.runtime.store)


def cautions(actor: Actor) -> list[str]:
    require_admin(actor)
    return schema.cautions(actor.runtime.store)


def backups_from_upgrades(actor: Actor) -> list[str]:
    """Return the names of the store's copies in the data folder, which a purge or a redaction deletes."""
    return [path.name for path in upgrade_backups(actor.runtime.store, actor.runtime.settings.home)]


def trash(actor: Actor, names: Sequence[str] = ()) -> Trash:
    """All of it, or the files with these names and the notes with these ids."""
    with reading(actor) as reader:
        found = Trash(
            sorted(files_by_name(reader, FileFilter(trashed=True)), key=lambda file: file.last_event),
            trashed_notes(reader),
        )
    if not names:
        return found
    wanted = {unicodedata.normalize("NFC", name.strip()) for name in names}
    if missing := wanted - {file.name for file in found.files} - {note.id for note in found.notes}:
        raise Refusal("not_in_trash", f"{min(missing)} is not in the trash. `codekeeper rm` puts a file there.")
    return Trash([file for file in found.files if file.name in wanted], [n for n in found.notes if n.id in wanted])


def purge(actor: Actor, confirmed: Trash) -> None:
    """Destroys these with all their history, in batches between which others can write.

    With nothing to destroy, it finishes a purge that was interrupted.
    """
    now_there = trash(actor)
    if not (set(confirmed.files) <= set(now_there.files) and set(confirmed.notes) <= set(now_there.notes)):
        raise Refusal("conflict", "The trash changed meanwhile, so nothing was purged. Look at it again.")
    if confirmed.files or confirmed.notes:
        # First, since a purge that is interrupted no longer knows that it destroyed anything.
        remove_upgrade_backups(actor.runtime.store, actor.runtime.settings.home)
    # A write that is under way may commit after the first reading.
    traces, since, event = Traces(f'"{SHARED}{actor.user.name}/'), now() - timedelta(minutes=1), None
    with reading(actor) as reader:
        traces.gather(reader, EPOCH)
    for batch in _batches([*confirmed.notes, *confirmed.files]):
        with writing(actor) as writer:
            if not all(
                each == (find_by_key(writer, each.key) if isinstance(each, File) else find_note(writer, each.id))
                for each in batch
            ):
                raise Refusal(
                    "conflict", "The trash changed meanwhile, so only a part of it was purged. Look at it again."
                )
            traces.gather(writer, since)
            keys, ids = (
                [each.key for each in batch if isinstance(each, File)],
                [each.id for each in batch if isinstance(each, Note)],
            )
            since, event = writer.now, delete_for_good(writer, keys, ids, traces, replacing=event)
        _give_way(actor, writer)
    actor.runtime.purge_caches()
    erase_deleted_rows(actor.runtime.store)


def _give_way(actor: Actor, writer: Writer) -> None:
    """Pause between two batches. SQLite has no queue: other writers poll, and must often find it free."""
    if actor.runtime.store.is_sqlite:
        time.sleep(max((now() - writer.now).total_seconds(), 0) / 2)


def _batches(things: Sequence[File | Note]) -> Iterator[list[File | Note]]:
    ends = accumulate(each.version for each in things)
    for _, batch in groupby(zip(things, ends, strict=True), key=lambda pair: pair[1] // VERSIONS_PER_BATCH):
        yield [each for each, _ in batch]
