"""The least that a server on the MCP SDK can be: one tool that returns a file's text from memory.

Usage: bare_server.py FILE [PORT]
"""

import sys
from pathlib import Path

import anyio
from mcp import types
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

TEXT = Path(sys.argv[1]).read_text(encoding="utf-8")
SCHEMA = {"type": "object"}


async def list_tools(context, params):
    return types.ListToolsResult(tools=[types.Tool(name="codekeeper_get_file", input_schema=SCHEMA)])


async def call_tool(context, params):
    return types.CallToolResult(content=[types.TextContent(text=TEXT)])


server = Server("bare", on_list_tools=list_tools, on_call_tool=call_tool, get_tool_input_schema=lambda name: SCHEMA)


async def serve_stdio():
    async with stdio_server() as streams:
        await server.run(*streams, server.create_initialization_options())


if len(sys.argv) == 2:
    anyio.run(serve_stdio)
else:
    import uvicorn

    app = server.streamable_http_app(stateless_http=True, json_response=True)
    uvicorn.run(app, port=int(sys.argv[2]), log_level="warning", access_log=False)
