"""This command lists the links between saved files."""

from typing import Annotated

import typer

from codekeeper.answers.links import link_row
from codekeeper.cli.console import INDEX_WAIT_SECONDS, JsonOption, UserOption, acting_as, print_json, say, warn
from codekeeper.core.links import listed
from codekeeper.core.records import OWNER

app = typer.Typer()


@app.command()
def links(
    name: Annotated[str | None, typer.Argument(help="A saved file. Default: the links of every page.")] = None,
    out: Annotated[bool, typer.Option("--out", help="The file's own links, not those that lead to it.")] = False,
    broken: Annotated[
        bool, typer.Option("--broken", help="Only links to no file or heading. Exits with 1 if any.")
    ] = False,
    prefix: Annotated[
        str, typer.Option(metavar="P", show_default=False, help="Only on pages whose names start so.")
    ] = "",
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """List the Markdown and wiki links that lead to a file, or out of it, or nowhere."""
    with acting_as(user) as actor:
        found = listed(
            actor, name, inward=not (out or broken), broken=broken, prefix=prefix, seconds=INDEX_WAIT_SECONDS
        )
    if as_json:
        print_json([link_row(edge) for edge in found.edges])
    else:
        for edge in found.edges:
            leads = edge.resolved or "no such file"
            if edge.resolved and edge.is_broken:
                leads += ", no such heading"
            say(f"{edge.page}:{edge.link.line}: {edge.link.target} -> {leads}")
    if found.warning:
        warn(found.warning)
    if broken and found.edges:
        raise typer.Exit(1)
