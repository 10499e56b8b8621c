"""The bot through outages, restarts, repeated updates and several instances."""

import subprocess
from datetime import timedelta

import pytest

from codekeeper import limits
from codekeeper.clock import EPOCH, now
from codekeeper.core import chat_writes
from codekeeper.refusal import Refusal
from codekeeper.telegram import service
from tests.bot_api import TOKEN, Phone, Refused
from tests.rows import overwrite
from tests.servers import COMMAND, WAIT_SECONDS, environment, wait_until

pytestmark = pytest.mark.database("sqlite")


@pytest.mark.database("sqlite", "postgresql")
def test_an_update_that_comes_again_after_a_restart_acts_once(phone, api, bot, instance, cli):
    cli.put("a.md", "a")
    updates = [phone.send("פעם אחת"), phone.send(document=api.keep_file(b"x", file_name="x.txt"))]
    updates.append(phone.send("/delete a.md"))
    replies = [phone.read() for _ in updates]
    replies.append(phone.press(replies[-1], "Undo"))
    api.wait_until_confirmed()
    bot.close()
    # To Telegram, a process that died before its next poll has confirmed nothing.
    api.updates = [*updates, phone.last_press]
    with instance():
        assert [phone.read().text for _ in replies] == [each.text for each in replies]
    assert (len(cli.names()), api.calls["download"]) == (3, 1)


def test_an_outage_delays_only_the_bot_and_loses_nothing(phone, api, agent, connect, caplog, monkeypatch):
    api.is_down = True
    phone.send("נשלח בזמן התקלה")
    agent.save("a.md", "Agents go on.")
    connect(proposes=True).save("b.md", "b")
    monkeypatch.setattr(limits, "BURST_PAUSE_SECONDS", 0)
    before = api.calls.copy()
    wait_until(lambda: all(api.calls[method] > before[method] + 1 for method in ("getUpdates", "sendMessage")))
    api.is_down = False
    assert sorted(phone.read().text[:8] for _ in range(2)) == ["A propos", "Saved as"]
    assert (phone.say("/list").text[:16], phone.unread) == ("Files (1–2 of 2)", [])
    assert {"polling", "sending"} <= {getattr(record, "during", None) for record in caplog.records}


def test_a_failure_of_the_store_a_download_or_a_reply_is_tried_again(phone, api, monkeypatch):
    save = chat_writes.save

    def fail_once(*arguments):
        monkeypatch.setattr(chat_writes, "save", save)
        raise Refusal("storage_unavailable", "The disk is full.")

    monkeypatch.setattr(chat_writes, "save", fail_once)
    api.failures["getFile"] = [Refused(502, "Bad Gateway")]
    api.failures["sendMessage"] = [Refused(502, "Bad Gateway")]
    assert phone.upload("a.txt", b"a").text == "Saved as inbox/a.txt"
    api.failures["getFile"] = [Refused(502, "Bad Gateway")] * 3
    assert phone.upload("b.txt", b"b").text.endswith("Send it again.")


def test_retry_after_is_obeyed_and_a_blocked_chat_holds_nothing_up(phone, api):
    api.failures["sendMessage"] = [Refused(403, "Forbidden: bot was blocked"), Refused(429, "Wait", retry_after=1)]
    for name in ("lost", "a", "b", "c"):
        phone.send(f"/save {name}\ntext")
    assert [phone.read().text for _ in range(3)] == [f"Saved as inbox/{name}" for name in "abc"]


def test_an_update_that_cannot_be_parsed_blocks_nothing_and_its_sender_is_told(phone, api, caplog):
    api.deliver(callback_query={"id": "1"})
    phone.send(document={"file_name": "without its id.txt"})
    phone.send("Later")
    assert [phone.read().text[:17] for _ in range(2)] == ["Nothing was saved", "Saved as inbox/20"]
    assert "unreadable_update" in [getattr(record, "cause", None) for record in caplog.records]


def test_updates_that_are_numbered_anew_are_not_skipped(phone, api, monkeypatch):
    monkeypatch.setattr(service, "LONG_POLL_SECONDS", 0)
    phone.say("/help")
    polls = api.calls["getUpdates"]
    wait_until(lambda: api.calls["getUpdates"] > polls + 2)
    api.updates.append({"update_id": 1, "message": api.new_message(phone.chat, phone.account, {"text": "Later"})})
    assert phone.read().text.startswith("Saved")


@pytest.mark.database("sqlite", "postgresql")
@pytest.mark.slow
def test_one_instance_polls_and_another_takes_over(phone, api, bot, instance, runtime, monkeypatch):
    monkeypatch.setattr(limits, "POLLING_LEASE_SECONDS", 1.5)
    with instance(), instance():
        for word in ("one", "two", "three"):
            phone.say(word)
        assert api.calls["getMe"] == 1
        api.wait_until_confirmed()
        bot.close()
        assert "of 3" in phone.say("/list").text
        # A process that has lost the lease stops, and one that died keeps it only until it runs out.
        api.wait_until_confirmed()
        overwrite(runtime, "telegram_bots", holder="dead", held_until=now() + timedelta(hours=1))
        wait_until(lambda: not api.waiting_polls)
        overwrite(runtime, "telegram_bots", held_until=EPOCH)
        assert "of 3" in phone.say("/list").text
    assert (api.calls["getMe"], api.conflicts) == (3, 0)


def test_a_token_that_telegram_rejects_is_logged_without_the_token(instance, caplog):
    with instance(token=f"{TOKEN}-revoked"):
        wait_until(lambda: "InvalidToken" in [getattr(record, "cause", None) for record in caplog.records])


@pytest.mark.slow
def test_serve_with_two_workers_at_telegrams_own_rate(api, settings, cli):
    api.second = 1
    api.is_down = True
    variables = environment(settings, telegram_token=TOKEN, telegram_api_url=api.url, log_level="DEBUG")
    command = [*COMMAND, "serve", "--port", "0", "--workers", "2"]
    with subprocess.Popen(command, env=variables, stdout=subprocess.PIPE, stderr=subprocess.STDOUT) as server:
        try:
            wait_until(lambda: api.calls["getMe"])
            api.is_down = False
            wait_until(lambda: api.waiting_polls)
            phone = Phone(api, 1)
            phone.send("/start " + cli.ok("telegram", "link").decode().partition("=")[2])
            phone.send("שלום עולם")
            phone.send("/search עולם")
            assert [phone.read().text[:9] for _ in range(3)] == ["This chat", "Saved as ", "Results f"]
        finally:
            server.terminate()
        log = server.communicate(timeout=WAIT_SECONDS)[0].decode()
    assert (log.count("telegram_polling"), api.conflicts) == (1, 0)
    assert ("telegram_failed" in log, TOKEN.partition(":")[2] in log, "ERROR" in log) == (True, False, False)
