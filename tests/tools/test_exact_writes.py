"""A write does what was asked, and nothing else."""

import pytest

from tests.commands import tree
from tests.notes import board_note

HEBREW = "שלום\r\n"


def test_restoring_a_version_under_a_new_name_copies_it(agent):
    agent.save("a.md", "first")
    agent.ok("append_file", file_name="a.md", content="second")
    copy = agent.ok("restore_file", file_name="a.md", version=1, new_name="b.md")["file"]
    assert (copy["file_name"], copy["version"]) == ("b.md", 1)
    assert (agent.text("a.md"), agent.text("b.md")) == ("first\nsecond", "first")


def test_a_whole_text_without_a_hash_does_not_drop_what_someone_else_added_to_a_note(agent, connect):
    note = board_note(agent, "mine\n")
    named = {"note_id": note["id"]}
    agent.ok("update_note", **named, content="mine, again\n")
    connect(client="web").ok("note_str_replace", **named, old_string="again\n", new_string="again\ntheirs\n")
    refusal = agent.call("update_note", **named, content="mine, once more\n")
    assert (refusal["error"], refusal["changes"].endswith("+theirs\n")) == ("conflict", True)
    agent.ok("update_note", **named, color="pink")
    agent.ok("update_note", **named, content="both\n", expected_content_sha256=refusal["note"]["content_sha256"])


def test_no_name_is_both_a_file_and_a_folder(agent):
    agent.save("fo/b/1.md", "text")
    agent.save("other", "text")
    agent.save("from/b", "text")
    refused = [
        agent.call("save_file", file_name="fo/b", code="text"),
        agent.call("save_file", file_name="other/deep/c.md", code="text"),
        agent.call("rename_file", file_name="other", new_name="fo"),
        agent.call("rename_file", file_name="from/", new_name="fo/"),
        agent.call("edit_files", files=[{"file_name": name, "code": "text"} for name in ("new/a", "new")]),
        agent.call("edit_files", files=[{"file_name": name, "code": "text"} for name in ("new", "new/a")]),
    ]
    assert [each["error"] for each in refused] == ["file_or_folder"] * 6
    agent.ok("rename_file", file_name="other", new_name="other/index.md")
    deletion = agent.ok("delete_file", file_name="fo/")["change_id"]
    agent.save("fo/b", "text")
    assert agent.call("restore_file", file_name="fo/b/1.md")["error"] == "file_or_folder"
    assert agent.call("undo_changes", change_id=deletion)["error"] == "conflict"


def test_put_keeps_the_encoding_that_it_was_given(cli, tmp_path):
    data = HEBREW.encode("windows-1255")
    cli.ok("put", "a.txt", "--encoding", "windows-1255", input=data)
    cli.ok("export", tmp_path / "out")
    assert tree(tmp_path / "out") == {"a.txt": data}
    cli.ok("put", "a.txt", input=cli.ok("cat", "a.txt") + b"more")
    cli.ok("export", tmp_path / "out")
    assert tree(tmp_path / "out") == {"a.txt": data + b"more"}


def test_each_version_keeps_its_own_encoding(agent, visitor):
    owner = visitor()
    sent = [HEBREW.encode("utf-8-sig"), HEBREW.encode(), HEBREW.encode("utf-16")]
    for data in sent:
        owner.post("/files/upload", files={"files": ("a.txt", data)}, replace="on")
    undone = agent.ok("list_changes")["changes"][-1]["change_id"]
    agent.ok("undo_changes", change_id=undone)
    key = agent.ok("restore_file", file_name="a.txt", version=1)["file"]["id"][:16]
    downloads = [owner.get(f"/files/{key}/download", version=number).content for number in range(1, 6)]
    assert downloads == [*sent, sent[1], sent[0]]


@pytest.mark.database("sqlite")
def test_a_write_says_when_the_files_encoding_cannot_hold_it(agent, cli):
    cli.ok("put", "a.txt", "--encoding", "windows-1255", input=HEBREW.encode("windows-1255"))
    assert "windows-1255 cannot hold U+2192" in agent.ok("append_file", file_name="a.txt", content="→")["warning"]
