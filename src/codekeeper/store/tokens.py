"""Bearer tokens, of which only a hash is kept."""

from dataclasses import dataclass, fields
from datetime import datetime

from sqlalchemy import Connection, bindparam, insert, select, update

from codekeeper.store.accounts import USER_COLUMNS, User
from codekeeper.store.columns import now
from codekeeper.store.schema import tokens, users


@dataclass(frozen=True)
class Token:
    id: str
    user_id: str
    name: str
    can_write: bool
    max_bytes: int | None
    created_at: datetime
    expires_at: datetime | None
    revoked_at: datetime | None

    @property
    def is_live(self) -> bool:
        return self.revoked_at is None and (self.expires_at is None or self.expires_at > now())


_COLUMNS = [tokens.c[field.name] for field in fields(Token)]
_BY_SECRET = select(*_COLUMNS, *USER_COLUMNS).join(users).where(tokens.c.secret_sha256 == bindparam("secret_sha256"))


def add_token(connection: Connection, token: Token, secret_sha256: str) -> None:
    connection.execute(insert(tokens), {**vars(token), "secret_sha256": secret_sha256})


def find_token(connection: Connection, secret_sha256: str) -> tuple[Token, User] | None:
    row = connection.execute(_BY_SECRET, {"secret_sha256": secret_sha256}).first()
    return (Token(*row[: len(_COLUMNS)]), User(*row[len(_COLUMNS) :])) if row else None


def list_tokens(connection: Connection, user_id: str) -> list[Token]:
    query = select(*_COLUMNS).where(tokens.c.user_id == user_id).order_by(tokens.c.created_at)
    return [Token(*row) for row in connection.execute(query)]


def revoke_token(connection: Connection, user_id: str, token_id: str) -> bool:
    live = (tokens.c.id == token_id, tokens.c.user_id == user_id, tokens.c.revoked_at.is_(None))
    return connection.execute(update(tokens).where(*live).values(revoked_at=now())).rowcount == 1
