"""This module finds and replaces a text in what an owner has besides versions: names, labels, events and answers."""

import json
import os
import re
from collections.abc import Collection, Iterator, Mapping
from dataclasses import dataclass
from typing import Any

from sqlalchemy import Column, ColumnElement, Table, delete, select, update

from codekeeper import limits
from codekeeper.store.admin.schema import TABLES
from codekeeper.store.content.events import events, record_event
from codekeeper.store.content.files import LABELS, files
from codekeeper.store.content.notes import notes
from codekeeper.store.content.requests import retries, uploads
from codekeeper.store.database import Reader, Writer, stream
from codekeeper.store.identity.confinement import Confinement
from codekeeper.text.names import clean_name
from codekeeper.text.redaction import Redaction

# The key stays, so that a late retry still writes nothing.
REDACTED_ANSWER = '{"ok":true,"redacted":true}'

# The fields of an event's `previous` that hold ids, times and choices, which a replacement would damage.
_NOT_TEXT = re.compile(r"(.+_)?(id|key|at|sha256)|color|mode|media_type|encoding|lost_from")
# In a kept answer, this is the start of a hash, a note's id or a version's id.
_ID_START = re.compile(rf'"([0-9a-f]{{{limits.SHORT_HASH_DIGITS}}})')


@dataclass(frozen=True)
class _TextColumns:
    """These are the columns of one table that hold what users typed."""

    # What a person is told that they are.
    title: str
    table: str
    names: tuple[str, ...]
    # The column that names the owner, or else a row of `parent` that does.
    owned_by: str = "owner_id"
    parent: str | None = None


_TEXT_COLUMNS = (
    _TextColumns("files' names and labels", "files", ("name", *LABELS)),
    _TextColumns("notes' titles and anchors", "notes", ("title", "anchor_text", "lost_text", "repo_path")),
    _TextColumns("boards' names", "boards", ("name",)),
    _TextColumns("collections", "collections", ("name", "description")),
    _TextColumns("collections' items", "collection_items", ("folder", "note"), "collection_id", "collections"),
    _TextColumns("standing instructions", "users", ("instructions",), "id"),
    _TextColumns("projects' instructions", "project_instructions", ("instructions", "project")),
    _TextColumns("proposals' authors and folders", "proposals", ("via", "moved_folders")),
    _TextColumns("decisions", "proposal_decisions", ("reason", "first_name"), "proposal_id", "proposals"),
    _TextColumns("events", "events", ("file_name", "old_name", "project", "previous", "via")),
    _TextColumns("versions' authors", "versions", ("via",), "author_id"),
    _TextColumns("records of imports and exports", "disk_copies", ("name", "path"), "file_key", "files"),
    _TextColumns("shared folders", "shares", ("folder", "moves")),
    _TextColumns("synced and imported folders", "roots", ("folder",)),
    _TextColumns("tokens' names and folders", "tokens", ("name", "confinement"), "user_id"),
    _TextColumns("clients' folders", "oauth_grants", ("confinement",), "user_id"),
    _TextColumns("stdio servers' folders", "stdio_confinements", ("folders",), "user_id"),
)
# Two things, or two folders, must not come to have one name.
_NAME_COLUMNS = (
    ("files", "name"),
    ("events", "file_name"),
    ("boards", "name"),
    ("collections", "name"),
    ("shares", "folder"),
    ("roots", "folder"),
)


@dataclass(frozen=True)
class RowEdit:
    """An edit has the new values of one row that holds the text."""

    title: str
    table: Table
    key: dict[str, Any]
    values: dict[str, Any]


def choose_marker(reader: Reader, redaction: Redaction) -> str:
    """Return the first marker that keeps all of the owner's names apart."""
    names: set[str | None] = set()
    for table, column in _NAME_COLUMNS:
        query = select(TABLES[table].c[column]).where(TABLES[table].c.owner_id == reader.owner_id).distinct()
        names.update(reader.connection.scalars(query))
    joined = "\0".join(filter(None, names))
    if not redaction.is_in(joined):
        return next(redaction.markers())
    return next(marker for marker in redaction.markers() if marker not in joined)


def row_edits(reader: Reader, redaction: Redaction, marker: str) -> Iterator[RowEdit]:
    """Yield an edit for each of the owner's rows that holds the text."""
    for place in _TEXT_COLUMNS:
        table = TABLES[place.table]
        key = _key_of(table)
        wanted = dict.fromkeys([*key, *place.names])
        query = select(*(table.c[name] for name in wanted)).where(_is_owned(place, reader.owner_id))
        for row in stream(reader.connection, query):
            old = row._asdict()
            values = {}
            for name in place.names:
                new = _redacted_cell(table.c[name], old[name], redaction, marker)
                if new != old[name]:
                    values[name] = new
            if values:
                yield RowEdit(place.title, table, {name: old[name] for name in key}, values)


def store_edit(writer: Writer, edit: RowEdit) -> None:
    """Change one row. A file's name that would become invalid is refused."""
    if edit.table is files and "name" in edit.values:
        clean_name(edit.values["name"])
    writer.connection.execute(update(edit.table).filter_by(**edit.key).values(edit.values))


def follow_hashes(writer: Writer, new_hashes: Mapping[str, str]) -> None:
    """Keep each note that lost its line able to return to it, when the file returns to that text."""
    lost = select(notes.c.id, notes.c.lost_from).filter_by(owner_id=writer.owner_id).where(notes.c.lost_from != "")
    for note_id, sha256 in writer.connection.execute(lost).all():
        if sha256 in new_hashes:
            writer.connection.execute(update(notes).filter_by(id=note_id).values(lost_from=new_hashes[sha256]))


def announce_files(writer: Writer, file_keys: Collection[str]) -> None:
    """Give each live file an event that replaces nothing.

    Sync and the indexes then read the file again, and a write that was planned on its old text starts over.
    """
    execute = writer.connection.execute
    for key in sorted(file_keys):
        file = execute(select(files.c.name, files.c.version, files.c.deleted_at).filter_by(key=key)).one()
        if file.deleted_at:
            # Its last event stays its deletion, which says what was deleted with it and whether a guest may see it.
            continue
        number = record_event(writer, "described", file_key=key, file_name=file.name, version=file.version)
        execute(update(files).filter_by(key=key).values(last_event=number))


def answers_holding(reader: Reader, redaction: Redaction, ids: Collection[str] = ()) -> list[dict[str, Any]]:
    """Return the keys of the kept answers that hold the text, or that name one of these hashes, notes or files.

    An answer about a redacted thing counts too, since it may hold a part of the text in a line that was cut.
    """
    starts = {each[: limits.SHORT_HASH_DIGITS] for each in ids}
    may_hold = (retries.c.user_id == reader.owner_id) | (retries.c.folders != ())
    keys = []
    for row in stream(reader.connection, select(retries).where(may_hold)):
        is_about_one = not starts.isdisjoint(_ID_START.findall(row.answer))
        if is_about_one or any(map(redaction.is_in, (row.answer, row.credential, *row.folders))):
            keys.append({name: getattr(row, name) for name in _key_of(retries)})
    return keys


def blank_answer(writer: Writer, key: Mapping[str, Any], redaction: Redaction, marker: str) -> None:
    """Blank a kept answer. Its key and its folders follow a folder that the redaction renames."""
    folders = writer.connection.execute(select(retries.c.folders).filter_by(**key)).scalar_one()
    values = {
        "answer": REDACTED_ANSWER,
        "credential": redaction.apply(key["credential"], marker),
        "folders": tuple(redaction.apply(folder, marker) for folder in folders),
    }
    writer.connection.execute(update(retries).filter_by(**key).values(values))


def uploads_holding(reader: Reader, redaction: Redaction) -> list[str]:
    """Return the ids of the owner's waiting uploads that hold the text."""
    query = select(uploads.c.id, uploads.c.data).where(uploads.c.user_id == reader.owner_id)
    rows = stream(reader.connection, query)
    return [row.id for row in rows if redaction.is_in(row.data.decode(errors="replace"))]


def discard_uploads(writer: Writer, upload_ids: Collection[str]) -> None:
    """Delete waiting uploads, so that no later write brings the text back."""
    writer.connection.execute(delete(uploads).where(uploads.c.id.in_(upload_ids)))


def redacted_fields(fields: Mapping[str, Any], redaction: Redaction, marker: str) -> dict[str, Any]:
    """Redact those fields of a record, as JSON has them, that hold what someone typed."""
    new = dict(fields)
    for name, value in fields.items():
        if isinstance(value, dict):
            new[name] = redacted_fields(value, redaction, marker)
        elif not _NOT_TEXT.fullmatch(name):
            new[name] = _redacted(value, redaction, marker)
    return new


def _key_of(table: Table) -> list[str]:
    """Name the columns that tell one row from another: the primary key, or without one, all."""
    return table.primary_key.columns.keys() or table.columns.keys()


def _is_owned(place: _TextColumns, owner_id: str) -> ColumnElement[bool]:
    column = TABLES[place.table].c[place.owned_by]
    if place.parent is None:
        return column == owner_id
    parent = TABLES[place.parent]
    return column.in_(select(*parent.primary_key).where(parent.c.owner_id == owner_id))


def _redacted_cell(column: Column[Any], value: Any, redaction: Redaction, marker: str) -> Any:
    if column is not events.c.previous or value is None:
        return _redacted(value, redaction, marker)
    old = json.loads(value)
    new = redacted_fields(old, redaction, marker)
    if new == old:
        return value
    return json.dumps(new, ensure_ascii=False)


def _redacted(value: Any, redaction: Redaction, marker: str) -> Any:
    """Redact a text, a path, a confinement or a list of tags. Two tags that become the same are kept once."""
    if isinstance(value, str):
        return redaction.apply(value, marker)
    if isinstance(value, bytes):
        return os.fsencode(redaction.apply(os.fsdecode(value), marker))
    if isinstance(value, Confinement):
        return value.with_folders_renamed(lambda folder: redaction.apply(folder, marker))
    if isinstance(value, tuple | list):
        return type(value)(dict.fromkeys(_redacted(each, redaction, marker) for each in value))
    return value
