"""This module serves MCP over stdin and stdout, as one local user.

The transport runs on the event loop. The SDK's own takes three trips to a thread for each call.
"""

import asyncio
import json
import os
import stat
import sys
from collections.abc import AsyncIterator, Callable, Iterable
from contextlib import asynccontextmanager, closing, suppress
from dataclasses import replace
from functools import lru_cache
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp import types
from mcp.server.lowlevel import NotificationOptions, Server
from mcp.server.stdio import stdio_server
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from codekeeper import limits
from codekeeper.core import linked
from codekeeper.core.actors import Actor
from codekeeper.jobs.scheduler import Job, Scheduler
from codekeeper.server.messages import Sent, is_small, split_arguments
from codekeeper.server.protocol import Context, build_server
from codekeeper.server.threads import in_thread
from codekeeper.server.tool_list_watcher import ToolListWatcher
from codekeeper.text.names import as_label
from codekeeper.transfer.linked.tool_uses import announced_run


def local_server(
    actor: Actor, on_use: Callable[[], None] = lambda: None, apart: dict[Any, Sent] | None = None
) -> Server[Any]:
    """Return the MCP server for one local actor, whom history names after the client that connects.

    `on_use` is called at each request about tools. `apart` has, by request id, the arguments that the transport took
    out of a message.
    """

    @lru_cache(1)
    def through(client_name: str) -> Actor:
        return replace(actor, via=as_label(client_name) or actor.via)

    def actor_of(context: Context) -> Actor:
        if context.method.startswith("tools/"):
            on_use()
        client = context.session.client_params
        return through(client.client_info.name if client else "")

    return build_server(actor_of, lambda context: (apart or {}).pop(context.request_id, None))


def serve_stdio(actor: Actor, own_jobs: Iterable[Job] = ()) -> None:
    """Serve one client, and run the background jobs with these of its own, until the client closes stdin."""
    scheduler = Scheduler([*linked.with_watching(actor.runtime), *own_jobs])
    apart: dict[Any, Sent] = {}
    # The client is waiting for its list of tools, so the jobs wait for that too.
    server = local_server(actor, scheduler.start, apart)

    watcher = ToolListWatcher(server, actor) if actor.has_short_list else None
    options = server.create_initialization_options(NotificationOptions(tools_changed=actor.has_short_list))

    async def serve() -> None:
        streams = pipe_streams(apart) if are_pipes() else stdio_server()
        async with streams as (incoming, outgoing), anyio.create_task_group() as tasks:
            if watcher:
                tasks.start_soon(watcher.run)
            await server.run(incoming, outgoing, options)
            tasks.cancel_scope.cancel()

    with closing(scheduler), announced_run(actor.runtime.settings.home, actor.run or ""):
        anyio.run(serve, backend_options={"use_uvloop": sys.platform != "win32"})


# A file of the largest size, sent with every character escaped, and room to spare.
LINE_BYTES = 8 * limits.FILE_BYTES


def are_pipes() -> bool:
    """Tell whether the event loop can wait on stdin and stdout. On a regular file or on Windows, it cannot."""
    modes = [os.fstat(descriptor).st_mode for descriptor in (0, 1)]
    return sys.platform != "win32" and all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes)


@asynccontextmanager
async def pipe_streams(apart: dict[Any, Sent]) -> AsyncIterator[tuple[Any, Any]]:
    """Give the streams of incoming and outgoing messages.

    Arguments that are taken out of a message are put in `apart`, by its id.
    """
    wire_in, wire_out = _claim_wire()
    reader = asyncio.StreamReader(limit=LINE_BYTES)
    outgoing = _MessageWriter(wire_out)
    with os.fdopen(wire_in, "rb", buffering=0) as pipe:
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
        yield _MessageReader(reader, outgoing, apart), outgoing


def _claim_wire() -> tuple[int, int]:
    """Move the protocol to private descriptors, so that a stray print or a child process cannot disturb it."""
    wire = os.dup(0), os.dup(1)
    nothing = os.open(os.devnull, os.O_RDONLY)
    os.dup2(nothing, 0)
    os.dup2(2, 1)
    os.close(nothing)
    for descriptor in wire:
        os.set_blocking(descriptor, False)
    return wire


class _MessageWriter(ObjectSendStream[SessionMessage]):
    """This stream writes each message to the client as one line, and one at a time."""

    def __init__(self, wire: int) -> None:
        self._wire = wire
        self._turn = asyncio.Lock()

    async def send(self, item: SessionMessage) -> None:
        """Write a whole message. If the client has gone, it is dropped."""
        data = types.jsonrpc_message_adapter.dump_json(item.message, by_alias=True, exclude_unset=True)
        unsent = memoryview(data + b"\n")
        async with self._turn:
            with suppress(BrokenPipeError, ConnectionResetError):
                while unsent:
                    written = await self._write(unsent)
                    unsent = unsent[written:]

    async def aclose(self) -> None:
        """Do nothing, since the wire closes with the process."""

    async def _write(self, data: memoryview) -> int:
        try:
            return os.write(self._wire, data)
        except BlockingIOError:
            # Half a message would spoil the next one too.
            with anyio.CancelScope(shield=True):
                await anyio.wait_writable(self._wire)
            return 0


class _MessageReader(ObjectReceiveStream[SessionMessage]):
    """This stream reads the client's messages, a line each. It answers by itself whatever is not a message."""

    def __init__(self, reader: asyncio.StreamReader, client: _MessageWriter, apart: dict[Any, Sent]) -> None:
        self._apart = apart
        self._reader = reader
        self._client = client

    async def receive(self) -> SessionMessage:
        """Return the next valid message. A large one is parsed in a thread."""
        while not self._reader.at_eof():
            line = await self._line()
            if line is None:
                fault = f"A message is at most {LINE_BYTES} bytes."
                await self._client.send(_error(None, types.INVALID_REQUEST, fault))
                continue
            if is_small(line):
                message = _parse(line)
                if message:
                    return SessionMessage(message)
            if line.strip():
                read, is_message = await in_thread(self._read_apart, line)
                if is_message:
                    return read
                await self._client.send(read)
        raise anyio.EndOfStream

    async def aclose(self) -> None:
        """Do nothing, since `pipe_streams` closes the wire."""

    def _read_apart(self, line: bytes) -> tuple[SessionMessage, bool]:
        """Return a line's message and True, or else the error that answers the line and False."""
        line, arguments = split_arguments(line)
        message = _parse(line)
        if message is None:
            return _rejection(line), False
        if arguments is not None and isinstance(message, types.JSONRPCRequest):
            self._apart[message.id] = arguments
        return SessionMessage(message), True

    async def _line(self) -> bytes | None:
        """Read the next line. Return None for one that was too long to keep."""
        too_long = False
        while True:
            try:
                line = await self._reader.readuntil()
            except asyncio.IncompleteReadError as error:
                line = error.partial
            except asyncio.LimitOverrunError as error:
                too_long = bool(await self._reader.readexactly(error.consumed))
                continue
            return None if too_long else line


def _parse(line: bytes) -> types.JSONRPCMessage | None:
    with suppress(ValidationError):
        return types.jsonrpc_message_adapter.validate_json(line, by_name=False)
    return None


def _rejection(line: bytes) -> SessionMessage:
    try:
        sent = json.loads(line)
    except (ValueError, RecursionError):
        return _error(None, types.PARSE_ERROR, "This is not JSON.")
    request_id = sent.get("id") if isinstance(sent, dict) else None
    is_usable = type(request_id) in (int, str) and str(request_id).isascii()
    if not is_usable:
        request_id = None
    return _error(request_id, types.INVALID_REQUEST, "This is not a JSON-RPC message.")


def _error(request_id: int | str | None, code: int, message: str) -> SessionMessage:
    error = types.ErrorData(code=code, message=message)
    return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error))
