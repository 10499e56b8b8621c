"""What changed, and the ways back: versions, diffs, restoring, renaming, the trash, and purging it."""

from collections.abc import Iterator
from contextlib import contextmanager
from typing import Annotated, Any

import typer

from codekeeper import limits
from codekeeper.answers.budget import Json, timestamp
from codekeeper.answers.changes import run_row, undone_answer
from codekeeper.answers.links import relinked
from codekeeper.answers.refusals import refusal_answer
from codekeeper.answers.writes import folder_answer, moved_answer, replaced_answer, with_change_id
from codekeeper.cli.console import JsonOption, UserOption, acting_as, print_json, print_table, say, warn, write
from codekeeper.cli.files import ExpectOption, FileName
from codekeeper.core import admin, bulk, edits, files, history, runs, undo
from codekeeper.core.access import Actor
from codekeeper.core.links import Relinking
from codekeeper.core.records import OWNER, Event, Selection, Version
from codekeeper.core.writes import Guard, last_change, noting_changes
from codekeeper.refusal import Refusal
from codekeeper.text.names import is_folder

LATEST_CHANGES = 20

FileOrFolder = Annotated[str, typer.Argument(metavar="NAME", help="A saved file, or with a last slash a folder.")]
PrefixOption = Annotated[str, typer.Option(metavar="P", help="Only files whose names start so, and their notes.")]
Table = tuple[tuple[str, ...], list[tuple[Any, ...]]]

app = typer.Typer()


@app.command()
def log(
    name: Annotated[str | None, typer.Argument(help="A saved file, also one in the trash.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Default: all of a file's versions, or {LATEST_CHANGES} changes."),
    ] = None,
    all_kinds: Annotated[
        bool, typer.Option("--all", help="Also changes to boards, collections and instructions.")
    ] = False,
    by_run: Annotated[bool, typer.Option("--runs", help="List runs: what one agent or command did in one go.")] = False,
    run: Annotated[str | None, typer.Option(metavar="ID", help="All the changes of one run.")] = None,
    prefix: PrefixOption = "",
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """List a file's versions, or without a name the latest changes to everything, newest first."""
    if name is not None and (by_run or run or prefix):
        raise typer.BadParameter("A file's versions go with none of --runs, --run and --prefix.")
    with acting_as(user) as actor:
        if by_run:
            return _list_runs(actor, limit or LATEST_CHANGES, prefix, as_json)
        if name is None:
            most = limit or (limits.VERSIONS if run else LATEST_CHANGES)
            columns, rows = _changes(
                history.latest(actor, most, all_kinds=all_kinds or bool(run), prefix=prefix, run=run)
            )
            for mount in runs.elsewhere(actor, run, prefix) if run else ():
                warn(f"The run also changed shared files: see --prefix {mount}")
        else:
            columns, rows = _versions(
                history.versions(actor, files.get(actor, name, trashed_too=True), limit=limit or limits.VERSIONS)
            )
    if as_json:
        print_json([dict(zip(columns, (timestamp(at), *rest), strict=True)) for at, *rest in rows])
    else:
        print_table([column.upper() for column in columns], rows)
    return None


@app.command("undo")
def undo_changes(
    which: Annotated[str | None, typer.Argument(metavar="ID", help="A change or a run, as `log` shows it.")] = None,
    change_id: Annotated[str | None, typer.Option("--change", metavar="ID", help="One change.")] = None,
    run: Annotated[str | None, typer.Option(metavar="ID", help="A whole run.")] = None,
    prefix: PrefixOption = "",
    partial: Annotated[bool, typer.Option("--partial", help="Skip what later work overlaps.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would be undone.")] = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Take back a change or a whole run, as one new change. What others did since stays."""
    if sum(map(bool, (which, change_id, run))) != 1:
        raise typer.BadParameter("Give one id. `codekeeper log` shows changes, and with --runs runs.")
    with _changing(user, as_json) as actor:
        run = run or (which if which and runs.find(actor, which) else None)
        done = undo.undo(actor, Selection(run, change_id or which, prefix), partial=partial, dry_run=dry_run)
    if not as_json and (done.names or done.kept):
        undone = "would undo" if dry_run else "undone"
        print_table(("", "NAME"), [*((undone, name) for name in done.names), *(("kept", name) for name in done.kept)])
    outcome = f"{'Would undo' if dry_run else 'Undone'}: {len(done.names)}."
    way_back = f" To bring it back: codekeeper undo {made}" if (made := last_change(actor)) else ""
    _report(actor, undone_answer(done, dry_run), as_json, outcome + way_back)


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
    with acting_as(user) as actor:
        compared = history.compare(actor, files.get(actor, name), start, end)
    if as_json:
        print_json(
            {"ok": True, "from_version": compared.start, "to_version": compared.file.version, "diff": compared.diff}
        )
    else:
        write(compared.diff.encode())


@app.command()
def restore(
    name: FileOrFolder,
    version: Annotated[int | None, typer.Option(min=1, metavar="N", help="The version to go back to.")] = None,
    new_name: Annotated[str | None, typer.Option("--as", metavar="NAME", help="Under another name.")] = None,
    description: Annotated[bool, typer.Option("--description", help="Bring back the earlier description.")] = False,
    tags: Annotated[bool, typer.Option("--tags", help="Bring back the earlier tags.")] = False,
    expect: ExpectOption = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Store an earlier version's text as a new version, or without --version bring a file back from the trash."""
    with _changing(user, as_json) as actor:
        if is_folder(name):
            count = bulk.restore_folder(actor, name, version, Guard.parse(expect), new_name)
            return _report(actor, folder_answer(count), as_json, f"Files restored: {count}.")
        labels = ["description"] * description + ["tags"] * tags
        saved = edits.restore(actor, name, version, Guard.parse(expect), new_name, earlier=labels)
    return _report(
        actor, moved_answer(saved, version), as_json, f"Restored: {saved.file.name}, now version {saved.file.version}."
    )


@app.command()
def mv(
    name: FileOrFolder,
    new_name: Annotated[str, typer.Argument(help="A name that no file has.")],
    update_links: Annotated[bool, typer.Option("--update-links", help="Mend the links that this would break.")] = False,
    expect: ExpectOption = None,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Rename a file or a folder. History, notes and collections follow."""
    links = Relinking(update_links)
    with _changing(user, as_json) as actor:
        if is_folder(name):
            count = bulk.move_folder(actor, name, new_name, Guard.parse(expect), links)
            answer, outcome = folder_answer(count), f"Files moved: {count}."
        else:
            saved = edits.rename(actor, name, new_name, Guard.parse(expect), links)
            answer, outcome = moved_answer(saved), f"Renamed to {saved.file.name}."
    if update_links:
        outcome += f" Links updated: {links.mended}."
    if links.broken:
        remedy = "You may only read their pages." if update_links else "--update-links would have mended them."
        outcome += f" Links broken: {links.broken}. {remedy}"
    _report(actor, answer | relinked(links), as_json, outcome)


@app.command()
def rm(name: FileOrFolder, expect: ExpectOption = None, user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """Move a file or a folder to the trash, from where `restore` brings it back."""
    with _changing(user, as_json) as actor:
        if is_folder(name):
            count = bulk.trash_folder(actor, name, Guard.parse(expect))
            return _report(actor, folder_answer(count), as_json, f"Files moved to the trash: {count}.")
        saved = edits.trash(actor, name, Guard.parse(expect))
    return _report(actor, moved_answer(saved), as_json, f"Moved to the trash: {saved.file.name}.")


@app.command()
def replace(
    old: Annotated[str, typer.Argument(help="The text to replace, exactly.")],
    new: Annotated[str, typer.Argument(help="What takes its place.")],
    glob: Annotated[str | None, typer.Option("--glob", "-g", help="Only files that match, such as '*.md'.")] = None,
    regex: Annotated[bool, typer.Option("--regex", "-E", help=r"OLD is a pattern, and \1 in NEW a group.")] = False,
    ignore_case: Annotated[bool, typer.Option("--ignore-case", "-i", help="Whatever its case.")] = False,
    word: Annotated[bool, typer.Option("--word", "-w", help="Only whole words.")] = False,
    expect_count: Annotated[int | None, typer.Option(metavar="N", help="Refuse unless there are so many.")] = None,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="Show what would change.")] = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Replace a text in all saved files, or in none. Each file gets one new version."""
    with _changing(user, as_json) as actor:
        done = bulk.replace_everywhere(
            actor,
            old,
            new,
            regex=regex,
            case_sensitive=not ignore_case,
            whole_word=word,
            file_pattern=glob,
            expected_count=expect_count,
            dry_run=dry_run,
        )
    if not as_json:
        print_table(("COUNT", "NAME"), ((count, name) for name, count in done.counts.items()))
        for name, line, text in done.sample:
            say(f"{name}:{line}:{text}")
        for name, warning in done.warnings.items():
            warn(f"{name}: {warning}")
    outcome = f"{'Would replace' if dry_run else 'Replaced'}: {sum(done.counts.values())}."
    _report(actor, replaced_answer(done, dry_run), as_json, outcome)


@app.command()
def purge(
    names: Annotated[
        list[str] | None, typer.Argument(help="Trashed files by name, or notes by id. Default: the whole trash.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm without being asked.")] = False,
    user: UserOption = OWNER,
) -> None:
    """Destroy what is in the trash, with all its history. This cannot be undone."""
    with acting_as(user) as actor:
        chosen = admin.trash(actor, names or ())
        rows = [(file.deleted_at, file.version, file.name) for file in chosen.files]
        rows += [(note.deleted_at, note.version, f"note {note.id} {note.title or ''}") for note in chosen.notes]
        if rows:
            print_table(("DELETED", "VERSIONS", "NAME"), rows)
            if not yes:
                typer.confirm("Destroy these, with all their versions and notes?", abort=True)
        admin.purge(actor, chosen)
    say(f"Purged: {len(rows)}." if rows else "The trash is empty.")


def _list_runs(actor: Actor, limit: int, prefix: str, as_json: bool) -> None:
    listed = runs.latest(actor, limit, prefix=prefix)
    if as_json:
        print_json([run_row(run) for run in listed])
    else:
        rows = (
            (each.id, each.first_at, each.last_at, each.changes, each.file_count, each.author, each.via)
            for each in listed
        )
        print_table(("RUN", "FIRST", "LAST", "CHANGES", "FILES", "USER", "VIA"), rows)


def _changes(events: list[Event]) -> Table:
    rows = [
        (each.at, each.change_id, each.kind, each.version, each.author, each.via, each.note_id, each.file_name)
        for each in events
    ]
    return ("at", "change_id", "kind", "version", "user", "via", "note_id", "file_name"), rows


def _versions(versions: list[Version]) -> Table:
    rows = [
        (version.created_at, version.number, version.size, version.sha256, version.author, version.via)
        for version in versions
    ]
    return ("at", "version", "file_size", "content_sha256", "user", "via"), rows


@contextmanager
def _changing(user: str, as_json: bool) -> Iterator[Actor]:
    """With --json, a refusal is printed as a tool would answer it."""
    with acting_as(user) as actor:
        try:
            yield noting_changes(actor)
        except Refusal as refusal:
            if as_json:
                print_json(refusal_answer(refusal, actor.budget))
            raise


def _report(actor: Actor, answer: Json, as_json: bool, outcome: str) -> None:
    if as_json:
        print_json(with_change_id(answer, actor))
        return
    say(outcome)
    if "file" in answer and "warning" in answer:
        warn(answer["warning"])
