"""A user's files, last changed first, in the order that they had at a given event."""

import unicodedata
from dataclasses import dataclass
from functools import cache
from typing import Any

from sqlalchemy import ColumnElement, Select, Text, bindparam, func, select

from codekeeper.store.database import Reader
from codekeeper.store.files import FILE_COLUMNS, File
from codekeeper.store.schema import events, files, users
from codekeeper.text.names import CONTROL_CHARACTERS

# Sorts after anything that can follow a prefix: no part of a name is this long.
_AFTER_EVERY_NAME = "\U0010ffff" * 64

_CONDITIONS: dict[str, ColumnElement[bool]] = {
    "prefix": (files.c.name >= bindparam("prefix")) & (files.c.name < bindparam("past_prefix")),
    "language": files.c.language == bindparam("language"),
    # LIKE ignores case on SQLite and not on PostgreSQL.
    "tag": func.replace(files.c.tags, bindparam("tag", type_=Text), "") != files.c.tags,
}
_TOTALS = select(users.c.last_event, users.c.live_files).where(users.c.id == bindparam("user"))


@dataclass(frozen=True)
class FileFilter:
    prefix: str | None = None
    language: str | None = None
    tag: str | None = None
    trashed: bool = False


@dataclass(frozen=True)
class Listed:
    file: File
    # The file's last event as of the start of the listing: its place in the order.
    place: int


@dataclass(frozen=True)
class _Queries:
    count: Select[int]
    by_name: Select[*tuple[Any, ...]]
    unchanged: Select[*tuple[Any, ...]]
    changed_since: Select[*tuple[Any, ...]]


def start_listing(reader: Reader, wanted: FileFilter) -> tuple[int, int]:
    """The event that fixes the order, and how many files match."""
    as_of, live_files = reader.connection.execute(_TOTALS, {"user": reader.user_id}).one()
    if wanted == FileFilter():
        return as_of, live_files
    queries, parameters = _prepare(reader, wanted)
    return as_of, reader.connection.execute(queries.count, parameters).scalar_one()


def list_files(
    reader: Reader, wanted: FileFilter, *, as_of: int, start: int, limit: int, skip: int = 0
) -> list[Listed]:
    """Files whose place is `start` or lower. One that changed after `as_of` keeps the place that it had then."""
    queries, parameters = _prepare(reader, wanted)
    parameters |= {"as_of": as_of, "start": min(start, as_of), "limit": limit, "skip": skip}
    # In this order: a file that changes between the two is in both, never in neither.
    rows = reader.connection.execute(queries.unchanged, parameters).all()
    moved = reader.connection.execute(queries.changed_since, parameters).all()
    if skip:
        moved = [row for row in moved if rows and row.place < rows[0].place]
    by_key = {row.key: Listed(File(*row[:-1]), row.place) for row in (*rows, *moved)}
    return sorted(by_key.values(), key=lambda listed: -listed.place)[:limit]


def files_by_name(reader: Reader, wanted: FileFilter) -> list[File]:
    """All that match, as one statement sees them."""
    queries, parameters = _prepare(reader, wanted)
    return [File(*row) for row in reader.connection.execute(queries.by_name, parameters)]


def _prepare(reader: Reader, wanted: FileFilter) -> tuple[_Queries, dict[str, Any]]:
    parameters: dict[str, Any] = {"user": reader.user_id}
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
        files.c.user_id == bindparam("user"),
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
        unchanged=select(*FILE_COLUMNS, files.c.last_event.label("place"))
        .where(*where, files.c.last_event <= bindparam("start"))
        .order_by(files.c.last_event.desc())
        .limit(bindparam("limit"))
        .offset(bindparam("skip")),
        changed_since=select(*FILE_COLUMNS, old_place.label("place"))
        .where(*where, files.c.last_event > bindparam("as_of"), old_place <= bindparam("start"))
        .order_by(old_place.desc())
        .limit(bindparam("limit")),
    )
