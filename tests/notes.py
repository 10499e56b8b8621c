"""Notes for tests to start from."""

from codekeeper.store import boards
from codekeeper.store.database import Author
from codekeeper.store.note_fields import NoteFields
from codekeeper.store.note_writes import create_note
from codekeeper.store.notes import Target
from tests.agents import rejoin

WORST_TEXT = '\x01"' * 10_000
WORST_LABEL = "\x01" * 80
WORST_ANCHOR = "\x01" * 256


def default_board(agent):
    return agent.ok("list_boards")["boards"][0]["id"]


def board_note(agent, text, **more):
    return agent.ok("create_board_note", board_id=default_board(agent), content=text, **more)["note"]


def fill_board(runtime, user, texts, title=lambda index: None):
    """The default board, in one transaction. Returns the ids."""
    with runtime.store.writing(Author(user.id, "test")) as writer:
        target = Target.of_board(boards.default_board(writer))
        return [create_note(writer, target, text, NoteFields(title(index))).id for index, text in enumerate(texts)]


def text_from(agent, answer):
    """All of a note's text, from the first answer of a read."""
    return rejoin(agent.follow(answer), lambda piece: piece["note"], "content")


def text_of_row(agent, row):
    return row["content"] if "content" in row else text_from(agent, agent.send(row["next"]))
