from hypothesis import given
from hypothesis import strategies as st

from codekeeper.text.content import Lines
from codekeeper.text.spans import common_lines, join_ranges

TEXTS = st.text("ab\n", max_size=40)


@given(TEXTS.filter(bool), st.integers(1, 6))
def test_lines_are_those_of_a_split_wherever_a_block_ends(text, block):
    lines = Lines(text, "\n", block)
    assert [text[lines.start(n) : lines.end(n)] for n in range(1, lines.count + 1)] == text.split("\n")
    assert [lines.at(at) for at in range(len(text))] == [text.count("\n", 0, at) + 1 for at in range(len(text))]


@given(TEXTS, TEXTS, st.sampled_from([("x\n", "y\n"), ("x\n", "yx\n"), ("x\n", ""), ("x\nx\n", "y\n")]))
def test_the_lines_that_two_texts_share_are_whole_and_all_there_are(head, tail, middles):
    head += "\n" * bool(head)
    assert common_lines(*(head + middle + tail for middle in middles)) == (len(head), len(tail))


def test_ranges_that_touch_are_joined():
    assert join_ranges([(1, 2), (3, 3), (5, 9), (6, 7)], 20) == [(1, 3), (5, 9)]
