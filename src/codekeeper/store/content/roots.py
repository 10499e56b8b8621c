"""This module stores roots: the folders that were synced or imported, within which links are resolved."""

from collections.abc import Mapping

from sqlalchemy import Boolean, Column, Table, bindparam, delete, func, insert, select

from codekeeper.store.columns import Name, metadata, user_column
from codekeeper.store.content.files import files
from codekeeper.store.database import Reader, Writer
from codekeeper.store.statements import Statement

roots = Table(
    "roots",
    metadata,
    user_column("owner_id", primary_key=True),
    # With its slash. The top folder is empty.
    Column("folder", Name, primary_key=True),
    Column("is_vault", Boolean, nullable=False),
)

_OWNED = Statement(select(roots.c.folder, roots.c.is_vault).where(roots.c.owner_id == bindparam("owner")))


def roots_of(reader: Reader) -> dict[str, bool]:
    """Return whether each of the owner's roots is an Obsidian vault, by the owner's name for its folder."""
    return {row[0]: row[1] for row in _OWNED.rows(reader.connection, {"owner": reader.owner_id})}


def put_roots(writer: Writer, wanted: Mapping[str, bool]) -> None:
    """Store roots, each in place of any of the same folder."""
    for folder, is_vault in wanted.items():
        row = {"owner_id": writer.owner_id, "folder": folder}
        writer.connection.execute(delete(roots).filter_by(**row))
        writer.connection.execute(insert(roots), {**row, "is_vault": is_vault})


def forget_empty_roots(writer: Writer) -> None:
    """Remove the roots that hold no file, live or trashed, so that a purge leaves no folder's name."""
    is_inside = func.substr(files.c.name, 1, func.length(roots.c.folder)) == roots.c.folder
    holds_a_file = select(files.c.key).where(files.c.owner_id == writer.owner_id, is_inside).correlate(roots).exists()
    writer.connection.execute(delete(roots).where(roots.c.owner_id == writer.owner_id, ~holds_a_file))
