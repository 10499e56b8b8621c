import pytest
from hypothesis import given
from hypothesis import strategies as st

from tests.rows import count, statements

TEXT = "import os\n\ndef deploy(stage):\n    run(stage)\n"

on_sqlite = pytest.mark.database("sqlite")


class Noted:
    """A file with a note on one line."""

    def __init__(self, agent, text, line, name="a.py"):
        self.agent, self.name = agent, name
        self.file = agent.save(name, text)
        self.id = agent.ok("create_note", file_name=name, content="note", line=line)["note"]["id"]

    @property
    def line(self):
        """None while the note is orphaned."""
        note = self.agent.ok("get_note", note_id=self.id)["note"]
        return None if note.get("orphaned") else note["line_start"]

    def write(self, text):
        guarded = {"file_name": self.name, "expected_content_sha256": self.file["content_sha256"]}
        # save_file refuses an empty text.
        tool, new = ("save_file", {"code": text}) if text else ("replace_part", {"lines": [1, 99], "content": ""})
        if text or self.file["file_size"]:
            self.file = self.agent.ok(tool, **guarded, **new)["file"]

    def save(self, text):
        self.write(text)
        return self.line


def test_a_note_follows_its_line_when_it_is_shifted_edited_and_moved(agent):
    noted = Noted(agent, TEXT, 3)
    assert noted.save("# top\n" + TEXT) == 4
    assert noted.save(TEXT.replace("(stage):", "(stage, force):")) == 3
    assert noted.save("def deploy(stage, force):\nimport os\n\n    run(stage)\n") == 1


@pytest.mark.parametrize("between", ["", "\n## Tuesday\n- call\n"])
def test_a_note_stays_on_a_task_that_is_ticked_while_the_same_task_is_added_elsewhere(agent, between):
    noted = Noted(agent, f"## Monday\n- [ ] standup\n{between}", 2)
    assert noted.save(f"## Monday\n- [x] standup\n{between}\n## Wednesday\n- [ ] standup\n") == 2


def test_a_note_stays_on_a_reworded_line_when_its_old_words_are_added_elsewhere(agent):
    noted = Noted(agent, "## Monday\n- standup\n## Tuesday\n- call\n", 2)
    assert noted.save("## Monday\n- standup, late\n## Tuesday\n- call\n## Wednesday\n- standup\n") == 2


def test_a_note_whose_line_is_gone_never_settles_on_a_common_line(agent):
    rest = "## Tuesday\n- call\n- [x] standup\n- lunch\n## Wednesday\n- [ ] standup\n"
    noted = Noted(agent, "## Monday\n- [ ] standup\n## Tuesday\n- call\n- [x] standup\n- lunch\n", 2)
    assert noted.save(f"## Monday\n{rest}") is None
    assert noted.save(f"## Monday\n{rest}## Thursday\n- [ ] standup\n") is None


def test_an_orphan_gets_its_line_back_when_that_returns_anywhere(agent):
    noted = Noted(agent, TEXT, 3)
    assert noted.save("import os\n") is None
    assert noted.save("a\nb\nc\nimport os\n") is None
    assert noted.save("a\nb\nc\nimport os\n    def deploy(stage):\r\n") == 5


@on_sqlite
def test_a_blank_line_comes_back_only_with_an_exact_undo(agent):
    noted = Noted(agent, TEXT, 2)
    assert noted.save(TEXT.replace("\n\n", "\n")) is None
    assert noted.save(TEXT.replace("\n\n", "\n") + "\n\n") is None
    assert noted.save(TEXT) == 2


@on_sqlite
def test_only_setting_a_line_ends_an_orphaning_and_it_may_be_the_same_one(agent):
    noted = Noted(agent, "a\nb\ngone\nc\n", 3)
    assert noted.save("a\nb\nc\n") is None
    assert agent.ok("update_note", note_id=noted.id, color="pink")["note"]["orphaned"]
    assert "orphaned" not in agent.ok("update_note", note_id=noted.id, line=3)["note"]
    assert noted.save("top\na\nb\nc\n") == 4


@on_sqlite
def test_a_trashed_note_comes_back_on_the_right_line(agent):
    noted = Noted(agent, TEXT, 3)
    agent.ok("delete_note", note_id=noted.id)
    noted.write("# top\n" + TEXT)
    assert agent.ok("restore_note", note_id=noted.id)["note"]["line_start"] == 4


@on_sqlite
@pytest.mark.slow
def test_a_note_is_on_its_line_whenever_the_file_has_it(agent):
    # No two of these are alike, so no line can be taken for an edit of another.
    words = [letter * 8 for letter in "abcdefgh"]
    names = (f"{number}.txt" for number in range(10_000))

    @given(st.lists(st.sets(st.sampled_from(words), min_size=1), min_size=1, max_size=5), st.randoms())
    def check(versions, random):
        noted, before = Noted(agent, "\n".join(words) + "\n", 4, next(names)), words
        for kept in versions:
            lines = random.sample(sorted(kept), len(kept))
            if words[3] not in kept:
                # New text in the line's place would count as the line, rewritten.
                lines = [word for word in before if word in kept]
            line, before = noted.save("".join(f"{word}\n" for word in lines)), lines
            assert line == (lines.index(words[3]) + 1 if words[3] in kept else None)

    check()


@on_sqlite
def test_a_file_without_line_notes_pays_one_indexed_query(agent, runtime):
    noted, sent = Noted(agent, TEXT, None), statements(runtime)
    noted.write("new")
    (statement,) = [each for each in sent if "notes" in each]
    with runtime.store.connect() as connection:
        plan = connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}").one()
    assert "USING INDEX notes_by_file" in plan[-1]


def test_purging_a_file_takes_its_notes_and_all_their_texts(agent, cli, runtime):
    Noted(agent, TEXT, 1)
    agent.ok("delete_file", file_name="a.py")
    cli.ok("purge", "--yes")
    assert [count(runtime, table) for table in ("files", "notes", "versions")] == [0, 0, 0]


SKIPPED = "@pytest.mark.skip\ndef test_{}():\n    pass\n\n\n"
HEAD = "import pytest\n\n\n"


@on_sqlite
@pytest.mark.parametrize("line_end", ["\n", "\r\n"])
@pytest.mark.parametrize("how", ["before", "around", "pairs", "lines", "whole"])
def test_a_note_stays_with_its_own_test_when_a_twin_of_its_line_comes_and_goes(agent, how, line_end):
    first, second = (SKIPPED.format(name) for name in "ab")
    noted = Noted(agent, (HEAD + second).replace("\n", line_end), 4)
    guarded = {"file_name": "a.py", "expected_content_sha256": noted.file["content_sha256"]}
    tool, arguments = {
        "before": ("edit_file", {"old_string": HEAD, "new_string": HEAD + first}),
        "around": ("edit_file", {"old_string": second, "new_string": first + second}),
        "pairs": (
            "multi_edit_file",
            {"edits": [{"old_string": HEAD, "new_string": HEAD + "?"}, {"old_string": "?", "new_string": first}]},
        ),
        "lines": ("replace_part", {"lines": [3, 3], "content": "\n" + first[:-1]}),
        "whole": ("save_file", {"code": (HEAD + first + second).replace("\n", line_end)}),
    }[how]
    noted.file = agent.ok(tool, **guarded, **arguments)["file"]
    assert agent.text("a.py") == (HEAD + first + second).replace("\n", line_end)
    assert noted.line == 9
    doomed = agent.ok("create_note", file_name="a.py", content="on the first", line=4)["note"]["id"]
    assert noted.save((HEAD + second).replace("\n", line_end)) == 4
    assert agent.ok("get_note", note_id=doomed)["note"]["orphaned"]


@on_sqlite
def test_an_edit_says_which_of_equal_lines_it_added_and_a_line_that_two_pairs_move_keeps_its_note(agent):
    noted = Noted(agent, "top\n" + "same\n" * 30 + "end\n", 16)
    agent.ok("edit_file", file_name="a.py", old_string="top\n", new_string="top\nsame\n")
    assert noted.line == 17
    agent.ok("edit_file", file_name="a.py", old_string="end\n", new_string="same\nend\n")
    assert noted.line == 17
    moved = Noted(agent, "one\ntwo\nthree\nfour\n", 1, "b.py")
    edits = [{"old_string": "one\n", "new_string": ""}, {"old_string": "four\n", "new_string": "four\none\n"}]
    agent.ok("multi_edit_file", file_name="b.py", edits=edits)
    assert moved.line == 4
