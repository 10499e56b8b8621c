"""Clients whose id is the URL of their metadata. Only the hosts that the operator lists are ever contacted."""

import re
import threading
from dataclasses import dataclass
from urllib.parse import unquote, urlsplit

import anyio
import httpx2
from cachetools import TLRUCache, cached

from codekeeper import __version__, limits
from codekeeper.auth.oauth.metadata import parse_metadata
from codekeeper.auth.oauth.redirects import parse_url
from codekeeper.refusal import Refusal
from codekeeper.settings import Settings
from codekeeper.store.clients import Client

CACHED_DOCUMENTS = 256
SHORTEST_CACHE_SECONDS = 60
LONGEST_CACHE_SECONDS = 60 * 60

# Uncompressed, so that the limit on size is a limit on memory.
_HEADERS = {"Accept": "application/json", "Accept-Encoding": "identity", "User-Agent": f"CodeKeeper/{__version__}"}


@dataclass(frozen=True)
class _Fetched:
    client: Client
    cache_seconds: int


def document_hosts(settings: Settings) -> list[str]:
    return [host for host in settings.client_document_hosts.split(",") if host != "none"]


def publisher(client_id: str) -> str | None:
    """The host of a client's document. A registered client has none."""
    return urlsplit(client_id).netloc if client_id.startswith("https://") and parse_url(client_id) else None


def check_document_url(settings: Settings, url: str) -> None:
    if publisher(url) not in document_hosts(settings):
        raise Refusal(
            "invalid_client",
            "The client's metadata document is not on a host that this server trusts. "
            "The operator can add the host to CODEKEEPER_CLIENT_DOCUMENT_HOSTS.",
        )
    path = unquote(urlsplit(url).path)
    if not path.strip("/") or {".", ".."} & set(path.split("/")):
        raise Refusal("invalid_client", "The URL of a client's metadata document has a path, with no . or .. in it.")


def document_client(settings: Settings, url: str) -> Client:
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
    return min(max(int(max_age[1]) if max_age else 0, SHORTEST_CACHE_SECONDS), LONGEST_CACHE_SECONDS)


def _unusable(reason: str) -> Refusal:
    return Refusal("invalid_client", f"The client's metadata document {reason}.")
