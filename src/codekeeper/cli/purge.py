"""The one command that destroys data."""

import unicodedata
from typing import Annotated

import typer

from codekeeper.cli.context import UserOption, acting_as
from codekeeper.cli.output import print_table, say
from codekeeper.refusal import Refusal
from codekeeper.services.forgetting import Forgetting
from codekeeper.store import purging
from codekeeper.store.accounts import OWNER
from codekeeper.store.purging import Trash

app = typer.Typer()


@app.command()
def purge(
    names: Annotated[
        list[str] | None,
        typer.Argument(help="Trashed files by name, or notes by id. Default: the whole trash."),
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm without being asked.")] = False,
    user: UserOption = OWNER,
) -> None:
    """Destroy what is in the trash, with all its history. This cannot be undone."""
    with acting_as(user) as (runtime, caller):
        with runtime.store.reading(caller.user.id) as reader:
            trash = purging.trash_of(reader)
        chosen = _named(trash, names) if names else trash
        rows = [(file.deleted_at, file.version, file.name) for file in chosen.files]
        rows += [(note.deleted_at, note.version, f"note {note.id} {note.title or ''}") for note in chosen.notes]
        if rows:
            print_table(("DELETED", "VERSIONS", "NAME"), rows)
            if not yes:
                typer.confirm("Destroy these, with all their versions and notes?", abort=True)
            with runtime.store.writing(caller.author) as writer:
                purging.purge(writer, chosen)
        # Also with nothing to purge, to finish one that was interrupted.
        Forgetting(runtime).follow_purges()
        purging.erase_deleted_rows(runtime.store)
    say(f"Purged: {len(rows)}." if rows else "The trash is empty.")


def _named(trash: Trash, names: list[str]) -> Trash:
    wanted = {unicodedata.normalize("NFC", name.strip()) for name in names}
    if missing := wanted - {file.name for file in trash.files} - {note.id for note in trash.notes}:
        raise Refusal("not_in_trash", f"{min(missing)} is not in the trash. `codekeeper rm` puts a file there.")
    return Trash([file for file in trash.files if file.name in wanted], [n for n in trash.notes if n.id in wanted])
