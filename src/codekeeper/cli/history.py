"""What changed, and the ways back: versions, diffs, restoring, renaming and the trash."""

from typing import Annotated, Any

import typer

from codekeeper.answers.budget import timestamp
from codekeeper.cli.calling import run_tool
from codekeeper.cli.context import UserOption, acting_as
from codekeeper.cli.files import ExpectOption, FileName
from codekeeper.cli.output import JsonOption, print_json, print_table, say, write
from codekeeper.store import events, files, versions
from codekeeper.store.accounts import OWNER
from codekeeper.store.database import Reader
from codekeeper.store.files import MAX_VERSION
from codekeeper.text.edit.diff import unified_diff

LATEST_CHANGES = 20

app = typer.Typer()


@app.command()
def log(
    name: Annotated[str | None, typer.Argument(help="A saved file, also one in the trash.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Default: all of a file's versions, or {LATEST_CHANGES} changes."),
    ] = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """List a file's versions, or without a name the latest changes to everything, newest first."""
    with acting_as(user) as (runtime, caller), runtime.store.reading(caller.user.id) as reader:
        if name is None:
            columns, rows = _changes(reader, min(limit or LATEST_CHANGES, MAX_VERSION))
        else:
            columns, rows = _versions(reader, name, min(limit or MAX_VERSION, MAX_VERSION))
    if as_json:
        print_json([dict(zip(columns, (timestamp(at), *rest), strict=True)) for at, *rest in rows])
    else:
        print_table([column.upper() for column in columns], rows)


Table = tuple[tuple[str, ...], list[tuple[Any, ...]]]


def _changes(reader: Reader, limit: int) -> Table:
    latest = events.events_down_from(reader, events.last_event_number(reader), limit)
    rows = [(event.at, event.kind, event.version, event.via, event.note_id, event.file_name) for event in latest]
    return ("at", "kind", "version", "via", "note_id", "file_name"), rows


def _versions(reader: Reader, name: str, limit: int) -> Table:
    file = files.find_file(reader, name) or files.find_trashed(reader, name) or files.require_file(reader, name)
    listed = versions.versions_down_from(reader, file.key, file.version, limit)
    rows = [(version.created_at, version.number, version.size, version.sha256, version.via) for version in listed]
    return ("at", "version", "file_size", "content_sha256", "via"), rows


@app.command()
def diff(
    name: FileName,
    start: Annotated[
        int | None, typer.Option("--from", min=0, metavar="N", help="Default: the version before; 0 is no text.")
    ] = None,
    end: Annotated[int | None, typer.Option("--to", min=1, metavar="N", help="Default: the newest.")] = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Write a unified diff between two versions of a file; by default its last change."""
    with acting_as(user) as (runtime, caller), runtime.store.reading(caller.user.id) as reader:
        file = files.require_file(reader, name)
        new = files.require_version(reader, file, end or file.version)
        start = new.version - 1 if start is None else start
        before = files.content_of(reader, files.require_version(reader, file, start)).text if start else ""
        after = files.content_of(reader, new).text
    patch = unified_diff(file.name, before, after)
    if as_json:
        print_json({"ok": True, "from_version": start, "to_version": new.version, "diff": patch})
    else:
        write(patch.encode())


@app.command()
def restore(
    name: FileName,
    version: Annotated[int | None, typer.Option(min=1, metavar="N", help="The version to go back to.")] = None,
    new_name: Annotated[str | None, typer.Option("--as", metavar="NAME", help="Under another name.")] = None,
    expect: ExpectOption = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Store an earlier version's text as a new version, or without --version bring a file back from the trash."""
    arguments = {"file_name": name, "version": version, "new_name": new_name, "expected_content_sha256": expect}
    _change(user, "restore_file", arguments, as_json, "Restored: {file_name}, now version {version}.")


@app.command()
def mv(
    name: FileName,
    new_name: Annotated[str, typer.Argument(help="A name that no file has.")],
    expect: ExpectOption = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Rename a file. Its history, notes and collections follow."""
    arguments = {"file_name": name, "new_name": new_name, "expected_content_sha256": expect}
    _change(user, "rename_file", arguments, as_json, "Renamed to {file_name}.")


@app.command()
def rm(name: FileName, expect: ExpectOption = None, user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """Move a file to the trash, from where `restore` brings it back."""
    arguments = {"file_name": name, "expected_content_sha256": expect}
    _change(user, "delete_file", arguments, as_json, "Moved to the trash: {file_name}.")


def _change(user: str, tool: str, arguments: dict[str, Any], as_json: bool, outcome: str) -> None:
    answer = run_tool(user, tool, arguments, printing=as_json)
    if not as_json:
        say(outcome.format_map(answer["file"]))
