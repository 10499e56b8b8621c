import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest

from codekeeper.outline import Outliner
from codekeeper.refusal import Refusal

CRASHERS = {
    "a.yaml": "- " * 260 + "a",
    "a.py": "".join(" " * depth + "if x:\n" for depth in range(600)) + " " * 600 + "'a'\n",
}
# The grammar looks past all the comments that follow, once for each of them.
SLOW = "def a():\n  pass\n" + "  # c\n" * 200_000


def first_name(outliner, name, sha256=None):
    return outliner.symbols("a.py", f"def {name}(): pass", sha256 or name)[0].name


def reason(outliner, name, text):
    with pytest.raises(Refusal, match="no_outline") as refused:
        outliner.symbols(name, text, "bad")
    return refused.value.details["reason"]


def run(script, folder):
    (folder / "script").write_text(script)
    # The worker shares stderr, so this returns only when the worker has ended too.
    done = subprocess.run([sys.executable, "script"], cwd=folder, input=b"mine", capture_output=True, timeout=30)
    return done.stdout.decode().split(), done.stderr.decode()


@pytest.fixture
def outliner():
    with closing(Outliner()) as outliner:
        yield outliner


def test_an_unknown_language_is_refused(outliner):
    assert reason(outliner, "a.txt", "a") == "unsupported_language"


@pytest.mark.parametrize("name", CRASHERS)
def test_a_file_that_crashes_the_parser_is_refused_and_not_parsed_again(outliner, name):
    assert reason(outliner, name, CRASHERS[name]) == "parser_crashed"
    assert first_name(outliner, "after") == "after"
    assert reason(outliner, name, "") == "parser_crashed"


def test_a_slow_file_is_refused_at_the_deadline_and_the_next_call_works():
    with closing(Outliner(deadline_seconds=0.5)) as outliner:
        assert reason(outliner, "a.py", SLOW) == "timeout"
        assert first_name(outliner, "after") == "after"


def test_a_file_whose_names_would_outgrow_it_is_refused(outliner):
    text = f'{{"{"k" * 200}":' * 4 + "{" + f'"{"k" * 190}":1,' * 68_000
    assert reason(outliner, "a.json", text) == "too_many_symbols"


def test_an_outline_is_kept_by_language_and_hash_until_forgotten(outliner):
    assert first_name(outliner, "old", "hash") == "old"
    assert first_name(outliner, "new", "hash") == "old"
    assert outliner.symbols("a.json", '{"key": 1}', "hash")[0].name == "key"
    outliner.forget()
    assert first_name(outliner, "new", "hash") == "new"


def test_a_full_cache_drops_the_least_recently_used():
    with closing(Outliner(cache_bytes=2_500)) as outliner:
        for name in "abac":
            first_name(outliner, name)
        assert [first_name(outliner, "new", sha256) for sha256 in "ab"] == ["a", "new"]


def test_threads_get_their_own_outlines(outliner):
    names = [f"f{n % 50}" for n in range(200)]
    with ThreadPoolExecutor(8) as pool:
        assert list(pool.map(lambda name: first_name(outliner, name), names, timeout=30)) == names


def test_the_worker_leaves_the_parents_streams_script_and_folder_alone(tmp_path):
    (tmp_path / "tree_sitter.py").write_text("raise SystemExit('imported from the current directory')")
    script = """
import os, sys
print("main", flush=True)
from codekeeper.outline import Outliner
outliner = Outliner()
print(outliner.symbols("a.py", "def a(): pass", "")[0].name, sys.stdin.read(), "tree_sitter" in sys.modules, flush=True)
os._exit(0)
"""
    assert run(script, tmp_path) == (["main", "a", "mine", "False"], "")


def test_the_worker_ends_when_its_parent_dies_during_a_parse(tmp_path):
    script = f"""
import os, threading
from codekeeper.outline import Outliner
outliner = Outliner(deadline_seconds=0.6)
print(outliner.symbols("a.py", "def a(): pass", "")[0].name, flush=True)
text = {SLOW!r}
threading.Timer(0.2, os._exit, [0]).start()
outliner.symbols("a.py", text, "slow")
"""
    assert run(script, tmp_path) == (["a"], "")
