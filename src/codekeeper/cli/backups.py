"""These commands keep a store safe: they back it up, restore it, and check it for damage."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from codekeeper.cli.console import as_operator, print_table, say, warn_of_place
from codekeeper.core import admin
from codekeeper.refusal import Refusal

app = typer.Typer()
backup = typer.Typer(no_args_is_help=True, help="Copy the whole store to a file, and back.")
app.add_typer(backup, name="backup")


@backup.command()
def create(
    file: Annotated[Path, typer.Argument(dir_okay=False, help="The file to write.")],
    force: Annotated[bool, typer.Option("--force", help="Replace the file if it exists.")] = False,
) -> None:
    """Write everything, with all history, as it is at one instant. Servers can keep running."""
    if file.exists() and not (force and file.is_file()):
        raise Refusal("file_exists", f"{file} exists. Choose another name; --force replaces an ordinary file.")
    with as_operator() as actor:
        counts = admin.back_up(actor, file)
    say(f"Backed up to {file} ({_summary(counts)})")


@backup.command()
def restore(
    file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The file to read.")],
    keep_access: Annotated[
        bool, typer.Option("--keep-access", help="Keep tokens, passwords and shares working, to move a live store.")
    ] = False,
) -> None:
    """Fill an empty store, SQLite or PostgreSQL, from a backup of either. Credentials and shares come back ended."""
    with as_operator() as actor:
        restored = admin.restore(actor, file, keep_access=keep_access)
    say(f"Restored from {file} ({_summary(restored.counts)})")
    if restored.ended:
        say("These were ended, since they may have been taken away after the backup was made:")
        print_table(("KIND", "USER", "WHICH"), [(each.kind, each.user, each.label) for each in restored.ended])
        say("`codekeeper login --user NAME` prints a link to sign in. To keep them, restore anew with --keep-access.")


@app.command()
def check() -> None:
    """Verify every version's hash, and that the store agrees with itself. Exits with 1 on damage."""
    faults = 0
    with as_operator() as actor:
        warn_of_place(actor.runtime)
        for fault in admin.damage(actor):
            faults += 1
            say(fault)
    if faults:
        raise Refusal("store_damaged", f"Faults found: {faults}. Restore a backup into a new store.")
    say("No damage found.")


def _summary(counts: Counter[str]) -> str:
    return ", ".join(f"{table}: {counts[table]}" for table in ("users", "files", "versions", "notes"))
