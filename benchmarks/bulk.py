"""Replacing a word in some of 20,000 files of 5 KB, beside ripgrep and sed on the same files, and undoing that."""

import itertools
import subprocess

from benchmarks import corpus, search, servers
from benchmarks.results import Result, medians

ROUNDS = 5
# Each word is in every so-manyth file.
STRIDES = {"Thousand": 20, "Hundred": 200, "Most": 4}


def run(scratch):
    tree, home = scratch / "tree", scratch / "home"
    lines = itertools.chain.from_iterable(data.splitlines(keepends=True) for _, data in corpus.files())
    corpus.plant(tree, ((f"{n % 97}/{n}.txt", words(n) + search.piece(lines)) for n in range(search.SAVED_FILES)))
    servers.run_codekeeper(home, "import", tree)
    with servers.codekeeper(home) as server:
        ours, theirs = medians(replacer(server, "Thousand"), sed(tree, "Thousand"), rounds=ROUNDS, warm_up=1)
        undoing, making = undo_and_change(server)
    yield Result("`replace_in_files`, 1,000 of 20,000 files", ours, "`rg -l \\| xargs sed -i`", theirs, at_most=3)
    yield Result("`undo_changes` of that", undoing, "making the change", making, at_most=2)
    yield Result("Peak memory, changing 5,000", peak(home, "Most"), "100 files", peak(home, "Hundred"), "MB", 1.2)


def words(number):
    return "".join(f"Old{word}0\n" for word, stride in STRIDES.items() if number % stride == 0).encode()


def renamings(word):
    return ((f"Old{word}{number}", f"Old{word}{number + 1}") for number in itertools.count())


def replacer(server, word):
    pairs = renamings(word)

    def replace():
        old, new = next(pairs)
        server.answer(
            "replace_in_files", old_string=old, new_string=new, expected_count=search.SAVED_FILES // STRIDES[word]
        )

    return replace


def undo_and_change(server):
    """In turns, so that each undo has a change to take back."""
    made = []

    def change():
        made.append(server.answer("replace_in_files", old_string="OldThousand", new_string="New")["change_id"])

    def undo():
        assert (
            server.answer("undo_changes", change_id=made.pop())["undone"] == search.SAVED_FILES // STRIDES["Thousand"]
        )

    return medians(change, undo, rounds=ROUNDS, warm_up=1)[::-1]


def sed(tree, word):
    pairs = renamings(word)
    command = "rg -lF {0} . | xargs sed -i s/{0}/{1}/g"
    return lambda: subprocess.run(command.format(*next(pairs)), shell=True, cwd=tree, check=True)


def peak(home, word):
    with servers.codekeeper(home) as server:
        replacer(server, word)()
        return server.memory_mb("VmHWM")
