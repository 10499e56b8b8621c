"""An upgrade is safe while servers of the release before it are still running."""

import gzip
import sqlite3
import stat
from contextlib import closing
from pathlib import Path

import pytest
from sqlalchemy import create_engine, exc, inspect, make_url

from codekeeper.settings import Settings
from codekeeper.store.admin.schema import open_store
from codekeeper.store.database import STORE_FILE, Store
from codekeeper.store.migrations import upgrade
from tests.commands import tree

RELEASED = Path(__file__).parents[1] / "stores" / "0007" / f"{STORE_FILE}.gz"
BACKUP = "store-backup-format-0007.sqlite"
# Release 0.1.0 runs this in every change to a user's things.
ADVANCE = "UPDATE users SET last_event = users.last_event + 1, live_files = users.live_files + 0"


@pytest.fixture
def released(settings):
    """Put the sample store of release 0.1.0 in the data folder."""
    (settings.home / STORE_FILE).write_bytes(gzip.decompress(RELEASED.read_bytes()))


def test_a_connection_of_the_last_release_can_write_to_no_table(database, tmp_path, request):
    url = f"sqlite:///{tmp_path / 'old.sqlite'}"
    if database == "postgresql":
        url = request.getfixturevalue("cluster").create_database("upgraded")
    settings = Settings(home=tmp_path, database_url=url)
    with closing(Store(settings)) as store, store.transaction() as connection:
        upgrade(connection, "0007")
    driver = {"sqlite": "sqlite", "postgresql": "postgresql+psycopg"}[database]
    engine = create_engine(make_url(url).set(drivername=driver), isolation_level="AUTOCOMMIT")
    with engine.connect() as old:
        schema = inspect(old)
        writes = [ADVANCE]
        for table in set(schema.get_table_names()) - {"alembic_version"}:
            first = schema.get_columns(table)[0]["name"]
            writes.append(f'INSERT INTO {table} ("{first}") SELECT "{first}" FROM {table}')
            writes.append(f'UPDATE {table} SET "{first}" = "{first}"')
            writes.append(f"DELETE FROM {table}")
        for write in writes:
            old.exec_driver_sql(write)
        open_store(settings).close()
        for write in writes:
            with pytest.raises(exc.DatabaseError, match=r"may.write|no such table|does not exist"):
                old.exec_driver_sql(write)
    engine.dispose()


def test_a_server_that_finds_another_format_asks_to_be_restarted(agent, runtime):
    agent.save("a.md", "one")
    with runtime.store.engine.connect() as newer:
        today = newer.exec_driver_sql("SELECT version_num FROM alembic_version").scalar()
        newer.exec_driver_sql("UPDATE alembic_version SET version_num = '9999'")
        try:
            answers = [agent.call("append_file", file_name="a.md", content="two"), agent.call("list_files")]
        finally:
            newer.exec_driver_sql(f"UPDATE alembic_version SET version_num = '{today}'")
    assert all("must be restarted" in answer["hint"] for answer in answers)
    assert agent.text("a.md") == "one"


@pytest.mark.database("sqlite")
def test_a_store_is_copied_before_its_upgrade_and_a_purge_deletes_the_copy(released, settings, cli):
    with closing(sqlite3.connect(settings.home / STORE_FILE)) as original:
        before = sorted(original.iterdump())
    cli.ok("check")
    backup = settings.home / BACKUP
    assert stat.S_IMODE(backup.stat().st_mode) == 0o600
    with closing(sqlite3.connect(backup)) as copy:
        assert sorted(copy.iterdump()) == before
    assert cli.run("purge", input=b"n\n").exit_code == 1
    assert backup.exists()
    cli.ok("purge", "--yes")
    assert not [name for name in tree(settings.home) if "backup" in name]


@pytest.mark.database("sqlite")
def test_a_store_that_cannot_be_copied_is_not_upgraded(released, settings, cli):
    (settings.home / BACKUP).mkdir()
    assert "backup_failed" in cli.refused("check")
    with closing(sqlite3.connect(settings.home / STORE_FILE)) as store:
        assert store.execute("SELECT version_num FROM alembic_version").fetchall() == [("0007",)]
