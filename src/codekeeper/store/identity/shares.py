"""This module stores the folders that users have shared with one another."""

from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import BigInteger, ColumnElement, Connection, bindparam, delete, insert, select

from codekeeper.store.columns import Name, columns_of, record_table, user_column
from codekeeper.store.database import Writer
from codekeeper.store.identity.users import users
from codekeeper.store.spaces import FolderMove, Stay, stays_of
from codekeeper.store.statements import Statement
from codekeeper.text.names import SHARED


@dataclass(frozen=True)
class Share:
    """A share lets one user, the guest, reach one of another's folders."""

    owner_id: str
    owner_name: str
    # Whom it is shared with.
    user_id: str
    user_name: str
    # As its owner names it, with the slash.
    folder: str
    can_write: bool
    created_at: datetime
    # The number of the owner's last event before the folder was shared.
    opened_at: int
    # Whether the guest also sees what happened before that.
    with_history: bool
    # Whether the guest's writes wait for the owner to accept them.
    proposes: bool = False
    # Each FolderMove that it has followed, as text, oldest first.
    moves: tuple[str, ...] = ()

    @property
    def stays(self) -> list[Stay]:
        """Return since when the folder has been shared under its name, and then the names that it had before."""
        return stays_of(self.folder, [FolderMove.from_text(each) for each in self.moves], self.opened_at)

    @property
    def mount(self) -> str:
        """Return the folder under which the guest sees all that this owner shares with them."""
        return f"{SHARED}{self.owner_name}/"

    @property
    def path(self) -> str:
        """Return the folder as the guest names it."""
        return self.mount + self.folder


shares = record_table(
    "shares",
    Share,
    user_column("owner_id", index=True),
    user_column(),
    key="user_id owner_id folder",
    folder=Name,
    opened_at=BigInteger,
    owner_name=None,
    user_name=None,
)

_owners = users.alias("owners")
_ALL = (
    select(*columns_of(shares, Share, owner_name=_owners.c.name, user_name=users.c.name))
    .join(_owners, _owners.c.id == shares.c.owner_id)
    .join(users, users.c.id == shares.c.user_id)
    .order_by(_owners.c.name, shares.c.folder, users.c.name)
)
_RECEIVED = Statement(_ALL.where(shares.c.user_id == bindparam("user"), _owners.c.disabled_at.is_(None)))


def shares_received(connection: Connection, user_id: str) -> list[Share]:
    """List the shares that active users have given to this one, by owner and folder."""
    return [Share(*row) for row in _RECEIVED.rows(connection, {"user": user_id})]


def shares_given(connection: Connection, owner_id: str) -> list[Share]:
    """List the shares of an owner's folders, by folder and guest."""
    return [Share(*row) for row in connection.execute(_ALL.where(shares.c.owner_id == owner_id))]


def put_share(writer: Writer, share: Share) -> None:
    """Store a share, in place of any of the same folder with the same user."""
    remove_share(writer, share.user_id, share.folder)
    writer.connection.execute(insert(shares), {column.name: getattr(share, column.name) for column in shares.columns})


def remove_share(writer: Writer, user_id: str, folder: str) -> bool:
    """End a share, and tell whether there was one. Under the owner's lock, no write with that right follows."""
    is_it: ColumnElement[bool] = (shares.c.owner_id == writer.owner_id) & (shares.c.user_id == user_id)
    return writer.connection.execute(delete(shares).where(is_it, shares.c.folder == folder)).rowcount == 1
