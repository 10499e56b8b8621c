"""Interruptions, renames and other things that people and their programs do to a synced folder."""

import os
import sys
import tarfile
from contextlib import contextmanager
from pathlib import Path

import httpx2
import pytest

from codekeeper.core.actors import local_actor
from codekeeper.core.sync import SyncedStore
from codekeeper.refusal import Refusal
from codekeeper.transfer.sync import scan
from codekeeper.transfer.sync.engine import Sync
from codekeeper.transfer.sync.protocol import Batch, SyncStep
from tests import rows
from tests.commands import plant
from tests.vaults import Killed, copy_of, held, interrupted, synced

pytestmark = pytest.mark.database("sqlite")
on_both = pytest.mark.database("sqlite", "postgresql")
MONDAY = "# Today\n\nCall the potter\nBuy clay\nFire the kiln\n"


@pytest.fixture
def same(cli, vault):
    """Returns the texts, having checked that both sides have them and that a sync finds nothing more to do."""

    def same():
        assert synced(cli, vault) == []
        assert held(vault) == {name: cli.ok("cat", name) for name in cli.names()}
        return {name: data.decode() for name, data in held(vault).items()}

    return same


@pytest.fixture
def store(runtime):
    return SyncedStore(local_actor(runtime, via="sync", is_agent=False))


@contextmanager
def answer_lost(store_class=SyncedStore):
    write = store_class.write

    def losing(*arguments):
        write(*arguments)
        raise Killed

    with pytest.MonkeyPatch.context() as patch, pytest.raises(Killed):
        patch.setattr(store_class, "write", losing)
        yield


@pytest.mark.parametrize("step", [150, 420, 700])
@pytest.mark.slow
def test_sixty_merges_that_are_interrupted_end_as_if_they_were_not(sync, agent, vault, same, step):
    names = [f"{number}.md" for number in range(60)]
    plant(vault, dict.fromkeys(names, "Intro\n\nOld\n"))
    sync()
    for name in names:
        agent.ok("append_file", file_name=name, content="\nAgent\n")
    plant(vault, dict.fromkeys(names, "Intro\n\n"))
    with pytest.raises(Killed), interrupted(step):
        sync()
    sync()
    (text,) = set(same().values())
    assert text.split() == ["Intro", "Agent"]


@on_both
def test_a_sole_writer_whose_answer_is_lost_gets_no_merge(cli, sync, vault, url, token, monkeypatch, runtime):
    remote = {"token": token()}
    plant(vault, {"a.md": "one\n\ntwo\n"})
    sync("--server", url, **remote)
    send = httpx2.Client.send

    def dropping(client, request, **more):
        answer = send(client, request, **more)
        if request.url.path.endswith("/write"):
            raise httpx2.ReadError("Connection reset by peer")
        return answer

    plant(vault, {"a.md": "one\n\ntwo\n\nNEW\n", "new.md": "first\n"})
    with monkeypatch.context() as patch:
        patch.setattr(httpx2.Client, "send", dropping)
        cli.refused("sync", "--once", vault, "--server", url, **remote)
    plant(vault, {"a.md": "one\n\nNEW\n", "new.md": "second\n"})
    assert sync("--server", url, **remote) == ["uploaded a.md", "uploaded new.md"]
    assert (cli.ok("cat", "a.md"), rows.count(runtime, "sync_receipts")) == (b"one\n\nNEW\n", 1)


def test_what_an_agent_does_after_a_lost_answer_stands(cli, sync, vault, same):
    plant(vault, {"old.md": "old"})
    sync()
    (plant(vault, {"new.md": "new"}) / "old.md").unlink()
    for _ in ("the trashing", "the upload"):
        with answer_lost():
            sync()
    cli.ok("restore", "old.md")
    cli.ok("mv", "new.md", "moved.md")
    sync()
    assert same() == {"old.md": "old", "moved.md": "new"}


@on_both
def test_a_batch_that_arrives_after_it_was_given_up_is_not_written(cli, store):
    assert store.recall("", "late") == []
    with pytest.raises(Refusal, match="batch_closed"):
        store.write("", [(SyncStep("put", "a.md"), b"a")], Batch("late"))
    assert cli.names() == []


@pytest.mark.parametrize(("edit", "next_day"), [("", "tue\n"), ("", MONDAY[:-14]), ("Sweep\n", MONDAY[:-14])])
def test_the_stores_line_follows_a_file_whose_name_is_used_again(cli, sync, vault, same, edit, next_day):
    plant(vault, {"today.md": MONDAY})
    sync()
    cli.put("today.md", f"agent\n{MONDAY}")
    (vault / "today.md").rename(vault / "mon.md")
    plant(vault, {"mon.md": MONDAY + edit, "today.md": next_day})
    sync()
    assert same() == {"mon.md": f"agent\n{MONDAY}{edit}", "today.md": next_day}


def test_the_stores_line_follows_a_swap_of_two_names(cli, sync, vault, same):
    plant(vault, {"a.md": "a\n", "b.md": "b\n"})
    sync()
    cli.put("a.md", "a\nagent\n")
    for old, new in ("at", "ba", "tb"):
        (vault / f"{old}.md").rename(vault / f"{new}.md")
    sync()
    assert same() == {"a.md": "b\n", "b.md": "a\nagent\n"}
    assert cli.ok("cat", "b.md", "--version", 1) == b"a\n"


def test_a_file_that_was_moved_over_another_is_not_merged_with_it(cli, sync, vault, same):
    plant(vault, {"a.md": "# Day\na\n", "b.md": "# Day\nb\n"})
    sync()
    cli.put("b.md", "# Day\nb\nagent\n")
    (vault / "a.md").replace(vault / "b.md")
    sync(exit_code=1)
    assert same() == {"b.md": "# Day\nb\nagent\n", copy_of("b.md"): "# Day\na\n"}


@pytest.mark.parametrize("keep", [os.rename, lambda old, new: new.write_bytes(old.read_bytes())])
def test_a_backup_beside_an_edited_file_is_no_rename(sync, vault, keep):
    plant(vault, {"a.md": MONDAY})
    sync()
    keep(vault / "a.md", vault / "a.md.bak")
    plant(vault, {"a.md": f"{MONDAY}more\n"})
    assert sync() == ["uploaded a.md", "uploaded a.md.bak"]


@on_both
def test_a_file_that_is_renamed_and_edited_keeps_its_history_in_one_change(cli, agent, sync, vault, runtime):
    plant(vault, {"private/plan.md": f"{MONDAY}salary\n", "other.md": "other\n"})
    sync()
    agent.ok("create_note", file_name="private/plan.md", content="Ask Dana")
    for name in ("private/plan.md", "other.md"):
        (vault / name).unlink()
    plant(vault, {"team/plan.md": MONDAY, "unlike.md": "unlike\n"})
    assert sync()[:2] == ["trashed other.md", "renamed_in_store private/plan.md -> team/plan.md"]
    assert "Ask Dana" in str(agent.ok("list_notes", file_name="team/plan.md"))
    events = [event for event in rows.rows(runtime, "events") if event.file_name == "team/plan.md"]
    assert {event.kind for event in events} == {"renamed", "edited"}
    assert len({event.change_id for event in events}) == 1


def test_without_the_agreed_version_both_texts_are_kept(cli, sync, vault, same, monkeypatch):
    plant(vault, {"a.md": MONDAY, "b.md": f"b\n{MONDAY}"})
    sync()
    cli.put("a.md", f"agent\n{MONDAY}")
    (vault / "b.md").rename(vault / "c.md")
    plant(vault, {"a.md": f"{MONDAY}person\n", "c.md": f"c\n{MONDAY}"})
    read = SyncedStore.read

    def fenced(*arguments):
        return [(None, b"") if found and found.version == 1 else (found, data) for found, data in read(*arguments)]

    monkeypatch.setattr(SyncedStore, "read", fenced)
    sync(exit_code=1)
    assert same() == {"a.md": f"agent\n{MONDAY}", copy_of("a.md"): f"{MONDAY}person\n", "c.md": f"c\n{MONDAY}"}


def test_a_folder_that_both_sides_rename_is_there_once(cli, agent, sync, vault, same):
    plant(vault, {"d/a.md": "a"})
    sync()
    (vault / "d").rename(vault / "e")
    agent.ok("rename_file", file_name="d/", new_name="f/")
    assert b"e/a.md -> f/a.md: both sides renamed it" in cli.ok("sync", "--once", vault)
    assert (same(), (vault / "e").exists()) == ({"f/a.md": "a"}, False)


@pytest.mark.parametrize("is_same_text", [True, False])
def test_a_file_becomes_a_folder_while_the_store_edits_it(cli, sync, vault, same, is_same_text):
    plant(vault, {"plan": MONDAY})
    sync()
    cli.put("plan", f"{MONDAY}agent\n")
    (vault / "plan").unlink()
    plant(vault, {"plan/index.md": MONDAY if is_same_text else "new\n"})
    sync(exit_code=0 if is_same_text else 1)
    apart = {"plan/index.md": "new\n", copy_of("plan.")[:-1]: f"{MONDAY}agent\n"}
    assert same() == ({"plan/index.md": f"{MONDAY}agent\n"} if is_same_text else apart)


def test_an_empty_folder_gives_way_to_a_file_and_a_file_to_a_folder(cli, sync, vault, same):
    (vault / "plan" / "empty").mkdir(parents=True)
    plant(vault, {"log.md": "disk"})
    cli.put("plan", "plan")
    cli.put("log.md/a.md", "a")
    sync(exit_code=1)
    assert same() == {"plan": "plan", "log.md/a.md": "a", copy_of("log.md"): "disk"}


def test_lines_that_both_sides_append_are_both_kept(cli, sync, vault, same):
    plant(vault, {"log.md": "one\n"})
    sync()
    cli.put("log.md", "one\nstore\n")
    plant(vault, {"log.md": "one\ndisk\n"})
    assert (sync(), same()) == (["merged log.md"], {"log.md": "one\nstore\ndisk\n"})


def test_a_note_that_icloud_takes_away_is_left_alone(cli, sync, vault):
    plant(vault, {"A.md": "a"})
    sync()
    (plant(vault, {".A.md.icloud": "stub"}) / "A.md").unlink()
    assert (sync(), cli.names()) == (["skipped A.md"], ["A.md"])
    cli.put("A.md", "newer")
    assert sync() == ["skipped A.md"]
    (plant(vault, {"A.md": "a"}) / ".A.md.icloud").unlink()
    assert sync() == ["downloaded A.md"]


def test_a_note_that_the_store_gives_a_secrets_name_stays(cli, sync, vault, tmp_path):
    plant(vault, {"plan.md": "plan", "talk.key": b"PK\x03\x04\0"})
    sync()
    cli.ok("mv", "plan.md", "Credentials plan.md")
    assert b"renamed it to Credentials plan.md: its name suggests a secret; --include" in cli.ok(
        "sync", "--once", vault
    )
    assert "plan.md" in held(vault)
    assert sync("--include", "Credentials plan.md") == ["renamed_on_disk plan.md -> Credentials plan.md"]
    assert synced(cli, tmp_path / "other", "--force") == ["downloaded talk.key", "skipped Credentials plan.md"]


@pytest.mark.skipif(sys.platform != "linux", reason="Python has extended attributes on Linux alone")
def test_extended_attributes_outlast_an_edit(cli, sync, vault):
    note = plant(vault, {"a.md": "a"}) / "a.md"
    try:
        os.setxattr(note, "user.xdg.tags", b"red")
    except OSError:
        pytest.skip("this disk has no extended attributes")
    sync()
    for command in (("sync", "--once", vault), ("export", vault, "--force")):
        cli.put("a.md", command[0])
        cli.ok(*command)
        assert (note.read_text(), os.getxattr(note, "user.xdg.tags")) == (command[0], b"red")


def test_a_renamed_folder_goes_with_its_litter(agent, sync, vault):
    plant(vault, {"old/a.md": "a", "old/.DS_Store": "x", "old/kept/b.md": "b", "old/kept/.mine": "x"})
    plant(vault, {"gone/a.md": "g", "gone/.DS_Store": "x"})
    sync()
    for name in ("old", "gone"):
        agent.ok("rename_file", file_name=f"{name}/", new_name=f"new-{name}/")
    sync()
    assert not (vault / "gone").exists()
    assert (vault / "old/kept/.mine").exists()


def test_a_download_of_many_folders_does_not_list_their_parent_for_each(store, sync, monkeypatch):
    store.write("", [(SyncStep("put", f"posts/p{number}/index.md"), b"%d" % number) for number in range(40)])
    listed = []
    iterdir = Path.iterdir
    monkeypatch.setattr(Path, "iterdir", lambda path: listed.append(path.name) or iterdir(path))
    assert (len(sync()), listed.count("posts")) == (40, 0)


def test_a_sync_of_given_paths_lists_no_folder_until_a_file_may_have_moved(cli, store, sync, vault, monkeypatch):
    plant(vault, {f"notes/{name}.md": f"{name}\n" for name in "abcd"})
    sync()
    plant(vault, {"notes/a.md": "edited\n", "notes/b.md": "not named\n"})
    cli.put("notes/c.md", "store\n")

    def run(*paths):
        outcomes = []
        Sync(vault, store, None, frozenset()).run(outcomes.append, paths=paths)
        return [f"{each.action} {each.name}" for each in outcomes]

    with monkeypatch.context() as patch:
        patch.delattr(scan, "_listing")
        assert run("notes/a.md") == ["downloaded notes/c.md", "uploaded notes/a.md"]
    (vault / "notes/d.md").rename(vault / "e.md")
    assert run("e.md") == ["renamed_in_store notes/d.md", "uploaded notes/b.md"]


def test_a_folder_that_release_0_1_synced_goes_on_from_where_it_was(cli, settings, tmp_path):
    """The sample is a folder and its store, as `codekeeper sync vault --prefix notes` of that release left them."""
    with tarfile.open(Path(__file__).parent / "samples" / "0.1.0.tar.gz") as sample:
        sample.extractall(tmp_path, filter="data")
    vault = tmp_path / "vault"
    plant(vault, {"merge.md": "merge\none\ntwo\n3\n", "prod.env": "A=2\n"})
    cli.put("notes/merge.md", "merge\n1\ntwo\nthree\n")
    (vault / "trash.md").unlink()
    (vault / "rename.md").rename(vault / "renamed.md")
    for name in ("gone.md", ".gitignore"):
        cli.ok("rm", f"notes/{name}")
    cli.put("notes/.claude/settings.json", "hook")
    assert [line for line in synced(cli, vault) if not line.startswith("skipped")] == [
        "deleted_on_disk gone.md",
        "trashed trash.md",
        "merged merge.md",
        "renamed_in_store rename.md -> renamed.md",
    ]
    assert (held(vault)[".claude/settings.json"], held(vault)[".gitignore"]) == (b"{}\n", b"build/\n")
    assert (cli.ok("cat", "notes/merge.md"), cli.ok("cat", "notes/prod.env")) == (b"merge\n1\ntwo\n3\n", b"A=1\n")
