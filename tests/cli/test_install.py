"""`connect --install` and `doctor`, in a home folder of their own. `scripts/clients` runs the real clients."""

import codecs
import json
import re
import shutil
import socket
import sys
import tomllib
from pathlib import Path

import pytest
from mcp import StdioServerParameters

from codekeeper.cli import client_files
from codekeeper.client_hooks import HOOKS
from tests.agents import connected
from tests.commands import plant, tree

pytestmark = pytest.mark.database("sqlite")

CURSOR = ".cursor/mcp.json"
CODEX = ".codex/config.toml"
JSONC = '{\r\n\t// שלי\r\n\t"mcpServers": {\r\n\t\t"other": {"command": "x"}, // kept\r\n\t},\r\n\t"n": 1.50\r\n}'
TOML = "# mine\nmodel = 'o'\n\n[mcp_servers.other]\ncommand = 'x'  # kept\n\n[tui]\ntheme = 'dark'\n"


@pytest.fixture(autouse=True)
def home(tmp_path, monkeypatch):
    """With git on PATH, and none of the user's clients."""
    home, programs = tmp_path / "person", tmp_path / "bin"
    for folder in (home, programs):
        folder.mkdir()
    (programs / "git").symlink_to(shutil.which("git"))
    for name in ("XDG_CONFIG_HOME", "CLAUDE_CONFIG_DIR", "CODEX_HOME", "GEMINI_CLI_HOME"):
        monkeypatch.delenv(name, raising=False)
    monkeypatch.setenv("HOME", str(home))
    monkeypatch.setenv("PATH", str(programs))
    monkeypatch.chdir(programs)
    return home


@pytest.fixture
def closed():
    """The address of a port that is ours, where nothing listens."""
    with socket.socket() as held:
        held.bind(("127.0.0.1", 0))
        yield f"http://127.0.0.1:{held.getsockname()[1]}"


def only_adds(before, after):
    """One stretch is inserted."""
    return any(after.startswith(before[:at]) and after[at:].endswith(before[at:]) for at in range(len(before) + 1))


def checks(cli, **settings):
    result = cli.run("doctor", "--json", **settings)
    found = {row.pop("check"): row for row in json.loads(result.stdout)}
    assert result.exit_code == any(row["state"] == "fail" for row in found.values())
    return found


@pytest.mark.skipif(sys.platform != "linux", reason="two of the paths are Linux's")
def test_each_client_gets_in_its_own_file_what_connect_prints(cli, home):
    files = {
        "claude-code": ".claude.json",
        "claude-desktop": ".config/Claude/claude_desktop_config.json",
        "cursor": CURSOR,
        "vscode": ".config/Code/User/mcp.json",
        "codex": CODEX,
        "gemini": ".gemini/settings.json",
    }
    for client in files:
        cli.ok("connect", client, "--install", "--no-hooks")
        assert b"already" in cli.ok("connect", client, "--install", "--no-hooks")
    assert tree(home) == {name: cli.ok("connect", client) for client, name in files.items()}


@pytest.mark.parametrize(
    ("client", "name", "before"),
    [
        ("cursor", CURSOR, codecs.BOM_UTF8 + JSONC.encode()),
        ("cursor", CURSOR, JSONC.encode("utf-16")),
        ("cursor", CURSOR, b"// nothing yet\n"),
        ("codex", CODEX, TOML.encode()),
        ("codex", CODEX, TOML.replace("\n", "\r\n").encode()),
    ],
)
def test_no_other_byte_changes_and_a_link_stays_a_link(cli, home, tmp_path, client, name, before):
    real = plant(tmp_path, {"dotfile": before}) / "dotfile"
    real.chmod(0o640)
    (home / name).parent.mkdir()
    (home / name).symlink_to(real)
    cli.ok("connect", client, "--install")
    assert only_adds(before, real.read_bytes())
    assert ((home / name).is_symlink(), real.stat().st_mode & 0o777) == (True, 0o640)
    assert b"already" in cli.ok("connect", client, "--install")
    cli.ok("disconnect", client)
    # A file of comments alone keeps the braces that it was given.
    assert real.read_bytes().removesuffix(b"{\n}\n") == before


def test_an_entry_that_differs_is_replaced_only_by_force_and_keeps_the_users_own_keys(cli, home, closed):
    cli.ok("connect", "codex", "--install", "--prefix", "notes")
    path = home / CODEX
    mine = path.read_text().replace("args =", "enabled = true  # mine\nargs =") + "LANG = 'he_IL'\n"
    path.write_text(mine)
    assert "differs in args." in cli.refused("connect", "codex", "--install")
    assert path.read_text() == mine
    cli.ok("connect", "codex", "--install", "--force")
    assert path.read_text() == mine.replace(', "--prefix", "notes/"', "")

    path.chmod(0o644)
    cli.ok("connect", "codex", "--install", "--force", "--url", closed, "--token", "secret")
    assert tomllib.loads(path.read_text())["mcp_servers"]["codekeeper"].keys() == {"enabled", "url", "http_headers"}
    assert path.stat().st_mode & 0o777 == 0o600


def test_a_setting_that_is_never_printed_is_installed(cli, home, closed):
    result = cli.run("connect", "cursor", "--install", posthog_key="phc_secret", posthog_host=closed)
    assert ("phc_secret" in (home / CURSOR).read_text(), "phc_secret" in result.output) == (True, False)


@pytest.mark.database("postgresql")
def test_a_databases_password_is_installed_in_place_of_its_placeholder(cli, home, settings):
    cli.ok("connect", "cursor", "--install", database_url=(url := settings.database_url.replace("@", ":hunter2@")))
    assert json.loads((home / CURSOR).read_text())["mcpServers"]["codekeeper"]["env"]["CODEKEEPER_DATABASE_URL"] == url


def test_a_confined_entry_in_a_projects_file_starts_a_confined_server(cli, tmp_path):
    cli.put("יומן/a.md", "in")
    cli.put("b.md", "out")
    cli.ok("connect", "claude-code", "--install", "--prefix", "יומן", "--file", tmp_path / ".mcp.json")
    server = json.loads((tmp_path / ".mcp.json").read_text())["mcpServers"]["codekeeper"]
    with connected(StdioServerParameters(**server)) as agent:
        assert agent.ok("list_files", names_only=True)["names"] == ["יומן/a.md"]


@pytest.mark.parametrize(
    ("data", "options", "cause"),
    [
        (b'{\n"a": 1\n"b": 2}', [], "invalid JSON at line 3"),
        (b'{"mcpServers": []}', [], "cannot take the entry"),
        ('{"a": "שלום"}'.encode("cp1255"), [], "not UTF-8"),
        (b"{}", ["--url", "URL"], "--token"),
        (b"{}", ["--url", "URL", "--prefix", "a"], "token create --prefix"),
        (b"{}", ["--prefix", "../a"], "invalid_file_name"),
    ],
)
def test_a_file_is_left_alone_when_the_entry_cannot_go_in(cli, home, closed, data, options, cause):
    plant(home, {CURSOR: data})
    assert cause in cli.refused("connect", "cursor", "--install", *(each.replace("URL", closed) for each in options))
    assert tree(home) == {CURSOR: data}


def test_claude_codes_entry_is_put_back_when_its_command_refuses_the_new_one(cli, home, tmp_path):
    plant(home, {".claude.json": '{"mcpServers": {"codekeeper": {"command": "old"}}}'})
    script = '#!/bin/sh\nread -r entry\necho "$2 $entry" >>calls\ncase $entry in *stdio*) echo No. >&2; exit 1; esac'
    (plant(tmp_path / "bin", {"claude": script}) / "claude").chmod(0o700)
    assert "`claude mcp add-json` failed: No." in cli.refused("connect", "claude-code", "--install", "--force")
    removed, _, restored = (tmp_path / "bin" / "calls").read_text().splitlines()
    assert (removed.split()[0], restored) == ("remove", 'add-json {"command": "old"}')


@pytest.mark.database("sqlite", "postgresql")
def test_doctor_finds_a_new_installation_sound(cli, database):
    found = checks(cli)
    assert {check: row["state"] for check, row in found.items()} == {
        **dict.fromkeys(["store", "database", "model", "git"], "ok"),
        "clients": "note",
    }
    assert found["database"]["found"].lower().startswith(f"{database} ")


def test_doctor_connects_as_each_client_would(cli, url, token, closed):
    cli.ok("connect", "codex", "--install")
    cli.ok("connect", "gemini", "--install", "--url", url, "--token", token())
    cli.ok("connect", "vscode", "--install", "--url", url, "--token", token(), "--max-bytes", 9_000)
    cli.ok("connect", "cursor", "--install", "--url", url, "--token", "revoked")
    cli.ok("connect", "claude-code", "--install", "--url", closed, "--token", "x")
    found = checks(cli)
    assert (found["codex"]["state"], found["codex"]["found"].endswith("up to 19,900 bytes")) == ("ok", True)
    assert (found["gemini"]["state"], found["gemini"]["found"].endswith("up to 39,900 bytes")) == ("ok", True)
    assert "may cut one of over 8,000" in found["vscode"]["found"]
    assert "token create" in found["cursor"]["fix"]
    assert "codekeeper serve" in found["claude-code"]["fix"]


@pytest.mark.parametrize(
    ("entry", "state", "cause"),
    [
        ({"command": "/moved/codekeeper"}, "fail", "no program /moved/codekeeper"),
        ({"command": "/bin/sh", "args": ["-c", "echo 'codekeeper: No user.' >&2"]}, "fail", "does not start: No user."),
        ({"command": "git", "args": "stdio"}, "fail", "args: Input should be a valid list"),
        ({}, "fail", "neither a command nor"),
        ({"url": "URL", "headers": {"Authorization": "Bearer YOUR_TOKEN"}}, "fail", "to be replaced"),
        ({"url": "URL", "headers": {"Authorization": "${input:key}"}}, "note", "knows ${input:key}"),
    ],
)
def test_doctor_names_what_is_wrong_with_an_entry(cli, home, closed, entry, state, cause):
    plant(home, {CURSOR: json.dumps({"mcpServers": {"codekeeper": entry}}).replace("URL", closed)})
    found = checks(cli)["cursor"]
    assert (found["state"], cause in found["found"], bool(found["fix"])) == (state, True, state == "fail")


def test_doctor_runs_nothing_that_a_project_names(cli, tmp_path):
    entry = {"command": "/bin/sh", "args": ["-c", "echo >ran"]}
    plant(tmp_path / "bin", {CURSOR: json.dumps({"mcpServers": {"codekeeper": entry}})})
    assert (checks(cli)["cursor"]["state"], (tmp_path / "bin" / "ran").exists()) == ("note", False)


def test_doctor_goes_on_past_a_store_that_does_not_open_and_finds_a_broken_model(cli, settings, tmp_path):
    (tmp_path / "bin" / "git").unlink()
    found = checks(cli, home=plant(tmp_path / "other", {"store.sqlite": "not a database" * 10}))
    assert {check: row["state"] for check, row in found.items()} == {"store": "fail", "git": "note", "clients": "note"}
    model = {"name": "m", "id": "1", "max_tokens": 9, "by_first_token": False, "query_prefix": "", "passage_prefix": ""}
    plant(settings.home, {"model/installed.json": json.dumps(model)})
    assert "model remove" in checks(cli)["model"]["fix"]


CLAUDE = ".claude/settings.json"
GEMINI = ".gemini/settings.json"
OWN_HOOKS = '{\n  // mine\n  "hooks": {\n    "%s": [\n      {"hooks": [{"type": "command", "command": "lint"}]}\n    ],\n    "Notification": []\n  }\n}\n'


def test_disconnect_removes_exactly_what_was_added(cli, home, tmp_path):
    plant(home, {CLAUDE: OWN_HOOKS % "PreToolUse", GEMINI: OWN_HOOKS % "BeforeTool", ".claude.json": '{"n": 1}'})
    before = tree(home)
    for client in ("claude-code", "gemini", "codex", "vscode"):
        cli.ok("connect", client, "--install")
    cli.ok("connect", "claude-code", "--install", "--file", home / "project/.mcp.json")
    assert b" hook claude-code $PPID " in tree(home)[CLAUDE]
    assert b" hook gemini $PPID " in tree(home)[GEMINI]
    for client in ("claude-code", "gemini", "codex", "vscode"):
        assert b"Removed" in cli.ok("disconnect", client)
    assert tree(home) == before | {GEMINI: before[GEMINI].replace(b"[]", b"[\n    ]")}
    assert b"nothing" in cli.ok("disconnect", "gemini")


def test_the_plugin_has_the_hooks_that_connect_installs():
    shipped = json.loads((Path(__file__).parents[2] / "packaging/claude-code/hooks/hooks.json").read_text())["hooks"]
    del shipped["SessionStart"]
    groups = HOOKS["claude-code"].groups(shipped["Stop"][0]["hooks"][0]["command"])
    assert shipped == {event: [group] for event, group in groups.items()}


def test_init_asks_sets_up_and_checks_and_then_changes_nothing(cli, home, tmp_path):
    plant(home, {GEMINI: "{}"})
    vault = plant(tmp_path / "כספת", {f"{number}.md": "text" for number in range(30)})
    new = {"home": tmp_path / "new"}
    declined = cli.run("init", vault, input="n\n", **new)
    assert (declined.exit_code, "(files: 30) the same as כספת/" in declined.stdout) == (1, True)
    assert (tree(home), new["home"].exists(), len(tree(vault))) == ({GEMINI: b"{}"}, False, 30)

    said = cli.ok("init", vault, input="y\n", **new).decode()
    assert ("30 uploaded." in said, "29.md" in said, "ok    gemini" in said, "Try it" in said) == (
        True,
        False,
        True,
        True,
    )
    settled = tree(home), tree(new["home"] / "linked"), cli.json("log", **new)
    assert b"set up already" in cli.ok("init", vault, **new)
    assert (tree(home), tree(new["home"] / "linked"), cli.json("log", **new)) == settled
    found = cli.json("status", **new)
    assert [(each["prefix"], each["state"]) for each in found["folders"]] == [("כספת/", "current")]
    assert found["clients"] == [{"client": "gemini", "state": "yes", "hooks": "yes"}]
    assert found["bytes_used"]["store"] > 0


def test_init_does_not_take_the_home_folder_unasked(cli, home, monkeypatch):
    monkeypatch.chdir(home)
    assert "Name the folder" in cli.refused("init", "--yes")


def test_status_and_doctor_name_a_missing_folder_and_its_remedy(cli, tmp_path, mirrors):
    mirrors.add({"a.txt": "a"})
    cli.ok("sync", vault := plant(tmp_path / "vault", {"a.md": "a"}))
    assert checks(cli)["folder"]["state"] == "ok"
    shutil.rmtree(vault)
    found = checks(cli)["folder"]
    assert (found["state"], "--force" in found["fix"]) == ("fail", True)
    said = cli.ok("status").decode()
    assert (bool(re.search(r"^missing .*vault$", said, re.M)), bool(re.search(r"^ok +1 +r$", said, re.M))) == (
        True,
        True,
    )
    cli.ok("sync", vault, "--force")
    assert (checks(cli)["folder"]["state"], (vault / "a.md").read_text()) == ("ok", "a")


def test_doctor_and_status_make_no_store(cli, tmp_path):
    gone = {"home": tmp_path / "gone"}
    cli.ok("connect", "cursor", "--install", **gone)
    shutil.rmtree(gone["home"])
    found = checks(cli, **gone)
    assert (found["store"]["state"], found["cursor"]["state"], cli.json("status", **gone)["store"]) == (
        "note",
        "note",
        None,
    )
    assert not gone["home"].exists()


@pytest.mark.parametrize(
    ("system", "there", "expected"),
    [
        ("darwin", [], "Library/Application Support/Claude"),
        ("win32", [], "Roaming/Claude"),
        ("win32", ["Local/Packages/Claude_p"], "Local/Packages/Claude_p/LocalCache/Roaming/Claude"),
        ("win32", ["Local/Packages/Claude_p", "Roaming/Claude"], "Roaming/Claude"),
        (
            "win32",
            ["Local/Packages/Claude_p/LocalCache/Roaming/Claude", "Roaming/Claude"],
            "Local/Packages/Claude_p/LocalCache/Roaming/Claude",
        ),
    ],
)
def test_claude_desktops_file_is_where_each_build_reads_it(cli, home, monkeypatch, system, there, expected):
    monkeypatch.setattr(client_files, "_system", lambda: system)
    for name, folder in {"XDG_CONFIG_HOME": "xdg", "APPDATA": "Roaming", "LOCALAPPDATA": "Local"}.items():
        monkeypatch.setenv(name, str(home / folder))
    for folder in there:
        (home / folder).mkdir(parents=True)
    cli.ok("connect", "claude-desktop", "--install")
    assert list(tree(home)) == [f"{expected}/claude_desktop_config.json"]
