import random
import subprocess
from collections import Counter
from operator import attrgetter

import pytest

from codekeeper.text.edit.merge import merge, merge_with_clashes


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


def prose(rng):
    """Return a base and two edits of it, with blank lines, repeated lines, moves and additions that both sides make."""
    common = ["- [ ] standup\n", "Same\n", "שלום\n"]

    def paragraph(name):
        return [rng.choice(common) if rng.random() < 0.3 else f"{name} {rng.random():.4f}\n", "\n"][: rng.randint(1, 2)]

    def edited(name):
        lines = list(base)
        for _ in range(rng.randint(1, 2)):
            at = rng.randint(0, len(lines))
            taken = lines[at : at + rng.randint(0, 2)]
            lines[at : at + len(taken)] = rng.choice([[], paragraph(name), shared])
            if rng.random() < 0.2:
                at = rng.randint(0, len(lines))
                lines[at:at] = taken
        return "".join(lines)

    base = [line for _ in range(rng.randint(1, 7)) for line in paragraph("base")]
    shared = paragraph("shared")
    return "".join(base), edited("ours"), edited("theirs")


def doubled(merged, ours, theirs):
    most = Counter(ours.splitlines()) | Counter(theirs.splitlines())
    return [line for line in Counter(merged.splitlines()) - most if line]


@pytest.mark.parametrize("generate", [generated, prose])
@pytest.mark.slow
def test_merges_agree_with_git_unless_it_doubles_a_line(tmp_path, generate):
    rng = random.Random(1)
    outcomes = Counter()
    for _ in range(300):
        base, ours, theirs = case = generate(rng)
        expected = by_git(tmp_path, *case)
        merged = merge(*case)
        outcomes[expected is not None, merged is not None] += 1
        assert merge(base, theirs, ours) == merged, case
        if expected is None:
            assert merged is None or not doubled(merged, ours, theirs), case
        else:
            assert merged == expected or (merged is None and doubled(expected, ours, theirs)), case
    assert min(outcomes[True, True], outcomes[False, True], outcomes[False, False]) > 5
    assert outcomes[True, False] < 6


def test_a_merge_that_is_repeated_with_its_own_result_adds_no_line_that_git_would_not(tmp_path):
    rng = random.Random(3)
    repeats = 0
    for _ in range(300):
        base, ours, theirs = prose(rng)
        merged = merge(base, ours, theirs, join_appends=True)
        again = merged and merge(base, ours, merged, join_appends=True)
        if again:
            repeats += 1
            assert not doubled(again, ours, merged) or again == by_git(tmp_path, base, ours, merged)
    assert repeats > 50


@pytest.mark.parametrize(
    ("base", "ours", "theirs"),
    [
        ("Intro\n\nOld\n", "Intro\n\nOld\n\nKeep\n", "Intro\n\nKeep\n"),
        ("Intro\n\nOld\n\n", "Intro\n\nOld\n\nKeep\n", "Intro\n\nKeep\n\n"),
        ("Intro\n\nOld\n", "Intro\n\nOld\n\nSame\n", "Intro\n\nSame\n"),
        ("one\n\ntwo\n", "one\n\ntwo\n\nNEW\n", "one\n\nNEW\n"),
        ("a\nb\nc\nx\nd\ne\nf\n", "x\na\nb\nc\nd\ne\nf\n", "a\nb\nc\nd\ne\nf\nx\n"),
        ("a\nx\nc\nd\n", "x\na\nc\nd\n", "a\nc\nd\nx\n"),
        ("a\nb\n", "a\nB\nours\n", "a\nb\ntheirs\n"),
    ],
    ids=["Keep", "Keep past a blank line", "Same", "NEW", "moved", "moved by one line", "no order"],
)
def test_what_would_double_a_line_or_has_two_readings_is_a_conflict(base, ours, theirs):
    assert merge(base, ours, theirs) is None
    woven = merge_with_clashes(base, ours, theirs)
    for side in ("ours", "theirs"):
        assert not doubled(woven.text(attrgetter(side)), ours, theirs)


def test_an_appended_section_is_taken_back_from_under_a_later_line():
    before = "# Log\n- one\n\n"
    after = before + "\n## Two\n\ntext\n\n"
    assert merge(after, before, after + "three\n") == before + "three\n"


@pytest.mark.parametrize(
    ("base", "ours", "theirs", "expected"),
    [
        ("a\n", "a\no\n", "a\nt\n", "a\nt\no\n"),
        ("a\r\nb", "a\r\nb\r\no", "a\r\nb\r\nt", "a\r\nb\r\nt\r\no"),
        ("a\n", "a\n\no\n", "a\n\nt\n", "a\n\nt\n\no\n"),
        ("a\n", "a\n\n# Day\no\n", "a\n\n# Day\nt\n", "a\n\n# Day\nt\no\n"),
        ("a\n", "a\no\n", "a\nt\no\n", "a\nt\no\n"),
        ("a\n", "a\nt\no\n", "a\nt\n", "a\nt\no\n"),
        ("a\n", "a\n# Mon\nsame\n", "a\n# Tue\nsame\n", None),
        ("a\n", "A\no\n", "a\nt\n", None),
    ],
)
def test_appends_are_joined_when_asked_with_theirs_first(base, ours, theirs, expected):
    assert merge(base, ours, theirs, join_appends=True) == expected
    assert merge(base, ours, theirs) is None


@pytest.mark.parametrize(
    ("ours", "theirs", "expected"),
    [
        ("A\n\0\r\nc", "a\n\0\r\nC", "A\n\0\r\nC"),
        ("A\n\0\r\nc", "A\n\0\r\nC", "A\n\0\r\nC"),
        ("A\n\0\r\nc", "B\n\0\r\nc", None),
        ("A\n\0\r\nc", "a\nB\nc", "A\nB\nc"),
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
    assert merge_with_clashes(base, ours, theirs).text(lambda clash: f"<{clash.ours}|{clash.theirs}>") == expected


def test_weaving_loses_no_change_and_doubles_none():
    rng, base = random.Random(2), [f"{number}\n" for number in range(8)]
    clashes = 0
    for _ in range(500):
        ours, theirs = sides = list(base), list(base)
        for side, name in zip(sides, "ot", strict=True):
            for step in range(rng.randint(0, 3)):
                at = rng.randint(0, len(side))
                side[at : at + rng.randint(0, 2)] = [f"{name}{step}{n}\n" for n in range(rng.randint(0, 2))]
        woven = merge_with_clashes("".join(base), "".join(ours), "".join(theirs), max_clashes=rng.choice([1, None]))
        clashes += bool(woven.clashes)
        for side, name in zip(sides, ("ours", "theirs"), strict=True):
            lines = woven.text(attrgetter(name)).splitlines(keepends=True)
            assert len(set(lines)) == len(lines)
            assert set(side) - set(base) <= set(lines) and not (set(base) - set(side)) & set(lines)
            assert set(ours) & set(theirs) <= set(lines)
    assert 50 < clashes < 450
