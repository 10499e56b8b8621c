"""This module finds saved files, lists them, and stores changes to them."""

import json
from collections.abc import Callable, Collection, Iterable, Mapping, Sequence
from dataclasses import dataclass, fields, replace
from datetime import datetime
from functools import cache
from itertools import groupby
from operator import attrgetter
from typing import Any

from sqlalchemy import (
    BigInteger,
    ColumnElement,
    Select,
    bindparam,
    false,
    func,
    insert,
    or_,
    select,
    text,
    update,
)

from codekeeper import limits
from codekeeper.clock import EPOCH
from codekeeper.store.columns import FreeText, Name, columns_of, partial_index, record_table, user_column
from codekeeper.store.content.events import (
    NAMES_A_FILE,
    as_field,
    events,
    owner_totals,
)
from codekeeper.store.content.fences import was_seen_as
from codekeeper.store.content.overlay import overlay_of
from codekeeper.store.content.versions import Packed, Version, find_version
from codekeeper.store.database import Reader, Writer, in_batches
from codekeeper.store.spaces import Space
from codekeeper.store.statements import Statement
from codekeeper.text.decoding import UTF8
from codekeeper.text.names import clean_name, storable

NAMES_SEARCHED_FOR_SUGGESTIONS = 20_000


@dataclass(frozen=True)
class File:
    """This is a file at one version. Its name, language, description and tags belong to it, not to the version."""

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
    # Of an attachment, which has no lines; None for text. It belongs to the version.
    media_type: str | None = None
    # How the version's text is written outside the store.
    encoding: str = UTF8.name
    bom: bool = False

    @property
    def id(self) -> str:
        """Return the id of this version of the file."""
        return version_id(self.key, self.version)

    @property
    def label_texts(self) -> list[str]:
        """Return the text of each descriptive label, with one for each item of a list such as the tags."""
        texts: list[str] = []
        for label in DESCRIPTIVE_LABELS:
            value = getattr(self, label)
            if isinstance(value, tuple):
                texts.extend(value)
            else:
                texts.append(value)
        return texts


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
    """A filter says which files a list is to hold. By default, that is every live file."""

    prefix: str | None = None
    language: str | None = None
    # A page's text has tags too, so `core.listings` applies this one, and no query here does.
    tag: str | None = None
    trashed: bool = False


FILE_COLUMNS = columns_of(files, File)
OF_VERSION = ("sha256", "size", "lines", "media_type", "encoding", "bom")
_BOOKKEEPING = ("created_at", "updated_at", "deleted_at", "described_at_version", "last_event")
# Every other field is a label: something that a person says about a file. Undo, history and redaction cover them all.
LABELS = tuple(
    each.name for each in fields(File) if each.name not in ("key", "name", "version", *OF_VERSION, *_BOOKKEEPING)
)
# The labels that are a person's own words. Searches find them, and a restore can bring them back.
# The language is none of them, since it follows the name.
DESCRIPTIVE_LABELS = tuple(label for label in LABELS if label != "language")

# Sorts after anything that can follow a prefix: no part of a name is this long.
_AFTER_EVERY_NAME = "\U0010ffff" * 64

_is_owned = files.c.owner_id == bindparam("owner")
_is_live = files.c.deleted_at.is_(None)
_OWNED = select(*FILE_COLUMNS).where(_is_owned)
_BY_KEY = Statement(_OWNED.where(files.c.key == bindparam("key")))
_NAMED = _OWNED.where(files.c.name == bindparam("name"))
_LIVE = Statement(_NAMED.where(_is_live))
_TRASHED = Statement(_NAMED.where(~_is_live).order_by(files.c.last_event.desc()).limit(1))
_is_later = (events.c.owner_id == bindparam("owner")) & (events.c.number > bindparam("number"))
_CHANGED = Statement(select(*FILE_COLUMNS).where(files.c.key.in_(select(events.c.file_key).where(_is_later))))
_ONCE_NAMED = Statement(
    select(*FILE_COLUMNS)
    .join(events, events.c.file_key == files.c.key)
    .where(
        events.c.owner_id == bindparam("owner"), events.c.file_name == bindparam("name"), text(NAMES_A_FILE), _is_live
    )
    .order_by(events.c.number.desc())
    .limit(1)
)
_IN_FOLDER = Statement(
    select(files.c.key, files.c.name).where(
        _is_owned, _is_live, files.c.name >= bindparam("folder"), files.c.name < bindparam("past")
    )
)
_INSERT = Statement(insert(files))
_UPDATE = Statement(update(files).where(files.c.key == bindparam("file_key")))


def version_id(file_key: str, number: int) -> str:
    """Return a version's id: 24 hex digits that hold the file's key and the number, so it needs no index."""
    return f"{file_key}{number:08x}"


def version_fields(version: Version | Packed) -> dict[str, Any]:
    """Return the fields that a File repeats from its version."""
    return {"version": version.number} | {name: getattr(version, name) for name in OF_VERSION}


def file_of(reader: Reader, row: Sequence[Any]) -> File:
    """Make a File from a row of FILE_COLUMNS, under the name that the reader has for it."""
    return File(row[0], reader.space.mount + row[1], *row[2:])


def visible_files(reader: Reader, rows: Iterable[Sequence[Any]]) -> list[File]:
    """Return the files of those rows that are in the reader's space."""
    found = [file_of(reader, row) for row in rows]
    if reader.space.is_whole:
        return found
    return [file for file in found if _is_in_space(reader.space, file)]


def _is_in_space(space: Space, file: File) -> bool:
    opened_at = space.opened_at(space.stored(file.name))
    if opened_at is None:
        return False
    # What was trashed before its folder was shared never came into the space.
    return file.deleted_at is None or file.last_event > opened_at


def find_file(reader: Reader, name: str) -> File | None:
    """Return the live file of that name."""
    return _named(reader, _LIVE, name, trashed=False)


def find_trashed(reader: Reader, name: str) -> File | None:
    """Return, of the trashed files with this name, the one that was deleted last."""
    return _named(reader, _TRASHED, name, trashed=True)


def find_renamed(reader: Reader, name: str) -> File | None:
    """Return the live file that had this name last."""
    name = clean_name(name)
    if not reader.space.holds(name):
        return None
    file = next(iter(_found(reader, _ONCE_NAMED, name=reader.space.stored(name))), None)
    if file and file.key in overlay_of(reader).records(File):
        return find_by_key(reader, file.key)
    if file and was_seen_as(reader, file.key, reader.space.stored(clean_name(name))):
        return file
    return None


def find_by_key(reader: Reader, key: str) -> File | None:
    """Return the file with this key, live or trashed, at its newest version."""
    found = _with_proposed(reader, _found(reader, _BY_KEY, key=key), lambda file: file.key == key)
    return next(iter(found), None)


def files_by_key(reader: Reader, keys: Collection[str]) -> dict[str, File]:
    """Return those of these files, live or trashed, that are stored in the reader's space."""
    found: list[File] = []
    for batch in in_batches(keys):
        query = _OWNED.where(files.c.key.in_(batch))
        found += visible_files(reader, reader.connection.execute(query, {"owner": reader.owner_id}))
    return {file.key: file for file in found}


def file_at_version(reader: Reader, file: File, number: int) -> File | None:
    """Return a file with the text of one of its versions, or None if the reader can see no such version."""
    if number == file.version:
        return file
    if not 1 <= number <= limits.VERSIONS:
        return None
    old = find_version(reader, file.key, number)
    if old is None:
        return None
    return replace(file, **version_fields(old), updated_at=old.created_at)


def file_at_event(reader: Reader, file: File, event: int) -> File | None:
    """Return a file with the text, name and labels that it had just after `event`, or None if it was not there."""
    own = select(events).where(events.c.file_key == file.key).order_by(events.c.number.desc())
    then = reader.connection.execute(own.where(events.c.number <= event).limit(1)).first()
    if then is None or then.kind == "deleted":
        return None
    old = file_at_version(reader, file, then.version)
    if old is None:
        return None
    # Going back from the newest event, each label ends up with the oldest value that was replaced.
    previous: dict[str, Any] = {}
    for later in reader.connection.execute(own.where(events.c.number > event)):
        previous |= json.loads(later.previous or "{}")
    name = reader.space.shown(then.file_name)
    if name is None:
        return None
    labels = {label: as_field(previous[label]) for label in LABELS if label in previous}
    return replace(old, name=name, last_event=then.number, **labels)


def files_in_folder(reader: Reader, stored_folder: str) -> list[tuple[str, str]]:
    """Return the key and the stored name of each of the owner's live files in a folder."""
    wanted = {"owner": reader.owner_id, "folder": stored_folder, "past": stored_folder + _AFTER_EVERY_NAME}
    proposed = overlay_of(reader).records(File)
    stored = [(key, name) for key, name in _IN_FOLDER.rows(reader.connection, wanted) if key not in proposed]
    pending = (file for file in proposed.values() if file and not file.deleted_at)
    return stored + [(file.key, file.name) for file in pending if file.name.startswith(stored_folder)]


def recent_names(reader: Reader, limit: int = NAMES_SEARCHED_FOR_SUGGESTIONS) -> Sequence[str]:
    """List the names of the live files, last changed first."""
    if overlay_of(reader):
        listed = sorted(files_by_name(reader, FileFilter()), key=attrgetter("last_event"), reverse=True)
        return [file.name for file in listed[:limit]]
    queries, parameters = _prepare(reader, FileFilter())
    recent = queries.by_name.order_by(None).order_by(files.c.last_event.desc()).limit(limit)
    return _names(reader, recent, parameters)


def files_changed_after(reader: Reader, event: int) -> list[File]:
    """List the files that changed after an event, live or trashed, as they are now.

    One that has moved out of the reader's space is not among them.
    """
    return visible_files(reader, _CHANGED.rows(reader.connection, {"owner": reader.owner_id, "number": event}))


def last_trashed_together(reader: Reader, prefix: str) -> list[File]:
    """Return those of the trashed files under a prefix that the latest change took."""
    pending = _with_proposed(reader, [], _matcher(reader, FileFilter(prefix, trashed=True)))
    if pending:
        last_deleted_at = max(file.deleted_at or EPOCH for file in pending)
        return [file for file in pending if file.deleted_at == last_deleted_at]
    queries, parameters = _prepare(reader, FileFilter(prefix, trashed=True))
    deletion = (events.c.owner_id == files.c.owner_id) & (events.c.number == files.c.last_event)
    rows = reader.connection.execute(
        queries.by_name.add_columns(events.c.change_id).join(events, deletion), parameters
    ).all()
    if not rows:
        return []
    last = max(rows, key=attrgetter("last_event"))
    return [file_of(reader, row[:-1]) for row in rows if row.change_id == last.change_id]


def names_of(reader: Reader, wanted: FileFilter) -> Sequence[str]:
    """List the names that match, in order."""
    if overlay_of(reader):
        return [file.name for file in files_by_name(reader, wanted)]
    queries, parameters = _prepare(reader, wanted)
    return _names(reader, queries.by_name, parameters)


def file_texts(reader: Reader) -> Sequence[Sequence[Any]]:
    """Return the stored name, key, version, hash and media type of each live file. Whole Files take far longer."""
    if overlay_of(reader):
        listed = files_by_name(reader, FileFilter())
        return [
            (reader.space.stored(each.name), each.key, each.version, each.sha256, each.media_type) for each in listed
        ]
    queries, parameters = _prepare(reader, FileFilter())
    return queries.texts.rows(reader.connection, parameters)


def kept_tags(reader: Reader, wanted: FileFilter) -> dict[str, tuple[str, ...]]:
    """Return the tags of the matching files that have any, by their keys."""
    if overlay_of(reader):
        return {file.key: file.tags for file in files_by_name(reader, wanted) if file.tags}
    queries, parameters = _prepare(reader, wanted)
    query = queries.by_name.with_only_columns(files.c.key, files.c.tags).where(files.c.tags != ()).order_by(None)
    return dict(reader.connection.execute(query, parameters).all())


def count_files(reader: Reader, wanted: FileFilter) -> int:
    """Count the files that match."""
    if overlay_of(reader):
        return len(files_by_name(reader, wanted))
    if wanted == FileFilter() and reader.space.is_whole:
        _, live_files = owner_totals(reader)
        return live_files
    queries, parameters = _prepare(reader, wanted)
    return reader.connection.execute(queries.count, parameters).scalar_one()


def files_by_change(
    reader: Reader, wanted: FileFilter, *, as_of: int, start: int, limit: int, skip: int = 0
) -> list[File]:
    """List the files that match, last changed first, from the event `start` down.

    Each has the `last_event` that it had at the event `as_of`, so a list keeps its order from page to page.
    """
    overlay = overlay_of(reader)
    if not overlay:
        return _stored_by_change(reader, wanted, as_of, start, limit, skip)
    stored = _stored_by_change(reader, wanted, as_of, start, skip + limit + len(overlay.steps), 0)
    matches = _matcher(reader, wanted)
    found = _with_proposed(reader, stored, lambda file: file.last_event <= start and matches(file))
    return sorted(found, key=attrgetter("last_event"), reverse=True)[skip : skip + limit]


def _stored_by_change(reader: Reader, wanted: FileFilter, as_of: int, start: int, limit: int, skip: int) -> list[File]:
    queries, parameters = _prepare(reader, wanted)
    parameters |= {"as_of": as_of, "start": min(start, as_of), "limit": limit, "skip": skip}
    # In this order: a file that changes between the two is in both, never in neither.
    unchanged = [file_of(reader, row) for row in queries.unchanged.rows(reader.connection, parameters)]
    moved = [file_of(reader, row) for row in queries.changed_since.rows(reader.connection, parameters)]
    if skip:
        moved = [file for file in moved if unchanged and file.last_event < unchanged[0].last_event]
    by_key = {file.key: file for file in (*unchanged, *moved)}
    return sorted(by_key.values(), key=lambda file: -file.last_event)[:limit]


def files_by_name(reader: Reader, wanted: FileFilter) -> list[File]:
    """List by name all the files that match, as one statement sees them."""
    queries, parameters = _prepare(reader, wanted)
    stored = [file_of(reader, row) for row in queries.whole.rows(reader.connection, parameters)]
    if not overlay_of(reader):
        return stored
    return sorted(_with_proposed(reader, stored, _matcher(reader, wanted)), key=attrgetter("name"))


def store_files(writer: Writer, steps: Sequence[tuple[int, File | None, File]]) -> None:
    """Store files, each given with the number of its event and its state before and after.

    Like steps in a row take one statement, however many they are.
    """
    rows = []
    for event, before, after in steps:
        row = {name: value for name, value in vars(after).items() if before is None or value != getattr(before, name)}
        row["last_event"] = event
        if "name" in row:
            row["name"] = writer.space.stored(after.name)
        if before is None:
            row["owner_id"] = writer.owner_id
        else:
            row["file_key"] = after.key
        rows.append(row)

    for columns, group in groupby(rows, key=tuple):
        statement = _UPDATE if "file_key" in columns else _INSERT
        statement.write(writer.connection, list(group))


def _found(reader: Reader, query: Statement, **parameters: str) -> list[File]:
    return visible_files(reader, query.rows(reader.connection, {"owner": reader.owner_id, **parameters}))


def _named(reader: Reader, query: Statement, name: str, *, trashed: bool) -> File | None:
    name = clean_name(name)
    if not reader.space.holds(name):
        return None
    stored_name = reader.space.stored(name)
    stored = _found(reader, query, name=stored_name)
    found = _with_proposed(reader, stored, lambda file: file.name == stored_name and bool(file.deleted_at) == trashed)
    return max(found, key=attrgetter("last_event"), default=None)


def _with_proposed(reader: Reader, stored: list[File], matches: Callable[[File], bool]) -> list[File]:
    """Lay the reader's pending work over what a query found. `matches` is its condition, on the owner's names."""
    overlay = overlay_of(reader)
    if not overlay:
        return stored
    proposed = overlay.records(File)
    pending = [file for file in proposed.values() if file and matches(file) and reader.space.shown(file.name)]
    kept = [file for file in stored if file.key not in proposed]
    if reader.space.mount:
        pending = [replace(file, name=reader.space.mount + file.name) for file in pending]
    # The proposer goes on seeing its own file, even if another has taken that name since.
    taken = {file.name for file in pending if not file.deleted_at}
    return [file for file in kept if file.deleted_at or file.name not in taken] + pending


def _matcher(reader: Reader, wanted: FileFilter) -> Callable[[File], bool]:
    prefixes = reader.space.under(storable(wanted.prefix or ""))
    language = storable(wanted.language or "").strip().lower()

    def matches(file: File) -> bool:
        is_in_place = file.name.startswith(prefixes) and bool(file.deleted_at) == wanted.trashed
        return is_in_place and language in ("", file.language)

    return matches


def _names(reader: Reader, query: Select[*tuple[Any, ...]], parameters: Mapping[str, Any]) -> Sequence[str]:
    names = reader.connection.scalars(query.with_only_columns(files.c.name), parameters).all()
    if not reader.space.mount:
        return names
    return [reader.space.mount + name for name in names]


@dataclass(frozen=True)
class _Queries:
    """These are the queries that list files, for one shape of filter."""

    count: Select[int]
    by_name: Select[*tuple[Any, ...]]
    # The same, for when nothing is added to it.
    whole: Statement
    texts: Statement
    unchanged: Statement
    changed_since: Statement


def _prepare(reader: Reader, wanted: FileFilter) -> tuple[_Queries, dict[str, Any]]:
    """Return the queries for a filter in the reader's space, and the parameters that they take."""
    parameters: dict[str, Any] = {"owner": reader.owner_id}
    prefixes = reader.space.under(storable(wanted.prefix or ""))
    for number, prefix in enumerate(prefixes):
        parameters |= {f"prefix_{number}": prefix, f"past_{number}": prefix + _AFTER_EVERY_NAME}
        if wanted.trashed:
            parameters[f"opened_{number}"] = reader.space.opened_at(prefix)
    if wanted.language:
        parameters["language"] = storable(wanted.language).strip().lower()
    ranges = None if prefixes == ("",) else len(prefixes)
    return _queries(ranges, bool(wanted.language), wanted.trashed), parameters


def _is_in_range(number: int, trashed: bool) -> ColumnElement[bool]:
    """Return the condition for one range of names. A trashed file must have been deleted since that was opened."""
    condition = (files.c.name >= bindparam(f"prefix_{number}")) & (files.c.name < bindparam(f"past_{number}"))
    if trashed:
        condition &= files.c.last_event > bindparam(f"opened_{number}")
    return condition


@cache
def _queries(ranges: int | None, by_language: bool, trashed: bool) -> _Queries:
    """Build the queries for files in that many ranges of names, or with None, under any name."""
    name = files.c.name
    where = [_is_owned]
    if trashed:
        where.append(files.c.deleted_at.is_not(None))
    else:
        where.append(_is_live)
    if ranges is not None:
        where.append(or_(false(), *(_is_in_range(number, trashed) for number in range(ranges))))
    if by_language:
        where.append(files.c.language == bindparam("language"))
    old_place = (
        select(func.max(events.c.number))
        .where(events.c.file_key == files.c.key, events.c.number <= bindparam("as_of"))
        .scalar_subquery()
    )
    by_name = select(*FILE_COLUMNS).where(*where).order_by(files.c.name)
    return _Queries(
        count=select(func.count()).select_from(files).where(*where),
        by_name=by_name,
        whole=Statement(by_name),
        texts=Statement(select(name, files.c.key, files.c.version, files.c.sha256, files.c.media_type).where(*where)),
        unchanged=Statement(
            select(*FILE_COLUMNS)
            .where(*where, files.c.last_event <= bindparam("start"))
            .order_by(files.c.last_event.desc())
            .limit(bindparam("limit"))
            .offset(bindparam("skip"))
        ),
        changed_since=Statement(
            select(*columns_of(files, File, last_event=old_place))
            .where(*where, files.c.last_event > bindparam("as_of"), old_place <= bindparam("start"))
            .order_by(old_place.desc())
            .limit(bindparam("limit"))
        ),
    )
