"""Trading a code or a refresh token for new tokens, and giving them up.

Each trade is one transaction under the grant's lock, so racing instances agree on who came first.
"""

import logging
import secrets
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any

from authlib.oauth2.rfc7636.challenge import CODE_VERIFIER_PATTERN, compare_s256_code_challenge

from codekeeper import limits
from codekeeper.auth.oauth.parameters import Parameters, check_resources
from codekeeper.auth.tokens import ACCESS_PREFIX, digest
from codekeeper.refusal import Refusal
from codekeeper.store.clients import keep_client
from codekeeper.store.columns import now
from codekeeper.store.database import Store
from codekeeper.store.grants import Grant, Kind, Secret, add_secret, lock_grant, renew_grant, revoke_grant

if TYPE_CHECKING:
    from sqlalchemy import Connection

logger = logging.getLogger(__name__)

_PREFIXES: dict[Kind, str] = {"code": "ckcode_", "access": ACCESS_PREFIX, "refresh": "ckrefresh_"}
# Each grant type, with the parameter that holds its secret.
_TRADED: dict[str, tuple[str, Kind]] = {
    "authorization_code": ("code", "code"),
    "refresh_token": ("refresh_token", "refresh"),
}


def trade(store: Store, client_id: str, form: Parameters, issuer: str) -> dict[str, Any]:
    """The token endpoint's answer to an authenticated client."""
    grant_type = form.require("grant_type")
    if grant_type not in _TRADED:
        raise Refusal("unsupported_grant_type", f"grant_type is one of {', '.join(_TRADED)}.")
    name, kind = _TRADED[grant_type]
    sha256 = digest(form.require(name))
    check_resources(form, issuer)
    with store.transaction() as connection:
        grant, secret = lock_grant(connection, sha256, client_id) or (None, None)
        if grant is None or secret is None or secret.kind != kind or secret.expires_at <= now():
            raise Refusal("invalid_grant", f"The {name} is unknown, expired or revoked. Authorize again.")
        if kind == "code":
            # Before the replay check: someone who has only seen a code must not be able to end the grant.
            _check_proof(grant, form)
        if not _is_replay(secret):
            return _issue(connection, grant, secret)
        revoke_grant(connection, grant.user_id, grant.id)
    logger.warning("oauth_replay", extra={"kind": kind, "grant": grant.id, "user": grant.user_id})
    raise Refusal("invalid_grant", f"The {name} was used before, so the grant is revoked. Authorize again.")


def revoke(store: Store, client_id: str, form: Parameters) -> None:
    """Any of a grant's tokens ends the whole of it. An unknown one is no error (RFC 7009)."""
    sha256 = digest(form.require("token"))
    with store.transaction() as connection:
        grant, secret = lock_grant(connection, sha256, client_id) or (None, None)
        if grant and secret and secret.kind != "code":
            revoke_grant(connection, grant.user_id, grant.id)


def mint(connection: "Connection", grant: Grant, kind: Kind, expires_at: datetime) -> str:
    secret = _PREFIXES[kind] + secrets.token_urlsafe(32)
    add_secret(connection, Secret(digest(secret), grant.id, kind, expires_at))
    return secret


def _check_proof(grant: Grant, form: Parameters) -> None:
    verifier = form.require("code_verifier")
    if not (CODE_VERIFIER_PATTERN.fullmatch(verifier) and compare_s256_code_challenge(verifier, grant.code_challenge)):
        raise Refusal("invalid_grant", "The code_verifier does not match the code_challenge.")
    if form.get("redirect_uri") not in (None, grant.redirect_uri):
        raise Refusal("invalid_grant", "The redirect_uri is not the one that the code was sent to.")


def _is_replay(secret: Secret) -> bool:
    """Two windows of one client may refresh together. Within the grace, each gets tokens of its own."""
    if secret.spent_at is None:
        return False
    return secret.kind == "code" or now() - secret.spent_at > timedelta(seconds=limits.REFRESH_GRACE_SECONDS)


def _issue(connection: "Connection", grant: Grant, spent: Secret) -> dict[str, Any]:
    at = now()
    expires_at = at + timedelta(days=limits.REFRESH_TOKEN_DAYS)
    renew_grant(connection, spent, at, expires_at)
    keep_client(connection, grant.client_id)
    return {
        "access_token": mint(connection, grant, "access", at + timedelta(seconds=limits.ACCESS_TOKEN_SECONDS)),
        "token_type": "Bearer",
        "expires_in": limits.ACCESS_TOKEN_SECONDS,
        "refresh_token": mint(connection, grant, "refresh", expires_at),
        "scope": "read write" if grant.can_write else "read",
    }
