import random
import subprocess

import pytest

from codekeeper.text.edit.merge import merge


def by_git(folder, base, ours, theirs):
    for name, text in (("base", base), ("ours", ours), ("theirs", theirs)):
        (folder / name).write_bytes(text.encode())
    command = ["git", "merge-file", "-p", "ours", "base", "theirs"]
    done = subprocess.run(command, cwd=folder, capture_output=True, timeout=30)
    return None if done.returncode else done.stdout.decode()


def generated(rng):
    choices = [f"{letter}\n" for letter in "abcdefghשל"[: rng.choice([2, 4, 10])]] + ["\n", "x\r\n"]

    def edited(lines):
        lines = list(lines)
        for _ in range(rng.randint(0, 2)):
            at = rng.randint(0, len(lines))
            lines[at : at + rng.randint(0, 2)] = rng.choices(choices, k=rng.randint(0, 2))
        return lines

    base = rng.choices(choices, k=rng.randint(0, 20))
    shared = edited(base) if rng.random() < 0.3 else base
    return ["".join(lines)[: -1 if rng.random() < 0.1 else None] for lines in (base, edited(shared), edited(shared))]


def test_merges_agree_with_git(tmp_path):
    rng = random.Random(1)
    cases = [generated(rng) for _ in range(200)]
    expected = [by_git(tmp_path, *case) for case in cases]
    assert [merge(*case) for case in cases] == expected
    assert 20 < expected.count(None) < 180


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("A\n\0\r\nc", "a\n\0\r\nC", "A\n\0\r\nC"),
        ("A\n\0\r\nc", "A\n\0\r\nC", "A\n\0\r\nC"),
        ("A\n\0\r\nc", "B\n\0\r\nc", None),
        ("A\n\0\r\nc", "a\nB\nc", None),
    ],
    ids=["apart", "the same change", "the same line", "adjoining lines"],
)
def test_text_that_git_calls_binary_merges_by_the_same_rules(ours, theirs, expected):
    assert merge("a\n\0\r\nc", ours, theirs) == expected
