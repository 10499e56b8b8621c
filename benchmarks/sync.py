"""`codekeeper sync` on 20,000 files (100 MB), with the local store and through a server on loopback."""

import subprocess
import sys
import time
from contextlib import contextmanager
from os import sysconf
from pathlib import Path

from benchmarks import servers
from benchmarks.results import Result, medians, milliseconds
from benchmarks.search import plant_pieces
from benchmarks.workspace import bash

ROUNDS = 7
CHANGES = 5
IDLE_SECONDS = 10
LIMIT_MS = 2_000
# The command, printing each of the folder's files that it opens.
AUDITED = """
import sys
from codekeeper.cli import main
def audit(event, about):
    if event == "open" and (path := str(about[0])).startswith(sys.argv[2]) and path.endswith(".txt"):
        print(path)
sys.addaudithook(audit)
main()
"""


def run(scratch):
    home, first, second, empty = (scratch / name for name in ("home", "first", "second", "empty"))
    plant_pieces(first)
    # Outside the folder, so that sync does not take it for a checkout.
    git = ["git", "--git-dir", scratch / "git", "--work-tree", first]
    bash(scratch, f"git init -q --bare git && {' '.join(map(str, git))} add .")
    bash(scratch, f"{' '.join(map(str, git))} -c gc.auto=0 commit -qm All")
    token = servers.run_codekeeper(home, "token", "create", "--write").strip()

    def sync(folder, *options):
        return servers.run_codekeeper(home, "sync", folder, "--once", *options, token=token)

    sync(first)
    with servers.served(home) as served:
        remote = ("--server", str(served.http.base_url))
        fetched = milliseconds(lambda: sync(second, "--force", *remote))
        cloned = milliseconds(lambda: bash(scratch, "git clone -q --no-local git clone"))
        yield Result("First sync, from a server", fetched, "`git clone`", cloned)

        for way, folder, options in (("local", first, ()), ("server", second, remote)):
            ours, start_up, status = medians(
                lambda folder=folder, options=options: sync(folder, *options),
                lambda options=options: sync(empty, "--force", "--prefix", "empty", *options),
                lambda: subprocess.run([*git, "status", "--porcelain"], check=True, capture_output=True),
                rounds=ROUNDS,
                warm_up=1,
            )
            beside = f"start-up ({start_up:.0f} ms) and twice `git status` ({status:.0f} ms)"
            yield Result(f"Nothing to do, {way}", ours, beside, start_up + 2 * status, at_most=1)
        audited = [sys.executable, "-c", AUDITED, "sync", first, "--once"]
        assert subprocess.check_output(audited, env=servers.environment(home)) == b"Nothing to do.\n"

        # The second folder is another machine's, so the server does not watch it.
        laptop = scratch / "laptop"
        with watching(home, first) as local, watching(laptop, second, *remote, token=token) as distant:

            def stored():
                return served.answer(token, "get_file", file_name="0/0.txt")["file"]["code"]

            def by_agent(line):
                served.answer(token, "append_file", file_name="0/0.txt", content=line)

            def by_person(line):
                with (first / "0/0.txt").open("a") as file:
                    file.write(line)

            for work, write, read in (
                ("from a folder to the store", by_person, stored),
                ("from an agent to a folder, through a server", by_agent, (second / "0/0.txt").read_text),
                ("from one folder to another", by_person, (second / "0/0.txt").read_text),
            ):
                slowest = max(delay(write, read, number) for number in range(CHANGES))
                yield Result(f"`--watch`, slowest change {work}", slowest, "the limit", LIMIT_MS, at_most=1)
            time.sleep(2)
            before = [processor_seconds(each) for each in (local, distant)]
            time.sleep(IDLE_SECONDS)
            for way, watcher, used in zip(("local", "server"), (local, distant), before, strict=True):
                share = 100 * (processor_seconds(watcher) - used) / IDLE_SECONDS
                yield Result(f"An idle watcher's share of a core, {way}", share, "the limit", 1, "%", at_most=1)


@contextmanager
def watching(home, folder, *options, **settings):
    command = [*servers.CODEKEEPER, "sync", folder, "--watch", *options]
    with subprocess.Popen(command, env=servers.environment(home, **settings), stdout=subprocess.DEVNULL) as process:
        try:
            time.sleep(2)
            yield process
        finally:
            process.terminate()


def delay(write, read, number):
    # Each change comes at another moment between two polls.
    time.sleep(1 + number / CHANGES)
    line, started = f"changed at {time.time()}\n", time.perf_counter()
    write(line)
    while line not in read():
        assert time.perf_counter() < started + 60, "the change did not arrive"
        time.sleep(0.05)
    return (time.perf_counter() - started) * 1_000


def processor_seconds(process):
    user, system = Path(f"/proc/{process.pid}/stat").read_text().rpartition(")")[2].split()[11:13]
    return (int(user) + int(system)) / sysconf("SC_CLK_TCK")
