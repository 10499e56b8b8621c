"""The parameters of the OAuth endpoints: scopes, resources, and where a browser may be sent with a code."""

import re
from collections.abc import Iterable, Sequence
from urllib.parse import SplitResult, urlsplit

from codekeeper import limits
from codekeeper.refusal import Refusal

SCOPES = ("read", "write")
RESOURCE_PATHS = ("", "/mcp")

LOOPBACK_HOSTS = ("127.0.0.1", "localhost", "::1")

# The characters of RFC 3986 less `#`. Parsers disagree about the others, such as a backslash or a tab.
_URI = re.compile(r"[A-Za-z][A-Za-z0-9+.-]*:[\w.~:/?\[\]@!$&'()*+,;=%-]+", re.ASCII)
_AUTHORITY = re.compile(r"([\w.-]+|\[[0-9A-Fa-f:]+\])(:\d{1,5})?", re.ASCII)
# Schemes that belong to no app: they run code, read local data, wrap another URL or cross the network in the clear.
_RESERVED_SCHEME = re.compile(
    r"(java|vb|live|ecma)script|data|blob|file|filesystem|content|about|resource|view-source|jar|intent|mhtml"
    r"|chrome(-.+)?|.+-extension|ms-.+|search-ms|shell|microsoft-edge|googlechromes?|x-safari-.+"
    r"|[st]?ftps?|wss?|gopher|telnet|ssh|smb|nfs|ldaps?|mailto|sms|tel|urn"
)


class Parameters:
    """Those of a query or a form. An empty one counts as absent, and only `resource` may be repeated."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._pairs = [(name, value) for name, value in pairs if value]

    def all(self, name: str) -> list[str]:
        return [value for key, value in self._pairs if key == name]

    def get(self, name: str) -> str | None:
        values = self.all(name)
        if len(values) > 1:
            raise Refusal("invalid_request", f"Send {name} only once.")
        return values[0] if values else None

    def require(self, name: str) -> str:
        value = self.get(name)
        if value is None:
            raise Refusal("invalid_request", f"The parameter {name} is missing.")
        return value


def check_resources(parameters: Parameters, issuer: str) -> None:
    """Tokens are issued for this server alone, so one that is found in the store has the right audience."""
    if not all(_is_this_server(resource, issuer) for resource in parameters.all("resource")):
        raise Refusal("invalid_target", f"The only resource here is {issuer}/mcp.")


def _is_this_server(resource: str, issuer: str) -> bool:
    """Clients send the URL as the user typed it: perhaps with a last slash, the default port or `?toolsets=`."""
    try:
        parts = urlsplit(resource)
    except ValueError:
        return False
    host = parts.netloc.lower().removesuffix(":443" if parts.scheme == "https" else ":80")
    return f"{parts.scheme}://{host}" == issuer and parts.path.rstrip("/") in RESOURCE_PATHS and not parts.fragment


def parse_url(url: str) -> SplitResult | None:
    """None unless a browser would read it as Python does."""
    if len(url) > limits.OAUTH_URL_CHARS or not _URI.fullmatch(url):
        return None
    try:
        parts = urlsplit(url)
        is_plain = parts.scheme not in ("http", "https") or (_AUTHORITY.fullmatch(parts.netloc) and parts.port != 0)
    except ValueError:
        return None
    return parts if is_plain else None


def is_allowed(uri: str) -> bool:
    """Whether it uses https, loopback on any port, or an app's own scheme."""
    parts = parse_url(uri)
    if parts is None:
        return False
    return is_loopback(uri) if parts.scheme == "http" else not _RESERVED_SCHEME.fullmatch(parts.scheme)


def is_loopback(uri: str) -> bool:
    parts = urlsplit(uri)
    return parts.scheme in ("http", "https") and parts.hostname in LOOPBACK_HOSTS


def is_registered(uri: str, registered: Sequence[str]) -> bool:
    return is_allowed(uri) and _compared(uri) in map(_compared, registered)


def _compared(uri: str) -> object:
    """A program on the user's machine listens on whichever port is free (RFC 8252); any other URI is exact."""
    parts = urlsplit(uri)
    return (parts.scheme, parts.hostname, parts.path or "/", parts.query) if is_loopback(uri) else uri
