"""The ways into the web app."""

from typing import Annotated

import typer

from codekeeper import limits
from codekeeper.auth.sessions import issue_link
from codekeeper.cli import accounts
from codekeeper.cli.context import UserOption, acting_as, standard_input
from codekeeper.cli.output import say, warn
from codekeeper.store.accounts import OWNER
from codekeeper.text.decoding import decode

app = typer.Typer()


@app.command()
def login(
    user: UserOption = OWNER,
    port: Annotated[int, typer.Option(min=1, max=65535, help="That of `serve`, where there is no public URL.")] = 8765,
) -> None:
    """Print a link that signs in to the web app once, alone on stdout."""
    with acting_as(user) as (runtime, caller):
        say(issue_link(runtime.store, caller.user, runtime.settings.public_url or f"http://127.0.0.1:{port}"))
    warn(f"It signs in as {caller.user.name} once, within {limits.SIGN_IN_LINK_SECONDS // 60} minutes.")


@accounts.user.command("password")
def password(name: accounts.UserName = OWNER) -> None:
    """Set a user's password for the web app, and sign them out everywhere. It is asked for, or read from stdin."""
    from codekeeper.auth.passwords import set_password

    with acting_as(name) as (runtime, caller):
        set_password(runtime.store, caller.user, _new_password())
    say(f"Set the password of {caller.user.name}.")


def _new_password() -> str:
    if standard_input().isatty():
        return str(typer.prompt("New password", hide_input=True, confirmation_prompt=True, err=True))
    return decode(standard_input().read(limits.FORM_BYTES), strict=True).text.rstrip("\r\n")
