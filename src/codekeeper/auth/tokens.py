"""Issuing bearer tokens, and recognising them."""

import hashlib
import secrets
from datetime import timedelta

from codekeeper import limits
from codekeeper.auth.caller import Caller, check_budget
from codekeeper.refusal import Refusal
from codekeeper.store.accounts import User
from codekeeper.store.columns import new_id, now
from codekeeper.store.database import Store
from codekeeper.store.grants import find_access
from codekeeper.store.tokens import Token, add_token, find_token
from codekeeper.text.names import as_label

PREFIX = "ckmcp_"
# That of an OAuth access token.
ACCESS_PREFIX = "ckaccess_"
MAX_DAYS = 36_500


def digest(secret: str) -> str:
    """A plain hash is enough: a secret of ours holds 256 random bits."""
    return hashlib.sha256(secret.encode()).hexdigest()


def issue_token(
    store: Store,
    user: User,
    *,
    name: str | None = None,
    can_write: bool = False,
    max_bytes: int | None = None,
    days: float | None = None,
) -> tuple[Token, str]:
    """The token and its secret, which cannot be had again."""
    if days is not None and not 0 < days <= MAX_DAYS:
        raise Refusal("invalid_expiry", f"A token expires after more than 0 and at most {MAX_DAYS} days.")
    token_id, created_at = new_id(), now()
    token = Token(
        id=token_id,
        user_id=user.id,
        name=as_label(name or "") or f"token {token_id[:6]}",
        can_write=can_write,
        max_bytes=None if max_bytes is None else check_budget(max_bytes),
        created_at=created_at,
        expires_at=None if days is None else created_at + timedelta(days=days),
        revoked_at=None,
    )
    secret = PREFIX + secrets.token_urlsafe(32)
    with store.transaction() as connection:
        add_token(connection, token, digest(secret))
    return token, secret


def identify(store: Store, secret: str) -> Caller | None:
    """Asked of the store on every request, so a revocation holds at once on every instance."""
    if secret.startswith(ACCESS_PREFIX):
        return _granted_caller(store, secret)
    with store.connect() as connection:
        found = find_token(connection, digest(secret))
    if found is None:
        return None
    token, user = found
    if not token.is_live or user.disabled_at:
        return None
    return Caller(user, token.name, token.id, token.can_write, token.max_bytes or limits.MAX_BUDGET_BYTES)


def _granted_caller(store: Store, secret: str) -> Caller | None:
    with store.connect() as connection:
        found = find_access(connection, digest(secret))
    if found is None:
        return None
    grant, user = found
    # The credential is the grant and not the token, so that retry keys outlast a refresh.
    return None if user.disabled_at else Caller(user, grant.client_name, grant.id, grant.can_write, grant.max_bytes)
