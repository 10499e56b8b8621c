import json
import logging
import sqlite3
from contextlib import closing
from dataclasses import replace

import pytest
from sqlalchemy import select

from codekeeper import limits
from codekeeper.core import edits, usage
from codekeeper.core.actors import local_actor
from codekeeper.core.runtime import Runtime
from codekeeper.logs import JsonFormatter
from codekeeper.server.stdio import local_server
from codekeeper.settings import Settings
from codekeeper.store.admin.schema import TABLES
from codekeeper.store.database import STORE_FILE
from codekeeper.tools.framework import tool
from codekeeper.tools.framework.arguments import ReadArguments, WriteArguments
from codekeeper.tools.framework.dispatch import ToolReply, dispatch_at_once
from codekeeper.tools.registry import TOOLS, find_tool
from tests.agents import connected

on_sqlite = pytest.mark.database("sqlite")

SECRET = "a value that must not be logged"
IDENTITY = {"id": "a" * 24, "version": 2, "content_sha256": "b" * 64}


@tool.reads("files")
def oversized(call, args: ReadArguments):
    return {"ok": True, "text": "א" * 4_000}


@tool.reads("files")
def unmeasurable(call, args: ReadArguments):
    return {"text": "\ud800"}


@tool.writes("files")
def unmeasurable_write(call, args: WriteArguments):
    return {"ok": True, "file": IDENTITY | {"description": "\ud800"}}


@tool.writes("files")
def crashing(call, args: WriteArguments):
    edits.save(call.plan, "half done", "text")
    raise ValueError(SECRET)


@pytest.fixture
def run_faulty(settings, monkeypatch):
    """Serve a tool with a bug, call it as a client, and return the answer and whether it is marked as an error.

    It has a runtime of its own, since the usual one fails any test in which the net fires.
    """

    def run(faulty, **sent):
        monkeypatch.setitem(TOOLS, faulty.name, faulty)
        with connected(local_server(local_actor(runtime, via="stdio"))) as agent:
            result = agent.portal.call(agent.client.call_tool, faulty.name, sent)
        return json.loads(result.content[0].text), result.is_error

    with closing(Runtime(Settings(**settings.model_dump(exclude_unset=True), max_answer_bytes=8_000))) as runtime:
        yield run


def logged(caplog):
    return [json.loads(JsonFormatter().format(record)) for record in caplog.records]


@on_sqlite
@pytest.mark.parametrize(("faulty", "size"), [(oversized, 8_021), (unmeasurable, 0)])
def test_the_net_replaces_what_a_tool_failed_to_fit(run_faulty, caplog, faulty, size):
    answer, _ = run_faulty(faulty)
    assert (answer["error"], answer["bytes"], answer["max"]) == ("answer_too_large", size, 8_000)
    assert [(entry["level"], entry["message"]) for entry in logged(caplog)] == [("WARNING", "answer_size_net")]


@on_sqlite
def test_after_a_commit_the_net_falls_back_on_the_receipt(run_faulty, caplog):
    answer, is_error = run_faulty(unmeasurable_write)
    assert (answer, is_error) == ({"ok": True, "truncated": True, "file": IDENTITY}, False)
    assert caplog.messages == ["answer_size_net"]


def test_a_crash_rolls_back_and_is_logged_without_its_message(run_faulty, agent, caplog):
    answer, is_error = run_faulty(crashing, request_id="r" * 16)
    assert (answer["error"], is_error) == ("internal_error", True)
    assert (agent.ok("list_files")["total"], agent.ok("list_changes")["changes"]) == (0, [])
    (entry,) = logged(caplog)
    assert (entry["cause"], "crashing" in entry["where"], SECRET in str(entry)) == ("ValueError", True, False)


@on_sqlite
def test_a_cut_is_logged_with_names_and_numbers_only(small, caplog):
    small.save(SECRET, f"{SECRET}\n" * 1_000)
    with caplog.at_level(logging.INFO, "codekeeper"):
        small.ok("get_file", file_name=SECRET, query=SECRET)
    (entry,) = [entry for entry in logged(caplog) if entry["message"] == "answer_size_fit"]
    assert (entry["level"], entry["tool"], entry["arguments"]) == (
        "INFO",
        "codekeeper_get_file",
        ["file_name", "query"],
    )
    assert SECRET not in str(logged(caplog))
    assert (entry["bytes"], entry["max"], entry["reason"]) == (small.last_bytes, 8_000, "max_results")


@on_sqlite
def test_a_cut_inside_an_answer_and_a_size_refusal_are_logged_too(small, caplog):
    small.save("a", "line\n" * 5_000)
    with caplog.at_level(logging.INFO, "codekeeper"):
        small.call("get_file", file_name="a")
        small.ok("get_file", file_name="a", lines=[1, 5_000])
    assert [entry["reason"] for entry in logged(caplog) if entry["message"] == "answer_size_fit"] == ["byte_budget"] * 2


@on_sqlite
@pytest.mark.parametrize(
    ("name", "narrowed", "lacking"),
    [
        ("save_file", {"can_write": False}, "the write scope"),
        ("save_file", {"toolsets": frozenset({"notes"})}, "toolset"),
        ("get_file", {"toolsets": frozenset({"notes"}), "can_write": False}, "toolset"),
    ],
)
def test_a_call_that_is_not_allowed_is_told_what_it_lacks(connect, name, narrowed, lacking):
    answer = connect(**narrowed).call(name)
    assert (answer["error"], lacking in answer["hint"]) == ("insufficient_scope", True)


def test_only_a_small_read_that_waits_for_nothing_stays_on_the_event_loop(runtime, database, agent):
    def at_once(actor, name="get_file", **sent):
        reply = dispatch_at_once(actor, find_tool(name), {"file_name": "a"} | sent)
        assert isinstance(reply, ToolReply) or name != "get_file" or "found" in reply().answer
        return isinstance(reply, ToolReply)

    agent.save("a", "x")
    agent.save("large", "x\n" * limits.SMALL_TEXT_BYTES)
    local = local_actor(runtime, via="test")
    remote = replace(local, credential="a token")
    assert not any(at_once(local, **sent) for sent in ({"name": "delete_file"}, {"query": "x"}, {"file_name": "no"}))
    assert not at_once(local, file_name="large", lines=[1, 2])
    # Its first call has to lease a part of the rate limit, which is a write.
    assert not at_once(remote)
    for actor in (local, replace(remote, is_agent=False), remote):
        assert at_once(actor, lines=[1, 2]) == (database == "sqlite")


def test_each_call_is_recorded_with_its_read_mode(small, runtime):
    small.save("a.md", "# A\n" + "x\n" * 5_000)
    modes = [{}, {"lines": [1, 1]}, {"query": "A"}, {"toc": True}, {"outline": True}, {"section": "B"}, {"symbol": "A"}]
    for mode in modes:
        small.call("get_file", file_name="a.md", **mode)
    runtime.usage.flush()
    with runtime.store.connect() as connection:
        rows = connection.execute(select(TABLES["usage"])).all()
    assert [(row.read_mode, row.outcome, row.cut) for row in rows] == [
        (None, "ok", False),
        ("full", "answer_too_large", True),
        ("range", "ok", False),
        ("query", "ok", False),
        ("outline", "ok", False),
        ("outline", "ok", False),
        ("section", "section_not_found", False),
        ("symbol", "ok", True),
    ]
    assert all(0 < row.microseconds < 60e6 for row in rows)
    last = rows[-1]
    assert (last.tool, last.client, last.answer_bytes, last.file_bytes) == (
        "codekeeper_get_file",
        "test-client",
        small.last_bytes,
        10_004,
    )


@on_sqlite
def test_usage_that_cannot_be_stored_fails_no_call(agent, runtime, caplog):
    with closing(sqlite3.connect(runtime.settings.home / STORE_FILE)) as connection:
        connection.execute("DROP TABLE usage")
    agent.save("a", "x")
    runtime.usage.flush()
    assert "usage_dropped" in caplog.messages
    assert agent.text("a") == "x"


@on_sqlite
def test_usage_counts_a_batchs_reads_and_neither_a_missing_file_as_read_nor_the_callers_limit_as_a_cut(agent, runtime):
    agent.save("a", "x\nx\n")
    agent.ok("read_batch", items=[{"kind": "saved", "file_name": "a", "lines": [1, 1]}] * 2)
    agent.ok("get_file", file_name="missing")
    assert agent.ok("get_file", file_name="a", query="x", max_results=1)["truncated"]
    runtime.usage.flush()
    report = usage.report(local_actor(runtime, via="test"), usage.PERIODS["24h"])
    assert {mode.label: mode.calls for mode in report.modes} == {"range": 2, "query": 1}
    assert (report.overall.calls, report.overall.cuts, report.refusals) == (4, 0, {"not_found": 1})
