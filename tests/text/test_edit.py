import tracemalloc

import pytest
from hypothesis import given, settings
from hypothesis import strategies as st

from codekeeper.refusal import Refusal
from codekeeper.text.edit.replace import (
    NOTE_LIMIT,
    Edited,
    Pair,
    SizeLimit,
    append,
    apply_pair,
    apply_pairs,
    count_occurrences,
    match_line_ends,
    replace_span,
)
from codekeeper.text.markup.sections import parse_sections


def refused(function, *arguments, **options):
    with pytest.raises(Refusal) as caught:
        function(*arguments, **options)
    return caught.value


def span_of_lines(text, first, last):
    lines = text.split("\n")
    start = sum(len(line) + 1 for line in lines[: first - 1])
    return start, start + len("\n".join(lines[first - 1 : last]))


def test_an_edit_leaves_every_other_character():
    odd = "\ufeffa  \n\u200f\u00a0👩‍💻\0\r\x0c\u2028\n"
    assert apply_pair(odd + "old\nend", Pair("old", "new")) == Edited(odd + "new\nend", 1, [(3, 3)])


def test_replacement_text_is_literal():
    assert apply_pair("v=X", Pair("X", r"$$ $& \1 \g<0>")).text == r"v=$$ $& \1 \g<0>"


def test_lf_means_crlf_in_a_crlf_file():
    assert apply_pair("a\r\nb\r\nc\r\n", Pair("a\nb", "a\nB")) == Edited("a\r\nB\r\nc\r\n", 1, [(2, 2)])


def test_a_pair_that_holds_cr_is_taken_as_sent():
    assert apply_pair("a\r\nb\r\n", Pair("a\r\n", "a\n")).text == "a\nb\r\n"
    assert apply_pair("a\r\nb\r\n", Pair("a", "1\r\n2\n3")).text == "1\r\n2\n3\r\nb\r\n"


def test_line_ends_are_judged_on_the_stored_version():
    assert apply_pairs("a\r\nb\r\n", [Pair("a\r\n", "a\n"), Pair("b", "b\nc")]).text == "a\nb\r\nc\r\n"


@pytest.mark.parametrize(
    ("stored", "sent", "expected"),
    [("a\r\n", "x\ny", "x\r\ny"), ("a\r\nb\n", "x\n", "x\n"), ("a\r", "x\n", "x\n"), ("a\r\n", "x\r\n\n", "x\r\n\n")],
)
def test_line_ends_follow_only_an_all_crlf_text(stored, sent, expected):
    assert match_line_ends(stored, sent) == expected


@pytest.mark.parametrize(
    ("pair", "code"),
    [(Pair("", ""), "empty_old_string"), (Pair("z", "z"), "old_and_new_identical"), (Pair("z", "y"), "no_match")],
)
def test_a_pair_is_refused_for_its_first_fault(pair, code):
    refusal = refused(apply_pair, "abc", pair)
    assert (refusal.code, refusal.details) == (code, {})


def test_matches_that_overlap_are_ambiguous():
    refusal = refused(apply_pair, "x\nx\nx\n", Pair("x\nx", "y"))
    assert (refusal.code, refusal.details) == ("ambiguous_match", {"occurrences": 2, "lines": [1, 2]})


def test_an_ambiguous_match_names_its_lines_however_far_apart():
    assert refused(apply_pair, "-\nx\n-\n-\nx x", Pair("x", "y")).details == {"occurrences": 3, "lines": [2, 5]}
    assert refused(apply_pair, "xx", Pair("x", "y")).details == {"occurrences": 2, "lines": [1]}


def test_an_ambiguous_match_lists_twenty_lines_once_each():
    assert refused(apply_pair, "x x\n" * 50, Pair("x", "y")).details == {"occurrences": 100, "lines": [*range(1, 21)]}


@given(st.text("aש", min_size=1, max_size=3), st.integers(1, 90), st.lists(st.integers(0, 150), max_size=4))
def test_occurrences_are_counted_at_every_offset(unit, length, runs):
    needle, text = (unit * 90)[:length], "a".join(unit * run for run in runs)
    assert count_occurrences(text, needle) == sum(text.startswith(needle, at) for at in range(len(text)))


def test_a_long_periodic_needle_is_counted_in_a_long_text():
    assert count_occurrences("a" * 2_000_000, "a" * 1_000_000) == 1_000_001


def test_no_match_carries_the_closest_text():
    assert refused(apply_pair, "a\n\tgo()\n", Pair("    go()", "x")).details["closest"] == {
        "line_range": [2, 2],
        "text": "\tgo()",
        "difference": "At line 2, column 1, the stored text has a tab where old_string has spaces.",
    }


def test_a_failing_pair_is_named_by_index():
    refusal = refused(apply_pairs, "a b c", [Pair("a", "1"), Pair("b", "2"), Pair("z", "3"), Pair("c", "4")])
    assert refusal.details == {"index": 2, "occurrences": 0, "occurrences_in_stored_version": 0}
    assert "earlier" not in refusal.hint


@pytest.mark.parametrize(
    ("first", "code", "now"), [(Pair("a", "1"), "no_match", 0), (Pair("b", "a"), "ambiguous_match", 2)]
)
def test_the_hint_says_when_an_earlier_pair_is_the_cause(first, code, now):
    refusal = refused(apply_pairs, "a b", [first, Pair("a", "2")])
    assert (refusal.code, refusal.details["occurrences"]) == (code, now)
    assert refusal.details["occurrences_in_stored_version"] == 1
    assert "earlier pair" in refusal.hint


@pytest.mark.parametrize(
    ("text", "pairs", "most"),
    [
        ("a" * 100_000, [Pair("a", "b" * 100_000, True)], 1_000_000),
        ("a" * 100_000, [Pair("a", "aa", True)] * 50, 12_000_000),
    ],
    ids=["at once", "doubling"],
)
def test_an_oversized_result_is_never_built(text, pairs, most):
    tracemalloc.start()
    try:
        refusal = refused(apply_pairs, text, pairs)
        peak = tracemalloc.get_traced_memory()[1]
    finally:
        tracemalloc.stop()
    assert (refusal.code, refusal.details["max"]) == ("code_too_large", 10 * 1024 * 1024)
    assert peak < most


def test_files_are_measured_in_bytes_and_notes_in_characters():
    assert len(apply_pair("a", Pair("a", "ש" * 20_000), NOTE_LIMIT).text) == 20_000
    assert refused(apply_pair, "a", Pair("a", "ש" * 20_001), NOTE_LIMIT).code == "content_too_long"
    assert refused(apply_pair, "a" * 1024, Pair("a", "ש" * 5121, True)).code == "code_too_large"


def test_added_line_ends_count_towards_the_limit():
    limit = SizeLimit("too_long", 5, len)
    assert append("a\r\n", "bc", limit).text == "a\r\nbc"
    assert refused(append, "a\r\n", "b\n", limit).details == {"max": 5}
    assert refused(replace_span, "a\r\nb", 0, 2, "aaa", limit).details == {"max": 5}
    assert replace_span("abcde", 0, 3, "xyz", limit).text == "xyzde"


@pytest.mark.parametrize(
    ("pairs", "expected"),
    [
        ([Pair("d", "D"), Pair("a\n", "a\n1\n2\n")], [(2, 3), (6, 6)]),
        ([Pair("a\nb\nc", "a\nB\nc")], [(2, 2)]),
        ([Pair("b\n", "")], [(2, 2)]),
        ([Pair("b", "b\n")], [(2, 3)]),
        ([Pair("b", "1\n2\n3"), Pair("2\n3\nc", "x")], [(2, 3)]),
        ([Pair("a\nb\nc\nd\n", "")], []),
        ([Pair("b", "B"), Pair("c", "C")], [(2, 3)]),
        ([Pair("c", "1\n2\n3"), Pair("a\nb\n1", "x")], [(1, 3)]),
        ([Pair("a", "1\n2"), Pair("2\nb\nc", "x")], [(1, 2)]),
        ([Pair("b\nc", "B\nc")], [(2, 2)]),
        ([Pair("b\nc", "b\nxc")], [(3, 3)]),
    ],
)
def test_changed_lines_are_those_of_the_final_text(pairs, expected):
    assert apply_pairs("a\nb\nc\nd\n", pairs).changed_lines == expected


def test_changed_lines_past_twenty_ranges_join_the_last():
    edited = apply_pairs("x\n-\n" * 5_000 + "-\n-\n", [Pair("x", "yyyy", True), Pair("yy", "z", True)])
    assert edited.replacements == 15_000
    assert edited.changed_lines == [*((line, line) for line in range(1, 39, 2)), (39, 9_999)]


@settings(max_examples=150)
@given(st.text("ab\n", max_size=30), st.lists(st.tuples(st.text("abX\n", min_size=1, max_size=2), st.text("X\n"))))
def test_changed_lines_hold_all_that_is_new(text, changes):
    pairs, expected = [], text
    for old, new in changes[:4]:
        if old in expected and old != new:
            pairs.append(Pair(old, new, True))
            expected = expected.replace(old, new)
    edited = apply_pairs(text, pairs)
    lines = expected.split("\n")
    reported = {line for first, last in edited.changed_lines for line in range(first, last + 1)}
    assert edited.text == expected
    assert {number for number, line in enumerate(lines, 1) if "X" in line} <= reported <= set(range(1, len(lines) + 1))


@pytest.mark.parametrize(
    ("text", "expected", "lines"),
    [
        ("", "x\ny", [(1, 2)]),
        ("\ufeff", "\ufeffx\ny", [(1, 2)]),
        ("a", "a\nx\ny", [(2, 3)]),
        ("a\n", "a\nx\ny", [(2, 3)]),
        ("a\r\nb", "a\r\nb\r\nx\r\ny", [(3, 4)]),
    ],
)
def test_appended_text_starts_on_a_line_of_its_own(text, expected, lines):
    assert append(text, "x\ny") == Edited(expected, 1, lines)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("name", "text", "content", "expected"),
    [
        ("a.md", "# A\n- 1\n\n\n# B\n", "- 2", "# A\n- 1\n- 2\n\n\n# B\n"),
        ("a.md", "# A\n# B\n", "x", "# A\nx\n# B\n"),
        ("a.md", "# A\n# B\n", "<div>", "# A\n<div>\n\n# B\n"),
        ("a.md", "# A\nB\n=\n", "x\n", "# A\nx\n\nB\n=\n"),
        ("a.rst", "A\n=\n\nB\n=\n", "x", "A\n=\nx\n\nB\n=\n"),
        ("a.rst", "###\nA\n###\n###\nB\n###\n", "x", "###\nA\n###\nx\n\n###\nB\n###\n"),
    ],
)
def test_appending_to_a_section_keeps_the_next_heading(name, text, content, expected, line_end):
    text = text.replace("\n", line_end)
    result = append(text, content, at=parse_sections(name, text)[0].end).text
    assert result == expected.replace("\n", line_end)
    assert [section.title for section in parse_sections(name, result)] == ["A", "B"]


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("lines", "content", "expected"),
    [
        ((2, 2), "X", "a\nX\n\nc\nd"),
        ((1, 2), "X\nY\nZ", "X\nY\nZ\n\nc\nd"),
        ((2, 3), "X", "a\nX\nc\nd"),
        ((3, 3), "X", "a\nb\nX\nc\nd"),
        ((5, 5), "X\nY", "a\nb\n\nc\nX\nY"),
        ((1, 1), "", "b\n\nc\nd"),
        ((2, 3), "", "a\nc\nd"),
        ((5, 5), "", "a\nb\n\nc\n"),
    ],
)
def test_replacing_lines_keeps_the_line_end_after_them(lines, content, expected, line_end):
    text = "a\nb\n\nc\nd".replace("\n", line_end)
    assert replace_span(text, *span_of_lines(text, *lines), content).text == expected.replace("\n", line_end)


@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize(
    ("text", "content", "expected"),
    [
        ("# A\n# B\nb\n# C\n", "# X", "# A\n# X\n# C\n"),
        ("# A\n# B\nb\n# C\n", "", "# A\n# C\n"),
        ("# A\n# B\nb\n", "# X", "# A\n# X\n"),
        ("# A\n# B\n\nC\n=\n", "# X\nx", "# A\n# X\nx\n\nC\n=\n"),
        ("# A\na\n# B\n\nC\n=\n", "", "# A\na\n\nC\n=\n"),
        ("# A\n\n# B\n\nC\n=\n", "", "# A\n\nC\n=\n"),
        ("# A\n\n# B\n\nC\n=\n", "x\n", "# A\n\nx\n\nC\n=\n"),
        ("# A\na\n# B\n\nC\n=\n", "x\n\n", "# A\na\nx\n\nC\n=\n"),
        ("# A\n# B\nb\n# C\n", "# X\n", "# A\n# X\n# C\n"),
        ("# A\n<p>\n\n# B\n# C\n", "", "# A\n<p>\n\n# C\n"),
    ],
)
def test_replacing_a_section_keeps_the_next_heading(text, content, expected, line_end):
    text = text.replace("\n", line_end)
    section = parse_sections("a.md", text)[1]
    assert replace_span(text, section.start, section.end, content).text == expected.replace("\n", line_end)


@pytest.mark.parametrize(
    ("content", "lines"), [("c\nd\nE\nf", [(5, 5)]), ("C\nd\ne\nf", [(3, 3)]), ("c\nD\nx\ne\nf", [(4, 5)])]
)
def test_a_replaced_part_reports_only_the_lines_that_differ(content, lines):
    text = "a\nb\nc\nd\ne\nf\ng"
    edited = replace_span(text, *span_of_lines(text, 3, 6), content)
    assert (edited.replacements, edited.changed_lines) == (1, lines)


@pytest.mark.parametrize(
    ("text", "content", "expected"), [("a\r\nb\n", "x\r", "x\r\nb\n"), ("a\r", "x", "x"), ("a\r\nb\n", "x", "x\r\nb\n")]
)
def test_the_cr_that_ends_a_part_is_kept_once_and_only_before_an_lf(text, content, expected):
    assert replace_span(text, 0, 2, content).text == expected


def test_a_part_that_differs_only_in_how_its_line_ends_were_sent_changes_no_line():
    assert replace_span("a\r\nb\r\nc", 0, 4, "a\nb").changed_lines == []


def test_appending_to_the_last_section_is_appending_to_the_file():
    assert append("# A\na", "x", at=5) == append("# A\na", "x")


def test_removing_part_of_a_line_keeps_its_line_end():
    assert replace_span("a; b\nc", 2, 4, "").text == "a;\nc"


@given(st.lists(st.sampled_from(["a", "ש", "\n", "\r\n", "\r"])).map("".join), st.data())
def test_a_part_sent_back_changes_nothing_and_other_text_only_the_part(text, data):
    start, end = sorted(data.draw(st.tuples(*[st.integers(0, len(text))] * 2)))
    assert replace_span(text, start, end, text[start:end]) == Edited(text, 0, [])
    result = replace_span(text, start, end, "X").text
    assert result.startswith(text[:start] + "X")
    assert result[start + 1 :].endswith(text[end:])
