"""This module issues bearer tokens, recognises them, and records when each was last used."""

import hashlib
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.refusal import Refusal
from codekeeper.store.columns import new_id
from codekeeper.store.database import Store
from codekeeper.store.identity.confinement import UNCONFINED, Confinement
from codekeeper.store.identity.credentials import Token, add_token, find_token, record_uses
from codekeeper.store.identity.oauth import find_access
from codekeeper.store.identity.users import User
from codekeeper.text.names import as_label

if TYPE_CHECKING:
    from sqlalchemy import Connection

PREFIX = "ckmcp_"
# That of an OAuth access token.
ACCESS_PREFIX = "ckaccess_"
MAX_DAYS = 36_500
SHOWN_CHARS = 4


@dataclass(frozen=True)
class Credential:
    """A credential is what a token, an OAuth grant or a browser's session stands for: a user, and some rights."""

    user: User
    id: str
    name: str
    can_write: bool = True
    max_bytes: int | None = None
    confinement: Confinement = UNCONFINED
    # Whether its writes wait for a person to accept them.
    proposes: bool = False


def digest(secret: str) -> str:
    """Return the hash under which a secret is stored. A plain one is enough, since ours hold 256 random bits."""
    return hashlib.sha256(secret.encode()).hexdigest()


def check_budget(max_bytes: int) -> int:
    """Return a budget for answers as it is, or refuse one that is out of range."""
    if not limits.MIN_BUDGET_BYTES <= max_bytes <= limits.MAX_BUDGET_BYTES:
        raise Refusal(
            "invalid_max_bytes", f"A budget is from {limits.MIN_BUDGET_BYTES} to {limits.MAX_BUDGET_BYTES} bytes."
        )
    return max_bytes


def issue_token(
    store: Store,
    user: User,
    *,
    name: str | None = None,
    can_write: bool = False,
    max_bytes: int | None = None,
    days: float | None = None,
    confinement: Confinement = UNCONFINED,
    proposes: bool = False,
) -> tuple[Token, str]:
    """Store a new token, and return it with its secret, which cannot be had again."""
    if days is not None and not 0 < days <= MAX_DAYS:
        raise Refusal("invalid_expiry", f"A token expires after more than 0 and at most {MAX_DAYS} days.")
    if max_bytes is not None:
        check_budget(max_bytes)
    token_id = new_id()
    secret = PREFIX + secrets.token_urlsafe(32)
    created_at = now()
    expires_at = None
    if days is not None:
        expires_at = created_at + timedelta(days=days)
    token = Token(
        id=token_id,
        user_id=user.id,
        name=as_label(name or "") or f"token {token_id[:6]}",
        can_write=can_write or proposes,
        proposes=proposes,
        max_bytes=max_bytes,
        created_at=created_at,
        expires_at=expires_at,
        revoked_at=None,
        start=secret[: len(PREFIX) + SHOWN_CHARS],
        confinement=confinement,
    )
    with store.transaction() as connection:
        add_token(connection, token, digest(secret))
    return token, secret


def identify(store: Store, secret: str) -> Credential | None:
    """Return what a secret stands for. The store is asked each time, so a revocation holds at once everywhere."""
    with store.connect() as connection:
        if secret.startswith(ACCESS_PREFIX):
            found = _of_grant(connection, secret)
        else:
            found = _of_token(connection, secret)
    if found is None or found.user.disabled_at:
        return None
    return found


def _of_token(connection: "Connection", secret: str) -> Credential | None:
    found = find_token(connection, digest(secret))
    if found is None:
        return None
    token, user = found
    if not token.is_live:
        return None
    return Credential(user, token.id, token.name, token.can_write, token.max_bytes, token.confinement, token.proposes)


def _of_grant(connection: "Connection", secret: str) -> Credential | None:
    found = find_access(connection, digest(secret))
    if found is None:
        return None
    grant, user = found
    # The id is the grant's and not the token's, so that retry keys, runs and proposals outlast a refresh.
    return Credential(
        user, grant.id, grant.client_name, grant.can_write, grant.max_bytes, grant.confinement, grant.proposes
    )


class TokenUses:
    """This notes when each token was last used, and stores that now and then, so no read waits for a lock."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[str, datetime] = {}

    def add(self, token_id: str) -> None:
        """Note in memory that a token is being used now."""
        self._waiting[token_id] = now()

    def flush(self) -> None:
        """Store the uses that were noted since the last time. If the store is unavailable, they are dropped."""
        waiting = self._waiting
        self._waiting = {}
        if waiting:
            with suppress(Refusal), self._store.transaction() as connection:
                record_uses(connection, waiting.copy())
