"""Where a file came from on disk: what the next import is guarded by, and what export needs to write it back."""

from dataclasses import dataclass, fields

from sqlalchemy import bindparam, delete, insert, select

from codekeeper.store.database import Reader, Writer
from codekeeper.store.files import FILE_COLUMNS, File
from codekeeper.store.schema import files, imports


@dataclass(frozen=True)
class Origin:
    """The name and the text's hash are those of the last import, whatever the file has now."""

    name: str
    sha256: str
    encoding: str
    bom: bool


_of_file = imports.c.file_key == bindparam("key")
_ONE = select(*(imports.c[field.name] for field in fields(Origin))).where(_of_file)
# By key, so that the search starts from the few imports of that name and not from all of the user's files.
_IMPORTED_AS = select(*FILE_COLUMNS, files.c.user_id).where(
    files.c.key.in_(select(imports.c.file_key).where(imports.c.name == bindparam("name")))
)
_DELETE = delete(imports).where(_of_file)
_INSERT = insert(imports)


def origin_of(reader: Reader, file: File) -> Origin | None:
    row = reader.connection.execute(_ONE, {"key": file.key}).first()
    return Origin(*row) if row else None


def imported_as(reader: Reader, name: str) -> File | None:
    """The file that an import stored under this name, even if it has been renamed or trashed since."""
    rows = reader.connection.execute(_IMPORTED_AS, {"name": name})
    owned = (File(*row[:-1]) for row in rows if row.user_id == reader.user_id)
    return max(owned, key=lambda file: file.updated_at, default=None)


def record_origin(writer: Writer, file: File, origin: Origin) -> None:
    writer.connection.execute(_DELETE, {"key": file.key})
    writer.connection.execute(_INSERT, {**vars(origin), "file_key": file.key})
