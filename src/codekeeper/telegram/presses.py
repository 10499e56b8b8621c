"""This module carries out what a button says."""

from dataclasses import dataclass

from codekeeper.core import chat_news, chat_writes, files
from codekeeper.core.actors import Actor
from codekeeper.core.changes.selections import selection
from codekeeper.core.chat_writes import ChatOutcome, Occasion
from codekeeper.core.records import File
from codekeeper.refusal import Refusal
from codekeeper.telegram import commands, notices, outcomes, views
from codekeeper.telegram.buttons import Press
from codekeeper.telegram.incoming import Command
from codekeeper.telegram.replies import ChatReply


@dataclass(frozen=True)
class PressResult:
    """This is the reply to a press, and what becomes of the button's message."""

    reply: ChatReply
    # Whether the reply takes that message's place.
    turns_page: bool = False
    # Whether that message has made its one write, and loses its buttons.
    is_spent: bool = False


def run(press: Press, occasion: Occasion, command: Command | None) -> PressResult:
    """Carry out a press. `command` is the one that the button's message answered, if it is still in the chat."""
    outcome = _write(press, occasion)
    if outcome:
        return PressResult(outcomes.written(outcome), is_spent=True)
    actor = occasion.actor
    match press.verb, press.arguments:
        case "page", [page] if command and command.name in commands.LISTING:
            return PressResult(commands.page_of(actor, command, int(page)), turns_page=True)
        case "from", [key, first]:
            return PressResult(views.versions(actor, _file(actor, key), int(first)), turns_page=True)
        case "proposal", [proposal_id, revision]:
            return PressResult(notices.proposal_diff(actor, proposal_id, int(revision)))
        case "run", [run_id, last_event]:
            return PressResult(notices.run_diff(actor, run_id, int(last_event)))
        case verb, [key, version] if verb in views.OF_FILE:
            return PressResult(views.OF_FILE[verb](actor, _file(actor, key), int(version) or None))
    raise Refusal("not_found", "That button leads nowhere any more. Send the command again.")


def _write(press: Press, occasion: Occasion) -> ChatOutcome | None:
    match press.verb, press.arguments:
        case "delete", [key, event]:
            return chat_writes.delete(occasion, key, int(event))
        case "restore", [key, event, version]:
            return chat_writes.restore(occasion, key, int(event), int(version) or None)
        case "undo", [change_id]:
            return chat_writes.undo(occasion, selection(changes=[change_id]))
        case "undo-run", [run_id, last_event]:
            return chat_writes.undo(occasion, chat_news.run_until(occasion.actor, run_id, int(last_event)))
        case "accept", [proposal_id, revision]:
            return chat_writes.accept(occasion, proposal_id, int(revision))
        case "reject", [proposal_id, revision]:
            return chat_writes.reject(occasion, proposal_id, int(revision))
    return None


def _file(actor: Actor, key: str) -> File:
    file = files.by_key(actor, key)
    if file is None:
        raise Refusal("not_found", "That file is gone, or is not shared with you any more.")
    return file
