"""Copying, starting a log and editing keys in many files, each in one call."""

import json

import pytest

PAGE = "# Title\n\n## Keep\n\nkept\n\n## Move\n\nזז\n"
PICTURE = b"\x89PNG\r\n\x1a\n" + bytes(40)


def test_a_file_a_version_and_a_section_are_copied(agent):
    agent.save("a.md", PAGE)
    agent.ok("append_file", file_name="a.md", content="later\n")
    agent.ok("save_file", file_name="newest.md", from_file="a.md")
    agent.ok("save_file", file_name="first.md", from_file="a.md", from_version=1)
    agent.ok("save_file", file_name="part.md", from_file="a.md", from_version=1, from_section="Move")
    copies = [agent.text(name) for name in ("newest.md", "first.md", "part.md")]
    assert copies == [PAGE + "later\n", PAGE, "## Move\n\nזז\n"]


def test_a_page_is_merged_into_another_as_one_change(agent):
    for name in ("a.md", "b.md"):
        agent.save(name, f"{name}\n")
    change_id = agent.ok("append_file", file_name="a.md", from_file="b.md", move=True)["change_id"]
    assert (agent.text("a.md"), agent.ok("list_files")["total"]) == ("a.md\nb.md\n", 1)
    assert agent.ok("undo_changes", change_id=change_id)["undone"] == 2


def test_a_section_moves_in_one_call_or_not_at_all(agent):
    agent.save("a.md", PAGE)
    moving = {"file_name": "b.md", "from_file": "a.md", "from_section": "Move", "move": True}
    assert (agent.call("append_file", **moving)["error"], agent.text("a.md")) == ("not_found", PAGE)
    agent.ok("append_file", **moving, create=True)
    assert (agent.text("a.md").rstrip(), agent.text("b.md")) == ("# Title\n\n## Keep\n\nkept", "## Move\n\nזז\n")


def test_the_links_of_a_moved_section_or_a_merged_page_lead_where_they_did(agent):
    agent.save("a/b.md", "b\n")
    agent.save("z/b.md", "another b\n")
    agent.save("a/page.md", "# Keep\n# Move\n[b](b.md) [[b]] [[#Keep]] [k](#keep) [[#Move]] `[c](b.md)`\n")
    moving = {"from_file": "a/page.md", "from_section": "Move", "move": True}
    assert agent.ok("save_file", file_name="z/new.md", **moving)["links_updated"] == 4
    moved = "# Move\n[b](../a/b.md) [[a/b]] [[page#Keep]] [k](../a/page.md#keep) [[#Move]] `[c](b.md)`\n"
    assert agent.text("z/new.md") == moved

    agent.save("z/whole.md", "# Whole\n[b](b.md) [[#Whole]]\n")
    agent.ok("append_file", file_name="a/b.md", from_file="z/whole.md", move=True)
    assert agent.text("a/b.md") == "b\n# Whole\n[b](../z/b.md) [[#Whole]]\n"
    assert agent.ok("list_links", broken=True)["total"] == 0


@pytest.mark.parametrize(("section", "count"), [("Uses", "2 links"), ("Defines", "2 links"), ("Both", None)])
def test_a_move_that_parts_references_from_their_definitions_says_so(agent, section, count):
    uses = "# Uses\n[r][ref] note[^1] [undefined] `[ref]`\n"
    defines = "# Defines\n[ref]: https://example.com\n\n[^1]: Ibid.\n"
    agent.save("page.md", f"{uses}\n{defines}\n# Both\n[own]\n\n[own]: https://example.com\n")
    answer = agent.ok("save_file", file_name="new.md", from_file="page.md", from_section=section, move=True)
    assert answer.get("hint") == (count and f"This broke {count} whose definition or footnote is now in another page.")


def test_a_moved_section_tells_the_readers_of_its_new_page_no_private_name(agent, cli):
    agent.save("merger/b.md", "b\n")
    agent.save("merger/page.md", "# Keep\n# Move\n[b](b.md)\n")
    cli.ok("token", "create", "--prefix", "team")
    answer = agent.ok("save_file", file_name="team/a.md", from_file="merger/page.md", from_section="Move", move=True)
    assert agent.text("team/a.md") == "# Move\n[b](b.md)\n"
    assert answer["hint"] == "This broke 1 link on pages whose guest or confined agent may not see the new name."


def test_a_copy_keeps_the_bytes_of_an_attachment_and_the_encoding_of_a_text(agent, cli, tmp_path):
    cli.ok("put", "a.png", input=PICTURE)
    cli.ok("put", "old.txt", "--encoding", "windows-1255", input="שלום".encode("cp1255"))
    agent.ok("save_file", file_name="copies/b.png", from_file="a.png")
    agent.ok("save_file", file_name="copies/new.txt", from_file="old.txt")
    cli.ok("export", tmp_path / "out")
    assert (tmp_path / "out/copies/b.png").read_bytes() == PICTURE
    assert (tmp_path / "out/copies/new.txt").read_bytes() == "שלום".encode("cp1255")
    assert agent.call("append_file", file_name="old.txt", from_file="a.png")["error"] == "not_text"


def test_a_copy_reaches_neither_outside_a_fence_nor_behind_it(agent, connect):
    agent.save("private/a.md", "salary")
    agent.ok("edit_file", file_name="private/a.md", old_string="salary", new_string="plan")
    agent.save("private/b.md", "salary")
    agent.ok("rename_file", file_name="private/a.md", new_name="team/a.md")
    fenced = connect(prefix="team/")
    assert fenced.call("save_file", file_name="team/c", from_file="private/b.md")["error"] == "not_found"
    assert (
        fenced.call("save_file", file_name="team/c", from_file="team/a.md", from_version=1)["error"]
        == "version_not_found"
    )


@pytest.mark.parametrize("arguments", [{"code": "x", "from_file": "a"}, {"code": "x", "from_section": "A"}])
def test_a_text_and_a_source_do_not_go_together(agent, arguments):
    agent.save("a", "text")
    assert agent.call("save_file", file_name="b", **arguments)["error"] == "invalid_arguments"


def test_create_starts_a_log_once(agent):
    assert agent.call("append_file", file_name="log.md", content="one")["error"] == "not_found"
    answers = [agent.ok("append_file", file_name="log.md", content=line, create=True) for line in ("one", "two")]
    assert ([each.get("created") for each in answers], agent.text("log.md")) == ([True, None], "one\ntwo")


@pytest.mark.database("sqlite")
@pytest.mark.parametrize(
    ("value", "written"),
    [
        ("draft", '"draft"'),
        ("two words", '"two words"'),
        ("[[Page]]", '"[[Page]]"'),
        ([1, "a"], '[1, "a"]'),
        (0, "0"),
        (False, "false"),
        ([], "[]"),
        ("3", "3"),
    ],
)
def test_a_value_is_any_json_or_a_bare_word(agent, value, written):
    agent.save("a.json", '{"k": 1}')
    agent.ok("set_value", file_name="a.json", key="k", value=value)
    assert json.loads(agent.text("a.json")) == {"k": json.loads(written)}


def test_pages_are_retagged_as_one_change_and_keep_their_layout(agent):
    pages = {
        "p/flow.md": ("---\ntags: [old, b] # mine\n---\nx", "---\ntags: [b, new] # mine\n---\nx"),
        "p/block.md": ("---\ntags:\n  - b # why\n  - Old\n---\nx", "---\ntags:\n  - b # why\n  - new\n---\nx"),
        "p/done.md": ("---\ntags: [new]\n---\nx",) * 2,
        "p/plain.txt": ("x", "x"),
        "other.md": ("---\ntags: [old]\n---\nx",) * 2,
    }
    for name, (before, _) in pages.items():
        agent.save(name, before)
    answer = agent.ok("set_value", file_pattern="p/**", key="tags", add="new", drop="old")
    assert answer["file_count"] == 2
    assert {name: agent.text(name) for name in pages} == {name: after for name, (_, after) in pages.items()}
    assert agent.ok("undo_changes", change_id=answer["change_id"])["undone"] == 2


@pytest.mark.database("sqlite")
def test_items_go_into_a_missing_or_a_single_value_and_nothing_is_dropped_from_none(agent):
    for name, text in {"none.md": "x", "one.md": "---\ntags: a, b\n---\nx"}.items():
        agent.save(name, text)
    assert agent.ok("set_value", file_pattern="*.md", key="tags", drop="c")["unchanged"]
    assert agent.ok("set_value", file_pattern="*.md", key="status", remove=True)["unchanged"]
    agent.ok("set_value", file_pattern="*.md", key="tags", add=["c", "a"])
    rows = agent.ok("list_files", fields=["tags"])["files"]
    assert {row["file_name"]: row["fields"]["tags"] for row in rows} == {
        "none.md": ["c", "a"],
        "one.md": ["a", "b", "c"],
    }


def test_one_file_that_cannot_be_set_is_named_and_none_changes(agent):
    agent.save("a.json", "{}")
    agent.save("b.json", "{")
    refused = agent.call("set_value", file_pattern="*.json", key="k", value="1")
    assert (refused["error"], refused["file_name"], agent.text("a.json")) == ("cannot_set", "b.json", "{}")


def test_cp_copies_a_file_or_a_folder_with_its_labels(cli):
    cli.put("d/a.md", "a", "--tag", "mine")
    cli.put("d/sub/b.py", "b")
    cli.ok("cp", "d/", "e/")
    cli.ok("cp", "d/a.md", "f/")
    assert cli.names("--tag", "mine") == ["d/a.md", "e/a.md", "f/a.md"]
    assert cli.ok("cat", "e/sub/b.py") == b"b"
    assert "file_exists" in cli.refused("cp", "d/", "e/")


def test_answers_name_the_prefix_keep_indentation_and_count_notes(agent):
    agent.save("d/tasks.md", "- [ ] task\n  - [ ] part\n")
    assert agent.ok("list_files", prefix="d/", names_only=True) == {"total": 1, "prefix": "d/", "names": ["tasks.md"]}
    assert [hit["snippet"] for hit in agent.ok("grep_files", query="- [ ]")["results"]] == [
        "- [ ] task",
        "  - [ ] part",
    ]
    assert "note_count" not in agent.ok("get_file", file_name="d/tasks.md")["file"]
    agent.ok("create_note", file_name="d/tasks.md", content="why")
    assert agent.ok("get_file", file_name="d/tasks.md")["file"]["note_count"] == 1


def test_a_moved_page_takes_its_links_along_and_a_merged_one_warns_of_them(agent):
    for name, text in {"a.md": "a\n", "b.md": "[[a]]\n", "d.md": "d\n"}.items():
        agent.save(name, text)
    agent.ok("save_file", file_name="c.md", from_file="a.md", move=True)
    assert agent.text("b.md") == "[[c]]\n"
    assert agent.call("append_file", file_name="c.md", from_file="c.md", move=True)["error"] == "invalid_arguments"
    merged = agent.ok("append_file", file_name="d.md", from_file="c.md", move=True)
    assert merged["warning"] == "This breaks the links to the page that is gone in b.md."
    assert "\n-a\n" in agent.ok("undo_changes", change_id=merged["change_id"], dry_run=True)["diff"]
