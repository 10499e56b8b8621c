"""This module offers the tools as an MCP server, whatever the transport."""

from collections import defaultdict
from collections.abc import Awaitable, Callable
from contextlib import nullcontext
from functools import partial
from typing import Any

import anyio
from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from codekeeper import __version__, limits
from codekeeper.core.actors import Actor
from codekeeper.refusal import Refusal
from codekeeper.server.messages import Sent
from codekeeper.server.resources import add_resources_and_prompts
from codekeeper.server.threads import in_thread
from codekeeper.tools.framework.dispatch import ToolReply, dispatch, dispatch_at_once
from codekeeper.tools.registry import declarations_for, find_tool, instructions_for

Context = ServerRequestContext[Any, Any]


def build_server(actor_of: Callable[[Context], Actor], arguments_of: Callable[[Context], Sent | None]) -> Server[Any]:
    """Return an MCP server with all tools, resources and prompts, which acts as whomever `actor_of` gives.

    `arguments_of` gives the arguments of a call whose transport took them out of the message.
    """
    # A user's further writes wait here, where they hold no thread that another user's call needs.
    write_slots = defaultdict[str, anyio.Semaphore](lambda: anyio.Semaphore(limits.WRITES_PER_USER, fast_acquire=True))

    async def list_tools(context: Context, params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        if params and params.cursor:
            raise MCPError(code=types.INVALID_PARAMS, message="The tools come in one page, so no cursor is valid.")
        try:
            declarations = await in_thread(declarations_for, actor_of(context))
        except Refusal as refusal:
            raise MCPError(code=types.INTERNAL_ERROR, message=refusal.hint) from None
        return types.ListToolsResult(tools=[types.Tool.model_validate(each) for each in declarations])

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            tool = find_tool(params.name)
        except Refusal as refusal:
            raise MCPError(code=types.INVALID_PARAMS, message=refusal.hint) from None
        actor = actor_of(context)
        apart = arguments_of(context)
        # This is the reply itself, or else the work that will give it in a thread.
        if apart is None:
            reply = dispatch_at_once(actor, tool, params.arguments or {})
        else:
            reply = partial(dispatch, actor, tool, apart)
        if not isinstance(reply, ToolReply):
            slot = write_slots[actor.user.id] if tool.writes else nullcontext()
            async with slot:
                reply = await in_thread(reply)
        content: list[types.ContentBlock] = [types.TextContent(text=reply.data.decode())]
        if reply.image:
            content.append(types.ImageContent(data=reply.image.base64, mime_type=reply.image.media_type))
        return types.CallToolResult(content=content, is_error=reply.is_error)

    async def instruct(ctx: Context, call_next: Callable[[Context], Awaitable[Any]]) -> Any:
        result = await call_next(ctx)
        if ctx.method not in ("initialize", "server/discover"):
            return result
        return {**result, "instructions": await in_thread(instructions_for, actor_of(ctx))}

    server: Server[Any] = Server(
        "codekeeper",
        version=__version__,
        # Asked only for arguments that travel in headers, of which there are none. Unset, each call lists the tools.
        get_tool_input_schema=lambda _name: None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    add_resources_and_prompts(server, actor_of)
    # In place of the SDK's tracing, which would record exception messages and cost time on every call.
    server.middleware[:] = [instruct]
    return server
