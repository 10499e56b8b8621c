"""The properties are checked on `Textarea` itself, since each takes too many examples to go through a page."""

import pytest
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
@pytest.mark.slow
def test_an_edit_changes_no_other_byte(before, after):
    area = Textarea(f"{before}old{after}")
    assert area.saved(sent(area.shown.replace("old", "new"))) == f"{before}new{after}"


@pytest.mark.database("sqlite")
def test_a_new_line_ends_as_most_lines_do(agent, visitor):
    file = agent.save("a.txt", "a\r\nb\nc\r\n")
    path = f"/files/{file['id'][:16]}"
    person = visitor()
    person.submit(f"{path}/edit", text=sent("new\na\nb\nc\n"))
    assert person.get(f"{path}/download").content == b"new\r\na\r\nb\nc\r\n"
