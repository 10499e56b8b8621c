"""One user's slowest small read and save, beside the time of another's large work on the same server."""

import time
from concurrent.futures import ThreadPoolExecutor
from functools import partial

from benchmarks import large, servers, texts
from benchmarks.results import Result, milliseconds
from tests.postgres import Cluster

FILES = 25
# So that the neighbour stays within the default rate limit.
PAUSE_SECONDS = 0.05


def replace_part(call):
    guard = call("get_file", file_name="a.py", lines=[1, 1])["file"]["content_sha256"]
    call(
        "replace_part",
        file_name="a.py",
        symbol="step_900",
        content="def step_900(): ...",
        expected_content_sha256=guard,
    )


def edit_files(call):
    edits = [{"old_string": texts.MARK.format(0), "new_string": texts.MARK.format(1)}]
    call("edit_files", files=[{"file_name": f"{number}.txt", "edits": edits} for number in range(20)])


def many_writes(call):
    with ThreadPoolExecutor(FILES) as pool:
        list(pool.map(lambda number: call("append_file", file_name=f"{number}.txt", content="more"), range(FILES)))


WORKS = {
    "`replace_part` by symbol in 10 MiB": replace_part,
    "`edit_files` on 20 files of 10 MB": edit_files,
    "25 writes at once, to files of 10 MB": many_writes,
}


def run(scratch):
    yield from measure("SQLite", scratch / "sqlite")
    cluster = Cluster()
    try:
        yield from measure("PostgreSQL", scratch / "postgresql", database_url=cluster.url())
    finally:
        cluster.remove()


def measure(database, home, **settings):
    command, text = partial(servers.run_codekeeper, home, **settings), texts.source(10_000_000)
    with servers.codekeeper(home, **settings) as server:
        server.answer("save_file", file_name="a.py", code=large.steps(10 * large.MIB))
        for number in range(FILES):
            server.answer("save_file", file_name=f"{number}.txt", code=f"# {number}\n{text}")
    with servers.served(home, **settings) as server, ThreadPoolExecutor() as pool:
        busy = partial(server.answer, command("token", "create", "--write").strip())
        for number, (name, work) in enumerate(WORKS.items()):
            command("user", "add", user := f"neighbour{number}")
            call = partial(server.answer, command("token", "create", "--write", "--user", user).strip())
            call("save_file", file_name="small", code="text")
            running, reads, saves = pool.submit(milliseconds, partial(work, busy)), [], []
            while not running.done():
                reads.append(milliseconds(partial(call, "get_file", file_name="small")))
                saves.append(milliseconds(partial(call, "save_file", file_name=f"new{len(saves)}", code="text")))
                time.sleep(PAUSE_SECONDS)
            yield Result(f"{database}: slowest read", max(reads), name, running.result(), at_most=0.1)
            yield Result("… slowest save", max(saves), "the same", running.result(), at_most=0.1)
