"""The commands that run a server."""

from dataclasses import replace
from typing import Annotated

import typer

from codekeeper.auth.sessions import has_way_in, issue_link
from codekeeper.cli.context import UserOption, opened
from codekeeper.logs import start_logging
from codekeeper.services.runtime import Runtime
from codekeeper.startup import uncollected
from codekeeper.store.accounts import OWNER, find_user

app = typer.Typer()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = 8765,
    workers: Annotated[int, typer.Option(min=1, max=256, help="How many processes serve.")] = 1,
) -> None:
    """Serve MCP over HTTP, and the web app."""
    from codekeeper.server.workers import listen, run_workers

    with listen(host, port) as listener:
        # Opened here first, so that a store that cannot be used is one line, and not a traceback from each worker.
        with opened() as runtime:
            start_logging(runtime.settings.log_level)
            _announce(runtime, *listener.getsockname()[:2])
        run_workers(listener, workers)


def _announce(runtime: Runtime, address: str, port: int) -> None:
    public_url = runtime.settings.public_url
    local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    url = public_url or _http_url(local, port)
    typer.echo(f"Listening on {_http_url(address, port)}")
    typer.echo(f"MCP: {url}/mcp, with a bearer token from `codekeeper token create --write`")
    typer.echo(_invitation(runtime, url))
    if not public_url and address not in ("127.0.0.1", "::1"):
        typer.echo(
            "CODEKEEPER_PUBLIC_URL is not set, so a request for any host but localhost, 127.0.0.1 or [::1] will get "
            "421. Set it to the address that clients use."
        )


def _invitation(runtime: Runtime, url: str) -> str:
    with runtime.store.connect() as connection:
        owner = find_user(connection, OWNER)
    if owner is None or owner.disabled_at or has_way_in(runtime.store, owner):
        return f"Web: {url}, with a password or a link from `codekeeper login`"
    return f"Web: sign in once with {issue_link(runtime.store, owner, url)}"


def _http_url(address: str, port: int) -> str:
    return f"http://[{address}]:{port}" if ":" in address else f"http://{address}:{port}"


@app.command()
def stdio(
    toolsets: Annotated[str | None, typer.Option(help="Any of files,notes,collections,repos. Default: all.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer no tool that writes.")] = False,
    user: UserOption = OWNER,
) -> None:
    """Serve MCP over stdin and stdout, for a client that starts the server itself."""
    with uncollected():
        from codekeeper.server.stdio import serve_stdio

    with opened() as runtime:
        start_logging(runtime.settings.log_level)
        caller = runtime.local_caller(user, via="stdio").narrowed(toolsets=toolsets)
        serve_stdio(runtime, replace(caller, can_write=not read_only))
