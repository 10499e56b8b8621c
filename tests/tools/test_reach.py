"""Every list and search covers all that the caller may read: their own files, and those of each owner who shares."""

import pytest

from codekeeper import limits

on_sqlite = pytest.mark.database("sqlite")
NAMES = ["mine/a.py", "/shared/owner/team/a.py", "/shared/third/lab/a.py"]
TEXT = "def needle():\n    pass\n"


@pytest.fixture
def owners(connect, agent, cli):
    """Dana, the owner and a third user, each with the name that they have for one file that Dana reaches."""
    dana = connect("dana", max_bytes=8_000)
    third = connect("third")
    cli.ok("share", "team", "dana", "--write")
    cli.ok("share", "lab", "dana", "--write", "--user", "third")
    each = [(dana, "mine/a.py"), (agent, "team/a.py"), (third, "lab/a.py")]
    for writer, name in [*each, (agent, "private/a.py")]:
        writer.save(name, TEXT)
        writer.ok("create_note", file_name=name, content="a needle")
        writer.save(name.replace(".py", ".md"), "---\nstatus: open\n---\n[[Nowhere]]\n")
    return each


@pytest.fixture
def dana(owners):
    return owners[0][0]


def test_every_list_and_search_of_the_tools_covers_shared_folders(dana):
    def names(key, tool, **arguments):
        return sorted(row.get("file_name") or row["path"] for row in dana.rows(key, tool, **arguments))

    pages = sorted(name.replace(".py", ".md") for name in NAMES)
    assert names("files", "list_files", language="python") == sorted(NAMES)
    assert dana.ok("list_files", names_only=True, file_pattern="*.py")["names"] == sorted(NAMES)
    assert names("files", "list_files", where=["status=open"]) == pages
    assert names("results", "grep_files", query="needle") == sorted(NAMES)
    assert names("results", "search_code", query="needle") == sorted(NAMES)
    assert names("notes", "search_notes", query="needle", search_content=True) == sorted(NAMES)
    assert names("definitions", "find_symbol", name="needle") == sorted(NAMES)
    assert names("links", "list_links", broken=True) == pages
    assert {row["file_name"] for row in dana.ok("list_changes")["changes"] if row["kind"] == "created"} == {
        *NAMES,
        *pages,
    }
    assert all(name in dana.ok("get_primer")["primer"] for name in NAMES)


@on_sqlite
@pytest.mark.slow
def test_commands_and_pages_cover_them_too(dana, cli, visitor):
    assert cli.names("-g", "*.py", "--user", "dana") == sorted(NAMES)
    assert cli.ok("grep", "-l", "needle", "--user", "dana").decode().split() == NAMES
    assert {row["file_name"] for row in cli.json("log", "--user", "dana")} >= set(NAMES)
    person = visitor("dana")
    for page in ("/files", "/files?q=needle", "/boards/search?q=needle", "/changes"):
        assert all(name in person.text(page).replace(" ", "") for name in NAMES), page
    note = dana.ok("list_notes", file_name=NAMES[1])["notes"][0]["id"]
    dana.ok("delete_note", note_id=note)
    dana.ok("delete_file", file_name=NAMES[2])
    assert NAMES[1] in person.text("/boards/trash").replace(" ", "")
    assert NAMES[2] in person.text("/files/trash").replace(" ", "")


def test_paging_over_several_owners_gives_each_row_once_while_they_write(owners, dana):
    for number in range(6):
        for writer, name in owners:
            writer.save(f"{name}{number}", TEXT)
            writer.ok("create_note", file_name=f"{name}{number}", content="a needle")
    wanted = sorted(f"{name}{number}" for name in NAMES for number in ["", *range(6)])
    reads = [
        ("files", "list_files", {"per_page": 4, "file_pattern": "*.py*"}),
        ("results", "search_code", {"query": "needle", "limit": 4}),
        ("results", "grep_files", {"query": "needle", "max_results": 4}),
        ("notes", "search_notes", {"query": "needle", "limit": 4, "search_content": True}),
    ]
    for key, tool, arguments in reads:
        first = dana.ok(tool, **arguments)
        for writer, name in owners:
            writer.ok("append_file", file_name=f"{name}2", content="# more\n")
        assert sorted(row["file_name"] for answer in dana.follow(first) for row in answer[key]) == wanted, tool
    numbered = [
        row["file_name"] for page in range(1, 5) for row in dana.ok("list_files", per_page=6, page=page)["files"]
    ]
    assert len(set(numbered)) == 24


def test_one_cursor_follows_the_feeds_of_all_owners(owners, dana):
    cursor = dana.ok("list_changes")["cursor"]
    for writer, name in reversed(owners):
        writer.ok("append_file", file_name=name, content="# more\n")
    answer = dana.ok("list_changes", cursor=cursor)
    assert sorted(row["file_name"] for row in answer["changes"]) == sorted(NAMES)
    assert dana.ok("list_changes", cursor=answer["cursor"])["changes"] == []


def test_a_replacement_changes_another_owners_files_only_when_its_pattern_names_them(dana):
    def replaced(old, new, **more):
        return dana.call("replace_in_files", old_string=old, new_string=new, **more)

    answer = replaced("needle", "pin", file_pattern="**/*.py")
    assert (answer["counts"], "2 shared files also hold it" in answer["hint"]) == ({NAMES[0]: 1}, True)
    refusal = replaced("needle", "pin")
    assert (refusal["error"], "/shared/" in refusal["hint"]) == ("no_match", True)
    assert replaced("pass", "...", file_pattern="/shared/owner/**,*.py")["counts"].keys() == set(NAMES[:2])
    assert replaced("needle", "pin", file_pattern="/shared/*/**")["counts"].keys() == set(NAMES[1:])


@on_sqlite
def test_an_export_holds_only_the_users_own_files(dana, cli, tmp_path):
    assert cli.ok("export", tmp_path / "out", "--user", "dana") == b"2 added.\n"


@on_sqlite
def test_only_so_many_owners_share_with_one_user(dana, cli, user, monkeypatch):
    monkeypatch.setattr(limits, "SHARING_OWNERS", 2)
    cli.ok("share", "more", "dana")
    assert "too_many_shares" in cli.refused("share", "own", "dana", "--user", user("fourth").name)
