"""This module knows OAuth clients: those that register (RFC 7591), and those whose id is their metadata's URL.

Only the hosts that the operator lists are ever contacted.
"""

import hmac
import re
import secrets
import threading
from dataclasses import dataclass
from datetime import timedelta
from typing import Any
from urllib.parse import unquote, urlsplit

import anyio
import httpx2
from authlib.oauth2.rfc6749.util import extract_basic_authorization
from cachetools import TLRUCache, cached
from pydantic import BaseModel, Field, ValidationError

from codekeeper import __version__, limits
from codekeeper.auth.oauth.parameters import Parameters, is_allowed, parse_url
from codekeeper.auth.tokens import digest
from codekeeper.clock import now
from codekeeper.refusal import Refusal
from codekeeper.settings import Settings
from codekeeper.store.columns import new_id
from codekeeper.store.database import Store
from codekeeper.store.identity.credentials import add_attempt, count_attempts
from codekeeper.store.identity.oauth import OAuthClient, add_client, find_client
from codekeeper.text.names import as_label

AUTH_METHODS = ("none", "client_secret_basic", "client_secret_post")
GRANT_TYPES = ("authorization_code", "refresh_token")

CACHED_DOCUMENTS = 256
SHORTEST_CACHE_SECONDS = 60
LONGEST_CACHE_SECONDS = 60 * 60

# Uncompressed, so that the limit on size is a limit on memory.
_HEADERS = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": f"CodeKeeper/{__version__}"}

# Left in a name, these would reorder the words around it.
_DIRECTION_CONTROLS = re.compile("[\u202a-\u202e\u2066-\u2069]")


class Metadata(BaseModel):
    """This is what a client says about itself. Any other field is ignored, as the protocol asks."""

    client_id: str | None = None
    client_name: str | None = None
    redirect_uris: list[str] = Field(min_length=1, max_length=limits.REDIRECT_URIS)
    token_endpoint_auth_method: str | None = None
    token_endpoint_auth_methods_supported: list[str] | None = None

    def as_client(self, client_id: str, secret_sha256: str | None = None) -> OAuthClient:
        """Return the client that this describes, with a name that is safe to show."""
        name = as_label(" ".join(_DIRECTION_CONTROLS.sub("", self.client_name or "").split()))
        return OAuthClient(client_id, name or "Unnamed client", tuple(self.redirect_uris), secret_sha256)


def parse_metadata(data: bytes) -> Metadata:
    """Read a client's metadata from JSON. Refuse it if a field is malformed or a redirect URI is not allowed."""
    try:
        metadata = Metadata.model_validate_json(data)
    except ValidationError as error:
        problem = error.errors()[0]
        field = next(iter(problem["loc"]), "The client's metadata")
        raise Refusal("invalid_client_metadata", f"{field}: {problem['msg']}.") from None
    if not all(map(is_allowed, metadata.redirect_uris)):
        raise Refusal(
            "invalid_redirect_uri",
            "A redirect URI uses https, http on a loopback host, or an app's own scheme. It has no fragment or "
            f"credentials, and at most {limits.OAUTH_URL_CHARS} ASCII characters.",
        )
    return metadata


def register(store: Store, data: bytes, address: str) -> dict[str, Any]:
    """Register a client, and return the answer of RFC 7591. That has its secret, which cannot be had again."""
    metadata = parse_metadata(data)
    method = metadata.token_endpoint_auth_method or "client_secret_basic"
    if method not in AUTH_METHODS:
        raise Refusal("invalid_client_metadata", f"token_endpoint_auth_method is one of {', '.join(AUTH_METHODS)}.")
    _count_registration(store, address)
    if method == "none":
        client = metadata.as_client(new_id())
        secret_fields = {}
    else:
        secret = secrets.token_urlsafe(32)
        client = metadata.as_client(new_id(), digest(secret))
        secret_fields = {"client_secret": secret, "client_secret_expires_at": 0}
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
        **secret_fields,
    }


def _count_registration(store: Store, address: str) -> None:
    """Record a registration from a network address, or refuse it if there have been too many."""
    source = f"registration from {address}"
    window = timedelta(seconds=limits.PASSWORD_WINDOW_SECONDS)
    with store.transaction() as connection:
        add_attempt(connection, "", source, forget_before=now() - window)
        _, from_address = count_attempts(connection, "", source)
        if from_address > limits.REGISTRATIONS_PER_ADDRESS:
            hint = f"Too many clients have registered from this address. Wait {window.seconds // 60} minutes."
            raise Refusal("rate_limited", hint, retry_after_seconds=window.seconds)


def known_client(store: Store, settings: Settings, client_id: str) -> OAuthClient:
    """Return the client with this id, from its metadata document or its registration, or refuse."""
    if publisher(client_id):
        return document_client(settings, client_id)
    return _registered(store, client_id)


def authenticate(store: Store, settings: Settings, form: Parameters, authorization: str) -> str:
    """Return the id of the client that sent this form with this Authorization header, or refuse."""
    client_id, secret = extract_basic_authorization({"Authorization": authorization})
    client_id = client_id or form.get("client_id")
    secret = secret or form.get("client_secret")
    if not client_id:
        raise Refusal("invalid_client", "Send client_id, in the form or with Basic authentication.")
    if publisher(client_id):
        # Such a client is public, so there is nothing to fetch, and its host can be down without ending a grant.
        check_document_url(settings, client_id)
        return client_id
    client = _registered(store, client_id)
    if client.secret_sha256 and not hmac.compare_digest(client.secret_sha256, digest(secret or "")):
        raise Refusal("invalid_client", "The client's secret is missing or wrong.")
    return client.id


def _registered(store: Store, client_id: str) -> OAuthClient:
    with store.connect() as connection:
        client = find_client(connection, client_id)
    if client is None:
        raise Refusal(
            "invalid_client",
            "The client is not registered here, or its registration has expired. "
            "Remove this server from the client and add it again.",
        )
    return client


@dataclass(frozen=True)
class _Fetched:
    """This is a client as its document describes it, and how long that may be remembered."""

    client: OAuthClient
    cache_seconds: int


def document_hosts(settings: Settings) -> list[str]:
    """Return the hosts from which the operator lets metadata documents be fetched."""
    return [host for host in settings.client_document_hosts.split(",") if host != "none"]


def publisher(client_id: str) -> str | None:
    """Return the host of a client's metadata document, or None if its id is not the URL of one."""
    if client_id.startswith("https://") and parse_url(client_id):
        return urlsplit(client_id).netloc
    return None


def check_document_url(settings: Settings, url: str) -> None:
    """Refuse a metadata document's URL unless its host is trusted and its path is plain."""
    if publisher(url) not in document_hosts(settings):
        raise Refusal(
            "invalid_client",
            f"The client's metadata document is on {publisher(url)}, which this server does not trust. "
            "The operator can add that host to the setting CODEKEEPER_CLIENT_DOCUMENT_HOSTS.",
        )
    path = unquote(urlsplit(url).path)
    if not path.strip("/") or {".", ".."} & set(path.split("/")):
        raise Refusal("invalid_client", "The URL of a client's metadata document has a path, with no . or .. in it.")


def document_client(settings: Settings, url: str) -> OAuthClient:
    """Return the client that the document at this URL describes, fetching that unless it is cached."""
    check_document_url(settings, url)
    return _fetch(url).client


@cached(TLRUCache(CACHED_DOCUMENTS, lambda _url, fetched, now: now + fetched.cache_seconds), lock=threading.Lock())
def _fetch(url: str) -> _Fetched:
    try:
        # A blocking client could only limit each read, and not the whole.
        data, cache_control = anyio.run(_download, url)
    except (TimeoutError, httpx2.TimeoutException):
        raise _unusable("did not arrive in time") from None
    except httpx2.HTTPError as error:
        raise _unusable(f"could not be fetched ({type(error).__name__})") from None
    metadata = parse_metadata(data)
    if metadata.client_id != url:
        raise _unusable("gives another client_id than its own URL")
    methods = metadata.token_endpoint_auth_methods_supported or [metadata.token_endpoint_auth_method or "none"]
    if "none" not in methods:
        raise _unusable("does not offer the token_endpoint_auth_method none")
    return _Fetched(metadata.as_client(url), _cache_seconds(cache_control))


async def _download(url: str) -> tuple[bytes, str]:
    with anyio.fail_after(limits.CLIENT_DOCUMENT_SECONDS):
        async with httpx2.AsyncClient(follow_redirects=False) as http, http.stream("GET", url, headers=_HEADERS) as got:
            if got.status_code != 200:
                raise _unusable(f"was answered with HTTP {got.status_code}")
            data = b""
            async for chunk in got.aiter_raw():
                data += chunk
                if len(data) > limits.OAUTH_BODY_BYTES:
                    raise _unusable(f"is larger than {limits.OAUTH_BODY_BYTES} bytes")
    return data, got.headers.get("cache-control", "")


def _cache_seconds(cache_control: str) -> int:
    max_age = re.search(r"max-age=([0-9]{1,9})", cache_control)
    if max_age is None:
        return SHORTEST_CACHE_SECONDS
    return min(max(int(max_age[1]), SHORTEST_CACHE_SECONDS), LONGEST_CACHE_SECONDS)


def _unusable(reason: str) -> Refusal:
    return Refusal("invalid_client", f"The client's metadata document {reason}.")
