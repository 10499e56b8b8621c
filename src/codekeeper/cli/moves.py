"""These commands restore, rename, copy and trash files and folders."""

from typing import Annotated

import typer

from codekeeper.answers.writes import changed_files_answer, moved_answer
from codekeeper.cli.changing import DryRunOption, WriteReport, change
from codekeeper.cli.console import (
    JsonOption,
    UserOption,
)
from codekeeper.cli.files import ExpectOption
from codekeeper.core import copies, moves
from codekeeper.core.changes.plan import Plan
from codekeeper.core.guards import Guard
from codekeeper.core.records import OWNER

FileOrFolder = Annotated[str, typer.Argument(metavar="NAME", help="A saved file, or with a last slash a folder.")]

_WHO_READS = "`codekeeper confinement list`, `token list` and `share` show who has those folders."

app = typer.Typer()


@app.command()
def restore(
    name: FileOrFolder,
    version: Annotated[int | None, typer.Option(min=1, metavar="N", help="The version to go back to.")] = None,
    new_name: Annotated[
        str | None,
        typer.Option("--as", metavar="NAME", help="Under another name. A file that is not in the trash is copied."),
    ] = None,
    description: Annotated[bool, typer.Option("--description", help="Bring back the earlier description.")] = False,
    tags: Annotated[bool, typer.Option("--tags", help="Bring back the earlier tags.")] = False,
    expect: ExpectOption = None,
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Store an earlier version's text as a new version, or without --version bring a file back from the trash."""
    labels = [label for label, is_wanted in (("description", description), ("tags", tags)) if is_wanted]

    def build(plan: Plan) -> WriteReport:
        moved = moves.restore(plan, name, version, Guard.parse(expect), new_name, earlier=labels)
        if moved.saved:
            summary = f"Restored: {moved.saved.file.name}, now version {moved.saved.file.version}."
        else:
            summary = f"Files restored: {moved.file_count}."
        return WriteReport(moved_answer(moved, version), summary)

    change(user, build, dry_run=dry_run, as_json=as_json)


@app.command()
def mv(
    name: FileOrFolder,
    new_name: Annotated[str, typer.Argument(help="A name that no file has, or with --section the new title.")],
    section: Annotated[str | None, typer.Option(metavar="TITLE", help="Rename this heading of the page.")] = None,
    update_links: Annotated[
        bool, typer.Option("--update-links/--no-update-links", help="Mend the links that this would break.")
    ] = True,
    expect: ExpectOption = None,
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Rename a file, a folder or a heading. Links, history, notes and collections follow."""

    def build(plan: Plan) -> WriteReport:
        guard = Guard.parse(expect)
        if section is None:
            moved = moves.rename(plan, name, new_name, guard, update_links=update_links)
            if moved.saved:
                summary = f"Renamed to {moved.saved.file.name}."
            else:
                summary = f"Files moved: {moved.file_count}."
        else:
            moved = moves.rename_heading(plan, name, section, new_name, guard, update_links=update_links)
            summary = "Renamed the heading."
        if moved.links and moved.links.summary:
            summary += f" {moved.links.summary}"
        if moved.links and moved.links.kept_a_name_private:
            summary += f" {_WHO_READS}"
        return WriteReport(moved_answer(moved), summary)

    change(user, build, dry_run=dry_run, as_json=as_json)


@app.command()
def cp(
    name: FileOrFolder,
    new_name: Annotated[str, typer.Argument(help="A name that no file has, or with a last slash a folder.")],
    version: Annotated[int | None, typer.Option(min=1, metavar="N", help="Default: the newest.")] = None,
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Copy a file or a folder, with its labels. The copy starts a history of its own."""

    def build(plan: Plan) -> WriteReport:
        copied = copies.copy(plan, name, new_name, version)
        return WriteReport(changed_files_answer(copied), f"Files copied: {len(copied)}.")

    change(user, build, dry_run=dry_run, as_json=as_json)


@app.command()
def rm(
    name: FileOrFolder,
    expect: ExpectOption = None,
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Move a file or a folder to the trash, from where `restore` brings it back."""

    def build(plan: Plan) -> WriteReport:
        moved = moves.trash(plan, name, Guard.parse(expect))
        if moved.saved:
            summary = f"Moved to the trash: {moved.saved.file.name}."
        else:
            summary = f"Files moved to the trash: {moved.file_count}."
        return WriteReport(moved_answer(moved), summary)

    change(user, build, dry_run=dry_run, as_json=as_json)
