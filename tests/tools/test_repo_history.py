import subprocess

import pytest

from codekeeper import limits
from tests import worst
from tests.commands import plant, tree
from tests.fitting import sent
from tests.mirrors import NAME, PATH, REF

pytestmark = pytest.mark.database("sqlite")


def test_refs_come_newest_first_and_a_new_one_repeats_none(mirrors, agent):
    mirrors.add({"a": "1"})
    mirrors.origin().tag("v1")
    mirrors.push({"a": "2"}, branch="topic")
    first = agent.ok("list_repo_refs", repo="r", limit=1)
    mirrors.push({"a": "3"}, branch="newest")
    refs = [(ref["name"], ref["kind"]) for page in agent.follow(first) for ref in page["refs"]]
    assert refs == [("topic", "branch"), ("main", "branch"), ("v1", "tag")]


def test_a_log_is_continued_from_its_commit_and_takes_a_path_literally(mirrors, agent):
    root = mirrors.add({"app/[id]/p.ts": "1"})
    second = mirrors.push({"app/i/p.ts": "1"}, "שינוי\n\nBody")
    first = agent.ok("repo_log", repo="r", limit=1)
    mirrors.push({"b": "1"})
    assert first["commits"] == [
        {
            "commit": second,
            "parents": [root],
            "author": "Dana",
            "email": "dana@example.com",
            "time": "2023-11-14T22:15:20.000+00:00",
            "message": "שינוי\n\nBody",
        }
    ]
    assert [row["commit"] for page in agent.follow(first) for row in page["commits"]] == [second, root]
    assert [row["commit"] for row in agent.rows("commits", "repo_log", repo="r", path="app/[id]/p.ts")] == [root]


def test_a_diff_in_pieces_rejoins_to_a_patch_that_git_applies(mirrors, small, agent, tmp_path):
    before = {"a.txt": "1\n2", "gone": "x\n", "long": "א\n" * 9_000, "old name": "same\n" * 9, "z": "1\n"}
    after = {"a.txt": "1\n3", "long": "ב\n" * 3_000 + '"' * 20_000, "new name": "same\n" * 9, "z": "2\n"}
    base = mirrors.add(before)
    mirrors.push({"gone": None, "old name": None} | after)
    whole = agent.ok("repo_diff", repo="r", base=base)
    first = small.ok("repo_diff", repo="r", base=base)
    mirrors.push({"z": "3\n"})
    pages = small.follow(first)
    assert [file for page in pages for file in page["files"]] == whole["files"]
    assert whole["files"][2:4] == [
        {"path": "long", "status": "modified", "additions": 3_001, "deletions": 9_000},
        {"path": "new name", "status": "renamed", "additions": 0, "deletions": 0, "old_path": "old name"},
    ]
    assert "".join(page["patch"] for page in pages) == whole["patch"]
    assert (whole["truncated"], {page.get("truncation_reason") for page in pages[:-1]}) == (False, {"byte_budget"})
    assert all(page["patch"].endswith("\n") for page in pages if '""' not in page["patch"])
    checkout = plant(tmp_path / "checkout", before)
    subprocess.run(["git", "apply"], cwd=checkout, input=whole["patch"].encode(), check=True, timeout=30)
    assert tree(checkout) == {name: text.encode() for name, text in after.items()}


def test_a_diff_is_whole_to_the_last_byte_and_its_cursor_stays_inside_it(mirrors, agent):
    diff = {"repo": "r", "base": mirrors.add({"a": "1\n"})}
    mirrors.push({"a": "2\n" * 5_000})
    whole, needed = agent.ok("repo_diff", **diff), agent.last_bytes
    assert agent.ok("repo_diff", **diff, max_bytes=needed) == whole
    link = agent.ok("repo_diff", **diff, max_bytes=needed - 1)["next"]
    request, length = sent(link), len(whole["patch"])
    assert agent.send(request.next(request.cursor.pin, (0, length - 1)))["patch"] == "\n"
    for place in ((0, length), (1, 1)):
        assert agent.send(request.next(request.cursor.pin, place))["error"] == "invalid_cursor"


def test_a_diff_takes_a_path_literally(mirrors, agent):
    base = mirrors.add({"app/[id]/p.ts": "1\n", "app/i/p.ts": "1\n"})
    mirrors.push({"app/[id]/p.ts": "meant\n", "app/i/p.ts": "other\n"})
    answer = agent.ok("repo_diff", repo="r", base=base, path="app/[id]/p.ts")
    assert [file["path"] for file in answer["files"]] == ["app/[id]/p.ts"]
    assert ("+meant" in answer["patch"], "+other" in answer["patch"]) == (True, False)


def test_a_diff_that_runs_out_of_time_goes_on_from_there(mirrors, agent, monkeypatch):
    base = mirrors.add({"a": "1"})
    mirrors.push({"a": "2", "b": b"\0"})
    monkeypatch.setattr(limits, "DEADLINE_SECONDS", 0)
    first, second = agent.follow(agent.ok("repo_diff", repo="r", base=base))
    assert (first["truncation_reason"], len(first["files"])) == ("timeout", 1)
    assert second["files"] == [{"path": "b", "status": "added", "additions": 0, "deletions": 0, "omitted": "binary"}]


def test_a_patch_with_bytes_that_are_not_utf8_says_so(mirrors, agent):
    base = mirrors.add({"latin": b"caf\xe9\n", "own": "\ufffd\n"})
    mirrors.push({"latin": b"caf\xe8\n", "own": "\ufffd!\n"})
    answer = agent.ok("repo_diff", repo="r", base=base)
    assert [file.get("lossy") for file in answer["files"]] == [True, None]
    assert "-caf\ufffd\n+caf\ufffd\n" in answer["patch"]


def test_a_renamed_secret_is_in_no_diff(mirrors, agent):
    base = mirrors.add({".env": "KEY=hush\n" * 5})
    mirrors.push({".env": None, "env.txt": "KEY=hush\n" * 5 + "x\n"})
    for path in ("", "env.txt"):
        answer = agent.ok("repo_diff", repo="r", base=base, path=path)
        assert (answer["total"], answer["files"], answer["patch"]) == (0, [], "")


def test_list_repo_refs_fits_in_the_worst_case(mirrors, small):
    mirrors.add_the_worst({"a": ""})
    for number in range(6):
        mirrors.origin(NAME).tag(f"{number}/{REF}")
    mirrors.admin.sync(NAME)
    assert len({ref["name"] for ref in small.rows("refs", "list_repo_refs", repo=NAME)}) == 7


def test_repo_log_fits_in_the_worst_case(mirrors, small):
    mirrors.add_the_worst({PATH: "1"})
    message = worst.QUERY * 5
    mirrors.push({PATH: "2"}, message, name=NAME, author=f"a{worst.QUERY * 3}a")
    stub, _ = small.rows("commits", "repo_log", repo=NAME, ref=REF, path=PATH)
    assert "".join(piece["message"] for piece in small.follow(small.send(stub["next"]))) == message


def test_repo_diff_fits_in_the_worst_case(mirrors, small, agent):
    base = mirrors.add_the_worst({PATH: "same\n" * 900})
    mirrors.push({PATH: None, f"{PATH}2": "same\n" * 900 + worst.QUERY}, name=NAME)
    diff = {"repo": NAME, "base": base, "head": REF, "path": PATH}
    pages = small.follow(small.ok("repo_diff", **diff))
    assert [file["status"] for page in pages for file in page["files"]] == ["renamed"]
    assert "".join(page["patch"] for page in pages) == agent.ok("repo_diff", **diff)["patch"]
