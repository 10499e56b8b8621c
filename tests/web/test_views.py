import pytest

from codekeeper import limits
from codekeeper.text.content import Content
from codekeeper.text.match.query import Matcher
from codekeeper.web.render import highlighting
from codekeeper.web.render.code import code_page
from codekeeper.web.render.diffs import diff_page
from codekeeper.web.render.highlighting import highlight, with_matches
from codekeeper.web.render.markdown import render_markdown
from tests.browser import Document


def test_pages_hold_every_character_once_even_of_a_long_line():
    text = "a\n" * 1_500 + "ב" * 250_000 + "\nend"
    pages = [code_page(Content(text), "text", page=number) for number in range(1, 6)]
    assert (pages[-1].pages, [page.first_line for page in pages]) == (5, [1, 1001, 1501, 1501, 1501])
    assert "".join(line.striptags() for page in pages for line in page.lines) == text.replace("\n", "")
    assert code_page(Content(text), "text", line=1_001).number == 2


def test_code_is_coloured_and_its_direction_marks_are_shown():
    (line,) = code_page(Content('if "<\u202e": pass\r\n'), "python").lines
    assert line.startswith('<span class="t-keyword">if</span>')
    assert ("\u202e" in line, 'data-name="RLO"' in line, "CR" in line, "&lt;" in line) == (False, True, False, True)


def test_a_lexer_past_its_deadline_leaves_the_text_plain(monkeypatch):
    monkeypatch.setattr(highlighting, "_lexer", highlighting.Lexer(deadline_seconds=0.001))
    assert highlight([("python", "import late\npass")]) == [[[("", "import late")], [("", "pass")]]]


def test_a_diff_marks_changed_words_and_line_ends():
    rows = diff_page(Content("keep this word\nend\r\n"), Content("keep that word\nend\n"), "text").rows
    assert [row.kind for row in rows] == ["removed", "removed", "added", "added"]
    assert rows[2].html == "keep <mark>that</mark> word"
    assert 'data-name="CR"' in rows[1].html


def test_a_changed_line_is_compared_with_its_likeness_and_a_gap_counts_its_lines():
    same = "same\n" * 10
    gap, *_, removed, new, added = diff_page(
        Content(f"{same}a = b + 1"), Content(f"{same}c = 2\na = b + c"), "text"
    ).rows
    assert (removed.html, new.html, added.html) == ("a = b + <mark>1</mark>", "c = 2", "a = b + <mark>c</mark>")
    assert (gap.left_out, added.lacks_line_end) == (7, False)
    assert [row.lacks_line_end for row in diff_page(Content("a"), Content("a\n"), "text").rows] == [True, False]


def test_a_mark_inside_a_hebrew_word_leaves_it_in_one_piece():
    assert with_matches("והקובץ", [Matcher("קובץ")]) == '<span class="t-plain">וה<mark>קובץ</mark></span>'


def test_a_long_diff_is_paged_and_a_long_line_shows_its_change():
    last = diff_page(Content(""), Content("x\n" * 2_001), "text", page=99)
    assert (last.number, [row.new for row in last.rows]) == (3, [2_001])
    _, added = diff_page(Content("x" * 1_000_000 + "a"), Content("x" * 1_000_000 + "b"), "text").rows
    assert "<mark>b</mark>" in added.html and len(added.html) < 2 * limits.PAGE_CHARS


def test_markdown_loses_whatever_could_run_or_load():
    text = '<script>1</script>\n\n[a](javascript:1) ![b](https://x.invalid/b) <p onclick="1" id="main" class="notice">c'
    assert {
        name for tag, given in Document(render_markdown(text).html).tags if tag in ("a", "p") for name in given
    } == {"dir", "rel"}
    assert not {"script", "img"} & {tag for tag, _ in Document(render_markdown(text).html).tags}


def test_markdown_blocks_follow_their_own_direction():
    rendered = render_markdown("\ufeff# כותרת\r\n\r\nAPI חדש `some_long_function_name`\r\n\r\n# כותרת\r\n\r\nEnglish")
    assert [given["dir"] for tag, given in Document(rendered.html).tags if tag == "p"] == ["rtl", "ltr"]
    assert [entry.anchor for entry in rendered.toc] == ["md-כותרת", "md-כותרת-1"]


@pytest.mark.parametrize(
    "text", [">" * 5_000, "<div>" * 5_000 + "</div>" * 5_000, "a" * 400_000], ids=["quotes", "tags", "long"]
)
def test_markdown_past_the_limits_is_not_rendered(text):
    assert render_markdown(text) is None
