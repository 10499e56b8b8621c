import sys
from contextlib import closing
from datetime import timedelta

import pytest

from codekeeper.clock import EPOCH, now
from codekeeper.core import accounts
from codekeeper.core.actors import local_actor
from codekeeper.jobs.notifications import HOLD, Notifier
from codekeeper.store.admin.notifications import due_targets, hold_target, list_targets
from codekeeper.store.admin.schema import TABLES
from tests.agents import over_stdio
from tests.receivers import receiving
from tests.servers import wait_until

on_sqlite = pytest.mark.database("sqlite")


@pytest.fixture
def hook():
    with receiving() as receiver:
        yield receiver


def subscribe(runtime, hook, query=""):
    return accounts.add_notify_target(local_actor(runtime, via="test"), f"json://{hook.address}/s3cret{query}")


def stored(runtime, target):
    with runtime.store.connect() as connection:
        return next(each for each in list_targets(connection, target.user_id) if each.id == target.id)


def change(runtime, table, **values):
    with runtime.store.transaction() as connection:
        connection.execute(table.update().values(**values))


def poll_once(runtime, until):
    with closing(Notifier(runtime.store)) as notifier:
        notifier.poll()
        wait_until(until)


def test_each_write_of_an_agent_is_announced_once_however_many_instances_poll(runtime, agent, connect, hook):
    agent.save("before.md", "secret")
    target = subscribe(runtime, hook)
    for _ in range(2):
        agent.save("שלום.md", "secret", request_id="r" * 16)
    connect(is_agent=False).save("by-hand.md", "secret")
    connect("dana").save("hers.md", "secret")
    agent.call("save_file", file_name="before.md", code="refused")
    edits = [{"old_string": "secret", "new_string": "hidden"}]
    agent.ok("edit_files", files=[{"file_name": name, "edits": edits} for name in ("before.md", "שלום.md")])
    connect(is_agent=False).save("last.md", "secret")

    instances = [Notifier(runtime.store) for _ in range(4)]
    with runtime.store.connect() as connection:
        (seen_by_a_slow_instance,) = due_targets(connection)
    for instance in instances:
        instance.poll()
    wait_until(lambda: stored(runtime, target).sent_event == 6)
    for instance in instances:
        instance.close()

    assert hook.messages(2) == [
        "`test-client`, for `owner`:\ncreated `שלום.md`, version 1",
        "`test-client`, for `owner`:\nedited `before.md`, version 2\nedited `שלום.md`, version 2",
    ]
    with runtime.store.transaction() as connection:
        assert due_targets(connection) == []
        assert hold_target(connection, seen_by_a_slow_instance, HOLD, sent_event=1, failures=0) is None


@on_sqlite
def test_a_name_stays_text_in_any_markup(runtime, agent, hook):
    for markup in ("text", "html", "markdown"):
        subscribe(runtime, hook, f"?format={markup}")
    agent.save("<b>`[x](y)@all", "x")
    poll_once(runtime, lambda: len(hook.accepted) == 3)
    names = ["`<b>'[x](y)@\u2060all`", "`&lt;b&gt;&apos;[x](y)@\u2060all`", "\\<b\\>'\\[x\\]\\(y\\)@\u2060all"]
    assert [sum(name in message for message in hook.messages(3)) for name in names] == [1, 1, 1], hook.accepted


@on_sqlite
def test_a_target_that_hangs_delays_no_write_and_no_other_target(runtime, agent, hook):
    with receiving() as hanging:
        hanging.awake.clear()
        subscribe(runtime, hanging, "?rto=60")
        subscribe(runtime, hook)
        agent.save("a.md", "x")
        runtime.notifier.poll()
        wait_until(lambda: hanging.attempts)
        agent.save("b.md", "x")
        wait_until(lambda: runtime.notifier.poll() or len(hook.accepted) == 2)
        assert (hanging.attempts, hanging.accepted) == (1, [])
        hanging.awake.set()
        assert hanging.messages(2) == hook.messages(2)


@on_sqlite
def test_a_failing_target_is_retried_ever_later_and_misses_nothing(runtime, agent, hook, caplog):
    target, hook.status = subscribe(runtime, hook), 500
    agent.save("a.md", "x")
    agent.save("b.md", "x")
    for failures in (1, 2, 3):
        change(runtime, TABLES["notify_targets"], held_until=EPOCH)
        poll_once(runtime, lambda failures=failures: stored(runtime, target).failures == failures)
    with runtime.store.connect() as connection:
        assert due_targets(connection) == []
    assert [record.retry_seconds for record in caplog.records if record.name.startswith("codekeeper")] == [2, 4, 8]

    hook.status = 200
    change(runtime, TABLES["notify_targets"], held_until=EPOCH)
    poll_once(runtime, lambda: stored(runtime, target).sent_event == 2)
    assert [message.split("`")[-2] for message in hook.messages(2)] == ["a.md", "b.md"]
    assert stored(runtime, target).failures == 0


@on_sqlite
def test_news_that_is_a_day_old_is_dropped(runtime, agent, hook):
    target = subscribe(runtime, hook)
    agent.save("a.md", "x")
    change(runtime, TABLES["events"], at=now() - timedelta(hours=25))
    poll_once(runtime, lambda: stored(runtime, target).sent_event == 1)
    assert hook.attempts == 0


@on_sqlite
def test_an_instance_without_apprise_says_so_once_and_leaves_the_target_to_others(
    runtime, agent, hook, caplog, monkeypatch
):
    target = subscribe(runtime, hook)
    agent.save("a.md", "x")
    monkeypatch.setitem(sys.modules, "apprise", None)
    runtime.notifier.poll()
    runtime.notifier.poll()
    runtime.notifier.close()
    assert [record.cause for record in caplog.records] == ["missing_extra"]
    assert stored(runtime, target) == target


@on_sqlite
@pytest.mark.slow
def test_a_stdio_server_announces_its_writes_by_itself(runtime, settings, hook):
    subscribe(runtime, hook)
    with over_stdio(settings) as agent:
        agent.save("a.md", "x")
        assert hook.messages(1) == ["`test-client`, for `owner`:\ncreated `a.md`, version 1"]


@on_sqlite
def test_boards_and_collections_are_announced_too(runtime, agent, hook):
    subscribe(runtime, hook)
    board = agent.ok("create_board", name="plans")["board"]["id"]
    agent.save("a.md", "x")
    with closing(Notifier(runtime.store)) as notifier:
        notifier.poll()
        told = [text.splitlines()[1] for text in hook.messages(2)]
    assert told == [f"board created {board}", "created `a.md`, version 1"]


def test_a_waiting_proposal_is_announced_once(runtime, connect, hook):
    subscribe(runtime, hook)
    proposer = connect(proposes=True)
    for name in ("a.md", "b.md"):
        proposal_id = proposer.ok("save_file", file_name=name, code="secret")["proposal"]
    poll_once(runtime, lambda: hook.messages(1))
    (message,) = hook.messages(1)
    assert f"codekeeper review {proposal_id}" in message
    with runtime.store.connect() as connection:
        assert due_targets(connection) == []
