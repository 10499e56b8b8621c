"""This command destroys what is in the trash."""

from typing import Annotated

import typer

from codekeeper.cli.changing import DryRunOption
from codekeeper.cli.console import (
    UserOption,
    acting_as,
    print_table,
    say,
)
from codekeeper.core import admin
from codekeeper.core.records import OWNER

app = typer.Typer()


@app.command()
def purge(
    names: Annotated[
        list[str] | None, typer.Argument(help="Trashed files by name, or notes by id. Default: the whole trash.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm without being asked.")] = False,
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
) -> None:
    """Destroy what is in the trash, with all its history. This cannot be undone."""
    with acting_as(user) as actor:
        chosen = admin.trash(actor, names or ())
        rows = [(file.deleted_at, file.version, file.name) for file in chosen.files]
        rows += [(note.deleted_at, note.version, f"note {note.id} {note.title or ''}") for note in chosen.notes]
        if rows:
            print_table(("DELETED", "VERSIONS", "NAME"), rows)
            for backup in admin.backups_from_upgrades(actor):
                say(f"The copy of the store from before an upgrade holds them too, and goes as well: {backup}")
        if dry_run:
            say(f"Would purge: {len(rows)}.")
            return
        if rows and not yes:
            typer.confirm("Destroy these, with all their versions and notes?", abort=True)
        admin.purge(actor, chosen)
    if rows:
        say(f"Purged: {len(rows)}.")
    else:
        say("The trash is empty.")
