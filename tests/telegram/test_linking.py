"""A chat's link is a credential, and any other chat learns nothing."""

import re
from contextlib import closing

import pytest

from codekeeper.clock import EPOCH
from codekeeper.core import chats
from codekeeper.core.actors import local_actor
from codekeeper.core.runtime import Runtime
from codekeeper.settings import Settings
from codekeeper.telegram.updates import TO_STRANGERS
from tests.bot_api import TOKEN, Phone
from tests.commands import CommandLine
from tests.rows import everything, overwrite
from tests.servers import wait_until

pytestmark = pytest.mark.database("sqlite")


def start_command(cli, *options):
    printed = cli.ok("telegram", "link", *options).decode()
    return "/start " + re.fullmatch(r"https://t\.me/keeper_test_bot\?start=([\w-]{43})\n", printed)[1]


@pytest.mark.database("sqlite", "postgresql")
def test_a_code_links_one_private_chat_once_and_in_time(api, bot, cli, runtime, agent):
    agent.save("private.md", "private")
    wait_until(lambda: api.waiting_polls)
    expired = start_command(cli)
    overwrite(runtime, "telegram_codes", expires_at=EPOCH)
    command = start_command(cli)
    assert Phone(api, 1).say(expired).text == TO_STRANGERS
    assert Phone(api, 2, group=-5).say(command).text == TO_STRANGERS
    dana = Phone(api, 2)
    assert dana.say(command).text.startswith("This chat acts as owner")
    assert Phone(api, 2, group=-6).say("/list").text == TO_STRANGERS

    stranger = Phone(api, 3)
    for text in (command, "/list", "save this"):
        stranger.send(text)
    assert stranger.read().text == TO_STRANGERS
    assert (dana.say("/list").verbatim, stranger.unread) == (["private.md"], [])
    stored = str(everything(runtime))
    assert (command[7:] in stored, TOKEN in stored) == (False, False)

    cli.ok("user", "add", "noa")
    assert dana.say(start_command(cli, "--user", "noa")).text.startswith("This chat acts as owner")


def test_a_link_ends_when_it_is_revoked_or_its_user_is_disabled(link, cli):
    owner = link("owner", 1)
    (row,) = cli.json("telegram", "list")
    assert row["id"] in cli.ok("telegram", "list").decode()
    noa = link("noa", 2)
    assert "chat_not_found" in cli.refused("telegram", "revoke", row["id"], "--user", "noa")
    cli.ok("telegram", "revoke", row["id"])
    assert owner.say("/list").text == TO_STRANGERS

    unused = start_command(cli, "--user", "noa")
    cli.ok("user", "disable", "noa")
    assert noa.say("/list").text == TO_STRANGERS
    cli.ok("user", "enable", "noa")
    assert Phone(noa.api, 3).say(unused).text == TO_STRANGERS
    assert cli.json("telegram", "list", "--user", "noa") == []


def test_a_guest_reaches_only_what_is_shared(link, agent, cli):
    agent.save("team/plan.md", "shared word\n")
    agent.save("private.md", "private word\n")
    dana = link("dana", 1)
    cli.ok("share", "team", "dana", "--propose")
    shown = dana.say("/search word")
    assert shown.verbatim == ["word", "/shared/owner/team/plan.md", "shared word"]
    assert dana.say("/save /shared/owner/team/\nAn idea").text.startswith("Proposed.")
    cli.ok("unshare", "team", "dana")
    assert "not shared with you any more" in dana.press(shown, "plan.md").text


def test_settings_give_a_link_and_revoke_a_chat(api, bot, visitor):
    wait_until(lambda: api.waiting_polls)
    person = visitor()
    page = person.post("/settings/telegram").text
    (code,) = set(re.findall(r'href="https://t.me/keeper_test_bot\?start=([\w-]+)"', page))
    phone = Phone(api, 1, name="<b>דנה</b>")
    phone.say(f"/start {code}")
    assert "<b>דנה</b>" in person.text("/settings/telegram")
    person.post(re.search(r'action="([^"]+/revoke)"', person.get("/settings/telegram").text)[1])
    assert phone.say("/list").text == TO_STRANGERS


@pytest.mark.parametrize("options", [(), ("--keep-access",)])
def test_a_restore_ends_links_unless_it_keeps_access(cli, runtime, tmp_path, options):
    code = cli.ok("telegram", "link").decode().split()[1]
    chats.link(runtime, code, 1, "דנה")
    unused = chats.invite(local_actor(runtime, via="test")).code
    cli.ok("backup", "create", tmp_path / "backup")
    restored = Settings(home=tmp_path / "restored")
    listed = CommandLine(restored).ok("backup", "restore", tmp_path / "backup", *options).decode()
    with closing(Runtime(restored)) as other:
        works = [bool(chats.identify(other, 1)), bool(chats.link(other, unused, 2, "Noa"))]
    assert (works, "Telegram chat" in listed) == ([bool(options)] * 2, not options)


def test_the_token_is_not_repeated_in_an_error_or_given_to_a_client(cli):
    refusal = cli.refused("ls", telegram_token=f"bot{TOKEN}")
    assert ("CODEKEEPER_TELEGRAM_TOKEN" in refusal, TOKEN in refusal) == (True, False)
    assert "TELEGRAM" not in cli.run("connect", "claude-code", telegram_token=TOKEN).output
