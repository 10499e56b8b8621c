"""This module checks the OAuth endpoints' parameters: resources, and where a browser may be sent with a code."""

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
    """These are the parameters of a query or a form. An empty one is absent, and only `resource` may repeat."""

    def __init__(self, pairs: Iterable[tuple[str, str]]) -> None:
        self._pairs = [(name, value) for name, value in pairs if value]

    def all(self, name: str) -> list[str]:
        """Return every value of a parameter that may be repeated."""
        return [value for key, value in self._pairs if key == name]

    def get(self, name: str) -> str | None:
        """Return a parameter's value, or None if it is absent. Refuse one that is repeated."""
        values = self.all(name)
        if len(values) > 1:
            raise Refusal("invalid_request", f"Send {name} only once.")
        return values[0] if values else None

    def require(self, name: str) -> str:
        """Return a parameter's value. Refuse one that is absent or repeated."""
        value = self.get(name)
        if value is None:
            raise Refusal("invalid_request", f"The parameter {name} is missing.")
        return value


def check_resources(parameters: Parameters, issuer: str) -> None:
    """Refuse a request for any resource but this server. So every token in the store has the right audience."""
    if not all(_is_this_server(resource, issuer) for resource in parameters.all("resource")):
        raise Refusal("invalid_target", f"The only resource here is {issuer}/mcp.")


def _is_this_server(resource: str, issuer: str) -> bool:
    """Tell whether a URL names this server. It is as the user typed it: with a last slash, a port or a query."""
    try:
        parts = urlsplit(resource)
    except ValueError:
        return False
    default_port = ":443" if parts.scheme == "https" else ":80"
    host = parts.netloc.lower().removesuffix(default_port)
    return f"{parts.scheme}://{host}" == issuer and parts.path.rstrip("/") in RESOURCE_PATHS and not parts.fragment


def parse_url(url: str) -> SplitResult | None:
    """Return the parts of a URL, or None if a browser might read it otherwise than Python does."""
    if len(url) > limits.OAUTH_URL_CHARS or not _URI.fullmatch(url):
        return None
    try:
        parts = urlsplit(url)
        if parts.scheme in ("http", "https") and (not _AUTHORITY.fullmatch(parts.netloc) or parts.port == 0):
            return None
    except ValueError:
        return None
    return parts


def is_allowed(uri: str) -> bool:
    """Tell whether a redirect URI uses https, loopback on any port, or an app's own scheme."""
    parts = parse_url(uri)
    if parts is None:
        return False
    if parts.scheme == "http":
        return is_loopback(uri)
    return not _RESERVED_SCHEME.fullmatch(parts.scheme)


def is_loopback(uri: str) -> bool:
    """Tell whether a URI is a web address on the user's own machine."""
    parts = urlsplit(uri)
    return parts.scheme in ("http", "https") and parts.hostname in LOOPBACK_HOSTS


def is_registered(uri: str, registered: Sequence[str]) -> bool:
    """Tell whether a redirect URI is allowed, and is one of those that a client has registered."""
    return is_allowed(uri) and _compared(uri) in map(_compared, registered)


def _compared(uri: str) -> object:
    """Return what must be equal in two redirect URIs."""
    if not is_loopback(uri):
        return uri
    # A program on the user's machine listens on whichever port is free (RFC 8252).
    parts = urlsplit(uri)
    return parts.scheme, parts.hostname, parts.path or "/", parts.query
