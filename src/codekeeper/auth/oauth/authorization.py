"""A client's request for access, and the user's answer to it."""

import re
from dataclasses import dataclass
from datetime import timedelta
from urllib.parse import urlencode

from codekeeper import limits
from codekeeper.auth.caller import check_budget
from codekeeper.auth.oauth import redirects
from codekeeper.auth.oauth.grants import mint
from codekeeper.auth.oauth.parameters import Parameters, check_resources
from codekeeper.refusal import Refusal
from codekeeper.store.accounts import User
from codekeeper.store.clients import Client, keep_client
from codekeeper.store.columns import new_id, now
from codekeeper.store.database import Store
from codekeeper.store.grants import Grant, add_grant

_S256_CHALLENGE = re.compile(r"[A-Za-z0-9_-]{43}")


@dataclass(frozen=True)
class Callback:
    """Where an answer goes. One exists only for a known client and a redirect URI of its own."""

    client: Client
    redirect_uri: str
    state: str | None
    issuer: str

    def url(self, **answer: str) -> str:
        state = {"state": self.state} if self.state else {}
        query = urlencode({**answer, **state, "iss": self.issuer})
        return f"{self.redirect_uri}{'&' if '?' in self.redirect_uri else '?'}{query}"

    def refused(self, refusal: Refusal) -> str:
        return self.url(error=refusal.code, error_description=refusal.hint)


@dataclass(frozen=True)
class Authorization:
    callback: Callback
    code_challenge: str
    asks_to_write: bool


def read_callback(client: Client, query: Parameters, issuer: str) -> Callback:
    has_choice = len(client.redirect_uris) > 1
    uri = query.require("redirect_uri") if has_choice else query.get("redirect_uri") or client.redirect_uris[0]
    if not redirects.is_registered(uri, client.redirect_uris):
        raise Refusal("invalid_redirect_uri", "The redirect URI is not one that the client has registered.")
    return Callback(client, uri, query.get("state"), issuer)


def read_authorization(callback: Callback, query: Parameters) -> Authorization:
    if query.require("response_type") != "code":
        raise Refusal("unsupported_response_type", "The only response_type is code.")
    challenge = query.require("code_challenge")
    if query.get("code_challenge_method") != "S256" or not _S256_CHALLENGE.fullmatch(challenge):
        raise Refusal("invalid_request", "Send a PKCE code_challenge of 43 characters, with the method S256.")
    check_resources(query, callback.issuer)
    # Clients add scopes of their own, such as offline_access. The token's answer says what was granted.
    scopes = (query.get("scope") or "").split()
    return Authorization(callback, challenge, asks_to_write="write" in scopes or "read" not in scopes)


def approve(store: Store, authorization: Authorization, user: User, *, can_write: bool, max_bytes: int) -> str:
    """Makes the grant, and gives the URL that takes its code to the client."""
    callback, created_at = authorization.callback, now()
    grant = Grant(
        id=new_id(),
        user_id=user.id,
        client_id=callback.client.id,
        client_name=callback.client.name,
        redirect_uri=callback.redirect_uri,
        code_challenge=authorization.code_challenge,
        can_write=can_write and authorization.asks_to_write,
        max_bytes=check_budget(max_bytes),
        created_at=created_at,
        refreshed_at=None,
        expires_at=created_at + timedelta(seconds=limits.OAUTH_CODE_SECONDS),
    )
    with store.transaction() as connection:
        keep_client(connection, grant.client_id)
        add_grant(connection, grant)
        code = mint(connection, grant, "code", grant.expires_at)
    return callback.url(code=code)


def deny(authorization: Authorization) -> str:
    return authorization.callback.refused(Refusal("access_denied", "The user did not allow it."))
