"""This module stores tokens, sessions and sign-in links, each only by its hash, and attempts at a password."""

from collections.abc import Mapping
from dataclasses import dataclass
from datetime import datetime

from sqlalchemy import Column, Connection, Table, Text, bindparam, delete, func, insert, select, update

from codekeeper.clock import now
from codekeeper.store.columns import Moment, columns_of, metadata, new_id, record_table, user_column
from codekeeper.store.identity.confinement import UNCONFINED, Confinement, ConfinementText
from codekeeper.store.identity.users import USER_COLUMNS, User, users
from codekeeper.store.statements import Statement


@dataclass(frozen=True)
class Token:
    """This is a bearer token's record: whose it is, and what it may do. The secret itself is not kept."""

    id: str
    user_id: str
    name: str
    can_write: bool
    max_bytes: int | None
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None
    # The first characters of its secret, by which its holder can tell it. None for one from format 0006.
    start: str | None = None
    used_at: datetime | None = None
    confinement: Confinement = UNCONFINED
    # Whether its writes wait for a person to accept them.
    proposes: bool = False

    @property
    def is_live(self) -> bool:
        """Tell whether the token is neither revoked nor expired."""
        return self.revoked_at is None and (self.expires_at is None or self.expires_at > now())


tokens = record_table(
    "tokens",
    Token,
    user_column(),
    Column("secret_sha256", Text, nullable=False, unique=True),
    key="id",
    confinement=ConfinementText,
)


_COLUMNS = columns_of(tokens, Token)
_BY_SECRET = Statement(
    select(*_COLUMNS, *USER_COLUMNS).join(users).where(tokens.c.secret_sha256 == bindparam("secret_sha256"))
)


def add_token(connection: Connection, token: Token, secret_sha256: str) -> None:
    """Store a new token under the hash of its secret."""
    connection.execute(insert(tokens), {**vars(token), "secret_sha256": secret_sha256})


def find_token(connection: Connection, secret_sha256: str) -> tuple[Token, User] | None:
    """Return the token whose secret has this hash, live or not, with its user."""
    row = _BY_SECRET.first(connection, {"secret_sha256": secret_sha256})
    if row is None:
        return None
    split = len(_COLUMNS)
    return Token(*row[:split]), User(*row[split:])


def list_tokens(connection: Connection, user_id: str) -> list[Token]:
    """List a user's tokens, oldest first, with those that are revoked or expired."""
    query = select(*_COLUMNS).where(tokens.c.user_id == user_id).order_by(tokens.c.created_at)
    return [Token(*row) for row in connection.execute(query)]


def revoke_token(connection: Connection, user_id: str, token_id: str) -> bool:
    """Revoke one of a user's tokens. Return False if they have no such token, or it was revoked before."""
    live = (tokens.c.id == token_id, tokens.c.user_id == user_id, tokens.c.revoked_at.is_(None))
    return connection.execute(update(tokens).where(*live).values(revoked_at=now())).rowcount == 1


def record_uses(connection: Connection, uses: Mapping[str, datetime]) -> None:
    """Store when each of these tokens was last used, unless a later time is there."""
    # In one order, so that two instances never wait for each other's rows.
    for token_id, at in sorted(uses.items()):
        is_later = tokens.c.used_at.is_(None) | (tokens.c.used_at < at)
        connection.execute(update(tokens).where(tokens.c.id == token_id, is_later).values(used_at=at))


sessions = Table(
    "sessions",
    metadata,
    Column("secret_sha256", Text, primary_key=True),
    user_column(index=True),
    Column("expires_at", Moment, nullable=False),
    # Until then, a session that began with a link may set a password without knowing the old one.
    Column("resets_until", Moment),
)

sign_in_links = Table(
    "sign_in_links",
    metadata,
    Column("secret_sha256", Text, primary_key=True),
    user_column(),
    Column("expires_at", Moment, nullable=False),
)

password_attempts = Table(
    "password_attempts",
    metadata,
    Column("id", Text, primary_key=True),
    # Hashed, because people type their password into the field for the name.
    Column("name_sha256", Text, nullable=False, index=True),
    Column("address", Text, nullable=False, index=True),
    Column("at", Moment, nullable=False, index=True),
)


def add_session(connection: Connection, user_id: str, secret_sha256: str, expires_at: datetime) -> None:
    """Store a browser's session, and drop the user's expired ones."""
    _add(connection, sessions, user_id, secret_sha256, expires_at)


def add_link(connection: Connection, user_id: str, secret_sha256: str, expires_at: datetime) -> None:
    """Store a sign-in link, and drop the user's expired ones."""
    _add(connection, sign_in_links, user_id, secret_sha256, expires_at)


def session_user(connection: Connection, secret_sha256: str) -> User | None:
    """Return the user of a session, unless it has expired or they are disabled."""
    return _holder(connection, sessions, secret_sha256)


def link_user(connection: Connection, secret_sha256: str) -> User | None:
    """Return the user of a sign-in link, unless it has expired or they are disabled."""
    return _holder(connection, sign_in_links, secret_sha256)


def allow_reset(connection: Connection, secret_sha256: str, until: datetime) -> None:
    """Let a session set a password without the old one, until this time."""
    connection.execute(update(sessions).where(sessions.c.secret_sha256 == secret_sha256).values(resets_until=until))


def allows_reset(connection: Connection, secret_sha256: str) -> bool:
    """Tell whether a session may still set a password without the old one."""
    fresh = (sessions.c.secret_sha256 == secret_sha256, sessions.c.resets_until > now())
    return connection.scalar(select(sessions.c.user_id).where(*fresh)) is not None


def has_session(connection: Connection, user_id: str) -> bool:
    """Tell whether a user is signed in from any browser."""
    live = select(sessions.c.user_id).where(sessions.c.user_id == user_id, sessions.c.expires_at > now())
    return connection.scalar(live.limit(1)) is not None


def remove_session(connection: Connection, secret_sha256: str) -> None:
    """End the session whose secret has this hash, if there is one."""
    connection.execute(delete(sessions).where(sessions.c.secret_sha256 == secret_sha256))


def remove_link(connection: Connection, secret_sha256: str) -> bool:
    """Use up a sign-in link. Return True to exactly one of those who race for it."""
    return connection.execute(delete(sign_in_links).where(sign_in_links.c.secret_sha256 == secret_sha256)).rowcount == 1


def sign_out_everywhere(connection: Connection, user_id: str) -> None:
    """End all of a user's sessions and sign-in links."""
    for table in (sign_in_links, sessions):
        connection.execute(delete(table).where(table.c.user_id == user_id))


def _add(connection: Connection, table: Table, user_id: str, secret_sha256: str, expires_at: datetime) -> None:
    connection.execute(delete(table).where(table.c.user_id == user_id, table.c.expires_at <= now()))
    connection.execute(insert(table), {"secret_sha256": secret_sha256, "user_id": user_id, "expires_at": expires_at})


def _holder(connection: Connection, table: Table, secret_sha256: str) -> User | None:
    live = (table.c.secret_sha256 == secret_sha256, table.c.expires_at > now(), users.c.disabled_at.is_(None))
    row = connection.execute(select(*USER_COLUMNS).join(table).where(*live)).first()
    return User(*row) if row else None


def add_attempt(connection: Connection, name_sha256: str, address: str, *, forget_before: datetime) -> str:
    """Record an attempt at a name from an address, and return its id. Older attempts by anyone are dropped."""
    attempt_id = new_id()
    connection.execute(delete(password_attempts).where(password_attempts.c.at < forget_before))
    connection.execute(
        insert(password_attempts).values(id=attempt_id, name_sha256=name_sha256, address=address, at=now())
    )
    return attempt_id


def count_attempts(connection: Connection, name_sha256: str, address: str) -> tuple[int, int]:
    """Return the number of attempts at the name, and the number from the address."""
    count = select(func.count()).select_from(password_attempts)
    return (
        connection.execute(count.where(password_attempts.c.name_sha256 == name_sha256)).scalar_one(),
        connection.execute(count.where(password_attempts.c.address == address)).scalar_one(),
    )


def remove_attempt(connection: Connection, attempt_id: str) -> None:
    """Remove one attempt, so that it does not count against its name or address."""
    connection.execute(delete(password_attempts).where(password_attempts.c.id == attempt_id))


def forget_attempts(connection: Connection, name_sha256: str) -> None:
    """Remove all the attempts at one name."""
    connection.execute(delete(password_attempts).where(password_attempts.c.name_sha256 == name_sha256))
