"""Kills, races, a full disk, a bad network and a server that lies."""

import errno
import json
import os
import shutil
import signal
import subprocess
from contextlib import contextmanager, suppress
from dataclasses import replace
from itertools import count
from pathlib import Path

import httpx2
import pytest

from codekeeper import create_app
from codekeeper.core import files, listings
from codekeeper.core.actors import local_actor
from codekeeper.core.records import FileFilter
from codekeeper.core.sync import SyncedStore
from codekeeper.transfer.sync import folder, server
from codekeeper.transfer.sync.engine import Sync
from codekeeper.transfer.sync.protocol import FoundVersion, SyncStep, Wanted, pack, unpack
from tests import rows
from tests.commands import plant, tree
from tests.servers import COMMAND, environment, free_port, serving, wait_until
from tests.vaults import Killed, copy_of, held, interrupted, synced

pytestmark = pytest.mark.database("sqlite")


@pytest.fixture
def scenes(runtime, agent, tmp_path, times):
    """Yields steps to interrupt, each with a fresh folder in which `a.md` is agreed on and then changed in the store."""
    actor = local_actor(runtime, via="sync")

    class Scene:
        def __init__(self, number, is_deleted):
            self.prefix, self.root = f"{number}/", plant(tmp_path / str(number), {"a.md": "1\n2\n3\n"})
            self.sync()
            if is_deleted:
                agent.ok("delete_file", file_name=f"{number}/a.md")
            else:
                agent.ok("edit_file", file_name=f"{number}/a.md", old_string="1", new_string="agent")

        def sync(self):
            Sync(self.root, SyncedStore(actor), self.prefix, frozenset()).run(lambda _outcome: None)

        def settled(self):
            self.sync()
            listed = listings.by_name(actor, FileFilter(self.prefix))
            assert held(self.root) == {f.name.removeprefix(self.prefix): files.text(actor, f).data for f in listed}
            return held(self.root)

    return lambda is_deleted=False: ((step, Scene(step, is_deleted)) for step in count(0, times(7, 1)))


@pytest.mark.parametrize("can_swap", [True, False])
@pytest.mark.slow
def test_a_merge_that_is_killed_at_any_step_is_finished_by_the_next_sync(scenes, can_swap):
    for step, scene in scenes():
        plant(scene.root, {"a.md": "1\n2\nperson\n"})
        with suppress(Killed), interrupted(step, can_swap=can_swap) as reached:
            scene.sync()
        whole = [{"a.md": b"1\n2\nperson\n"}, {"a.md": b"agent\n2\nperson\n"}]
        assert held(scene.root) in (whole if can_swap else [*whole, {}])
        assert scene.settled() == whole[1]
        if not reached:
            break
    assert step > 20


@pytest.mark.parametrize(("is_deleted", "can_swap"), [(False, True), (False, False), (True, True)])
@pytest.mark.slow
def test_a_save_at_any_step_of_a_sync_is_kept(scenes, is_deleted, can_swap):
    for step, scene in scenes(is_deleted):

        def save(root=scene.root):
            (plant(root, {"a.md.tmp": "1\n2\nperson\n"}) / "a.md.tmp").replace(root / "a.md")

        with interrupted(step, save, can_swap=can_swap) as reached:
            scene.sync()
        if not reached:
            break
        assert any(b"person" in data for data in scene.settled().values())
    assert step > 10


def test_text_written_to_a_file_that_was_open_during_the_sync_is_kept(scenes):
    _, scene = next(scenes())
    with (scene.root / "a.md").open("a") as log:
        scene.sync()
        log.write("late\n")
    assert scene.settled() == {"a.md": b"agent\n2\n3\n", copy_of("a.md"): b"1\n2\n3\nlate\n"}


def test_a_watcher_knows_what_a_command_synced_in_between(cli, runtime, vault):
    watcher, outcomes = Sync(vault, SyncedStore(local_actor(runtime, via="sync")), "", frozenset()), []
    watcher.run(outcomes.append)
    synced(cli, plant(vault, {"a.md": "a"}))
    (vault / "a.md").unlink()
    watcher.run(outcomes.append)
    assert ([each.action for each in outcomes], cli.names(), held(vault)) == (["trashed"], [], {})


def test_a_replaced_file_is_let_go_after_a_while(scenes, monkeypatch):
    _, scene = next(scenes())
    scene.sync()
    monkeypatch.setattr(folder, "HOLD_SECONDS", -1)
    scene.sync()
    assert tree(scene.root / ".codekeeper" / "held") == {}


def test_a_file_that_an_editor_moves_away_to_save_is_not_trashed(cli, vault, monkeypatch):
    synced(cli, plant(vault, {"a.md": "old"}))
    (vault / "a.md").rename(vault / "a.md~")
    monkeypatch.setattr("time.sleep", lambda _seconds: (vault / "a.md").exists() or plant(vault, {"a.md": "new"}))
    assert synced(cli, vault) == ["uploaded a.md"]


def test_a_full_disk_leaves_files_whole(cli, vault, monkeypatch):
    synced(cli, plant(vault, {"a.md": "old"}))
    cli.put("a.md", "new")
    cli.put("b.md", "new")

    def full(descriptor):
        os.ftruncate(descriptor, 1)
        raise OSError(errno.ENOSPC, os.strerror(errno.ENOSPC))

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        result = cli.run("sync", "--once", vault)
    assert (result.exit_code, result.stderr.count("No space left")) == (1, 2)
    assert (held(vault), tree(vault / ".codekeeper" / "held")) == ({"a.md": b"old"}, {})
    assert synced(cli, vault) == ["downloaded a.md", "downloaded b.md"]


def test_a_folder_that_cannot_be_read_is_not_taken_for_deleted(cli, vault, monkeypatch):
    synced(cli, plant(vault, {"closed/a.md": "a"}))
    open_ = os.open

    def refusing(path, *more, **named):
        if str(path).endswith("closed/"):
            raise PermissionError(errno.EACCES, os.strerror(errno.EACCES))
        return open_(path, *more, **named)

    monkeypatch.setattr(os, "open", refusing)
    assert cli.refused("sync", "--once", vault) == "failed: closed: Permission denied."
    assert cli.names() == ["closed/a.md"]


def test_a_lost_or_damaged_state_deletes_nothing(cli, vault):
    synced(cli, plant(vault, {"a.md": "a", "b.md": "b"}))
    (vault / ".codekeeper" / "state.sqlite").write_text("damaged" * 100)
    assert "Delete it" in cli.refused("sync", "--once", vault)
    shutil.rmtree(vault / ".codekeeper")
    (vault / "a.md").unlink()
    assert synced(cli, vault) == ["downloaded a.md"]


def test_a_sync_with_nothing_to_do_reads_no_file(cli, vault, monkeypatch):
    cli.put("down.md", "d")
    synced(cli, plant(vault, {"up.md": "u", "more/a.md": "a"}))
    synced(cli, vault)
    opened, open_ = [], os.open
    monkeypatch.setattr(
        os, "open", lambda path, *more, **named: opened.append(str(path)) or open_(path, *more, **named)
    )
    assert synced(cli, vault) == []
    plant(vault, {"up.md": "again"})
    synced(cli, vault)
    assert {path for path in opened if path.endswith(".md")} == {str(vault / "up.md")}


@pytest.mark.slow
def test_two_syncs_at_once_and_a_real_kill_leave_one_copy_of_each_file(cli, vault, settings, runtime):
    actor = local_actor(runtime, via="test")
    notes = {f"{number}.md": b"%d\n" % number for number in range(450)}
    plant(vault, notes)
    start = {"args": [*COMMAND, "sync", vault], "env": environment(settings), "stdout": subprocess.PIPE}
    with subprocess.Popen(**start) as first, subprocess.Popen(**start) as second:
        wait_until(lambda: listings.count(actor, FileFilter()))
        first.kill()
        second.communicate()
    assert second.returncode == 0
    assert synced(cli, vault) == []
    assert held(vault) == notes
    assert [file.version for file in listings.by_name(actor, FileFilter())] == [1] * len(notes)


@pytest.mark.parametrize("is_written", [False, True])
def test_a_connection_that_drops_is_reported_and_the_next_sync_goes_on(cli, vault, url, token, monkeypatch, is_written):
    send, options = httpx2.Client.send, {"token": token()}

    def dropping(client, request, **more):
        if request.url.path.endswith("/write"):
            is_written and send(client, request, **more)
            raise httpx2.ReadError("Connection reset by peer")
        return send(client, request, **more)

    with monkeypatch.context() as patch:
        patch.setattr(httpx2.Client, "send", dropping)
        assert "did not answer" in cli.refused(
            "sync", "--once", plant(vault, {"a.md": "a"}), "--server", url, **options
        )
    assert synced(cli, vault, "--server", url, **options) == ([] if is_written else ["uploaded a.md"])
    assert (cli.names(), held(vault)) == (["a.md"], {"a.md": b"a"})


def test_a_wrong_address_or_token_is_named(cli, vault, url, token):
    assert "CODEKEEPER_TOKEN" in cli.refused("sync", "--once", vault, "--server", url)
    assert "invalid_token" in cli.refused("sync", "--once", vault, "--server", url, token="wrong")
    assert "invalid_url" in cli.refused("sync", "--once", vault, "--server", "keeper.example.com", token="x")
    assert "HTTP 40" in cli.refused("sync", "--once", vault, "--server", f"{url}/elsewhere", token=token())


def test_a_token_that_cannot_write_still_downloads(cli, vault, url, token):
    cli.put("down.md", "d")
    done = synced(cli, plant(vault, {"up.md": "u"}), "--server", url, token=token(can_write=False), exit_code=1)
    assert (done, cli.names()) == (["downloaded down.md", "failed up.md"], ["down.md"])


def test_a_sync_waits_out_the_rate_limit_and_an_idle_poll_is_free(cli, vault, settings, token, monkeypatch):
    waits, secret = [], token()
    monkeypatch.setattr(server, "time", type("Clock", (), {"sleep": waits.append}))
    with serving(create_app(settings.home, rate_limit_per_minute=2)) as url:
        # The first sync makes two calls: it lists the files, and records the folder as a root.
        for _ in range(3):
            synced(cli, vault, "--server", url, token=secret)
        assert waits == []
        cli.put("a.md", "a")
        assert "rate_limited" in cli.refused("sync", "--once", vault, "--server", url, token=secret)
    assert len(waits) == server.RATE_LIMIT_WAITS


def test_the_routes_give_nothing_of_another_user_or_prefix_and_refuse_a_bad_body(cli, url, token, runtime):
    cli.put("private/a.md", "secret")
    (entry,) = SyncedStore(local_actor(runtime, via="test")).changes("", None).entries

    def post(route, body, name="owner", prefix=""):
        headers = {"Authorization": f"Bearer {token(name)}"}
        address = f"{url}/api/sync/{route}"
        return httpx2.post(address, params={"prefix": prefix}, content=body, headers=headers, verify=False)

    wanted = pack(Wanted, [(Wanted(entry.key, entry.sha256), b"")])
    assert unpack(FoundVersion | None, post("read", wanted).content) == [(FoundVersion(1, True), b"secret")]
    for stranger in ({"name": "dana"}, {"prefix": "public/"}):
        assert unpack(FoundVersion | None, post("read", wanted, **stranger).content) == [(None, b"")]
        assert post("write", pack(SyncStep, [(SyncStep("trash", entry.name, entry), b"")]), **stranger).json()[0][
            "error"
        ]
    put = pack(SyncStep, [(SyncStep("put", "../a.md"), b"text")])
    assert post("write", put, prefix="public/").json()[0]["error"] == "invalid_file_name"
    for body in (b"", b"{}", put[:-1], put + b"!"):
        assert post("write", body).json()["error"] == "invalid_arguments"
    assert cli.names() == ["private/a.md"]


def test_no_name_from_a_server_leads_out_of_the_folder(cli, vault, url, token, tmp_path, monkeypatch):
    outside = plant(tmp_path / "outside", {"file": "theirs"})
    (vault / "link").symlink_to(outside)
    cli.put("a.md", "a")
    options, changes = ("--server", url), SyncedStore.changes
    synced(cli, vault, *options, token=token())
    names = ["../outside/file", f"{outside}/new", "link/file", "link", "", "b/../../c", "nul\0", "x" * 300, ".git/x"]
    for number, name in enumerate(names):
        cli.put("a.md", f"changed {number}")

        def lying(*arguments, name=name):
            found = changes(*arguments)
            return replace(found, entries=[entry._replace(name=name) for entry in found.entries])

        monkeypatch.setattr(SyncedStore, "changes", lying)
        listed = json.loads(cli.run("sync", "--once", vault, "--json", *options, token=token()).stdout)["listed"]
        assert [row for row in listed if row["action"] == "failed" or "the store" in row.get("reason", "")], name
    assert tree(outside) == {"file": b"theirs"}
    assert {path.name for path in tmp_path.iterdir()} == {"home", "outside", "vault"}


def test_bytes_that_do_not_have_their_hash_are_not_written(cli, vault, monkeypatch):
    cli.put("a.md", "a")
    monkeypatch.setattr(SyncedStore, "read", lambda *_: [(FoundVersion(1, True), b"other")])
    assert "invalid_answer" in cli.refused("sync", "--once", vault)
    assert held(vault) == {}


def test_names_that_the_disk_cannot_hold_together_are_reported_and_left(cli, runtime, vault):
    cli.put("a", "file")
    cli.put("later", "below a file")
    rows.overwrite(runtime, "files", lambda columns: columns.name == "later", name="a/b")
    assert cli.refused("sync", "--once", vault) == "failed: a/b: a is not a folder."
    assert synced(cli, vault, exit_code=1) == ["failed a/b"]
    assert (held(vault), len(cli.names())) == ({"a": b"file"}, 2)


def test_a_disk_that_ignores_case_gets_one_of_two_like_names_and_the_store_keeps_both(cli, vault, monkeypatch):
    def in_lower_case(function):
        return lambda path, *more, **named: function(lowered(path), *more, **named)

    def lowered(path):
        return (
            vault / str(path.relative_to(vault)).lower() if isinstance(path, Path) and vault in path.parents else path
        )

    synced(cli, plant(vault, {"readme": "disk", "notes/a": "disk"}))
    cli.put("README", "store")
    cli.put("Notes/b", "store")
    rename = folder._rename_with
    monkeypatch.setattr(folder, "_rename_with", lambda source, target, flag: rename(source, lowered(target), flag))
    for call in ("stat", "lstat"):
        monkeypatch.setattr(os, call, in_lower_case(getattr(os, call)))
    assert synced(cli, vault, exit_code=1) == ["failed Notes/b", "failed README"]
    assert (held(vault), len(cli.names())) == ({"readme": b"disk", "notes/a": b"disk"}, 4)


def test_files_that_are_still_being_deleted_are_counted_when_that_is_over(cli, vault, monkeypatch):
    synced(cli, plant(vault, {f"all/{number}": str(number) for number in range(12)}))
    (vault / "all" / "0").unlink()
    monkeypatch.setattr("time.sleep", lambda _seconds: shutil.rmtree(vault / "all", ignore_errors=True))
    assert "12 of 12 files have vanished" in cli.refused("sync", "--once", vault)
    assert len(cli.names()) == 12


@contextmanager
def watching(settings, vault, *options, **more):
    command = [*COMMAND, "sync", vault, "--watch", *options]
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}
    with subprocess.Popen(command, env=environment(settings, **more), text=True, **pipes) as process:
        try:
            yield process
        finally:
            process.kill()


@pytest.mark.slow
def test_a_watcher_carries_changes_both_ways_and_outlasts_an_outage(cli, vault, settings, token):
    port, note = free_port(), vault / "a.md"
    cli.put("a.md", "first")
    with serving(create_app(settings.home), port) as url:
        synced(cli, vault, "--server", url, token=token())
    with watching(settings, vault, "--server", url, "--json", token=token()) as watcher:
        assert "Still watching" in watcher.stderr.readline()
        note.write_text("offline")
        with serving(create_app(settings.home), port):
            assert json.loads(watcher.stdout.readline()) == {"action": "uploaded", "name": "a.md"}
            cli.put("a.md", "from the store")
            wait_until(lambda: note.read_text() == "from the store", 20)
            plant(vault, {"new/b.md": "from the disk"})
            wait_until(lambda: "new/b.md" in cli.names(), 20)
            watcher.send_signal(signal.SIGINT)
            assert watcher.wait() == 0


@pytest.mark.slow
def test_a_watcher_stops_when_its_folder_goes(cli, vault, settings):
    with watching(settings, plant(vault, {"a.md": "a"})) as watcher:
        assert watcher.stdout.readline() == "uploaded: a.md\n"
        vault.rename(vault.with_name("moved"))
        cli.put("b.md", "b")
        assert (watcher.wait(20), "missing_folder" in watcher.stderr.read()) == (1, True)
    assert (vault.exists(), len(cli.names())) == (False, 2)
