import json
import subprocess
import tempfile
import threading
from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import func, select

from codekeeper.refusal import Refusal
from codekeeper.services.chores import Chore, Chores, chores_of
from codekeeper.store import schema
from codekeeper.store.columns import now
from codekeeper.store.uploads import add_upload
from tests.servers import COMMAND, WAIT_SECONDS, environment, free_port, wait_until


def test_a_failing_or_stuck_chore_holds_up_neither_the_others_nor_shutdown(caplog):
    runs, released, finished = [], threading.Event(), threading.Event()

    def fail(error):
        runs.append(type(error))
        raise error

    def stick():
        released.wait(WAIT_SECONDS)
        finished.set()

    stuck = Chore("stuck", 0.01, stick)
    buggy = Chore("buggy", 0.01, lambda: fail(KeyError()))
    refused = Chore("refused", 0.01, lambda: fail(Refusal("storage_unavailable", "Try again.")))
    with closing(Chores([stuck, buggy, refused], head_start=0)) as chores:
        chores.start()
        chores.start()
        wait_until(lambda: runs.count(KeyError) > 2 and runs.count(Refusal) > 2)
    assert not finished.is_set()
    released.set()
    assert {record.chore for record in caplog.records} == {"buggy", "refused"}


@pytest.mark.database("sqlite")
def test_a_stdio_server_lists_its_tools_without_importing_what_chores_need(settings):
    hello = {"protocolVersion": "2025-06-18", "capabilities": {}, "clientInfo": {"name": "test", "version": "1"}}
    messages = [
        {"id": 1, "method": "initialize", "params": hello},
        {"method": "notifications/initialized"},
        {"id": 2, "method": "tools/list"},
    ]
    env = environment(settings, posthog_key="phc_key", posthog_host=f"http://127.0.0.1:{free_port()}")
    with tempfile.TemporaryFile("w+") as imports:
        pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": imports}
        with subprocess.Popen([*COMMAND, "stdio"], env=env | {"PYTHONPROFILEIMPORTTIME": "1"}, **pipes) as server:
            server.stdin.write("".join(json.dumps({"jsonrpc": "2.0"} | each) + "\n" for each in messages).encode())
            server.stdin.flush()
            assert [json.loads(server.stdout.readline())["id"] for _ in range(2)] == [1, 2]
            server.kill()
        imports.seek(0)
        imported = {line.rpartition("|")[2].strip() for line in imports}
    assert "sqlalchemy" in imported
    assert imported.isdisjoint({"alembic", "apprise", "posthog", "pygit2", "requests"})


def test_records_are_removed_once_they_have_expired_and_not_before(runtime, agent):
    agent.save("a.md", "x", request_id="r" * 16)
    runtime.usage.flush()
    caller = runtime.local_caller(via="test")
    runtime.rates.charge(caller.user.id)
    with runtime.store.writing(caller.author) as writer:
        add_upload(writer, b"x")
    (expiry,) = [chore for chore in chores_of(runtime) if chore.name == "expiry"]

    def rows_left(column, **age):
        with runtime.store.transaction() as connection:
            connection.execute(column.table.update().values({column: now() - timedelta(**age)}))
        expiry.run()
        with runtime.store.connect() as connection:
            return connection.scalar(select(func.count(column)))

    assert [rows_left(schema.usage.c.at, days=days) for days in (89, 91)] == [1, 0]
    assert [rows_left(schema.retries.c.created_at, hours=hours) for hours in (23, 25)] == [1, 0]
    for column in (schema.rate_windows.c.ends_at, schema.uploads.c.expires_at):
        assert [rows_left(column, minutes=minutes) for minutes in (-1, 1)] == [1, 0]
