import random
import subprocess
from operator import attrgetter

import pytest

from codekeeper.text.edit.merge import merge, weave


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


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("a\nb", "a\nB", "a\nb\nc", "a\nB\nc"),
        ("a\r\nb", "a\r\nB", "a\r\nb\r\nc\r\n", "a\r\nB\r\nc\r\n"),
        ("a\nb\nc\n", "A\nB\nc\n", "a\nB\nC\n", "A\nB\nC\n"),
        ("a\nb\nc\n", "a\nc\n", "a\nb\nC\n", "a\nC\n"),
        ("a\nb\nc\n", "A\n1\nc\n", "a\n2\nC\n", "A\n<1\n|2\n>C\n"),
        ("a\n", "a\n1\n", "a\n2\n", "a\n<1\n|2\n>"),
        ("a\nb\nc\nd\n", "a\nd\n", "a\nb\nnew\nc\nd\n", "a\n<|b\nnew\nc\n>d\n"),
        ("a\nz\n", "a\nnew\nz\n", "A\nnew\nz\n", "<a\nnew\n|A\nnew\n>z\n"),
    ],
    ids=["appended", "CRLF", "shared", "removed", "one clash", "no order", "inside a removal", "added by both"],
)
def test_weaving_joins_changes_that_touch_and_reports_those_that_overlap(base, ours, theirs, expected):
    assert weave(base, ours, theirs).text(lambda clash: f"<{clash.ours}|{clash.theirs}>") == expected


def test_weaving_loses_no_change_and_doubles_none():
    rng, base = random.Random(2), [f"{number}\n" for number in range(8)]
    clashes = 0
    for _ in range(500):
        ours, theirs = sides = list(base), list(base)
        for side, name in zip(sides, "ot", strict=True):
            for step in range(rng.randint(0, 3)):
                at = rng.randint(0, len(side))
                side[at : at + rng.randint(0, 2)] = [f"{name}{step}{n}\n" for n in range(rng.randint(0, 2))]
        woven = weave("".join(base), "".join(ours), "".join(theirs), max_clashes=rng.choice([1, None]))
        clashes += bool(woven.clashes)
        for side, name in zip(sides, ("ours", "theirs"), strict=True):
            lines = woven.text(attrgetter(name)).splitlines(keepends=True)
            assert len(set(lines)) == len(lines)
            assert set(side) - set(base) <= set(lines) and not (set(base) - set(side)) & set(lines)
            assert set(ours) & set(theirs) <= set(lines)
    assert 50 < clashes < 450
