from codekeeper.text import oddities


def test_only_a_text_with_cr_and_no_lf_is_said_to_be_one_line():
    said = [bool(oddities.bare_carriage_returns(data)) for data in (b"a\rb", b"a\r\nb", b"a\nb", b"a")]
    assert said == [True, False, False, False]


def test_a_spoilt_heading_is_named_by_its_line():
    assert oddities.spoilt_heading("\n#\u00a0A").startswith("Line 2 is no heading: it has an invisible U+00A0")


def test_escapes_are_blamed_only_when_they_spell_the_whole_query():
    data = rb'{"a": "x\u05E9y"}'
    assert [bool(oddities.escaped_query(data, query)) for query in ("xשy", "xשz", "zשy", "x")] == [1, 0, 0, 0]
