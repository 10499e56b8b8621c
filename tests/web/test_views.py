"""What the pages of a file show of its lines, its diffs and its Markdown."""

import re
from dataclasses import dataclass

import pytest

from codekeeper import limits
from codekeeper.web.render import highlighting
from tests.browser import Document

pytestmark = pytest.mark.database("sqlite")

_LINE = re.compile(r'<div class="line ?(\w*)[^>]*>(.*?)<code dir="\w+">(.*?)</code>', re.DOTALL)
NO_LINE_END = 'data-name="no line end"'


@dataclass
class ShownLine:
    # In a diff: same, removed or added.
    kind: str
    # In a diff, its number in the newer text, unless it was removed.
    number: int
    html: str


def lines_of(page):
    return [
        ShownLine(kind, int(re.findall(r'data-number="(\d+)"', margin)[-1]), html)
        for kind, margin, html in _LINE.findall(page.raise_for_status().text)
    ]


def article_of(page):
    return Document(re.search(r"<article[^>]*>(.*)</article>", page.text, re.DOTALL)[1])


@pytest.fixture
def reader(visitor):
    return visitor()


@pytest.fixture
def saved(cli):
    """Saves each text as a version of one file, and gives the path of its page."""

    def saved(name, *texts):
        for text in texts:
            file = cli.json("put", name, input=text.encode())["file"]
        return f"/files/{file['id'][:16]}"

    return saved


def test_pages_hold_every_character_once_even_of_a_long_line(saved, reader):
    text = "a\n" * 1_500 + "ב" * 250_000 + "\nend"
    path = saved("a.txt", text)
    pages = [lines_of(reader.get(path, page=number)) for number in range(1, 6)]
    assert [lines[0].number for lines in pages] == [1, 1001, 1501, 1501, 1501]
    assert "".join(Document(line.html).text for lines in pages for line in lines) == text.replace("\n", "")
    assert "Page 2 of 5" in reader.text(path, line=1_001)


def test_code_is_coloured_and_its_direction_marks_are_shown(saved, reader):
    (line,) = lines_of(reader.get(saved("a.py", 'if "<\u202e": pass\r\n')))
    assert line.html.startswith('<span class="t-keyword">if</span>')
    assert 'data-name="RLO"' in line.html and "&lt;" in line.html
    assert "\u202e" not in line.html and "CR" not in line.html


def test_a_lexer_past_its_deadline_leaves_the_text_plain(saved, reader, monkeypatch):
    monkeypatch.setattr(highlighting, "_lexer", highlighting.Lexer(deadline_seconds=0.001))
    lines = lines_of(reader.get(saved("a.py", "import late\npass")))
    assert [line.html for line in lines] == ["import late", "pass"]


def test_a_diff_marks_changed_words_and_line_ends(saved, reader):
    path = saved("a.txt", "keep this word\nend\r\n", "keep that word\nend\n")
    lines = lines_of(reader.get(f"{path}/diff"))
    assert [line.kind for line in lines] == ["removed", "removed", "added", "added"]
    assert lines[2].html == "keep <mark>that</mark> word"
    assert 'data-name="CR"' in lines[1].html


def test_a_changed_line_is_compared_with_its_likeness_and_a_gap_counts_its_lines(saved, reader):
    same = "same\n" * 10
    path = saved("a.txt", f"{same}a = b + 1", f"{same}c = 2\na = b + c")
    page = reader.get(f"{path}/diff")
    changed = [line.html for line in lines_of(page)[-3:]]
    assert changed == ["a = b + <mark>1</mark>", "c = 2", "a = b + <mark>c</mark>"]
    assert "⋯ 7 unchanged lines" in page.text


def test_a_diff_says_which_side_lacks_its_last_line_end(saved, reader):
    path = saved("a.txt", "a", "a\n")
    assert [NO_LINE_END in line.html for line in lines_of(reader.get(f"{path}/diff"))] == [True, False]


def test_a_mark_inside_a_hebrew_word_leaves_it_in_one_piece(saved, reader):
    saved("a.txt", "והקובץ")
    assert '<span class="t-plain">וה<mark>קובץ</mark></span>' in reader.get("/files", q="קובץ").text


def test_a_long_diff_is_paged(saved, reader):
    path = saved("a.txt", "x\n" * 2_001)
    last = reader.get(f"{path}/diff", page=99)
    assert "Page 3 of 3" in last.text
    assert [line.number for line in lines_of(last)] == [2_001]


def test_a_long_line_shows_its_change(saved, reader):
    path = saved("a.txt", "x" * 1_000_000 + "a", "x" * 1_000_000 + "b")
    _, added = lines_of(reader.get(f"{path}/diff"))
    assert "<mark>b</mark>" in added.html and len(added.html) < 2 * limits.PAGE_CHARS


def test_markdown_loses_whatever_could_run_or_load(saved, reader):
    text = '<script>1</script>\n\n[a](javascript:1) ![b](https://x.invalid/b) <p onclick="1" id="main" class="notice">c'
    tags = article_of(reader.get(saved("a.md", text))).tags
    assert {name for tag, given in tags if tag in ("a", "p") for name in given} == {"dir", "rel"}
    assert not {"script", "img"} & {tag for tag, _ in tags}


def test_markdown_blocks_follow_their_own_direction(saved, reader):
    text = "\ufeff# כותרת\r\n\r\nAPI חדש `some_long_function_name`\r\n\r\n# כותרת\r\n\r\nEnglish"
    page = reader.get(saved("a.md", text))
    assert [given["dir"] for tag, given in article_of(page).tags if tag == "p"] == ["rtl", "ltr"]
    assert re.findall(r'<a class="level-1" href="#([^"]*)"', page.text) == ["md-כותרת", "md-כותרת-1"]


@pytest.mark.parametrize(
    "text", [">" * 5_000, "<div>" * 5_000 + "</div>" * 5_000, "a" * 400_000], ids=["quotes", "tags", "long"]
)
def test_markdown_past_the_limits_is_shown_as_its_source(saved, reader, text):
    page = reader.get(saved("a.md", text))
    assert "too long or too deeply nested" in page.text and "<article" not in page.text
    assert text.startswith(Document(lines_of(page)[0].html).text)
