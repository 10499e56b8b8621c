"""These commands connect a client to CodeKeeper, and disconnect it."""

from pathlib import Path
from typing import Annotated

import typer

from codekeeper.auth.tokens import check_budget
from codekeeper.cli.client_setup import install_entry, install_hooks, lacks_hooks, stdio_entry
from codekeeper.cli.console import (
    ConfineOption,
    ProjectOption,
    ProposeOption,
    ReadFolderOption,
    ReadRepoOption,
    UserOption,
    confinement_of,
    say,
    warn,
    write,
)
from codekeeper.client_hooks import HOOKS
from codekeeper.clients import CLIENTS, PASSWORD_PLACEHOLDER, TOKEN_PLACEHOLDER, Client, ServerEntry, find_client
from codekeeper.core.records import OWNER
from codekeeper.refusal import Refusal
from codekeeper.settings import load_settings

app = typer.Typer()


@app.command()
def connect(
    client: Annotated[str, typer.Argument(help=f"One of {', '.join(client.key for client in CLIENTS)}.")],
    install: Annotated[bool, typer.Option("--install", help="Add it to the client, for all projects.")] = False,
    file: Annotated[
        Path | None, typer.Option(dir_okay=False, help="With --install: add it to this file, such as a project's.")
    ] = None,
    force: Annotated[bool, typer.Option("--force", help="With --install: replace an entry that differs.")] = False,
    hooks: Annotated[
        bool, typer.Option(help="With --install and no --file: add the hooks that put its own edits into its run.")
    ] = True,
    url: Annotated[str | None, typer.Option(help="Connect over HTTP to the server at this address.")] = None,
    token: Annotated[str | None, typer.Option(help="With --url: a token from `token create`.")] = None,
    max_bytes: Annotated[int | None, typer.Option(metavar="N", help="A budget other than the client's.")] = None,
    propose: ProposeOption = False,
    prefix: ConfineOption = None,
    read: ReadFolderOption = None,
    repo: ReadRepoOption = None,
    project: ProjectOption = None,
    user: UserOption = OWNER,
) -> None:
    """Print a client's configuration on stdout and where to put it on stderr, or put it there.

    Without --url the client starts `codekeeper stdio` itself, on the store that this command sees.
    """
    chosen = find_client(client)
    budget = None
    if max_bytes is not None:
        budget = check_budget(max_bytes)
    if url is None and token is not None:
        raise Refusal("missing_url", "A token is for HTTP. Give --url too, or leave --token out.")
    if url is not None and user != OWNER:
        raise Refusal(
            "user_with_url", "Over HTTP the token says who the user is. See `codekeeper token create --user`."
        )
    confinement = confinement_of(prefix, read, repo)
    if url is not None and (confinement or propose):
        hint = "Over HTTP the token sets the rights. See `codekeeper token create --prefix` and `--propose`."
        raise Refusal("prefix_with_url", hint)
    if (file or force) and not install:
        raise Refusal("missing_install", "--file and --force go with --install.")
    if url is not None and install and not token:
        raise Refusal("missing_token", "Give --token, with what `codekeeper token create --write` prints.")
    if url is None:
        entry, secrets = stdio_entry(chosen, user, confinement, project, budget, propose=propose)
    else:
        entry = chosen.http_entry(url, token, budget, project)
        secrets = {}
    if not install:
        _print(chosen, entry, secrets)
        return
    # Asked first, so that settings which do not parse leave nothing half done.
    needs_hooks = hooks and file is None and lacks_hooks(chosen)
    install_entry(chosen, file, entry, secrets=secrets, force=force, holds_token=bool(token))
    if needs_hooks:
        install_hooks(chosen)


@app.command()
def disconnect(
    client: Annotated[str, typer.Argument(help=f"One of {', '.join(client.key for client in CLIENTS)}.")],
    file: Annotated[Path | None, typer.Option(dir_okay=False, help="Only from this file, such as a project's.")] = None,
) -> None:
    """Remove from a client what `init` and `connect --install` added: its entry and its hooks, and nothing else."""
    from codekeeper.cli.client_files import ClientFile
    from codekeeper.cli.config_files import Additions
    from codekeeper.cli.hook_files import HookFile

    chosen = find_client(client)
    additions = Additions(load_settings().home, chosen.key)
    recorded = additions.by_file()
    own = ClientFile.of_user(chosen)
    hook_file = HookFile.of_user(chosen)
    paths = [own.path, *recorded]
    if hook_file:
        paths.append(hook_file.path)
    if file:
        paths = [file.absolute()]
    changed = []
    was_confined = False
    for path in dict.fromkeys(paths):
        listing = own if path == own.path else ClientFile(chosen, path)
        was_confined |= _is_confined_to_folders(listing.entry() or {})
        had_entry = listing.remove()
        had_hooks = hook_file is not None and hook_file.path == path and hook_file.remove()
        listing.config.prune(recorded.get(path, ()))
        additions.forget(path)
        if had_entry or had_hooks:
            changed.append(path)
            say(f"Removed CodeKeeper from {path}.")
    if changed:
        say(f"Restart {chosen.title}.")
    else:
        say(f"{chosen.title} has nothing of CodeKeeper's.")
    if was_confined:
        say("It was confined. If no other client has those folders, see `codekeeper confinement forget --help`.")


@app.command()
def hook(
    client: Annotated[str, typer.Argument(help=f"One of {', '.join(HOOKS)}.")],
    pid: Annotated[str, typer.Argument(help="The id of the client's process, or 0.")],
    home: Annotated[str | None, typer.Argument(help="The data folder.")] = None,
) -> None:
    """Read a hook's event from stdin, so that a client's own edits become part of its run."""
    from codekeeper.cli.hook import main

    arguments = [client, pid]
    if home:
        arguments.append(home)
    main(arguments)


def _is_confined_to_folders(entry: ServerEntry) -> bool:
    arguments = entry.get("args")
    return isinstance(arguments, list) and ("--prefix" in arguments or "--read" in arguments)


def _print(client: Client, entry: ServerEntry, secrets: dict[str, str]) -> None:
    text = client.configuration(entry)
    write(f"{text}\n".encode())
    if TOKEN_PLACEHOLDER in text:
        warn(f"Replace {TOKEN_PLACEHOLDER} with what `codekeeper token create --write` prints.")
    if PASSWORD_PLACEHOLDER in text:
        warn(f"Replace {PASSWORD_PLACEHOLDER} with the database's password.")
    left_out = [name for name in secrets if name not in entry["env"]]
    if left_out:
        warn(f"Left out as secret, for you to add to env: {', '.join(left_out)}.")
    warn(client.place)
