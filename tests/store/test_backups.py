import io
import itertools
import random
import stat
import threading
import tracemalloc
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing

import pytest
from sqlalchemy import select, text

from codekeeper import Keeper
from codekeeper.core.actors import local_actor
from codekeeper.limits import MIB
from codekeeper.refusal import Refusal
from codekeeper.settings import Settings
from codekeeper.store.admin.backup_files import read_archive, write_archive, zstd
from codekeeper.store.admin.backups import create_backup, restore_backup
from codekeeper.store.admin.checks import find_damage
from codekeeper.store.admin.schema import TABLES, open_store
from codekeeper.store.columns import metadata
from codekeeper.store.database import REVISION, Store, stored_revision
from codekeeper.store.migrations import upgrade
from tests.servers import wait_until

on_sqlite = pytest.mark.database("sqlite")
numbers = itertools.count()


@pytest.fixture
def backup(tmp_path):
    return tmp_path / "store.backup"


@pytest.fixture
def other(database, tmp_path, request):
    """The settings of a new store on the other database."""
    url = request.getfixturevalue("cluster").create_database(f"other{next(numbers)}") if database == "sqlite" else None
    return Settings(home=tmp_path / "other", database_url=url)


@pytest.fixture
def sound(backup, tmp_path):
    """The entries of a small backup."""
    with Keeper(tmp_path / "source") as keeper:
        keeper.call("save_file", file_name="a.md", code="one")
        keeper.call("append_file", file_name="a.md", content="two")
    with closing(open_store(Settings(home=tmp_path / "source"))) as store:
        create_backup(store, backup)
    with backup.open("rb") as file:
        return list(read_archive(file))


def restore(store, path):
    with path.open("rb") as file:
        return restore_backup(store, file, keep_access=True).counts


def rows_of(store, *tables):
    with store.connect() as connection:
        return {
            table.name: sorted(map(repr, connection.execute(select(table))))
            for table in tables or metadata.sorted_tables
        }


@pytest.mark.slow
def test_a_backup_made_under_writes_restores_into_the_other_database(runtime, settings, other, backup):
    stop, written = threading.Event(), []

    def write(name):
        with Keeper(**settings.model_dump()) as keeper:
            answer = keeper.call("save_file", file_name=name, code="\ufeffשלום\0\r\n" * 50)
            while not stop.wait(0.001):
                written.append(answer["file"])
                answer = keeper.call("append_file", file_name=name, content=f"line {len(written)}")
            written.append(answer["file"])

    with ThreadPoolExecutor() as pool:
        writers = [pool.submit(write, name) for name in ("a.md", "ב.md")]
        try:
            wait_until(lambda: len(written) > 20 and len({file["file_name"] for file in written[:]}) == 2)
            before = {file["id"] for file in written[:]}
            counts = create_backup(runtime.store, backup)
            assert list(find_damage(runtime.store)) == []
        finally:
            stop.set()
    assert [writer.result() for writer in writers] == [None, None]

    with closing(open_store(other)) as store:
        assert restore(store, backup) == counts
        assert list(find_damage(store)) == []
    with Keeper(**other.model_dump()) as keeper:
        found = [(file, keeper.call("get_file", file_id=file["id"]).get("file")) for file in written]
        assert keeper.call("append_file", file_name="a.md", content="goes on")["ok"]
    kept = {file["id"]: file["content_sha256"] == copy["content_sha256"] for file, copy in found if copy}
    assert all(kept.values())
    assert before <= set(kept)
    assert len(kept) == counts["versions"] < len(written)


@pytest.mark.slow
def test_every_row_of_every_table_arrives_unchanged(runtime, agent, connect, token, other, backup):
    token("dana", days=3, max_bytes=9_000)
    agent.save("a.md", "x", description="\0תיאור", tags=["a", "ב"], request_id="r" * 16)
    agent.ok("create_note", file_name="a.md", content="הערה\0", line=1)
    connect("dana").save("gone.md", "y")
    connect("dana").ok("delete_file", file_name="gone.md")
    runtime.usage.flush()
    create_backup(runtime.store, backup)
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    with closing(open_store(other)) as store:
        restore(store, backup)
        assert rows_of(store) == rows_of(runtime.store)


def test_no_table_has_a_sequence_which_a_restore_would_leave_behind():
    assert [table.name for table in metadata.sorted_tables if table.autoincrement_column is not None] == []


def test_a_backup_of_the_first_format_is_loaded_and_then_migrated(runtime, sound, backup, tmp_path):
    with closing(Store(Settings(home=tmp_path / "source"))) as store:
        with store.transaction() as connection:
            metadata.drop_all(connection)
            connection.execute(text("DROP TABLE alembic_version"))
            upgrade(connection, "0001")
            connection.execute(text("INSERT INTO users VALUES ('1', 'owner', 1, NULL, NULL, 0, NULL, 0, 0)"))
        create_backup(store, backup)
    restore(runtime.store, backup)
    assert local_actor(runtime, via="test").user.id == "1"
    assert rows_of(runtime.store, TABLES["uploads"]) == {"uploads": []}
    with runtime.store.connect() as connection:
        assert stored_revision(connection) == REVISION


def test_a_restore_that_fails_at_its_last_row_changes_nothing(runtime, sound, backup):
    before = rows_of(runtime.store)
    headings = [index for index, entry in enumerate(sound) if isinstance(entry, dict) and entry.get("table") == "files"]
    write_archive(backup, sound + sound[headings[0] :][:2])
    with pytest.raises(Refusal, match=r"backup_damaged.*rows do not fit"):
        restore(runtime.store, backup)
    assert rows_of(runtime.store) == before


@pytest.mark.parametrize("value", ["yesterday", 2**63])
@pytest.mark.slow
def test_a_value_that_its_column_cannot_hold_is_not_restored(runtime, sound, backup, value):
    at = next(index for index, entry in enumerate(sound) if isinstance(entry, dict) and entry.get("table") == "files")
    sound[at + 1][sound[at]["columns"].index("created_at")] = value
    write_archive(backup, sound)
    with pytest.raises(Refusal, match=r"backup_damaged.*rows do not fit"):
        restore(runtime.store, backup)


def test_a_store_in_use_is_not_restored_over(runtime, agent, user, sound, backup):
    agent.save("mine.md", "x")
    with pytest.raises(Refusal, match="store_not_empty"):
        restore(runtime.store, backup)
    assert agent.text("mine.md") == "x"


@on_sqlite
def test_a_damaged_or_newer_backup_is_refused_with_the_cause(runtime, sound, backup):
    whole = backup.read_bytes()
    write_archive(backup, [{"revision": "9999"}, *sound[1:]])
    for data, cause in {
        b"": "is no backup",
        b"PK\x03\x04 a zip": "does not start as",
        whole[:-5]: "cut short",
        whole + b"more": "cannot be read",
        zstd.compress(zstd.decompress(whole).replace(b"a.md", b"b.md")): "checksum",
        backup.read_bytes(): "backup_too_new.*9999",
    }.items():
        with pytest.raises(Refusal, match=cause):
            restore_backup(runtime.store, io.BytesIO(data))


def test_a_backup_that_fails_leaves_the_last_one_and_no_scraps(backup):
    def entries():
        yield {"revision": REVISION}
        raise Refusal("storage_unavailable", "Try again.")

    backup.write_bytes(b"yesterday")
    with pytest.raises(Refusal):
        write_archive(backup, entries())
    assert [path.read_bytes() for path in backup.parent.iterdir()] == [b"yesterday"]


@on_sqlite
@pytest.mark.slow
def test_memory_does_not_grow_with_the_store(runtime, agent, backup, tmp_path):
    for number in range(70):
        agent.save(f"{number}.txt", random.Random(number).randbytes(200_000).hex())
    with closing(open_store(Settings(home=tmp_path / "other"))) as store:
        tracemalloc.start()
        create_backup(runtime.store, backup)
        restore(store, backup)
        peak = tracemalloc.get_traced_memory()[1]
        tracemalloc.stop()
    assert peak < 10 * MIB < 13 * MIB < backup.stat().st_size
