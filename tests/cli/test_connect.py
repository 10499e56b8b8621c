import json
import tomllib

import pytest
from mcp import StdioServerParameters

from codekeeper.cli.client_setup import portable_url
from tests.agents import connected, over_http

pytestmark = pytest.mark.database("sqlite")

BEARER = {"Authorization": "Bearer YOUR_TOKEN"}
ENDPOINT = "https://keeper.example.com/mcp"


def entry(cli, client, *options, **settings):
    printed = cli.ok("connect", client, *options, **settings).decode()
    section = {"codex": "mcp_servers", "vscode": "servers"}.get(client, "mcpServers")
    return (tomllib.loads if client == "codex" else json.loads)(printed)[section]["codekeeper"]


@pytest.mark.slow
def test_the_stdio_configuration_starts_a_server_on_this_store_from_anywhere(cli, tmp_path):
    cli.ok("user", "add", "dana")
    cli.put("a.txt", "hers", "--user", "dana")
    server = entry(cli, "codex", "--user", "dana")
    with connected(StdioServerParameters(**server, cwd=tmp_path)) as agent:
        assert (agent.text("a.txt"), agent.budget) == ("hers", 19_900)


def test_the_http_configuration_reaches_the_server(cli, url, token):
    server = entry(cli, "vscode", "--url", url, "--token", token())
    with over_http(server["url"], server["headers"]["Authorization"].removeprefix("Bearer ")) as agent:
        assert agent.budget == 8_000


def test_each_client_gets_a_budget_within_its_own_and_the_stores(cli):
    def budget(client, *options, **settings):
        return int(entry(cli, client, *options, **settings)["env"]["CODEKEEPER_MAX_ANSWER_BYTES"])

    assert [budget(client) for client in ("claude-code", "claude-desktop", "Gemini CLI")] == [256_000, 140_000, 39_900]
    assert budget("cursor", max_answer_bytes=9_000) == 9_000
    assert budget("vscode", "--max-bytes", 20_000) == 20_000


@pytest.mark.parametrize(
    ("client", "expected"),
    [
        ("claude-code", {"type": "http", "url": f"{ENDPOINT}?answers=brief&toolsets=auto", "headers": BEARER}),
        ("cursor", {"url": f"{ENDPOINT}?max_bytes=40000&answers=brief&toolsets=auto", "headers": BEARER}),
        (
            "vscode",
            {"type": "http", "url": f"{ENDPOINT}?max_bytes=8000&answers=brief&toolsets=auto", "headers": BEARER},
        ),
        ("codex", {"url": f"{ENDPOINT}?max_bytes=19900&answers=brief&toolsets=auto", "http_headers": BEARER}),
        ("gemini", {"httpUrl": f"{ENDPOINT}?max_bytes=39900&answers=brief&toolsets=auto", "headers": BEARER}),
        (
            "claude-desktop",
            {
                "command": "npx",
                "args": [
                    "-y",
                    "mcp-remote",
                    f"{ENDPOINT}?max_bytes=140000&answers=brief&toolsets=auto",
                    "--header",
                    "Authorization:${AUTH_HEADER}",
                ],
                "env": {"AUTH_HEADER": "Bearer YOUR_TOKEN"},
            },
        ),
    ],
)
def test_each_client_gets_its_own_http_form(cli, client, expected):
    assert entry(cli, client, "--url", f"{ENDPOINT}/") == expected


def test_settings_are_carried_and_secrets_are_not(cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    home = tmp_path / 'בית "😀" \\'
    settings = {"home": home, "database_url": "sqlite:///home/store.sqlite", "log_level": "debug"}
    secret = {"posthog_key": "phc_secret", "posthog_host": "http://127.0.0.1:9"}
    assert entry(cli, "codex", **settings, **secret)["env"] == {
        "CODEKEEPER_HOME": str(home),
        "CODEKEEPER_DATABASE_URL": f"sqlite:///{tmp_path}/home/store.sqlite",
        "CODEKEEPER_ANSWERS": "brief",
        "CODEKEEPER_LOG_LEVEL": "debug",
        "CODEKEEPER_POSTHOG_HOST": "http://127.0.0.1:9",
        "CODEKEEPER_MAX_ANSWER_BYTES": "19900",
    }


@pytest.mark.database("postgresql")
def test_a_database_password_is_never_printed(cli, settings):
    result = cli.run("connect", "cursor", database_url=settings.database_url.replace("@", ":hunter2@"))
    assert "hunter2" not in result.output
    assert "YOUR_PASSWORD" in result.stdout
    assert "Replace YOUR_PASSWORD" in result.stderr


@pytest.mark.parametrize(
    "url",
    [
        "postgresql://me:{}@db:5432/x",
        "postgresql://me@db:5432/x?password={}&sslmode=require",
        "postgresql://db:5432/x?sslmode=require&password={}",
    ],
)
def test_only_the_password_is_taken_out_of_a_url(url):
    assert portable_url(url.format("p%40ss:w/rd")) == url.format("YOUR_PASSWORD")


@pytest.mark.parametrize(
    ("arguments", "cause"),
    [
        (["emacs"], "claude-code, claude-desktop"),
        (["cursor", "--url", "localhost:8765"], "such as http://"),
        (["cursor", "--url", "http://[:x"], "such as http://"),
        (["cursor", "--token", "x"], "--url"),
        (["cursor", "--max-bytes", "5"], "from 8000"),
        (["cursor", "--user", "nobody"], "no such user"),
    ],
)
def test_a_configuration_that_could_not_work_is_refused(cli, arguments, cause):
    assert cause in cli.refused("connect", *arguments)


def test_codex_is_told_to_pass_on_what_a_sync_needs(cli):
    assert {"SSH_AUTH_SOCK", "HTTPS_PROXY", "no_proxy"} <= set(entry(cli, "codex")["env_vars"])


@pytest.mark.database("postgresql")
def test_libpqs_own_variables_are_carried_but_for_the_password(cli, monkeypatch):
    monkeypatch.setenv("PGPASSWORD", "hunter2")
    monkeypatch.setenv("PGSSLMODE", "disable")
    assert {"PGPASSWORD": "YOUR_PASSWORD", "PGSSLMODE": "disable"}.items() <= entry(cli, "cursor")["env"].items()
    assert "Replace YOUR_PASSWORD" in cli.run("connect", "cursor").stderr
