"""Two-way sync of a folder."""

import os
import unicodedata
from collections import Counter
from collections.abc import Callable, Iterator
from contextlib import closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Any

import typer

from codekeeper.cli.console import JsonOption, UserOption, acting_as, explain, print_json, printable, say, warn
from codekeeper.core.records import OWNER
from codekeeper.refusal import Refusal
from codekeeper.settings import load_settings
from codekeeper.transfer.includes import Includes, changed_includes, remember_includes, remembered_includes
from codekeeper.transfer.sync.report import Action, Outcome

if TYPE_CHECKING:
    from codekeeper.transfer.sync.protocol import Remote

app = typer.Typer()
TROUBLES = (Action.CONFLICT, Action.FAILED)


@app.command()
def sync(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The folder on disk.")],
    prefix: Annotated[
        str | None,
        typer.Option(metavar="P", help="The store's folder. By default that of the last sync, or all files."),
    ] = None,
    watch: Annotated[bool, typer.Option("--watch", help="Go on syncing whenever either side changes.")] = False,
    dry_run: Annotated[bool, typer.Option("--dry-run", help="List what would be done, and change nothing.")] = False,
    force: Annotated[
        bool, typer.Option("--force", help="Go ahead though DIR is missing, or most files vanished on one side.")
    ] = False,
    server: Annotated[
        str | None, typer.Option(metavar="URL", help="Sync with this server, with the token in CODEKEEPER_TOKEN.")
    ] = None,
    include: Annotated[
        list[str] | None,
        typer.Option(metavar="GLOB", help="From now on, also sync these dot names, or names that look secret."),
    ] = None,
    drop_include: Annotated[
        list[str] | None, typer.Option(metavar="GLOB", help="Take back an --include. Its files stay on both sides.")
    ] = None,
    list_includes: Annotated[
        bool, typer.Option("--list-includes", help="Print what this machine includes for DIR, and do not sync.")
    ] = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Keep a folder and the store the same, both ways.

    Changes on both sides are merged. Where they overlap, the disk's text becomes NAME.conflict-DATE.EXT. Exits with 1
    after a conflict, or if a file could not be synced.
    """
    if not folder:
        raise Refusal("missing_folder", "Name the folder to sync.")
    if watch and dry_run:
        raise typer.BadParameter("--watch and --dry-run do not go together")
    if server is not None and user != OWNER:
        raise typer.BadParameter("with --server, the token says who the user is")
    from codekeeper.transfer.sync.engine import Sync

    includes = _includes(Path(folder), include or [], drop_include or [], dry_run=dry_run)
    if list_includes:
        _print_includes(includes(), as_json)
        return

    outcomes: list[Outcome] = []

    def report(outcome: Outcome) -> None:
        if not watch:
            outcomes.append(outcome)
        if not as_json and (outcome.is_news or dry_run):
            (warn if outcome.action in TROUBLES else say)(_line(outcome))
        elif watch and outcome.is_news:
            print_json(_row(outcome))

    with _other_side(server, user) as (remote, own_paths):
        synced = Sync(Path(folder), remote, _as_prefix(prefix), own_paths, includes)
        if watch:
            from codekeeper.transfer.sync.watch import watch as keep_syncing

            with suppress(KeyboardInterrupt):
                keep_syncing(synced, report, _warn_of_outage, force=force)
            return
        synced.run(report, dry_run=dry_run, force=force)
    _sum_up(outcomes, as_json=as_json, dry_run=dry_run)


def _includes(folder: Path, added: list[str], dropped: list[str], *, dry_run: bool) -> Callable[[], Includes]:
    """Change the folder's includes, and return what reads them. A watcher so follows a later change too."""
    home = load_settings().home
    if added or dropped:
        changed = changed_includes(remembered_includes(home, folder), added, dropped)
        if dry_run:
            return lambda: changed
        remember_includes(home, folder, changed)
    return partial(remembered_includes, home, folder)


def _print_includes(includes: Includes, as_json: bool) -> None:
    if as_json:
        print_json(includes.globs)
        return
    for glob in includes.globs:
        say(glob)


@contextmanager
def _other_side(server: str | None, user: str) -> Iterator[tuple["Remote", frozenset[Path]]]:
    """With the paths of CodeKeeper's own data."""
    if server is None:
        from codekeeper.core.folders import own_paths
        from codekeeper.core.sync import SyncedStore

        with acting_as(user, via="sync") as actor:
            yield SyncedStore(actor), own_paths(actor)
    else:
        from codekeeper.transfer.sync.server import Server

        with closing(Server(server, os.environ.get("CODEKEEPER_TOKEN", "").strip())) as remote:
            yield remote, frozenset({load_settings().home.resolve()})


def _as_prefix(prefix: str | None) -> str | None:
    if prefix is None:
        return None
    name = unicodedata.normalize("NFC", prefix.strip()).removesuffix("/")
    return name and f"{name}/"


def _line(outcome: Outcome) -> str:
    line = f"{outcome.action.replace('_', ' ')}: {outcome.name}"
    if outcome.to:
        kept = "it" if outcome.reason else "the disk's version"
        line += f": {kept} is kept as {outcome.to}" if outcome.action in TROUBLES else f" -> {outcome.to}"
    return f"{line}: {outcome.reason}" if outcome.reason else line


def _row(outcome: Outcome) -> dict[str, Any]:
    row = {"action": outcome.action.value, "name": outcome.name, "to": outcome.to, "reason": outcome.reason}
    return {key: printable(value) for key, value in row.items() if value}


def _warn_of_outage(error: Refusal | OSError) -> None:
    warn(f"codekeeper: {explain(error) if isinstance(error, Refusal) else f'{error.strerror}.'} Still watching.")


def _sum_up(outcomes: list[Outcome], *, as_json: bool, dry_run: bool) -> None:
    counts = Counter(outcome.action for outcome in outcomes)
    if as_json:
        print_json({action.value: counts[action] for action in Action} | {"listed": list(map(_row, outcomes))})
    else:
        parts = [f"{counts[action]} {action.replace('_', ' ')}" for action in Action if counts[action]]
        if counts.keys() <= {Action.SKIPPED}:
            parts.insert(0, "Nothing to do")
        say(f"{', '.join(parts)}.{' This was a dry run.' * dry_run}")
    if any(counts[action] for action in TROUBLES):
        raise typer.Exit(1)
