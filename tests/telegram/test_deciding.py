"""The bot tells of proposals and runs, and its buttons act on just what it told."""

import pytest

from codekeeper import limits
from tests.bot_api import Phone

pytestmark = pytest.mark.database("sqlite")


@pytest.fixture
def proposer(connect):
    return connect(client="סוכן", proposes=True)


@pytest.mark.database("sqlite", "postgresql")
@pytest.mark.slow
def test_a_burst_is_one_message_and_accept_takes_only_what_that_showed(phone, proposer, agent, notice, cli):
    agent.save("plan.md", "one\n")
    proposer.ok("append_file", file_name="plan.md", content="שתיים\n")
    for number in range(9):
        proposer.save(f"topic{number}.md", "text\n")
    first = notice(phone)
    assert first.text.startswith("A proposal of 10 changes waits, from סוכן\nChange plan.md\nCreate topic0.md")
    assert first.text.endswith("And 2 more. Diff shows them all.")

    proposer.ok("append_file", file_name="plan.md", content="unseen\n")
    diff = phone.press(first, "Diff").text
    assert ("+שתיים" in diff, "unseen" in diff) == (True, False)
    accepted = phone.press(first, "Accept")
    assert (accepted.text, agent.text("plan.md")) == ("Accepted 10 changes. Still waiting: 1.", "one\nשתיים\n")
    assert "used already" in phone.toast(first, "Reject")

    second = notice(phone)
    assert "+unseen" in phone.press(second, "Diff").text
    assert phone.press(second, "Reject").text == "Rejected 1 change."
    assert phone.say("/review").text == "No proposal is waiting."
    phone.press(accepted, "Undo")
    assert (cli.names(), agent.text("plan.md")) == (["plan.md"], "one\n")


def test_a_clash_or_a_decision_made_elsewhere_is_said(phone, proposer, agent, cli):
    agent.save("plan.md", "one\n")
    proposer.ok("edit_file", file_name="plan.md", old_string="one", new_string="proposed")
    agent.ok("edit_file", file_name="plan.md", old_string="one", new_string="written")
    shown = phone.say("/review")
    assert "The web app lets you choose" in phone.press(shown, "Accept").text
    cli.ok("reject", cli.json("review")["proposals"][0]["id"])
    assert "waits any more" in phone.press(shown, "Accept").text
    assert agent.text("plan.md") == "written\n"


def test_accepting_a_rename_warns_of_the_links_that_it_breaks(phone, proposer, agent):
    agent.save("a.md", "a")
    proposer.ok("rename_file", file_name="a.md", new_name="b.md")
    agent.save("Home.md", "[[a]]")
    accepted = phone.press(phone.say("/review"), "Accept")
    assert accepted.text == "Accepted 1 change.\nThis breaks 1 link to what was renamed, in Home.md."


def test_a_button_works_only_for_the_link_that_it_was_sent_to(phone, link, api, proposer, cli):
    proposer.save("a.md", "a")
    shown = phone.say("/review")
    onlooker = Phone(api, 9)
    onlooker.chat = phone.chat
    for other in (link("dana", 8), Phone(api, 9), onlooker):
        assert other.toast(shown, "Accept") == "This button does not work any more."
    cli.ok("telegram", "revoke", cli.json("telegram", "list")[0]["id"])
    assert link("owner", phone.chat["id"]).toast(shown, "Accept") == "This button does not work any more."
    assert cli.names() == []


def test_an_agent_that_never_pauses_is_told_of_too_and_a_restart_repeats_nothing(
    phone, proposer, bot, instance, monkeypatch, connect
):
    proposer.save("a.md", "a")
    monkeypatch.setattr(limits, "BURST_SECONDS", 0.1)
    assert phone.read().verbatim == ["סוכן", "a.md"]
    phone.say("/help")
    phone.api.wait_until_confirmed()
    bot.close()
    connect(client="other", proposes=True).save("b.md", "b")
    with instance():
        assert phone.read().verbatim == ["other", "b.md"]


@pytest.mark.database("sqlite", "postgresql")
@pytest.mark.slow
def test_runs_are_told_of_when_asked_and_undone_as_far_as_they_were_shown(phone, connect, notice, cli):
    connect(client="earlier").save("before.md", "one\n")
    assert phone.say("/runs on").text.startswith("You are told of what agents write")
    phone.say("/save mine.md\nA person's write is no news")
    agent = connect(client="סוכן")
    agent.save("חדש.md", "שלום\n")
    agent.ok("append_file", file_name="before.md", content="two\n")
    shown = notice(phone)
    assert shown.text == "So far in a run by סוכן\nChange before.md\nCreate חדש.md"

    agent.save("unseen.md", "later\n")
    diff = phone.press(shown, "Diff").text
    assert ("+two" in diff, "+שלום" in diff, "later" in diff) == (True, True, False)
    assert phone.press(shown, "Undo").text == "Undid 2 changes."
    assert (sorted(cli.names()), agent.text("before.md")) == (["before.md", "inbox/mine.md", "unseen.md"], "one\n")
    assert "unseen.md" in notice(phone).verbatim

    phone.say("/runs off")
    agent.save("quiet.md", "x")
    connect(client="proposer", proposes=True).save("asked.md", "x")
    assert notice(phone).text.startswith("A proposal")
    assert phone.say("/runs").text.startswith("You are told only of proposals")
