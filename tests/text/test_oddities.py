import pytest

from codekeeper.text import oddities


def test_only_a_text_with_cr_and_no_lf_is_said_to_be_one_line():
    said = [bool(oddities.bare_carriage_returns(data)) for data in (b"a\rb", b"a\r\nb", b"a\nb", b"a")]
    assert said == [True, False, False, False]


def test_a_spoilt_heading_is_named_by_its_line():
    assert oddities.spoilt_heading("\n#\u00a0A").startswith("Line 2 is no heading: it has an invisible U+00A0")


def test_escapes_are_blamed_only_when_they_spell_the_whole_query():
    data = rb'{"a": "x\u05E9y"}'
    assert [bool(oddities.escaped_query(data, query)) for query in ("xשy", "xשz", "zשy", "x")] == [1, 0, 0, 0]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "before", "after", "line"),
    [
        ("a.md", "Paid the rent.\n", "Paid the rent.\n---\n", 1),
        ("a.md", "\ufeff# A\nא\nב", "\ufeff# A\nא\nב\n===\nmore", 3),
        ("a.md", "a\n\n---\n", "a\n\nb\n---\n", 3),
        ("a.rst", "Paid.\n", "Paid.\n-----\n", 1),
        ("a.md", "a\n", "a\n\n---\n", None),
        ("a.md", "# A\n", "# A\n---\n", None),
        ("a.md", "a\n---\n", "b\n---\n", None),
        ("a.md", "a\n---\n", "a\n===\n", None),
        ("a.md", "```\na\n", "```\na\n---\n", None),
        ("a.yaml", "a: 1\n", "a: 1\n---\n", None),
    ],
)
def test_a_sentence_that_becomes_a_heading_is_named_by_its_line(name, before, after, line, line_end):
    warning = oddities.accidental_heading(name, before.replace("\n", line_end), after.replace("\n", line_end))
    assert (warning and int(warning.split()[1])) == line
