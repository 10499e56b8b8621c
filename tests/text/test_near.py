import pytest
from hypothesis import assume, given
from hypothesis import strategies as st

from codekeeper.text.edit.near import closest


@pytest.mark.parametrize(
    ("stored", "old", "named"),
    [
        ("\tgo()", "    go()", "a tab where old_string has spaces"),
        ("    go()", "\tgo()", "spaces where old_string has a tab"),
        ("if a:\n    go()", "if a:\n  go()", "more indentation"),
        ("a = 1", "a  = 1", "less space"),
        ("x = 1 \ny", "x = 1\ny", "the stored text has trailing space"),
        ("x = 1\ny", "x = 1 \ny", "old_string has trailing space"),
        ("x = 1 \r\ny", "x = 1\r\ny", "the stored text has trailing space"),
        ("x = 1\r\ny", "x = 1 \r\ny", "old_string has trailing space"),
        ("x = 1\r\ny", "x = 1\ny", "the stored text has a CRLF"),
        ("x = 1\ny", "x = 1\r\ny", "old_string has a CRLF"),
        ("x = 1\n\ny", "x = 1\ny", "the stored text has a line break or a blank line"),
        ("say “hi”", 'say "hi"', "quote than old_string: U+201C"),
        ("צה״ל", 'צה"ל', "quote than old_string: U+05F4"),
        ("1–2", "1-2", "dash"),
        ("שלום\u200f עולם", "שלום עולם", "direction mark, U+200F"),
        ("10\u00a0kg", "10 kg", "NBSP"),
        ("ab\u200bcd", "abcd", "invisible character, U+200B"),
        ("cafe\u0301 noir", "caf\u00e9 noir", "normal form"),
        ("caf\u00e9", "cafe\u0301", "normal form"),
        ("getUser()", "getuser()", "case"),
        ("total = price * count", "total = price + count", "column 15, the stored text first differs"),
        ("def run(self, limit):\n    return 1", "def run(self):\n    return 1", "column 13"),
    ],
)
def test_the_difference_is_named(stored, old, named):
    near = closest(f"first\n{stored}\nlast\n", old)
    assert (near.line_range, near.text) == ((2, 2 + stored.count("\n")), stored)
    assert named in near.difference


def test_a_missing_final_line_end_is_named():
    assert "the stored text ends" in closest("a\nlast", "last\n").difference


@pytest.mark.parametrize(
    ("text", "old", "lines", "difference"),
    [
        ("a b", "a\tb", (1, 1), "At line 1, column 2, the stored text has spaces where old_string has a tab."),
        ("a\t\tb", "a\tb", (1, 1), "At line 1, column 3, the stored text has more space than old_string."),
        ("a\rb", "ab", (1, 1), "At line 1, column 2, the stored text has a CR that old_string lacks."),
        (
            "x\n\n\tgo()",
            "\n  go()",
            (3, 3),
            "At line 3, column 1, the stored text has a tab where old_string has spaces.",
        ),
        ("x = go() ", " go()\t", (1, 1), "At line 1, column 9, the stored text has spaces where old_string has a tab."),
    ],
)
def test_the_difference_is_placed(text, old, lines, difference):
    near = closest(text, old)
    assert (near.line_range, near.difference) == (lines, difference)


def test_a_near_match_may_open_the_text():
    assert closest("total = price * count\nlast", "total = price + count").text == "total = price * count"


def test_a_long_match_is_shown_from_the_line_of_the_difference():
    lines = [f"שורה מספר {number}" for number in range(60)]
    near = closest("\n".join(lines), "\n".join(lines).replace(" 40", "  40"))
    assert near.text == "\n".join(lines[40:])
    near = closest("\n".join(lines[:30]), "\n".join(lines[:30]).replace(" 1\n", "  1\n"))
    assert near.text.startswith("שורה מספר 1\n")


def test_unrelated_text_has_no_closest():
    assert closest("def main():\n    pass\n", "def main(): return run(config)") is None


def test_the_right_one_of_many_similar_lines_is_found():
    text = "".join(f"value_{number} = compute({number}, limit)\n" for number in range(1, 20_000))
    assert closest(text, "value_15000 = compute(15000, limits)").line_range == (15_000, 15_000)


def test_a_huge_line_is_shown_around_the_difference():
    near = closest("אב " * 100_000 + "the\u00a0needle" + " גד" * 100_000, "the needle")
    assert "the\u00a0needle" in near.text
    assert len(near.text.encode()) <= 600


@given(*[st.text("abß \t\r\n\u200f", min_size=1, max_size=size) for size in (40, 8)])
def test_the_closest_text_is_stored_on_the_lines_it_names(text, old):
    assume(old not in text)
    if near := closest(text, old):
        first, last = near.line_range
        assert near.text == "\n".join(text.split("\n")[first - 1 : last])
