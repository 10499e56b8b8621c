import json
import shutil
import threading
from unittest.mock import ANY

import pytest

from codekeeper.core import ranking
from codekeeper.search import ranker, scoring, word_index
from tests import worst
from tests.commands import tree
from tests.mirrors import NAME, PATH
from tests.processes import forked_stdio

on_sqlite = pytest.mark.database("sqlite")

GUIDE = (
    "# Guide\n\nRead this first.\n\n## Backups\n\nWe copy the database every night.\n\n## Logs\n\nThey rotate weekly.\n"
)
CODE = "import os\n\n\nclass Users:\n    # Looks in the directory.\n    def getUserName(self):\n        return os.getlogin()\n"


def names(agent, query, **options):
    rows = agent.ok("search", query=query, **options)["results"]
    return [row.get("file_name") or row.get("path") or row["note_id"] for row in rows]


def board_note(agent, content, **more):
    board = agent.ok("list_boards")["boards"][0]["id"]
    return agent.ok("create_board_note", board_id=board, content=content, **more)["note"]["id"]


def test_a_question_finds_files_and_notes_at_their_best_passage(agent):
    agent.save("guide.md", GUIDE)
    agent.save("users.py", CODE)
    note = board_note(agent, "Ask Dana about the database.", title="Monday")
    assert agent.ok("search", query="how often are databases copied?") == {
        "ok": True,
        "results": [
            {
                "file_name": "guide.md",
                "line_range": [5, 7],
                "section": "Backups",
                "updated_at": ANY,
                "author": {"user": "owner", "via": ANY},
                "snippet": "We copy the database every night.",
            },
            {
                "note_id": note,
                "title": "Monday",
                "line_range": [1, 1],
                "updated_at": ANY,
                "author": {"user": "owner", "via": ANY},
                "snippet": "Ask Dana about the database.",
            },
        ],
        "meaning": False,
    }
    (row,) = agent.ok("search", query="directories")["results"]
    assert (row["symbol"], row["line_range"]) == ("Users.getUserName", [5, 7])
    assert names(agent, "database", scope="notes") == names(agent, "monday") == [note]
    assert names(agent, "database", scope="files") == names(agent, "database", file_pattern="*.md") == ["guide.md"]
    assert "selects no file" in agent.ok("search", query="database", file_pattern="*.rs")["hint"]


@on_sqlite
def test_words_match_in_their_other_forms(agent):
    cases = {
        "def getUserName(): pass": "user_name",
        "MAX_RETRY_COUNT = 3": "maxRetries",
        "class HTTPServer": "servers",
        "ובגיבויים שמרנו הכול": "גיבוי",
        "שָׁלוֹם": "שלום",
        "מכתבים ישנים": "המכתב",
        'הדו"ח מוכן': "דו״ח",
        "我们每天晚上备份数据库": "如何备份",
        "Un CAFÉ à Straße": "cafe strasse",
        "Резервные копии": "копия",
        "हिन्दी किताब": "किताब",
        json.dumps({"title": "תקציב שנתי"}): "התקציב",
    }
    for number, text in enumerate(cases):
        agent.save(f"{number}.txt", text)
    assert [names(agent, query, limit=1) for query in cases.values()] == [[f"{n}.txt"] for n in range(len(cases))]


@on_sqlite
def test_names_descriptions_and_tags_count(agent):
    agent.save("ops/rollback-plan.txt", "1", description="For emergencies", tags=["pager"])
    agent.save("other.txt", "text")
    for query in ("rollback", "emergency", "pagers"):
        assert names(agent, query) == ["ops/rollback-plan.txt"]


@on_sqlite
def test_a_long_file_answers_once_with_the_lines_and_the_snippet_of_the_match(agent):
    filler = [f"Line {number} says nothing new about the weather." for number in range(3_000)]
    agent.save("long.txt", "\r\n".join([*filler[:2_000], "The zebra escaped.", *filler[2_000:]]))
    agent.save("short.txt", "Fine weather.")
    long, short = agent.ok("search", query="weather zebra")["results"]
    first, last = long["line_range"]
    assert first <= 2_001 <= last < first + 25
    assert "The zebra escaped." in long["snippet"]
    assert short["file_name"] == "short.txt"


@on_sqlite
def test_the_small_keys_of_a_large_data_file_stay_together(agent):
    for name, count in (("few.yaml", 10), ("many.yaml", 1_000)):
        agent.save(name, "".join(f"key{number}: value\n" for number in range(count)) + "animal: walrus\n")
    few, many = agent.ok("search", query="walrus")["results"]
    assert (few["symbol"], few["line_range"]) == ("animal", [11, 11])
    assert many["line_range"][0] < 990


def test_every_change_shows_in_the_next_search(agent):
    agent.save("a.txt", "walrus")
    note = agent.ok("create_note", file_name="a.txt", content="narwhal")["note"]["id"]
    assert set(names(agent, "walrus narwhal")) == {"a.txt", note}
    agent.ok("edit_file", file_name="a.txt", old_string="walrus", new_string="otter")
    assert (names(agent, "walrus"), names(agent, "otter")) == ([], ["a.txt"])
    agent.ok("update_note", note_id=note, content="beluga")
    assert (names(agent, "narwhal"), names(agent, "beluga")) == ([], [note])
    agent.ok("rename_file", file_name="a.txt", new_name="seal.txt")
    assert names(agent, "seal") == ["seal.txt"]
    agent.ok("delete_file", file_name="seal.txt")
    assert names(agent, "otter beluga") == []
    agent.ok("restore_file", file_name="seal.txt")
    assert set(names(agent, "otter beluga")) == {"seal.txt", note}
    agent.ok("delete_note", note_id=note)
    assert names(agent, "otter beluga") == ["seal.txt"]


@on_sqlite
@pytest.mark.slow
def test_two_processes_share_one_index(agent, settings):
    with forked_stdio(settings) as other:
        for number, (writer, reader) in enumerate([(agent, other), (other, agent)] * 2):
            writer.save(f"{number}.txt", "walrus")
            assert len(names(reader, "walrus")) == len(names(writer, "walrus")) == number + 1
    assert len(list(settings.home.glob("search/users/*/ranked/*/passages"))) == 1


@on_sqlite
def test_a_wide_pattern_finds_its_files_however_many_others_rank_higher(agent, monkeypatch):
    monkeypatch.setattr(scoring, "MANY_IDS", 0)
    monkeypatch.setattr(ranker, "CANDIDATES", 1)
    for number in range(3):
        agent.save(f"old/{number}.txt", "walrus walrus")
    agent.save("new.txt", "A walrus, among other words.")
    for sifted in (2, 20):
        monkeypatch.setattr(scoring, "SIFTED", sifted)
        assert names(agent, "walrus", file_pattern="!old/", limit=1) == ["new.txt"]


@on_sqlite
def test_a_search_does_not_wait_for_the_merge_that_it_starts(agent, monkeypatch):
    answered, finish = threading.Event(), word_index._finish
    waited = []
    monkeypatch.setattr(word_index, "_finish", lambda held: (waited.append(answered.wait(5)), finish(held)))
    agent.save("a.txt", "walrus")
    assert names(agent, "walrus") == ["a.txt"]
    answered.set()
    agent.save("b.txt", "otter")
    assert names(agent, "otter") == ["b.txt"]
    assert waited[0]


@on_sqlite
def test_a_query_is_never_syntax(agent):
    agent.save("a.txt", "walrus")
    for query in ('"walrus', "NOT walrus", "-walrus", "id:1 OR (walrus*", "walrus\n\0^2 ~[", "walrus AND otter"):
        assert names(agent, query) == ["a.txt"]
    assert agent.ok("search", query="*:*")["results"] == []
    assert agent.call("search", query="x" * 1_001)["error"] == "query_too_long"
    assert agent.call("search", query="a", repo="r", scope="files")["error"] == "scope_and_repo"


def overwrite(path):
    data = path.read_bytes()
    path.write_bytes(bytes(len(data) // 2) + data[len(data) // 2 :])


@on_sqlite
def test_a_damaged_or_deleted_index_is_rebuilt(agent, settings):
    agent.save("a.txt", "walrus")
    damages = {
        "*/passages/*.term": overwrite,
        "*/documents/*.idx": overwrite,
        "*/passages/*.store": lambda path: path.write_bytes(b""),
        "*/documents/*.fast": lambda path: path.unlink(),
        "*/passages/meta.json": overwrite,
        "*/passages": shutil.rmtree,
        "[0-9]-*": shutil.rmtree,
    }
    for pattern, damage in damages.items():
        assert names(agent, "walrus") == ["a.txt"]
        (path,) = settings.home.glob(f"search/users/*/ranked/{pattern}")
        damage(path)
    assert names(agent, "walrus") == ["a.txt"]


@on_sqlite
def test_an_index_that_outlasts_the_call_answers_from_what_it_has_and_is_finished_later(agent, runtime, monkeypatch):
    for number in range(3):
        agent.save(f"{number}.txt", "walrus")
    # The time is up after one batch, of one document.
    update = word_index.WordIndex.update
    with monkeypatch.context() as patch:
        patch.setattr(ranking, "INDEXING_SECONDS", 1e9)
        patch.setattr(word_index, "BATCH_SECONDS", 0)
        clock = type("Clock", (), {"monotonic": lambda: 0})
        patch.setattr("codekeeper.search.ranked_index.time", clock)

        def last_batch(*arguments):
            clock.monotonic = lambda: 1e18
            return update(*arguments)

        patch.setattr(word_index.WordIndex, "update", last_batch)
        answer = agent.ok("search", query="walrus")
        assert len(answer["results"]) == 1
        assert answer["warning"].startswith("2 documents are not indexed yet")
    runtime.index_upkeep.take_turns()
    monkeypatch.delattr(word_index.WordIndex, "update")
    assert len(names(agent, "walrus")) == 3


def test_a_purge_empties_the_index(agent, cli, settings):
    def traces():
        return [name for name, data in tree(settings.home / "search").items() if b"zq7kw" in data]

    agent.save("kept.txt", "walrus")
    agent.save("gone.txt", "zq7kw")
    assert len(names(agent, "zq7kw walrus")) == 2
    agent.ok("delete_file", file_name="gone.txt")
    assert names(agent, "zq7kw") == []
    assert traces()
    cli.ok("purge", "--yes")
    assert traces() == []
    assert names(agent, "zq7kw walrus") == ["kept.txt"]


def test_a_repository_is_searched_at_its_default_branch_without_secrets(agent, mirrors):
    hidden = {".env": "walrus", "node_modules/a/index.js": "walrus", "logo.png": b"\0walrus"}
    mirrors.add({"users.py": CODE, "zoo.md": "walrus", "keys.txt": "walrus", **hidden})
    assert names(agent, "user name", repo="r") == ["users.py"]
    assert set(names(agent, "walrus env", repo="r")) == {"keys.txt", "zoo.md"}
    assert names(agent, "walrus", repo="r", file_pattern="*.md") == ["zoo.md"]
    mirrors.admin.change("r", hide=["keys.txt"])
    mirrors.push({"zoo.md": "otter", "new.md": "walrus"})
    assert names(agent, "walrus", repo="r") == ["new.md"]


@on_sqlite
def test_a_note_is_hidden_with_its_repository(connect, mirrors):
    dana = connect("dana")
    mirrors.add({"a.md": "text"})
    mirrors.admin.share("r", ["dana"])
    note = dana.ok("create_repo_note", repo_name="r", repo_path="a.md", content="walrus")["note"]["id"]
    assert names(dana, "walrus") == [note]
    mirrors.admin.share("r", ["dana"], shared=False)
    assert names(dana, "walrus") == []


@on_sqlite
def test_a_connection_searches_only_its_toolsets(agent, connect):
    agent.save("a.txt", "walrus")
    note = board_note(agent, "walrus")
    files, notes = (connect(toolsets=frozenset({toolset})) for toolset in ("files", "notes"))
    assert (names(files, "walrus"), names(notes, "walrus")) == (["a.txt"], [note])
    for refused in ({"scope": "notes"}, {"repo": "r"}):
        assert files.call("search", query="walrus", **refused)["error"] == "insufficient_scope"


@on_sqlite
def test_the_searches_that_want_every_word_name_this_one_when_they_find_nothing(agent):
    agent.save("a.txt", "walrus")
    assert "hint" not in agent.ok("search_code", query="walrus")
    for tool in ("search_code", "search_notes"):
        assert "codekeeper_search " in agent.ok(tool, query="where is the walrus")["hint"]


@on_sqlite
@pytest.mark.one_format
def test_eight_brief_results_are_small(agent, connect):
    for number in range(9):
        agent.save(f"notes/2026/פגישה-{number}.md", "# סיכום הפגישה השבועית\n\n" + "דיברנו על הגיבוי של המערכת. " * 30)
    brief = connect(answers="brief")
    assert len(brief.ok("search", query="גיבוי")["results"]["rows"]) == 8
    assert brief.last_bytes < 2_500


@on_sqlite
def test_search_fits_in_the_worst_case(small, described, mirrors):
    text = f"# {worst.QUOTES}\n" + "needle \x01" * 200
    for number in range(7):
        described(f"{number}{worst.NAME[1:]}", text, worst.DESCRIPTION, worst.TAGS)
    board_note(small, text, title='"' * 80)
    rows = small.rows("results", "search", query="needle" + '"' * 994)
    assert len({json.dumps(row) for row in rows}) == 8
    assert small.call("search", query=f"needle{worst.QUERY[6:]}", scope="files")["error"] == "query_too_long"
    mirrors.add_the_worst({PATH: text})
    (row,) = small.ok("search", query=f"needle{worst.QUERY[6:]}", repo=NAME)["results"]
    assert "needle" in str(small.call("get_repo_file", repo=NAME, path=row["path"], lines=row["line_range"]))
