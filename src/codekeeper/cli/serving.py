"""These commands run a server, and print the link that signs in to it."""

from collections.abc import Iterator
from contextlib import contextmanager, suppress
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from codekeeper import limits
from codekeeper.cli.console import (
    ConfineOption,
    ProjectOption,
    ProposeOption,
    ReadFolderOption,
    ReadRepoOption,
    UserOption,
    acting_as,
    confinement_of,
    in_default_project,
    opened,
    program,
    remember_confinement,
    say,
    warn,
    warn_of_place,
)
from codekeeper.core import stdio_confinements
from codekeeper.core.access import confined
from codekeeper.core.actors import local_actor
from codekeeper.core.records import OWNER
from codekeeper.core.runtime import Runtime
from codekeeper.jobs.scheduler import Job
from codekeeper.logs import start_logging
from codekeeper.settings import require_extra
from codekeeper.startup import models_deferred, uncollected

DEFAULT_PORT = 8765
# In the data folder.
URL_FILE = "server-url"
REMEMBER_SECONDS = 60

app = program()


@app.command()
def serve(
    host: Annotated[str, typer.Option(help="The address to listen on.")] = "127.0.0.1",
    port: Annotated[int, typer.Option(min=0, max=65535, help="The port to listen on.")] = DEFAULT_PORT,
    workers: Annotated[int, typer.Option(min=1, max=256, help="How many processes serve.")] = 1,
) -> None:
    """Serve MCP over HTTP, and the web app. With CODEKEEPER_TELEGRAM_TOKEN, also run the Telegram bot."""
    from codekeeper.server.workers import listen, run_workers

    with listen(host, port) as listener:
        # Opened here first, so that a store that cannot be used is one line, and not a traceback from each worker.
        with opened() as runtime:
            start_logging(runtime.settings.log_level)
            warn_of_place(runtime)
            if runtime.settings.telegram_token:
                require_extra("telegram", "telegram", "The Telegram bot")
            url = _announce(runtime, *listener.getsockname()[:2])
        with _recorded(runtime.settings.home / URL_FILE, url):
            run_workers(listener, workers)


@contextmanager
def _recorded(path: Path, url: str) -> Iterator[None]:
    """Keep the server's address in a file while it runs, for `login`. A full disk must not keep it from starting."""
    with suppress(OSError):
        path.write_text(url, encoding="utf-8")
    try:
        yield
    finally:
        with suppress(OSError):
            if path.read_text(encoding="utf-8") == url:
                path.unlink()


def _announce(runtime: Runtime, address: str, port: int) -> str:
    """Print where the server listens and how to reach it, and return the address that clients use."""
    from codekeeper.core.sign_in import first_link

    public_url = runtime.settings.public_url
    local = {"0.0.0.0": "127.0.0.1", "::": "::1"}.get(address, address)
    url = public_url or _http_url(local, port)
    typer.echo(f"Listening on {_http_url(address, port)}")
    typer.echo(f"MCP: {url}/mcp, with a bearer token from `codekeeper token create --write`")
    link = first_link(runtime, url)
    if link:
        typer.echo(f"Web: sign in once with {link}")
    else:
        typer.echo(f"Web: {url}, with a password or a link from `codekeeper login`")
    if not public_url and address not in ("127.0.0.1", "::1"):
        typer.echo(
            "CODEKEEPER_PUBLIC_URL is not set, so a request for any host but localhost, 127.0.0.1 or [::1] will get "
            "421. Set it to the address that clients use."
        )
    return url


def _http_url(address: str, port: int) -> str:
    is_ipv6 = ":" in address
    host = f"[{address}]" if is_ipv6 else address
    return f"http://{host}:{port}"


@app.command()
def stdio(
    toolsets: Annotated[str | None, typer.Option(help="auto, or any of files,notes,collections,repos.")] = None,
    read_only: Annotated[bool, typer.Option("--read-only", help="Offer no tool that writes.")] = False,
    propose: ProposeOption = False,
    prefix: ConfineOption = None,
    read: ReadFolderOption = None,
    repo: ReadRepoOption = None,
    project: ProjectOption = None,
    user: UserOption = OWNER,
) -> None:
    """Serve MCP over stdin and stdout, for a client that starts the server itself."""
    with uncollected(), models_deferred():
        from codekeeper.server.stdio import serve_stdio

    with opened() as runtime:
        start_logging(runtime.settings.log_level)
        warn_of_place(runtime)
        unconfined = local_actor(runtime, user, via="stdio").narrowed(toolsets=toolsets)
        confinement = confinement_of(prefix, read, repo)
        actor = in_default_project(confined(unconfined, confinement), project)
        jobs = []
        if confinement:
            remember_confinement(unconfined, confinement)
            # That may have failed, and a person may forget the record while this server runs.
            remember = partial(stdio_confinements.remember, unconfined, confinement)
            jobs.append(Job("confinement", REMEMBER_SECONDS, remember))
        serve_stdio(replace(actor, can_write=not read_only, proposes=propose), jobs)


@app.command()
def login(
    user: UserOption = OWNER,
    port: Annotated[
        int | None, typer.Option(min=1, max=65535, help="Where there is no public URL. Default: the running server's.")
    ] = None,
) -> None:
    """Print a link that signs in to the web app once, alone on stdout."""
    from codekeeper.core.sign_in import issue_link

    with acting_as(user) as actor:
        settings = actor.runtime.settings
        url = _http_url("127.0.0.1", port or DEFAULT_PORT)
        if port is None:
            with suppress(OSError):
                url = (settings.home / URL_FILE).read_text(encoding="utf-8") or url
        say(issue_link(actor, settings.public_url or url)[1])
    warn(f"It signs in as {actor.user.name} once, within {limits.SIGN_IN_LINK_SECONDS // 60} minutes.")
