"""The commands that keep a store safe."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from codekeeper.cli.context import opened
from codekeeper.cli.output import say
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
    from codekeeper.store.backups import create_backup

    if file.exists() and not (force and file.is_file()):
        raise Refusal("file_exists", f"{file} exists. Choose another name; --force replaces an ordinary file.")
    with opened() as runtime:
        try:
            counts = create_backup(runtime.store, file)
        except OSError as error:
            raise Refusal("backup_failed", f"Cannot write {file}: {error.strerror}.") from None
    say(f"Backed up to {file} ({_summary(counts)})")


@backup.command()
def restore(file: Annotated[Path, typer.Argument(exists=True, dir_okay=False, help="The file to read.")]) -> None:
    """Fill an empty store, SQLite or PostgreSQL, from a backup of either."""
    from codekeeper.store.backups import restore_backup

    if not file.is_file():
        raise Refusal("not_a_file", "A backup is read twice, so it cannot come from a pipe. Save it as a file first.")
    with opened() as runtime, file.open("rb") as source:
        counts = restore_backup(runtime.store, source)
    say(f"Restored from {file} ({_summary(counts)})")


@app.command()
def check() -> None:
    """Verify every version's hash, and that the store agrees with itself. Exits with 1 on damage."""
    from codekeeper.store.checks import find_damage

    faults = 0
    with opened() as runtime:
        for fault in find_damage(runtime.store):
            faults += 1
            say(fault)
    if faults:
        raise Refusal("store_damaged", f"Faults found: {faults}. Restore a backup into a new store.")
    say("No damage found.")


def _summary(counts: Counter[str]) -> str:
    return ", ".join(f"{table}: {counts[table]}" for table in ("users", "files", "versions", "notes"))
