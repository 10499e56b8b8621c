"""What no well-behaved client sends, so these speak the protocol by hand."""

import json
import subprocess

import pytest

from codekeeper.server.stdio import LINE_BYTES
from tests.agents import over_stdio
from tests.servers import COMMAND, WAIT_SECONDS, environment

pytestmark = pytest.mark.database("sqlite")

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "by hand", "version": "1"}}
HEAVY = {
    "alembic",
    "authlib",
    "jinja2",
    "pygit2",
    "pygments",
    "pyromark",
    "rapidfuzz",
    "re2",
    "stringzilla",
    "tree_sitter",
}


def request(method, params):
    return json.dumps({"jsonrpc": "2.0", "id": 7, "method": method, "params": params}).encode()


def save(**arguments):
    return request("tools/call", {"name": "codekeeper_save_file", "arguments": {"file_name": "a", **arguments}})


def answer(response):
    return json.loads(response["result"]["content"][0]["text"])


@pytest.mark.slow
def test_a_broken_message_is_answered_and_the_next_call_works(settings):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([*COMMAND, "stdio"], env=environment(settings), **pipes) as server:

        def send(line):
            server.stdin.write(line + b"\r\n")
            server.stdin.flush()
            return json.loads(server.stdout.readline().decode())

        send(request("initialize", HELLO))
        assert answer(send(save(code="\ud800")))["problems"][0]["loc"] == ["code"]
        assert answer(send(save(code="x", **{"\ud800": 1})))["problems"][0]["loc"] == ["\ufffd"]
        assert answer(send(save(code="caf?").replace(b"?", b"\xe9")))["problems"][0]["loc"] == ["code"]
        assert send(b"\nnot JSON")["error"]["code"] == -32700
        invalid = send(b'{"id": 7, "method": 1}')
        assert (invalid["id"], invalid["error"]["code"]) == (7, -32600)
        assert send(request("tools/list", {"cursor": "made up"}))["error"]["code"] == -32602
        for depth in (500, 50_000):
            nested = save(code="x", tags="?").replace(b'"?"', b"[" * depth + b"]" * depth)
            assert "nested" in answer(send(nested))["problems"][0]["msg"]
        assert "too many values" in answer(send(save(code='"[\\', tags=[{}] * 200_000)))["problems"][0]["msg"]
        assert answer(send(save(file_name="b", code='{"a": [1, "\\"]},' * 100_000)))["ok"]
        assert str(LINE_BYTES) in send(b"x" * (LINE_BYTES + 1_000_000))["error"]["message"]
        assert answer(send(save(code="fine")))["file"]["version"] == 1
        server.stdin.close()
        assert server.wait(WAIT_SECONDS) == 0


def test_listing_the_tools_imports_nothing_heavy(settings, tmp_path):
    env = environment(settings) | {"PYTHONPROFILEIMPORTTIME": "1"}
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with (
        (tmp_path / "log").open("w") as log,
        subprocess.Popen([*COMMAND, "stdio"], env=env, stderr=log, **pipes) as server,
    ):
        for line in (request("initialize", HELLO), request("tools/list", {})):
            server.stdin.write(line + b"\n")
            server.stdin.flush()
            assert "result" in json.loads(server.stdout.readline())
        imported = {line.rpartition("|")[2].strip() for line in (tmp_path / "log").read_text().splitlines()}
    assert "sqlalchemy" in imported
    assert not imported & HEAVY


def test_flags_narrow_what_is_offered(settings):
    with over_stdio(settings, "--toolsets", "files", "--read-only") as agent:
        assert "codekeeper_get_file" in agent.tools
        assert not {"codekeeper_save_file", "codekeeper_get_note"} & set(agent.tools)
