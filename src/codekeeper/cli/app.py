"""Every command, in the order of `--help`."""

from typing import Annotated, Any

import typer
from typer.core import TyperGroup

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
    repos,
    search,
    serving,
    shares,
    sync,
)
from codekeeper.cli.console import explain, warn
from codekeeper.refusal import Refusal


class Commands(TyperGroup):
    """However a command fails, it says why in one line and exits with 1."""

    def invoke(self, ctx: Any) -> Any:
        try:
            return super().invoke(ctx)
        except Refusal as refusal:
            reason = explain(refusal)
        except BrokenPipeError:
            raise  # The reader has what it wanted, and Typer ends quietly.
        except OSError as error:
            reason = f"{error.filename}: {error.strerror}." if error.filename else f"{error.strerror or error}."
        except Exception as error:
            # The store's library wraps the error of a value that it could not encode.
            if not isinstance(error.__cause__ or error, UnicodeEncodeError):
                raise
            reason = "An argument or a setting holds bytes that are not UTF-8."
        warn(f"codekeeper: {reason}")
        raise typer.Exit(1)


app = typer.Typer(
    cls=Commands, no_args_is_help=True, add_completion=False, pretty_exceptions_enable=False, rich_markup_mode=None
)
for group in (
    serving,
    connect,
    folders,
    sync,
    files,
    search,
    grep,
    history,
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
