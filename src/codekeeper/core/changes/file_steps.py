"""These are the steps that a plan can take on a saved file. Each sees the files as the steps before it leave them."""

import secrets
from collections.abc import Callable, Collection, Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, replace
from datetime import datetime
from typing import Any

from codekeeper.core.changes.anchors import moved_anchors
from codekeeper.core.changes.kinds import Subject
from codekeeper.core.changes.plan import Plan
from codekeeper.core.changes.steps import Step
from codekeeper.core.files import NO_LABELS, Labels, missing_file, missing_id
from codekeeper.core.guards import UNGUARDED, Guard, conflict
from codekeeper.refusal import Refusal
from codekeeper.store.content.files import File, version_fields
from codekeeper.store.content.versions import latest_with_hash
from codekeeper.text.content import Content, file_content
from codekeeper.text.data.syntax import syntax_warning
from codekeeper.text.decoding import UTF8, Encoding, encode
from codekeeper.text.edit.diff import changed_lines
from codekeeper.text.edit.merge import merge
from codekeeper.text.edit.replace import Edited
from codekeeper.text.ingest import Body
from codekeeper.text.languages import language_of
from codekeeper.text.media import Attachment
from codekeeper.text.names import clean_name

# Gives a file's new text, from one of its versions.
Edit = Callable[[Content], Edited]


@dataclass(frozen=True)
class Saved:
    """This says what a write did to one file."""

    file: File
    # None for a new file.
    before: File | None
    replacements: int = 0
    changed_lines: Sequence[tuple[int, int]] = ()
    merged: bool = False
    # Harm that the change may have done, such as breaking a data file's syntax.
    warning: str | None = None

    @property
    def changed_text(self) -> bool:
        """Tell whether the write made a new version."""
        return self.before is None or self.before.version != self.file.version


def to_change(plan: Plan, file: str | File, *, trashed_too: bool = False) -> File:
    """Return a file that the actor may change, as it is now. It is given by its name, or as it was found earlier."""
    if isinstance(file, str):
        plan.open(file)
        found = plan.find(file)
        if found is None:
            raise missing_file(plan.reader(file), file)
        return found
    plan.open(file.name)
    current = plan.load(Subject("file", file.key), file.name)
    if not isinstance(current, File):
        raise missing_id()
    if current.deleted_at and not trashed_too:
        raise Refusal("in_trash", "This file is in the trash. Restore it first.")
    return current


def guarded(plan: Plan, file: File, guard: Guard) -> File:
    """Return the file if the guard admits its text. This is for a step that has nothing to merge."""
    if not guard.admits(file.sha256):
        raise _conflict(plan, file, guard)
    return file


def body_of(plan: Plan, version: File) -> Body:
    """Return what `create` or `overwrite` takes to make a version again, to the byte."""
    return Body(plan.content(version), Encoding(version.encoding, version.bom))


def create(
    plan: Plan,
    name: str,
    new: str | Body,
    labels: Labels = NO_LABELS,
    times: tuple[datetime, datetime] | None = None,
    *,
    key: str | None = None,
) -> Saved:
    """Make a file. `times` are when it was created and last changed elsewhere. A proposed one brings its `key`."""
    body = _as_body(plan, new)
    name = free_name(plan, name)
    # The name comes first, since a refusal of the text repeats it.
    plan.screen("", name, field="name")
    if isinstance(body.content, Content):
        plan.screen("", body.content.text, file_name=name)
    key = key or secrets.token_hex(8)
    packed = plan.pack(key, 1, body.content, None, body.encoding or UTF8)
    created_at, updated_at = times or (plan.now, plan.now)
    file = File(key, name, language_of(name), created_at=created_at, updated_at=updated_at, **version_fields(packed))
    file = replace(file, **_new_labels(file, labels, 1))
    plan.add(Step("created", None, file, packed))
    return Saved(file, None)


def overwrite(
    plan: Plan,
    file: File,
    new: str | Body,
    guard: Guard = UNGUARDED,
    labels: Labels = NO_LABELS,
    *,
    event: str = "edited",
) -> Saved:
    """Replace all of a file, which may so turn from text into an attachment or back. Only texts are merged."""
    body = _as_body(plan, new)
    content = body.content
    if isinstance(content, Content) and not file.media_type:
        text = content.text
        if file.bom and not body.encoding:
            # A file that keeps its BOM in its encoding must not get a second in its text.
            text = text.removeprefix("\ufeff")
        return revise(plan, file, replace_with(text), guard, labels, event=event, encoding=body.encoding)

    guarded(plan, file, guard)
    if isinstance(content, Attachment) and file.media_type and content.sha256 == file.sha256:
        return relabel(plan, file, labels)
    # To notes on lines, an attachment is an empty text.
    old_text = new_text = Content("")
    if not file.media_type:
        old_text = plan.text(file)
    if isinstance(content, Content):
        new_text = content
    if event != "restored":
        plan.screen("", new_text.text, file_name=file.name)
    packed = plan.pack(file.key, file.version + 1, content, None, body.encoding or UTF8)
    after = _changed(plan, file, version_fields(packed) | _new_labels(file, labels, packed.number))
    plan.add(Step(event, file, after, packed, moved_anchors(plan.anchors(file), old_text, new_text)))
    return Saved(after, file)


def revise(
    plan: Plan,
    file: File,
    edit: Edit,
    guard: Guard = UNGUARDED,
    labels: Labels = NO_LABELS,
    *,
    event: str = "edited",
    encoding: Encoding | None = None,
) -> Saved:
    """Edit a file's text, and keep its encoding unless another is given. The same bytes again make no version."""
    old = plan.text(file)
    edited, was_merged = _edited(plan, file, old, edit, guard)
    plan.weigh(len(edited.text))
    new = file_content(edited.text)
    old_encoding = Encoding(file.encoding, file.bom)
    encoding = encoding or old_encoding
    warning = syntax_warning(file.name, old.text, new.text) or edited.warning or _encoding_warning(new, encoding)

    if new.sha256 == file.sha256 and encoding == old_encoding:
        after = relabel(plan, file, labels).file
    else:
        # Bringing back an earlier text adds nothing that the file's history does not hold.
        if event != "restored":
            plan.screen(old.text, new.text, file_name=file.name)
        packed = plan.pack(file.key, file.version + 1, new, old, encoding)
        after = _changed(plan, file, version_fields(packed) | _new_labels(file, labels, packed.number))
        plan.add(Step(event, file, after, packed, moved_anchors(plan.anchors(file), old, new, edited)))
    return Saved(after, file, edited.replacements, edited.changed_lines, was_merged, warning)


def replace_with(text: str) -> Edit:
    """Return the edit that replaces a whole text."""
    return lambda _content: Edited(text, 0, [])


def relabel(plan: Plan, file: File, labels: Labels) -> Saved:
    """Set a file's labels, without a new version."""
    return _step(plan, "described", file, _new_labels(file, labels, file.version))


def rename(plan: Plan, file: File, name: str) -> Saved:
    """Give a live file a name that is free."""
    if clean_name(name) == file.name:
        return _step(plan, "renamed", file, {})
    return _step(plan, "renamed", file, _renamed(file, free_name(plan, name, leaving={file.key})))


def trash(plan: Plan, file: File) -> Saved:
    """Move a file to the trash, which frees its name."""
    return _step(plan, "deleted", file, {"deleted_at": plan.now})


def untrash(plan: Plan, file: File, name: str | None = None) -> Saved:
    """Take a file out of the trash, under its old name or another."""
    return _step(plan, "restored", file, {"deleted_at": None} | _renamed(file, free_name(plan, name or file.name)))


def place_all(plan: Plan, names: Mapping[File, str]) -> list[File]:
    """Give live or trashed files these names, and return them in the same order. The caller has seen that all are free.

    A file may take a name that another of them leaves. Where they form a ring, one steps aside first.
    """
    files = {file.key: file for file in names}
    wanted = {file.key: name for file, name in names.items()}
    # The keys of the live files that have yet to move, by the names that they hold.
    waiting = {
        file.name: file.key
        for file in reversed(files.values())
        if not file.deleted_at and file.name != wanted[file.key]
    }

    def move(key: str, name: str) -> None:
        files[key] = _step(plan, "renamed", files[key], _renamed(files[key], name)).file

    while waiting:
        _, first_key = waiting.popitem()
        # Each file of the chain wants the name of the next, so they move from its end.
        chain = [first_key]
        while wanted[chain[-1]] in waiting:
            chain.append(waiting.pop(wanted[chain[-1]]))
        first_name = files[first_key].name
        if wanted[chain[-1]] == first_name:
            folder = first_name[: first_name.rfind("/") + 1]
            move(first_key, folder + secrets.token_hex(8))
        for key in reversed(chain):
            move(key, wanted[key])
    for key, file in list(files.items()):
        if file.deleted_at:
            files[key] = _step(plan, "restored", file, {"deleted_at": None} | _renamed(file, wanted[key])).file
    return list(files.values())


def free_name(plan: Plan, name: str, leaving: Collection[str] = ()) -> str:
    """Return a name in its stored spelling, if the actor may use it and no file or folder is in its way."""
    name = clean_name(name)
    plan.open(name)
    holder = plan.find(name)
    if holder and holder.key not in leaving:
        raise Refusal(
            "file_exists", "A file has that name.", "save_over", file_name=holder.name, version=holder.version
        )
    obstacle = plan.obstacle(name, leaving)
    if obstacle:
        file, inside = sorted((name, obstacle), key=len)
        hint = f"{file} cannot be both a file and the folder of {inside}. Choose another name."
        raise Refusal("file_or_folder", hint, file_name=obstacle)
    return name


@contextmanager
def blaming_file(index: int, outcome: str = "No file was changed.") -> Iterator[None]:
    """Make a refusal say which of several files it is about."""
    try:
        yield
    except Refusal as refusal:
        hint = f"{refusal.hint} {outcome}".strip()
        raise Refusal(refusal.code, hint, refusal.remedy, file_index=index, **refusal.details) from None


def _step(plan: Plan, event: str, file: File, changes: Mapping[str, Any]) -> Saved:
    after = _changed(plan, file, changes)
    plan.add(Step(event, file, after))
    return Saved(after, file)


def _changed(plan: Plan, file: File, changes: Mapping[str, Any]) -> File:
    if not changes:
        return file
    return replace(file, **changes, updated_at=plan.now)


def _as_body(plan: Plan, new: str | Body) -> Body:
    if isinstance(new, Body):
        plan.weigh(len(new.content.data))
        return new
    plan.weigh(len(new))
    return Body(file_content(new))


def _edited(plan: Plan, file: File, newest: Content, edit: Edit, guard: Guard) -> tuple[Edited, bool]:
    """Return the edit's result, and whether it had to be merged with what others wrote since the guard's version."""
    if guard.admits(file.sha256):
        return edit(newest), False
    if not guard.merge:
        raise _conflict(plan, file, guard)
    base = latest_with_hash(plan.reader(file.name), file.key, guard.sha256 or "")
    if base is None or base.media_type:
        raise _conflict(plan, file, guard)
    original = plan.text(base)
    edited = edit(original)
    merged = merge(original.text, file_content(edited.text).text, newest.text)
    if merged is None:
        raise _conflict(plan, file, guard, overlapping=True)
    return replace(edited, text=merged, changed_lines=changed_lines(newest.text, merged), steps=()), True


def _conflict(plan: Plan, file: File, guard: Guard, *, overlapping: bool = False) -> Refusal:
    reader = plan.reader(file.name)
    return conflict(reader, file, guard, lambda base: plan.text(base or file).text, overlapping=overlapping)


def _encoding_warning(content: Content, encoding: Encoding) -> str | None:
    if encoding.name == UTF8.name:
        return None
    try:
        encode(content.text, encoding.name, encoding.bom)
    except Refusal as refusal:
        return f"{refusal.hint} While it is there, a download is in UTF-8, and export and sync leave the disk's copy."
    return None


def _renamed(file: File, name: str) -> dict[str, Any]:
    """Return the fields that a new name changes. A language that came from the old name follows; a chosen one stays."""
    was_chosen = file.language != language_of(file.name)
    if was_chosen:
        return {"name": name, "language": file.language}
    return {"name": name, "language": language_of(name)}


def _new_labels(file: File, labels: Labels, version: int) -> dict[str, Any]:
    changes = {label: value for label, value in vars(labels).items() if value not in (None, getattr(file, label))}
    if "description" in changes:
        changes["described_at_version"] = version
    return changes
