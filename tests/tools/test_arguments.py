import tracemalloc

import pytest
from inline_snapshot import snapshot

from codekeeper import Keeper

pytestmark = pytest.mark.database("sqlite")

TEN_LINES = "".join(f"line {n}\n" for n in range(1, 11))


@pytest.fixture(autouse=True)
def saved(agent):
    return agent.save("a.txt", TEN_LINES)


def test_text_that_looks_like_json_stays_text(agent):
    agent.save("b.txt", "x = null")
    agent.ok("edit_file", file_name="b.txt", old_string="null", new_string="[1, 2]")
    assert agent.text("b.txt") == "x = [1, 2]"


def test_lists_numbers_and_booleans_sent_as_text_are_read(agent):
    assert agent.ok("get_file", file_name="a.txt", lines="[3, 4]")["file"]["code"] == "line 3\nline 4"
    assert agent.ok("get_file", file_name="a.txt", query="line", max_results="5")["count"] == 5
    assert agent.ok("get_file", file_name="a.txt", query="LINE", case_sensitive="True")["count"] == 0
    assert agent.ok("search_code", query="line", limit="5")["count"] == 1
    edits = '[{"old_string": "line 2", "new_string": "two"}]'
    assert agent.ok("multi_edit_file", file_name="a.txt", edits=edits)["edits_applied"] == 1


@pytest.mark.parametrize(
    "wrong", [{"version": True}, {"version": False}, {"version": 1.5}, {"lines": [True, 2]}, {"toc": 1}]
)
def test_a_value_of_another_type_is_refused(agent, wrong):
    answer = agent.call("get_file", file_name="a.txt", **wrong)
    assert (answer["error"], answer["problems"][0]["loc"][0]) == ("invalid_arguments", *wrong)


@pytest.mark.parametrize(("sent", "meant"), [("expected_sha", "expected_content_sha256"), ("dryrun", "dry_run")])
def test_a_misspelt_argument_is_named_and_nothing_is_written(agent, sent, meant):
    answer = agent.call("edit_file", file_name="a.txt", old_string="line 2", new_string="2", **{sent: "true"})
    assert answer["problems"] == [{"loc": [sent], "msg": f"unknown argument; did you mean {meant}?"}]
    assert agent.text("a.txt") == TEN_LINES


def test_what_clients_add_by_themselves_is_dropped(agent):
    assert agent.text("a.txt", wait_for_previous=True, context="why I read it") == TEN_LINES


def test_a_client_that_fills_in_every_option_gets_the_mode_it_meant(agent):
    blanks = {"query": "", "section": None, "context_lines": 0, "max_results": 50, "toc": False, "file_id": ""}
    blanks |= {"version": 0, "cursor": "", "max_bytes": 0, "symbol": "", "page": 1, "max_chars": 12_000}
    assert agent.ok("get_file", file_name="a.txt", lines=[1, 2], **blanks)["file"]["code"] == "line 1\nline 2"
    assert agent.ok("get_file", file_name="a.txt", lines=[], **blanks)["file"]["code"] == TEN_LINES


@pytest.mark.parametrize(("mode", "code"), [("query", "query_too_short"), ("section", "empty_section")])
def test_a_blank_mode_alone_is_not_a_whole_read(agent, mode, code):
    assert agent.call("get_file", file_name="a.txt", **{mode: ""})["error"] == code


@pytest.mark.parametrize(
    ("arguments", "code"),
    [
        ({"lines": [1, 2], "query": "x"}, "query_and_lines"),
        ({"lines": [1, 2], "outline": True}, "outline_and_lines"),
        ({"section": "x", "toc": True}, "toc_and_section"),
        ({"symbol": "x", "lines": [1, 2]}, "lines_and_symbol"),
        ({"context_lines": 2}, "context_lines_without_query"),
        ({"max_results": 2}, "max_results_without_query"),
        ({"max_chars": 600}, "max_chars_without_section"),
        ({"offset": 2, "query": "x"}, "offset_without_section"),
        ({"lines": [0, 2]}, "invalid_line_range"),
        ({"lines": [3, 2]}, "invalid_line_range"),
        ({"lines": [3]}, "invalid_line_range"),
        ({"query": "a\nb"}, "query_multiline"),
        ({"query": "a" * 1_001}, "query_too_long"),
        ({"query": "(", "regex": True}, "invalid_pattern"),
        ({"cursor": "made up"}, "invalid_cursor"),
        ({"max_bytes": 7_999}, "invalid_arguments"),
    ],
)
def test_arguments_are_refused_before_the_file_is_looked_for(agent, arguments, code):
    assert agent.call("get_file", file_name="missing.txt", **arguments)["error"] == code


def test_a_refusal_does_not_echo_what_was_sent(small):
    secret = "s3cret" * 5_000
    answer = small.call("edit_file", file_name=[secret], new_string={"a": secret}, on_conflict=secret)
    assert answer == snapshot(
        {
            "ok": False,
            "error": "invalid_arguments",
            "problems": [
                {"loc": ["on_conflict"], "msg": "Input should be 'refuse' or 'merge'"},
                {"loc": ["file_name"], "msg": "Input should be a valid string"},
                {"loc": ["old_string"], "msg": "Field required"},
                {"loc": ["new_string"], "msg": "Input should be a valid string"},
            ],
            "hint": "Correct these arguments and call again. Nothing was done.",
        }
    )


def test_thousands_of_unknown_arguments_get_a_small_refusal(small):
    answer = small.call("get_file", **{f"{n}{'😀' * 500}": 1 for n in range(3_000)})
    assert len(answer["problems"]) == 10


def test_a_great_many_faults_cost_no_more_memory_than_their_text(settings):
    many, keys = [""] * 50_000, dict.fromkeys(map(str, range(50_000)), 1)
    calls = [
        ("get_file", {"lines": many}, "invalid_arguments"),
        ("docs_get_section", {"path": "a", "lines": many}, "invalid_arguments"),
        ("replace_part", {"file_name": "a.txt", "content": "x", "lines": many}, "invalid_arguments"),
        ("update_file_description", {"file_name": "a.txt", "tags": [1] * 50_000}, "invalid_arguments"),
        ("multi_edit_file", {"file_name": "a.txt", "edits": [keys]}, "invalid_edit"),
        ("edit_files", {"files": [keys]}, "invalid_arguments"),
        ("edit_files", {"files": many}, "too_many_files"),
    ]
    with Keeper(settings.home) as keeper:
        for tool, arguments, code in calls:
            tracemalloc.start()
            answer = keeper.call(tool, arguments)
            peak = tracemalloc.get_traced_memory()[1]
            tracemalloc.stop()
            assert (answer["error"], peak < 4_000_000) == (code, True), tool


def test_paging_numbers_are_clamped(agent):
    answer = agent.ok("list_files", page=-4, per_page=10**30)
    assert (answer["page"], answer["per_page"], len(answer["files"])) == (1, 200, 1)
    assert agent.ok("list_files", page=10**30)["files"] == []
    assert agent.ok("get_file", file_name="a.txt", version=10**30) == {"found": False, "latest_version": 1}
