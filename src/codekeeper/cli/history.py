"""What changed, and the ways back: versions, diffs, restoring, renaming, the trash, and purging it."""

from collections.abc import Sequence
from typing import Annotated, Any

import typer

from codekeeper import limits
from codekeeper.answers.budget import timestamp
from codekeeper.answers.changes import nothing_undone, run_row, undone_answer
from codekeeper.answers.writes import changed_files_answer, moved_answer, replaced_answer
from codekeeper.cli.changing import DryRunOption, WriteReport, change
from codekeeper.cli.console import (
    CaseOption,
    GlobOption,
    JsonOption,
    RegexOption,
    UserOption,
    WordOption,
    acting_as,
    print_json,
    print_table,
    say,
    show_text,
    warn,
)
from codekeeper.cli.files import ExpectOption
from codekeeper.core import admin, copies, feed, files, history, moves, replacing, runs
from codekeeper.core.actors import Actor
from codekeeper.core.changes.plan import Plan
from codekeeper.core.changes.selections import selection
from codekeeper.core.changes.undo import undo
from codekeeper.core.guards import Guard
from codekeeper.core.records import OWNER, Event, Selection, Version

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
            return _list_runs(actor, limit or LATEST_CHANGES, prefix, as_json)
        if name is None:
            most = limit or (limits.VERSIONS if run else LATEST_CHANGES)
            events = [each.row for each in feed.latest(actor, most, prefix=prefix, run=run)]
            columns, rows = _changes_with_line_counts(actor, events) if run else _changes(events)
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
        rows = [("would undo" if dry_run else "undone", name) for name in done.names]
        rows += [("kept", name) for name in done.kept]
        summary = f"{'Would undo' if dry_run else 'Undone'}: {len(done.names)}."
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
            summary = f"Renamed to {moved.saved.file.name}." if moved.saved else f"Files moved: {moved.file_count}."
        else:
            moved = moves.rename_heading(plan, name, section, new_name, guard, update_links=update_links)
            summary = "Renamed the heading."
        if moved.links and moved.links.summary:
            summary += f" {moved.links.summary}"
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


@app.command()
def replace(
    old: Annotated[str, typer.Argument(help="The text to replace, exactly.")],
    new: Annotated[str, typer.Argument(help=r"What takes its place. With --regex, \1 is a group.")],
    glob: GlobOption = None,
    regex: RegexOption = False,
    case_sensitive: CaseOption = True,
    whole_word: WordOption = False,
    expect_count: Annotated[int | None, typer.Option(metavar="N", help="Refuse unless there are so many.")] = None,
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Replace a text in all saved files, or in none. Each file gets one new version."""

    def build(plan: Plan) -> WriteReport:
        done = replacing.replace_everywhere(
            plan,
            old,
            new,
            regex=regex,
            case_sensitive=case_sensitive,
            whole_word=whole_word,
            file_pattern=glob,
            expected_count=expect_count,
        )
        sample = replacing.sample(plan, done) if dry_run else None
        summary = f"{'Would replace' if dry_run else 'Replaced'}: {sum(done.counts.values())}. {done.hint}"
        return WriteReport(replaced_answer(done, sample), summary.rstrip(), lambda: _print_replaced(done, sample or ()))

    change(user, build, dry_run=dry_run, as_json=as_json)


def _print_patch(user: str, wanted: Selection, as_json: bool) -> None:
    with acting_as(user) as actor:
        patch = runs.patch(actor, wanted)
        if as_json:
            print_json({"ok": True, "diff": "".join(patch)})
        else:
            for piece in patch:
                show_text(piece)


def _print_replaced(done: replacing.Replaced, sample: Sequence[replacing.SampleLine]) -> None:
    print_table(("COUNT", "NAME"), ((count, name) for name, count in done.counts.items()))
    for each in sample:
        say(f"{each.file_name}:{each.line}:{each.text}")
    for name, warning in done.warnings.items():
        warn(f"{name}: {warning}")


@app.command()
def purge(
    names: Annotated[
        list[str] | None, typer.Argument(help="Trashed files by name, or notes by id. Default: the whole trash.")
    ] = None,
    yes: Annotated[bool, typer.Option("--yes", help="Confirm without being asked.")] = False,
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
) -> None:
    """Destroy what is in the trash, with all its history. This cannot be undone."""
    with acting_as(user) as actor:
        chosen = admin.trash(actor, names or ())
        rows = [(file.deleted_at, file.version, file.name) for file in chosen.files]
        rows += [(note.deleted_at, note.version, f"note {note.id} {note.title or ''}") for note in chosen.notes]
        if rows:
            print_table(("DELETED", "VERSIONS", "NAME"), rows)
            for backup in admin.backups_from_upgrades(actor):
                say(f"The copy of the store from before an upgrade holds them too, and goes as well: {backup}")
        if dry_run:
            return say(f"Would purge: {len(rows)}.")
        if rows and not yes:
            typer.confirm("Destroy these, with all their versions and notes?", abort=True)
        admin.purge(actor, chosen)
    return say(f"Purged: {len(rows)}." if rows else "The trash is empty.")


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
