"""Who may reach the HTTP server: by which host name, and with which token."""

from urllib.parse import urlsplit

from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from starlette.requests import Request
from starlette.types import ASGIApp, Receive, Scope, Send

from codekeeper.auth.caller import Caller
from codekeeper.auth.tokens import identify
from codekeeper.refusal import Refusal
from codekeeper.server.threads import in_thread
from codekeeper.services.runtime import Runtime
from codekeeper.settings import Settings

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")


def transport_security(settings: Settings) -> TransportSecuritySettings:
    hosts = [*LOOPBACK, *(f"{host}:*" for host in LOOPBACK)]
    origins = [f"http://{host}" for host in hosts]
    if settings.public_url:
        public = urlsplit(settings.public_url)
        hosts += [public.netloc, f"{public.netloc}:*"]
        origins.append(settings.public_url)
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


class KnownHosts:
    """Answers 421 to any other host name, so that a web page cannot reach the server by rebinding its own."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._check = TransportSecurityMiddleware(
            transport_security(settings).model_copy(update={"validate_origin": False})
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Load balancers probe an instance by its address.
        is_checked = scope["type"] == "http" and scope["path"] != "/healthz"
        refusal = await self._check.validate_request(Request(scope)) if is_checked else None
        await (refusal or self._app)(scope, receive, send)


async def bearer_caller(request: Request) -> Caller:
    """Looks at the headers only: nobody's body is read before they are known."""
    runtime: Runtime = request.app.state.runtime
    scheme, _, secret = request.headers.get("authorization", "").partition(" ")
    if scheme.lower() != "bearer" or not secret.strip():
        raise Refusal("missing_bearer_token", "Send Authorization: Bearer with a token from `codekeeper token create`.")
    caller = await in_thread(identify, runtime.store, secret.strip(), unless=runtime.store.reads_at_once)
    if caller is None:
        raise Refusal("invalid_token", "The token is unknown, expired or revoked.")
    return caller
