"""A change is data: any write can be shown without being made, and stored to be made later."""

from dataclasses import fields

import pytest

from codekeeper.core import accounts, boards, collections, edits, moves, note_edits
from codekeeper.core.actors import local_actor
from codekeeper.core.changes.commit import rehearse, store_change
from codekeeper.core.changes.steps import Change
from codekeeper.core.files import Labels
from codekeeper.store.content.files import LABELS
from codekeeper.store.content.notes import Target
from codekeeper.store.database import Stale
from tests import backup_zips
from tests.agents import is_write
from tests.commands import plant
from tests.rows import everything
from tests.worlds import World

on_sqlite = pytest.mark.database("sqlite")
NOT_CONTENT = ("usage", "rate_windows")


@on_sqlite
@pytest.mark.slow
def test_every_write_tool_shows_in_a_dry_run_what_it_then_does(agent, runtime, tmp_path):
    world = World(agent, runtime, tmp_path)
    for tool in (each for each in agent.tools.values() if is_write(each)):
        before = everything(runtime, but=NOT_CONTENT)
        answers = [
            (each, agent.call(tool.name, **each, dry_run=True)) for each in world.argument_sets(tool.input_schema)
        ]
        effective = [(each, answer) for each, answer in answers if answer.get("diff", answer.get("dry_run"))]
        assert effective, tool.name
        arguments, answer = effective[0]
        assert (answer["dry_run"], "change_id" in answer) == (True, False), tool.name
        assert everything(runtime, but=NOT_CONTENT) == before, tool.name
        assert "change_id" in agent.ok(tool.name, **arguments), tool.name
        world.renew()
        # So that there is something to restore, and something to add.
        agent.ok("update_note", note_id=world.values["note_id"], content="a needle, changed")
        world.values |= {"folder": "other", "name": f"new {tool.name}"}


@on_sqlite
def test_a_dry_run_says_in_words_what_no_diff_shows(agent):
    agent.save("a.md", "text\n", tags=["old"])
    agent.save("b.md", "[[a]]\n")

    def shown(tool, **arguments):
        return agent.ok(tool, **arguments, dry_run=True)["diff"]

    assert shown("delete_file", file_name="a.md") == "Delete a.md\n"
    assert shown("update_file_description", file_name="a.md", tags=["חדש"]) == 'Set the tags of a.md to "חדש"\n'
    renamed = shown("rename_file", file_name="a.md", new_name="c.md", update_links=True)
    assert renamed.startswith("Rename a.md to c.md\n--- a/b.md\n")
    assert renamed.endswith("-[[a]]\n+[[c]]\n")
    assert shown("create_note", file_name="a.md", content="why?\n").startswith("Create a note on a.md\n")
    assert shown("create_board", name="Plans") == 'Create the board "Plans"\n'


@on_sqlite
def test_every_command_that_changes_content_has_a_dry_run(cli, runtime, tmp_path):
    change = cli.json("put", "a.md", input=b"one\n")["change_id"]
    cli.put("gone.md", "text")
    cli.ok("rm", "gone.md")
    (tmp_path / "old.zip").write_bytes(backup_zips.zipped(backup_zips.TYPICAL))
    before = everything(runtime, but=NOT_CONTENT)
    shown = {
        ("put", "a.md"): "+two",
        ("mv", "a.md", "b.md"): "Rename a.md to b.md",
        ("rm", "a.md"): "Delete a.md",
        ("restore", "gone.md"): "Restore gone.md",
        ("replace", "one", "two"): "a.md:1:two",
        ("undo", change): "would undo  a.md",
        ("purge",): "Would purge: 1.",
        ("instructions", "set", "-"): "+two",
        ("import", plant(tmp_path / "folder", {"new.md": "text"})): "1 added",
    }
    for words, text in shown.items():
        assert text in cli.ok(*words, "--dry-run", input=b"two\n").decode(), words
    planned = cli.run("import", tmp_path / "old.zip", "--dry-run").stdout
    assert everything(runtime, but=NOT_CONTENT) == before
    assert planned.replace("Would import", "Imported") == cli.run("import", tmp_path / "old.zip").stdout


def test_a_change_to_every_kind_of_record_is_stored_as_json_and_committed_later(agent, runtime):
    actor = local_actor(runtime, via="later", is_agent=False)
    key = agent.save("a.md", "one\nשתיים\n")["id"][:16]
    note = agent.ok("create_note", file_name="a.md", content="follows", line=2)["note"]["id"]
    collection = agent.ok("create_collection", name="kit")["collection"]["id"]

    def build(plan):
        note_edits.create(plan, Target(file_key=key), "new note")
        collections.add(plan, collection, "a.md", "folder")
        edits.edit_many(
            plan, [edits.FileEdits("a.md", [edits.Pair("one", "zero\none")]), edits.FileEdits("b.md", "\0")]
        )
        moves.rename(plan, "a.md", "c.md")
        boards.create(plan, "Plans")
        collections.create(plan, "Second")
        accounts.set_instructions(plan, "Be brief.")
        return plan.change()

    change = rehearse(actor, build)
    stored = change.to_json()
    assert Change.from_json(stored) == change
    store_change(actor, Change.from_json(stored))
    assert (agent.text("c.md"), agent.text("b.md")) == ("zero\none\nשתיים\n", "\0")
    assert agent.ok("get_note", note_id=note)["note"]["line_start"] == 3
    assert agent.ok("get_collection_items", collection_id=collection)["items"][0]["file_name"] == "c.md"
    assert len([row for row in agent.ok("list_changes")["changes"] if row["change_id"] == change.id]) == 8
    with pytest.raises(Stale):
        store_change(actor, change)


@on_sqlite
def test_every_label_of_a_file_can_be_set_by_each_front_end_and_is_shown(agent, connect, cli, visitor):
    """A new field of File is a label. This fails until each place that has to know of it does."""
    assert {each.name for each in fields(Labels)} == set(LABELS)
    assert agent.tools["codekeeper_save_file"].input_schema["properties"].keys() >= set(LABELS)
    file = agent.save("a.md", "text")
    assert file.keys() >= set(LABELS)
    details = visitor().get(f"/files/{file['id'][:16]}/details").text
    assert [label for label in LABELS if f'name="{label}"' not in details] == []
