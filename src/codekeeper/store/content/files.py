"""Saved files: finding one, listing them, and storing a change to one."""

import json
import unicodedata
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from datetime import datetime
from functools import cache
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Executable,
    Select,
    Text,
    bindparam,
    func,
    insert,
    select,
    text,
    update,
)
from sqlalchemy.exc import IntegrityError

from codekeeper import limits
from codekeeper.clock import EPOCH
from codekeeper.store.columns import FreeText, Name, columns_of, partial_index, record_table, user_column
from codekeeper.store.content.events import NAMES_A_FILE, events, owner_totals, record_event, replaced_fields
from codekeeper.store.content.versions import find_version
from codekeeper.store.database import Reader, Stale, Writer
from codekeeper.text.names import CONTROL_CHARACTERS, clean_name

NAMES_SEARCHED_FOR_SUGGESTIONS = 20_000


@dataclass(frozen=True)
class File:
    """A file at one version. Its name, language, description and tags belong to the file, not to the version."""

    key: str
    name: str
    language: str
    # The row repeats these from the newest version, so that a read or a list takes one query.
    version: int
    sha256: str
    size: int
    lines: int
    created_at: datetime = EPOCH
    updated_at: datetime = EPOCH
    deleted_at: datetime | None = None
    description: str = ""
    described_at_version: int = 1
    tags: tuple[str, ...] = ()
    # The number of the owner's event that last changed it.
    last_event: int = 0

    @property
    def id(self) -> str:
        return version_id(self.key, self.version)


files = record_table(
    "files",
    File,
    user_column("owner_id"),
    partial_index("live_files_by_name", "owner_id", "name", where="deleted_at IS NULL", unique=True),
    partial_index("live_files_by_change", "owner_id", "last_event", where="deleted_at IS NULL"),
    partial_index("trashed_files_by_name", "owner_id", "name", where="deleted_at IS NOT NULL"),
    key="key",
    name=Name,
    description=FreeText,
    last_event=BigInteger,
)


@dataclass(frozen=True)
class FileFilter:
    prefix: str | None = None
    language: str | None = None
    tag: str | None = None
    trashed: bool = False


FILE_COLUMNS = columns_of(files, File)
# No event repeats these: a version or the event itself holds them.
_DERIVED = ("sha256", "size", "lines", "updated_at", "last_event")

# Sorts after anything that can follow a prefix: no part of a name is this long.
_AFTER_EVERY_NAME = "\U0010ffff" * 64

_CONDITIONS: dict[str, ColumnElement[bool]] = {
    "prefix": (files.c.name >= bindparam("prefix")) & (files.c.name < bindparam("past_prefix")),
    "language": files.c.language == bindparam("language"),
    # LIKE ignores case on SQLite and not on PostgreSQL.
    "tag": func.replace(files.c.tags, bindparam("tag", type_=Text), "") != files.c.tags,
}

_is_owned = files.c.owner_id == bindparam("owner")
_is_live = files.c.deleted_at.is_(None)
_OWNED = select(*FILE_COLUMNS).where(_is_owned)
_BY_KEY = _OWNED.where(files.c.key == bindparam("key"))
_NAMED = _OWNED.where(files.c.name == bindparam("name"))
_LIVE = _NAMED.where(_is_live)
_TRASHED = _NAMED.where(~_is_live).order_by(files.c.last_event.desc()).limit(1)
_RECENT_NAMES = (
    select(files.c.name)
    .where(_is_owned, _is_live)
    .order_by(files.c.last_event.desc())
    .limit(NAMES_SEARCHED_FOR_SUGGESTIONS)
)
_is_later = (events.c.owner_id == bindparam("owner")) & (events.c.number > bindparam("number"))
_CHANGED = select(*FILE_COLUMNS).where(files.c.key.in_(select(events.c.file_key).where(_is_later)))
_ONCE_NAMED = (
    select(*FILE_COLUMNS)
    .join(events, events.c.file_key == files.c.key)
    .where(
        events.c.owner_id == bindparam("owner"), events.c.file_name == bindparam("name"), text(NAMES_A_FILE), _is_live
    )
    .order_by(events.c.number.desc())
    .limit(1)
)
_INSERT = insert(files)
_UPDATE = update(files).where(files.c.key == bindparam("file_key"), files.c.last_event == bindparam("seen_event"))


def version_id(file_key: str, number: int) -> str:
    """24 hex digits that hold both, so that an id needs no index of its own."""
    return f"{file_key}{number:08x}"


def find_file(reader: Reader, name: str) -> File | None:
    return _first(reader, _LIVE, name=clean_name(name))


def find_trashed(reader: Reader, name: str) -> File | None:
    """Of the trashed files with this name, the one deleted last."""
    return _first(reader, _TRASHED, name=clean_name(name))


def find_renamed(reader: Reader, name: str) -> File | None:
    """The live file that had this name last."""
    return _first(reader, _ONCE_NAMED, name=clean_name(name))


def find_by_key(reader: Reader, key: str) -> File | None:
    """Live or trashed, at its newest version."""
    return _first(reader, _BY_KEY, key=key)


def file_at_version(reader: Reader, file: File, number: int) -> File | None:
    if number == file.version:
        return file
    old = find_version(reader, file.key, number) if 1 <= number <= limits.VERSIONS else None
    if old is None:
        return None
    return replace(file, version=number, sha256=old.sha256, size=old.size, lines=old.lines, updated_at=old.created_at)


def file_at_event(reader: Reader, file: File, event: int) -> File | None:
    """With the text, name, description and tags that it had just after `event`. None if it was not live then."""
    own = select(events).where(events.c.file_key == file.key).order_by(events.c.number.desc())
    then = reader.connection.execute(own.where(events.c.number <= event).limit(1)).first()
    old = file_at_version(reader, file, then.version) if then and then.kind != "deleted" else None
    if then is None or old is None:
        return None
    previous: dict[str, Any] = {}
    for later in reader.connection.execute(own.where(events.c.number > event)):
        previous |= json.loads(later.previous or "{}")
    name, description, tags = (previous.get(label, getattr(old, label)) for label in ("name", "description", "tags"))
    return replace(old, name=name, description=description, tags=tuple(tags), last_event=then.number)


def recent_names(reader: Reader) -> Sequence[str]:
    return reader.connection.scalars(_RECENT_NAMES, {"owner": reader.owner_id}).all()


def files_changed_after(reader: Reader, event: int) -> list[File]:
    """Live or trashed, as they are now."""
    return [File(*row) for row in reader.connection.execute(_CHANGED, {"owner": reader.owner_id, "number": event})]


def count_files(reader: Reader, wanted: FileFilter) -> tuple[int, int]:
    """The owner's last event, and how many files match."""
    as_of, live_files = owner_totals(reader)
    if wanted == FileFilter():
        return as_of, live_files
    queries, parameters = _prepare(reader, wanted)
    return as_of, reader.connection.execute(queries.count, parameters).scalar_one()


def files_by_change(
    reader: Reader, wanted: FileFilter, *, as_of: int, start: int, limit: int, skip: int = 0
) -> list[File]:
    """Last changed first, from the event `start` down. Each has the `last_event` that it had at `as_of`."""
    queries, parameters = _prepare(reader, wanted)
    parameters |= {"as_of": as_of, "start": min(start, as_of), "limit": limit, "skip": skip}
    # In this order: a file that changes between the two is in both, never in neither.
    rows = reader.connection.execute(queries.unchanged, parameters).all()
    moved = reader.connection.execute(queries.changed_since, parameters).all()
    if skip:
        moved = [row for row in moved if rows and row.last_event < rows[0].last_event]
    by_key = {row.key: File(*row) for row in (*rows, *moved)}
    return sorted(by_key.values(), key=lambda file: -file.last_event)[:limit]


def files_by_name(reader: Reader, wanted: FileFilter) -> list[File]:
    """All that match, as one statement sees them."""
    queries, parameters = _prepare(reader, wanted)
    return [File(*row) for row in reader.connection.execute(queries.by_name, parameters)]


def insert_file(writer: Writer, file: File) -> File:
    """Raises Stale if its name was taken meanwhile."""
    event = record_event(writer, "created", file_key=file.key, file_name=file.name, version=1, files_added=1)
    file = replace(file, last_event=event)
    _store(writer, _INSERT, {**vars(file), "owner_id": writer.owner_id})
    return file


def update_file(writer: Writer, file: File, kind: str, changes: Mapping[str, Any]) -> File:
    """Raises Stale if the file has changed since it was read, or its new name was taken."""
    changed = replace(file, **changes)
    event = record_event(
        writer,
        kind,
        replaced_fields(file, changed, but=_DERIVED),
        file_key=file.key,
        file_name=changed.name,
        version=changed.version,
        files_added=bool(file.deleted_at) - bool(changed.deleted_at),
    )
    stamps: dict[str, Any] = {"updated_at": writer.now, "last_event": event}
    _store(writer, _UPDATE, {**changes, **stamps, "file_key": file.key, "seen_event": file.last_event})
    return replace(changed, **stamps)


def _store(writer: Writer, statement: Executable, row: Mapping[str, Any]) -> None:
    try:
        if not writer.connection.execute(statement, row).rowcount:
            raise Stale
    except IntegrityError:
        raise Stale from None


def _first(reader: Reader, query: Select[*tuple[Any, ...]], **parameters: str) -> File | None:
    row = reader.connection.execute(query, {"owner": reader.owner_id, **parameters}).first()
    return File(*row) if row else None


@dataclass(frozen=True)
class _Queries:
    count: Select[int]
    by_name: Select[*tuple[Any, ...]]
    unchanged: Select[*tuple[Any, ...]]
    changed_since: Select[*tuple[Any, ...]]


def _prepare(reader: Reader, wanted: FileFilter) -> tuple[_Queries, dict[str, Any]]:
    parameters: dict[str, Any] = {"owner": reader.owner_id}
    if wanted.prefix:
        prefix = _storable(wanted.prefix)
        parameters |= {"prefix": prefix, "past_prefix": prefix + _AFTER_EVERY_NAME}
    if wanted.language:
        parameters["language"] = _storable(wanted.language).strip().lower()
    if wanted.tag:
        parameters["tag"] = f"\n{_storable(wanted.tag).strip()}\n"
    return _queries(tuple(name for name in _CONDITIONS if name in parameters), wanted.trashed), parameters


def _storable(text: str) -> str:
    """A control character becomes one that PostgreSQL takes and that no name, tag or language holds either."""
    return unicodedata.normalize("NFC", CONTROL_CHARACTERS.sub("\x01", text))


@cache
def _queries(conditions: tuple[str, ...], trashed: bool) -> _Queries:
    where = (
        _is_owned,
        files.c.deleted_at.is_not(None) if trashed else files.c.deleted_at.is_(None),
        *(_CONDITIONS[name] for name in conditions),
    )
    old_place = (
        select(func.max(events.c.number))
        .where(events.c.file_key == files.c.key, events.c.number <= bindparam("as_of"))
        .scalar_subquery()
    )
    return _Queries(
        count=select(func.count()).select_from(files).where(*where),
        by_name=select(*FILE_COLUMNS).where(*where).order_by(files.c.name),
        unchanged=select(*FILE_COLUMNS)
        .where(*where, files.c.last_event <= bindparam("start"))
        .order_by(files.c.last_event.desc())
        .limit(bindparam("limit"))
        .offset(bindparam("skip")),
        changed_since=select(*columns_of(files, File, last_event=old_place))
        .where(*where, files.c.last_event > bindparam("as_of"), old_place <= bindparam("start"))
        .order_by(old_place.desc())
        .limit(bindparam("limit")),
    )
