"""Links among 20,000 Markdown pages of 5 KB, each with eight of them, beside ripgrep on the same files in a folder."""

import itertools
import random
import statistics
import subprocess

from benchmarks import corpus, search, servers
from benchmarks.results import Result, medians, milliseconds

ROUNDS = 9
NEW_PROCESSES = 3
FOLDERS = 97
# One page in so many has a broken link.
STRIDE = 100


def run(scratch):
    tree, home = scratch / "tree", scratch / "home"
    corpus.plant(tree, pages())
    servers.run_codekeeper(home, "import", tree)

    def ripgrep(*pattern):
        return lambda: subprocess.run(["rg", "-n", *pattern, "."], cwd=tree, check=True, stdout=subprocess.PIPE)

    one, every = ripgrep("-F", "Page 7#"), ripgrep("-F", "[[Missing")
    with servers.codekeeper(home) as server:
        while "still being indexed" in server.text("codekeeper_list_links", broken=True):
            pass

    def inward():
        assert server.answer("list_links", file_name="7/Page 7.md")["total"]

    def broken():
        assert server.answer("list_links", broken=True)["total"] == search.SAVED_FILES // STRIDE

    for work, action, beside in (("into one file", inward, one), ("all broken", broken, every)):
        firsts = []
        theirs = []
        for _ in range(NEW_PROCESSES):
            with servers.codekeeper(home) as server:
                firsts.append(milliseconds(action))
                theirs += medians(beside, rounds=3)
        title = f"First `list_links` of a new process, {work}"
        yield Result(title, statistics.median(firsts), "ripgrep", statistics.median(theirs), at_most=5)

    with servers.codekeeper(home) as server:

        def after_an_edit(action):
            server.answer("append_file", file_name="8/Page 8.md", content="One more [[Page 9]].")
            return milliseconds(action)

        ours, all_ours, theirs, all_theirs = medians(inward, broken, one, every, rounds=ROUNDS, warm_up=1)
        yield Result("`list_links` into one file", ours, "ripgrep", theirs, at_most=1)
        yield Result("`list_links`, all 200 broken", all_ours, "ripgrep", all_theirs, at_most=1)
        for work, action, beside in (("into one file", inward, theirs), ("all broken", broken, all_theirs)):
            median = sorted(after_an_edit(action) for _ in range(ROUNDS))[ROUNDS // 2]
            yield Result(f"… {work}, right after an edit", median, "ripgrep", beside, at_most=1)


def pages():
    """The prose is words of the corpus. Half of the links are wiki links, and a quarter name a heading."""
    chance = random.Random(0)
    words = (word for _, data in corpus.files() for word in data.split() if word.isalpha())
    prose = itertools.cycle([b" ".join(itertools.islice(words, 100)).decode() for _ in range(10_000)])
    for number in range(search.SAVED_FILES):
        parts = [f"---\nstatus: {chance.choice(['open', 'done'])}\ntags: [t{number % 50}]\n---"]
        for part in range(8):
            other = 7 if number % 2_000 == part == 0 else chance.randrange(search.SAVED_FILES)
            anchor = "#part-1" * (part < 2)
            link = (
                f"[more](../{other % FOLDERS}/Page%20{other}.md{anchor})" if part % 2 else f"[[Page {other}{anchor}]]"
            )
            parts.append(f"## Part {part}\n\n{next(prose)} {link}")
        parts += [f"[[Missing {number}]]"] * (number % STRIDE == 0)
        yield f"{number % FOLDERS}/Page {number}.md", "\n\n".join(parts).encode()
