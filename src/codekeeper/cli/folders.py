"""These commands import a folder or a backup ZIP into the store, and export saved files to a folder."""

import sys
from collections import Counter
from collections.abc import Iterable
from pathlib import Path
from typing import Annotated

import typer

from codekeeper.cli.changing import DryRunOption
from codekeeper.cli.console import (
    REMEDIES,
    JsonOption,
    UserOption,
    acting_as,
    as_operator,
    print_json,
    printable,
    say,
    warn,
)
from codekeeper.cli.files import EncodingOption
from codekeeper.core.access import exporter
from codekeeper.core.records import OWNER
from codekeeper.refusal import Refusal, with_remedy
from codekeeper.transfer.disk import BINARY, FileOutcome, Status

app = typer.Typer()


@app.command("import")
def import_(
    paths: Annotated[
        list[Path], typer.Argument(metavar="PATH", readable=False, help="Files and folders, or one backup ZIP.")
    ],
    prefix: Annotated[str, typer.Option(metavar="P", show_default=False, help="A folder to put the names in.")] = "",
    encoding: EncodingOption = "utf-8",
    force: Annotated[bool, typer.Option("--force", help="Also import files that were changed in the store.")] = False,
    attachments: Annotated[
        bool, typer.Option("--attachments", help="Also import pictures, PDFs and other files that are not text.")
    ] = False,
    include: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Also import these dot names, or names that look secret.")
    ] = None,
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Bring text files into the store, under their names relative to the folder given.

    A second import stores only what changed on disk. Whatever is passed over is listed. Exits with 1 if a file
    that should have gone in did not.
    """
    if any(path.suffix.lower() == ".zip" and not path.is_dir() for path in paths):
        if len(paths) > 1 or prefix or force or attachments or include:
            raise typer.BadParameter(
                "a backup ZIP is imported by itself, without --prefix, --force, --attachments or --include"
            )
        is_complete = _import_backup(paths[0], user, as_json, dry_run=dry_run)
        if not is_complete:
            raise typer.Exit(1)
        return

    from codekeeper.core.imports import import_paths

    with acting_as(user) as actor:
        transfer = import_paths(
            actor, paths, prefix, encoding, force=force, attachments=attachments, include=include or (), dry_run=dry_run
        )
        outcomes = _with_progress("Importing", transfer.outcomes, transfer.total)
    if not as_json and any(each.reason == BINARY for each in outcomes):
        say("To import pictures and other binary files too, add --attachments.")
    if dry_run and not as_json:
        say("This is a dry run: nothing was stored.")
    _report(outcomes, as_json)


@app.command()
def export(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="Made if it is not there.")],
    prefix: Annotated[
        str, typer.Option(metavar="P", show_default=False, help="Only this folder of the store, named from within it.")
    ] = "",
    force: Annotated[bool, typer.Option("--force", help="Also overwrite files that were changed on disk.")] = False,
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="Also write these dot files, though an agent or another user wrote them."),
    ] = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Write saved files into a folder, each in the encoding that it was imported from.

    A file on disk is updated if it is as the last import or export left it. Exits with 1 if one was not written.
    """
    if not folder:
        # As a path it would mean the current folder, and it is more likely a variable that was not set.
        raise Refusal("missing_folder", "Name the folder to write into.")
    from codekeeper.core.exports import export_to

    with as_operator() as admin:
        transfer = export_to(exporter(admin, user), Path(folder), prefix, force=force, include=include or ())
        outcomes = _with_progress("Exporting", transfer.outcomes, transfer.total)
    _report(outcomes, as_json)


def _with_progress(title: str, outcomes: Iterable[FileOutcome], total: int) -> list[FileOutcome]:
    if not sys.stderr.isatty():
        return list(outcomes)
    from rich.console import Console
    from rich.progress import track

    return list(track(outcomes, title, total, console=Console(stderr=True), transient=True))


def _report(outcomes: list[FileOutcome], as_json: bool) -> None:
    counts = Counter(outcome.status for outcome in outcomes)
    # Failures come last, where they are seen.
    listed = [each for status in Status for each in outcomes if each.status is status and each.reason]
    if as_json:
        rows = [{"status": each.status, "path": printable(each.path), "reason": _reason(each)} for each in listed]
        print_json({status.value: counts[status] for status in Status} | {"listed": rows})
    else:
        for each in listed:
            line = f"{each.status}: {each.path}: {_reason(each)}"
            if each.status is Status.FAILED:
                warn(line)
            else:
                say(line)
        summary = ", ".join(f"{counts[status]} {status}" for status in Status if counts[status])
        say(f"{summary or 'No files'}.")
    if counts[Status.FAILED]:
        raise typer.Exit(1)


def _reason(outcome: FileOutcome) -> str:
    return with_remedy(outcome.reason or "", outcome.remedy, REMEDIES)


def _import_backup(path: Path, user: str, as_json: bool, *, dry_run: bool) -> bool:
    """Import a backup ZIP, and tell whether everything that has a counterpart here arrived."""
    from codekeeper.core.backup_import import import_backup

    with acting_as(user) as actor:
        report = import_backup(actor, path, dry_run=dry_run)
    if as_json:
        print_json(report)
        return not report.left
    for each in report.unsupported:
        say(f"not carried: {each.what}: {each.why}")
    for each in report.left:
        warn(f"left: {each.what}: {each.why}")
    verb = "Would import" if dry_run else "Imported"
    summary = f"{verb} {_counted(report.carried) or 'nothing'}."
    if report.already_here:
        summary += f" Already here: {_counted(report.already_here)}."
    say(summary)
    return not report.left


def _counted(counts: Counter[str]) -> str:
    parts = []
    for kind, count in counts.items():
        noun = kind.removesuffix("s") if count == 1 else kind
        parts.append(f"{count} {noun}")
    return ", ".join(parts)
