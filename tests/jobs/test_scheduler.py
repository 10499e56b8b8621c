import json
import subprocess
import tempfile
import threading
from contextlib import closing
from datetime import timedelta

import pytest
from sqlalchemy import func, select

from codekeeper.clock import now
from codekeeper.core import uploads
from codekeeper.core.actors import local_actor
from codekeeper.jobs.scheduler import Job, Scheduler
from codekeeper.refusal import Refusal
from codekeeper.store.admin.schema import TABLES
from tests.servers import COMMAND, WAIT_SECONDS, environment, free_port, wait_until


def test_a_failing_or_stuck_job_holds_up_neither_the_others_nor_shutdown(caplog):
    runs, released, finished = [], threading.Event(), threading.Event()

    def fail(error):
        runs.append(type(error))
        raise error

    def stick():
        released.wait(WAIT_SECONDS)
        finished.set()

    stuck = Job("stuck", 0.01, stick)
    buggy = Job("buggy", 0.01, lambda: fail(KeyError()))
    refused = Job("refused", 0.01, lambda: fail(Refusal("storage_unavailable", "Try again.")))
    with closing(Scheduler([stuck, buggy, refused], head_start=0)) as jobs:
        jobs.start()
        jobs.start()
        wait_until(lambda: runs.count(KeyError) > 2 and runs.count(Refusal) > 2)
    assert not finished.is_set()
    released.set()
    assert {record.chore for record in caplog.records} == {"buggy", "refused"}


@pytest.mark.database("sqlite")
@pytest.mark.slow
def test_a_stdio_server_lists_its_tools_without_importing_what_jobs_need(settings):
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
    caller = local_actor(runtime, via="test")
    uploads.upload(caller, b"x")
    with runtime.store.transaction() as connection:
        connection.execute(
            TABLES["rate_windows"]
            .insert()
            .values(user_id=caller.user.id, ends_at=now() + timedelta(minutes=1), leased=1)
        )
    (expiry,) = [job for job in runtime.jobs() if job.name == "expiry"]

    def rows_left(column, **age):
        with runtime.store.transaction() as connection:
            connection.execute(column.table.update().values({column: now() - timedelta(**age)}))
        expiry.run()
        with runtime.store.connect() as connection:
            return connection.scalar(select(func.count(column)))

    assert [rows_left(TABLES["usage"].c.at, days=days) for days in (89, 91)] == [1, 0]
    assert [rows_left(TABLES["retries"].c.created_at, hours=hours) for hours in (23, 25)] == [1, 0]
    for column in (TABLES["rate_windows"].c.ends_at, TABLES["uploads"].c.expires_at):
        assert [rows_left(column, minutes=minutes) for minutes in (-1, 1)] == [1, 0]
