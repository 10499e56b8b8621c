from hypothesis import given
from hypothesis import strategies as st

from codekeeper.web.render.textarea import Textarea

texts = st.lists(st.sampled_from(["a", "ב", "\n", "\r\n", "\r", "\0", "\ufeff", "␍", "␀", "\ufffd"]), max_size=30).map(
    "".join
)


def sent(shown):
    assert "\r" not in shown and "\0" not in shown
    return shown.replace("\n", "\r\n")


@given(texts)
def test_an_untouched_text_comes_back_exactly(text):
    assert Textarea(text).saved(sent(Textarea(text).shown)) == text


@given(texts, texts)
def test_an_edit_changes_no_other_byte(before, after):
    area = Textarea(f"{before}old{after}")
    assert area.saved(sent(area.shown.replace("old", "new"))) == f"{before}new{after}"


def test_a_new_line_ends_as_most_lines_do():
    assert Textarea("a\r\nb\nc\r\n").saved(sent("new\na\nb\nc\n")) == "new\r\na\r\nb\nc\r\n"
