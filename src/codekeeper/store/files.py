"""Finding a saved file. `writes` changes one, and `listing` pages through them."""

import re
from dataclasses import dataclass, fields, replace
from datetime import datetime

from sqlalchemy import bindparam, select

from codekeeper.refusal import Refusal
from codekeeper.store.database import Reader
from codekeeper.store.schema import files
from codekeeper.store.versions import find_version, load_content
from codekeeper.text.content import Content
from codekeeper.text.names import clean_name, similar_names

MAX_VERSION = 2**31 - 1
NAMES_SEARCHED_FOR_SUGGESTIONS = 20_000

_ID = re.compile(r"([0-9a-f]{16})([0-9a-f]{8})")


@dataclass(frozen=True)
class File:
    """A file at one version. Its name, language, description and tags belong to the file, not to the version."""

    key: str
    name: str
    language: str
    description: str
    described_at_version: int
    tags: tuple[str, ...]
    version: int
    sha256: str
    size: int
    lines: int
    created_at: datetime
    updated_at: datetime
    deleted_at: datetime | None

    @property
    def id(self) -> str:
        return version_id(self.key, self.version)


FILE_COLUMNS = [files.c[field.name] for field in fields(File)]

_is_owned = files.c.user_id == bindparam("user")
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


def version_id(file_key: str, number: int) -> str:
    """24 hex digits that hold both, so that an id needs no index of its own."""
    return f"{file_key}{number:08x}"


def find_file(reader: Reader, name: str) -> File | None:
    row = reader.connection.execute(_LIVE, {"user": reader.user_id, "name": clean_name(name)}).first()
    return File(*row) if row else None


def find_trashed(reader: Reader, name: str) -> File | None:
    """Of the trashed files with this name, the one deleted last."""
    row = reader.connection.execute(_TRASHED, {"user": reader.user_id, "name": clean_name(name)}).first()
    return File(*row) if row else None


def find_by_key(reader: Reader, key: str) -> File | None:
    """Live or trashed, at its newest version."""
    row = reader.connection.execute(_BY_KEY, {"user": reader.user_id, "key": key}).first()
    return File(*row) if row else None


def find_by_id(reader: Reader, file_id: str, version: int | None = None) -> File | None:
    """Live or trashed, at `version` or else at the version that the id names."""
    parts = _ID.fullmatch(file_id.strip().lower())
    file = find_by_key(reader, parts[1]) if parts else None
    return at_version(reader, file, version or int(parts[2], 16)) if parts and file else None


def at_version(reader: Reader, file: File, number: int) -> File | None:
    if number == file.version:
        return file
    old = find_version(reader, file.key, number) if 1 <= number <= MAX_VERSION else None
    if old is None:
        return None
    return replace(file, version=number, sha256=old.sha256, size=old.size, lines=old.lines, updated_at=old.created_at)


def require_file(reader: Reader, name: str, code: str = "not_found") -> File:
    if file := find_file(reader, name):
        return file
    if find_trashed(reader, name):
        raise Refusal(code, "That file is in the trash. codekeeper_restore_file brings it back.", in_trash=True)
    near = suggest_names(reader, name)
    hint = "No saved file has that name. codekeeper_list_files shows them."
    raise Refusal(code, hint, **({"suggestions": near} if near else {}))


def require_version(reader: Reader, file: File, number: int) -> File:
    if old := at_version(reader, file, number):
        return old
    raise Refusal("version_not_found", f"The file has versions 1 to {file.version}.", latest_version=file.version)


def suggest_names(reader: Reader, name: str) -> list[str]:
    return similar_names(clean_name(name), reader.connection.scalars(_RECENT_NAMES, {"user": reader.user_id}).all())


def content_of(reader: Reader, file: File) -> Content:
    return load_content(reader, file.key, file.version, file.sha256)
