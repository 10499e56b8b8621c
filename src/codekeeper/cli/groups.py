"""The groups of commands, and the program that is put together from them."""

from importlib import import_module
from typing import Annotated

import typer

from codekeeper import __version__
from codekeeper.cli.console import program

# Modules of this package, each with an `app`, in the order of `--help`.
GROUPS = (
    "setup",
    "serving",
    "connect",
    "folders",
    "sync",
    "files",
    "cat",
    "search",
    "grep",
    "history",
    "review",
    "redact",
    "links",
    "call",
    "repos",
    "shares",
    "accounts",
    "telegram",
    "backups",
)
# The commands that a client waits for, or that scripts run often, start with their own group alone.
QUICK_COMMANDS = {
    "stdio": "serving",
    "primer": "connect",
    "sync": "sync",
    "cat": "cat",
    "ls": "files",
    "put": "files",
    "search": "search",
    "grep": "grep",
    "call": "call",
}


def program_for(command: str = "") -> typer.Typer:
    """Return a program that can run this command. For any that is not a quick one, it has them all."""
    app = program()
    app.callback()(codekeeper)
    for group in [QUICK_COMMANDS[command]] if command in QUICK_COMMANDS else GROUPS:
        app.add_typer(import_module(f"codekeeper.cli.{group}").app)
    return app


def _show_version(wanted: bool) -> None:
    if wanted:
        typer.echo(__version__)
        raise typer.Exit


def codekeeper(
    version: Annotated[bool, typer.Option("--version", callback=_show_version, help="Print the version.")] = False,
) -> None:
    """Versioned files, notes and git mirrors for people and their coding agents, over MCP."""
