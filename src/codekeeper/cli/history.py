"""These commands show what changed, as a list or a diff, and take changes back."""

from typing import Annotated, Any

import typer

from codekeeper import limits
from codekeeper.answers.budget import timestamp
from codekeeper.answers.changes import nothing_undone, run_row, undone_answer
from codekeeper.cli.changing import DryRunOption, WriteReport, change
from codekeeper.cli.console import (
    JsonOption,
    UserOption,
    acting_as,
    print_json,
    print_table,
    show_text,
)
from codekeeper.core import feed, files, history, runs
from codekeeper.core.actors import Actor
from codekeeper.core.changes.plan import Plan
from codekeeper.core.changes.selections import selection
from codekeeper.core.changes.undo import undo
from codekeeper.core.records import OWNER, Event, Selection, Version

LATEST_CHANGES = 20

PrefixOption = Annotated[str, typer.Option(metavar="P", help="Only files whose names start so, and their notes.")]
# The names of the columns, and the rows. The first column is a time.
Table = tuple[tuple[str, ...], list[tuple[Any, ...]]]

app = typer.Typer()


@app.command()
def log(
    name: Annotated[str | None, typer.Argument(help="A saved file, also one in the trash.")] = None,
    limit: Annotated[
        int | None,
        typer.Option(min=1, metavar="N", help=f"Default: all of a file's versions, or {LATEST_CHANGES} changes."),
    ] = None,
    by_run: Annotated[bool, typer.Option("--runs", help="List runs: what one agent or command did in one go.")] = False,
    run: Annotated[str | None, typer.Option(metavar="ID", help="All the changes of one run, with line counts.")] = None,
    prefix: PrefixOption = "",
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """List a file's versions, or without a name the latest changes to everything, newest first."""
    if name is not None and (by_run or run or prefix):
        raise typer.BadParameter("A file's versions go with none of --runs, --run and --prefix.")
    with acting_as(user) as actor:
        if by_run:
            _list_runs(actor, limit or LATEST_CHANGES, prefix, as_json)
            return
        if name is not None:
            file = files.get(actor, name, trashed_too=True)
            columns, rows = _versions(history.versions(actor, file, limit=limit or limits.VERSIONS))
        elif run:
            events = _latest_events(actor, limit or limits.VERSIONS, prefix, run)
            columns, rows = _changes_with_line_counts(actor, events)
        else:
            columns, rows = _changes(_latest_events(actor, limit or LATEST_CHANGES, prefix, run))
    if as_json:
        print_json([dict(zip(columns, (timestamp(at), *rest), strict=True)) for at, *rest in rows])
    else:
        print_table([column.upper() for column in columns], rows)


@app.command("undo")
def undo_changes(
    ids: Annotated[
        list[str] | None, typer.Argument(metavar="ID...", help="Changes or runs, as `log` shows them.")
    ] = None,
    change_id: Annotated[list[str] | None, typer.Option("--change", metavar="ID", help="One change.")] = None,
    run: Annotated[list[str] | None, typer.Option(metavar="ID", help="A whole run.")] = None,
    prefix: PrefixOption = "",
    partial: Annotated[bool, typer.Option("--partial", help="Skip what later work overlaps.")] = False,
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Take back changes or whole runs, as one new change. What others did since stays."""
    if not (ids or change_id or run):
        raise typer.BadParameter("Give an id. `codekeeper log` shows changes, and with --runs runs.")

    def build(plan: Plan) -> WriteReport:
        wanted = selection(runs=run or (), changes=change_id or (), either=ids or (), prefix=prefix)
        done = undo(plan, wanted, partial=partial)
        answer = undone_answer(done, dry_run)
        if not (done.names or done.kept):
            return WriteReport(answer, nothing_undone(done))
        verb = "would undo" if dry_run else "undone"
        rows = [(verb, name) for name in done.names]
        rows += [("kept", name) for name in done.kept]
        summary = f"{verb.capitalize()}: {len(done.names)}."
        if done.kept:
            summary += f" Kept, since other changes are in the way: {len(done.kept)}."
        if plan.change_id and not dry_run:
            summary += f" To bring it back: codekeeper undo {plan.change_id}"
        return WriteReport(answer, summary, lambda: print_table(("", "NAME"), rows))

    change(user, build, dry_run=dry_run, as_json=as_json)


@app.command()
def diff(
    name: Annotated[str | None, typer.Argument(help="A saved file.")] = None,
    start: Annotated[
        int | None, typer.Option("--from", min=0, metavar="N", help="Default: the version before; 0 is no text.")
    ] = None,
    end: Annotated[int | None, typer.Option("--to", min=1, metavar="N", help="Default: the newest.")] = None,
    run: Annotated[str | None, typer.Option(metavar="ID", help="All that one run changed.")] = None,
    change_id: Annotated[str | None, typer.Option("--change", metavar="ID", help="All that one change did.")] = None,
    prefix: PrefixOption = "",
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Write a unified diff between two versions of a file, by default its last change; or of a run or a change.

    That of a run or a change is one patch that `git apply` takes, with renames, labels and notes described above it.
    """
    if run or change_id:
        if name is not None or start is not None or end is not None:
            raise typer.BadParameter("--run and --change go with neither a file's name nor its versions.")
        _print_patch(user, selection(runs=[run or ""], changes=[change_id or ""], prefix=prefix), as_json)
        return
    if name is None or prefix:
        raise typer.BadParameter("Name a file, or give --run or --change. Only those two take a --prefix.")
    with acting_as(user) as actor:
        compared = history.compare(actor, files.get(actor, name), start, end)
    if as_json:
        print_json(
            {"ok": True, "from_version": compared.start, "to_version": compared.file.version, "diff": compared.diff}
        )
    else:
        show_text(compared.diff)


def _print_patch(user: str, wanted: Selection, as_json: bool) -> None:
    with acting_as(user) as actor:
        patch = runs.patch(actor, wanted)
        if as_json:
            print_json({"ok": True, "diff": "".join(patch)})
        else:
            for piece in patch:
                show_text(piece)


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


def _latest_events(actor: Actor, limit: int, prefix: str, run: str | None) -> list[Event]:
    return [each.row for each in feed.latest(actor, limit, prefix=prefix, run=run)]


def _changes(events: list[Event]) -> Table:
    rows = [
        (each.at, each.change_id, each.kind, each.version, each.author, each.via, each.note_id, each.file_name)
        for each in events
    ]
    return ("at", "change_id", "kind", "version", "user", "via", "note_id", "file_name"), rows


def _changes_with_line_counts(actor: Actor, events: list[Event]) -> Table:
    columns, rows = _changes(events)
    counts = (runs.line_counts(actor, event) or (None, None) for event in events)
    # The name stays last, since it may be long.
    counted = [(*row[:-1], *lines, row[-1]) for row, lines in zip(rows, counts, strict=True)]
    return (*columns[:-1], "added", "removed", columns[-1]), counted


def _versions(versions: list[Version]) -> Table:
    rows = [
        (version.created_at, version.number, version.size, version.sha256, version.author, version.via)
        for version in versions
    ]
    return ("at", "version", "file_size", "content_sha256", "user", "via"), rows
