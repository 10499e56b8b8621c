"""Every read mode and an edit on a 10 MiB file, beside the same on 1 MiB. Each runs once on a new server."""

import statistics

from benchmarks import servers, texts
from benchmarks.results import Result, milliseconds

MIB = 1 << 20
ROUNDS = 3
BLOCK = (
    '\n## Step {0}\n\n"""\n\n\ndef step_{0}(items):\n{1}    return items\n\n\n"""\nשלב {0} מסכם את מה שנעשה עד כאן.\n'
)
BODY = "    items = [item for item in items if item.is_ready and not item.is_stale]\n" * 8


def follow(server, **arguments):
    answer = server.answer("get_file", **arguments)
    while "next" in answer:
        answer = server.answer(answer["next"]["tool"], **answer["next"]["arguments"])


def once(**arguments):
    return lambda server: server.answer("get_file", **arguments)


WORKS = {
    "`lines`": once(file_name="a.md", lines=[9_000, 9_100]),
    "`query`": once(file_name="a.md", query="BENCHMARK_MARK"),
    "`toc`": once(file_name="a.md", toc=True),
    "`section`": once(file_name="a.md", section="Step 900"),
    "`outline`": once(file_name="a.py", outline=True),
    "`symbol`": once(file_name="a.py", symbol="step_900"),
    "An edit": lambda server: texts.editor(server, "a.md")(),
    "Following `next` through the text": lambda server: follow(server, file_name="a.md"),
    "Following `next` through all hits": lambda server: follow(server, file_name="a.md", query="def step"),
}


def run(scratch):
    for work, action in WORKS.items():
        trials = [[trial(scratch, size, action) for size in (10 * MIB, MIB)] for _ in range(ROUNDS)]
        large, small = (
            [statistics.median(figures) for figures in zip(*one, strict=True)] for one in zip(*trials, strict=True)
        )
        yield Result(f"{work}, 10 MiB", large[0], "1 MiB", small[0], at_most=12)
        yield Result("… peak memory above idle", large[1], "1 MiB", small[1], "MB", at_most=12)


def trial(scratch, size, action):
    home = scratch / str(size)
    prepare(home, size)
    with servers.codekeeper(home) as server:
        # A small file first, so that neither figure holds the imports that a mode makes on first use.
        for mode in ({"query": "a"}, {"toc": True}):
            server.answer("get_file", file_name="small.md", **mode)
        server.answer("get_file", file_name="small.py", symbol="a")
        idle = server.memory_mb()
        taken = milliseconds(lambda: action(server))
        peak = server.memory_mb("VmHWM") - idle
        server.answer("restore_file", file_name="a.md", version=1)
    return taken, peak


def steps(size):
    """One text that is both Markdown and Python."""
    count = (size - 1_000) // len(BLOCK.format(10_000, BODY).encode())
    return '"""\n' + "".join(BLOCK.format(number, BODY) for number in range(count)) + '"""\n' + texts.MARK.format(0)


def prepare(home, size):
    if home.exists():
        return
    text = steps(size)
    with servers.codekeeper(home) as server:
        for name, code in (("a.md", text), ("a.py", text), ("small.md", "# a"), ("small.py", "def a(): ...")):
            server.answer("save_file", file_name=name, code=code)
