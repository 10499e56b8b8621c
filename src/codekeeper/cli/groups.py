"""The program is put together from groups of commands, each of which is imported only when it is needed."""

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
    "doctor",
    "primer",
    "folders",
    "sync",
    "files",
    "cat",
    "search",
    "grep",
    "history",
    "moves",
    "replace",
    "purge",
    "review",
    "redact",
    "links",
    "call",
    "repos",
    "shares",
    "accounts",
    "confinements",
    "telegram",
    "backups",
)
# The commands that a client waits for, or that scripts run often, start with their own group alone.
QUICK_COMMANDS = {
    "stdio": "serving",
    "primer": "primer",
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
    groups = list(GROUPS)
    if command in QUICK_COMMANDS:
        groups = [QUICK_COMMANDS[command]]
    for group in groups:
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
