import argparse
import ast
import contextlib
import dataclasses
import inspect
import json
import typing

import pytest
from hypothesis import given
from hypothesis import strategies as st

from codekeeper.outline import address, bounds, find_symbol, has_outline
from codekeeper.outline.languages import LANGUAGES, language_of
from tests.outline.samples import SAMPLES, unmark


def names(symbols):
    return [symbol.name for symbol in symbols]


def test_every_language_has_a_sample():
    assert {language_of(name).name for name in SAMPLES} == set(LANGUAGES)


@pytest.mark.parametrize(("bom", "line_end"), [("", "\n"), ("\ufeff", "\r\n")], ids=["plain", "windows"])
@pytest.mark.parametrize("name", SAMPLES)
def test_names_lines_and_offsets_are_exact(outline, name, bom, line_end):
    text, expected = unmark(bom + SAMPLES[name].replace("\n", line_end))
    assert list(outline(name, text)) == expected


@pytest.mark.parametrize("name", SAMPLES)
def test_a_file_cut_anywhere_gives_symbols_that_can_be_reached(outline, name):
    whole, _ = unmark(SAMPLES[name])
    for cut in range(0, len(whole), 11):
        for text in (whole[:cut], whole[cut:]):
            symbols = outline(name, text)
            for symbol in symbols:
                assert 0 <= symbol.start < symbol.end <= len(text)
                assert find_symbol(symbols, address(symbols, symbol)) == symbol


def test_a_language_is_chosen_by_suffix_or_name_in_any_case():
    assert all(map(has_outline, ["src/A.PY", "a.d.ts", "ci/Rakefile", "home/.bashrc", "page.html.j2"]))
    assert not any(map(has_outline, ["py", "a.py/notes", "a.md", "a.lock", ""]))


def definitions(node, prefix=""):
    for child in ast.iter_child_nodes(node):
        if isinstance(child, ast.ClassDef | ast.FunctionDef | ast.AsyncFunctionDef):
            yield prefix + child.name, [*child.decorator_list, child][0].lineno, child.end_lineno
            yield from definitions(child, f"{prefix}{child.name}.")
        else:
            yield from definitions(child, prefix)


@pytest.mark.parametrize("module", [argparse, contextlib, dataclasses, typing])
def test_python_outlines_equal_the_ast_modules(outline, module):
    text = inspect.getsource(module)
    assert [symbol[:3] for symbol in outline("a.py", text)] == list(definitions(ast.parse(text)))


@pytest.mark.parametrize(
    ("name", "text", "expected"),
    [
        ("a.py", "def a(): pass\ndef b(:\n  x = (\n\nclass C:\n  def m(self): pass\n", {"a", "C", "C.m"}),
        ("a.js", "function a() {}\nlet = = ;\nclass C { m() {} }\n", {"a", "C", "C.m"}),
        ("a.toml", "[[a]]\nb = 1\nc = =\n[[a]]\ne = 1\n", {"a[0].b", "a[1].e"}),
        ("a.go", "package a\nfunc a() {\n\tb(\n\nfunc (c C) d() {}\n", {"C.d"}),
        ("a.yaml", "a:\n  b: 1\nc: d: e\nf:\n  g: 1\n", {"a.b", "f.g"}),
        ("a.yaml", "a:\n  {{- if .x }}\n  b: {{ .y }}-z\n  {{- end }}\nc: 1\n", {"a", "a.b", "c"}),
        ("a.json", '{"a": {"b": 1 "c": [{"d": 2},, {"e":', {"a.b", "a.c[0].d"}),
        ("a.html", "{% block a %}{% endblock %}{% endmacro %}{# {{ <p id=b></p>", {"block a", "p#b"}),
    ],
)
def test_a_syntax_error_leaves_the_rest_of_the_outline(outline, name, text, expected):
    assert expected <= set(names(outline(name, text)))


def test_a_definition_after_a_syntax_error_keeps_its_decorators(outline):
    good = "@a(\n  1,\n)\n@b\ndef c(): pass"
    text = f"def b(:\n  x = (\n\n{good}\n"
    symbol = find_symbol(outline("a.py", text), "c")
    assert text[symbol.start : symbol.end] == good


def test_only_a_line_feed_ends_a_line(outline):
    assert outline("a.py", "# \x0c \u2028 \x85\ndef a(): pass")[0][:3] == ("a", 2, 2)


def pairs(value):
    if isinstance(value, dict):
        for key, inner in value.items():
            yield {key: inner}
            yield from pairs(inner)
    elif isinstance(value, list):
        for inner in value:
            yield from pairs(inner)


TEXTS = st.text('a.[]{}",:\\/* #2\nש😀', max_size=4)
VALUES = st.recursive(
    st.none() | st.integers() | TEXTS, lambda inner: st.lists(inner) | st.dictionaries(TEXTS, inner), max_leaves=10
)


@given(st.dictionaries(TEXTS, VALUES, max_size=4), st.sampled_from([None, 1]), st.booleans())
def test_each_json_key_is_read_with_its_value_under_a_name_of_its_own(outline, value, indent, escaped):
    text = json.dumps(value, indent=indent, ensure_ascii=escaped)
    symbols = outline("a.json", text)
    keys = [symbol for symbol in symbols if not symbol.name.endswith("]")]
    assert [json.loads(f"{{{text[key.start : key.end]}}}") for key in keys] == list(pairs(value))
    assert len(set(names(symbols))) == len(symbols)


def test_json_items_are_counted_past_plain_values(outline):
    assert names(outline("a.json", '[1, 2, "a,b", [3, 4], null, {"k": 1}]')) == ["[5]", "[5].k"]


def test_deep_nesting_is_listed_down_to_the_depth_limit(outline):
    text = '{"a":' * 10_000 + "1" + "}" * 9_999 + ',"z":2}'
    symbols = outline("a.json", text)
    assert names(symbols) == [".".join("a" * depth) for depth in range(1, bounds.DEPTH + 1)] + ["z"]
    assert text[symbols[0].end :] == ',"z":2}'


def test_long_keys_do_not_multiply_into_long_names(outline):
    symbols = outline("a.json", f'{{"{"k" * 5_000}":' * 10 + "1" + "}" * 10)
    assert symbols[0].name == "k" * 199 + "…"
    assert len(symbols) == 4


@pytest.mark.parametrize("ahead", range(2, 7))
@pytest.mark.parametrize(("line_end", "limit"), [("\n", 32_768), ("\r\n", 16_384)])
def test_yaml_is_outlined_past_the_grammars_row_limit(outline, line_end, limit, ahead):
    entries = "".join(f"\n⟦top.k{n}¦  k{n}: |\n    x: 1\n    y⟧" for n in range(5))
    blank = "\n" * (limit - ahead)
    text, expected = unmark(f"⟦top¦top:{blank}{entries}⟧\n".replace("\n", line_end))
    assert list(outline("a.yaml", text)) == expected


def test_a_yaml_key_in_any_script_is_found_after_a_syntax_error(outline):
    names = [symbol[0] for symbol in outline("a.yaml", "server:\n\thost: a\n  port: 1\nמשימות:\n  ראשונה: b\n")]
    assert names[-2:] == ["משימות", "משימות.ראשונה"]
