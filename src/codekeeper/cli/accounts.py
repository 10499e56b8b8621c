"""These commands manage users, and each one's tokens, standing instructions and notification targets."""

import sys
from datetime import datetime
from typing import Annotated

import typer

from codekeeper import limits
from codekeeper.answers.budget import Json, timestamp
from codekeeper.cli.changing import DryRunOption, WriteReport, change
from codekeeper.cli.console import (
    ABILITIES,
    ConfineOption,
    JsonOption,
    ProjectOption,
    ProposeOption,
    ReadFolderOption,
    ReadRepoOption,
    UserOption,
    acting_as,
    as_operator,
    confinement_of,
    print_json,
    print_table,
    say,
    standard_input,
    warn,
    write,
)
from codekeeper.cli.files import EncodingOption
from codekeeper.core import accounts, shares
from codekeeper.core.access import right_of
from codekeeper.core.changes.plan import Plan
from codekeeper.core.records import OWNER, Token, User
from codekeeper.text.decoding import decode
from codekeeper.transfer.disk import read_bounded

user = typer.Typer(no_args_is_help=True, help="Add, list, disable and enable users.")
token = typer.Typer(no_args_is_help=True, help="Create, list and revoke bearer tokens for HTTP.")
instructions = typer.Typer(no_args_is_help=True, help="What the primer tells a user's agents before they start.")
notify = typer.Typer(no_args_is_help=True, help="Tell a user when their agents write.")
app = typer.Typer()
app.add_typer(user, name="user")
app.add_typer(token, name="token")
app.add_typer(instructions, name="instructions")
app.add_typer(notify, name="notify")

UserName = Annotated[str, typer.Argument(metavar="NAME", help="The user's name.")]

TargetId = Annotated[str, typer.Argument(metavar="ID", help="As `notify list` shows it.")]


@user.command("add")
def add_user(
    name: UserName,
    admin: Annotated[bool, typer.Option("--admin", help="Make the user an admin.")] = False,
    as_json: JsonOption = False,
) -> None:
    """Add a user, whose files and notes no other user sees."""
    with as_operator() as actor:
        added = accounts.add_user(actor, name, is_admin=admin)
    if as_json:
        print_json(_user_row(added))
    else:
        say(f"Added {added.name}.")


@user.command("list")
def list_users(as_json: JsonOption = False) -> None:
    """List the users."""
    with as_operator() as actor:
        users = accounts.users(actor)
    if as_json:
        print_json([_user_row(each) for each in users])
    else:
        rows = []
        for each in users:
            role = "admin" if each.is_admin else "user"
            rows.append((each.name, role, each.created_at, each.disabled_at))
        print_table(("NAME", "ROLE", "ADDED", "DISABLED"), rows)


@user.command("disable")
def disable_user(name: UserName) -> None:
    """End all of a user's credentials at once. Their files and notes stay in the store."""
    with as_operator() as actor:
        found = accounts.disable_user(actor, name)
    say(f"Disabled {found.name}.")


@user.command("enable")
def enable_user(name: UserName) -> None:
    """Let a disabled user sign in again. Their old tokens, clients and sessions stay ended."""
    with as_operator() as actor:
        found = accounts.enable_user(actor, name)
    say(f"Enabled {found.name}.")


@user.command("password")
def password(name: UserName = OWNER) -> None:
    """Set a user's password for the web app, and sign them out everywhere. It is asked for, or read from stdin."""
    from codekeeper.core import sign_in

    with acting_as(name) as actor:
        sign_in.set_password(actor, _new_password())
    say(f"Set the password of {actor.user.name}.")


def _new_password() -> str:
    if standard_input().isatty():
        return str(typer.prompt("New password", hide_input=True, confirmation_prompt=True, err=True))
    return decode(standard_input().read(limits.FORM_BYTES), strict=True).text.rstrip("\r\n")


def _user_row(user: User) -> Json:
    times = _times(created_at=user.created_at, disabled_at=user.disabled_at)
    return {"name": user.name, "admin": user.is_admin} | times


@token.command("create")
def create_token(
    name: Annotated[str | None, typer.Option(help="What history shows as the author of its writes.")] = None,
    write: Annotated[bool, typer.Option("--write", help="Let it write as well as read.")] = False,
    propose: ProposeOption = False,
    max_bytes: Annotated[int | None, typer.Option(metavar="N", help="A smaller budget for its answers.")] = None,
    expires: Annotated[float | None, typer.Option(metavar="DAYS", help="How long it lasts. Default: no end.")] = None,
    prefix: ConfineOption = None,
    read: ReadFolderOption = None,
    repo: ReadRepoOption = None,
    user: UserOption = OWNER,
) -> None:
    """Print a new token, alone on stdout. It cannot be shown again."""
    with acting_as(user) as actor:
        issued, secret = accounts.create_token(
            actor,
            name=name,
            can_write=write,
            proposes=propose,
            max_bytes=max_bytes,
            days=expires,
            confinement=confinement_of(prefix, read, repo),
        )
        warnings = [shares.emptiness_warning(actor, folder) for folder in issued.confinement.readable]
    say(secret)
    for warning in filter(None, warnings):
        warn(warning)
    summary = f"Token {issued.id} can {ABILITIES[right_of(issued)]} as {actor.user.name}"
    if issued.confinement:
        summary += f", in {issued.confinement} alone"
    warn(f"{summary}.")


@token.command("list")
def list_tokens(user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """List a user's tokens, without their secrets."""
    with acting_as(user) as actor:
        listed = accounts.list_tokens(actor)
    if as_json:
        print_json([_token_row(each) for each in listed])
    else:
        rows = (
            (
                each.id,
                right_of(each),
                _state(each),
                each.max_bytes,
                each.expires_at,
                each.start,
                each.used_at,
                each.confinement or None,
                each.name,
            )
            for each in listed
        )
        print_table(("ID", "SCOPE", "STATE", "BUDGET", "EXPIRES", "START", "USED", "FOLDER", "NAME"), rows)


@token.command("revoke")
def revoke_token(
    token_id: Annotated[str, typer.Argument(metavar="ID", help="As `token list` shows it.")], user: UserOption = OWNER
) -> None:
    """End a token, at once and on every server."""
    with acting_as(user) as actor:
        accounts.revoke_token(actor, token_id)
    say("Revoked.")


def _token_row(token: Token) -> Json:
    row = {
        "id": token.id,
        "name": token.name,
        "scope": right_of(token),
        "state": _state(token),
        "prefix": token.confinement.home or None,
        **vars(token.confinement),
    }
    times = _times(created_at=token.created_at, expires_at=token.expires_at, revoked_at=token.revoked_at)
    return {**row, "max_bytes": token.max_bytes, "start": token.start, **times, **_times(used_at=token.used_at)}


def _state(token: Token) -> str:
    if token.is_live:
        return "live"
    if token.revoked_at:
        return "revoked"
    return "expired"


def _times(**moments: datetime | None) -> Json:
    return {name: timestamp(moment) if moment else None for name, moment in moments.items()}


@instructions.command()
def show(project: ProjectOption = None, user: UserOption = OWNER) -> None:
    """Print the standing instructions, or a project's."""
    with acting_as(user) as actor:
        text = accounts.instructions(actor, actor.in_project(project).project)
    if text:
        write(f"{text}\n".encode())


@instructions.command("set")
def set_instructions(
    file: Annotated[
        typer.FileBinaryRead, typer.Argument(help="A text file, or - for stdin. An empty one clears them.")
    ],
    project: ProjectOption = None,
    encoding: EncodingOption = "utf-8",
    dry_run: DryRunOption = False,
    user: UserOption = OWNER,
) -> None:
    """Replace the standing instructions, or a project's."""
    text = decode(read_bounded(file), encoding, strict=True).text

    def build(plan: Plan) -> WriteReport:
        accounts.set_instructions(plan, text, plan.actor.in_project(project).project)
        return WriteReport({"ok": True}, "Saved the instructions.")

    change(user, build, dry_run=dry_run)


@notify.command("add")
def add_target(
    url: Annotated[str, typer.Argument(help="An Apprise URL, or - to read it from stdin.")],
    user: UserOption = OWNER,
) -> None:
    """Add a target, and print its id. The URL holds secrets, so no command prints it."""
    with acting_as(user) as actor:
        if url == "-":
            url = sys.stdin.read()
        target = accounts.add_notify_target(actor, url.strip())
        say(target.id)


@notify.command("list")
def list_targets(user: UserOption = OWNER) -> None:
    """List a user's targets, each with the number of sends in a row that have failed."""
    with acting_as(user) as actor:
        rows = [(each.id, each.created_at, each.failures, each.service) for each in accounts.notify_targets(actor)]
    print_table(("ID", "ADDED", "FAILURES", "SERVICE"), rows)


@notify.command("remove")
def remove_target(target_id: TargetId, user: UserOption = OWNER) -> None:
    """Remove a target, with whatever it has not been sent yet."""
    with acting_as(user) as actor:
        accounts.remove_notify_target(actor, target_id)


@notify.command("test")
def try_target(target_id: TargetId, user: UserOption = OWNER) -> None:
    """Send a target a message now. Exits with 1 if it does not arrive."""
    with acting_as(user) as actor:
        accounts.try_notify_target(actor, target_id)
    say("Delivered.")
