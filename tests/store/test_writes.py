"""What the write path holds to by itself, since pages, commands and imports come to it without a tool's checks."""

import json
import sqlite3
from contextlib import closing
from dataclasses import replace
from datetime import UTC, datetime, timedelta

import pytest
from sqlalchemy import delete, select

from codekeeper import limits
from codekeeper.refusal import Refusal
from codekeeper.store import events, note_versions, note_writes, retries, schema, writes
from codekeeper.store.database import Author
from codekeeper.store.engine import STORE_FILE
from codekeeper.store.files import content_of
from codekeeper.store.guard import UNGUARDED, Guard
from codekeeper.store.labels import Labels
from codekeeper.store.note_fields import NoteFields
from codekeeper.store.notes import Target, find_note
from codekeeper.store.revisions import check_guard, replace_with, revise, sized

pytestmark = pytest.mark.database("sqlite")

LONG_AGO = datetime(2020, 1, 1, tzinfo=UTC)


@pytest.fixture
def writer(runtime, user):
    with runtime.store.writing(Author(user().id, "test")) as writer:
        yield writer


def refusal_of(function, *arguments, **options):
    with pytest.raises(Refusal) as caught:
        function(*arguments, **options)
    return caught.value


def saved_over(writer, file, text, *labels):
    return writes.commit(writer, revise(writer, file, replace_with(text), UNGUARDED), *labels)


def last_replaced(writer):
    previous = writer.connection.scalar(select(schema.events.c.previous).order_by(schema.events.c.number.desc()))
    return previous and json.loads(previous)


def test_a_hash_is_64_hex_digits_in_either_case_and_a_merge_needs_one():
    guard = Guard.parse("A" * 64)
    assert (guard.admits("a" * 64), guard.admits("b" * 64), guard.merge) == (True, False, False)
    assert Guard.parse(None).admits("b" * 64)
    assert Guard.parse("a" * 64, merge=True).merge
    assert refusal_of(Guard.parse, "a" * 65).code == "invalid_expected_content_sha256"
    assert refusal_of(Guard.parse, None, merge=True).code == "merge_without_hash"


def test_labels_are_tidied_and_may_reach_their_limits():
    assert Labels.parse() == Labels()
    assert Labels.parse(language=" Go ", tags=[" e\u0301 ", "", "\u00e9"]) == Labels("go", None, ("\u00e9",))
    tags = tuple(f"{n:0{limits.TAG_CHARS}}" for n in range(limits.TAGS))
    assert Labels.parse(description="d" * 500, tags=tags) == Labels(None, "d" * 500, tags)
    assert refusal_of(Labels.parse, description="d" * 501).details == {"max_chars": 500, "actual_chars": 501}
    for bad in ([*tags, "more"], [tags[0] + "x"], ["a\nb"]):
        assert refusal_of(Labels.parse, tags=bad).details["problems"][0]["loc"] == ["tags"]


def test_a_file_may_reach_its_limit_in_bytes(monkeypatch):
    monkeypatch.setattr(limits, "FILE_BYTES", 4)
    assert [sized(text).text for text in ("abcd", "אב")] == ["abcd", "אב"]
    assert {refusal_of(sized, text).code for text in ("abcde", "אבc")} == {"code_too_large"}


def test_a_conflict_says_whether_a_merge_was_tried(writer):
    first = writes.create(writer, "a", "one")
    file = saved_over(writer, first, "two")
    plain, merged = (
        refusal_of(revise, writer, file, replace_with("three"), Guard(first.sha256, merge)) for merge in (False, True)
    )
    assert ("overlaps" in plain.hint, "overlaps" in merged.hint) == (False, True)
    assert refusal_of(check_guard, writer, file, Guard(first.sha256)).details == plain.details == merged.details


def test_a_key_is_remembered_to_the_end_of_its_day_and_then_free(writer):
    key = retries.RetryKey(writer.user_id, "token", "key", "request")
    assert retries.first_answer(writer, key) is None
    retries.keep_answer(writer, key, "first")
    assert refusal_of(retries.first_answer, writer, replace(key, request_sha256="other")).code == "request_id_reused"
    assert retries.first_answer(replace(writer, now=writer.now + retries.LIFETIME), key) == "first"
    later = replace(writer, now=writer.now + retries.LIFETIME + timedelta(seconds=1))
    assert retries.first_answer(later, key) is None
    retries.keep_answer(later, key, "second")
    assert retries.first_answer(later, key) == "second"


def test_a_change_made_at_a_moment_is_not_before_it(writer):
    writes.create(writer, "a", "x")
    moments = (writer.now, writer.now + timedelta(seconds=1))
    assert [events.last_event_before(writer, moment) for moment in moments] == [0, 1]


def test_an_event_keeps_what_no_version_does_and_can_be_read(writer):
    file = writes.create(writer, "a", "x", Labels(description="תיאור"))
    file = saved_over(writer, file, "y")
    assert last_replaced(writer) is None
    saved_over(writer, file, "z", Labels(description="new"))
    assert last_replaced(writer) == {"description": "תיאור"}
    assert '{"description": "תיאור"}' in writer.connection.scalars(select(schema.events.c.previous)).all()


def test_a_text_is_unpacked_once_and_a_lost_version_is_named_as_damage(writer):
    file = writes.create(writer, "a", "text")
    writer.contents.clear()
    assert content_of(writer, file) is content_of(writer, file)
    writer.connection.execute(delete(schema.versions))
    writer.contents.clear()
    assert "Version 1 is damaged" in refusal_of(content_of, writer, file).hint


def test_a_failure_of_the_store_is_named_and_logged_by_its_code(runtime, settings, caplog):
    with closing(sqlite3.connect(settings.home / STORE_FILE)) as connection:
        connection.execute("ALTER TABLE users RENAME TO elsewhere")
    assert "(SQLITE_ERROR)" in refusal_of(runtime.store.ping).hint
    assert [(record.message, record.cause) for record in caplog.records] == [("storage_unavailable", "SQLITE_ERROR")]


class TestNotes:
    @pytest.fixture
    def file(self, writer):
        return writes.create(writer, "a", "one\ntwo\nthree\n")

    @pytest.fixture
    def note(self, writer, file):
        return note_writes.create_note(writer, Target(file_key=file.key), "1\n2\n3\n", NoteFields(line=2))

    def test_an_imported_note_keeps_its_times(self, writer, note):
        times = {"created_at": LONG_AGO, "updated_at": LONG_AGO + timedelta(days=1)}
        imported = note_writes.create_note(writer, note.target, "old", **times)
        assert imported == replace(imported, **times)

    def test_a_full_target_takes_no_new_note_and_none_from_the_trash(self, writer, note, monkeypatch):
        monkeypatch.setattr(limits, "NOTES_PER_TARGET", 1)
        assert refusal_of(note_writes.create_note, writer, note.target, "x").code == "too_many_notes"
        trashed = note_writes.trash_note(writer, note)
        note_writes.create_note(writer, note.target, "x")
        assert refusal_of(note_writes.restore_note, writer, trashed).code == "too_many_notes"

    def test_the_same_text_makes_no_version_and_the_event_keeps_the_fields_that_changed(self, writer, note):
        assert note_writes.restore_note(writer, note, version=1) is note
        assert note_writes.update_note(writer, note, "1\n2\n3\n", NoteFields(color="pink")).version == 1
        assert last_replaced(writer) == {"color": note.color}

    def test_only_a_new_line_ends_being_orphaned(self, writer, file, note):
        saved_over(writer, file, "one\nthree\n")
        note = note_writes.update_note(writer, find_note(writer, note.id), fields=NoteFields(color="pink"))
        assert note.is_orphaned
        assert not note_writes.update_note(writer, note, fields=NoteFields(line=1)).is_orphaned

    def test_a_conflict_shows_one_line_round_each_change(self, writer, note):
        edited = note_writes.update_note(writer, note, "1\n2\nIII\n")
        changes = refusal_of(note_writes.check_guard, writer, edited, Guard(note.sha256)).details["changes"]
        assert changes.endswith("@@\n 2\n-3\n+III\n")

    def test_a_note_that_is_purged_during_a_read_is_not_found(self, writer, note):
        writer.connection.execute(delete(schema.note_versions))
        assert refusal_of(note_versions.text_of, writer, note).code == "not_found"
        assert refusal_of(note_versions.at_version, writer, note, 1).code == "not_found"
