"""Issuing bearer tokens and recognising them, and the rate limit on their calls."""

import hashlib
import math
import secrets
from contextlib import suppress
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING

from codekeeper import limits
from codekeeper.clock import now
from codekeeper.refusal import Refusal
from codekeeper.store.columns import new_id
from codekeeper.store.database import KeyedLock, Store
from codekeeper.store.identity.confinement import UNCONFINED, Confinement
from codekeeper.store.identity.credentials import Token, add_token, find_token, record_uses
from codekeeper.store.identity.oauth import find_access
from codekeeper.store.identity.rates import Lease, RateWindows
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
    """What a token, an OAuth grant or a browser's session stands for."""

    user: User
    id: str
    name: str
    can_write: bool = True
    max_bytes: int | None = None
    confinement: Confinement = UNCONFINED
    # Whether its writes wait for a person to accept them.
    proposes: bool = False


def digest(secret: str) -> str:
    """A plain hash is enough: a secret of ours holds 256 random bits."""
    return hashlib.sha256(secret.encode()).hexdigest()


def check_budget(max_bytes: int) -> int:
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
    """The token and its secret, which cannot be had again."""
    if days is not None and not 0 < days <= MAX_DAYS:
        raise Refusal("invalid_expiry", f"A token expires after more than 0 and at most {MAX_DAYS} days.")
    token_id, created_at, secret = new_id(), now(), PREFIX + secrets.token_urlsafe(32)
    token = Token(
        id=token_id,
        user_id=user.id,
        name=as_label(name or "") or f"token {token_id[:6]}",
        can_write=can_write or proposes,
        proposes=proposes,
        max_bytes=None if max_bytes is None else check_budget(max_bytes),
        created_at=created_at,
        expires_at=None if days is None else created_at + timedelta(days=days),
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
    if found is None or not found[0].is_live:
        return None
    token, user = found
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
    """When each token was last used. Written now and then, so that a read never waits for the store's lock."""

    def __init__(self, store: Store) -> None:
        self._store = store
        self._waiting: dict[str, datetime] = {}

    def add(self, token_id: str) -> None:
        self._waiting[token_id] = now()

    def flush(self) -> None:
        waiting, self._waiting = self._waiting, {}
        if waiting:
            with suppress(Refusal), self._store.transaction() as connection:
                record_uses(connection, waiting.copy())


class RateLimit:
    """A user's minute starts with their first call. A limit of 0 is none."""

    def __init__(self, store: Store, per_minute: int) -> None:
        self._windows = RateWindows(store)
        self._limit = per_minute
        self._leases: dict[str, Lease] = {}
        self._turns = KeyedLock()

    def close(self) -> None:
        self._windows.close()

    def charge(self, user_id: str, weight: int = 1) -> None:
        if not self._limit:
            return
        # A batch that outweighs the limit takes a whole minute's calls, rather than never being served.
        weight = min(max(weight, 1), self._limit)
        with self._turns[user_id]:
            lease = self._leases.pop(user_id, Lease())
            try:
                if lease.ends_at <= now() or lease.held < weight <= lease.held + lease.left:
                    lease = self._windows.renewed(user_id, lease, needed=weight, limit=self._limit)
                if lease.held < weight:
                    wait = max(math.ceil((lease.ends_at - now()).total_seconds()), 1)
                    hint = "Too many calls this minute. Wait retry_after_seconds, then send it again."
                    raise Refusal("rate_limited", hint, limit_per_minute=self._limit, retry_after_seconds=wait)
                lease = Lease(lease.ends_at, lease.held - weight, lease.left)
            finally:
                self._leases[user_id] = lease

    def is_leased(self, user_id: str) -> bool:
        """Whether the next call can be charged without the store. A lease that is being renewed is not in the table."""
        lease = self._leases.get(user_id)
        return not self._limit or bool(lease and lease.held and lease.ends_at > now())
