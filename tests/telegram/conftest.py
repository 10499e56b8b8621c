import logging
import threading
from contextlib import ExitStack, closing, contextmanager

import pytest

from codekeeper import limits
from codekeeper.core import chats
from codekeeper.core.actors import local_actor
from codekeeper.core.runtime import Runtime
from codekeeper.telegram import failures, notices, outbox, running_bot, service
from tests.bot_api import TOKEN, BotApi, Phone
from tests.servers import serving

# Telegram's second, for the bot and for the stand-in alike.
SECOND = 0.01


@pytest.fixture
def api(monkeypatch, caplog):
    """The stand-in. No test may break one of its limits, or get the token into a log at any level."""
    monkeypatch.setenv("no_proxy", "127.0.0.1")
    monkeypatch.setattr(outbox, "CHAT_PAUSE_SECONDS", outbox.CHAT_PAUSE_SECONDS * SECOND)
    monkeypatch.setattr(outbox, "BOT_PAUSE_SECONDS", outbox.BOT_PAUSE_SECONDS * SECOND)
    monkeypatch.setattr(failures, "FIRST_PAUSE_SECONDS", 0.02)
    monkeypatch.setattr(notices, "LOOK_SECONDS", 0.05)
    monkeypatch.setattr(service, "STANDBY_SECONDS", 0.05)
    monkeypatch.setattr(limits, "BURST_PAUSE_SECONDS", 3600)
    # This one is the stand-in's own.
    caplog.set_level(logging.WARNING, "uvicorn.access")
    caplog.set_level(logging.DEBUG)
    api = BotApi(SECOND)
    with serving(api.app) as api.url:
        yield api
    logged = [caplog.handler.format(record) for when in ("setup", "call") for record in caplog.get_records(when)]
    assert [line for line in logged if TOKEN.partition(":")[2] in line or "internal_error" in line] == []
    assert api.violations == []
    assert "telegram" not in [thread.name for thread in threading.enumerate()]


@pytest.fixture
def instance(settings, api):
    """Runs the bot, as a server with a runtime of its own does, for as long as a block."""

    @contextmanager
    def instance(token=TOKEN):
        own = settings.model_copy(update={"telegram_token": token, "telegram_api_url": api.url})
        with closing(Runtime(own)) as runtime, running_bot(runtime):
            yield

    return instance


@pytest.fixture
def bot(instance):
    """A running bot, which `close` stops."""
    with ExitStack() as running:
        running.enter_context(instance())
        yield running


@pytest.fixture
def link(api, bot, runtime, user):
    def link(name, account):
        phone = Phone(api, account)
        invitation = chats.invite(local_actor(runtime, user(name).name, via="test", is_agent=False))
        assert phone.say(invitation.command).text.startswith(f"This chat acts as {name}.")
        return phone

    return link


@pytest.fixture
def phone(link):
    return link("owner", 7_000_000_001)


@pytest.fixture
def notice(monkeypatch):
    """Lets the agents' burst end, and reads the message about it."""

    def notice(phone):
        monkeypatch.setattr(limits, "BURST_PAUSE_SECONDS", 0)
        shown = phone.read()
        monkeypatch.setattr(limits, "BURST_PAUSE_SECONDS", 3600)
        return shown

    return notice
