import pytest
from hypothesis import given
from hypothesis import strategies as st
from sqlalchemy import delete, event, func, select

from codekeeper.store import files, notes, schema, writes
from codekeeper.store.database import Author
from codekeeper.store.guard import UNGUARDED
from codekeeper.store.note_fields import NoteFields
from codekeeper.store.note_writes import create_note, restore_note, trash_note, update_note
from codekeeper.store.notes import Target
from codekeeper.store.revisions import replace_with, revise

TEXT = "import os\n\ndef deploy(stage):\n    run(stage)\n"


class Noted:
    """A file with a note on one line."""

    def __init__(self, writer, text, line, name="a.py"):
        self.writer = writer
        self.file = writes.create(writer, name, text)
        self.id = create_note(writer, Target.of_file(self.file), "note", NoteFields(line=line)).id

    @property
    def note(self):
        return notes.find_note(self.writer, self.id)

    def save(self, text):
        """The note's line afterwards, or None while it is orphaned."""
        self.file = writes.commit(self.writer, revise(self.writer, self.file, replace_with(text), UNGUARDED))
        return None if self.note.is_orphaned else self.note.line


@pytest.fixture
def writer(runtime, user):
    with runtime.store.writing(Author(user().id, "test")) as writer:
        yield writer


def test_a_note_follows_its_line_when_it_is_shifted_edited_and_moved(writer):
    noted = Noted(writer, TEXT, 3)
    assert noted.save("# top\n" + TEXT) == 4
    assert noted.save(TEXT.replace("(stage):", "(stage, force):")) == 3
    assert noted.save("def deploy(stage, force):\nimport os\n\n    run(stage)\n") == 1


def test_an_orphan_gets_its_line_back_when_that_returns_anywhere(writer):
    noted = Noted(writer, TEXT, 3)
    assert noted.save("import os\n") is None
    assert noted.save("a\nb\nc\nimport os\n") is None
    assert noted.save("a\nb\nc\nimport os\n    def deploy(stage):\r\n") == 5


@pytest.mark.database("sqlite")
def test_a_blank_line_comes_back_only_with_an_exact_undo(writer):
    noted = Noted(writer, TEXT, 2)
    assert noted.save(TEXT.replace("\n\n", "\n")) is None
    assert noted.save(TEXT.replace("\n\n", "\n") + "\n\n") is None
    assert noted.save(TEXT) == 2


@pytest.mark.database("sqlite")
def test_setting_the_same_line_again_ends_an_orphaning(writer):
    noted = Noted(writer, "a\nb\ngone\nc\n", 3)
    assert noted.save("a\nb\nc\n") is None
    update_note(writer, noted.note, fields=NoteFields(line=3))
    assert noted.save("top\na\nb\nc\n") == 4


@pytest.mark.database("sqlite")
def test_a_trashed_note_comes_back_on_the_right_line(writer):
    noted = Noted(writer, TEXT, 3)
    trash_note(writer, noted.note)
    noted.save("# top\n" + TEXT)
    assert restore_note(writer, noted.note).line == 4


@pytest.mark.database("sqlite")
def test_a_note_is_on_its_line_whenever_the_file_has_it(writer):
    # No two of these are alike, so no line can be taken for an edit of another.
    words = [letter * 8 for letter in "abcdefgh"]
    names = (f"{number}.txt" for number in range(10_000))

    @given(st.lists(st.sets(st.sampled_from(words), min_size=1), min_size=1, max_size=5), st.randoms())
    def check(versions, random):
        noted, before = Noted(writer, "\n".join(words) + "\n", 4, next(names)), words
        for kept in versions:
            lines = random.sample(sorted(kept), len(kept))
            if words[3] not in kept:
                # New text in the line's place would count as the line, rewritten.
                lines = [word for word in before if word in kept]
            line, before = noted.save("".join(f"{word}\n" for word in lines)), lines
            assert line == (lines.index(words[3]) + 1 if words[3] in kept else None)

    check()


@pytest.mark.database("sqlite")
def test_a_file_without_line_notes_pays_one_indexed_query(writer):
    noted, sent = Noted(writer, TEXT, None), []
    revision = revise(writer, noted.file, replace_with("new"), UNGUARDED)
    event.listen(writer.connection, "before_cursor_execute", lambda *call: sent.append(call[2:4]))
    writes.commit(writer, revision)
    ((statement, parameters),) = [call for call in sent if "notes" in call[0]]
    plan = writer.connection.exec_driver_sql(f"EXPLAIN QUERY PLAN {statement}", parameters).one()
    assert "USING INDEX notes_by_file" in plan[-1]


def test_deleting_a_files_row_takes_its_notes_and_their_texts(writer):
    noted = Noted(writer, TEXT, 1)
    writer.connection.execute(delete(schema.files))
    assert files.find_by_key(writer, noted.file.key) is None
    for table in (schema.notes, schema.note_versions):
        assert writer.connection.scalar(select(func.count()).select_from(table)) == 0
