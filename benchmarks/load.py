"""Many clients over HTTP on loopback, on protocol 2026-07-28."""

import asyncio
import json
import re
import statistics
import time

from benchmarks import servers, texts
from benchmarks.results import Result

PROTOCOL = "2026-07-28"
ENVELOPE = {"io.modelcontextprotocol/protocolVersion": PROTOCOL, "io.modelcontextprotocol/clientCapabilities": {}}
CLIENTS = 16
EDITORS = 4
ROUNDS = 5
ROUND_SECONDS = 2
UNREACHED_RATE = 1_000_000


def run(scratch):
    home = scratch / "home"
    with servers.codekeeper(home) as server:
        server.answer("save_file", file_name="read.py", code=texts.source(30_000))
        for index in range(EDITORS):
            server.answer("save_file", file_name=f"{index}.py", code=texts.source(90_000))
        (scratch / "answer").write_bytes(server.text("codekeeper_get_file", file_name="read.py").encode())
    token = servers.run_codekeeper(home, "token", "create", "--write").strip()
    env = servers.environment(home, rate_limit_per_minute=UNREACHED_RATE)
    serve = [*servers.CODEKEEPER, "serve", "--workers"]
    with (
        servers.listening([*serve, "1", "--port"], env) as (one, _),
        servers.listening([*serve, "2", "--port"], env) as (two, _),
        servers.listening([*servers.BARE, scratch / "answer"], env) as (bare, _),
    ):
        yield from asyncio.run(measure(one, two, bare, token))


async def measure(one, two, bare, token):
    # A first, uncounted round warms each server.
    rounds = [[len(await reads(port, token)) / ROUND_SECONDS for port in (one, two, bare)] for _ in range(ROUNDS + 1)]
    rate, with_two, bare_rate = map(statistics.median, zip(*rounds[1:], strict=True))
    editors, alone, beside_edits = [edit_calls(f"{index}.py") for index in range(EDITORS)], [], []
    for _ in range(ROUNDS):
        alone += await reads(one, token)
        beside_edits += (await asyncio.gather(reads(one, token), *(client(one, token, calls) for calls in editors)))[0]
    return [
        Result("Authenticated 30 KB reads, 16 clients", rate, "bare SDK server", bare_rate, "a second", at_least=0.65),
        Result("The same with two workers", with_two, "one worker", rate, "a second"),
        Result("Read p95 while four clients edit", p95(beside_edits), "the same reads alone", p95(alone), at_most=3),
    ]


def p95(times):
    return statistics.quantiles(times, n=20)[-1]


def edit_calls(name):
    return (
        ("codekeeper_edit_file", {"file_name": name, "old_string": old, "new_string": new})
        for old, new in texts.edits()
    )


async def reads(port, token):
    calls = iter(lambda: ("codekeeper_get_file", {"file_name": "read.py"}), None)
    return [
        taken
        for times in await asyncio.gather(*(client(port, token, calls) for _ in range(CLIENTS)))
        for taken in times
    ]


async def client(port, token, calls):
    """One connection, one call after another for a round. Returns how long each took."""
    reader, writer = await asyncio.open_connection("127.0.0.1", port, limit=1 << 20)
    times, deadline = [], time.perf_counter() + ROUND_SECONDS
    while (started := time.perf_counter()) < deadline:
        writer.write(request(token, *next(calls)))
        head = await reader.readuntil(b"\r\n\r\n")
        body = await reader.readexactly(int(re.search(rb"content-length: (\d+)", head)[1]))
        assert b"content_sha256" in body[:1_000], body[:1_000]
        times.append((time.perf_counter() - started) * 1_000)
    writer.close()
    return times


def request(token, tool, arguments):
    params = {"name": tool, "arguments": arguments, "_meta": ENVELOPE}
    body = json.dumps({"jsonrpc": "2.0", "id": 1, "method": "tools/call", "params": params})
    headers = {
        "Host": "127.0.0.1:80",
        "Authorization": f"Bearer {token}",
        "Accept": "application/json, text/event-stream",
        "Content-Type": "application/json",
        "Content-Length": len(body),
        "MCP-Protocol-Version": PROTOCOL,
        "Mcp-Method": "tools/call",
        "Mcp-Name": tool,
    }
    return "\r\n".join(
        ["POST /mcp HTTP/1.1", *(f"{name}: {value}" for name, value in headers.items()), "", body]
    ).encode()
