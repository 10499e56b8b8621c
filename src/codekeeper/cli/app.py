"""Every command, in the order of `--help`."""

from typing import Annotated

import typer

from codekeeper import __version__
from codekeeper.cli import (
    accounts,
    backups,
    call,
    connect,
    files,
    folders,
    grep,
    history,
    links,
    redact,
    repos,
    search,
    serving,
    shares,
    sync,
)
from codekeeper.cli.console import program

app = program()
for group in (
    serving,
    connect,
    folders,
    sync,
    files,
    search,
    grep,
    history,
    redact,
    links,
    call,
    repos,
    shares,
    accounts,
    backups,
):
    app.add_typer(group.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def codekeeper(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Versioned files, notes and git mirrors for people and their coding agents, over MCP."""
