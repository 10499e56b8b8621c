"""The store knows what stdio servers are confined to, so that a rename tells their agents no private name."""

import pytest

from codekeeper.core import stdio_confinements
from codekeeper.refusal import Refusal
from tests.processes import forked_stdio

pytestmark = pytest.mark.one_format

LEFT_BEHIND = "A stdio server that is confined to team/ does not follow."


@pytest.fixture
def rename(agent):
    """Rename a private page that the team's page links to, and return what that page then says."""
    agent.save("private/Budget.md", "# Costs\n")
    agent.save("team/Plan.md", "[[Budget]]")

    def rename(old="Budget", new="Layoffs"):
        agent.ok("rename_file", file_name=f"private/{old}.md", new_name=f"private/{new}.md")
        return agent.text("team/Plan.md")

    return rename


@pytest.mark.slow
def test_a_server_that_has_run_once_is_told_no_private_name_at_its_next_start(settings, rename, cli):
    with forked_stdio(settings, "--prefix", "own", "--read", "team"):
        pass
    rename()
    with forked_stdio(settings, "--read", "team", "--prefix", "own") as confined:
        assert confined.text("team/Plan.md") == "[[Budget]]"
    assert [each["folders"] for each in cli.json("confinement", "list")] == [["own/", "team/"]]


def test_it_holds_from_connect_until_a_person_forgets_it(rename, cli, user):
    cli.ok("connect", "cursor", "--prefix", "team")
    assert rename() == "[[Budget]]"
    rename("Layoffs", "Budget")
    (known,) = cli.json("confinement", "list")
    assert "confinement_not_found" in cli.refused("confinement", "forget", known["id"], "--user", user("dana").name)
    cli.ok("confinement", "forget", known["id"])
    assert rename() == "[[Layoffs]]"


@pytest.mark.slow
@pytest.mark.database("sqlite")
def test_a_server_starts_on_a_full_disk(settings, rename, cli):
    with forked_stdio(settings, "--prefix", "team", caps={"RLIMIT_FSIZE": 0}) as confined:
        assert confined.text("team/Plan.md") == "[[Budget]]"
    assert cli.json("confinement", "list") == []


@pytest.mark.database("sqlite")
def test_connect_says_when_the_store_could_not_be_told(cli, monkeypatch):
    def refuse(*_):
        raise Refusal("storage_unavailable", "The disk is full.")

    monkeypatch.setattr(stdio_confinements, "add_stdio_confinement", refuse)
    result = cli.run("connect", "cursor", "--prefix", "team")
    assert (result.exit_code, "do not know of this confinement" in result.stderr) == (0, True)


@pytest.mark.database("sqlite")
def test_the_person_is_told_that_it_does_not_follow_its_folder(agent, connect, cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    agent.save("team/sub/a.md", "a")
    cli.ok("connect", "cursor", "--prefix", "team")
    assert "warning" not in agent.ok("rename_file", file_name="team/sub/", new_name="team/other/")
    move = {"file_name": "team/", "new_name": "work/"}
    assert agent.ok("rename_file", **move, dry_run=True)["warning"].startswith(LEFT_BEHIND)
    assert LEFT_BEHIND in cli.run("accept", connect(proposes=True).ok("rename_file", **move)["proposal"]).output
    assert "Nothing is in team/" in cli.run("confinement", "list").stderr
    assert "Nothing is in team/" in cli.run("doctor").output


@pytest.mark.database("sqlite")
def test_settings_shows_and_forgets_it(cli, visitor):
    cli.ok("connect", "cursor", "--prefix", "team")
    person = visitor()
    assert "Nothing is in team/" in person.text("/settings/clients")
    (known,) = cli.json("confinement", "list")
    person.submit("/settings/clients", f"/settings/confinements/{known['id']}/forget")
    assert cli.json("confinement", "list") == []


@pytest.mark.database("sqlite")
def test_a_backup_keeps_it_and_is_restored_over_it(cli, tmp_path):
    cli.ok("connect", "cursor", "--prefix", "team")
    cli.ok("backup", "create", tmp_path / "backup")
    cli.ok("connect", "cursor", "--prefix", "other")
    cli.ok("backup", "restore", tmp_path / "backup")
    assert [each["folders"] for each in cli.json("confinement", "list")] == [["team/"]]


def test_the_new_name_of_its_folder_is_protected_before_the_server_has_it(agent, rename, cli):
    cli.ok("connect", "cursor", "--prefix", "team")
    for old, new in (("team/", "work/"), ("work/", "team/"), ("team/", "work/")):
        agent.ok("rename_file", file_name=old, new_name=new)
    said = cli.ok("mv", "private/Budget.md", "private/Layoffs.md")
    assert agent.text("work/Plan.md") == "[[Budget]]"
    assert b"`codekeeper confinement list`" in said
    assert [each["folders"] for each in cli.json("confinement", "list")] == [["team/"], ["work/"]]


@pytest.mark.database("sqlite")
def test_doctor_sees_at_once_that_its_folder_has_moved_on_disk(cli, tmp_path, monkeypatch):
    monkeypatch.setenv("HOME", str(tmp_path))
    (tmp_path / "vault/team").mkdir(parents=True)
    (tmp_path / "vault/team/a.md").write_text("a")
    cli.ok("sync", tmp_path / "vault", "--prefix", "vault")
    cli.ok("connect", "cursor", "--prefix", "vault/team")
    (tmp_path / "vault/team").rename(tmp_path / "vault/work")
    assert "Nothing is in vault/team/" in cli.run("doctor").output
    assert [each["folders"] for each in cli.json("confinement", "list")] == [["vault/team/"], ["vault/work/"]]


@pytest.mark.database("sqlite")
def test_an_agent_whose_folder_is_empty_is_told_that_it_may_have_moved(connect):
    assert "may have moved" in connect(prefix="team/").ok("get_primer")["primer"]
