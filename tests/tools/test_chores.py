import threading
from contextlib import closing
from datetime import timedelta

from sqlalchemy import func, select

from codekeeper.refusal import Refusal
from codekeeper.store import schema
from codekeeper.store.columns import now
from codekeeper.store.uploads import add_upload
from codekeeper.tools.chores import Chore, Chores, chores_of
from tests.servers import WAIT_SECONDS, wait_until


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
