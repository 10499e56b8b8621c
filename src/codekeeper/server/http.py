"""MCP over stateless streamable HTTP, so that any instance can serve any request."""

from mcp.server.streamable_http_manager import StreamableHTTPSessionManager
from pydantic_core import from_json
from starlette.requests import Request
from starlette.types import Message, Receive, Scope, Send

from codekeeper import limits
from codekeeper.auth.caller import Caller
from codekeeper.server.access import bearer_caller, transport_security
from codekeeper.server.messages import split_arguments
from codekeeper.server.protocol import build_server
from codekeeper.server.responses import read_body
from codekeeper.services.runtime import Runtime
from codekeeper.tools.instructions import instructions_for

CALLER = "codekeeper.caller"
ARGUMENTS = "codekeeper.arguments"


def session_manager(runtime: Runtime) -> StreamableHTTPSessionManager:
    server = build_server(
        runtime,
        caller_of=lambda context: _scope(context.request)[CALLER],
        instructions=instructions_for(),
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
    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        request = Request(scope, receive)
        scope[CALLER] = _narrowed(await bearer_caller(request), request)
        body = await read_body(request)
        if not _parses(body) and (split := split_arguments(body)):
            body, scope[ARGUMENTS] = split
        unread: list[Message] = [{"type": "http.request", "body": body}]

        async def replay() -> Message:
            return unread.pop() if unread else await receive()

        await request.app.state.mcp.handle_request(scope, replay, send)


def _scope(request: Request | None) -> Scope:
    assert request is not None
    return request.scope


def _narrowed(caller: Caller, request: Request) -> Caller:
    max_bytes = request.query_params.get("max_bytes")
    is_number = max_bytes is not None and max_bytes.isdecimal() and len(max_bytes) < 10
    budget = None if max_bytes is None else int(max_bytes) if is_number else 0
    return caller.narrowed(toolsets=request.query_params.get("toolsets"), max_bytes=budget)


def _parses(body: bytes) -> bool:
    try:
        from_json(body)
    except ValueError:
        return False
    return True
