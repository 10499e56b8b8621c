"""Shared folders, and connections that are confined to a folder. `test_isolation` shows what they cannot reach."""

from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest

from tests.agents import over_http
from tests.commands import plant, tree
from tests.notes import note_guard
from tests.processes import forked_stdio

on_sqlite = pytest.mark.database("sqlite")
NOTES = "/shared/owner/notes/"
PLAN = f"{NOTES}plan.md"


@pytest.fixture
def dana(connect, agent, cli):
    """She may write in the owner's notes/, and read docs/."""
    dana = connect("dana", client="hers")
    for name in ("notes/plan.md", "docs/guide.md", "notes-private/plan.md"):
        agent.save(name, "# Plan\nwater the ferns\n")
    cli.ok("share", "notes", "dana", "--write")
    cli.ok("share", "docs/", "dana")
    return dana


def test_a_shared_folder_works_in_every_file_tool_and_history_names_its_authors(dana, agent):
    dana.ok("edit_file", file_name=PLAN, old_string="ferns", new_string="roses")
    note = dana.ok("create_note", file_name=PLAN, content="done", line=2)["note"]["id"]
    agent.ok("update_note", note_id=note, content="thanks", **note_guard(agent, note))
    dana.save(f"{NOTES}new/code.py", "def water(): pass")
    assert dana.ok("replace_in_files", old_string="water", new_string="feed", file_pattern=f"{NOTES}**")["counts"] == {
        f"{NOTES}new/code.py": 1,
        PLAN: 1,
    }
    dana.ok("rename_file", file_name=f"{NOTES}new/", new_name=f"{NOTES}old/")
    assert dana.ok("list_files", prefix=NOTES, names_only=True)["names"] == ["old/code.py", "plan.md"]
    assert dana.ok("list_files", prefix="/shared/", depth=2)["folders"] == {"owner/docs/": 1, "owner/notes/": 2}
    assert dana.ok("list_files")["total"] == 3
    assert dana.ok("grep_files", query="roses", file_pattern="/shared/*/**/*.md", output="files")["counts"] == {PLAN: 1}
    assert dana.ok("find_symbol", name="feed", file_pattern=NOTES)["definitions"][0]["path"] == f"{NOTES}old/code.py"
    assert dana.ok("get_note", note_id=note)["note"]["content"] == "thanks"
    assert agent.text("notes/plan.md") == "# Plan\nfeed the roses\n"
    authors = [version["author"] for version in agent.ok("list_versions", file_name="notes/plan.md")["versions"]]
    assert authors == [{"user": "dana", "via": "hers"}] * 2 + [{"user": "owner", "via": "test-client"}]


@on_sqlite
def test_search_and_the_primer_include_it(dana):
    dana.save("mine.md", "ferns and moss")
    found = {row["file_name"] for row in dana.ok("search", query="ferns")["results"]}
    assert found == {"mine.md", PLAN, "/shared/owner/docs/guide.md"}
    assert f"- /shared/owner/docs/ (read only)\n- {NOTES}\n" in dana.ok("get_primer")["primer"]


def test_the_owner_sees_anothers_run_and_undoes_their_own_part_of_it(dana, agent):
    entries = [{"file_name": name, "code": "new"} for name in ("one.md", f"{NOTES}two.md", "three.md")]
    written = dana.ok("edit_files", files=entries)["files"]
    assert [file["file_name"] for file in written] == [entry["file_name"] for entry in entries]
    (hers,) = (run for run in dana.ok("list_changes", by_run=True)["runs"] if run["author"]["user"] == "dana")
    in_feed = {row["file_name"] for row in dana.ok("list_changes", run=hers["run"])["changes"]}
    assert in_feed == {entry["file_name"] for entry in entries}
    seen = agent.ok("list_changes", by_run=True)["runs"][0]
    assert (seen["run"], seen["file_count"], hers["file_count"]) == (hers["run"], 1, 3)
    change = agent.ok("undo_changes", run=seen["run"])["change_id"]
    assert (dana.call("get_file", file_name=f"{NOTES}two.md")["found"], dana.text("one.md")) == (False, "new")
    agent.ok("undo_changes", change_id=change)
    assert dana.ok("undo_changes", run=hers["run"])["undone"] == 3


@on_sqlite
def test_a_write_without_the_right_says_which_right_is_missing(dana, agent):
    guide = "/shared/owner/docs/guide.md"
    change = agent.ok("append_file", file_name="docs/guide.md", content="more")["change_id"]
    note = agent.ok("create_note", file_name="docs/guide.md", content="a note")["note"]["id"]
    dana.save("mine.md", "text")
    made = dana.ok("create_collection", name="Set")["collection"]["id"]
    refused = {
        "read_only": [
            dana.call("append_file", file_name=guide, content="more"),
            dana.call("rename_file", file_name=PLAN, new_name="/shared/owner/docs/"),
            dana.call("replace_in_files", old_string="ferns", new_string="", file_pattern="/shared/owner/"),
            dana.call("delete_note", note_id=note),
            dana.call("undo_changes", change_id=change),
        ],
        "other_owner": [
            dana.call("rename_file", file_name=PLAN, new_name="plan.md"),
            dana.call("rename_file", file_name="mine.md", new_name=NOTES),
            dana.call("add_to_collection", collection_id=made, file_name=PLAN),
        ],
        "not_found": [
            dana.call("save_file", file_name=f"/shared/{name}/plan.md", code="text")
            for name in ("owner/notes-private", "owner", "nobody/notes", "dana/notes")
        ],
    }
    assert {code: {each["error"] for each in answers} for code, answers in refused.items()} == {
        code: {code} for code in refused
    }


def test_unsharing_holds_at_once_for_cursors_indexes_and_retries(dana, agent, cli):
    write = {"file_name": PLAN, "content": "filler\n" * 3_000, "request_id": "one request of hers"}
    file_id = dana.ok("append_file", **write)["file"]["id"]
    rest = dana.call("get_file", file_name=PLAN, max_bytes=8_000)["next"]
    assert len(dana.ok("search", query="ferns")["results"]) == 2
    assert dana.ok("grep_files", query="ferns", file_pattern=NOTES)["total"] == 1
    cli.ok("unshare", "notes/", "dana")
    assert (dana.send(rest), dana.call("get_file", file_id=file_id)) == ({"found": False},) * 2
    assert len(dana.ok("search", query="ferns")["results"]) == 1
    assert dana.ok("grep_files", query="ferns", file_pattern=NOTES)["total"] == 0
    assert dana.call("append_file", **write)["error"] == "not_found"
    cli.ok("share", "notes", "dana", "--write")
    assert dana.ok("append_file", **write)["replayed"]
    agent.ok("delete_file", file_name="notes/plan.md")
    cli.ok("purge", "--yes")
    assert dana.ok("append_file", **write) == {"ok": True, "purged": True, "replayed": True}


@on_sqlite
def test_a_file_that_moves_in_is_created_and_one_that_moves_out_is_deleted(dana, agent):
    cursor = dana.ok("list_changes", prefix=NOTES)["cursor"]
    change = agent.ok("rename_file", file_name="notes-private/plan.md", new_name="notes/second.md")["change_id"]
    agent.ok("rename_file", file_name="notes/plan.md", new_name="notes-private/first.md")
    rows = dana.ok("list_changes", prefix=NOTES, cursor=cursor)["changes"]
    assert [(row["kind"], row["file_name"], row.get("old_name")) for row in rows] == [
        ("created", f"{NOTES}second.md", None),
        ("deleted", PLAN, None),
    ]
    assert dana.call("undo_changes", change_id=change)["names"] == [f"{NOTES}second.md"]


@on_sqlite
def test_the_commands_list_shares_and_refuse_what_makes_no_sense(dana, cli):
    assert cli.json("share", "--user", "dana") == [
        {"scope": "read", "user": "dana", "folder": "/shared/owner/docs/"},
        {"scope": "write", "user": "dana", "folder": NOTES},
    ]
    assert cli.ok("cat", PLAN, "--user", "dana") == b"# Plan\nwater the ferns\n"
    assert "user_not_found" in cli.refused("share", "notes", "nobody")
    assert "share_with_self" in cli.refused("share", "notes", "owner")
    assert "top one" in cli.refused("share", "/", "dana")
    assert "Only its owner" in cli.refused("share", NOTES, "owner", "--user", "dana")
    assert "not_shared" in cli.refused("unshare", "notes/deeper", "dana")


@on_sqlite
def test_a_shared_folder_is_synced_until_it_is_unshared(dana, agent, cli, tmp_path):
    folder = plant(tmp_path / "hers", {"new.md": b"hers"})
    sync = ("sync", "--once", folder, "--prefix", NOTES, "--user", "dana")
    cli.ok(*sync)
    agent.ok("rename_file", file_name="notes/plan.md", new_name="notes-private/moved.md")
    cli.ok(*sync)
    assert (agent.text("notes/new.md"), (folder / "plan.md").exists()) == ("hers", False)
    cli.ok("unshare", "notes", "dana")
    before = tree(folder)
    assert ("No such folder is shared" in cli.refused(*sync), tree(folder)) == (True, before)


@on_sqlite
def test_a_confined_connection_works_in_its_folder_and_is_told_where_that_is(dana, agent, settings, url, cli):
    secret = cli.ok("token", "create", "--write", "--prefix", f"{NOTES}sub", "--user", "dana").decode().strip()
    with forked_stdio(settings, "--prefix", "notes") as local, over_http(f"{url}/mcp", secret) as remote:
        remote.save(f"{NOTES}sub/a.md", "text")
        assert local.ok("list_files", names_only=True)["names"] == ["notes/plan.md", "notes/sub/a.md"]
        assert remote.ok("list_files", names_only=True)["names"] == [f"{NOTES}sub/a.md"]
        assert "only notes/" in local.ok("get_primer")["primer"]
        refused = [
            local.call("save_file", file_name="notes-private/new.md", code="text"),
            local.call("delete_file", file_name="notes-private/plan.md"),
            local.call("rename_file", file_name="notes/plan.md", new_name="plan.md"),
            local.call("rename_file", file_name="notes/", new_name="elsewhere/"),
            local.call("create_note", file_name="docs/guide.md", content="a note"),
            local.call("create_board", name="Board"),
            remote.call("append_file", file_name=PLAN, content="more"),
            remote.call("save_file", file_name="hers.md", code="text"),
        ]
    assert {each["error"] for each in refused} == {"outside_prefix"}
    assert "invalid_file_name" in cli.refused("token", "create", "--prefix", "../notes")


@pytest.mark.slow
def test_eight_processes_of_two_users_lose_no_write_to_one_file(dana, agent, settings, times):
    rounds, places = times(3, 40), {"owner": "notes/plan.md", "dana": PLAN}

    def write(number, user, process):
        for turn in range(rounds):
            mark = f"{number}.{turn};"
            entries = [{"file_name": places[user], "edits": [{"old_string": "# Plan", "new_string": f"# Plan{mark}"}]}]
            # Hers then lock two owners, whom the owner's own writes and the other order must not deadlock with.
            process.ok("edit_files", files=[*entries, {"file_name": mark, "code": "own"}][:: 1 if turn % 2 else -1])

    with ExitStack() as stack, ThreadPoolExecutor(8) as pool:
        users = [*places] * 4
        started = pool.map(lambda user: stack.enter_context(forked_stdio(settings, "--user", user)), users)
        list(pool.map(write, range(8), users, list(started)))
    marks = agent.text("notes/plan.md").removeprefix("# Plan").split(";")[:-1]
    assert sorted(marks) == sorted(f"{number}.{turn}" for number in range(8) for turn in range(rounds))


@on_sqlite
def test_unsharing_names_the_share_through_which_the_user_still_gets_in(dana, user, cli):
    cli.ok("share", "notes/inner", user("third").name)
    cli.ok("share", "notes/inner", "dana")
    assert cli.run("unshare", "notes/inner", "dana").stderr == "notes/ is still shared with dana.\n"
    assert cli.run("unshare", "notes", "dana").stderr == ""
