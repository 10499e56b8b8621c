"""This module stores OAuth clients, what users have granted them, and the hashes of each grant's secrets."""

from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import Literal

from sqlalchemy import Boolean, Column, Connection, Index, Text, bindparam, delete, insert, select, update

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.store.columns import Moment, columns_of, parent_column, record_table, user_column
from codekeeper.store.identity.confinement import UNCONFINED, Confinement, ConfinementText
from codekeeper.store.identity.users import USER_COLUMNS, User, users
from codekeeper.store.statements import Statement


@dataclass(frozen=True)
class OAuthClient:
    """This is a program that may ask users for access, with the places that its answers may be sent to."""

    id: str
    name: str
    redirect_uris: tuple[str, ...]
    # A public client has no secret.
    secret_sha256: str | None = None


clients = record_table(
    "oauth_clients",
    OAuthClient,
    Column("is_used", Boolean, nullable=False),
    Column("expires_at", Moment, nullable=False),
    Index("oauth_clients_by_use", "is_used", "expires_at"),
    key="id",
)


_CLIENT_FIELDS = columns_of(clients, OAuthClient)


def add_client(connection: Connection, client: OAuthClient) -> None:
    """Store a client's registration.

    The oldest unused registrations make room: refusing new ones would let a single flood shut everyone out.
    """
    expires_at = now() + timedelta(days=limits.UNUSED_CLIENT_DAYS)
    connection.execute(insert(clients), {**vars(client), "is_used": False, "expires_at": expires_at})
    unused = ~clients.c.is_used
    surplus = select(clients.c.id).where(unused).order_by(clients.c.expires_at.desc()).offset(limits.UNUSED_CLIENTS)
    connection.execute(delete(clients).where(unused, clients.c.id.in_(surplus)))


def find_client(connection: Connection, client_id: str) -> OAuthClient | None:
    """Return a registered client, unless its registration has expired."""
    # PostgreSQL refuses to compare with NUL.
    if not client_id.isprintable():
        return None
    query = select(*_CLIENT_FIELDS).where(clients.c.id == client_id, clients.c.expires_at > now())
    row = connection.execute(query).first()
    return OAuthClient(*row) if row else None


def keep_client(connection: Connection, client_id: str) -> None:
    """Mark a registration as used, and put off its expiry."""
    expires_at = now() + timedelta(days=limits.IDLE_CLIENT_DAYS)
    connection.execute(update(clients).where(clients.c.id == client_id).values(is_used=True, expires_at=expires_at))


Kind = Literal["code", "access", "refresh"]


@dataclass(frozen=True)
class Grant:
    """A grant is the access that a user gave to one client. It outlasts each of its tokens."""

    id: str
    user_id: str
    # A client that is known by its metadata document has no row.
    client_id: str
    client_name: str
    redirect_uri: str
    code_challenge: str
    can_write: bool
    max_bytes: int
    created_at: datetime
    # When the client last got tokens; None until it has redeemed its code.
    refreshed_at: datetime | None
    expires_at: datetime
    confinement: Confinement = UNCONFINED
    # Whether its writes wait for a person to accept them.
    proposes: bool = False


grants = record_table("oauth_grants", Grant, user_column(index=True), key="id", confinement=ConfinementText)


@dataclass(frozen=True)
class Secret:
    """This is the record of a grant's authorization code, access token or refresh token."""

    sha256: str
    grant_id: str
    kind: Kind
    expires_at: datetime
    spent_at: datetime | None = None


secrets = record_table(
    "oauth_secrets",
    Secret,
    parent_column("grant_id", "oauth_grants.id", index=True),
    Column("expires_at", Moment, nullable=False, index=True),
    key="sha256",
    kind=Text,
)


_COLUMNS = columns_of(grants, Grant)
_SECRET_COLUMNS = columns_of(secrets, Secret)
_BY_ACCESS_TOKEN = Statement(
    select(*_COLUMNS, *USER_COLUMNS)
    .select_from(secrets.join(grants).join(users))
    .where(secrets.c.sha256 == bindparam("sha256"), secrets.c.kind == "access", secrets.c.expires_at > bindparam("now"))
)


def add_grant(connection: Connection, grant: Grant) -> None:
    """Store a new grant, which has no secrets yet."""
    connection.execute(insert(grants), vars(grant))


def add_secret(connection: Connection, secret: Secret) -> None:
    """Store the record of a grant's new code or token."""
    connection.execute(insert(secrets), vars(secret))


def find_access(connection: Connection, sha256: str) -> tuple[Grant, User] | None:
    """Return the grant and the user that an access token stands for, unless it has expired."""
    row = _BY_ACCESS_TOKEN.first(connection, {"sha256": sha256, "now": now()})
    if row is None:
        return None
    split = len(_COLUMNS)
    return Grant(*row[:split]), User(*row[split:])


def lock_grant(connection: Connection, sha256: str, client_id: str) -> tuple[Grant, Secret] | None:
    """Return a secret's grant, locked until the transaction ends, and the secret's own record.

    Return None unless the grant is this client's, and its user is active.
    """
    grant_id = select(secrets.c.grant_id).where(secrets.c.sha256 == sha256).scalar_subquery()
    usable = (grants.c.id == grant_id, grants.c.client_id == client_id, users.c.disabled_at.is_(None))
    grant = connection.execute(select(*_COLUMNS).join(users).where(*usable).with_for_update(of=grants)).first()
    # Read apart, so that it shows what whoever held the lock before has done.
    secret = connection.execute(select(*_SECRET_COLUMNS).where(secrets.c.sha256 == sha256)).first()
    if grant is None or secret is None:
        return None
    return Grant(*grant), Secret(*secret)


def renew_grant(connection: Connection, spent: Secret, at: datetime, expires_at: datetime) -> None:
    """Mark a secret as spent, and extend its grant.

    The spent secret is remembered for as long as its successor lives, so that a replay is recognised.
    """
    unspent = (secrets.c.sha256 == spent.sha256, secrets.c.spent_at.is_(None))
    connection.execute(update(secrets).where(*unspent).values(spent_at=at, expires_at=expires_at))
    connection.execute(
        update(grants).where(grants.c.id == spent.grant_id).values(refreshed_at=at, expires_at=expires_at)
    )


def list_grants(connection: Connection, user_id: str) -> list[Grant]:
    """List the grants of a user that a client can still use or redeem, oldest first."""
    live = (grants.c.user_id == user_id, grants.c.expires_at > now())
    return [Grant(*row) for row in connection.execute(select(*_COLUMNS).where(*live).order_by(grants.c.created_at))]


def revoke_grant(connection: Connection, user_id: str, grant_id: str) -> bool:
    """Delete one of a user's grants with its code and all of its tokens, and tell whether there was one."""
    if not grant_id.isprintable():
        return False
    return connection.execute(delete(grants).where(grants.c.id == grant_id, grants.c.user_id == user_id)).rowcount == 1
