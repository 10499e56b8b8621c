"""Caseless searches with exact totals, through stdio. The greps read a checkout in the page cache, and only count."""

import itertools
import subprocess

from benchmarks import corpus, servers
from benchmarks.results import Result, medians, milliseconds

ROUNDS = 15
SAVED_FILES = 20_000
SAVED_FILE_BYTES = 5_000
RARE = {"Rare literal": "Levenshtein", "Rare Hebrew literal": "הסיסמה שלך", "Rare 2 letters": "qz"}
SYMBOLS = {"a function": "get_object_or_404", "a widely used class": "cached_property"}
# The work, the query, whether it is a regex, and the most that it may take of ripgrep's time.
OTHERS = (
    ("Rare 2 signs", "@~", False, None),
    ("Very common literal", "self", False, 1),
    ("Literal on most lines", "  ", False, None),
    ("Regex with a rare literal", r"class \w+Middleware\(", True, 1),
    ("Regex with a common literal", r"def \w+\(self", True, 0.7),
    ("Regex with no literal", r"[0-9]{4}[-/][0-9]{2}[-/][0-9]{2}", True, 0.7),
    ("Regex with no literal and only wide classes", r"[a-z]+[A-Z_][a-z]+[0-9]", True, 0.7),
)


def run(scratch):
    yield from repository(scratch / "tree", scratch / "mirrored")
    yield from saved_files(scratch / "pieces", scratch / "saved")


def repository(tree, home):
    size = corpus.plant(tree, corpus.files())
    assert size >= 150e6
    git(tree, "init")
    commit(tree)
    added = milliseconds(lambda: servers.run_codekeeper(home, "repo", "add", "r", tree))
    with servers.codekeeper(home) as server:

        def search(query, **options):
            return lambda: server.answer("search_repo", repo="r", query=query, **options).get("total")

        def grep(query):
            return lambda: count(tree, "git", "grep", "-ciF", "-e", query)

        query = RARE["Rare literal"]
        first = milliseconds(lambda: next(filter(None, iter(search(query), ()))))
        (by_git,) = medians(grep(query), rounds=3)
        yield Result(f"A new server's first search of {size / 1e6:.0f} MB", first, "`git grep`", by_git, at_most=1)
        yield Result("… the `repo add` before it", added, "`git grep`", by_git)
        for work, query in RARE.items():
            ours, by_git, by_ripgrep = compare(search(query), grep(query), ripgrep(tree, "-F", query))
            yield Result(f"{work}, `{query}`", ours, "`git grep`", by_git, at_most=1 / 15)
            yield Result("…", ours, "ripgrep", by_ripgrep, at_most=1 / 20)
        for work, query, regex, at_most in OTHERS:
            ours, theirs = compare(search(query, regex=regex), ripgrep(tree, "-e" if regex else "-F", query))
            yield Result(f"{work}, `{query}`", ours, "ripgrep", theirs, at_most=at_most)
        for work, name in SYMBOLS.items():
            yield from references(server, tree, work, name)

        for path in sorted(tree.rglob("*.py"))[::50]:
            path.write_bytes(path.read_bytes() + b"# changed\n")
        commit(tree)
        servers.run_codekeeper(home, "repo", "sync")
        query = RARE["Rare literal"]
        cold = milliseconds(search(query))
        yield Result(
            "First search of a commit that changed 2% of the Python",
            cold,
            "`git grep`",
            *medians(grep(query), rounds=3),
            at_most=1,
        )


def references(server, tree, work, name):
    """Following `next` to the end, beside a ripgrep that prints its lines, of which ours must be some."""

    def find():
        answers = [server.answer("find_symbol", repo="r", name=name, references=True)]
        while link := answers[-1].get("next"):
            answers.append(server.answer(link["tool"], **link["arguments"]))
        return {f"./{row['path']}:{row['line']}" for answer in answers for row in answer["references"]}

    def grep():
        return output(tree, "rg", "-uunw", "-g", "!.git", name, ".")

    cold = milliseconds(find)
    assert set() < find() < {":".join(line.split(":")[:2]) for line in grep().decode().split("\n")}
    ours, theirs = medians(find, grep, rounds=ROUNDS)
    yield Result(f"`find_symbol`, all references to {work}, `{name}`", ours, "`rg -w`", theirs, at_most=1)
    yield Result("… the first time, which parses", cold, "`rg -w`", theirs)


def saved_files(tree, home):
    plant_pieces(tree)
    servers.run_codekeeper(home, "import", tree)
    with servers.codekeeper(home) as server:
        for work, query in (("rare word", "Levenshtein"), ("common word", "self")):

            def search(query=query):
                return server.answer("search_code", query=query)["total"]

            def listing(query=query):
                return len(output(tree, "rg", "-uuliF", query, ".").splitlines())

            ours, theirs = compare(search, listing)
            yield Result(f"`search_code` in 20,000 files (100 MB), {work}", ours, "ripgrep", theirs, at_most=1)
            times = []
            for _ in range(ROUNDS):
                server.answer("append_file", file_name="0/0.txt", content="more\n")
                times.append(milliseconds(search))
            yield Result("… straight after an edit", sorted(times)[ROUNDS // 2], "ripgrep", theirs, at_most=1)


def plant_pieces(tree):
    lines = itertools.chain.from_iterable(data.splitlines(keepends=True) for _, data in corpus.files())
    corpus.plant(tree, ((f"{number % 100}/{number}.txt", piece(lines)) for number in range(SAVED_FILES)))


def piece(lines):
    data = b""
    while len(data) < SAVED_FILE_BYTES:
        line = next(lines)
        data += line if len(line) < 500 else b""
    return data


def compare(*searches):
    totals = [search() for search in searches]
    assert totals[0] and len(set(totals)) == 1, totals
    return medians(*searches, rounds=ROUNDS)


def ripgrep(tree, flag, query):
    # CodeKeeper's \w is ASCII too.
    unicode = ["--no-unicode"] if query.isascii() else []
    return lambda: count(tree, "rg", "-uuci", *unicode, "-g", "!.git", flag, query, ".")


def count(tree, *command):
    return sum(int(line.rpartition(b":")[2]) for line in output(tree, *command).splitlines())


def output(tree, *command):
    return subprocess.run(command, cwd=tree, check=True, capture_output=True).stdout


def commit(tree):
    git(tree, "add", "--force", ".")
    git(tree, "-c", "user.name=benchmark", "-c", "user.email=benchmark@example.com", "commit", "-m", "Text")
    git(tree, "gc")


def git(tree, *arguments):
    output(tree, "git", "-c", "gc.auto=0", *arguments)
