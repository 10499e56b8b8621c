"""A credential that is confined to several folders and to repositories."""

import pytest

from codekeeper.core.records import Confinement
from tests.agents import over_http


@pytest.fixture
def filled(agent):
    for name in ("app/a.md", "log/b.md", "specs/c.md", "private/d.md"):
        agent.save(name, f"word in {name}")


def test_each_folder_has_its_own_right(filled, connect):
    fenced = connect(confinement=Confinement.parse(["app", "log"], ["specs"]))
    assert fenced.ok("list_files", names_only=True)["names"] == ["app/a.md", "log/b.md", "specs/c.md"]
    assert fenced.ok("grep_files", query="word")["total"] == 3
    fenced.ok("rename_file", file_name="app/a.md", new_name="log/a.md")
    assert fenced.call("append_file", file_name="specs/c.md", content="x")["error"] == "read_only"
    assert fenced.call("rename_file", file_name="specs/c.md", new_name="app/c.md")["error"] == "read_only"
    assert fenced.call("create_note", file_name="specs/c.md", content="x")["error"] == "read_only"
    refused = fenced.call("save_file", file_name="private/e.md", code="x")
    assert refused["hint"] == "This connection reaches only app/, log/, specs/ (read only)."


def test_a_shared_folder_is_no_more_writable_than_either_the_share_or_the_token_says(filled, connect, cli, user):
    user("dana")
    cli.ok("share", "app", "dana", "--write")
    cli.ok("share", "log", "dana", "--write")
    cli.ok("share", "specs", "dana")
    fenced = connect(
        "dana", confinement=Confinement.parse(["/shared/owner/app", "/shared/owner/specs"], ["/shared/owner/log"])
    )
    outcomes = [
        fenced.call("append_file", file_name=f"/shared/owner/{name}", content="x").get("error")
        for name in ("app/a.md", "log/b.md", "specs/c.md")
    ]
    assert outcomes == [None, "read_only", "read_only"]


def test_a_token_reads_the_repositories_that_it_names_and_no_other(filled, mirrors, cli, url):
    mirrors.add({"a.txt": "named"})
    mirrors.add({"a.txt": "other"}, name="other")
    assert "repo_not_found" in cli.refused("token", "create", "--repo", "typo")
    secret = cli.ok("token", "create", "--write", "--prefix", "app", "--read", "specs", "--repo", "r").decode().strip()
    with over_http(f"{url}/mcp", secret) as fenced:
        assert [repo["repo_name"] for repo in fenced.ok("list_repos")["repos"]] == ["r"]
        assert fenced.ok("get_repo_file", repo="r", path="a.txt")["content"] == "named"
        assert "error" in fenced.call("get_repo_file", repo="other", path="a.txt")
        assert fenced.ok("search_repo", repo="*", query="other")["total"] == 0
        assert fenced.ok("list_files")["total"] == 2
    (listed,) = cli.json("token", "list")
    assert (listed["folders"], listed["read_folders"], listed["repos"]) == (["app/"], ["specs/"], ["r"])


def test_a_repository_alone_opens_no_file(filled, mirrors, connect):
    mirrors.add({"a.txt": "named"})
    fenced = connect(confinement=Confinement.parse(repos=["r"]))
    assert fenced.ok("list_files")["total"] == 0
    assert fenced.call("save_file", file_name="a", code="x")["error"] == "outside_prefix"
