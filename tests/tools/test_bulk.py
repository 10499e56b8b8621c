"""Writes to many files at once."""

import json
import random
import re
from concurrent.futures import ThreadPoolExecutor
from unittest.mock import ANY

import pytest

from codekeeper import limits
from tests import worst

on_sqlite = pytest.mark.database("sqlite")
WORDS = ["cat", "Cat", "cats", "concat", "שלום", "ושלום", "a.b", "axb", "\\1", "é", " ", " ", "\n"]
PATTERNS = [(r"c(a)(t)", r"\2\1"), (r"^cat", ""), (r"\w+$", r"<\g<0>>"), (r"\bשלום", "היי"), (r"a.b", r"\n")]


def save_all(agent, texts):
    agent.ok("edit_files", files=[{"file_name": name, "code": text} for name, text in texts.items()])


def everything(agent):
    return {name: agent.text(name) for name in agent.rows("names", "list_files", names_only=True)}


class TestReplace:
    def test_every_occurrence_is_replaced_with_one_version_for_each_file(self, agent):
        save_all(agent, {"a.md": "fox fox", "b.py": "fox", "c.md": "dog", "d.md": "Fox"})
        answer = agent.ok("replace_in_files", old_string="fox", new_string=r"\1", file_pattern="*.md")
        assert answer == {"ok": True, "replacements": 2, "counts": {"a.md": 2}, "change_id": ANY}
        assert everything(agent) == {"a.md": r"\1 \1", "b.py": "fox", "c.md": "dog", "d.md": "Fox"}
        assert [file["version"] for file in agent.ok("list_files")["files"]] == [2, 1, 1, 1]

    @on_sqlite
    def test_the_result_equals_pythons(self, agent):
        choose = random.Random(3)
        for round in range(40):
            texts = {f"{round}/{n}": "." + "".join(choose.choices(WORDS, k=40)) for n in range(3)}
            save_all(agent, texts)
            regex, caseless, whole_word = (choose.random() < 0.35 for _ in range(3))
            old, new = choose.choice(PATTERNS) if regex else choose.sample(WORDS, 2)
            pattern = old if regex else re.escape(old)
            pattern = re.compile(rf"(?<!\w)(?:{pattern})(?!\w)" if whole_word else pattern, re.M | re.I * caseless)
            done = {name: pattern.subn(new if regex else new.replace("\\", r"\\"), t) for name, t in texts.items()}
            options = {"regex": regex, "case_sensitive": not caseless, "whole_word": whole_word}
            answer = agent.call(
                "replace_in_files", old_string=old, new_string=new, file_pattern=f"{round}/*", **options
            )
            assert answer.get("counts", {}) == {name: count for name, (_, count) in done.items() if count}, (old, new)
            assert {name: agent.text(name) for name in texts} == {name: text for name, (text, _) in done.items()}
            if not any(options.values() if caseless else (regex, whole_word)) and not caseless:
                assert all(done[name][0] == text.replace(old, new) for name, text in texts.items())

    @on_sqlite
    @pytest.mark.parametrize("regex", [False, True])
    def test_line_ends_and_a_bom_stay(self, agent, regex):
        save_all(agent, {"dos": "\ufeffa\r\nb\r\n", "unix": "a\nb\n"})
        agent.ok("replace_in_files", old_string="^a\nb$" if regex else "a\nb", new_string="c\nd", regex=regex)
        assert everything(agent) == {"dos": "\ufeffc\r\nd\r\n", "unix": "c\nd\n"}

    @on_sqlite
    def test_patterns_mean_what_they_do_in_a_search(self, agent):
        cases = [
            ('f"row_{i}" row_count', "row_{i}", "row_{n}", 'f"row_{n}" row_count'),
            ("א a.b axb", r"\x{5d0} \Qa.b\E", "-", "- axb"),
            ("v=1\r\nv=2\nv=3\r\n", "^v=.*", "v=9", "v=9\r\nv=9\nv=9\r\n"),
            ("fox\r\nfox\nfox", "fox$", "hen", "hen\r\nhen\nhen"),
            ("a=1\r\nb\r\n", "a=.*", r"C:\\root", "C:\\root\r\nb\r\n"),
            ("\u1112\u1161\u11ab\u1100\u1173\u11af", "\u1112\u1161\u11ab\u1100\u1173\u11af", "-", "-"),
            ("İSTANBUL ISTANBUL", "(?i)istanbul", "-", "İSTANBUL -"),
        ]
        for name, (text, old, new, result) in enumerate(cases):
            agent.save(f"{name}", text)
            agent.ok("replace_in_files", old_string=old, new_string=new, regex=True, file_pattern=f"{name}")
            assert agent.text(f"{name}") == result
        for new in (r"\0", r"\ud800"):
            refusal = agent.call("replace_in_files", old_string="hen", new_string=new, regex=True)
            assert refusal["error"] == "invalid_pattern"

    @on_sqlite
    def test_another_spelling_is_replaced_too_and_a_glob_is_composed(self, agent):
        save_all(agent, {"a": "שלום שָׁלוֹם", "café/b": "שלום"})
        call = {"old_string": "שלום", "new_string": "היי", "case_sensitive": False, "file_pattern": "!cafe\u0301/"}
        answer = agent.ok("replace_in_files", **call)
        assert (answer["counts"], agent.text("a")) == ({"a": 2}, "היי היי")

    @on_sqlite
    def test_a_note_stays_on_its_line_when_a_pattern_adds_its_twin(self, agent):
        agent.save("a", "a\r\nfox\r\nb\r\n")
        agent.ok("create_note", file_name="a", content="here", line=2)
        agent.ok("replace_in_files", old_string="^a$", new_string="a\nfox", regex=True)
        assert agent.ok("list_notes", file_name="a")["notes"][0]["line_start"] == 3

    @on_sqlite
    def test_a_dry_run_shows_some_lines_and_writes_nothing(self, agent):
        save_all(agent, {"a": "one\nred fox\n"})
        assert agent.ok("replace_in_files", old_string="fox", new_string="hen", dry_run=True) == {
            "ok": True,
            "replacements": 1,
            "counts": {"a": 1},
            "dry_run": True,
            "sample": [{"file_name": "a", "line": 2, "snippet": "red hen"}],
        }
        assert agent.text("a") == "one\nred fox\n"

    @on_sqlite
    def test_a_refusal_changes_no_file(self, agent, monkeypatch):
        save_all(agent, before := {"a": "fox", "b": "fox " * 3_000})

        def refusal(**more):
            return agent.call("replace_in_files", **{"old_string": "fox", "new_string": "hen"} | more)

        assert refusal(expected_count=2).items() >= {"error": "count_mismatch", "counts": {"a": 1, "b": 3_000}}.items()
        assert refusal(old_string="dog")["error"] == "no_match"
        assert "selects no" in refusal(file_pattern="*.md")["hint"]
        assert refusal(new_string="x" * 1_000_000)["error"] == "code_too_large"
        assert refusal(old_string="(", regex=True)["error"] == "invalid_pattern"
        assert refusal(new_string=r"\2", regex=True)["error"] == "invalid_pattern"
        assert r"\x24" in refusal(old_string="f(o)x", new_string="$1", regex=True)["hint"]
        dollar = refusal(old_string="f(o)x", new_string=r"\x241", regex=True, dry_run=True)
        assert dollar["sample"][0]["snippet"] == "$1"
        monkeypatch.setattr(limits, "BULK_FILES", 1)
        assert refusal().items() >= {"error": "too_many_files", "max": 1}.items()
        assert everything(agent) == before

    @on_sqlite
    def test_notes_follow_their_lines_and_broken_data_is_named(self, agent):
        save_all(agent, {"a.json": '{"fox":\n1}', "b": "fox\nnoted"})
        agent.ok("create_note", file_name="b", content="here", line=2)
        assert agent.ok("replace_in_files", old_string="fox", new_string='"\n')["warning"].startswith("a.json: ")
        assert [note["line_start"] for note in agent.ok("list_notes", file_name="b")["notes"]] == [3]

    def test_it_loses_nothing_of_other_writers(self, connect):
        replacer, *appenders = (connect() for _ in range(3))
        save_all(replacer, dict.fromkeys("ab", "word0\n"))

        def append(agent, name):
            for number in range(15):
                agent.ok("append_file", file_name=name, content=f"{number}\n")

        with ThreadPoolExecutor() as pool:
            running = [pool.submit(append, *job) for job in zip(appenders, "ab", strict=True)]
            for n in range(10):
                replacer.ok("replace_in_files", old_string=f"word{n}", new_string=f"word{n + 1}", expected_count=2)
            [each.result() for each in running]
        assert everything(replacer) == dict.fromkeys("ab", "word10\n" + "".join(f"{n}\n" for n in range(15)))

    @on_sqlite
    def test_replace_in_files_fits_in_the_worst_case(self, small):
        for number in range(6):
            small.save(f"{worst.NAME[:-1]}{number}", f"{worst.QUERY}fox")
        for options in ({"expected_count": 1}, {"dry_run": True}, {}):
            answer = small.call("replace_in_files", old_string="fox", new_string="hen", **options)
            assert (answer["replacements"], answer["file_count"], answer["truncated"]) == (6, 6, True)
        assert "codekeeper_list_files" in answer["hint"]

    @on_sqlite
    def test_a_dry_run_of_many_files_keeps_a_sample_of_up_to_half_the_budget(self, small):
        save_all(small, {f"{'a' * 250}/{'b' * 250}/{number:0100}": "fox" for number in range(20)})
        answer = small.ok("replace_in_files", old_string="fox", new_string="hen", dry_run=True)
        assert (answer["truncated"], "codekeeper_grep_files" in answer["hint"]) == (True, True)
        assert 8_000 / 3 < len(json.dumps(answer["sample"])) < 8_000 / 2


class TestEditFiles:
    def test_new_files_and_edits_go_together_or_not_at_all(self, agent):
        guard = {"expected_content_sha256": agent.save("whole", "old")["content_sha256"]}
        agent.save("part", "old")
        edit = {"file_name": "part", "edits": [{"old_string": "old", "new_string": "new"}]}
        items = [{"file_name": "made", "code": "new"}, edit, {"file_name": "whole", "code": "new"}]
        assert agent.call("edit_files", files=items).items() >= {"error": "file_exists", "file_index": 2}.items()
        items[2] |= guard
        assert agent.ok("edit_files", files=items, dry_run=True)["diff"].count("\n+new") == 3
        assert everything(agent) == {"part": "old", "whole": "old"}
        agent.ok("edit_files", files=items)
        assert everything(agent) == dict.fromkeys(("made", "part", "whole"), "new")


class TestFolders:
    def test_a_folder_moves_with_its_history_and_notes(self, agent):
        save_all(agent, {"a/x": "1", "a/a/x": "2", "ab": "3"})
        agent.ok("create_note", file_name="a/x", content="mine")
        assert agent.ok("rename_file", file_name="a/", new_name="a/a/") == {
            "ok": True,
            "file_count": 2,
            "links_updated": 0,
            "change_id": ANY,
        }
        assert everything(agent) == {"a/a/a/x": "2", "a/a/x": "1", "ab": "3"}
        assert agent.ok("list_notes", file_name="a/a/x")["notes"][0]["content"] == "mine"
        agent.ok("rename_file", file_name="a/a/", new_name="/")
        assert everything(agent) == {"a/x": "2", "ab": "3", "x": "1"}

    @on_sqlite
    def test_a_file_moves_into_a_folder(self, agent):
        agent.save("a/x", "1")
        assert agent.ok("rename_file", file_name="a/x", new_name="b/c/")["file"]["file_name"] == "b/c/x"
        assert agent.ok("rename_file", file_name="b/c/x", new_name="/")["file"]["file_name"] == "x"

    def test_one_taken_name_stops_the_whole_move(self, agent):
        save_all(agent, before := {"a/x": "1", "a/y": "2", "b/y": "3"})
        answer = agent.call("rename_file", file_name="a/", new_name="b/")
        assert (answer["error"], answer["names"]) == ("file_exists", ["b/y"])
        assert everything(agent) == before

    def test_a_restore_brings_back_what_the_last_deletion_took(self, agent):
        save_all(agent, {"a/earlier": "1", "a/x": "2", "a/b/y": "3", "ab": "4"})
        agent.ok("delete_file", file_name="a/earlier")
        assert agent.ok("delete_file", file_name="a/") == {"ok": True, "file_count": 2, "change_id": ANY}
        assert agent.ok("list_files")["total"] == 1
        assert agent.ok("restore_file", file_name="a/") == {"ok": True, "file_count": 2, "change_id": ANY}
        assert everything(agent) == {"a/b/y": "3", "a/x": "2", "ab": "4"}

    @on_sqlite
    def test_what_a_folder_cannot_have_is_refused(self, agent):
        sha256 = agent.save("a/x", "1")["content_sha256"]
        assert agent.call("delete_file", file_name="a/", expected_content_sha256=sha256)["error"] == "hash_of_folder"
        assert agent.call("restore_file", file_name="a/", version=1)["error"] == "version_of_folder"
        assert agent.call("restore_file", file_name="a/")["error"] == "not_in_trash"
        assert agent.call("delete_file", file_name="b/")["error"] == "not_found"
        assert agent.call("delete_file", file_name="/")["error"] == "invalid_file_name"
        assert "end its name with /" in agent.call("delete_file", file_name="a")["hint"]
        assert everything(agent) == {"a/x": "1"}


class TestNames:
    def test_names_are_relative_and_deeper_ones_fold(self, agent):
        save_all(agent, dict.fromkeys(("v/b.md", "v/a.py", "v/s/c.md", "v/s/t/d.md", "w"), "-"))
        listed = {"total": 4, "names": ["a.py", "b.md", "s/c.md", "s/t/d.md"]}
        assert agent.ok("list_files", prefix="v/", names_only=True) == listed | {"prefix": "v/"}
        folded = {"total": 3, "prefix": "v/", "names": ["b.md"], "folders": {"s/": 2}}
        assert agent.ok("list_files", prefix="v/", depth=1, file_pattern="*.md") == folded
        rows = agent.rows("files", "list_files", file_pattern="*.md,!t/", per_page=1)
        assert [row["file_name"] for row in rows] == ["v/s/c.md", "v/b.md"]
        assert "selects no file" in agent.ok("list_files", file_pattern="*.rs")["hint"]

    @on_sqlite
    @pytest.mark.parametrize("depth", [0, 4])
    def test_long_names_come_in_pages(self, small, depth):
        save_all(small, dict.fromkeys(names := [f"{n}{worst.NAME[1:]}" for n in range(8)], "-"))
        pages = small.follow(small.ok("list_files", names_only=True, depth=depth))
        listed = [name for page in pages for name in (*page["names"], *page.get("folders", ()))]
        assert listed == [name.rpartition("/")[0] + "/" if depth else name for name in names]
