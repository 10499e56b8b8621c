"""This module tries a configured server as its client would, by listing its tools."""

import tempfile
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass

import anyio
import httpx2
from mcp import Client, MCPError, StdioServerParameters, types
from mcp.client.stdio import stdio_client

from codekeeper.refusal import Refusal

WAIT_SECONDS = 30


@dataclass(frozen=True)
class Offer:
    """An offer is how many tools a server lists, and how many bytes it allows an answer."""

    tools: int
    budget: int


def probe_stdio(command: Sequence[str], environment: Mapping[str, str]) -> Offer:
    """Start a server and list its tools. It gets the few variables that every client passes on, and these."""
    server = StdioServerParameters(command=command[0], args=list(command[1:]), env=dict(environment))
    with tempfile.TemporaryFile("w+", errors="replace") as log:

        async def list_tools() -> types.ListToolsResult:
            with anyio.fail_after(WAIT_SECONDS):
                async with Client(stdio_client(server, log)) as client:
                    return await client.list_tools()

        try:
            return _offer(anyio.run(list_tools))
        except (MCPError, OSError, ExceptionGroup) as error:
            log.seek(0)
            cause = "it said nothing."
            if isinstance(error, TimeoutError):
                cause = f"no answer in {WAIT_SECONDS} seconds."
            last_words = log.read().strip().rpartition("\n")[2].removeprefix("codekeeper: ")
            raise Refusal("server_failed", f"The server does not start: {last_words or cause}") from None


def probe_http(url: str, headers: Mapping[str, str]) -> Offer:
    """List a server's tools with one plain request. A stateless server needs no handshake, and its status says most."""
    request = {"jsonrpc": "2.0", "id": 1, "method": "tools/list"}
    accept = {"Accept": "application/json, text/event-stream"}
    try:
        response = httpx2.post(url, json=request, headers={**accept, **headers}, timeout=WAIT_SECONDS)
    except (httpx2.HTTPError, httpx2.InvalidURL, UnicodeError) as error:
        # The text of an error in a header would quote the token.
        cause = type(error).__name__
        if isinstance(error, httpx2.ConnectError):
            cause = str(error)
        raise Refusal("server_unreachable", f"The server cannot be reached: {cause}.") from None
    with suppress(ValueError):
        match response.json():
            case {"result": result}:
                return _offer(types.ListToolsResult.model_validate(result))
            case {"error": str(code), "hint": str(hint)}:
                raise Refusal.relayed(code, hint)
    raise Refusal(
        "server_unreachable", f"That address answers with status {response.status_code}, and not as CodeKeeper."
    )


def _offer(listed: types.ListToolsResult) -> Offer:
    for tool in listed.tools:
        budget = (tool.meta or {}).get("anthropic/maxResultSizeChars")
        if tool.name.startswith("codekeeper_") and budget:
            return Offer(len(listed.tools), budget)
    raise Refusal("server_failed", "The server that answers is not CodeKeeper.")
