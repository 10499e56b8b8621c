import ast
import inspect
import logging.config
import re
import time
import types

import pytest

from codekeeper import limits
from codekeeper.outline import Outliner
from codekeeper.outline.languages import LANGUAGES, language_of
from codekeeper.outline.worker import ParserProcess
from codekeeper.processes import WorkerFailure
from tests import mirrors as worst_repo
from tests import worst

pytestmark = pytest.mark.database("sqlite")

JOBS = '''\
@route("/run")
def run(
    job,
    *, again=False,
):
    """Does not run twice."""

class Job:
    def run(self):  # run it
        return run(self), rerun, f"{run} run"
'''

# Each line that uses `up` says USE. The other lines hold it in comments, strings, longer words and definitions.
SOURCES = {
    "a.py": 'def up(): "up" # up\nf"{x:up} up"\nf"{x:{up}}" # USE\n@up # USE\ndef b():\n    (1 + # up\n2)\n',
    "a.js": "function up() {} // up\n`up`; /up/; up$; $up; <a>up</a>;\n`${`${up}`}`; // USE\nx.up('up'); // USE\n",
    "a.ts": "function up() {} /* up */\ntype A = `up`;\ntype B = `${up}`; // USE\n",
    "a.tsx": "const up = <a b='up'>up</a>;\n<a>{up}</a>; // USE\n",
    "a.go": 'package p\nfunc up() {} // up\nvar a, b = "up", `up`\nvar c = up // USE\n',
    "a.rs": 'fn up() {} // up\nconst A: &str = r"up";\nfn b() { m!(up, "up"); } // USE\n',
    "a.c": '#include <up.h>\n#define up 1 // up\n#define A up // USE\n#define B "up"\nchar *a = "up";\nint b = up; // USE\n',
    "a.cpp": 'void A::up() {} // up\nauto a = R"(up)";\nvoid up::b() {} // USE\n',
    "a.cs": '#region up\nclass up { // up\nstring a = $"up {x:up}" + @"up";\nstring b = $"{up}"; // USE\n}\n#endregion\n',
    "a.java": 'class up { // up\nString a = "up";\nup b; // USE\n}\n',
    "a.kt": '@A("up")\nfun up() {} // up\nval a = "up"\nval b = "${up()}" // USE\nval c = "$up" // USE\n',
    "a.php": 'up <?php function up() {} // up\n\'up\' . "up";\n"{$a->up()}"; // USE\n',
    "a.rb": "def up; end # up\na = 'up', <<A\nup\n#{up} USE\nA\n\"#{up}\" # USE\n",
    "a.sh": 'up() { :; } # up\necho \'up\' "up"\necho "$(up)" # USE\ncat <<A\nup\n$(up) USE\nA\n',
    "b.sh": "cat <<A; cat <<B\nup\nA\n$(up) USE\nB\n",
    "a.css": "/* up */ a { content: 'up'; b: up-on }\nb { animation: up } /* USE */\n",
    "a.html": "<p title='up'>up {# up #} {{ 'up' }}\n{% macro up() %}{% endmacro %}\n{{ up() }} USE\n"
    "<script>'up' // up\nup() // USE\n</script> up</p>\n",
    "a.json": '{"up": "up"}',
    "a.toml": 'up = "up"',
    "a.yaml": "up: up",
}


def places(rows):
    return [(row["path"], row.get("symbol") or row["line"]) for row in rows]


def test_definitions_and_references_in_a_repository(agent, mirrors):
    commit = mirrors.add({"jobs.py": JOBS, "main.py": "import jobs\njobs.run(1)\n", "other.py": "rerun = 1\n"})
    assert agent.ok("find_symbol", repo="r", name="run", references=True) == {
        "ok": True,
        "repo": "r",
        "ref": "main",
        "resolved_commit": commit,
        "definitions": [
            {"path": "jobs.py", "symbol": "run", "line_range": [1, 6], "signature": "def run(job, *, again=False):"},
            {"path": "jobs.py", "symbol": "Job.run", "line_range": [9, 10], "signature": "def run(self): # run it"},
        ],
        "references": [
            {"path": "jobs.py", "line": 10, "in": "Job.run", "snippet": 'return run(self), rerun, f"{run} run"'},
            {"path": "main.py", "line": 2, "in": None, "snippet": "jobs.run(1)"},
        ],
    }
    mirrors.push({"jobs.py": "", "node_modules/a.js": "function run() {}"})
    assert "references=true" in agent.ok("find_symbol", repo="r", name="run")["hint"]
    assert len(agent.ok("find_symbol", repo="r", name="run", ref=commit)["definitions"]) == 2
    assert len(agent.ok("find_symbol", repo="r", name="run", include_vendored=True)["definitions"]) == 1


def test_names_follow_the_rules_of_symbol(agent):
    agent.save("jobs.py", JOBS + "class RUN: pass\ndef twice(): pass\ndef twice(): pass\n")
    agent.save("ci.json", '{"job": {"steps": [{"a.b": 1}], "\\u05d0": 2, "*": 3}}')
    agent.save("cafe.py", "def cafe\u0301(): pass\n")
    for name, found in {
        "Job.run": ["Job.run"],
        "job::RUN": ["Job.run"],
        "RUN": ["RUN"],
        "Run": ["run", "Job.run", "RUN"],
        "twice": ["twice #1", "twice #2"],
        "twice #2": ["twice #2"],
        "steps[0]": ["job.steps[0]"],
        '"a.b"': ['job.steps[0]."a.b"'],
        "job.א": ["job.א"],
        "job.*": ["job.*"],
        "caf\u00e9": ["cafe\u0301"],
        "un": [],
    }.items():
        rows = agent.ok("find_symbol", name=name)["definitions"]
        assert [row["symbol"] for row in rows] == found, name
        for row in rows:
            assert agent.ok("get_file", file_name=row["path"], symbol=row["symbol"])["line_range"] == row["line_range"]
    assert "spelling" in agent.ok("find_symbol", name="Run", references=True)["hint"]
    assert "hint" in agent.ok("find_symbol", name="run", references=True, file_pattern="*.go")


def test_each_language_tells_code_from_comments_and_strings(agent):
    assert {language_of(name).name for name in SOURCES} == set(LANGUAGES)
    for name, text in SOURCES.items():
        agent.save(name, text)
    lines = [(name, *each) for name in sorted(SOURCES) for each in enumerate(SOURCES[name].split("\n"), 1)]
    answer = agent.ok("find_symbol", name="up", references=True)
    assert places(answer["references"]) == [(name, number) for name, number, line in lines if "USE" in line]
    assert answer.get("not_parsed") is None


def python_uses(node, name, scope=()):
    """(line, enclosing symbol) of each use, by Python's own parser."""
    if isinstance(node, ast.FunctionDef | ast.AsyncFunctionDef | ast.ClassDef):
        scope = (*scope, node.name)
    elif name in (getattr(node, field, None) for field in ("id", "attr", "arg", "name", "asname")):
        yield node.end_lineno if isinstance(node, ast.Attribute) else node.lineno, ".".join(scope)
    for child in ast.iter_child_nodes(node):
        yield from python_uses(child, name, scope)


def test_python_references_are_those_that_ast_finds(agent):
    source = inspect.getsource(logging.config)
    agent.save("config.py", source)
    for name in ("result", "handler", "fname", "factory", "convert", "value", "formatter", "port", "args"):
        rows = agent.rows("references", "find_symbol", name=name, references=True)
        expected = sorted(set(python_uses(ast.parse(source), name)))
        assert expected
        assert [(row["line"], re.sub(r" #\d+", "", row["in"] or "")) for row in rows] == expected, name


def test_a_file_that_could_not_be_read_is_named_and_a_secret_one_is_not(agent, mirrors, monkeypatch):
    parse = ParserProcess.parse

    def crash_on_ruby(process, language, text, **options):
        if language == "ruby":
            raise WorkerFailure("crashed")
        return parse(process, language, text, **options)

    monkeypatch.setattr(ParserProcess, "parse", crash_on_ruby)
    files = {"a.lua": "run()", "b.lua": "rerun()", "c.rb": "run", "d.py": "def run(:\n", "e.py": "run()\n\ndef f(:\n"}
    mirrors.add(files | {"secrets.py": "def run(): run()", ".env": "run"})
    answer = agent.ok("find_symbol", repo="r", name="run", references=True)
    assert answer["not_parsed"] == {"a.lua": "unsupported_language", "c.rb": "parser_crashed", "d.py": "syntax_error"}
    assert "secrets" not in str(answer)


def test_a_text_is_parsed_once_whatever_its_path_or_the_name_asked_for(agent, monkeypatch):
    parsed, parse = [], ParserProcess.parse
    monkeypatch.setattr(ParserProcess, "parse", lambda *sent, **more: parsed.append(sent[2]) or parse(*sent, **more))
    for name, text in {"a.py": JOBS, "b.py": JOBS, "c.py": "rerunning = 1"}.items():
        agent.save(name, text)
    agent.ok("find_symbol", name="run")
    agent.ok("find_symbol", name="rerun", references=True)
    assert parsed == [JOBS]
    agent.ok("append_file", file_name="b.py", content="rerun()\n")
    assert places(agent.ok("find_symbol", name="rerun", references=True)["references"])[-1] == ("b.py", 11)


def test_a_search_that_runs_out_of_time_goes_on_where_it_stopped(agent, mirrors, monkeypatch):
    mirrors.add({"a.py": "run()", "b.py": JOBS, "c.py": "RUN = run\ndef RUN(): pass", "d.txt": "run"})
    sent = {"repo": "r", "name": "run", "references": True}
    whole, with_regions = agent.ok("find_symbol", **sent), Outliner.with_regions
    clock = types.SimpleNamespace(monotonic=lambda: time.monotonic() + clock.ahead, ahead=0)

    def slowly(*arguments):
        clock.ahead += limits.DEADLINE_SECONDS
        return with_regions(*arguments)

    for module in ("core.symbols", "text.match.deadlines"):
        monkeypatch.setattr(f"codekeeper.{module}.time", clock)
    monkeypatch.setattr(Outliner, "with_regions", slowly)
    first = agent.ok("find_symbol", **sent)
    assert first["truncation_reason"] == "timeout"
    mirrors.push({"b.py": ""})
    answers = agent.follow(first)
    for key in ("definitions", "references", "not_parsed"):
        assert [row for answer in answers for row in answer.get(key, ())] == list(whole[key])
    monkeypatch.setattr(limits, "DEADLINE_SECONDS", 0)
    assert agent.call("find_symbol", **sent)["error"] == "timeout"


def test_each_source_needs_its_toolset_and_a_ref_its_repository(connect, mirrors):
    mirrors.add({"a.py": JOBS})
    files, repos = (connect(toolsets=frozenset({toolset})) for toolset in ("files", "repos"))
    assert files.call("find_symbol", name="run", repo="r")["error"] == "insufficient_scope"
    assert repos.call("find_symbol", name="run")["error"] == "insufficient_scope"
    assert files.call("find_symbol", name="run", ref="main")["error"] == "invalid_arguments"
    assert files.call("find_symbol", name=" ")["error"] == "invalid_arguments"


def test_find_symbol_fits_in_the_worst_case(agent, mirrors):
    noise, outer = "\x01" * 600, "א" * 200
    text = f"class {outer}:\n" + f"    def run(a='{noise}'): run('{noise}')\n" * 3 + "pass\n"
    mirrors.add_the_worst({f"{worst_repo.PATH}.py": text, worst_repo.PATH: "run"})
    agent.save(worst.NAME[:-2] + "py", text)
    agent.save(worst.NAME, "run")
    for where in ({}, {"repo": worst_repo.NAME, "ref": worst_repo.REF}):
        answers = agent.follow(agent.ok("find_symbol", name="run", references=True, max_bytes=8_000, **where))
        assert [row["line_range"][0] for answer in answers for row in answer["definitions"]] == [2, 3, 4]
        assert [row["line"] for answer in answers for row in answer["references"]] == list(range(2, 5))
        assert list(answers[-1]["not_parsed"].values()) == ["unsupported_language"]
    agent.save("many.py", "run\n" * 201)
    answers = agent.follow(agent.ok("find_symbol", name="run", references=True, file_pattern="many.py"))
    assert [len(answer["references"]) for answer in answers] == [200, 1]
    agent.call("find_symbol", name=worst.QUERY, file_pattern=worst.QUERY, max_bytes=8_000)
