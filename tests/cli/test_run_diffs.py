"""A run or a change is read afterwards as one patch, and undone as far as it was shown."""

import subprocess
from dataclasses import replace

import pytest

from codekeeper.core import boards, runs
from codekeeper.core.actors import local_actor
from codekeeper.core.changes.selections import end_of, ending_at, selection
from codekeeper.core.changes.undo import undo, undo_hunk
from codekeeper.refusal import Refusal
from tests.commands import plant, tree

LINES = "".join(f"line {number}\n" for number in range(30))


@pytest.fixture
def person(runtime):
    return local_actor(runtime, via="test", is_agent=False)


def edit(agent, old, new, name="a.md"):
    return agent.ok("edit_file", file_name=name, old_string=f"{old}\n", new_string=f"{new}\n")


def last_run(agent):
    return agent.ok("list_changes", by_run=True)["runs"][0]["run"]


def test_git_applies_a_run_without_what_others_wrote_in_between(agent, connect, cli, tmp_path):
    folder = plant(tmp_path / "folder", {"a.md": LINES, "שם עם רווח.md": "א\r\nב", "gone.md": "x\n", "b.md": LINES})
    cli.ok("import", folder)
    edit(agent, "line 3", "three")
    edit(connect(client="other"), "line 5", "theirs")
    edit(agent, "line 20", "twenty")
    agent.ok("edit_file", file_name="שם עם רווח.md", old_string="ב", new_string="ג")
    agent.ok("delete_file", file_name="gone.md")
    agent.ok("rename_file", file_name="b.md", new_name="sub/b.md")
    change_id = edit(agent, "line 9", "nine", "sub/b.md")["change_id"]
    agent.save("b.md", "another\n", tags=["t", "u"])
    agent.ok("create_note", file_name="a.md", content="why\n")

    patch = cli.ok("diff", "--run", last_run(agent))
    header = patch.decode().partition("diff --git")[0].splitlines()
    assert {"Rename b.md to sub/b.md", 'Set the tags of b.md to "t, u"', "Create a note on a.md"} < set(header)
    subprocess.run(["git", "apply"], input=patch, cwd=folder, check=True)
    assert tree(folder) == {
        "a.md": LINES.replace("line 3\n", "three\n").replace("line 20", "twenty").encode(),
        "שם עם רווח.md": "א\r\nג".encode(),
        "sub/b.md": LINES.replace("line 9", "nine").encode(),
        "b.md": b"another\n",
    }
    assert cli.json("diff", "--change", change_id)["diff"].count("diff --git") == 1
    assert b"a.md" not in cli.ok("diff", "--run", last_run(agent), "--prefix", "sub/")
    counts = [(row["kind"], row["added"], row["removed"]) for row in cli.json("log", "--run", last_run(agent))]
    assert counts[:5] == [
        ("note_created", 1, 0),
        ("created", 1, 0),
        ("edited", 1, 1),
        ("renamed", 0, 0),
        ("deleted", 0, 1),
    ]


def test_boards_and_collections_are_described_in_a_persons_words(agent, connect, person, cli):
    board = agent.ok("create_board", name="Ideas")["board"]["id"]
    note = agent.ok("create_board_note", board_id=board, content="text", title="First")["note"]["id"]
    collection = agent.ok("create_collection", name="Best")["collection"]["id"]
    agent.save("a.md", "x")
    other = connect(client="other")
    other.ok("update_note", note_id=note, is_minimized=True, color="green")
    other.ok("add_to_collection", collection_id=collection, file_name="a.md", folder="top")
    assert cli.ok("diff", "--run", last_run(other)).decode().splitlines() == [
        'Set the colour of the note "First" on the board "Ideas" to "green"',
        'Set the display of the note "First" on the board "Ideas" to "minimised"',
        'Create the entry for a.md in the collection "Best"',
        'Set the folder of the entry for a.md in the collection "Best" to "top"',
    ]
    boards.delete(person, board)
    lines = cli.ok("diff", "--run", person.run).decode().splitlines()
    assert {'Delete the note "First" on the board "Ideas"', 'Delete the board "Ideas"'} < set(lines)


def test_a_review_is_paged_by_name_and_its_undo_leaves_later_work(agent, person, cli):
    for name in "cab":
        agent.save(name, "one\n")
    agent.ok("create_note", file_name="a", content="on a")
    wanted = selection(runs=[last_run(agent)])
    end = end_of(runs.review(person, wanted).selection)
    agent.save("later", "x")

    reviewed = runs.review(person, ending_at(wanted, end))
    pages = [runs.differences(person, reviewed, skip=skip, limit=3) for skip in (0, 3)]
    assert [[each.differences[0].title for each in page] for page in pages] == [["a", "a note on a", "b"], ["c"]]
    assert (reviewed.total, reviewed.has_newer) == (4, True)
    undo(person, reviewed.selection)
    assert cli.names() == ["later"]


def test_one_hunk_is_undone_round_later_work_and_only_once(agent, person, cli):
    key = cli.put("a.md", LINES)["id"][:16]
    for number in (2, 14, 26):
        edit(agent, f"line {number}", f"new {number}")
    agent.ok("rename_file", file_name="a.md", new_name="b.md")
    wanted = replace(selection(runs=[last_run(agent)]), file_key=key)
    cli.put("b.md", "top\n" + agent.text("b.md").replace("new 26", "mine"))

    assert undo_hunk(person, wanted, 4, 1).names == ["b.md"]
    assert undo_hunk(person, wanted, 4, 1).already == ["b.md"]
    with pytest.raises(Refusal, match="conflict"):
        undo_hunk(person, wanted, 4, 2)
    assert agent.text("b.md") == "top\n" + LINES.replace("line 2\n", "new 2\n").replace("line 26", "mine")


def test_a_guest_gets_no_name_or_text_from_outside_the_folder(agent, cli, user):
    user("dana")
    agent.save("private.md", "hidden\n")
    agent.save("team/leaves.md", "seen\n")
    cli.ok("share", "team", "dana")
    edit(agent, "hidden", "open", "private.md")
    agent.ok("rename_file", file_name="private.md", new_name="team/in.md")
    agent.ok("rename_file", file_name="team/leaves.md", new_name="private/left.md")
    run = last_run(agent)
    shown = (cli.ok("diff", "--run", run, "--user", "dana") + cli.ok("log", "--run", run, "--user", "dana")).decode()
    assert ("+open" in shown, "hidden" in shown, "private" in shown) == (True, False, False)
