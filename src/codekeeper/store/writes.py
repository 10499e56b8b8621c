"""Every change to a saved file. Tools, pages, commands and imports all come through here."""

import secrets
from dataclasses import replace
from datetime import datetime
from typing import Any

from sqlalchemy import bindparam, insert, update

from codekeeper.refusal import Refusal
from codekeeper.store.database import Reader, Writer
from codekeeper.store.events import record_event
from codekeeper.store.files import File, find_file
from codekeeper.store.labels import NO_LABELS, Labels
from codekeeper.store.note_lines import move_notes
from codekeeper.store.revisions import Revision, sized
from codekeeper.store.schema import files
from codekeeper.store.versions import add_version
from codekeeper.text.content import Content
from codekeeper.text.languages import language_of
from codekeeper.text.names import clean_name

_INSERT = insert(files)
_UPDATE = update(files).where(files.c.key == bindparam("file_key"))


def free_name(reader: Reader, name: str) -> str:
    """The name as it would be stored, unless a live file has it."""
    if existing := find_file(reader, name):
        raise Refusal(
            "file_exists",
            "A file has that name. Choose another; or read that file, then edit it or save over it with "
            "expected_content_sha256.",
            file_name=existing.name,
            version=existing.version,
        )
    return clean_name(name)


def create(
    writer: Writer,
    name: str,
    text: str,
    labels: Labels = NO_LABELS,
    *,
    created_at: datetime | None = None,
    updated_at: datetime | None = None,
) -> File:
    content = sized(text)
    name = free_name(writer, name)
    file = File(
        key=secrets.token_hex(8),
        name=name,
        language=labels.language or language_of(name),
        description=labels.description or "",
        described_at_version=1,
        tags=labels.tags or (),
        created_at=created_at or writer.now,
        updated_at=updated_at or writer.now,
        deleted_at=None,
        **_newest(1, content),
    )
    event = record_event(writer, "created", file_key=file.key, file_name=name, version=1, files_added=1)
    writer.connection.execute(_INSERT, {**vars(file), "user_id": writer.user_id, "last_event": event})
    add_version(writer, file.key, 1, content, file.updated_at)
    return file


def commit(writer: Writer, revision: Revision, labels: Labels = NO_LABELS, *, kind: str = "edited") -> File:
    """Store a revision as the next version. The same text again makes no version."""
    file = revision.file
    if not revision.changes_text:
        return relabel(writer, file, labels)
    number = file.version + 1
    add_version(writer, file.key, number, revision.after, writer.now)
    move_notes(writer, file.key, revision.before, revision.after)
    return _change(writer, file, kind, **_newest(number, revision.after), **_new_labels(file, labels, number))


def relabel(writer: Writer, file: File, labels: Labels) -> File:
    changes = _new_labels(file, labels, file.version)
    return _change(writer, file, "described", **changes) if changes else file


def rename(writer: Writer, file: File, new_name: str) -> File:
    if clean_name(new_name) == file.name:
        return file
    return _change(writer, file, "renamed", **_named(file, free_name(writer, new_name)))


def trash(writer: Writer, file: File) -> File:
    return _change(writer, file, "deleted", files_added=-1, deleted_at=writer.now)


def untrash(writer: Writer, file: File, new_name: str | None = None) -> File:
    name = free_name(writer, new_name or file.name)
    return _change(writer, file, "restored", files_added=1, deleted_at=None, **_named(file, name))


def _newest(number: int, content: Content) -> dict[str, Any]:
    return {"version": number, "sha256": content.sha256, "size": len(content.data), "lines": content.lines.count}


def _named(file: File, name: str) -> dict[str, Any]:
    """A language that came from the old name follows the new one; a chosen one stays."""
    was_chosen = file.language != language_of(file.name)
    return {"name": name, "language": file.language if was_chosen else language_of(name)}


def _new_labels(file: File, labels: Labels, version: int) -> dict[str, Any]:
    changes = {label: value for label, value in vars(labels).items() if value not in (None, getattr(file, label))}
    return changes | {"described_at_version": version} if "description" in changes else changes


def _change(writer: Writer, file: File, kind: str, *, files_added: int = 0, **changes: Any) -> File:
    changed = replace(file, updated_at=writer.now, **changes)
    unversioned = ("name", "description", "tags")
    previous = {field: getattr(file, field) for field in unversioned if getattr(file, field) != getattr(changed, field)}
    event = record_event(
        writer,
        kind,
        file_key=file.key,
        file_name=changed.name,
        version=changed.version,
        previous=previous,
        files_added=files_added,
    )
    writer.connection.execute(_UPDATE, {**changes, "file_key": file.key, "updated_at": writer.now, "last_event": event})
    return changed
