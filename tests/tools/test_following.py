"""Shares and confined credentials follow a folder that its owner moves, and never to anything new."""

from dataclasses import replace

import pytest

from codekeeper.core import files, history, listings, moves, notes
from codekeeper.core.access import confined
from codekeeper.core.actors import local_actor, token_actor
from codekeeper.core.records import Confinement, FileFilter, Target
from codekeeper.store.content.roots import roots_of
from codekeeper.store.spaces import Space
from tests.commands import plant

pytestmark = pytest.mark.one_format

MOUNT = "/shared/owner/"


@pytest.fixture
def holders(agent, cli, user, token, runtime):
    """Return a function that gives a guest, the owner's confined token and the guest's, each with its mount."""
    user("dana")
    agent.save("notes/a.md", "before the share\n")
    cli.put("notes/a.md", "at the share\n")
    cli.ok("share", "notes", "dana", "--write")
    own, guests = token(prefix="notes"), token("dana", prefix=f"{MOUNT}notes")
    cli.put("notes/a.md", "shared\n")
    agent.save("notes/sub/b.md", "b\n")
    agent.ok("create_note", file_name="notes/a.md", content="a note")
    guest = local_actor(runtime, "dana", via="test")
    return lambda: [(guest, MOUNT), (token_actor(runtime, own), ""), (token_actor(runtime, guests), MOUNT)]


def reached(holders, **wanted):
    """Return the owner's names of what they reach, which must be the same for all."""
    (names,) = {
        tuple(file.name.removeprefix(mount) for file in listings.by_name(actor, FileFilter(**wanted)))
        for actor, mount in holders()
    }
    return list(names)


@pytest.mark.parametrize("way", ["tool", "command", "proposal", "sync"])
@pytest.mark.slow
def test_rights_follow_a_move_and_its_undo_with_the_history_that_they_had(holders, agent, connect, cli, tmp_path, way):
    if way == "tool":
        agent.ok("rename_file", file_name="notes/", new_name="work/notes/")
    elif way == "command":
        cli.ok("mv", "notes/", "work/notes/")
    elif way == "proposal":
        moved = connect(proposes=True).ok("rename_file", file_name="notes/", new_name="work/notes/")
        assert reached(holders) == ["notes/a.md", "notes/sub/b.md"]
        cli.ok("accept", moved["proposal"])
    else:
        (tmp_path / "disk").mkdir()
        cli.ok("sync", tmp_path / "disk", "--once")
        (tmp_path / "disk/work").mkdir()
        (tmp_path / "disk/notes").rename(tmp_path / "disk/work/notes")
        cli.ok("sync", tmp_path / "disk", "--once")

    for folder in ("work/notes/", "notes/", "work/notes/"):
        assert reached(holders) == [f"{folder}a.md", f"{folder}sub/b.md"]
        for actor, mount in holders():
            file = files.get(actor, f"{mount}{folder}a.md")
            assert history.first_version(actor, file) == (2 if mount else 1)
            assert len(notes.on(actor, Target(file_key=file.key))) == 1
        cli.ok("undo", cli.json("log")[0]["change_id"])


def test_an_undo_that_also_restores_a_file_brings_rights_back(holders, connect, cli):
    agent = connect(client="tidier")
    agent.ok("delete_file", file_name="notes/sub/b.md")
    agent.ok("rename_file", file_name="notes/", new_name="work/")
    cli.ok("undo", cli.json("log", "--runs")[0]["run"])
    assert reached(holders) == ["notes/a.md", "notes/sub/b.md"]


def test_rights_stay_behind_where_the_new_folder_has_other_files(holders, agent, cli):
    agent.save("private/diary.md", "mine")
    cli.ok("mv", "notes/", "private/")
    assert reached(holders) == []


def test_the_past_of_the_new_folder_stays_hidden(holders, agent, cli, user):
    user("noa")
    cli.ok("share", "notes", "noa", "--with-history")
    agent.save("work/diary.md", "mine")
    agent.ok("delete_file", file_name="work/diary.md")
    cli.ok("mv", "notes/", "work/")
    assert (reached(holders), reached(holders, trashed=True)) == (["work/a.md", "work/sub/b.md"], [])
    narrowed = confined(holders()[1][0], Confinement.parse(["work"]))
    assert listings.by_name(narrowed, FileFilter(trashed=True)) == []
    assert [b"diary" in cli.ok("log", "--user", name) for name in ("dana", "noa")] == [False, False]


def test_taking_the_last_files_out_of_a_folder_moves_no_rights(holders, agent, cli, tmp_path):
    agent.ok("delete_file", file_name="notes/sub/b.md")
    moved = cli.json("mv", "notes/a.md", "private/a.md")
    assert reached(holders) == []
    cli.ok("undo", moved["change_id"])
    (tmp_path / "disk/private").mkdir(parents=True)
    cli.ok("sync", tmp_path / "disk", "--once")
    (tmp_path / "disk/notes/a.md").rename(tmp_path / "disk/private/a.md")
    cli.ok("sync", tmp_path / "disk", "--once")
    assert (reached(holders), cli.names()) == ([], ["private/a.md"])


@pytest.mark.parametrize("proposes", [False, True])
@pytest.mark.slow
def test_a_confined_move_changes_nobodys_rights(holders, runtime, cli, proposes):
    mover = confined(local_actor(runtime, via="test"), Confinement.parse(["notes", "work"]))
    moves.rename(replace(mover, proposes=proposes), "notes/", "work/")
    for proposal in cli.json("review")["proposals"]:
        cli.ok("accept", proposal["id"])
    assert (reached(holders), cli.names("notes/")) == ([], [])


@pytest.mark.slow
def test_a_guests_pending_work_moves_with_the_share(holders, agent, connect, cli):
    cli.ok("share", "notes", "dana", "--propose")
    guest = connect("dana")
    proposal_id = guest.ok("save_file", file_name=f"{MOUNT}notes/new.md", code="pending")["proposal"]
    cli.ok("mv", "notes/", "work/")
    assert guest.text(f"{MOUNT}work/new.md") == "pending"
    cli.ok("accept", proposal_id)
    assert agent.text("work/new.md") == "pending"


def test_an_accepted_move_carries_its_roots(connect, cli, runtime, user, tmp_path):
    cli.ok("import", plant(tmp_path / "vault", {"a.md": "[[b]]", ".obsidian/app.json": "{}"}), "--prefix", "vault/")
    cli.ok("accept", connect(proposes=True).ok("rename_file", file_name="vault/", new_name="old/")["proposal"])
    with runtime.store.reading(Space(user().id)) as reader:
        assert roots_of(reader) == {"vault/": True, "old/": True}
