"""Linked folders: nothing is started, and yet each call sees the disk, and each write is on it."""

import os
import shutil
import subprocess
from contextlib import closing
from pathlib import Path

import pytest
from typer import testing

from codekeeper.core import edits, files, linked
from codekeeper.core.actors import local_actor
from codekeeper.core.records import Confinement
from codekeeper.core.runtime import Runtime
from codekeeper.transfer.linked import current, disk_changes, watcher
from codekeeper.transfer.linked.registry import find_link
from codekeeper.transfer.linked.tool_uses import ToolUses
from codekeeper.transfer.sync import scan
from codekeeper.transfer.sync.folder import Folder
from tests.commands import plant, tree
from tests.processes import forked_stdio
from tests.servers import wait_until
from tests.vaults import copy_of, held

pytestmark = pytest.mark.database("sqlite")


@pytest.fixture
def notes(cli, vault):
    cli.ok("sync", plant(vault, {"plan.md": "one\ntwo\n", "old/a.md": "a\n"}), "--prefix", "notes")
    return vault


@pytest.fixture
def stored(runtime):
    """Reads the store without waking any sync."""
    owner = local_actor(runtime, via="test")
    return lambda name: files.text(owner, files.get(owner, name)).text


def names(agent):
    return sorted(agent.ok("list_files", names_only=True)["names"])


@pytest.mark.database("sqlite", "postgresql")
@pytest.mark.parametrize("is_exact", [True, False])
@pytest.mark.slow
def test_a_call_sees_the_disk_and_a_write_is_on_it(agent, notes, monkeypatch, is_exact):
    monkeypatch.setattr(disk_changes, "is_local_disk", lambda _path: is_exact)
    for number in range(3):
        plant(notes, {"plan.md": f"draft {number}\n", f"new/{number}/deep.md": f"word{number}\n"})
        assert agent.text("notes/plan.md") == f"draft {number}\n"
        assert f"new/{number}/deep.md" in str(agent.ok("grep_files", query=f"word{number}"))
        agent.ok("append_file", file_name="notes/plan.md", content="agent\n")
        assert held(notes)["plan.md"] == f"draft {number}\nagent\n".encode()
    (notes / "new").rename(notes / "moved")
    shutil.rmtree(notes / "old")
    assert names(agent) == [*(f"notes/moved/{number}/deep.md" for number in range(3)), "notes/plan.md"]
    plant(notes, {"moved/1/deep.md": "after the move"})
    assert agent.text("notes/moved/1/deep.md") == "after the move"


def test_an_unchanged_folder_is_not_listed_again_nor_for_one_changed_file(agent, notes, monkeypatch):
    names(agent)
    monkeypatch.setattr(scan, "_listing", None)
    plant(notes, {"old/a.md": "changed"})
    assert "folder_warning" not in agent.ok("grep_files", query="changed")
    assert agent.text("notes/old/a.md") == "changed"


def test_a_flood_of_changes_that_the_kernel_drops_is_still_seen(agent, notes):
    names(agent)
    for number in range(int(Path("/proc/sys/fs/inotify/max_queued_events").read_text()) + 1):
        os.utime(notes / ("plan.md", "old/a.md")[number % 2])
    plant(notes, {"last.md": "last"})
    assert "notes/last.md" in names(agent)


def test_commands_keep_two_folders_current_until_one_is_unlinked(cli, notes, tmp_path):
    other = tmp_path / "other"
    cli.ok("sync", other, "--force", "--prefix", "notes")
    plant(notes, {"plan.md": "typed\n"})
    assert cli.ok("cat", "notes/plan.md") == held(other)["plan.md"] == b"typed\n"
    cli.ok("sync", other, "--stop")
    cli.ok("mv", "notes/plan.md", "notes/תוכנית.md")
    assert ("תוכנית.md" in held(notes), "תוכנית.md" in held(other)) == (True, False)
    assert "not_linked" in cli.refused("sync", other, "--stop")


def test_once_and_a_dry_run_link_nothing_and_links_do_not_nest(cli, vault, settings):
    plant(vault, {"inner/a.md": "a"})
    cli.ok("sync", vault, "--dry-run")
    assert cli.ok("sync", vault, "--once") == b"1 uploaded.\n"
    assert find_link(settings.home, vault) is None
    assert b"is linked" in cli.ok("sync", vault)
    assert "nested_folder" in cli.refused("sync", vault / "inner")


def test_sync_acts_as_whoever_linked_the_folder(cli, connect, user, notes):
    cli.ok("share", "notes", user("dana").name)
    plant(notes, {"plan.md": "typed\n"})
    assert connect("dana", can_write=False).text("/shared/owner/notes/plan.md") == "typed\n"
    assert [(row["user"], row["via"]) for row in cli.json("log", "notes/plan.md")] == [("owner", "sync")] * 2


def test_a_link_of_another_store_on_the_same_data_folder_is_left_alone(cli, notes, tmp_path):
    cli.ok("put", "notes/x.md", input=b"x", database_url=f"sqlite:///{tmp_path}/other.sqlite")
    assert "x.md" not in held(notes)


def test_a_missing_folder_is_told_where_it_matters_and_is_not_filled_again(cli, agent, connect, notes, tmp_path):
    agent.save("other/b.md", "b")
    notes.rename(tmp_path / "away")
    notes.mkdir()
    warning = agent.ok("get_file", file_name="notes/plan.md")["folder_warning"]
    assert "linked to notes/ is missing" in warning
    assert warning == agent.ok("append_file", file_name="notes/plan.md", content="three\n")["folder_warning"]
    assert warning == agent.ok("list_files")["folder_warning"]
    assert warning in agent.ok("get_primer")["primer"]
    assert "folder_warning" not in agent.ok("get_file", file_name="other/b.md")
    assert "folder_warning" not in connect(confinement=Confinement(("other/",))).ok("list_files") | connect("dana").ok(
        "list_files"
    )
    assert "is missing" in cli.run("ls").stderr
    assert tree(notes) == {}
    notes.rmdir()
    (tmp_path / "away").rename(notes)
    assert "folder_warning" not in agent.ok("list_files")
    assert held(notes)["plan.md"] == b"one\ntwo\nthree\n"


def test_a_warning_fits_beside_a_full_answer(small, notes):
    small.save("notes/long.md", text := "a line\n" * 3_000)
    shutil.rmtree(notes)
    assert "folder_warning" in small.ok("get_file", file_name="notes/long.md", lines=[1, 3_000])
    assert small.text("notes/long.md") == text


def test_a_paused_folder_goes_on_when_the_deletion_is_undone(agent, notes):
    plant(notes, {f"old/{number}.md": f"{number}" for number in range(12)})
    done = agent.ok("delete_file", file_name="notes/old/")
    assert "paused (too_many_deletions)" in done["folder_warning"]
    assert "folder_warning" not in agent.ok("undo_changes", change_id=done["change_id"])
    assert len(held(notes)) == 14


def test_a_conflict_is_told_until_its_copy_is_deleted(agent, notes, runtime):
    elsewhere = local_actor(runtime, via="elsewhere")
    edits.save(elsewhere, files.get(elsewhere, "notes/plan.md"), "store\n")
    plant(notes, {"plan.md": "disk\n", "old.txt": "שלום".encode("cp1255")})
    assert copy_of("notes/plan.md") in agent.ok("get_file", file_name="notes/plan.md")["folder_warning"]
    assert "folder_warning" not in agent.ok("get_file", file_name="notes/old/a.md")
    (notes / copy_of("plan.md")).unlink()
    assert agent.ok("list_files")["folder_warning"].startswith("notes/old.txt could not be synced")
    plant(notes, {"old.txt": "שלום"})
    assert "folder_warning" not in agent.ok("list_files")


def test_a_sync_that_is_suspended_holds_no_call_up(agent, notes, monkeypatch):
    monkeypatch.setattr(current, "LOCK_SECONDS", 0.05)
    with Folder(notes, frozenset()).locked():
        assert "folder_busy" in agent.ok("list_files")["folder_warning"]
    plant(notes, {"plan.md": "later"})
    assert agent.text("notes/plan.md") == "later"


def test_a_program_that_keeps_a_file_open_for_long_loses_nothing(cli, notes, monkeypatch):
    monkeypatch.setattr("codekeeper.transfer.sync.folder.HOLD_SECONDS", 0)
    with (notes / "plan.md").open("a") as log:
        cli.put("notes/plan.md", "replaced\n")
        cli.names()
        log.write("much later\n")
    assert cli.ok("cat", "notes/plan.md") == b"replaced\n"
    assert cli.ok("cat", copy_of("notes/plan.md")) == b"one\ntwo\nmuch later\n"


def test_a_purge_and_a_redaction_reach_every_linked_folder(cli, notes, tmp_path):
    other = tmp_path / "other"
    cli.ok("sync", other, "--force", "--prefix", "notes")
    cli.put("notes/plan.md", "the code is swordfish\n")
    cli.put("notes/diary.md", "a confession\n")
    cli.ok("rm", "notes/diary.md")
    assert b"confession" in b"".join(tree(other).values())
    cli.ok("purge", "--yes")
    cli.ok("redact", "--yes", input=b"swordfish")
    for folder in (notes, other):
        left = b"".join(tree(folder).values())
        assert (b"the code is" in left, b"swordfish" in left, b"confession" in left) == (True, False, False)


@pytest.mark.slow
def test_another_server_takes_over_when_the_watching_one_is_killed(settings, notes, stored):
    uses = ToolUses(find_link(settings.home, notes))
    with forked_stdio(settings):
        wait_until(uses.presence.exists, 20)
        plant(notes, {"plan.md": "first"})
        wait_until(lambda: stored("notes/plan.md") == "first", 20)
    with forked_stdio(settings) as second:
        plant(notes, {"plan.md": "second"})
        wait_until(lambda: stored("notes/plan.md") == "second", 20)
        assert second.text("notes/plan.md") == "second"


@pytest.mark.parametrize("is_exact", [True, False])
def test_one_process_watches_and_another_takes_over(settings, notes, stored, monkeypatch, is_exact):
    monkeypatch.setattr(disk_changes, "is_local_disk", lambda _path: is_exact)
    monkeypatch.setattr(watcher, "POLL_SECONDS", 0.05)
    uses = ToolUses(find_link(settings.home, notes))
    with closing(Runtime(settings)) as second:
        with closing(Runtime(settings)) as first:
            linked.with_watching(first)[-1].run()
            wait_until(uses.presence.exists, 10)
            linked.with_watching(second)[-1].run()
            plant(notes, {"plan.md": "first"})
            wait_until(lambda: stored("notes/plan.md") == "first", 10)
        wait_until(uses.presence.exists, 10)
        plant(notes, {"plan.md": "second"})
        wait_until(lambda: stored("notes/plan.md") == "second", 10)
    assert not uses.presence.exists()


def test_a_folder_of_a_server_keeps_its_token_private_and_is_watched(
    cli, vault, url, token, tmp_path, settings, stored
):
    laptop = settings.model_copy(update={"home": tmp_path / "laptop"})
    secret = token()
    cli.ok("sync", plant(vault, {"a.md": "a"}), "--server", url, token=secret, home=laptop.home)
    (file,) = (path for path in laptop.home.rglob("*") if path.is_file() and secret.encode() in path.read_bytes())
    assert file.stat().st_mode & 0o777 == 0o600
    assert cli.ok("sync", plant(vault, {"b.md": "b"}), home=laptop.home) == b"uploaded: b.md\n1 uploaded.\n"
    assert "missing_token" in cli.refused("sync", vault, "--server", f"{url}/other", home=laptop.home)
    with closing(Runtime(laptop)) as running:
        linked.with_watching(running)[-1].run()
        plant(vault, {"a.md": "typed"})
        wait_until(lambda: stored("a.md") == "typed", 10)
        cli.put("b.md", "from the server")
        wait_until(lambda: held(vault)["b.md"] == b"from the server", 10)
    cli.ok("sync", vault, "--stop", home=laptop.home)
    assert not file.exists()


def test_a_directory_leads_to_its_folders_prefix(runtime, notes, user):
    owner = local_actor(runtime, via="test")
    assert (linked.prefix_at(owner, notes / "old"), linked.prefix_at(owner, notes.parent)) == ("notes/", None)
    assert linked.prefix_at(local_actor(runtime, user("dana").name, via="test"), notes) is None


@pytest.mark.parametrize("is_work_tree", [False, True])
def test_a_mirror_of_a_local_checkout_sees_a_commit_at_the_next_call(cli, agent, tmp_path, is_work_tree):
    def git(*arguments):
        identity = ["-c", "user.name=Test", "-c", "user.email=test@example.com", "-c", "commit.gpgSign=false"]
        subprocess.run(["git", "-C", checkout, *identity, *arguments], check=True, capture_output=True)

    def commit(text):
        plant(checkout, {"a.txt": text})
        git("add", ".")
        git("commit", "-m", text)

    checkout = plant(tmp_path / "checkout", {"a.txt": ""})
    git("init")
    commit("first")
    if is_work_tree:
        git("worktree", "add", "-b", "side/work", tmp_path / "tree")
        checkout = tmp_path / "tree"
    cli.ok("repo", "add", "r", checkout)
    for text in ("second", "third"):
        commit(text)
        assert text in str(agent.ok("search_repo", repo="r", query=text)["results"])
        git("pack-refs", "--all")


def test_a_write_that_stays_off_the_disk_says_so(agent, notes):
    assert "folder_warning" not in agent.ok("save_file", file_name="notes/fine.md", code="x")
    assert "suggests a secret" in agent.ok("save_file", file_name="notes/Secrets.md", code="x")["folder_warning"]
    assert "with a dot" in agent.ok("rename_file", file_name="notes/fine.md", new_name="notes/.a")["folder_warning"]


def test_a_person_is_asked_before_two_folders_are_mixed(cli, notes, tmp_path, monkeypatch):
    diary = plant(tmp_path / "diary", {"private.md": "x"})
    monkeypatch.setattr(testing._NamedTextIOWrapper, "isatty", lambda _stream: True, raising=False)
    assert "give --prefix diary" in cli.run("sync", diary, input=b"n\n").stderr
    assert list(tree(diary)) == ["private.md"]
    cli.ok("sync", diary, "--prefix", "diary")
