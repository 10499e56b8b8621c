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
    reader, outgoing = asyncio.StreamReader(limit=LINE_BYTES), _Outgoing(wire_out)
    with os.fdopen(wire_in, "rb", buffering=0) as pipe:
        await asyncio.get_running_loop().connect_read_pipe(lambda: asyncio.StreamReaderProtocol(reader), pipe)
        yield _Incoming(reader, outgoing), outgoing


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


class _Outgoing(ObjectSendStream[SessionMessage]):
    def __init__(self, wire: int) -> None:
        self._wire = wire
        self._turn = asyncio.Lock()

    async def send(self, item: SessionMessage) -> None:
        data = types.jsonrpc_message_adapter.dump_json(item.message, by_alias=True, exclude_unset=True)
        unsent = memoryview(data + b"\n")
        async with self._turn:
            with suppress(BrokenPipeError, ConnectionResetError):
                while unsent:
                    unsent = unsent[await self._write(unsent) :]

    async def aclose(self) -> None:
        """The wire closes with the process."""

    async def _write(self, data: memoryview) -> int:
        try:
            return os.write(self._wire, data)
        except BlockingIOError:
            # Half a message would spoil the next one too.
            with anyio.CancelScope(shield=True):
                await anyio.wait_writable(self._wire)
            return 0


class _Incoming(ObjectReceiveStream[SessionMessage]):
    """Answers by itself whatever is not a message."""

    def __init__(self, reader: asyncio.StreamReader, client: _Outgoing) -> None:
        self._reader = reader
        self._client = client

    async def receive(self) -> SessionMessage:
        while not self._reader.at_eof():
            line = await self._line()
            if line is None:
                fault = f"A message is at most {LINE_BYTES} bytes."
                await self._client.send(_error(None, types.INVALID_REQUEST, fault))
            elif message := _parse(line):
                return SessionMessage(message)
            elif line.strip():
                await self._client.send(_error(_id_of(line), types.PARSE_ERROR, "This is not a JSON-RPC message."))
        raise anyio.EndOfStream

    async def aclose(self) -> None:
        """`pipe_streams` closes the wire."""

    async def _line(self) -> bytes | None:
        """None stands for a line that was too long to keep."""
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
