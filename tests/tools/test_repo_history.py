import subprocess
from itertools import count

import pytest

from codekeeper import limits
from codekeeper.git import history
from codekeeper.refusal import Refusal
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


def test_authors_have_the_names_that_the_mailmap_gives_them_as_in_git(mirrors, agent):
    root = mirrors.add({"a": "1\n"})
    mirrors.push({".mailmap": "דנה לוי <levi@example.com> <dana@example.com>\n"})
    by_git = mirrors.origin().git("log", "--author=levi", "--format=%H %aN %aE").splitlines()
    rows = agent.rows("commits", "repo_log", repo="r", author="levi")
    assert [f"{row['commit']} {row['author']} {row['email']}" for row in rows] == by_git != []
    assert agent.ok("repo_log", repo="r", path="a", lines=[1, 1])["commits"][0]["author"] == "דנה לוי"
    assert agent.ok("repo_blame", repo="r", path="a", ref=root)["commits"][root]["author"] == "דנה לוי"


def test_a_commits_diff_opens_with_its_message_and_a_long_one_is_a_call_away(mirrors, small):
    root = mirrors.add({"a": "1\n"})
    short = mirrors.push({"a": "2\n"}, "שינוי\n\nWhy")
    long = mirrors.push({"a": "3\n" * 5_000}, message := "word " * 3_000 + "end")
    assert small.ok("repo_diff", repo="r", commit=short)["message"] == "שינוי\n\nWhy"
    assert "message" not in small.ok("repo_diff", repo="r", base=root, head=short)
    first, *rest = small.follow(small.ok("repo_diff", repo="r", commit=long))
    assert rest and not any("message" in page for page in rest)
    assert "".join(page["message"] for page in small.follow(small.send(first["whole_message"]))) == message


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


CODE = "def a():\n    return 1\n\n\ndef b():\n    return 2\n"


@pytest.fixture
def story(mirrors):
    """A file is edited, moved and edited again on main, while topic branches off after the first edit."""
    return [
        mirrors.add({"old.py": CODE}),
        mirrors.push({"old.py": CODE.replace("1", "'one'")}, "Spell a\n\nBody", author="Omer"),
        mirrors.push({"t.md": "1\n", "t.py": "1\n"}, "Topic", branch="topic"),
        mirrors.push({"old.py": None, "new.py": CODE.replace("1", "'one'")}, "Move"),
        mirrors.push({"new.py": CODE.replace("1", "'one'").replace("2", "22")}, "Double b"),
    ]


def test_a_log_is_narrowed_by_each_filter_and_pages_through_it(story, agent):
    for filters, expected in [
        ({"path": "new.py"}, [4, 3, 1, 0]),
        ({"ref": "main~2"}, [1, 0]),
        ({"base": "topic"}, [4, 3]),
        ({"base": "main..topic"}, [2]),
        ({"base": "topic...main"}, [4, 3, 2]),
        ({"query": "BODY"}, [1]),
        ({"author": "omer"}, [1]),
        ({"since": "2023-11-14T22:17:00Z", "until": "2023-11-14"}, [4, 3]),
        ({"until": "2023-11-13"}, []),
        ({"changed": "return 1"}, [1, 0]),
        ({"path": "new.py", "symbol": "b"}, [4, 0]),
        ({"path": "new.py", "lines": [1, 99]}, [4, 1, 0]),
    ]:
        rows = agent.rows("commits", "repo_log", repo="r", limit=1, **filters)
        assert [story.index(row["commit"]) for row in rows] == expected, filters


def test_a_oneline_row_has_the_path_where_it_was_another(story, agent):
    assert agent.ok("repo_log", repo="r", path="new.py", oneline=True)["commits"][1:3] == [
        {"commit": story[3], "time": "2023-11-14T22:17:20.000+00:00", "subject": "Move"},
        {"commit": story[1], "time": "2023-11-14T22:15:20.000+00:00", "subject": "Spell a", "path": "old.py"},
    ]


def test_a_log_out_of_time_goes_on_from_where_it_got_to(story, agent, monkeypatch):
    def slow(self, batch, query, text, real=history.History._pickaxe):
        for number, commit in zip(count(), real(self, batch, query, text)):
            if number == reach:
                raise Refusal("timeout", "Git did not finish.")
            yield commit

    monkeypatch.setattr(history.History, "_pickaxe", slow)
    reach = 2
    first, last = agent.follow(agent.ok("repo_log", repo="r", changed="return 1"))
    assert (first["commits"], first["truncation_reason"]) == ([], "timeout")
    assert [row["commit"] for row in last["commits"]] == story[1::-1]
    reach = 0
    assert agent.call("repo_log", repo="r", changed="return 1")["error"] == "timeout"


def test_a_diff_is_of_a_commit_a_range_or_what_a_branch_added(story, agent):
    def diff(**arguments):
        answer = agent.ok("repo_diff", repo="r", output="stat", **arguments)
        assert "patch" not in answer
        return [file["path"] for file in answer["files"]], answer.get("hint", "").partition(" ")[0]

    assert diff(commit="main^") == diff(base="main~2..main^") == (["new.py"], "")
    assert diff(commit=story[0]) == (["old.py"], "")
    assert diff(base="main", head="topic") == (["old.py", "t.md", "t.py"], "base")
    assert diff(base="main...topic") == diff(head="topic", merge_base=True) == (["t.md", "t.py"], "")
    assert diff(commit="topic", file_pattern="!*.md") == (["t.py"], "")
    assert diff(commit="topic", file_pattern="*.rs") == ([], "file_pattern")
    patch = agent.ok("repo_diff", repo="r", commit="main", context_lines=0)["patch"]
    assert patch.endswith("@@ -6 +6 @@ def b():\n-    return 2\n+    return 22\n")


@pytest.mark.parametrize("arguments", [{"commit": "topic"}, {"base": "main...topic"}, {"commit": "main~1"}])
@pytest.mark.one_format
@pytest.mark.slow
def test_a_diff_stays_on_its_commits_from_page_to_page(mirrors, small, agent, arguments):
    mirrors.add({f"first{number}": "1\n" for number in range(150)})
    mirrors.push({f"topic{number}": "1\n" for number in range(150)}, branch="topic")
    mirrors.push({"a": "1"})
    first = small.ok("repo_diff", repo="r", output="stat", **arguments)
    mirrors.push({"b": "1"})
    mirrors.push({"c": "1"}, branch="topic")
    pages = small.follow(first)
    assert (len(pages) > 1, len({file["path"] for page in pages for file in page["files"]})) == (True, 150)


def test_blame_names_the_commit_of_each_range(story, agent):
    whole = agent.ok("repo_blame", repo="r", path="new.py")
    assert [(row["lines"], story.index(row["commit"])) for row in whole["ranges"]] == [
        ([1, 1], 0),
        ([2, 2], 1),
        ([3, 5], 0),
        ([6, 6], 4),
    ]
    assert whole["commits"][story[1]] == {
        "author": "Omer",
        "time": "2023-11-14T22:15:20.000+00:00",
        "subject": "Spell a",
    }
    part = agent.ok("repo_blame", repo="r", path="new.py", ref="main^", symbol="b")
    assert (part["ranges"], list(part["commits"])) == ([{"lines": [5, 6], "commit": story[0]}], [story[0]])


def test_a_blame_out_of_time_gives_the_lines_before_the_first_gap(story, agent, monkeypatch):
    def slow(self, *arguments, real=history.History._blamed):
        yield from (blamed for blamed in real(self, *arguments) if blamed[0] != 3)
        raise Refusal("timeout", "Git did not finish.")

    with monkeypatch.context() as patched:
        patched.setattr(history.History, "_blamed", slow)
        first = agent.ok("repo_blame", repo="r", path="new.py")
        assert agent.send(first["next"])["error"] == "timeout"
    assert first["truncation_reason"] == "timeout"
    assert [[row["lines"] for row in page["ranges"]] for page in agent.follow(first)] == [
        [[1, 1], [2, 2]],
        [[3, 5], [6, 6]],
    ]


def test_history_that_cannot_be_given_is_refused_by_name(story, mirrors, agent):
    mirrors.push({"a.bin": b"\0", ".env": "1\n", "empty": ""})
    assert agent.ok("repo_blame", repo="r", path="empty")["ranges"] == []
    for tool, arguments, code in [
        ("repo_blame", {"path": ".env"}, "path_denied"),
        ("repo_blame", {"path": "a.bin"}, "not_text"),
        ("repo_blame", {"path": "new.py", "lines": [7, 9]}, "range_out_of_bounds"),
        ("repo_blame", {"path": "new.py", "symbol": "zebra"}, "symbol_not_found"),
        ("repo_log", {"path": "new.py", "lines": [1, 2], "symbol": "a"}, "lines_and_symbol"),
        ("repo_log", {"lines": [1, 2]}, "missing_path"),
        ("repo_log", {"since": "last week"}, "invalid_arguments"),
        ("repo_log", {"changed": "\0"}, "invalid_arguments"),
        ("repo_log", {"path": "nwe.py", "base": "topic"}, "not_found"),
        ("repo_log", {"base": "main..topic", "ref": "main"}, "invalid_ref"),
        ("repo_diff", {"commit": "main", "base": "topic"}, "commit_and_base"),
        ("repo_diff", {"base": "main~99"}, "invalid_ref"),
    ]:
        assert agent.call(tool, repo="r", **arguments).get("error") == code, arguments


@pytest.mark.slow
def test_repo_blame_fits_in_the_worst_case(mirrors, small):
    mirrors.add_the_worst({PATH: "a\nb\n" * 200})
    mirrors.push(
        {PATH: "".join(f"a\n{n}\n" for n in range(200))}, worst.QUERY * 5, name=NAME, author=f"a{worst.QUERY * 3}a"
    )
    ranges = small.rows("ranges", "repo_blame", repo=NAME, ref=REF, path=PATH)
    assert [line for row in ranges for line in range(row["lines"][0], row["lines"][1] + 1)] == list(range(1, 401))
    filters = dict.fromkeys(("query", "author", "changed"), worst.QUERY)
    small.follow(small.call("repo_log", repo=NAME, base=f"{REF}~1...{REF}", path=PATH, **filters))
    small.follow(small.call("repo_diff", repo=NAME, commit=REF, output="stat", file_pattern="*," + worst.QUERY[:990]))
