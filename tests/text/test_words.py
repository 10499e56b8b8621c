import math

import pytest

from codekeeper.refusal import Refusal
from codekeeper.text.match.query import Words


def test_the_lines_with_the_words_together_are_shown_first():
    text = b"red\nred\nfox\nfox\nred fox\n"
    assert [[hit.line for hit in Words("red fox").hits(text, count, math.inf)] for count in (1, 3)] == [[5], [1, 3, 5]]


def test_the_limit_is_on_all_the_words_together():
    with pytest.raises(Refusal, match="query_too_long") as caught:
        Words("a " * 501)
    assert caught.value.hint == "Search for fewer words."
