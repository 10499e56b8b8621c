"""Several server processes on one store."""

import itertools
import threading
from concurrent.futures import ThreadPoolExecutor
from contextlib import ExitStack

import pytest
from mcp import MCPError

from tests.agents import over_http
from tests.processes import forked_stdio, served
from tests.servers import WAIT_SECONDS, wait_until


def together(agents, act):
    """Each agent acts at the same instant. Returns their results."""
    barrier = threading.Barrier(len(agents), timeout=WAIT_SECONDS)

    def run(index):
        barrier.wait()
        return act(index, agents[index])

    with ThreadPoolExecutor(len(agents)) as pool:
        return list(pool.map(run, range(len(agents))))


def count_up(index, number):
    return {"old_string": f"writer {index}: {number}\n", "new_string": f"writer {index}: {number + 1}\n"}


def counters(writers, number=0):
    return "".join(f"writer {index}: {number}\nkept apart {index}\nfrom the next {index}\n" for index in range(writers))


def version_numbers(agent, name):
    return [row["version"] for row in agent.rows("versions", "list_versions", file_name=name, per_page=200)][::-1]


def race_without_a_hash(agents, rounds):
    agents[0].save("race", counters(2))
    for number in range(rounds):
        answers = together(agents, lambda i, agent, n=number: agent.ok("edit_file", file_name="race", **count_up(i, n)))
        assert sorted(answer["file"]["version"] for answer in answers) == [2 * number + 2, 2 * number + 3]
    assert agents[1].text("race") == counters(2, rounds)
    assert version_numbers(agents[0], "race") == list(range(1, 2 * rounds + 2))


def race_with_one_hash(agents, rounds):
    file = agents[0].save("guarded", "start")
    for _ in range(rounds):
        guarded = {"file_name": "guarded", "expected_content_sha256": file["content_sha256"]}
        answers = together(agents, lambda i, agent, sent=guarded: agent.call("append_file", content=str(i), **sent))
        assert sorted(answer.get("error", "") for answer in answers) == ["", "conflict"]
        file = answers[0]["file"]
    assert version_numbers(agents[0], "guarded") == list(range(1, rounds + 2))


def race_for_a_name(agents):
    for name in map(str, range(20)):
        answers = together(agents, lambda i, agent, n=name: agent.call("save_file", file_name=n, code=str(i)))
        errors = [answer.get("error") for answer in answers]
        assert errors in ([None, "file_exists"], ["file_exists", None])
        assert agents[0].text(name) == str(errors.index(None))


def crowd_on_one_file(agents, watcher, rounds):
    """Every writer edits, appends twice under one key, and merges from a stale read, while one reads the feed."""
    cursor = watcher.ok("list_changes")["cursor"]
    start = counters(2 * len(agents))
    watcher.save("crowd", start)
    seen, finished = [], threading.Event()

    def work(index, agent):
        def write(tool, step, **arguments):
            return agent.ok(tool, file_name="crowd", request_id=f"request {index:04} {step:04} {tool}", **arguments)[
                "file"
            ]

        written = []
        for number in range(rounds):
            stale = write("edit_file", number, **count_up(2 * index, number))
            appended = write("append_file", number, content=f"note {index}.{number}\n")
            assert write("append_file", number, content=f"note {index}.{number}\n") == appended
            guard = {"expected_content_sha256": stale["content_sha256"], "on_conflict": "merge"}
            merged = write("multi_edit_file", number, edits=[count_up(2 * index + 1, number)], **guard)
            written += [stale["version"], appended["version"], merged["version"]]
        return written

    def watch(cursor):
        while True:
            is_last = finished.is_set()
            answer = watcher.ok("list_changes", cursor=cursor)
            seen.extend(change["version"] for change in answer["changes"])
            cursor = answer["cursor"]
            if is_last:
                return
            finished.wait(0.01)

    with ThreadPoolExecutor(1) as pool:
        watching = pool.submit(watch, cursor)
        try:
            acknowledged = sorted(itertools.chain(*together(agents, work)))
        finally:
            finished.set()
        watching.result()

    text, expected = watcher.text("crowd"), counters(2 * len(agents), rounds)
    notes = [f"note {index}.{number}" for index in range(len(agents)) for number in range(rounds)]
    assert text.startswith(expected)
    assert sorted(text.removeprefix(expected).splitlines()) == sorted(notes)
    assert seen == [1, *acknowledged] == list(range(1, 3 * rounds * len(agents) + 2))


@pytest.mark.database("sqlite")
@pytest.mark.slow
def test_stdio_servers_that_race_lose_no_write_and_repeat_no_version(settings, agent, times):
    with ExitStack() as stack:
        agents = together(range(times(4, 8)), lambda *_: stack.enter_context(forked_stdio(settings)))
        race_without_a_hash(agents[:2], times(10, 100))
        race_with_one_hash(agents[:2], times(10, 100))
        race_for_a_name(agents[:2])
        crowd_on_one_file(agents, agent, rounds=times(5, 10))


class Persistent:
    """An agent that repeats a call whose answer it lost."""

    def __init__(self, stack, url, token):
        self.agent = stack.enter_context(over_http(f"{url}/mcp", token))
        self.lost = 0

    def ok(self, tool, **arguments):
        def attempt():
            try:
                return self.agent.ok(tool, **arguments)
            except MCPError:
                self.lost += 1
                return None

        return wait_until(attempt)


@pytest.mark.database("postgresql")
@pytest.mark.slow
def test_two_instances_race_safely_also_while_one_is_killed_and_restarted(settings, agent, times):
    with ExitStack() as stack:
        (steady, first), (doomed, second) = (stack.enter_context(served(settings)) for _ in range(2))
        race_without_a_hash([first, second], times(10, 100))
        race_with_one_hash([first, second], times(10, 100))
        race_for_a_name([first, second])

        def kill_and_restart():
            wait_until(lambda: agent.ok("get_file", file_name="crowd").get("file", {}).get("version", 0) > 30)
            doomed.kill()
            doomed.start()

        crowd = [Persistent(stack, server.url, server.token) for server in (steady, doomed) * 4]
        with ThreadPoolExecutor(1) as pool:
            restarting = pool.submit(kill_and_restart)
            crowd_on_one_file(crowd, agent, rounds=times(4, 8))
            restarting.result()
        assert sum(member.lost for member in crowd) > 0
