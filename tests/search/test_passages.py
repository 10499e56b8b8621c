import random
import re

from hypothesis import given
from hypothesis import strategies as st

from codekeeper.search.passages import MAX_CHARS, split

texts = st.lists(
    st.tuples(st.sampled_from(["a", "שלום ", "\n", "\r\n", "\n\n", ". "]), st.integers(1, 400)), max_size=9
)


@given(texts.map(lambda runs: "".join(piece * times for piece, times in runs)))
def test_passages_hold_every_letter_once_on_the_lines_that_they_name(text):
    passages, lines = split(text), text.split("\n")
    assert re.findall(r"\w", "".join(passage.text for passage in passages)) == re.findall(r"\w", text)
    for passage in passages:
        assert len(passage.text) <= MAX_CHARS
        assert passage.text in "\n".join(lines[passage.first_line - 1 : passage.last_line])


def test_an_insertion_changes_only_the_passages_near_it():
    choose = random.Random(0)
    lines = [f"{choose.random()} " * choose.randint(1, 5) for _ in range(2_000)]
    before, after = ({each.text for each in split("\n".join(some))} for some in (lines, ["new " * 50, *lines]))
    assert len(before) > 100
    assert len(after - before) <= 4
