"""Users and their tokens."""

from datetime import datetime
from typing import Annotated

import typer

from codekeeper.answers.budget import Json, timestamp
from codekeeper.auth.tokens import issue_token
from codekeeper.cli.context import UserOption, acting_as, opened
from codekeeper.cli.output import JsonOption, print_json, print_table, say, warn
from codekeeper.refusal import Refusal
from codekeeper.store import accounts, tokens
from codekeeper.store.accounts import OWNER, User
from codekeeper.store.tokens import Token

user = typer.Typer(no_args_is_help=True, help="Add, list and disable users.")
token = typer.Typer(no_args_is_help=True, help="Create, list and revoke bearer tokens for HTTP.")

app = typer.Typer()
app.add_typer(user, name="user")
app.add_typer(token, name="token")

UserName = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]


@user.command("add")
def add_user(
    name: UserName,
    admin: Annotated[bool, typer.Option("--admin", help="Make the user an admin.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Add a user, whose files and notes no other user sees."""
    with opened() as runtime, runtime.store.transaction() as connection:
        added = accounts.add_user(connection, name, is_admin=admin)
    if as_json:
        print_json(_user_row(added))
    else:
        say(f"Added {added.name}.")


@user.command("list")
def list_users(as_json: JsonOption = False) -> None:
    """List the users."""
    with opened() as runtime, runtime.store.connect() as connection:
        users = accounts.list_users(connection)
    if as_json:
        print_json([_user_row(each) for each in users])
    else:
        rows = ((each.name, "admin" if each.is_admin else "user", each.created_at, each.disabled_at) for each in users)
        print_table(("NAME", "ROLE", "ADDED", "DISABLED"), rows)


@user.command("disable")
def disable_user(name: UserName) -> None:
    """End all of a user's credentials at once. Their files and notes stay in the store."""
    with opened() as runtime, runtime.store.transaction() as connection:
        found = accounts.disable_unless_last_admin(connection, name)
    say(f"Disabled {found.name}.")


def _user_row(user: User) -> Json:
    return {"name": user.name, "admin": user.is_admin} | _times(
        created_at=user.created_at, disabled_at=user.disabled_at
    )


@token.command("create")
def create_token(
    name: Annotated[str | None, typer.Option(help="What history shows as the author of its writes.")] = None,
    write: Annotated[bool, typer.Option("--write", help="Let it write as well as read.")] = False,
    max_bytes: Annotated[int | None, typer.Option(metavar="N", help="A smaller budget for its answers.")] = None,
    expires: Annotated[float | None, typer.Option(metavar="DAYS", help="How long it lasts. Default: no end.")] = None,
    user: UserOption = OWNER,
) -> None:
    """Print a new token, alone on stdout. It cannot be shown again."""
    with acting_as(user) as (runtime, caller):
        issued, secret = issue_token(
            runtime.store, caller.user, name=name, can_write=write, max_bytes=max_bytes, days=expires
        )
    say(secret)
    warn(f"Token {issued.id} can {'read and write' if write else 'only read'} as {caller.user.name}.")


@token.command("list")
def list_tokens(user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """List a user's tokens, without their secrets."""
    with acting_as(user) as (runtime, caller), runtime.store.connect() as connection:
        listed = tokens.list_tokens(connection, caller.user.id)
    if as_json:
        print_json([_token_row(each) for each in listed])
    else:
        rows = ((each.id, _scope(each), _state(each), each.max_bytes, each.expires_at, each.name) for each in listed)
        print_table(("ID", "SCOPE", "STATE", "BUDGET", "EXPIRES", "NAME"), rows)


@token.command("revoke")
def revoke_token(
    token_id: Annotated[str, typer.Argument(metavar="ID", help="As `token list` shows it.")], user: UserOption = OWNER
) -> None:
    """End a token, at once and on every server."""
    with acting_as(user) as (runtime, caller), runtime.store.transaction() as connection:
        if not tokens.revoke_token(connection, caller.user.id, token_id.strip()):
            hint = f"{caller.user.name} has no such token, or it is revoked already. See `codekeeper token list`."
            raise Refusal("token_not_found", hint)
    say("Revoked.")


def _token_row(token: Token) -> Json:
    row = {"id": token.id, "name": token.name, "scope": _scope(token), "state": _state(token)}
    times = _times(created_at=token.created_at, expires_at=token.expires_at, revoked_at=token.revoked_at)
    return {**row, "max_bytes": token.max_bytes, **times}


def _scope(token: Token) -> str:
    return "write" if token.can_write else "read"


def _state(token: Token) -> str:
    return "live" if token.is_live else "revoked" if token.revoked_at else "expired"


def _times(**moments: datetime | None) -> Json:
    return {name: moment and timestamp(moment) for name, moment in moments.items()}
