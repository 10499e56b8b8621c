from unittest.mock import ANY

import pytest

from tests import worst
from tests.agents import rejoin
from tests.notes import WORST_LABEL

sqlite_only = pytest.mark.database("sqlite")

WORST_FOLDER = "😀" * 80


def new_collection(agent, name="Release", **more):
    return {"collection_id": agent.ok("create_collection", name=name, **more)["collection"]["id"]}


def names(answers):
    return [row["file_name"] for answer in answers for row in answer.get("items", ())]


def test_a_file_is_in_a_collection_once_and_keeps_what_is_left_out(agent):
    it = new_collection(agent, description="ערכה\x00")
    agent.save("a.py", "x", description="Deploys")
    agent.save("b.py", "x")
    answer = {"ok": True, **it, "file_name": "a.py", "added": False, "updated": False}
    assert agent.call("add_to_collection", **it, file_name="a.py", note="first\x00") == answer | {
        "added": True,
        "change_id": ANY,
    }
    assert agent.call("add_to_collection", **it, file_name="a.py", folder="bin") == answer | {
        "updated": True,
        "change_id": ANY,
    }
    assert agent.call("add_to_collection", **it, file_name="a.py", folder="bin ") == answer
    agent.ok("add_to_collection", **it, file_name="b.py")

    item = {"id": ANY, "file_name": "a.py", "folder": "bin", "note": "first\x00", "description": "Deploys"}
    assert agent.call("get_collection_items", **it, folder="bin") == {
        "ok": True,
        "items": [item | {"added_at": ANY, "is_file_active": True}],
        "page": 1,
        "per_page": 50,
        "total_items": 1,
    }
    collection = {"id": it["collection_id"], "name": "Release", "description": "ערכה\x00", "items_count": 2}
    collection |= {"folders": ["bin"], "created_at": ANY, "updated_at": ANY}
    assert agent.call("get_collection", **it) == {"ok": True, "collection": collection}
    assert agent.call("list_collections") == {"ok": True, "count": 1, "collections": [collection]}


def test_an_item_follows_its_file_and_can_be_removed_from_the_trash(agent):
    it = new_collection(agent)
    agent.save("a.py", "old")
    agent.ok("add_to_collection", **it, file_name="a.py", note="old")
    agent.ok("rename_file", file_name="a.py", new_name="b.py")
    agent.ok("delete_file", file_name="b.py")
    agent.save("b.py", "new")
    agent.ok("add_to_collection", **it, file_name="b.py", note="new")
    rows = agent.rows("items", "get_collection_items", **it)
    assert [(row["file_name"], row["is_file_active"]) for row in rows] == [("b.py", False), ("b.py", True)]
    removed = [agent.call("remove_from_collection", **it, file_name="b.py") for _ in range(3)]
    assert [answer.get("note") or answer["error"] for answer in removed] == ["new", "old", "not_in_collection"]
    assert agent.text("b.py") == "new"


def test_removing_an_item_between_pages_skips_none(agent):
    it = new_collection(agent)
    for name in "abcde":
        agent.save(name, "x")
        agent.ok("add_to_collection", **it, file_name=name)
    assert names(agent.follow(agent.call("get_collection_items", **it, per_page=2, page=2))) == list("cde")
    assert agent.ok("get_collection_items", **it, per_page=200, page=10**12)["items"] == []
    first = agent.call("get_collection_items", **it, per_page=2)
    agent.ok("remove_from_collection", **it, file_name="a")
    pages = agent.follow(first)
    assert (names(pages), [answer["page"] for answer in pages]) == (list("abcde"), [1, 2, 3])


@sqlite_only
def test_bad_input_and_another_users_collection_are_refused(agent, connect):
    it, dana = new_collection(agent), connect("dana")
    for caller in (agent, dana):
        caller.save("a.py", "x")
    item = it | {"file_name": "a.py"}
    for code, caller, tool, arguments in [
        ("collection_exists", agent, "create_collection", {"name": " Release"}),
        ("missing_name", agent, "create_collection", {"name": ""}),
        ("name_too_long", agent, "create_collection", {"name": "x" * 81}),
        ("description_too_long", agent, "create_collection", {"name": "x", "description": "x" * 501}),
        ("file_not_found", agent, "add_to_collection", item | {"file_name": "b.py"}),
        ("folder_too_long", agent, "add_to_collection", item | {"folder": "x" * 81}),
        ("invalid_folder", agent, "add_to_collection", item | {"folder": "a\x00"}),
        ("note_too_long", agent, "add_to_collection", item | {"note": "x" * 501}),
        ("collection_not_found", agent, "get_collection", {"collection_id": "\x00"}),
        ("collection_not_found", dana, "get_collection", it),
        ("collection_not_found", dana, "get_collection_items", it),
        ("collection_not_found", dana, "add_to_collection", item),
        ("collection_not_found", dana, "remove_from_collection", item),
    ]:
        assert caller.call(tool, **arguments).get("error") == code
    assert [row["items_count"] for row in agent.rows("collections", "list_collections")] == [0]
    assert dana.rows("collections", "list_collections") == []


@pytest.fixture
def folders(agent):
    """Those of a collection that has more than one answer holds."""
    folders = [f"{index:02}{WORST_FOLDER[2:]}" for index in range(40)]
    it = new_collection(agent, WORST_LABEL, description=worst.DESCRIPTION)
    for folder in reversed(folders):
        agent.ok("add_to_collection", **it, file_name=agent.save(folder[:2], "x")["file_name"], folder=folder)
    return folders


def folders_from(agent, answer):
    return [folder for piece in agent.follow(answer) for folder in piece["collection"]["folders"]]


@sqlite_only
def test_list_collections_fits_in_the_worst_case(small, folders):
    for name in "abc":
        new_collection(small, name, description=worst.DESCRIPTION)
    stub, *rest = small.rows("collections", "list_collections", limit=2)
    assert [row["name"] for row in rest] == list("abc")
    assert stub["truncation_reason"] == "byte_budget"
    assert folders_from(small, small.send(stub["next"])) == folders


@sqlite_only
def test_get_collection_fits_in_the_worst_case(agent, small, folders):
    padded = agent.ok("list_collections")["collections"][0]["id"] + " " * 9_000
    assert folders_from(small, small.call("get_collection", collection_id=padded)) == folders


@sqlite_only
def test_get_collection_items_fits_in_the_worst_case(described, small):
    it, description = new_collection(small), worst.DESCRIPTION * 10
    for name in (worst.NAME, "b"):
        described(name, "x", description)
        small.ok("add_to_collection", **it, file_name=name, folder=WORST_FOLDER, note=worst.DESCRIPTION)
    rows = small.rows("items", "get_collection_items", **it, folder=WORST_FOLDER + " " * 9_000)
    assert [row["file_name"] for row in rows] == [worst.NAME, "b"]
    assert rejoin(small.follow(small.send(rows[0]["next"]))) == description


@sqlite_only
def test_create_collection_fits_in_the_worst_case(small):
    collection = small.ok("create_collection", name=WORST_LABEL, description=worst.DESCRIPTION)["collection"]
    assert collection["description"] == worst.DESCRIPTION


@sqlite_only
def test_add_to_collection_fits_in_the_worst_case(small):
    small.save(worst.NAME, "x")
    assert small.ok("add_to_collection", **new_collection(small), file_name=worst.NAME)["file_name"] == worst.NAME


@sqlite_only
def test_remove_from_collection_fits_in_the_worst_case(small):
    item = new_collection(small) | {"file_name": small.save(worst.NAME, "x")["file_name"]}
    small.ok("add_to_collection", **item, folder=WORST_FOLDER, note=worst.DESCRIPTION)
    assert small.ok("remove_from_collection", **item)["note"] == worst.DESCRIPTION


def test_a_blank_folder_or_note_stays_and_clear_takes_it_away(agent):
    item = new_collection(agent) | {"file_name": agent.save("a", "x")["file_name"]}

    def after(**arguments):
        agent.ok("add_to_collection", **item, **arguments)
        (row,) = agent.ok("get_collection_items", collection_id=item["collection_id"])["items"]
        return row["folder"], row["note"]

    assert after(folder="drafts", note="why") == after(folder="", note="") == ("drafts", "why")
    assert agent.call("add_to_collection", **item, folder="x", clear=["folder"])["error"] == "folder_and_clear"
    assert [after(clear=["folder"]), after(clear=["note"])] == [("", "why"), ("", "")]
