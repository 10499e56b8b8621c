import json
from unittest.mock import ANY

import pytest
from sqlalchemy import select

from codekeeper.store.admin.schema import TABLES
from tests import worst


def names(*answers):
    return [row["file_name"] for answer in answers for row in answer.get("files", ())]


@pytest.fixture
def abcd(agent):
    """The first of two pages of a, b, c, d."""
    for name in "dcba":
        agent.save(name, "text")
    return agent.ok("list_files", per_page=2)


def test_files_come_last_changed_first_in_numbered_pages(agent, abcd):
    assert (names(abcd), abcd["total"], abcd["page"], "truncated" in abcd) == (["a", "b"], 4, 1, False)
    keys = "id file_name language programming_language description tags version file_size updated_at"
    assert list(abcd["files"][0]) == keys.split()
    second = agent.ok("list_files", per_page=2, page=2)
    assert (names(second), "next" in second) == (["c", "d"], False)
    assert agent.send(abcd["next"]) == second
    agent.ok("append_file", file_name="c", content="more")
    assert names(agent.ok("list_files")) == ["c", "a", "b", "d"]


def test_a_deletion_between_pages_skips_nothing(agent, abcd):
    agent.ok("delete_file", file_name="a")
    assert names(agent.send(abcd["next"])) == ["c", "d"]


def test_writes_between_pages_neither_repeat_nor_lose_a_file(agent, abcd):
    for name in "dad":
        agent.ok("append_file", file_name=name, content="more")
    agent.ok("rename_file", file_name="c", new_name="C")
    agent.save("new", "text")
    link = abcd["next"]
    link["arguments"]["per_page"] = 1
    assert names(*agent.follow(agent.send(link))) == ["C", "d"]


@pytest.mark.one_format
def test_a_page_that_does_not_fit_is_refused_and_next_starts_at_its_first_row(small):
    for n in reversed(range(25)):
        small.save(f"{n:02}", "text", description="ת" * 500)
    refusal = small.call("list_files", page=2, per_page=10)
    assert (refusal["error"], refusal["per_page"], refusal["max"]) == ("page_too_large", 10, 8_000)
    answers = small.follow(refusal)
    assert (len(answers[1]["files"]), answers[1]["truncation_reason"]) == (6, "byte_budget")
    assert names(*answers) == [f"{n:02}" for n in range(10, 25)]


def test_filters_are_exact_and_take_any_text(agent):
    agent.save("src/a.py", "x", tags=["Core", "a_b"])
    agent.save("src/😀.md", "x", tags=["core"])
    agent.save("srcs/c.py", "x")
    agent.save("gone.py", "x")
    agent.ok("delete_file", file_name="gone.py")

    def found(**wanted):
        answer = agent.ok("list_files", **wanted)
        assert answer["total"] == len(answer["files"])
        return sorted(names(answer))

    assert found() == ["src/a.py", "src/😀.md", "srcs/c.py"]
    assert found(prefix="src/") == ["src/a.py", "src/😀.md"]
    assert found(language="Python") == ["src/a.py", "srcs/c.py"]
    assert found(tag="core") == found(tag="CORE") == ["src/a.py", "src/😀.md"]
    assert (
        found(prefix="SRC")
        == found(prefix="%")
        == found(tag="cor")
        == found(tag="Core\na_b")
        == found(prefix="\0")
        == []
    )
    assert found(trashed=True, language="python") == ["gone.py"]
    assert "deleted_at" in agent.ok("list_files", trashed=True)["files"][0]


def test_a_description_changes_without_a_version_and_its_event_keeps_the_old_one(agent, runtime):
    agent.save("a", "text", description="old", tags=["t"])
    agent.ok("append_file", file_name="a", content="more")
    assert agent.ok("update_file_description", file_name="a", description="new", tags=[]) == {
        "ok": True,
        "change_id": ANY,
        "file_name": "a",
        "version": 2,
        "previous_description": "old",
        "description": "new",
        "version_created": False,
        "unchanged": False,
        "tags": [],
    }
    assert agent.ok("get_file", file_name="a")["file"]["description_age_versions"] == 0
    assert agent.ok("update_file_description", file_name="a", description="new")["unchanged"]
    with runtime.store.connect() as connection:
        previous = connection.scalars(select(TABLES["events"].c.previous).order_by(TABLES["events"].c.number)).all()
    assert [text and json.loads(text) for text in previous] == [
        None,
        {"version": 1},
        {"description": "old", "described_at_version": 1, "tags": ["t"]},
    ]


@pytest.mark.database("sqlite")
def test_blank_clears_a_description_and_null_leaves_it(agent):
    agent.save("a", "text", description="old", tags=["t"])
    assert (
        agent.ok("update_file_description", file_name="a", description=None, tags=["u", " u "])["description"] == "old"
    )
    assert agent.ok("update_file_description", file_name="a", description="", tags=None)["description"] == ""
    assert agent.ok("get_file", file_name="a")["file"]["tags"] == ["u"]
    assert agent.call("update_file_description", file_name="a")["error"] == "no_fields_to_update"
    refusal = agent.call("update_file_description", file_name="a", description="d" * 501)
    assert (refusal["error"], refusal["max_chars"], refusal["actual_chars"]) == ("description_too_long", 500, 501)


@pytest.fixture
def imported(described):
    for n in range(3):
        described(f"{worst.NAME[:-1]}{n}", "x", "\x01" * 9_000, worst.TAGS, "😀" * 50)
    return f"{worst.NAME[:-1]}0"


def test_list_files_fits_in_the_worst_case(small, imported):
    rows = small.rows("files", "list_files", prefix=worst.NAME[:-1], tag=worst.TAGS[0], language="😀" * 50)
    assert len({row["id"] for row in rows}) == 3
    assert (
        "".join(answer["file"].get("code", "") for answer in small.follow(small.send(rows[0]["next"])))
        == "\x01" * 9_000
    )


def test_update_file_description_fits_in_the_worst_case(small, imported):
    answer = small.ok("update_file_description", file_name=imported, description=worst.DESCRIPTION, tags=worst.TAGS[1:])
    assert (answer["version"], answer["previous_description_bytes"]) == (1, 9_000)


@pytest.mark.database("sqlite")
def test_get_primer_fits_in_the_worst_case(small, cli):
    cli.ok("instructions", "set", "-", input=(longest := "\x01" * 16_000).encode())
    small.save("plan.md", "x")
    primer = "".join(piece["primer"] for piece in small.follow(small.ok("get_primer")))
    assert longest in primer
    assert "- plan.md (version 1" in primer


def test_a_files_old_name_leads_to_its_new_one(agent, cli):
    agent.save("old.md", "x")
    for name, new_name in (("old.md", "middle.md"), ("middle.md", "new.md")):
        agent.ok("rename_file", file_name=name, new_name=new_name)
    assert agent.ok("get_file", file_name="old.md") == {"found": False, "renamed_to": "new.md"}
    assert agent.call("append_file", file_name="middle.md", content="y")["renamed_to"] == "new.md"
    assert "renamed to new.md" in cli.refused("cat", "old.md")
    agent.ok("delete_file", file_name="new.md")
    assert agent.ok("get_file", file_name="old.md") == {"found": False}
