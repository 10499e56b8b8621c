"""These commands link a Telegram chat to a user, list the links and end one."""

from typing import Annotated

import typer

from codekeeper import limits
from codekeeper.answers.budget import timestamp
from codekeeper.cli.console import JsonOption, UserOption, acting_as, print_json, print_table, say, warn
from codekeeper.core import chats
from codekeeper.core.records import OWNER

app = typer.Typer()
telegram = typer.Typer(no_args_is_help=True, help="Link, list and revoke a user's chats with the Telegram bot.")
app.add_typer(telegram, name="telegram")


@telegram.command()
def link(user: UserOption = OWNER) -> None:
    """Print a link that ties one private chat to a user, alone on stdout."""
    with acting_as(user) as actor:
        invitation = chats.invite(actor)
    say(invitation.url or invitation.command)
    if invitation.url:
        warn(f"Open it in Telegram, or send the bot: {invitation.command}")
    else:
        warn("Send that to your bot. There is no link until `serve`, with CODEKEEPER_TELEGRAM_TOKEN, reaches Telegram.")
    minutes = limits.CHAT_CODE_SECONDS // 60
    warn(f"It works once, within {minutes} minutes. Whoever uses it acts as {actor.user.name}.")


@telegram.command("list")
def list_chats(user: UserOption = OWNER, as_json: JsonOption = False) -> None:
    """List the chats that act as a user."""
    with acting_as(user) as actor:
        listed = chats.linked_chats(actor)
    if as_json:
        rows = [
            {
                "id": chat.id,
                "telegram_id": chat.telegram_id,
                "name": chat.name,
                "created_at": timestamp(chat.created_at),
            }
            for chat in listed
        ]
        print_json(rows)
    else:
        cells = [(chat.id, chat.created_at, chat.telegram_id, chat.name) for chat in listed]
        print_table(("ID", "LINKED", "ACCOUNT", "NAME"), cells)


@telegram.command()
def revoke(
    chat_id: Annotated[str, typer.Argument(metavar="ID", help="As `telegram list` shows it.")],
    user: UserOption = OWNER,
) -> None:
    """End a chat's link, at once. The buttons of its messages stop working too."""
    with acting_as(user) as actor:
        chats.revoke(actor, chat_id)
    say("Revoked.")
