"""Printing a client's configuration."""

import os
import re
import shutil
import sys
import sysconfig
from pathlib import Path
from typing import Annotated

import typer

from codekeeper.auth.tokens import check_budget
from codekeeper.cli.console import UserOption, acting_as, warn, write
from codekeeper.clients import CLIENTS, TOKEN_PLACEHOLDER, Client, find_client
from codekeeper.core.records import OWNER
from codekeeper.refusal import Refusal
from codekeeper.settings import ENV_PREFIX, Settings

PASSWORD_PLACEHOLDER = "YOUR_PASSWORD"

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
    url: Annotated[str | None, typer.Option(help="Connect over HTTP to the server at this address.")] = None,
    token: Annotated[str | None, typer.Option(help="With --url: a token from `token create`.")] = None,
    max_bytes: Annotated[int | None, typer.Option(metavar="N", help="A budget other than the client's.")] = None,
    user: UserOption = OWNER,
) -> None:
    """Print a client's configuration on stdout, and where to put it on stderr.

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
    if url is None:
        _over_stdio(chosen, user, budget)
    else:
        write(f"{chosen.http_configuration(url, token, budget)}\n".encode())
        if not token:
            warn(f"Replace {TOKEN_PLACEHOLDER} with what `codekeeper token create --write` prints.")
    warn(chosen.place)


def _over_stdio(client: Client, user: str, budget: int | None) -> None:
    # Opening the store shows a wrong setting or user here, where a client would only say that the server failed.
    with acting_as(user) as actor:
        settings = actor.runtime.settings
    command = [*_installation(), "stdio", *([] if user == OWNER else ["--user", actor.user.name])]
    environment = _environment(settings)
    budget = budget or client.budget_within(settings.max_answer_bytes)
    write(f"{client.stdio_configuration(command, environment, budget)}\n".encode())
    if any(PASSWORD_PLACEHOLDER in value for value in environment.values()):
        warn(f"Replace {PASSWORD_PLACEHOLDER} with the database's password.")
    if secret := sorted(set(map(_variable, settings.model_fields_set)) - set(environment)):
        warn(f"Left out as secret, for you to add to env: {', '.join(secret)}.")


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
