"""The stdio transport on the event loop. The SDK's own takes three trips to a thread for each call."""

import asyncio
import json
import os
import stat
import sys
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager, suppress
from typing import Any

import anyio
from anyio.abc import ObjectReceiveStream, ObjectSendStream
from mcp import types
from mcp.shared.message import SessionMessage
from pydantic import ValidationError

from codekeeper import limits
from codekeeper.server.messages import split_arguments

# A file of the largest size, sent with every character escaped, and room to spare.
LINE_BYTES = 8 * limits.FILE_BYTES


def are_pipes() -> bool:
    """The event loop cannot wait on a regular file, nor on Windows' standard handles."""
    modes = [os.fstat(descriptor).st_mode for descriptor in (0, 1)]
    return sys.platform != "win32" and all(stat.S_ISFIFO(mode) or stat.S_ISSOCK(mode) for mode in modes)


@asynccontextmanager
async def pipe_streams() -> AsyncIterator[tuple[Any, Any]]:
    wire_in, wire_out = _claim_wire()
    to_server, incoming = anyio.create_memory_object_stream[SessionMessage]()
    outgoing, from_server = anyio.create_memory_object_stream[SessionMessage]()
    async with anyio.create_task_group() as tasks:
        tasks.start_soon(_receive, wire_in, to_server, outgoing.clone())
        tasks.start_soon(_send, wire_out, from_server)
        yield incoming, outgoing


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


async def _receive(
    wire: int, server: ObjectSendStream[SessionMessage], client: ObjectSendStream[SessionMessage]
) -> None:
    async with server, client:
        async for line in _lines(wire):
            if line is None:
                await client.send(_error(None, types.INVALID_REQUEST, f"A message is at most {LINE_BYTES} bytes."))
            elif message := _parse(line):
                await server.send(SessionMessage(message))
            elif line.strip():
                await client.send(_error(_id_of(line), types.PARSE_ERROR, "This is not a JSON-RPC message."))


async def _lines(wire: int) -> AsyncIterator[bytes | None]:
    """None stands for a line that was too long to keep."""
    reader = asyncio.StreamReader(limit=LINE_BYTES)
    with open(wire, "rb", buffering=0) as pipe:
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
        too_long = False
        while not reader.at_eof():
            try:
                line = await reader.readuntil()
            except asyncio.IncompleteReadError as error:
                line = error.partial
            except asyncio.LimitOverrunError as error:
                too_long = bool(await reader.readexactly(error.consumed))
                continue
            yield None if too_long else line
            too_long = False


def _parse(line: bytes) -> types.JSONRPCMessage | None:
    with suppress(ValidationError):
        return types.jsonrpc_message_adapter.validate_json(line, by_name=False)
    if split := split_arguments(line):
        with suppress(ValidationError):
            request = types.JSONRPCRequest.model_validate_json(split[0])
            return request.model_copy(update={"params": {**(request.params or {}), "arguments": split[1]}})
    return None


def _id_of(line: bytes) -> int | str | None:
    with suppress(ValueError, RecursionError):
        match json.loads(line):
            case {"id": int(request_id) | str(request_id)} if str(request_id).isascii() and request_id is not True:
                return request_id
    return None


def _error(request_id: int | str | None, code: int, message: str) -> SessionMessage:
    error = types.ErrorData(code=code, message=message)
    return SessionMessage(types.JSONRPCError(jsonrpc="2.0", id=request_id, error=error))


async def _send(wire: int, messages: ObjectReceiveStream[SessionMessage]) -> None:
    async with messages:
        async for outgoing in messages:
            data = types.jsonrpc_message_adapter.dump_json(outgoing.message, by_alias=True, exclude_unset=True)
            with suppress(BrokenPipeError, ConnectionResetError):
                await _write(wire, memoryview(data + b"\n"))


async def _write(wire: int, data: memoryview) -> None:
    while data:
        try:
            data = data[os.write(wire, data) :]
        except BlockingIOError:
            await anyio.wait_writable(wire)
