"""Runs in the feed, and taking back a change or a run."""

from unittest.mock import ANY

import pytest

from codekeeper import limits
from codekeeper.core import accounts, boards, collections, note_edits
from codekeeper.core.actors import local_actor
from codekeeper.core.changes.merge import Draft
from tests.notes import note_guard

on_sqlite = pytest.mark.database("sqlite")
TEXT = "one\r\ntwo\r\nthree\r\nארבע"


@pytest.fixture
def other(connect):
    """The same user, in a run of its own."""
    return connect(client="other")


def last_run(agent):
    return agent.ok("list_changes", by_run=True)["runs"][0]["run"]


def edit(agent, name, old, new):
    return agent.ok("edit_file", file_name=name, old_string=old, new_string=new)["change_id"]


def texts(agent):
    return {name: agent.text(name) for name in agent.ok("list_files", names_only=True)["names"]}


def test_a_run_of_every_kind_of_change_is_undone_in_one_call(agent, other):
    for name in ("a.md", "b.md", "c.md"):
        other.save(name, TEXT, description="was", tags=["old"])
    note = other.ok("create_note", file_name="a.md", content="mine", line=3)["note"]["id"]
    agent.save("new.md", "new")
    agent.ok("edit_file", file_name="a.md", old_string="three\r\n", new_string="")
    agent.ok("rename_file", file_name="b.md", new_name="moved/b.py")
    agent.ok("delete_file", file_name="c.md")
    agent.ok("update_file_description", file_name="a.md", description="", tags=["new"])
    agent.ok("update_note", note_id=note, content="theirs", color="pink", **note_guard(agent, note))
    board = agent.ok("create_board", name="Board")["board"]["id"]
    agent.ok("create_board_note", board_id=board, content="on a board")
    made = agent.ok("create_collection", name="Set")["collection"]["id"]
    agent.ok("add_to_collection", collection_id=made, file_name="a.md")
    (row, _) = other.ok("list_changes", by_run=True)["runs"]
    author = {"user": "owner", "via": "test-client"}
    assert row == {"run": ANY, "author": author, "first_at": ANY, "last_at": ANY, "changes": 10, "file_count": 4}

    answer = other.ok("undo_changes", run=row["run"])
    assert answer == {"ok": True, "undone": 9, "change_id": ANY}
    assert texts(other) == dict.fromkeys(("a.md", "b.md", "c.md"), TEXT)
    rows = other.ok("list_files")["files"]
    assert {(each["description"], *each["tags"], each["language"]) for each in rows} == {("was", "old", "markdown")}
    (back,) = other.ok("list_notes", file_name="a.md")["notes"]
    assert (back["content"], back["color"], back["line_start"]) == ("mine", "#FFFFCC", 3)
    assert (len(other.ok("list_boards")["boards"]), other.ok("list_collections")["collections"]) == (1, [])

    other.ok("undo_changes", change_id=answer["change_id"])
    assert texts(other).keys() == {"a.md", "moved/b.py", "new.md"}
    assert other.ok("list_board_notes", board_id=board)["notes"][0]["content"] == "on a board"
    assert other.ok("get_collection_items", collection_id=made)["items"][0]["file_name"] == "a.md"


def test_each_row_has_its_change_and_run_and_can_be_chosen_by_run_or_prefix(agent, other):
    first = agent.ok("edit_files", files=[{"file_name": name, "code": "1"} for name in ("in/a", "out/b")])["change_id"]
    agent.ok("create_note", file_name="in/a", content="a note")
    second = other.ok("rename_file", file_name="in/a", new_name="in-not/a")["change_id"]
    rows = agent.ok("list_changes")["changes"]
    assert [row["change_id"] for row in rows] == [first, first, ANY, second]
    assert (rows[3]["old_name"], rows[0]["run"] != rows[3]["run"]) == ("in/a", True)
    assert agent.ok("list_changes", run=rows[0]["run"])["changes"] == rows[:3]
    assert agent.ok("list_changes", prefix="in/")["changes"] == [rows[0], rows[3]]
    assert [run["file_count"] for run in agent.ok("list_changes", by_run=True, prefix="out/")["runs"]] == [1]
    assert "change_id" not in agent.ok("update_file_description", file_name="out/b", description="")


@on_sqlite
def test_runs_come_in_pages_that_later_writes_do_not_disturb(agent, cli):
    for number in range(12):
        cli.put(f"{number}", "text")
    first = agent.ok("list_changes", by_run=True)
    agent.save("later", "text")
    listed = [row["run"] for page in agent.follow(first) for row in page["runs"]]
    assert (len(first["runs"]), listed) == (10, [row["run"] for row in cli.json("log", "--runs")][1:])


def test_later_work_stays_also_on_neighbouring_lines(agent, other):
    other.save("a", TEXT, tags=["kept"])
    edit(agent, "a", "two", "2")
    agent.ok("update_file_description", file_name="a", tags=["agent's"])
    run = last_run(agent)
    edit(other, "a", "three", "3")
    other.ok("update_file_description", file_name="a", tags=["agent's", "later"])
    other.ok("rename_file", file_name="a", new_name="b")
    agent.ok("undo_changes", run=run)
    file = agent.ok("get_file", file_name="b")["file"]
    assert (file["code"], file["tags"]) == ("one\r\ntwo\r\n3\r\nארבע", ["later", "kept"])


def test_an_overlap_refuses_all_of_it_unless_partial(agent, other):
    for name in "ab":
        other.save(name, TEXT)
    change = agent.ok("replace_in_files", old_string="two", new_string="2")["change_id"]
    edit(other, "b", "2", "שתיים")
    before, refused = texts(agent), agent.call("undo_changes", change_id=change)
    assert (refused["error"], refused["names"], "partial=true" in refused["hint"]) == ("conflict", ["b"], True)
    preview = agent.ok("undo_changes", change_id=change, partial=True, dry_run=True)
    assert "\n-2\r\n+two\r\n" in preview.pop("diff")
    assert (preview, texts(agent)) == (
        {"ok": True, "undone": 1, "dry_run": True, "names": ["a"], "kept": ["b"]},
        before,
    )
    assert agent.ok("undo_changes", change_id=change, partial=True)["kept"] == ["b"]
    assert texts(agent) == before | {"a": TEXT}


@on_sqlite
@pytest.mark.parametrize(
    "later",
    [
        lambda other: other.ok("append_file", file_name="new", content="more"),
        lambda other: other.ok("update_file_description", file_name="new", description="mine"),
        lambda other: other.ok("create_note", file_name="new", content="mine"),
        lambda other: other.ok(
            "add_to_collection",
            collection_id=other.ok("create_collection", name="c")["collection"]["id"],
            file_name="new",
        ),
    ],
    ids=("text", "description", "note", "collection"),
)
def test_a_new_file_that_another_has_worked_on_is_not_taken_away(agent, other, later):
    change = agent.ok("save_file", file_name="new", code="text")["change_id"]
    later(other)
    assert agent.call("undo_changes", change_id=change)["names"] == ["new"]


@on_sqlite
def test_a_new_collection_or_board_that_another_has_filled_is_not_taken_away(agent, other):
    other.save("a", "text")
    made, board = agent.ok("create_collection", name="Set"), agent.ok("create_board", name="Board")
    run = last_run(agent)
    other.ok("add_to_collection", collection_id=made["collection"]["id"], file_name="a")
    other.ok("create_board_note", board_id=board["board"]["id"], content="mine")
    assert sorted(agent.call("undo_changes", run=run)["names"]) == [
        f"board {board['board']['id']}",
        f"collection {made['collection']['id']}",
    ]


@on_sqlite
def test_nothing_comes_back_under_a_name_or_title_that_has_been_taken(agent, runtime):
    def create():
        return (
            agent.ok("create_board_note", board_id=home, content="text", title="Title")["note"]["id"],
            agent.ok("create_board", name="Board")["board"]["id"],
            agent.ok("create_collection", name="Set")["collection"]["id"],
        )

    home, person = agent.ok("list_boards")["boards"][0]["id"], local_actor(runtime, via="web")
    note, board, collection = create()
    note_edits.trash(person, note)
    boards.delete(person, board)
    collections.delete(person, collection)
    create()
    answer = agent.ok("undo_changes", run=person.run, partial=True)
    assert sorted(answer["kept"]) == [f"board {board}", f"collection {collection}", f"note {note}"]


@on_sqlite
def test_of_two_files_that_had_one_name_only_one_comes_back(agent, other):
    for text in ("first", "second"):
        other.save("a", text)
        agent.ok("delete_file", file_name="a")
    answer = agent.ok("undo_changes", run=last_run(agent), partial=True)
    assert (answer["undone"], answer["kept"], len(texts(agent))) == (1, ["a"], 1)


@on_sqlite
def test_a_name_is_not_taken_from_a_file_whose_text_alone_is_undone(agent, other):
    other.save("a", "first")
    agent.ok("rename_file", file_name="a", new_name="b")
    other.save("a", "second")
    edit(agent, "a", "second", "2")
    assert agent.ok("undo_changes", run=last_run(agent), partial=True)["kept"] == ["b"]
    assert texts(agent) == {"a": "second", "b": "first"}


@on_sqlite
def test_a_renamed_collection_gets_its_name_back_unless_two_have_swapped_theirs(agent, runtime):
    ids = {name: agent.ok("create_collection", name=name)["collection"]["id"] for name in "abc"}
    person = local_actor(runtime, via="web")
    for first, old, new in (("a", "a", "spare"), ("b", "b", "a"), ("a", "spare", "b"), ("c", "c", "d")):
        collections.edit(person, ids[first], Draft({"name": (old, new)}, lambda _: None))
    assert len(agent.ok("undo_changes", run=person.run, partial=True)["kept"]) == 2
    listed = agent.ok("list_collections")["collections"]
    assert {each["name"]: each["id"] for each in listed} == {"b": ids["a"], "a": ids["b"], "c": ids["c"]}


@on_sqlite
def test_a_file_that_another_has_deleted_stays_deleted(agent, other):
    made = agent.ok("save_file", file_name="new", code="text")["change_id"]
    other.save("edited", "one")
    edited = edit(agent, "edited", "one", "two")
    other.save("as it was", "one")
    edit(agent, "as it was", "one", "two")
    edit(agent, "as it was", "two", "one")
    run = last_run(agent)
    for name in texts(other):
        other.ok("delete_file", file_name=name)
    assert agent.ok("undo_changes", change_id=made)["undone"] == 0
    assert agent.call("undo_changes", change_id=edited)["error"] == "conflict"
    assert (agent.ok("undo_changes", run=run, prefix="as it was")["undone"], texts(agent)) == (0, {})


@on_sqlite
@pytest.mark.parametrize(("limit", "enough"), [("BULK_FILES", 2), ("BULK_BYTES", 6)])
def test_an_undo_rewrites_up_to_its_limits_and_no_more(agent, monkeypatch, limit, enough):
    for name in "ab":
        agent.save(name, "one")
    change = agent.ok("replace_in_files", old_string="one", new_string="two")["change_id"]
    monkeypatch.setattr(limits, limit, enough - 1)
    assert agent.call("undo_changes", change_id=change)["error"] == "too_many_files"
    monkeypatch.setattr(limits, limit, enough)
    assert agent.ok("undo_changes", change_id=change)["undone"] == 2


@on_sqlite
def test_a_note_that_was_put_on_a_line_or_deleted_is_as_it_was(agent):
    agent.save("a", TEXT)
    note = agent.ok("create_note", file_name="a", content="on no line")["note"]["id"]
    for tool, arguments in (("update_note", {"line": 2}), ("delete_note", {})):
        agent.ok("undo_changes", change_id=agent.ok(tool, note_id=note, **arguments)["change_id"])
        assert agent.ok("list_notes", file_name="a")["notes"][0]["line_start"] is None
    assert agent.ok("list_changes")["changes"][-1]["kind"] == "note_restored"


@on_sqlite
def test_a_value_that_another_set_on_purpose_stays_even_if_it_is_the_same(agent, other):
    other.save("a", "text")
    change = agent.ok("delete_file", file_name="a")["change_id"]
    other.ok("restore_file", file_name="a")
    other.ok("delete_file", file_name="a")
    assert agent.call("undo_changes", change_id=change)["error"] == "conflict"


@on_sqlite
def test_changes_are_undone_one_after_another_and_a_second_time_does_nothing(agent):
    agent.save("a", "text", description="first")
    changes = [agent.ok("update_file_description", file_name="a", description=each)["change_id"] for each in "23"]
    for change in reversed(changes):
        assert agent.ok("undo_changes", change_id=change)["undone"] == 1
    again = agent.ok("undo_changes", change_id=changes[0], request_id="the same undo again")
    assert (again["undone"], agent.ok("get_file", file_name="a")["file"]["description"]) == (0, "first")


def test_names_that_were_swapped_or_reused_go_back(agent, other):
    for name in ("a", "b", "c", "d"):
        other.save(name, name)
    for old, new in (("a", "spare"), ("b", "a"), ("spare", "b"), ("d", "e")):
        agent.ok("rename_file", file_name=old, new_name=new)
    agent.ok("delete_file", file_name="c")
    agent.save("c", "another")
    run = last_run(agent)
    other.save("d", "took its name")
    assert other.ok("undo_changes", run=run, partial=True)["kept"] == ["e"]
    assert texts(agent) == {"a": "a", "b": "b", "c": "c", "d": "took its name", "e": "d"}


@on_sqlite
def test_a_prefix_undoes_those_files_and_their_notes_alone(agent):
    made = agent.ok("create_collection", name="stays")["collection"]["id"]
    for name in ("in/a", "out/a"):
        agent.save(name, "text")
        agent.ok("create_note", file_name=name, content="a note")
        agent.ok("add_to_collection", collection_id=made, file_name=name)
    agent.ok("create_board", name="stays")
    assert agent.ok("undo_changes", run=last_run(agent), prefix="in/")["undone"] == 3
    assert (texts(agent), len(agent.ok("list_boards")["boards"])) == ({"out/a": "text"}, 2)


@on_sqlite
def test_a_moved_note_goes_back_to_where_its_line_is_now(agent, other):
    other.save("a", TEXT)
    note = other.ok("create_note", file_name="a", content="on two", line=2)["note"]["id"]
    change = agent.ok("update_note", note_id=note, line=4)["change_id"]
    edit(other, "a", "one", "zero\r\none")
    agent.ok("undo_changes", change_id=change)
    assert agent.ok("list_notes", file_name="a")["notes"][0]["line_start"] == 3


def test_a_deleted_board_and_collection_come_back_with_their_ids_and_order(agent, runtime, cli):
    board = agent.ok("create_board", name="Board")["board"]["id"]
    agent.ok("create_board_note", board_id=board, content="a note", title="Title")
    made = agent.ok("create_collection", name="Set", description="about")["collection"]["id"]
    for name in "bac":
        agent.save(name, "text")
        agent.ok("add_to_collection", collection_id=made, file_name=name, note=name)
    agent.ok("remove_from_collection", collection_id=made, file_name="b")
    items, person = agent.ok("get_collection_items", collection_id=made), local_actor(runtime, via="web")
    boards.delete(person, board)
    collections.delete(person, made)
    accounts.set_instructions(person, "new")
    assert agent.call("undo_changes", run=person.run)["error"] == "cannot_undo"
    cli.ok("undo", person.run)
    assert agent.ok("get_collection_items", collection_id=made)["items"] == items["items"]
    assert (agent.ok("list_board_notes", board_id=board)["count"], cli.ok("instructions", "show")) == (1, b"")
    assert agent.ok("add_to_collection", collection_id=made, file_name="b")["added"]


@on_sqlite
def test_an_attachment_gets_its_bytes_back_and_is_never_merged(agent, cli):
    pictures = [b"\x89PNG\r\n\x1a\n\0" + bytes([number]) for number in range(3)]
    changes = [cli.json("put", "a.png", input=data)["change_id"] for data in pictures]
    assert agent.call("undo_changes", change_id=changes[1])["error"] == "conflict"
    agent.ok("undo_changes", change_id=changes[2])
    assert cli.ok("cat", "a.png") == pictures[1]


@on_sqlite
def test_what_cannot_be_undone_is_refused_with_the_reason(agent, cli, small):
    names = [f"{'ש' * 100}/{number}" for number in range(20)]
    change = agent.ok("edit_files", files=[{"file_name": name, "code": "1"} for name in names])["change_id"]
    agent.ok("replace_in_files", old_string="1", new_string="2")
    assert small.call("undo_changes", change_id=change)["names"][0] == names[0]
    assert small.ok("undo_changes", change_id=change, partial=True, dry_run=True)["kept_count"] == 20
    agent.ok("delete_file", file_name=names[0])
    cli.ok("purge", "--yes")
    purge = agent.ok("list_changes")["changes"][-1]["change_id"]
    sent = [{}, {"run": "a", "change_id": "b"}, {"run": change}, {"change_id": "\0"}, {"change_id": purge}]
    errors = [agent.call("undo_changes", **each)["error"] for each in sent]
    assert errors == ["change_id_or_run", "not_found", "not_found", "not_found", "cannot_undo"]


@on_sqlite
def test_the_command_lists_runs_and_undoes_one(agent, cli):
    cli.put("a", "mine\n")
    edit(agent, "a", "mine", "the agent's")
    run = cli.json("log", "--runs")[0]["run"]
    assert [row["kind"] for row in cli.json("log", "--run", run)] == ["edited"]
    assert b"would undo  a" in cli.ok("undo", run, "--dry-run")
    way_back = cli.ok("undo", run).split()[-1].decode()
    assert cli.ok("cat", "a") == b"mine\n"
    cli.put("a", "changed again\n")
    assert "--partial" not in (refusal := cli.refused("undo", way_back)) and "See a." in refusal
    assert b"Kept, since other changes are in the way: 1." in cli.ok("undo", way_back, "--partial")


def test_an_item_that_someone_added_again_keeps_their_folder(agent, connect):
    agent.save("a.md", "a")
    item = {"collection_id": agent.ok("create_collection", name="Reading")["collection"]["id"], "file_name": "a.md"}
    agent.ok("add_to_collection", folder="first", **item)
    removal = connect().ok("remove_from_collection", **item)
    agent.ok("add_to_collection", folder="later", **item)
    agent.ok("undo_changes", change_id=removal["change_id"])
    (kept,) = agent.ok("get_collection_items", collection_id=item["collection_id"])["items"]
    assert kept["folder"] == "later"
