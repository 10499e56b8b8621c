"""This command syncs a folder, links it, and unlinks it."""

import os
import sys
import time
import unicodedata
from collections.abc import Callable, Iterator
from contextlib import ExitStack, closing, contextmanager, suppress
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from codekeeper.cli.console import JsonOption, opened, print_json, printable, say, warn
from codekeeper.cli.sync_printer import TROUBLES, SyncPrinter
from codekeeper.core import linked
from codekeeper.core.actors import local_actor
from codekeeper.core.records import OWNER
from codekeeper.refusal import Refusal
from codekeeper.settings import load_settings
from codekeeper.transfer.includes import Includes, changed_includes, remember_includes, remembered_includes
from codekeeper.transfer.linked.registry import (
    LinkedFolder,
    find_link,
    linked_folders,
    refuse_nesting,
    remove_link,
    save_link,
)
from codekeeper.transfer.linked.troubles import TRANSIENT_CODES, Trouble, record_trouble, trouble_file
from codekeeper.transfer.sync.report import Action, SyncOutcome

if TYPE_CHECKING:
    from codekeeper.transfer.sync.protocol import Remote

app = typer.Typer()


@app.command()
def sync(
    folder: Annotated[str, typer.Argument(metavar="DIR", help="The folder on disk.")],
    prefix: Annotated[
        str | None,
        typer.Option(metavar="P", help="The store's folder. By default that of the last sync, or all files."),
    ] = None,
    once: Annotated[bool, typer.Option("--once", help="Sync now, and do not link the folder.")] = False,
    stop: Annotated[bool, typer.Option("--stop", help="Unlink the folder. Its files stay on both sides.")] = False,
    watch: Annotated[bool, typer.Option("--watch", help="Stay, and show each change as it is carried.")] = False,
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
    user: Annotated[
        str | None, typer.Option(metavar="NAME", help="The user to act as. By default the link's, or the owner.")
    ] = None,
    as_json: JsonOption = False,
) -> None:
    """Make a folder and the store the same, both ways, and link them so that they stay so.

    Changes on both sides are merged. Where they overlap, the disk's text becomes NAME.conflict-DATE.EXT. Exits with 1
    after a conflict, or if a file could not be synced.
    """
    if not folder:
        raise Refusal("missing_folder", "Name the folder to sync.")
    if (watch and (dry_run or once)) or (stop and (watch or dry_run or once)):
        raise typer.BadParameter("--watch and --stop go with neither each other, --once nor --dry-run")
    if server is not None and user not in (None, OWNER):
        raise typer.BadParameter("with --server, the token says who the user is")
    path = Path(os.path.realpath(folder))
    if stop:
        _unlink(path, as_json)
        return
    includes = _includes(path, include or [], drop_include or [], dry_run=dry_run)
    if list_includes:
        _print_includes(includes(), as_json)
        return

    printer = SyncPrinter(path, as_json=as_json, dry_run=dry_run, is_watching=watch)
    sync_now = partial(
        sync_folder, path, prefix, printer, includes, server=server, user=user, links=not once, force=force
    )
    if watch:
        with suppress(KeyboardInterrupt):
            _watch(_despite_outages(sync_now), printer)
        return
    sync_now()
    printer.sum_up()
    if any(printer.counts[action] for action in TROUBLES):
        raise typer.Exit(1)


def overlapping_links(home: Path, path: Path, prefix: str, server: str = "", user: str = OWNER) -> list[LinkedFolder]:
    """Return the other linked folders that would exchange files with one that is synced under this prefix."""
    return [
        link
        for link in linked_folders(home)
        if link.path != path
        and link.server == server
        and (server or link.user == user)
        and (link.prefix.startswith(prefix) or prefix.startswith(link.prefix))
    ]


def _ask_before_mixing(path: Path, server: str | None, user: str | None) -> None:
    """Make sure that a person means it, before a folder's first sync mixes its files with another folder's."""
    from codekeeper.transfer.disk import OWN_FOLDER
    from codekeeper.transfer.sync.state import STATE_FILE, open_state

    if not path.is_dir() or not any(path.iterdir()):
        return
    home = load_settings().home
    others = overlapping_links(home, path, "", (server or "").rstrip("/"), user or OWNER)
    if not others:
        return
    with open_state(path / OWN_FOLDER / STATE_FILE, dry_run=True) as state:
        if state.head.store_id:
            return
    warn(f"Without --prefix, {path} gets all of the store's files, those of {others[0].path} too.")
    warn(f"To keep the two apart, give --prefix {path.name}.")
    if sys.stdin is not None and sys.stdin.isatty():
        typer.confirm("Mix them?", abort=True, err=True)


def sync_folder(
    path: Path,
    prefix: str | None,
    printer: SyncPrinter,
    includes: Callable[[], Includes],
    *,
    server: str | None = None,
    user: str | None = None,
    links: bool = True,
    force: bool = False,
) -> LinkedFolder:
    """Sync a folder, and link it if `links` is set. One that is linked already goes by default where it went before."""
    from codekeeper.transfer.sync.engine import Sync

    home = load_settings().home
    old = find_link(home, path)
    if links:
        refuse_nesting(home, path)
    if old and server is None and user is None:
        server = old.server or None
        user = old.user
    prefix = as_prefix(prefix)
    if old and prefix is None:
        prefix = old.prefix
    if prefix is None and not printer.dry_run:
        _ask_before_mixing(path, server, user)
    failed = []

    def report(outcome: SyncOutcome) -> None:
        if outcome.action is Action.FAILED:
            failed.append((outcome.name, outcome.reason or ""))
        printer(outcome)

    blank = LinkedFolder(home, path, "")
    if server is None:
        side = _local_side(blank, user or OWNER)
    else:
        side = _server_side(blank, server, old)
    with side as (link, remote, own_paths, token):
        synced = Sync(path, remote, prefix, own_paths, includes)
        synced.run(report, dry_run=printer.dry_run, force=force)
        link = link._replace(prefix=synced.prefix)
        if printer.dry_run:
            return link
        if links and (link != old or token != link.token()):
            save_link(link, token)
            printer.has_linked = old is None
        if links or link == old:
            record_trouble(trouble_file(link), Trouble(conflicts=synced.conflict_copies, failed=tuple(failed)))
    return link


def as_prefix(prefix: str | None) -> str | None:
    """Return a folder of the store as sync spells it: empty, or with a last slash."""
    if prefix is None:
        return None
    name = unicodedata.normalize("NFC", prefix.strip()).removesuffix("/")
    return f"{name}/" if name else ""


# The link that a sync would make, the store, the paths of CodeKeeper's own data, and a server's token.
_Side = tuple[LinkedFolder, "Remote", frozenset[Path], str]


@contextmanager
def _local_side(link: LinkedFolder, user: str) -> Iterator[_Side]:
    from codekeeper.core.folders import own_paths
    from codekeeper.core.sync import SyncedStore

    with opened() as runtime, linked.kept_current(runtime, but=link.path):
        actor = local_actor(runtime, user, via="sync", is_agent=False)
        yield link._replace(user=actor.user.name, user_id=actor.user.id), SyncedStore(actor), own_paths(actor), ""


@contextmanager
def _server_side(link: LinkedFolder, url: str, old: LinkedFolder | None) -> Iterator[_Side]:
    from codekeeper.transfer.sync.server import RemoteServer, origin_of

    origin = origin_of(url)
    token = os.environ.get("CODEKEEPER_TOKEN", "").strip()
    # A token that was kept goes only to the server that it was given for.
    if not token and old and old.server == origin:
        token = old.token()
    with closing(RemoteServer(origin, lambda: token)) as remote:
        yield link._replace(server=origin), remote, frozenset({link.home.resolve()}), token


def _unlink(path: Path, as_json: bool) -> None:
    link = find_link(load_settings().home, path)
    if link is None:
        raise Refusal("not_linked", f"{path} is not linked. `codekeeper status` shows the folders that are.")
    remove_link(link)
    if as_json:
        print_json({"ok": True, "unlinked": printable(str(path))})
    else:
        say(f"Unlinked {path}. Its files stay, on disk and in the store.")


def _despite_outages(sync_now: Callable[[], LinkedFolder]) -> LinkedFolder:
    """Try a sync until it goes through, and warn once if it has to wait."""
    from codekeeper.transfer.linked.current import RETRY_SECONDS

    is_told = False
    while True:
        try:
            return sync_now()
        except BrokenPipeError:
            raise
        except OSError as error:
            outage = Refusal("io_error", f"{error.strerror}.")
        except Refusal as refusal:
            if refusal.code not in TRANSIENT_CODES:
                raise
            outage = refusal
        if not is_told:
            _warn_of_outage(outage.code, outage.hint)
        is_told = True
        time.sleep(RETRY_SECONDS)


def _warn_of_outage(code: str, hint: str) -> None:
    warn(f"codekeeper: {hint} ({code}) Still watching.")


def _watch(link: LinkedFolder, printer: SyncPrinter) -> None:
    """Go on through outages, and end only when the folder is unlinked, or with a refusal that needs a person."""
    from codekeeper.transfer.linked.watcher import Watcher

    with ExitStack() as stack:
        if not link.server:
            folder = linked.follow(stack.enter_context(opened()), link)
        else:
            folder = linked.follow_remote(link)
        assert folder is not None
        stack.callback(folder.close)
        folder.report = printer
        watcher = Watcher(folder)
        is_told = False

        def check() -> None:
            nonlocal is_told
            trouble = folder.trouble
            if trouble.code and trouble.code not in TRANSIENT_CODES:
                raise Refusal.relayed(trouble.code, trouble.hint)
            if trouble.code and not is_told:
                _warn_of_outage(trouble.code, trouble.hint)
            is_told = bool(trouble.code)
            if find_link(link.home, link.path) != link:
                watcher.stop()

        watcher.run(after_step=check)


def _includes(folder: Path, added: list[str], dropped: list[str], *, dry_run: bool) -> Callable[[], Includes]:
    """Change the folder's includes, and return what reads them."""
    home = load_settings().home
    if added or dropped:
        changed = changed_includes(remembered_includes(home, folder), added, dropped)
        if dry_run:
            return lambda: changed
        remember_includes(home, folder, changed)
        link = find_link(home, folder)
        if link:
            # Running servers must now watch other folders.
            save_link(link)
    return partial(remembered_includes, home, folder)


def _print_includes(includes: Includes, as_json: bool) -> None:
    if as_json:
        print_json(includes.globs)
        return
    for glob in includes.globs:
        say(glob)
