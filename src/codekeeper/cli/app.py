"""Every command, in the order of `--help`."""

from typing import Annotated

import typer

from codekeeper import __version__
from codekeeper.cli import (
    accounts,
    backups,
    calling,
    connect,
    files,
    folders,
    grep,
    history,
    instructions,
    notify,
    purge,
    repos,
    serving,
    sign_in,
)
from codekeeper.cli.failures import Commands

app = typer.Typer(
    cls=Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
app.add_typer(serving.app)
app.add_typer(sign_in.app)
app.add_typer(connect.app)
app.add_typer(folders.app)
app.add_typer(files.app)
app.add_typer(grep.app)
app.add_typer(history.app)
app.add_typer(purge.app)
app.add_typer(calling.app)
app.add_typer(repos.app)
app.add_typer(accounts.app)
app.add_typer(instructions.app, name="instructions")
app.add_typer(notify.app, name="notify")
app.add_typer(backups.app)


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


@app.callback()
def codekeeper(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Versioned files, notes and git mirrors for people and their coding agents, over MCP."""
