"""These commands show and forget the folders that stdio servers are confined to."""

from typing import Annotated

import typer

from codekeeper.answers.budget import timestamp
from codekeeper.cli.console import JsonOption, UserOption, acting_as, print_json, print_table, say, warn
from codekeeper.core import shares, stdio_confinements
from codekeeper.core.records import OWNER

confinement = typer.Typer(no_args_is_help=True, help="List and forget the folders that stdio servers are confined to.")
app = typer.Typer()
app.add_typer(confinement, name="confinement")


@confinement.command("list")
def list_confinements(user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """List the folders of each confined stdio server. A rename writes no name from outside them into their pages."""
    with acting_as(user) as actor:
        listed = stdio_confinements.listed(actor)
        folders = sorted({folder for each in listed for folder in each.folders})
        warnings = [shares.emptiness_warning(actor, folder) for folder in folders]
    if as_json:
        print_json(
            [{"id": each.id, "folders": each.folders, "created_at": timestamp(each.created_at)} for each in listed]
        )
    else:
        print_table(
            ("ID", "SINCE", "FOLDERS"), [(each.id, each.created_at, ", ".join(each.folders)) for each in listed]
        )
    for warning in filter(None, warnings):
        warn(warning)


@confinement.command()
def forget(
    confinement_id: Annotated[str, typer.Argument(metavar="ID", help="As `confinement list` shows it.")],
    user: UserOption = OWNER,
) -> None:
    """Forget one that no client uses any more, so that renames mend all the links in its folders again."""
    with acting_as(user) as actor:
        stdio_confinements.forget(actor, confinement_id)
    say("Forgotten. A server that still has those folders makes it known again.")
