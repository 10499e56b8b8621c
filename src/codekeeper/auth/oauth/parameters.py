"""The parameters that the authorization and token endpoints share."""

from collections.abc import Iterable
from urllib.parse import urlsplit

from codekeeper.refusal import Refusal

SCOPES = ("read", "write")
RESOURCE_PATHS = ("", "/mcp")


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
