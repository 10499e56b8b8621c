"""An agent on the MCP SDK's own client. Every answer that it gets is held to the rules for all tools."""

import json
from contextlib import asynccontextmanager, contextmanager

import httpx2
from anyio.from_thread import start_blocking_portal
from mcp import Client, StdioServerParameters
from mcp.client.streamable_http import streamable_http_client
from mcp.types import Implementation

from tests.formats import FULL_ANSWERS, forgotten_keys
from tests.servers import COMMAND, WAIT_SECONDS, environment

ERRORS = {"invalid_arguments", "insufficient_scope", "admin_only", "storage_unavailable"}
MOST_PAGES = 5_000


class Agent:
    def __init__(self, portal, client):
        self.portal = portal
        self.client = client
        self.tools = {tool.name: tool for tool in portal.call(client.list_tools).tools}
        (self.budget,) = {tool.meta["anthropic/maxResultSizeChars"] for tool in self.tools.values()}
        self.last_bytes = 0

    def call(self, tool, /, **arguments):
        name = tool if tool.startswith("codekeeper_") else f"codekeeper_{tool}"
        result = self.portal.call(self.client.call_tool, name, arguments)
        block, *self.images = result.content
        answer = json.loads(FULL_ANSWERS.get(block.text, block.text))
        if block.text in FULL_ANSWERS:
            assert forgotten_keys(answer, block.text, arguments) == set()
        assert len(self.images) <= (answer.get("status") == "attachment")
        self.last_bytes = len(block.text.encode()) + sum(len(image.data) for image in self.images)
        asked = arguments.get("max_bytes")
        assert self.last_bytes <= min(self.budget, asked if type(asked) is int and asked >= 8_000 else self.budget)
        assert result.structured_content is None
        assert answer.get("error") != "internal_error"
        assert result.is_error == (answer.get("error") in ERRORS)
        assert answer.get("ok") is not False or answer["hint"]
        return answer

    def ok(self, tool, /, **arguments):
        answer = self.call(tool, **arguments)
        assert "error" not in answer, answer
        return answer

    def send(self, link):
        """What an answer's `next` says, as it is."""
        return self.call(link["tool"], **link["arguments"])

    def follow(self, answer):
        """This answer and every one that `next` leads to."""
        answers = [answer]
        while "next" in answers[-1]:
            answers.append(self.send(answers[-1]["next"]))
            assert len(answers) < MOST_PAGES
        return answers

    def rows(self, key, tool, /, **arguments):
        """A whole list."""
        return [row for answer in self.follow(self.call(tool, **arguments)) for row in answer.get(key, ())]

    def save(self, name, text, **more):
        return self.ok("save_file", file_name=name, code=text, **more)["file"]

    def text(self, name, **more):
        """A whole file, in however many pieces it comes."""
        return rejoin(self.follow(self.call("get_file", file_name=name, **more)))


def is_write(tool):
    """Tell whether a tool, as the client was shown it, can change anything."""
    return not tool.annotations.read_only_hint


def rejoin(answers, part=lambda answer: answer["file"], key="code"):
    """The text of a whole or a `lines` read: LF between answers, and nothing after a partial line."""
    pieces = [part(answer) for answer in answers if answer.get("error") != "answer_too_large"]
    glued = (piece[key] + ("" if piece["range"].get("partial_line") else "\n") for piece in pieces[:-1])
    return "".join(glued) + pieces[-1][key]


@contextmanager
def connected(server, name="test-client", **options):
    """`server` is whatever the SDK's client takes: a server object, a command or a transport."""
    info = Implementation(name=name, version="1")
    client = Client(server, client_info=info, read_timeout_seconds=WAIT_SECONDS, **options)
    with start_blocking_portal() as portal, portal.wrap_async_context_manager(client):
        yield Agent(portal, client)


def over_stdio(settings, *arguments, **options):
    """Starts `codekeeper stdio` as a process of its own."""
    program, *rest = COMMAND
    command = StdioServerParameters(command=program, args=[*rest, "stdio", *arguments], env=environment(settings))
    return connected(command, **options)


def over_http(url, token, **options):
    """`url` is that of the MCP endpoint."""

    @asynccontextmanager
    async def transport():
        headers = {"Authorization": f"Bearer {token}"}
        http = httpx2.AsyncClient(headers=headers, timeout=WAIT_SECONDS, trust_env=False, verify=False)
        async with http, streamable_http_client(url, http_client=http, keep_open_on_network_error=True) as streams:
            yield streams

    return connected(transport(), **options)
