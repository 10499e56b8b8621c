import json

import pytest

from codekeeper.answers.brief import brief as projection
from tests.agents import over_http
from tests.commands import plant
from tests.formats import forgotten_keys
from tests.processes import forked_stdio
from tests.worlds import World

pytestmark = [pytest.mark.database("sqlite"), pytest.mark.one_format]


@pytest.fixture
def brief(connect):
    return connect(answers="brief")


def test_an_edit_is_its_version_and_a_short_hash_that_guards_the_next(brief):
    guard = {"expected_content_sha256": brief.save("notes/plan.md", "one")["content_sha256"]}
    answer = brief.ok("edit_file", file_name="notes/plan.md", old_string="one", new_string="two", **guard)
    assert answer["file"] == {"version": 2, "content_sha256": "3fc4ccfe745870e2"}
    assert brief.last_bytes < 120
    assert brief.call("save_file", file_name="notes/plan.md", code="three", **guard)["error"] == "conflict"


def test_a_short_hash_merges_too(brief):
    guard = {"expected_content_sha256": brief.save("a", "1\n\n\n\n2\n")["content_sha256"], "on_conflict": "merge"}
    brief.ok("edit_file", file_name="a", old_string="1", new_string="one")
    assert brief.ok("save_file", file_name="a", code="1\n\n\n\ntwo\n", **guard)["merged"]
    assert brief.text("a") == "one\n\n\n\ntwo\n"


def test_one_json_field_is_under_200_bytes(brief):
    brief.save("package.json", json.dumps({"name": "app", "engines": {"node": ">=20"}}, indent=2), description="Ours")
    assert ">=20" in json.dumps(brief.ok("get_file", file_name="package.json", symbol="engines.node"))
    assert brief.last_bytes < 200


def test_labels_come_with_a_whole_read_only(brief):
    sha256 = brief.save("a", "x\ny", description="Mine", tags=["t"])["content_sha256"]
    file = {"version": 1, "content_sha256": sha256, "lines_count": 2}
    labels = {"description": "Mine", "tags": ["t"]}
    assert brief.ok("get_file", file_name="a") == {"found": True, "file": file | labels | {"code": "x\ny"}}
    assert brief.ok("get_file", file_name="a", lines=[2, 2]) == {"found": True, "file": file | {"code": "y"}}


def test_a_blank_line_is_still_read(brief):
    brief.save("a", "x\n\ny")
    assert brief.ok("get_file", file_name="a", lines=[2, 2])["file"]["code"] == ""


def test_lines_are_grouped_under_their_file(brief):
    brief.save("a", "fox\nhen\nfox")
    brief.save("b", "fox")
    results = {"a": ["1:fox", "2-hen", "3:fox"], "b": ["1:fox"]}
    assert brief.ok("grep_files", query="fox", context_lines=1) == {"ok": True, "total": 3, "results": results}


def test_a_long_list_names_its_keys_once(brief):
    for name in "abcde":
        brief.save(name, name)
    table = brief.ok("list_files")["files"]
    rows = [dict(zip(table["keys"], row, strict=True)) for row in table["rows"]]
    assert [row["file_name"] for row in rows] == list("edcba")
    assert len(rows[0]["updated_at"]) == len("2026-01-31T09:00Z")


def test_a_short_commit_is_taken_back(brief, mirrors):
    mirrors.add({"a.txt": "text"})
    (commit,) = brief.ok("repo_log", repo="r", oneline=True)["commits"]
    assert len(commit["commit"]) == 12
    assert brief.ok("get_repo_file", repo="r", path="a.txt", ref=commit["commit"])["content"] == "text"


@pytest.mark.slow
def test_every_read_is_no_longer_and_keeps_its_warnings_hints_and_next(agent, brief, runtime, tmp_path):
    world = World(agent, runtime, tmp_path)
    for tool in (tool for tool in agent.tools.values() if tool.annotations.read_only_hint):
        for arguments in world.argument_sets(tool.input_schema)[:12]:
            full, short = (each.call(tool.name, **arguments, max_bytes=8_000) for each in (agent, brief))
            if "next" in full:
                continue  # A brief page holds more, so the two may end in different places.
            assert brief.last_bytes <= agent.last_bytes
            kept = ("ok", "found", "error", "warning", "hint", "next")
            assert [short.get(key) for key in kept] == [full.get(key) for key in kept], (tool.name, arguments)


@pytest.mark.slow
def test_a_connection_asks_by_its_url_or_its_environment(url, token, settings):
    with over_http(f"{url}/mcp?answers=brief", token()) as agent:
        assert agent.save("a", "x").keys() == {"version", "content_sha256"}
    with forked_stdio(settings.model_copy(update={"answers": "brief"})) as agent:
        assert agent.save("b", "x").keys() == {"version", "content_sha256"}


def test_refs_and_versions_that_were_sent_in_another_form_are_left_out(brief, mirrors):
    first, second = mirrors.add({"a.txt": "1"}), mirrors.push({"a.txt": "2"})
    assert brief.ok("repo_log", repo="r", base=f"{first}..main").keys() == {"ok", "resolved_commit", "commits"}
    assert not brief.ok("repo_diff", repo="r", commit=second).keys() & {"base", "head"}
    brief.save("a", "1")
    brief.ok("append_file", file_name="a", content="2")
    assert brief.ok("restore_file", file_name="a", version=1).keys() == {"ok", "file", "change_id"}


def test_references_are_grouped_and_paths_are_never_taken_for_keys(brief):
    brief.save("a.py", "def f():\n    run()\nrun()")
    brief.save("request", "run")
    assert brief.ok("find_symbol", name="run", references=True) == {
        "ok": True,
        "references": {"a.py": ["2:f:run()", "3::run()"]},
        "not_parsed": {"request": "unsupported_language"},
    }


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("list_changes", {"since": "2000-01-01"}),
        ("search_code", {"query": "word", "limit": 100}),
        ("grep_files", {"query": "word", "max_results": 100, "context_lines": 2}),
        ("get_file", {"file_name": "long", "lines": [1, 9_000]}),
        ("diff_file", {"file_name": "long"}),
    ],
)
@pytest.mark.slow
def test_a_page_fills_the_budget(brief, cli, tmp_path, tool, arguments):
    cli.ok(
        "import",
        plant(
            tmp_path / "in",
            {f"notes/page {n}.md": f"before\nthe word of page {n}\n{'after ' * 9}\n" for n in range(200)},
        ),
    )
    brief.save("long", "line\n" * 9_000)
    assert "next" in brief.ok(tool, **arguments, max_bytes=8_000)
    assert 7_400 < brief.last_bytes <= 8_000


def test_a_key_that_brief_does_not_know_is_kept_and_one_that_it_forgets_is_noticed():
    full = {"found": True, "file": {"id": "1", "version": 1, "new_label": "x"}}
    assert forgotten_keys(full, json.dumps(projection(full, {}, wrote=False)), {}) == set()
    assert forgotten_keys(full, '{"found":true,"file":{"version":1}}', {}) == {"new_label"}


def test_the_dashboard_counts_a_batch_as_it_was_sent(brief, runtime):
    for name in "abcdef":
        brief.save(name, name * 2_500)
    brief.save("huge", "x" * 20_000)
    items = [{"kind": "saved", "file_name": name} for name in [*"abcdef", "huge"]]
    recorded = []
    runtime.usage.record = recorded.append
    pages = brief.follow(brief.ok("read_batch", items=items, max_bytes=8_000))
    results = [item["result"] for page in pages for item in page["items"]]
    reads = [each for each in recorded if each.in_batch]
    assert len(pages) > 1
    assert [each.outcome for each in reads] == [*["ok"] * 6, "answer_too_large"]
    assert [each.answer_bytes for each in reads] == [len(json.dumps(each, separators=(",", ":"))) for each in results]
