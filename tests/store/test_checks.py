import pytest
from sqlalchemy import text

from codekeeper.store.admin.checks import find_damage
from codekeeper.store.content.versions import zstd
from codekeeper.store.database import STORE_FILE

OF_A = "subject = (SELECT key FROM files WHERE name = 'a.md')"
DAMAGE = {
    f"UPDATE versions SET frame = :other WHERE number = 2 AND {OF_A}": "a.md: version 2 does not have its recorded hash",
    f"UPDATE versions SET frame = :noise WHERE number = 3 AND {OF_A}": "a.md: version 3 does not have its recorded hash",
    f"DELETE FROM versions WHERE number = 2 AND {OF_A}": "a.md: version 2 is missing",
    f"DELETE FROM versions WHERE number = 3 AND {OF_A}": "a.md: the file does not agree with its newest version",
    f"DELETE FROM versions WHERE {OF_A}": "a.md: the file does not agree with its newest version",
    "UPDATE files SET lines = 1 WHERE name = 'a.md'": "a.md: the file does not agree with its newest version",
    "DELETE FROM events WHERE version = 3 AND file_name = 'a.md'": "a.md: the file does not agree with its last event",
    "UPDATE versions SET frame = :noise WHERE subject IN (SELECT id FROM notes)": "note ",
    "DELETE FROM versions WHERE subject IN (SELECT id FROM notes)": "note ",
    "UPDATE users SET live_files = 7": "the counter of files says 7, and should say 2",
    "UPDATE users SET last_event = 1": "the counter of events says 1",
}


@pytest.fixture
def history(agent):
    agent.save("a.md", "".join(f"line {number}\n" for number in range(500)))
    for content in ("two", "three"):
        agent.ok("append_file", file_name="a.md", content=content)
    agent.ok("create_note", file_name="a.md", content="a note", line=1)
    agent.save("b.md", "x")
    agent.ok("rename_file", file_name="b.md", new_name="c.md")
    agent.ok("update_file_description", file_name="c.md", description="described")
    agent.save("d.md", "x")
    agent.ok("delete_file", file_name="d.md")


@pytest.mark.parametrize("statement", DAMAGE, ids=range(len(DAMAGE)))
@pytest.mark.slow
def test_damage_is_named_although_the_texts_are_cached(runtime, history, statement):
    assert list(find_damage(runtime.store)) == []
    with runtime.store.transaction() as connection:
        connection.execute(text(statement), {"other": zstd.compress(b"another text"), "noise": b"noise"})
    fault, *following = find_damage(runtime.store)
    # Version 3 is a delta against version 2.
    assert following == ["owner: a.md: version 3 does not have its recorded hash and size"] * (
        "number = 2" in statement
    )
    assert fault.startswith(f"owner: {DAMAGE[statement]}")


def test_a_value_that_cannot_be_read_is_a_fault(runtime, history):
    with runtime.store.transaction() as connection:
        connection.execute(text("UPDATE versions SET created_at = :never"), {"never": 2**62})
    assert list(find_damage(runtime.store)) == ["a stored value cannot be read, and the rows after it were not checked"]


@pytest.mark.database("sqlite")
def test_a_page_that_the_disk_lost_is_found(runtime, history, settings):
    runtime.usage.flush()
    with runtime.store.connect() as connection:
        page = connection.scalar(text("SELECT rootpage FROM sqlite_master WHERE name = 'events_by_file'"))
    runtime.store.close()
    with (settings.home / STORE_FILE).open("r+b") as file:
        file.seek((page - 1) * 4096)
        file.write(bytes(4096))
    assert next(find_damage(runtime.store)).startswith("SQLite: ")
