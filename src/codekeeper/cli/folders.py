"""Import and export."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from codekeeper.cli.context import UserOption, acting_as
from codekeeper.cli.failures import reworded
from codekeeper.cli.files import EncodingOption
from codekeeper.cli.moving_in import is_backup, move_in
from codekeeper.cli.output import JsonOption, print_json, printable, say, warn
from codekeeper.folders.exporting import Export
from codekeeper.folders.outcomes import Outcome, Status
from codekeeper.folders.places import as_folder, own_paths
from codekeeper.refusal import Refusal
from codekeeper.store.accounts import OWNER
from codekeeper.store.listing import FileFilter, files_by_name
from codekeeper.text.secrets import SecretPaths

app = typer.Typer()


@app.command("import")
def import_(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH", readable=False, help="Files and folders, or one backup ZIP.")
    ],
    prefix: Annotated[str, typer.Option(metavar="P", show_default=False, help="A folder to put the names in.")] = "",
    encoding: EncodingOption = "utf-8",
    force: Annotated[bool, typer.Option("--force", help="Also import files that were changed in the store.")] = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Bring text files into the store, under their names relative to the folder given.

    A second import stores only what changed on disk. Whatever is passed over is listed. Exits with 1 if a file
    that should have gone in did not.
    """
    if any(map(is_backup, paths)):
        if len(paths) > 1 or prefix or force:
            raise typer.BadParameter("a backup ZIP is imported by itself, without --prefix or --force")
        raise typer.Exit(0 if move_in(paths[0], user, as_json) else 1)

    from codekeeper.folders.importing import Import
    from codekeeper.folders.walking import Walk

    with acting_as(user) as (runtime, caller):
        store, settings = runtime.store, runtime.settings
        found = Walk(as_folder(prefix), SecretPaths(), own_paths(store, settings.home)).over(paths)
        importing = Import(store, caller.author, encoding, force)
        outcomes = _with_progress("Importing", importing.run(found), len(found))
    _report(outcomes, as_json)


@app.command()
def export(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="Made if it is not there.")],
    prefix: Annotated[
        str, typer.Option(metavar="P", show_default=False, help="Only this folder of the store, named from within it.")
    ] = "",
    force: Annotated[bool, typer.Option("--force", help="Overwrite files that differ.")] = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Write saved files into a folder, each in the encoding that it was imported from.

    Exits with 1 if a file was not written.
    """
    if not folder:
        # As a path it would mean the current folder, and it is more likely a variable that was not set.
        raise Refusal("missing_folder", "Name the folder to write into.")
    within = as_folder(prefix)
    with acting_as(user) as (runtime, caller), runtime.store.reading(caller.user.id) as reader:
        listed = files_by_name(reader, FileFilter(prefix=within))
        exporting = Export(Path(folder), within, own_paths(runtime.store, runtime.settings.home), force=force)
        outcomes = _with_progress("Exporting", exporting.run(reader, listed), len(listed))
    _report(outcomes, as_json)


def _with_progress(title: str, outcomes: Iterable[Outcome], total: int) -> list[Outcome]:
    if not sys.stderr.isatty():
        return list(outcomes)
    from rich.console import Console
    from rich.progress import track

    return list(track(outcomes, title, total, console=Console(stderr=True), transient=True))


def _report(outcomes: list[Outcome], as_json: bool) -> None:
    counts = Counter(outcome.status for outcome in outcomes)
    # Failures come last, where they are seen.
    listed = [each for status in Status for each in outcomes if each.status is status and each.reason]
    if as_json:
        rows = [{"status": each.status, "path": printable(each.path), "reason": _reason(each)} for each in listed]
        print_json({status.value: counts[status] for status in Status} | {"listed": rows})
    else:
        for each in listed:
            (warn if each.status is Status.FAILED else say)(f"{each.status}: {each.path}: {_reason(each)}")
        say((", ".join(f"{counts[status]} {status}" for status in Status if counts[status]) or "No files") + ".")
    if counts[Status.FAILED]:
        raise typer.Exit(1)


def _reason(outcome: Outcome) -> str:
    return reworded(outcome.reason or "")
