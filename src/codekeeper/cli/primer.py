"""This command prints the primer, for a client's hook to put in front of an agent."""

from typing import Annotated

import typer

from codekeeper.cli.console import (
    ConfineOption,
    ProjectOption,
    ReadFolderOption,
    ReadRepoOption,
    UserOption,
    acting_as,
    confinement_of,
    in_default_project,
    write,
)
from codekeeper.core.records import OWNER

app = typer.Typer()


@app.command()
def primer(
    max_bytes: Annotated[
        int | None, typer.Option(metavar="N", help="Cut it to this size, and say how to get the rest.")
    ] = None,
    prefix: ConfineOption = None,
    read: ReadFolderOption = None,
    repo: ReadRepoOption = None,
    project: ProjectOption = None,
    user: UserOption = OWNER,
) -> None:
    """Print the standing instructions and the latest files, for a client's hook to put in front of an agent."""
    from codekeeper.core.access import confined
    from codekeeper.tools.resources import read_primer

    with acting_as(user) as actor:
        actor = confined(actor.narrowed(max_bytes=max_bytes), confinement_of(prefix, read, repo))
        write(read_primer(in_default_project(actor, project)).as_text.encode())
