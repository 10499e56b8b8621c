import random
import subprocess

import pytest

from tests import worst
from tests.commands import plant

pytestmark = pytest.mark.database("sqlite")

WORDS = ["cat", "Cat", "cats", "concat", "שלום", "ושלום", "x_1", "a.b", "axb", "(", " ", " ", "\n", "\n"]
NAMES = ["a.py", "a.md", "src/b.py", "src/deep/c.py", "src/deep/d.md", "docs/מדריך.md", "test/e.py"]
GLOBS = [[], ["*.py"], ["*.{md,txt}"], ["src/**"], ["*.py", "!test/"], ["!*.md"], ["src/*.py"], ["**/deep/*"]]
PATTERNS = [r"cat\b", r"^cat", r"a.b", r"(cat|x_\d)$", r"\bשלום", r"\w+_1"]


def test_lines_and_globs_equal_ripgreps(agent, tmp_path):
    choose = random.Random(7)
    texts = {name: "".join(choose.choices(WORDS, k=150)) for name in NAMES}
    folder = plant(tmp_path / "disk", texts)
    agent.ok("edit_files", files=[{"file_name": name, "code": text} for name, text in texts.items()])
    for _ in range(60):
        regex, case_sensitive, whole_word = (choose.random() < 0.4 for _ in range(3))
        query, globs = choose.choice(PATTERNS if regex else WORDS[:9]), choose.choice(GLOBS)
        flags = ["-F"] * (not regex) + ["-i"] * (not case_sensitive) + ["-w"] * whole_word
        command = ["rg", "-n", "--no-ignore", *flags, *(f"--glob={glob}" for glob in globs), "-e", query, "."]
        printed = subprocess.run(command, cwd=folder, capture_output=True, text=True, timeout=20).stdout
        expected = sorted(
            (name[2:], int(n), text.rstrip()) for name, n, text in (x.split(":", 2) for x in printed.splitlines())
        )
        options = {"regex": regex, "case_sensitive": case_sensitive, "whole_word": whole_word}
        search = options | {"query": query, "file_pattern": ",".join(globs)}
        rows = agent.rows("results", "grep_files", **search)
        assert [(row["file_name"], row["line"], row["snippet"]) for row in rows] == expected, search
        counts = agent.ok("grep_files", **search, output="files")["counts"]
        assert [name for name, count in counts.items() for _ in range(count)] == [name for name, *_ in expected]


@pytest.mark.database("sqlite", "postgresql")
def test_each_output_has_its_keys(agent):
    agent.save("b", "one\r\nfox\r\nfox\r\n")
    agent.save("a", "\ufeffFox")
    assert agent.ok("grep_files", query="fox", output="count") == {"ok": True, "total": 3, "file_count": 2}
    listed = {"ok": True, "total": 3, "counts": {"a": 1, "b": 2}, "truncated": False}
    assert agent.ok("grep_files", query="fox", output="files") == listed
    (row,) = agent.ok("grep_files", query="one", context_lines=1)["results"]
    assert row == {"file_name": "b", "line": 1, "snippet": "one", "context_before": [], "context_after": ["fox"]}


def test_a_pattern_that_selects_no_file_says_so(agent):
    agent.save("a.md", "fox")
    assert "selects no file" in agent.ok("grep_files", query="fox", file_pattern="*.py")["hint"]
    assert "hint" not in agent.ok("grep_files", query="dog", file_pattern="*.md")


def test_the_next_page_neither_skips_nor_repeats_when_files_come_and_go(agent):
    for name in "bcd":
        agent.save(name, "fox\nfox")
    first = agent.ok("grep_files", query="fox", max_results=3)
    agent.save("a", "fox")
    assert agent.send(first["next"])["results"][0] == {"file_name": "c", "line": 2, "snippet": "fox"}
    agent.ok("delete_file", file_name="c")
    assert [(row["file_name"], row["line"]) for row in agent.send(first["next"])["results"]] == [("d", 1), ("d", 2)]


def test_grep_files_fits_in_the_worst_case(small):
    small.save(worst.NAME, f"{worst.QUERY}\n" * 3)
    rows = small.rows("results", "grep_files", query=worst.QUERY[:100], context_lines=10)
    assert [(row["file_name"], row["line"]) for row in rows] == [(worst.NAME, line) for line in (1, 2, 3)]
    assert small.send(rows[2]["next"])["file"]["code"].startswith("\x01")
    assert small.call("grep_files", query=worst.QUERY)["error"] == "query_too_long"
