"""Registering a client, and recognising it afterwards."""

import hmac
import secrets
from typing import Any

from authlib.oauth2.rfc6749.util import extract_basic_authorization

from codekeeper.auth.oauth import documents
from codekeeper.auth.oauth.metadata import parse_metadata
from codekeeper.auth.oauth.parameters import Parameters
from codekeeper.auth.tokens import digest
from codekeeper.refusal import Refusal
from codekeeper.settings import Settings
from codekeeper.store.clients import Client, add_client, find_client
from codekeeper.store.columns import new_id, now
from codekeeper.store.database import Store

AUTH_METHODS = ("none", "client_secret_basic", "client_secret_post")
GRANT_TYPES = ("authorization_code", "refresh_token")


def register(store: Store, data: bytes) -> dict[str, Any]:
    """The answer of RFC 7591. It holds the client's secret, which cannot be had again."""
    metadata = parse_metadata(data)
    method = metadata.token_endpoint_auth_method or "client_secret_basic"
    if method not in AUTH_METHODS:
        raise Refusal("invalid_client_metadata", f"token_endpoint_auth_method is one of {', '.join(AUTH_METHODS)}.")
    secret = None if method == "none" else secrets.token_urlsafe(32)
    client = metadata.as_client(new_id(), secret and digest(secret))
    # Outside a transaction, so that of several racing registrations the last to make room sees them all.
    with store.connect() as connection:
        add_client(connection, client)
    return {
        "client_id": client.id,
        "client_id_issued_at": int(now().timestamp()),
        "client_name": client.name,
        "redirect_uris": client.redirect_uris,
        "token_endpoint_auth_method": method,
        "grant_types": GRANT_TYPES,
        "response_types": ["code"],
        **({"client_secret": secret, "client_secret_expires_at": 0} if secret else {}),
    }


def known_client(store: Store, settings: Settings, client_id: str) -> Client:
    if documents.publisher(client_id):
        return documents.document_client(settings, client_id)
    return _registered(store, client_id)


def authenticate(store: Store, settings: Settings, form: Parameters, authorization: str) -> str:
    """The id of the client that sent this form, with this Authorization header."""
    client_id, secret = extract_basic_authorization({"Authorization": authorization})
    client_id, secret = client_id or form.get("client_id"), secret or form.get("client_secret")
    if not client_id:
        raise Refusal("invalid_client", "Send client_id, in the form or with Basic authentication.")
    if documents.publisher(client_id):
        # Such a client is public, so there is nothing to fetch, and its host can be down without ending a grant.
        documents.check_document_url(settings, client_id)
        return client_id
    client = _registered(store, client_id)
    if client.secret_sha256 and not hmac.compare_digest(client.secret_sha256, digest(secret or "")):
        raise Refusal("invalid_client", "The client's secret is missing or wrong.")
    return client.id


def _registered(store: Store, client_id: str) -> Client:
    with store.connect() as connection:
        client = find_client(connection, client_id)
    if client is None:
        raise Refusal(
            "invalid_client",
            "The client is not registered here, or its registration has expired. "
            "Remove this server from the client and add it again.",
        )
    return client
