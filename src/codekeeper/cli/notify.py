"""The commands that say where a user's notifications go. A target's URL holds secrets, so none of them prints it."""

import sys
from typing import Annotated

import typer

from codekeeper.auth.caller import Caller
from codekeeper.cli.context import UserOption, acting_as
from codekeeper.cli.output import print_table, say
from codekeeper.refusal import Refusal
from codekeeper.services.notifications import send, service_of
from codekeeper.services.runtime import Runtime
from codekeeper.store import targets
from codekeeper.store.accounts import OWNER
from codekeeper.store.targets import Target

app = typer.Typer(no_args_is_help=True, help="Tell a user when their agents write.")

TargetId = Annotated[str, typer.Argument(metavar="ID", help="As `notify list` shows it.")]


@app.command()
def add(
    url: Annotated[str, typer.Argument(help="An Apprise URL, or - to read it from stdin.")], user: UserOption = OWNER
) -> None:
    """Add a target, and print its id."""
    url = (sys.stdin.read() if url == "-" else url).strip()
    service = service_of(url)
    with acting_as(user) as (runtime, caller), runtime.store.writing(caller.author) as writer:
        if url in [target.url for target in targets.list_targets(writer.connection, writer.user_id)]:
            raise Refusal("target_exists", "This user already has that target.")
        target = targets.add_target(writer, service, url)
    say(target.id)


@app.command("list")
def list_targets(user: UserOption = OWNER) -> None:
    """List a user's targets, each with the number of sends in a row that have failed."""
    with acting_as(user) as (runtime, caller):
        rows = [(each.id, each.created_at, each.failures, each.service) for each in _targets_of(runtime, caller)]
    print_table(("ID", "ADDED", "FAILURES", "SERVICE"), rows)


@app.command()
def remove(target_id: TargetId, user: UserOption = OWNER) -> None:
    """Remove a target, with whatever it has not been sent yet."""
    with acting_as(user) as (runtime, caller):
        target = _find(runtime, caller, target_id)
        with runtime.store.transaction() as connection:
            targets.remove_target(connection, target)


@app.command()
def test(target_id: TargetId, user: UserOption = OWNER) -> None:
    """Send a target a message now. Exits with 1 if it does not arrive."""
    with acting_as(user) as (runtime, caller):
        target = _find(runtime, caller, target_id)
    if not send(target.url, "This is a test. Writes by your agents will be announced here."):
        raise Refusal("not_delivered", "The service did not take the message. `apprise -vv -b test URL` says why.")
    say("Delivered.")


def _targets_of(runtime: Runtime, caller: Caller) -> list[Target]:
    with runtime.store.connect() as connection:
        return targets.list_targets(connection, caller.user.id)


def _find(runtime: Runtime, caller: Caller, target_id: str) -> Target:
    for target in _targets_of(runtime, caller):
        if target.id == target_id:
            return target
    raise Refusal("target_not_found", "This user has no such target. `codekeeper notify list` shows them.")
