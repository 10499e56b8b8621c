"""What every write holds to: the guard, limits, retry keys, events, and working outside the lock."""

import json
import sqlite3
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing
from datetime import UTC, datetime, timedelta

import pytest

from codekeeper import Keeper, Refusal, limits
from codekeeper.core.access import writing
from codekeeper.core.actors import local_actor
from codekeeper.core.changes import bookkeeping, plan
from codekeeper.store.database import STORE_FILE
from tests.agents import over_http
from tests.notes import board_note
from tests.rows import overwrite, rows
from tests.servers import WAIT_SECONDS

on_sqlite = pytest.mark.database("sqlite")

LARGE = "first\n" + "filler\n" * (limits.SMALL_TEXT_BYTES // 6) + "last\n"


def events(runtime):
    return sorted(rows(runtime, "events"), key=lambda event: event.number)


def last_replaced(runtime):
    previous = events(runtime)[-1].previous
    return previous and json.loads(previous)


def save_over(agent, file, text, **more):
    sha256 = file["content_sha256"]
    return agent.call("save_file", file_name=file["file_name"], code=text, expected_content_sha256=sha256, **more)


@pytest.fixture
def other_process(settings):
    """It shares no lock or cache with the server."""
    with Keeper(**settings.model_dump(exclude_unset=True)) as keeper:
        yield keeper


@pytest.fixture
def meanwhile(monkeypatch):
    """Runs each action in turn after a write has worked out its new text, and before it stores it."""
    actions, pack, is_inside = [], plan.pack_version, threading.local()

    def interrupted(*arguments):
        if actions and not getattr(is_inside, "now", False):
            is_inside.now = True
            actions.pop(0)()
            is_inside.now = False
        return pack(*arguments)

    monkeypatch.setattr(plan, "pack_version", interrupted)
    return actions


@on_sqlite
class TestChecks:
    def test_a_hash_is_whole_or_short_in_either_case_and_a_merge_needs_one(self, agent):
        file = agent.save("a", "one")
        assert save_over(agent, file | {"content_sha256": "b" * 64}, "x")["error"] == "conflict"
        assert save_over(agent, file | {"content_sha256": "a" * 65}, "x")["error"] == "invalid_expected_content_sha256"
        assert save_over(agent, file | {"content_sha256": file["content_sha256"][:16].upper()}, "two")["ok"]
        edit = {"file_name": "a", "old_string": "two", "new_string": "three"}
        assert agent.call("edit_file", **edit, on_conflict="merge")["error"] == "merge_without_hash"
        assert agent.call("edit_file", **edit)["ok"]

    def test_labels_are_tidied_and_may_reach_their_limits(self, agent, cli):
        file = agent.save("a", "x", language=" Go ", tags=[" e\u0301 ", "", "\u00e9"])
        assert (file["language"], file["description"], file["tags"]) == ("go", "", ["\u00e9"])
        tags = [f"{n:0{limits.TAG_CHARS}}" for n in range(limits.TAGS)]
        file = agent.save("b", "x", description="d" * 500, tags=tags)
        assert (file["description"], file["tags"]) == ("d" * 500, tags)
        for bad in ([tags[0] + "x"], ["a\nb"]):
            assert agent.call("save_file", file_name="c", code="x", tags=bad)["problems"][0]["loc"] == ["tags"]
        assert "at most 20 tags" in cli.refused("put", "c", *(f"--tag={tag}" for tag in [*tags, "more"]), input=b"x")

    def test_a_file_may_reach_its_limit_in_bytes(self, agent, monkeypatch):
        monkeypatch.setattr(limits, "FILE_BYTES", 4)
        errors = [
            agent.call("save_file", file_name=text, code=text).get("error") for text in ("abcd", "אב", "abcde", "אבc")
        ]
        assert errors == [None, None, "code_too_large", "code_too_large"]

    def test_a_conflict_says_whether_a_merge_was_tried(self, agent):
        save_over(agent, first := agent.save("a", "one"), "two")
        plain, merged = (save_over(agent, first, "three", on_conflict=how) for how in ("refuse", "merge"))
        assert ("overlaps" in plain.pop("hint"), "overlaps" in merged.pop("hint")) == (False, True)
        deletion = agent.call("delete_file", file_name="a", expected_content_sha256=first["content_sha256"])
        assert "expected" not in deletion.pop("hint")
        assert deletion == plain == merged

    def test_a_key_is_remembered_to_the_end_of_its_day_and_then_free(self, agent, runtime):
        def append(content):
            return agent.call("append_file", file_name="a", content=content, request_id="r" * 16)

        agent.save("a", "text")
        first = append("first")
        assert append("other")["error"] == "request_id_reused"
        overwrite(runtime, "retries", created_at=datetime.now(UTC) - timedelta(hours=23, minutes=59))
        assert append("first") == first | {"replayed": True}
        overwrite(runtime, "retries", created_at=datetime.now(UTC) - timedelta(hours=24, seconds=1))
        assert "replayed" not in (second := append("second"))
        assert append("second") == second | {"replayed": True}

    def test_a_change_made_at_a_moment_is_not_before_it(self, agent):
        at = datetime.fromisoformat(agent.save("a", "x")["updated_at"])
        moments = (at, at + timedelta(seconds=1))
        assert [len(agent.ok("list_changes", since=moment.isoformat())["changes"]) for moment in moments] == [1, 0]

    def test_a_text_is_unpacked_once_and_a_lost_version_leads_to_the_check(self, agent, runtime):
        note = board_note(agent, "a note")
        agent.save("a", "text")
        runtime.store.contents.clear()
        assert agent.text("a") == "text"
        overwrite(runtime, "versions", number=7, sha256="0" * 64)
        assert agent.text("a") == "text"
        runtime.store.contents.clear()
        assert "codekeeper check" in agent.call("get_file", file_name="a")["hint"]
        # That is how a note looks when it is purged during a read.
        assert agent.call("get_note", note_id=note["id"])["error"] == "not_found"
        assert agent.call("get_note_version", note_id=note["id"], version=1)["error"] == "not_found"

    def test_a_failure_of_the_store_is_named_and_logged_by_its_code(self, agent, settings, caplog):
        with closing(sqlite3.connect(settings.home / STORE_FILE)) as connection:
            connection.execute("ALTER TABLE users RENAME TO elsewhere")
        assert "(SQLITE_ERROR)" in agent.call("list_files")["hint"]
        assert [(record.message, record.cause) for record in caplog.records] == [
            ("storage_unavailable", "SQLITE_ERROR")
        ]

    def test_a_full_target_takes_no_new_note_and_none_from_the_trash(self, agent, monkeypatch):
        monkeypatch.setattr(limits, "NOTES_PER_TARGET", 1)
        new = {"file_name": agent.save("a", "x")["file_name"], "content": "x"}
        note = {"note_id": agent.ok("create_note", **new)["note"]["id"]}
        assert agent.call("create_note", **new)["error"] == "too_many_notes"
        agent.ok("delete_note", **note)
        agent.ok("create_note", **new)
        assert agent.call("restore_note", **note)["error"] == "too_many_notes"

    def test_a_notes_conflict_shows_one_line_round_each_change(self, agent):
        note = board_note(agent, "1\n2\n3\n")
        agent.ok("update_note", note_id=note["id"], content="1\n2\nIII\n")
        refusal = agent.call("delete_note", note_id=note["id"], expected_content_sha256=note["content_sha256"])
        assert refusal["changes"].endswith("@@\n 2\n-3\n+III\n")


class TestEvents:
    def test_each_keeps_what_it_replaced(self, agent, runtime, cli):
        file = agent.save("a", "x", description="תיאור")
        assert last_replaced(runtime) is None
        file = save_over(agent, file, "y")["file"]
        assert last_replaced(runtime) == {"version": 1}
        save_over(agent, file, "z", description="new", language="go")
        assert last_replaced(runtime) == {
            "version": 2,
            "description": "תיאור",
            "described_at_version": 1,
            "language": "text",
        }
        assert "תיאור" in events(runtime)[-1].previous
        deleted_at = datetime.fromisoformat(agent.ok("delete_file", file_name="a")["file"]["deleted_at"])
        agent.ok("restore_file", file_name="a", new_name="b")
        assert last_replaced(runtime) == {"name": "a", "deleted_at": deleted_at.isoformat()}

        item = {"collection_id": agent.ok("create_collection", name="kit")["collection"]["id"], "file_name": "b"}
        agent.ok("add_to_collection", **item, folder="old", note="kept")
        agent.ok("add_to_collection", **item, folder="new")
        assert last_replaced(runtime) == {"folder": "old"}
        agent.ok("remove_from_collection", **item)
        assert {"folder": "new", "note": "kept", "number": 1}.items() <= last_replaced(runtime).items()
        for text in (b"first", b"second"):
            cli.ok("instructions", "set", "-", input=text)
        assert last_replaced(runtime) == {"instructions": "first"}

    @on_sqlite
    def test_the_same_text_makes_no_version_of_a_note(self, agent, runtime):
        note = board_note(agent, "text")
        assert agent.ok("restore_note", note_id=note["id"], version=1)["note"] == note
        assert agent.ok("update_note", note_id=note["id"], content="text", color="pink")["note"]["version"] == 1
        assert (len(events(runtime)), last_replaced(runtime)) == (2, {"color": note["color"]})

    def test_a_call_is_one_change_and_a_run_lasts_until_its_process_ends_or_its_token_pauses(
        self, agent, connect, runtime, url, token
    ):
        edits = [{"old_string": "x", "new_string": "y"}]
        agent.save("a", "x")
        agent.save("b", "x")
        agent.ok("edit_files", files=[{"file_name": name, "edits": edits} for name in "ab"])
        connect().save("c", "x")
        with over_http(f"{url}/mcp", token()) as remote, over_http(f"{url}/mcp", token()) as another:
            for writer, name in ((remote, "d"), (another, "e"), (remote, "f")):
                writer.save(name, "x")
            overwrite(runtime, "runs", last_at=datetime.now(UTC) - timedelta(minutes=31))
            remote.save("g", "x")
        runs, changes = ([getattr(event, column) for event in events(runtime)] for column in ("run", "change_id"))
        assert list(map(runs.index, runs)) == [0, 0, 0, 0, 4, 5, 6, 5, 8]
        assert list(map(changes.index, changes)) == [0, 1, 2, 2, 4, 5, 6, 7, 8]

    def test_feeds_give_boards_and_collections_too(self, agent, cli):
        agent.save("a", "x")
        board = agent.ok("create_board", name="plans")["board"]["id"]
        collection = agent.ok("create_collection", name="kit")["collection"]["id"]
        agent.ok("add_to_collection", collection_id=collection, file_name="a")
        every = agent.ok("list_changes")["changes"]
        assert [(row["kind"], row.get("board_id") or row.get("collection_id"), row["file_name"]) for row in every] == [
            ("created", None, "a"),
            ("board_created", board, None),
            ("collection_created", collection, None),
            ("item_added", collection, "a"),
        ]
        assert [row["kind"] for row in cli.json("log")] == [row["kind"] for row in reversed(every)]

    def test_history_names_the_author_who_need_not_be_the_owner(self, agent, runtime, user):
        agent.save("a", "x")
        for table in ("events", "versions"):
            overwrite(runtime, table, author_id=user("dana").id)
        shown = agent.ok("list_changes")["changes"] + agent.ok("list_versions", file_name="a")["versions"]
        assert [row["author"]["user"] for row in shown] == ["dana", "dana"]


class TestWorkingOutsideTheLock:
    def test_others_write_while_an_edit_is_worked_out_and_it_goes_round_again(self, agent, other_process, meanwhile):
        agent.save("a", "one\n")
        meanwhile += [lambda n=n: other_process.call("append_file", file_name="a", content=f"{n}\n") for n in range(3)]
        assert agent.ok("edit_file", file_name="a", old_string="one", new_string="two")["file"]["version"] == 5
        assert agent.text("a") == "two\n0\n1\n2\n"

    def test_a_guard_is_checked_against_what_is_there_at_the_commit(self, agent, other_process, meanwhile):
        file = agent.save("a", "one\n")
        meanwhile.append(lambda: other_process.call("append_file", file_name="a", content="theirs\n"))
        assert save_over(agent, file, "mine\n")["error"] == "conflict"
        assert agent.text("a") == "one\ntheirs\n"

    @pytest.mark.parametrize(("mine", "theirs"), [("a", "a/b.md"), ("a/b.md", "a")])
    def test_a_name_that_becomes_both_file_and_folder_meanwhile_is_refused(
        self, agent, other_process, meanwhile, mine, theirs
    ):
        meanwhile.append(lambda: other_process.call("save_file", file_name=theirs, code="theirs"))
        assert agent.call("save_file", file_name=mine, code="mine")["error"] == "file_or_folder"

    def test_a_name_that_is_taken_meanwhile_is_refused(self, agent, other_process, meanwhile):
        meanwhile.append(lambda: other_process.call("save_file", file_name="a", code="theirs"))
        assert agent.call("save_file", file_name="a", code="mine")["error"] == "file_exists"
        assert (agent.text("a"), agent.ok("list_files")["total"]) == ("theirs", 1)

    @pytest.mark.parametrize("text", ["first\nlast\n", LARGE], ids=["small", "large"])
    def test_a_note_that_is_added_meanwhile_follows_its_line(self, agent, other_process, meanwhile, text):
        agent.save("a", text)
        meanwhile.append(lambda: other_process.call("create_note", file_name="a", content="x", line=1))
        agent.ok("edit_file", file_name="a", old_string="first", new_string="new\nfirst")
        assert agent.ok("list_notes", file_name="a")["notes"][0]["line_start"] == 2

    def test_a_retry_that_overtakes_its_twin_is_applied_once(self, agent, other_process, meanwhile):
        agent.save("a", "one\n")
        append = {"file_name": "a", "content": "two\n", "request_id": "r" * 16}
        meanwhile.append(lambda: other_process.call("append_file", append))
        assert agent.ok("append_file", **append)["replayed"]
        assert agent.text("a") == "one\ntwo\n"

    @pytest.mark.parametrize("text", ["first\nlast\n", LARGE], ids=["small", "large"])
    def test_one_file_twice_in_a_call_gets_two_versions(self, agent, runtime, text):
        agent.save("a", text)
        agent.ok("create_note", file_name="a", content="x", line=1)
        steps = [{"file_name": "a", "edits": [{"old_string": "first", "new_string": f"{n}\nfirst"}]} for n in (1, 2)]
        assert [file["version"] for file in agent.ok("edit_files", files=steps)["files"]] == [2, 3]
        runtime.store.contents.clear()
        assert agent.text("a") == "1\n2\n" + text
        assert agent.ok("list_notes", file_name="a")["notes"][0]["line_start"] == 3

    def test_a_dry_run_and_a_refusal_need_no_lock(self, agent, runtime):
        agent.save("a", "one")
        with writing(local_actor(runtime, via="test")):
            assert agent.ok("edit_file", file_name="a", old_string="one", new_string="two", dry_run=True)["diff"]
            assert agent.call("edit_file", file_name="a", old_string="none", new_string="two")["error"] == "no_match"

    def test_one_users_queued_writes_take_nothing_that_anothers_read_needs(self, runtime, connect, url, token):
        connect("dana").save("hers", "text")
        with (
            over_http(f"{url}/mcp", token()) as busy,
            over_http(f"{url}/mcp", token("dana")) as dana,
            ThreadPoolExecutor(45) as pool,
        ):
            with writing(local_actor(runtime, via="test")):
                saves = [pool.submit(busy.save, str(number), "x") for number in range(45)]
                busy.ok("list_files")
                assert all(dana.text("hers") == "text" for _ in range(5))
                assert not any(save.done() for save in saves)
            assert len([save.result(WAIT_SECONDS) for save in saves]) == 45


def test_a_write_whose_answer_cannot_be_kept_for_a_retry_is_not_made(agent, monkeypatch):
    def fail(*_):
        raise Refusal("storage_unavailable", "The disk is full.")

    monkeypatch.setattr(bookkeeping, "keep_answer", fail)
    assert agent.call("save_file", file_name="a", code="x", request_id="r" * 16)["error"] == "storage_unavailable"
    assert agent.call("get_file", file_name="a")["found"] is False
