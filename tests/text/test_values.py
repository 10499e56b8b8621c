import copy
import json
import random
import tomllib

import pytest
import yaml

from codekeeper.refusal import Refusal
from codekeeper.text.data.syntax import new_fault
from codekeeper.text.data.values import set_value

EDITS = [
    ("a.json", '{\n\t"a": 1 // one\n}\n', "b.c", "[2]", '{\n\t"a": 1, // one\n\t"b": {\n\t\t"c": [\n\t\t\t2\n\t\t]\n\t}\n}\n'),
    ("a.json", '{"a":1,"b":[1,2]}', "b[2]", '"שלום"', '{"a":1,"b":[1,2,"שלום"]}'),
    ("a.json", '{\n  "a": 1, /* , */\n  "b": 2\n}', "b", None, '{\n  "a": 1 /* , */\n}'),
    ("a.json", '{\n  "a": 1,\n}', '"b.c"', "true", '{\n  "a": 1,\n  "b.c": true,\n}'),
    ("a.json", '{\n  "a": {}\n}', "a.b", "1", '{\n  "a": {\n    "b": 1\n  }\n}'),
    ("a.json", '{"a": "\\u05d0"}\n', "a", '"ב"', '{"a": "\\u05d1"}\n'),
    ("a.yaml", "שם: 😀\ndb:\n  port:   1  # open\n", "db.port", "2", "שם: 😀\ndb:\n  port:   2  # open\n"),
    ("a.yaml", "on:\n    a: 'x'\n# end\n", "on.b.c", '"no"', "on:\n    a: 'x'\n    b:\n        c: \"no\"\n# end\n"),
    ("a.yaml", "a: 'x'\n", "a", '"it\'s"', "a: 'it''s'\n"),
    ("a.yaml", "a: x # why\nb: 1\n", "a", '"1\\n2\\n"', "a: | # why\n  1\n  2\nb: 1\n"),
    ("a.yaml", "s:\n- a: 1\n  b: 2\n", "s[1]", '{"c": 3, "d": 4}', "s:\n- a: 1\n  b: 2\n- c: 3\n  d: 4\n"),
    ("a.yaml", "s:\n- a: 1\n  b: 2\n", "s[0].a", None, "s:\n- b: 2\n"),
    ("a.yaml", "a: # why\n  b: 1\nc: 2\n", "a.b", None, "a: {} # why\nc: 2\n"),
    ("a.yaml", "a: &x {k: 1}\nb:\n  <<: *x\n", "b.k", "2", "a: &x {k: 1}\nb:\n  <<: *x\n  k: 2\n"),
    ("a.yaml", "a: 1\n---\na: 2\n", "a #2", "3", "a: 1\n---\na: 3\n"),
    ("a.toml", "[a]\nb = 'x' # why\n\n[c]\n", "a.b", '"y"', "[a]\nb = 'y' # why\n\n[c]\n"),
    ("a.toml", "[t.a]\nb = 1\n\n[c]\n", "t.d.e", "[1]", "[t.a]\nb = 1\n\n[t.d]\ne = [1]\n\n[c]\n"),
    ("a.toml", "[[a]]\nb = 1\n\n[c]\n", "a[1].b", "2", "[[a]]\nb = 1\n\n[[a]]\nb = 2\n\n[c]\n"),
    ("a.toml", "a = [\n  1, # one\n]\n", "a[1]", "2", "a = [\n  1, # one\n  2,\n]\n"),
    ("a.toml", "a.b = 1\n", "a.c", "2", "a.b = 1\na.c = 2\n"),
    ("a.toml", "[a]\nb = 1\n\n[c]\nd = 1\n\n[e]\n", "c", None, "[a]\nb = 1\n\n[e]\n"),
    ("a.toml", "a = 2020-01-01\n", "a", '"2021-02-03"', "a = 2021-02-03\n"),
    ("a.md", "---\ndue: 2020-01-01\n---\n# A\n", "due", '"2021-02-03"', "---\ndue: 2021-02-03\n---\n# A\n"),
    ("a.md", "# A\n", "tags", '["x"]', "---\ntags:\n  - x\n---\n# A\n"),
    ("a.md", "---\na: 1\n---\n# A\n", "a", None, "---\n---\n# A\n"),
    ("a.md", "---\n# why\na: 1\n---\n", "a", None, "---\n# why\n{}\n---\n"),
    ("a.yaml", "- a: 1\n", "[0]", None, "[]\n"),
    ("a.md", "+++\na = 1\n+++\n", "b", "2", "+++\na = 1\nb = 2\n+++\n"),
]  # fmt: skip


@pytest.mark.parametrize(("bom", "line_end"), [("", "\n"), ("\ufeff", "\r\n")], ids=["plain", "windows"])
@pytest.mark.parametrize(("name", "text", "key", "value", "result"), EDITS)
def test_one_key_changes_in_the_files_own_style(name, text, key, value, result, bom, line_end):
    text, result = (bom + each.replace("\n", line_end) for each in (text, result))
    assert set_value(name, text, key, value).text == result


@pytest.mark.parametrize(
    ("name", "text", "key", "value", "reason"),
    [
        ("a.txt", "a", "a", "1", "unsupported_format"),
        ("a.json", "{", "a", "1", "does_not_parse"),
        ("a.json", "[" * 100_000, "a", "1", "does_not_parse"),
        ("a.yaml", "[" * 100_000, "a", "1", "does_not_parse"),
        ("a.toml", "a." * 100_000 + "a = 1", "a", "1", "does_not_parse"),
        ("a.yaml", "#" * 2**20 + "\n", "a", "1", "too_large"),
        *(("a.json", "{}", "a", value, "invalid_value") for value in ("[x", "NaN", "1e999", '"\\ud800"', "[" * 99 + "]" * 99)),
        *(("a.json", "{}", key, "1", "invalid_key") for key in ("", "a..b", ".a", "a[x]", '"a', "a[0]b", "a." * 99 + "a")),
        ("a.json", '{"a": 1}', "a.b", "1", "wrong_parent"),
        ("a.json", '{"a": []}', "a[1]", "1", "no_such_item"),
        ("a.json", '{"a": 1}', "b", None, "no_such_key"),
        ("a.json", '{"a": 1, "a": 2}', "a", None, "would_change_more"),
        ("a.yaml", "a: &x {k: 1}\nb: *x\n", "a.k", "2", "would_change_more"),
        ("a.yaml", "a: 1\n---\na: 2\n", "a", "3", "ambiguous_key"),
        ("a.toml", "a = 1\n", "a", "null", "no_null"),
    ],
    ids=lambda value: str(value)[:20],
)  # fmt: skip
def test_what_cannot_be_set_is_refused_with_its_reason(name, text, key, value, reason):
    with pytest.raises(Refusal, match="cannot_set") as refused:
        set_value(name, text, key, value)
    assert refused.value.details["reason"] == reason


def test_aliases_that_multiply_are_not_expanded():
    text = "a0: &a0 [x]\n" + "".join(f"a{n + 1}: &a{n + 1} [*a{n}, *a{n}]\n" for n in range(60))
    assert set_value("a.yaml", text, "a60", None) == (text[: text.index("a60:")], None)


KEYS = ["a", "b", "name", "two words", "שם", "x.y", "1", "no", "#", ""]
SCALARS = [0, -7, 1.5, 1e20, True, False, "", "word", "no", "1e3", "a: b", "a #b", " a", "it's", '"', "\\", "שלום😀", "a\nb", "a\n", " a\n\n", "\x00\x7f\x85\u2028", "[a], {b}", "2020-01-01", "// /*"]  # fmt: skip


def made_up(chance, depth, scalars):
    kind = chance.random() * depth
    if kind < 0.7:
        return chance.choice(scalars)
    if chance.random() < 0.35:
        return [made_up(chance, depth - 1, scalars) for _ in range(chance.randint(0, 3))]
    return {key: made_up(chance, depth - 1, scalars) for key in chance.sample(KEYS, chance.randint(0, 3))}


def as_toml(chance, table, path=()):
    """Each table is written in one of TOML's three ways."""

    def inline(value):
        if isinstance(value, dict):
            return "{" + ", ".join(pairs(value)) + "}"
        if isinstance(value, list):
            return "[" + chance.choice(("", "\n  ")) + ", ".join(map(inline, value)) + "]"
        return json.dumps(value, ensure_ascii=False).replace("\x7f", "\\u007f")

    def pairs(values, prefix=""):
        for key, value in values.items():
            if value and isinstance(value, dict) and chance.random() < 0.5:
                yield from pairs(value, f"{prefix}{inline(key)}.")
            else:
                yield f"{prefix}{inline(key)} = {inline(value)}"

    plain, below = {}, ""
    for key, value in table.items():
        header = ".".join(map(inline, (*path, key)))
        if isinstance(value, dict) and chance.random() < 0.6:
            below += f"\n[{header}]\n{as_toml(chance, value, (*path, key))}"
        elif isinstance(value, list) and value and all(isinstance(item, dict) for item in value):
            below += "".join(f"[[{header}]]\n{as_toml(chance, item, (*path, key))}" for item in value)
        else:
            plain[key] = value
    return "".join(f"{pair}\n" for pair in pairs(plain)) + below


def as_yaml(chance, data):
    flow, indent = chance.choice((False, False, None, True)), chance.choice((2, 4))
    return yaml.safe_dump(data, default_flow_style=flow, indent=indent, allow_unicode=chance.random() < 0.5, width=40)


def as_json(chance, data):
    return json.dumps(data, indent=chance.choice((None, 2, "\t")), ensure_ascii=chance.random() < 0.5) + "\n"


FORMATS = {
    "a.json": (as_json, lambda text: json.loads(text.partition("\n")[2]), "// kept"),
    "a.yaml": (as_yaml, lambda text: yaml.safe_load(text) or {}, "# kept"),
    "a.toml": (as_toml, tomllib.loads, "# kept"),
}


@pytest.mark.parametrize("name", FORMATS)
@pytest.mark.slow
def test_the_real_parser_finds_the_old_data_with_that_one_change(name):
    chance = random.Random(name)
    write, load, comment = FORMATS[name]
    scalars = SCALARS if name == "a.toml" else [*SCALARS, None]
    for _ in range(600):
        data = {key: made_up(chance, 4, scalars) for key in chance.sample(KEYS, 3)}
        text = f"{comment}\n{write(chance, data)}".replace("\n", chance.choice(("\n", "\r\n")))
        parent = expected = copy.deepcopy(load(text))
        path = ""
        while True:
            known = list(parent) if isinstance(parent, dict) else list(range(len(parent)))
            key = chance.choice([*known, *known, "new" if isinstance(parent, dict) else len(parent)])
            path += f"[{key}]" if isinstance(key, int) else f".{json.dumps(key)}"
            if key not in known or not isinstance(parent[key], dict | list) or chance.random() < 0.3:
                break
            parent = parent[key]
        if key in known and chance.random() < 0.35:
            value = None
            del parent[key]
        else:
            value = json.dumps(new := made_up(chance, 3, scalars))
            if key not in known and chance.random() < 0.3:
                path, new = f"{path}.deep.er", {"deep": {"er": new}}
            parent.append(new) if key == len(parent) and isinstance(parent, list) else parent.__setitem__(key, new)
        case = (text, path[1:], value)
        try:
            result = set_value(name, *case).text
        except Refusal as refusal:
            pytest.fail(f"{refusal}: {case!r}")
        assert json.dumps(load(result), sort_keys=True) == json.dumps(expected, sort_keys=True), case
        assert comment in result, case
        assert result.count("\r\n") in (0, result.count("\n")), case


@pytest.mark.parametrize(
    ("name", "before", "after", "line"),
    [
        ("a.json", '{"a": 1}', '{\n"a": 1\n"b": 2}', 3),
        ("a.json", '{"a": 1}', '\ufeff{\r\n"שלום": 1,}', 2),
        ("a.json", '{"a": 1}', '{"N":\nNaN}', 2),
        ("a.json", '{"a": 1} // c', '{"a": 1,} // c', None),
        ("a.json", '{"a": 1} // c', '{"a": [,]} // c', 1),
        ("tsconfig.json", '{"a": 1}', '{"a": 1} // c', None),
        ("a.json", "{", "{{", None),
        ("a.json", "{}", "{" + " " * 2**20, None),
        ("a.yaml", "a: 1", "שלום: 1\nb: c: d\n", 2),
        ("a.yaml", "a: 1", "a: 1\nb: 'c\nd: 2\n", 2),
        ("a.yaml", "a: 1", "a: 1\nb: *c\n", 2),
        ("a.yaml", "a: 1", "a: 1\na: 2\n", 2),
        ("a.yaml", "a: 1", "a: 1\nb: \x01\n", 2),
        ("a.yaml", "a: 1", "a: !Ref b\n---\na: 2020-13-45\n", None),
        ("Cargo.lock", "a = 1", "a = 1\na = 2\n", 2),
        ("a.toml", "a = 1", "a = 1\nb = [\n", 2),
        ("a.txt", "{}", "{", None),
    ],
    ids=lambda value: ascii(value)[:20],
)
def test_a_change_that_breaks_a_file_is_found_with_its_line(name, before, after, line):
    fault = new_fault(name, before, after)
    assert (fault and fault.line) == line
