"""`codekeeper hook`, given what the clients send it. `scripts/clients` runs the real ones."""

import io
import json
import os
import shutil
import subprocess
import sys
from contextlib import closing
from itertools import count

import pytest

from codekeeper.cli import hook
from codekeeper.core import linked
from codekeeper.core.runtime import Runtime
from codekeeper.transfer.linked import watcher
from codekeeper.transfer.linked.registry import find_link
from codekeeper.transfer.linked.tool_uses import ToolUses
from tests.commands import plant, tree
from tests.servers import COMMAND, wait_until
from tests.vaults import held

pytestmark = pytest.mark.database("sqlite")


class Client:
    """Tells the hook of each tool as Claude Code does."""

    def __init__(self, home, cwd, monkeypatch):
        self.home = home
        self.cwd = cwd
        self._monkeypatch = monkeypatch
        self._ids = count()

    def tell(self, event, **more):
        sent = {"hook_event_name": event, "session_id": "s", "cwd": str(self.cwd), **more}
        self._monkeypatch.setattr(sys, "stdin", io.TextIOWrapper(io.BytesIO(json.dumps(sent).encode())))
        hook.main(["claude-code", str(os.getpid()), str(self.home)])

    def begin(self, tool, **arguments):
        """Returns what ends it."""
        use = {"tool_name": tool, "tool_input": arguments, "tool_use_id": f"use_{next(self._ids)}"}
        self.tell("PreToolUse", **use)
        return lambda: self.tell("PostToolUse", **use)

    def shell(self, command):
        end = self.begin("Bash", command=command)
        subprocess.run(command, shell=True, cwd=self.cwd, check=True)
        end()


@pytest.fixture
def notes(cli, vault):
    cli.ok("sync", plant(vault, {"plan.md": "one\ntwo\nthree\n"} | {f"old/{n}.md": f"{n}" for n in range(12)}))
    return vault


@pytest.fixture
def client(settings, notes, monkeypatch):
    monkeypatch.setattr("codekeeper.logs.start_logging", lambda _level: None)
    return Client(settings.home, notes, monkeypatch)


@pytest.fixture
def watched(settings, notes):
    with closing(Runtime(settings)) as running:
        linked.with_watching(running)[-1].run()
        wait_until(ToolUses(find_link(settings.home, notes)).presence.exists, 10)
        yield


def authors(cli, name):
    return [row["via"] for row in reversed(cli.json("log", name))]


def agents_run(cli):
    (line,) = (line for line in cli.ok("log", "--runs").decode().splitlines() if "claude-code" in line)
    return line.split()[0]


@pytest.mark.parametrize("has_watcher", [False, True])
def test_an_undo_takes_back_the_shell_and_keeps_what_the_person_typed(cli, client, notes, request, has_watcher):
    if has_watcher:
        request.getfixturevalue("watched")
        request.getfixturevalue("monkeypatch").setattr(linked, "sync_alone", None)
    plant(notes, {"plan.md": "before\none\ntwo\nthree\n"})
    client.shell("sed -i s/two/agent/ plan.md && rm -r old")
    end = client.begin("Write", file_path=str(notes / "new.md"), content="x")
    plant(notes, {"new.md": "x", "mine.md": "typed meanwhile"})
    end()
    with (notes / "plan.md").open("a") as plan:
        plan.write("after\n")
    assert authors(cli, "plan.md") == ["sync", "sync", "claude-code (shell)", "sync"]
    assert authors(cli, "new.md") == ["claude-code"]
    cli.ok("undo", agents_run(cli))
    assert held(notes) == {"plan.md": b"before\none\ntwo\nthree\nafter\n", "mine.md": b"typed meanwhile"} | {
        f"old/{n}.md": b"%d" % n for n in range(12)
    }


def test_a_review_marks_what_was_only_seen_during_a_command(cli, client, notes, visitor):
    client.shell("echo more >> plan.md")
    end = client.begin("Edit", file_path="old/1.md")
    plant(notes, {"old/1.md": "edited"})
    end()
    page = visitor().get(f"/runs/{agents_run(cli)}")
    first, second = page.text.split('<section class="card review"')[1:]
    assert ("Seen during a shell" in first, "Seen during a shell" in second) == (False, True)


def test_what_the_person_types_while_the_client_waits_for_permission_is_theirs(
    cli, client, notes, watched, monkeypatch
):
    monkeypatch.setattr(watcher, "PERMISSION_SECONDS", 0)
    end = client.begin("Bash", command="sed -i s/one/1/ plan.md")
    client.tell("PermissionRequest")
    plant(notes, {"plan.md": "one\ntyped\n"})
    assert authors(cli, "plan.md") == ["sync", "sync"]
    plant(notes, {"plan.md": "1\ntyped\n"})
    monkeypatch.setattr(watcher, "PERMISSION_SECONDS", 60)
    end()
    assert authors(cli, "plan.md")[2:] == ["claude-code (shell)"]


def test_an_agent_does_not_carry_over_a_loss_that_paused_the_folder(cli, client, notes):
    shutil.rmtree(notes / "old")
    client.shell("true")
    assert len(cli.names()) == 13


def test_outside_linked_folders_nothing_is_done_and_no_text_is_ever_stored(cli, client, notes, settings, tmp_path):
    client.cwd = plant(tmp_path / "project", {"a.py": ""})
    plant(notes, {"plan.md": "typed"})
    before = tree(settings.home / "linked"), tree(notes)
    client.shell("echo > a.py")
    client.begin("Write", file_path="a.py")()
    client.tell("UserPromptSubmit", prompt="swordfish")
    assert (tree(settings.home / "linked"), tree(notes)) == before
    end = client.begin("Bash", command="echo swordfish >> ../vault/plan.md")
    assert b"swordfish" not in b"".join(tree(settings.home / "linked").values())
    plant(notes, {"plan.md": "by the shell"})
    end()
    assert authors(cli, "plan.md")[-1] == "claude-code (shell)"


def test_through_a_server_the_agents_changes_are_a_run_of_their_own(cli, url, token, tmp_path, monkeypatch):
    laptop = tmp_path / "laptop"
    folder = plant(tmp_path / "folder", {"a.md": "one\n"})
    cli.ok("sync", folder, "--server", url, token=token(name="laptop"), home=laptop)
    monkeypatch.setattr("codekeeper.logs.start_logging", lambda _level: None)
    Client(laptop, folder, monkeypatch).shell("echo two >> a.md")
    assert authors(cli, "a.md") == ["laptop", "laptop: claude-code (shell)"]
    cli.ok("undo", agents_run(cli))
    assert (cli.ok("cat", "a.md"), (laptop / "store.sqlite").exists()) == (b"one\n", False)


@pytest.mark.parametrize(("arguments", "sent"), [([], b""), (["gemini", "x", "HOME"], b"{}"), (["no", "1"], b"\xff")])
def test_a_hook_never_fails_or_speaks(settings, notes, arguments, sent):
    command = [*COMMAND, "hook", *(each.replace("HOME", str(settings.home)) for each in arguments)]
    done = subprocess.run(command, input=sent, capture_output=True)
    assert (done.returncode, done.stdout, done.stderr) == (0, b"", b"")
