"""This module makes a grant from a client's request and the user's answer, and trades its secrets for tokens.

Each trade is one transaction under the grant's lock, so racing instances agree on who came first.
"""

import logging
import re
import secrets
from dataclasses import dataclass
from datetime import datetime, timedelta
from typing import TYPE_CHECKING, Any
from urllib.parse import urlencode

from authlib.oauth2.rfc7636.challenge import CODE_VERIFIER_PATTERN, compare_s256_code_challenge

from codekeeper import limits
from codekeeper.auth.oauth.parameters import Parameters, check_resources, is_registered
from codekeeper.auth.tokens import ACCESS_PREFIX, check_budget, digest
from codekeeper.clock import now
from codekeeper.refusal import Refusal
from codekeeper.store.columns import new_id
from codekeeper.store.database import Store
from codekeeper.store.identity.confinement import Confinement
from codekeeper.store.identity.oauth import (
    Grant,
    Kind,
    OAuthClient,
    Secret,
    add_grant,
    add_secret,
    keep_client,
    lock_grant,
    renew_grant,
    revoke_grant,
)
from codekeeper.store.identity.users import User

if TYPE_CHECKING:
    from sqlalchemy import Connection

logger = logging.getLogger(__name__)

_PREFIXES: dict[Kind, str] = {"code": "ckcode_", "access": ACCESS_PREFIX, "refresh": "ckrefresh_"}
# Each grant type, with the parameter that holds its secret.
_TRADED: dict[str, tuple[str, Kind]] = {
    "authorization_code": ("code", "code"),
    "refresh_token": ("refresh_token", "refresh"),
}

_S256_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")


@dataclass(frozen=True)
class Callback:
    """A callback is where an answer goes. One exists only for a known client and a redirect URI of its own."""

    client: OAuthClient
    redirect_uri: str
    state: str | None
    issuer: str

    def url(self, **answer: str) -> str:
        """Return the URL that takes these parameters to the client, with its `state` and this server's name."""
        if self.state:
            answer["state"] = self.state
        answer["iss"] = self.issuer
        separator = "&" if "?" in self.redirect_uri else "?"
        return self.redirect_uri + separator + urlencode(answer)

    def refused(self, refusal: Refusal) -> str:
        """Return the URL that tells the client of a refusal."""
        return self.url(error=refusal.code, error_description=refusal.hint)


@dataclass(frozen=True)
class Authorization:
    """This is a client's request for a grant, checked and ready to be put to the user."""

    callback: Callback
    code_challenge: str
    asks_to_write: bool


def read_callback(client: OAuthClient, query: Parameters, issuer: str) -> Callback:
    """Return where a request wants its answer. It need not say, if the client has only one redirect URI."""
    if len(client.redirect_uris) > 1:
        uri = query.require("redirect_uri")
    else:
        uri = query.get("redirect_uri") or client.redirect_uris[0]
    if not is_registered(uri, client.redirect_uris):
        raise Refusal("invalid_redirect_uri", "The redirect URI is not one that the client has registered.")
    return Callback(client, uri, query.get("state"), issuer)


def read_authorization(callback: Callback, query: Parameters) -> Authorization:
    """Check the rest of a request for a grant. A refusal from here can be sent to the callback."""
    if query.require("response_type") != "code":
        raise Refusal("unsupported_response_type", "The only response_type is code.")
    challenge = query.require("code_challenge")
    if query.get("code_challenge_method") != "S256" or not _S256_CHALLENGE.fullmatch(challenge):
        raise Refusal("invalid_request", "Send a PKCE code_challenge of 43 characters, with the method S256.")
    check_resources(query, callback.issuer)
    # Clients add scopes of their own, such as offline_access. The token's answer says what was granted.
    scopes = (query.get("scope") or "").split()
    return Authorization(callback, challenge, asks_to_write="write" in scopes or "read" not in scopes)


def approve(
    store: Store,
    authorization: Authorization,
    user: User,
    *,
    can_write: bool,
    max_bytes: int,
    confinement: Confinement,
    proposes: bool,
) -> str:
    """Make the grant that the user has agreed to, and return the URL that takes its code to the client."""
    callback = authorization.callback
    created_at = now()
    grant = Grant(
        id=new_id(),
        user_id=user.id,
        client_id=callback.client.id,
        client_name=callback.client.name,
        redirect_uri=callback.redirect_uri,
        code_challenge=authorization.code_challenge,
        can_write=(can_write or proposes) and authorization.asks_to_write,
        proposes=proposes and authorization.asks_to_write,
        max_bytes=check_budget(max_bytes),
        created_at=created_at,
        refreshed_at=None,
        expires_at=created_at + timedelta(seconds=limits.OAUTH_CODE_SECONDS),
        confinement=confinement,
    )
    with store.transaction() as connection:
        keep_client(connection, grant.client_id)
        add_grant(connection, grant)
        code = mint(connection, grant, "code", grant.expires_at)
    return callback.url(code=code)


def deny(authorization: Authorization) -> str:
    """Return the URL that tells the client that the user said no."""
    return authorization.callback.refused(Refusal("access_denied", "The user did not allow it."))


def trade(store: Store, client_id: str, form: Parameters, issuer: str) -> dict[str, Any]:
    """Trade an authenticated client's code or refresh token for new tokens. A replay revokes the grant."""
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
    """End the whole grant that one of its tokens names. An unknown token is no error (RFC 7009)."""
    sha256 = digest(form.require("token"))
    with store.transaction() as connection:
        grant, secret = lock_grant(connection, sha256, client_id) or (None, None)
        if grant and secret and secret.kind != "code":
            revoke_grant(connection, grant.user_id, grant.id)


def mint(connection: "Connection", grant: Grant, kind: Kind, expires_at: datetime) -> str:
    """Store the hash of a new code or token of a grant, and return the secret itself."""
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
    """Tell whether a secret was spent before.

    Two windows of one client may refresh together. Within the grace, each gets tokens of its own.
    """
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
