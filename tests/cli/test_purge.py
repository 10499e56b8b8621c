import pytest
from sqlalchemy import select

from codekeeper.core import admin
from codekeeper.store.admin.checks import find_damage
from codekeeper.store.columns import metadata
from tests.commands import tree

# Too short and irregular for zstd to shorten, so it would show in a stored version as it is.
MARKER = "Zq7#kW9$xP"


def traces(folder):
    return [name for name, data in tree(folder).items() if MARKER.encode() in data]


@pytest.fixture
def trashed(agent):
    """A file that left the marker everywhere it can, now in the trash. Returns a write that can be retried."""
    agent.save("kept.txt", "kept text")
    save = {
        "file_name": f"{MARKER}.txt",
        "code": MARKER,
        "description": MARKER,
        "tags": [MARKER],
        "request_id": "1" * 16,
    }
    agent.ok("save_file", **save)
    agent.ok("update_file_description", file_name=f"{MARKER}.txt", description="plain", request_id="2" * 16)
    agent.ok("rename_file", file_name=f"{MARKER}.txt", new_name="secret.txt")
    assert agent.ok("search_code", query=MARKER)["count"] == 1
    note = agent.ok(
        "create_note", file_name="secret.txt", content=MARKER, line=1, anchor_text=MARKER, request_id="3" * 16
    )
    agent.ok("update_note", note_id=note["note"]["id"], anchor_text="")
    collection = agent.ok("create_collection", name="kit")["collection"]["id"]
    agent.ok("add_to_collection", collection_id=collection, file_name="secret.txt", note=MARKER, request_id="4" * 16)
    agent.ok("append_file", file_name="secret.txt", content="more")
    agent.ok("delete_file", file_name="secret.txt")
    return save


def test_nothing_of_a_purged_file_is_left_even_beside_a_running_server(cli, agent, runtime, settings, trashed):
    assert traces(settings.home)
    cli.ok("purge", "secret.txt", input=b"y\n")
    assert traces(settings.home) == []
    with runtime.store.connect() as connection:
        assert MARKER not in str([connection.execute(select(table)).all() for table in metadata.sorted_tables])
    assert list(find_damage(runtime.store)) == []
    assert agent.ok("get_file", file_name="secret.txt") == {"found": False}
    assert [row["file_name"] for row in agent.ok("search_code", query="text")["results"]] == ["kept.txt"]
    assert [change["kind"] for change in agent.ok("list_changes")["changes"]] == [
        "created",
        "collection_created",
        "purged",
    ]
    assert agent.ok("save_file", **trashed) == {"ok": True, "purged": True, "replayed": True}


@pytest.mark.database("postgresql")
def test_another_host_follows_a_purge(cli, runtime, settings, trashed, tmp_path):
    cli.ok("purge", "--yes", home=tmp_path / "elsewhere")
    assert traces(settings.home)
    runtime.purge_caches()
    assert traces(settings.home) == []


@pytest.mark.database("sqlite")
def test_only_what_is_trashed_named_and_confirmed_is_purged(cli, agent, trashed):
    board = agent.ok("list_boards")["boards"][0]["id"]
    note_id = agent.ok("create_board_note", board_id=board, content="old")["note"]["id"]
    agent.ok("delete_note", note_id=note_id)
    assert cli.run("purge", input=b"n\n").exit_code == cli.run("purge", input=b"").exit_code == 1
    assert "kept.txt is not in the trash" in cli.refused("purge", "secret.txt", "kept.txt", "--yes")
    cli.ok("purge", note_id, "--yes")
    assert agent.call("restore_note", note_id=note_id)["error"] == "not_found"
    agent.ok("restore_file", file_name="secret.txt")
    assert cli.ok("purge") == b"The trash is empty.\n"
    assert agent.text("secret.txt", version=1) == MARKER


def test_a_file_restored_while_the_question_was_open_is_not_purged(cli, agent, trashed, monkeypatch):
    monkeypatch.setattr("typer.confirm", lambda *_, **__: agent.ok("restore_file", file_name="secret.txt"))
    assert "trash changed" in cli.refused("purge")
    assert agent.text("secret.txt", version=1) == MARKER


def test_a_long_purge_lets_others_write_between_its_batches_and_is_one_event(cli, agent, connect, monkeypatch):
    saves = [{"file_name": f"{number}.txt", "code": "x", "request_id": f"{number:016}"} for number in range(6)]
    for save in saves:
        agent.ok("save_file", **save)
        agent.ok("delete_file", file_name=save["file_name"])
    dana, left = connect("dana"), []

    def between(*_):
        left.append(agent.ok("list_files", trashed=True)["total"])
        dana.save(str(len(left)), "x")

    monkeypatch.setattr(admin, "VERSIONS_PER_BATCH", 2)
    monkeypatch.setattr(admin, "_give_way", between)
    cli.ok("purge", "--yes")
    assert left == [5, 3, 1, 0]
    assert [change["kind"] for change in agent.ok("list_changes")["changes"]] == ["purged"]
    assert all(agent.ok("save_file", **save)["purged"] for save in saves)
    cli.ok("check")
