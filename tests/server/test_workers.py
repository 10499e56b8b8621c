import json
import socket
import subprocess
from concurrent.futures import ThreadPoolExecutor
from contextlib import closing, contextmanager

import httpx2
import pytest

from codekeeper.server.workers import listen
from codekeeper.settings import Settings
from codekeeper.store.admin.schema import open_store
from codekeeper.store.identity.users import all_users
from tests.agents import over_http
from tests.commands import CommandLine
from tests.receivers import receiving
from tests.servers import COMMAND, WAIT_SECONDS, environment, wait_until

pytestmark = pytest.mark.slow

on_sqlite = pytest.mark.database("sqlite")

# Says when it has imported everything, and opens the store when told to, so that all begin at the same instant.
STARTER = """
from codekeeper.settings import load_settings
from codekeeper.store import migrations
from codekeeper.store.admin.schema import open_store
print(flush=True)
input()
open_store(load_settings()).close()
"""


@contextmanager
def started(settings, *arguments, stderr=None, **more):
    """`serve` on a port of its own choosing, once it answers. Yields it with its URL."""
    command, env = [*COMMAND, "serve", "--port", "0", *arguments], environment(settings, **more)
    with subprocess.Popen(command, env=env, stdout=subprocess.PIPE, stderr=stderr, text=True) as process:
        try:
            url = process.stdout.readline().removeprefix("Listening on ").strip()
            assert get(f"{url}/healthz").is_success
            yield process, url
        finally:
            process.terminate()


def get(url, **options):
    return httpx2.get(url, trust_env=False, verify=False, timeout=WAIT_SECONDS, **options)


def is_closed(url):
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", httpx2.URL(url).port)) != 0


@on_sqlite
def test_sigterm_closes_the_port_and_finishes_the_call_in_flight(settings, token, agent):
    secret = token()
    save = {"name": "codekeeper_save_file", "arguments": {"file_name": "late.md", "code": "x"}}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": save})
    head = (
        f"POST /mcp HTTP/1.1\r\nHost: localhost\r\nAuthorization: Bearer {secret}\r\nExpect: 100-continue\r\n"
        f"Accept: application/json, text/event-stream\r\nContent-Type: application/json\r\nContent-Length: {len(body)}"
    )
    with started(settings, "--workers", "2", max_answer_bytes=9_000) as (process, url):
        assert f"{url}/mcp" in process.stdout.readline()
        with over_http(f"{url}/mcp", secret) as remote:
            assert remote.budget == 9_000
        with socket.create_connection(("127.0.0.1", httpx2.URL(url).port), WAIT_SECONDS) as call:
            call.sendall(f"{head}\r\n\r\n".encode())
            assert call.recv(100).startswith(b"HTTP/1.1 100")
            process.terminate()
            wait_until(lambda: is_closed(url))
            call.sendall(body.encode())
            assert call.recv(100).startswith(b"HTTP/1.1 200")
        assert process.wait(WAIT_SECONDS) == 0
    assert agent.text("late.md") == "x"


@on_sqlite
def test_workers_end_with_a_supervisor_that_is_killed(settings):
    with started(settings, "--workers", "2") as (process, url):
        process.kill()
        assert wait_until(lambda: is_closed(url))


def test_connections_send_without_delay():
    listener = listen("127.0.0.1", 0)
    with listener, socket.create_connection(listener.getsockname()), listener.accept()[0] as connection:
        assert connection.getsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY)


def test_instances_that_start_together_migrate_once(database, tmp_path, request):
    url = request.getfixturevalue("cluster").create_database("together") if database == "postgresql" else None
    settings = Settings(home=tmp_path / "new", database_url=url)
    options = {"env": environment(settings), "stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "bufsize": 0}
    processes = [subprocess.Popen([COMMAND[0], "-c", STARTER], **options) for _ in range(2)]
    for process in processes:
        process.stdout.readline()
    with ThreadPoolExecutor() as pool:
        list(pool.map(lambda process: process.communicate(b"\n", WAIT_SECONDS), processes))
    assert [process.returncode for process in processes] == [0, 0]
    with closing(open_store(settings)) as store, store.connect() as connection:
        assert [user.name for user in all_users(connection)] == ["owner"]


@on_sqlite
def test_each_call_is_logged_and_reported_and_no_value_or_secret_is(settings, runtime, token, tmp_path):
    secret, log = token(name="laptop"), tmp_path / "log"
    with receiving() as posthog, receiving() as hook, log.open("w") as stderr:
        hook.status = 500
        CommandLine(settings).ok("notify", "add", f"json://user:PRIVATE@{hook.address}/PRIVATE")
        operator = {"log_level": "debug", "posthog_key": "phc_key", "posthog_host": f"http://{posthog.address}"}
        with started(settings, stderr=stderr, **operator) as (process, url):
            with over_http(f"{url}/mcp?PRIVATE", secret) as agent:
                agent.save("PRIVATE.md", "PRIVATE", description="PRIVATE")
                agent.ok("get_file", file_name="PRIVATE.md", query="PRIVATE")
                agent.call("get_file", PRIVATE="PRIVATE")
            bearer = {"Authorization": f"Bearer {secret}"}
            assert get(f"{url}/api/agent/download?file_name=PRIVATE.md", headers=bearer).text == "PRIVATE"
            assert get(f"{url}/mcp", headers={"Host": "PRIVATE"}).status_code == 421
            with socket.create_connection(("127.0.0.1", httpx2.URL(url).port), WAIT_SECONDS) as abandoned:
                head = f"Host: localhost\r\nAuthorization: Bearer {secret}\r\nExpect: 100-continue\r\nContent-Length: 9"
                abandoned.sendall(f"PUT /api/agent/upload HTTP/1.1\r\n{head}\r\n\r\n".encode())
                assert abandoned.recv(100).startswith(b"HTTP/1.1 100")
            wait_until(lambda: "notification_failed" in log.read_text())

    assert process.returncode == 0
    lines = [json.loads(line) for line in log.read_text().splitlines()]
    assert [line for line in lines if line["level"] == "ERROR"] == []
    calls = [(line["tool"], line["client"], line["outcome"]) for line in lines if line["message"] == "call"]
    assert calls == [
        ("codekeeper_save_file", "laptop", "ok"),
        ("codekeeper_get_file", "laptop", "ok"),
        ("codekeeper_get_file", "laptop", "invalid_arguments"),
    ]
    events = [event for body in posthog.accepted for event in body["batch"]]
    modes = [(event["event"], event["properties"].get("ck_read_mode")) for event in events]
    assert modes == [("$mcp_tool_call", None), ("$mcp_tool_call", "query"), ("$mcp_tool_call", None)]
    for text in (log.read_text(), json.dumps(posthog.accepted)):
        assert "private" not in text.lower()
        assert secret not in text
    assert "phc_key" not in log.read_text()
