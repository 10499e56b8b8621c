from dataclasses import replace

import pytest

from codekeeper.core.actors import local_actor
from codekeeper.core.repo_admin import RepoAdmin
from codekeeper.store.admin.repos import find_repo, update_repo
from tests import worst
from tests.notes import WORST_LABEL, WORST_TEXT, text_from, text_of_row
from tests.origins import Origin

sqlite_only = pytest.mark.database("sqlite")

MAIN = {"repo_name": "app", "repo_path": "src/main.py"}
LONGEST = [{"repo_name": "app", "repo_path": f"{letter}{worst.NAME[1:]}"} for letter in "abcd"]


@pytest.fixture
def origin(tmp_path):
    origin = Origin(tmp_path / "origin")
    paths = ["src/main.py", ".env", "x" * 1_025, *(place["repo_path"] for place in LONGEST)]
    origin.commit(dict.fromkeys(paths, "x"))
    return origin


@pytest.fixture(autouse=True)
def admin(runtime, user, origin):
    admin = RepoAdmin(local_actor(runtime, via="test"))
    admin.add("app", origin.url)
    return admin


def test_a_note_is_its_authors_own_and_outlives_the_file(agent, connect, admin, origin):
    dana = connect("dana")
    admin.share("app", ["dana"])
    note = dana.ok("create_repo_note", repo_name=" app", repo_path="./src//main.py", content="why?", title="t")["note"]
    assert (
        agent.ok("list_repo_notes", **MAIN)["notes"] == agent.ok("list_repo_note_paths", repo_name="app")["paths"] == []
    )
    origin.commit({"src/main.py": None})
    admin.sync("app")

    assert dana.call("list_repo_notes", **MAIN) == {"ok": True, "target": "repo", **MAIN, "count": 1, "notes": [note]}
    assert dana.call("get_note", note_id=note["id"]) == {
        "ok": True,
        "note": note,
        "version": 1,
        "target": "repo",
        **MAIN,
    }
    assert dana.ok("list_repo_note_paths", repo_name="app")["paths"] == [{"repo_path": "src/main.py", "note_count": 1}]
    assert dana.call("create_repo_note", **MAIN, content="x")["error"] == "repo_file_not_found"
    dana.ok("delete_note", note_id=note["id"])
    assert dana.ok("list_repo_note_paths", repo_name="app")["paths"] == []


@sqlite_only
def test_a_note_needs_a_file_that_the_caller_may_read(agent, connect):
    dana = connect("dana")
    for code, caller, place in [
        ("repo_not_found", dana, MAIN),
        ("repo_not_found", agent, MAIN | {"repo_name": "other"}),
        ("repo_file_not_found", agent, MAIN | {"repo_path": "src/mian.py"}),
        ("repo_file_not_found", agent, MAIN | {"repo_path": "src"}),
        ("repo_file_not_found", agent, MAIN | {"repo_path": ""}),
        ("path_denied", agent, MAIN | {"repo_path": ".env"}),
        ("path_denied", agent, MAIN | {"repo_path": ".env.missing"}),
        ("invalid_repo_path", agent, MAIN | {"repo_path": "x" * 1_025}),
    ]:
        assert caller.call("create_repo_note", **place, content="x")["error"] == code
        assert caller.call("list_repo_notes", **place)["error"] == code
    assert dana.call("list_repo_note_paths", repo_name="app")["error"] == "repo_not_found"


@sqlite_only
def test_a_note_is_hidden_while_its_file_cannot_be_read(runtime, connect, admin):
    dana = connect("dana")
    admin.share("app", ["dana"])
    it = {"note_id": dana.ok("create_repo_note", **MAIN, content="quoted code", title="quoted")["note"]["id"]}

    def ways_in():
        answers = [dana.call("get_note", **it), dana.call("get_note_version", **it, version=1)]
        answers += [dana.call("update_note", **it, color="pink"), dana.call("list_repo_notes", **MAIN)]
        lists = [dana.call("search_notes", query="quoted"), dana.call("list_repo_note_paths", repo_name="app")]
        return [answer["ok"] for answer in answers] + [bool(answer.get("count")) for answer in lists]

    admin.share("app", ["dana"], shared=False)
    assert not any(ways_in())
    admin.share("app", ["dana"])
    assert all(ways_in())
    with runtime.store.transaction() as connection:
        update_repo(connection, replace(find_repo(connection, "app"), secret_patterns=("main.*",)))
    assert not any(ways_in())


@sqlite_only
def test_create_repo_note_fits_in_the_worst_case(small):
    note = small.ok("create_repo_note", **LONGEST[0], content=WORST_TEXT, title=WORST_LABEL)["note"]
    assert text_from(small, small.call("get_note", note_id=note["id"])) == WORST_TEXT


@sqlite_only
def test_list_repo_notes_fits_in_the_worst_case(small):
    small.ok("create_repo_note", **LONGEST[0], content=WORST_TEXT, title=WORST_LABEL)
    small.ok("create_repo_note", **LONGEST[0], content="short")
    rows = small.rows("notes", "list_repo_notes", repo_name="app", repo_path="./" * 1_500 + LONGEST[0]["repo_path"])
    assert [text_of_row(small, row) for row in rows] == [WORST_TEXT, "short"]


@sqlite_only
def test_list_repo_note_paths_fits_in_the_worst_case(small):
    for place in LONGEST:
        small.ok("create_repo_note", **place, content="x")
    rows = small.rows("paths", "list_repo_note_paths", repo_name="app" + " " * 9_000)
    assert [row["repo_path"] for row in rows] == [place["repo_path"] for place in LONGEST]
