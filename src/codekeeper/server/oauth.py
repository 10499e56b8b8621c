"""These are the OAuth endpoints that programs call. The one that people see is the consent page."""

from collections.abc import Callable
from typing import Any
from urllib.parse import parse_qsl

import anyio.to_thread
from starlette.middleware.cors import CORSMiddleware
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route
from starlette.types import ASGIApp, Receive, Scope, Send

from codekeeper import limits
from codekeeper.auth.oauth.clients import AUTH_METHODS, GRANT_TYPES, document_hosts
from codekeeper.auth.oauth.parameters import SCOPES, Parameters
from codekeeper.core import sign_in
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.server.routes import MCP_PATHS, RESOURCE_METADATA, resource_path
from codekeeper.web.framework.forms import read_body
from codekeeper.web.framework.visit import issuer_of

NO_STORE = {"Cache-Control": "no-store", "Pragma": "no-cache"}
# Refusals that are not the protocol's own, and their nearest errors in it.
TRANSLATED = {
    "storage_unavailable": ("temporarily_unavailable", 503),
    "body_too_large": ("invalid_request", 413),
    "rate_limited": ("temporarily_unavailable", 429),
}


async def resource_metadata(request: Request) -> Response:
    """Tell a client which authorization server guards this resource (RFC 9728)."""
    issuer = issuer_of(request)
    path = request.scope["path"].removeprefix(RESOURCE_METADATA)
    return JSONResponse(
        {
            "resource": issuer + resource_path(path, request),
            "resource_name": "CodeKeeper",
            "authorization_servers": [issuer],
            "scopes_supported": SCOPES,
            "bearer_methods_supported": ["header"],
        }
    )


async def server_metadata(request: Request) -> Response:
    """Tell a client where the OAuth endpoints are, and what they support (RFC 8414)."""
    issuer = issuer_of(request)
    return JSONResponse(
        {
            "issuer": issuer,
            "authorization_endpoint": f"{issuer}/oauth/authorize",
            "token_endpoint": f"{issuer}/oauth/token",
            "registration_endpoint": f"{issuer}/oauth/register",
            "revocation_endpoint": f"{issuer}/oauth/revoke",
            "scopes_supported": SCOPES,
            "response_types_supported": ["code"],
            "response_modes_supported": ["query"],
            "grant_types_supported": GRANT_TYPES,
            "code_challenge_methods_supported": ["S256"],
            "token_endpoint_auth_methods_supported": AUTH_METHODS,
            "revocation_endpoint_auth_methods_supported": AUTH_METHODS,
            "authorization_response_iss_parameter_supported": True,
            "client_id_metadata_document_supported": bool(document_hosts(request.app.state.runtime.settings)),
        }
    )


def register(runtime: Runtime, request: Request, body: bytes) -> dict[str, Any]:
    """Register a client from the metadata in the body (RFC 7591)."""
    address = request.client.host if request.client else ""
    return sign_in.register_client(runtime, body, address)


def token(runtime: Runtime, request: Request, body: bytes) -> dict[str, Any]:
    """Trade a code or a refresh token for new tokens."""
    return sign_in.trade(runtime, *_form(request, body), issuer_of(request))


def revoke(runtime: Runtime, request: Request, body: bytes) -> dict[str, Any]:
    """Revoke a token that its client sends back (RFC 7009)."""
    sign_in.revoke(runtime, *_form(request, body))
    return {}


def _form(request: Request, body: bytes) -> tuple[Parameters, str]:
    """Return the parameters of a form, and the request's Authorization header."""
    if "json" in request.headers.get("content-type", ""):
        raise Refusal("invalid_request", "Send the parameters as application/x-www-form-urlencoded.")
    return Parameters(parse_qsl(body.decode(errors="replace"))), request.headers.get("authorization", "")


def _post(path: str, answer: Callable[[Runtime, Request, bytes], dict[str, Any]], status: int = 200) -> Route:
    """Return a route that runs `answer` in a thread, and sends a refusal as an OAuth error."""

    async def endpoint(request: Request) -> Response:
        try:
            body = await read_body(request, limits.OAUTH_BODY_BYTES)
            answered = await anyio.to_thread.run_sync(answer, request.app.state.runtime, request, body)
        except Refusal as refusal:
            return _error(refusal)
        return JSONResponse(answered, status, NO_STORE)

    return Route(path, endpoint, methods=["POST"], name=answer.__name__)


def _error(refusal: Refusal) -> Response:
    error, status = TRANSLATED.get(refusal.code, (refusal.code, 400))
    body = {"error": error, "error_description": refusal.hint}
    if error == "invalid_client":
        return JSONResponse(body, 401, NO_STORE | {"WWW-Authenticate": 'Basic realm="CodeKeeper"'})
    wait = refusal.details.get("retry_after_seconds")
    if wait:
        return JSONResponse(body, status, NO_STORE | {"Retry-After": str(wait)})
    return JSONResponse(body, status, NO_STORE)


ROUTES = [
    *(Route(RESOURCE_METADATA + path, resource_metadata) for path in ("", *MCP_PATHS)),
    Route("/.well-known/oauth-authorization-server", server_metadata),
    _post("/oauth/register", register, 201),
    _post("/oauth/token", token),
    _post("/oauth/revoke", revoke),
]


class CrossOrigin:
    """This lets a client that runs in a browser call the routes that take no cookie. Pages stay closed to it."""

    def __init__(self, app: ASGIApp) -> None:
        options: dict[str, Any] = {
            "allow_methods": ["GET", "POST", "DELETE"],
            "allow_headers": ["*"],
            "expose_headers": ["WWW-Authenticate"],
        }
        anywhere = CORSMiddleware(app, allow_origins=["*"], **options)
        # The MCP transport itself refuses every other foreign origin.
        loopback = CORSMiddleware(app, allow_origin_regex=r"http://(127\.0\.0\.1|localhost|\[::1\])(:\d+)?", **options)
        self._app = app
        self._by_path = {route.path: anywhere for route in ROUTES} | dict.fromkeys(MCP_PATHS, loopback)

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        await self._by_path.get(scope.get("path", ""), self._app)(scope, receive, send)
