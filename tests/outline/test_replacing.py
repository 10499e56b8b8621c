import ast
import json
import random
import tomllib
from contextlib import closing
from pathlib import Path

import pytest
import yaml

from codekeeper.outline import Outliner, find_symbol
from codekeeper.outline.languages import LANGUAGES, language_of
from codekeeper.outline.replacing import replace_symbol
from codekeeper.refusal import Refusal
from codekeeper.text.content import Content
from tests.outline.samples import SAMPLES, unmark
from tests.outline.test_misreadings import MISREAD

ROOT = Path(__file__).parents[2]


@pytest.fixture(scope="module")
def outliner():
    with closing(Outliner()) as outliner:
        yield outliner


def replaced(outliner, name, text, symbol, new):
    content = Content(text)
    found = find_symbol(outliner.symbols(name, text, content.sha256), symbol)
    edited = replace_symbol(outliner, name, content, found, new)
    return edited.text, edited.warning


@pytest.mark.parametrize(("bom", "line_end"), [("", "\n"), ("\ufeff", "\r\n")], ids=["plain", "windows"])
@pytest.mark.parametrize(
    ("name", "text", "symbol", "new", "result"),
    [
        ("a.json", '{"a": 1, "b": 2}', "a", "", '{"b": 2}'),
        ("a.json", '{"a": 1, "שם": 2}', "שם", "", '{"a": 1}'),
        ("a.json", '{\n  "a": 1, // c,\n  "b": 2\n}', "b", "", '{\n  "a": 1 // c,\n}'),
        ("a.json", '[\n  {"a": 1},\n  {"b": 2}\n]', "[0]", "", '[\n  {"b": 2}\n]'),
        ("a.json", '{"a": 1, "b": 2}', "a", '"c": 5, "d": 6', '{"c": 5, "d": 6, "b": 2}'),
        ("a.yaml", "a: x,\nb: 1\n", "b", "", "a: x,\n"),
        ("a.yaml", "a: {b: 1, c: 2}\n", "b", "", "a: {c: 2}\n"),
        ("a.yaml", "db:\n  port: 1\nz: 1\n", "port", "  port: 2\n  tls: on", "db:\n  port: 2\n  tls: on\nz: 1\n"),
        ("a.yaml", "- a: 1\n- b: 2\n", "[0]", "", "- b: 2\n"),
        ("a.toml", "a = { b = 1, c = 2 }\n", "c", "", "a = { b = 1 }\n"),
        ("a.toml", "[a]\nb = 1\n[c]\n", "a", "[d]\nb = 2", "[d]\nb = 2\n[c]\n"),
        ("a.js", "let x = 1, y = 2;\n", "y", "", "let x = 1;\n"),
        ("a.js", "f({\n  a() {},\n  b() {},\n});\n", "a", "", "f({\n  b() {},\n});\n"),
        ("a.js", "// a,\nfunction b() {}\n", "b", "", "// a,\n"),
        ("a.py", "x = 1,\ndef a(): pass\n", "a", "", "x = 1,\n"),
        ("a.c", "#if W\nvoid f(long n) {\n#else\nvoid f(int n) {\n#endif\n}\n", "f", "void f() {}", "void f() {}\n"),
        ("a.cs", "class A {\n#if D\n  [T]\n#endif\n  void Go() { }\n}\n", "Go", "", "class A {\n}\n"),
        ("a.c", "int a() { ] }\nint b() {}\nint c() {}\n", "c", "", "int a() { ] }\nint b() {}\n"),
    ],
)
def test_a_sound_change_is_made_without_a_warning(outliner, name, text, symbol, new, result, bom, line_end):
    text, new, result = (each.replace("\n", line_end) for each in (bom + text, new, bom + result))
    assert replaced(outliner, name, text, symbol, new) == (result, None)


@pytest.mark.parametrize(
    ("name", "text", "symbol", "new", "code", "line"),
    [
        ("a.json", '{"a": 1, "b": 2}', "a", "5", "would_break_syntax", 1),
        ("a.json", '{"a": {"b": 1,\n"c": 2}}', "b", '"b": 1}, "d": {"e": 1', "would_break_syntax", 1),
        ("a.json", '{"a": 1,\n"b": "%s"}' % ("x" * 2**20), "a", "5", "would_break_syntax", 1),
        ("a.yaml", "db:\n  host: h\n  port: 1\n", "db.port", "port: 2", "would_break_syntax", 3),
        ("a.yaml", "db:\n  host: h\n  port: 1\n", "db.port", "    2", "would_break_syntax", 3),
        ("a.yaml", "db:\n  port: 1\n", "db.port", "  2", "would_break_syntax", 2),
        ("a.yaml", "db:\n  port: 1\nz: 1\n", "z", "  z: 1", "would_break_syntax", 3),
        ("a.yaml", "a: &x 1\nb: *x\n", "a", "", "would_break_syntax", 1),
        ("a.toml", "a = 1\nb = 2\n", "a", "[t]\na = 1", "would_break_syntax", 1),
        ("a.toml", "[s]\n[t]\na = 1\n", "t", "a = 2", "would_break_syntax", 2),
        ("a.toml", "[[a]]\n[[a]]\n[a.b]\n", "a[1]", "", "would_break_syntax", 2),
        ("a.c", "int a() {\n  ] }\n", "a", "", "unsure_span", 2),
        ("a.c", "#if W\nint g;\nvoid f(long n) {\n#else\nvoid f(int n) {\n#endif\n}\n", "f", "", "unsure_span", 4),
        ("a.rb", "def a = <<A; b\nx\nA\n", "a", "", "unsure_span", 1),
        ("a.json", '{"a": {"b": 1\n"c": 2}', "a", "", "unsure_span", 2),
    ],
    ids=lambda value: str(value)[:20],
)
def test_damage_to_data_and_a_span_with_an_error_are_refused(outliner, name, text, symbol, new, code, line):
    with pytest.raises(Refusal, match=code) as refused:
        replaced(outliner, name, text, symbol, new)
    assert refused.value.details == {"line": line}


@pytest.mark.parametrize(
    ("name", "text", "new", "warning"),
    [
        ("a.go", "package p\nfunc f() {}\n", "func f() { ] }", "line 2"),
        ("a.c", "\nint f() {}\n", "#if A\nint f() {}", "line 2"),
        ("a.py", "class A:\n    def f(self): pass\n", "", "line 1"),
        ("a.py", "class A:\n    x = 1\n    def f(self): pass\n", "def f(self): pass", "moves `f`"),
    ],
)
def test_damage_to_code_is_a_warning(outliner, name, text, new, warning):
    assert warning in replaced(outliner, name, text, "f", new)[1]


JUDGES = {"python": ast.parse, "json": json.loads, "toml": tomllib.loads, "yaml": lambda text: list(yaml.parse(text))}


def sources(language):
    """The project's own files, and the samples."""
    paths = [
        ROOT / "pyproject.toml",
        *(path for top in ("src", "scripts", ".github") for path in ROOT.glob(f"{top}/**/*")),
    ]
    own = sorted(path for path in paths if path.is_file() and language_of(path.name) is language)
    yield from ((path.name, path.read_text("utf-8")) for path in random.Random(0).sample(own, min(len(own), 5)))
    yield from ((name, unmark(text)[0]) for name, text in [*SAMPLES.items(), *MISREAD] if language_of(name) is language)


def check_symbols(outliner, name, text, chance, most):
    """Returns what became of each removal."""

    def parses(source):
        try:
            JUDGES.get(language_of(name).name, str)(source.removeprefix("\ufeff"))
        except (SyntaxError, ValueError, yaml.YAMLError):
            return False
        return not outliner.symbols(name, source, Content(source).sha256).unparsed

    content, outcomes = Content(text), []
    symbols, parsed = outliner.symbols(name, text, content.sha256), parses(text)
    for symbol in chance.sample(list(symbols), min(len(symbols), most)):
        assert replace_symbol(outliner, name, content, symbol, text[symbol.start : symbol.end]).text == text
        try:
            edited = replace_symbol(outliner, name, content, symbol, "")
        except Refusal as refusal:
            outcomes.append((refusal.code, symbol, refusal.hint))
            continue
        assert len(edited.text) <= len(text) - (symbol.end - symbol.start), (name, symbol)
        assert edited.warning or not parsed or parses(edited.text), (name, symbol)
        outcomes.append(("warned" if edited.warning else "removed", symbol, edited.warning))
    return outcomes


@pytest.mark.parametrize("language", LANGUAGES.values(), ids=LANGUAGES)
@pytest.mark.slow
def test_a_symbol_put_back_changes_nothing_and_one_removed_leaves_a_file_that_parses(outliner, language):
    chance, outcomes = random.Random(0), []
    for name, text in sources(language):
        for variant in (text, "\ufeff" + text.replace("\n", "\r\n")):
            outcomes += [outcome for outcome, *_ in check_symbols(outliner, name, variant, chance, 8)]
    assert outcomes.count("removed") > 0.7 * len(outcomes)
