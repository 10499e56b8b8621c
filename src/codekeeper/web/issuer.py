"""The names under which this server is an OAuth issuer and a protected resource."""

from urllib.parse import quote

from starlette.requests import Request

MCP_PATHS = ("/mcp", "/mcp/")


def issuer_of(request: Request) -> str:
    """Without a public URL only loopback hosts get this far, so the request's own origin can be believed."""
    public_url: str | None = request.app.state.runtime.settings.public_url
    return public_url or f"{request.url.scheme}://{request.url.netloc.lower().removesuffix(':80')}"


def resource_path(path: str, request: Request) -> str:
    """As the client spelled it, with its query: a client refuses metadata for any other URL (RFC 9728)."""
    if path not in MCP_PATHS:
        return "/mcp"
    query = quote(request.scope["query_string"], safe="=&,+%")
    return f"{path}?{query}" if query else path
