"""The commands that run a server."""

from dataclasses import replace
from typing import Annotated

import typer

from codekeeper.cli.context import UserOption, opened
from codekeeper.logs import start_logging
from codekeeper.store.accounts import OWNER

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8765,
) -> None:
    """Serve MCP over HTTP."""
    import uvicorn

    from codekeeper.server.app import create_app

    start_logging()
    with opened():
        pass
    uvicorn.run(create_app(), host=host, port=port, log_config=None, access_log=False)


@app.command()
def stdio(
    toolsets: Annotated[str | None, typer.Option(help="Any of files,notes,collections,repos. Default: all.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer no tool that writes.")] = False,
    user: UserOption = OWNER,
) -> None:
    """Serve MCP over stdin and stdout, for a client that starts the server itself."""
    from codekeeper.server.stdio import serve_stdio

    start_logging()
    with opened() as runtime:
        caller = runtime.local_caller(user, via="stdio").narrowed(toolsets=toolsets)
        serve_stdio(runtime, replace(caller, can_write=not read_only))
