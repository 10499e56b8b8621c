import pytest

from codekeeper import limits
from tests import worst
from tests.mirrors import NAME, PATH

pytestmark = pytest.mark.database("sqlite")


def results(answers):
    return [(item["index"], item["result"]) for answer in answers for item in answer["items"]]


def test_each_result_is_what_its_own_tool_says(mirrors, agent):
    mirrors.add({"docs/a.md": "# A\ntext\n", ".env": "KEY"}, docs_folder="docs")
    agent.save("s.txt", "1\n2\n")
    note = agent.ok("create_note", file_name="s.txt", content="note")["note"]
    reads = [
        ("file", "get_repo_file", {"repo": "r", "path": "docs/a.md", "query": "text"}),
        ("file", "get_repo_file", {"repo": "r", "path": ".env"}),
        ("section", "docs_get_section", {"path": "a", "section": "A"}),
        ("saved", "get_file", {"file_name": "s.txt", "lines": "[2, 2]"}),
        ("saved", "get_file", {"file_name": "s.txt", "lines": [1, 1], "toc": True}),
        ("note", "get_note", {"note_id": note["id"]}),
    ]
    items = [{"kind": kind} | arguments for kind, _, arguments in reads]
    expected = [
        {"index": index, "request": items[index], "result": agent.call(tool, **arguments)}
        for index, (_, tool, arguments) in enumerate(reads)
    ]
    assert agent.ok("read_batch", items=items) == {"ok": True, "count": 6, "items": expected}


def test_an_invalid_item_spoils_no_other(agent):
    agent.save("a", "text")
    filled_in = {"kind": "saved", "file_name": "a", "repo": "", "path": "", "section": "", "note_id": None}
    items = [7, {"kind": ["file"]}, {"kind": "saved", "filename": "a"}, {"kind": "file", "repo": "r"}, filled_in]
    *invalid, valid = agent.ok("read_batch", items=items)["items"]
    assert [(item["result"]["error"], "request" in item) for item in invalid] == [("invalid_item", False)] * 4
    assert valid["result"]["file"]["code"] == "text"
    assert agent.call("read_batch", items=[])["error"] == "missing_items"
    assert agent.call("read_batch", items=[filled_in] * 21)["count"] == 21


def test_an_item_has_no_more_rights_than_its_tool(mirrors, connect, agent):
    mirrors.add({"a": "text"})
    agent.save("a", "text")
    items = [{"kind": "file", "repo": "r", "path": "a"}, {"kind": "saved", "file_name": "a"}]
    (_, file), (_, saved) = results([connect("dana").ok("read_batch", items=items)])
    assert (file["error"], saved) == ("repo_not_mirrored", {"found": False})
    (_, file), (_, saved) = results([connect(toolsets=frozenset({"repos"})).ok("read_batch", items=items)])
    assert (file["content"], saved["error"]) == ("text", "insufficient_scope")


def test_next_reads_the_rest_at_the_same_commit(mirrors, small):
    files = {f"f{n}": str(n) * 3_000 for n in range(5)} | {"big": "x\n" * 9_000}
    mirrors.add(files)
    items = [{"kind": "file", "repo": "r", "path": path} for path in files]
    items[-1]["lines"] = [1, 9_000]
    first = small.ok("read_batch", items=items)
    assert (first["unread"], first["unread_reason"]) == ([2, 3, 4, 5], "byte_budget")
    mirrors.push(dict.fromkeys(files, "new"))
    *read, (index, big) = results(small.follow(first))
    assert [(index, result["content"]) for index, result in read] == [(n, files[f"f{n}"]) for n in range(5)]
    assert (index, big["error"], big["read_with"]) == (5, "item_too_large", "codekeeper_get_repo_file")
    assert small.send(big["next"])["content"].startswith("x\nx\n")


def test_a_refused_item_pins_its_branch_under_every_spelling(mirrors, small):
    mirrors.add({"docs/a.md": "# A\nold\n"}, docs_folder="docs")
    mirrors.add({"a": "other"}, "other")
    small.save("filler", "x" * 5_000)
    items = [
        {"kind": "file", "repo": "r", "path": "new"},
        {"kind": "saved", "file_name": "filler"},
        {"kind": "saved", "file_name": "filler"},
        {"kind": "file", "repo": "r", "path": "docs/a.md", "ref": "HEAD"},
        {"kind": "section", "path": "a", "section": "A", "ref": "refs/heads/main"},
        {"kind": "file", "repo": "other", "path": "a"},
    ]
    first = small.ok("read_batch", items=items)
    assert first["unread"] == [2, 3, 4, 5]
    mirrors.push({"docs/a.md": "# A\nnew\n", "new": "text"})
    missing, _, _, file, section, other = (result for _, result in results(small.follow(first)))
    assert missing["error"] == "not_found"
    assert (file["content"], file["file"]["ref"]) == ("# A\nold\n", "main")
    assert "old" in section["content"]
    assert other["content"] == "other"


def test_a_batch_opens_no_other_branch_of_published_docs(mirrors, connect):
    mirrors.add({"docs/a.md": "# A\n"}, docs_folder="docs")
    items = [{"kind": "section", "path": "a", "ref": ref} for ref in ("main", "main~0")]
    (_, published), (_, refused) = results([connect("dana").ok("read_batch", items=items)])
    assert (published["ok"], refused["error"]) == (True, "invalid_ref")


def test_a_batch_that_runs_out_of_time_still_makes_progress(agent, monkeypatch):
    agent.save("a", "text")
    monkeypatch.setattr(limits, "DEADLINE_SECONDS", 0)
    answers = agent.follow(agent.ok("read_batch", items=[{"kind": "saved", "file_name": "a"}] * 3))
    assert [answer.get("unread_reason") for answer in answers] == ["timeout", "timeout", None]
    assert [index for index, _ in results(answers)] == [0, 1, 2]


def test_read_batch_fits_in_the_worst_case(mirrors, small):
    mirrors.add_the_worst({PATH: "x" * 3_000}, docs_folder=".")
    small.save(worst.NAME, worst.QUERY, **worst.LABELS)
    file, saved = {"kind": "file", "repo": NAME, "path": PATH}, {"kind": "saved", "file_name": worst.NAME}
    answers = small.follow(small.ok("read_batch", items=[file, saved] * 4))
    assert [index for index, _ in results(answers)] == list(range(8))

    waiting = [saved | {"query": worst.QUERY}, file | {"query": worst.QUERY * 9}, {"kind": "x" * 9_000}] * 2
    read = []
    while waiting:
        answers = small.follow(small.ok("read_batch", items=waiting))
        read += [result for _, result in results(answers)]
        waiting = [waiting[index] for answer in answers for index in answer.get("resend", ())]
    outcomes = sorted(result.get("error") or result["status"] for result in read)
    assert outcomes == sorted(["query", "query_too_long", "invalid_item"] * 2)
