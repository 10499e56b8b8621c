"""The real command in a process of its own, forked from one that has only imported it: a start costs no second."""

import multiprocessing
import os
import resource
import signal
import socket
import sys
from contextlib import asynccontextmanager, contextmanager, suppress

import anyio
from mcp.server.stdio import stdio_server

from tests.agents import connected, over_http
from tests.commands import CommandLine
from tests.servers import WAIT_SECONDS, environment, free_port, is_healthy, wait_until

FORKS = multiprocessing.get_context("forkserver")
FORKS.set_forkserver_preload(
    [
        *(
            f"codekeeper.{name}"
            for name in (
                "cli.app",
                "server.app",
                "server.stdio",
                "server.workers",
                "core.backup_import",
                "core.imports",
                "core.exports",
            )
        ),
        *("httpx2", "psycopg", "pygit2", "sqlalchemy.dialects.postgresql", "sqlalchemy.dialects.sqlite", "uvicorn"),
        *("filelock", "httptools", "uvloop", "pytest", "mcp.client.streamable_http", "typer.testing"),
    ]
)


def start(settings, *arguments, caps=None, wire=None, **more):
    """`caps` are soft resource limits, by name. `wire` is a socket for its stdin and stdout."""
    variables = environment(settings, log_level="WARNING", **more)
    process = FORKS.Process(target=_run, args=([*map(str, arguments)], variables, caps or {}, wire))
    process.start()
    return process


def kill(process, *, with_children=True):
    """Returns the exit code, which tells whether it had ended by itself."""
    process.kill()
    if with_children:
        with suppress(ProcessLookupError):
            os.killpg(process.pid, signal.SIGKILL)
    process.join(WAIT_SECONDS)
    return process.exitcode


def _run(arguments, variables, caps, wire):
    from codekeeper.cli import main

    os.setsid()
    os.environ.update(variables)
    os.dup2(os.open(os.devnull, os.O_WRONLY), 1)
    for descriptor in (0, 1) if wire else ():
        os.dup2(wire.fileno(), descriptor)
    for name, cap in caps.items():
        resource.setrlimit(getattr(resource, name), (cap, resource.RLIM_INFINITY))
    sys.argv = ["codekeeper", *arguments]
    main()


@contextmanager
def forked_stdio(settings, *arguments, caps=None):
    """An agent with a `codekeeper stdio` of its own."""
    ours, theirs = socket.socketpair()
    with theirs:
        process = start(settings, "stdio", *arguments, caps=caps, wire=theirs)

    @asynccontextmanager
    async def transport():
        # Both ends frame their messages alike, so the server's transport does for a client too.
        async with stdio_server(anyio.wrap_file(incoming), anyio.wrap_file(outgoing)) as streams:
            try:
                yield streams
            finally:
                kill(process)

    with (
        ours,
        ours.makefile("r", encoding="utf-8") as incoming,
        ours.makefile("w", encoding="utf-8") as outgoing,
        connected(transport()) as agent,
    ):
        yield agent


class Server:
    """`codekeeper serve`, on the same port at every start."""

    def __init__(self, settings, token, caps):
        self.settings, self.token, self.caps = settings, token, caps
        self.port = free_port()
        self.url = f"http://127.0.0.1:{self.port}"
        self.process = None

    def start(self):
        # On, so that its leases are written too, and out of reach unless the test has set it.
        rate = self.settings.model_dump(exclude_unset=True).get("rate_limit_per_minute", 1_000_000)
        self.process = start(self.settings, "serve", "--port", self.port, caps=self.caps, rate_limit_per_minute=rate)
        wait_until(lambda: not self.process.is_alive() or is_healthy(self.url))
        assert self.process.is_alive()

    def kill(self):
        process, self.process = self.process, None
        return process and kill(process)


@contextmanager
def served(settings, **caps):
    """A running server, and an agent that outlasts its restarts."""
    server = Server(settings, CommandLine(settings).ok("token", "create", "--write").decode().strip(), caps)
    try:
        server.start()
        with over_http(f"{server.url}/mcp", server.token) as agent:
            yield server, agent
    finally:
        server.kill()
