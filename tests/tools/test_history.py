import subprocess
from datetime import timedelta

import pytest
from sqlalchemy import update

from codekeeper.clock import now
from codekeeper.store.admin.schema import TABLES
from tests import worst
from tests.rows import statements

on_sqlite = pytest.mark.database("sqlite")

KEY = "0123456789abcdef"


def save_versions(agent, name, *texts):
    file = agent.save(name, texts[0])
    for text in texts[1:]:
        file = agent.save(name, text, expected_content_sha256=file["content_sha256"])
    return file


def kinds(answer):
    return [(change["kind"], change["file_name"], change["version"]) for change in answer["changes"]]


def test_versions_come_newest_first_with_their_authors_whatever_is_written_between_pages(agent, connect):
    save_versions(agent, "a", "1", "2")
    connect(client="קלוד\0").ok("append_file", file_name="a", content="3")
    first = agent.ok("list_versions", file_name="a", per_page=2)
    agent.ok("append_file", file_name="a", content="4")
    assert (first["file_name"], first["count"], first["total"]) == ("a", 2, 3)
    assert [(row["version"], row["author"]) for answer in agent.follow(first) for row in answer["versions"]] == [
        (3, {"user": "owner", "via": "קלוד\ufffd"}),
        (2, {"user": "owner", "via": "test-client"}),
        (1, {"user": "owner", "via": "test-client"}),
    ]
    assert [row["version"] for row in agent.ok("list_versions", file_name="a", page=2, per_page=3)["versions"]] == [1]
    assert agent.ok("list_versions", file_name="a", page=9)["versions"] == []
    assert agent.call("list_versions", file_name="b")["error"] == "not_found"


@on_sqlite
@pytest.mark.parametrize(
    ("old", "new"), [("a\nb", "a\nc"), ("א\r\n" * 9_000, "ב\r\n" * 4_000 + "x" * 9_000)], ids=["short", "long"]
)
def test_git_applies_a_diff_in_however_many_pieces_it_came(small, tmp_path, old, new):
    save_versions(small, "שם עם רווח.txt", old, new)
    diff = "".join(answer["diff"] for answer in small.follow(small.ok("diff_file", file_name="שם עם רווח.txt")))
    (tmp_path / "שם עם רווח.txt").write_bytes(old.encode())
    subprocess.run(["git", "apply"], input=diff.encode(), cwd=tmp_path, check=True, capture_output=True)
    assert (tmp_path / "שם עם רווח.txt").read_bytes() == new.encode()


def test_any_two_versions_can_be_compared(agent):
    save_versions(agent, "a", "1\n", "2\n", "3\n")

    def compared(**versions):
        answer = agent.ok("diff_file", file_name="a", **versions)
        return answer["from_version"], answer["to_version"], answer["diff"].split("@@\n")[-1]

    assert compared() == (2, 3, "-2\n+3\n")
    assert compared(from_version=3, to_version=1) == (3, 1, "-3\n+1\n")
    assert compared(to_version=1) == (0, 1, "+1\n")
    assert agent.call("diff_file", file_name="a", from_version=4)["error"] == "version_not_found"
    assert (
        agent.call("diff_file", file_name="b")["error"]
        == agent.call("diff_file", file_id="f" * 24)["error"]
        == "not_found"
    )


def test_an_old_text_comes_back_as_a_new_version(agent):
    newest = save_versions(agent, "a", "one", "two")
    assert agent.call("restore_file", file_name="a", version=1, expected_content_sha256="0" * 64)["error"] == "conflict"
    assert agent.call("restore_file", file_name="a", version=3)["error"] == "version_not_found"
    assert agent.call("restore_file", file_name="a")["error"] == "not_in_trash"
    answer = agent.ok("restore_file", file_name="a", version=1, expected_content_sha256=newest["content_sha256"])
    assert (answer["file"]["version"], agent.text("a"), agent.text("a", version=2)) == (3, "one", "two")


def test_history_follows_a_rename_and_a_name_in_use_is_refused(agent):
    save_versions(agent, "a.txt", "a1", "a2")
    save_versions(agent, "b.txt", "b1", "b2")
    assert agent.call("rename_file", file_name="a.txt", new_name="b.txt")["error"] == "file_exists"
    assert (
        agent.call("rename_file", file_name="a.txt", new_name="c", expected_content_sha256="0" * 64)["error"]
        == "conflict"
    )
    assert agent.ok("rename_file", file_name="a.txt", new_name="c.py")["file"]["language"] == "python"
    assert [agent.text(name, version=n) for name in ("c.py", "b.txt") for n in (1, 2)] == ["a1", "a2", "b1", "b2"]
    assert not agent.ok("get_file", file_name="a.txt")["found"]
    agent.save("chosen.txt", "x", language="sql")
    assert agent.ok("rename_file", file_name="chosen.txt", new_name="chosen.py")["file"]["language"] == "sql"


def test_the_trash_frees_a_name_and_holds_several_files_under_it(agent):
    ids = []
    for text in ("first", "second"):
        agent.save("a", text)
        assert agent.call("delete_file", file_name="a", expected_content_sha256="0" * 64)["error"] == "conflict"
        ids.append(agent.ok("delete_file", file_name="a")["file"]["id"])
    assert agent.call("append_file", file_name="a", content="x")["in_trash"]
    assert ["deleted_at" in row for row in agent.rows("files", "list_files", trashed=True)] == [True, True]
    assert "deleted_at" not in agent.ok("restore_file", file_name="a")["file"]
    assert agent.call("restore_file", file_id=ids[0])["error"] == "file_exists"
    agent.ok("restore_file", file_id=ids[0], new_name="b")
    assert (agent.text("a"), agent.text("b"), agent.ok("list_files")["total"]) == ("second", "first", 2)


def test_the_feed_gives_each_change_once(agent, connect):
    start = agent.ok("list_changes")
    save_versions(agent, "a", "1", "2")
    connect("dana").save("hers", "x")
    agent.ok("rename_file", file_name="a", new_name="b")
    first = agent.ok("list_changes", cursor=start["cursor"])
    assert kinds(first) == [("created", "a", 1), ("edited", "a", 2), ("renamed", "b", 2)]
    assert agent.ok("list_changes", cursor=first["cursor"]) == {"ok": True, "changes": [], "cursor": first["cursor"]}
    agent.ok("delete_file", file_name="b")
    assert kinds(agent.ok("list_changes", cursor=first["cursor"])) == [("deleted", "b", 2)]
    assert connect("dana").call("list_changes", cursor=first["cursor"])["error"] == "invalid_cursor"


def test_without_a_cursor_the_feed_starts_at_the_latest_or_at_a_time(agent, runtime):
    save_versions(agent, "a", *map(str, range(1, 31)))
    with runtime.store.transaction() as connection:
        connection.execute(
            update(TABLES["events"]).where(TABLES["events"].c.number <= 27).values(at=now() - timedelta(days=2))
        )
    assert [change["version"] for change in agent.ok("list_changes")["changes"]] == list(range(11, 31))
    yesterday = (now() - timedelta(days=1)).date().isoformat()
    assert [change["version"] for change in agent.ok("list_changes", since=yesterday)["changes"]] == [28, 29, 30]
    assert agent.call("list_changes", since="yesterday")["error"] == "invalid_arguments"


class TestRetries:
    def test_a_repeat_gets_the_first_answer_and_writes_nothing(self, agent, connect):
        sha = agent.save("a", "start")["content_sha256"]
        append = {"file_name": "a", "content": "once", "request_id": KEY, "expected_content_sha256": sha}
        first = agent.ok("append_file", **append)
        assert connect().ok("append_file", **dict(reversed(append.items())), section="") == first | {"replayed": True}
        assert agent.call("append_file", **append | {"content": "other"})["error"] == "request_id_reused"
        assert agent.text("a") == "start\nonce"

    def test_the_keys_inside_a_list_may_come_in_another_order(self, agent):
        agent.save("a", "x")
        edit, write = {"old_string": "x", "new_string": "xx"}, {"file_name": "a", "request_id": KEY}
        agent.ok("multi_edit_file", **write, edits=[edit])
        assert agent.ok("multi_edit_file", **write, edits=[dict(reversed(edit.items()))])["replayed"]

    def test_a_key_belongs_to_one_credential(self, agent, connect):
        agent.save("a", "start")
        for writer in (agent, connect(credential="another token")):
            writer.ok("append_file", file_name="a", content="x", request_id=KEY)
        assert agent.text("a") == "start\nx\nx"

    def test_only_a_write_that_was_made_uses_up_a_key(self, agent):
        edit = {"file_name": "a", "old_string": "x", "new_string": "y", "request_id": KEY}
        assert agent.call("edit_file", **edit)["error"] == "not_found"
        agent.save("a", "x")
        agent.ok("edit_file", **edit, dry_run=True)
        assert "replayed" not in agent.ok("edit_file", **edit)

    @pytest.mark.parametrize(("hours", "text"), [(23, "start\nx"), (25, "start\nx\nx")])
    def test_a_key_is_remembered_for_a_day(self, agent, runtime, hours, text):
        agent.save("a", "start")
        agent.ok("append_file", file_name="a", content="x", request_id=KEY)
        with runtime.store.transaction() as connection:
            connection.execute(update(TABLES["retries"]).values(created_at=now() - timedelta(hours=hours)))
        agent.ok("append_file", file_name="a", content="x", request_id=KEY)
        assert agent.text("a") == text

    @on_sqlite
    def test_a_replayed_answer_is_fitted_anew(self, agent, small):
        save = {"file_name": worst.NAME, "code": "x", "request_id": KEY, **worst.LABELS}
        assert agent.ok("save_file", **save)["file"]["tags"] == worst.TAGS
        replayed = small.ok("save_file", **save)
        assert (replayed["replayed"], replayed["file"]["tags_truncated"]) == (True, True)


@pytest.fixture
def heavy(connect):
    """An agent at the smallest budget, with the longest name, and a file that has the longest of everything."""
    agent = connect(client="😀" * 500, max_bytes=8_000)
    agent.save(worst.NAME, "\x01" * 9_000, **worst.LABELS)
    for _ in range(29):
        agent.ok("append_file", file_name=worst.NAME, content="\x01" * 100)
    return agent


@on_sqlite
def test_list_versions_fits_in_the_worst_case(heavy):
    rows = heavy.rows("versions", "list_versions", file_name=worst.NAME + " " * 9_000, per_page=200)
    assert [row["version"] for row in rows] == list(range(30, 0, -1))


@on_sqlite
def test_list_changes_fits_in_the_worst_case(heavy):
    answers = heavy.follow(heavy.ok("list_changes", since="2000-01-01"))
    assert [change["version"] for answer in answers for change in answer["changes"]] == list(range(1, 31))
    assert heavy.ok("list_changes", cursor=answers[0]["cursor"]) == answers[1]


@on_sqlite
def test_diff_file_fits_in_the_worst_case(heavy):
    answers = heavy.follow(heavy.ok("diff_file", file_name=worst.NAME, from_version=1))
    assert "".join(answer["diff"] for answer in answers).count("\x01") == 2 * 9_000 + 2_900


@on_sqlite
def test_restore_file_fits_in_the_worst_case(heavy):
    assert heavy.ok("restore_file", file_name=worst.NAME, version=1)["file"]["version"] == 31


@on_sqlite
def test_rename_file_fits_in_the_worst_case(heavy):
    assert heavy.ok("rename_file", file_name=worst.NAME, new_name=worst.NAME.upper())["file"]["file_name"].endswith(
        ".MD"
    )


@on_sqlite
def test_delete_file_fits_in_the_worst_case(heavy):
    assert heavy.call("delete_file", file_name=worst.NAME, expected_content_sha256="0" * 64)["error"] == "conflict"
    assert "deleted_at" in heavy.ok("delete_file", file_name=worst.NAME)["file"]


def test_an_overwritten_description_and_tags_can_be_seen_and_brought_back(agent, cli):
    def restored(*labels, **more):
        answer = agent.call("restore_file", file_name="a", labels=list(labels), **more)
        return answer.get("error") or (answer["file"]["description"], answer["file"]["tags"])

    guard = {"expected_content_sha256": agent.save("a", "1", description="First", tags=["t"])["content_sha256"]}
    assert restored("tags") == "no_earlier_label"
    agent.ok("update_file_description", file_name="a", description="Second", tags=[])
    earlier = agent.ok("list_versions", file_name="a")["earlier_labels"]
    assert [row.get("description") or row["tags"] for row in earlier] == ["First", ["t"]]
    assert restored("tags") == ("Second", ["t"])
    agent.save("a", "2", **guard)
    assert "in labels" in agent.ok("restore_file", file_name="a", version=1)["hint"]
    assert restored("description", version=1) == ("First", ["t"])
    agent.ok("update_file_description", file_name="a", description="Third")
    assert restored("description", version=2) == ("Second", ["t"])
    assert cli.json("restore", "a", "--description")["file"]["description"] == "Third"


@pytest.mark.database("sqlite")
def test_a_page_of_versions_finds_lost_tags_without_reading_the_plain_edits(agent, runtime):
    agent.ok("save_file", file_name="a", code="1", tags=["x"])
    sha256 = agent.ok("append_file", file_name="a", content="2")["file"]["content_sha256"]
    agent.ok("save_file", file_name="a", code="3", tags=["y"], expected_content_sha256=sha256)
    sent = statements(runtime)
    assert [row["tags"] for row in agent.ok("list_versions", file_name="a")["earlier_labels"]] == [["x"]]
    (statement,) = [each for each in sent if "events.previous" in each]
    with runtime.store.connect() as connection:
        plan = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}").all()
    assert "USING INDEX relabellings" in plan[0][-1]


def test_the_last_change_is_shown_whole_though_it_made_two_versions(agent):
    agent.save("a.md", "## Old\n\nSee [[#Old]].\n")
    agent.ok("rename_file", file_name="a.md", section="Old", new_name="New")
    diff = agent.ok("diff_file", file_name="a.md")["diff"]
    assert "+## New" in diff and "+See [[#New]]." in diff
