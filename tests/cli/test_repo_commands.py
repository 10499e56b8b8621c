import pytest

from tests.origins import Origin

pytestmark = pytest.mark.database("sqlite")


@pytest.fixture
def origin(tmp_path):
    origin = Origin(tmp_path / "origin")
    origin.commit({"docs/a.md": "# A\n", "b.py": "one\n"})
    return origin


@pytest.mark.database("sqlite", "postgresql")
def test_a_repository_is_added_changed_shared_and_removed(cli, origin, settings, user):
    user("dana")
    assert cli.ok("repo", "add", "r", origin.url, "--docs", "docs").startswith(b"Added r: 2 files on main at ")
    assert "repo_exists" in cli.refused("repo", "add", "r", origin.url)
    cli.ok("repo", "share", "r", "dana")
    (row,) = cli.json("repo", "list")
    assert (row["docs_folder"], row["shared_with"], row["sync_status"]) == ("docs", ["dana"], "ok")
    cli.ok("repo", "unshare", "r", "dana")
    cli.ok(
        "repo", "set", "r", "--no-docs", "--hide", "*.py", "--unhide", ".env*", "--url", "https://a:hush@git.invalid/r"
    )
    (row,) = cli.json("repo", "list")
    assert ("docs_folder" in row, row["shared_with"]) == (False, [])
    assert {"*.py", ".env*"} & set(row["secret_patterns"]) == {"*.py"}
    assert cli.ok("repo", "list").endswith(b" https://git.invalid/r\n")
    cli.ok("repo", "share", "r", "dana")
    cli.ok("repo", "remove", "r")
    assert (cli.json("repo", "list"), list((settings.home / "mirrors").iterdir())) == ([], [])


def test_a_failed_add_leaves_nothing(cli, origin, settings, tmp_path, user):
    user("dana")
    for arguments, code in [
        (("r", tmp_path / "absent"), "sync_failed"),
        (("r", origin.url, "--docs", "b.py"), "invalid_docs_folder"),
        (("r", origin.url, "--docs", ""), "invalid_docs_folder"),
        (("r", "ext::sh"), "invalid_url"),
        (("a b", origin.url), "invalid_repo_name"),
        (("r", origin.url, "--user", "dana"), "admin_only"),
    ]:
        result = cli.run("repo", "add", *arguments)
        assert (result.exit_code, code in result.stderr) == (1, True)
    assert (cli.json("repo", "list"), list((settings.home / "mirrors").iterdir())) == ([], [])


def test_one_failed_sync_holds_up_no_other(cli, origin, tmp_path):
    for name in ("a", "b"):
        cli.ok("repo", "add", name, origin.url)
    cli.ok("repo", "set", "a", "--url", tmp_path / "absent")
    origin.commit({"c": ""})
    result = cli.run("repo", "sync")
    assert (result.exit_code, "a was not synced" in result.stderr) == (1, True)
    assert result.stdout.startswith("Synced b: 3 files")


def test_grep_prints_whole_lines_and_exits_as_grep_does(cli):
    cli.put("b.txt", f"1\n  Hit {'x' * 600}\nhit\n4\n5\n6\nhit\n")
    cli.put("a.py", "hit")
    assert cli.ok("grep", "hit", "-C", "1").decode().split("\n") == [
        *("a.py:1:hit", "--", "b.txt-1-1", f"b.txt:2:  Hit {'x' * 600}", "b.txt:3:hit", "b.txt-4-4"),
        *("--", "b.txt-6-6", "b.txt:7:hit", ""),
    ]
    assert cli.ok("grep", "-c", "-s", "hit") == b"a.py:1\nb.txt:2\n"
    assert cli.ok("grep", "-l", "-E", "^ +h") == b"b.txt\n"
    assert cli.json("grep", "hit", "-g", "*.py") == {"path": "a.py", "line": 1, "text": "hit"}
    assert [cli.run("grep", *words).exit_code for words in (["miss"], ["-E", "("], ["x", "--repo", "r"])] == [1, 2, 2]


def test_grep_searches_a_repository_at_a_ref(cli, origin):
    origin.commit({"b.py": "\none\n"}, branch="topic")
    cli.ok("repo", "add", "r", origin.url)
    assert cli.ok("grep", "one", "--repo", "r") == b"b.py:1:one\n"
    assert cli.ok("grep", "one", "--repo", "r", "--ref", "topic") == b"b.py:2:one\n"


def test_what_is_hidden_is_named_counted_and_can_be_allowed(cli, origin):
    origin.commit({"auth/credentials.py": "1", "a.vault": "1", "b.vault": "1"})
    added = cli.ok("repo", "add", "r", origin.url).decode()
    assert added.endswith("hide 1 file. `codekeeper repo set r --allow PATH` serves one.\n  auth/credentials.py\n")
    changed = cli.ok("repo", "set", "r", "--hide", "*.vault, *.sqlite", "--allow", "auth/credentials.py").decode()
    assert (
        "allowed: auth/credentials.py\n*.vault hides 2 files on the default branch.\n*.sqlite hides 0 files" in changed
    )
    assert changed.endswith("serves one.\n  a.vault\n  b.vault\n")
    assert "not_found" in cli.refused("repo", "set", "r", "--allow", "auth")
    assert "invalid_pattern" in cli.refused("repo", "set", "r", "--hide", r".*\.db$")


def test_grep_takes_whole_words_and_says_when_its_globs_select_no_file(cli, origin):
    origin.commit({"c.py": "someone\n"})
    cli.ok("repo", "add", "r", origin.url)
    assert cli.ok("grep", "one", "--repo", "r", "-w", "-g", "!*.md") == b"b.py:1:one\n"
    assert "selects no file" in cli.refused("grep", "one", "--repo", "r", "-g", "*.rs")
