import random
import shutil
import subprocess
from contextlib import closing

import pytest

from codekeeper import Keeper, limits
from tests import worst
from tests.mirrors import NAME, PATH, REF
from tests.origins import Symlink

pytestmark = pytest.mark.database("sqlite")


def found(agent, query, **options):
    return [row["file_name"] for row in agent.rows("results", "search_code", query=query, **options)]


def lines(agent, query, **options):
    return [
        (row["path"], row["line"]) for row in agent.rows("results", "search_repo", repo="r", query=query, **options)
    ]


def test_the_best_files_come_first_with_their_lines(agent):
    agent.save("red fox.txt", "-")
    agent.save("labelled", "-", description="A FOX", tags=["red"])
    agent.save("together", "fox\nfox\nfox\nthe Red fox")
    agent.save("apart", "red\n" * 5 + "fox")
    agent.save("red.py", "fox")
    agent.save("half", "red")
    assert found(agent, "red fox", limit=2) == ["red fox.txt", "labelled", "together", "red.py", "apart"]
    assert found(agent, '"red fox"') == ["red fox.txt", "together"]
    assert found(agent, "red fox", language="Python") == ["red.py"]
    rows = {row["file_name"]: row["matches"] for row in agent.ok("search_code", query="red fox")["results"]}
    assert {"line": 4, "snippet": "the Red fox"} in rows["together"]
    assert [match["line"] for match in rows["apart"]] == [1, 2, 6]
    assert agent.call("search_code", query=" ")["error"] == "query_too_short"


def test_a_word_is_any_substring_in_any_script(agent):
    agent.save("e\u0301.md", 'TCK-42 hello() getUserName והקובץ 今天天气很好 צה"ל Straße')
    for query in ("tck-42", "hello(", "getUser", "קובץ", "天气", 'צה"ל', "STRASSE", "E\u0301.MD"):
        assert found(agent, query) == ["\u00e9.md"]


@pytest.mark.database("sqlite", "postgresql")
def test_a_write_by_any_process_is_found_by_the_very_next_search(agent, settings):
    agent.save("a", "old")
    assert found(agent, "old") == ["a"]
    with closing(Keeper(**settings.model_dump(exclude_unset=True))) as other:
        other.call("edit_file", file_name="a", old_string="old", new_string="new")
        assert (found(agent, "old"), found(agent, "new")) == ([], ["a"])
        other.call("rename_file", file_name="a", new_name="b")
        assert found(agent, "new") == ["b"]
        other.call("delete_file", file_name="b")
        assert found(agent, "new") == []
        other.call("restore_file", file_name="b")
        assert found(agent, "new") == ["b"]


def test_a_file_that_was_purged_since_the_last_search_is_gone(agent, cli):
    agent.save("a", "word")
    assert found(agent, "word") == ["a"]
    agent.ok("delete_file", file_name="a")
    cli.ok("purge", "--yes")
    agent.save("b", "word")
    assert found(agent, "word") == ["b"]


def test_no_user_finds_the_text_of_another(agent, connect):
    dana = connect("dana")
    agent.save("mine", "shared text")
    agent.save("private", "shared secret")
    dana.save("hers", "shared text")
    assert found(agent, "shared") == ["private", "mine"]
    assert (found(dana, "shared"), dana.ok("search_code", query="secret")["total"]) == (["hers"], 0)


@pytest.mark.database("sqlite", "postgresql")
def test_writes_between_pages_skip_and_repeat_nothing(agent):
    for name in ("f", "e", "d", "c", "b", "word a"):
        agent.save(name, "word")
    first = agent.ok("search_code", query="word", limit=2)
    agent.ok("rename_file", file_name="word a", new_name="a")
    agent.ok("append_file", file_name="b", content="more")
    agent.ok("delete_file", file_name="c")
    agent.ok("update_file_description", file_name="e", description="word", tags=["word"])
    agent.ok("append_file", file_name="f", content="more")
    agent.save("new", "word")
    assert [row["file_name"] for page in agent.follow(first) for row in page["results"]] == [
        "word a",
        "b",
        "d",
        "e",
        "f",
    ]


def test_a_corpus_is_compacted_and_may_be_deleted(agent, runtime):
    for name in "abc":
        agent.save(name, f"{name} needle\n" + "x" * 2 * limits.MIB)
    assert len(found(agent, "needle")) == 3
    for name in "bc":
        agent.ok("delete_file", file_name=name)
    runtime.compact_corpora()
    (corpus,) = (runtime.settings.home / "search").rglob("corpus")
    assert corpus.stat().st_size < 3 * limits.MIB
    shutil.rmtree(runtime.settings.home / "search")
    assert found(agent, "needle") == ["a"]


def test_a_repository_is_searched_at_any_ref(mirrors, agent):
    files = {"a.py": "x\nNeedle\n", "b/c.js": "needle", "node_modules/d.js": "needle", "e.bin": b"\0needle"}
    old = mirrors.add(files | {"link": Symlink("needle"), "wide.txt": "\nneedle".encode("utf-16"), ".env": "needle"})
    first = agent.ok("search_repo", repo="r", query="needle", max_results=1, context_lines=1)
    mirrors.push({"a.py": None, "b/c.js": "gone"})
    assert first["results"] == [
        {"path": "a.py", "line": 2, "snippet": "Needle", "context_before": ["x"], "context_after": [""]}
    ]
    assert (first["total"], first["truncation_reason"]) == (3, "max_results")
    assert [row["path"] for page in agent.follow(first) for row in page["results"]] == ["a.py", "b/c.js", "wide.txt"]
    assert lines(agent, "needle") == [("wide.txt", 2)]
    vendored = lines(agent, "needle", ref=old, file_pattern="*.js", include_vendored=True)
    assert vendored == [("b/c.js", 1), ("node_modules/d.js", 1)]


def test_a_bad_or_slow_search_is_refused_and_the_next_works(mirrors, agent, monkeypatch):
    mirrors.add({"a": "a" * 40 + "!"})
    assert agent.call("search_repo", repo="r", query="a")["error"] == "query_too_short"
    assert agent.call("search_repo", repo="r", query="(a", regex=True)["error"] == "invalid_pattern"
    with monkeypatch.context() as patch:
        patch.setattr(limits, "DEADLINE_SECONDS", 0)
        assert agent.call("search_repo", repo="r", query="aa")["error"] == "timeout"
    assert agent.ok("search_repo", repo="r", query="(a+)+$", regex=True)["total"] == 0


def test_results_equal_those_of_git_grep(mirrors, agent):
    rng = random.Random(3)
    words = ["def", "Def", "x_1", "קובץ", "(a)", "a.b", "  ", "\t", "ab", "\x0c"]
    texts = ["\n".join("".join(rng.choices(words, k=rng.randrange(5))) for _ in range(12)) for _ in range(8)]
    mirrors.add({f"d{n % 3}/f{n}": rng.choice(texts) for n in range(12)})
    for _ in range(30):
        regex, case_sensitive = rng.random() < 0.4, rng.random() < 0.5
        a, b = rng.choices(words[:9], k=2)
        query = rng.choice([f"^{a}", f"{a}.*{b}", f"({a}|{b})$"]) if regex else rng.choice([a + a[0], a + b])
        flags = ["-E" if regex else "-F", *["-i"] * (not case_sensitive)]
        command = ["git", "-C", mirrors.origin().url, "grep", "-nz", *flags, "-e", query, "main"]
        output = subprocess.run(command, capture_output=True, timeout=30, check=False).stdout.decode()
        rows = [line.split("\0") for line in output.split("\n")[:-1]]
        expected = [(path.removeprefix("main:"), int(number)) for path, number, _ in rows]
        assert lines(agent, query, regex=regex, case_sensitive=case_sensitive, max_results=25) == expected


def test_search_code_fits_in_the_worst_case(small):
    ids = [small.save(f"{worst.NAME[:-1]}{n}", f"{worst.QUERY}\n" * 4, **worst.LABELS)["id"] for n in range(3)]
    for query in (worst.QUERY, "\x01"):
        rows = small.rows("results", "search_code", query=query, language=worst.LABELS["language"])
        assert [row["id"] for row in rows] == ids[::-1]
        assert small.send(rows[0]["next"])["file"]["code"].startswith("\x01")


def test_search_repo_fits_in_the_worst_case(mirrors, small):
    mirrors.add_the_worst({PATH: f"{worst.QUERY}\n" * 3})
    search = {"repo": NAME, "ref": REF, "context_lines": 10}
    rows = small.rows("results", "search_repo", **search, query=worst.QUERY[:900])
    assert [row["line"] for row in rows] == [1, 2, 3]
    assert small.send(rows[2]["next"])["content"].startswith("\x01")
    crowded = small.call("search_repo", **search, query=worst.QUERY, file_pattern=f"{{*,{worst.QUERY[:900]}}}")
    assert crowded["error"] == "query_too_long"


@pytest.mark.database("sqlite")
def test_saved_hebrew_is_found_through_points_and_json_escapes(agent):
    agent.save("a.md", "שָׁלוֹם")
    agent.save("b.json", r'{"greeting": "\u05e9\u05dc\u05d5\u05dd"}')
    agent.save("דו״ח.md", "x")
    results = agent.ok("search_code", query="שלום")["results"]
    assert [(row["file_name"], len(row["matches"])) for row in results] == [("b.json", 1), ("a.md", 1)]
    assert agent.ok("search_code", query='דו"ח')["total"] == 1


@pytest.mark.database("sqlite")
def test_editing_and_searching_keeps_the_corpus_small(agent, settings):
    agent.save("a.txt", "-" * 1_000_000)
    for number in range(12):
        agent.ok("append_file", file_name="a.txt", content=f"round{number}")
        assert agent.ok("search_code", query=f"round{number}")["total"] == 1
    (corpus,) = settings.home.glob("search/users/*/corpus")
    assert corpus.stat().st_size < 7_000_000


@pytest.mark.database("sqlite")
def test_a_repository_search_gives_whole_words_files_or_a_count(mirrors, agent):
    mirrors.add({"a.py": "cat\ncats\n", "b.md": "cat\n", "c.test.ts": "cat\n"})
    assert agent.ok("search_repo", repo="r", query="cat", whole_word=True, file_pattern="*.py,*.md")["total"] == 2
    files = agent.follow(
        agent.ok("search_repo", repo="r", query="cat", output="files", file_pattern="!*.test.ts", max_results=1)
    )
    assert [(page["total"], page["counts"]) for page in files] == [(3, {"a.py": 2}), (3, {"b.md": 1})]
    counted = agent.ok("search_repo", repo="r", query="cat", output="count", max_results=1)
    assert (counted["total"], counted["file_count"], "results" in counted) == (4, 3, False)


@pytest.mark.database("sqlite")
def test_a_search_that_finds_nothing_says_what_would(mirrors, agent):
    mirrors.add({"a.py": "open the file\n"})
    assert "regex=true" in agent.ok("search_repo", repo="r", query="open file")["hint"]
    assert "selects no file" in agent.ok("search_repo", repo="r", query="open", file_pattern="*.rs")["hint"]
    assert "selects no file" in agent.ok("list_repo_tree", repo="r", file_pattern="*.rs")["hint"]
    assert "hint" not in agent.ok("search_repo", repo="r", query="zebra", file_pattern="*.py")
    agent.ok("create_repo_note", repo_name="r", repo_path="a.py", content="close it")
    assert "search_content=true" in agent.ok("search_notes", query="close")["hint"]
    assert "search_content" not in agent.ok("search_notes", query="zebra")["hint"]


@pytest.mark.database("sqlite")
def test_one_search_covers_every_repository_that_the_caller_may_read(mirrors, connect, user):
    for name in "abc":
        mirrors.add({"x": "needle\nneedle\n", ".env": "needle"}, name)
    mirrors.admin.add("empty", mirrors.origin("empty").url)
    for name in ("a", "c", "empty"):
        mirrors.admin.share(name, [user("dana").name])
    dana = connect("dana")
    first = dana.ok("search_repo", repo="*", query="needle", max_results=1)
    mirrors.push({"x": "-\nneedle\nneedle\n"}, name="a")
    pages = dana.follow(first)
    assert [(row["repo"], row["line"]) for page in pages for row in page["results"]] == [
        ("a", 1),
        ("a", 2),
        ("c", 1),
        ("c", 2),
    ]
    assert ({page["total"] for page in pages}, first["warning"].endswith(": empty")) == ({4}, True)
    assert dana.ok("search_repo", repo="*", query="needle", output="files")["counts"] == {"a:x": 2, "c:x": 2}
    assert connect("omer").ok("search_repo", repo="*", query="needle")["total"] == 0
