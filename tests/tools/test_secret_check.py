"""A tool's write that adds a credential is refused. A person can still store one."""

import pytest

from codekeeper import Keeper
from tests.credentials import sample, samples
from tests.notes import board_note

on_sqlite = pytest.mark.database("sqlite")
KEY = sample()


def test_each_kind_is_refused_with_its_line_and_never_its_value(agent):
    for kind, value in samples().items():
        refusal = agent.call("save_file", file_name="a.md", code=f"one\ntwo\nkey: {value}\n")
        assert (refusal["error"], refusal["line"], refusal["kind"]) == ("secret_detected", 3, kind)
        assert value[-12:] not in str(refusal)
    assert agent.ok("list_files")["total"] == 0


@on_sqlite
def test_no_write_tool_adds_one(agent):
    file = agent.save("a.md", "# Title\ntext\n")
    named = {"file_name": "a.md"}
    pair = {"old_string": "text", "new_string": KEY}
    note = {"note_id": board_note(agent, "text")["id"]}
    collection = {"collection_id": agent.ok("create_collection", name="kit")["collection"]["id"]}
    cursor = agent.ok("list_changes")["cursor"]
    calls = [
        ("edit_file", named | pair),
        ("edit_file", named | pair | {"dry_run": True}),
        ("edit_files", {"files": [{"file_name": "b.md", "code": "fine"}, named | {"edits": [pair]}]}),
        ("replace_in_files", pair),
        ("append_file", named | {"content": KEY}),
        (
            "replace_part",
            named | {"section": "Title", "content": KEY, "expected_content_sha256": file["content_sha256"]},
        ),
        ("set_value", named | {"key": "token", "value": f'"{KEY}"'}),
        ("update_file_description", named | {"description": KEY}),
        ("update_file_description", named | {"tags": [KEY]}),
        ("rename_file", named | {"new_name": KEY}),
        ("create_note", named | {"content": KEY}),
        ("update_note", note | {"content": KEY}),
        ("update_note", note | {"title": KEY}),
        ("note_str_replace", note | pair),
        ("create_board", {"name": KEY}),
        ("add_to_collection", collection | named | {"note": KEY}),
    ]
    for tool, arguments in calls:
        refusal = agent.call(tool, **arguments)
        assert (refusal.get("error"), KEY in str(refusal)) == ("secret_detected", False), tool
    assert KEY not in str(agent.call("save_file", file_name=KEY, code=KEY))
    assert agent.ok("list_changes", cursor=cursor)["changes"] == []


@on_sqlite
def test_a_person_can_store_one_and_an_agent_can_then_edit_the_file_and_undo(agent, cli):
    cli.put("a.md", f"key: {KEY}\nnote\n")
    agent.ok("edit_file", file_name="a.md", old_string="note", new_string="changed")
    assert agent.call("append_file", file_name="a.md", content=sample(seed=1))["error"] == "secret_detected"
    removal = agent.ok("edit_file", file_name="a.md", old_string=KEY, new_string="gone")
    agent.ok("undo_changes", change_id=removal["change_id"])
    assert agent.text("a.md") == f"key: {KEY}\nchanged\n"


@on_sqlite
def test_a_setting_turns_the_check_off(settings):
    with Keeper(**settings.model_dump(exclude_unset=True), secret_check=False) as keeper:
        assert keeper.call("save_file", file_name="a.md", code=KEY)["ok"]


def test_sharing_a_folder_names_the_files_that_hold_one(agent, cli, user, visitor):
    user("dana")
    cli.put("team/now.md", f"\n{KEY}")
    cli.put("team/once.md", KEY)
    cli.put("team/once.md", "clean")
    cli.put("private/other.md", KEY)
    told = cli.run("share", "team", "dana").stderr
    assert told.startswith("team/now.md holds a secret on line 2: GitHub token.\n`codekeeper redact`")
    with_history = cli.json("share", "team", "dana", "--with-history")["secrets"]
    assert [(each["file_name"], each["line"]) for each in with_history] == [("team/now.md", 2), ("team/once.md", None)]
    owner = visitor()
    page = owner.get(owner.post("/settings/sharing", folder="team", user="dana").headers["location"]).text
    assert ("now.md" in page, "GitHub token" in page, KEY in page) == (True, True, False)
