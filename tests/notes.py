"""Notes for tests to start from."""

from tests.agents import rejoin

WORST_TEXT = '\x01"' * 10_000
WORST_LABEL = "\x01" * 80
WORST_ANCHOR = "\x01" * 256


def default_board(agent):
    return agent.ok("list_boards")["boards"][0]["id"]


def board_note(agent, text, **more):
    return agent.ok("create_board_note", board_id=default_board(agent), content=text, **more)["note"]


def fill_board(agent, texts, title=lambda index: None):
    """The default board. Returns the ids."""
    board = default_board(agent)
    created = (
        agent.ok("create_board_note", board_id=board, content=text, title=title(n)) for n, text in enumerate(texts)
    )
    return [answer["note"]["id"] for answer in created]


def text_from(agent, answer):
    """All of a note's text, from the first answer of a read."""
    return rejoin(agent.follow(answer), lambda piece: piece["note"], "content")


def text_of_row(agent, row):
    return row["content"] if "content" in row else text_from(agent, agent.send(row["next"]))


def note_guard(agent, note_id):
    """The argument that lets an agent replace a text which someone else wrote."""
    return {"expected_content_sha256": agent.ok("get_note", note_id=note_id, lines=[1, 1])["note"]["content_sha256"]}
