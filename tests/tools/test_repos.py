import json

import pytest

from codekeeper import limits
from codekeeper.answers.request import Request
from tests import worst
from tests.agents import rejoin
from tests.mirrors import FOLDER, NAME, PATH, REF
from tests.origins import Submodule, Symlink

pytestmark = pytest.mark.database("sqlite")

READS = {
    "list_repo_tree": {},
    "get_repo_file": {"path": "a.py"},
    "search_repo": {"query": "def"},
    "list_repo_refs": {},
    "repo_log": {},
    "repo_diff": {},
}


def text_of(answers):
    return rejoin(answers, lambda answer: answer, "content")


@pytest.mark.database("sqlite", "postgresql")
def test_a_repository_looks_missing_until_it_is_shared(mirrors, connect):
    mirrors.add({"a.py": "def f(): ...\n"})
    dana = connect("dana")
    connect("noam")
    mirrors.admin.share("r", ["noam"])
    assert dana.ok("list_repos")["repos"] == []
    for tool, arguments in READS.items():
        assert dana.call(tool, repo="r", **arguments) == dana.call(tool, repo="absent", **arguments)
        assert dana.call(tool, repo="r", **arguments)["error"] == "repo_not_mirrored"
    mirrors.admin.share("r", ["dana", "dana"])
    assert dana.ok("list_repos")["count"] == 1
    assert all(dana.ok(tool, repo="r", **arguments)["ok"] for tool, arguments in READS.items())
    mirrors.admin.share("r", ["dana"], shared=False)
    assert dana.call("repo_log", repo="r")["error"] == "repo_not_mirrored"


def test_a_failed_sync_keeps_the_mirror_and_says_why_without_credentials(mirrors, agent, tmp_path):
    commit = mirrors.add({"a.py": "1", ".env": "2"})
    mirrors.admin.change("r", url=str(tmp_path / "gone"))
    mirrors.admin.sync("r")
    mirrors.admin.change("r", url="https://dana:hunter2@git.invalid/r.git")
    (row,) = agent.ok("list_repos")["repos"]
    assert row.pop("last_sync_time")
    assert "gone" in row.pop("sync_error")
    assert row == {
        "repo_name": "r",
        "repo_url": "https://git.invalid/r.git",
        "default_branch": "main",
        "last_synced_sha": commit,
        "total_files": 1,
        "sync_status": "failed",
    }
    assert agent.ok("get_repo_file", repo="r", path="a.py")["content"] == "1"


def test_a_tree_is_listed_whole_by_depth_or_by_pattern(mirrors, agent):
    files = {"app/[id]/p.ts": "a\nb\n", "app/i/p.ts": "", "app/x.bin": b"\0", "שלום עולם.md": "x", "k/id_rsa": "x"}
    mirrors.add(files)

    def paths(**options):
        return agent.rows("paths", "list_repo_tree", repo="r", **options)

    assert paths(per_page=3) == ["app/[id]/p.ts", "app/i/p.ts", "app/x.bin", "שלום עולם.md"]
    assert paths(per_page=3, page=2) == ["שלום עולם.md"]
    assert paths(depth=1) == ["app/", "שלום עולם.md"]
    assert paths(path="/app/", depth=1, file_pattern="*.ts") == ["app/[id]/", "app/i/"]
    assert paths(path="app/[id]") == ["app/[id]/p.ts"]
    assert agent.ok("list_repo_tree", repo="r", path="app", include_stats=True)["entries"] == [
        {"path": "app/[id]/p.ts", "size": 4, "lines": 3},
        {"path": "app/i/p.ts", "size": 0, "lines": 0},
        {"path": "app/x.bin", "size": 1, "lines": None},
    ]


def test_a_file_is_read_whole_and_by_the_modes(mirrors, agent):
    source = "class A:\n    def f(self):\n        return 1\n"
    commit = mirrors.add({"a.py": source})
    file = {"path": "a.py", "ref": "main", "resolved_commit": commit, "size": 43, "lines": 4, "encoding": "utf-8"}
    read = {"repo": "r", "path": "a.py"}
    assert agent.ok("get_repo_file", **read) == {"ok": True, "status": "ok", "file": file, "content": source}
    assert agent.ok("get_repo_file", **read, lines=[3, 3])["range"]["start"] == 3
    assert agent.ok("get_repo_file", **read, query="RETURN")["results"] == [{"line": 3, "snippet": "return 1"}]
    assert agent.ok("get_repo_file", **read, symbol="f")["line_range"] == [2, 3]


def test_what_is_not_plain_text_says_so(mirrors, agent, monkeypatch):
    monkeypatch.setattr(limits, "REPO_FILE_BYTES", 100)
    files = {"bin": b"a\0", "big": "x" * 101, "old": "שלום".encode("cp1255"), "ln": Symlink(".env"), "sub": Submodule()}
    mirrors.add(files | {".env": "KEY"})
    read = {path: agent.ok("get_repo_file", repo="r", path=path) for path in files}
    assert [read["bin"]["status"], read["big"]["status"], read["big"]["file"]["size"]] == ["binary", "too_large", 101]
    assert [read["ln"]["content"], read["ln"]["file"]["type"]] == [".env", "symlink"]
    assert read["sub"]["file"]["type"] == "submodule"
    assert read["old"]["lossy"]
    assert "encoding" in read["old"]["hint"]
    decoded = agent.ok("get_repo_file", repo="r", path="old", encoding="cp1255")
    assert (decoded["content"], "lossy" in decoded) == ("שלום", False)


def test_bad_input_gets_its_own_refusal(mirrors, agent):
    mirrors.add({"a.py": "1", "conf/.env": "2"})
    mirrors.admin.add("empty", mirrors.origin("empty").url)
    for change, code in [
        ({"repo": " "}, "missing_repo"),
        ({"repo": "\0"}, "repo_not_mirrored"),
        ({"repo": "empty"}, "ref_not_mirrored"),
        ({"path": ""}, "missing_path"),
        ({"path": "../a.py"}, "path_denied"),
        ({"path": "conf/.ENV"}, "path_denied"),
        ({"path": "--all"}, "not_found"),
        ({"ref": "--output=x"}, "invalid_ref"),
        ({"ref": "main:conf/.env"}, "invalid_ref"),
        ({"ref": "mian"}, "ref_not_mirrored"),
        ({"encoding": "klingon"}, "invalid_encoding"),
    ]:
        assert agent.call("get_repo_file", **{"repo": "r", "path": "a.py"} | change)["error"] == code


def test_secret_patterns_are_adjustable_and_hold_by_every_route(mirrors, agent):
    base = mirrors.add({"a.txt": "plain"})
    mirrors.push({"vault/x.txt": "hush", ".env.example": "hush example"})

    def everything():
        reads = [("list_repo_tree", {}), ("search_repo", {"query": "hus"}), ("repo_diff", {"base": base})]
        return json.dumps([agent.ok(tool, repo="r", **arguments) for tool, arguments in reads])

    assert (everything().count('"vault/x.txt"'), ".env" in everything()) == (3, False)
    mirrors.admin.change("r", hide=["VAULT"], unhide=[".env*"])
    assert (everything().count('".env.example"'), "vault" in everything()) == (3, False)
    assert agent.call("repo_log", repo="r", path="vault")["error"] == "path_denied"


def test_next_stays_on_its_commit_while_the_branch_moves(mirrors, small):
    text = "שורה\n" * 4_000
    mirrors.add({"a.txt": text, "b": "", "c": ""})
    file = small.call("get_repo_file", repo="r", path="a.txt")
    tree = small.ok("list_repo_tree", repo="r", per_page=1)
    mirrors.push({"a.txt": "new", "b": None})
    assert file["error"] == "answer_too_large"
    assert text_of(small.follow(file)) == text
    assert [path for page in small.follow(tree) for path in page["paths"]] == ["a.txt", "b", "c"]


def test_a_cursor_grants_no_commit_of_another_repository(mirrors, agent):
    mirrors.add({"a": "mine"})
    other = mirrors.add({"a": "theirs"}, "other")
    request = Request("codekeeper_get_repo_file", {"repo": "r", "path": "a"}, 8_000)
    assert agent.send(request.next(other))["error"] == "sync_in_progress"
    assert agent.send(request.next(""))["error"] == "invalid_cursor"


def test_list_repos_fits_in_the_worst_case(mirrors, small):
    mirrors.add_the_worst({PATH: ""}, docs_folder=FOLDER)
    mirrors.add({"a": ""})
    mirrors.admin.change(NAME, url="/" + worst.QUOTES * 30)
    assert [row["repo_name"] for row in small.rows("repos", "list_repos")] == ["r", NAME]


def test_list_repo_tree_fits_in_the_worst_case(mirrors, small):
    mirrors.add_the_worst({f"{PATH}{n}": str(n) for n in range(3)})
    listing = {"repo": NAME, "ref": REF, "path": FOLDER, "file_pattern": "*" * 1_000}
    paths = small.rows("paths", "list_repo_tree", **listing, include_stats=True)
    assert paths == small.rows("paths", "list_repo_tree", **listing)
    assert [small.ok("get_repo_file", repo=NAME, path=path)["content"] for path in paths] == ["0", "1", "2"]


def test_get_repo_file_fits_in_the_worst_case(mirrors, small):
    text = f"# {worst.QUERY}\n{worst.QUERY}\n" * 3
    mirrors.add_the_worst({PATH: text, f"{PATH}.bin": b"\0"}, docs_folder=".")
    read = {"repo": NAME, "ref": REF, "path": PATH}
    assert text_of(small.follow(small.call("get_repo_file", **read))) == text
    assert len(small.rows("results", "get_repo_file", **read, query=worst.QUERY, context_lines=10)) == 6
    assert len(small.rows("toc", "get_repo_file", **read, toc=True)) == 3
    assert small.ok("get_repo_file", **read | {"path": f"{PATH}.bin"})["status"] == "binary"
    assert small.call("get_repo_file", **read | {"path": f"{PATH}x"})["error"] == "not_found"


def test_an_lfs_pointer_is_marked_with_its_real_size_and_is_not_searched(mirrors, agent):
    pointer = f"version https://git-lfs.github.com/spec/v1\noid sha256:{'a' * 64}\nsize 5000000\n"
    mirrors.add({"data.csv": pointer, "about.md": f"A pointer:\n{pointer}"})
    answer = agent.ok("get_repo_file", repo="r", path="data.csv")
    assert (answer["status"], answer["file"]["size"], "content" in answer) == ("lfs", 5_000_000, False)
    entries = agent.ok("list_repo_tree", repo="r", include_stats=True)["entries"]
    assert entries[1] == {"path": "data.csv", "size": 5_000_000, "lines": None, "type": "lfs"}
    assert agent.ok("search_repo", repo="r", query="sha256", output="files")["counts"] == {"about.md": 1}


def test_an_allowed_file_is_served_by_every_tool_until_it_is_hidden_again(mirrors, agent):
    path = "auth/credentials.py"
    mirrors.add({path: "needle\n", "b/credentials.py": "needle\n"})

    def seen():
        found = agent.ok("search_repo", repo="r", query="needle", output="files")["counts"]
        changed = [file["path"] for file in agent.ok("repo_diff", repo="r", commit="main")["files"]]
        assert agent.ok("list_repo_tree", repo="r")["paths"] == list(found) == changed
        note = agent.call("create_repo_note", repo_name="r", repo_path=path, content="x")
        return changed, agent.call("get_repo_file", repo="r", path=path)["ok"], note["ok"]

    assert seen() == ([], False, False)
    mirrors.admin.change("r", allow=[path])
    assert seen() == ([path], True, True)
    mirrors.admin.change("r", disallow=[path])
    assert seen() == ([], False, False)
