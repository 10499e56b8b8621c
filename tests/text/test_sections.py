import pytest
from hypothesis import given
from hypothesis import strategies as st

from codekeeper.refusal import Refusal
from codekeeper.text.markup.sections import (
    Section,
    address,
    children,
    find_section,
    has_sections,
    neighbors,
    parse_sections,
)


def parse(text):
    return parse_sections("a.md", text)


def refused(sections, requested):
    with pytest.raises(Refusal) as caught:
        find_section(sections, requested)
    return caught.value


def test_only_markdown_and_rst_have_sections():
    assert [has_sections(name) for name in ("A.MD", "d/a.rst", "a.mdx", "md", "a.md/b")] == [1, 1, 1, 0, 0]
    with pytest.raises(Refusal, match="not_markdown"):
        parse_sections("a.py", "# comment")


def test_a_section_runs_to_the_next_heading_of_its_level():
    assert parse("\ufeff# א\nב\n### B\n\n# C\nc") == (
        Section("א", 1, ("א",), start=1, end=14, body_end=7, first_line=1, last_line=4, size=15),
        Section("B", 3, ("א", "B"), start=7, end=14, body_end=14, first_line=3, last_line=4, size=7),
        Section("C", 1, ("C",), start=14, end=19, body_end=19, first_line=5, last_line=6, size=5),
    )


@pytest.mark.parametrize(("bom", "line_end"), [("", "\n"), ("\ufeff", "\r\n")])
@pytest.mark.parametrize(
    ("text", "titles"),
    [
        ("", []),
        ("# Top\n", ["Top"]),
        ("| a | b |\n|---|---|\n| 1 | 2 |\n---\n", []),
        ("$$\nשלום\n=\nmc^2\n$$\n---\nA $$x$$\n===\n", ["A $$x$$"]),
        ("$$\n\n# A\n```\n$$\n```\n$$\n# B\n", ["A", "B"]),
        ("---\n## Welcome\nGood morning.\n\n---\n## Agenda\n", ["Welcome", "Agenda"]),
        ("---\n\nשם: 1\n---\n# A\n", ["A"]),
        ("# A\n  ~~~\n# no\n  ~~~~\n# B", ["A", "B"]),
        ("---\n# c\nt: 1\n---\n# Body", ["Body"]),
        ("+++\n# c\n+++\n# Body", ["Body"]),
        ("+++\nt: 1\n+++\nBody\n====", ["Body"]),
        ("---\n\n# A\n\n---\n# B", ["A", "B"]),
        ("# A\n\n---\n# B\n---\n", ["A", "B"]),
        ("> # no\n\n- # no\n\n  # no\n # A\n\n    # no\n<!--\n# no\n-->\n", ["A"]),
        ("two\n lines\n===\n\n## *a* ##  \n# C#\n#\n", ["two lines", "*a*", "C#", ""]),
        ("a\r# no\u2028# no\x0c# no\0\n# A\0", ["A\0"]),
    ],
)
def test_markdown_headings_are_those_of_the_document_itself(text, titles, bom, line_end):
    assert [section.title for section in parse(bom + text.replace("\n", line_end))] == titles


@pytest.mark.parametrize(
    ("title", "requested"),
    [
        ("Getting  Started", " getting started"),
        ("A – B", "a - b"),
        ("Cafe\u0301", "CAF\u00c9"),
        ("\u200fשלום", "שלום"),
        ("**משימות**", "משימות"),
        ("**משימות**", "**משימות**"),
        ("plain", "`plain`"),
        ("The [`get_file`](a.md) _tool_ {#id}", "the get_file tool"),
        (":func:`run` and `docs <a.html>`_", "run and docs"),
        ("``List<T>`` <b>type</b>", "List<T> type"),
        ("Q &amp; A", "Q & A"),
        ("K1. Locks", "k1"),
        ("**K1:** Locks", "K1"),
        ("Step 2 - run", "step 2"),
        ("א. מבוא", "א"),
        ("File > Save", "file > save"),
        ("File > Save", "Top > File > Save"),
        ("K1. Locks", "top > K1"),
    ],
)
def test_a_section_is_found_as_people_name_it(title, requested):
    assert find_section(parse(f"# Top\n## K10. No\n## K1.1 No\n## {title}\n"), requested) == 3


def test_a_whole_title_wins_over_markup_an_id_and_a_path():
    sections = parse("# K1. Locks\n# *K1*\n# K1\n## B\n# K1 > B\n")
    assert [find_section(sections, requested) for requested in ("K1", "K1 > B")] == [2, 4]


def test_a_path_may_skip_levels_but_prefers_a_child():
    sections = parse("# A\n## B\n### X\n### Y\n## X\n")
    assert [find_section(sections, requested) for requested in ("A > X", "A > Y")] == [4, 3]


def test_a_repeated_title_is_ambiguous_until_its_path_is_given():
    sections = parse("# v2\n## Fixed\n# v1\n## Fixed")
    refusal = refused(sections, "Fixed")
    assert (refusal.code, refusal.details) == ("ambiguous_section", {"candidates": [sections[1], sections[3]]})
    assert find_section(sections, "v1 > Fixed") == 3


@pytest.mark.parametrize(
    ("requested", "suggestions"),
    [("Install", ["Install on Linux"]), ("Usgae", ["Usage"]), ("Usage #2", ["Usage"]), ("zzz > " * 2_000, [])],
    ids=["part", "typo", "number", "long path"],
)
def test_a_missing_section_gets_suggestions(requested, suggestions):
    refusal = refused(parse("# Install on Linux\n# Usage\n"), requested)
    assert (refusal.code, refusal.details) == ("section_not_found", {"suggestions": suggestions})


def test_a_section_may_start_on_the_second_character():
    assert [(each.start, each.first_line, each.size) for each in parse("\n# A\n# B")] == [(1, 2, 4), (5, 3, 3)]


def test_a_blank_request_is_refused():
    assert refused(parse("#\n"), " \t").code == "empty_section"


def test_an_address_is_a_title_else_a_path_else_a_number():
    sections = parse("# A\n## X\n# B\n## X\n## Y\n## Y\n#\n")
    addresses = [address(sections, index) for index in range(len(sections))]
    assert addresses == ["A", "A > X", "B", "B > X", "Y #1", "Y #2", "#1"]


TITLES = ["A", "a", "*A*", "B", "A > B", "A #1", "A #2", "A #2 x", "#1", "", "K1", "K1. x", ">", "\u200f", "-"]


@given(st.lists(st.tuples(st.integers(1, 4), st.sampled_from(TITLES)), min_size=4))
def test_every_section_is_found_by_its_address(headings):
    sections = parse("".join(f"{'#' * level} {title}\n" for level, title in headings))
    assert [find_section(sections, address(sections, index)) for index in range(len(headings))] == [
        *range(len(headings))
    ]


def test_children_and_neighbors_stay_within_their_parent():
    a, b, c, d, e, _ = sections = parse("# A\n### B\n## C\n### D\n# E\n## F\n")
    assert (children(sections, 0), children(sections, 2), children(sections, 3)) == ([b, c], [d], [])
    assert [neighbors(sections, index) for index in range(5)] == [
        (None, e),
        (None, c),
        (b, None),
        (None, None),
        (a, None),
    ]


def test_a_tag_hides_no_heading_in_mdx():
    text = "<Banner />\n## Use\n<Steps>\n    ### שלום\n    ```\n    # no\n    ```\n</Steps>\n{/*\n# no\n*/}\n"
    assert [(each.title, each.first_line) for each in parse_sections("a.mdx", text)] == [("Use", 2), ("שלום", 4)]
