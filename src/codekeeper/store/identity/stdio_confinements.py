"""This module stores the folders that stdio servers are confined to, so that mending links can keep names from them."""

from collections.abc import Collection
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Connection, delete, insert, select

from codekeeper.clock import now
from codekeeper.store.columns import columns_of, new_id, record_table, user_column


@dataclass(frozen=True)
class StdioConfinement:
    """This records that some client's stdio server reads only these folders of a user's.

    It grants nothing and fences nothing in. The server's own arguments do that.
    """

    id: str
    user_id: str
    # In order of name, as the user names them.
    folders: tuple[str, ...]
    created_at: datetime


stdio_confinements = record_table("stdio_confinements", StdioConfinement, user_column(), key="id")


def has_stdio_confinement(connection: Connection, user_id: str, folders: Collection[str]) -> bool:
    """Tell whether a user has a record of exactly these folders."""
    wanted = set(folders)
    return any(set(each.folders) == wanted for each in list_stdio_confinements(connection, user_id))


def add_stdio_confinement(connection: Connection, user_id: str, folders: Collection[str]) -> None:
    """Store a record of these folders, unless the user has one."""
    if not has_stdio_confinement(connection, user_id, folders):
        confinement = StdioConfinement(new_id(), user_id, tuple(sorted(set(folders))), now())
        connection.execute(insert(stdio_confinements), vars(confinement))


def list_stdio_confinements(connection: Connection, user_id: str) -> list[StdioConfinement]:
    """List a user's records, oldest first."""
    query = select(*columns_of(stdio_confinements, StdioConfinement)).filter_by(user_id=user_id)
    return [StdioConfinement(*row) for row in connection.execute(query.order_by(stdio_confinements.c.created_at))]


def remove_stdio_confinement(connection: Connection, user_id: str, confinement_id: str) -> bool:
    """Delete one of a user's records, and tell whether there was one."""
    return connection.execute(delete(stdio_confinements).filter_by(id=confinement_id, user_id=user_id)).rowcount == 1
