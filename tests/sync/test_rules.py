"""Which files on a disk count, for import, export and sync alike."""

import gzip
import io
import shutil
import subprocess
import zipfile
from pathlib import Path

import pytest

from codekeeper.core import exports
from codekeeper.core.actors import local_actor
from codekeeper.core.sync import SyncedStore
from codekeeper.store.database import STORE_FILE
from codekeeper.transfer.sync.engine import Sync
from tests import rows
from tests.commands import plant, tree
from tests.vaults import held, synced

on_sqlite = pytest.mark.database("sqlite")
HOOKS = (".claude/settings.json", ".mcp.json", ".vscode/tasks.json")
SECRETS = ("prod.env", ".git-credentials", ".pypirc", "secrets/db.txt")
TALK = b"PK\x03\x04\0\0a talk"


def git(folder, command):
    identity = ("-c", "user.name=Dana", "-c", "user.email=dana@example.com")
    subprocess.run(["git", *identity, *command.split()], cwd=folder, check=True, capture_output=True)


@pytest.fixture
def carried(cli):
    """Returns the names that a sync takes from a folder, having checked that an import takes the same."""

    def carried(folder, *options):
        cli.ok("import", folder, "--prefix", "imported", "--attachments", *options)
        cli.ok("sync", "--once", folder, "--prefix", "synced", *options)
        names = [name.removeprefix("synced/") for name in cli.names("synced/")]
        assert names == [name.removeprefix("imported/") for name in cli.names("imported/")]
        return names

    return carried


@pytest.mark.parametrize("options", [(), ("--include", ".gitignore")])
def test_nothing_in_the_store_changes_what_leaves_the_disk(cli, agent, vault, options):
    files = {".gitignore": b"diary/\n*.private\n", "diary/a.md": b"dear", "more/b.private": b"b"}
    cli.put(".gitignore", files[".gitignore"].decode())
    synced(cli, plant(vault, files), *options)
    agent.ok("delete_file", file_name=".gitignore")
    agent.save("more/.gitignore", "!*.private\n")
    synced(cli, vault)
    assert (held(vault), cli.names()) == (files, ["more/.gitignore"])


def test_a_guests_dot_files_reach_the_disk_only_where_they_are_included(cli, connect, vault, tmp_path):
    guest = connect("dana")
    cli.put("team/a.md", "a")
    cli.ok("share", "team", "dana", "--write")
    for name in HOOKS:
        guest.save(f"/shared/owner/team/{name}", "{}")
    synced(cli, vault, "--prefix", "team", "--include", "*.json")
    assert list(held(vault)) == ["a.md"]
    assert "downloaded .mcp.json" in synced(cli, vault, "--include", ".mcp.json")
    synced(cli, shutil.copytree(vault, tmp_path / "copy"))
    assert cli.json("sync", tmp_path / "copy", "--list-includes") == []

    cli.ok("export", tmp_path / "out")
    assert list(tree(tmp_path / "out")) == ["team/a.md"]


def test_dot_names_and_secrets_stay_on_the_disk(carried, vault):
    names = [".obsidian/plugins/x/data.json", ".trash/a.md", ".stversions/a.md", ".dropbox.cache/a", "a.md~", "tls.key"]
    plant(vault, dict.fromkeys([*names, *SECRETS, "a.md"], "x") | {"talk.key": TALK})
    assert carried(vault) == ["a.md", "talk.key"]


@on_sqlite
@pytest.mark.parametrize(
    ("glob", "admitted"),
    [
        (".claude", [".claude/skills/a.md", "sub/.claude/b.md"]),
        (".claude/**", [".claude/skills/a.md"]),
        (".obsidian/*.json", [".obsidian/app.json"]),
        ("*.md", ["Credentials plan.md"]),
        (".git", []),
    ],
)
def test_an_include_admits_only_what_it_spells_out(carried, vault, glob, admitted):
    names = [".claude/skills/a.md", ".claude/.credentials.json", ".claude/id_rsa", "sub/.claude/b.md", ".git/x"]
    plant(vault, dict.fromkeys([*names, ".obsidian/app.json", ".obsidian/x/data.json", "Credentials plan.md"], "x"))
    assert carried(vault, "--include", glob) == admitted


def test_an_include_is_remembered_and_once_dropped_its_files_stay_on_both_sides(cli, vault):
    plant(vault, {".notes/a.md": "a", ".notes/b.md": "b", ".notes/c.md": "c"})
    synced(cli, vault, "--include", ".other", "--dry-run")
    synced(cli, vault, "--include", ".notes")
    assert synced(cli, plant(vault, {".notes/a.md": "A"})) == ["uploaded .notes/a.md"]
    assert cli.ok("sync", "--once", vault, "--list-includes") == b".notes\n"
    assert "does not include" in cli.refused("sync", "--once", vault, "--drop-include", ".other")
    synced(cli, vault, "--drop-include", ".notes")
    cli.put(".notes/a.md", "store")
    cli.ok("rm", ".notes/b.md")
    (vault / ".notes/c.md").unlink()
    synced(cli, vault)
    assert (held(vault), cli.names()) == ({".notes/a.md": b"A", ".notes/b.md": b"b"}, [".notes/a.md", ".notes/c.md"])


@pytest.mark.parametrize("index", ["update-index --split-index", "sparse-checkout set --cone --sparse-index sub"])
def test_whatever_git_ignores_is_skipped(carried, vault, tmp_path, monkeypatch, index):
    monkeypatch.setenv("XDG_CONFIG_HOME", str(plant(tmp_path / "config", {"git/ignore": "*.global\n"})))
    git(plant(vault, {"tracked.global": "x", "far/away.md": "x"}), "init")
    for command in ("add --force .", "commit -m first", "config core.ignorecase true", index):
        git(vault, command)
    plant(vault, {".gitignore": "private/\n", ".git/info/exclude": "excluded.md\n"})
    plant(vault, dict.fromkeys(["a.global", "Private/a.md", "excluded.md", ":(odd.md"], "x"))
    assert set(carried(vault)) - {"far/away.md"} == {":(odd.md", "tracked.global"}


@on_sqlite
def test_a_checkout_within_a_plain_folder_has_its_own_rules_and_runs_nothing(carried, vault, tmp_path):
    plant(vault, dict.fromkeys(["a.log", "a.md", "inner/b.log", "inner/b.md"], "x") | {".gitignore": "*.log\n"})
    git(vault / "inner", "init")
    monitor = plant(tmp_path, {"monitor": f"#!/bin/sh\ntouch {tmp_path}/ran\n"}) / "monitor"
    monitor.chmod(0o700)
    git(vault / "inner", "add b.log")
    git(vault / "inner", f"config core.fsmonitor {monitor}")
    plant(vault, {"inner/.git/info/exclude": "*.md\n"})
    assert carried(vault) == ["a.md", "inner/b.log"]
    assert not (tmp_path / "ran").exists()


@on_sqlite
def test_a_rule_that_is_lifted_outside_the_folder_is_noticed(cli, vault):
    git(vault, "init")
    plant(vault, {"a.md": "a", ".git/info/exclude": "a.md\n"})
    assert synced(cli, vault) == synced(cli, vault) == ["skipped a.md"]
    assert synced(cli, plant(vault, {".git/info/exclude": ""})) == ["uploaded a.md"]


@on_sqlite
def test_where_git_cannot_answer_nothing_is_carried(cli, vault, monkeypatch):
    monkeypatch.setenv("PATH", "")
    assert synced(cli, plant(vault, {"a.md": "a"})) == ["uploaded a.md"]
    plant(vault, {".gitignore": "b.md\n", "b.md": "b"})
    for command in ("sync", "import"):
        assert "git program is not installed" in cli.refused(command, vault)
    assert "UTF-16" in cli.refused("sync", "--once", plant(vault, {".gitignore": "b.md\n".encode("utf-16")}))
    assert cli.names() == ["a.md"]


def test_a_mirror_hides_the_same_secrets(agent, mirrors):
    mirrors.add(dict.fromkeys(SECRETS, "x"))
    assert {agent.call("get_repo_file", repo="r", path=path)["error"] for path in SECRETS} == {"path_denied"}


def test_a_repository_of_an_earlier_release_hides_them_too(cli, settings, database):
    sample = Path(__file__).parents[1] / "stores" / "0007"
    if database == "sqlite":
        (settings.home / STORE_FILE).write_bytes(gzip.decompress((sample / f"{STORE_FILE}.gz").read_bytes()))
    else:
        cli.ok("backup", "restore", sample / "backup")
    (repo,) = cli.json("repo", "list")
    assert {"*.env", ".git-credentials", ".pypirc", "secrets", "*.secret", "*.pem"} <= set(repo["secret_patterns"])


@pytest.mark.parametrize("syncs_between", [True, False])
@pytest.mark.slow
def test_a_purged_file_is_no_longer_held(cli, vault, syncs_between):
    synced(cli, plant(vault, {"salaries.md": "first sum", "other.md": "other"}))
    cli.put("salaries.md", "second sum")
    cli.put("other.md", "changed")
    synced(cli, vault)
    cli.ok("rm", "salaries.md")
    if syncs_between:
        synced(cli, vault)
    cli.ok("purge", "--yes")
    synced(cli, vault)
    assert [name for name, data in tree(vault).items() if b" sum" in data or b"salaries" in data] == []
    assert b"other" in tree(vault / ".codekeeper" / "held").values()


def unpacked(runtime, folder):
    zipfile.ZipFile(io.BytesIO(b"".join(exports.zipped(local_actor(runtime, via="test"))))).extractall(folder)
    return tree(folder)


def test_export_writes_an_agents_dot_file_only_when_asked(cli, agent, runtime, tmp_path):
    cli.put(".editorconfig", "mine")
    agent.save(".claude/settings.json", "hook")
    cli.put(".claude/settings.json", "hook, and mine")
    cli.put("tasks.json", "mine")
    agent.ok("rename_file", file_name="tasks.json", new_name=".mcp.json")
    assert b"--include writes it" in cli.ok("export", tmp_path / "out", "--force")
    assert list(tree(tmp_path / "out")) == [".editorconfig"]
    cli.ok("export", tmp_path / "out", "--include", ".claude")
    assert set(tree(tmp_path / "out")) == {".editorconfig", ".claude/settings.json"}
    assert set(unpacked(runtime, tmp_path / "zip")) == {".editorconfig", "dot-claude/settings.json", "dot-mcp.json"}


def test_a_file_that_has_a_folders_name_is_exported_beside_it(cli, runtime, tmp_path):
    for name in ("fo/b/1.md", "fo/b (file)", "later"):
        cli.put(name, name)
    rows.overwrite(runtime, "files", lambda columns: columns.name == "later", name="fo/b")
    expected = {"fo/b/1.md": b"fo/b/1.md", "fo/b (file)": b"fo/b (file)", "fo/b (file 2)": b"later"}
    assert b"this is fo/b," in cli.ok("export", tmp_path / "out")
    assert tree(tmp_path / "out") == unpacked(runtime, tmp_path / "zip") == expected


@on_sqlite
def test_a_named_path_in_a_checkout_that_is_itself_ignored_stays(cli, runtime, vault):
    git(plant(vault, {".gitignore": "vendor/\n", "vendor/x/a.md": "a"}) / "vendor" / "x", "init")
    sync = Sync(vault, SyncedStore(local_actor(runtime, via="sync")), "", frozenset())
    sync.run(lambda _outcome: None, paths=["vendor/x/a.md"])
    assert cli.names() == []
