"""MCP over stdin and stdout, as one local user."""

import sys
from collections.abc import Callable
from contextlib import closing
from dataclasses import replace
from typing import Any

import anyio
from mcp.server.lowlevel import Server
from mcp.server.stdio import stdio_server

from codekeeper.auth.caller import Caller
from codekeeper.server.pipes import are_pipes, pipe_streams
from codekeeper.server.protocol import Context, build_server
from codekeeper.services.chores import Chores, chores_of
from codekeeper.services.runtime import Runtime
from codekeeper.text.names import as_label
from codekeeper.tools.instructions import instructions_for


def local_server(runtime: Runtime, caller: Caller, on_use: Callable[[], None] = lambda: None) -> Server[Any]:
    def caller_of(context: Context) -> Caller:
        on_use()
        client = context.session.client_params
        name = as_label(client.client_info.name) if client else ""
        return replace(caller, via=name or caller.via)

    return build_server(runtime, caller_of, instructions_for(caller))


def serve_stdio(runtime: Runtime, caller: Caller) -> None:
    """Until the client closes stdin."""
    chores = Chores(chores_of(runtime))
    # The client is waiting for its list of tools, so the chores wait for that too.
    server = local_server(runtime, caller, on_use=chores.start)

    async def serve() -> None:
        async with pipe_streams() if are_pipes() else stdio_server() as (incoming, outgoing):
            await server.run(incoming, outgoing, server.create_initialization_options())

    with closing(chores):
        anyio.run(serve, backend_options={"use_uvloop": sys.platform != "win32"})
