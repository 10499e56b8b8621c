"""The tools as an MCP server, whatever the transport."""

from collections.abc import Callable, Mapping
from typing import Any

from mcp import MCPError, types
from mcp.server.context import ServerRequestContext
from mcp.server.lowlevel import Server

from codekeeper import __version__
from codekeeper.auth.caller import Caller
from codekeeper.refusal import Refusal
from codekeeper.server.threads import in_thread
from codekeeper.services.runtime import Runtime
from codekeeper.tools.dispatch import dispatch, is_brief
from codekeeper.tools.registry import find_tool, tools_for

Context = ServerRequestContext[Any, Any]


def build_server(
    runtime: Runtime,
    caller_of: Callable[[Context], Caller],
    instructions: str,
    arguments_of: Callable[[Context], Mapping[str, Any] | None] = lambda _context: None,
) -> Server[Any]:
    """`arguments_of` gives the arguments of a call whose transport had to take them out of the message."""

    async def list_tools(context: Context, _params: types.PaginatedRequestParams | None) -> types.ListToolsResult:
        caller = caller_of(context)
        declared = [tool.declaration(runtime.budget_of(caller)) for tool in tools_for(caller)]
        return types.ListToolsResult(tools=[types.Tool.model_validate(tool) for tool in declared])

    async def call_tool(context: Context, params: types.CallToolRequestParams) -> types.CallToolResult:
        try:
            tool = find_tool(params.name)
        except Refusal as refusal:
            raise MCPError(code=types.INVALID_PARAMS, message=refusal.hint) from None
        arguments = arguments_of(context) or params.arguments or {}
        call = (runtime, caller_of(context), tool, arguments)
        reply = await in_thread(dispatch, *call, unless=is_brief(*call))
        return types.CallToolResult(content=[types.TextContent(text=reply.data.decode())], is_error=reply.is_error)

    server: Server[Any] = Server(
        "codekeeper",
        version=__version__,
        instructions=instructions,
        # Asked only for arguments that travel in headers, of which there are none. Unset, each call lists the tools.
        get_tool_input_schema=lambda _name: None,
        on_list_tools=list_tools,
        on_call_tool=call_tool,
    )
    # The SDK's tracing would record exception messages, and costs time on every call.
    server.middleware.clear()
    return server
