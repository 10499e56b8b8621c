"""The commands that set up a client and check it, and the primer for its hooks."""

import os
import re
import shutil
import sys
import sysconfig
from dataclasses import asdict
from pathlib import Path
from typing import Annotated

import typer

from codekeeper.auth.tokens import check_budget
from codekeeper.cli.console import (
    ConfineOption,
    JsonOption,
    ProjectOption,
    ProposeOption,
    ReadFolderOption,
    ReadRepoOption,
    UserOption,
    acting_as,
    confinement_of,
    in_default_project,
    print_json,
    say,
    warn,
    write,
)
from codekeeper.client_hooks import HOOKS
from codekeeper.clients import CLIENTS, PASSWORD_PLACEHOLDER, TOKEN_PLACEHOLDER, Client, ServerEntry, find_client
from codekeeper.core.access import checked_confinement
from codekeeper.core.records import OWNER, Confinement
from codekeeper.refusal import Refusal
from codekeeper.settings import ENV_PREFIX, Settings, load_settings
from codekeeper.text.names import clean_folder

# Up to the last @, since people leave one unescaped in a password.
_PASSWORD = re.compile(r"(^[^:]*://[^:/]*:).*(?=@)|([?&]\w*password=)[^&]*", re.IGNORECASE | re.DOTALL)
_LIBPQ_VARIABLE = re.compile(
    r"PG(HOST(ADDR)?|PORT|DATABASE|USER|PASS(WORD|FILE)|SERVICE(FILE)?|OPTIONS|SSL(MODE|CERT|KEY|ROOTCERT))"
)
_SQLITE = "sqlite:///"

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
    budget = None if max_bytes is None else check_budget(max_bytes)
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
        entry, secrets = chosen.http_entry(url, token, budget, project), {}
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
    paths = [own.path, *recorded, *([hook_file.path] if hook_file else [])]
    changed = []
    for path in dict.fromkeys([file.absolute()] if file else paths):
        listing = own if path == own.path else ClientFile(chosen, path)
        had_entry = listing.remove()
        had_hooks = hook_file is not None and hook_file.path == path and hook_file.remove()
        listing.config.prune(recorded.get(path, ()))
        additions.forget(path)
        if had_entry or had_hooks:
            changed.append(path)
            say(f"Removed CodeKeeper from {path}.")
    say(f"Restart {chosen.title}." if changed else f"{chosen.title} has nothing of CodeKeeper's.")


@app.command()
def hook(
    client: Annotated[str, typer.Argument(help=f"One of {', '.join(HOOKS)}.")],
    pid: Annotated[str, typer.Argument(help="The id of the client's process, or 0.")],
    home: Annotated[str | None, typer.Argument(help="The data folder.")] = None,
) -> None:
    """For a client's hooks: take in an event on stdin, so that the client's own edits become part of its run."""
    from codekeeper.cli.hook import main

    main([client, pid, *filter(None, [home])])


@app.command()
def doctor(as_json: JsonOption = False) -> None:
    """Check the store, git, the search model, linked folders and clients, and say how to mend what is wrong.

    It connects as each of your clients would. An entry in this folder's project files is only read, since anyone may
    have written it. Exits with 1 if a check fails.
    """
    from codekeeper.cli.doctor import findings

    found = list(findings())
    if as_json:
        print_json([asdict(finding) for finding in found])
    for finding in () if as_json else found:
        say(f"{finding.state:4}  {finding.check:14}  {finding.found}")
        if finding.fix:
            say(f"{'':22}{finding.fix}")
    if failed := sum(finding.state == "fail" for finding in found):
        raise Refusal("checks_failed", f"Checks that failed: {failed}.")


@app.command()
def primer(
    max_bytes: Annotated[
        int | None, typer.Option(metavar="N", help="Cut it to this size, and say how to get the rest.")
    ] = None,
    prefix: ConfineOption = None,
    read: ReadFolderOption = None,
    repo: ReadRepoOption = None,
    project: ProjectOption = None,
    user: UserOption = OWNER,
) -> None:
    """Print the standing instructions and the latest files, for a client's hook to put in front of an agent."""
    from codekeeper.core.access import confined
    from codekeeper.tools.resources import read_primer

    with acting_as(user) as actor:
        actor = confined(actor.narrowed(max_bytes=max_bytes), confinement_of(prefix, read, repo))
        write(read_primer(in_default_project(actor, project)).as_text.encode())


def stdio_entry(
    client: Client,
    user: str,
    confinement: Confinement,
    project: str | None,
    budget: int | None,
    *,
    propose: bool = False,
) -> tuple[ServerEntry, dict[str, str]]:
    """Return an entry that holds no secret, and the variables that do."""
    # Opening the store shows a wrong setting or user here, where a client would only say that the server failed.
    with acting_as(user) as actor:
        settings = actor.runtime.settings
        checked_confinement(actor, confinement)
    command = [*_installation(), "stdio", *([] if user == OWNER else ["--user", actor.user.name])]
    command += ["--toolsets", "auto"]
    options = {"--prefix": confinement.folders, "--read": confinement.read_folders, "--repo": confinement.repos}
    for option, values in options.items():
        for value in values:
            command += [option, value]
    if propose:
        command.append("--propose")
    if project:
        command += ["--project", clean_folder(project)]
    environment, given = _environment(settings), {name.upper(): value for name, value in os.environ.items()}
    # Only `serve` runs the bot, so no client is given its token.
    needed = settings.model_fields_set - {"telegram_token", "telegram_api_url"}
    secret = set(map(_variable, needed)) - set(environment)
    secret |= {name for name, value in environment.items() if PASSWORD_PLACEHOLDER in value}
    entry = client.stdio_entry(command, environment, budget or client.budget_within(settings.max_answer_bytes))
    return entry, {name: given[name] for name in sorted(secret)}


def _print(client: Client, entry: ServerEntry, secrets: dict[str, str]) -> None:
    text = client.configuration(entry)
    write(f"{text}\n".encode())
    if TOKEN_PLACEHOLDER in text:
        warn(f"Replace {TOKEN_PLACEHOLDER} with what `codekeeper token create --write` prints.")
    if PASSWORD_PLACEHOLDER in text:
        warn(f"Replace {PASSWORD_PLACEHOLDER} with the database's password.")
    if left_out := [name for name in secrets if name not in entry["env"]]:
        warn(f"Left out as secret, for you to add to env: {', '.join(left_out)}.")
    warn(client.place)


def install_entry(
    client: Client,
    path: Path | None,
    entry: ServerEntry,
    *,
    secrets: dict[str, str],
    force: bool,
    holds_token: bool = False,
) -> None:
    """Add an entry, with these secret variables, to a file or else to the user's own, and say so."""
    from codekeeper.cli.client_files import ClientFile
    from codekeeper.cli.config_files import Additions

    if secrets:
        entry = entry | {"env": entry["env"] | secrets}
    holds_secret = bool(secrets) or holds_token
    file = ClientFile(client, path.absolute()) if path else ClientFile.of_user(client)
    if not file.install(entry, Additions(load_settings().home, client.key), force=force, private=holds_secret):
        say(f"{file.path} has this entry already.")
        return
    say(f"Added CodeKeeper to {file.path}. Restart {client.title}; `codekeeper doctor` checks the connection.")
    if holds_secret:
        warn("That file holds a secret, so now only you can read it. Keep it out of version control.")


def lacks_hooks(client: Client) -> bool:
    """Tell whether a client takes hooks, and does not have those of this installation and data folder."""
    from codekeeper.cli.hook_files import HookFile, hook_command

    file = HookFile.of_user(client)
    return file is not None and not file.has(hook_command(client, _installation(), load_settings().home))


def install_hooks(client: Client) -> None:
    """Add the hooks to the user's own settings of a client that takes them, and say so."""
    from codekeeper.cli.config_files import Additions
    from codekeeper.cli.hook_files import HookFile, hook_command

    home = load_settings().home
    file = HookFile.of_user(client)
    if file and file.install(hook_command(client, _installation(), home), Additions(home, client.key)):
        say(f"Added hooks to {file.path}, so that {client.title}'s own edits in linked folders can be undone.")


def _installation() -> list[str]:
    script = shutil.which("codekeeper", path=sysconfig.get_path("scripts"))
    # -P: a client starts its servers in the user's project, whose modules must not stand in for ours.
    return [script] if script else [sys.executable, "-P", "-m", "codekeeper"]


def _environment(settings: Settings) -> dict[str, str]:
    """A client passes on little of its own environment, so the data folder is stated even where it is the default."""
    given = {name.upper(): value for name, value in os.environ.items()}
    shown = {name for name, _ in settings.__repr_args__() if name} & settings.model_fields_set
    environment = {_variable(name): given[_variable(name)] for name in sorted(shown)}
    environment[_variable("home")] = str(settings.home)
    if settings.database_url:
        environment[_variable("database_url")] = portable_url(settings.database_url)
    if (settings.database_url or "").startswith("postgres"):
        for name in sorted(filter(_LIBPQ_VARIABLE.fullmatch, os.environ)):
            environment[name] = PASSWORD_PLACEHOLDER if name == "PGPASSWORD" else os.environ[name]
    return environment


def portable_url(url: str) -> str:
    """A database's URL that holds no password, and means the same from any folder."""
    if url.startswith(_SQLITE):
        return _SQLITE + str(Path(url.removeprefix(_SQLITE)).absolute())
    return _PASSWORD.sub(rf"\1\2{PASSWORD_PLACEHOLDER}", url)


def _variable(setting: str) -> str:
    return ENV_PREFIX + setting.upper()
