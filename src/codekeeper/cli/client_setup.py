"""These functions work out the entry and the hooks that start this installation, and add them to a client."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path

from codekeeper.cli.console import (
    acting_as,
    remember_confinement,
    say,
    warn,
)
from codekeeper.clients import PASSWORD_PLACEHOLDER, Client, ServerEntry
from codekeeper.core.access import checked_confinement
from codekeeper.core.records import OWNER, Confinement
from codekeeper.settings import ENV_PREFIX, Settings, load_settings
from codekeeper.text.names import clean_folder

# Up to the last @, since people leave one unescaped in a password.
_PASSWORD = re.compile(r"(^[^:]*://[^:/]*:).*(?=@)|([?&]\w*password=)[^&]*", re.IGNORECASE | re.DOTALL)
_LIBPQ_VARIABLE = re.compile(
    r"PG(HOST(ADDR)?|PORT|DATABASE|USER|PASS(WORD|FILE)|SERVICE(FILE)?|OPTIONS|SSL(MODE|CERT|KEY|ROOTCERT))"
)
_SQLITE = "sqlite:///"


def stdio_entry(
    client: Client,
    user: str,
    confinement: Confinement,
    project: str | None,
    budget: int | None,
    *,
    propose: bool = False,
) -> tuple[ServerEntry, dict[str, str]]:
    """Return an entry that holds no secret, and the variables that do. The store learns of its confinement."""
    # Opening the store shows a wrong setting or user here, where a client would only say that the server failed.
    with acting_as(user) as actor:
        settings = actor.runtime.settings
        remember_confinement(actor, checked_confinement(actor, confinement))
    command = [*_installation(), "stdio"]
    if user != OWNER:
        command += ["--user", actor.user.name]
    command += ["--toolsets", "auto"]
    options = {"--prefix": confinement.folders, "--read": confinement.read_folders, "--repo": confinement.repos}
    for option, values in options.items():
        for value in values:
            command += [option, value]
    if propose:
        command.append("--propose")
    if project:
        command += ["--project", clean_folder(project)]
    environment = _environment(settings)
    given = _given_variables()
    # Only `serve` runs the bot, so no client is given its token.
    needed = settings.model_fields_set - {"telegram_token", "telegram_api_url"}
    secret = set(map(_variable, needed)) - set(environment)
    secret |= {name for name, value in environment.items() if PASSWORD_PLACEHOLDER in value}
    entry = client.stdio_entry(command, environment, budget or client.budget_within(settings.max_answer_bytes))
    return entry, {name: given[name] for name in sorted(secret)}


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
    if path:
        file = ClientFile(client, path.absolute())
    else:
        file = ClientFile.of_user(client)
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
    """Return the command that starts this installation of CodeKeeper."""
    script = shutil.which("codekeeper", path=sysconfig.get_path("scripts"))
    if script:
        return [script]
    # -P: a client starts its servers in the user's project, whose modules must not stand in for ours.
    return [sys.executable, "-P", "-m", "codekeeper"]


def _environment(settings: Settings) -> dict[str, str]:
    """Return the variables that give a client's server these settings, with a placeholder for each password.

    A client passes on little of its own environment, so the data folder is stated even where it is the default.
    """
    given = _given_variables()
    shown = {name for name, _ in settings.__repr_args__() if name} & settings.model_fields_set
    environment = {_variable(name): given[_variable(name)] for name in sorted(shown)}
    environment[_variable("home")] = str(settings.home)
    if settings.database_url:
        environment[_variable("database_url")] = portable_url(settings.database_url)
    if (settings.database_url or "").startswith("postgres"):
        for name in sorted(filter(_LIBPQ_VARIABLE.fullmatch, os.environ)):
            environment[name] = os.environ[name]
        if "PGPASSWORD" in environment:
            environment["PGPASSWORD"] = PASSWORD_PLACEHOLDER
    return environment


def _given_variables() -> dict[str, str]:
    """Return this process's environment with its names in upper case, since settings are read in any case."""
    return {name.upper(): value for name, value in os.environ.items()}


def portable_url(url: str) -> str:
    """Return a database's URL in a form that holds no password, and means the same from any folder."""
    if url.startswith(_SQLITE):
        return _SQLITE + str(Path(url.removeprefix(_SQLITE)).absolute())
    return _PASSWORD.sub(rf"\1\2{PASSWORD_PLACEHOLDER}", url)


def _variable(setting: str) -> str:
    return ENV_PREFIX + setting.upper()
