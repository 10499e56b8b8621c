"""The databases and disks that a store may find itself on."""

import os
import shutil
import sqlite3
import subprocess

import psycopg
import pytest
from sqlalchemy import event

from codekeeper import Keeper
from codekeeper.store import network_disks
from codekeeper.store.database import STORE_FILE, WAL_BYTES
from tests.commands import tree
from tests.servers import free_port, wait_until

on_sqlite = pytest.mark.database("sqlite")


@on_sqlite
def test_an_old_sqlite_is_refused_at_the_start(cli, monkeypatch):
    monkeypatch.setattr(sqlite3, "sqlite_version_info", (3, 34, 1))
    for command in (["check"], ["stdio"], ["serve", "--port", free_port()]):
        assert "3.35 is needed" in cli.refused(*command)


@on_sqlite
def test_a_store_on_a_network_disk_is_refused_with_the_way_to_move_it(cli, settings, tmp_path, monkeypatch):
    monkeypatch.setattr(network_disks, "_MOUNTS", mounts := tmp_path / "mounts")
    mounts.write_text(f"nas:/ / nfs4 rw 0 0\n/dev/sda {settings.home} ext4 rw 0 0\n")
    assert cli.run("check").stderr == ""
    mounts.write_text(f"/dev/sda / ext4 rw 0 0\nnas:/ {settings.home} nfs4 rw 0 0\n")
    before = tree(settings.home)
    assert f"move the folder {settings.home} to a local disk" in cli.refused("put", "a.md", input=b"text")
    assert tree(settings.home) == before


@on_sqlite
def test_the_log_shrinks_while_a_server_runs_and_is_emptied_only_under_the_write_lock(agent, runtime, settings):
    locked = []

    @event.listens_for(runtime.store.engine, "before_cursor_execute")
    def is_locked(_connection, _cursor, statement, *_):
        if "wal_checkpoint" in statement:
            other = sqlite3.connect(settings.home / STORE_FILE, timeout=0)
            with pytest.raises(sqlite3.OperationalError, match="locked"):
                other.execute("BEGIN IMMEDIATE")
            other.close()
            locked.append(True)

    log = settings.home / f"{STORE_FILE}-wal"
    with runtime.store.transaction() as connection:
        assert connection.exec_driver_sql("PRAGMA wal_autocheckpoint").scalar() == 0
    agent.save("large", os.urandom(WAL_BYTES + 500_000).hex())
    agent.save("small", "x")
    assert locked
    assert log.stat().st_size <= WAL_BYTES


@pytest.mark.database("postgresql")
@pytest.mark.parametrize("encoding", ["LATIN1", "SQL_ASCII"])
def test_a_database_that_is_not_utf8_is_refused_with_the_cause(cli, cluster, encoding):
    url = cluster.create_database(encoding.lower(), f"ENCODING {encoding} TEMPLATE template0")
    assert f"encoding is {encoding}" in cli.refused("ls", database_url=url)


@pytest.mark.database("postgresql")
@pytest.mark.skipif(not (shutil.which("pgbouncer") or os.environ.get("CI")), reason="PgBouncer is not installed")
def test_several_processes_work_through_pgbouncer_in_transaction_mode(settings, cluster, cli, tmp_path):
    port, config = free_port(), cluster.folder / "pgbouncer.ini"
    config.write_text(
        f"[databases]\npooled = host=127.0.0.1 port={cluster.port} dbname=reused user=keeper\n[pgbouncer]\n"
        f"listen_addr = 127.0.0.1\nlisten_port = {port}\nunix_socket_dir =\nauth_type = any\n"
        "pool_mode = transaction\ndefault_pool_size = 1\n"
    )
    url = f"postgresql://keeper@127.0.0.1:{port}/pooled"

    def is_up():
        try:
            return psycopg.connect(url).close() is None
        except psycopg.OperationalError:
            return False

    with subprocess.Popen(["pgbouncer", "--quiet", config], user=cluster.owner) as pooler:
        try:
            wait_until(is_up)
            with Keeper(settings.home, database_url=url) as one, Keeper(settings.home, database_url=url) as other:
                # psycopg prepares a statement when it is sent for the sixth time.
                for number in range(8):
                    assert one.call("save_file", file_name=f"{number}", code="x")["ok"]
                    assert other.call("append_file", file_name=f"{number}", content="y")["ok"]
            cli.ok("backup", "create", tmp_path / "backup", database_url=url)
        finally:
            pooler.terminate()


def test_a_transaction_that_fails_leaves_nothing_for_the_next_on_its_connection(agent, runtime):
    agent.save("a", "text")
    with pytest.raises(ZeroDivisionError), runtime.store.transaction() as connection:
        connection.exec_driver_sql("UPDATE files SET name = 'b'")
        raise ZeroDivisionError
    agent.save("c", "text")
    assert agent.call("list_files", names_only=True)["names"] == ["a", "c"]
