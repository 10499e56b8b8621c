"""A new user starts with these commands, which set everything up and show how it stands."""

import os
import shlex
from dataclasses import asdict
from functools import partial
from pathlib import Path
from typing import Annotated

import typer

from codekeeper.cli.client_setup import install_entry, install_hooks, lacks_hooks, stdio_entry
from codekeeper.cli.console import JsonOption, ProposeOption, print_json, print_table, say, warn
from codekeeper.cli.doctor import print_finding, refuse_failures
from codekeeper.cli.sync import as_prefix, overlapping_links, sync_folder
from codekeeper.cli.sync_printer import SyncPrinter
from codekeeper.clients import CLIENTS, Client, find_client
from codekeeper.core.records import OWNER, Confinement
from codekeeper.refusal import Refusal
from codekeeper.settings import load_settings
from codekeeper.transfer.disk import OWN_FOLDER
from codekeeper.transfer.includes import remembered_includes
from codekeeper.transfer.linked.registry import find_link, refuse_nesting
from codekeeper.transfer.sync.report import Action

app = typer.Typer()


@app.command()
def init(
    folder: Annotated[str | None, typer.Argument(help="The folder to link. Default: the current one.")] = None,
    prefix: Annotated[
        str | None, typer.Option(metavar="P", help="Its folder in the store. Default: the folder's own name.")
    ] = None,
    client: Annotated[
        list[str] | None,
        typer.Option(metavar="NAME", help="Connect this client; once for each. Default: all that are installed."),
    ] = None,
    hooks: Annotated[bool, typer.Option(help="Add the hooks that put a client's own edits into its run.")] = True,
    propose: ProposeOption = False,
    yes: Annotated[bool, typer.Option("--yes", help="Go ahead without being asked.")] = False,
) -> None:
    """Link a folder, connect your clients, and check the result. It first shows what it will change, and asks.

    Running it again changes nothing. A client that has an entry already keeps it as it is.
    """
    from codekeeper.cli.client_files import ClientFile

    home = load_settings().home
    path = _folder_to_link(folder)
    refuse_nesting(home, path)
    # One that was synced before remembers its prefix.
    if prefix is None and not (path / OWN_FOLDER).exists():
        prefix = path.name
    clients = list(dict.fromkeys(each.key for each in _chosen(client)))
    unconnected = [key for key in clients if ClientFile.of_user(find_client(key)).entry() is None]
    unhooked = [key for key in clients if hooks and lacks_hooks(find_client(key))]

    planned = _plan(home, path, prefix, unconnected, unhooked)
    if planned:
        say("This will:")
    else:
        say("The folder is set up already, and so is each client that was found.")
    for line in planned:
        say(f"  - {line}")
    if planned and not yes:
        typer.confirm("Go ahead?", abort=True)

    printer = SyncPrinter(path)
    link = sync_folder(path, prefix, printer, partial(remembered_includes, home, path))
    printer.sum_up()
    for key in unconnected:
        chosen = find_client(key)
        entry, secrets = stdio_entry(chosen, link.user or OWNER, Confinement(), None, None, propose=propose)
        install_entry(chosen, None, entry, secrets=secrets, force=False)
    for key in unhooked:
        install_hooks(find_client(key))
    _check(clients)
    _say_what_to_try(path, link.prefix, clients)
    if printer.counts[Action.CONFLICT] or printer.counts[Action.FAILED]:
        raise typer.Exit(1)


@app.command()
def status(as_json: JsonOption = False) -> None:
    """Show the linked folders and their state, the clients, the repositories, and the space that is used.

    Each folder is brought up to date first.
    """
    from codekeeper.cli.status import gather, megabytes

    found = gather(load_settings())
    if as_json:
        print_json(asdict(found))
        return
    say(f"Store: {found.store or 'none yet. `codekeeper init` makes one.'}")
    say("")
    if found.folders:
        rows = [(each.state, each.prefix or "/", each.server or "this machine", each.path) for each in found.folders]
        print_table(("STATE", "PREFIX", "STORE", "FOLDER"), rows)
    else:
        say("No folder is linked.")
    for each in found.folders:
        for problem in each.problems:
            say(f"{each.path}: {problem}")
        if each.fix:
            say(f"{each.path}: {each.fix}")
    say("")
    if found.clients:
        print_table(("CLIENT", "CONNECTED", "HOOKS"), [(each.client, each.state, each.hooks) for each in found.clients])
    else:
        say("No client was found.")
    if found.repositories:
        say("")
        print_table(
            ("STATE", "FILES", "REPOSITORY"), [(each.state, each.files, each.name) for each in found.repositories]
        )
    say("")
    parts = [f"{name} {megabytes(size)}" for name, size in found.bytes_used.items() if size]
    say(f"On disk: {', '.join(parts) or 'nothing'}.")


def _folder_to_link(folder: str | None) -> Path:
    path = Path(os.path.realpath(folder or "."))
    if not path.is_dir():
        raise Refusal("missing_folder", f"{path} is not a folder. If it is new, make it first.")
    if not folder and Path(os.path.realpath(Path.home())).is_relative_to(path):
        raise Refusal("missing_folder", f"{path} holds all your files. Name the folder to link.")
    return path


def _chosen(names: list[str] | None) -> list[Client]:
    from codekeeper.cli.client_files import is_installed

    if names:
        return list(map(find_client, names))
    return list(filter(is_installed, CLIENTS))


def _plan(home: Path, path: Path, prefix: str | None, unconnected: list[str], unhooked: list[str]) -> list[str]:
    """Return a line for each change that is to be made."""
    from codekeeper.cli.client_files import ClientFile
    from codekeeper.cli.hook_files import HookFile
    from codekeeper.transfer.rules import DiskRules
    from codekeeper.transfer.sync.scan import FolderScan

    lines = []
    if find_link(home, path) is None:
        rules = DiskRules(path, frozenset({home.resolve()}), remembered_includes(home, path))
        count = len(FolderScan(rules).add_everything().files)
        if prefix is None:
            place = "its earlier prefix"
        else:
            place = as_prefix(prefix) or "the top"
        lines.append(f"keep {path} (files: {count:,}) the same as {place} of the store in {home}, both ways")
        if prefix is not None:
            for other in overlapping_links(home, path, as_prefix(prefix) or ""):
                lines.append(f"exchange files with {other.path}, which is linked to {other.prefix or 'the top'}")
    for client in map(find_client, unconnected):
        lines.append(f"add CodeKeeper to {client.title}, in {ClientFile.of_user(client).path}")
    for file in filter(None, (HookFile.of_user(find_client(key)) for key in unhooked)):
        lines.append(f"add hooks, so that {file.client.title}'s own edits can be undone, in {file.path}")
    return lines


def _check(clients: list[str]) -> None:
    """Start each client's server as the client would."""
    from codekeeper.cli.checks import client_findings

    found = []
    for finding in client_findings(load_settings(), map(find_client, clients)):
        print_finding(finding)
        found.append(finding)
    refuse_failures(found)


def _say_what_to_try(path: Path, prefix: str, clients: list[str]) -> None:
    if not clients:
        warn("No client was found. Name one with --client, or see `codekeeper connect --help`.")
    say("")
    say("Try it:")
    if clients:
        title = find_client(clients[0]).title
        say(f'  Restart {title}, and ask: "With CodeKeeper, sum up what is in {prefix or "my files"}"')
    say("  codekeeper search WORDS    finds the best passages")
    say("  codekeeper log --runs      shows what each agent did, and `codekeeper undo RUN` takes it back")
    say(f"  codekeeper status          shows how {shlex.quote(path.name)} stands")
