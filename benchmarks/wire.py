"""The thinnest MCP client over stdio. A full one would add the same time to every server, and hide their difference."""

import json
import subprocess
from contextlib import contextmanager
from pathlib import Path

HELLO = {"protocolVersion": "2025-11-25", "capabilities": {}, "clientInfo": {"name": "benchmark", "version": "1"}}


class Connection:
    def __init__(self, process):
        self.process = process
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

    def memory_mb(self, field="VmRSS"):
        """Linux only. VmRSS is the resident size now, and VmHWM its peak."""
        status = dict(line.split(":") for line in Path(f"/proc/{self.process.pid}/status").read_text().splitlines())
        return int(status[field].split()[0]) * 1_024 / 1e6

    def _send(self, message):
        self.process.stdin.write(json.dumps({"jsonrpc": "2.0", **message}).encode() + b"\n")
        self.process.stdin.flush()


@contextmanager
def connect(command, env=None):
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE, "stderr": subprocess.DEVNULL, "bufsize": 1 << 20}
    with subprocess.Popen(command, env=env, **pipes) as process:
        yield Connection(process)
