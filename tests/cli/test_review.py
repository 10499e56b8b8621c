"""A person reviews proposals in a terminal, and accepts or rejects them."""

import subprocess
import threading
from dataclasses import replace

import pytest

from codekeeper.core import proposals
from codekeeper.core.actors import local_actor
from codekeeper.core.proposals import Part
from codekeeper.refusal import Refusal
from tests.commands import plant, tree
from tests.credentials import samples

LINES = "".join(f"line {number}\n" for number in range(30))


@pytest.fixture
def proposer(connect):
    return connect(client="proposer", proposes=True)


@pytest.fixture
def person(runtime):
    return local_actor(runtime, via="test", is_agent=False)


def edit(agent, old, new, name="a.md"):
    return agent.ok("edit_file", file_name=name, old_string=f"{old}\n", new_string=f"{new}\n").get("proposal")


@pytest.mark.database("sqlite")
def test_git_applies_the_printed_diff(agent, proposer, cli, tmp_path):
    files = {
        "a.md": LINES,
        "שם עם רווח.md": "א\r\nב",
        "gone.md": "x\n",
        "moves.md": LINES,
        'q"uote.md': "q\n",
        "bom.md": "\ufeffb\n",
    }
    folder = plant(tmp_path / "folder", files)
    cli.ok("import", folder)
    proposal_id = edit(proposer, "line 3", "three")
    proposer.ok("edit_file", file_name="שם עם רווח.md", old_string="ב", new_string="ג")
    proposer.ok("edit_file", file_name="bom.md", old_string="b", new_string="c")
    proposer.ok("delete_file", file_name="gone.md")
    proposer.ok("rename_file", file_name="moves.md", new_name="sub/moved.md")
    edit(proposer, "line 9", "nine", "sub/moved.md")
    proposer.ok("rename_file", file_name='q"uote.md', new_name="plain name.md")
    proposer.save("moves.md", "another\n", tags=["t"])
    proposer.ok("create_note", file_name="a.md", content="--- a/a.md\n+++ b/a.md\n@@ -1 +1 @@\n")

    patch = cli.ok("review", proposal_id)
    header = patch.decode().partition("diff --git")[0]
    assert all(
        words in header for words in ("Rename moves.md to sub/moved.md", 'tags of moves.md to "t"', "a note on a.md")
    )
    subprocess.run(["git", "apply"], input=patch, cwd=folder, check=True)
    cli.ok("accept", proposal_id)
    cli.ok("export", tmp_path / "accepted")
    assert tree(folder) == tree(tmp_path / "accepted")


def test_accepting_merges_round_later_work_and_a_clash_needs_a_choice(agent, proposer, cli):
    agent.save("a.md", LINES)
    proposal_id = edit(proposer, "line 3", "three")
    edit(proposer, "line 20", "proposed")
    edit(agent, "line 10", "ten")
    edit(agent, "line 20", "current")
    assert "See a.md. (clash)" in cli.refused("accept", proposal_id)
    assert "three" not in agent.text("a.md")
    cli.ok("accept", proposal_id, "--on-clash", "current")
    assert agent.text("a.md") == LINES.replace("line 3\n", "three\n").replace("line 10", "ten").replace(
        "line 20", "current"
    )


@pytest.mark.parametrize("side", ["proposed", "current"])
@pytest.mark.slow
def test_deletions_and_taken_names_clash(agent, proposer, cli, side):
    for name in ("edited", "deleted"):
        agent.save(name, "old\n")
    proposal_id = proposer.ok("delete_file", file_name="edited")["proposal"]
    edit(proposer, "old", "proposed", "deleted")
    proposer.save("taken", "proposed\n")
    edit(agent, "old", "current", "edited")
    agent.ok("delete_file", file_name="deleted")
    agent.save("taken", "current\n")
    assert (
        sorted(cli.run("accept", proposal_id, "--json").stdout.count(name) for name in ("edited", "deleted", "taken"))
        == [1] * 3
    )
    cli.ok("accept", proposal_id, "--on-clash", side)
    names = {"proposed": ["deleted", "taken"], "current": ["edited", "taken"]}[side]
    assert {name: agent.text(name) for name in cli.names()} == dict.fromkeys(names, f"{side}\n")


def test_only_what_was_shown_is_accepted_or_rejected(agent, proposer, cli):
    agent.save("a.md", LINES)
    proposal_id = edit(proposer, "line 3", "three")
    cli.ok("review", proposal_id)
    edit(proposer, "line 20", "twenty")
    proposer.save("later.md", "later")
    cli.json("review")
    assert cli.json("accept", proposal_id)["left"] == 2
    assert (cli.names(), agent.text("a.md")) == (["a.md"], LINES.replace("line 3\n", "three\n"))
    assert "nothing_to_decide" in cli.refused("accept", proposal_id)

    assert b"+three" not in cli.ok("review", proposal_id)
    edit(proposer, "line 10", "ten")
    cli.ok("reject", proposal_id, "--reason", "לא עכשיו")
    assert proposer.text("a.md") == LINES.replace("line 3\n", "three\n").replace("line 10", "ten")
    states = [(row["state"], row.get("reason")) for row in proposer.ok("list_changes")["proposals"]]
    assert states == [("waiting", None), ("rejected", "לא עכשיו"), ("accepted", None)]
    assert "Reason: לא עכשיו" in proposer.ok("get_primer")["primer"]
    assert "proposals" not in agent.ok("list_changes")
    cli.ok("check")


def test_the_proposer_is_told_while_an_acceptance_is_undone(proposer, cli):
    def state():
        return proposer.ok("list_changes")["proposals"][0]["state"]

    proposer.save("in/a.md", "a")
    cli.ok("accept", proposer.ok("save_file", file_name="out/b.md", code="b")["proposal"])
    run = proposer.ok("list_changes")["changes"][0]["run"]
    first = cli.json("undo", run, "--prefix", "in/")["change_id"]
    assert state() == "partly undone"
    second = cli.json("undo", run)["change_id"]
    assert state() == "undone"
    cli.ok("undo", first, second)
    assert state() == "accepted"


def test_a_prefix_takes_its_files_with_their_notes(agent, proposer, cli):
    for name in ("in/a.md", "out/b.md"):
        proposer.save(name, "one\n")
        proposal_id = proposer.ok("create_note", file_name=name, content="why", line=1)["proposal"]
    proposer.ok("edit_file", file_name="in/a.md", old_string="one", new_string="zero\none")
    cli.ok("accept", proposal_id, "--prefix", "in/")
    assert [note["line_start"] for note in agent.ok("list_notes", file_name="in/a.md")["notes"]] == [2]
    assert cli.json("reject", proposal_id, "--prefix", "out/") == {"ok": True, "rejected": 2, "left": 0}
    assert cli.names() == proposer.ok("list_files", names_only=True)["names"] == ["in/a.md"]


@pytest.mark.slow
def test_one_hunk_is_accepted_one_rejected_and_the_last_edited(agent, proposer, person):
    agent.save("a.md", LINES)
    for number in (2, 14, 26):
        proposal_id = edit(proposer, f"line {number}", f"new {number}")

    def only_file(**part):
        proposal = proposals.get(person, proposal_id)
        (step,) = proposals.differences(person, proposal, proposal.revision)
        return Part(proposal.revision, step=step, **part)

    first = only_file(hunk=1)
    proposals.accept(person, proposal_id, first)
    with pytest.raises(Refusal, match="nothing_to_decide"):
        proposals.accept(person, proposal_id, first)
    expected = LINES.replace("line 14", "new 14")
    assert agent.text("a.md") == expected
    proposals.reject(person, proposal_id, only_file(hunk=0))
    assert proposer.text("a.md") == expected.replace("line 26", "new 26")
    assert proposals.accept(person, proposal_id, only_file(), text=expected.replace("line 26", "mine")).left == 0
    assert agent.text("a.md") == proposer.text("a.md") == expected.replace("line 26", "mine")


def test_no_agent_decides(proposer, runtime):
    proposal_id = proposer.ok("save_file", file_name="a", code="x")["proposal"]
    with pytest.raises(Refusal, match="not_found"):
        proposals.accept(local_actor(runtime, via="stdio"), proposal_id)


@pytest.mark.slow
def test_races_between_accepting_the_proposer_and_another_writer_lose_nothing(agent, proposer, person, cli):
    agent.save("a.md", "## P\n\n- p\n\n## Between\n\ntext\n\n## W\n\n- w\n")

    def write(writer, section):
        for number in range(15):
            writer.ok("append_file", file_name="a.md", section=section, content=f"- {section}{number}\n")

    def accept_all():
        for each in proposals.waiting(person):
            proposals.accept(person, each.proposal.id, Part(each.proposal.revision))

    threads = [threading.Thread(target=write, args=each) for each in ((proposer, "P"), (agent, "W"))]
    for thread in threads:
        thread.start()
    while any(thread.is_alive() for thread in threads):
        accept_all()
    accept_all()
    lines = [line for line in agent.text("a.md").splitlines() if line[2:3] in ("P", "W")]
    assert lines == [f"- {section}{number}" for section in "PW" for number in range(15)]
    cli.ok("check")


def test_a_redaction_and_a_purge_reach_proposals(agent, proposer, cli, runtime):
    agent.save("a.md", "the hidden word\n" + LINES)
    agent.save("b.md", "purge me\n")
    proposal_id = edit(proposer, "line 3", "the hidden word again")
    proposer.save("new.md", "x", description="the hidden word")
    proposer.ok("append_file", file_name="b.md", content="more")
    cli.ok("redact", "--yes", input=b"hidden word")
    cli.ok("rm", "b.md")
    cli.ok("purge", "--yes")
    cli.ok("check")
    shown = cli.ok("review", proposal_id).decode()
    assert "hidden" not in shown + proposer.text("a.md") and "b.md" not in shown
    cli.ok("accept", proposal_id)
    assert "again" in agent.text("a.md") and "hidden" not in agent.text("a.md")


@pytest.mark.database("sqlite")
def test_a_backup_holds_proposals_and_check_finds_a_damaged_one(proposer, cli, runtime, tmp_path):
    proposal_id = proposer.ok("save_file", file_name="a", code="pending")["proposal"]
    cli.ok("backup", "create", tmp_path / "backup")
    cli.ok("backup", "restore", tmp_path / "backup", home=tmp_path / "other")
    cli.ok("accept", proposal_id, home=tmp_path / "other")
    assert cli.ok("cat", "a", home=tmp_path / "other") == b"pending"
    with runtime.store.transaction() as connection:
        connection.exec_driver_sql("DELETE FROM proposed_texts")
    assert f"proposal {proposal_id}: a: a text is missing" in cli.run("check").output


def test_secrets_are_looked_for_again(runtime, proposer, cli, monkeypatch):

    monkeypatch.setattr(runtime, "settings", runtime.settings.model_copy(update={"secret_check": False}))
    proposal_id = proposer.ok("save_file", file_name="a", code=next(iter(samples().values())))["proposal"]
    assert "secret_detected" in cli.refused("accept", proposal_id)


def parts(person, proposal_id):
    """Return the part that each card of a review decides, by its title."""
    proposal = proposals.get(person, proposal_id)
    listed = proposals.differences(person, proposal, proposal.revision)
    return {each.title: Part(proposal.revision, step=step) for step, each in listed.items()}


def test_one_step_takes_nothing_else_and_pending_notes_keep_their_lines(agent, proposer, person):
    agent.save("a.md", LINES)
    proposal_id = edit(proposer, "line 3", "three\nand more")
    proposer.ok("create_note", file_name="a.md", content="on line 20", line=22)
    collection = proposer.ok("create_collection", name="Best")["collection"]["id"]
    proposer.ok("add_to_collection", collection_id=collection, file_name="a.md")
    edit(agent, "line 10", "ten\nten\nten")

    assert proposals.accept(person, proposal_id, parts(person, proposal_id)["a.md"]).left == 3
    for title in ('the collection "Best"', 'the entry for a.md in the collection "Best"', "a note on a.md"):
        assert proposals.accept(person, proposal_id, parts(person, proposal_id)[title]).count == 1
    (note,) = agent.ok("list_notes", file_name="a.md")["notes"]
    assert agent.text("a.md").splitlines()[note["line_start"] - 1] == "line 20"


def test_a_hunk_renames_nothing_and_a_rejected_rename_goes_despite_later_work(agent, proposer, person, cli):
    agent.save("a.md", LINES)
    proposal_id = edit(proposer, "line 3", "three")
    proposer.ok("rename_file", file_name="a.md", new_name="b.md")
    proposals.accept(person, proposal_id, replace(parts(person, proposal_id)["b.md"], hunk=0))
    assert (cli.names(), "three" in agent.text("a.md")) == (["a.md"], True)
    shown = parts(person, proposal_id)["b.md"]
    edit(proposer, "line 20", "twenty", "b.md")
    proposals.reject(person, proposal_id, shown)
    cli.ok("accept", proposal_id)
    assert (cli.names(), "twenty" in agent.text("a.md")) == (["a.md"], True)


def test_later_work_on_a_new_file_follows_it_into_the_one_that_took_its_name(agent, proposer, cli):
    proposal_id = proposer.ok("save_file", file_name="a.md", code=LINES)["proposal"]
    cli.ok("review", proposal_id)
    edit(proposer, "line 20", "twenty")
    agent.save("a.md", LINES)
    cli.ok("accept", proposal_id)
    cli.ok("review", proposal_id)
    cli.ok("accept", proposal_id)
    assert agent.text("a.md") == LINES.replace("line 20", "twenty")


def test_printing_one_prefix_does_not_pass_other_work_for_shown(proposer, cli):
    proposal_id = proposer.ok("save_file", file_name="in/a", code="x")["proposal"]
    cli.ok("review", proposal_id)
    proposer.save("out/unseen", "x")
    assert "Newer work has arrived" in cli.run("review", proposal_id, "--prefix", "in/").stderr
    cli.ok("accept", proposal_id)
    assert cli.names() == ["in/a"]


@pytest.mark.database("sqlite")
@pytest.mark.parametrize(("part", "warned"), [("New.md", "1 link to what was renamed, in Home.md"), ("", "")])
def test_accepting_a_rename_without_its_mended_links_warns(agent, proposer, cli, part, warned):
    agent.save("Old.md", "text\n")
    agent.save("Home.md", "See [[Old]].\n")
    proposal_id = proposer.ok("rename_file", file_name="Old.md", new_name="New.md")["proposal"]
    cli.ok("review", proposal_id)
    warning = cli.json("accept", proposal_id, "--prefix", part).get("warning", "")
    assert warned in warning
    assert bool(warning) == bool(agent.ok("list_links", broken=True)["total"])


@pytest.mark.database("sqlite")
def test_accepting_the_move_of_a_whole_root_warns_of_no_link(proposer, cli, tmp_path):
    files = {".obsidian/app.json": "{}", "a.md": "[b](b.md)\n", "deep/b.md": "b\n"}
    cli.ok("import", plant(tmp_path / "vault", files), "--prefix", "old")
    proposal_id = proposer.ok("rename_file", file_name="old/", new_name="new/")["proposal"]
    cli.ok("review", proposal_id)
    assert "warning" not in cli.json("accept", proposal_id)
