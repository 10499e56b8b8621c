"""Setting one value, and what a write says when it harms a file's syntax."""

import subprocess
import sys

import pytest

from tests import worst

pytestmark = pytest.mark.database("sqlite")

BROKEN = "This change makes the file invalid JSON at line 2: Expecting value."


def saved(agent, name, text):
    return {"file_name": name, "expected_content_sha256": agent.save(name, text)["content_sha256"]}


def test_set_value_changes_one_key_and_gives_the_old_value(agent):
    text = "db:\n  port: 1 # open\n"
    guard = saved(agent, "a.yaml", text)
    answer = agent.ok("set_value", key="db.port", value="null", **guard)
    assert (answer["previous"], answer["file"]["version"]) == ("1", 2)
    assert agent.text("a.yaml") == "db:\n  port: null # open\n"
    assert agent.call("set_value", key="db.port", value="3", **guard)["error"] == "conflict"
    assert agent.ok("set_value", file_name="a.yaml", key="db.port", value=answer["previous"])["previous"] == "null"
    assert agent.ok("set_value", file_name="a.yaml", key="db.port", value="1")["unchanged"]
    assert "previous" not in agent.ok("set_value", file_name="a.yaml", key="db.שם", value='""')
    assert agent.ok("set_value", file_name="a.yaml", key="db.שם", remove=True)["previous"] == '""'
    assert agent.text("a.yaml") == text


def test_set_value_refuses_what_it_cannot_do(agent):
    guard = saved(agent, "a.md", "---\na: 1\nb: c: d\n---\n")
    for arguments in ({}, {"value": "1", "remove": True}):
        assert agent.call("set_value", key="a", **arguments, **guard)["error"] == "value_or_remove"
    answer = agent.call("set_value", key="a", value="2", **guard)
    assert (answer["error"], answer["reason"], answer["line"]) == ("cannot_set", "does_not_parse", 3)


def test_set_value_fits_in_the_worst_case(small):
    name = f"{worst.NAME[:-5]}.json"
    small.save(name, '{"a": "%s", "b": 1}' % ("\\u0001" * 33), **worst.LABELS)
    assert small.call("set_value", file_name=name, key="b." + "\x01" * 900, value="1")["reason"] == "wrong_parent"
    for version in (2, 3):
        answer = small.ok("set_value", file_name=name, key="a", value=f'"{str(version) * 20_000}"')
        assert (answer["file"]["version"], "previous" in answer) == (version, version == 2)


@pytest.mark.parametrize(
    ("tool", "arguments"),
    [
        ("save_file", {"code": '{\n"a": }'}),
        ("edit_file", {"old_string": "1", "new_string": ""}),
        ("edit_file", {"old_string": "1", "new_string": "", "dry_run": True}),
        ("multi_edit_file", {"edits": [{"old_string": "1", "new_string": ""}]}),
        ("replace_part", {"lines": [2, 2], "content": '"a": }'}),
    ],
)
def test_a_write_that_breaks_a_data_file_has_a_warning(agent, tool, arguments):
    assert agent.ok(tool, **arguments, **saved(agent, "a.json", '{\n"a": 1}'))["warning"] == BROKEN
    assert "warning" not in agent.ok(tool, **arguments, **saved(agent, "a.txt", '{\n"a": 1}'))


def test_a_write_to_several_files_says_which_it_broke(agent):
    edits = [{"old_string": "1", "new_string": ""}]
    files = [saved(agent, name, '{\n"a": 1}') | {"edits": edits} for name in ("a.txt", "a.json")]
    assert agent.ok("edit_files", files=files)["warning"] == f"files[1]: {BROKEN}"


def test_a_merge_of_two_valid_texts_is_checked(agent):
    guard = saved(agent, "a.toml", "a = 1\nb = 2\nc = 3\n")
    agent.ok("append_file", file_name="a.toml", content="d = 4\n")
    answer = agent.ok("edit_file", old_string="a", new_string="d", on_conflict="merge", **guard)
    assert "TOML at line 4" in answer["warning"]


def test_a_bare_value_for_a_key_is_refused_and_a_removal_takes_its_comma(agent):
    guard = saved(agent, "a.json", '{"a": 1, "b": 2}')
    answer = agent.call("replace_part", symbol="a", content="5", **guard)
    assert (answer["error"], answer["line"], "codekeeper_set_value" in answer["hint"]) == (
        "would_break_syntax",
        1,
        True,
    )
    agent.ok("replace_part", symbol="a", content="", **guard)
    assert agent.text("a.json") == '{"b": 2}'


def test_code_that_a_replacement_broke_is_stored_with_a_warning_and_its_span_no_longer_trusted(agent):
    answer = agent.ok("replace_part", symbol="f", content="int f() { ] }", **saved(agent, "a.c", "\nint f() {}\n"))
    assert "line 2" in answer["warning"]
    assert "line 2" in agent.ok("get_file", file_name="a.c", outline=True)["warning"]
    guard = {"file_name": "a.c", "expected_content_sha256": answer["file"]["content_sha256"]}
    assert agent.call("replace_part", symbol="f", content="", **guard)["error"] == "unsure_span"


def test_an_append_that_underlines_a_sentence_is_stored_with_a_warning(agent):
    answer = agent.ok("append_file", content="---\n", **saved(agent, "a.md", "Paid the rent.\n"))
    assert answer["warning"].startswith("Line 1 is now a heading")
    assert agent.text("a.md") == "Paid the rent.\n---\n"


def test_an_appended_heading_that_takes_in_the_sentence_above_gets_that_warning_too(agent):
    agent.save("a.md", "# One\n\nPaid the rent.\n\n# Two\n")
    answer = agent.ok("append_file", file_name="a.md", section="One", content="Parts\n=====\n")
    assert answer["warning"].startswith("Line 3 is now a heading")
    assert "warning" not in agent.ok("append_file", file_name="a.md", content="Parts\n=====\n")
    assert "warning" not in agent.ok("append_file", file_name="a.md", content="More\n----\n")


def test_a_page_whose_lines_end_in_cr_gets_no_second_front_matter(agent):
    agent.save("a.md", text := "---\rtitle: A\r---\rBody\r")
    answer = agent.call("set_value", file_name="a.md", key="title", value='"B"')
    assert (answer["error"], "CR alone" in answer["hint"]) == ("cannot_set", True)
    assert agent.text("a.md") == text


@pytest.mark.slow
def test_the_yaml_parser_is_loaded_only_for_a_yaml_file(tmp_path):
    script = """
import sys
from codekeeper import Keeper
with Keeper(home=sys.argv[1]) as keeper:
    for name in ("a.md", "a.json", "a.yaml"):
        keeper.call("save_file", file_name=name, code="{}")
        keeper.call("append_file", file_name=name, content=" ")
        print("yaml" in sys.modules)
"""
    done = subprocess.run([sys.executable, "-c", script, tmp_path], capture_output=True, text=True, timeout=60)
    assert done.stdout.split() == ["False", "False", "True"], done.stderr


@pytest.mark.database("sqlite")
def test_a_write_that_would_lose_a_tag_digits_or_a_key_is_refused(agent):
    agent.save("a.yaml", "a: !Ref x\npython: 3.9\n")
    for key, value in (("a", '"y"'), ("python", "3.10"), ("python", "12345678901234567890.123")):
        assert agent.call("set_value", file_name="a.yaml", key=key, value=value)["error"] == "cannot_set"
    guard = {"expected_content_sha256": agent.save("a.json", '{"a": 1, "b": 2}')["content_sha256"]}
    refusal = agent.call("replace_part", file_name="a.json", symbol="a", content='"b": 7', **guard)
    assert refusal["error"] == "would_break_syntax"
