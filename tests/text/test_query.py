import random
import subprocess
import time
import unicodedata

import pytest
import re2
from hypothesis import example, given, settings
from hypothesis import strategies as st

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.text.match import regex_syntax
from codekeeper.text.match.literal import FOLDS_TO_ASCII
from codekeeper.text.match.query import Hit, Matcher, Words, folded


def lines(query, text, **options):
    """The numbers of the matching lines, having checked that the count agrees."""
    matcher, data = Matcher(query, **options), text.encode() if isinstance(text, str) else text
    found = [hit.line for hit in matcher.hits(data)]
    assert matcher.count(data) == len(found)
    return found


def refusal(query, **options):
    with pytest.raises(Refusal) as raised:
        Matcher(query, **options)
    return raised.value


@pytest.mark.parametrize(
    ("query", "text"),
    [
        ("tck-42", "see TCK-42."),
        ("hello(", "hello()"),
        ("getUser", "getUserName"),
        ("קובץ", "והקובץ"),
        ("天气", "今天天气很好"),
        ("STRASSE", "Straße"),
        ("straße", "STRASSE"),
        ("ΟΔΟΣ", "οδος"),
        ("CAFÉ", "cafe\u0301"),
        ("cafe\u0301", "café"),
        ("ש", "\ufb2a"),
        (" a ", "b a c"),
        ("\0", "a\0b"),
    ],
)
@pytest.mark.parametrize("times", [1, 30])
def test_a_literal_is_found_whatever_its_case_or_normal_form(query, text, times):
    assert lines(query, f"a\n{text} {text}\n" * times) == list(range(2, 2 * times + 1, 2))


@pytest.mark.parametrize(
    ("query", "text"),
    [("ss", "ß"), ("assb", "aßb"), ("as", "aß"), ("sb", "ßb"), ("s", "ß"), ("lx", "ﬄx"), ("xf", "xﬃ"), ("k", "\u212a")],
)
def test_ascii_is_found_in_any_part_of_a_character_that_folds_to_it(query, text):
    assert lines(query, f"{text}\n" * 20) == list(range(1, 21))
    assert lines(query, f"{text}\n") == [1]


@pytest.mark.parametrize(("pattern", "text"), [("ask.", "aſ\u212a!"), ("abc|été", "ÉTÉ"), ("été.", "ÉTÉ!")])
def test_a_regex_folds_case_beyond_ascii(pattern, text):
    assert lines(pattern, f"-\n{text}\n", regex=True) == [2]


def test_an_accent_counts_in_both_normal_forms():
    assert lines("cafe", "café\ncafe\u0301\ncafe") == [3]


def test_case_can_be_made_to_count():
    assert lines("Café", "café\nCafe\u0301", case_sensitive=True) == [2]
    assert lines("A.c", "abc\nAbc", regex=True, case_sensitive=True) == [2]
    assert lines("(?i)A.c", "abc\nAbc", regex=True, case_sensitive=True) == [1, 2]


def test_every_character_that_folds_to_ascii_is_known():
    characters = map(chr, range(0x80, 0x20000))
    assert {c for c in characters if (fold := c.casefold()) != c and min(fold) < "\x80"} == set(FOLDS_TO_ASCII)


def test_lines_split_on_lf_alone():
    assert lines("d", "a\x0cb\nc\u2028\rd\ne") == [2]


@pytest.mark.parametrize("pattern", [r"a\sb", "a[^x]b", r"a[\n]b", "(?s)a.b"])
def test_a_regex_never_crosses_a_line_end(pattern):
    assert lines(pattern, "a\nb\n", regex=True) == []


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [("^a", [1, 4]), ("b$", [1, 2]), (r"\Aab\z", [1]), ("(?-m)^c", [2]), ("^$", [3]), (r"\s$", [4]), ("", None)],
)
@pytest.mark.parametrize(("bom", "end"), [("", "\n"), ("\ufeff", "\r\n")])
def test_anchors_mean_the_same_with_a_bom_and_crlf(pattern, expected, bom, end):
    text = bom + "ab\ncb\n\na \n".replace("\n", end)
    assert lines(pattern, text, regex=True, min_chars=0) == (expected or [1, 2, 3, 4])


def test_a_regex_can_ask_for_the_cr():
    assert lines(r"\r$", "a\nb\r\n", regex=True) == [2]


def test_bad_queries_are_refused_by_name():
    assert refusal("").code == refusal("a", min_chars=2).code == "query_too_short"
    assert refusal("a\nb").code == "query_multiline"
    long = refusal("a" * 1001)
    assert (long.code, long.details) == ("query_too_long", {"max": 1000})
    assert lines("a" * 1000, "a" * 1000) == [1]


@pytest.mark.parametrize(
    ("pattern", "fault"),
    [("(secret", "missing )"), ("(?=secret)", "invalid perl operator"), (r"secret\C", "single byte")],
)
def test_a_bad_pattern_is_explained_without_being_echoed_or_logged(pattern, fault, capfd):
    refused = refusal(pattern, regex=True)
    assert refused.code == "invalid_pattern"
    assert fault in refused.hint
    assert "secret" not in refused.hint
    assert capfd.readouterr().err == ""


def test_deeply_nested_groups_are_matched():
    assert lines("(" * 499 + "a" + ")" * 499, "b\na", regex=True) == [2]


def test_a_hit_is_stripped_and_has_its_context():
    data = "\ufeff a \r\n\tneedle \r\nb\r\n".encode()
    assert list(Matcher("needle").hits(data, context=3)) == [Hit(2, "needle", None, ("a",), ("b", ""))]


def test_long_context_lines_are_cut_between_characters():
    (hit,) = Matcher("x").hits(("a" + "ש" * 900 + "\nx").encode(), context=1)
    assert hit.before == ("a" + "ש" * 249,)


@pytest.mark.parametrize("regex", [False, True])
@pytest.mark.parametrize("filler", ["a", "ש", "ß", "e\u0301", " "])
@pytest.mark.parametrize(("before", "after"), [(0, 9000), (9000, 9000), (9000, 0)])
def test_the_snippet_of_a_long_line_surrounds_the_hit(regex, filler, before, after):
    line = "\ufeff<" + filler * before + "NEEDLE" + filler * after + ">"
    (hit,) = Matcher("needle", regex=regex).hits(line.encode())
    assert "NEEDLE" in hit.snippet
    assert len(hit.snippet.encode()) <= limits.SNIPPET_BYTES
    assert line[hit.offset :].startswith(hit.snippet)


@pytest.mark.parametrize("regex", [False, True])
@pytest.mark.parametrize("opening", ["", "\ufeff", "e\u0301"])
@pytest.mark.parametrize(("after", "shown_before"), [(900, 247), (10, 484), (0, 494)])
def test_a_hit_stands_in_the_middle_of_its_snippet_unless_the_line_ends(regex, opening, after, shown_before):
    (hit,) = Matcher("needle", regex=regex).hits(f"{opening}{'a' * 900}needle{'b' * after}".encode())
    assert hit.snippet == "a" * shown_before + "needle" + "b" * (494 - shown_before)
    assert hit.offset == len(opening) + 900 - shown_before


def test_an_empty_first_line_is_context_too():
    assert [hit.before for hit in Matcher("x").hits(b"\nx\n", context=2)] == [("",)]
    assert [hit.before for hit in Matcher("x").hits(b"\na\nx\n", context=2)] == [("", "a")]


def test_invalid_utf8_shows_as_replacement_characters():
    assert [hit.snippet for hit in Matcher("a.b", regex=True).hits(b"a\xffb\n\xe2")] == ["a\ufffdb"]
    assert lines("caf", b"\xf0\n\xe2caf\xe9") == [2]


@pytest.mark.parametrize("regex", [False, True])
def test_hits_resume_at_any_line_of_a_text_of_many_windows(regex):
    data = (b"-" * 99 + b"\n" + b"-" * 98 + b"x\n") * 8_000
    matcher = Matcher("x", regex=regex)
    assert matcher.count(data) == 8_000
    assert [hit.line for hit in matcher.hits(data, first_line=9_001)] == list(range(9_002, 16_001, 2))
    assert list(matcher.hits(data, first_line=16_001)) == list(matcher.hits(data, first_line=10**12)) == []


def test_a_pattern_that_makes_backtracking_explode_is_answered():
    assert lines("(a+)+$", "a" * 40 + "!", regex=True) == []


def test_a_search_past_its_deadline_is_refused():
    with pytest.raises(Refusal, match="timeout"):
        Matcher("a").count(b"a", time.monotonic())
    with pytest.raises(Refusal, match="timeout"):
        next(Matcher("a").hits(b"a", deadline=time.monotonic()))


def test_a_regex_that_may_be_slow_gives_its_result_when_it_is_not():
    matcher, data = Matcher("x[01]{900}", regex=True), b"x" + b"1" * 200_000
    assert matcher.count(data, time.monotonic() + 30) == 1


def test_a_deadline_holds_inside_one_slow_line():
    line = bin(7**60_000).encode()
    with pytest.raises(Refusal, match="timeout"):
        Matcher("1[01]{900}[2-3]", regex=True).count(line, time.monotonic() + 0.01)


@pytest.mark.parametrize(
    ("pattern", "literals"),
    [
        (r"def \w+\(self", ("(self",)),
        ("colou?r", ("colo",)),
        ("TODO|FIXME", ("TODO", "FIXME")),
        ("x(alpha|beta)+", ("alpha", "beta")),
        ("(alpha)*b", ("b",)),
        (r"alpha|\d", ()),
        ("ab+c", ("ab",)),
        ("ab{c", ("ab{c",)),
        ("(?i)alpha", ("alpha",)),
        (r"ab(?i)*c", ()),
        (r"ab\Q\E?c", ()),
        ("(alphabet|b)xy", ("xy",)),
        (r"[]abc]\x41\p{Greek}", ()),
    ],
)
def test_the_literals_that_a_match_needs_are_found(pattern, literals):
    assert regex_syntax.required(pattern) == literals


PIECES = ["a", "b", "ab", "A", "s", "ß", "ſ", "k", "\u212a", "é", "e\u0301", "ﬁ", "i", "ש", " ", "1", "]", "{"]
texts = st.lists(st.lists(st.sampled_from(PIECES), max_size=6).map("".join), min_size=1, max_size=12)


@settings(max_examples=150)
@given(texts, st.lists(st.sampled_from(PIECES), min_size=1, max_size=2).map("".join), st.booleans())
def test_literal_hits_equal_a_search_of_each_line(rows, query, case_sensitive):
    def form(text):
        text = unicodedata.normalize("NFC", text)
        return text if case_sensitive else text.casefold()

    rows *= 12
    expected = [number for number, row in enumerate(rows, 1) if form(query) in form(row)]
    assert lines(query, "\n".join(rows) + "\n", case_sensitive=case_sensitive) == expected


SYNTAX = (
    r". ^ $ | * + ? *? {0} {2} {,1} (a|b) (?:ab) (?P<n>s) (?i) [^a] []a] [[:alpha:]] {01} \x61 \141 \pL \Qa*\E \Q\E"
)
patterns = st.lists(st.sampled_from(PIECES + SYNTAX.split()), min_size=1, max_size=5).map("".join)


@settings(max_examples=250)
@given(texts, patterns, st.booleans())
@example(["a", "b"], r"b+(?i)*a", True)
@example(["b", "a*"], r"\Qa*", True)
@example(["\u212a", "ſ"], "k|s", False)
@pytest.mark.slow
def test_regex_hits_equal_re2_on_each_line(rows, pattern, case_sensitive):
    options = re2.Options()
    options.case_sensitive, options.log_errors = case_sensitive, False
    try:
        oracle = re2.compile(unicodedata.normalize("NFC", pattern), options)
    except re2.error:
        assert refusal(pattern, regex=True).code == "invalid_pattern"
        return
    expected = [bool(oracle.search(unicodedata.normalize("NFC", row))) for row in rows] * 25
    # The second form means the same, and has lines beyond ASCII matched in frames.
    for form in (pattern, rf"(?:\b|\B){pattern}" if pattern[0] not in "*+?{(\\" else pattern):
        found = lines(form, "\n".join(rows * 25) + "\n", regex=True, case_sensitive=case_sensitive)
        assert found == [number for number, matches in enumerate(expected, 1) if matches]


@pytest.mark.parametrize(
    ("typed", "printed"),
    [
        ('דו"ח', "דו״ח"),
        ("שלום", "שָׁלוֹם"),
        ("1-5", "1־5"),
        ("ג'ירפה", "ג׳ירפה"),
        ("בית-ספר", "בֵּית־סֵפֶר"),
        ("ברא", "בָּרָ֣א"),
        ("שם", "\ufb2aם"),
    ],
)
@pytest.mark.parametrize("times", [1, 30])
def test_hebrew_points_and_punctuation_count_only_when_case_does(typed, printed, times):
    for query, text in [(typed, printed), (printed, typed)]:
        assert lines(query, f"{text}\n" * times) == list(range(1, times + 1))
        assert lines(query, f"{text}\n" * times, case_sensitive=True) == []
    assert folded(typed) == folded(printed)


def test_a_point_alone_finds_the_lines_that_have_it():
    assert lines("\u05b8", "שלום\nשָׁלוֹם") == [2]


@pytest.mark.parametrize(
    ("query", "options", "before", "match"),
    [
        ("שלום", {}, "בָּרָא ״", "שָׁלוֹם"),
        ("café", {"regex": True}, "\ufeffe\u0301 ", "cafe\u0301"),
        (r"\büber\b", {"regex": True}, "darüber e\u0301 ", "über"),
        ("שם", {"in_escapes": True}, r"é \ud83d\ude00 \u05d0 ", r"\u05E9\u05b5\u05dd"),
        ("STRASSE", {"whole_word": True}, "Straßen Maß ", "strasse"),
    ],
)
def test_a_span_is_in_the_characters_of_the_line_as_it_is(query, options, before, match):
    assert Matcher(query, **options).pattern.span(f"{before}{match} x", None) == (len(before), len(before + match))


def test_words_are_found_in_json_escapes():
    text = rb'{"a": "\u05e9\u05dc\u05d5\u05dd \u00c9t\u00e9 \ud83d\ude00 \ud83d \u000a"}'
    assert [matcher.count(text) for matcher in Words(r"שלום été 😀 \u05dc עולם").matchers] == [1, 1, 1, 1, 0]


@pytest.mark.parametrize(
    ("pattern", "expected"),
    [
        (r"\büber\b", [1, 3]),
        (r"^\w+$", [2, 4, 5]),
        (r"\Büber", [2]),
        (r"^[^\W\d]+$", [2, 4]),
        (r"\bber", []),
        (r"^[\w-.]{1,1000}$", [2, 4, 5]),
    ],
)
def test_a_regex_knows_the_words_of_every_script(pattern, expected):
    assert lines(pattern, "nur über uns\ndarüber\nu\u0308ber—\nשָׁלוֹם\nx1", regex=True) == expected


@pytest.mark.parametrize("pattern", ["café$", "cafe\u0301$", "caf[éè]$", "caf[e\u0301]$", "^caf.$", r"caf\xe9"])
def test_a_regex_takes_both_normal_forms_alike(pattern):
    assert lines(pattern, "café\ncafe\u0301\ncaf", regex=True) == [1, 2]


@pytest.mark.parametrize("pattern", [r"\x{301}", r"\p{Mn}", r"[\x{300}-\x{36f}]"])
def test_a_regex_can_ask_for_a_combining_mark(pattern):
    assert lines(pattern, "café\ncafe\u0301", regex=True) == [2]


@pytest.mark.slow
def test_words_and_whole_words_equal_ripgreps():
    choice = random.Random(1)
    letters = ["a", "b", "ü", "Ü", "ש", "天", "_", "1", " ", " ", ".", "—"]
    syntax = [*letters[:6], " ", ".", r"\b", r"\b", r"\w", r"\w+", r"\W", r"[\w.]", r"[^\w ]", "(a|ש)", r"a\B"]
    text = "".join("".join(choice.choices(letters, k=choice.randint(1, 7))) + "\n" for _ in range(300))
    for _ in range(120):
        regex, whole_word, exact = (choice.random() < share for share in (0.7, 0.5, 0.5))
        query = choice.choice(letters[:8]).join(choice.choices(syntax if regex else letters, k=2))
        flags = "-n" + "F" * (not regex) + "w" * whole_word + "i" * (not exact)
        done = subprocess.run(["rg", flags, "-e", query], input=text.encode(), capture_output=True, timeout=20)
        expected = [int(row.split(b":")[0]) for row in done.stdout.splitlines()]
        assert lines(query, text, regex=regex, whole_word=whole_word, case_sensitive=exact) == expected, (flags, query)


def test_a_whole_word_is_folded_like_any_literal():
    assert lines("שלום", "שָׁלוֹם!\nהַשָּׁלוֹם\nשְׁלוֹמִי", whole_word=True) == [1]
    assert lines("strasse", "Straße\r\nStraßen\r\nStraßen, Straße", whole_word=True) == [1, 3]


@pytest.mark.parametrize(
    ("query", "rows"),
    [
        (r"\d{2}[-/]x", [[r"\d", r"\d", "[-/]", "x"]]),
        (r"a\d+b", [["a", r"\d"], [r"\d", "b"]]),
        (r"ab?c(d|e)f\w[^g]", [["a"], ["c"], ["f"]]),
        (r"ab|c", []),
        (r"ab(?i)*", []),
    ],
)
def test_the_rows_that_every_match_holds(query, rows):
    assert regex_syntax.ascii_rows(query) == rows


def test_a_regex_of_classes_alone_finds_every_spelling_of_them():
    assert lines(r"\d{4}[-/]\d\d", "2024-01\r\n2024_01\n\ufeff1999/12", regex=True) == [1, 3]
    assert lines(r"[r-t]{4}[0-3][3-5]", "rstr35\nRSTR03\nrſtr35\nrstr53\n", regex=True) == [1, 2, 3]
