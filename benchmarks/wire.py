"""The thinnest MCP clients. A full one would add the same time to every server, and hide their difference."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

import httpx2

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


class Server:
    def __init__(self, process):
        self.process = process

    def memory_mb(self, field="VmRSS"):
        """Linux only. VmRSS is the resident size now, and VmHWM its peak."""
        status = dict(line.split(":") for line in Path(f"/proc/{self.process.pid}/status").read_text().splitlines())
        return int(status[field].split()[0]) * 1_024 / 1e6


class Served(Server):
    """CodeKeeper over HTTP."""

    def __init__(self, url, process):
        super().__init__(process)
        self.url = url
        self.http = httpx2.Client(base_url=url, timeout=600, trust_env=False, limits=httpx2.Limits())

    def post(self, token, message):
        headers = {"Authorization": f"Bearer {token}", "Content-Type": "application/json", "Accept": "*/*"}
        return json.loads(
            self.http.post("/mcp", content=message, headers=headers).json()["result"]["content"][0]["text"]
        )

    def answer(self, token, tool, **arguments):
        answer = self.post(token, call_message(tool, **arguments))
        assert "error" not in answer, answer
        return answer


def call_message(tool, **arguments):
    params = {"name": f"codekeeper_{tool}", "arguments": arguments}
    return json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params}, separators=(",", ":"))


class Connection(Server):
    """Any server over stdio."""

    def __init__(self, process):
        super().__init__(process)
        self.request("initialize", HELLO)
        self._send({"method": "notifications/initialized"})

    def request(self, method, params):
        self._send({"id": 1, "method": method, "params": params})
        return json.loads(self.process.stdout.readline())["result"]

    def text(self, tool, **arguments):
        result = self.request("tools/call", {"name": tool, "arguments": arguments})
        assert not result.get("isError"), result
        return result["content"][0]["text"]

    def answer(self, tool, **arguments):
        """For CodeKeeper's tools."""
        answer = json.loads(self.text(f"codekeeper_{tool.removeprefix('codekeeper_')}", **arguments))
        assert "error" not in answer or "next" in answer, answer
        return answer

    def _send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


@contextmanager
def connect(command, env=None):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 1 << 20}
    with subprocess.Popen(command, env=env, **pipes) as process:
        yield Connection(process)
