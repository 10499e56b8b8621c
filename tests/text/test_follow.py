import re
import textwrap
import tracemalloc
from itertools import accumulate

import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from codekeeper.text.edit.follow import LineFollower, follow_lines
from codekeeper.text.edit.replace import Pair, apply_pair


@pytest.mark.parametrize(
    ("old", "new", "expected"),
    [
        ("a\nb\n", "x\na\nb\n", [2, 3, 4]),
        ("a\nb\nc", "a\nc", [1, None, 2]),
        ("a\nb\nc", "a\nrewritten\nc", [1, 2, 3]),
        ("a\nlimit = 10\nc", "a\n# why\nlimit = 20\nc", [1, 3, 4]),
        ("moved\na\nb\nc", "a\nb\nc\n    moved", [4, 1, 2, 3]),
        ("item one\nitem two\nc", "item two!\nc", [None, 1, 2]),
        ("gone\nlimit = 10\nc", "limit = 20\nadded\nc", [None, 1, 3]),
        ("}\na\nb\nc\n", "a\nb\nc\n}\n", [None, 1, 2, 3, 5]),
        ("a\nb\n", "a\r\nb\r\n", [1, 2, 3]),
        ("a\n", "", [None, None]),
        ("a\nx\n}\nb\nc", "a\n}\ny\nz\nb\nc", [1, None, 2, 5, 6]),
        ("a\none\ntwo\nc", "a\nxxx\nyyy\nc", [1, 2, 3, 4]),
        ("a\nvalue = 1\nc", "a\nvalue = 2\nx\nvalue = 3\nc", [1, 2, 5]),
        ("a\nb\nvalue = 1\nc", "a\nvalue = 2\nvalue = 3\nx\nc", [1, None, 3, 5]),
    ],
)
def test_a_line_is_followed_through_a_change(old, new, expected):
    assert follow_lines(old, new, range(1, len(expected) + 1)) == dict(enumerate(expected, 1))


def test_a_line_outside_the_text_is_gone():
    assert follow_lines("a", "a\nb\nc", [0, 2]) == {0: None, 2: None}


@given(st.lists(st.sampled_from(["if a:", "    return None", "return None", "}", "    }", ""]), min_size=1))
def test_lines_that_repeat_keep_their_places_when_a_block_is_wrapped(lines):
    old = "".join(f"{line}\n" for line in lines)
    new = "try:\r\n" + textwrap.indent(old, "    ").replace("\n", "\r\n")
    numbers = range(1, len(lines) + 1)
    assert follow_lines(old, new, numbers) == {line: line + 1 for line in numbers}
    assert follow_lines(new, old, [line + 1 for line in numbers]) == {line + 1: line for line in numbers}


def test_a_line_that_repeats_moves_with_its_neighbours():
    first, second = (f"def {name}():\n    return None\n# end of {name}\n" for name in ("one", "two"))
    rest = "".join(f"kept {n}\n" for n in range(9))
    new = f"{rest}{second}{first}"
    assert follow_lines(f"{first}{second}{rest}", new, [2, 5]) == {2: 14, 5: 11}


def test_of_twins_that_moved_the_one_with_the_same_neighbours_wins_and_else_none():
    rest = "".join(f"kept {n}\n" for n in range(9))
    assert follow_lines(f"a\nb\nx\nc\nd\n{rest}", f"{rest}d\nc\nx\nb\na\n-\n-\na\nb\nx\n", [3]) == {3: 19}
    assert follow_lines(
        f"{rest}{rest.upper()}x\n{rest.title()}", f"x\n{rest}x\n{rest.upper()}{rest.title()}", [19]
    ) == {19: None}


def test_a_long_text_is_never_held_as_a_list_of_its_lines():
    old = "ab \n" * 300_000
    new = old.replace(" ", "") + "x"
    assert follow_lines("a", "b", [1])  # Loads what is imported on first use.
    tracemalloc.start()
    followed = follow_lines(old, new, [16_385, 300_000])
    peak = tracemalloc.get_traced_memory()[1]
    tracemalloc.stop()
    assert followed == {16_385: 16_385, 300_000: 300_000}
    assert peak < 6 * len(old)


def test_a_lost_line_is_found_again_only_where_it_is_one_of_a_kind():
    assert LineFollower("a\nb\n", "a\n  x\nb\n").added("x", near=1) == 2
    assert LineFollower("a\nb\n", "x\na\nb\nx\n").added("x", near=1) is None
    assert LineFollower("x\na\nb\n", "x\na\nb\nx\n").added("x", near=4) is None
    assert LineFollower("a\nb\n", "a\nx\nb\n").added("a", near=1) is None


@given(
    st.lists(st.sampled_from(["x", "x", "", "a x b x"]), min_size=1, max_size=12),
    st.sampled_from(["x", "x\n", "\nx", "x\nx"]),
    st.sampled_from(["", "y", "\n", "y\ny\n"]),
)
def test_a_line_that_no_replacement_touches_goes_exactly_where_its_characters_went(lines, old, new):
    text = "\n".join(lines) + "\n"
    assume(old in text)
    edited = apply_pair(text, Pair(old, new, replace_all=True))
    spans = [found.span() for found in re.finditer(old, text)]
    places = follow_lines(text, edited.text, range(1, len(lines) + 1), edited.steps)
    for number, (line, start) in enumerate(
        zip(lines, accumulate((len(each) + 1 for each in lines), initial=0), strict=False), 1
    ):
        if all(end < start or first > start + len(line) for first, end in spans):
            assert places[number] == text[:start].replace(old, new).count("\n") + 1
