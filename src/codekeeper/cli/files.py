"""These commands list saved files, and save one."""

from collections import Counter
from pathlib import Path
from typing import Annotated

import typer

from codekeeper import limits
from codekeeper.answers.files import file_meta
from codekeeper.answers.writes import warning_of
from codekeeper.cli.changing import DryRunOption, WriteReport, change
from codekeeper.cli.console import (
    INDEX_WAIT_SECONDS,
    JsonOption,
    UserOption,
    acting_as,
    print_json,
    print_table,
    standard_input,
    warn,
)
from codekeeper.core import edits, listings, properties
from codekeeper.core.changes.plan import Plan
from codekeeper.core.files import Labels
from codekeeper.core.guards import Guard
from codekeeper.core.records import OWNER, FileFilter
from codekeeper.text.data.properties import as_text
from codekeeper.text.decoding import UTF8
from codekeeper.text.ingest import ingest, ingest_piped
from codekeeper.transfer.disk import read_bounded

app = typer.Typer()

FileName = Annotated[str, typer.Argument(metavar="NAME", help="The saved file's name.")]
ExpectOption = Annotated[
    str | None, typer.Option(metavar="SHA256", help="Refuse unless the saved file's text still has this hash.")
]
EncodingOption = Annotated[str, typer.Option(metavar="E", help="The encoding of text that has no BOM.")]


@app.command()
def ls(
    prefix: Annotated[str | None, typer.Argument(help="Only names that start with this.")] = None,
    language: Annotated[str | None, typer.Option(help="Only files in this language.")] = None,
    tag: Annotated[str | None, typer.Option(help="Only files with this tag.")] = None,
    glob: Annotated[str | None, typer.Option("--glob", "-g", help="Only files that match, such as '*.md'.")] = None,
    depth: Annotated[
        int,
        typer.Option(
            min=0,
            max=limits.NAME_BYTES,
            metavar="N",
            show_default=False,
            help="Only names, with deeper ones folded into folders.",
        ),
    ] = 0,
    trashed: Annotated[bool, typer.Option("--trashed", help="List the trash.")] = False,
    where: Annotated[
        list[str] | None, typer.Option(metavar="CONDITION", help="Only pages whose front matter has, say, status=open.")
    ] = None,
    field: Annotated[list[str] | None, typer.Option(metavar="KEY", help="Show this key of the front matter.")] = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """List saved files by name."""
    wanted = FileFilter(prefix, language, tag, trashed)
    if field and depth:
        raise typer.BadParameter("--depth lists only names, so it takes no --field")
    with acting_as(user) as actor:
        selected = properties.select(actor, wanted, glob, where or (), field or (), INDEX_WAIT_SECONDS)
        if selected.warning:
            warn(selected.warning)
        if depth:
            tree = listings.tree(actor, wanted, file_pattern=glob, depth=depth, among=selected.names)
            _print_tree(tree, as_json)
            return
        listed = listings.by_name(actor, wanted, glob, selected.names)
    if as_json and field:
        print_json([file_meta(file) | {"fields": selected.fields(file.name)} for file in listed])
    elif as_json:
        print_json([file_meta(file) for file in listed])
    else:
        rows = ((file.version, file.size, file.updated_at, *_cells(selected, file.name), file.name) for file in listed)
        print_table(("VERSION", "BYTES", "CHANGED", *map(str.upper, selected.keys), "NAME"), rows)


def _cells(selected: properties.Selected, name: str) -> list[str]:
    return [as_text(value) for value in map(selected.fields(name).get, selected.keys)]


def _print_tree(tree: Counter[str], as_json: bool) -> None:
    if as_json:
        print_json(tree)
        return
    rows = []
    for name, count in tree.items():
        is_folder = name.endswith("/")
        rows.append((count if is_folder else None, name))
    print_table(("FILES", "NAME"), rows)


@app.command()
def put(
    name: FileName,
    source: Annotated[str, typer.Argument(metavar="FILE", help="What to save; - is stdin.")] = "-",
    expect: ExpectOption = None,
    merge: Annotated[bool, typer.Option("--merge", help="With --expect: merge with changes made since.")] = False,
    encoding: Annotated[
        str | None, typer.Option(metavar="E", help="The encoding of text that has no BOM. Default: utf-8.")
    ] = None,
    description: Annotated[str | None, typer.Option(help="Set the description.")] = None,
    tag: Annotated[list[str] | None, typer.Option(help="Set the tags; once for each.")] = None,
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Save a text or an attachment as a new file, or as the next version of one."""
    guard = Guard.parse(expect, merge=merge)
    labels = Labels.parse(description=description, tags=tag)
    data = _read(source)
    if source == "-" and encoding is None:
        # So that `cat NAME | … | put NAME` keeps the encoding that `cat` took off.
        body = ingest_piped(name, data)
    else:
        body = ingest(name, data, encoding or UTF8.name)

    def build(plan: Plan) -> WriteReport:
        saved = edits.put(plan, name, body, guard, labels)
        answer = {"ok": True, "created": saved.before is None, "file": file_meta(saved.file)} | warning_of(saved)
        outcome = "Unchanged" if saved.file == saved.before else "Saved"
        return WriteReport(answer, f"{outcome}: {saved.file.name}, version {saved.file.version}.")

    change(user, build, dry_run=dry_run, as_json=as_json)


def _read(source: str) -> bytes:
    if source == "-":
        return read_bounded(standard_input())
    with Path(source).open("rb") as stream:
        return read_bounded(stream)
