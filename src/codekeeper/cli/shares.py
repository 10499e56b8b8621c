"""These commands share folders between users."""

from typing import Annotated

import typer

from codekeeper.cli.console import (
    ABILITIES,
    JsonOption,
    ProposeOption,
    UserOption,
    acting_as,
    print_json,
    print_table,
    say,
    warn,
)
from codekeeper.core import shares
from codekeeper.core.access import right_of
from codekeeper.core.actors import Actor
from codekeeper.core.records import OWNER

app = typer.Typer()


@app.command()
def share(
    folder: Annotated[str | None, typer.Argument(help="A folder of saved files. Without it, list the shares.")] = None,
    other: Annotated[str | None, typer.Argument(metavar="[USER]", help="Whom to share it with.")] = None,
    write: Annotated[bool, typer.Option("--write", help="Let them write as well as read.")] = False,
    propose: ProposeOption = False,
    with_history: Annotated[
        bool, typer.Option("--with-history", help="Also show the versions, labels and notes from before now.")
    ] = False,
    user: UserOption = OWNER,
    as_json: JsonOption = False,
) -> None:
    """Share a folder as it is from now on. The other user has it as /shared/OWNER/FOLDER/."""
    if folder is not None and other is None:
        raise typer.BadParameter("Name the user to share it with.")
    with acting_as(user) as actor:
        if folder is None or other is None:
            _list(actor, as_json)
            return
        made = shares.share(actor, folder, other, can_write=write, proposes=propose, with_history=with_history)
        exposures = shares.exposures(actor, made)
        emptiness = shares.emptiness_warning(actor, made.folder)
    if emptiness:
        warn(emptiness)
    if as_json:
        about = {"folder": made.folder, "user": made.user_name, "scope": right_of(made), "path": made.path}
        print_json(about | {"with_history": with_history, "secrets": [vars(each) for each in exposures]})
        return
    for each in exposures:
        where = f"on line {each.line}" if each.line else "in an earlier version"
        warn(f"{each.file_name} holds a secret {where}: {each.kind}.")
    if exposures:
        warn("`codekeeper redact` removes a secret from every version.")
    ability = ABILITIES[right_of(made)].removeprefix("only ")
    say(f"{made.user_name} can {ability} it as {made.path}")


@app.command()
def unshare(
    folder: Annotated[str, typer.Argument(help="As `share` lists it.")],
    other: Annotated[str, typer.Argument(metavar="USER", help="Whom it is shared with.")],
    user: UserOption = OWNER,
) -> None:
    """Stop sharing a folder, at once and on every server."""
    with acting_as(user) as actor:
        left = shares.unshare(actor, folder, other)
    say("Unshared.")
    for each in left:
        warn(f"{each.folder} is still shared with {each.user_name}.")


def _list(actor: Actor, as_json: bool) -> None:
    rows: list[dict[str, object]] = []
    for each in shares.given(actor):
        rows.append({"scope": right_of(each), "user": each.user_name, "folder": each.folder})
        if each.with_history:
            rows[-1]["with_history"] = True
    for path, right in shares.received(actor).items():
        rows.append({"scope": right, "user": actor.user.name, "folder": path})
    if as_json:
        print_json(rows)
        return
    table = []
    for row in rows:
        scope = row["scope"]
        if "with_history" in row:
            scope = f"{scope}, with history"
        table.append((scope, row["user"], row["folder"]))
    print_table(("SCOPE", "USER", "FOLDER"), table)
