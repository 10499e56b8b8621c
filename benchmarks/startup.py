"""From starting a stdio server to its list of tools, and what it then holds in memory."""

import statistics
import time

from benchmarks import servers
from benchmarks.results import Result
from benchmarks.wire import connect

ROUNDS = 15
# Long enough for the background jobs to have had their first turn.
SETTLE_SECONDS = 4
PEER = "bare SDK server"


def run(scratch):
    (scratch / "text").write_text("text")
    home = scratch / "home"
    starts = (
        lambda: servers.codekeeper(home),
        lambda: connect([*servers.BARE, scratch / "text"], servers.environment(home)),
    )
    # The first start makes the store.
    time_to_list(starts[0])
    times = [[time_to_list(start) for start in starts] for _ in range(ROUNDS)]
    ours, theirs = map(statistics.median, zip(*times, strict=True))
    yield Result("Start to the first `tools/list`", ours, PEER, theirs, at_most=1.15)
    yield Result("Idle memory", idle_memory(starts[0]), PEER, idle_memory(starts[1]), "MB", at_most=1.5)


def time_to_list(start):
    started = time.perf_counter()
    with start() as server:
        assert server.request("tools/list", {})["tools"]
        return (time.perf_counter() - started) * 1_000


def idle_memory(start):
    with start() as server:
        server.request("tools/list", {})
        time.sleep(SETTLE_SECONDS)
        return server.memory_mb()
