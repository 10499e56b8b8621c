"""This module serves MCP over stateless streamable HTTP, so that any instance can serve any request."""

from dataclasses import replace
from urllib.parse import urlsplit

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from mcp.server.transport_security import TransportSecurityMiddleware, TransportSecuritySettings
from pydantic_core import from_json
from starlette.requests import Request
from starlette.types import ASGIApp, Message, Receive, Scope, Send

from codekeeper import limits
from codekeeper.core.actors import Actor
from codekeeper.core.runtime import Runtime
from codekeeper.refusal import Refusal
from codekeeper.server.messages import is_small, split_arguments
from codekeeper.server.protocol import build_server
from codekeeper.server.routes import bearer_actor
from codekeeper.server.threads import in_thread
from codekeeper.settings import Settings
from codekeeper.web.framework.forms import read_body

LOOPBACK = ("127.0.0.1", "localhost", "[::1]")

# Under these keys of the ASGI scope, the endpoint passes what it has read on to the MCP server.
ACTOR = "codekeeper.actor"
ARGUMENTS = "codekeeper.arguments"


def transport_security(settings: Settings) -> TransportSecuritySettings:
    """Return the hosts and origins that may ask: loopback, and the public URL if one is set."""
    hosts = [*LOOPBACK, *(f"{host}:*" for host in LOOPBACK)]
    origins = [f"http://{host}" for host in hosts]
    if settings.public_url:
        public = urlsplit(settings.public_url)
        hosts += [public.netloc, f"{public.netloc}:*"]
        origins.append(settings.public_url)
    return TransportSecuritySettings(allowed_hosts=hosts, allowed_origins=origins)


class KnownHosts:
    """This answers 421 to any other host name, so that a web page cannot reach the server by rebinding its own."""

    def __init__(self, app: ASGIApp, settings: Settings) -> None:
        self._app = app
        self._check = TransportSecurityMiddleware(
            transport_security(settings).model_copy(update={"validate_origin": False})
        )

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        # Load balancers probe an instance by its address.
        if scope["type"] == "http" and scope["path"] != "/healthz":
            refusal = await self._check.validate_request(Request(scope))
            if refusal:
                await refusal(scope, receive, send)
                return
        await self._app(scope, receive, send)


def session_manager(runtime: Runtime) -> StreamableHTTPSessionManager:
    """Return the SDK's handler of MCP requests, which keeps nothing between them and answers in plain JSON."""
    server = build_server(
        actor_of=lambda context: _scope(context.request)[ACTOR],
        arguments_of=lambda context: _scope(context.request).get(ARGUMENTS),
    )
    return StreamableHTTPSessionManager(
        server,
        stateless=True,
        json_response=True,
        security_settings=transport_security(runtime.settings),
        max_request_body_size=limits.BODY_BYTES,
    )


class McpEndpoint:
    """This identifies the caller and reads the body, and then hands the request to the SDK's session manager."""

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        scope[ACTOR] = _narrowed(await bearer_actor(request), request)
        body = await read_body(request, limits.BODY_BYTES)
        if not (is_small(body) and _parses(body)):
            body, scope[ARGUMENTS] = await in_thread(split_arguments, body)
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            if unread:
                return unread.pop()
            return await receive()

        await request.app.state.mcp.handle_request(scope, replay, send)


def _scope(request: Request | None) -> Scope:
    assert request is not None
    return request.scope


def _narrowed(actor: Actor, request: Request) -> Actor:
    """Apply the options that a connection's URL sets: answers, project, toolsets and max_bytes."""
    if not request.scope["query_string"]:
        return actor
    budget = _budget(request.query_params.get("max_bytes"))
    answers = request.query_params.get("answers")
    if answers:
        if answers not in ("full", "brief"):
            raise Refusal("invalid_answers", "answers is full or brief.")
        actor = replace(actor, answers=answers)
    actor = actor.in_project(request.query_params.get("project"))
    return actor.narrowed(toolsets=request.query_params.get("toolsets"), max_bytes=budget)


def _budget(max_bytes: str | None) -> int | None:
    if max_bytes is None:
        return None
    if max_bytes.isdecimal() and len(max_bytes) < 10:
        return int(max_bytes)
    # This is refused later, in the same words as any other budget that is out of range.
    return 0


def _parses(body: bytes) -> bool:
    try:
        from_json(body)
    except ValueError:
        return False
    return True
