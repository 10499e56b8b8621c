"""A proposer uses the ordinary tools, and alone sees its pending work."""

import pytest

from codekeeper import limits
from tests.agents import over_http

PLAN = "# Plan\n\none\n\ntwo\n"


@pytest.fixture
def proposer(connect):
    return connect(client="proposer", proposes=True)


def everything(agent):
    """Return what every kind of list and search shows."""
    return {
        "names": agent.ok("list_files", names_only=True)["names"],
        "latest": [row["file_name"] for row in agent.rows("files", "list_files", per_page=1)],
        "trash": agent.ok("list_files", trashed=True, names_only=True)["names"],
        "grep": [hit["file_name"] for hit in agent.ok("grep_files", query="pending")["results"]],
        "words": [hit["file_name"] for hit in agent.ok("search_code", query="pending")["results"]],
        "tagged": agent.ok("list_files", tag="fresh", names_only=True)["names"],
        "notes": agent.ok("search_notes", query="pending", search_content=True)["count"],
        "boards": [board["name"] for board in agent.ok("list_boards")["boards"]],
        "collections": [each["name"] for each in agent.ok("list_collections")["collections"]],
    }


def propose_every_kind(proposer):
    answers = [
        proposer.ok("edit_file", file_name="plan.md", old_string="one", new_string="pending one"),
        proposer.ok("save_file", file_name="new.md", code="pending text\n", tags=["fresh"]),
        proposer.ok("rename_file", file_name="old.md", new_name="moved/old.md"),
        proposer.ok("delete_file", file_name="gone.md"),
        proposer.ok("create_note", file_name="new.md", content="a pending note", line=1),
        proposer.ok("create_board", name="Ideas"),
        proposer.ok("create_collection", name="Best"),
    ]
    answers.append(proposer.ok("create_board_note", board_id=answers[-2]["board"]["id"], content="pending idea"))
    answers.append(proposer.ok("add_to_collection", collection_id=answers[-2]["collection"]["id"], file_name="new.md"))
    return answers


@pytest.fixture
def filled(agent):
    for name, text in {"plan.md": PLAN, "old.md": "old\n", "gone.md": "gone\n", "still.md": "See [[old]].\n"}.items():
        agent.save(name, text)


def test_only_the_proposer_sees_pending_work_until_it_is_accepted(filled, agent, proposer, connect, cli):
    before = everything(agent)
    changes = agent.ok("list_changes")
    answers = propose_every_kind(proposer)
    assert all(answer["proposed"] is True and "change_id" not in answer for answer in answers)
    (proposal_id,) = {answer["proposal"] for answer in answers}

    seen = everything(proposer)
    assert seen == {
        "names": ["moved/old.md", "new.md", "plan.md", "still.md"],
        "latest": ["moved/old.md", "new.md", "plan.md", "still.md"],
        "trash": ["gone.md"],
        "grep": ["new.md", "plan.md"],
        "words": ["new.md", "plan.md"],
        "tagged": ["new.md"],
        "notes": 2,
        "boards": ["Default", "Ideas"],
        "collections": ["Best"],
    }
    assert "only accepted text" in proposer.ok("search", query="pending")["warning"]
    assert everything(agent) == everything(connect(client="another", proposes=True)) == before
    assert agent.ok("list_changes") == changes
    assert agent.ok("search", query="pending")["results"] == []
    # It outlasts its connection.
    assert everything(connect(client="proposer", proposes=True)) == seen

    change_id = cli.json("accept", proposal_id)["change_id"]
    accepted = everything(agent)
    assert {key: value if key == "notes" else sorted(value) for key, value in accepted.items()} == seen
    assert {(row["author"]["via"], row["accepted_by"]) for row in agent.ok("list_changes")["changes"][4:]} == {
        ("proposer", "owner")
    }
    assert cli.json("review") == {"proposals": []}
    cli.ok("check")
    cli.ok("undo", change_id)
    assert everything(agent)["names"] == before["names"]
    assert agent.text("plan.md") == PLAN


def test_later_edits_build_on_pending_ones_whatever_others_write(filled, agent, proposer):
    first = proposer.ok("edit_file", file_name="plan.md", old_string="one", new_string="1")["file"]
    agent.ok("append_file", file_name="plan.md", content="theirs\n")
    proposer.ok(
        "edit_file",
        file_name="plan.md",
        old_string="1",
        new_string="I",
        expected_content_sha256=first["content_sha256"],
    )
    proposer.ok("replace_in_files", old_string="I", new_string="uno")
    assert proposer.text("plan.md") == PLAN.replace("one", "uno")
    assert proposer.text("plan.md", version=2) == PLAN.replace("one", "1")
    assert "-I\n+uno" in proposer.ok("diff_file", file_name="plan.md")["diff"]
    assert [row["version"] for row in proposer.ok("list_versions", file_name="plan.md")["versions"]] == [4, 3, 2, 1]
    assert agent.text("plan.md") == PLAN + "theirs\n"


def test_a_rename_mends_the_links_of_pending_pages(filled, proposer):
    proposer.save("new.md", "Also [[old]].\n")
    proposer.ok("rename_file", file_name="old.md", new_name="older.md")
    assert [proposer.text(name) for name in ("new.md", "still.md")] == ["Also [[older]].\n", "See [[older]].\n"]


def test_work_that_is_put_back_leaves_no_proposal(filled, proposer, cli):
    proposer.ok("edit_file", file_name="plan.md", old_string="one", new_string="1")
    proposer.save("new.md", "x")
    proposer.ok("create_note", file_name="new.md", content="on it")
    proposer.ok("edit_file", file_name="plan.md", old_string="1", new_string="one")
    proposer.ok("delete_file", file_name="new.md")
    assert cli.json("review") == {"proposals": []}


def test_a_retry_is_proposed_once_and_a_dry_run_not_at_all(filled, proposer, cli):
    assert "+three" in proposer.ok("append_file", file_name="plan.md", content="three\n", dry_run=True)["diff"]
    assert cli.json("review") == {"proposals": []}
    for _ in range(2):
        assert proposer.ok("append_file", file_name="plan.md", content="three\n", request_id="x" * 16)["proposed"]
    assert proposer.text("plan.md") == PLAN + "three\n"


def test_an_undo_can_be_proposed_and_is_recorded_when_it_is_accepted(filled, agent, proposer, cli):
    change_id = agent.ok("edit_file", file_name="plan.md", old_string="one\n\n", new_string="")["change_id"]
    proposal_id = proposer.ok("undo_changes", change_id=change_id)["proposal"]
    assert proposer.call("undo_changes", change_id=change_id)["error"] == "conflict"
    cli.ok("accept", proposal_id)
    assert agent.ok("undo_changes", change_id=change_id)["already_undone"] == 1
    assert agent.text("plan.md") == PLAN


def test_a_write_past_the_limit_is_refused_and_the_rest_stays(proposer, monkeypatch):
    monkeypatch.setattr(limits, "PROPOSAL_BYTES", 100)
    proposer.save("a", "x" * 60)
    assert proposer.call("save_file", file_name="b", code="x" * 60)["error"] == "proposal_too_large"
    assert proposer.ok("list_files", names_only=True)["names"] == ["a"]


def test_many_edits_of_one_file_keep_few_texts(proposer, runtime):
    proposer.save("log", "0\n")
    for number in range(1, 40):
        proposer.ok("append_file", file_name="log", content=f"{number}\n")
    assert proposer.text("log").split() == [str(number) for number in range(40)]
    with runtime.store.connect() as connection:
        assert connection.exec_driver_sql("SELECT count(*) FROM proposed_texts").scalar() == 16


def test_a_guest_proposes_in_a_shared_folder_and_writes_its_own_files(agent, connect, cli, user):
    agent.save("team/plan.md", PLAN)
    user("dana")
    cli.ok("share", "team", "dana", "--propose")
    guest = connect("dana")
    assert "proposed" not in guest.ok("save_file", file_name="mine.md", code="x")
    proposal_id = guest.ok("append_file", file_name="/shared/owner/team/plan.md", content="pending\n")["proposal"]
    guest.ok("create_note", file_name="/shared/owner/team/plan.md", content="why")
    assert guest.ok("grep_files", query="pending")["total"] == 1
    assert guest.ok("list_notes", file_name="/shared/owner/team/plan.md")["count"] == 1
    assert cli.json("review", "--user", "dana") == {"proposals": []}
    assert "not_found" in cli.refused("accept", proposal_id, "--user", "dana")

    cli.ok("unshare", "team", "dana")
    assert "dana may no longer change team/plan.md" in cli.refused("accept", proposal_id)
    cli.ok("share", "team", "dana", "--propose")
    cli.ok("accept", proposal_id)
    assert agent.text("team/plan.md") == PLAN + "pending\n"
    assert agent.ok("list_versions", file_name="team/plan.md")["versions"][0]["author"]["user"] == "dana"


@pytest.mark.database("sqlite")
@pytest.mark.one_format
def test_a_token_has_one_proposal_which_no_synced_folder_sees(filled, cli, url, tmp_path):
    secret = cli.ok("token", "create", "--propose").decode().strip()
    assert cli.json("token", "list")[0]["scope"] == "propose"
    with over_http(f"{url}/mcp", secret) as remote:
        assert remote.ok("append_file", file_name="plan.md", content="pending\n")["proposed"]
    folder = tmp_path / "folder"
    folder.mkdir()
    (folder / "local.md").write_text("local")
    assert "write scope" in cli.run("sync", folder, "--once", "--server", url, token=secret).output
    assert (folder / "plan.md").read_text() == PLAN
    assert "local.md" not in cli.names()
    assert [each["changes"] for each in cli.json("review")["proposals"]] == [1]
