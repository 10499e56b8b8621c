"""This module renames, trashes and restores. A name that ends in a slash means a folder, which is decided only here."""

from collections.abc import Sequence
from dataclasses import dataclass

from codekeeper.core.access import require_writable
from codekeeper.core.changes import file_steps
from codekeeper.core.changes.commit import operation
from codekeeper.core.changes.file_steps import Saved
from codekeeper.core.changes.following import MovedFolders
from codekeeper.core.changes.kinds import Subject
from codekeeper.core.changes.plan import Plan
from codekeeper.core.files import NO_LABELS, missing_file, missing_id, require_version
from codekeeper.core.guards import UNGUARDED, Guard
from codekeeper.core.history import earlier_labels
from codekeeper.core.link_mending import LinkReport, follow_renames, follow_retitling
from codekeeper.core.stdio_confinements import left_behind_warning
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File, FileFilter, files_by_name, find_trashed, last_trashed_together
from codekeeper.text.markup.titles import with_title
from codekeeper.text.names import clean_folder, clean_name, is_folder

SHOWN_NAMES = 20


@dataclass(frozen=True)
class Moved:
    """This says what a rename, a deletion or a restore did. `saved` is None where it was of a folder."""

    file_count: int
    saved: Saved | None = None
    # Only of a rename.
    links: LinkReport | None = None
    # Only of a folder's move.
    warning: str | None = None


@operation
def rename(
    plan: Plan, file: str | File, new_name: str, guard: Guard = UNGUARDED, *, update_links: bool = True
) -> Moved:
    """Rename a file or a folder. A file's new name may be a folder to move it into, and `/` is the top one."""
    if isinstance(file, str) and is_folder(file):
        return _move_folder(plan, _folder(plan, file, guard), clean_folder(new_name), update_links=update_links)
    found = file_steps.guarded(plan, file_steps.to_change(plan, file), guard)
    if is_folder(new_name):
        new_name = clean_folder(new_name) + found.name.rpartition("/")[2]
    _check_same_owner(plan, found.name, new_name)
    saved = file_steps.rename(plan, found, new_name)
    links = follow_renames(plan, found.name, update=update_links)
    # Its own links may have been mended.
    return Moved(1, Saved(plan.find(new_name) or saved.file, found), links)


@operation
def rename_heading(
    plan: Plan, name: str, section: str, title: str, guard: Guard = UNGUARDED, *, update_links: bool = True
) -> Moved:
    """Give one heading of a Markdown page another title."""
    found = file_steps.guarded(plan, file_steps.to_change(plan, name), guard)
    old_text = plan.text(found).text
    new_text = with_title(found.name, old_text, section, title)
    file_steps.revise(plan, found, file_steps.replace_with(new_text))
    links = None
    if update_links:
        links = follow_retitling(plan, found, old_text, new_text)
    return Moved(1, Saved(plan.find(found.name) or found, found), links)


@operation
def trash(plan: Plan, file: str | File, guard: Guard = UNGUARDED) -> Moved:
    """Move a file or a folder to the trash."""
    if isinstance(file, str) and is_folder(file):
        trashed = [file_steps.trash(plan, each) for each in _live_files(plan, _folder(plan, file, guard))]
        return Moved(len(trashed))
    found = file_steps.guarded(plan, file_steps.to_change(plan, file), guard)
    return Moved(1, file_steps.trash(plan, found))


@operation
def restore(
    plan: Plan,
    file: str | File,
    version: int | None = None,
    guard: Guard = UNGUARDED,
    new_name: str | None = None,
    *,
    earlier: Sequence[str] = (),
) -> Moved:
    """Take a file or a folder out of the trash; and with `version`, store that text again as a new version.

    The labels named in `earlier` get their earlier values back. With `new_name`, a file that is not in the trash
    stays as it is, and the result is a copy.
    """
    if isinstance(file, str) and is_folder(file):
        return _restore_folder(plan, _folder(plan, file, guard), version, new_name)
    name = file if isinstance(file, str) else file.name
    plan.open(new_name or name)
    found = file_steps.guarded(plan, _to_restore(plan, file, prefer_live=bool(version or earlier)), guard)
    reader = plan.reader(found.name)
    if not (found.deleted_at or version is not None or earlier):
        raise Refusal("not_in_trash", "The file is not in the trash.", "name_version")
    labels = NO_LABELS
    if earlier:
        labels = earlier_labels(reader, found, earlier, version)
    old = found
    if version is not None:
        old = require_version(reader, found, version)

    if new_name and not found.deleted_at and clean_name(new_name) != found.name:
        return Moved(1, file_steps.create(plan, new_name, file_steps.body_of(plan, old), labels))
    if found.deleted_at:
        _check_same_owner(plan, found.name, new_name or found.name)
        found = file_steps.untrash(plan, found, new_name).file
    if version is None:
        return Moved(1, file_steps.relabel(plan, found, labels))
    return Moved(1, file_steps.overwrite(plan, found, file_steps.body_of(plan, old), labels=labels, event="restored"))


def _move_folder(plan: Plan, old: str, new: str, *, update_links: bool) -> Moved:
    """Move a folder's files into another folder, which may exist already."""
    moving = _live_files(plan, old)
    _place(plan, moving, old, new)
    space = plan.space(old)
    folders = (space.stored(old),)
    plan.keep(MovedFolders(folders), old)
    links = follow_renames(plan, old, update=update_links, folder=(old, new))
    return Moved(len(moving), None, links, left_behind_warning(plan, space, folders))


def _restore_folder(plan: Plan, old: str, version: int | None, new_name: str | None) -> Moved:
    """Bring back what the last deletion in a folder took."""
    if version is not None:
        raise Refusal("version_of_folder", "A folder has no versions. Leave the version out, or name a file.")
    trashed = last_trashed_together(plan.reader(old), old)
    if not trashed:
        raise Refusal("not_in_trash", "Nothing from that folder is in the trash.")
    new = clean_folder(new_name) if new_name else old
    _place(plan, trashed, old, new)
    return Moved(len(trashed))


def _place(plan: Plan, files: Sequence[File], old: str, new: str) -> None:
    """Give files the names that they have in the folder `new` in place of `old`, if all of those are free."""
    names = {file: clean_name(new + file.name.removeprefix(old)) for file in files}
    _check_same_owner(plan, old, next(iter(names.values())))
    leaving = {file.key for file in files}
    taken = []
    for name in names.values():
        try:
            file_steps.free_name(plan, name, leaving)
        except Refusal as refusal:
            if refusal.code != "file_exists":
                raise
            taken.append(name)
    if taken:
        hint = f"{len(taken)} of the new names are taken, such as {taken[0]}. Nothing was changed."
        raise Refusal("file_exists", hint, names=taken[:SHOWN_NAMES])
    file_steps.place_all(plan, names)


def _check_same_owner(plan: Plan, old: str, new: str) -> None:
    require_writable(plan.actor, plan.space(old), clean_name(new))


def _folder(plan: Plan, name: str, guard: Guard) -> str:
    if guard.sha256:
        raise Refusal("hash_of_folder", "A folder has no hash. Leave the hash out, or name a file.")
    folder = clean_folder(name)
    if not folder:
        raise Refusal("invalid_file_name", "Name a folder: the top one cannot be moved, deleted or restored.")
    plan.open(folder)
    return folder


def _live_files(plan: Plan, folder: str) -> list[File]:
    found = files_by_name(plan.reader(folder), FileFilter(folder))
    if not found:
        raise Refusal("not_found", "No saved file is in that folder.", "list_files")
    return found


def _to_restore(plan: Plan, file: str | File, *, prefer_live: bool) -> File:
    if isinstance(file, File):
        current = plan.load(Subject("file", file.key), file.name)
        if not isinstance(current, File):
            raise missing_id()
        return current
    live = plan.find(file)
    trashed = find_trashed(plan.reader(file), file)
    if prefer_live:
        found = live or trashed
    else:
        found = trashed or live
    if found is None:
        raise missing_file(plan.reader(file), file)
    return found
