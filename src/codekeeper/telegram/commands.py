"""This module carries out the commands of a linked chat. `/save` is in `updates`, since it may have to fetch a file."""

from codekeeper.core import chat_news, chat_writes, choices, proposals
from codekeeper.core.actors import Actor
from codekeeper.core.chat_writes import Occasion
from codekeeper.core.chats import Correspondent
from codekeeper.telegram import notices, outcomes, views
from codekeeper.telegram.incoming import Command
from codekeeper.telegram.replies import ChatReply, inline

MENU = {
    "save": "Save under a name: /save NAME, with the text below it",
    "search": "Find files by a question or some words",
    "list": "List files, last changed first",
    "show": "Show a file",
    "download": "Get a file as a document",
    "versions": "List a file's versions",
    "diff": "Show a file's last change",
    "restore": "Bring back a deleted file or an earlier version",
    "delete": "Move a file to the trash",
    "review": "Show the proposals that wait for you",
    "runs": "Be told of what agents write: /runs on, or /runs off",
    "help": "List the commands",
}
_CHOOSING = (*views.OF_FILE, "delete", "restore")
# These can answer with a list that has pages.
LISTING = (*_CHOOSING, "list", "search")


def run(sender: Correspondent, command: Command, occasion: Occasion) -> list[ChatReply]:
    """Carry out a command, and return its replies."""
    if command.name == "review":
        waiting = [notices.of_proposal(sender.actor, each) for each in proposals.waiting(sender.actor)]
        return waiting or [ChatReply(["No proposal is waiting."])]
    if command.name == "runs":
        return [_set_runs(sender, command.argument.lower())]
    if command.name in ("start", "help"):
        return [welcome(sender.actor)]
    if command.name in _CHOOSING:
        return [_on_named_file(command, occasion) or page_of(sender.actor, command, 0)]
    if command.name in LISTING:
        return [page_of(sender.actor, command, 0)]
    return [ChatReply(["There is no such command, and nothing was saved. /help lists them."])]


def page_of(actor: Actor, command: Command, page: int) -> ChatReply:
    """Return one page of the list that a command gives, counting from 0."""
    if command.name != "search":
        return views.chooser(actor, command.name, command.argument, page)
    if not command.argument:
        return ChatReply(["Send /search with a question or some words after it."])
    return views.search_results(actor, command.argument, page)


def welcome(actor: Actor) -> ChatReply:
    """Say whom the chat acts as, and what it can do."""
    menu = "".join(f"\n/{name} – {about}" for name, about in MENU.items())
    introduction = ". Send a text, a code block, a document or a photo, and it is saved in your inbox.\n"
    return ChatReply(["This chat acts as ", inline(actor.user.name), introduction, menu])


def _on_named_file(command: Command, occasion: Occasion) -> ChatReply | None:
    """Carry out a command on the file that it names exactly. Return None if it names none."""
    found = choices.named(occasion.actor, command.argument, trashed_too=command.name in ("restore", "versions"))
    if found is None:
        return None
    file = found.file
    if command.name == "delete":
        # A number after the name may mean a version, or another file, but surely not all of this one.
        if found.version:
            return None
        return outcomes.written(chat_writes.delete(occasion, file.key, file.last_event))
    if command.name != "restore":
        return views.OF_FILE[command.name](occasion.actor, file, found.version)
    if file.deleted_at or found.version:
        return outcomes.written(chat_writes.restore(occasion, file.key, file.last_event, found.version))
    return views.versions(occasion.actor, file, None)


def _set_runs(sender: Correspondent, choice: str) -> ChatReply:
    is_on = sender.chat.told_event is not None
    if choice in ("on", "off"):
        is_on = choice == "on"
        chat_news.ask_for_runs(sender, is_on)
    if is_on:
        return ChatReply(["You are told of what agents write. To stop that, send: /runs off"])
    return ChatReply(["You are told only of proposals. To be told of all that agents write, send: /runs on"])
