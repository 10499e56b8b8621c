"""OAuth clients that have registered. Anyone may, so those that nobody has approved are few and short-lived."""

from dataclasses import dataclass, fields
from datetime import timedelta

from sqlalchemy import Connection, delete, insert, select, update

from codekeeper import limits
from codekeeper.store.columns import now
from codekeeper.store.schema import oauth_clients as clients


@dataclass(frozen=True)
class Client:
    id: str
    name: str
    redirect_uris: tuple[str, ...]
    # A public client has no secret.
    secret_sha256: str | None = None


_COLUMNS = [clients.c[field.name] for field in fields(Client)]


def add_client(connection: Connection, client: Client) -> None:
    """The oldest unused registrations make room: refusing new ones would let a single flood shut everyone out."""
    expires_at = now() + timedelta(days=limits.UNUSED_CLIENT_DAYS)
    connection.execute(insert(clients), {**vars(client), "is_used": False, "expires_at": expires_at})
    unused = ~clients.c.is_used
    surplus = select(clients.c.id).where(unused).order_by(clients.c.expires_at.desc()).offset(limits.UNUSED_CLIENTS)
    connection.execute(delete(clients).where(unused, clients.c.id.in_(surplus)))


def find_client(connection: Connection, client_id: str) -> Client | None:
    # PostgreSQL refuses to compare with NUL.
    if not client_id.isprintable():
        return None
    row = connection.execute(select(*_COLUMNS).where(clients.c.id == client_id, clients.c.expires_at > now())).first()
    return Client(*row) if row else None


def keep_client(connection: Connection, client_id: str) -> None:
    expires_at = now() + timedelta(days=limits.IDLE_CLIENT_DAYS)
    connection.execute(update(clients).where(clients.c.id == client_id).values(is_used=True, expires_at=expires_at))
