import random
import subprocess

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codekeeper.text.edit import diff
from codekeeper.text.edit.diff import LineChange, changed_lines, line_changes, unified_diff

TEXTS = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n", "ש\r\n", "\0\n", "\r", "\u2028", "@@ -1 +1 @@\n"]))


def applied(folder, name, old, patch):
    path = folder / name
    path.write_bytes(old.encode())
    subprocess.run(["git", "apply", "--whitespace=nowarn"], input=patch.encode(), cwd=folder, check=True, timeout=30)
    return path.read_bytes().decode()


def rebuilt(old, new, changes):
    lines, new_lines = old.split("\n"), new.split("\n")
    pieces, at = [], 0
    for change in changes:
        pieces += lines[at : change.old_start - 1] + new_lines[change.new_start - 1 : change.new_end - 1]
        at = change.old_end - 1
    return "\n".join(pieces + lines[at:])


def test_a_diff_is_in_the_unified_format():
    assert unified_diff("שם.md", "a\nb", "a\nc") == (
        "--- a/שם.md\n+++ b/שם.md\n@@ -1,2 +1,2 @@\n a\n"
        "-b\n\\ No newline at end of file\n+c\n\\ No newline at end of file\n"
    )
    assert unified_diff("a", "same", "same") == ""


def test_changes_share_a_hunk_only_when_their_context_meets():
    old, new = "a\n1\n2\n3\n4\nb\n", "A\n1\n2\n3\n4\nB\n"
    assert [unified_diff("a", old, new, context=context).count("@@ -") for context in (1, 2)] == [2, 1]
    assert unified_diff("a", old.replace("4\n", ""), new.replace("4\n", ""), context=1).count("@@ -") == 2


def test_a_name_is_written_as_git_writes_it():
    headers = [unified_diff(name, "a\n", "b\n").split("\n")[0] for name in ("a b", 'a"b')]
    assert headers == ["--- a/a b\t", '--- "a/a\\042b"']


@pytest.mark.parametrize("name", ["a b.md", 'say "hi".md', "שלום עולם.md", "back\\slash", "-x"])
def test_git_applies_a_diff_under_any_name(tmp_path, name):
    assert applied(tmp_path, name, "a\nb", unified_diff(name, "a\nb", "a\nc")) == "a\nc"


@given(old=TEXTS.map("".join), new=TEXTS.map("".join))
def test_git_applies_any_diff(tmp_path, old, new):
    if old != new:
        assert applied(tmp_path, "f", old, unified_diff("f", old, new)) == new


def test_an_empty_side_of_a_change_starts_at_the_next_line():
    assert line_changes("a\nb\nc\n", "x\na\nc\n") == [LineChange(1, 0, 1, 1), LineChange(2, 1, 3, 0)]


def test_changed_lines_are_joined_past_twenty_ranges():
    old = "".join(f"{number}\nx\n" for number in range(30))
    assert changed_lines(old, old.replace("x", "y")) == [*((line, line) for line in range(2, 40, 2)), (40, 60)]
    assert changed_lines("a\nb\nc\n", "a\nc\n") == [(2, 2)]
    assert (changed_lines("a\n", "x\ny\nz\n"), changed_lines("a\n", "")) == ([(1, 3)], [])


def test_changes_in_a_long_text_are_exact():
    lines = [f"line {number}\n" for number in range(90_000)]
    old = "".join(lines)
    lines[80_000:80_001] = []
    lines[50_000:50_000] = ["new\n"] * 30_000
    lines[20_005:20_020] = ["across the edge of a window\n"]
    lines[10] = "first\n"
    assert line_changes(old, "".join(lines)) == [
        LineChange(11, 1, 11, 1),
        LineChange(20_006, 15, 20_006, 1),
        LineChange(50_001, 0, 49_987, 30_000),
        LineChange(80_001, 1, 109_987, 0),
    ]


def test_texts_too_different_to_compare_in_full_still_get_a_right_diff():
    rng = random.Random(1)
    old, new = ("".join(f"{rng.getrandbits(24)}\n" for _ in range(200_000)) for _ in range(2))
    assert rebuilt(old, new, line_changes(old, new)) == new


LINES = st.lists(st.sampled_from(["a\n", "b\n", "c\n", "\n", "d"]), max_size=60).map("".join)


@given(old=LINES, new=LINES, effort=st.sampled_from([1, 20, 1_000]))
def test_a_diff_is_right_wherever_its_windows_end(monkeypatch, old, new, effort):
    monkeypatch.setattr(diff, "_WINDOW_LINES", 8)
    monkeypatch.setattr(diff, "_EFFORT_LINES", effort)
    old, new = f"\n{old}\n", f"\n{new}\n"
    changes = line_changes(old, new)
    assert rebuilt(old, new, changes) == new
    assert all(change.old_count or change.new_count for change in changes)


def test_once_the_effort_is_spent_the_rest_is_one_change(monkeypatch):
    monkeypatch.setattr(diff, "_WINDOW_LINES", 8)
    monkeypatch.setattr(diff, "_EFFORT_LINES", 2)
    old = "".join(f"{number}\n" for number in range(1, 41))
    assert line_changes(old, old.replace("2\n", "two\n")) == [LineChange(2, 1, 2, 1), LineChange(10, 23, 10, 23)]
