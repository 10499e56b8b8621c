from itertools import product

import pytest
from docutils import frontend, nodes, utils
from docutils.parsers.rst import Parser
from hypothesis import given, settings
from hypothesis import strategies as st

from codekeeper.text.markup.sections import parse_sections

SETTINGS = frontend.get_default_settings(Parser)
SETTINGS.report_level = SETTINGS.halt_level = 5
SETTINGS.file_insertion_enabled = False

BLOCKS = [
    *("", "", "", "text", "ab", "  indented", "text::", "::", "====", "----", "==", "--", "..", "  ===="),
    *(
        "Title\n=====",
        "Sub\n---",
        "Deep\n~~~~",
        "Too short\n~~~~",
        "=======\n Over\n=======",
        "中文\n===",
        "e\u0301\n=",
    ),
    *("- item", "1. item", ".. note:: x", ":field: x", ":role:`x`", "| line", ">>> code", "-a  option", "--flag"),
    *("== ==\na  b\n== ==", "+---+\n| a |\n+---+", "> quoted", "__ target"),
]


def by_docutils(text):
    document = utils.new_document("a.rst", SETTINGS)
    Parser().parse(text, document)
    sections = document.findall(nodes.section)
    return [(section[0].rawsource, len(section.section_hierarchy())) for section in sections]


def by_scanner(text):
    return [(section.title, section.level) for section in parse_sections("a.rst", text)]


@settings(max_examples=200)
@given(st.lists(st.sampled_from(BLOCKS), min_size=4, max_size=12).map("\n".join))
def test_titles_and_levels_equal_those_of_docutils(text):
    assert by_scanner(text) == by_docutils(text)


@pytest.mark.parametrize(
    "text",
    [
        "A\n=\nB\n-\nC\n=\nskips a level\n~~~~\nD\n-\n",
        "A\n====\n\n====\nB\n====\n",
        "1. First\n========\n\n2. Second\n=========\n",
        "1. item\n2. Title\n========\n\n1. text\n1. more\n=======\n\n(i) item\n(ii) Title\n====\n",
        "literal::\n\n====\nA\n====\n",
        "==== ====\na\n====\n\nb\n----\n==== ====\n\nA\n=\n",
        ">>> code\nA\n====\n",
        "text\nmore\n====\n",
        "中文\n===\n\nשלום\n====\n",
        "1. item\n  more\nTitle\n=====\n\n2. item\n\nNext\n====\n",
        "literal::\n\n\n> a\n> b\nTitle\n=====\n",
        "literal::\n\n> a\nTitle\n=====\n",
        "== ==\na  b\n== ==\nc  d\n== ==\nTitle\n=====\n",
        "== ==\na  b\n=======\nTitle\n=====\n",
        "== ==\na  b\n== ==\nTitle\n-----\n",
        "====\n----\nTitle\n=====\n",
        "----\n\nTitle\n=====\n",
    ],
)
def test_what_only_looks_like_a_title_is_judged_as_docutils_does(text):
    assert by_scanner(text) == by_docutils(text)


def test_only_the_next_item_makes_a_numbered_line_a_list():
    markers = [
        "1.",
        "1)",
        "2.",
        "9.",
        "10.",
        "a.",
        "b.",
        "c.",
        "(a)",
        "(b)",
        "i.",
        "ii.",
        "iii.",
        "iv.",
        "v.",
        "VIII.",
        "IX.",
        "#.",
    ]
    for first, second in product(markers, repeat=2):
        text = f"{first} item\n{second} Title\n==========\n"
        assert by_scanner(text) == by_docutils(text), text


def test_a_section_starts_at_its_overline_whatever_the_line_ends():
    text = "\ufeffintro\r\n\r\n====\r\n א\r\n====\r\n\r\nB\r\n-\r\n"
    assert [text[section.start : section.body_end] for section in parse_sections("a.rst", text)] == [
        "====\r\n א\r\n====\r\n\r\n",
        "B\r\n-\r\n",
    ]
